"""One file or array of a film: its channels, its coordinates, and what they say of its axes."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path, PurePosixPath
from typing import Self

from hpcgcnn.errors import InputError
from hpcgcnn.io.arrays import LIMITS, StoredArray
from hpcgcnn.io.axes import SPACE, cf_letter, checked_axes, film_axes, labelled_axes, letter_of
from hpcgcnn.io.formats import arrays_in
from hpcgcnn.io.frames import FRAMES, RESTART_STATE
from hpcgcnn.io.labels import Coordinate
from hpcgcnn.io.ordering import in_natural_order
from hpcgcnn.io.variables import are_numbered, chosen_names, plausible_names

# The axes of an array where nothing names them: from its shape, its name, and whether it is one channel of several.
Guess = Callable[[Sequence[int], str, bool], str]
MOST_COORDINATES = 2**25  # a longer vector is not read
BY_DEFAULT = "nothing names them, so they are in the usual order"


@dataclass(frozen=True)
class Source:
    channels: dict[str, StoredArray]
    vectors: dict[str, StoredArray]  # and scalars: whatever may be a coordinate
    path: Path | None = None

    @classmethod
    def all_in(cls, path: Path, variable: str | tuple[str, ...] | None, key: str) -> list[Self]:
        """One; or, where the file has a numbered array for each frame or recording, as many as those."""
        arrays = arrays_in(path)
        if variable or not are_numbered(names := plausible_names(arrays)):
            return [cls._of(arrays, chosen_names(arrays, variable, key, str(path)), path)]
        groups: dict[str, dict[str, StoredArray]] = {}
        for name in sorted(arrays.keys() - names):
            groups.setdefault(name.rpartition("/")[0], {})[name] = arrays[name]
        names = in_natural_order(names)
        return [cls._of(groups.get(name.rpartition("/")[0], {}) | {name: arrays[name]}, [name], path) for name in names]

    @classmethod
    def _of(cls, arrays: dict[str, StoredArray], names: list[str], path: Path) -> Self:
        channels = {name: arrays[name] for name in names}
        for array in channels.values():
            array.require_sound()
        vectors = {
            name: array
            for name, array in arrays.items()
            if name not in channels and 0 < math.prod(array.shape) == max(array.shape, default=1) <= MOST_COORDINATES
        }
        groups = set(PurePosixPath(next(iter(channels))).parents)
        nearest_first = sorted(vectors, key=lambda name: -len(groups & set(PurePosixPath(name).parents)))
        return cls(channels, {name: vectors[name] for name in nearest_first}, path)

    @property
    def array(self) -> StoredArray:
        return next(iter(self.channels.values()))

    def changed(self, change: Callable[[StoredArray], StoredArray]) -> Self:
        return replace(self, channels={name: change(array) for name, array in self.channels.items()})

    def _called(self, label: str) -> list[str]:
        return [name for name in self.vectors if name.rpartition("/")[2] == label]

    def _letter(self, label: str) -> str:
        letters = (cf_letter(self.vectors[name].attributes) for name in self._called(label))
        return letter_of(label) or next(letters, "")

    def axes(self, given: str | None, guess: Guess) -> tuple[str, str]:
        """Its axes, and why."""
        shape, name, stacked = self.array.shape, self.array.name, len(self.channels) > 1
        if given is not None:
            return checked_axes(given, shape, name), "data.axes says so"
        labels = self.array.labels
        if axes := labelled_axes([self._letter(label) for label in labels], labels, name):
            unnamed = "; the unnamed one is taken for time" if "t" in axes and not labels[axes.index("t")] else ""
            return axes, f"they are labelled {', '.join(label or '?' for label in labels)}{unnamed}"
        for vector, stamps in self.vectors.items():
            length = math.prod(stamps.shape)
            if letter_of(vector) == "t" and stamps.shape and len(shape) > 1 and shape.count(length) == 1:
                time = shape.index(length)
                time_first = (length, *shape[:time], *shape[time + 1 :])
                axes = guess(time_first, name, stacked)
                others = (axes if "t" in axes else film_axes(time_first, name)).replace("t", "")
                return f"{others[:time]}t{others[time:]}", f"only one is as long as the vector {vector}"
        axes = guess(shape, name, stacked)
        if self.path and self.path.suffix.lower() == ".mat" and axes.startswith("t"):  # its users often put time last
            frame = f', or "{SPACE[-len(axes) :]}" if it is one frame' if len(axes) <= len(SPACE) else ""
            example = f'"{SPACE[-len(axes) + 1 :]}t"{frame}'
            raise InputError(f"nothing says which axis of {name} is time: set data.axes, such as {example}")
        return axes, BY_DEFAULT

    def coordinate(self, letter: str, axes: str) -> Coordinate | None:
        """The places or times along an axis. A frame with no axis of time may still have one stamp."""
        if letter in self.array.coordinates:
            return self.array.coordinates[letter]
        length = dict(zip(axes, self.array.shape, strict=True)).get(letter, 1)
        label = dict(zip(axes, self.array.labels, strict=False)).get(letter, "")
        names = self._called(label) if self._letter(label) in ("", letter) else []
        # A forecast's frames share one "time", and differ in their "valid_time".
        names += self._called("valid_time") if letter == "t" and length == 1 else []
        names += [name for name in self.vectors if letter_of(name) == letter]
        names += [name for name, vector in self.vectors.items() if cf_letter(vector.attributes) == letter]
        for name in (name for name in names if math.prod(self.vectors[name].shape) == length):
            attributes = {key: value for key, value in self.vectors[name].attributes.items() if key not in LIMITS}
            values = replace(self.vectors[name], attributes=attributes).read().ravel()
            units, calendar = attributes.get("units", ""), attributes.get("calendar", "")
            found = Coordinate.of(values, units, long_name_of(name, self.vectors[name]), calendar)
            rows = self.vectors.get("y_position")  # a simulation marks so the positions that only count its cells
            return replace(found, counts_cells=letter != "t" and bool(rows and "positive" in rows.attributes))
        return None


def long_name_of(name: str, array: StoredArray) -> str:
    """What to write on a figure. An array that says nothing of itself is called whatever the law calls it."""
    given = array.attributes
    fallback = name.rpartition("/")[2].removesuffix("_position") if given.get("units") else ""
    fallback = "" if name in (FRAMES, RESTART_STATE) else fallback
    return given.get("long_name") or given.get("standard_name", "").replace("_", " ") or fallback
