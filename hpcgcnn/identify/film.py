"""The footage as the search sees it: one scaling, one split in time, and stretches of bounded size."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from hpcgcnn.errors import InputError
from hpcgcnn.identify.candidates import QUANTUM
from hpcgcnn.identify.stretch import Stretch
from hpcgcnn.identify.wild_values import without_wild_values
from hpcgcnn.optimize.scaling import Scaling
from hpcgcnn.simulation.footage import Footage


@dataclass(frozen=True)
class Film:
    clips: Sequence[Stretch]
    outputs: int
    scaling: Scaling
    levels: tuple[float, float] | None  # of a field that takes two values only
    largest: float  # standardised magnitude of the field
    known_share: float  # of the cells, which are not masked
    wild_values: int  # that were set aside as missing
    moments: np.ndarray  # rows (clip, time) of the frames that follow another
    training: np.ndarray  # those whose values are fitted
    held_out: np.ndarray  # those that judge

    @classmethod
    def of(cls, footage: Footage, holdout: float, lags: int) -> "Film":
        moments = _split_moments(footage, holdout, lags)
        if not (moments[0][:, 1] >= lags).any():
            raise InputError(f"no cell has known values in {lags + 1} frames in a row, so there is nothing to fit")
        arrays, wild = without_wild_values([np.ascontiguousarray(clip.inputs) for clip in footage.clips])
        clips = [Stretch(frames, clip.cut) for frames, clip in zip(arrays, footage.clips, strict=True)]
        values = np.vstack([np.moveaxis(frames, 1, -1).reshape(-1, frames.shape[1]) for frames in arrays])
        known = values.compress(np.isfinite(values).all(axis=1), axis=0)
        scaling, field = Scaling.to_unit_variance(np.asfortranarray(known)), known[:, : footage.channels]
        low, high = float(field.min()), float(field.max())
        levels = (low, high) if low < high and ((field == low) | (field == high)).all() else None
        largest = float(np.abs(scaling(known)[:, : footage.channels]).max())
        return cls(clips, footage.channels, scaling, levels, largest, len(known) / len(values), wild, *moments)

    @property
    def is_split(self) -> bool:
        return len(self.training) < len(self.moments)

    @property
    def channels(self) -> int:
        return self.clips[0].frames.shape[1]

    @property
    def smallest_shape(self) -> tuple[int, ...]:
        return tuple(np.min([clip.shape for clip in self.clips], axis=0).tolist())

    @property
    def dimensions(self) -> int:
        return len(self.clips[0].shape)

    def standardised(self, values: np.ndarray, channels: np.ndarray, rounded: bool = True) -> np.ndarray:
        """`channels` has the channel of each value, and is broadcast against them.

        Selection among near-equal terms magnifies the last bits of the data, which differ with its units.
        Rounding those bits away gives the same law in any units.
        """
        values = (values - self.scaling.centre[channels]) / self.scaling.spread[channels]
        return np.rint(values / QUANTUM) * QUANTUM if rounded else values

    def starts(self, moments: np.ndarray, lags: int, steps: int) -> np.ndarray:
        """Those of `moments` that have `lags` frames before them, and begin a run of `steps` of the moments."""
        first, last = moments[: len(moments) - steps + 1], moments[steps - 1 :]
        return first[(last - first == (0, steps - 1)).all(axis=1) & (first[:, 1] >= lags)] if len(last) else last

    def stretches(
        self, starts: np.ndarray, lags: int, steps: int, cells: int, counts: tuple[int, int], rng: np.random.Generator
    ) -> list[Stretch]:
        """Stretches from evenly spread `starts`, with about `cells` cells in all, and a number within `counts`."""
        typical = math.prod(self.clips[starts[-1, 0]].shape)
        count = min(np.clip(cells // typical, *counts), len(starts))
        chosen = starts[np.linspace(len(starts) - 1, 0, count).round().astype(int)]
        each = cells // counts[0]
        return [self.clips[clip].between(time - lags, time + steps).cropped(each, rng) for clip, time in chosen]


def _split_moments(footage: Footage, holdout: float, lags: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Rows (clip, time) of all the frames that can be predicted, of those to fit, and of those to hold out.

    If nothing with `lags` frames before it is left on one side, all frames both train and judge.
    """
    earlier = sorted(footage.split(holdout)[0].clips, key=lambda clip: clip.start)
    ends = {clip.recording: clip.start + len(clip.frames) for clip in earlier}
    rows = []
    for index, clip in enumerate(footage.clips):
        known = np.isfinite(clip.inputs).all(axis=1).reshape(len(clip.frames), -1)
        times = 1 + np.flatnonzero((known[1:] & known[:-1]).any(axis=1))
        rows.append(
            np.column_stack([np.full_like(times, index), times, clip.start + times >= ends.get(clip.recording, 0)])
        )
    table = np.vstack(rows)
    moments, held = table[:, :2], table[:, 2] > 0
    if held.sum() < int(holdout * len(held) / 2):  # the film's last frames are blank
        held |= np.arange(len(held)) >= (1 - holdout) * len(held)
    usable = moments[:, 1] >= lags
    return (moments, moments[~held], moments[held]) if 0 < held[usable].sum() < usable.sum() else (moments,) * 3
