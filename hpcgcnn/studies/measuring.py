"""One run of a study: launching it, and reading how long it took."""

import shlex
import subprocess
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import h5py
import psutil

from hpcgcnn.errors import DivergenceError, HpcgcnnError, InputError
from hpcgcnn.io.trees import read_tree
from hpcgcnn.studies.launchers import ranks_environment

PHASE_FIGURES = ("minimum", "mean", "maximum", "messages", "bytes")
ENDING_SECONDS = 3.0
QUOTED_LINES = 12
OUR_PREFIX = "hpcgcnn: "


@dataclass(frozen=True)
class Measurement:
    ranks: int
    nodes: int
    shared_cores: bool
    seconds: float  # of the work, without start-up
    launch_seconds: float  # from launch to exit
    phases: dict[str, dict[str, float]]  # each of PHASE_FIGURES, by phase

    @classmethod
    def of(cls, file: h5py.File, launch_seconds: float) -> Self:
        timing = read_tree(file["timing"])
        phases = {name: {each: timing[each][k] for each in PHASE_FIGURES} for k, name in enumerate(timing["phase"])}
        ranks, shared = int(file.attrs["ranks"]), bool(timing["shared_cores"])
        return cls(ranks, timing["nodes"], shared, timing["seconds"], launch_seconds, phases)


def _end(process: "subprocess.Popen[bytes]") -> None:
    """Ranks that outlived their launcher would go on computing."""
    with suppress(psutil.NoSuchProcess):
        launcher = psutil.Process(process.pid)
        family = [launcher, *launcher.children(recursive=True)]
        launcher.terminate()
        for survivor in psutil.wait_procs(family, ENDING_SECONDS)[1]:
            with suppress(psutil.NoSuchProcess):
                survivor.kill()


def _failure(code: int, output: str) -> HpcgcnnError:
    """The run's own message; or, if it left none, the last words of its launcher."""
    lines = [line for line in output.splitlines() if line.strip(" -=")]
    own = [line.removeprefix(OUR_PREFIX) for line in lines if line.startswith(OUR_PREFIX) and "warning:" not in line]
    is_told = own and "Traceback" not in output
    cause = own[-1] if is_told else "\n  ".join([f"exit code {code}", *lines[-QUOTED_LINES:]])
    kinds = {kind.exit_code: kind for kind in (InputError, DivergenceError) if is_told}
    return kinds.get(code, HpcgcnnError)(cause)


def timed_launch(command: list[str], log: Path) -> float:
    """Run the command, with its output added to the log, and give the seconds that it took."""
    with log.open("a+b", buffering=0) as output:
        output.write(f"$ {shlex.join(command)}\n".encode(errors="replace"))
        start, began = output.tell(), time.monotonic()
        process = subprocess.Popen(
            command, stdin=subprocess.DEVNULL, stdout=output, stderr=output, env=ranks_environment()
        )
        try:
            code = process.wait()
        except KeyboardInterrupt:
            _end(process)
            raise
        if code:
            output.seek(start)
            raise _failure(code, output.read().decode(errors="replace"))
    return time.monotonic() - began
