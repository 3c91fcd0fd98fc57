"""Cells drawn from a dataset, each with its neighbourhood and the value that followed."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from hpcgcnn.data.dataset import Clip, Dataset
from hpcgcnn.model.boundary import FIXED, Boundary
from hpcgcnn.model.stencil import Stencil

BLOCKS = 64  # few, so that each is long beside the correlation between cells
LEAST_GATHERED = 512
Pairs = tuple[np.ndarray, np.ndarray]  # inputs (tap, sample) and targets (channel, sample)


def _open_axes(clip: Clip, boundary: Boundary) -> list[bool]:
    """Those beyond whose ends nothing is known."""
    is_open = np.isnan(boundary.fixed_value)
    return [cut or bool(is_open and kind == FIXED) for cut, kind in zip(clip.cut, boundary.kinds, strict=True)]


def neighbours(clip: Clip, cells: np.ndarray, offsets: np.ndarray, boundary: Boundary) -> np.ndarray:
    """The flat index of the cell at each offset from each of `cells`: -1 for the fixed value, and -2 if unknown."""
    flat, beyond = np.zeros((len(offsets), len(cells)), int), np.zeros((len(offsets), len(cells)), np.int8)
    is_open = _open_axes(clip, boundary)
    boundary = boundary.where(is_open, FIXED)
    for axis, (place, size) in enumerate(zip(np.unravel_index(cells, clip.shape), clip.shape, strict=True)):
        steps, of_offset = np.unique(offsets[:, axis], return_inverse=True)
        sources = boundary.source(axis, place + steps[:, None], size)[of_offset]
        flat = flat * size + sources
        beyond = np.maximum(beyond, (sources < 0) * np.int8(1 + is_open[axis]))
    return np.where(beyond, -beyond, flat)


def complete_cells(
    clip: Clip, times: np.ndarray, stencil: Stencil, boundary: Boundary
) -> tuple[np.ndarray, np.ndarray]:
    """Which cells, (time, *space), of a box of the clip touch no missing value; and the box's first cell."""
    corner = np.multiply(stencil.reach, _open_axes(clip, boundary))
    sizes = np.maximum(np.subtract(clip.shape, 2 * corner), 0)
    complete, missing = np.ones((len(times), *sizes), bool), np.isnan(clip.values)
    if complete.size and missing.any():
        padded = Boundary(boundary.kinds).pad(missing, stencil.reach)
        targets = [(0, channel, (0,) * len(sizes)) for channel in range(stencil.channels)]
        for lag, channel, offset in [*targets, *stencil.taps]:
            starts = corner + offset + stencil.reach
            complete &= ~padded[(times - lag, channel, *map(slice, starts, starts + sizes))]
    return complete, corner


