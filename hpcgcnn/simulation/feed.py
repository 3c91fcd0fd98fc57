"""A film that rank 0 reads slab by slab, and hands to the ranks that step it."""

import hashlib
import math
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from hpcgcnn.boxes import Box, slabs, whole
from hpcgcnn.io.films.account import account_of
from hpcgcnn.io.films.recording import Film, Recording
from hpcgcnn.model.law import AnyLaw
from hpcgcnn.parallel.decomposition import Decomposition
from hpcgcnn.parallel.slabs import scatter
from hpcgcnn.parallel.world import World
from hpcgcnn.simulation.excerpt import MOST_VALUES
from hpcgcnn.simulation.rollout import require_drive
from hpcgcnn.simulation.stepper import Stepper

SAMPLED_SLABS = 16


@dataclass(frozen=True)
class Outline:
    frames: int
    channels: int
    shape: tuple[int, ...]
    space: str  # the names of its axes


class _FrameHash:
    """The SHA-256 of a frame that arrives as slabs in C order. It does not depend on their size."""

    def __init__(self, outline: Outline) -> None:
        self._channels = [hashlib.sha256(np.array(outline.shape, "<i8").data) for _ in range(outline.channels)]

    def add(self, slab: np.ndarray) -> None:
        for channel, values in zip(self._channels, slab, strict=True):
            channel.update(np.ascontiguousarray(values, "<f8").data)

    def digest(self) -> bytes:
        return hashlib.sha256(b"".join(channel.digest() for channel in self._channels)).digest()


class Feed:
    """One recording, which only rank 0 has. Every rank has its outline, and calls `fill` together."""

    def __init__(self, recording: Recording | None, outline: Outline) -> None:
        self.recording, self.outline = recording, outline
        self.hashes = False  # whether `fill` hashes what it reads, so that `digest` need not read it again
        self._digests: dict[int, bytes] = {}

    def fill(self, decomposition: Decomposition, time: int, target: np.ndarray) -> None:
        """Give `target`, (channel, *block), the frame at `time`, or the nearest. An infinite value is missing."""
        time = self._nearest(time)
        hashed = _FrameHash(self.outline) if self.hashes and time not in self._digests else None

        def read(box: Box) -> np.ndarray:
            values = self._read(time, box)
            if hashed:
                hashed.add(values)
            return np.where(np.isinf(values), np.nan, values)

        with np.errstate(over="ignore"):
            scatter(decomposition, read, target)
        if hashed and self.recording is not None:
            self._digests[time] = hashed.digest()

    def _nearest(self, time: int) -> int:
        return min(max(time, 0), self.outline.frames - 1)

    def _read(self, time: int, box: Box) -> np.ndarray:
        assert self.recording is not None
        return self.recording.read(range(time, time + 1), box)[0]

    def digest(self, times: Iterable[int]) -> bytes:
        """A hash of every value that `fill` gives for these times. Only rank 0 calls this."""
        total = hashlib.sha256()
        for time in map(self._nearest, times):
            if time not in self._digests:
                hashed = _FrameHash(self.outline)
                for box in slabs(whole(self.outline.shape)):
                    hashed.add(self._read(time, box))
                self._digests[time] = hashed.digest()
            total.update(self._digests[time])
        return total.digest()


def _some_slabs(shape: tuple[int, ...]) -> list[Box]:
    boxes = list(slabs(whole(shape)))
    return boxes[:: math.ceil(len(boxes) / SAMPLED_SLABS)]


def _examined(film: Film) -> Iterator[np.ndarray]:
    """Where missing cells are counted: in all of a small film, and else in its last frame."""
    if sum(len(each) * each.channels * math.prod(each.shape) for each in film.recordings) <= MOST_VALUES:
        return (each.read(range(len(each))) for each in film.recordings)
    last = film.recordings[-1]
    return (last.read(range(len(last) - 1, len(last)), box) for box in _some_slabs(last.shape))


def feeds(world: World, recordings: Callable[[], list[Recording]]) -> list[Feed]:
    """Rank 0 opens the recordings."""
    opened = world.on_root(recordings) or []
    outlines = world.broadcast([Outline(len(r), r.channels, r.shape, r.space) for r in opened], list[Outline])
    return [Feed(opened[index] if opened else None, outline) for index, outline in enumerate(outlines)]


@dataclass(frozen=True)
class FilmFeeds:
    film: Film | None  # only rank 0 has it
    recordings: list[Feed]
    drives: list[Feed]
    account: dict[str, Any]

    @classmethod
    def of(cls, world: World, open_it: Callable[[], Film]) -> Self:
        film = world.on_root(open_it)

        recordings = feeds(world, lambda: film.recordings if film else [])
        drives = feeds(world, lambda: film.drives if film else [])
        account = world.from_root(lambda: account_of(film, _examined(film)) if film else {}, dict[str, Any])
        return cls(film, recordings, drives, account)


def fill_history(stepper: Stepper, feed: Feed, now: int) -> None:
    """Give the stepper the frame `now`, and those before it."""
    for lag in range(stepper.program.lags, 0, -1):  # in the order of time, in which a video decodes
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
