"""The one loop that takes the steps of every job."""

import functools
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, TypeVar

from threadpoolctl import ThreadpoolController

from hpcgcnn.parallel.clock import Phase
from hpcgcnn.parallel.packing import unpack
from hpcgcnn.parallel.world import World
from hpcgcnn.running.job import Job, Observer
from hpcgcnn.running.round import Foresight, Round, Work

T = TypeVar("T")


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
        self._keeps_jobs = any(observer.saves for observer in observers)
        self._foresight = Foresight()

    def complete(self, job: Job) -> None:
        self._jobs = [*self._jobs, job] if self._keeps_jobs else [job]
        if self._snapshots:
            job.restore(self._snapshots.pop(0))
        while not job.done:
            with self.world.clock.during(Phase.KERNEL):
                job.advance()
            for observer in self.observers:
                observer.after_step(self._jobs)

    def map(
        self,
        kind: type[T] | Any,
        work: Sequence[Callable[[], T]],
        label: str,
        likely: Iterable[Work] = (),
        costs: Sequence[float] | None = None,
    ) -> list[T]:
        """The result, of type `kind`, of each piece of work, on every rank. A piece takes a few seconds at most.

        The pieces of the highest `costs` go first, so that the ranks end close together.
        Ranks that would otherwise wait take pieces from `likely`: partials that a later call may ask for, and will
        then find done. Their results must follow from their arguments, so that guessing changes nothing but the time.
        """
        speculative = list(likely) if self.world.size > 1 and work else []
        order = sorted(range(len(work)), key=lambda piece: -costs[piece] if costs else 0)
        job = Round(self.world, [work[piece] for piece in order], label, speculative, self._foresight, self.interrupted)
        self.complete(job)
        job.release()
        return [unpack(result or b"", kind) for _, result in sorted(zip(order, job.results, strict=True))]

    def interrupted(self) -> bool:
        """For a step that can be cut short. Only rank 0 calls this."""
        return any([observer.during_step(self._jobs) for observer in self.observers])  # noqa: C419  # each has a turn


@functools.cache
def _thread_pools(_with_scipy: bool) -> ThreadpoolController:
    """Finding them is slow. SciPy brings a BLAS of its own, which is found only once it is loaded."""
    return ThreadpoolController()


@contextmanager
def single_threaded() -> Iterator[None]:
    """Holds BLAS to one thread: its sums are otherwise split by the number of cores, which changes their bits."""
    with _thread_pools("scipy.linalg" in sys.modules).limit(limits=1):
        yield
