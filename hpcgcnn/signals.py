"""Requests to stop. A signal only sets a flag, which the run's loop reads between two steps.

This module imports nothing heavy, so that the handlers are in place a moment after the process starts.
"""

import signal
import time
from types import FrameType

STOP_SIGNALS = (signal.SIGUSR1, signal.SIGINT, signal.SIGTERM)
ECHO_SECONDS = 2.0  # a launcher may forward one signal twice


class StopRequest:
    def __init__(self) -> None:
        self.began = time.monotonic()
        self.signal = 0
        self._received = 0.0

    def listen(self) -> None:
        for number in STOP_SIGNALS:
            signal.signal(number, self._note)

    def _note(self, number: int, _frame: FrameType | None) -> None:
        if not self.signal:
            self.signal, self._received = number, time.monotonic()
        elif number == signal.SIGINT and time.monotonic() - self._received > ECHO_SECONDS:
            raise KeyboardInterrupt
