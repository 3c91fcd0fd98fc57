"""Clips of a film in memory, and which of their frames a fit or a validation may predict."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np

from hpcgcnn.boxes import cells_in, nearest_cube
from hpcgcnn.io.labels import Coordinate
from hpcgcnn.model.stencil import Stencil
from hpcgcnn.optimize.scaling import Scaling

CROPS_TRIED = 4
PEAK_WEIGHT = 0.01  # of one more crop, about the greatest change: it serves where the others fall on a still field
WILD_SHARE = 1e-3  # at most this share of a channel's values can be wild
WILD_GAP = 30  # times further from the median than every value that is not


@dataclass(frozen=True, eq=False)
class Clip:
    """Consecutive frames of one recording."""

    values: np.ndarray  # (time, channel, *space), with the drive's channels last and NaN where a value is missing
    cut: tuple[bool, ...]  # for each axis, whether the clip's ends are not the lattice's, so that no boundary applies
    recording: int = 0
    start: int = 0  # the place of its first frame in the recording
    corner: tuple[int, ...] = ()  # and of its first cell
    stamps: Coordinate | None = None
    places: dict[str, Coordinate] = field(default_factory=dict)

    @property
    def shape(self) -> tuple[int, ...]:
        return self.values.shape[2:]

    def between(self, start: int, stop: int) -> "Clip":
        return Clip(self.values[max(start, 0) : stop], self.cut)

    def cropped(self, cells: int, rng: np.random.Generator) -> "Clip":
        """A box of at most `cells` cells, placed where the field changes."""
        sides = np.array(nearest_cube(self.shape, cells))
        if tuple(sides) == self.shape:
            return self
        room, change = np.subtract(self.shape, sides), np.abs(self.values[-1, 0] - self.values[-2, 0])
        peak = np.unravel_index(np.argmax(np.nan_to_num(change, nan=-1)), self.shape)
        corners = *rng.integers(0, room + 1, (CROPS_TRIED, len(sides))), np.clip(peak - sides // 2, 0, room)
        boxes = [tuple(map(slice, corner, corner + sides)) for corner in corners]
        changes = np.array([np.nansum(change[box]) for box in boxes])
        changes[-1] *= PEAK_WEIGHT
        return Clip(cells_in(self.values, boxes[np.argmax(changes)]), tuple(((room > 0) | self.cut).tolist()))


@dataclass(frozen=True, eq=False)
class Dataset:
    clips: list[Clip]
    channels: int  # of the field
    steps: np.ndarray  # rows (clip, time) of the frames to predict. Any earlier frame may serve as their history
    scaling: Scaling  # standardises each channel, the drive's too

    @classmethod
    def of(cls, clips: Sequence[Clip], channels: int) -> Self:
        """To predict is every frame that has a known cell which the frame before it has too, with its drive."""
        steps = []
        for index, clip in enumerate(clips):
            known = np.isfinite(clip.values[:, :channels]).all(axis=1).reshape(len(clip.values), -1)
            driven = np.isfinite(clip.values[:-1, channels:]).all(axis=1).reshape(known[1:].shape)
            times = 1 + np.flatnonzero((known[1:] & known[:-1] & driven).any(axis=1))
            steps.append(np.column_stack([np.full_like(times, index), times]))
        columns = (_known(clips, channel) for channel in range(clips[0].values.shape[1]))
        scalings = [Scaling.to_unit_variance(each[:, None] if each.size else np.zeros((1, 1))) for each in columns]
        scaling = Scaling(np.hstack([each.centre for each in scalings]), np.hstack([each.spread for each in scalings]))
        return cls(list(clips), channels, np.vstack(steps), scaling)

    @classmethod
    def of_arrays(cls, *recordings: np.ndarray, channels: int | None = None) -> Self:
        """Whole recordings, each (time, channel, *space). Channels past `channels` are the drive's."""
        clips = [Clip(values, (False,) * (values.ndim - 2), index) for index, values in enumerate(recordings)]
        return cls.of(clips, channels or recordings[0].shape[1])

    @property
    def drive_channels(self) -> int:
        return int(self.clips[0].values.shape[1]) - self.channels

    @property
    def dimensions(self) -> int:
        return len(self.clips[0].cut)

    def stencil(self, radius: int, lags: int = 1) -> Stencil:
        """The whole neighbourhood. An axis that is one cell long has no neighbours."""
        longest = np.max([clip.shape for clip in self.clips], 0)
        return Stencil.box([radius * int(size > 1) for size in longest], lags, self.channels, self.drive_channels)

    def runnable(self, index: int, start: int, stop: int) -> Clip:
        """Some frames of a clip. A blank frame of the drive repeats the one before, where it would mask every cell."""
        clip = self.clips[index].between(start, stop)
        drive = clip.values[:, self.channels :]
        if (is_known := np.isfinite(drive).all(axis=1).reshape(len(drive), -1).any(axis=1)).all():
            return clip
        held = drive[np.maximum.accumulate(np.where(is_known, np.arange(len(drive)), is_known.argmax()))]
        return replace(clip, values=np.concatenate([clip.values[:, : self.channels], held], axis=1))

    def limits(self) -> tuple[np.ndarray, np.ndarray]:
        """The least and the greatest value of each channel of the field."""
        others, fields = (0, *range(2, 2 + self.dimensions)), [clip.values[:, : self.channels] for clip in self.clips]
        low = np.fmin.reduce([np.fmin.reduce(values, others) for values in fields])
        return low, np.fmax.reduce([np.fmax.reduce(values, others) for values in fields])

    def levels(self) -> tuple[float, float] | None:
        """Of a field that takes two values only."""
        lows, highs = self.limits()
        low, high = float(lows.min()), float(highs.max())
        fields = (clip.values[:, : self.channels] for clip in self.clips)
        return (low, high) if low < high and not any(((v > low) & (v < high)).any() for v in fields) else None

    def floors(self) -> tuple[float, ...]:
        """0 for each channel that is never negative, yet comes within a standard deviation of it; () if none does."""
        lows = self.limits()[0]
        floors = np.where((lows >= 0) & (lows < self.scaling.spread[: self.channels]), 0, -np.inf)
        return tuple(floors.tolist()) if np.isfinite(floors).any() else ()

    def split(self, share: float) -> tuple[Self, Self]:
        """The steps before, and within, the last `share` of them. Of several recordings, that is the last ones whole.

        The later part is empty if there is only one step, or if `share` is 0.
        """
        recordings, starts = np.array([(clip.recording, clip.start) for clip in self.clips])[self.steps[:, 0]].T
        times = starts + self.steps[:, 1]
        distinct, order = np.unique(recordings * (times.max(initial=0) + 1) + times, return_inverse=True)
        count = min(max(round(share * len(distinct)), share > 0), len(distinct) - 1)
        later = order >= len(distinct) - count
        return replace(self, steps=self.steps[~later]), replace(self, steps=self.steps[later])

    def origins(self, lags: int, steps: int) -> np.ndarray:
        """The rows of `steps` that have `lags` frames before them, and begin a run of so many steps."""
        first, last = self.steps[: len(self.steps) - steps + 1], self.steps[steps - 1 :]
        return first[(last - first == (0, steps - 1)).all(axis=1) & (first[:, 1] >= lags)] if len(last) else last

    def spread(self, origins: np.ndarray, cells: float, counts: tuple[int, int]) -> np.ndarray:
        """Evenly spread origins, the last first, whose frames have about `cells` cells in all; within `counts`."""
        count = min(int(np.clip(cells / math.prod(self.clips[origins[-1, 0]].shape), *counts)), len(origins))
        return origins[np.linspace(len(origins) - 1, 0, count).round().astype(int)]

    def without_wild_values(self) -> tuple[Self, int]:
        """With hot pixels and stray fill values made missing, and their count: one would outweigh all the rest."""
        clips, count = self.clips, 0
        for channel in range(self.channels + self.drive_channels):
            if not len(values := _known(clips, channel)):
                continue
            middle = np.median(values[:: len(values) // 10_000 + 1])
            distances = np.abs(values - middle)
            if len(wild := distances[beyond_a_gap(distances, WILD_SHARE, WILD_GAP)]):
                count += len(wild)
                clips = [replace(clip, values=clip.values.copy()) for clip in clips]
                for clip in clips:
                    clip.values[:, channel][np.abs(clip.values[:, channel] - middle) >= wild.min()] = np.nan
        return self.of(clips, self.channels) if count else self, count


def beyond_a_gap(sizes: np.ndarray, share: float, gap: float) -> np.ndarray:
    """Which sizes are among the largest `share`, or the one largest, and `gap` times larger than all the rest."""
    known = sizes[~np.isnan(sizes)]
    most = int(share * len(known)) + 1
    largest = np.sort(np.partition(known, -most - 1)[-most - 1 :]) if len(known) > most + 1 else known[:0]
    below = largest[:-1][(largest[1:] / gap > largest[:-1]) & (largest[:-1] > 0)]
    return sizes > below.min(initial=np.inf)


def _known(clips: Sequence[Clip], channel: int) -> np.ndarray:
    return np.concatenate([plane[~np.isnan(plane)] for plane in (clip.values[:, channel] for clip in clips)])
