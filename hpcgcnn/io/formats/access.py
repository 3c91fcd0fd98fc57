"""Two ways to read a box of an array in bounded memory: through windows on its bytes, and frame by frame."""

import itertools
import math
import mmap
import weakref
from collections import deque
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any, ClassVar, Generic, TypeVar

import numpy as np

from hpcgcnn.boxes import Box, cut, extent

WINDOW_BYTES = 2**24
MOST_DECODED_BYTES = 2**31  # of what can only be decoded whole: a picture, a page, a chunk
FEWEST_KEPT, MOST_KEPT, KEPT_BYTES = 4, 32, 2**27
RECENT_FRAMES = 4  # that stay decoded, since a short step back may mean decoding from the start
BEST_DEFLATION = 1100  # zlib compresses nothing further
TRUNCATED = "it is truncated"

Opened = TypeVar("Opened")
Decode = Callable[[int], np.ndarray]


def require_decodable(shape: tuple[int, ...], dtype: np.dtype[Any], piece: str) -> None:
    if math.prod(shape) * dtype.itemsize > MOST_DECODED_BYTES:
        raise ValueError(f"it declares {piece} of shape {shape}, and the limit is {MOST_DECODED_BYTES >> 30} GiB")


class Kept(Generic[Opened]):
    """What is costly to open or to decode, and takes `size` bytes. A folder may have thousands, so few are kept."""

    _latest: ClassVar[deque[tuple[weakref.ref["Kept[Any]"], int]]] = deque()

    def __init__(self, open_it: Callable[[ExitStack], Opened], size: int = 0) -> None:
        self._open_it, self._size = open_it, size
        self._opened: Opened | None = None

    def __call__(self) -> Opened:
        if self._opened is None:
            self._make_room()
            stack = ExitStack()
            self._close = weakref.finalize(self, stack.close)
            self._opened = self._open_it(stack)
            self._latest.append((weakref.ref(self), self._size))
        return self._opened

    def _make_room(self) -> None:
        latest = self._latest
        while len(latest) >= (FEWEST_KEPT if sum(size for _, size in latest) > KEPT_BYTES else MOST_KEPT):
            if oldest := latest.popleft()[0]():
                oldest._opened = None
                oldest._close()


@dataclass(frozen=True)
class Layout:
    """An array whose values lie one after another."""

    shape: tuple[int, ...]
    dtype: np.dtype[Any]
    is_fortran: bool = False

    @property
    def bytes(self) -> int:
        return math.prod(self.shape) * self.dtype.itemsize

    def gather(self, window: Callable[[int, int], Any], box: Box) -> np.ndarray:
        """`window(start, size)` gives a run of the array's bytes. It is asked for short runs, in rising order."""
        if self.is_fortran:
            return Layout(self.shape[::-1], self.dtype).gather(window, box[::-1]).T
        shape, box = (1, *self.shape), (slice(0, 1), *box)
        strides = [math.prod(shape[axis + 1 :]) * self.dtype.itemsize for axis in range(len(shape))]
        axis = next(axis for axis, stride in enumerate(strides) if stride <= WINDOW_BYTES)
        values, outer, inner = np.empty(extent(box), self.dtype), box[: axis + 1], box[axis + 1 :]
        for piece in cut(outer, [*[1] * axis, WINDOW_BYTES // strides[axis]]):
            start = sum(along.start * stride for along, stride in zip(piece, strides, strict=False))
            run = np.frombuffer(window(start, extent(piece)[-1] * strides[axis]), self.dtype)
            target = tuple(slice(p.start - q.start, p.stop - q.start) for p, q in zip(piece, outer, strict=True))
            values[target] = run.reshape(-1, *shape[axis + 1 :])[:, *inner]
        return values[0, ...]

    def mapped(self, path: Path, offset: int) -> Callable[[Box], np.ndarray]:
        """Reads it from a file. Each window is mapped anew, so that the pages already read do not stay in memory."""
        if offset + self.bytes > path.stat().st_size:
            raise ValueError(f"{TRUNCATED}, or its shape {self.shape} is wrong")

        def fetch(box: Box) -> np.ndarray:
            with path.open("rb") as file:

                def window(start: int, size: int) -> Any:
                    first = (offset + start) // mmap.ALLOCATIONGRANULARITY * mmap.ALLOCATIONGRANULARITY
                    pages = mmap.mmap(file.fileno(), offset + start + size - first, prot=mmap.PROT_READ, offset=first)
                    return memoryview(pages)[-size:]

                return self.gather(window, box)

        return fetch


def framewise(
    open_it: Callable[[ExitStack], Decode], counts: tuple[int, ...], frame: tuple[int, ...], dtype: np.dtype[Any]
) -> Callable[[Box], np.ndarray]:
    """Reads an array of shape (*counts, *frame). What `open_it` returns decodes a frame, given its number."""
    require_decodable(frame, dtype, "a frame")
    size = math.prod(frame) * dtype.itemsize
    recent = min(RECENT_FRAMES, math.prod(counts)) if size < WINDOW_BYTES else 1
    decoder = Kept(lambda stack: lru_cache(recent)(open_it(stack)), (1 + recent) * size)
    strides = [math.prod(counts[axis + 1 :]) for axis in range(len(counts))]

    def decoded(number: int) -> np.ndarray:
        if (values := decoder()(number)).shape != frame:
            raise ValueError(f"its frame {number} has shape {values.shape}, but the first has {frame}")
        return values

    def fetch(box: Box) -> np.ndarray:
        outer, inner = box[: len(counts)], box[len(counts) :]
        offsets = [range(a.start * stride, a.stop * stride, stride) for a, stride in zip(outer, strides, strict=True)]
        numbers = list(map(sum, itertools.product(*offsets)))
        if len(numbers) == 1:
            return decoded(numbers[0])[inner].reshape(extent(box))
        values = np.empty((len(numbers), *extent(inner)), dtype)
        for row, number in enumerate(numbers):
            values[row] = decoded(number)[inner]
        return values.reshape(extent(box))

    return fetch
