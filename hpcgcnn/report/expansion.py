"""A polynomial law as monomials with error bars: the group /monomials, and its text."""

from collections.abc import Iterator, Sequence

import numpy as np

from hpcgcnn.io.trees import Tree
from hpcgcnn.model.law import Law
from hpcgcnn.optimize.scaling import Scaling, between_scaled
from hpcgcnn.report.arithmetic import signed_sum, symbol, wrapped
from hpcgcnn.report.bootstrap import standard_errors
from hpcgcnn.report.monomials import MOST_PRODUCTS, Polynomial, expand, tied
from hpcgcnn.report.sample import Sample
from hpcgcnn.simulation.statistics import unit_above
from hpcgcnn.streams import stream

FAR = 5  # a channel whose middle is this many of its ranges from zero would give huge terms that cancel
MOST_FREE = 300  # coefficients of one channel that are resampled
MOST_VALUES = 4_000_000  # of monomials at cells; past this, fewer cells are resampled
SHOWN = 16  # rows for each channel


def _origins(sample: Sample) -> np.ndarray:
    """Zero, or for a channel that lies far from zero, a round number within its range."""
    middles, ranges = sample.low / 2 + sample.high / 2, sample.high - sample.low
    return np.array(
        [
            round(float(middle), 1 - int(np.ceil(np.log10(width)))) if abs(middle) > FAR * width > 0 else 0.0
            for middle, width in zip(middles, ranges, strict=True)
        ]
    )


def _errors(polynomial: Polynomial, x: np.ndarray, y: np.ndarray, blocks: np.ndarray, seed: int) -> np.ndarray:
    """Coefficients that are tied are resampled as one. NaN for a channel that has too many."""
    errors = np.zeros_like(polynomial.coefficients)
    for channel, coefficients in enumerate(polynomial.coefficients):
        groups = tied(coefficients)
        if len(groups) > MOST_FREE:
            errors[channel, coefficients != 0] = np.nan
        elif groups:
            rows = slice(MOST_VALUES // sum(map(len, groups)))
            terms = [Polynomial(polynomial.factors[group], np.sign(coefficients[None, group])) for group in groups]
            columns = np.hstack([term(x[rows]) for term in terms])
            found = standard_errors(columns, y[rows, channel], blocks[rows], stream(seed, "bootstrap", channel))
            errors[channel, np.concatenate(groups)] = np.repeat(found, list(map(len, groups)))
    return errors


def expansion_tree(law: Law, sample: Sample, tap_names: Sequence[str], seed: int) -> Tree:
    """The expansion is made in powers of two of the data's units, in which nothing overflows."""
    origins = _origins(sample)
    scaling = Scaling(origins, unit_above(np.maximum(sample.high - origins, origins - sample.low)))
    inputs, outputs = scaling[np.array([tap.channel for tap in law.stencil.taps])], scaling[: law.stencil.channels]
    polynomial = expand(between_scaled(law.network, inputs, outputs))
    if polynomial is None:
        return {"note": f"The law is not multiplied out: that would take over {MOST_PRODUCTS:,} products."}
    errors = _errors(polynomial, inputs(sample.x), outputs(sample.y), sample.blocks, seed)
    exponents = np.append(np.log2(inputs.spread), 0)[polynomial.factors].sum(axis=1)
    to_data_units = (np.log2(outputs.spread[:, None]) - exponents).astype(int)
    if np.abs(to_data_units).max(initial=0) > np.finfo(float).maxexp - np.finfo(float).nmant:
        return {"note": "The law is not multiplied out: in these units, its coefficients would overflow."}
    return {
        "names": np.array(polynomial.names(tap_names), str),
        "factors": polynomial.factors,
        "coefficients": np.ldexp(polynomial.coefficients, to_data_units),
        "standard_errors": np.ldexp(errors, to_data_units),
        "sizes": np.abs(polynomial.coefficients) * outputs.spread[:, None],
        "origins": origins,
    }


def _rows(tree: Tree, channel: int) -> Iterator[str]:
    coefficients, errors, sizes = (tree[key][channel] for key in ("coefficients", "standard_errors", "sizes"))
    groups = tied(coefficients)
    shown = sorted(sorted(groups, key=lambda group: -sizes[group].sum())[:SHOWN], key=min)
    for group in shown:
        first = group[0]
        term = signed_sum((coefficients[k] * np.sign(coefficients[first]) < 0, str(tree["names"][k])) for k in group)
        bar = "" if np.isnan(errors[first]) else f"+/- {errors[first]:.2g}"
        lead = f"# {coefficients[first]:+14.7g} {bar:<13}"
        yield wrapped(lead + (f"({term})" if len(group) > 1 else term), "#".ljust(len(lead) + 1))
    if hidden := np.count_nonzero(coefficients) - sum(map(len, shown)):
        yield f"# and {hidden} smaller monomials, which are in /monomials of the result file"
    if np.isinf(errors[[group[0] for group in shown]]).any():
        yield "# An infinite error: other monomials can stand in for that one, so the film does not determine it."
    if np.isnan(errors).any():
        yield f"# There are no error bars for more than {MOST_FREE} different coefficients."


def expansion_text(tree: Tree, channel_names: Sequence[str], outputs: Sequence[str]) -> str:
    if "note" in tree:
        return f"# {tree['note']}"
    lines = ["# Multiplied out, with standard errors from a bootstrap of blocks in space and time."]
    lines += [
        f"# Here {symbol(name)} is measured from {origin:.15g}."
        for name, origin in zip(channel_names, tree["origins"], strict=True)
        if origin
    ]
    for channel, output in enumerate(outputs):
        rows = list(_rows(tree, channel))
        lines += [f"# {output} is {'the sum of' if rows else 'zero'}", *rows]
    return "\n".join(lines)
