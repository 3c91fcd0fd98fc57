"""The clip on which a law is shown, and where and when in the film it lies."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Self

import numpy as np

from hpcgcnn.boxes import Box
from hpcgcnn.io.films.recording import Film
from hpcgcnn.io.labels import Coordinate
from hpcgcnn.simulation.footage import Clip, Footage


@dataclass(frozen=True, eq=False)
class Scene:
    clip: int
    first: int  # the first of its frames to predict
    is_held_out: bool
    corner: tuple[int, ...]  # its first cell
    stamps: Coordinate | None  # of its frames
    places: dict[str, Coordinate]  # of its cells

    @classmethod
    def of(cls, film: Film, clips: Mapping[Clip, Box], holdout: float) -> Self:
        """The longest held-out stretch that starts from a frame with values."""
        held_out = Footage(list(clips)).split(holdout)[1].clips
        shown = max(
            reversed(held_out or list(clips)),
            key=lambda clip: (not np.isnan(clip.frames[clip.first - 1]).all(), len(clip.frames) - clip.first),
        )
        index, box = next((i, box) for i, (clip, box) in enumerate(clips.items()) if clip.frames is shown.frames)
        recording = film.recordings[shown.recording]
        stamps = recording.stamps and recording.stamps.taken(
            recording.times[shown.start] + np.arange(len(shown.frames))
        )
        corner = tuple(along.start for along in box)
        return cls(index, shown.first, bool(held_out), corner, stamps, recording.positions(box))
