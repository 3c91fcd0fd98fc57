"""One file or array of a film: its channels, its coordinates, and what they say of its axes."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path, PurePosixPath
from typing import Any, Self

import numpy as np

from hpcgcnn.errors import InputError
from hpcgcnn.io.arrays import StoredArray
from hpcgcnn.io.axes import SPACE, cf_letter, checked_axes, film_axes, letter_of, space_of
from hpcgcnn.io.dates import dated
from hpcgcnn.io.formats.conventions import arrays_of
from hpcgcnn.io.frames import FRAMES, RESTART_STATE
from hpcgcnn.io.labels import METRES, Coordinate
from hpcgcnn.io.objects import is_dataframe, is_dataset, is_xarray
from hpcgcnn.io.variables import grid_axes, listed, plausible_names

# The axes of an array where nothing names them: from its shape, its name, and whether it is one channel of several.
Guess = Callable[[Sequence[int], str, bool], str]
MOST_COORDINATES = 2**25  # a longer vector is not read
THIN = 4  # an axis of at most so many cells, beside one that is so many times longer, is as likely to hold channels
VERTICAL_UNITS = ("pa", "hpa", "mb", "mbar", "millibar", "millibars", "dbar")
BY_DEFAULT = "nothing names them, so they are in the usual order"
BY_LENGTHS = "the file's vectors are as long as they are"


@dataclass(frozen=True)
class Source:
    channels: dict[str, StoredArray]
    vectors: dict[str, StoredArray]  # and scalars: whatever may be a coordinate, the nearest first
    path: Path | None = None
    axes: str = ""
    reason: str = "data.axes says so"
    run: int = 0  # its place along an axis of recordings

    @classmethod
    def of(cls, arrays: Mapping[str, StoredArray], names: Sequence[str], path: Path | None = None) -> Self:
        """`names` are its channels, among the arrays of a file."""
        first, vectors = arrays[names[0]], {}
        for name in names:
            arrays[name].require_sound()
        for name, array in ((name, array) for name, array in arrays.items() if name not in names and not array.flaw):
            if 0 < array.size == max(array.shape, default=1) <= MOST_COORDINATES:
                vectors[name] = array
            elif not array.labels and (along := grid_axes(name, array)):
                for axis in reversed(range(len(array.shape))):
                    array = array if axis in along else array.along(axis, range(1)).without(axis)
                vectors[name] = array
        groups = set(PurePosixPath(names[0]).parents)
        nearest_first = sorted(vectors, key=lambda name: -len(groups & set(PurePosixPath(name).parents)))
        channels = {name: arrays[name] for name in names}
        for name, array in channels.items():
            if array.labels != first.labels and sorted(array.labels) == sorted(first.labels):
                channels[name] = replace(array.arranged(array.labels, first.labels), labels=first.labels)
        return cls(channels, {name: vectors[name] for name in nearest_first}, path)

    @classmethod
    def in_memory(cls, given: Any, name: str) -> Self:
        """A Dataset's variables are channels. A DataFrame is a 2-D array, whose index and columns are coordinates."""
        if not (is_dataframe(given) or is_xarray(given)):
            return cls({"": StoredArray.of(given, name)}, {})
        given = _of_table(given, name) if is_dataframe(given) else given
        dataset = given if is_dataset(given) else given.to_dataset(name="")
        arrays = arrays_of(dataset, name)
        names = plausible_names({key: arrays[key] for key in map(str, dataset.data_vars) if key in arrays})
        if len({frozenset(arrays[key].labels) for key in names}) != 1:
            raise InputError(f"{name} must hold numbers, in variables with the same dimensions")
        if not is_dataset(given):
            arrays[""] = replace(arrays[""], name=name, attributes=described(str(given.name or ""), arrays[""]))
        return cls.of(arrays, names)

    @property
    def array(self) -> StoredArray:
        return next(iter(self.channels.values()))

    def changed(self, change: Callable[[StoredArray], StoredArray]) -> Self:
        return replace(self, channels={name: change(array) for name, array in self.channels.items()})

    def at(self, axis: int, index: int) -> Self:
        """Less one axis."""
        taken = self.changed(lambda array: array.along(axis, range(index, index + 1)).without(axis))
        return replace(taken, axes=self.axes[:axis] + self.axes[axis + 1 :])

    def _along(self, label: str) -> list[str]:
        """The vectors that the file ties to a dimension."""
        called = [name for name in self.vectors if name.rpartition("/")[2] == label]
        others = [name for name, vector in self.vectors.items() if vector.labels == (label,) and self._own_letter(name)]
        return [name for name in (self.array.scales.get(label, ""), *called, *others) if name in self.vectors]

    def _own_letter(self, name: str) -> str:
        return letter_of(name) or cf_letter(self.vectors[name].attributes)

    def _letter(self, label: str) -> str:
        """The axis that a dimension's name or coordinates say it is, or nothing."""
        facts = [self.vectors[name].attributes for name in self._along(label)]
        letters = [letter_of(label), *map(cf_letter, facts), letter_of(self.array.scales.get(label, ""))]
        is_vertical = any("positive" in each or each.get("units", "").lower() in VERTICAL_UNITS for each in facts)
        return next(filter(None, letters), "z" * is_vertical)

    def selected(self, places: Mapping[str, float | str], is_strict: bool) -> Self:
        """At one place along each named dimension: by its coordinate, or else counting from 0."""
        source = self
        for name, wanted in places.items():
            array = source.array
            letters = source.axes or list(map(source._letter, array.labels))
            if name not in array.labels and name not in list(letters):
                if is_strict:
                    known = listed([*filter(None, array.labels), *source.axes]) or "those that data.axes names"
                    raise InputError(f"data.select: {array.name} has no dimension {name}, only {known}")
                continue
            axis = array.labels.index(name) if name in array.labels else letters.index(name)
            label, length = "".join(array.labels[axis : axis + 1]), array.shape[axis]
            own = source._coordinate(letters[axis], label, length)
            choices: Any = array.ticks.get(label) or (own.values if own and len(own.values) > 1 else range(length))
            choices = own.values if own and length == 1 else choices
            texts = [each if isinstance(each, str) else f"{each:g}" for each in (wanted, *choices)]
            if texts[0] not in texts[1:]:
                raise InputError(f"data.select: {array.name} has no {name} = {texts[0]}, only {listed(texts[1:])}")
            source = source.at(axis, texts[1:].index(texts[0]))
        return source

    def runs(self, given: str | None, guess: Guess) -> Iterator[Self]:
        """With its axes named, and once for each place along an axis of recordings."""
        source = self
        if given:
            source = replace(self, axes=checked_axes(self.axes or given, self.array.shape, self.array.name))
        else:
            for axis, label in reversed(list(enumerate(self.array.labels))):
                if label and self.array.shape[axis] == 1 and self._letter(label) not in ("t", "y", "x"):
                    source = source.at(axis, 0)  # one level, member or channel
            axes, reason = source._by_labels() or source._by_lengths(guess)
            source = replace(source, axes=axes, reason=reason)
        if (axis := source.axes.find("r")) < 0:
            return iter([source])
        return (replace(source.at(axis, run), run=run) for run in range(source.array.shape[axis]))

    def _by_labels(self) -> tuple[str, str] | None:
        """Without time, a lone unknown label is time. Beside it, those that may be nothing else are space."""
        labels, letters = self.array.labels, list(map(self._letter, self.array.labels))
        if not any(letters):
            return None
        unknown = [label for label, letter in zip(labels, letters, strict=True) if not letter]
        unused = [letter for letter in SPACE if letter not in letters]
        spare = iter(unused[max(len(unused) - len(unknown), 0) :] if "t" in letters else "")
        axes = "".join(letter or next(spare, "t") for letter in letters)
        units = {label: self.vectors[name].attributes.get("units") for label in unknown for name in self._along(label)}
        doubtful = [label or "?" for label in unknown if units.get(label) not in METRES]
        is_open = (
            len(unused) < len(SPACE) or len(unknown) > 2 or (len(unknown) > 1 and 0 < axes.find("t") < len(axes) - 1)
        )
        if len(set(axes)) < len(axes) or not space_of(axes) or ("t" in letters and doubtful and is_open):
            choice = (
                f", or choose one place along {doubtful[0]} with data.select" if doubtful else ", or use data.select"
            )
            raise InputError(
                f"the axes of {self.array.name} are labelled {labels}: say which is which with data.axes{choice}"
            )
        unnamed = "; the unnamed one is taken for time" if "t" in axes and not labels[axes.index("t")] else ""
        return axes, f"they are labelled {', '.join(label or '?' for label in labels)}{unnamed}"

    def _by_lengths(self, guess: Guess) -> tuple[str, str]:
        """From vectors such as t and x, each with a value for each cell or for each edge; and else by the guess."""
        shape, name, stacked = self.array.shape, self.array.name, len(self.channels) > 1
        sizes = {letter_of(key): vector.size for key, vector in reversed(self.vectors.items()) if vector.size > 1}
        sizes = {a: size if size in shape else size - 1 for a, size in sizes.items() if a in ("t", *SPACE)}
        fitting = ["".join(letter for letter in sizes if sizes[letter] == size) for size in shape]
        letters = [
            each if len(each) == 1 == shape.count(size) else "" for each, size in zip(fitting, shape, strict=True)
        ]
        times = [axis for axis, each in enumerate(fitting) if "t" in each and len(shape) > 1]
        if not times and fitting.count("") == 1 < len(shape) and "t" in guess(shape, name, stacked):
            times = [fitting.index("")]
        letters = ["t" if [axis] == times and not letter else letter for axis, letter in enumerate(letters)]
        if all(letters) and space_of("".join(letters)):
            return "".join(letters), BY_LENGTHS
        if len(times) == 1:
            time_first = (shape[times[0]], *shape[: times[0]], *shape[times[0] + 1 :])
            axes = guess(time_first, name, stacked)
            others = (axes if "t" in axes else film_axes(time_first, name)).replace("t", "")
            axes, reason = f"{others[: times[0]]}t{others[times[0] :]}", "only one can be time, by the file's vectors"
        else:
            axes, reason = guess(shape, name, stacked), BY_DEFAULT
            if self.path and self.path.suffix.lower() == ".mat" and axes.startswith("t"):  # its users put time last
                frame = f', or "{SPACE[-len(axes) :]}" if it is one frame' if len(axes) <= len(SPACE) else ""
                example = f'"{SPACE[-len(axes) + 1 :]}t"{frame}'
                raise InputError(f"nothing says which axis of {name} is time: set data.axes, such as {example}")
        space = [axis for axis, letter in enumerate(axes) if letter in SPACE]
        is_amid = 0 < axes.find("t") < len(axes) - 1  # as in (run, time, x)
        is_thin = any(1 < shape[axis] <= min(THIN, max(shape[each] for each in space) / THIN) for axis in space)
        if self.path and guess is film_axes and (is_amid or is_thin) and not all(fitting):
            raise InputError(
                f"{name} has shape {shape}, and nothing says whether an axis of it holds space, channels or "
                f'recordings: set data.axes from r, t, c, z, y and x. As space alone, they are "{axes}"'
            )
        return axes, reason

    def coordinate(self, letter: str) -> Coordinate | None:
        """The places or times along an axis. A frame with no axis of time may still have one stamp."""
        label = dict(zip(self.axes, self.array.labels, strict=False)).get(letter, "")
        return self._coordinate(letter, label, dict(zip(self.axes, self.array.shape, strict=True)).get(letter, 1))

    def _coordinate(self, letter: str, label: str, length: int) -> Coordinate | None:
        own = self.array.coordinates.get(letter)
        if own and (len(own.values) == length or (len(own.values) == 1 and own.step)):
            return own
        if letter == "t" and label in self.array.ticks:
            return dated(self.array.ticks[label])
        tied = self._along(label) if self._letter(label) in ("", letter) else []
        # A forecast's frames share one "time", and differ in their "valid_time".
        loose = sorted(self.vectors, key=lambda name: (not name.endswith("valid_time"), not letter_of(name)))
        loose = [name for name in loose if letter and self._own_letter(name) == letter]
        names = [name for name in tied + loose if self.vectors[name].size == length]
        names += [name for name in loose if self.vectors[name].size == length + 1 > 2]
        # Dates say more than a count of steps.
        for name in sorted(names, key=lambda name: " since " not in self.vectors[name].attributes.get("units", ""))[:1]:
            values, facts = self.vectors[name].read().ravel(), described(name, self.vectors[name])
            units = facts.get("units", "")
            if len(values) > length:  # the edges of the cells, or one time more than there are frames
                values = values[:-1] + np.diff(values) / 2 * (letter != "t")
            is_numeral = letter == "t" and not units and np.all((values % 1 == 0) & (values > 1e5))
            if is_numeral and (stamps := dated([f"{value:.0f}" for value in values])):  # such as 20240131
                return stamps
            values = np.unwrap(values, period=360) if units == "degrees_east" else values
            found = Coordinate.of(values, units, facts["long_name"], facts.get("calendar", ""))
            # Results and `read_film` mark so the positions that only count cells.
            rows = [each.attributes for key, each in self.vectors.items() if letter_of(key) == "y"]
            return replace(found, counts_cells=letter != "t" and any("positive" in each for each in rows))
        return None


def described(name: str, array: StoredArray) -> dict[str, Any]:
    """Its attributes, with a name for figures. An array that says nothing of itself is called as the law calls it."""
    given = array.attributes
    is_named = given.get("units") and name not in (FRAMES, RESTART_STATE)
    fallback = name.rpartition("/")[2].removesuffix("_position") if is_named else ""
    return given | {"long_name": given.get("long_name") or given.get("standard_name", "").replace("_", " ") or fallback}


def _of_table(given: Any, name: str) -> Any:
    import xarray

    try:
        values = given.to_numpy(float, na_value=np.nan)
    except (ValueError, TypeError) as error:
        raise InputError(f"{name} must hold only numbers, with its times as the index: {error}") from None
    labels = {key: getattr(given, key).to_flat_index().rename(key) for key in ("index", "columns")}
    return xarray.DataArray(values, labels, list(labels))
