"""The commands that give a result another format, and that print a first deck."""

import sys
from pathlib import Path

import click

from hpcgcnn.cli.session import alone, settings_argument


@click.command()
@click.argument("result", type=Path)
@click.argument("file", type=Path)
@click.option("--table", metavar="NAME", help="The table for a .csv, in place of the result's obvious one.")
@click.option("--precision", type=click.Choice(["float32", "float64"]), help="Of the frames in a .npy or .tif.")
@click.option("--overwrite", is_flag=True, help="Replace FILE.")
@alone
def export(result: Path, file: Path, table: str | None, precision: str | None, overwrite: bool) -> None:
    """Write a result in the format that FILE's suffix names.

    \b
    .csv             a forecast, a prediction, curves, diagnostics or another table
    .npy .tif .gif   a simulation's frames
    .xdmf            the same for ParaView, which reads them from RESULT
    .tex             the law or model, as a LaTeX document
    .py              the same, as a module that needs only NumPy
    """
    from hpcgcnn.export import formats
    from hpcgcnn.report.text import as_text

    print(as_text(formats.export(result, file, overwrite, table, precision)))


@click.command()
@click.argument("task", type=click.Choice(["identify", "simulate", "approximate", "forecast"], case_sensitive=False))
@click.argument("data", required=False)
@settings_argument
@alone
def init(task: str, data: str | None, settings: tuple[str, ...]) -> None:
    """Print a commented deck to start from.

    For simulate, DATA is a built-in law, the result of identify, or a frame to start from.
    """
    from hpcgcnn.settings.deck import SETTINGS
    from hpcgcnn.tasks.first_deck import first_deck

    if data and "=" in data and data.partition("=")[0] in SETTINGS:
        settings, data = (data, *settings), None
    deck, choice = first_deck(task, data, settings)
    click.echo(deck.encode())  # TOML is UTF-8 in any locale
    if choice:
        print(f"hpcgcnn: {choice}", file=sys.stderr)


COMMANDS = (export, init)
