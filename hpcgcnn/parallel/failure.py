"""A failure on any rank ends the whole job."""

import os
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from hpcgcnn.errors import describe
from hpcgcnn.parallel.launch import require_joined
from hpcgcnn.parallel.world import World

if TYPE_CHECKING:
    from mpi4py.MPI import Intracomm

# How long a failed rank waits for the others to fail too. Rank 0 waits least, so that it speaks first.
ROOT_PATIENCE_SECONDS = 4.0
PATIENCE_SECONDS = 6.0
FLUSH_SECONDS = 0.1


def _all_failed(alarm: "Intracomm") -> bool:
    deadline = time.monotonic() + (PATIENCE_SECONDS if alarm.rank else ROOT_PATIENCE_SECONDS)
    request = alarm.Ibarrier()
    while not request.Test():
        if time.monotonic() > deadline:
            return False
        time.sleep(0.001)
    return True


@contextmanager
def joined(comm: "Intracomm | None") -> Iterator[World]:
    """The world of `comm`. An error that every rank meets is raised on each; any other aborts the job."""
    if comm is not None:
        require_joined(comm)
    if comm is None or comm.size == 1:
        yield World()
        return
    # Private copies keep our messages apart from the caller's, and the alarm apart from both.
    work, alarm = comm.Dup(), comm.Dup()
    world = World(work)
    try:
        yield world
    except BaseException as error:
        if _all_failed(alarm):
            raise
        code, message = describe(error)
        print(f"hpcgcnn: rank {comm.rank}: {message}", file=sys.stderr, flush=True)
        time.sleep(FLUSH_SECONDS)  # the launcher drops output that it has not yet forwarded
        comm.Abort(code)
        os._exit(code)  # type: ignore[unreachable, unused-ignore]  # under srun, Abort can return
    finally:
        world.close()
        work.Free()
        alarm.Free()
