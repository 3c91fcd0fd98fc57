"""HDF5 files that appear only when whole."""

import io
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import h5py

from hpcgcnn.io.publishing import staged
from hpcgcnn.io.scales import name_dimensions


class _ForgivingFile(io.FileIO):
    """Keeps the first failure to write from HDF5, which cannot close a file after one and crashes at exit."""

    failure: OSError | None = None

    def write(self, data: Any, /) -> int:
        rest = whole = memoryview(data).cast("B")
        try:
            while rest and not self.failure:
                rest = rest[super().write(rest) :]
        except OSError as error:
            self.failure = error
        return len(whole)

    def truncate(self, size: int | None = None, /) -> int:
        try:
            return super().truncate(size)
        except OSError as error:
            self.failure = self.failure or error
            return 0


class NewFile:
    """An HDF5 file being written. It is whole once `finish` returns."""

    def __init__(self, path: Path) -> None:
        self.path, self._disk = path, _ForgivingFile(path, "w+")
        self.root = h5py.File(self._disk, "w", rdcc_nbytes=0)

    def check(self) -> None:
        if self._disk.failure:
            raise self._disk.failure

    def finish(self) -> None:
        self.check()
        if "summary" in self.root.attrs and "snapshots" not in self.root:  # a result, and not a checkpoint or a shard
            name_dimensions(self.root)
        self.root.close()
        self.check()
        os.fsync(self._disk.fileno())
        self._disk.close()

    def discard(self) -> None:
        """Remove what is left under its name."""
        with suppress(OSError, RuntimeError):
            self.path.unlink(missing_ok=True)
            self.root.close()
            self._disk.close()


@contextmanager
def whole_file(path: Path, scratch: Path | None = None) -> Iterator[h5py.File]:
    """A new file, written in `scratch` under a temporary name, that takes the place of `path` when whole."""
    with staged(path, scratch) as partial:
        file = NewFile(partial)
        try:
            yield file.root
            file.finish()
        except BaseException:
            file.discard()
            raise
