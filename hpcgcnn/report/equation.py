"""A lattice law as text: runnable arithmetic, with everything else in comments."""

import math
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from keyword import iskeyword
from typing import Any

import numpy as np

from hpcgcnn.io.axes import space_of
from hpcgcnn.io.laws import LatticeModel
from hpcgcnn.model.boundary import FIXED, Boundary
from hpcgcnn.model.law import Equation, Factor, Law, Operator, Unit, expanded, factors_in, operator_of
from hpcgcnn.model.stencil import FIELD_NAMES, T, Tap
from hpcgcnn.report.text import UNBREAKABLE, numbered_names, symbol, wrapped

AGREEMENT = 1e-9  # of a channel's range: how far rounding the printed numbers may move a prediction
LEAST_DIGITS, EXACT_DIGITS = 9, 17
RATE_DIGITS = 6  # of a differential equation, whose coefficients do not cancel as a stencil's do


def indices(tap: Tap, space: str) -> list[str]:
    """Such as t-1, y and x+1. The newest frame that a law reads is t."""
    shifts = zip(f"t{space}", (1 - tap.lag, *tap.offset), strict=True)
    return [f"{axis}{shift:+}" if shift else axis for axis, shift in shifts]


def derivative_name(names: Sequence[str], space: str, tap: Tap) -> str:
    """Such as u_xxy, as `parse_terms` reads it. A channel whose name would not be read goes by u, v or w."""
    if tap.channel < 0:
        return "t" if tap.channel == T else space[tap.channel]
    if not all(name.isidentifier() and not iskeyword(name) and name not in ("t", *space) for name in names):
        names = [*FIELD_NAMES, *(f"u{channel}" for channel in range(len(FIELD_NAMES), len(names)))]
    axes = "".join(sorted("".join(axis * count for axis, count in zip(space, tap.offset, strict=True))))
    return "_".join(filter(None, (names[tap.channel], axes + "t" * (tap.lag - 1))))


def tap_name(model: LatticeModel, tap: Tap) -> str:
    if model.law.rate:
        return derivative_name(model.channel_names, space_of(model.axes), tap)
    return f"{symbol(model.channel_names[tap.channel])}[{','.join(indices(tap, space_of(model.axes)))}]"


def output_taps(law: Law) -> list[Tap]:
    """The left sides: each channel's next value, or its derivative in time."""
    lag = law.rate.order + 1 if law.rate else 0
    return [Tap(lag, channel, (0,) * law.stencil.dimensions) for channel in range(law.stencil.channels)]


def output_names(model: LatticeModel) -> list[str]:
    return [tap_name(model, tap) for tap in output_taps(model.law)]


def named_factors(equations: Sequence[Equation], taken: Iterable[str], form: str = "{}{}") -> dict[Factor, str]:
    """A name for each unit, h, and for each operator that is more than a cell and is part of a nonlinear term, s."""
    factors, taken = factors_in(t for terms in equations for t in terms if not t.is_linear), list(taken)
    operators = [factor for factor in factors if isinstance(factor, Operator) and not factor.is_cell]
    units = [factor for factor in factors if isinstance(factor, Unit)]
    names = numbered_names("s", len(operators), taken, form) + numbered_names("h", len(units), taken, form)
    return dict(zip([*operators, *units], names, strict=True))


def digits_of(model: LatticeModel) -> int:
    """Enough that the printed law agrees with the stored one, even where large terms cancel, as they do in kelvin."""
    if model.law.rate:
        spans = np.where(model.high > model.low, model.high - model.low, np.inf)
        degree = max((len(term.factors) for term in model.law.terms), default=0)
        lost = degree * np.log10(max(np.max(np.abs(model.high + model.low) / 2 / spans), 1))
        return min(RATE_DIGITS + math.ceil(lost), EXACT_DIGITS)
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


def boundary_in_words(boundary: Boundary, space: str, channels: Sequence[str] = ()) -> str:
    ends = [f"fixed at {boundary.fixed_value!r}" if kind == FIXED else kind for kind in boundary.kinds]
    axes = {letter: [end] for letter, end in zip(space, ends, strict=True)}
    for axis in {axis for _, axis, _, _ in boundary.sides}:
        pairs = (" and ".join(map(str, boundary.ends(channel)[axis])) for channel in range(len(channels)))
        axes[space[axis]] = [f"{pair} for {name}" for pair, name in zip(pairs, channels, strict=True)]
    return ", ".join(f"{letter} {end}" for letter, own in axes.items() for end in own)


def rate_definitions(law: Law, name: Callable[[Tap], str], digits: int) -> list[tuple[str, Any]]:
    """A differential equation's left sides, and its right sides multiplied out, as SymPy's expressions."""
    from hpcgcnn.report.notation import LawNotation  # SymPy is slow to import

    sums = map(LawNotation(name, {}, digits).term_by_term, map(expanded, law.equations))
    return list(zip(map(name, output_taps(law)), sums, strict=True))


def _rate_texts(law: Law, names: Sequence[str], space: str, digits: int) -> dict[str, str]:
    from hpcgcnn.report.notation import as_python

    definitions = rate_definitions(law, partial(derivative_name, names, space), digits)
    return {left: as_python(right) for left, right in definitions}


def pde_of(model: LatticeModel) -> dict[str, str] | None:
    """Such as {"u_t": "-u*u_x - 0.9998*u_xx"}, which `law.equation` takes; None for a map."""
    if model.law.rate is None:
        return None
    texts = _rate_texts(model.law, model.channel_names, space_of(model.axes), digits_of(model))
    return {left: right.replace(UNBREAKABLE, " ") for left, right in texts.items()}


def equation(model: LatticeModel) -> str:
    """The law in the data's units: a statement for each named factor, and then for each channel's next value."""
    from hpcgcnn.report.notation import LawNotation, assignments  # SymPy is slow to import

    law, form = model.law, ""
    boundary = f"# Boundary: {boundary_in_words(law.boundary, space_of(model.axes))}"
    if law.rate:
        texts = _rate_texts(law, model.channel_names, space_of(model.axes), digits_of(model))
        lines = [wrapped(UNBREAKABLE.join((left, "=", right))) for left, right in texts.items()]
        return "\n".join([*(line.replace("= ", "= (", 1) + ")" if "\n" in line else line for line in lines), boundary])
    if law.levels is not None:
        low, high = map(float, law.levels)
        form = f"where({{}} > {low / 2 + high / 2!r}, {high!r}, {low!r})"
    notation = LawNotation(
        partial(tap_name, model), named_factors(law.equations, model.channel_names), digits_of(model)
    )
    totals = list(zip(output_names(model), map(notation.total, law.equations), strict=True))
    forms = [f"maximum({{}}, {floor:g})" * (floor > -np.inf) for floor in law.floors] or [form] * len(totals)
    lines = [assignments(notation.definitions())]
    lines += [assignments([total], form) for total, form in zip(totals, forms, strict=True)]
    return "\n".join([*filter(None, lines), boundary])
