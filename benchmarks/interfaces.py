"""Each task on a small input and on one ten times as large: as a command, under mpiexec, and from Python.

    python -m benchmarks.interfaces [CASE ...]

Seconds are from launch to exit, imports and files included; megabytes are the largest process's peak.
"""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from benchmarks import report

SIZES = (1, 10)


def film(size: int) -> np.ndarray:
    """A noisy, stirred bistable medium."""
    rng, frames = np.random.default_rng(0), []
    u = rng.uniform(-1, 1, (96, 96 * size))
    for _ in range(60):
        neighbours = sum(np.roll(u, step, axis) for step in (1, -1) for axis in (0, 1))
        u = u + 0.1 * (neighbours - 4 * u) + 0.3 * np.sin(np.pi * u) + 0.2 * (np.roll(u, 1, 1) - u)
        frames.append(u + rng.normal(0, 0.01, u.shape))
    return np.array(frames)


def start(size: int) -> np.ndarray:
    return np.random.default_rng(0).random((1024, 1024 * size))


def table(size: int) -> np.ndarray:
    """Friedman's first function, in the last column."""
    rng = np.random.default_rng(0)
    a, b, c, d, e = x = rng.random((5, 2000 * size))
    y = 10 * np.sin(np.pi * a * b) + 20 * (c - 0.5) ** 2 + 10 * d + 5 * e + rng.normal(0, 0.3, len(a))
    return np.vstack([x, y]).T


def series(size: int) -> np.ndarray:
    """A seasonal threshold autoregression."""
    values = np.random.default_rng(0).normal(0, 0.3, 1500 * size)
    for t in range(2, len(values)):
        values[t] += (0.8 if values[t - 1] < 0 else -0.4) * values[t - 1] + 0.2 * values[t - 2] + np.sin(t / 3)
    return values


@dataclass(frozen=True)
class Case:
    data: Callable[[int], np.ndarray]
    command: str
    python: str  # the same work, on the array `a`


CASES = {
    "identify": Case(film, "identify a.npy", "GCNN().fit(a)"),
    "identify_paper": Case(
        film, "identify a.npy fit.method=paper fit.max_units=30", "GCNN(method='paper', max_units=30).fit(a)"
    ),
    "simulate": Case(
        start,
        "simulate kaneko lattice.initial=a.npy run.steps=2000 output.every=2000",
        "simulate('kaneko', a, steps=2000, every=2000)",
    ),
    "approximate": Case(table, "approximate a.npy data.column=5", "MLPRegressor().fit(a[:, :5], a[:, 5])"),
    "forecast": Case(
        series, "forecast a.npy fit.horizons=[1,5] fit.backtest=0", "Forecaster(horizons=[1, 5]).fit(a).predict(a)"
    ),
}


def timed(command: list[str], folder: str) -> tuple[float, int]:
    began = time.perf_counter()
    process = subprocess.Popen(command, cwd=folder, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise subprocess.CalledProcessError(status, command)
    return round(time.perf_counter() - began, 2), round(usage.ru_maxrss * 1024 / 1e6)


def _save(case: Case, size: int, path: Path) -> None:
    np.save(path, case.data(size))


def measure(case: Case, size: int) -> dict[str, tuple[float, int]]:
    ours = [sys.executable, "-m", "hpcgcnn"]
    command = [*ours, *case.command.split(), "-o", "result.h5", "--overwrite"]
    ways = {
        "command": command,
        "two_ranks": ["mpiexec", "-n", "2", *command],
        "python": [sys.executable, "-c", f"import hpcgcnn, numpy; a = numpy.load('a.npy'); hpcgcnn.{case.python}"],
        "plot": [*ours, "plot", "result.h5"],
    }
    with tempfile.TemporaryDirectory() as folder:
        with ProcessPoolExecutor(1) as pool:  # a child's peak memory begins at its parent's, so ours must stay low
            pool.submit(_save, case, size, Path(folder, "a.npy")).result()
        return {name: timed(words, folder) for name, words in ways.items()}


if __name__ == "__main__":
    for name in sys.argv[1:] or CASES:
        for size in SIZES:
            report(case=name, size=size, **measure(CASES[name], size))
