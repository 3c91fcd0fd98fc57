"""The one form of a lattice law, whether it was built in, typed or learnt.

Each channel's next value is a sum of terms. A term is a coefficient times a product of factors, and a factor is a
linear operator on the cells around, or a function of one: a network's unit. In a differential equation the sum is the
channel's rate of change, and the operators are on derivatives.
"""

import itertools
import math
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from enum import IntEnum
from functools import cached_property
from typing import Self

import numpy as np
from msgspec import Struct

from hpcgcnn.model.boundary import Boundary
from hpcgcnn.model.network import Activation, Network
from hpcgcnn.model.stencil import Stencil, Tap

POWERS = {Activation.SQUARE: 2, Activation.CUBE: 3}
MOST_FACTORS = 32  # of a term
TOLERANCE = 1e-5


class Function(IntEnum):
    """What a unit does to its sum. The codes are those of src_cython/activation.pxd and elementary.pxd."""

    SATURATING = Activation.SATURATING
    TANH = Activation.TANH
    IDENTITY = 4
    FOLD = 6  # the sum, mirrored at -1 and at 1
    ABS = 7
    RECIPROCAL = 8
    SQRT = 9
    EXP = 10
    LOG = 11
    SIN = 12
    COS = 13
    # Of a whole lattice, in a differential equation. No kernel sees them.
    MEAN = 14
    INVERSE_LAPLACIAN = 15  # the periodic solution whose mean is 0

    @property
    def is_local(self) -> bool:
        return self < Function.MEAN

    @property
    def label(self) -> str:
        return self.name.lower()

    def __call__(self, z: np.ndarray) -> np.ndarray:
        return _FUNCTIONS[self][0](z)

    def slope(self, z: np.ndarray) -> np.ndarray:
        return _FUNCTIONS[self][1](z)


_FUNCTIONS: dict[Function, tuple[Callable[[np.ndarray], np.ndarray], ...]] = {
    Function.SATURATING: (Activation.SATURATING, Activation.SATURATING.slope),
    Function.TANH: (Activation.TANH, Activation.TANH.slope),
    Function.IDENTITY: (np.positive, np.ones_like),
    Function.FOLD: (lambda z: 2 * np.clip(z, -1, 1) - z, lambda z: np.sign(1 - np.abs(z))),
    Function.ABS: (np.abs, np.sign),
    Function.RECIPROCAL: (np.reciprocal, lambda z: -1 / z**2),
    Function.SQRT: (np.sqrt, lambda z: 0.5 / np.sqrt(z)),
    Function.EXP: (np.exp, np.exp),
    Function.LOG: (np.log, np.reciprocal),
    Function.SIN: (np.sin, np.cos),
    Function.COS: (np.cos, lambda z: -np.sin(z)),
}


class Operator(Struct, frozen=True, cache_hash=True, tag=True):
    """shift + the sum of weight x cell: one cell, a sum over a ring of cells, a finite difference, any stencil."""

    taps: tuple[Tap, ...]
    weights: tuple[float, ...]
    shift: float = 0.0

    @classmethod
    def sum_of(cls, *taps: Tap) -> Self:
        return cls(taps, (1.0,) * len(taps))

    @classmethod
    def weighted(cls, taps: Sequence[Tap], weights: np.ndarray, shift: float = 0.0) -> Self:
        """Without the taps whose weight is zero."""
        used = np.flatnonzero(weights)
        return cls(tuple(taps[k] for k in used.tolist()), tuple(weights[used].tolist()), float(shift))

    @property
    def is_cell(self) -> bool:
        return self.weights == (1.0,) and not self.shift


class Unit(Struct, frozen=True, cache_hash=True, tag=True):
    """function(operator + nonlinear terms). A network's unit has no such terms."""

    function: Function
    operator: Operator
    nonlinear: "tuple[Term, ...]" = ()


Factor = Operator | Unit


class Term(Struct, frozen=True, cache_hash=True):
    """Terms of one equation that have the same `tie` share one fitted number, as mirror images do."""

    coefficient: float
    factors: tuple[Operator | Unit, ...] = ()
    tie: int = 0

    @property
    def is_linear(self) -> bool:
        """Or constant."""
        return not self.factors or (len(self.factors) == 1 and isinstance(self.factors[0], Operator))


Equation = tuple[Term, ...]


