"""Each task on 4,096 ranks: a projection from what one machine can measure, and not a measurement.

    python -m benchmarks.projection [CASE ...]

Times come from runs on one rank. Counts of messages and bytes come from real runs on 16 and 64 ranks, whose times
mean nothing where those share cores; the counts grow on from there as they grew between the two.
"""

import json
import math
import subprocess
import sys
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import h5py
import numpy as np

from benchmarks import DECKS, report

RANKS, RANKS_A_NODE = 4096, 128
LATENCY, BANDWIDTH = 2e-6, 12.5e9  # seconds a hop, and bytes a second: 100 Gb/s InfiniBand
CALL_SECONDS, COPY_RATE = 1e-5, 2e9  # Python's part in a message, and in packing each byte of it
LOOKUPS_A_MODULE, LOOKUP_RATE = 4, 2e4  # on a shared file system, which each node asks once
COUNTED = (16, 64)
KERNEL, HALO, SCATTER_GATHER, IO, SERIAL = range(5)

# The command. Its last rank leaves its own figures, and on one rank the length of each piece of a search.
RANK = """
import atexit, json, os, sys, time
from pathlib import Path
from hpcgcnn.cli import main

rounds = []

def timed(piece):
    def run():
        began = time.perf_counter()
        result = piece()
        rounds[-1].append(time.perf_counter() - began)
        return result
    return run

def leave():
    from hpcgcnn.parallel.launch import launched
    if launched()[0] == launched()[1] - 1:
        modules = sum(bool(getattr(module, "__file__", None)) for module in sys.modules.values())
        figures = {"modules": modules, "rounds": rounds}
        Path("rank.json").write_text(json.dumps(figures))

def watch():
    from hpcgcnn.running import round
    deal = round.deal
    round.deal = lambda world, needed, *rest: rounds.append([]) or deal(world, list(map(timed, needed)), *rest)

os.environ["OPENBLAS_NUM_THREADS"] = "1"
watch()
atexit.register(leave)
main()
"""


@dataclass(frozen=True)
class Case:
    arguments: Callable[[int], list]  # for a rank count
    longer: int = 1  # the projected run, over the measured ones
    # Where the work grows with the ranks: a run that leaves one rank all the reading, writing and serial work of
    # the full size, and next to nothing for the kernels.
    remainder: list | None = None


def lattice(side: int, steps: int, stride: int, writers: int = 1) -> list:
    settings = f"lattice.shape=[{side}, {side}]", f"run.steps={steps}", f"output.every={steps}"
    return ["simulate", "wei-billings", *settings, f"output.stride={stride}", f"output.writers={writers}"]


def swarms(restarts: int, *more: str) -> list:
    return ["run", DECKS / "wei_billings.toml", f"fit.restarts={restarts}", "fit.max_units=10", *more]


def trajectories(count: int, epochs: int) -> list:
    return ["run", DECKS / "saddle.toml", f"fit.trajectories={count}", f"fit.epochs={epochs}", "fit.target_rmse=0"]


NOISY_FILM = ["run", DECKS / "wei_billings.toml", "fit.method=auto", "data.noise=0.05"]
CASES = {
    "simulate": Case(lambda ranks: lattice(1024 * math.isqrt(ranks), 1000, 16), 200, lattice(4096, 1, 1)),
    "simulate_256_writers": Case(
        lambda ranks: lattice(1024 * math.isqrt(ranks), 1000, 16, max(ranks // 16, 1)), 200, lattice(256, 1, 1)
    ),
    "identify_paper": Case(swarms, 20, swarms(RANKS, "fit.iterations=1", "fit.particles=2")),
    "trajectories": Case(lambda ranks: trajectories(8 * ranks, 100_000), 100, trajectories(8 * RANKS, 128)),
    "identify_default": Case(lambda _: NOISY_FILM),
    "forecast": Case(lambda _: ["run", DECKS / "mackey_glass_auto.toml"]),
}


def measure(arguments: list, ranks: int) -> dict:
    with tempfile.TemporaryDirectory() as folder:
        command = ["mpiexec", "-n", str(ranks), sys.executable, "-c", RANK, *arguments, "-o", "result.h5"]
        subprocess.run(command, cwd=folder, check=True, capture_output=True)
        with h5py.File(Path(folder, "result.h5")) as file:
            timing = dict(file["timing"].attrs) | {"start": file.attrs["seconds"] - file["timing"].attrs["seconds"]}
        return timing | json.loads(Path(folder, "rank.json").read_text())


def extended(small: np.ndarray, large: np.ndarray) -> np.ndarray:
    """At RANKS, along the straight line through two counts, or level where that would fall."""
    return large + np.maximum(large - small, 0) / (COUNTED[1] - COUNTED[0]) * (RANKS - COUNTED[1])


def project(case: Case) -> dict[str, float]:
    alone = measure(case.arguments(1), 1)
    remainder = measure(case.remainder, 1) if case.remainder else alone
    small, large = (measure(case.arguments(ranks), ranks) for ranks in COUNTED)
    messages, sizes = (extended(small[name], large[name]) for name in ("messages", "bytes"))
    messages[HALO], sizes[HALO] = large["messages"][HALO], large["bytes"][HALO]  # blocks keep their size
    # Only a collective operation takes a hop for each doubling of the ranks, but every message is priced as one.
    network = messages * (CALL_SECONDS + LATENCY * math.log2(RANKS)) + sizes * (1 / BANDWIDTH + 1 / COPY_RATE)
    work = case.longer * alone["maximum"][KERNEL]
    parts = {
        "start_up": alone["start"] + large["modules"] * LOOKUPS_A_MODULE * RANKS / RANKS_A_NODE / LOOKUP_RATE,
        "kernel": work if case.remainder else sum(max(pieces, default=0) for pieces in alone["rounds"]),
        "halo": case.longer * network[HALO],
        "scatter_gather": case.longer * (network.sum() - network[HALO]),
        "io": remainder["maximum"][IO] * (case.longer if large["messages"][HALO] else 1),  # frames, or one result
        "serial": remainder["maximum"][SERIAL],
    }
    on_one_rank = work * (RANKS if case.remainder else 1) + parts["io"] + parts["serial"] + alone["start"]
    total = sum(parts.values())
    return parts | {"seconds": total, "speed_up": on_one_rank / total, "modules": large["modules"]}


if __name__ == "__main__":
    for name in sys.argv[1:] or CASES:
        report(projection=name, ranks=RANKS, **project(CASES[name]))
