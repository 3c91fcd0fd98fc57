"""Periodic lattices: Fourier derivatives, with the linear terms solved exactly, so that their stiffness costs nothing.

The sub-step is the exponential Runge-Kutta method of Krogstad (2005), a refinement of Cox & Matthews' ETDRK4.
"""

import functools
import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from hpcgcnn.boxes import extent
from hpcgcnn.model.law import Function, Law, Operator, Term, Unit, linear_part
from hpcgcnn.model.stencil import Tap
from hpcgcnn.parallel.decomposition import Decomposition
from hpcgcnn.parallel.transposes import FourierTransform
from hpcgcnn.simulation.rates.scheme import Input, Scheme, first_order, nonlocal_units

KEPT_LENGTHS = 6  # of sub-steps, whose weights are kept
TAYLOR_TERMS, TAYLOR_RADIUS = 11, 0.25
SMOOTHING = 36  # Hou & Li's (2007) filter, exp(-36 (k / k_max)^36), which keeps the aliasing of advection from growing


class Weights(NamedTuple):
    """Of a sub-step h long, in the functions phi of h times the linear part. Each is a matrix for each mode."""

    exponential: np.ndarray
    first: np.ndarray  # h phi_1
    second: np.ndarray  # 2 h phi_2
    middle: np.ndarray  # h (2 phi_2 - 4 phi_3)
    last: np.ndarray  # h (4 phi_3 - phi_2)


def _times(matrix: np.ndarray, other: np.ndarray) -> np.ndarray:
    """At each mode. A matrix is (row, column, *modes), and one of a single column stands for a diagonal.

    `*` may swap its operands if they are large, and that changes the last bit of a complex product.
    """
    if matrix.shape[1] == 1:
        return np.multiply(matrix, other)
    return functools.reduce(np.add, (np.multiply(matrix[:, k, None], row) for k, row in enumerate(other)))


def weights_of(linear: np.ndarray, norm: float, length: float) -> Weights:
    """By a Taylor series for a short time, and doublings of it."""
    doublings = max(math.frexp(norm * length / TAYLOR_RADIUS)[1], 0)
    z, rows = linear * math.ldexp(length, -doublings), linear.shape[1]
    one = np.eye(rows).reshape(rows, rows, *[1] * (linear.ndim - 2))
    series = [np.zeros_like(z)]
    for k in range(TAYLOR_TERMS, 0, -1):
        series = [_times(z, series[0]) + one / math.factorial(k), *series[:2]]
    (first, second, third), change = series, _times(z, series[0])  # the exponential less 1, which keeps its digits
    for _ in range(doublings):
        both = change + 2 * one
        third = (_times(both, third) + second + first / 2) / 8
        second = (_times(both, second) + first) / 4
        first, change = _times(both, first) / 2, _times(both, change)
    sums = first, 2 * second, 2 * second - 4 * third, 4 * third - second
    return Weights(*(each.astype(complex) for each in (change + one, *(length * each for each in sums))))


def exponential_step(
    whole: Weights,
    half: Weights,
    rest_of: Callable[[np.ndarray, float], np.ndarray],
    modes: np.ndarray,
    rest: np.ndarray,
    time: float,
    length: float,
) -> np.ndarray:
    """The modes a sub-step later. `rest_of` gives all terms but the linear ones, and `rest` is that at the start."""
    stage, midway = _times(half.exponential, modes) + _times(half.first, rest), time + length / 2
    second = rest_of(stage, midway) - rest
    third = rest_of(stage + _times(half.second, second), midway) - rest
    stage = _times(whole.exponential, modes) + _times(whole.first, rest)
    fourth = rest_of(stage + _times(whole.second, third), time + length) - rest
    return stage + _times(whole.middle, second + third) + _times(whole.last, fourth)


