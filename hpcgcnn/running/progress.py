"""Progress on standard error: a bar on a terminal, plain lines in a log."""

import sys
import time
from collections.abc import Callable, Sequence
from typing import Any

from hpcgcnn.running.job import Job, Progress

QUIET_SECONDS = 1.0  # work shorter than this shows nothing
# A log's lines come less and less often, so that a run of days still leaves a short one.
FIRST_LINE_GAP, LAST_LINE_GAP, LINE_GAP_GROWTH = 2.0, 300.0, 1.2


class ProgressDisplay:
    saves = False

    def __init__(self) -> None:
        self._began = time.monotonic()
        self._due = self._began + QUIET_SECONDS
        self._gap = FIRST_LINE_GAP
        self._bar: Any = None
        self._work: object = None

    def after_step(self, jobs: Sequence[Job]) -> None:
        self.show(jobs[-1], jobs[-1].progress)

    def during_step(self, jobs: Sequence[Job]) -> bool:
        self.after_step(jobs)
        return False

    def show(self, work: object, progress: Callable[[], Progress]) -> None:
        """Each new `work` gets a bar of its own."""
        now = time.monotonic()
        if now < self._due:
            return
        if sys.stderr.isatty():
            self._draw(work, progress())
        else:
            self._print(progress(), now)

    def _draw(self, work: object, progress: Progress) -> None:
        from tqdm import tqdm

        if work is not self._work:
            self.close()
            self._work = work
            self._bar = tqdm(desc=progress.label, total=progress.total, initial=progress.completed, leave=False)
        self._bar.set_postfix_str(progress.note, refresh=False)
        self._bar.update(progress.completed - self._bar.n)

    def _print(self, progress: Progress, now: float) -> None:
        line = f"[{now - self._began:6.0f} s] {progress.label}: {progress.completed}/{progress.total}  {progress.note}"
        print(line.rstrip(), file=sys.stderr, flush=True)
        self._due = now + self._gap
        self._gap = min(self._gap * LINE_GAP_GROWTH, LAST_LINE_GAP)

    def close(self) -> None:
        if self._bar is not None:
            self._bar.close()
