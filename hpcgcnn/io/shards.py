"""An array of frames that is cut among ranks, written as chunks of one HDF5 dataset for each writer."""

import math
import resource
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import h5py
import numpy as np

from hpcgcnn.boxes import Box, cells_in, extent, overlap, slab_shape, whole
from hpcgcnn.io.failures import reading, writing
from hpcgcnn.io.hdf5 import NewFile
from hpcgcnn.io.virtual import ShardedFile
from hpcgcnn.parallel.decomposition import Decomposition
from hpcgcnn.parallel.slabs import Region, gather
from hpcgcnn.parallel.world import share

CHUNK_VALUES = 2**17
SPARE_FILES = 256  # that a rank may need open beside its shards


@dataclass(frozen=True)
class Sharding:
    """Frames of (channel, *shape), cut along the first axis of space. A dataset has no axis for a single channel."""

    shape: tuple[int, ...]
    channels: int
    dtype: str
    writers: int = 1
    compression: str = "none"

    @cached_property
    def boxes(self) -> list[Box]:
        count = min(self.writers, self.shape[0])
        rows = [share(self.shape[0], shard, count) for shard in range(count)]
        return [(slice(part.start, part.stop), *whole(self.shape[1:])) for part in rows]

    @property
    def frame_bytes(self) -> int:
        return self.channels * math.prod(self.shape) * np.dtype(self.dtype).itemsize

    def dataset_shape(self, frames: int, cells: Sequence[int]) -> tuple[int, ...]:
        return (frames, *[self.channels] * (self.channels > 1), *cells)

    def slab(self, box: Box, values: int = CHUNK_VALUES) -> tuple[int, ...]:
        return slab_shape(extent(box), values // self.channels)

    def create(self, group: h5py.Group, name: str, frames: int, shard: int = 0) -> h5py.Dataset:
        box = self.boxes[shard]
        shape, slab = self.dataset_shape(frames, extent(box)), self.slab(box)
        together = min(max(CHUNK_VALUES // (self.channels * math.prod(slab)), 1), frames)
        filters = {} if self.compression == "none" else {"compression": self.compression, "shuffle": True}
        return group.create_dataset(name, shape, self.dtype, chunks=self.dataset_shape(together, slab), **filters)

    def _index(self, times: slice, cells: Box, box: Box) -> tuple[slice, ...]:
        """Where `cells` are in the dataset of the shard `box`."""
        rows = slice(cells[0].start - box[0].start, cells[0].stop - box[0].start)
        return (times, *[slice(None)] * (self.channels > 1), rows, *cells[1:])

    def writer_of(self, shard: int, ranks: int) -> int:
        return shard * ranks // len(self.boxes)

    def regions(self, ranks: int, slab_values: int = CHUNK_VALUES) -> list[Region]:
        return [
            Region(box, self.slab(box, slab_values), self.writer_of(shard, ranks))
            for shard, box in enumerate(self.boxes)
        ]

    def write(
        self,
        decomposition: Decomposition,
        mine: np.ndarray,
        first: int,
        dataset: Callable[[int], h5py.Dataset],
        name: Path,
    ) -> None:
        """Every rank gives its (frame, channel, *block), and each shard's writer puts it in `dataset(shard)`."""
        times = slice(first, first + len(mine))

        def put(shard: int, slab: Box, values: np.ndarray) -> None:
            with writing(name):
                dataset(shard)[self._index(times, slab, self.boxes[shard])] = (
                    values if self.channels > 1 else values[:, 0]
                )

        gather(decomposition, mine, self.regions(decomposition.world.size), put)

    def read(self, paths: Sequence[Path], name: str, frame: int, cells: Box) -> np.ndarray:
        """(channel, *cells) of one frame, from the shards' files."""
        values = np.empty((self.channels, *extent(cells)), self.dtype)
        for path, box in zip(paths, self.boxes, strict=True):
            if all(extent(piece := overlap(box, cells))):
                with reading(path), ShardedFile(path) as file:
                    stored = file[name][self._index(slice(frame, frame + 1), piece, box)]
                cells_in(values, piece, cells)[...] = stored[0]
        return values


def _allow_open_files(count: int) -> None:
    """Raise this process's soft limit towards `count`. If that is not enough, opening a file says so."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    if 0 <= soft < count:
        with suppress(OSError, ValueError):
            resource.setrlimit(resource.RLIMIT_NOFILE, (count if hard < 0 else min(count, hard), hard))


class ShardFiles:
    """The files of the shards that this rank writes, each created when it is first needed."""

    def __init__(self, sharding: Sharding, name: str, frames: int, paths: Sequence[Path], run_id: str = "") -> None:
        self.sharding, self.name, self.frames, self.paths, self.run_id = sharding, name, frames, paths, run_id
        self._open: dict[int, tuple[NewFile, h5py.Dataset]] = {}

    def dataset(self, shard: int) -> h5py.Dataset:
        if shard not in self._open:
            _allow_open_files(2 * len(self.paths) + SPARE_FILES)  # those of the frames, and those of a checkpoint
            file = NewFile(self.paths[shard])
            file.root.attrs.update(run_id=self.run_id, shard=shard)
            self._open[shard] = file, self.sharding.create(file.root, self.name, self.frames, shard)
        file, dataset = self._open[shard]
        file.check()
        return dataset

    def finish(self) -> None:
        for shard in list(self._open):
            self._open[shard][0].finish()
            del self._open[shard]

    def discard(self) -> None:
        """After a failure, give back the disk that unfinished files took."""
        while self._open:
            self._open.popitem()[1][0].discard()
