"""Where one rank's time and messages go."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from enum import IntEnum


class Phase(IntEnum):
    KERNEL = 0
    HALO = 1
    SCATTER_GATHER = 2
    IO = 3
    SERIAL = 4  # all the rest: what rank 0 does alone, or every rank does alike


class Clock:
    """Each moment belongs to one phase, the innermost. Waiting for another rank belongs to the phase that waits."""

    def __init__(self) -> None:
        self.restart()

    def restart(self) -> None:
        self.phase = Phase.SERIAL
        self.seconds, self.messages, self.bytes = ([0.0] * len(Phase) for _ in range(3))
        self._since = time.perf_counter()

    def switch(self, phase: Phase) -> None:
        now = time.perf_counter()
        self.seconds[self.phase] += now - self._since
        self.phase, self._since = phase, now

    @contextmanager
    def during(self, phase: Phase) -> Iterator[None]:
        outer = self.phase
        self.switch(phase)
        try:
            yield
        finally:
            self.switch(outer)

    def count(self, size: int, phase: Phase) -> None:
        """A message of `size` bytes, sent or received; or one collective operation."""
        self.messages[phase] += 1
        self.bytes[phase] += size

    def reading(self) -> list[list[float]]:
        """Seconds, messages and bytes so far, for each phase."""
        self.switch(self.phase)
        return [self.seconds, self.messages, self.bytes]
