"""The ranks of a job, and what passes between them. Rank 0 is the PPU."""

import os
import time
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any, TypeVar, cast

import numpy as np

from hpcgcnn.errors import BY_EXIT_CODE, HpcgcnnError
from hpcgcnn.parallel.clock import Clock, Phase
from hpcgcnn.parallel.packing import Field, Rows, as_records, as_rows, bytes_of, fields_of, pack, unpack

if TYPE_CHECKING:
    from mpi4py.MPI import Intracomm, Request

T = TypeVar("T")
SPIN_SECONDS = 0.02
SLEEP_SECONDS = 0.0002
ANY_RANK = None
MESSAGE_BYTES = 2**30  # MPI before 4.0 counts in 32 bits, so what is larger travels in several messages


def share(count: int, part: int, parts: int) -> range:
    """Part number `part` of `count` items, cut as evenly as they go."""
    return range(count * part // parts, count * (part + 1) // parts)


def _slices(count: int, item_bytes: int = 1) -> list[slice]:
    """`count` items, cut into messages."""
    most = max(MESSAGE_BYTES // item_bytes, 1)
    return [slice(start, min(start + most, count)) for start in range(0, count, most)]


class Transfer(list["Request"]):
    """The messages that carry one array. MPI matches those of two ranks in the order in which they were started."""

    def test(self) -> bool:
        """Whether all have arrived."""
        while self and self[0].Test():
            del self[0]
        return not self


def wait(*transfers: Transfer) -> None:
    """Wait as MPI does, but leave the core to ranks that have work, and let signal handlers run."""
    spin_until = time.monotonic() + SPIN_SECONDS
    for transfer in transfers:
        while not transfer.test():
            if time.monotonic() < spin_until:
                os.sched_yield()
            else:
                time.sleep(SLEEP_SECONDS)


class World:
    """Collective operations on a communicator; with none, on this process alone and without MPI.

    `kind` is the type of the value that travels, as `unpack` takes it. A value always comes back unpacked,
    on one rank too, so that its memory layout cannot depend on the rank count.
    """

    def __init__(self, comm: "Intracomm | None" = None, clock: Clock | None = None) -> None:
        self.rank, self.size = (0, 1) if comm is None else (comm.rank, comm.size)
        self.is_root = self.rank == 0
        self._comm = comm if self.size > 1 else None
        self.clock = clock or Clock()
        self._parts: dict[int, Intracomm] = {}

    def _collective(self, request: "Request", size: int, phase: Phase = Phase.SCATTER_GATHER) -> None:
        self.clock.count(size, phase)
        with self.clock.during(phase):
            wait(Transfer([request]))

    def first(self, ranks: int) -> "World | None":
        """The world of the first `ranks` ranks; None on the rest."""
        if self._comm is None or ranks >= self.size:
            return self
        if ranks not in self._parts:
            self._parts[ranks] = cast("Intracomm", self._comm.Split(int(self.rank >= ranks), self.rank))
        return World(self._parts[ranks], self.clock) if self.rank < ranks else None

    def close(self) -> None:
        while self._parts:
            self._parts.popitem()[1].Free()

    def share(self, count: int) -> range:
        return share(count, self.rank, self.size)

    def broadcast(self, value: T | None, kind: Any, source: int = 0) -> T:
        """The value of the rank `source`, on every rank."""
        data = memoryview(pack(value) if self.rank == source else b"")
        if self._comm is not None:
            length = np.array([len(data)])
            self._collective(self._comm.Ibcast(length, source), length.nbytes)
            data = data if self.rank == source else memoryview(bytearray(int(length[0])))
            for part in _slices(len(data)):
                self._collective(self._comm.Ibcast(data[part], source), len(data[part]))
        return unpack(data, kind)

    def _windows(self, lengths: np.ndarray) -> Iterator[tuple[slice, np.ndarray, slice]]:
        """The ranks' bytes, end to end, cut into messages: each one's place, its counts by rank, and this rank's."""
        bounds = np.concatenate([[0], np.cumsum(lengths)])
        for window in _slices(int(bounds[-1])):
            within = np.minimum(np.maximum(bounds, window.start), window.stop)
            start, stop = np.maximum(within[self.rank : self.rank + 2] - bounds[self.rank], 0)
            yield window, np.diff(within), slice(start, stop)

    def _concatenate(self, mine: np.ndarray, lengths: np.ndarray, everywhere: bool) -> np.ndarray:
        """Every rank's bytes, in rank order, on every rank; or on rank 0, and then the others get none."""
        assert self._comm is not None
        receives, start = everywhere or self.is_root, self._comm.Iallgatherv if everywhere else self._comm.Igatherv
        joined = np.empty(lengths.sum() * receives, np.uint8)
        for window, counts, own in self._windows(lengths):
            request = start(mine[own], (joined[window], counts) if receives else None)
            self._collective(request, max(joined[window].size, mine[own].size))
        return joined

    def scatter(self, rows: Rows | None, counts: np.ndarray) -> Rows:
        """Rank 0's arrays, dealt out by row: the first `counts[0]` stay with it, the next go to rank 1, and so on."""
        if self._comm is None:
            return {name: array.copy() for name, array in (rows or {}).items()}
        sent = bytes_of(as_records(rows)) if rows else np.empty(0, np.uint8)
        mine = np.empty(counts[self.rank], self.broadcast(fields_of(rows or {}), list[Field]))
        for window, lengths, own in self._windows(counts * mine.itemsize):
            request = self._comm.Iscatterv((sent[window], lengths) if self.is_root else None, bytes_of(mine)[own])
            self._collective(request, max(sent[window].size, int(lengths[self.rank])))
        return as_rows(mine)

    def gather_rows(self, rows: Rows, counts: np.ndarray) -> Rows:
        """Undoes `scatter`. Ranks other than 0 get no rows."""
        if self._comm is None:
            return dict(rows)
        mine = as_records(rows)
        return as_rows(self._concatenate(bytes_of(mine), counts * mine.itemsize, everywhere=False).view(mine.dtype))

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
        joined, ends = self._concatenate(np.frombuffer(data, np.uint8), lengths, everywhere).data, np.cumsum(lengths)
        return [unpack(joined[end - n : end], kind) for end, n in zip(ends, lengths, strict=True) if joined]

    def stack(self, array: np.ndarray) -> np.ndarray:
        """Every rank's array, all of one shape, stacked in rank order on every rank."""
        if self._comm is None:
            return array[None].copy()
        shape = self.size, *array.shape
        if self.size * array.nbytes > MESSAGE_BYTES:
            joined = self._concatenate(bytes_of(array), np.full(self.size, array.nbytes), everywhere=True)
            return joined.view(array.dtype).reshape(shape)
        stacked = np.empty(shape, array.dtype)
        self._collective(self._comm.Iallgather(array, stacked), stacked.nbytes)
        return stacked

    def maximum(self, array: np.ndarray, phase: Phase = Phase.SCATTER_GATHER) -> np.ndarray:
        return self._reduce(array, "MAX", phase)

    def total(self, counts: np.ndarray, phase: Phase = Phase.SCATTER_GATHER) -> np.ndarray:
        """The sum of whole numbers. Floats have no such sum: its order, and so its bits, would vary."""
        return self._reduce(counts.astype(np.int64, casting="safe"), "SUM", phase)

    def _reduce(self, array: np.ndarray, operation: str, phase: Phase) -> np.ndarray:
        if self._comm is None:
            return array
        from mpi4py import MPI

        mine, reduced = array.ravel(), np.empty(array.size, array.dtype)
        for part in _slices(array.size, array.itemsize):
            request = self._comm.Iallreduce(mine[part], reduced[part], getattr(MPI, operation))
            self._collective(request, reduced[part].nbytes, phase)
        return reduced.reshape(array.shape)

    def _messages(self, array: np.ndarray, phase: Phase) -> list[np.ndarray]:
        self.clock.count(array.nbytes, phase)
        if array.nbytes <= MESSAGE_BYTES:
            return [array]
        return [array.reshape(-1)[part] for part in _slices(array.size, array.itemsize)]

    def send(self, array: np.ndarray, rank: int, tag: int, phase: Phase = Phase.SCATTER_GATHER) -> Transfer:
        """Here and in `receive` the array is in C order."""
        assert self._comm is not None
        return Transfer([self._comm.Isend(message, rank, tag) for message in self._messages(array, phase)])

    def receive(self, array: np.ndarray, rank: int | None, tag: int, phase: Phase = Phase.SCATTER_GATHER) -> Transfer:
        assert self._comm is not None
        messages = self._messages(array, phase)
        if rank is ANY_RANK:
            (message,) = messages  # several could come from different ranks
            return Transfer([self._comm.Irecv(message, tag=tag)])
        return Transfer([self._comm.Irecv(message, rank, tag) for message in messages])

    def raise_first(self, error: HpcgcnnError | None) -> None:
        """If any rank met an error, raise the lowest such rank's on every rank."""
        waiting = Phase.SCATTER_GATHER if self.clock.phase is Phase.KERNEL else self.clock.phase
        if self.maximum(np.array([int(error is not None)]), waiting)[0]:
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

    def on_root(self, work: Callable[[], T], phase: Phase = Phase.IO) -> T | None:
        """Run `work` on rank 0, where its result stays. If it refuses, every rank raises its error."""
        with self.clock.during(phase):
            return self.together(work if self.is_root else lambda: None)

    def from_root(self, work: Callable[[], T], kind: Any) -> T:
        """As `on_root`, but every rank gets the result."""
        return self.broadcast(self.on_root(work), kind)
