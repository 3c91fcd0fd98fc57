"""The files in which a checkpoint keeps a lattice: as many as it takes to keep that work off rank 0."""

import secrets
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

import numpy as np

from hpcgcnn.io.failures import writing
from hpcgcnn.io.shards import Sharding
from hpcgcnn.io.workspace import Workspace
from hpcgcnn.parallel.world import World

STATE = "state"
WRITER_BYTES = 2**30
MOST_WRITERS = 256  # unless output.writers asks for more


@dataclass(frozen=True)
class StateFiles:
    name: str = ""
    count: int = 0

    @classmethod
    def new(cls, workspace: Workspace, asked: Sharding, size: int, world: World) -> Self:
        """A file for each gigabyte or so, if the ranks that would write them share rank 0's file system."""
        name = world.broadcast(f"{STATE}-{secrets.token_hex(4)}", str)
        wider = replace(asked, writers=min(size // WRITER_BYTES, world.size, MOST_WRITERS))
        if wider.writers > asked.writers:
            files = cls(name, len(wider.boxes))
            world.on_root(writing(workspace.checkpoint)(files.paths(workspace)[0].touch))
            if files.in_reach(workspace, wider, world):
                return files
        return cls(name, len(asked.boxes))

    def paths(self, workspace: Workspace) -> list[Path]:
        return [workspace.folder / f"{self.name}-{shard}.h5" for shard in range(self.count)]

    def in_reach(self, workspace: Workspace, sharding: Sharding, world: World) -> bool:
        """Whether every rank that has one of the files to handle sees the first of them."""
        has_one = any(sharding.writer_of(shard, world.size) == world.rank for shard in range(self.count))
        return not world.maximum(np.array([int(has_one and not self.paths(workspace)[0].exists())]))[0]
