"""Halo exchange: the cells around a block, fetched from whichever ranks hold them."""

import bisect
import itertools
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from hpcgcnn.boxes import cells_in
from hpcgcnn.parallel.clock import Phase
from hpcgcnn.parallel.decomposition import Decomposition
from hpcgcnn.parallel.world import Transfer, wait

HALO_TAG = 2


class Span(NamedTuple):
    """A run of cells along one axis that block `owner` holds from `source` on, and block `user` from `target` on."""

    user: int
    owner: int
    source: int
    target: int
    length: int


def _spans(bounds: Sequence[int], width: int, periodic: bool) -> Iterator[Span]:
    """Each block with its halo, which may be wider than its neighbours and may wrap more than once."""
    size = bounds[-1]
    for user in range(len(bounds) - 1):
        target, stop = bounds[user] - width, bounds[user + 1] + width
        if not periodic:
            target, stop = max(target, 0), min(stop, size)
        while target < stop:
            source = target % size
            owner = bisect.bisect_right(bounds, source) - 1
            length = min(bounds[owner + 1] - source, stop - target)
            yield Span(user, owner, source, target, length)
            target += length


class Message(NamedTuple):
    rank: int
    cells: tuple[slice, ...]
    buffer: np.ndarray


class Halo:
    """Fills `widths` cells around the block, corners too, along each axis that is cut among ranks.

    `planes` is (plane, *space), and its first cell is the lattice's cell `corner`. Each exchange moves `count` planes.
    """

    def __init__(
        self,
        decomposition: Decomposition,
        periodic: Sequence[bool],
        widths: Sequence[int],
        planes: np.ndarray,
        corner: Sequence[int],
        count: int,
    ) -> None:
        self._world, self._planes = decomposition.world, planes
        self._transfers: list[Transfer] = []
        self._outgoing: list[Message] = []
        self._incoming: list[Message] = []
        if (place := decomposition.place) is None:
            return
        axes = [
            list(_spans(bounds, width if len(bounds) > 2 else 0, wraps))
            for bounds, width, wraps in zip(decomposition.bounds, widths, periodic, strict=True)
        ]

        # Both ends list a pair's messages in the same order, and MPI delivers them in that order.
        def messages(mine: str, theirs: str, start: str) -> Iterator[Message]:
            own = [[span for span in spans if getattr(span, mine) == i] for spans, i in zip(axes, place, strict=True)]
            for spans in itertools.product(*own):
                if any(span.user != span.owner or span.source != span.target for span in spans):
                    starts = [getattr(span, start) - at for span, at in zip(spans, corner, strict=True)]
                    cells = tuple(slice(at, at + span.length) for at, span in zip(starts, spans, strict=True))
                    buffer = np.empty((count, *(span.length for span in spans)), planes.dtype)
                    yield Message(decomposition.rank_at([getattr(span, theirs) for span in spans]), cells, buffer)

        self._outgoing = list(messages("owner", "user", "source"))
        self._incoming = list(messages("user", "owner", "target"))

    def start(self, planes: np.ndarray) -> None:
        world = self._world
        with world.clock.during(Phase.HALO):
            self._transfers = [world.receive(buffer, rank, HALO_TAG, Phase.HALO) for rank, _, buffer in self._incoming]
            for rank, cells, buffer in self._outgoing:
                buffer[...] = cells_in(self._planes, cells)[planes]
                self._transfers.append(world.send(buffer, rank, HALO_TAG, Phase.HALO))

    def progress(self) -> None:
        """Let MPI move large messages along."""
        if self._transfers:
            with self._world.clock.during(Phase.HALO):
                self._transfers = [transfer for transfer in self._transfers if not transfer.test()]

    def finish(self, planes: np.ndarray) -> None:
        with self._world.clock.during(Phase.HALO):
            wait(*self._transfers)
            for _, cells, buffer in self._incoming:
                cells_in(self._planes, cells)[planes] = buffer
