"""What a command runs in. MPI and NumPy load on first use, so that --help answers at once."""

import functools
import io
import os
import re
import sys
from collections.abc import Callable
from contextlib import ExitStack, redirect_stdout
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from hpcgcnn.errors import InputError
from hpcgcnn.parallel.launch import NO_MPI, SERIAL_VARIABLE, all_ranks, launched, library
from hpcgcnn.signals import StopRequest

if TYPE_CHECKING:
    from hpcgcnn.io.results import Summary
    from hpcgcnn.parallel.world import World
    from hpcgcnn.settings.deck import Values
    from hpcgcnn.settings.sections import Deck
    from hpcgcnn.tasks.run import Run

Command = Callable[..., None]
settings_argument = click.argument("settings", metavar="[KEY=VALUE]...", nargs=-1)
json_option = click.option("--json", "in_json", is_flag=True, help="Print JSON.")


class Session(ExitStack):
    """Every process of a launch runs the command, and only the first is heard."""

    def __init__(self, stop: StopRequest) -> None:
        super().__init__()
        self.stop, self.speaks = stop, True
        if launched()[0] and not os.environ.get(SERIAL_VARIABLE):
            self._fall_silent()

    def _fall_silent(self) -> None:
        self.speaks = False
        self.enter_context(redirect_stdout(io.StringIO()))

    @functools.cached_property
    def world(self) -> "World":
        comm = all_ranks()
        from hpcgcnn.parallel.failure import joined

        if comm is not None and comm.rank:
            self._fall_silent()
        return self.enter_context(joined(comm))

    def deck(self, values: Callable[[], "Values"], settings: tuple[str, ...]) -> "Deck":
        """The deck that `values`, which may read files, and the KEY=VALUE arguments make together."""
        world = self.world
        from hpcgcnn import kernels
        from hpcgcnn.settings.deck import resolve
        from hpcgcnn.settings.parsing import overridden
        from hpcgcnn.settings.sections import Deck

        kernels.variant()
        return world.from_root(lambda: resolve(overridden(values(), settings)), Deck)

    def compute(
        self,
        values: Callable[[], "Values"],
        name: str,
        task: "Callable[[Run], Summary] | None" = None,
        *,
        settings: tuple[str, ...],
        output: Path | None,
        overwrite: bool,
        resume: bool,
        deck_file: Path | None = None,
    ) -> None:
        """Run a task, into the file `name`.h5 unless the user named another."""
        world = self.world
        from hpcgcnn.io.outputs import Mode
        from hpcgcnn.report.text import as_text
        from hpcgcnn.settings.parsing import anchored
        from hpcgcnn.tasks import task_named
        from hpcgcnn.tasks.run import Run

        if overwrite and resume:
            raise InputError("--overwrite and --resume exclude each other")
        if not os.environ.get(SERIAL_VARIABLE) and library() is None:
            print(f"hpcgcnn: running on one core, as {NO_MPI}", file=sys.stderr)
        default = re.sub(r"[^\w.-]+", "_", name).strip("_-")

        def with_result() -> "Values":
            chosen = anchored({"output.path": str(output)}, Path()) if output else {}
            return anchored({"output.path": f"{default}.h5"}, Path()) | values() | chosen

        deck = self.deck(with_result, settings)
        mode = Mode.OVERWRITE if overwrite else Mode.RESUME if resume else Mode.NEW
        summary = Run(deck, world, mode, self.stop, deck_file).perform(task or task_named(deck.task).execute)
        print(as_text(summary | {"result": deck.output.path}))


def alone(command: Command) -> Command:
    """A command that needs no MPI. Under a launcher, the first process runs it and the others do nothing."""

    @click.pass_obj
    @functools.wraps(command)
    def first_only(session: Session, /, **arguments: Any) -> None:
        if session.speaks:
            command(**arguments)

    return first_only
