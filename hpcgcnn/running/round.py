"""Independent pieces of work, as a job."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np

from hpcgcnn.parallel.dealing import deal
from hpcgcnn.parallel.packing import pack, unpack
from hpcgcnn.parallel.world import World
from hpcgcnn.running.job import Job, Progress

Work = Callable[[], object]


def _packed(work: Work) -> bytes:
    return pack(work())


def _identity(work: Work) -> object:
    """Equal for two calls of one function with the same arguments. An unhashable one must be the same object."""

    def of(value: object) -> object:
        try:
            hash(value)
        except TypeError:
            return tuple(map(of, value)) if isinstance(value, tuple) else id(value)
        return value

    return of((work.func, *work.args, *work.keywords.items())) if isinstance(work, partial) else work


class Foresight:
    """Results that were computed before they were asked for. The work is kept too, so that no id is used again."""

    def __init__(self) -> None:
        self._known: dict[object, tuple[Work, bytes]] = {}

    def add(self, work: Work, result: bytes) -> None:
        self._known[_identity(work)] = work, result

    def get(self, work: Work) -> bytes | None:
        return self._known.get(_identity(work), (work, None))[1] if self._known else None


class Round(Job):
    """One step deals out all the pieces, unless `interrupted` ends it early."""

    def __init__(
        self,
        world: World,
        work: Sequence[Work],
        label: str,
        likely: Sequence[Work],
        foresight: Foresight,
        interrupted: Callable[[], bool],
    ) -> None:
        self.world, self.work, self.label = world, work, label
        self._likely, self._foresight, self._interrupted = likely, foresight, interrupted
        self.results = [foresight.get(piece) for piece in work]
        self._dealt = 0

    @property
    def done(self) -> bool:
        return None not in self.results

    def advance(self) -> None:
        places = [place for place, result in enumerate(self.results) if result is None]
        taken = set(map(_identity, self.work)) if self._likely else set()
        speculative = [
            work for work in self._likely if self._foresight.get(work) is None and _identity(work) not in taken
        ]

        def enough(dealt: int) -> bool:
            self._dealt = dealt
            return self._interrupted()

        needed = [partial(_packed, self.work[place]) for place in places]
        for piece, result in deal(self.world, needed, [partial(_packed, work) for work in speculative], enough).items():
            if piece < len(places):
                self.results[places[piece]] = result
            else:
                self._foresight.add(speculative[piece - len(places)], result)
        self._dealt = 0

    def release(self) -> None:
        """A finished job is kept for checkpoints; the data that its work refers to is not."""
        self.work = self._likely = ()

    def progress(self) -> Progress:
        return Progress(self.label, len(self.results) - self.results.count(None) + self._dealt, len(self.results))

    def snapshot(self) -> bytes:
        return pack([None if result is None else np.frombuffer(result, np.uint8) for result in self.results])

    def restore(self, snapshot: bytes) -> None:
        self.results = [None if result is None else result.tobytes() for result in unpack(snapshot, list[Any])]
