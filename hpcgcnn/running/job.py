"""Every long computation is an explicit state and a bounded step."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol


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


class Observer(Protocol):
    """`jobs` are those so far, the running one last."""

    saves: bool  # whether it needs the finished ones

    def after_step(self, jobs: Sequence[Job]) -> None:
        """Called on every rank that has the observer."""

    def during_step(self, jobs: Sequence[Job]) -> bool:
        """Called on rank 0 alone, now and then, by a step that can be cut short. Returns whether it should be."""
