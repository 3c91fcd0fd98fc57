"""A simulation's frames on disk.

Frames go to segments, which are never changed after the checkpoint that closes them. Each segment is laid out for
the whole run, so at the end the last one receives the others' frames and becomes the result, or a shard of it.
"""

import os
import secrets
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path

import h5py
import numpy as np

from hpcgcnn.boxes import cut, whole
from hpcgcnn.errors import InputError
from hpcgcnn.io.failures import reading, writing
from hpcgcnn.io.hdf5 import whole_file
from hpcgcnn.io.publishing import put_in_place
from hpcgcnn.io.results import open_result
from hpcgcnn.io.shards import ShardFiles, Sharding
from hpcgcnn.io.virtual import shard_names, shard_paths
from hpcgcnn.io.workspace import Workspace
from hpcgcnn.parallel.decomposition import Decomposition

FRAMES, RESTART_STATE = "frames", "restart/state"


@dataclass
class Segment:
    """Frames `first` to `stop`, in a file for each shard. The paths start from the result's folder."""

    first: int
    stop: int
    files: list[str]
    run_id: str  # that each of them bears


@dataclass
class StoredFrames:
    segments: list[Segment] = field(default_factory=list)
    run_id: str = field(default_factory=lambda: secrets.token_hex(6))

    @classmethod
    def in_result(cls, file: h5py.File) -> "StoredFrames":
        """The frames of a finished run, as the beginning of a longer one."""
        require_shards(file)
        files = shard_names(file) or [Path(file.filename).name]
        return cls([Segment(0, len(file[FRAMES]), files, file.attrs["run_id"])] if FRAMES in file else [])


def keeps_state(path: Path) -> bool:
    """Whether this is a simulation's result that holds its last state beside its frames."""
    with suppress(InputError), open_result(path) as file:
        return RESTART_STATE in file
    return False


def require_shards(file: h5py.File) -> None:
    """Refuse a result whose shards are missing or are another run's."""
    for shard, path in enumerate(shard_paths(file)):
        if not path.exists():
            raise InputError(f"{file.filename} keeps frames in the shard {path.name}, which is missing")
        with reading(path), h5py.File(path) as part:
            if (part.attrs.get("run_id"), part.attrs.get("shard")) != (file.attrs["run_id"], shard):
                raise InputError(f"{path} is not shard {shard} of {file.filename}: it is foreign to that run")


class FrameStore:
    """Up to `capacity` frames of a lattice that `decomposition` cuts. Every rank calls each method together."""

    def __init__(self, workspace: Workspace, sharding: Sharding, decomposition: Decomposition, capacity: int) -> None:
        self.workspace, self.sharding, self.decomposition, self.capacity = workspace, sharding, decomposition, capacity
        self.world, self.result = decomposition.world, workspace.result
        self._shards = range(len(sharding.boxes))
        self._own = [shard for shard in self._shards if sharding.writer_of(shard, self.world.size) == self.world.rank]
        self._unclaimed: list[Path] = []  # shards in place whose result is not yet
        self.resume(StoredFrames())

    def resume(self, stored: StoredFrames) -> None:
        self.stored = self.world.broadcast(stored, StoredFrames)
        self.world.on_root(self._require_segments)
        self.count = stored.segments[-1].stop if stored.segments else 0
        self._begin_segment()

    def _require_segments(self) -> None:
        for segment in self.stored.segments:
            for path in (self.result.parent / name for name in segment.files):
                with reading(path), h5py.File(path) as file:
                    if file.attrs.get("run_id") not in (segment.run_id, self.stored.run_id):
                        raise InputError(f"cannot resume: {path} no longer holds the frames of this run")

    def _begin_segment(self) -> None:
        self._first = self.count
        paths = [self.workspace.folder / f"segment-{self.count}-{shard}.h5" for shard in self._shards]
        self._files = ShardFiles(self.sharding, FRAMES, self.capacity, paths, self.stored.run_id)

    def append(self, frames: np.ndarray) -> None:
        """`frames` is this rank's (frame, channel, *block)."""
        self.sharding.write(self.decomposition, frames, self.count, self._files.dataset, self.result)
        self.count += len(frames)

    def close_segment(self) -> StoredFrames:
        if self.count > self._first:
            self.world.together(writing(self.result)(self._files.finish))
            names = [os.path.relpath(path, self.result.parent) for path in self._files.paths]
            self.stored.segments.append(Segment(self._first, self.count, names, self.stored.run_id))
            self._begin_segment()
        return self.stored

    def abandon(self) -> None:
        """Remove what neither a checkpoint nor a result refers to."""
        self._files.discard()
        for path in self._unclaimed:
            path.unlink(missing_ok=True)

    def segment_paths(self) -> list[Path]:
        return [self.result.parent / name for segment in self.stored.segments for name in segment.files]

    def _join(self, shard: int) -> None:
        joined = self._files.dataset(shard)
        joined.resize(self.count, 0)
        for segment in self.stored.segments:
            path = self.result.parent / segment.files[shard]
            with reading(path), h5py.File(path) as file:
                source = file[FRAMES]
                for box in cut((slice(segment.first, segment.stop), *whole(joined.shape[1:])), joined.chunks):
                    joined[box] = source[box]

    def _shard_name(self, shard: int) -> str:
        return f"{self.result.stem}.shard-{self.stored.run_id}-{shard}.h5"

    def prepare(self) -> None:
        """Join each shard's segments. Rank 0 then completes the result, through `result_file`."""
        is_sharded = len(self._shards) > 1
        if is_sharded and self.world.is_root:
            self._unclaimed = [self.result.with_name(self._shard_name(shard)) for shard in self._shards]

        @writing(self.result)
        def join() -> None:
            for shard in self._own:
                self._join(shard)
            if is_sharded:
                self._files.finish()
                for shard in self._own:
                    put_in_place(self._files.paths[shard], self.result.with_name(self._shard_name(shard)))

        self.world.together(join)

    @contextmanager
    def result_file(self) -> Iterator[h5py.File]:
        """The result, with /frames in it. It takes its name when this block ends."""
        if len(self._shards) == 1:
            with writing(self.result):
                file = self._files.dataset(0).file
                del file.attrs["shard"]
                yield file
                self._files.finish()
                put_in_place(self._files.paths[0], self.result)
            return
        with whole_file(self.result, self.workspace.folder) as file:
            self._link_shards(file, [path.name for path in self._unclaimed])
            yield file
        self._unclaimed = []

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
