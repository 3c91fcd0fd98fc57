"""Tasks: a deck in, a result file out."""

import importlib
from typing import TYPE_CHECKING, Protocol, cast

if TYPE_CHECKING:
    import h5py

    from hpcgcnn.io.results import Summary
    from hpcgcnn.parallel.world import World
    from hpcgcnn.settings.sections import Deck
    from hpcgcnn.tasks.run import Run

# The task that applies and describes each kind of /model.
TASK_OF_MODEL = {"lattice": "identify", "table": "approximate", "forecaster": "forecast", "forecasters": "forecast"}


class Task(Protocol):
    """What each module of this package that is named after a task holds. Every rank calls these together."""

    def execute(self, run: "Run") -> "Summary":
        """Do the work and publish the result."""

    def check(self, deck: "Deck", world: "World") -> "Summary":
        """Refuse what `execute` would refuse, and say what the run would need."""


class FittingTask(Task, Protocol):
    """`deck.law.model` is the stored model, and `deck.data` the new data."""

    def predict(self, run: "Run") -> "Summary": ...

    def score(self, deck: "Deck", world: "World") -> "Summary": ...

    def describe(self, file: "h5py.File") -> str:
        """The model in readable form. Only rank 0 calls this."""


def task_named(name: str) -> FittingTask:
    return cast(FittingTask, importlib.import_module(f"{__name__}.{name}"))
