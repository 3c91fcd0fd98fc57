"""Refusing, before it starts, a run that cannot fit in memory or on disk."""

import math
import os
import platform
import resource
from contextlib import suppress
from pathlib import Path

import psutil

from hpcgcnn.errors import InputError
from hpcgcnn.parallel.world import World

BASE_BYTES = 120e6  # Python, its libraries, MPI, and the slabs in flight
UNITS = ("B", "kB", "MB", "GB", "TB", "PB", "EB")
CONTROL_GROUPS = Path("/sys/fs/cgroup")


def byte_size(count: float) -> str:
    power = min(int(math.log10(max(float(count), 1)) // 3), len(UNITS) - 1)
    return f"{count / 1000**power:.3g} {UNITS[power]}"


def _node_memory() -> float:
    """What the node has free, or less if a batch system or container sets a limit."""
    limits = [float(psutil.virtual_memory().available)]
    with suppress(OSError):
        for line in Path("/proc/self/cgroup").read_text().splitlines():
            _, controllers, name = line.split(":", 2)
            root, file = (
                (CONTROL_GROUPS / "memory", "memory.limit_in_bytes") if controllers else (CONTROL_GROUPS, "memory.max")
            )
            for group in (Path(name), *Path(name).parents) if controllers in ("", "memory") else ():
                with suppress(OSError, ValueError):
                    limits.append(float((root / os.path.relpath(group, "/") / file).read_text()))
    return min(limits)


def require_memory(world: World, rank_bytes: float, cause: str) -> None:
    """`rank_bytes` is what this rank's arrays will take."""
    ranks = world.allgather((platform.node(), float(rank_bytes + BASE_BYTES)), tuple[str, float])
    here = [need for node, need in ranks if node == platform.node()]
    address_space = resource.getrlimit(resource.RLIMIT_AS)[0]
    available = min(_node_memory(), float("inf") if address_space < 0 else address_space * len(here))
    refusal = InputError(
        f"{cause} needs {byte_size(sum(here))} of memory for the {len(here)} rank{'s' * (len(here) > 1)} on one node, "
        f"where {byte_size(available)} is available"
    )
    world.raise_first(refusal if sum(here) > available else None)


def require_disk(needed: float, free: float, path: Path, advice: str) -> None:
    if needed > free:
        raise InputError(f"{path} needs {byte_size(needed)} of disk, where {byte_size(free)} is free. {advice}")
