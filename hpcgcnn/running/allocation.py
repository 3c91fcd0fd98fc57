"""What the scheduler and the launcher have given this job: its time, and its cores."""

import functools
import operator
import os
import platform
import re
import subprocess
import time
from collections import Counter, defaultdict
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from typing import Self

from hpcgcnn.parallel.world import World

QUERY_SECONDS = 10


def slurm_seconds_left() -> float | None:
    """Of the SLURM job that this process runs in, if there is one and it has a limit."""
    if not (job := os.environ.get("SLURM_JOB_ID")):
        return None
    # The controller knows of a limit that has been changed; the variable, from SLURM 23.02 on, is as at the start.
    with suppress(OSError, subprocess.SubprocessError):
        query = ["squeue", "--noheader", f"--jobs={job}", "--format=%A %L"]
        listing = subprocess.run(query, capture_output=True, text=True, check=True, timeout=QUERY_SECONDS).stdout
        row = re.search(rf"^{re.escape(job)} (?:(\d+)-)?(?:(\d+):)?(\d+):(\d+)$", listing, re.MULTILINE)
        return row and sum(int(n or 0) * unit for n, unit in zip(row.groups(), (86400, 3600, 60, 1), strict=True))
    end = os.environ.get("SLURM_JOB_END_TIME", "")
    return int(end) - time.time() if end.isdecimal() else None


def own_cores() -> int:
    """A bit for each core that this process may run on."""
    cores = os.sched_getaffinity(0) if hasattr(os, "sched_getaffinity") else range(os.cpu_count() or 1)
    return sum(1 << core for core in cores)


def oversubscription(masks: Iterable[int]) -> tuple[int, int] | None:
    """Some ranks of a node, and the fewer cores to which their masks confine them."""
    counts = Counter(masks)
    for cores in (functools.reduce(operator.or_, counts), *counts):
        ranks = sum(count for mask, count in counts.items() if not mask & ~cores)
        if ranks > cores.bit_count():
            return ranks, cores.bit_count()
    return None


@dataclass(frozen=True)
class Placement:
    nodes: int
    sharing: str  # in words, if any ranks share a core

    @classmethod
    def of(cls, world: World) -> Self:
        """Every rank calls this, and rank 0's answer counts."""
        nodes = defaultdict(list)
        for node, mask in world.gather((platform.node(), hex(own_cores())), tuple[str, str]):
            nodes[node].append(int(mask, 16))
        for node, masks in nodes.items():
            if crowded := oversubscription(masks):
                ranks, cores = crowded
                return cls(len(nodes), f"{ranks} ranks share {cores} core{'s' * (cores > 1)} on {node}")
        return cls(len(nodes), "")
