"""The terms that a differential equation is chosen from, in the data's units."""

import itertools
import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, Self

import numpy as np
from msgspec import Struct

from hpcgcnn.data.dataset import Dataset
from hpcgcnn.identify.policy import POLICY
from hpcgcnn.model.law import Equation, Factor, Function, Operator, Term, Unit, operator_of
from hpcgcnn.model.stencil import Tap

Orders = tuple[int, ...]  # of a derivative: in time, and then along each axis of space
Product = tuple[Factor, ...]


def orders_of(tap: Tap) -> Orders:
    return tap.lag - 1, *tap.offset


def _derived(channel: int, orders: Iterable[int]) -> Operator:
    time, *space = orders
    return Operator.sum_of(Tap(1 + time, channel, tuple(space)))


class Flux(Struct, frozen=True, cache_hash=True):
    """weight x a derivative of a product. In the weak form, that derivative never touches the noise."""

    weight: float
    orders: Orders
    factors: tuple[Operator | Unit, ...]

    def expanded(self) -> dict[Product, float]:
        """By Leibniz's rule. Only products of single channels are ever differentiated."""
        products: dict[Product, float] = {self.factors: self.weight}
        for step in np.repeat(np.eye(len(self.orders), dtype=int), self.orders, axis=0):
            before, products = products, defaultdict(float)
            for factors, weight in before.items():
                for k, factor in enumerate(factors):
                    [tap] = operator_of(factor).taps
                    new = (*factors[:k], _derived(tap.channel, (step + orders_of(tap)).tolist()), *factors[k + 1 :])
                    products[tuple(sorted(new, key=lambda each: operator_of(each).taps))] += weight
        return products


class RateTerm(Struct, frozen=True, cache_hash=True):
    """What one coefficient multiplies: a column of the library. Several fluxes are a tie, such as u_xx + u_yy."""

    fluxes: tuple[Flux, ...]
    price: float = 1.0

    @classmethod
    def of_derivative(cls, channel: int, orders: Orders) -> Self:
        return cls((Flux(1.0, orders, (_derived(channel, [0] * len(orders)),)),))

    @classmethod
    def typed(cls, terms: Equation, dimensions: int) -> Self:
        def flux(term: Term) -> Flux:
            match term.factors:
                case [Operator(taps=[tap]) as cell] if cell.is_cell and tap.channel >= 0:
                    return Flux(term.coefficient, orders_of(tap), (_derived(tap.channel, still),))
            return Flux(term.coefficient, still, term.factors)

        still = (0,) * (1 + dimensions)
        return cls(tuple(map(flux, terms)))

    def expanded(self) -> dict[Product, float]:
        total: dict[Product, float] = defaultdict(float)
        for flux in self.fluxes:
            for factors, weight in flux.expanded().items():
                total[factors] += weight
        return {factors: weight for factors, weight in total.items() if weight}

    def terms(self, coefficient: float = 1.0, tie: int = 0) -> list[Term]:
        return [Term(coefficient * weight, factors, tie) for factors, weight in self.expanded().items()]


class LatticeValues:
    """Factors on whole lattices, from the values of taps. Their last axes are those of space, with cells of `dx`."""

    def __init__(self, of_tap: Callable[[Tap], np.ndarray], dx: Sequence[float]) -> None:
        self._of_tap, self._dx, self._known = of_tap, dx, dict[Factor, Any]()

    def product(self, factors: Product) -> Any:
        return math.prod(map(self.value, factors[1:]), start=self.value(factors[0])) if factors else 1.0

    def value(self, factor: Factor) -> Any:
        if factor not in self._known:
            self._known[factor] = self._unit(factor) if isinstance(factor, Unit) else self._operator(factor)
        return self._known[factor]

    def _operator(self, operator: Operator) -> Any:
        if operator.is_cell:
            return self._of_tap(operator.taps[0])
        parts = (w * self.value(Operator.sum_of(tap)) for tap, w in zip(operator.taps, operator.weights, strict=True))
        return sum(parts, operator.shift)

    def _unit(self, unit: Unit) -> Any:
        z = sum((term.coefficient * self.product(term.factors) for term in unit.nonlinear), self.value(unit.operator))
        space = tuple(range(-len(self._dx), 0))
        if unit.function == Function.MEAN:
            return np.mean(z, space, keepdims=True)
        if unit.function == Function.INVERSE_LAPLACIAN:
            shape = z.shape[space[0] :]
            squares = sum(k**2 for k in wavenumbers(shape, self._dx))
            return np.fft.irfftn(np.fft.rfftn(z, shape, space) / np.where(squares, -squares, np.inf), shape, space)
        return unit.function(z)


def wavenumbers(shape: Sequence[int], dx: Sequence[float]) -> tuple[np.ndarray, ...]:
    """Of a real Fourier transform, for each axis, ready to broadcast."""
    cycles = [*map(np.fft.fftfreq, shape[:-1]), np.fft.rfftfreq(shape[-1])]
    return tuple(np.meshgrid(*(2 * np.pi * f / h for f, h in zip(cycles, dx, strict=True)), indexing="ij", sparse=True))


