"""Reads a dataset from a film: all of a small one, and a bounded excerpt of a large one."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np

from hpcgcnn.boxes import Box, extent, nearest_cube, overlap, slabs, whole
from hpcgcnn.data.dataset import Clip, Dataset
from hpcgcnn.errors import InputError
from hpcgcnn.io.films.recording import Film, Recording
from hpcgcnn.streams import stream

MOST_VALUES = 2**23
EXCERPT_CLIPS = 8
CLIP_FRAMES = 48  # where frames are so large that a clip holds only a patch of them
LONE_CLIPS = (1, 0, 0.5)  # where in its recording an only clip lies, by turns: beginnings are often the roughest
SURVEYED_CELLS = 2**24  # larger frames are surveyed only if nothing at all changes in a patch
QUIET = 0.03  # of the change where things happen


def read_dataset(film: Film, seed: int, frames_in_a_row: int = 1) -> Dataset:
    """Infinite values count as missing."""
    first = film.recordings[0]
    usable = [index for index, recording in enumerate(film.recordings) if len(recording) > 1]
    if not usable:
        raise InputError(
            f'{first.name} has only one frame, if its axes are "{first.axes}" (data.axes), and a law needs at least two'
        )
    parts = _excerpt(film, usable, seed, max(CLIP_FRAMES, 2 * frames_in_a_row))
    clips = [_clip(film, *part) for part in parts]
    clips = [clip for clip in clips if not np.isnan(clip.values[:, : first.channels]).all()]
    if not clips:
        raise InputError(f"every value of {first.name} is missing (NaN or infinite)")
    dataset = Dataset.of(clips, first.channels)
    for channel in np.flatnonzero(np.isnan(dataset.limits()[0])):
        raise InputError(f"every value of channel {channel} of {first.name} is missing (NaN or infinite)")
    return dataset


def _clip(film: Film, index: int, times: range, box: Box) -> Clip:
    recording = film.recordings[index]
    parts = [recording.read(times, box)]
    for source in film.drives[index : index + 1]:
        if 1 < len(source) < len(recording) - 1:
            raise InputError(f"data.drive: {source.name} has {len(source)} frames, but the film has {len(recording)}")
        # A still drive is repeated. So is the last frame of one that ends a frame early: nothing reads that.
        read = source.read(range(min(times.start, len(source) - 1), min(times.stop, len(source))), box)
        parts.append(read[np.minimum(np.arange(len(times)), len(read) - 1)])
    values = np.ascontiguousarray(np.concatenate(parts, 1))
    values[np.isinf(values)] = np.nan
    cut = tuple(along != slice(0, size) for along, size in zip(box, recording.shape, strict=True))
    stamps = recording.stamps and recording.stamps.taken(recording.times[times.start] + np.arange(len(times)))
    return Clip(values, cut, index, times.start, tuple(along.start for along in box), stamps, recording.positions(box))


def _excerpt(film: Film, usable: list[int], seed: int, least_frames: int) -> Iterator[tuple[int, range, Box]]:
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
    for from_last, index in zip(range(len(set(chosen)))[::-1], dict.fromkeys(chosen), strict=True):
        recording = film.recordings[index]
        length = min(len(recording), max(least_frames, cells // math.prod(recording.shape)))
        patch = nearest_cube(recording.shape, max(cells // length, 1))
        places = np.linspace(0, 1, n) if (n := chosen.count(index)) > 1 else [LONE_CLIPS[from_last % len(LONE_CLIPS)]]
        starts = [int(place * (len(recording) - length)) for place in places]
        if patch == recording.shape:
            yield from ((index, range(start, start + length), whole(patch)) for start in sorted(set(starts)))
        else:
            times = [range(start, start + length) for start in starts]
            yield from ((index, *clip) for clip in _patches(recording, times, patch, generator, seed))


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
