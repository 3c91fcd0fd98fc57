"""NumPy's .npz. A small member is read whole; a large one is mapped or, if it is compressed, streamed."""

import math
import struct
import zipfile
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import replace
from functools import lru_cache, partial
from pathlib import Path
from typing import IO

import numpy as np

from hpcgcnn.boxes import Box
from hpcgcnn.io.arrays import NUMERIC_KINDS, StoredArray
from hpcgcnn.io.dates import counted
from hpcgcnn.io.formats.access import BEST_DEFLATION, TRUNCATED, Kept, Layout
from hpcgcnn.io.formats.npy import OBJECTS, layout_in

WHOLE_BYTES = 2**26
BLOCK_BYTES, RECENT_BLOCKS = 2**20, 64  # that stay inflated, since any step back means inflating from the start
LOCAL_HEADER = struct.Struct("<26xHH")  # ends with the lengths of the two fields that come before a member's bytes


def arrays_in(path: Path) -> dict[str, StoredArray]:
    if not zipfile.is_zipfile(path):
        raise ValueError(TRUNCATED)
    found = {}
    with zipfile.ZipFile(path) as archive:
        for member in (member for member in archive.infolist() if member.filename.endswith(".npy")):
            with archive.open(member) as file:
                layout, offset = layout_in(file), file.tell()
            name = member.filename.removesuffix(".npy")
            if array := _array(path, member, layout, offset, f"{name} in {path}"):
                found[name] = array
    return found


def _array(path: Path, member: zipfile.ZipInfo, layout: Layout, offset: int, name: str) -> StoredArray | None:
    if layout.dtype.hasobject:
        return StoredArray.unreadable(name, OBJECTS)
    deflation = BEST_DEFLATION if member.compress_type else 1
    if offset + layout.bytes > min(member.file_size, deflation * path.stat().st_size):
        raise ValueError(f"it is too small for the shape {layout.shape} that {member.filename} declares")
    array = StoredArray(name, layout.shape, layout.dtype, _reader(path, member, layout, offset))
    if layout.dtype.kind in "mM" and len(layout.shape) == 1 and 0 < layout.bytes <= WHOLE_BYTES:
        seconds, attributes = counted(array.fetch((slice(None),)))
        return replace(StoredArray.of(seconds, name), attributes=attributes)
    return array if layout.dtype.kind in NUMERIC_KINDS else None


def _reader(path: Path, member: zipfile.ZipInfo, layout: Layout, offset: int) -> Callable[[Box], np.ndarray]:
    def opened(stack: ExitStack) -> IO[bytes]:
        return stack.enter_context(stack.enter_context(zipfile.ZipFile(path)).open(member))

    def loaded(_: ExitStack) -> np.ndarray:
        with ExitStack() as stack:
            return np.lib.format.read_array(opened(stack))

    if layout.bytes <= WHOLE_BYTES:
        values = Kept(loaded, layout.bytes)
        return lambda box: values()[box]
    if member.compress_type == zipfile.ZIP_STORED:
        with path.open("rb") as file:
            file.seek(member.header_offset)
            header = LOCAL_HEADER.size + sum(LOCAL_HEADER.unpack(file.read(LOCAL_HEADER.size)))
        return layout.mapped(path, member.header_offset + header + offset)
    blocks = Kept(lambda stack: lru_cache(RECENT_BLOCKS)(partial(_block, opened(stack))), RECENT_BLOCKS * BLOCK_BYTES)

    def window(start: int, size: int) -> memoryview:
        first, skipped = divmod(offset + start, BLOCK_BYTES)
        numbers = range(first, first + math.ceil((skipped + size) / BLOCK_BYTES))
        return memoryview(b"".join(map(blocks(), numbers)))[skipped : skipped + size]

    return lambda box: layout.gather(window, box)


def _block(stream: IO[bytes], number: int) -> bytes:
    stream.seek(number * BLOCK_BYTES)
    return stream.read(BLOCK_BYTES)
