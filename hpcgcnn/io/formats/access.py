"""Two ways to read a box of an array in bounded memory: through windows on its bytes, and frame by frame."""

import importlib
import math
import weakref
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any, ClassVar, Generic, TypeVar

import numpy as np

from hpcgcnn.boxes import Box, cells_in, cut, extent, slab_shape
from hpcgcnn.errors import InputError

WINDOW_BYTES = 2**24
MOST_DECODED_BYTES = 2**31  # of what can only be decoded whole: a picture, a page, a chunk
FEWEST_KEPT, MOST_KEPT, KEPT_BYTES = 4, 32, 2**27
RECENT_FRAMES = 4  # that stay decoded, since a short step back may mean decoding from the start
BEST_DEFLATION = 1100  # zlib compresses nothing further
TRUNCATED = "it is truncated"

Opened = TypeVar("Opened")
Decode = Callable[[int], np.ndarray]


def extra(library: str, name: str, path: Path) -> Any:
    try:
        return importlib.import_module(library)
    except ImportError:
        raise InputError(f'{path} needs {library}, which is an extra: pip install "hpcgcnn[{name}]"') from None


def require_decodable(shape: tuple[int, ...], dtype: np.dtype[Any], piece: str) -> None:
    if math.prod(shape) * dtype.itemsize > MOST_DECODED_BYTES:
        raise ValueError(f"it declares {piece} of shape {shape}, and the limit is {MOST_DECODED_BYTES >> 30} GiB")


class Kept(Generic[Opened]):
    """What is costly to open or to decode, and takes `size` bytes. A folder may have thousands, so few are kept."""

    _sizes: ClassVar[weakref.WeakKeyDictionary["Kept[Any]", int]] = weakref.WeakKeyDictionary()  # oldest first

    def __init__(self, open_it: Callable[[ExitStack], Opened], size: int = 0) -> None:
        self._open_it, self._size = open_it, size

    def __call__(self) -> Opened:
        sizes = self._sizes
        if sizes.pop(self, None) is None:
            while len(sizes) >= (FEWEST_KEPT if sum(sizes.values()) > KEPT_BYTES else MOST_KEPT):
                oldest = next(iter(sizes))
                del sizes[oldest], oldest._opened
                oldest._close()
            stack = ExitStack()
            self._close: Callable[[], object] = weakref.finalize(self, stack.close)
            self._opened: Opened = self._open_it(stack)
        sizes[self] = self._size
        return self._opened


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
        values, item = np.empty((1, *extent(box)), self.dtype), self.dtype.itemsize
        strides = np.array([math.prod(self.shape[axis + 1 :]) * item for axis in range(len(box))], int)
        for piece in cut(box, slab_shape(self.shape, WINDOW_BYTES // item)):
            start, size = strides @ [along.start for along in piece], strides @ np.subtract(extent(piece), 1) + item
            run = window(int(start), int(size))
            cells_in(values, piece, box)[...] = np.ndarray(extent(piece), self.dtype, run, strides=tuple(strides))
        return values[0, ...]

    def mapped(self, path: Path, offset: int) -> Callable[[Box], np.ndarray]:
        """Reads it from a file. Each window is mapped anew, so that the pages already read do not stay in memory."""
        if offset + self.bytes > path.stat().st_size:
            raise ValueError(f"{TRUNCATED}, or its shape {self.shape} is wrong")
        return lambda box: self.gather(lambda start, size: np.memmap(path, "u1", "r", offset + start, size), box)


def framewise(
    open_it: Callable[[ExitStack], Decode], counts: tuple[int, ...], frame: tuple[int, ...], dtype: np.dtype[Any]
) -> Callable[[Box], np.ndarray]:
    """Reads an array of shape (*counts, *frame). What `open_it` returns decodes a frame, given its number."""
    require_decodable(frame, dtype, "a frame")
    size = math.prod(frame) * dtype.itemsize
    recent = min(RECENT_FRAMES, math.prod(counts)) if size < WINDOW_BYTES else 1
    decoder = Kept(lambda stack: lru_cache(recent)(open_it(stack)), (1 + recent) * size)

    def fetch(box: Box) -> np.ndarray:
        values, numbers = np.empty(extent(box), dtype), np.arange(math.prod(counts)).reshape(counts)
        for place, number in np.ndenumerate(numbers[box[: len(counts)]]):
            if (decoded := decoder()(int(number))).shape != frame:
                raise ValueError(f"its frame {number} has shape {decoded.shape}, but the first has {frame}")
            values[place] = decoded[box[len(counts) :]]
        return values

    return fetch
