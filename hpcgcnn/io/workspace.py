"""The folder beside a result that holds a run's checkpoint and its unfinished files."""

import fcntl
import os
import shutil
import time
from collections.abc import Collection
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import IO

import numpy as np

import hpcgcnn
from hpcgcnn.errors import InputError
from hpcgcnn.io.failures import cause_of
from hpcgcnn.io.hdf5 import whole_file
from hpcgcnn.io.results import header, open_result, stored_deck
from hpcgcnn.io.trees import write_tree
from hpcgcnn.settings.deck import require_unchanged
from hpcgcnn.settings.sections import Deck

LOCK_SECONDS = 5.0  # the ranks of a killed job can outlive their launcher for a moment
OWN_FILES = ("checkpoint.h5", "segment-*.h5", "state-*.h5", ".*.partial")


@dataclass(frozen=True)
class Checkpoint:
    fingerprint: str  # of the data
    snapshots: list[bytes]


class Workspace:
    """Only rank 0 calls its methods."""

    def __init__(self, result: Path) -> None:
        self.result = result
        self.folder = result.with_name(f"{result.name}.work")
        self.checkpoint = self.folder / "checkpoint.h5"
        self._lock: ExitStack | None = None

    def claim(self) -> None:
        """Create the folder, and make sure that no other job is writing this result."""
        deadline = time.monotonic() + LOCK_SECONDS
        while not self._took_lock():
            if time.monotonic() > deadline:
                raise InputError(f"another job is writing {self.result}")
            time.sleep(0.05)

    def _took_lock(self) -> bool:
        """A job that ends removes the lock's file and the folder, which it may do at any point of this."""
        path = self.folder / "lock"
        try:
            self.folder.mkdir(parents=True, exist_ok=True)
            with suppress(FileNotFoundError), ExitStack() as stack:
                lock = stack.enter_context(path.open("a"))
                if _locked(lock) and os.path.samestat(os.fstat(lock.fileno()), path.stat()):
                    self._lock = stack.pop_all()
        except OSError as error:
            raise InputError(f"cannot write {self.result}: {cause_of(error)}") from None
        return self._lock is not None

    def own_files(self) -> list[Path]:
        return [path for pattern in OWN_FILES for path in self.folder.glob(pattern)]

    def clear(self, keep: Collection[Path] = ()) -> None:
        """Discard earlier work. The checkpoint goes first, so that it never refers to files that are gone."""
        for path in self.own_files():
            if path not in keep:
                path.unlink()

    def release(self, keep_checkpoint: bool) -> None:
        if self._lock is None:
            return
        if not (keep_checkpoint and self.checkpoint.exists()):
            self.clear()
            with suppress(OSError):  # anything else in the folder is the user's
                (self.folder / "lock").unlink()
                self.folder.rmdir()
        self._lock.close()

    def free_bytes(self) -> int:
        """The room that a run has, with what it has already taken."""
        free = shutil.disk_usage(next(folder for folder in self.folder.parents if folder.exists())).free
        return free + sum(path.stat().st_size for path in self.own_files())

    def write_checkpoint(self, deck: Deck, checkpoint: Checkpoint) -> None:
        snapshots = {str(job): np.frombuffer(data, np.uint8) for job, data in enumerate(checkpoint.snapshots)}
        with whole_file(self.checkpoint) as file:
            write_tree(file, header(deck, {}) | {"fingerprint": checkpoint.fingerprint, "snapshots": snapshots})

    def read_checkpoint(self, deck: Deck) -> Checkpoint:
        with open_result(self.checkpoint) as file:
            if (version := file.attrs["hpcgcnn_version"]) != hpcgcnn.__version__:
                raise InputError(f"{self.checkpoint} needs hpcgcnn {version}; --overwrite starts afresh")
            require_unchanged(stored_deck(file), deck, self.checkpoint)
            snapshots = [file["snapshots"][str(job)][...].tobytes() for job in range(len(file["snapshots"]))]
            return Checkpoint(file.attrs["fingerprint"], snapshots)


def _locked(file: IO[str]) -> bool:
    try:
        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    except OSError:  # this file system has no locks
        pass
    return True
