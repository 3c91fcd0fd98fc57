"""The commands. Every rank runs each of them, and only rank 0 is heard."""

import os
import platform
import re
import sys
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import click

import hpcgcnn
from hpcgcnn import kernels
from hpcgcnn.errors import InputError
from hpcgcnn.io.frames import require_shards
from hpcgcnn.io.results import Summary, as_json, model_group, open_result, stored_deck, stored_summary
from hpcgcnn.parallel.launch import NO_MPI, SERIAL_VARIABLE, library
from hpcgcnn.parallel.world import World
from hpcgcnn.report.text import as_text
from hpcgcnn.settings.deck import Values, as_toml, resolve, values_of
from hpcgcnn.settings.declare import FITTING, FORECAST, IDENTIFY, SIMULATE
from hpcgcnn.settings.parsing import anchored, overridden, read_deck
from hpcgcnn.settings.sections import Deck
from hpcgcnn.signals import StopRequest
from hpcgcnn.tasks import TASK_OF_MODEL, task_named
from hpcgcnn.tasks.run import Mode, Run

PROVENANCE = ("hpcgcnn_version", "created", "ranks", "variant", "seconds")
INHERITED = {IDENTIFY: ("data.missing", "data.bin"), FORECAST: ("fit.coverage",)}  # from a fit, by predict and score
Command = Callable[..., None]


@dataclass(frozen=True)
class Session:
    world: World
    stop: StopRequest

    def deck(self, values: Callable[[], Values], settings: tuple[str, ...]) -> Deck:
        """The deck that `values`, which may read files, and the KEY=VALUE arguments make together."""
        kernels.variant()
        return self.world.from_root(lambda: resolve(overridden(values(), settings)), Deck)

    def compute(
        self,
        values: Callable[[], Values],
        name: str,
        task: Callable[[Run], Summary] | None = None,
        *,
        settings: tuple[str, ...],
        output: Path | None,
        overwrite: bool,
        resume: bool,
    ) -> None:
        """Run a task, into the file `name`.h5 unless the user named another."""
        if overwrite and resume:
            raise InputError("--overwrite and --resume exclude each other")
        if not os.environ.get(SERIAL_VARIABLE) and library() is None:
            print(f"hpcgcnn: running on one core, as {NO_MPI}", file=sys.stderr)
        default = re.sub(r"[^\w.-]+", "_", name).strip("_-")

        def with_result() -> Values:
            chosen = anchored({"output.path": str(output)}, Path()) if output else {}
            return anchored({"output.path": f"{default}.h5"}, Path()) | values() | chosen

        deck = self.deck(with_result, settings)
        mode = Mode.OVERWRITE if overwrite else Mode.RESUME if resume else Mode.NEW
        summary = Run(deck, self.world, mode, self.stop).perform(task or task_named(deck.task).execute)
        print(as_text(summary | {"result": deck.output.path}))


settings_argument = click.argument("settings", metavar="[KEY=VALUE]...", nargs=-1)
json_option = click.option("--json", "in_json", is_flag=True, help="Print JSON.")


def computing(command: Command) -> Command:
    """Gives a command the arguments that `Session.compute` takes by keyword."""
    for decorate in (
        click.pass_obj,
        click.option("--resume", is_flag=True, help="Continue from a checkpoint or result, if there is one."),
        click.option("--overwrite", is_flag=True, help="Replace the result, and discard any checkpoint."),
        click.option("-o", "--output", type=Path, metavar="RESULT.h5", help="The result file."),
        settings_argument,
    ):
        command = decorate(command)
    return command


