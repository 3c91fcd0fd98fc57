"""Lattices with ends or a mask: central differences behind halos, stepped by explicit Runge-Kutta methods.

A derivative of any order is a series in the second difference. Without a mask that is one stencil, for the kernel.
With one, each second difference is taken from the fluxes through the cells' faces, so nothing leaks through a wall.
"""

import functools
import math
from collections.abc import Iterable, Iterator, Sequence

import numpy as np
from numpy.polynomial import Chebyshev

from hpcgcnn.boxes import cells_in, extent
from hpcgcnn.model.boundary import EDGE, PERIODIC, REFLECT, End
from hpcgcnn.model.law import Law, Unit
from hpcgcnn.model.stencil import Tap
from hpcgcnn.parallel.decomposition import Decomposition
from hpcgcnn.parallel.halo import Halo
from hpcgcnn.simulation.drawing import as_frames
from hpcgcnn.simulation.rates.scheme import Scheme, first_order, nonlocal_units
from hpcgcnn.simulation.rates.stencils import (
    RIPPLE,
    Ends,
    Offset,
    Stencils,
    largest_gain,
    part,
    series,
    terms_for,
    weights_of,
)
from hpcgcnn.simulation.statistics import Moments

CLASSICAL_RADIUS = 2.6  # the classical method is stable up to this product of a sub-step and a rate
CHEBYSHEV_RADIUS, MOST_STAGES = 0.6, 200  # Chebyshev's is, for decay alone, up to this times its stages squared
MOSTLY_DECAY = 4  # times the rate of oscillation
NUDGE = 1e-6


@functools.cache
def _chebyshev_stages(count: int) -> tuple[float, list[tuple[float, ...]]]:
    """Of the second-order method of Sommeijer, Shampine & Verwer (1997): the first stage's time, and the later stages.

    Each has the weights of the two stages before it, of the latest rate and of the first, and that rate's time.
    """
    w0, basis = 1 + 2 / 13 / count**2, map(Chebyshev.basis, range(count + 1))
    value, slope, bend = np.array([(each(w0), each.deriv()(w0), each.deriv(2)(w0)) for each in basis]).T.tolist()
    w1, b = slope[-1] / bend[-1], [bend[max(j, 2)] / slope[max(j, 2)] ** 2 for j in range(count + 1)]
    stages: list[tuple[float, ...]] = []
    for j in range(2, count + 1):
        ratio, time = 2 * b[j] / b[j - 1], w1 * b[j - 1] * slope[j - 1]
        stages.append((ratio * w0, -b[j] / b[j - 2], ratio * w1, (b[j - 1] * value[j - 1] - 1) * ratio * w1, time))
    return w1 * b[1], stages


def _without_values(ends: Ends) -> Ends:
    """The ends of a field's derivative, along the other axes."""
    return [(low if isinstance(low, str) else 0.0, high if isinstance(high, str) else 0.0) for low, high in ends]


