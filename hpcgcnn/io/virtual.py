"""Reads the frames that a result keeps in shards.

HDF5 would hold every source of a virtual dataset open, and give NaN for each that it could not open.
"""

import re
from functools import cached_property
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from hpcgcnn.boxes import Box
from hpcgcnn.io.failures import reading

SHARD_NAME = re.compile(r"[^/]*\.shard-[0-9a-f]+-\d+\.h5")
KEPT_OPEN = 16  # of a dataset's shards; the others are opened for each read


def shard_names(file: h5py.File) -> list[str]:
    names = file["shards"].asstr()[...].tolist() if "shards" in file else []
    return [name for name in names if SHARD_NAME.fullmatch(name)]


def shard_paths(file: h5py.File) -> list[Path]:
    """Where HDF5 looks too: beside the name that was opened, and else beside the file that it links to."""
    named = Path(file.filename)
    real = named.resolve()
    return [path if (path := named.with_name(name)).exists() else real.with_name(name) for name in shard_names(file)]


def _within(cells: range, along: slice) -> tuple[slice, slice]:
    """Which of `cells` a shard has, and where they are in it."""
    first, stop = (len(range(cells.start, min(end, cells.stop), cells.step)) for end in (along.start, along.stop))
    own = cells[first:stop]
    return slice(first, stop), slice(own.start - along.start, own.stop - along.start, own.step)


class ShardedDataset(h5py.Dataset):
    """It takes numbers, slices and an ellipsis as an index."""

    def __init__(self, virtual: h5py.Dataset, paths: list[Path]) -> None:
        super().__init__(virtual.id, readonly=True)
        self._paths = paths
        self._kept: dict[Path, h5py.Dataset] = {}

    @cached_property
    def _boxes(self) -> list[Box]:
        bounds = (source.vspace.get_select_bounds() for source in self.virtual_sources())
        return [tuple(slice(first, last + 1) for first, last in zip(*pair, strict=True)) for pair in bounds]

    def _read(self, path: Path, box: Box) -> np.ndarray:
        with reading(path):
            if path not in self._kept and len(self._kept) < KEPT_OPEN:
                self._kept[path] = h5py.File(path)[self.name]
            if path in self._kept:
                return self._kept[path][box]
            with h5py.File(path) as file:
                return file[self.name][box]

    def __getitem__(self, index: Any) -> Any:
        parts = list(index) if isinstance(index, tuple) else [index]
        at = parts.index(...) if ... in parts else len(parts)
        parts[at : at + 1] = [slice(None)] * (self.ndim - len(parts) + (... in parts))
        chosen = [range(size)[part] for size, part in zip(self.shape, parts, strict=True)]
        cells = [each if isinstance(each, range) else range(each, each + 1) for each in chosen]
        values = np.empty(list(map(len, cells)), self.dtype)
        for path, box in zip(self._paths, self._boxes, strict=True):
            target, source = zip(*map(_within, cells, box), strict=True)
            if values[target].size:
                values[target] = self._read(path, source)
        return values[tuple(slice(None) if isinstance(each, range) else 0 for each in chosen)]

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        return np.asarray(self[...], dtype)


class ShardedFile(h5py.File):
    """Any HDF5 file. A virtual dataset over its shards, if it has some, is read as a `ShardedDataset`."""

    def __getitem__(self, name: Any) -> Any:
        member = super().__getitem__(name)
        if isinstance(member, h5py.Dataset) and member.is_virtual and (paths := shard_paths(self)):
            return ShardedDataset(member, paths)
        return member
