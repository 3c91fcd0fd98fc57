"""The commands for many runs of one deck, and for the job scripts."""

import signal
from pathlib import Path

import click

from hpcgcnn.cli.session import alone, json_option, settings_argument
from hpcgcnn.errors import InputError
from hpcgcnn.parallel.launch import launched
from hpcgcnn.signals import STOP_SIGNALS

overwrite_option = click.option("--overwrite", is_flag=True, help="Replace what an earlier call wrote.")


def _rank_counts(text: str | None) -> list[int]:
    from hpcgcnn.studies.launchers import available_ranks

    if text is None:
        most = available_ranks()
        return sorted({most, *(2**power for power in range(most.bit_length()))})
    words = text.replace(",", " ").split()
    if not words or not all(word.isdecimal() and int(word) for word in words):
        raise InputError(f"--ranks {text!r}: expected positive whole numbers, such as 1,2,4")
    return sorted(set(map(int, words)))


@click.command()
@click.argument("deck", type=Path)
@settings_argument
@click.option(
    "--ranks", metavar="1,2,4", help="Numbers of ranks; by default they double up to the job's, or the cores."
)
@click.option("--weak", is_flag=True, help="Grow the cells, restarts or trajectories with the ranks.")
@click.option("--repeats", type=click.IntRange(1, 1000), default=3, show_default=True, help="Runs of each point.")
@click.option("--launcher", metavar="COMMAND", help="In place of the MPI library's mpiexec, or of srun in a job.")
@click.option("--keep", is_flag=True, help="Keep one result of each point.")
@click.option("-o", "--output", type=Path, metavar="DIR", help="The folder for the tables and the plot.")
@overwrite_option
@json_option
@alone
def scaling(
    deck: Path,
    settings: tuple[str, ...],
    ranks: str | None,
    weak: bool,
    repeats: int,
    launcher: str | None,
    keep: bool,
    output: Path | None,
    overwrite: bool,
    in_json: bool,
) -> None:
    """Time a deck on several numbers of ranks."""
    from hpcgcnn.io.results import as_json
    from hpcgcnn.report.text import as_text
    from hpcgcnn.settings.deck import resolve
    from hpcgcnn.settings.parsing import overridden, read_deck
    from hpcgcnn.studies.launchers import chosen_launcher
    from hpcgcnn.studies.scaling import Study

    if launched()[1] > 1:
        raise InputError("scaling starts its own ranks: run it without mpiexec or srun")
    counts, resolved = _rank_counts(ranks), resolve(overridden(read_deck(deck), settings))
    folder = output or Path(f"{deck.stem}-{'weak' if weak else 'strong'}")
    study = Study(resolved, counts, weak, chosen_launcher(launcher, counts[-1]), folder)
    study.claim(overwrite, deck)
    for number in STOP_SIGNALS:
        signal.signal(number, signal.default_int_handler)
    fault = study.perform(repeats, keep)
    if study.findings.has_times:
        summary = study.findings.summary(folder)
        print(as_json(summary) if in_json else as_text(summary), flush=True)
    if fault:
        raise fault


@click.command()
@click.argument("results", metavar="RESULT.h5...", type=Path, nargs=-1, required=True)
@click.option("-o", "--output", type=Path, metavar="TABLE.csv", help="Also write the table to this file.")
@overwrite_option
@alone
def collect(results: tuple[Path, ...], output: Path | None, overwrite: bool) -> None:
    """Many results, or folders of them, in one table."""
    from hpcgcnn.io.outputs import require_apart
    from hpcgcnn.report.text import as_text
    from hpcgcnn.studies.collecting import collected
    from hpcgcnn.studies.rows import write_rows

    if output and output.suffix.lower() != ".csv":
        raise InputError(f"-o {output}: the table's name must end in .csv")
    rows = collected(results)
    if output:
        require_apart([output], [("a result", Path(row["result"])) for row in rows])
        write_rows(output, rows, overwrite)
    print(as_text({"results": rows}))


@click.command("srun-mpi")
@alone
def srun_mpi() -> None:
    """The value of srun --mpi that suits the MPI library."""
    from hpcgcnn.studies.launchers import srun_plugin

    print(srun_plugin())


COMMANDS = (scaling, collect, srun_mpi)
