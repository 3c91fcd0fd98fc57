"""A differential equation's coefficients with their standard errors, and which of them are rates of transport."""

from collections import defaultdict
from collections.abc import Iterator

import numpy as np

from hpcgcnn.io.axes import space_of
from hpcgcnn.io.laws import LatticeModel
from hpcgcnn.io.trees import Tree
from hpcgcnn.model.law import Factor, Operator, expanded, tie_groups
from hpcgcnn.report.coefficients import written_out
from hpcgcnn.report.equation import output_names

Product = tuple[Factor, ...]


def _terms(model: LatticeModel, tree: Tree) -> Iterator[tuple[int, Product, float, float]]:
    """The channel, the factors, the value and the standard error of each term multiplied out. A tie is a parameter."""
    covariance = np.atleast_2d(tree["relative_covariance"])
    for channel, equation in enumerate(model.law.equations):
        parts = defaultdict[Product, np.ndarray](lambda: np.zeros(len(covariance)))
        for group in tie_groups(equation):
            for term in expanded(tuple(group)):
                parts[term.factors][group[0].tie] += term.coefficient
        for term in expanded(equation):
            error = float(np.sqrt(parts[term.factors] @ covariance @ parts[term.factors]))
            yield channel, term.factors, term.coefficient, error


def _name(model: LatticeModel, factors: Product) -> str:
    powers = ((written_out(model, factor), factors.count(factor)) for factor in dict.fromkeys(factors))
    return "*".join(name + f"**{power}" * (power > 1) for name, power in powers) or "1"


def rate_rows(model: LatticeModel, tree: Tree) -> Iterator[tuple[str, str, float, float]]:
    """As `coefficient_rows`."""
    outputs = output_names(model)
    return ((outputs[c], _name(model, factors), value, error) for c, factors, value, error in _terms(model, tree))


def _meaning(model: LatticeModel, channel: int, factors: Product, value: float) -> str:
    match factors:
        case [Operator(taps=[tap])] if tap.channel == channel and model.law.stencil.lags == 1:
            axes = [axis for axis, order in zip(space_of(model.axes), tap.offset, strict=True) for _ in range(order)]
            match axes:
                case []:
                    return "rate of reaction"
                case [axis]:
                    return f"advection along {axis}, at a velocity of {-value:.4g}"
                case [axis, other] if axis == other and value > 0:
                    return f"diffusion along {axis}"
    return ""


def rates_text(model: LatticeModel, tree: Tree) -> str:
    source = "matching trajectories" if tree["matched"] else "the weak form"
    units = "the units of dx and dt" if model.dx or model.dt else "cells and frames"
    lines, terms = [f"Coefficients from {source}, with standard errors, in {units}."], list(_terms(model, tree))
    for channel, output in enumerate(output_names(model)):
        rows = [
            f"{value:+14.7g} {'' if np.isnan(error) else f'+/- {error:.2g}':<13}{_name(model, factors):<12} "
            + _meaning(model, channel, factors, value)
            for of, factors, value, error in terms
            if of == channel
        ]
        lines += [f"{output} is {'the sum of' if rows else 'zero'}", *rows]
    return "\n".join(f"# {line}".rstrip() for line in lines)
