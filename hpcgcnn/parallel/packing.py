"""Dataclasses, containers and arrays as one buffer, for MPI and for checkpoints. Nothing is pickled."""

from typing import Any

import msgspec
import numpy as np

ARRAY_CODE = 1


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


def pack(value: object) -> bytes:
    return msgspec.msgpack.encode(value, enc_hook=_encode)


def unpack(data: bytes | bytearray | memoryview, kind: Any) -> Any:
    """The packed value, as the type `kind`. Its arrays, annotated as `np.ndarray`, come back in C order."""
    return msgspec.msgpack.decode(data, type=kind, ext_hook=_decode_array)
