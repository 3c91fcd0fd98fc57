"""Timing on one core. Import this before NumPy, so that every library starts with one thread."""

import os
import resource
import time
from collections.abc import Callable, Mapping

os.environ.update(dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "NUMBA_NUM_THREADS"), "1"))
os.environ["DEVITO_LOGGING"] = "ERROR"
if hasattr(os, "sched_setaffinity"):  # JAX has no other way to be held to one core
    os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})

Run = Callable[[], object]


def _processor_seconds() -> float:
    """Of this process, and of the children that it has waited for."""
    children = resource.getrusage(resource.RUSAGE_CHILDREN)
    return time.process_time() + children.ru_utime + children.ru_stime


def _timed(run: Run) -> float:
    began = _processor_seconds()
    run()
    return _processor_seconds() - began


def side_by_side(runs: Mapping[str, Run], repeats: int = 3) -> dict[str, float]:
    """The least processor time of each run. They take turns, so that a drifting clock speed favours none.

    A turn is two calls, so that each tool is also timed with its code compiled and its memory recently used.
    """
    turns = [{name: min(_timed(run), _timed(run)) for name, run in runs.items()} for _ in range(repeats)]
    return {name: min(turn[name] for turn in turns) for name in runs}
