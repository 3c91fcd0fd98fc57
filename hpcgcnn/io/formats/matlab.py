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
TYPES = {"logical": "bool", "single": "f4", "double": "f8"} | {
    f"{sign}int{bits}": f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)
}


def arrays_in(path: Path) -> dict[str, StoredArray]:
    _require_whole(path)
    listed = whosmat(path, appendmat=False)
    for name, shape, kind in listed:
        if kind != "sparse" and not 0 <= math.prod(shape) <= BEST_DEFLATION * path.stat().st_size:
            raise ValueError(f"it is too small for the shape {shape} that {name} declares")
    found = {name: _array(path, name, shape, np.dtype(TYPES[kind])) for name, shape, kind in listed if kind in TYPES}
    if all(len(array.shape) < 2 for array in found.values()):  # a structure must be read to be listed
        for name in (name for name, shape, kind in listed if kind == "struct" and math.prod(shape) == 1):
            found |= {
                key: StoredArray.of(values, f"{key} in {path}") for key, values in _fields(name, _load(path, name))
            }
    return found


def _require_whole(path: Path) -> None:
    """SciPy takes a file that ends early for one with fewer variables, and crashes on an element of the wrong type."""
    size, place = path.stat().st_size, HEADER_BYTES
    with path.open("rb") as file:
        tag = struct.Struct("<2I" if file.read(HEADER_BYTES).endswith(b"IM") else ">2I")
        while place + tag.size <= size:
            file.seek(place)
            kind, length = tag.unpack(file.read(tag.size))
            place += tag.size + length
            if kind == COMPRESSED:
                start = zlib.decompressobj().decompress(file.read(min(length, PEEKED_BYTES)), PEEKED_BYTES)
                _count_elements(BytesIO(start), len(start), tag)
            elif place <= size:
                flags = tag.unpack(file.read(2 * tag.size)[tag.size :])[0]
                count = _count_elements(file, place, tag)  # its shape, its name, and its real and imaginary parts
                if flags & 0xFF in NUMERIC_CLASSES and count < 3 + bool(flags & COMPLEX):
                    raise ValueError("it is damaged")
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