def factors_in(terms: Iterable[Term]) -> dict[Factor, None]:
    """Each distinct factor, after those that it is a function of."""
    found: dict[Factor, None] = {}
    for term in terms:
        for factor in term.factors:
            if factor not in found and isinstance(factor, Unit):
                found |= factors_in(factor.nonlinear)
            found[factor] = None
    return found


def operator_of(factor: Factor) -> Operator:
    return factor.operator if isinstance(factor, Unit) else factor


def taps_in(terms: Iterable[Term]) -> set[Tap]:
    return {tap for factor in factors_in(terms) for tap in operator_of(factor).taps}


def tie_groups(equation: Equation) -> list[list[Term]]:
    groups: dict[int, list[Term]] = {}
    for term in equation:
        groups.setdefault(term.tie, []).append(term)
    return list(groups.values())


def linear_part(equation: Equation) -> Operator:
    """The constant and the linear terms, added up."""
    weights: dict[Tap, float] = {}
    shift = 0.0
    for term in (term for term in equation if term.is_linear):
        operator = operator_of(term.factors[0]) if term.factors else Operator((), (), 1.0)
        shift += term.coefficient * operator.shift
        for tap, weight in zip(operator.taps, operator.weights, strict=True):
            weights[tap] = weights.get(tap, 0.0) + term.coefficient * weight
    taps = sorted(weights)
    return Operator.weighted(taps, np.array([weights[tap] for tap in taps]), shift)


def expanded(terms: Equation) -> Equation:
    """The same sum, with each product of operators multiplied out into products of taps, and like terms added."""
    totals: dict[tuple[Factor, ...], float] = {}
    for term in terms:
        products: dict[tuple[Tap, ...], float] = {(): term.coefficient}
        for operator in (factor for factor in term.factors if isinstance(factor, Operator)):
            parts = [((), operator.shift), *(((t,), w) for t, w in zip(operator.taps, operator.weights, strict=True))]
            earlier, products = products, {}
            for (taps, coefficient), (more, weight) in itertools.product(earlier.items(), parts):
                if weight:
                    taps = tuple(sorted(taps + more))
                    products[taps] = products.get(taps, 0.0) + coefficient * weight
        for taps, coefficient in products.items():
            factors: tuple[Factor, ...] = (
                *map(Operator.sum_of, taps),
                *(f for f in term.factors if isinstance(f, Unit)),
            )
            totals[factors] = totals.get(factors, 0.0) + coefficient
    return equation_of((coefficient, [factors]) for factors, coefficient in totals.items())


def unit_factors(activation: Activation, operator: Operator) -> tuple[Factor, ...]:
    """A network's unit, as the factors of a term."""
    return (operator,) * POWERS[activation] if activation in POWERS else (Unit(Function(activation), operator),)


def equation_of(groups: Iterable[tuple[float, Iterable[Sequence[Factor]]]]) -> Equation:
    """From coefficients, each with the products that it multiplies."""
    return tuple(
        Term(float(coefficient), tuple(product), tie)
        for tie, (coefficient, products) in enumerate(groups)
        for product in products
        if coefficient
    )


def network_equations(network: Network, taps: Sequence[Tap]) -> tuple[Equation, ...]:
    units = [
        unit_factors(Activation(code), Operator.weighted(taps, weights, threshold))
        for code, weights, threshold in zip(network.activations, network.weights, network.thresholds, strict=True)
    ]
    products = [(), *((Operator.sum_of(tap),) for tap in taps), *units]
    rows = np.column_stack([network.bias, network.direct, network.output_weights])
    return tuple(equation_of(zip(row, ([product] for product in products), strict=True)) for row in rows)


@dataclass(frozen=True)
class Rate:
    """What makes a law a differential equation."""

    order: int  # 1 if the equations give u_t, and 2 if they give u_tt
    dx: tuple[float, ...]  # the cell, for each axis
    dt: float  # the time between steps
    tolerance: float = TOLERANCE  # the error of a sub-step, as a share of a channel's range


