"""Each task on 4,096 ranks: a projection from what one machine can measure, and not a measurement.

    python -m benchmarks.projection [CASE ...]

Times come from runs on one rank. Counts of messages and bytes come from real runs on 16 and 64 ranks, whose times
mean nothing where those share cores. Each grows on from there as it grew between its two measurements.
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

DECKS = Path(__file__).resolve().parent.parent / "input_decks"
RANKS, RANKS_A_NODE = 4096, 128
LATENCY, BANDWIDTH = 2e-6, 12.5e9  # seconds a hop, and bytes a second: 100 Gb/s InfiniBand
CALL_SECONDS, COPY_RATE = 1e-5, 2e9  # Python's part in a message, and in packing each byte of it
LOOKUPS_A_MODULE, LOOKUP_RATE = 4, 2e4  # on a shared file system, which each node asks once
COUNTED, TIMED = (16, 64), (1, 16)
KERNEL, HALO, SCATTER_GATHER, IO, SERIAL = range(5)

# The command. Its last rank leaves its own figures, and on one rank the length of each piece of a search.
RANK = """
import atexit, json, resource, sys, time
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
        figures = {"modules": modules, "peak": resource.getrusage(0).ru_maxrss * 1024, "rounds": rounds}
        Path("rank.json").write_text(json.dumps(figures))

def watch():
    from hpcgcnn.running import round
    deal = round.deal
    round.deal = lambda world, needed, *rest: rounds.append([]) or deal(world, list(map(timed, needed)), *rest)

import os
os.environ["OPENBLAS_NUM_THREADS"] = "1"
watch()
atexit.register(leave)
main()
"""


@dataclass(frozen=True)
class Case:
    """`arguments` are those for a rank count. The projected run is `longer` times as long as the measured ones."""

    arguments: Callable[[int], list]
    grows: bool = True
    longer: int = 1


def lattice(ranks: int) -> list:
    side = 1024 * math.isqrt(ranks)
    settings = f"lattice.shape=[{side}, {side}]", "run.steps=500", "output.every=500", "output.stride=16"
    return ["simulate", "wei-billings", *settings]


CASES = {
    "simulate": Case(lattice, longer=200),
    "identify_paper": Case(
        lambda ranks: ["run", DECKS / "wei_billings.toml", f"fit.restarts={ranks}", "fit.max_units=10"], longer=20
    ),
    "trajectories": Case(
        lambda ranks: [
            *("run", DECKS / "saddle.toml", f"fit.trajectories={8 * ranks}", "fit.epochs=100000"),
            "fit.target_rmse=0",
        ],
        longer=100,
    ),
    "identify_default": Case(
        lambda _: ["run", DECKS / "wei_billings.toml", "fit.method=auto", "fit.samples=60000", "data.noise=0.05"], False
    ),
    "forecast": Case(lambda _: ["run", DECKS / "mackey_glass_auto.toml"], False),
}


def measure(arguments: list, ranks: int) -> dict:
    with tempfile.TemporaryDirectory() as folder:
        command = ["mpiexec", "-n", str(ranks), sys.executable, "-c", RANK, *arguments, "-o", "result.h5"]
        subprocess.run(command, cwd=folder, check=True, capture_output=True)
        with h5py.File(Path(folder, "result.h5")) as file:
            timing = dict(file["timing"].attrs) | {"start": file.attrs["seconds"] - file["timing"].attrs["seconds"]}
        return timing | json.loads(Path(folder, "rank.json").read_text())


def extended(sizes: tuple[int, int], values: list) -> np.ndarray:
    """At RANKS, along the straight line through two measurements, or level where that would fall."""
    small, large = np.array(values, float)
    return large + np.maximum(large - small, 0) / (sizes[1] - sizes[0]) * (RANKS - sizes[1])


def project(case: Case) -> dict[str, float]:
    alone = [measure(case.arguments(size), 1) for size in TIMED[: 1 + case.grows]]
    counted = [measure(case.arguments(ranks), ranks) for ranks in COUNTED]
    seconds = extended(TIMED, [alone[0]["maximum"], alone[-1]["maximum"]])
    messages, sizes = (extended(COUNTED, [run[name] for run in counted]) for name in ("messages", "bytes"))
    messages[HALO], sizes[HALO] = counted[-1]["messages"][HALO], counted[-1]["bytes"][HALO]  # blocks keep their size
    # Only a collective operation takes a hop for each doubling of the ranks, but every message is priced as one.
    network = messages * (CALL_SECONDS + LATENCY * math.log2(RANKS)) + sizes * (1 / BANDWIDTH + 1 / COPY_RATE)
    longest_pieces = sum(max(pieces, default=0) for pieces in alone[0]["rounds"])
    parts = {
        "start_up": alone[0]["start"] + counted[-1]["modules"] * LOOKUPS_A_MODULE * RANKS / RANKS_A_NODE / LOOKUP_RATE,
        "kernel": case.longer * (seconds[KERNEL] / RANKS if case.grows else longest_pieces),
        "halo": case.longer * network[HALO],
        "scatter_gather": case.longer * (network.sum() - network[HALO]),
        "io": seconds[IO] * (case.longer if case.arguments is lattice else 1),
        "serial": seconds[SERIAL],
    }
    total = sum(parts.values())
    return parts | {
        "seconds": total,
        "speed_up": (case.longer * seconds[KERNEL] + parts["io"] + parts["serial"] + alone[0]["start"]) / total,
        "modules": counted[-1]["modules"],
        "worker_mb": extended(COUNTED, [run["peak"] for run in counted]) / 1e6,
    }


if __name__ == "__main__":
    for name in sys.argv[1:] or CASES:
        figures = {key: float(f"{value:.3g}") for key, value in project(CASES[name]).items()}
        print(json.dumps({"projection": name, "ranks": RANKS, **figures}), flush=True)
