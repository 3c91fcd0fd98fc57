"""MATLAB's files before 7.3, which is HDF5. A variable is read whole: the format holds none above 2 GB."""

import math
import struct
import warnings
import zlib
from collections.abc import Iterator
from io import SEEK_CUR, BytesIO
from pathlib import Path
from typing import IO, Any

import numpy as np
from scipy.io import loadmat, whosmat

from hpcgcnn.io.arrays import NUMERIC_KINDS, StoredArray
from hpcgcnn.io.formats.access import BEST_DEFLATION, TRUNCATED, Kept

HEADER_BYTES, PEEKED_BYTES = 128, 1024
MATRIX, COMPRESSED = 14, 15  # types of the file's elements
KNOWN = {*range(1, 8), 9, 12, 13, MATRIX, 16, 17, 18}
NUMERIC_CLASSES, COMPLEX = range(6, 16), 0x800  # in a variable's flags
WORKSPACE = "__function_workspace__"  # SciPy's name for the bytes behind a file's objects
TYPES = {"logical": "bool", "single": "f4", "double": "f8"} | {
    f"{sign}int{bits}": f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)
}


def arrays_in(path: Path) -> dict[str, StoredArray]:
    all_flags, listed, found = _checked_flags(path), whosmat(path, appendmat=False), {}
    for (name, shape, kind), flags in zip(listed, all_flags, strict=True):
        if kind != "sparse" and not 0 <= math.prod(shape) <= BEST_DEFLATION * path.stat().st_size:
            raise ValueError(f"it is too small for the shape {shape} that {name} declares")
        if kind in TYPES and flags & 0xFF in NUMERIC_CLASSES and name != WORKSPACE:
            found[name] = _array(path, name, shape, np.result_type(TYPES[kind], "c8" if flags & COMPLEX else bool))
    if all(len(array.shape) < 2 for array in found.values()):  # a structure must be read to be listed
        for name in (name for name, shape, kind in listed if kind == "struct" and math.prod(shape) == 1):
            for key, values in _fields(name, _load(path, name)):
                found[key] = StoredArray.of(values, f"{key} in {path}")
    return found


def _checked_flags(path: Path) -> list[int]:
    """Those of each variable.

    SciPy takes a file that ends early for one with fewer variables, and crashes on an element of the wrong type.
    """
    size, place, found = path.stat().st_size, HEADER_BYTES, []
    with path.open("rb") as file:
        tag = struct.Struct("<2I" if file.read(HEADER_BYTES).endswith(b"IM") else ">2I")
        while place < size:
            file.seek(place)
            kind, length = tag.unpack(file.read(tag.size))
            if (place := place + tag.size + length) > size:
                break
            variable: IO[bytes] = file
            end = place
            if kind == COMPRESSED:
                start = zlib.decompressobj().decompress(file.read(min(length, PEEKED_BYTES)), PEEKED_BYTES)[tag.size :]
                variable, end = BytesIO(start), len(start)
            found.append(flags := tag.unpack(variable.read(2 * tag.size)[tag.size :])[0])
            count = _count_elements(variable, end, tag)  # its shape, its name, and its real and imaginary parts
            if kind != COMPRESSED and flags & 0xFF in NUMERIC_CLASSES and count < 3 + bool(flags & COMPLEX):
                raise ValueError("it is damaged")
    if place != size:
        raise ValueError(f"{TRUNCATED} or damaged")
    return found


def _count_elements(file: IO[bytes], end: int, tag: struct.Struct) -> int:
    count = 0
    while file.tell() + tag.size <= end:
        kind, length = tag.unpack(file.read(tag.size))
        if (kind or length) and kind & 0xFFFF not in KNOWN:
            raise ValueError("it is damaged")
        is_small = kind >> 16  # its values are inside the tag
        file.seek(0 if is_small or kind == MATRIX else length + -length % tag.size, SEEK_CUR)
        count += 1
    return count


def _load(path: Path, name: str) -> Any:
    with warnings.catch_warnings(action="ignore"):
        return loadmat(path, appendmat=False, variable_names=[name], simplify_cells=True)[name]


def _array(path: Path, name: str, stored_shape: tuple[int, ...], dtype: np.dtype[Any]) -> StoredArray:
    shape = tuple(size for size in stored_shape if size != 1)
    values = Kept(lambda _: np.reshape(_load(path, name), shape), math.prod(shape) * dtype.itemsize)
    return StoredArray(f"{name} in {path}", shape, dtype, lambda box: values()[box])


def _fields(name: str, value: Any) -> Iterator[tuple[str, np.ndarray]]:
    if isinstance(value, dict):
        for key, member in value.items():
            yield from _fields(f"{name}/{key}", member)
    elif isinstance(value, np.ndarray) and value.dtype.kind in NUMERIC_KINDS:
        yield name, value
