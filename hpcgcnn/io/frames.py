"""A simulation's frames on disk.

Frames go to segments, which are never changed after the checkpoint that closes them. Each segment is laid out for
the whole run, so at the end the last one receives the others' frames and becomes the result, or a shard of it.
"""

import os
import re
import secrets
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path

import h5py
import numpy as np

from hpcgcnn.boxes import cut, whole
from hpcgcnn.errors import InputError
from hpcgcnn.io.hdf5 import make_durable, open_file, reading, whole_file, writing
from hpcgcnn.io.shards import Sharding
from hpcgcnn.io.workspace import Workspace
from hpcgcnn.parallel.decomposition import Decomposition

FRAMES = "frames"
SHARD_NAME = re.compile(r"[^/]*\.shard-[0-9a-f]+-\d+\.h5")


@dataclass
class Segment:
    """Frames `first` to `stop`, in a file for each shard. The paths start from the result's folder."""

    first: int
    stop: int
    files: list[str]


@dataclass
class Stored:
    segments: list[Segment] = field(default_factory=list)
    run_id: str = field(default_factory=lambda: secrets.token_hex(6))

    @classmethod
    def in_result(cls, file: h5py.File) -> "Stored":
        """The frames of a finished run, as the beginning of a longer one."""
        require_shards(file)
        files = shard_names(file) or [Path(file.filename).name]
        return cls([Segment(0, len(file[FRAMES]), files)] if FRAMES in file else [])


def shard_names(file: h5py.File) -> list[str]:
    names = file["shards"].asstr()[...].tolist() if "shards" in file else []
    return [name for name in names if SHARD_NAME.fullmatch(name)]


def require_shards(file: h5py.File) -> None:
    """Refuse a result whose shards are missing or are another run's. HDF5 itself would read them as NaN."""
    for shard, name in enumerate(shard_names(file)):
        path = Path(file.filename).parent / name
        if not path.exists():
            raise InputError(f"{file.filename} keeps frames in the shard {name}, which is missing")
        with reading(path), open_file(path) as part:
            if (part.attrs.get("run_id"), part.attrs.get("shard")) != (file.attrs["run_id"], shard):
                raise InputError(f"{path} is not shard {shard} of {file.filename}: it is foreign to that run")


class FrameStore:
    """Up to `capacity` frames of a lattice that `decomposition` cuts. Every rank calls each method together."""

    def __init__(self, workspace: Workspace, sharding: Sharding, decomposition: Decomposition, capacity: int) -> None:
        self.workspace, self.sharding, self.decomposition, self.capacity = workspace, sharding, decomposition, capacity
        self.world, self.result = decomposition.world, workspace.result
        self._shards = range(len(sharding.boxes))
        self._own = [shard for shard in self._shards if sharding.writer_of(shard, self.world.size) == self.world.rank]
        self._open: dict[int, h5py.Dataset] = {}
        self.resume(Stored())

    def resume(self, stored: Stored) -> None:
        self.stored = self.world.broadcast(stored, Stored)
        self.count = self._closed = stored.segments[-1].stop if stored.segments else 0

    def _segment_path(self, shard: int) -> Path:
        return self.workspace.folder / f"segment-{self._closed}-{shard}.h5"

    def _dataset(self, shard: int) -> h5py.Dataset:
        if shard not in self._open:
            self._open[shard] = self.sharding.create(
                open_file(self._segment_path(shard), "w"), FRAMES, self.capacity, shard
            )
        return self._open[shard]

    def append(self, frames: np.ndarray) -> None:
        """`frames` is this rank's (frame, channel, *block)."""
        self.sharding.write(self.decomposition, frames, self.count, self._dataset, self.result)
        self.count += len(frames)

    def _for_own_shards(self, work: Callable[[int], None]) -> None:
        self.world.together(lambda: list(map(work, self._own)))

    def _close(self, shard: int) -> None:
        with writing(self.result):
            self._open.pop(shard).file.close()
            make_durable(self._segment_path(shard))

    def close_segment(self) -> Stored:
        if self.count > self._closed:
            self._for_own_shards(self._close)
            files = [os.path.relpath(self._segment_path(shard), self.result.parent) for shard in self._shards]
            self.stored.segments.append(Segment(self._closed, self.count, files))
            self._closed = self.count
        return self.stored

    def abandon(self) -> None:
        """After a failure, give back the disk that the open segment took."""
        for shard in list(self._open):
            with suppress(OSError, RuntimeError):
                self._segment_path(shard).unlink()
                self._open.pop(shard).file.close()

    def segment_paths(self) -> list[Path]:
        return [self.result.parent / name for segment in self.stored.segments for name in segment.files]

    def _join(self, shard: int) -> None:
        with writing(self.result):
            joined = self._dataset(shard)
            joined.resize(self.count, 0)
        for segment in self.stored.segments:
            path = self.result.parent / segment.files[shard]
            with reading(path), open_file(path) as file:
                source = file[FRAMES]
                for box in cut((slice(segment.first, segment.stop), *whole(joined.shape[1:])), joined.chunks):
                    values = source[box]
                    with writing(self.result):
                        joined[box] = values

    def _shard_name(self, shard: int) -> str:
        return f"{self.result.stem}.shard-{self.stored.run_id}-{shard}.h5"

    def _publish_shard(self, shard: int) -> None:
        self._join(shard)
        with writing(self.result):
            self._open[shard].file.attrs.update(run_id=self.stored.run_id, shard=shard)
            self._close(shard)
            self._segment_path(shard).replace(self.result.with_name(self._shard_name(shard)))

    def prepare(self) -> None:
        """Join each shard's segments. Rank 0 then completes the result, through `result_file`."""
        self._for_own_shards(self._join if len(self._shards) == 1 else self._publish_shard)

    @contextmanager
    def result_file(self) -> Iterator[h5py.File]:
        """The result, with /frames in it. It takes its name when this block ends."""
        if len(self._shards) == 1:
            with writing(self.result):
                yield self._open[0].file
                self._close(0)
                self._segment_path(0).replace(self.result)
            return
        with whole_file(self.result, self.workspace.folder) as file:
            self._link_shards(file, [self._shard_name(shard) for shard in self._shards])
            yield file

    def _link_shards(self, file: h5py.File, names: Sequence[str]) -> None:
        sharding = self.sharding
        layout = h5py.VirtualLayout(sharding.dataset_shape(self.count, sharding.shape), sharding.dtype)
        for name, box in zip(names, sharding.boxes, strict=True):
            shape = sharding.dataset_shape(self.count, [along.stop - along.start for along in box])
            # HDF5 reads % in a source's name as the start of a pattern.
            layout[(..., *box)] = h5py.VirtualSource(name.replace("%", "%%"), FRAMES, shape)
        file.create_virtual_dataset(FRAMES, layout, fillvalue=np.nan)
        file["shards"] = np.array(names, h5py.string_dtype())
        file.attrs["run_id"] = self.stored.run_id