@dataclass(frozen=True, eq=False)
class Samples:
    """Cells to predict, in random order."""

    dataset: Dataset
    places: np.ndarray  # rows (clip, time, flat cell)
    dropped: int = 0  # how many more there were to choose from, but for missing values

    @classmethod
    def draw(cls, dataset: Dataset, stencil: Stencil, boundary: Boundary, count: int, rng: np.random.Generator) -> Self:
        """At most `count` different cells whose stencil is known."""
        steps = dataset.origins(stencil.lags, 1)
        times = np.split(steps[:, 1], np.searchsorted(steps[:, 0], np.arange(1, len(dataset.clips))))
        boxes = [complete_cells(clip, own, stencil, boundary) for clip, own in zip(dataset.clips, times, strict=True)]
        ends = np.cumsum([0] + [np.count_nonzero(complete) for complete, _ in boxes])
        picks = rng.choice(ends[-1], min(count, ends[-1]), replace=False)
        places = np.zeros((len(picks), 3), int)
        places[:, 0] = np.searchsorted(ends, picks, "right") - 1
        for index in np.unique(places[:, 0]):
            (complete, corner), own = boxes[index], places[:, 0] == index
            flat = picks[own] - ends[index]
            time, *cell = np.unravel_index(flat if complete.all() else np.flatnonzero(complete)[flat], complete.shape)
            places[own, 1] = times[index][time]
            places[own, 2] = np.ravel_multi_index(tuple(np.add(cell, corner[:, None])), dataset.clips[index].shape)
        return cls(dataset, places, sum(complete.size for complete, _ in boxes) - int(ends[-1]))

    def __len__(self) -> int:
        return len(self.places)

    def __getitem__(self, rows: slice | np.ndarray) -> Self:
        return replace(self, places=self.places[rows])

    def gather(self, stencil: Stencil, boundary: Boundary) -> np.ndarray:
        """The taps, and then the targets, of each cell: (tap or channel, sample). NaN is whatever is not known."""
        targets = np.zeros((stencil.channels, 2 + stencil.dimensions), int)
        targets[:, 1] = np.arange(stencil.channels)
        taps = np.vstack([stencil.array, targets])
        offsets, of_tap = np.unique(taps[:, 2:], axis=0, return_inverse=True)
        values = np.empty((len(taps), len(self)))
        for index in np.unique(self.places[:, 0]):
            clip, own = self.dataset.clips[index], np.flatnonzero(self.places[:, 0] == index)
            cells, times = neighbours(clip, self.places[own, 2], offsets, boundary)[of_tap], self.places[own, 1]
            planes = (times - taps[:, :1]) * clip.values.shape[1] + taps[:, 1:2]
            read = clip.values.take(planes * math.prod(clip.shape) + cells, mode="clip")
            read[cells == -1] = boundary.fixed_value
            read[(cells == -2) | (planes < 0)] = np.nan
            values[:, own] = read
        return values

    def pairs(self, stencil: Stencil, boundary: Boundary, count: int | None = None) -> Pairs:
        """Of the first `count` cells whose neighbourhood is known, which may be larger than they were drawn for."""
        parts, wanted, done = [np.zeros((len(stencil) + stencil.channels, 0))], count or len(self), 0
        while done < len(self) and (missing := wanted - sum(part.shape[1] for part in parts)) > 0:
            size = int(np.clip(1.1 * missing, LEAST_GATHERED, 8 * LEAST_GATHERED))
            values, done = self[done : done + size].gather(stencil, boundary), done + size
            parts.append(values.compress(np.isfinite(values).all(axis=0), axis=1)[:, :missing])
        values = np.hstack(parts)
        return values[: len(stencil)], values[len(stencil) :]

    def known(self, stencil: Stencil, boundary: Boundary) -> Self:
        return self[np.isfinite(self.gather(stencil, boundary)).all(axis=0)]

    def touching_gaps(self, stencil: Stencil, boundary: Boundary) -> int:
        """How many of these cells have a missing value in their neighbourhood."""
        if not any(np.isnan(clip.values).any() for clip in self.dataset.clips):
            return 0
        whole = [replace(clip, values=np.zeros(clip.values.shape, np.float16)) for clip in self.dataset.clips]
        inside = replace(self, dataset=replace(self.dataset, clips=whole)).known(stencil, boundary)
        return len(inside) - len(self.known(stencil, boundary))

    def at_ends(self, axis: int, reach: Sequence[int], rng: np.random.Generator) -> tuple[Self, np.ndarray]:
        """These cells, moved to either end of `axis` and away from the other ends; and which went to the far end."""
        kept = self[~np.array([clip.cut[axis] for clip in self.dataset.clips])[self.places[:, 0]]]
        places, is_far = kept.places.copy(), rng.integers(0, 2, len(kept))
        for index in np.unique(places[:, 0]):
            own, shape = places[:, 0] == index, self.dataset.clips[index].shape
            at = np.clip(np.transpose(np.unravel_index(places[own, 2], shape)), reach, np.subtract(shape, reach) - 1)
            at[:, axis] = is_far[own] * (shape[axis] - 1)
            places[own, 2] = np.ravel_multi_index(tuple(at.T), shape)
        places, first = np.unique(places, axis=0, return_index=True)
        return replace(self, places=places), is_far[first]

    def blocks(self) -> np.ndarray:
        """The block of space and time that each cell lies in. Errors in different blocks count as independent."""
        clips, times, cells = self.places.T
        shapes = np.array([clip.shape for clip in self.dataset.clips])[clips]
        strides = np.cumprod(shapes[:, ::-1], axis=1)[:, ::-1] // shapes
        axes = clips * (times.max() + 1) + times, *(cells[:, None] // strides % shapes).T
        ranks = sorted((np.unique(along, return_inverse=True)[1] for along in axes), key=np.max)
        blocks, count = np.zeros(len(self), int), 1
        for done, rank in enumerate(ranks):  # short axes first: the long ones make up for what those cannot give
            length = int(rank.max()) + 1
            parts = min(length, max(round((BLOCKS / count) ** (1 / (len(ranks) - done))), 1))
            blocks, count = blocks * parts + rank * parts // length, count * parts
        return blocks
