"""One file or array of a film: its channels, its coordinates, and what they say of its axes."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np

from hpcgcnn.errors import InputError
from hpcgcnn.io.arrays import StoredArray, arrays_in
from hpcgcnn.io.axes import SPACE, checked_axes, film_axes, labelled_axes, letter_of
from hpcgcnn.io.frames import RESTART_STATE
from hpcgcnn.settings.deck import as_tuple, suggestion

# The axes of an array where nothing names them: from its shape, its name, and whether it is one channel of several.
Guess = Callable[[Sequence[int], str, bool], str]


@dataclass(frozen=True)
class Source:
    channels: dict[str, StoredArray]
    coordinates: dict[str, StoredArray]  # by the letter of their axis
    is_matlab: bool = False

    @classmethod
    def opened(cls, path: Path, variable: str | tuple[str, ...] | None, key: str) -> Self:
        arrays = arrays_in(path)
        coordinates = {letter_of(name): a for name, a in arrays.items() if letter_of(name) and len(a.shape) == 1}
        if variable and "" not in arrays:
            names = [name.strip("/") for name in as_tuple(variable)]
            for name in set(names) - set(arrays):
                raise InputError(f"{key}: {path} has no {name}, only {', '.join(arrays)}{suggestion(name, arrays)}")
        else:
            fields = {n: a for n, a in arrays.items() if not n.endswith(("_bounds", "_bnds", RESTART_STATE))}
            most = max((len(array.shape) for array in fields.values()), default=0)
            names = [name for name, array in fields.items() if len(array.shape) == most]
            if len(names) != 1:
                cause = f"several arrays ({', '.join(names)}): choose with {key}" if names else "no array of numbers"
                raise InputError(f"{path} holds {cause}")
        return cls({name: arrays[name] for name in names}, coordinates, path.suffix.lower() == ".mat")

    @classmethod
    def of(cls, array: Any, name: str) -> Self:
        """An array in memory. An xarray brings its coordinates; its dates count in seconds."""
        coordinates = {}
        for label in (label for label in getattr(array, "dims", ()) if letter_of(str(label)) and label in array.coords):
            vector = np.asarray(array.coords[label])
            vector = (vector - vector[0]) / np.timedelta64(1, "s") if vector.dtype.kind in "mM" else vector
            if vector.dtype.kind in "iuf":
                coordinates[letter_of(label)] = StoredArray.of(vector, label)
        return cls({"": StoredArray.of(array, name)}, coordinates)

    def axes(self, given: str | None, guess: Guess) -> str:
        array, stacked = next(iter(self.channels.values())), len(self.channels) > 1
        shape, name = array.shape, array.name
        if given is not None:
            return checked_axes(given, shape, name)
        if axes := labelled_axes(array.labels, name):
            return axes
        if "t" in self.coordinates and len(shape) > 1 and shape.count(self.coordinates["t"].shape[0]) == 1:
            time = shape.index(self.coordinates["t"].shape[0])
            time_first = (shape[time], *shape[:time], *shape[time + 1 :])
            axes = guess(time_first, name, stacked)
            others = (axes if "t" in axes else film_axes(time_first, name)).replace("t", "")
            return f"{others[:time]}t{others[time:]}"
        axes = guess(shape, name, stacked)
        if self.is_matlab and axes.startswith("t"):  # MATLAB's users often put time last
            example = SPACE[-len(axes) + 1 :]
            raise InputError(f'nothing says which axis of {name} is time: set data.axes, such as "{example}t"')
        return axes

    def coordinate(self, letter: str, axes: str) -> np.ndarray | None:
        shape, vector = next(iter(self.channels.values())).shape, self.coordinates.get(letter)
        fits = vector is not None and letter in axes and vector.shape == (shape[axes.index(letter)],)
        return vector.read() if fits and vector is not None else None
