"""Every long computation is an explicit state and a bounded step. The driver takes those steps."""

import functools
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Generic, TypeVar

from threadpoolctl import ThreadpoolController

from hpcgcnn.parallel.failure import joined
from hpcgcnn.parallel.packing import pack, unpack
from hpcgcnn.parallel.world import World

if TYPE_CHECKING:
    from mpi4py.MPI import Intracomm

T = TypeVar("T")


@dataclass(frozen=True)
class Progress:
    label: str
    completed: int
    total: int
    note: str = ""


class Job(ABC):
    """Every rank calls each method together, but for `progress`."""

    @property
    @abstractmethod
    def done(self) -> bool: ...

    @abstractmethod
    def advance(self) -> None:
        """Do a bounded amount of work: about a second at most."""

    @abstractmethod
    def progress(self) -> Progress: ...

    @abstractmethod
    def snapshot(self) -> bytes:
        """All that `restore` needs, on any number of ranks. Rank 0's is the one kept."""

    @abstractmethod
    def restore(self, snapshot: bytes) -> None: ...

    def snapshot_bytes(self) -> int:
        """The size of a snapshot that is large enough for its writing to take time."""
        return 0


Observer = Callable[[Sequence[Job]], None]  # called after each step with the jobs so far, the running one last


class Round(Job, Generic[T]):
    """Independent pieces of work, dealt out one to a rank at a time."""

    def __init__(self, world: World, work: Sequence[Callable[[], T]], label: str) -> None:
        self.world, self.work, self.label = world, work, label
        self.count = len(work)
        self.results: list[bytes] = []

    @property
    def done(self) -> bool:
        return len(self.results) == self.count

    def advance(self) -> None:
        mine = len(self.results) + self.world.rank
        result = self.world.together(lambda: pack(self.work[mine]()) if mine < self.count else b"")
        self.results += filter(None, self.world.allgather(result, bytes))
        if self.done:
            self.work = ()  # a finished job is kept for checkpoints; the data that its work refers to is not

    def progress(self) -> Progress:
        return Progress(self.label, len(self.results), self.count)

    def snapshot(self) -> bytes:
        return pack(self.results)

    def restore(self, snapshot: bytes) -> None:
        self.results = unpack(snapshot, list[bytes])


class Driver:
    """Runs jobs, one after another, to their end.

    A resumed run executes the same code again. Each job that it reaches starts from its snapshot, so the
    finished ones cost nothing; what lies between jobs is repeated, and must be quick and deterministic.
    """

    def __init__(self, world: World | None = None, observers: Sequence[Observer] = (), snapshots: Sequence[bytes] = ()):
        self.world = world or World()
        self.observers = list(observers)
        self._snapshots = list(snapshots)
        self._jobs: list[Job] = []

    def complete(self, job: Job) -> None:
        self._jobs.append(job)
        if self._snapshots:
            job.restore(self._snapshots.pop(0))
        while not job.done:
            job.advance()
            for observer in self.observers:
                observer(self._jobs)

    def map(self, kind: type[T] | Any, work: Sequence[Callable[[], T]], label: str) -> list[T]:
        """The result, of type `kind`, of each piece of work, on every rank. A piece takes a few seconds at most."""
        job = Round(self.world, work, label)
        self.complete(job)
        return [unpack(result, kind) for result in job.results]


@functools.cache
def _thread_pools() -> ThreadpoolController:
    import scipy.linalg  # noqa: F401  # SciPy brings a BLAS of its own, which is found only if already loaded

    return ThreadpoolController()


@contextmanager
def reproducibly(comm: "Intracomm | None") -> Iterator[World]:
    """The world of `comm`, with BLAS held to one thread: its sums are otherwise split by the number of cores."""
    with joined(comm) as world, _thread_pools().limit(limits=1):
        yield world
