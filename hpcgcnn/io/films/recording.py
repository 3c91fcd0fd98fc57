"""Recordings: frames at even steps of time, read a box at a time."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np

from hpcgcnn.boxes import Box, cells_in, extent, slabs, whole
from hpcgcnn.errors import InputError
from hpcgcnn.io.arrays import StoredArray, joined
from hpcgcnn.io.axes import space_of
from hpcgcnn.io.dates import continued, in_units
from hpcgcnn.io.labels import Coordinate, Units

UNBINNED_VALUES = 2**22  # that are in memory at a time
COMPARED_FRAMES, COMPARED_CELLS = 8, 64  # that show whether the last cell of an axis is a copy of the first
ROUNDING = 1e-4  # of the difference between neighbours


@dataclass(frozen=True)
class Recording:
    array: StoredArray  # (time, channel, *space)
    axes: str  # of each stored array
    space: str  # the order in which its axes of space are read
    times: range  # the frames of the array that belong to it
    quantities: tuple[tuple[str, str], ...]  # the units and the long name of each channel
    stamps: Coordinate | None = None  # of the array's frames
    places: dict[str, Coordinate] = field(default_factory=dict)  # by the letter of their axis
    labels: dict[str, str] = field(default_factory=dict)  # the file's names for its axes, by their letters
    reversed: str = ""  # the axes of space that are read against their stored direction
    repeated: str = ""  # those whose last stored cell, a copy of the first, is left out
    overruled: dict[str, float] = field(default_factory=dict)  # the file's own steps, where settings replace them

    @property
    def name(self) -> str:
        return self.array.name

    @property
    def film_axes(self) -> str:
        """Its axes, were its files and their arrays one array."""
        axes = self.axes if "t" in self.axes else f"t{self.axes}"
        return axes if "c" in axes or self.channels == 1 else f"tc{space_of(axes)}"

    def __len__(self) -> int:
        return len(self.times)

    @property
    def channels(self) -> int:
        return self.array.shape[1]

    @property
    def shape(self) -> tuple[int, ...]:
        return self.array.shape[2:]

    @property
    def units(self) -> Units:
        places = [self.places.get(letter, Coordinate.even(0)) for letter in self.space]
        return Units(
            tuple(units for units, _ in self.quantities),
            tuple(name for _, name in self.quantities),
            tuple(place.units for place in places),
            tuple(place.long_name for place in places),
            self.stamps.step_units if self.stamps else "",
            tuple(place.direction for place in places),
            tuple(self.overruled.get(letter, 0.0) for letter in f"t{self.space}"),
            tuple(int(letter in self.repeated) for letter in self.space),
        )

    def positions(self, cells: Box) -> dict[str, Coordinate]:
        """The middles of these cells, which may be strided, along each axis that has coordinates."""
        pairs = zip(self.space, cells, strict=True)
        return {letter: self.places[letter].taken(np.r_[along]) for letter, along in pairs if letter in self.places}

    def read(self, times: range, box: Box | None = None) -> np.ndarray:
        """(time, channel, *box), in float64. What is missing is NaN."""
        kept = self.times[times.start : times.stop]
        wanted = (slice(kept.start, kept.stop), slice(0, self.channels), *(box or whole(self.shape)))
        return self.array.read(wanted) if all(extent(wanted)) else np.empty(extent(wanted))

    def along(self, letter: str, cells: range) -> Self:
        """A run of cells along one axis of space, forwards or backwards."""
        places = {a: place.along(cells) if a == letter else place for a, place in self.places.items()}
        return replace(self, array=self.array.along(2 + self.space.index(letter), cells), places=places)

    def binned(self, bins: tuple[int, ...]) -> Self:
        """With the mean of each whole block of cells."""
        fine, order, widths = self.array, self.film_axes.replace("c", ""), dict(zip(self.space, bins, strict=True))
        sizes = {letter: size // widths[letter] for letter, size in zip(self.space, self.shape, strict=True)}

        def fetch(box: Box) -> np.ndarray:
            means, wanted = np.empty(extent(box)), dict(zip(f"tc{''.join(widths)}", box, strict=True))
            most = UNBINNED_VALUES // (fine.shape[1] * math.prod(bins))
            for slab in slabs(tuple(wanted[letter] for letter in order), most):  # in the order of the file
                piece = wanted | dict(zip(order, slab, strict=True))
                cells = (
                    slice(along.start * widths.get(a, 1), along.stop * widths.get(a, 1)) for a, along in piece.items()
                )
                values, target = (
                    np.ascontiguousarray(fine.read(tuple(cells))),
                    cells_in(means, tuple(piece.values()), box),
                )
                split = [n for pair in zip(target.shape[2:], bins, strict=True) for n in pair]
                target[...] = values.reshape(*target.shape[:2], *split).mean(tuple(range(3, 2 + len(split), 2)))
            return means

        places = {
            a: place.along(range(0, sizes[a] * widths[a], widths[a]), widths[a]) for a, place in self.places.items()
        }
        return replace(self, array=replace(fine, shape=(*fine.shape[:2], *sizes.values()), fetch=fetch), places=places)

    def ordered(self, space: str) -> Self:
        """With its axes of space in another order, if they have the same names."""
        if set(space) != set(self.space) or space == self.space:
            return self
        return replace(self, array=self.array.arranged(f"tc{self.space}", f"tc{space}"), space=space)

    def directed(self, directions: Mapping[str, int]) -> Self:
        """With each axis reversed whose coordinate runs against its direction here."""
        recording = self
        for letter, size in zip(self.space, self.shape, strict=True):
            if letter in self.places and self.places[letter].direction * directions.get(letter, 0) < 0:
                flipped = "".join(sorted(set(recording.reversed) ^ {letter}))
                recording = replace(recording.along(letter, range(size)[::-1]), reversed=flipped)
        return recording

    def repeats_its_end(self, letter: str, is_expected: bool = False) -> bool:
        """Whether the last cell is a copy of the first. Ends that are held still, or mirror images, prove nothing."""
        axis, size = self.space.index(letter), self.shape[self.space.index(letter)]
        middle = [slice(max(n - COMPARED_CELLS, 0) // 2, min((n + COMPARED_CELLS) // 2, n)) for n in self.shape]
        times = range(len(self))[-COMPARED_FRAMES:]
        if size < 4:
            return False
        boxes = [(*middle[:axis], slice(start, start + 2), *middle[axis + 1 :]) for start in (0, size - 2)]
        (first, second), (before, last) = (np.moveaxis(self.read(times, box), 2 + axis, 0) for box in boxes)

        @np.errstate(invalid="ignore", over="ignore")
        def distance(one: np.ndarray, other: np.ndarray) -> float:
            return float(np.nanmax(np.abs(one - other), initial=0))

        tolerance = ROUNDING * distance(first, second)
        is_telling = min(distance(second, before), distance(first, first[:1])) > tolerance and len(np.unique(first)) > 4
        return distance(first, last) <= tolerance and (is_expected or is_telling)

    def without_ends(self, letters: str) -> Self:
        recording = self
        for letter in letters:
            recording = recording.along(letter, range(self.shape[self.space.index(letter)] - 1))
        return replace(recording, repeated=letters)


@dataclass(frozen=True)
class Film:
    """All the recordings of one field and, if it is driven, a recording of the drive for each."""

    recordings: list[Recording]
    drives: list[Recording]
    channel_names: tuple[str, ...] = ()
    origin: dict[str, Any] = field(default_factory=dict)  # where it is from and why it is read so, for the summary

    def __post_init__(self) -> None:
        first = self.recordings[0]
        for other in self.recordings:
            if (other.channels, len(other.shape)) != (first.channels, len(first.shape)):
                raise InputError(f"{other.name} differs from {first.name} in its channels or in its axes of space")
        for recording, drive in zip(self.recordings, self.drives, strict=False):
            if drive.shape != recording.shape or drive.channels != self.drives[0].channels:
                raise InputError(
                    f"data.drive: {drive.name} has cells {drive.shape}, but the film has {recording.shape}"
                )

    @property
    def dx(self) -> tuple[float, ...] | None:
        first = self.recordings[0]
        steps = tuple(abs(first.places[letter].step) if letter in first.places else 0 for letter in first.space)
        return steps if all(steps) else None

    @property
    def dt(self) -> float | None:
        stamps = self.recordings[0].stamps
        return abs(stamps.step) or None if stamps else None

    def later_stamps(self, steps: np.ndarray, dt: float | None, units: str) -> Coordinate | None:
        """The times that come `steps` after the last frame, for a law whose step is `dt`."""
        last = self.recordings[-1]
        if last.stamps is None:
            return Coordinate.even(dt, units).taken(len(last) - 1 + steps) if dt else None
        step = dt and in_units(dt, units, last.stamps.step_units)
        if step and not last.stamps.steps_by(step):
            return continued(replace(last.stamps.taken(np.array(last.times[-1:])), step=step), range(1), steps)
        return continued(last.stamps, last.times, steps) if last.stamps.step else None

    def _changed(self, change: Callable[[Recording], Recording]) -> Self:
        return replace(self, recordings=list(map(change, self.recordings)), drives=list(map(change, self.drives)))

    def directed(self, directions: Mapping[str, int]) -> Self:
        """With its axes running these ways. A drive with no coordinates of its own turns with its recording."""
        recordings = [each.directed(directions) for each in self.recordings]
        drives = [
            replace(drive, places=own.places | {a: p for a, p in drive.places.items() if p.direction}).directed(
                {letter: place.direction for letter, place in turned.places.items()}
            )
            for drive, own, turned in zip(self.drives, self.recordings, recordings, strict=False)
        ]
        return replace(self, recordings=recordings, drives=drives)

    def without_repeated_ends(self, expected: str | None = None) -> Self:
        """Along the axes where its own frames show one; or where a law's film had one, and this film agrees."""
        longest = max(self.recordings, key=len)
        letters = [
            a for a in (longest.space if expected is None else expected) if longest.repeats_its_end(a, bool(expected))
        ]
        if not letters or any(each.space != longest.space for each in (*self.recordings, *self.drives)):
            return self
        return self._changed(lambda recording: recording.without_ends("".join(letters)))

    def matched(self, space: str, channel_names: Sequence[str]) -> Self:
        """With its axes and its channels in a law's order, where their names are the law's."""
        film, names = self._changed(lambda recording: recording.ordered(space)), self.channel_names
        if names == tuple(channel_names) or sorted(names) != sorted(channel_names):
            return film
        order = [names.index(name) for name in channel_names]

        def reordered(recording: Recording) -> Recording:
            array = joined([recording.array.along(1, range(k, k + 1)) for k in order], 1)
            return replace(recording, array=array, quantities=tuple(recording.quantities[k] for k in order))

        return replace(film, recordings=list(map(reordered, film.recordings)), channel_names=tuple(channel_names))
