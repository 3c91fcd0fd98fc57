"""Cells drawn from a film, and their neighbourhoods."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from hpcgcnn.lattice.boundary import Boundary
from hpcgcnn.training.auto.film import Film

BATCH = 4096  # cells gathered at a time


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

    def pairs(self, taps: np.ndarray, boundary: Boundary, count: int) -> tuple[np.ndarray, np.ndarray]:
        """Standardised inputs and targets of up to `count` cells whose whole neighbourhood is in the film."""
        blocks, found = [], 0
        for start in range(0, max(len(self.places), 1), BATCH):
            block = gather(self.film, self.places[start : start + BATCH], taps, boundary)
            blocks.append(block[:, np.isfinite(block).all(axis=0)])
            found += blocks[-1].shape[1]
            if found >= count:
                break
        values = np.ascontiguousarray(np.hstack(blocks)[:, :count])
        return values[: len(taps)], values[len(taps) :]

    def spoilt(self, taps: np.ndarray, boundary: Boundary, count: int) -> int:
        """How many of the first `count` cells have a missing value in their neighbourhood."""
        blank = replace(
            self.film, clips=[replace(c, frames=np.broadcast_to(0.0, c.frames.shape)) for c in self.film.clips]
        )
        real, unmasked = (
            np.isfinite(gather(film, self.places[:count], taps, boundary)).all(axis=0) for film in (self.film, blank)
        )
        return int(np.count_nonzero(unmasked & ~real))


def gather(
    film: Film, places: np.ndarray, taps: np.ndarray, boundary: Boundary, padded: int | None = None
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
        times = places[mine, 1] - taps[:, :1]
        cells = neighbours_of(places[mine, 2], taps, clip.shape, Boundary(tuple(kinds)))
        read = clip.frames.reshape(*clip.frames.shape[:2], -1)[times.clip(0), taps[:, 1:2], cells]
        read[cells < 0] = np.nan if padded is None else boundary.fixed_value
        read[times < 0] = np.nan
        values[:, mine] = read
    return (values - film.scaling.centre[taps[:, 1:2]]) / film.scaling.spread[taps[:, 1:2]]


def neighbours_of(cells: np.ndarray, taps: np.ndarray, shape: Sequence[int], boundary: Boundary) -> np.ndarray:
    """The flat index of the cell that each tap reads from each of `cells`; -1 beyond a fixed boundary."""
    flat, outside = np.zeros((len(taps), len(cells)), int), np.zeros((len(taps), len(cells)), bool)
    for axis, (place, size) in enumerate(zip(np.unravel_index(cells, shape), shape, strict=True)):
        offsets, of_tap = np.unique(taps[:, 2 + axis], return_inverse=True)
        sources = boundary.source(axis, place + offsets[:, None], size)[of_tap]
        flat = flat * size + sources
        outside |= sources < 0
    return np.where(outside, -1, flat)
