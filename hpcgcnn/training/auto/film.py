"""The footage as the search sees it: one scaling, one split in time, and stretches of bounded size."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from hpcgcnn.errors import InputError
from hpcgcnn.lattice.boundary import FIXED, PERIODIC, Boundary
from hpcgcnn.lattice.footage import Footage
from hpcgcnn.training.auto.candidates import QUANTUM
from hpcgcnn.training.auto.screening import split_moments, without_wild_values
from hpcgcnn.training.scaling import Scaling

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


@dataclass(frozen=True)
class Film:
    clips: Sequence[Stretch]
    outputs: int
    scaling: Scaling
    levels: tuple[float, float] | None  # of a field that takes two values only
    largest: float  # standardised magnitude of the field
    known_share: float  # of the cells, which are not masked
    wild_values: int  # that were set aside as missing
    moments: np.ndarray  # rows (clip, time) of the frames that follow another
    training: np.ndarray  # those whose values are fitted
    held_out: np.ndarray  # those that judge

    @classmethod
    def of(cls, footage: Footage, holdout: float, lags: int) -> "Film":
        moments = split_moments(footage, holdout, lags)
        if not (moments[0][:, 1] >= lags).any():
            raise InputError(f"no cell has known values in {lags + 1} frames in a row, so there is nothing to fit")
        arrays, wild = without_wild_values([np.ascontiguousarray(clip.inputs) for clip in footage.clips])
        clips = [Stretch(frames, clip.cut) for frames, clip in zip(arrays, footage.clips, strict=True)]
        values = np.vstack([np.moveaxis(frames, 1, -1).reshape(-1, frames.shape[1]) for frames in arrays])
        known = values.compress(np.isfinite(values).all(axis=1), axis=0)
        scaling, field = Scaling.to_unit_variance(np.asfortranarray(known)), known[:, : footage.channels]
        low, high = float(field.min()), float(field.max())
        levels = (low, high) if low < high and ((field == low) | (field == high)).all() else None
        largest = float(np.abs(scaling(known)[:, : footage.channels]).max())
        return cls(clips, footage.channels, scaling, levels, largest, len(known) / len(values), wild, *moments)

    @property
    def is_split(self) -> bool:
        return len(self.training) < len(self.moments)

    @property
    def channels(self) -> int:
        return self.clips[0].frames.shape[1]

    @property
    def smallest_shape(self) -> tuple[int, ...]:
        return tuple(np.min([clip.shape for clip in self.clips], axis=0).tolist())

    @property
    def dimensions(self) -> int:
        return len(self.clips[0].shape)

    def standardised(self, values: np.ndarray, channels: np.ndarray, rounded: bool = True) -> np.ndarray:
        """`channels` has the channel of each value, and is broadcast against them.

        Selection among near-equal terms magnifies the last bits of the data, which differ with its units.
        Rounding those bits away gives the same law in any units.
        """
        values = (values - self.scaling.centre[channels]) / self.scaling.spread[channels]
        return np.rint(values / QUANTUM) * QUANTUM if rounded else values

    def starts(self, moments: np.ndarray, lags: int, steps: int) -> np.ndarray:
        """Those of `moments` that have `lags` frames before them, and begin a run of `steps` of the moments."""
        first, last = moments[: len(moments) - steps + 1], moments[steps - 1 :]
        return first[(last - first == (0, steps - 1)).all(axis=1) & (first[:, 1] >= lags)] if len(last) else last

    def stretches(
        self, starts: np.ndarray, lags: int, steps: int, cells: int, counts: tuple[int, int], rng: np.random.Generator
    ) -> list[Stretch]:
        """Stretches from evenly spread `starts`, with about `cells` cells in all, and a number within `counts`."""
        typical = math.prod(self.clips[starts[-1, 0]].shape)
        count = min(np.clip(cells // typical, *counts), len(starts))
        chosen = starts[np.linspace(len(starts) - 1, 0, count).round().astype(int)]
        each = cells // counts[0]
        return [self.clips[clip].between(time - lags, time + steps).cropped(each, rng) for clip, time in chosen]