class Differences(Scheme):
    def __init__(self, law: Law, decomposition: Decomposition) -> None:
        system = first_order(law)
        super().__init__(law, decomposition, system, nonlocal_units(system))
        self._terms = terms_for(self.rate.tolerance)
        self._taps = [(self.field_of(tap) or 0, tap.offset) for tap in self.direct if isinstance(tap, Tap)]
        self._ripples = {
            (field, tuple(RIPPLE * count for count in offset)): k
            for k, (field, offset) in enumerate(self._taps)
            if sum(offset) == 1 and law.stencil.lags == 1
        }
        orders = [*(tap.offset for tap in law.stencil.taps), *(offset for _, offset in self._ripples)]
        reach = [max(len(weights_of(n, self._terms)) // 2 for n in along) for along in zip(*orders, strict=True)]
        reach = [0] * (len(decomposition.shape) - len(reach)) + reach
        self._widths = [width * (parts > 1) for width, parts in zip(reach, decomposition.grid, strict=True)]
        self._is_long = all(size > width for size, width in zip(decomposition.shape, reach, strict=True))
        padded = math.prod(size + 2 * width for size, width in zip(decomposition.largest, self._widths, strict=True))
        self.bytes = 8 * padded * (14 * len(system) + 5 * len(self.inputs) + 4 * self._terms + 6)

    def allocate(self) -> None:
        super().allocate()
        cells, boundary, channels = self.cells, self.law.boundary, self.law.stencil.channels
        periodic = [kind == PERIODIC for kind in boundary.kinds]
        self._box = tuple(
            slice(own.start - width, own.stop + width)
            if wraps
            else slice(max(own.start - width, 0), min(own.stop + width, size))
            for own, width, wraps, size in zip(cells.box, self._widths, periodic, cells.shape, strict=True)
        )
        self._padded = np.zeros((1, *extent(self._box)))
        self._halo = Halo(cells, periodic, self._widths, self._padded, [along.start for along in self._box], 1)
        self._own = cells_in(self._padded[0], cells.box, self._box)
        self._ends = [boundary.ends(channel) for channel in range(channels)]
        self._ends += [_without_values(ends) for ends in self._ends[: channels * (self.rate.order - 1)]]
        self._mask: np.ndarray | None = None
        self._stencils: dict[tuple[Offset, ...], Stencils] = {}
        self._faces: dict[int, np.ndarray] = {}
        self._smoothing: dict[tuple[int, Offset], float] = {}

    def _with_halo(self, plane: np.ndarray) -> np.ndarray:
        if not any(self._widths):
            return plane
        self._own[...] = plane
        self._halo.start(np.arange(1))
        self._halo.finish(np.arange(1))
        return self._padded[0]

    def set_mask(self, mask: np.ndarray) -> None:
        """Masked cells must hold 0, and keep it."""
        self._mask, known = mask, self._with_halo(1.0 * ~mask).astype(bool)
        for axis in self.axes if mask.size else ():
            kind, size = self.law.boundary.kinds[axis], known.shape[axis]
            # An end's face counts as the one that it copies.
            cells = np.arange(-1, size + 1) % size if kind == PERIODIC else np.arange(-1, size + 1).clip(0, size - 1)
            self._faces[axis] = known.take(cells[:-1], axis) & known.take(cells[1:], axis)

    def _fluxes(self, values: np.ndarray, axis: int, low: End, high: End) -> np.ndarray:
        """The differences across each face, from that before the first cell to that after the last."""
        shape, first, last = list(values.shape), part(axis, 0), part(axis, -1)
        shape[axis] += 1
        fluxes = np.zeros(shape)
        np.subtract(values[part(axis, slice(1, None))], values[part(axis, slice(-1))], fluxes[part(axis, slice(1, -1))])
        if low == PERIODIC:
            fluxes[first] = fluxes[last] = values[first] - values[last]
        if not isinstance(low, str):
            fluxes[first] = values[first] - low
        if not isinstance(high, str):
            fluxes[last] = high - values[last]
        if self._mask is not None:
            fluxes *= self._faces[axis]
        if low == REFLECT:
            fluxes[first] = -fluxes[part(axis, 1)]
        if high == REFLECT:
            fluxes[last] = -fluxes[part(axis, -2)]
        return fluxes

    def _along(self, values: np.ndarray, axis: int, orders: set[int], ends: Ends) -> Iterator[tuple[int, np.ndarray]]:
        """The derivatives of these orders."""
        (low, high), before, after = ends[axis], part(axis, slice(-1)), part(axis, slice(1, None))
        powers, fluxes = [values], list[np.ndarray]()
        for order in orders:
            if not order:
                yield order, values
                continue
            weights, is_odd = series(order, self._terms), order > 0 and order % 2
            while len(fluxes if is_odd else powers) < len(weights):
                if len(fluxes) < len(powers):
                    fluxes.append(self._fluxes(powers[-1], axis, low, high))
                    ((low, high),) = _without_values([(low, high)])
                else:
                    powers.append(fluxes[-1][after] - fluxes[-1][before])
            scale, parts = self.rate.dx[axis] ** -max(order, 0) / (1 + is_odd), fluxes if is_odd else powers
            total = functools.reduce(np.add, (w * scale * each for w, each in zip(weights, parts, strict=False) if w))
            yield order, total[after] + total[before] if is_odd else total

    def _derivatives(
        self, values: np.ndarray, offsets: Sequence[Offset], ends: Ends, axis: int
    ) -> Iterator[tuple[Offset, np.ndarray]]:
        """With `values` already differentiated along the axes before `axis`."""
        if not axis:
            yield offsets[0], values
            return
        for order, derivative in self._along(values, axis, {offset[axis] for offset in offsets}, ends):
            alike = [offset for offset in offsets if offset[axis] == order]
            yield from self._derivatives(derivative, alike, _without_values(ends) if order else ends, axis + 1)

    def _of_plane(self, plane: np.ndarray, offsets: list[Offset], ends: Ends) -> Iterable[tuple[Offset, np.ndarray]]:
        if not (plane.size and any(map(any, offsets))):
            return [(offset, plane) for offset in offsets]
        values, wanted = self._with_halo(plane), tuple(filter(any, offsets))
        if self._mask is None and self._is_long:
            if wanted not in self._stencils:
                self._stencils[wanted] = Stencils(wanted, self._terms, self.rate.dx, values.shape)
            found = self._stencils[wanted](values, ends)
        else:
            found = list(self._derivatives(values, wanted, ends, self.axes[0]))
        if any(self._widths):
            found = [(offset, cells_in(each, self.cells.box, self._box)) for offset, each in found]
        return found + [(offset, plane) for offset in offsets if not any(offset)]

    def derivative(self, plane: np.ndarray, offset: Offset) -> np.ndarray:
        ends = [(kind, kind) if kind in (PERIODIC, REFLECT) else (EDGE, EDGE) for kind in self.law.boundary.kinds]
        return dict(self._of_plane(plane, [offset], ends))[offset]

    def over_lattice(self, unit: Unit, argument: np.ndarray) -> np.ndarray:
        """The mean: the inverse Laplacian is refused on such a lattice."""
        values = argument[0] if self._mask is None else np.where(self._mask, np.nan, argument[0])
        means = Moments.of(as_frames(values, len(self.axes)), self.world).mean
        return means.reshape(-1, *[1] * (values.ndim - 1))

    def _rates(self, fields: np.ndarray, time: float) -> np.ndarray:
        smoothed = []
        for field, plane in enumerate(fields):
            offsets = [offset for of, offset in (*self._taps, *self._smoothing) if of == field]
            for offset, derivative in self._of_plane(plane, offsets, self._ends[field]):
                if RIPPLE in offset:
                    smoothed.append((field, self._smoothing[field, offset] * derivative))
                else:
                    self.terms.planes[self._taps.index((field, offset))] = derivative
        rates = self.totals(time).copy()
        for field, loss in smoothed:
            rates[field] -= loss
        if self._mask is not None:
            np.copyto(rates, 0.0, where=self._mask)
        return rates

    def _slopes(self, fields: np.ndarray, time: float) -> np.ndarray:
        """The largest slope of each field's rate by each of the direct inputs: (input, field)."""
        self._smoothing = {}
        self._rates(fields, time)
        planes, totals = self.terms.planes[: len(self._taps)], self.terms().copy()
        space, known = tuple(range(1, fields.ndim)), True if self._mask is None else ~self._mask
        slopes = np.zeros((len(planes), len(fields)))
        for plane, slope in zip(planes, slopes, strict=True):
            plane += (nudge := NUDGE * (self._size(plane) or 1.0))
            nudged = self.terms().copy()
            slope[:] = np.fmax.reduce(np.abs(nudged - totals), space, initial=0, where=known) / nudge
            totals = nudged
        return self.world.maximum(np.nan_to_num(slopes, posinf=0))

    @np.errstate(all="ignore")
    def growth(self, fields: np.ndarray, time: float, where: np.ndarray) -> float:
        """The fastest rate at which a field grows from its own value, in the cells marked for it."""
        self._smoothing, fastest = {}, 0.0
        self._rates(fields, time)
        for plane, (field, offset) in zip(self.terms.planes, self._taps, strict=False):
            if not any(offset):
                before, nudge = self.terms()[field].copy(), NUDGE * (self._size(plane) or 1.0)
                plane += nudge
                fastest = np.fmax.reduce((self.terms()[field] - before)[where[field]] / nudge, initial=fastest)
                plane -= nudge
        return float(self.world.maximum(np.array([fastest]))[0])

    def _size(self, plane: np.ndarray) -> float:
        return float(self.world.maximum(np.array([np.abs(plane).max(initial=0)]))[0])

    def longest(self, fields: np.ndarray, time: float) -> float:
        """From bounds on how fast a field may decay by its own even derivatives, and oscillate by all else."""
        slopes, decay, coupling = self._slopes(fields, time), np.zeros(len(fields)), np.zeros((len(fields),) * 2)
        for (field, offset), slope in zip(self._taps, slopes, strict=True):
            slope *= math.prod(largest_gain(n, self._terms) / dx**n for n, dx in zip(offset, self.rate.dx, strict=True))
            own = slope[field] * (sum(offset) % 2 == 0)
            decay[field] += own
            coupling[:, field] += slope - own * (np.arange(len(fields)) == field)
        # What leaves through an end would come back as a ripple. Where nothing else damps that, upwinding does.
        strengths = {ripple: slopes[k, ripple[0]] - decay[ripple[0]] for ripple, k in self._ripples.items()}
        self._smoothing = {ripple: strength for ripple, strength in strengths.items() if strength > 0}
        if not np.isfinite(coupling).all():
            return 0.0
        oscillation = np.abs(np.linalg.eigvals(coupling)).max()
        self._radius = max(decay.max() + oscillation + sum(self._smoothing.values()) / 2, 1e-300)
        is_stiff = decay.max() > MOSTLY_DECAY * oscillation
        return (CHEBYSHEV_RADIUS * MOST_STAGES**2 if is_stiff else 2 * CLASSICAL_RADIUS) / self._radius

    def _step(self, fields: np.ndarray, rates: np.ndarray, time: float, length: float) -> np.ndarray:
        if self.order == 4:
            second = self._rates(fields + length / 2 * rates, time + length / 2)
            third = self._rates(fields + length / 2 * second, time + length / 2)
            fourth = self._rates(fields + length * third, time + length)
            return fields + length / 6 * (rates + 2 * (second + third) + fourth)
        first, stages = _chebyshev_stages(1 + math.ceil(math.sqrt(length * self._radius / CHEBYSHEV_RADIUS)))
        older, change = np.zeros_like(fields), first * length * rates
        for of_change, of_older, of_latest, of_first, when in stages:
            latest = of_latest * length * self._rates(fields + change, time + when * length)
            older, change = change, of_change * change + of_older * older + latest + of_first * length * rates
        return fields + change

    def attempt(self, fields: np.ndarray, time: float, length: float) -> tuple[np.ndarray, np.ndarray]:
        # The whole sub-step only measures the error, so it need not be stable unless it is extrapolated from.
        self.order = 4 if length * self._radius <= 2 * CLASSICAL_RADIUS else 2
        self.extrapolates = length * self._radius <= CLASSICAL_RADIUS
        rates, half = self._rates(fields, time), length / 2
        coarse, fine = self._step(fields, rates, time, length), self._step(fields, rates, time, half)
        fine = self._step(fine, self._rates(fine, time + half), time + half, half)
        return fine, fine - coarse
