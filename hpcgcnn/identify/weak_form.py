"""Terms of a PDE through heavy noise: the weak form (Messenger & Bortz 2021), with weights and without noise's bias.

The film is cut into patches without gaps. Each is projected on orthonormal test functions, which are products of
waves along each axis. Those in which the film stands above its noise are the rows of a regression.
"""

import functools
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from scipy.interpolate import BSpline, make_interp_spline
from scipy.linalg import solve_triangular
from scipy.ndimage import binary_propagation, correlate, uniform_filter

from hpcgcnn.data.dataset import Dataset
from hpcgcnn.identify.pde_library import LatticeValues, Orders, Product, RateTerm, orders_of
from hpcgcnn.identify.policy import POLICY
from hpcgcnn.model.law import Factor, Operator
from hpcgcnn.model.stencil import Tap

LONGEST = (160, 256, 1024)  # of a patch in time, along an open axis and along a periodic one: the bases are dense
DIFFERENCES = 6  # along all axes together, which leave only the noise of a smooth field
QUARTERS = 4
NEIGHBOURS = 3  # test functions along each axis, over which powers are averaged


@dataclass(frozen=True)
class Line:
    """An axis of a patch, in cells or frames."""

    size: int
    wraps: bool
    is_time: bool = False

    @functools.cache  # noqa: B019  # a film has few distinct lines
    def tests(self, order: int) -> np.ndarray:
        """(function, cell): its product with a field is that of a test function with the field's derivative."""
        if self.size < POLICY.least_side:
            return np.eye(self.size) * (not order)
        if not self.wraps:
            return self._mixture() @ self._splines(order)
        waves, is_sine = np.divmod(np.arange(1, self.size + self.size % 2)[:, None], 2)
        k = 2 * np.pi * waves / self.size
        turned = k * np.arange(self.size) - np.pi / 2 * (is_sine * (waves > 0) + order)
        return np.asarray(k**order * np.cos(turned) * np.sqrt((1 + (waves > 0)) / self.size))

    def _splines(self, order: int) -> np.ndarray:
        """B-splines with a knot at each cell, for which sums are integrals to a high order."""
        reach = min(3 if self.is_time else 4, (self.size - 2) // 3)
        spline = BSpline.basis_element(np.arange(-reach - 1, reach + 2), extrapolate=False)
        return np.nan_to_num(spline(np.arange(self.size) - np.arange(reach, self.size - reach)[:, None], order)) * (
            (-1) ** order
        )

    @functools.cache  # noqa: B019
    def _mixture(self) -> np.ndarray:
        """Of the splines into orthonormal functions, the smoothest first."""
        root = np.linalg.qr(self._splines(0).T, "r")
        whitening = solve_triangular(root, np.eye(len(root)), trans="T")
        rough = whitening @ self._splines(2 if self.is_time else 3)
        return np.asarray(np.linalg.svd(rough, full_matrices=False)[0].T[::-1] @ whitening)

    @functools.cache  # noqa: B019
    def derivative(self, order: int) -> np.ndarray:
        if not order:
            return np.eye(self.size)
        if self.wraps or self.size < POLICY.least_side:
            return np.asarray(self.tests(0).T @ self.tests(order))
        cells = np.arange(self.size)
        return np.asarray(make_interp_spline(cells, np.eye(self.size), 5)(cells, order))


def along_axis(matrix: np.ndarray, values: np.ndarray, axis: int) -> np.ndarray:
    """An axis of one value stands for that value everywhere."""
    before, size, after = values.shape[:axis], values.shape[axis], values.shape[axis + 1 :]
    matrix = matrix.sum(axis=1, keepdims=True) if size == 1 else matrix
    product = matrix @ values.reshape(-1, size, math.prod(after)) if after else values.reshape(-1, size) @ matrix.T
    return np.asarray(product.reshape(*before, -1, *after))


@dataclass(frozen=True, eq=False)
class Patch:
    values: np.ndarray  # (channel, time, *space)
    lines: tuple[Line, ...]
    corner: tuple[int, ...]  # its first frame and cell
    steps: tuple[float, ...]  # dt, and dx for each axis


class _Projection:
    """Columns on the first `counts` test functions along each axis of a patch."""

    def __init__(self, patch: Patch, counts: Sequence[int], variances: np.ndarray) -> None:
        self._patch, self._counts, self._variances = patch, counts, variances
        self._known = dict[tuple[Product, Orders], Any]()

    def __call__(self, columns: Sequence[RateTerm], rows: np.ndarray) -> np.ndarray:
        """(column, row). One product at a time, since its partial projections are nearly as large as the patch."""
        self._values, matrix = LatticeValues(self._tap, self._patch.steps[1:]), np.zeros((len(columns), rows.sum()))
        uses: dict[Product, list[tuple[int, float, Orders]]] = {}
        for index, column in enumerate(columns):
            for flux in column.fluxes:
                uses.setdefault(flux.factors, []).append((index, flux.weight, flux.orders))
        for factors, own in uses.items():
            for index, weight, orders in own:
                matrix[index] += weight * self._projected(factors, orders)[rows]
            self._known.clear()
        del self._values  # it refers back to this object, and would hold its arrays until the next collection
        return matrix

    def _tap(self, tap: Tap) -> np.ndarray:
        patch, axes = self._patch, len(self._patch.lines)
        if tap.channel < 0:
            axis = max(axes + tap.channel, 0)
            places = patch.steps[axis] * (patch.corner[axis] + np.arange(patch.lines[axis].size))
            return places.reshape([-1 if each == axis else 1 for each in range(axes)])
        values = patch.values[tap.channel]
        for axis, order in enumerate(orders_of(tap)):
            if order:
                values = along_axis(patch.lines[axis].derivative(order) / patch.steps[axis] ** order, values, axis)
        return np.asarray(values)

    def _covariance(self, *pair: Factor) -> float:
        """Of the noise in two derivatives of one channel."""
        match pair:
            case [Operator(taps=[a], weights=[p]), Operator(taps=[b], weights=[q])] if a.channel == b.channel >= 0:
                axes = zip(self._patch.lines, self._patch.steps, orders_of(a), orders_of(b), strict=True)
                overlaps = (
                    line.derivative(m)[line.size // 2] @ line.derivative(n)[line.size // 2] / step ** (m + n)
                    for line, step, m, n in axes
                )
                return float(p * q * self._variances[a.channel] * math.prod(overlaps))
        return 0.0

    def _unbiased(self, factors: Product) -> Any:
        """Wick's product, whose mean under Gaussian noise is the product without the noise."""
        if len(factors) < 2:
            return self._values.product(factors)
        first, rest = factors[0], factors[1:]
        total = self._values.value(first) * self._unbiased(rest)
        for other in dict.fromkeys(rest):
            if covariance := self._covariance(first, other) * rest.count(other):
                total -= covariance * self._unbiased(rest[: rest.index(other)] + rest[rest.index(other) + 1 :])
        return total

    def _projected(self, factors: Product, orders: Orders) -> np.ndarray:
        """Along the first axes, as many as there are orders. Columns share these steps."""
        if not orders:
            return np.array(self._unbiased(factors), copy=None, ndmin=len(self._counts))
        if (factors, orders) not in self._known:
            axis, order = len(orders) - 1, orders[-1]
            tests = self._patch.lines[axis].tests(order)[: self._counts[axis]] / self._patch.steps[axis] ** order
            self._known[factors, orders] = along_axis(tests, self._projected(factors, orders[:-1]), axis)
        return np.asarray(self._known[factors, orders])


def _bridged(values: np.ndarray) -> np.ndarray:
    """With each lone gap filled by the cubic through its neighbours, along any axis that has them."""
    for axis in [*range(1, values.ndim)] * 2:
        if values.shape[axis] > 4 and np.isnan(values).any():
            v = np.moveaxis(values := values.copy(), axis, 0)
            np.copyto(v[2:-2], (4 * (v[1:-3] + v[3:-1]) - v[:-4] - v[4:]) / 6, where=np.isnan(v[2:-2]))
    return values


def _boxes(gaps: np.ndarray, box: tuple[range, ...], longest: Sequence[int]) -> Iterator[tuple[range, ...]]:
    """Boxes without gaps. The largest clear slab is cut off first; where there is none, the box is halved."""

    def parts(axis: int, *cuts: int) -> Iterator[tuple[range, ...]]:
        for start, stop in zip((0, *cuts), (*cuts, len(box[axis])), strict=True):
            if stop - start >= POLICY.least_side:
                yield from _boxes(gaps, (*box[:axis], box[axis][start:stop], *box[axis + 1 :]), longest)

    inside, sides = gaps[tuple(slice(along.start, along.stop) for along in box)], np.array(list(map(len, box)))
    if not inside.any():
        axis = int(np.argmax(sides / longest))
        count = math.ceil(sides[axis] / longest[axis])
        yield from parts(axis, *(sides[axis] * k // count for k in range(1, count))) if count > 1 else [box]
    elif not inside.all():
        slabs, varies = [], []
        for axis, side in enumerate(sides):
            along = np.moveaxis(inside, axis, 0).reshape(side, -1)
            ends = np.r_[-1, np.flatnonzero(along.any(axis=1)), side]
            start, stop = ends[np.argmax(np.diff(ends)) :][:2] + np.array([1, 0])
            slabs.append(((stop - start) / side * (stop - start >= POLICY.least_side), axis, start, stop))
            varies.append((along != along[0]).any())
        share, axis, start, stop = max(slabs)
        widest = int(np.argmax(sides * varies))
        yield from parts(axis, start, stop) if share else parts(widest, sides[widest] // 2)


def transient_of(frames: np.ndarray) -> int:
    """The frames at the start that change too fast for the frame rate, as a rough initial condition does."""
    stride = math.ceil(frames[0, 0].size / POLICY.noise_cells)
    some = frames.reshape(*frames.shape[:2], -1)[..., ::stride]
    rough, change = (np.nansum(np.diff(some, order, 0) ** 2, axis=2) for order in (DIFFERENCES, 1))
    limit = np.maximum(POLICY.transient**2 * np.median(rough, axis=0), POLICY.term_floor * np.median(change, axis=0))
    return min(int(np.cumprod((rough > limit).any(axis=1)).sum()), len(frames) - POLICY.least_side)


def patches_of(dataset: Dataset, wraps: Sequence[bool], steps: tuple[float, ...]) -> list[Patch]:
    """The largest, up to a bounded number of values. Of like patches, those are spread over the film."""
    found = []
    for clip in (clip for clip in dataset.clips if len(clip.values) >= POLICY.least_side):
        skipped = transient_of(clip.values)
        values = _bridged(np.moveaxis(clip.values[skipped:], 1, 0))
        closed = [False, *(wrap and not cut for wrap, cut in zip(wraps, clip.cut, strict=True))]
        longest = [LONGEST[0], *(LONGEST[1 + wrap] for wrap in closed[1:])]
        frame = len(values) * math.prod(np.minimum(clip.shape, longest[1:]))
        longest[0] = int(np.clip(POLICY.weak_values // (2 * frame), 3 * POLICY.least_side, longest[0]))
        for box in _boxes(np.isnan(values).any(axis=0), tuple(map(range, values.shape[1:])), longest):
            axes = enumerate(zip(box, closed, values.shape[1:], strict=True))
            lines = tuple(Line(len(along), wrap and len(along) == size, not axis) for axis, (along, wrap, size) in axes)
            corner = np.add([along.start for along in box], (clip.start + skipped, *(clip.corner or (0,) * len(wraps))))
            inside = values[(slice(None), *(slice(along.start, along.stop) for along in box))]
            found.append(Patch(inside, lines, tuple(corner.tolist()), steps))
    golden = (math.sqrt(5) - 1) / 2
    order = sorted(range(len(found)), key=lambda k: (-found[k].values.size.bit_length(), k * golden % 1))
    count = int(np.searchsorted(np.cumsum([found[k].values.size for k in order]), POLICY.weak_values)) + 1
    return [
        replace(found[k], values=np.ascontiguousarray(found[k].values))
        for k in order[: min(count, POLICY.most_patches)]
    ]


def _roughness(patches: Sequence[Patch], in_space: bool) -> np.ndarray:
    """(channel, quarter of the time): the mean square of high differences, scaled to give white noise's variance."""
    squares, counts = np.zeros((len(patches[0].values), QUARTERS)), np.zeros(QUARTERS)
    for patch in patches:
        long = [1 + k for k, line in enumerate(patch.lines) if line.size >= POLICY.least_side]
        rough, axes = patch.values, long if in_space else long[:1]
        for axis in axes:
            order = min(2 * DIFFERENCES // len(axes) if in_space else 3 * DIFFERENCES, rough.shape[axis] // 2)
            rough = np.diff(rough, order, axis) / math.sqrt(math.comb(2 * order, order))
        for k, part in enumerate(np.array_split(rough, QUARTERS, axis=1)):
            squares[:, k] += np.sum(part.reshape(len(part), -1) ** 2, axis=1)
            counts[k] += part[0].size
    return squares / counts


def noise_of(patches: Sequence[Patch]) -> np.ndarray:
    """Each channel's standard deviation, from the shortest waves in time and space together.

    A field's own short waves fade, or are slow, as noise is not. So its variance is at most twice what any part of the
    film shows, in time alone too.
    """
    both, in_time = _roughness(patches, True), _roughness(patches, False)
    return np.asarray(np.sqrt(np.minimum(both.mean(axis=1), 2 * np.minimum(both, in_time).min(axis=1))))


@dataclass(frozen=True, eq=False)
class WeakForm:
    patches: list[Patch]
    rows: list[np.ndarray]  # for each patch, which of its first test functions count
    noise: np.ndarray
    powers: np.ndarray  # of the film in each row, over that of its noise

    @classmethod
    def of(cls, patches: Sequence[Patch], noise: np.ndarray, spread: np.ndarray) -> Self:
        powers = []
        for patch in patches:
            waves = patch.values - patch.values.mean(tuple(range(1, patch.values.ndim)), keepdims=True)
            for axis, line in enumerate(patch.lines):
                waves = along_axis(line.tests(0), waves, 1 + axis)
            floors = np.hypot(noise, POLICY.term_floor**2 * spread)
            # A row is judged by its neighbours alone: one that was chosen for its own noise would bias the fit.
            squares, around = (waves.T / floors).T ** 2, np.ones((1, *[NEIGHBOURS] * len(patch.lines)))
            around.flat[around.size // 2] = 0
            counts = correlate(np.ones_like(squares[:1]), around, mode="constant")
            power = np.max(correlate(squares, around, mode="constant") / counts, axis=0)
            faint, strong = (power > level for level in POLICY.clear_power)
            powers.append(power * binary_propagation(strong, mask=faint))
        clear = np.sort(np.concatenate([power[power > 0] for power in powers]))
        least, kept, rows = clear[-POLICY.weak_rows :].min(initial=np.inf), [], []
        for patch, power in zip(patches, powers, strict=True):
            power[(slice(NEIGHBOURS), *[0] * (power.ndim - 1))] = power.max()  # only these show a uniform source
            if len(places := np.argwhere(power >= least)):
                kept.append(patch)
                rows.append(power[tuple(map(slice, places.max(axis=0) + 1))] >= least)
        return cls(kept, rows, noise, np.concatenate([power[power >= least] for power in powers]))

    def __len__(self) -> int:
        return len(self.powers)

    def _projections(self, rng: np.random.Generator | None = None) -> Iterator[tuple[_Projection, np.ndarray]]:
        """With `rng`, of the film with as much noise again."""
        for patch, rows in zip(self.patches, self.rows, strict=True):
            if rng:
                more = self.noise.reshape(-1, *[1] * rows.ndim) * rng.standard_normal(patch.values.shape, np.float32)
                patch = replace(patch, values=patch.values + more)
            yield _Projection(patch, rows.shape, self.noise**2 * (2 if rng else 1)), rows

    def matrix(self, columns: Sequence[RateTerm], rng: np.random.Generator | None = None) -> np.ndarray:
        """(column, row). With `rng`, for the film with as much noise again."""
        return np.hstack([project(columns, rows) for project, rows in self._projections(rng)])

    def smoothed(self, values: np.ndarray) -> np.ndarray:
        """Each row's value, averaged with those of the test functions next to it."""
        means, parts = [], np.split(values, np.cumsum([rows.sum() for rows in self.rows]))
        for rows, part in zip(self.rows, parts, strict=False):
            dense = np.zeros(rows.shape)
            dense[rows] = part
            means.append(uniform_filter(dense, NEIGHBOURS)[rows] / uniform_filter(1.0 * rows, NEIGHBOURS)[rows])
        return np.abs(np.concatenate(means))  # running sums may round below zero
