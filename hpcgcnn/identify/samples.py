"""Cells drawn from a film, and their neighbourhoods."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from hpcgcnn.identify.film import Film
from hpcgcnn.model.boundary import Boundary

BATCH = (512, 4400)  # cells gathered at a time


@dataclass(frozen=True)
class Draw:
    """Cells with known values, in random order. Every candidate is fitted on the first of them that it can use."""

    film: Film
    places: np.ndarray  # rows (clip, time, flat cell)

    @classmethod
    def of(cls, film: Film, moments: np.ndarray, count: int, rng: np.random.Generator) -> "Draw":
        """Up to `count` cells, out of the frames whose rows (clip, time) are `moments`."""
        sizes = np.array([clip.frames[0, 0].size for clip in film.clips])[moments[:, 0]]
        ends = np.cumsum(sizes)
        drawn = rng.choice(ends[-1], min(ends[-1], int(count / film.known_share * 1.1) + 10), replace=False)
        frames = np.searchsorted(ends, drawn, side="right")
        places = np.column_stack([moments[frames], drawn - (ends - sizes)[frames]])
        no_taps = np.zeros((0, 2 + film.dimensions), int)
        values = gather(film, places, no_taps, Boundary.periodic(film.dimensions))
        return cls(film, places[np.isfinite(values).all(axis=0)][:count])

    def pairs(
        self, taps: np.ndarray, boundary: Boundary, count: int, rounded: bool = True
    ) -> tuple[np.ndarray, np.ndarray]:
        """Standardised inputs and targets of up to `count` cells whose whole neighbourhood is in the film."""
        blocks, found, batch = [], 0, int(np.clip(count * 1.1, *BATCH))
        for start in range(0, max(len(self.places), 1), batch):
            block = gather(self.film, self.places[start : start + batch], taps, boundary, rounded=rounded)
            blocks.append(block.compress(np.isfinite(block).all(axis=0), axis=1))
            found += blocks[-1].shape[1]
            if found >= count:
                break
        values = np.ascontiguousarray(np.hstack(blocks)[:, :count])
        return values[: len(taps)], values[len(taps) :]

    def spoilt(self, taps: np.ndarray, boundary: Boundary, count: int) -> int:
        """How many of the first `count` cells have a missing value in their neighbourhood."""
        if self.film.known_share == 1:
            return 0
        places = self.places[:count]
        blank = replace(
            self.film, clips=[replace(clip, frames=np.zeros(clip.frames.shape)) for clip in self.film.clips]
        )
        real, unmasked = (np.isfinite(gather(film, places, taps, boundary)).all(axis=0) for film in (self.film, blank))
        return int(np.count_nonzero(unmasked & ~real))


def gather(
    film: Film,
    places: np.ndarray,
    taps: np.ndarray,
    boundary: Boundary,
    padded: int | None = None,
    rounded: bool = True,
) -> np.ndarray:
    """The standardised taps, and then targets, of each place. NaN stands for whatever is not in the film.

    Along the axis `padded`, what lies beyond the ends is read as the boundary says.
    """
    targets = np.zeros((film.outputs, taps.shape[1]), int)
    targets[:, 1] = np.arange(film.outputs)
    taps = np.vstack([taps, targets])
    values = np.empty((len(taps), len(places)))
    for index in np.unique(places[:, 0]):
        clip, mine = film.clips[index], np.flatnonzero(places[:, 0] == index)
        kinds = [*clip.known_part(boundary).kinds]
        if padded is not None:
            kinds[padded] = boundary.kinds[padded]
        offsets, of_tap = np.unique(taps[:, 2:], axis=0, return_inverse=True)
        cells = neighbours_of(places[mine, 2], offsets, clip.shape, Boundary(tuple(kinds)))
        size, times, outside = math.prod(clip.shape), places[mine, 1], cells < 0
        flat = cells + times * film.channels * size
        for row, (lag, channel), offset in zip(values, taps[:, :2], of_tap, strict=True):
            read = clip.frames.take(flat[offset] + (channel - lag * film.channels) * size, mode="clip")
            read[outside[offset]] = np.nan if padded is None else boundary.fixed_value
            read[times < lag] = np.nan
            row[mine] = read
    return film.standardised(values, taps[:, 1:2], rounded)


def neighbours_of(cells: np.ndarray, offsets: np.ndarray, shape: Sequence[int], boundary: Boundary) -> np.ndarray:
    """The flat index of the cell at each offset from each of `cells`; -1 beyond a fixed boundary."""
    flat, outside = np.zeros((len(offsets), len(cells)), int), np.zeros((len(offsets), len(cells)), bool)
    for axis, (place, size) in enumerate(zip(np.unravel_index(cells, shape), shape, strict=True)):
        steps, of_offset = np.unique(offsets[:, axis], return_inverse=True)
        sources = boundary.source(axis, place + steps[:, None], size)[of_offset]
        flat = flat * size + sources
        outside |= sources < 0
    return np.where(outside, -1, flat)
