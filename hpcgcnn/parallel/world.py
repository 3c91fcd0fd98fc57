"""The ranks of a job, and what passes between them. Rank 0 is the PPU."""

import os
import time
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np

from hpcgcnn.errors import BY_EXIT_CODE, HpcgcnnError
from hpcgcnn.parallel.packing import pack, unpack

if TYPE_CHECKING:
    from mpi4py.MPI import Intracomm, Request

T = TypeVar("T")
SPIN_SECONDS = 0.02
NAP_SECONDS = 0.0002


def share(count: int, part: int, parts: int) -> range:
    """Part number `part` of `count` items, cut as evenly as they go."""
    return range(count * part // parts, count * (part + 1) // parts)


def wait(*requests: "Request") -> None:
    """Wait as MPI does, but leave the core to ranks that have work, and let signal handlers run."""
    spin_until = time.monotonic() + SPIN_SECONDS
    for request in requests:
        while not request.Test():
            if time.monotonic() < spin_until:
                os.sched_yield()
            else:
                time.sleep(NAP_SECONDS)


class World:
    """Collective operations on a communicator; with none, on this process alone and without MPI.

    `kind` is the type of the value that travels, as `unpack` takes it. A value always comes back unpacked,
    on one rank too, so that its memory layout cannot depend on the rank count.
    """

    def __init__(self, comm: "Intracomm | None" = None) -> None:
        self.rank, self.size = (0, 1) if comm is None else (comm.rank, comm.size)
        self.is_root = self.rank == 0
        self._comm = comm if self.size > 1 else None

    def share(self, count: int) -> range:
        return share(count, self.rank, self.size)

    def broadcast(self, value: T | None, kind: Any) -> T:
        """Rank 0's value, on every rank."""
        data = bytearray(pack(value) if self.is_root else b"")
        if self._comm is not None:
            length = np.array([len(data)])
            wait(self._comm.Ibcast(length))
            data = data if self.is_root else bytearray(int(length[0]))
            wait(self._comm.Ibcast(data))
        return unpack(data, kind)

    def scatter(self, values: Sequence[T] | None, kind: Any) -> T:
        """Rank 0 gives one value for each rank, and each rank gets its own."""
        parts = [pack(value) for value in values or ()]
        if self._comm is None:
            return unpack(parts[0], kind)
        lengths, length = np.array([len(part) for part in parts], int), np.zeros(1, int)
        wait(self._comm.Iscatter(lengths if self.is_root else None, length))
        data, joined = bytearray(int(length[0])), b"".join(parts)
        wait(self._comm.Iscatterv((joined, lengths.tolist()) if self.is_root else None, data))
        return unpack(data, kind)

    def gather(self, value: T, kind: Any) -> list[T]:
        """Every rank's value, in rank order, on rank 0. The other ranks get an empty list."""
        return self._collect(value, kind, everywhere=False)

    def allgather(self, value: T, kind: Any) -> list[T]:
        return self._collect(value, kind, everywhere=True)

    def _collect(self, value: T, kind: Any, everywhere: bool) -> list[T]:
        data = pack(value)
        if self._comm is None:
            return [unpack(data, kind)]
        lengths = self.stack(np.array([len(data)])).ravel()
        receives = everywhere or self.is_root
        joined = memoryview(bytearray(int(lengths.sum()) if receives else 0))
        start = self._comm.Iallgatherv if everywhere else self._comm.Igatherv
        wait(start(data, (joined, lengths.tolist())))
        ends = np.cumsum(lengths)
        return [unpack(joined[end - n : end], kind) for end, n in zip(ends, lengths, strict=True) if receives]

    def stack(self, array: np.ndarray) -> np.ndarray:
        """Every rank's array, all of one shape, stacked in rank order on every rank."""
        if self._comm is None:
            return array[None].copy()
        stacked = np.empty((self.size, *array.shape), array.dtype)
        wait(self._comm.Iallgather(array, stacked))
        return stacked

    def maximum(self, array: np.ndarray) -> np.ndarray:
        return self._reduce(array, "MAX")

    def total(self, counts: np.ndarray) -> np.ndarray:
        """The sum of whole numbers. Floats have no such sum: its order, and so its bits, would vary."""
        return self._reduce(counts.astype(np.int64, casting="safe"), "SUM")

    def _reduce(self, array: np.ndarray, operation: str) -> np.ndarray:
        if self._comm is None:
            return array
        from mpi4py import MPI

        reduced = np.empty(array.shape, array.dtype)
        wait(self._comm.Iallreduce(np.ascontiguousarray(array), reduced, getattr(MPI, operation)))
        return reduced

    def send(self, array: np.ndarray, rank: int, tag: int = 0) -> "Request":
        assert self._comm is not None
        return self._comm.Isend(array, rank, tag)

    def receive(self, array: np.ndarray, rank: int, tag: int = 0) -> "Request":
        assert self._comm is not None
        return self._comm.Irecv(array, rank, tag)

    def raise_first(self, error: HpcgcnnError | None) -> None:
        """If any rank met an error, raise the lowest such rank's on every rank."""
        if self.maximum(np.array([int(error is not None)]))[0]:
            mine = (error.exit_code, str(error)) if error else None
            code, message = next(filter(None, self.allgather(mine, tuple[int, str] | None)))
            raise BY_EXIT_CODE[code](message) from error

    def together(self, work: Callable[[], T]) -> T:
        """Run `work`, which sends nothing, on every rank. If any refuses, every rank raises that error."""
        try:
            result = work()
        except HpcgcnnError as error:
            self.raise_first(error)
            raise
        self.raise_first(None)
        return result

    def on_root(self, work: Callable[[], T]) -> T | None:
        """Run `work` on rank 0, where its result stays. If it refuses, every rank raises its error."""
        return self.together(work if self.is_root else lambda: None)

    def from_root(self, work: Callable[[], T], kind: Any) -> T:
        """As `on_root`, but every rank gets the result."""
        return self.broadcast(self.on_root(work), kind)