class Spectral(Scheme):
    def __init__(self, law: Law, decomposition: Decomposition) -> None:
        self.law, self._transform = (
            law,
            FourierTransform(decomposition.shape, law.stencil.dimensions, decomposition.world),
        )
        system, rest = first_order(law), []
        parts = [linear_part(terms) for terms in system]
        entries = [
            (row, column, tap, weight)
            for row, part in enumerate(parts)
            for tap, weight in zip(part.taps, part.weights, strict=True)
            if (column := self.field_of(tap)) is not None
        ]
        nonlinear = [[term for term in terms if not term.is_linear] for terms in system]
        # Fields that are coupled only by reactions need no matrices, unless those make the whole step exact.
        self._is_coupled = any(row != to and (any(tap.offset) or not any(nonlinear)) for row, to, tap, _ in entries)
        self._entries = [entry for entry in entries if self._is_coupled or entry[0] == entry[1]]
        for row, (part, terms) in enumerate(zip(parts, nonlinear, strict=True)):
            solved = {tap for at, _, tap, _ in self._entries if at == row}
            left = Operator.weighted(
                part.taps, np.array(part.weights) * [t not in solved for t in part.taps], part.shift
            )
            rest.append((*terms, Term(1.0, (left,))) if left.taps or left.shift else tuple(terms))
        self._is_linear = not any(rest)
        staged = [unit for unit in nonlocal_units(rest) if not self._is_symbol(unit)]
        super().__init__(law, self._transform.cells, rest, staged)
        matrices = (KEPT_LENGTHS + 5) * len(Weights._fields) * (len(system) if self._is_coupled else 1)
        self.bytes = 8 * math.prod(extent(self.cells.box)) * ((20 + matrices) * len(system) + 6 * len(self.inputs))

    def _is_symbol(self, unit: Unit) -> bool:
        """Whether it only multiplies each mode of one field."""
        fields = {self.field_of(tap) for tap in unit.operator.taps}
        return len(fields) == 1 and None not in fields and not unit.nonlinear and not unit.operator.shift

    def allocate(self) -> None:
        super().allocate()
        self._numbers = []  # of each mode along each axis, as a share of the most that the cells can show
        for axis in self.axes:
            size, modes = self.cells.shape[axis], np.r_[self._transform.modes.box[axis]]
            self._numbers.append(self.along(axis, 2 * np.where(2 * modes > size, modes - size, modes) / size))
        fields, modes = len(self._sums[-1]), extent(self._transform.modes.box)[self.axes[0] :]
        modes = (1,) * (len(self.cells.shape) - len(modes)) + modes
        linear = np.zeros((fields, fields if self._is_coupled else 1, *modes), complex)
        for row, column, tap, weight in self._entries:
            linear[row, column * self._is_coupled] += weight * self._symbol(tap.offset, smooth=False)
        norm = sum(abs(w) * math.prod((np.pi / np.array(self.rate.dx)) ** tap.offset) for *_, tap, w in self._entries)
        linear = linear if any(sum(tap.offset) % 2 for _, _, tap, _ in self._entries) else linear.real
        self._weights = functools.lru_cache(KEPT_LENGTHS)(functools.partial(weights_of, linear, norm))
        self._symbols = np.empty((len(self.direct), *modes), complex)
        for symbol, each in zip(self._symbols, self.direct, strict=True):
            symbol[...] = self._symbol_of(each)
        self._sources = np.array(list(map(self.field_of, self.direct)), int)
        self._multipliers = {unit: self._multiplier(unit.function) for unit in self.staged}

    def _symbol(self, offset: tuple[int, ...], smooth: bool = True) -> np.ndarray:
        """What a derivative multiplies each mode by."""
        symbol = np.ones(1)
        for numbers, count, dx in zip(self._numbers, offset, self.rate.dx, strict=True):
            symbol = math.prod([numbers * np.pi / dx] * count, start=symbol)
            if count % 2:
                symbol = (
                    symbol
                    * (np.abs(numbers) < 1)
                    * (np.exp(-SMOOTHING * np.abs(numbers) ** SMOOTHING) if smooth else 1)
                )
        return symbol * 1j ** sum(offset)

    def _multiplier(self, function: Function) -> np.ndarray:
        laplacian = -sum((numbers * np.pi / dx) ** 2 for numbers, dx in zip(self._numbers, self.rate.dx, strict=True))
        is_mean = np.equal(laplacian, 0)
        return 1.0 * is_mean if function == Function.MEAN else ~is_mean / (laplacian + is_mean)

    def _symbol_of(self, each: Input) -> np.ndarray:
        if isinstance(each, Tap):
            return self._symbol(each.offset)
        parts = zip(each.operator.taps, each.operator.weights, strict=True)
        return self._multiplier(each.function) * sum(weight * self._symbol(tap.offset) for tap, weight in parts)

    def _filtered(self, planes: np.ndarray, symbol: np.ndarray) -> np.ndarray:
        return self._transform.inverse(np.multiply(symbol, self._transform.forward(planes)))[0]

    def derivative(self, plane: np.ndarray, offset: tuple[int, ...]) -> np.ndarray:
        return self._filtered(plane[None], self._symbol(offset)) if any(offset) else plane

    def over_lattice(self, unit: Unit, argument: np.ndarray) -> np.ndarray:
        return self._filtered(argument, self._multipliers[unit])

    def _rest(self, modes: np.ndarray, time: float) -> np.ndarray:
        """The modes, (field, 1, *modes), of all terms but the linear ones."""
        if self.direct:
            derivatives = self._transform.inverse(np.multiply(self._symbols, modes[self._sources, 0]))
            self.terms.planes[: len(self.direct)] = derivatives
        return self._transform.forward(self.totals(time))[:, None]

    def _step(self, modes: np.ndarray, rest: np.ndarray, time: float, length: float) -> np.ndarray:
        return exponential_step(self._weights(length), self._weights(length / 2), self._rest, modes, rest, time, length)

    def attempt(self, fields: np.ndarray, time: float, length: float) -> tuple[np.ndarray, np.ndarray]:
        modes, inverse, half = self._transform.forward(fields)[:, None], self._transform.inverse, length / 2
        if self._is_linear:
            return inverse(_times(self._weights(length).exponential, modes)[:, 0]), np.zeros_like(fields)
        rest = self._rest(modes, time)
        coarse, fine = self._step(modes, rest, time, length), self._step(modes, rest, time, half)
        fine = self._step(fine, self._rest(fine, time + half), time + half, half)
        return inverse(fine[:, 0]), inverse((fine - coarse)[:, 0])
