"""Decides when to write a checkpoint, and when to stop after it."""

import signal
import time
from collections.abc import Callable, Sequence

import numpy as np

from hpcgcnn.errors import Stopped
from hpcgcnn.parallel.world import World
from hpcgcnn.running.driver import Job
from hpcgcnn.settings.sections import Execution
from hpcgcnn.signals import StopRequest

ASSUMED_BYTES_PER_SECOND = 2e8  # until a checkpoint has been timed
SAFETY_FACTOR = 2.0
EXIT_SECONDS = 0.3


class Checkpointer:
    """An observer. Clocks and signals decide only where a run is cut, which changes no result."""

    def __init__(self, world: World, limits: Execution, stop: StopRequest, write: Callable[[list[bytes]], None]):
        self.world, self.limits, self.stop, self.write = world, limits, stop, write
        self._stepped = self._saved = time.monotonic()
        self._longest_step = 0.0
        self._save_seconds: float | None = None

    def __call__(self, jobs: Sequence[Job]) -> None:
        now = time.monotonic()
        self._longest_step = max(self._longest_step, now - self._stepped)
        wishes = [self.stop.signal, self._out_of_time(now, jobs[-1]), now - self._saved >= self.limits.checkpoint_every]
        signalled, out_of_time, due = self.world.maximum(np.array(wishes, int))
        if signalled or out_of_time or due:
            snapshots = [job.snapshot() for job in jobs]
            self.world.on_root(lambda: self.write(snapshots))
            self._saved = time.monotonic()
            self._save_seconds = self._saved - now
        if signalled or out_of_time:
            cause = f"on {signal.Signals(signalled).name}" if signalled else "before run.walltime ran out"
            progress = jobs[-1].progress()
            place = f"{progress.label}: {progress.completed}/{progress.total}"
            raise Stopped(f"stopped {cause}, at a checkpoint ({place}). Run the same command with --resume to continue")
        self._stepped = time.monotonic()

    def _out_of_time(self, now: float, job: Job) -> bool:
        if self.limits.walltime is None:
            return False
        saving = self._save_seconds or job.snapshot_bytes() / ASSUMED_BYTES_PER_SECOND
        needed = SAFETY_FACTOR * (self._longest_step + saving) + EXIT_SECONDS
        return now - self.stop.began + needed > self.limits.walltime
