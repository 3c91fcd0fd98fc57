"""NumPy's .npy and .npz."""

import struct
import zipfile
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path
from typing import IO

import numpy as np

from hpcgcnn.boxes import Box, whole
from hpcgcnn.errors import InputError
from hpcgcnn.io.arrays import NUMERIC_KINDS, StoredArray
from hpcgcnn.io.dates import counted
from hpcgcnn.io.formats.access import BEST_DEFLATION, TRUNCATED, Kept, Layout

OBJECTS = "it holds Python objects, which are never unpickled. Save one array of numbers"
WHOLE_BYTES = 2**26  # a smaller member is read whole, which checks its CRC
LOCAL_HEADER = struct.Struct("<26xHH")  # ends with the lengths of the two fields that come before a member's bytes


def layout_in(file: IO[bytes]) -> Layout:
    """Reads the header, and leaves the file at the first value."""
    try:
        is_first_version = np.lib.format.read_magic(file) == (1, 0)
        read = np.lib.format.read_array_header_1_0 if is_first_version else np.lib.format.read_array_header_2_0
        shape, is_fortran, dtype = read(file)
    except ValueError as error:
        raise ValueError(TRUNCATED if "EOF" in str(error) else "its header is damaged") from None
    if min(shape, default=0) < 0:
        raise ValueError(f"it declares the shape {shape}")
    return Layout(shape, dtype, is_fortran)


def arrays_in(path: Path) -> dict[str, StoredArray]:
    with path.open("rb") as file:
        layout, offset = layout_in(file), file.tell()
    if layout.dtype.hasobject:
        raise ValueError(OBJECTS)
    if layout.dtype.kind not in NUMERIC_KINDS:
        raise InputError(f"{path} holds {layout.dtype}, not numbers")
    return {"": StoredArray(str(path), layout.shape, layout.dtype, layout.mapped(path, offset))}


def arrays_in_npz(path: Path) -> dict[str, StoredArray]:
    found = {}
    with zipfile.ZipFile(path) as archive:
        for member in (member for member in archive.infolist() if member.filename.endswith(".npy")):
            with archive.open(member) as file:
                layout, offset = layout_in(file), file.tell()
            key, room = member.filename[:-4], (BEST_DEFLATION if member.compress_type else 1) * path.stat().st_size
            name = f"{key} in {path}"
            if layout.dtype.hasobject:
                found[key] = StoredArray.unreadable(name, OBJECTS)
            elif offset + layout.bytes > min(member.file_size, room):
                raise ValueError(f"it is too small for the shape {layout.shape} that {member.filename} declares")
            elif layout.dtype.kind in NUMERIC_KINDS:
                found[key] = StoredArray(name, layout.shape, layout.dtype, _member(path, member, layout, offset))
            elif layout.dtype.kind in "mM" and len(layout.shape) < 2 and 0 < layout.bytes <= WHOLE_BYTES:
                counts = counted(_member(path, member, layout, offset)(whole(layout.shape)))
                found |= {key: StoredArray.of(counts[0], name, attributes=counts[1])} if counts else {}
    return found


def _member(path: Path, member: zipfile.ZipInfo, layout: Layout, offset: int) -> Callable[[Box], np.ndarray]:
    def opened(stack: ExitStack) -> IO[bytes]:
        return stack.enter_context(stack.enter_context(zipfile.ZipFile(path)).open(member))

    if layout.bytes <= WHOLE_BYTES:
        values = Kept(lambda stack: np.lib.format.read_array(opened(stack)), layout.bytes)
        return lambda box: values()[box]
    if member.compress_type == zipfile.ZIP_STORED:
        with path.open("rb") as file:
            file.seek(member.header_offset)
            header = LOCAL_HEADER.size + sum(LOCAL_HEADER.unpack(file.read(LOCAL_HEADER.size)))
        return layout.mapped(path, member.header_offset + header + offset)
    stream = Kept(opened)

    def window(start: int, size: int) -> bytes:
        stream().seek(offset + start)
        return stream().read(size)

    return lambda box: layout.gather(window, box)
