"""Starting MPI, and catching a launcher that does not match the library."""

import os
import sys
import time
import warnings
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from hpcgcnn.errors import HpcgcnnError

if TYPE_CHECKING:
    from mpi4py.MPI import Intracomm

SERIAL_VARIABLE = "HPCGCNN_SERIAL"
# What launchers tell a process, the innermost launcher first. SLURM_NTASKS is left out, because serial batch steps have
# it too. PALS, of HPE Cray machines, counts the processes of one node only, and PMIx does not count them.
RANK_VARIABLES = ("OMPI_COMM_WORLD_RANK", "PMI_RANK", "PALS_RANKID", "PMIX_RANK", "SLURM_PROCID")
SIZE_VARIABLES = ("OMPI_COMM_WORLD_SIZE", "PMI_SIZE", "SLURM_STEP_NUM_TASKS", "PALS_LOCAL_SIZE")
MPIEXEC_MARKS = ("OMPI_COMM_WORLD_SIZE", "MPI_LOCALNRANKS")  # set by Open MPI's and MPICH's launchers, never by srun
SPEAKING_SECONDS = 2.0
NO_MPI = (
    "no MPI library was found. Load your cluster's MPI module, or install one with `pip install mpich` "
    "(hpcgcnn's `mpich` extra)"
)


def _in_slurm_shell() -> bool:
    """Whether the variables of an srun were only inherited, by a shell that starts this one process.

    That is so at the prompt of `srun --pty bash`, and in a batch script that was submitted from inside a step.
    """
    if "SLURM_STEP_NUM_TASKS" not in os.environ or any(mark in os.environ for mark in MPIEXEC_MARKS):
        return False
    with suppress(OSError, KeyError):
        if b"/slurm_script\0" in Path("/proc", os.environ["SLURM_TASK_PID"], "cmdline").read_bytes():
            return True
    # A task of srun has no terminal, or else leads its session. A shell gives each command a group of its own.
    with suppress(OSError), Path(os.ctermid()).open():
        return "SLURM_PTY_PORT" in os.environ and os.getpgrp() != os.getsid(0)
    return False


def _first_set(variables: tuple[str, ...], default: int) -> int:
    return next((int(os.environ[name]) for name in variables if name in os.environ), default)


def launched() -> tuple[int, int]:
    """This process's place among those that the launcher started, and how many they are at least."""
    if _in_slurm_shell():
        return 0, 1
    place = _first_set(RANK_VARIABLES, 0)
    return place, max(_first_set(SIZE_VARIABLES, 1), place + 1)


def library_details() -> str | None:
    """All that the MPI library says of itself, if there is one. Asking does not start MPI."""
    try:
        import mpi4py

        mpi4py.rc.initialize, mpi4py.rc.finalize = False, True
        from mpi4py import MPI
    except (ImportError, RuntimeError):
        return None
    return MPI.Get_library_version().replace("\0", "")


def library() -> str | None:
    """The MPI library's name and version, if there is one."""
    details = library_details()
    return details and " ".join(details.splitlines()[0].split(",")[0].split())


def is_open_mpi() -> bool:
    """The other libraries that mpi4py loads are MPICH and its descendants."""
    return "Open MPI" in (library() or "")


def srun_plugins() -> tuple[str, ...]:
    """The values of `srun --mpi` that can start this library, the likeliest first."""
    details = library_details() or ""
    if "CRAY MPICH" in details:
        return "cray_shasta", "pmi2"
    return ("pmix", "pmi2") if is_open_mpi() or "--with-pmi=pmix" in details else ("pmi2", "pmix")


def _refusal(cause: str) -> HpcgcnnError:
    place, refusal = launched()[0], HpcgcnnError(f"the launcher started several processes, but {cause}")
    if place == 1 and _first_set(SIZE_VARIABLES, 1) == 1:  # the first process cannot tell that there are others
        print(f"hpcgcnn: rank 1: {refusal}", file=sys.stderr, flush=True)
    elif place:
        time.sleep(SPEAKING_SECONDS)  # only the first process speaks, and a launcher kills it when another fails
    return refusal


def require_joined(comm: "Intracomm") -> None:
    """Refuse a launch that has left each process in a world of its own, where all would do the whole job."""
    from mpi4py import MPI

    if MPI.COMM_WORLD.size == 1 and launched()[1] > 1 and comm != MPI.COMM_SELF and not os.environ.get(SERIAL_VARIABLE):
        raise _refusal(
            f"the MPI library ({library()}) joined none of them. Use srun --mpi={srun_plugins()[0]}, or the library's "
            f"own {'mpirun' if is_open_mpi() else 'mpiexec'}. Set {SERIAL_VARIABLE}=1 if each is meant to run alone"
        )


def all_ranks() -> "Intracomm | None":
    """The communicator of the job that this process was started in, or None to run alone."""
    if os.environ.get(SERIAL_VARIABLE) or _in_slurm_shell():  # there MPI would wait for ranks that never come
        return None
    if library() is None:
        if launched()[1] > 1:
            raise _refusal(NO_MPI)
        return None
    from mpi4py import MPI

    if not MPI.Is_initialized():
        with warnings.catch_warnings(action="ignore"):  # each process would warn of what require_joined says once
            MPI.Init_thread(MPI.THREAD_SERIALIZED)  # rank 0 deals work out from a second thread
    require_joined(MPI.COMM_WORLD)
    return MPI.COMM_WORLD
