"""What the tests of exporting share."""

import csv
import runpy
import subprocess
import sys
from pathlib import Path

import numpy as np

from hpcgcnn.cli.launch import launch
from hpcgcnn.export.formats import export
from hpcgcnn.signals import StopRequest

RELEASES = sorted((Path(__file__).parents[1] / "stored").glob("[0-9]*"))
STORED = RELEASES[0]
RESULTS = sorted(path for folder in RELEASES for path in folder.glob("*.h5") if ".shard-" not in path.name)
AWKWARD_NAMES = [
    "=SUM(A1:A9)",
    '<b a="1">&amp;</b>',
    "'''\"\"\"\nraise SystemExit  # \\",
    r"\input{x} $_^%#&~",
    "-Δp, été; 温度",
]


def command(*arguments):
    """The exit code of a command, run in this process."""
    return launch(list(map(str, arguments)), StopRequest())


def simulated(folder, law, *settings, name="run.h5"):
    assert command("simulate", law, *settings, "-o", folder / name) == 0
    return folder / name


def table(result, folder, name=None):
    """The columns of an exported CSV, as lists of text."""
    export(result, folder / "table.csv", overwrite=True, table=name)
    with (folder / "table.csv").open(newline="", encoding="utf-8") as file:
        header, *rows = csv.reader(file)
    return dict(zip(header, map(list, zip(*rows, strict=True)), strict=True))


def numbers(column):
    return np.array([cell or "nan" for cell in column], float)


def module(result, folder):
    """The names in an exported module."""
    export(result, folder / "model.py", overwrite=True)
    return runpy.run_path(str(folder / "model.py"))


def imported_by(path):
    """The packages outside the standard library that running a module loads."""
    script = (
        "import runpy, sys; before = set(sys.modules); runpy.run_path(sys.argv[1]); "
        "print(*{name.partition('.')[0] for name in set(sys.modules) - before} - sys.stdlib_module_names)"
    )
    found = subprocess.run([sys.executable, "-c", script, path], capture_output=True, text=True, check=True)
    return set(found.stdout.split())
