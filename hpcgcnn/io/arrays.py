"""An array in a user's file or in memory, which is read a box at a time; and views of such arrays."""

import math
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Self

import numpy as np

from hpcgcnn.boxes import Box, extent, whole
from hpcgcnn.errors import InputError
from hpcgcnn.io.labels import Coordinate

NUMERIC_KINDS = "biufc"


def text_of(value: Any) -> str:
    first = value if isinstance(value, str | bytes) else next(iter(np.ravel(value)), "")
    encoded = first if isinstance(first, bytes) else str(first).encode(errors="replace")
    return encoded.decode(errors="replace").replace("\0", "").strip()


@np.errstate(over="ignore")
def markers(missing: float | str | tuple[float | str, ...]) -> np.ndarray:
    """The numbers that data.missing stands for. One that was stored in float32 is not the float64 that is written."""
    numbers = []
    for code in np.ravel(missing):
        with suppress(ValueError):  # a word, which only text can hold
            numbers.append(float(code))
    return np.union1d(numbers, np.array(numbers, np.float32))


@dataclass(frozen=True)
class StoredArray:
    name: str  # for messages
    shape: tuple[int, ...]
    dtype: np.dtype[Any]  # as stored
    fetch: Callable[[Box], Any]  # gives decoded values
    labels: tuple[str, ...] = ()  # the file's names for the axes
    attributes: dict[str, Any] = field(default_factory=dict)
    coordinates: dict[str, Coordinate] = field(default_factory=dict)  # by letter, where they are not arrays too
    scales: dict[str, str] = field(default_factory=dict)  # by label: the array that HDF5 attaches to that axis
    ticks: dict[str, list[str]] = field(default_factory=dict)  # by label: the coordinates that are text
    flaw: str = ""  # why it cannot be read, which matters only if it is wanted
    files: frozenset[Path] = frozenset()  # that hold it, if there are several
    palette: np.ndarray | None = None  # the colours that its levels stand for
    is_column: bool = False  # whether it is one of a table's values, which are all channels
    is_sequential: bool = False  # whether reaching a frame means decoding those before it
    is_lossy: bool = False  # whether compression has blurred its colours

    @classmethod
    def of(cls, array: Any, name: str, **facts: Any) -> Self:
        try:
            values = np.asanyarray(array)
        except ValueError as error:
            raise InputError(f"{name} is not an array: {error}") from None
        if values.dtype.kind not in NUMERIC_KINDS:
            raise InputError(f"{name} holds {values.dtype}, not numbers")
        if np.ma.isMaskedArray(values):
            values = np.ma.filled(values.astype(np.result_type(values, float)), np.nan)
        return cls(name, values.shape, values.dtype, values.__getitem__, **facts)

    @classmethod
    def unreadable(cls, name: str, flaw: str) -> Self:
        return cls.of(np.nan, name, flaw=flaw)

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    def require_sound(self) -> None:
        if self.flaw:
            raise InputError(f"cannot read {self.name}: {self.flaw}")

    def read(self, box: Box | None = None) -> np.ndarray:
        """A part, in float64, with NaN where values are missing."""
        self.require_sound()
        values = np.asarray(self.fetch(whole(self.shape) if box is None else box))
        with np.errstate(invalid="ignore"):
            return real_part(values, self.name).astype(float, copy=False)

    def mapped(self, change: Callable[[np.ndarray], np.ndarray]) -> Self:
        return replace(self, fetch=lambda box: change(np.asarray(self.fetch(box))))

    def along(self, axis: int, cells: range) -> Self:
        """A run of cells along one axis, forwards or backwards."""

        def fetch(box: Box) -> np.ndarray:
            wanted = cells[box[axis]][:: cells.step]
            values = self.fetch((*box[:axis], slice(wanted.start, wanted.stop), *box[axis + 1 :]))
            return np.flip(values, axis) if cells.step < 0 else values

        return replace(self, shape=(*self.shape[:axis], len(cells), *self.shape[axis + 1 :]), fetch=fetch)

    def flipped(self, axis: int) -> Self:
        return self.along(axis, range(self.shape[axis])[::-1])

    def without(self, axis: int, reduce: Callable[[np.ndarray, int], np.ndarray] = np.squeeze) -> Self:
        """Less one axis, which `reduce` takes out of each part that is read."""

        def fetch(box: Box) -> np.ndarray:
            return reduce(self.fetch((*box[:axis], slice(0, self.shape[axis]), *box[axis:])), axis)

        shape, labels = self.shape[:axis] + self.shape[axis + 1 :], self.labels[:axis] + self.labels[axis + 1 :]
        return replace(self, shape=shape, labels=labels, fetch=fetch)

    def squeezed(self) -> Self:
        return self.without(self.shape.index(1)).squeezed() if 1 in self.shape else self

    def arranged(self, axes: Sequence[Any], wanted: Sequence[Any]) -> Self:
        """With its `axes` in the `wanted` order. Those that it lacks have length 1."""
        places = [wanted.index(axis) for axis in axes]
        order = np.argsort(places)

        def fetch(box: Box) -> np.ndarray:
            return np.transpose(self.fetch(tuple(box[place] for place in places)), order).reshape(extent(box))

        shape = tuple(self.shape[axes.index(axis)] if axis in axes else 1 for axis in wanted)
        return replace(self, shape=shape, fetch=fetch)

    def oriented(self, code: int) -> Self:
        """Upright, by the orientation of TIFF and EXIF, 1 to 8."""
        array, (y, x), order = self, map(self.labels.index, "yx"), list(range(len(self.shape)))
        if code in (5, 6, 7, 8):
            array = array.arranged(order, [{y: x, x: y}.get(axis, axis) for axis in order])
        array = array.flipped(x) if code in (2, 3, 6, 7) else array
        return array.flipped(y) if code in (3, 4, 7, 8) else array


def is_complex(values: np.ndarray, largest: float = 0) -> bool:
    """An imaginary part below a millionth of the largest value is rounding error."""
    return bool(np.nanmax(np.abs(values.imag), initial=0) > 1e-6 * np.nanmax(np.abs(values.real), initial=largest))


def real_part(values: np.ndarray, name: str, largest: float = 0) -> np.ndarray:
    if np.iscomplexobj(values) and is_complex(values, largest):
        raise InputError(f"{name} is complex: store its real and imaginary parts as two channels")
    return values.real


def joined(arrays: Sequence[StoredArray], axis: int) -> StoredArray:
    """Arrays of one shape, end to end."""
    first, each = arrays[0], arrays[0].shape[axis]

    def fetch(box: Box) -> np.ndarray:
        values, (start, stop) = np.empty(extent(box)), (box[axis].start, box[axis].stop)
        for origin in range(start - start % each, stop, each):
            low, high = max(start, origin), min(stop, origin + each)
            part = arrays[origin // each].read((*box[:axis], slice(low - origin, high - origin), *box[axis + 1 :]))
            values[(*[slice(None)] * axis, slice(low - start, high - start))] = part
        return values

    shape = (*first.shape[:axis], each * len(arrays), *first.shape[axis + 1 :])
    return replace(first, shape=shape, fetch=fetch) if len(arrays) > 1 else first
