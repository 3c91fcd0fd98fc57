"""Dataclasses, containers and arrays as one buffer, for MPI and for checkpoints. Nothing is pickled."""

import functools
from typing import Any

import msgspec
import numpy as np

ARRAY_CODE = 1
Rows = dict[str, np.ndarray]  # arrays that have a row for each item
Field = tuple[str, str, tuple[int, ...]]


def _encode(value: object) -> object:
    if isinstance(value, np.ndarray):
        cells = np.ascontiguousarray(value).reshape(-1).view(np.uint8).data
        return msgspec.msgpack.Ext(ARRAY_CODE, msgspec.msgpack.encode((value.dtype.str, value.shape, cells)))
    if isinstance(value, np.generic):
        return value.item()
    raise NotImplementedError(f"cannot pack a {type(value).__name__}")


def _decode_array(_code: int, data: memoryview) -> np.ndarray:
    dtype, shape, cells = msgspec.msgpack.decode(data, type=tuple[str, list[int], memoryview])
    return np.frombuffer(cells, dtype).reshape(shape).copy()


@functools.cache
def _decoder(kind: Any) -> "msgspec.msgpack.Decoder[Any]":
    return msgspec.msgpack.Decoder(kind, ext_hook=_decode_array)


def pack(value: object) -> bytes:
    return msgspec.msgpack.encode(value, enc_hook=_encode)


def unpack(data: bytes | bytearray | memoryview, kind: Any) -> Any:
    """The packed value, as the type `kind`. Its arrays, annotated as `np.ndarray`, come back in C order."""
    return _decoder(kind).decode(data)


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
