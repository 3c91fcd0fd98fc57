"""Pairs of a neighbourhood and the value that followed it."""

from dataclasses import dataclass

import numpy as np

from hpcgcnn.model.boundary import Boundary
from hpcgcnn.model.stencil import Stencil
from hpcgcnn.simulation.footage import Clip, Footage


@dataclass(frozen=True, eq=False)
class Places:
    """Cells whose values are to be predicted."""

    clips: np.ndarray  # (sample,)
    times: np.ndarray  # (sample,), in the clip
    cells: np.ndarray  # (sample, axis)
    available: int  # how many there were to choose from
    dropped: int  # and how many more touched a missing value

    def __len__(self) -> int:
        return len(self.times)


def _margins(clip: Clip, stencil: Stencil, boundary: Boundary | None) -> list[int]:
    return [reach * (cut or boundary is None) for reach, cut in zip(stencil.reach, clip.cut, strict=True)]


def _usable(clip: Clip, stencil: Stencil, boundary: Boundary | None) -> tuple[np.ndarray, np.ndarray]:
    """Which cells of a box of the clip, (time, *space), touch no missing value; and where that box begins."""
    first, margins = max(clip.first, stencil.lags), _margins(clip, stencil, boundary)
    corner = np.array([first, *margins])
    sizes = np.maximum(np.array([len(clip.frames), *clip.frames.shape[2:]]) - corner - [0, *margins], 0)
    usable = np.ones(sizes, bool)
    missing = np.isnan(clip.inputs)
    if usable.size and missing.any():
        padded = Boundary((boundary or Boundary.periodic(len(margins))).kinds).pad(missing, stencil.reach)
        targets = [(0, channel, (0,) * len(margins)) for channel in range(stencil.channels)]
        for lag, channel, offset in [*targets, *stencil.taps]:
            starts = corner + np.array([-lag, *np.add(offset, stencil.reach)])
            usable &= ~padded[:, channel][tuple(map(slice, starts, starts + sizes))]
    return usable, corner


def choose_places(
    footage: Footage, stencil: Stencil, boundary: Boundary | None, count: int, generator: np.random.Generator
) -> Places:
    """At most `count` different places, at random, whose stencil holds no missing value.

    With no boundary, only places whose stencil lies inside the lattice are taken.
    """
    boxes = [_usable(clip, stencil, boundary) for clip in footage.clips]
    ends = np.cumsum([0] + [np.count_nonzero(usable) for usable, _ in boxes])
    available = int(ends[-1])
    picks = generator.choice(available, min(count, available), replace=False)
    clips = np.searchsorted(ends, picks, "right") - 1
    coordinates = np.empty((len(picks), 1 + stencil.dimensions), int)
    for index in np.unique(clips):
        (usable, corner), chosen = boxes[index], clips == index
        flat = picks[chosen] - ends[index]
        flat = flat if usable.all() else np.flatnonzero(usable)[flat]
        coordinates[chosen] = np.stack(np.unravel_index(flat, usable.shape), 1) + corner
    dropped = sum(usable.size for usable, _ in boxes) - available
    return Places(clips, coordinates[:, 0], coordinates[:, 1:], available, dropped)


def pairs_at(
    footage: Footage, stencil: Stencil, boundary: Boundary | None, places: Places
) -> tuple[np.ndarray, np.ndarray]:
    """x, (sample, tap), and y, (sample, channel). The places may have been chosen for a larger stencil."""
    boundary = boundary or Boundary.periodic(stencil.dimensions)
    x, y = np.empty((len(stencil), len(places))), np.empty((len(places), stencil.channels))
    for index in np.unique(places.clips):
        clip, chosen = footage.clips[index], np.flatnonzero(places.clips == index)
        padded = np.ascontiguousarray(boundary.pad(clip.inputs, stencil.reach))
        steps = np.cumprod([1, *padded.shape[:0:-1]])[::-1]
        centres = places.times[chosen] * steps[0] + (places.cells[chosen] + stencil.reach) @ steps[2:]
        for row, (lag, channel, offset) in zip(x, stencil.taps, strict=True):
            row[chosen] = padded.take(centres + steps @ (-lag, channel, *offset))
        y[chosen] = padded.take(centres[:, None] + steps[1] * np.arange(stencil.channels))
    return np.ascontiguousarray(x.T), y
