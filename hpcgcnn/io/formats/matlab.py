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
from hpcgcnn.io.formats.hdf5 import MATLAB_OBJECT

HEADER_BYTES, PEEKED_BYTES = 128, 1024
MATRIX, COMPRESSED = 14, 15  # types of the file's elements
KNOWN = {*range(1, 8), 9, 12, 13, MATRIX, 16, 17, 18}
NUMERIC_CLASSES, OPAQUE, COMPLEX = range(6, 16), 17, 0x800  # in a variable's flags
WORKSPACE = "__function_workspace__"  # SciPy's name for the bytes behind a file's objects
TYPES = {"logical": "bool", "single": "f4", "double": "f8"}


def arrays_in(path: Path) -> dict[str, StoredArray]:
    found = {}
    for flags, start in list(_variables(path)):
        if flags & 0xFF == OPAQUE:  # it has no shape, on which SciPy's listing fails
            found["object"] = StoredArray.unreadable(f"a variable in {path}", MATLAB_OBJECT)
            continue
        name, shape, kind = whosmat(BytesIO(start))[0]
        if kind != "sparse" and not 0 <= math.prod(shape) <= BEST_DEFLATION * path.stat().st_size:
            raise ValueError(f"it is too small for the shape {shape} that {name} declares")
        if flags & 0xFF in NUMERIC_CLASSES and name != WORKSPACE:
            dtype = np.result_type(TYPES.get(kind, kind), "c8" if flags & COMPLEX else bool)
            found[name] = _array(path, name, shape, dtype)
        elif kind in ("struct", "cell"):  # which must be read to be listed
            found |= {
                key: StoredArray.of(values, f"{key} in {path}") for key, values in _parts(name, _load(path, name))
            }
    return found


def _variables(path: Path) -> Iterator[tuple[int, bytes]]:
    """The flags of each, and a file that holds its beginning.

    SciPy takes a file that ends early for one with fewer variables, and crashes on an element of the wrong type.
    """
    size, place = path.stat().st_size, HEADER_BYTES
    with path.open("rb") as file:
        header = file.read(HEADER_BYTES)
        tag = struct.Struct("<2I" if header.endswith(b"IM") else ">2I")
        while place < size:
            file.seek(place)
            kind, length = tag.unpack(file.read(tag.size))
            start = file.read(min(length, PEEKED_BYTES))
            file.seek(place + tag.size)
            if (place := place + tag.size + length) > size:
                break
            variable: IO[bytes] = file
            if kind == COMPRESSED:
                start = zlib.decompressobj().decompress(start, PEEKED_BYTES)[tag.size :]
                variable = BytesIO(start)
            flags = tag.unpack(variable.read(2 * tag.size)[tag.size :])[0]
            count = _count_elements(variable, len(start) if kind == COMPRESSED else place, tag)
            # A matrix has its shape, its name, and its real and imaginary parts.
            if kind != COMPRESSED and flags & 0xFF in NUMERIC_CLASSES and count < 3 + bool(flags & COMPLEX):
                raise ValueError("it is damaged")
            yield flags, header + tag.pack(MATRIX, len(start)) + start
    if place != size:
        raise ValueError(f"{TRUNCATED} or damaged")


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
        return loadmat(path, appendmat=False, variable_names=[name])[name]


def _array(path: Path, name: str, stored_shape: tuple[int, ...], dtype: np.dtype[Any]) -> StoredArray:
    shape = tuple(size for size in stored_shape if size != 1)
    values = Kept(lambda _: np.reshape(_load(path, name), shape), math.prod(shape) * dtype.itemsize)
    return StoredArray(f"{name} in {path}", shape, dtype, lambda box: values()[box])


def _parts(name: str, value: Any) -> Iterator[tuple[str, np.ndarray]]:
    """The arrays in a structure, by their fields, and in a cell array, by their numbers."""
    if type(value) is not np.ndarray or not value.size:
        return
    if value.dtype.kind in NUMERIC_KINDS:
        yield name, value.squeeze()
    elif value.dtype.hasobject:
        for number, member in enumerate(value.ravel("F"), 1):
            own = name if value.dtype.names and value.size == 1 else f"{name}/{number}"
            for key in value.dtype.names or [""]:
                yield from _parts(f"{own}/{key}", member[key]) if key else _parts(own, member)
