"""Runs one command, and turns whatever ends it into one message and one exit code."""

import sys
import warnings

import click

import hpcgcnn
from hpcgcnn.cli import computing, exporting, plotting, showing, studying
from hpcgcnn.cli.session import Session
from hpcgcnn.errors import InputError, describe
from hpcgcnn.signals import StopRequest


@click.group(
    commands=[command for module in (computing, showing, plotting, exporting, studying) for command in module.COMMANDS],
    context_settings={"help_option_names": ["-h", "--help"]},
)
@click.version_option(hpcgcnn.__version__)
def commands() -> None:
    """Learn the local law behind a film of a changing field, and run it on lattices of any size.

    Commands run alone or under mpiexec or srun. KEY=VALUE overrides a setting, such as fit.radius=2.
    """


def _invoke(arguments: list[str], session: Session) -> None:
    try:
        with commands.make_context("hpcgcnn", arguments or ["--help"], obj=session) as context:
            commands.invoke(context)
    except click.exceptions.Exit:
        pass
    except click.ClickException as error:
        # Raised together: were a silent rank to exit first, the launcher could kill the one with the message.
        session.world.raise_first(InputError(f"{error.format_message()} See hpcgcnn --help"))


def launch(arguments: list[str], stop: StopRequest) -> int:
    warnings.formatwarning = lambda message, *_: f"hpcgcnn: warning: {message}\n"
    session = Session(stop)
    try:
        with session:
            _invoke(arguments, session)
    except BrokenPipeError:
        return 1
    except (Exception, KeyboardInterrupt) as error:
        code, message = describe(error)
        if session.speaks:
            print(f"hpcgcnn: {message}", file=sys.stderr, flush=True)
        return code
    return 0
