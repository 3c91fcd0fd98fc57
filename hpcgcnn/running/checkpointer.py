"""Decides when to write a checkpoint, and when to stop after it."""

import math
import signal
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from hpcgcnn.errors import Stopped
from hpcgcnn.parallel.clock import Phase
from hpcgcnn.parallel.world import World
from hpcgcnn.running.job import Job
from hpcgcnn.settings.sections import Execution
from hpcgcnn.signals import StopRequest

ASSUMED_BYTES_PER_SECOND = 2e8  # until a checkpoint has been timed
SAFETY_FACTOR = 2.0
EXIT_SECONDS = 0.3
SLURM_MARGIN_SECONDS, SLURM_MARGIN_SHARE = 10.0, 0.1  # the less of the two is left for the job script to requeue


@dataclass(frozen=True)
class Deadline:
    moment: float  # on the monotonic clock
    name: str

    @classmethod
    def of(cls, limits: Execution, began: float, slurm_seconds: float | None) -> "Deadline":
        """The earlier of run.walltime and the end of the SLURM job."""
        deadlines = [cls(began + (limits.walltime or math.inf), "run.walltime")]
        if slurm_seconds is not None:
            usable = max(slurm_seconds - SLURM_MARGIN_SECONDS, slurm_seconds * (1 - SLURM_MARGIN_SHARE))
            deadlines.append(cls(time.monotonic() + usable, "the SLURM job's time"))
        return min(deadlines, key=lambda deadline: deadline.moment)


class Checkpointer:
    """An observer. Clocks and signals decide only where a run is cut, which changes no result."""

    saves = True

    def __init__(
        self, world: World, every: float, deadline: Deadline, stop: StopRequest, write: Callable[[list[bytes]], None]
    ) -> None:
        self.world, self.every, self.deadline, self.stop, self.write = world, every, deadline, stop, write
        self._stepped = self._saved = time.monotonic()
        self._longest_step = 0.0
        self._save_seconds: float | None = None

    def _triggers(self, job: Job) -> list[int]:
        """The signal received, whether time is running out, and whether a checkpoint is due."""
        now = time.monotonic()
        self._longest_step, self._stepped = max(self._longest_step, now - self._stepped), now
        saving = self._save_seconds or job.snapshot_bytes() / ASSUMED_BYTES_PER_SECOND
        needed = SAFETY_FACTOR * (self._longest_step + saving) + EXIT_SECONDS
        # Only rank 0 is consulted during a step, so only it knows how long a run goes without a chance to stop.
        out_of_time = self.world.is_root and now + needed > self.deadline.moment
        return [self.stop.signal, out_of_time, now - self._saved >= self.every]

    def during_step(self, jobs: Sequence[Job]) -> bool:
        return any(self._triggers(jobs[-1]))

    def after_step(self, jobs: Sequence[Job]) -> None:
        signalled, out_of_time, due = self.world.maximum(np.array(self._triggers(jobs[-1]), int))
        if signalled or out_of_time or due:
            with self.world.clock.during(Phase.IO):
                snapshots = [job.snapshot() for job in jobs]
                self.world.on_root(lambda: self.write(snapshots))
            self._saved = time.monotonic()
            self._save_seconds, self._stepped = self._saved - self._stepped, self._saved
        if signalled or out_of_time:
            cause = f"on {signal.Signals(signalled).name}" if signalled else f"before {self.deadline.name} ran out"
            progress = jobs[-1].progress()
            place = f"{progress.label}: {progress.completed}/{progress.total}"
            raise Stopped(f"stopped {cause}, at a checkpoint ({place}). Run the same command with --resume to continue")
