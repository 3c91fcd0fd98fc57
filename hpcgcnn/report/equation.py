"""A lattice law as text: runnable arithmetic, with everything else in comments."""

import math
from collections.abc import Iterable, Sequence
from functools import partial

import numpy as np

from hpcgcnn.io.axes import space_of
from hpcgcnn.io.laws import LatticeModel
from hpcgcnn.model.boundary import FIXED, Boundary
from hpcgcnn.model.law import Equation, Factor, Operator, Unit, factors_in, operator_of
from hpcgcnn.model.stencil import Tap
from hpcgcnn.report.text import numbered_names, symbol

AGREEMENT = 1e-9  # of a channel's range: how far rounding the printed numbers may move a prediction
LEAST_DIGITS, EXACT_DIGITS = 9, 17


def indices(tap: Tap, space: str) -> list[str]:
    """Such as t-1, y and x+1. The newest frame that a law reads is t."""
    shifts = zip(f"t{space}", (1 - tap.lag, *tap.offset), strict=True)
    return [f"{axis}{shift:+}" if shift else axis for axis, shift in shifts]


def tap_name(model: LatticeModel, tap: Tap) -> str:
    return f"{symbol(model.channel_names[tap.channel])}[{','.join(indices(tap, space_of(model.axes)))}]"


def output_names(model: LatticeModel) -> list[str]:
    stencil = model.law.stencil
    return [tap_name(model, Tap(0, channel, (0,) * stencil.dimensions)) for channel in range(stencil.channels)]


def named_factors(equations: Sequence[Equation], taken: Iterable[str], form: str = "{}{}") -> dict[Factor, str]:
    """A name for each unit, h, and for each operator that is more than a cell and is part of a nonlinear term, s."""
    factors, taken = factors_in(t for terms in equations for t in terms if not t.is_linear), list(taken)
    operators = [factor for factor in factors if isinstance(factor, Operator) and not factor.is_cell]
    units = [factor for factor in factors if isinstance(factor, Unit)]
    names = numbered_names("s", len(operators), taken, form) + numbered_names("h", len(units), taken, form)
    return dict(zip([*operators, *units], names, strict=True))


def digits_of(model: LatticeModel) -> int:
    """Enough that the printed law agrees with the stored one, even where large terms cancel, as they do in kelvin."""
    low, high = (np.pad(limit, (0, model.law.stencil.drive_channels)) for limit in (model.low, model.high))
    middles, halves, sizes = low / 2 + high / 2, high / 2 - low / 2, dict[Factor, tuple[float, float]]()

    def size_of(factor: Factor) -> tuple[float, float]:
        """Its largest value, and the sum of the parts that cancel to give that."""
        if factor not in sizes:
            operator = operator_of(factor)
            weights, channels = np.array(operator.weights), [tap.channel for tap in operator.taps]
            largest = abs(operator.shift + weights @ middles[channels]) + np.abs(weights) @ halves[channels]
            gross = abs(operator.shift) + np.abs(weights) @ (np.abs(middles) + halves)[channels]
            sizes[factor] = (1.0, 1.0 + gross) if isinstance(factor, Unit) else (largest, gross)
        return sizes[factor]

    errors = np.zeros(len(model.low))
    with np.errstate(all="ignore"):
        for channel, terms in enumerate(model.law.equations):
            for term in terms:
                largest, gross = np.reshape(list(map(size_of, term.factors)), (-1, 2)).T
                errors[channel] += math.prod(largest, start=abs(term.coefficient)) * (1 + np.sum(gross / largest))
        ranges = np.where(model.high > model.low, model.high - model.low, np.abs(model.high))
        needed = np.ceil(np.log10(5 * errors / (AGREEMENT * ranges)))
    return int(np.nan_to_num(needed, nan=EXACT_DIGITS).max().clip(LEAST_DIGITS, EXACT_DIGITS))


def boundary_in_words(boundary: Boundary, space: str) -> str:
    ends = [f"fixed at {boundary.fixed_value!r}" if kind == FIXED else kind for kind in boundary.kinds]
    return ", ".join(f"{axis} {end}" for axis, end in zip(space, ends, strict=True))


def equation(model: LatticeModel) -> str:
    """The law in the data's units: a statement for each named factor, and then for each channel's next value."""
    from hpcgcnn.report.notation import LawNotation, assignments  # SymPy is slow to import

    law, form = model.law, ""
    if law.levels is not None:
        low, high = map(float, law.levels)
        form = f"where({{}} > {low / 2 + high / 2!r}, {high!r}, {low!r})"
    notation = LawNotation(
        partial(tap_name, model), named_factors(law.equations, model.channel_names), digits_of(model)
    )
    totals = list(zip(output_names(model), map(notation.total, law.equations), strict=True))
    lines = [assignments(notation.definitions()), assignments(totals, form)]
    return "\n".join([*filter(None, lines), f"# Boundary: {boundary_in_words(law.boundary, space_of(model.axes))}"])
