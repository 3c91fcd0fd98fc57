"""The commands that every rank runs."""

import platform
import re
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

import hpcgcnn
from hpcgcnn.cli.session import Command, Session, json_option, settings_argument
from hpcgcnn.parallel.launch import NO_MPI, library

if TYPE_CHECKING:
    from hpcgcnn.settings.deck import Values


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


def _from_here(values: "Values") -> "Values":
    from hpcgcnn.settings.parsing import anchored

    return anchored(values, Path())


@click.command()
@click.argument("deck", type=Path)
@computing
def run(session: Session, deck: Path, **options: Any) -> None:
    """Run the task of a TOML deck."""
    from hpcgcnn.settings.parsing import read_deck

    session.compute(lambda: read_deck(deck), deck.stem, deck_file=deck, **options)


def _fitting_command(task: str, purpose: str) -> click.Command:
    @click.command(task, help=purpose)
    @click.argument("data")
    @computing
    def fit(session: Session, data: str, **options: Any) -> None:
        session.compute(lambda: _from_here({"task": task, "data.path": data}), f"{Path(data).stem}-{task}", **options)

    return fit


identify = _fitting_command("identify", "Learn the local law of a film.")
approximate = _fitting_command("approximate", "Fit a function to a table.")
forecast = _fitting_command("forecast", "Forecast a series.")


@click.command()
@click.argument("law")
@computing
def simulate(session: Session, law: str, **options: Any) -> None:
    """Run a built-in law, the result of identify, or a PDE such as "u_t = u_xx - v; v_t = u"."""
    from hpcgcnn.model.builtin import BUILT_IN

    values: dict[str, Any] = {"task": "simulate"}
    if re.match(r"\s*\w+_tt?\s*=", law):
        sides = (each.partition("=") for each in law.split(";") if each.strip())
        values["law.equation"], law = {left.strip(): right.strip() for left, _, right in sides}, "pde"
    else:
        is_file = law.lower() not in BUILT_IN and (Path(law).suffix or Path(law).is_file())
        values["law.model" if is_file else "law.name"] = law
    session.compute(lambda: _from_here(values), f"{Path(law).stem}-simulate", **options)


@click.command()
@click.argument("model", type=Path)
@click.argument("data")
@computing
def predict(session: Session, model: Path, data: str, **options: Any) -> None:
    """Apply a stored model to new data."""
    from hpcgcnn.tasks import task_named
    from hpcgcnn.tasks.stored_model import applied_to

    values = applied_to(model, data, session.world)
    if (task := values["task"]) == "identify":
        values |= {"task": "simulate", "run.steps": 1}  # a simulation that starts where the film ends
    session.compute(lambda: values, f"{Path(data).stem}-predict", task_named(task).predict, **options)


@click.command()
@click.argument("model", type=Path)
@click.argument("data")
@settings_argument
@json_option
@click.pass_obj
def score(session: Session, model: Path, data: str, settings: tuple[str, ...], in_json: bool) -> None:
    """A stored model's errors on new data, beside the baselines."""
    from hpcgcnn.io.results import as_json
    from hpcgcnn.report.text import as_text
    from hpcgcnn.tasks import task_named
    from hpcgcnn.tasks.stored_model import applied_to

    values = applied_to(model, data, session.world) | {"run.steps": 10}
    summary = task_named(str(values["task"])).score(session.deck(lambda: values, settings), session.world)
    print(as_json(summary) if in_json else as_text(summary))


@click.command()
@click.argument("path", metavar="DECK", type=Path)
@settings_argument
@click.pass_obj
def check(session: Session, path: Path, settings: tuple[str, ...]) -> None:
    """Validate a deck and its data; show the resolved deck and the memory per rank."""
    from hpcgcnn.report.text import as_text
    from hpcgcnn.settings.deck import as_toml
    from hpcgcnn.settings.parsing import read_deck
    from hpcgcnn.tasks import task_named

    deck = session.deck(lambda: read_deck(path), settings)
    needs = task_named(deck.task).check(deck, session.world)
    print(as_toml(deck))
    print("\n".join(f"# {line}" for line in as_text(needs).splitlines()))  # so that the output is a deck too


@click.command()
@click.pass_obj
def info(session: Session) -> None:
    """The version, the MPI library and the vector variant in use."""
    from hpcgcnn import kernels
    from hpcgcnn.report.text import as_text

    facts = {
        "hpcgcnn": hpcgcnn.__version__,
        "python": platform.python_version(),
        "ranks": session.world.size,
        "mpi": library() or NO_MPI,
        "variant": kernels.variant(),
        "variants_available": kernels.runnable_variants(),
    }
    print(as_text(facts))


COMMANDS = (run, identify, approximate, forecast, simulate, predict, score, check, info)
