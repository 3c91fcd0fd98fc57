"""A deck's wall time and each rank's peak memory, on several rank counts.

python -m benchmarks.scaling input_decks/large_lattice.toml 1,2,4 [KEY=VALUE ...]
"""

import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path

REPEATS = 2
# The command, with each rank leaving its peak resident memory in a file of its own.
RANK = """
import atexit, os, resource
from hpcgcnn.cli import main
atexit.register(lambda: open(f"{os.getpid()}.peak", "w").write(str(resource.getrusage(0).ru_maxrss)))
main()
"""


def measure(deck: Path, ranks: int, settings: list[str]) -> tuple[float, float]:
    """Seconds from launch to exit, and the largest peak in MB."""
    with tempfile.TemporaryDirectory() as folder:
        began = time.perf_counter()
        command = ["mpiexec", "-n", str(ranks), sys.executable, "-c", RANK, "run", deck.resolve(), *settings]
        subprocess.run(command, cwd=folder, check=True, capture_output=True)
        seconds = time.perf_counter() - began
        return seconds, max(int(path.read_text()) for path in Path(folder).glob("*.peak")) * 1024 / 1e6


if __name__ == "__main__":
    deck, counts, *settings = sys.argv[1:]
    first = None
    for ranks in map(int, counts.split(",")):
        seconds, peak = min(measure(Path(deck), ranks, settings) for _ in range(REPEATS))
        first = first or seconds
        figures = {"seconds": round(seconds, 2), "speed_up": round(first / seconds, 2), "peak_mb_per_rank": round(peak)}
        print(json.dumps({"deck": Path(deck).stem, "ranks": ranks, **figures}), flush=True)
