"""Which frames and cells of a film are read for a fit: all of a small one, and a bounded part of a large one."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np

from hpcgcnn.boxes import Box, extent, overlap, slabs, whole
from hpcgcnn.io.films.recording import Film, Recording
from hpcgcnn.streams import stream

MOST_VALUES = 2**23
EXCERPT_CLIPS = 8
SURVEYED_CELLS = 2**24  # larger frames are surveyed only if nothing at all changes in a patch
QUIET = 0.03  # of the change where things happen


def excerpt(film: Film, usable: list[int], seed: int, least_frames: int) -> Iterator[tuple[int, range, Box]]:
    """The recording, the frames and the cells of each clip."""
    channels = film.recordings[0].channels + sum(drive.channels for drive in film.drives[:1])
    sizes = [len(film.recordings[i]) * channels * math.prod(film.recordings[i].shape) for i in usable]
    if sum(sizes) <= MOST_VALUES:
        yield from ((i, range(len(film.recordings[i])), whole(film.recordings[i].shape)) for i in usable)
        return
    # Clips are spread evenly over the recordings, and then over the time of each.
    count = max(EXCERPT_CLIPS, min(len(usable), 8 * EXCERPT_CLIPS), MOST_VALUES // max(sizes))
    chosen = [usable[clip * len(usable) // count] for clip in range(count)]
    cells, generator = MOST_VALUES // (count * channels), stream(seed, "excerpt")
    for index in dict.fromkeys(chosen):
        recording = film.recordings[index]
        length = min(len(recording), max(least_frames, cells // math.prod(recording.shape)))
        patch = _patch(recording.shape, max(cells // length, 1))
        starts = np.linspace(len(recording) - length, 0, chosen.count(index)).astype(int)[::-1].tolist()
        if patch == recording.shape:
            yield from ((index, range(start, start + length), whole(patch)) for start in sorted(set(starts)))
        else:
            times = [range(start, start + length) for start in starts]
            yield from ((index, *clip) for clip in _patches(recording, times, patch, generator, seed))


def _patch(shape: tuple[int, ...], cells: int) -> tuple[int, ...]:
    """The box of at most `cells` cells that fits in `shape` and is closest to a cube."""
    sides = list(shape)
    for done, axis in enumerate(np.argsort(shape, kind="stable")):
        sides[axis] = min(shape[axis], max(int(cells ** (1 / (len(shape) - done))), 1))
        cells //= sides[axis]
    return shape if math.prod(shape) <= cells * math.prod(sides) else tuple(sides)


def _box(corner: np.ndarray, patch: tuple[int, ...]) -> Box:
    return tuple(slice(start, start + size) for start, size in zip(corner.tolist(), patch, strict=True))


def _change(recording: Recording, box: Box) -> np.ndarray:
    """Of each cell, in one step at the middle of the recording. A missing cell has none."""
    middle = len(recording) // 2
    earlier, later = recording.read(range(middle - 1, middle + 1), box)
    with np.errstate(all="ignore"):
        return np.nan_to_num(np.abs(later - earlier).sum(0), posinf=0)


@dataclass(frozen=True)
class _Survey:
    """Where things happen: cells drawn in proportion to their change, and the median change of those."""

    cells: np.ndarray
    change: float

    @classmethod
    def of(cls, recording: Recording, count: int, generator: np.random.Generator) -> Self:
        cells, changes, total = np.zeros((count, len(recording.shape)), int), np.zeros(count), 0.0
        for slab in slabs(whole(recording.shape)):
            change = _change(recording, slab).ravel()
            sums = np.cumsum(change)
            total += sums[-1]
            replaced = generator.random(count) * total < sums[-1]
            drawn = np.searchsorted(sums, generator.random(replaced.sum()) * sums[-1])
            cells[replaced] = np.column_stack(np.unravel_index(drawn, extent(slab))) + [part.start for part in slab]
            changes[replaced] = change[drawn]
        return cls(cells, float(np.median(changes)))


def _patches(
    recording: Recording, times: list[range], patch: tuple[int, ...], generator: np.random.Generator, seed: int
) -> list[tuple[range, Box]]:
    """Patches lie at random. One that falls on a mask or a still background moves to where the field changes."""
    room = np.subtract(recording.shape, patch)
    clips = [(frames, _box(generator.integers(0, room + 1), patch)) for frames in times]
    changes = [_change(recording, box).mean() for _, box in clips]
    if all(changes) and math.prod(recording.shape) > SURVEYED_CELLS:
        return clips
    survey = _Survey.of(recording, len(clips), stream(seed, "survey"))
    for place, (frames, cell) in enumerate(zip(times, survey.cells, strict=True)):
        moved = _box(np.clip(cell - np.array(patch) // 2, 0, room), patch)
        shared = max(len(set(frames) & set(others)) * math.prod(extent(overlap(moved, box))) for others, box in clips)
        if changes[place] < QUIET * survey.change and 2 * shared < len(frames) * math.prod(patch):
            clips[place] = frames, moved
    return clips
