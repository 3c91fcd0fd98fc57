"""Starting MPI, and catching a launcher that does not match the library."""

import os
from typing import TYPE_CHECKING

from hpcgcnn.errors import HpcgcnnError

if TYPE_CHECKING:
    from mpi4py.MPI import Intracomm

SERIAL_VARIABLE = "HPCGCNN_SERIAL"
# Each launcher's variables for the number of processes and for this one's place among them. SLURM_NTASKS is
# not among them, because serial batch steps have it too.
LAUNCHERS = {
    "OMPI_COMM_WORLD_SIZE": "OMPI_COMM_WORLD_RANK",
    "PMI_SIZE": "PMI_RANK",
    "SLURM_STEP_NUM_TASKS": "SLURM_PROCID",
}
NO_MPI = (
    "no MPI library was found. Load your cluster's MPI module, or install one with `pip install mpich` "
    "(hpcgcnn's `mpich` extra)"
)


def launched() -> tuple[int, int]:
    """This process's place among those that the launcher started, and their number."""
    for size, place in LAUNCHERS.items():
        if size in os.environ:
            return int(os.environ.get(place, 0)), int(os.environ[size])
    return 0, 1


def library() -> str | None:
    """The MPI library's name and version, if there is one."""
    try:
        from mpi4py import MPI
    except (ImportError, RuntimeError):
        return None
    return " ".join(MPI.Get_library_version().replace("\0", "").splitlines()[0].split(",")[0].split())


def all_ranks() -> "Intracomm | None":
    """The communicator of the job that this process was started in, or None to run alone."""
    if os.environ.get(SERIAL_VARIABLE):
        return None
    _, processes = launched()
    name = library()
    if name is None:
        if processes > 1:
            raise HpcgcnnError(f"started as {processes} processes, but {NO_MPI}")
        return None
    from mpi4py import MPI

    if MPI.COMM_WORLD.size == 1 and processes > 1:
        raise HpcgcnnError(
            f"the launcher started {processes} processes, but the MPI library ({name}) joined none of them. "
            "Use the library's own mpiexec, or srun with --mpi=pmi2 (MPICH) or --mpi=pmix (Open MPI). "
            f"Set {SERIAL_VARIABLE}=1 if each process is meant to run alone"
        )
    return MPI.COMM_WORLD
