"""Recordings: frames at even steps of time, read a box at a time."""

import itertools
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np

from hpcgcnn.boxes import Box, cells_in, extent, slabs, whole
from hpcgcnn.errors import InputError
from hpcgcnn.io.arrays import StoredArray, markers
from hpcgcnn.io.axes import space_of, standard
from hpcgcnn.io.dates import as_text, continued, in_units
from hpcgcnn.io.labels import UNEVEN, Coordinate, Units

GAP = 1.5  # a step of this many usual ones, or more, has frames missing
UNBINNED_VALUES = 2**22  # that are in memory at a time


@dataclass(frozen=True)
class Recording:
    """`parts` follow each other in time, and the arrays of each are its channels."""

    parts: tuple[tuple[StoredArray, ...], ...]
    axes: str  # of each array
    space: str  # the order in which its axes of space are read
    times: range
    box: Box  # the cells that are kept
    bins: tuple[int, ...]  # and how many of them are averaged into one, along each axis
    missing: tuple[float | str, ...] = ()
    stamps: Coordinate | None = None  # of the stored frames, which `times` indexes
    places: dict[str, Coordinate] = field(default_factory=dict)  # of the stored cells, by the letter of their axis
    breaks: tuple[int, ...] = ()  # where nothing is stamped: the frames before which some are known to be missing
    reversed: str = ""  # the axes of space that are read against their stored direction
    overruled: dict[str, float] = field(default_factory=dict)  # the file's own steps, where settings replace them

    @classmethod
    def of(cls, parts: Sequence[Sequence[StoredArray]], axes: str, missing: tuple[float | str, ...] = ()) -> Self:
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

    @property
    def units(self) -> Units:
        arrays = [array for array in self.parts[0] for _ in range(self.channels // len(self.parts[0]))]
        places = [self.places.get(letter, Coordinate.even(0)) for letter in self.space]
        return Units(
            tuple(array.attributes.get("units", "") for array in arrays),
            tuple(array.attributes.get("long_name", "") for array in arrays),
            tuple(place.units for place in places),
            tuple(place.long_name for place in places),
            self.stamps.step_units if self.stamps else "",
            tuple(place.direction for place in places),
            tuple(self.overruled.get(letter, 0.0) for letter in f"t{self.space}"),
        )

    def positions(self, cells: Box) -> dict[str, Coordinate]:
        """The middles of these cells, which may be strided, along each axis that has coordinates."""
        found = {}
        for letter, along, kept, width in zip(self.space, cells, self.box, self.bins, strict=True):
            if place := self.places.get(letter):
                first = kept.start + width * np.arange(along.start, along.stop, along.step)
                found[letter] = replace(place, values=(place.at(first) + place.at(first + width - 1)) / 2)
        return found

    def read(self, times: range, box: Box | None = None) -> np.ndarray:
        """(time, channel, *box), in float64. What is missing is NaN."""
        kept, box = self.times[times.start : times.stop], box or whole(self.shape)
        wanted = dict(zip(f"t{self.space}", (slice(kept.start, kept.stop), *box), strict=True))
        if max(self.bins) == 1:
            return self._unbinned(wanted)
        frames, order = np.empty((len(kept), self.channels, *extent(box))), self.film_axes.replace("c", "")
        most = UNBINNED_VALUES // (self.channels * math.prod(self.bins))
        for slab in slabs(tuple(wanted[letter] for letter in order), most):  # in the order of the file
            piece = dict(zip(order, slab, strict=True))
            cells = tuple(piece[letter] for letter in self.space)
            split = [n for pair in zip(extent(cells), self.bins, strict=True) for n in pair]
            values = np.ascontiguousarray(self._unbinned(piece))
            means = values.reshape(*values.shape[:2], *split).mean(tuple(range(3, 2 + len(split), 2)))
            cells_in(frames[piece["t"].start - kept.start : piece["t"].stop - kept.start], cells, box)[...] = means
        return frames

    def _unbinned(self, wanted: dict[str, slice]) -> np.ndarray:
        """The stored cells that make up the wanted ones."""
        each = self.channels // len(self.parts[0])
        index = {"t": wanted["t"], "c": slice(0, each)} | {
            letter: slice(kept.start + wanted[letter].start * width, kept.start + wanted[letter].stop * width)
            for letter, kept, width in zip(self.space, self.box, self.bins, strict=True)
        }

        box = tuple(index[letter] for letter in self.axes)
        parts = self.parts if "t" in self.axes else self.parts[index["t"]]
        if len(parts) == 1 == len(parts[0]):
            frames = standard(parts[0][0].read(box), self.axes, self.space)
        else:
            count, *cells = extent(tuple(index[letter] for letter in f"t{self.space}"))
            frames = np.empty((count, self.channels, *cells))
            for part, target in zip(parts, [frames] if "t" in self.axes else frames[:, None], strict=True):
                for number, array in enumerate(part):
                    target[:, number * each : (number + 1) * each] = standard(
                        array.unpacked(box), self.axes, self.space
                    )
        return np.where(np.isin(frames, markers(self.missing)), np.nan, frames) if self.missing else frames

    def ordered(self, space: str) -> Self:
        """With its axes of space in another order, if they have the same names."""
        if set(space) != set(self.space):
            return self
        order = [self.space.index(letter) for letter in space]
        return replace(
            self, space=space, box=tuple(self.box[i] for i in order), bins=tuple(self.bins[i] for i in order)
        )

    def directed(self, directions: Mapping[str, int]) -> Self:
        """With each axis reversed whose coordinate runs against its direction here."""
        recording = self
        for letter, place in self.places.items():
            if place.direction * directions.get(letter, 0) < 0:
                recording = recording._flipped(letter)
        return recording

    def _flipped(self, letter: str) -> Self:
        stored, axis, place = self.axes.index(letter), self.space.index(letter), self.places[letter]
        size, box = self.parts[0][0].shape[stored], list(self.box)
        box[axis] = slice(size - box[axis].start - self.shape[axis] * self.bins[axis], size - box[axis].start)
        return replace(
            self,
            parts=tuple(tuple(array.flipped(stored) for array in part) for part in self.parts),
            box=tuple(box),
            places=self.places | {letter: replace(place.taken(np.arange(size)[::-1]), step=-place.step)},
            reversed=self.reversed.replace(letter, "") if letter in self.reversed else self.reversed + letter,
        )

    def between_gaps(self) -> list[Self]:
        """The stretches in which no frame is missing."""
        ends = [0, *self._after_gaps(), len(self)]
        return [replace(self, times=self.times[a:b]) for a, b in itertools.pairwise(ends)]

    def _after_gaps(self) -> Sequence[int]:
        if self.stamps is None or len(self.stamps.values) < 2:
            return self.breaks
        stamps = self.stamps.values
        steps = np.diff(stamps)
        ratios = steps / (self.stamps.step or np.inf)
        for frame in np.flatnonzero(~((np.abs(ratios - 1) <= UNEVEN) | (ratios >= GAP)) | (steps <= 0)):
            name = self.name if "t" in self.axes else f"{self.parts[frame][0].name} and the next file"
            now, then = (as_text(self.stamps, stamp) for stamp in stamps[frame : frame + 2])
            raise InputError(
                f"the time stamps of {name} do not rise in even steps: frame {frame} is at {now}, "
                f"and the next at {then}. Set data.dt to take the frames as evenly spaced"
            )
        return (np.flatnonzero(ratios >= GAP) + 1).tolist()


@dataclass(frozen=True)
class Film:
    """All the recordings of one field and, if it is driven, a recording of the drive for each."""

    recordings: list[Recording]
    drives: list[Recording]
    channel_names: tuple[str, ...] = ()
    dx: tuple[float, ...] | None = None
    dt: float | None = None
    origin: dict[str, Any] = field(default_factory=dict)  # where it is from and why it is read so, for the summary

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

    def later_stamps(self, steps: np.ndarray, dt: float | None, units: str) -> Coordinate | None:
        """The times that come `steps` after the last frame, for a law whose step is `dt`."""
        last = self.recordings[-1]
        if last.stamps is None:
            return Coordinate.even(dt, units).taken(len(last) - 1 + steps) if dt else None
        step = dt and in_units(dt, units, last.stamps.step_units)
        if step and not last.stamps.steps_by(step):
            return continued(replace(last.stamps.taken(np.array(last.times[-1:])), step=step), range(1), steps)
        return continued(last.stamps, last.times, steps) if last.stamps.step else None

    def directed(self, directions: Mapping[str, int]) -> "Film":
        """With its axes running these ways. A drive with no coordinates of its own turns with its recording."""
        recordings = [each.directed(directions) for each in self.recordings]
        drives = [
            replace(drive, places=own.places | {a: p for a, p in drive.places.items() if p.direction}).directed(
                {letter: place.direction for letter, place in turned.places.items()}
            )
            for drive, own, turned in zip(self.drives, self.recordings, recordings, strict=False)
        ]
        return replace(self, recordings=recordings, drives=drives)

    def matched(self, space: str, channel_names: Sequence[str]) -> "Film":
        """With its axes and its channels in a law's order, where their names are the law's."""
        first, names = self.recordings[0].space, self.channel_names
        recordings, drives = ([each.ordered(space) for each in group] for group in (self.recordings, self.drives))
        dx = self.dx and tuple(self.dx[first.index(letter)] for letter in recordings[0].space)
        if sorted(names) != sorted(channel_names):
            return replace(self, recordings=recordings, drives=drives, dx=dx)
        order = [names.index(name) for name in channel_names]
        recordings = [replace(r, parts=tuple(tuple(part[i] for i in order) for part in r.parts)) for r in recordings]
        return replace(self, recordings=recordings, drives=drives, channel_names=tuple(channel_names), dx=dx)
