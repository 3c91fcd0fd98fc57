"""Central differences of any order, and their evaluation by the vector kernel."""

import functools
import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.polynomial import polynomial

from hpcgcnn.model.boundary import EDGE, PERIODIC, REFLECT, Boundary, End
from hpcgcnn.model.law import Law, Operator, Term
from hpcgcnn.model.stencil import Stencil, Tap
from hpcgcnn.simulation.rates.scheme import Sweeps

Offset = tuple[int, ...]
Ends = Sequence[tuple[End, End]]  # for each axis
RIPPLE = -1  # as an order of derivative: a high power of the second difference, which is 1 on a wave two cells long


def terms_for(tolerance: float) -> int:
    """Of a series, whose order of accuracy is twice that. With an even number, diffusion's far tail is negative."""
    return 1 if tolerance >= 1e-2 else 3 if tolerance >= 1e-7 else 5


@functools.cache
def series(order: int, terms: int) -> tuple[float, ...]:
    """A derivative in powers of the second difference; an odd one is the mean first difference of that sum."""
    if order == RIPPLE:
        return (*[0.0] * (terms + 1), (-0.25) ** (terms + 1))
    inverse_mean = np.array([math.comb(2 * k, k) / (-16) ** k for k in range(terms)])
    found = polynomial.polypow(inverse_mean / (2 * np.arange(terms) + 1), order)
    found = polynomial.polymul(found, inverse_mean) if order % 2 else found
    return (*[0.0] * (order // 2), *found[:terms].tolist())


@functools.cache
def largest_gain(order: int, terms: int) -> float:
    """The most that a derivative multiplies a wave by, on cells 1 apart."""
    angles = np.linspace(0, np.pi, 33)
    return np.abs(
        polynomial.polyval(2 * np.cos(angles) - 2, series(order, terms)) * np.sin(angles) ** (order % 2)
    ).max()


def weights_of(order: int, terms: int) -> np.ndarray:
    """The series as weights of the cells around, 1 apart."""
    *lower, highest = series(order, terms) if order else (1.0,)
    weights = np.array([highest])
    for coefficient in reversed(lower):
        weights = np.convolve(weights, [1, -2, 1])
        weights[len(weights) // 2] += coefficient
    return np.convolve(weights, [-0.5, 0, 0.5]) if order > 0 and order % 2 else weights


def part(axis: int, cells: slice | int) -> tuple[Any, ...]:
    """An index along an axis that is counted from the last."""
    return ..., cells, *[slice(None)] * (-1 - axis)


class Stencils:
    """Some derivatives of a plane that has no mask, and is longer than they reach. Its ends are mirrors."""

    def __init__(self, offsets: Sequence[Offset], terms: int, dx: Sequence[float], shape: tuple[int, ...]) -> None:
        operators, self._offsets = [], offsets
        for offset in offsets:
            along = [weights_of(order, terms) / step ** max(order, 0) for order, step in zip(offset, dx, strict=True)]
            cells = Stencil.box([len(weights) // 2 for weights in along]).taps
            taps = [Tap(1, len(offsets), tap.offset) for tap in cells]
            operators.append(Operator.weighted(taps, functools.reduce(np.multiply.outer, along).ravel()))
        law = Law.of([(Term(1.0, (operator,)),) for operator in operators], Boundary.periodic(len(dx)), 1)
        self._reach = (0,) * (len(shape) - len(dx)) + law.stencil.reach
        self._sweeps = Sweeps([law], tuple(size + 2 * r for size, r in zip(shape, self._reach, strict=True)))
        self._inside = tuple(slice(r, r + size) for size, r in zip(shape, self._reach, strict=True))

    def __call__(self, plane: np.ndarray, ends: Ends) -> list[tuple[Offset, np.ndarray]]:
        """Views, which are valid until the next call."""
        padded = self._sweeps.inputs[0]
        padded[self._inside] = plane
        for axis in range(-len(ends), 0):
            reach, backwards = self._reach[axis], padded[part(axis, slice(None, None, -1))]
            for end, view, other in (
                zip(ends[axis], (padded, backwards), (backwards, padded), strict=True) if reach else ()
            ):
                beyond = view[part(axis, slice(reach - 1, None, -1))]
                first = reach + (1 if end == REFLECT else 0 if end in (EDGE, PERIODIC) else -1)
                mirrored = (other if end == PERIODIC else view)[part(axis, slice(first, first + reach))]
                if isinstance(end, str):
                    beyond[...] = mirrored
                else:
                    beyond[part(axis, 0)] = end
                    beyond[...] = 2 * end - mirrored
        return [(offset, total[self._inside]) for offset, total in zip(self._offsets, self._sweeps(0), strict=True)]