class DefaultLibrary:
    """Polynomials and their derivatives, in flux and in plain form; and at a higher price, what is rarer."""

    def __init__(self, dataset: Dataset, dx: Sequence[float], is_whole: bool) -> None:
        """Terms of the whole lattice need one that `is_whole`: periodic, and neither cropped nor masked."""
        self._dx, self._is_whole, self._shape = dx, is_whole, dataset.clips[0].shape
        self._axes = [axis for axis, size in enumerate(self._shape) if size >= POLICY.least_side]
        self._centre, self._spread = dataset.scaling.centre.tolist(), dataset.scaling.spread.tolist()
        self._channels, self._still = range(dataset.channels), self._orders()
        # Far from zero, as in kelvin, powers of a value all say the same unless it is measured from its mean.
        origins = [m * (abs(m) > POLICY.near_zero * s) for m, s in zip(self._centre, self._spread, strict=True)]
        self._cells = [Operator(self._slope(c).taps, (1.0,), -origins[c] or 0.0) for c in self._channels]

    def columns(self) -> list[RateTerm]:
        """The simplest first. A product is an entry in its own right, and also differentiated."""
        rare = [*self._plain(), *self._functions(), *(self._nonlocal() if self._is_whole else ())]
        common = [RateTerm((Flux(1.0, self._still, ()),)), *self._polynomials()]
        return list(dict.fromkeys([*common, *(RateTerm(tuple(each), POLICY.rare_term_price) for each in rare if each)]))

    def _orders(self, *axes: int) -> Orders:
        return 0, *(axes.count(axis) for axis in range(len(self._shape)))

    def _slope(self, channel: int, *axes: int) -> Operator:
        return _derived(channel, self._orders(*axes))

    def _polynomials(self) -> Iterator[RateTerm]:
        axes, is_scalar = self._axes, len(self._cells) == 1
        for degree in range(1, 1 + (5 if is_scalar else 3 if len(self._cells) <= 4 else 2)):
            for factors in itertools.combinations_with_replacement(self._cells, degree):
                most = 0 if degree > 4 else 4 if degree == 1 or (len(axes) == 1 and degree < 4) else 2
                for order in range(most + 1):
                    sums = [[along] for along in itertools.combinations_with_replacement(axes, order)]
                    ties: dict[int, list[tuple[int, ...]]] = {
                        1: [(a,) for a in axes],
                        2: [(a, a) for a in axes],
                        3: [(a, b, b) for a in axes for b in axes],
                        4: [(a, a, b, b) for a in axes for b in axes],
                    }
                    if order and len(axes) > 1:
                        sums += [list(ties[order]), [(a,) * order for a in axes]]
                    for each in sums:
                        price = 1 + POLICY.intricacy_price * (degree - 1) * (1 + order)
                        yield RateTerm(tuple(Flux(1.0, self._orders(*along), factors) for along in each), price)
        yield from (RateTerm.of_derivative(c, (1, *self._still[1:])) for c in self._channels)

    def _gradient_squared(self, a: int, b: int, weight: float = 1.0) -> list[Flux]:
        return [Flux(weight, self._still, (self._slope(a, axis), self._slope(b, axis))) for axis in self._axes]

    def _plain(self) -> Iterator[list[Flux]]:
        """Products with derivatives that are not themselves a derivative."""
        axes, cells = self._axes, self._cells

        def carried(velocity: int, channel: int, axis: int) -> Flux:
            if velocity == channel:
                return Flux(0.5, self._orders(axis), (cells[channel],) * 2)
            factors = {velocity: cells[velocity], channel: self._slope(channel, axis)}
            return Flux(1.0, self._still, tuple(factors[c] for c in sorted(factors)))

        for c in self._channels:
            yield (squares := self._gradient_squared(c, c))
            yield from ([each] for each in squares)
            yield [*(Flux(0.5, self._orders(a, a), (cells[c],) * 2) for a in axes), *self._gradient_squared(c, c, -1.0)]
            if len(cells) > 4:
                continue
            yield from ([carried(other, c, axis)] for other in self._channels if other != c for axis in axes)
            for along in (axes, axes[::-1]) if len(cells) >= len(axes) > 1 else ():
                yield [carried(velocity, c, axis) for velocity, axis in enumerate(along)]
            for other in (other for other in self._channels if other != c):  # div(c grad other), as in chemotaxis
                inner = [{c: cells[c], other: self._slope(other, axis)} for axis in axes]
                yield [Flux(1.0, self._orders(a), (f[min(f)], f[max(f)])) for a, f in zip(axes, inner, strict=True)]

    def _functions(self) -> Iterator[list[Flux]]:
        for c in (c for c in self._channels if POLICY.angle_spread[0] < self._spread[c] < POLICY.angle_spread[1]):
            for function, sign in ((Function.SIN, 1.0), (Function.COS, 1.0), (Function.EXP, 1.0), (Function.EXP, -1.0)):
                yield [Flux(1.0, self._still, (Unit(function, Operator(self._slope(c).taps, (sign,))),))]

    def _nonlocal(self) -> Iterator[list[Flux]]:
        def alone(*factors: Factor, weight: float = 1.0) -> Flux:
            return Flux(weight, self._still, factors)

        def stream(c: int, *axes: int) -> Unit:
            return Unit(Function.INVERSE_LAPLACIAN, self._slope(c, *axes))

        for c in self._channels if self._axes else ():
            squares = self._gradient_squared(c, c)
            mean = Unit(Function.MEAN, Operator((), ()), tuple(Term(1.0, each.factors) for each in squares))
            yield from ([alone(unit)] for unit in (Unit(Function.MEAN, self._slope(c)), mean, stream(c)))
            yield [*squares, alone(mean, weight=-1.0)]
            if len(self._axes) == 2:  # a channel that is carried by the flow whose vorticity is c
                y, x = self._axes
                for other in self._channels:
                    slopes = self._slope(other, x), self._slope(other, y)
                    yield [alone(slopes[0], stream(c, y)), alone(slopes[1], stream(c, x), weight=-1.0)]
        for axis, waves in itertools.product(self._axes, range(1, 1 + POLICY.forcing_waves)):
            place = Tap(1, axis - len(self._shape), self._still[1:])
            phase = Operator((place,), (2 * math.pi * waves / (self._shape[axis] * self._dx[axis]),))
            yield from ([alone(Unit(function, phase))] for function in (Function.SIN, Function.COS))
