"""The command that prints a result."""

from pathlib import Path

import click

from hpcgcnn.cli.session import alone, json_option


@click.command()
@click.argument("result", type=Path)
@json_option
@alone
def show(result: Path, in_json: bool) -> None:
    """A run's summary, and its model in readable form."""
    from hpcgcnn.io.results import as_json, open_result
    from hpcgcnn.report.text import as_text
    from hpcgcnn.tasks.stored_model import overview

    with open_result(result) as file:
        summary = overview(file)
    print(as_json(summary) if in_json else as_text(summary))


COMMANDS = (show,)
