"""A law multiplied out, with a standard error for each coefficient: the group /monomials, its text and its table."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, Self

import numpy as np

from hpcgcnn.data.dataset import Dataset
from hpcgcnn.data.samples import Samples
from hpcgcnn.io.laws import NO_FACTOR, LatticeModel
from hpcgcnn.io.trees import Tree
from hpcgcnn.model.law import Evaluation, Factor, Law, Operator, Term, Unit, tie_groups
from hpcgcnn.report.equation import output_names, tap_name
from hpcgcnn.report.text import UNBREAKABLE, symbol, wrapped
from hpcgcnn.simulation.statistics import unit_above
from hpcgcnn.streams import stream

MOST_CELLS, MOST_VALUES = 20_000, 2**22  # on which a law is examined
MOST_PRODUCTS = 300_000  # before like terms are collected
FAR = 5  # a channel whose middle is this many of its ranges from zero would give huge terms that cancel
CANCELLED = 1e-12  # of the largest sum of contributions: what is left below this is rounding
MOST_FREE = 300  # parameters of one channel that are resampled
LEAST_BLOCKS, REPLICATES = 8, 200
RANK_CUTOFF = 1e-11  # combinations of the columns that vary less than this, relatively, are not determined
UNDETERMINED = 1e-6  # a coefficient that has this much of itself in such a combination
RIDGE = 1e-6  # keeps a replicate solvable when it misses every block in which some column lives
SHOWN = 16  # rows for each channel
Monomial = tuple[int, ...]  # its factors in rising order: the law's taps, and then its units


@dataclass(frozen=True, eq=False)
class ExaminedCells:
    """In random order. The ranges and means are those of each channel of the field and then of the drive."""

    x: np.ndarray  # (tap, cell)
    y: np.ndarray  # (channel, cell)
    blocks: np.ndarray
    low: np.ndarray
    high: np.ndarray
    mean: np.ndarray

    @classmethod
    def of(cls, dataset: Dataset, law: Law, fitted_cells: int, seed: int) -> Self | None:
        """As many cells as the law was fitted on, so that the error bars are that fit's; None if there are none."""
        stencil, count = law.stencil, min(fitted_cells, MOST_CELLS, MOST_VALUES // len(law.stencil))
        if not len(samples := Samples.draw(dataset, stencil, law.boundary, count, stream(seed, "report"))):
            return None
        seen, channels = samples.gather(stencil, law.boundary), np.r_[stencil.array[:, 1], : stencil.channels]
        values = [seen[channels == c] for c in range(stencil.channels + stencil.drive_channels)]
        low, high, mean = np.array([(v.min(), v.max(), v.mean()) if v.size else (0, 0, 0) for v in values], float).T
        return cls(seen[: len(stencil)], seen[len(stencil) :], samples.blocks(), low, high, mean)

    @property
    def origins(self) -> np.ndarray:
        """Zero, or for a channel that lies far from zero, a round number within its range."""
        return np.array(
            [
                round(float(middle), 1 - int(np.ceil(np.log10(width)))) if abs(middle) > FAR * width > 0 else 0.0
                for middle, width in zip(self.low / 2 + self.high / 2, self.high - self.low, strict=True)
            ]
        )


class Expansion:
    """Multiplies terms out in (cell - origin) / unit, with units that are powers of two, in which nothing overflows."""

    def __init__(self, law: Law, origins: np.ndarray, units: np.ndarray) -> None:
        channels = law.stencil.array[:, 1]
        self.origins, self.units = origins[channels], np.append(units[channels], np.ones(len(law.units)))
        self._numbers: dict[Any, int] = {each: k for k, each in enumerate((*law.stencil.taps, *law.units))}
        self._factors: dict[Factor, list[tuple[Monomial, float]]] = {}

    def _factor(self, factor: Factor) -> list[tuple[Monomial, float]]:
        if isinstance(factor, Unit):
            return [((self._numbers[factor],), 1.0)]
        if factor not in self._factors:
            taps = [self._numbers[tap] for tap in factor.taps]
            shift = factor.shift + math.fsum(factor.weights * self.origins[taps])
            cells = zip(((tap,) for tap in taps), (self.units[taps] * factor.weights).tolist(), strict=True)
            self._factors[factor] = [*[((), shift)] * bool(shift), *cells]
        return self._factors[factor]

    def products(self, term: Term) -> int:
        """How many it takes to multiply the term out."""
        counts = {factor: term.factors.count(factor) for factor in term.factors}
        return math.prod(math.comb(len(self._factor(f)) + n - 1, n) * n for f, n in counts.items())

    def __call__(self, terms: Sequence[Term]) -> dict[Monomial, float]:
        total: dict[Monomial, float] = defaultdict(float)
        for term in terms:
            found: dict[Monomial, float] = {(): term.coefficient}
            for factor in term.factors:
                before, found = found, defaultdict(float)
                for monomial, coefficient in before.items():
                    for more, weight in self._factor(factor):
                        found[tuple(sorted(monomial + more))] += coefficient * weight
            for monomial, coefficient in found.items():
                total[monomial] += coefficient
        return total


def standard_errors(
    columns: np.ndarray, residual: np.ndarray, blocks: np.ndarray, mixes: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    """Of `coefficients @ mixes`, for least squares on `columns`, (sample, coefficient), by resampling whole blocks.

    Infinite where the samples do not determine one.
    """
    members = [blocks == block for block in np.unique(blocks)]
    if len(members) < LEAST_BLOCKS or len(residual) <= 2 * columns.shape[1]:
        return np.full(mixes.shape[1], np.inf)
    norms = np.linalg.norm(columns, axis=0).clip(np.finfo(float).tiny ** 0.25)
    # An orthonormal basis keeps the replicates' normal equations well conditioned.
    basis, strengths, directions = np.linalg.svd(columns / norms, full_matrices=False)
    seen, mixes = strengths > RANK_CUTOFF * strengths[0], mixes / norms[:, None]
    basis = basis[:, seen]
    residual = residual - basis @ (residual @ basis)
    grams = np.array([basis[rows].T @ basis[rows] for rows in members])
    scores = np.array([residual[rows] @ basis[rows] for rows in members])

    draws = rng.multinomial(len(members), np.full(len(members), 1 / len(members)), REPLICATES)
    ridge = RIDGE * np.eye(basis.shape[1])
    shifts = np.array([np.linalg.solve(np.tensordot(counts, grams, 1) + ridge, counts @ scores) for counts in draws])
    errors = ((shifts / strengths[seen]) @ directions[seen] @ mixes).std(axis=0)
    is_free = np.linalg.norm(directions[~seen] @ mixes, axis=0) > UNDETERMINED * np.linalg.norm(mixes, axis=0)
    return np.where(is_free, np.inf, errors)


def _unit_weights(law: Law, at: Evaluation, x: np.ndarray, terms: Sequence[Term]) -> Iterator[np.ndarray]:
    """How the terms' total changes with each weight inside their units."""
    for unit in dict.fromkeys(factor for term in terms for factor in term.factors if isinstance(factor, Unit)):
        slope = unit.function.slope(at.argument(unit))
        yield from (slope * values for values in (1.0, *x[at.rows(unit.operator)]))


def expansion_tree(model: LatticeModel, cells: ExaminedCells, has_free_weights: bool, seed: int) -> Tree:
    """Each tie group is one parameter. With free weights, so is each monomial, and each weight inside a unit."""
    law, origins = model.law, cells.origins
    units = unit_above(np.maximum(cells.high - origins, origins - cells.low))
    expand = Expansion(law, origins, units)
    if sum(map(expand.products, law.terms)) > MOST_PRODUCTS:
        return {"note": f"The law is not multiplied out: that would take over {MOST_PRODUCTS:,} products."}
    groups = [[*tie_groups(terms), [Term(-origin)]] for terms, origin in zip(law.equations, origins, strict=False)]
    expanded = [list(map(expand, own)) for own in groups]
    monomials = sorted({m for own in expanded for group in own for m in group}, key=lambda m: (len(m), m))
    place, at = {monomial: k for k, monomial in enumerate(monomials)}, Evaluation(law.stencil.taps, cells.x)
    scaled = (cells.x - expand.origins[:, None]) / expand.units[: len(cells.x), None]
    atoms = np.vstack([scaled, *map(at.value, law.units)])
    coefficients, errors = np.zeros((2, len(groups), len(monomials)))
    for channel, (terms, unit) in enumerate(zip(law.equations, units, strict=False)):
        mixes = np.zeros((len(expanded[channel]), len(monomials)))
        for row, group in zip(mixes, expanded[channel], strict=True):
            row[[place[monomial] for monomial in group]] = np.divide(list(group.values()), unit)
        coefficients[channel], gross = mixes.sum(axis=0), np.abs(mixes).sum(axis=0)
        kept = np.abs(coefficients[channel]) > CANCELLED * gross.max(initial=0)
        coefficients[channel, ~kept], mixes = (
            0,
            np.eye(len(kept))[kept] if has_free_weights and kept.sum() <= MOST_FREE else mixes[:-1],
        )
        inner = list(_unit_weights(law, at, scaled, terms)) if has_free_weights else []
        if (kept.sum() if has_free_weights else len(mixes)) + len(inner) > MOST_FREE:
            errors[channel, kept] = np.nan
        elif kept.any():
            if has_free_weights:
                columns = [atoms[list(monomials[k])].prod(axis=0) for k in np.flatnonzero(kept)]
            else:
                columns = [at.total(group) / unit for group in groups[channel][:-1]]
            residual, rng = (cells.y[channel] - at.total(terms)) / unit, stream(seed, "bootstrap", channel)
            mixes = np.vstack([mixes[:, kept], np.zeros((len(inner), kept.sum()))])
            errors[channel, kept] = standard_errors(np.array(columns + inner).T, residual, cells.blocks, mixes, rng)

    kept = coefficients.any(axis=0)
    monomials, coefficients, errors = (
        [monomials[k] for k in np.flatnonzero(kept)],
        coefficients[:, kept],
        errors[:, kept],
    )
    factors = np.full((len(monomials), max([3, *map(len, monomials)])), NO_FACTOR)
    for row, monomial in zip(factors, monomials, strict=True):
        row[len(row) - len(monomial) :] = monomial
    exponents = np.append(np.log2(expand.units), 0)[factors].sum(axis=1)
    to_data_units = (np.log2(units[: len(groups), None]) - exponents).astype(int)
    if np.abs(to_data_units).max(initial=0) > np.finfo(float).maxexp - np.finfo(float).nmant:
        return {"note": "The law is not multiplied out: in these units, its coefficients would overflow."}
    return {
        "names": np.array(monomial_names(factors, _atom_names(model, not has_free_weights)), str),
        "factors": factors,
        "coefficients": np.ldexp(coefficients, to_data_units),
        "standard_errors": np.ldexp(errors, to_data_units),
        "sizes": np.abs(coefficients) * units[: len(groups), None],
        "origins": origins,
    }


def written_out(model: LatticeModel, factor: Factor) -> str:
    from hpcgcnn.report.notation import LawNotation, as_python  # SymPy is slow to import

    expression = LawNotation(partial(tap_name, model), {}).written_out(factor)
    text = as_python(expression).replace(UNBREAKABLE, " ")
    return text if expression.is_Symbol or expression.is_Function else f"({text})"


def _atom_names(model: LatticeModel, writes_units_out: bool) -> list[str]:
    units = [written_out(model, unit) if writes_units_out else f"h{k}" for k, unit in enumerate(model.law.units, 1)]
    return [*(tap_name(model, tap) for tap in model.law.stencil.taps), *units]


def monomial_names(factors: np.ndarray, atoms: Sequence[str]) -> list[str]:
    def power(factor: int, exponent: int) -> str:
        return atoms[factor] + (f"**{exponent}" if exponent > 1 else "")

    return [
        "*".join(power(factor, row.count(factor)) for factor in dict.fromkeys(row) if factor != NO_FACTOR) or "1"
        for row in factors.tolist()
    ]


def coefficient_rows(model: LatticeModel, tree: Tree) -> Iterator[tuple[str, str, float, float]]:
    """The equation, the term, its value and its standard error. Each term is whole arithmetic, in the data's units."""
    outputs = output_names(model)
    if "factors" not in tree:  # then the terms are as the law has them
        names = {factor: written_out(model, factor) for term in model.law.terms for factor in term.factors}
        for output, terms in zip(outputs, model.law.equations, strict=True):
            yield from ((output, "*".join(names[f] for f in t.factors) or "1", t.coefficient, np.nan) for t in terms)
        return
    atoms, taps = _atom_names(model, True), model.law.stencil.taps
    for k, tap in enumerate(taps):
        if origin := float(tree["origins"][tap.channel]):
            atoms[k] = written_out(model, Operator((tap,), (1.0,), -origin))
    monomials = monomial_names(tree["factors"], atoms)
    for output, values, errors, origin in zip(
        outputs, tree["coefficients"], tree["standard_errors"], tree["origins"], strict=False
    ):
        rows = {term: [value, error] for term, value, error in zip(monomials, values, errors, strict=True) if value}
        if origin:
            rows.setdefault("1", [0.0, np.nan])[0] += origin
        yield from ((output, term, value, error) for term, (value, error) in rows.items())


def _rows(tree: Tree, channel: int) -> Iterator[str]:
    coefficients, errors, sizes = (tree[key][channel] for key in ("coefficients", "standard_errors", "sizes"))
    alike = defaultdict(list)
    for k in np.flatnonzero(coefficients):
        alike[f"{abs(coefficients[k]):.9g}"].append(k)
    shown = sorted(sorted(alike.values(), key=lambda group: -sizes[group].sum())[:SHOWN], key=min)
    for first, *others in shown:
        names = [str(tree["names"][k]).replace(" ", UNBREAKABLE) for k in (first, *others)]
        signs = ["+-"[int(coefficients[k] * np.sign(coefficients[first]) < 0)] for k in others]
        term = " ".join(
            [names[0], *(f"{sign}{UNBREAKABLE}{name}" for sign, name in zip(signs, names[1:], strict=True))]
        )
        bar = "" if np.isnan(errors[first]) else f"+/- {errors[first]:.2g}"
        lead = f"# {coefficients[first]:+14.7g} {bar:<13}"
        yield wrapped(lead + (f"({term})" if others else term), "#".ljust(len(lead) + 1))
    if hidden := np.count_nonzero(coefficients) - sum(map(len, shown)):
        yield f"# and {hidden} smaller monomials, which are in /monomials of the result file"
    if np.isinf(errors[[group[0] for group in shown]]).any():
        yield "# An infinite error: other monomials can stand in for that one, so the film does not determine it."
    if np.isnan(errors).any():
        yield f"# There are no error bars for more than {MOST_FREE} parameters."


def expansion_text(tree: Tree, model: LatticeModel) -> str:
    if "note" in tree:
        return f"# {tree['note']}"
    lines = ["# Multiplied out, with standard errors from a bootstrap of blocks in space and time."]
    lines += [
        f"# Here {symbol(name)} is measured from {origin:.15g}{', outside units' * bool(model.law.units)}."
        for name, origin in zip(model.channel_names, tree["origins"], strict=True)
        if origin
    ]
    for channel, output in enumerate(output_names(model)):
        rows = list(_rows(tree, channel))
        lines += [f"# {output} is {'the sum of' if rows else 'zero'}", *rows]
    return "\n".join(lines)
