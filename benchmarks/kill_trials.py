"""Kills runs at random moments, resumes each on another rank count, and compares every bit with an unbroken run.

python -m benchmarks.kill_trials [TRIALS]
"""

import contextlib
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import h5py
import numpy as np
import psutil

from benchmarks import DECKS, report

# Checkpoints are so frequent that most of a run is spent writing.
SIMULATION = ["simulate", "wei-billings", "lattice.shape=[301,257]", "run.steps=300", "output.every=5"]
RUNS = {
    "simulation": [
        [*SIMULATION, "diagnostics.lyapunov=true", "run.checkpoint_every=0.01"],
        [*SIMULATION, "output.writers=2", "output.compression=lzf", "run.checkpoint_every=0.01"],
    ],
    "identification": [
        ["run", DECKS / "wei_billings.toml", "fit.max_units=30", "fit.iterations=40", "run.checkpoint_every=0.01"],
    ],
    "default identification": [["run", DECKS / "quickstart.toml", "output.picture=false", "run.checkpoint_every=0.01"]],
}


def start(arguments: list, ranks: int, result: Path) -> subprocess.Popen:
    """The running command, from the moment that it claims its result."""
    command = ["mpiexec", "-n", str(ranks), sys.executable, "-m", "hpcgcnn", *arguments, "-o", result, "--resume"]
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    while process.poll() is None and not Path(f"{result}.work").exists():
        time.sleep(0.001)
    return process


def contents(result: Path) -> dict[str, bytes]:
    found = {}

    def visit(name: str, member: h5py.HLObject) -> None:
        if isinstance(member, h5py.Dataset) and member.dtype.kind in "fiu":
            found[name] = member[...].tobytes()

    with h5py.File(result) as file:
        file.visititems(visit)
    return found


def trials(arguments: list, count: int, rng: np.random.Generator) -> np.ndarray:
    """How many trials gave the same bits, and how many of their kills found a checkpoint, or a file half written."""
    tally = np.zeros(3, int)
    with tempfile.TemporaryDirectory() as folder:
        whole = start(arguments, 2, Path(folder, "whole.h5"))
        began = time.perf_counter()
        whole.wait()
        seconds, expected = time.perf_counter() - began, contents(Path(folder, "whole.h5"))
        for trial in range(count):
            result, (before, after) = Path(folder, f"{trial}.h5"), rng.permutation([1, 2, 3])[:2]
            process = start(arguments, before, result)
            time.sleep(rng.uniform(0, seconds))
            with contextlib.suppress(psutil.NoSuchProcess):
                for victim in reversed(psutil.Process(process.pid).children(recursive=True)):
                    victim.kill()
            process.kill()
            process.wait()
            work = Path(f"{result}.work")
            state = (work / "checkpoint.h5").exists(), not all(map(_is_whole, [*work.glob("*.h5"), *work.glob(".*")]))
            tally += (start(arguments, after, result).wait() == 0 and contents(result) == expected, *state)
    return tally


def _is_whole(path: Path) -> bool:
    with contextlib.suppress(OSError, RuntimeError), h5py.File(path) as file:
        return len(file) > 0 and path.suffix != ".partial"
    return False


if __name__ == "__main__":
    total, generator = int(sys.argv[1]) if sys.argv[1:] else 50, np.random.default_rng(0)
    for name, commands in RUNS.items():
        tally = sum(trials(arguments, total // len(commands), generator) for arguments in commands)
        counts = dict(
            zip(("identical", "killed_after_a_checkpoint", "killed_while_writing"), tally.tolist(), strict=True)
        )
        report(run=name, trials=total // len(commands) * len(commands), **counts)
