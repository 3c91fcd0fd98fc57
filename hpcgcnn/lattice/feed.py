"""A film that rank 0 reads slab by slab, and hands to the ranks that step it."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from hpcgcnn.io.recording import Film, Recording
from hpcgcnn.lattice.stepper import Stepper
from hpcgcnn.parallel.decomposition import Decomposition
from hpcgcnn.parallel.world import World


@dataclass(frozen=True)
class Outline:
    frames: int
    channels: int
    shape: tuple[int, ...]


class Feed:
    """One recording, which only rank 0 has. Every rank has its outline, and calls `fill` together."""

    def __init__(self, recording: Recording | None, outline: Outline) -> None:
        self.recording, self.outline = recording, outline

    def fill(self, decomposition: Decomposition, time: int, target: np.ndarray) -> None:
        """Give `target`, (channel, *block), the frame at `time`, or the nearest that there is."""
        time, recording = min(max(time, 0), self.outline.frames - 1), self.recording
        with np.errstate(over="ignore"):
            decomposition.scatter(
                lambda box: recording.read(range(time, time + 1), box)[0] if recording else target, target
            )


def feeds(world: World, recordings: Callable[[], list[Recording]]) -> list[Feed]:
    """Rank 0 opens the recordings."""
    opened = world.on_root(recordings) or []
    outlines = world.broadcast([Outline(len(r), r.channels, r.shape) for r in opened], list[Outline])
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


def begin_driven(stepper: Stepper, drive: Feed | None, now: int, step: int = 0) -> None:
    """Begin at `step`, where step 0 is the drive's frame `now`."""
    if drive is None:
        stepper.begin(step)
    else:
        stepper.begin(
            step, lambda at, target: drive.fill(stepper.decomposition, now + at, target), drive.outline.frames > 1
        )
