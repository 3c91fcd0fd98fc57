"""What every task shares: claiming the result's name, checkpoints, progress, and publishing."""

import hashlib
import time
import warnings
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from enum import Enum, auto
from pathlib import Path
from typing import Any

from hpcgcnn.errors import InputError, changed_input
from hpcgcnn.io.frames import require_shards
from hpcgcnn.io.hdf5 import whole_file
from hpcgcnn.io.publishing import require_new
from hpcgcnn.io.results import Summary, header, open_result, stored_deck, stored_summary
from hpcgcnn.io.trees import Tree, write_tree
from hpcgcnn.io.workspace import Checkpoint, Workspace
from hpcgcnn.parallel.packing import pack
from hpcgcnn.parallel.world import World
from hpcgcnn.running.allocation import Placement, slurm_seconds_left
from hpcgcnn.running.checkpointer import Checkpointer, Deadline
from hpcgcnn.running.driver import Driver
from hpcgcnn.running.job import Observer
from hpcgcnn.running.progress import ProgressDisplay
from hpcgcnn.running.timing import timing_tree
from hpcgcnn.settings.deck import SETTINGS, require_unchanged, values_of
from hpcgcnn.settings.declare import SIMULATE
from hpcgcnn.settings.sections import Deck
from hpcgcnn.signals import StopRequest


class Mode(Enum):
    NEW = auto()
    OVERWRITE = auto()
    RESUME = auto()


@dataclass(frozen=True)
class Finished:
    """A result that --resume found."""

    fingerprint: str | None  # None for a simulation, which any later release checks against its contents
    summary: Summary
    goes_on: bool  # whether it is a simulation with steps still to take


class _NothingLeft(Exception):
    """Leaves a task whose result is already whole."""


class Run:
    """One run of a deck, whose result is `deck.output.path`. Every rank calls each method together."""

    def __init__(self, deck: Deck, world: World, mode: Mode, stop: StopRequest) -> None:
        assert deck.output.path is not None
        self.deck, self.world, self.mode, self.stop = deck, world, mode, stop
        self.path = Path(deck.output.path)
        if not self.path.name:
            raise InputError(f"cannot write {self.path}: it is a folder")
        self.early_path = self.path.with_suffix(f".early{self.path.suffix}")
        self.workspace = Workspace(self.path)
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
            summary = task(self)
            published = True
        except _NothingLeft as done:
            (summary,) = done.args
        finally:
            self._display.close()
            self.workspace.release(keep_checkpoint=not published)
        if self.world.is_root and self._early_is_own():
            self.early_path.unlink()
        return summary

    def _early_is_own(self) -> bool:
        with suppress(InputError), open_result(self.early_path) as file:
            return file.attrs.get("early_result_of") == self.path.name
        return False

    def _begin(self) -> tuple[Checkpoint | None, Finished | None]:
        self._protect_inputs()
        self.require_new(self.path)
        self.workspace.claim()
        if self.workspace.checkpoint.exists() and self.mode is Mode.NEW:
            raise InputError(f"{self.workspace.folder} holds a checkpoint. Use --resume, or --overwrite to discard it")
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
                return None, Finished(fingerprint, stored_summary(file), goes_on)
        return None, None

    def require_new(self, path: Path) -> None:
        """Refuse to replace a file, unless the user has asked for that."""
        require_new(path, overwrite=self.mode is not Mode.NEW)

    def _protect_inputs(self) -> None:
        for key, value in values_of(self.deck).items():
            if SETTINGS[key].declaration.is_path and key != "output.path":
                for name in value if isinstance(value, list | tuple) else [value]:
                    if self.path.match(name) or str(self.path) == name:
                        raise InputError(f"the result {self.path} would replace {key}. Use -o to name another")

    def driver(self, data: object = None) -> Driver:
        """The driver for this run's jobs. `data` is what they work on: --resume is refused if that has changed."""
        self._fingerprint = fingerprint = hashlib.sha256(pack(data)).hexdigest()
        if (earlier := self.checkpoint or self.finished) and earlier.fingerprint not in (fingerprint, None):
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
            with whole_file(self.early_path if early else self.path, self.workspace.folder) as file:
                write_tree(
                    file, {**self.header(summary), "early_result_of": self.path.name if early else None, **contents}
                )

        self.take_timing()
        self.world.on_root(write)
        return summary