@dataclass(frozen=True, eq=False)
class Law:
    stencil: Stencil  # every cell that the terms read
    equations: tuple[Equation, ...]  # for each channel
    boundary: Boundary
    levels: tuple[float, float] | None = None  # of a binary automaton: each new value becomes the nearer of the two
    starter: "Law | None" = None  # a law of one lag, which takes the first steps where too few frames are given
    assimilates: bool = False  # whether its film was noisy, so that earlier frames are used to clean a start
    rate: Rate | None = None  # None for a map
    floors: tuple[float, ...] = ()  # if there are any, the least new value of each channel

    @classmethod
    def of(
        cls, equations: Sequence[Equation], boundary: Boundary, drive_channels: int = 0, rate: Rate | None = None
    ) -> Self:
        """The law on the cells that its terms read, and on the cell itself."""
        lags, centre = range(1, 1 + (rate.order if rate else 1)), (0,) * len(boundary.kinds)
        taps = {Tap(lag, channel, centre) for lag in lags for channel in range(len(equations))}
        taps |= taps_in(term for equation in equations for term in equation)
        return cls(Stencil(tuple(sorted(taps)), len(equations), drive_channels), tuple(equations), boundary, rate=rate)

    @classmethod
    def of_network(cls, stencil: Stencil, network: Network, boundary: Boundary) -> Self:
        """The network's input k is the stencil's tap k, and its outputs are the channels."""
        return cls(stencil, network_equations(network, stencil.taps), boundary)

    @classmethod
    def last_frame(cls, channels: int, boundary: Boundary, drive_channels: int = 0) -> Self:
        """Persistence: the law under which nothing changes."""
        cells = (Operator.sum_of(Tap(1, channel, (0,) * len(boundary.kinds))) for channel in range(channels))
        return cls.of([(Term(1.0, (cell,)),) for cell in cells], boundary, drive_channels)

    def under(self, boundary: Boundary) -> Self:
        return replace(self, boundary=boundary, starter=self.starter and self.starter.under(boundary))

    @property
    def terms(self) -> Iterator[Term]:
        return (term for equation in self.equations for term in equation)

    @cached_property
    def units(self) -> list[Unit]:
        return [factor for factor in factors_in(self.terms) if isinstance(factor, Unit)]

    @cached_property
    def n_units(self) -> int:
        """Units, plus nonlinear products, of which a tie group counts once. Channels may share either."""
        groups = (group for equation in self.equations for group in tie_groups(equation))
        products = {frozenset(term.factors for term in group if len(term.factors) > 1) for group in groups}
        return len(self.units) + len(products - {frozenset()})


class Evaluation:
    """Terms and their slopes at samples, in NumPy. `x` has a row for each of `taps`, and a column for each sample."""

    def __init__(self, taps: Sequence[Tap], x: np.ndarray) -> None:
        self._rows: Mapping[Tap, int] = {tap: row for row, tap in enumerate(taps)}
        self._x, self._values = x, dict[Factor, np.ndarray]()

    def value(self, factor: Factor) -> np.ndarray:
        if factor not in self._values:
            if isinstance(factor, Unit):
                self._values[factor] = factor.function(self.argument(factor))
            else:
                self._values[factor] = factor.shift + np.array(factor.weights) @ self._x[self.rows(factor)]
        return self._values[factor]

    def argument(self, unit: Unit) -> np.ndarray:
        return self.value(unit.operator) + self.total(unit.nonlinear)

    def rows(self, operator: Operator) -> list[int]:
        return [self._rows[tap] for tap in operator.taps]

    def total(self, terms: Iterable[Term]) -> np.ndarray:
        products = (math.prod(map(self.value, term.factors), start=term.coefficient) for term in terms)
        return np.asarray(sum(products, np.zeros(self._x.shape[1])))

    def slopes(self, terms: Iterable[Term]) -> np.ndarray:
        """The derivative of the total by each row of x: (tap, sample)."""
        gains: dict[Factor, np.ndarray | float] = {}
        for term in terms:
            for k, factor in enumerate(term.factors):
                others = map(self.value, term.factors[:k] + term.factors[k + 1 :])
                gains[factor] = gains.get(factor, 0.0) + math.prod(others, start=term.coefficient)
        slopes = np.zeros(self._x.shape)
        for factor, gain in gains.items():
            if isinstance(factor, Unit):
                gain = gain * factor.function.slope(self.argument(factor))
                slopes += gain * self.slopes(factor.nonlinear) if factor.nonlinear else 0.0
            operator = operator_of(factor)
            slopes[self.rows(operator)] += np.array(operator.weights)[:, None] * gain
        return slopes
