"""What every task shares: claiming the result's name, checkpoints, progress, and publishing."""

import hashlib
import time
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import hpcgcnn
from hpcgcnn.errors import InputError, changed_input
from hpcgcnn.io.frames import require_shards
from hpcgcnn.io.hdf5 import whole_file
from hpcgcnn.io.outputs import EARLY_MARK, Mode, Outputs
from hpcgcnn.io.results import Summary, header, open_result, stored_deck, stored_summary
from hpcgcnn.io.trees import Tree, write_tree
from hpcgcnn.io.workspace import Checkpoint
from hpcgcnn.parallel.packing import pack
from hpcgcnn.parallel.world import World
from hpcgcnn.running.allocation import Placement, slurm_seconds_left
from hpcgcnn.running.checkpointer import Checkpointer, Deadline
from hpcgcnn.running.driver import Driver
from hpcgcnn.running.job import Observer
from hpcgcnn.running.progress import ProgressDisplay
from hpcgcnn.running.timing import timing_tree
from hpcgcnn.settings.deck import require_unchanged
from hpcgcnn.settings.declare import SIMULATE
from hpcgcnn.settings.sections import Deck
from hpcgcnn.signals import StopRequest


@dataclass(frozen=True)
class Finished:
    """A result that --resume found."""

    fingerprint: str | None  # None for a simulation, which any later release checks against its contents
    version: str
    summary: Summary
    goes_on: bool  # whether it is a simulation with steps still to take


class _NothingLeft(Exception):
    """Leaves a task whose result is already whole."""


def fingerprint_of(data: object) -> str:
    return hashlib.sha256(pack(data)).hexdigest()


class Run:
    """One run of a deck, whose result is `deck.output.path`. Every rank calls each method together."""

    def __init__(self, deck: Deck, world: World, mode: Mode, stop: StopRequest, deck_file: Path | None = None) -> None:
        self.deck, self.world, self.mode, self.stop, self._deck_file = deck, world, mode, stop, deck_file
        self.outputs = Outputs(deck, mode)
        self.path, self.workspace = self.outputs.result, self.outputs.workspace
        self.checkpoint: Checkpoint | None = None
        self.finished: Finished | None = None
        self._fingerprint = ""
        self._display = ProgressDisplay()
        self._placement = Placement.of(world)
        self.timing: dict[str, Any] | None = None

    def perform(self, task: Callable[["Run"], Summary]) -> Summary:
        """The task's summary; or the stored one, if there is nothing left to resume."""
        published = False
        self.world.clock.restart()
        try:
            self.checkpoint, self.finished = self.world.from_root(
                self._begin, tuple[Checkpoint | None, Finished | None]
            )
            try:
                summary, published = task(self), True
            except _NothingLeft as done:
                (summary,) = done.args
            self.world.on_root(self.outputs.remove_early)
        finally:
            self._display.close()
            self.workspace.release(keep_checkpoint=not published)
        return summary

    def _begin(self) -> tuple[Checkpoint | None, Finished | None]:
        self.outputs.claim([("the deck", self._deck_file)] if self._deck_file else [])
        if self.mode is Mode.RESUME and self.workspace.checkpoint.exists():
            return self.workspace.read_checkpoint(self.deck), None
        if self.mode is Mode.RESUME and self.path.exists():
            with open_result(self.path) as file:
                earlier = stored_deck(file)
                require_unchanged(earlier, self.deck, self.path)
                require_shards(file)
                steps = int(file["restart"].attrs["step"]) if earlier.task == SIMULATE else earlier.run.steps
                goes_on = steps != self.deck.run.steps
                if goes_on and self.deck.task != SIMULATE:
                    raise InputError(f"cannot resume from {self.path}: run.steps was {earlier.run.steps}")
                fingerprint = None if "restart" in file else file.attrs.get("fingerprint", "")
                return None, Finished(fingerprint, file.attrs["hpcgcnn_version"], stored_summary(file), goes_on)
        return None, None

    def driver(self, data: object = None) -> Driver:
        """The driver for this run's jobs. `data` is what they work on: --resume is refused if that has changed."""
        self._fingerprint = fingerprint = fingerprint_of(data)
        if (earlier := self.checkpoint or self.finished) and earlier.fingerprint not in (fingerprint, None):
            if self.finished and self.finished.version != hpcgcnn.__version__:
                raise InputError(
                    f"cannot resume {self.path}: it is finished, and only hpcgcnn {self.finished.version} can tell "
                    "whether its data has changed. Use show to read it, or --overwrite to compute it again"
                )
            raise changed_input(self.path, "the data or the model")
        if self.finished and not self.finished.goes_on:
            raise _NothingLeft(self.finished.summary)
        if self.checkpoint is None:
            # Only now, with the deck and the data accepted, does --overwrite discard earlier work.
            self.world.on_root(self.workspace.clear)

        def write(snapshots: list[bytes]) -> None:
            self.workspace.write_checkpoint(self.deck, Checkpoint(fingerprint, snapshots))

        if self._placement.sharing:
            warnings.warn(f"{self._placement.sharing}, which slows the run. Start one rank for each core", stacklevel=1)
        limits, is_root = self.deck.run, self.world.is_root
        deadline = Deadline.of(limits, self.stop.began, slurm_seconds_left() if is_root else None)
        observers: list[Observer] = [self._display] if is_root else []
        observers.append(Checkpointer(self.world, limits.checkpoint_every, deadline, self.stop, write))
        return Driver(self.world, observers, self.checkpoint.snapshots if self.checkpoint else ())

    def take_timing(self) -> None:
        """Collect the ranks' times so far, for `header`."""
        self.timing = timing_tree(self.world, self._placement)

    def header(self, summary: Summary) -> dict[str, Any]:
        seconds = round(time.monotonic() - self.stop.began, 3)
        own = {"seconds": seconds, "fingerprint": self._fingerprint, "timing": self.timing}
        return header(self.deck, summary, self.world.size) | own

    def publish(self, contents: Tree, summary: Summary, early: bool = False) -> Summary:
        """Write the result; or, while training goes on, an early one beside it. Only rank 0's arguments count."""

        def write() -> None:
            path = self.outputs.early if early else self.path
            if path and (not early or self.outputs.may_write_early()):  # another may have taken its name meanwhile
                with whole_file(path, self.workspace.folder) as file:
                    write_tree(file, self.header(summary) | {EARLY_MARK: self.path.name if early else None, **contents})

        self.take_timing()
        self.world.on_root(write)
        return summary
