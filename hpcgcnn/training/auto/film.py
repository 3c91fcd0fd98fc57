"""The footage as the search sees it: one scaling, one split in time, and stretches of bounded size."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from hpcgcnn.lattice.boundary import FIXED, PERIODIC, Boundary
from hpcgcnn.lattice.footage import Footage
from hpcgcnn.training.scaling import Scaling

SCALING_VALUES = 2**20
LOOKS = 4  # places tried for a crop, of which the liveliest is kept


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
        boxes = [self.frames[:, :, *map(slice, corner, corner + sides)] for corner in corners]
        change = [np.nansum(np.abs(box[-1, 0] - box[-2, 0])) for box in boxes]
        cut = tuple(was or side < size for was, side, size in zip(self.cut, sides, self.shape, strict=True))
        return Stretch(boxes[np.argmax(change)], cut)


@dataclass(frozen=True)
class Film:
    clips: Sequence[Stretch]
    outputs: int
    scaling: Scaling
    levels: tuple[float, float] | None  # of a field that takes two values only
    known_share: float  # of the cells, which are not masked
    moments: np.ndarray  # rows (clip, time) of the frames that follow another
    training: np.ndarray  # those whose values are fitted
    held_out: np.ndarray  # those that judge

    @classmethod
    def of(cls, footage: Footage, holdout: float, lags: int) -> "Film":
        """If `holdout` leaves nothing with `lags` frames before it on one side, all frames both train and judge."""
        clips, outputs = [Stretch(clip.inputs, clip.cut) for clip in footage.clips], footage.channels
        moments = np.array([(index, time) for index, clip in enumerate(clips) for time in range(1, len(clip.frames))])
        earlier = sorted(footage.split(holdout)[0].clips, key=lambda clip: clip.start)
        ends = {clip.recording: clip.start + len(clip.frames) for clip in earlier}
        first_held = np.array([ends.get(clip.recording, 0) - clip.start for clip in footage.clips])
        held, usable = moments[:, 1] >= first_held[moments[:, 0]], moments[:, 1] >= lags
        parts = (moments[~held], moments[held]) if 0 < held[usable].sum() < usable.sum() else (moments, moments)
        stride = max(sum(clip.frames[:, 0].size for clip in clips) // SCALING_VALUES, 1) | 1
        values = np.vstack(
            [np.moveaxis(clip.frames, 1, -1).reshape(-1, clip.frames.shape[1])[::stride] for clip in clips]
        )
        known = values[np.isfinite(values).all(axis=1)]
        low, high = known[:, :outputs].min(), known[:, :outputs].max()
        fields = (clip.frames[:, :outputs] for clip in clips)
        binary = low < high and all(((field == low) | (field == high) | np.isnan(field)).all() for field in fields)
        levels = (float(low), float(high)) if binary else None
        scaling = Scaling.to_unit_variance(known)
        return cls(clips, outputs, scaling, levels, len(known) / len(values), moments, *parts)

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
