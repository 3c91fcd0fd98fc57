"""The command that starts a number of ranks: the MPI library's own mpiexec, srun, or one that the user names."""

import itertools
import os
import re
import shlex
import shutil
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import psutil

from hpcgcnn.errors import HpcgcnnError, InputError
from hpcgcnn.parallel.launch import (
    NO_MPI,
    RANK_VARIABLES,
    SERIAL_VARIABLE,
    SIZE_VARIABLES,
    is_open_mpi,
    library,
    srun_plugins,
)
from hpcgcnn.running.allocation import own_cores

PLACEHOLDER = "{ranks}"
MOST_LOCAL_RANKS = 1024
ANSWER_SECONDS = 30
# Debian installs each library's launcher under a name of its own, and only one of them as mpiexec.
MPIEXEC_NAMES = ("mpiexec", "mpiexec.openmpi", "mpiexec.hydra")
OPEN_MPI_VERSION, MPICH_VERSION = "OpenRTE|Open MPI|PRRTE", "HYDRA|Intel"
# What a shell inside another launch holds, and would mislead the ranks that it starts.
INHERITED = (*RANK_VARIABLES, *SIZE_VARIABLES, "PMI_FD", "PMI_JOBID", "SLURM_STEP_", "SLURM_CPU_BIND", SERIAL_VARIABLE)


@dataclass(frozen=True)
class Launcher:
    words: tuple[str, ...]
    tasks_by_node: tuple[int, ...] = ()  # of the allocation that srun's steps run in

    def __str__(self) -> str:
        return shlex.join(self.words) or "none"

    def command(self, ranks: int) -> list[str]:
        if any(PLACEHOLDER in word for word in self.words):
            return [word.replace(PLACEHOLDER, str(ranks)) for word in self.words]
        words = [*self.words, "-n", str(ranks)] if self.words else []
        if self.tasks_by_node:  # as few nodes as hold the ranks: srun would spread them over all
            nodes = 1 + sum(tasks < ranks for tasks in itertools.accumulate(self.tasks_by_node))
            words.insert(1, f"--nodes={nodes}")
        return words


def ranks_environment() -> dict[str, str]:
    return {name: value for name, value in os.environ.items() if not name.startswith(INHERITED)}


def _by_node(variable: str) -> tuple[int, ...]:
    """SLURM writes a count for each node as "64(x3),32"."""
    groups = re.findall(r"(\d+)(?:\(x(\d+)\))?", os.environ.get(variable, ""))
    return tuple(int(count) for count, nodes in groups for _ in range(int(nodes or 1)))


def allocated_tasks() -> tuple[int, ...]:
    """The tasks that each node of this SLURM job has room for; none outside a job."""
    tasks, cpus = _by_node("SLURM_TASKS_PER_NODE"), _by_node("SLURM_JOB_CPUS_PER_NODE")
    if set(tasks) == {1} and "SLURM_NTASKS_PER_NODE" not in os.environ:  # as a job that asks only for nodes can have
        return tuple(count // int(os.environ.get("SLURM_CPUS_PER_TASK", 1)) for count in cpus) or tasks
    return tasks


def available_ranks() -> int:
    """The tasks of this SLURM job, or else the cores that we may use."""
    return sum(allocated_tasks()) or min(psutil.cpu_count(logical=False) or 1, own_cores().bit_count())


def _answer(*command: str) -> str:
    try:
        ended = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, timeout=ANSWER_SECONDS)
    except (OSError, subprocess.TimeoutExpired):
        return ""
    return (ended.stdout + ended.stderr).decode(errors="replace")


def srun_plugin() -> str:
    """The value of `srun --mpi` that suits both the library and this SLURM, unless the user has chosen one."""
    named = os.environ.get("SLURM_MPI_TYPE", "")
    # srun hands its own plugin, by default the site's, down to its step and to the jobs that are submitted from there.
    if named and not any(variable.startswith("SLURM_STEP_") for variable in os.environ):
        return named
    if library() is None:
        return "none"
    offered, wanted = _answer("srun", "--mpi=list").split(), srun_plugins()
    suited = next((plugin for plugin in wanted if plugin in offered), wanted[0])
    return named if named.startswith(suited) else suited  # which may give a version, as in pmix_v4


def _own_mpiexec() -> tuple[str, ...]:
    """mpi4py looks for a library in Python's own environment first, so we look there first for its launcher."""
    version = OPEN_MPI_VERSION if is_open_mpi() else MPICH_VERSION
    for folder, name in itertools.product([str(Path(sys.executable).parent), *os.get_exec_path()], MPIEXEC_NAMES):
        if (path := shutil.which(name, path=folder)) and re.search(version, _answer(path, "--version")):
            return (path, "--oversubscribe") if is_open_mpi() else (path,)
    raise HpcgcnnError(f"no mpiexec on the PATH belongs to the MPI library ({library()}). Name one with --launcher")


def _words_of(named: str) -> list[str]:
    try:
        words = shlex.split(named)
    except ValueError as error:
        raise InputError(f"--launcher {named!r}: {error}") from None
    if not (words and shutil.which(words[0])):
        raise InputError(f"--launcher {named!r}: no such command")
    return words


def _srun(words: list[str], most_ranks: int) -> Launcher:
    tasks = allocated_tasks()
    if tasks and most_ranks > sum(tasks) and not {"-O", "--overcommit"} & set(words):
        raise InputError(f"--ranks goes up to {most_ranks}, but this SLURM job has {sum(tasks)} tasks")
    # The user's own options come later, and so win. A step that we run inside holds the CPUs, unless they are shared.
    ours = [f"--mpi={srun_plugin()}", *["--overlap"] * ("SLURM_STEP_ID" in os.environ)]
    return Launcher((words[0], *ours, *words[1:]), tasks)


def chosen_launcher(named: str | None, most_ranks: int) -> Launcher:
    if library() is None and most_ranks > 1:
        raise HpcgcnnError(NO_MPI)
    if named is not None:
        words = _words_of(named)
        return _srun(words, most_ranks) if Path(words[0]).name == "srun" else Launcher(tuple(words))
    if allocated_tasks() and shutil.which("srun"):
        return _srun(["srun"], most_ranks)
    if most_ranks > MOST_LOCAL_RANKS:
        raise InputError(
            f"--ranks goes up to {most_ranks}, over the limit of {MOST_LOCAL_RANKS} for one machine. "
            "Run the study inside a SLURM job, or name a launcher with --launcher"
        )
    return Launcher(_own_mpiexec() if library() else ())
