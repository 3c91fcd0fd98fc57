"""Recordings: frames at even steps of time, read a box at a time."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from hpcgcnn.boxes import Box, extent, whole
from hpcgcnn.errors import InputError
from hpcgcnn.io.arrays import StoredArray
from hpcgcnn.io.axes import space_of, standard

UNEVEN = 0.25  # steps within this share of the usual one are even, as months are
GAP = 1.5  # a step of this many usual ones, or more, has frames missing


@dataclass(frozen=True)
class Recording:
    """`parts` follow each other in time, and the arrays of each are its channels."""

    parts: tuple[tuple[StoredArray, ...], ...]
    axes: str  # of each array
    space: str  # the order in which its axes of space are read
    times: range
    box: Box  # the cells that are kept
    bins: tuple[int, ...]  # and how many of them are averaged into one, along each axis
    missing: tuple[float, ...] = ()

    @classmethod
    def of(cls, parts: Sequence[Sequence[StoredArray]], axes: str, missing: tuple[float, ...] = ()) -> Self:
        first = parts[0][0]
        for array in itertools.chain(*parts):
            if array.shape != first.shape:
                raise InputError(f"{array.name} has shape {array.shape}, but {first.name} has {first.shape}")
        if 0 in first.shape:
            raise InputError(f"{first.name} is empty: its shape is {first.shape}")
        sizes = dict(zip(axes, first.shape, strict=True))
        space = [sizes[letter] for letter in space_of(axes)]
        times = range(len(parts) * sizes.get("t", 1))
        return cls(tuple(map(tuple, parts)), axes, space_of(axes), times, whole(space), (1,) * len(space), missing)

    @property
    def name(self) -> str:
        return self.parts[0][0].name

    @property
    def film_axes(self) -> str:
        """Its axes, were its parts and their arrays one array."""
        axes = self.axes if "t" in self.axes else f"t{self.axes}"
        return axes if "c" in axes or self.channels == 1 else f"tc{space_of(axes)}"

    def __len__(self) -> int:
        return len(self.times)

    @property
    def channels(self) -> int:
        return len(self.parts[0]) * (self.parts[0][0].shape[self.axes.index("c")] if "c" in self.axes else 1)

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(size // width for size, width in zip(extent(self.box), self.bins, strict=True))

    def read(self, times: range, box: Box | None = None) -> np.ndarray:
        """(time, channel, *box), in float64. What is missing is NaN."""
        kept, box = self.times[times.start : times.stop], box or whole(self.shape)
        cells = [
            slice(outer.start + inner.start * width, outer.start + inner.stop * width)
            for inner, outer, width in zip(box, self.box, self.bins, strict=True)
        ]
        index = dict(zip(self.space, cells, strict=True)) | {
            "t": slice(kept.start, kept.stop),
            "c": slice(None),
        }
        parts = self.parts if "t" in self.axes else self.parts[index["t"]]
        arrays = [
            [standard(a.read(tuple(index[letter] for letter in self.axes)), self.axes, self.space) for a in part]
            for part in parts
        ]
        frames = arrays[0][0] if len(arrays) == len(arrays[0]) == 1 else np.concatenate([np.hstack(a) for a in arrays])
        if self.missing:
            # A marker that was stored in float32 is not the float64 that the user writes.
            with np.errstate(over="ignore"):
                markers = np.concatenate([self.missing, np.array(self.missing, np.float32)])
            frames = np.where(np.isin(frames, markers), np.nan, frames)
        if max(self.bins) > 1:
            split = [n for pair in zip(extent(box), self.bins, strict=True) for n in pair]
            frames = (
                np.ascontiguousarray(frames).reshape(*frames.shape[:2], *split).mean(tuple(range(3, 2 + len(split), 2)))
            )
        return frames

    def ordered(self, space: str) -> Self:
        """With its axes of space in another order, if they have the same names."""
        if set(space) != set(self.space):
            return self
        order = [self.space.index(letter) for letter in space]
        return replace(
            self, space=space, box=tuple(self.box[i] for i in order), bins=tuple(self.bins[i] for i in order)
        )

    def between_gaps(self, stamps: np.ndarray) -> list[Self]:
        """The stretches over which the frames' time stamps are even."""
        steps = np.diff(stamps)
        if not len(steps):
            return [self]
        ratios = steps / (np.quantile(steps, 0.5, method="lower") or np.inf)
        for frame in np.flatnonzero(~((np.abs(ratios - 1) <= UNEVEN) | (ratios >= GAP)) | (steps <= 0)):
            raise InputError(
                f"the time stamps of {self.name} do not rise in even steps: frame {frame} is at {stamps[frame]:g}, "
                f"and the next at {stamps[frame + 1]:g}. Set data.dt to take the frames as evenly spaced"
            )
        ends = [0, *(np.flatnonzero(ratios >= GAP) + 1).tolist(), len(self)]
        return [replace(self, times=self.times[a:b]) for a, b in itertools.pairwise(ends)]


@dataclass(frozen=True)
class Film:
    """All the recordings of one field and, if it is driven, a recording of the drive for each."""

    recordings: list[Recording]
    drives: list[Recording]
    channel_names: tuple[str, ...] = ()
    dx: tuple[float, ...] | None = None
    dt: float | None = None

    def __post_init__(self) -> None:
        first = self.recordings[0]
        for other in self.recordings:
            if (other.channels, len(other.shape)) != (first.channels, len(first.shape)):
                raise InputError(f"{other.name} differs from {first.name} in its channels or in its axes of space")
        if self.drives and len(self.drives) != len(self.recordings):
            raise InputError(f"data.drive has {len(self.drives)} recordings, but the film has {len(self.recordings)}")
        for recording, drive in zip(self.recordings, self.drives, strict=False):
            if drive.shape != recording.shape or drive.channels != self.drives[0].channels:
                raise InputError(
                    f"data.drive: {drive.name} has cells {drive.shape}, but the film has {recording.shape}"
                )

    def matched(self, space: str, channel_names: Sequence[str]) -> "Film":
        """With its axes and its channels in a law's order, where their names are the law's."""
        first, names = self.recordings[0].space, self.channel_names
        recordings, drives = ([each.ordered(space) for each in group] for group in (self.recordings, self.drives))
        dx = self.dx and tuple(self.dx[first.index(letter)] for letter in recordings[0].space)
        if sorted(names) != sorted(channel_names):
            return replace(self, recordings=recordings, drives=drives, dx=dx)
        order = [names.index(name) for name in channel_names]
        recordings = [replace(r, parts=tuple(tuple(part[i] for i in order) for part in r.parts)) for r in recordings]
        return Film(recordings, drives, tuple(channel_names), dx, self.dt)
