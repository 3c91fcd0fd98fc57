"""An array in a user's file or in memory, read a part at a time and unpacked as the CF conventions say."""

from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np

from hpcgcnn.boxes import Box, whole
from hpcgcnn.errors import InputError
from hpcgcnn.io.labels import Coordinate

NUMERIC_KINDS = "biufc"
IMAGINARY_SHARE = 1e-6  # up to this share of the largest value, an imaginary part is rounding error
FILLS, PACKING = ("_FillValue", "missing_value"), ("scale_factor", "add_offset")
LIMITS = ("valid_range", "valid_min", "valid_max")
DESCRIPTIONS = ("units", "long_name", "standard_name", "calendar", "axis", "positive")
REFERENCES = ("coordinates", "bounds", "climatology", "ancillary_variables", "cell_measures", "grid_mapping")
TEXTS = frozenset((*DESCRIPTIONS, *REFERENCES, "flag_meanings", "_Unsigned"))
NUMBERS = frozenset((*FILLS, *PACKING, *LIMITS))
NETCDF_FILL = 9.969209968386869e36  # what netCDF leaves in floating-point cells that were never written


def text_of(value: Any) -> str:
    first = value if isinstance(value, str | bytes) else next(iter(np.ravel(value)), "")
    encoded = first if isinstance(first, bytes) else str(first).encode(errors="replace")
    return encoded.decode(errors="replace").replace("\0", "").strip()


def cf_attributes(stored: Mapping[str, Any]) -> dict[str, Any]:
    """The attributes that matter here, each as a text or as a vector of numbers."""
    attributes: dict[str, Any] = {}
    for key in stored:
        if key in TEXTS:
            attributes[key] = text_of(stored[key])
        elif key in NUMBERS:
            with suppress(ValueError, TypeError):  # such as missing_value = "none"
                numbers = np.ravel(stored[key])
                if numbers.size:
                    attributes[key] = numbers if numbers.dtype.kind in "iuf" else numbers.astype(float)
    return attributes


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
    dtype: np.dtype[Any]
    fetch: Callable[[Box], Any]
    labels: tuple[str, ...] = ()  # the file's names for the axes
    attributes: dict[str, Any] = field(default_factory=dict)
    coordinates: dict[str, Coordinate] = field(default_factory=dict)  # by letter, where they are not arrays too
    flaw: str = ""  # why it cannot be read, which matters only if it is wanted
    is_sequential: bool = False  # whether reaching a frame means decoding those before it
    is_lossy: bool = False  # whether compression has blurred its colours

    @classmethod
    def of(cls, array: Any, name: str) -> Self:
        try:
            values = np.asanyarray(array)
        except ValueError as error:
            raise InputError(f"{name} is not an array: {error}") from None
        if values.dtype.kind not in NUMERIC_KINDS:
            raise InputError(f"{name} holds {values.dtype}, not numbers")
        return cls(name, values.shape, values.dtype, values.__getitem__)

    @classmethod
    def unreadable(cls, name: str, flaw: str) -> Self:
        return replace(cls.of(np.nan, name), flaw=flaw)

    def require_sound(self) -> None:
        if self.flaw:
            raise InputError(f"cannot read {self.name}: {self.flaw}")

    def without(self, axis: int, reduce: Callable[[np.ndarray, int], np.ndarray] = np.squeeze) -> Self:
        """Less one axis, which `reduce` takes out of each part that is read."""

        def fetch(box: Box) -> np.ndarray:
            return reduce(self.fetch((*box[:axis], slice(0, self.shape[axis]), *box[axis:])), axis)

        shape, labels = self.shape[:axis] + self.shape[axis + 1 :], self.labels[:axis] + self.labels[axis + 1 :]
        return replace(self, shape=shape, labels=labels, fetch=fetch)

    def flipped(self, axis: int) -> Self:
        def fetch(box: Box) -> np.ndarray:
            mirrored = slice(self.shape[axis] - box[axis].stop, self.shape[axis] - box[axis].start)
            return np.flip(self.fetch((*box[:axis], mirrored, *box[axis + 1 :])), axis)

        return replace(self, fetch=fetch)

    def read(self, box: Box | None = None) -> np.ndarray:
        """A part, in float64, with NaN where values are missing."""
        with np.errstate(invalid="ignore"):
            return self.unpacked(box).astype(float, copy=False)

    def unpacked(self, box: Box | None) -> np.ndarray:
        """The same values, in their stored type if that can hold them."""
        self.require_sound()
        stored, attributes = np.asanyarray(self.fetch(whole(self.shape) if box is None else box)), self.attributes
        if np.iscomplexobj(stored):
            if np.abs(stored.imag).max(initial=0) > IMAGINARY_SHARE * np.abs(stored.real).max(initial=0):
                raise InputError(f"{self.name} is complex: store its real and imaginary parts as two channels")
            stored = stored.real
        if attributes.get("_Unsigned") == "true" and stored.dtype.kind == "i":
            stored = stored.view(stored.dtype.str.replace("i", "u"))
        if attributes.keys().isdisjoint(NUMBERS) and not np.ma.isMaskedArray(stored):
            return np.asarray(stored)
        with np.errstate(invalid="ignore", over="ignore"):
            values = np.ma.filled(stored.astype(float, copy=False), np.nan)
            if not attributes.keys().isdisjoint(PACKING):
                scale, offset = attributes.get("scale_factor", [1.0])[0], attributes.get("add_offset", [0.0])[0]
                values = np.multiply(values, scale, out=None if stored.dtype.kind == "f" else values)
                values += offset
            for missing in self._missing(stored, values):
                values = np.where(missing, np.nan, values) if missing.any() else values
        return values

    def _missing(self, stored: np.ndarray, values: np.ndarray) -> list[np.ndarray]:
        def as_stored(numbers: np.ndarray) -> np.ndarray:
            is_reread = stored.dtype.kind == "u" and "_Unsigned" in self.attributes
            return numbers.astype(stored.dtype) if stored.dtype.kind == "f" or is_reread else numbers

        given = self.attributes
        masks = [stored == fill for key in FILLS if key in given for fill in as_stored(given[key]) if fill == fill]
        for key in given.keys() & LIMITS:
            # Limits are packed like the values, but many files give them unpacked, and so in floating point.
            is_unpacked = given[key].dtype.kind == "f" and stored.dtype.kind != "f"
            compared, limits = (values, given[key]) if is_unpacked else (stored, as_stored(given[key]))
            masks += [compared < limits[0]] if key != "valid_max" else []
            masks += [compared > limits[-1]] if key != "valid_min" else []
        return masks
