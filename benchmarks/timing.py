"""Timing on one core. Import this before NumPy, so that every library starts with one thread."""

import json
import os
import time
from collections.abc import Callable, Mapping

os.environ.update(dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "NUMBA_NUM_THREADS"), "1"))
os.environ["DEVITO_LOGGING"] = "ERROR"
if hasattr(os, "sched_setaffinity"):  # JAX has no other way to be held to one core
    os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})

Run = Callable[[], object]


def seconds(run: Run, repeats: int = 3) -> float:
    """The least processor time of a call, after one that warms up."""
    return side_by_side({"": run}, repeats)[""]


def side_by_side(runs: Mapping[str, Run], repeats: int = 3) -> dict[str, float]:
    """As `seconds` for each, taken in turns so that a drifting clock speed favours none."""
    times: dict[str, list[float]] = {name: [] for name in runs}
    for _ in range(1 + repeats):
        for name, run in runs.items():
            began = time.process_time()
            run()
            times[name].append(time.process_time() - began)
    return {name: min(taken[1:]) for name, taken in times.items()}


def report(**figures: object) -> None:
    """Print one JSON object on a line."""
    rounded = {name: float(f"{v:.4g}") if isinstance(v, float) else v for name, v in figures.items()}
    print(json.dumps(rounded), flush=True)