@click.group(context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(hpcgcnn.__version__)
def commands() -> None:
    """Learn the local law behind a film of a changing field, and run it on lattices of any size.

    Commands run alone or under mpiexec or srun. KEY=VALUE overrides a setting, such as fit.radius=2.
    """


@commands.command()
@click.argument("deck", type=Path)
@computing
def run(session: Session, deck: Path, **options: Any) -> None:
    """Run the task of a TOML deck."""
    session.compute(lambda: read_deck(deck), deck.stem, **options)


def _fitting_command(task: str, purpose: str) -> None:
    @commands.command(task, help=purpose)
    @click.argument("data")
    @computing
    def fit(session: Session, data: str, **options: Any) -> None:
        values = anchored({"task": task, "data.path": data}, Path())
        session.compute(lambda: values, f"{Path(data).stem}-{task}", **options)


PURPOSES = ("Learn the local law of a film.", "Fit a function to a table.", "Forecast a series.")
for _task, _purpose in zip(FITTING, PURPOSES, strict=True):
    _fitting_command(_task, _purpose)


@commands.command()
@click.argument("law")
@computing
def simulate(session: Session, law: str, **options: Any) -> None:
    """Run a built-in law, or the result of identify."""
    from hpcgcnn.lattice.builtin import BUILT_IN

    is_file = law.lower() not in BUILT_IN and (Path(law).suffix or Path(law).is_file())
    values = anchored({"task": SIMULATE, "law.model" if is_file else "law.name": law}, Path())
    session.compute(lambda: values, f"{Path(law).stem}-{SIMULATE}", **options)


def _applying(model: Path, data: str, world: World) -> Values:
    """The settings for applying a stored model to data."""

    def read() -> Values:
        with open_result(model) as file:
            task = TASK_OF_MODEL[model_group(file, *TASK_OF_MODEL).attrs["kind"]]
            fitted = values_of(stored_deck(file))
        reading = {key: fitted[key] for key in INHERITED.get(task, ()) if key in fitted}
        return anchored({"task": task, "law.model": str(model), "data.path": data, **reading}, Path())

    return world.from_root(read, Values)


@commands.command()
@click.argument("model", type=Path)
@click.argument("data")
@computing
def predict(session: Session, model: Path, data: str, **options: Any) -> None:
    """Apply a stored model to new data."""
    values = _applying(model, data, session.world)
    if (task := values["task"]) == IDENTIFY:
        values |= {"task": SIMULATE, "run.steps": 1}  # a simulation that starts where the film ends
    session.compute(lambda: values, f"{Path(data).stem}-predict", task_named(task).predict, **options)


@commands.command()
@click.argument("model", type=Path)
@click.argument("data")
@settings_argument
@json_option
@click.pass_obj
def score(session: Session, model: Path, data: str, settings: tuple[str, ...], in_json: bool) -> None:
    """A stored model's errors on new data, beside the baselines."""
    values = _applying(model, data, session.world) | {"run.steps": 10}
    summary = task_named(str(values["task"])).score(session.deck(lambda: values, settings), session.world)
    print(as_json(summary) if in_json else as_text(summary))


@commands.command()
@click.argument("path", metavar="DECK", type=Path)
@settings_argument
@click.pass_obj
def check(session: Session, path: Path, settings: tuple[str, ...]) -> None:
    """Validate a deck and its data; show the resolved deck and the memory per rank."""
    deck = session.deck(lambda: read_deck(path), settings)
    needs = task_named(deck.task).check(deck, session.world)
    print(as_toml(deck))
    print("\n".join(f"# {line}" for line in as_text(needs).splitlines()))  # so that the output is a deck too


@commands.command()
@click.argument("result", type=Path)
@json_option
@click.pass_obj
def show(session: Session, result: Path, in_json: bool) -> None:
    """A run's summary, and its model in readable form."""

    def read() -> None:
        with open_result(result) as file:
            require_shards(file)
            summary = {"task": file.attrs["task"]} | stored_summary(file)
            if "model" in file:
                summary["model"] = task_named(TASK_OF_MODEL[file["model"].attrs["kind"]]).describe(file)
            summary["provenance"] = {name: file.attrs[name] for name in PROVENANCE if name in file.attrs}
        print(as_json(summary) if in_json else as_text(summary))

    session.world.on_root(read)


@commands.command()
@click.pass_obj
def info(session: Session) -> None:
    """The version, the MPI library and the vector variant in use."""
    facts = {
        "hpcgcnn": hpcgcnn.__version__,
        "python": platform.python_version(),
        "mpi": library() or NO_MPI,
        "ranks": session.world.size,
        "variant": kernels.variant(),
        "variants_available": kernels.runnable_variants(),
    }
    print(as_text(facts))
