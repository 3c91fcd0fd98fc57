"""Runs one command on every rank, and turns whatever ends it into one message and one exit code."""

import contextlib
import io
import sys
import warnings

import click

from hpcgcnn.cli.commands import Session, commands
from hpcgcnn.errors import HpcgcnnError, InputError
from hpcgcnn.parallel.failure import describe, joined
from hpcgcnn.parallel.launch import all_ranks, launched
from hpcgcnn.signals import StopRequest


def _invoke(arguments: list[str], session: Session) -> None:
    try:
        with commands.make_context("hpcgcnn", arguments or ["--help"], obj=session) as context:
            commands.invoke(context)
    except click.exceptions.Exit:
        pass
    except click.ClickException as error:
        raise InputError(f"{error.format_message()} See hpcgcnn --help") from None


def launch(arguments: list[str], stop: StopRequest) -> int:
    try:
        comm = all_ranks()
    except HpcgcnnError as error:
        if launched()[0] == 0:
            print(f"hpcgcnn: {error}", file=sys.stderr)
        return error.exit_code
    speaks = comm is None or comm.rank == 0
    warnings.formatwarning = lambda message, *_: f"hpcgcnn: warning: {message}\n"
    try:
        with joined(comm) as world, contextlib.redirect_stdout(sys.stdout if speaks else io.StringIO()):
            _invoke(arguments, Session(world, stop))
    except BrokenPipeError:
        return 1
    except (Exception, KeyboardInterrupt) as error:
        code, message = describe(error)
        if speaks:
            print(f"hpcgcnn: {message}", file=sys.stderr, flush=True)
        return code
    return 0
