"""The frames that a fit works on: a whole film if it is small, and else a bounded excerpt of it."""

from dataclasses import dataclass, replace

import numpy as np

from hpcgcnn.boxes import Box
from hpcgcnn.errors import InputError
from hpcgcnn.io.films.recording import Film
from hpcgcnn.model.stencil import Stencil
from hpcgcnn.simulation.excerpt import excerpt

CLIP_FRAMES = 48  # where frames are so large that a clip holds only a patch of them


@dataclass(frozen=True, eq=False)
class Clip:
    frames: np.ndarray  # (time, channel, *space), with NaN where values are missing
    drive: np.ndarray | None  # likewise, at the same times
    cut: tuple[bool, ...]  # for each axis, whether the clip's ends are not the lattice's, so that no boundary applies
    first: int = 1  # the frames before this one are only history: none of their cells is predicted
    recording: int = 0
    start: int = 0  # the place of its first frame in the recording

    @property
    def inputs(self) -> np.ndarray:
        """The channels of the field and then of the drive."""
        return self.frames if self.drive is None else np.concatenate([self.frames, self.drive], 1)

    def until(self, stop: int) -> "Clip":
        return replace(self, frames=self.frames[:stop], drive=None if self.drive is None else self.drive[:stop])


@dataclass(frozen=True, eq=False)
class Footage:
    clips: list[Clip]

    @classmethod
    def of(cls, *recordings: np.ndarray) -> "Footage":
        """Whole recordings, each (time, channel, *space), with no drive."""
        return cls(
            [Clip(frames, None, (False,) * (frames.ndim - 2), recording=i) for i, frames in enumerate(recordings)]
        )

    @property
    def channels(self) -> int:
        return self.clips[0].frames.shape[1]

    @property
    def drive_channels(self) -> int:
        return 0 if self.clips[0].drive is None else self.clips[0].drive.shape[1]

    @property
    def dimensions(self) -> int:
        return len(self.clips[0].cut)

    def stencil(self, radius: int, lags: int = 1) -> Stencil:
        """The whole neighbourhood. An axis that is one cell long has no neighbours."""
        longest = np.max([clip.frames.shape[2:] for clip in self.clips], 0)
        return Stencil.box([radius * int(size > 1) for size in longest], lags, self.channels, self.drive_channels)

    def limits(self) -> tuple[np.ndarray, np.ndarray]:
        """The least and the greatest value of each channel of the field."""
        others = (0, *range(2, 2 + self.dimensions))
        low = np.fmin.reduce([np.fmin.reduce(clip.frames, others) for clip in self.clips])
        return low, np.fmax.reduce([np.fmax.reduce(clip.frames, others) for clip in self.clips])

    def split(self, share: float) -> tuple["Footage", "Footage"]:
        """The footage before, and within, the last `share` of each recording's steps.

        The later part keeps earlier frames as history. It has no clips if there is only one step, or if `share` is 0.
        """
        ends = {clip.recording: clip.start + len(clip.frames) for clip in sorted(self.clips, key=lambda c: c.start)}
        steps = np.array(list(ends.values())) - 1
        # Rounding the running total holds out the right share of many short recordings too.
        totals = np.round(share * np.cumsum(steps)).astype(int)
        totals[-1] = max(totals[-1], share > 0)
        held = np.diff(np.minimum(totals, steps.sum() - 1), prepend=0)
        cuts = {recording: end - int(count) for (recording, end), count in zip(ends.items(), held, strict=True)}
        stops = [(clip, max(cuts[clip.recording] - clip.start, clip.first)) for clip in self.clips]
        return (
            Footage([clip.until(stop) for clip, stop in stops if stop > clip.first]),
            Footage([replace(clip, first=stop) for clip, stop in stops if stop < len(clip.frames)]),
        )


def footage_of(film: Film, seed: int, lags: int = 1) -> Footage:
    return Footage(list(clips_of(film, seed, lags)))


def clips_of(film: Film, seed: int, lags: int) -> dict[Clip, Box]:
    """Reads what a fit needs of the film: clips, and the cells that each is of. Infinite values count as missing."""
    usable = [index for index, recording in enumerate(film.recordings) if len(recording) > 1]
    if not usable:
        first = film.recordings[0]
        raise InputError(
            f'{first.name} has only one frame, if its axes are "{first.axes}" (data.axes), and a law needs at least two'
        )
    parts = excerpt(film, usable, seed, max(CLIP_FRAMES, 2 * lags))
    clips = {_clip(film, index, times, box): box for index, times, box in parts}
    footage = Footage([clip for clip in clips if not np.isnan(clip.frames).all()])
    empty = np.flatnonzero(np.isnan(footage.limits()[0]) if footage.clips else [])
    if len(empty) or not footage.clips:
        where = f"channel {empty[0]} of " if len(empty) else ""
        raise InputError(f"every value of {where}{film.recordings[0].name} is missing (NaN or infinite)")
    return {clip: clips[clip] for clip in footage.clips}


def _clip(film: Film, index: int, times: range, box: Box) -> Clip:
    def finite(values: np.ndarray) -> np.ndarray:
        return np.ascontiguousarray(np.where(np.isfinite(values), values, np.nan))

    recording, drive = film.recordings[index], None
    for source in film.drives[index : index + 1]:
        if 1 < len(source) < len(recording) - 1:
            raise InputError(f"data.drive: {source.name} has {len(source)} frames, but the film has {len(recording)}")
        # A still drive is repeated. So is the last frame of one that ends a frame early: nothing reads that.
        read = source.read(range(min(times.start, len(source) - 1), min(times.stop, len(source))), box)
        drive = finite(read[np.minimum(np.arange(len(times)), len(read) - 1)])
    cut = tuple(along != slice(0, size) for along, size in zip(box, recording.shape, strict=True))
    return Clip(finite(recording.read(times, box)), drive, cut, recording=index, start=times.start)
