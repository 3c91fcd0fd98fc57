"""The command that draws a result."""

from pathlib import Path

import click

from hpcgcnn.cli.session import alone

FORMATS = click.Choice(("png", "pdf", "svg"), case_sensitive=False)


@click.command()
@click.argument("result", type=Path)
@click.option("-o", "--output", type=Path, metavar="DIR", help="The folder: RESULT-figures by default.")
@click.option("--format", type=FORMATS, default="png", show_default=True, help="Of the figures.")
@click.option("--overwrite", is_flag=True, help="Also replace files that plot did not write.")
@alone
def plot(result: Path, output: Path | None, format: str, overwrite: bool) -> None:
    """Draw the figures that suit a result, and write an HTML report."""
    from hpcgcnn.tasks import plotting

    print(*plotting.plot(result, output, format, overwrite), sep="\n")


COMMANDS = (plot,)
