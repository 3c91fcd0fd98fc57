"""A film that rank 0 reads slab by slab, and hands to the ranks that step it."""

import hashlib
import itertools
import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass

import numpy as np

from hpcgcnn.boxes import Box, slabs, whole
from hpcgcnn.io.recording import Film, Recording
from hpcgcnn.lattice.law import AnyLaw
from hpcgcnn.lattice.rollout import require_drive
from hpcgcnn.lattice.stepper import Stepper
from hpcgcnn.parallel.decomposition import Decomposition
from hpcgcnn.parallel.world import World

DIGESTED_SLABS = 16


@dataclass(frozen=True)
class Outline:
    frames: int
    channels: int
    shape: tuple[int, ...]
    space: str  # the names of its axes


class Feed:
    """One recording, which only rank 0 has. Every rank has its outline, and calls `fill` together."""

    def __init__(self, recording: Recording | None, outline: Outline) -> None:
        self.recording, self.outline = recording, outline

    def fill(self, decomposition: Decomposition, time: int, target: np.ndarray) -> None:
        """Give `target`, (channel, *block), the frame at `time`. An infinite value is missing."""

        def read(box: Box) -> np.ndarray:
            values = self._read(time, box)
            return np.where(np.isinf(values), np.nan, values)

        with np.errstate(over="ignore"):
            decomposition.scatter(read, target)

    def _read(self, time: int, box: Box) -> np.ndarray:
        """Part of the frame at `time`, or of the nearest that there is."""
        assert self.recording is not None
        time = min(max(time, 0), self.outline.frames - 1)
        return self.recording.read(range(time, time + 1), box)[0]

    def digest(self, times: Iterable[int]) -> str:
        """A hash of these frames; of a spread of their slabs, if they are large. Only rank 0 calls this."""
        boxes, digest = list(slabs(whole(self.outline.shape))), hashlib.sha256()
        for time, box in itertools.product(times, boxes[:: math.ceil(len(boxes) / DIGESTED_SLABS)]):
            digest.update(self._read(time, box).tobytes())
        return digest.hexdigest()


def feeds(world: World, recordings: Callable[[], list[Recording]]) -> list[Feed]:
    """Rank 0 opens the recordings."""
    opened = world.on_root(recordings) or []
    outlines = world.broadcast([Outline(len(r), r.channels, r.shape, r.space) for r in opened], list[Outline])
    return [Feed(opened[index] if opened else None, outline) for index, outline in enumerate(outlines)]


def film_feeds(world: World, film: Callable[[], Film]) -> tuple[list[Feed], list[Feed]]:
    """Feeds of a film's recordings, and of their drives."""
    opened = world.on_root(film)
    return feeds(world, lambda: opened.recordings if opened else []), feeds(
        world, lambda: opened.drives if opened else []
    )


def fill_history(stepper: Stepper, feed: Feed, now: int) -> None:
    """Give the stepper the frame `now`, and those before it."""
    for lag in range(1, stepper.program.lags + 1):
        feed.fill(stepper.decomposition, now + 1 - lag, stepper.field(lag))


def require_drive_feed(law: AnyLaw, drive: Feed | None, needed: int) -> None:
    channels, frames = (drive.outline.channels, drive.outline.frames) if drive else (0, 0)
    require_drive(law, channels, frames, needed)


def begin_driven(stepper: Stepper, drive: Feed | None, now: int, step: int = 0) -> None:
    """Begin at `step`, where step 0 is the drive's frame `now`."""
    if drive is None:
        stepper.begin(step)
    else:
        stepper.begin(
            step, lambda at, target: drive.fill(stepper.decomposition, now + at, target), drive.outline.frames > 1
        )
