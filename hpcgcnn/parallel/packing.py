"""Dataclasses, containers and arrays as one buffer, for MPI and for checkpoints. Nothing is pickled."""

import functools
import struct
from typing import Any

import msgspec
import numpy as np

ARRAY_CODE, APPENDED_CODE = 1, 2
# MessagePack holds nothing of 4 GiB, so such an array's cells are appended to it. The buffer then begins with a mark,
# which is the one byte that MessagePack never uses, and the MessagePack's length.
MOST_INLINE_BYTES = 2**32 - 2**10
APPENDIX_MARK, APPENDIX_HEADER = 0xC1, struct.Struct("<BQ")
NO_APPENDIX = memoryview(b"")
Rows = dict[str, np.ndarray]  # arrays that have a row for each item
Field = tuple[str, str, tuple[int, ...]]


def bytes_of(array: np.ndarray) -> np.ndarray:
    """A view of the bytes of an array in C order, or a copy of another's."""
    return np.ascontiguousarray(array).reshape(-1).view(np.uint8)


def _encode(appendix: list[memoryview], value: object) -> object:
    if isinstance(value, np.ndarray):
        cells = bytes_of(value).data
        if len(cells) <= MOST_INLINE_BYTES:
            return msgspec.msgpack.Ext(ARRAY_CODE, msgspec.msgpack.encode((value.dtype.str, value.shape, cells)))
        start = sum(map(len, appendix))
        appendix.append(cells)
        place = start, start + len(cells)
        return msgspec.msgpack.Ext(APPENDED_CODE, msgspec.msgpack.encode((value.dtype.str, value.shape, place)))
    if isinstance(value, np.generic):
        return value.item()
    raise NotImplementedError(f"cannot pack a {type(value).__name__}")


def _decode_array(code: int, data: memoryview, appendix: memoryview = NO_APPENDIX) -> np.ndarray:
    if code == ARRAY_CODE:
        dtype, shape, cells = msgspec.msgpack.decode(data, type=tuple[str, list[int], memoryview])
    else:
        dtype, shape, (start, stop) = msgspec.msgpack.decode(data)
        cells = appendix[start:stop]
    return np.frombuffer(cells, dtype).reshape(shape).copy()


@functools.cache
def _decoder(kind: Any) -> "msgspec.msgpack.Decoder[Any]":
    return msgspec.msgpack.Decoder(kind, ext_hook=_decode_array)


def pack(value: object) -> bytes:
    """Only arrays may be of any size: put large bytes in one. Results hold digests of this, so it must not change."""
    appendix: list[memoryview] = []
    packed = msgspec.msgpack.encode(value, enc_hook=functools.partial(_encode, appendix))
    return b"".join([APPENDIX_HEADER.pack(APPENDIX_MARK, len(packed)), packed, *appendix]) if appendix else packed


def unpack(data: bytes | bytearray | memoryview, kind: Any) -> Any:
    """The packed value, as the type `kind`. Its arrays, annotated as `np.ndarray`, come back in C order."""
    if not data or data[0] != APPENDIX_MARK:
        return _decoder(kind).decode(data)
    length, rest = APPENDIX_HEADER.unpack_from(data)[1], memoryview(data)[APPENDIX_HEADER.size :]
    decode_array = functools.partial(_decode_array, appendix=rest[length:])
    return msgspec.msgpack.decode(rest[:length], type=kind, ext_hook=decode_array)


def fields_of(rows: Rows) -> list[Field]:
    return [(name, array.dtype.str, array.shape[1:]) for name, array in rows.items()]


def as_records(rows: Rows) -> np.ndarray:
    """One record for each item, so that MPI can deal them out with no loop over the ranks."""
    records = np.empty(len(next(iter(rows.values()))), fields_of(rows))
    for name, array in rows.items():
        records[name] = array
    return records


def as_rows(records: np.ndarray) -> Rows:
    return {name: records[name].copy() for name in records.dtype.names or ()}
