"""Reruns chapter 4 of Boiko (2010) from the shipped decks, and prints our figures beside the printed ones.

python -m benchmarks.thesis [KEY=VALUE ...]
"""

from benchmarks import report, timing  # noqa: F401  # isort: skip

import subprocess
import sys
import tempfile
from collections import Counter
from pathlib import Path

import h5py
import numpy as np

from benchmarks import DECKS
from hpcgcnn.io.trees import read_tree

# The lowest and the median of the eight printed columns, by epoch.
TABLE_1 = {0: (6.48, 6.48), 70: (1.11, 1.72), 191: (0.186, 0.736), 540: (0.0218, 0.0565), 1675: (0.000907, 0.0041)}
TABLE_1 |= {5087: (1e-5, 9.81e-5)}
TABLE_4 = {0: (5.95, 5.97), 1: (4.68, 4.75), 10: (4.10, 4.11), 100: (3.91, 4.00), 400: (0.303, 0.856)}
TABLE_4 |= {2500: (0.0974, 0.146), 25_000: (0.0212, 0.0332), 100_000: (0.0096, 0.0213), 555_000: (0.00196, 0.00756)}
# The lowest, the median and the highest of the eight.
TABLE_2 = {"training": (0.000954, 0.00529, 1.58), "test": (1.88, 2.03, 2.78), "overall": (1.435, 1.60, 2.28)}
TABLE_3 = {"training": (0.000977, 0.00764, 1.20), "test": (1.95, 2.07, 2.78), "overall": (1.48, 1.62, 2.25)}
TABLE_5 = {"training": (0.00196, 0.00756, 0.0172), "test": (0.430, 0.565, 0.902), "overall": (0.383, 0.510, 0.713)}
FIGURES = {20: ("saddle_fine", 0.000999), 21: ("cubic_saddle_small", 0.050009), 22: ("cubic_saddle_fine", 0.050001)}


def candidates(deck, *settings):
    with tempfile.TemporaryDirectory() as folder:
        result = Path(folder) / "result.h5"
        command = [sys.executable, "-m", "hpcgcnn", "run", DECKS / f"{deck}.toml", *settings, *sys.argv[1:]]
        subprocess.run([*command, "-o", result], check=True, stdout=subprocess.DEVNULL)
        with h5py.File(result) as file:
            return read_tree(file["candidates"])


def rounded(values):
    return [float(f"{value:.3g}") for value in values]


def progress(table, found, printed):
    curves, epochs = np.c_[found["starting_rmse"], found["curves"]], [0, *found["curve_epochs"]]
    for epoch, figures in printed.items():
        report(
            table=table,
            epoch=epoch,
            ours=rounded(np.quantile(curves[:, epochs.index(epoch)], [0, 0.5])),
            printed=figures,
        )


def ends(table, found, printed, rows=slice(None)):
    for name, figures in printed.items():
        report(
            table=table, rmse=name, ours=rounded(np.quantile(found[f"{name}_rmse"][rows], [0, 0.5, 1])), printed=figures
        )
    outcome(found, rows, table=table)


def outcome(found, rows=slice(None), **name):
    labels = found["labels"][rows]
    needed = found["epochs"][rows][labels == "converged"]
    span = [int(needed.min()), int(needed.max())] if len(needed) else None
    lowest = {f"lowest_{kind}": float(found[f"{kind}_rmse"][rows].min()) for kind in ("training", "overall")}
    winner = float(found["overall_rmse"][found["winners"][0]])
    report(**name, labels=Counter(labels.tolist()), epochs_to_converge=span, **lowest, winner_overall=winner)


def main():
    precise = candidates("saddle_precise")
    progress(1, precise, TABLE_1)
    outcome(precise, table=1)
    ends(2, candidates("saddle"), TABLE_2)
    ends(3, candidates("saddle_repeated"), TABLE_3, slice(8, None))
    cubic = candidates("cubic_saddle")
    progress(4, cubic, TABLE_4)
    ends(5, cubic, TABLE_5)
    for figure, (deck, printed) in FIGURES.items():
        outcome(candidates(deck), figure=figure, printed_training=printed)
    for deck in "saddle", "saddle_precise":
        outcome(candidates(deck, "fit.trajectories=64"), deck=deck, trajectories=64)
    for half_width in 0.1, 1.0:
        found = candidates("saddle", "fit.trajectories=64", f"fit.start_range={half_width}")
        outcome(found, deck="saddle", trajectories=64, start_range=half_width)
    for half_width in 0.5, 1.0:
        found = candidates("cubic_saddle", f"fit.start_range={half_width}")
        outcome(found, deck="cubic_saddle", start_range=half_width)


if __name__ == "__main__":
    main()
