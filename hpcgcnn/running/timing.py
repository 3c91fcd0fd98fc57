"""The table of time and messages, by phase and over the ranks, that every result holds as /timing."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from hpcgcnn.parallel.clock import Phase
from hpcgcnn.parallel.world import World
from hpcgcnn.running.allocation import Placement

COLUMNS = ("phase", "minimum", "mean", "maximum", "messages", "bytes")


def timing_tree(world: World, placement: Placement) -> dict[str, Any]:
    """Every rank calls this together. `messages` and `bytes` are the busiest rank's.

    It holds no array, and so is stored as attributes: every dataset of a result is the same on any number of ranks.
    """
    seconds, messages, sizes = world.stack(np.array(world.clock.reading())).swapaxes(0, 1)
    return {
        "phase": [phase.name.lower() for phase in Phase],
        "minimum": seconds.min(0).tolist(),
        "mean": seconds.mean(0).tolist(),
        "maximum": seconds.max(0).tolist(),
        "messages": messages.max(0).astype(int).tolist(),
        "bytes": sizes.max(0).astype(int).tolist(),
        "seconds": float(seconds[0].sum()),
        "nodes": placement.nodes,
        "shared_cores": bool(placement.sharing),
    }


def timing_rows(tree: Mapping[str, Any]) -> list[dict[str, Any]]:
    return [dict(zip(COLUMNS, row, strict=True)) for row in zip(*(tree[name] for name in COLUMNS), strict=True)]
