"""Consecutive frames of a film, and their cropping to a bounded size."""

from dataclasses import dataclass, replace

import numpy as np

from hpcgcnn.model.boundary import FIXED, PERIODIC, Boundary

LOOKS = 4  # places tried for a crop, of which the liveliest is kept
PEAK_WEIGHT = 0.01  # of one more, about the greatest change: it serves where the others fall on a mask or a still field


@dataclass(frozen=True)
class Stretch:
    """Consecutive frames (time, channel, *space), the drive's channels last. `cut` marks the cropped axes."""

    frames: np.ndarray
    cut: tuple[bool, ...]

    @property
    def shape(self) -> tuple[int, ...]:
        return self.frames.shape[2:]

    def between(self, start: int, stop: int) -> "Stretch":
        return replace(self, frames=self.frames[start:stop])

    def runnable(self, lags: int, outputs: int) -> "Stretch | None":
        """The stretch, its first `lags` frames masked wherever the drive has a gap; None if no cell is left."""
        frames = self.frames.copy()
        frames[:lags, :outputs, np.isnan(frames[:, outputs:]).any(axis=(0, 1))] = np.nan
        return replace(self, frames=frames) if np.isfinite(frames[lags - 1]).all(axis=0).any() else None

    def known_part(self, boundary: Boundary) -> Boundary:
        """The boundary under which only true neighbours are read: beyond any end that does not wrap lies nothing."""
        wraps = [kind == PERIODIC and not cut for kind, cut in zip(boundary.kinds, self.cut, strict=True)]
        return Boundary(tuple(PERIODIC if wrap else FIXED for wrap in wraps), np.nan)

    def cropped(self, cells: int, rng: np.random.Generator) -> "Stretch":
        """A box of at most `cells` cells, placed where the field changes. Short axes stay whole."""
        sides = list(self.shape)
        for done, axis in enumerate(np.argsort(sides, kind="stable")):
            sides[axis] = min(sides[axis], max(round(cells ** (1 / (len(sides) - done))), 1))
            cells //= sides[axis]
        if tuple(sides) == self.shape:
            return self
        corners = rng.integers(0, np.subtract(self.shape, sides) + 1, (LOOKS, len(sides)))
        change = np.abs(self.frames[-1, 0] - self.frames[-2, 0])
        peak = np.unravel_index(np.argmax(np.nan_to_num(change, nan=-1)), self.shape)
        about_peak = np.clip(peak - np.array(sides) // 2, 0, np.subtract(self.shape, sides))
        boxes = [tuple(map(slice, corner, corner + sides)) for corner in (*corners, about_peak)]
        liveliness = np.array([np.nansum(change[box]) for box in boxes])
        liveliness[-1] *= PEAK_WEIGHT
        cut = tuple(was or side < size for was, side, size in zip(self.cut, sides, self.shape, strict=True))
        return Stretch(self.frames[:, :, *boxes[np.argmax(liveliness)]], cut)
