"""Long runs, which show whether a law that forecasts well also stays near the data."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from hpcgcnn.lattice.boundary import PERIODIC
from hpcgcnn.lattice.law import Law
from hpcgcnn.lattice.rollout import rollout
from hpcgcnn.training.auto.candidates import LongRun
from hpcgcnn.training.auto.film import Film, Stretch

CELLS = 2**15
TRIAL_WORK = 1.5e6  # cell updates for a first look
TRIAL_STEPS = (50, 1000)
FULL_WORK = 8e6
FULL_STEPS = (1200, 3000)
MOST_STARTS = 8
LEG = 100  # steps between looks at the state
LEEWAY = 3  # times the data's range, on each side of it
SEAM = 8  # the share of a cropped axis that is blended, to join its ends


class LongRuns:
    def __init__(self, film: Film, lags: int, rng: np.random.Generator) -> None:
        self.film, self.lags = film, lags
        starts = film.starts(film.moments[len(film.moments) * 2 // 5 :], lags - 1, 1)
        count = int(np.clip(FULL_WORK / FULL_STEPS[0] // math.prod(film.clips[-1].shape), 1, MOST_STARTS))
        self.stretches = []
        for clip, time in starts[np.unique(np.linspace(len(starts) - 1, 0, count).astype(int))[::-1]]:
            stretch = film.clips[clip].between(max(time + 1 - lags - LEG, 0), time + 1)
            if np.isfinite(stretch.frames[-1]).all(axis=0).any():
                self.stretches.append(stretch.cropped(CELLS, rng))
        self.limit = max(np.nanmax(self._sizes(clip.frames)) for clip in film.clips) * (1 + LEEWAY) + 1

    def trial(self, law: Law) -> LongRun:
        return self._verdict(law, self.stretches[:1], TRIAL_WORK, TRIAL_STEPS)

    def full(self, law: Law) -> LongRun:
        return self._verdict(law, self.stretches, FULL_WORK, FULL_STEPS)

    def _verdict(self, law: Law, stretches: Sequence[Stretch], work: float, limits: tuple[int, int]) -> LongRun:
        if law.levels:
            return LongRun.BOUNDED
        outputs, largest = self.film.outputs, 0.0
        for stretch in stretches:
            steps = int(np.clip(work / len(stretches) / math.prod(stretch.shape), *limits))
            kinds = tuple(PERIODIC if cut else kind for kind, cut in zip(law.boundary.kinds, stretch.cut, strict=True))
            joined = replace(law, boundary=replace(law.boundary, kinds=kinds))
            past = _seamless(stretch.frames[-self.lags :, :outputs], stretch.cut)
            for done in range(0, steps, LEG):
                leg = min(LEG, steps - done)
                ahead = rollout(joined, past, leg, self._drive(stretch, done, leg))
                past = np.concatenate([past, ahead[-self.lags :]])[-self.lags :]
                size = np.nanmax(self._sizes(past[-1:]))
                if not size < 1e100:
                    return LongRun.DIVERGES
                largest = max(largest, size)
        if largest < self.limit:
            return LongRun.BOUNDED
        # A polynomial that has left the data is about to blow up; other laws grow exponentially at worst.
        return LongRun.DIVERGES if (law.network.activations > 1).any() else LongRun.GROWS

    def _drive(self, stretch: Stretch, done: int, steps: int) -> np.ndarray | None:
        """The drive's recent frames, played back and forth."""
        if self.film.channels == self.film.outputs:
            return None
        count = len(stretch.frames)
        times = np.abs((np.arange(1 - self.lags, steps) + done + count - 1 + count - 1) % (2 * count - 2) - count + 1)
        return _seamless(stretch.frames[times, self.film.outputs :], stretch.cut)

    def _sizes(self, frames: np.ndarray) -> np.ndarray:
        """Each channel's largest standardised magnitude."""
        outputs, others = self.film.outputs, (0, *range(2, frames.ndim))
        ends = np.array([reduce(frames[:, :outputs], axis=others) for reduce in (np.fmin.reduce, np.fmax.reduce)])
        return np.abs(ends - self.film.scaling.centre[:outputs]) / self.film.scaling.spread[:outputs]


def _seamless(frames: np.ndarray, cut: Sequence[bool]) -> np.ndarray:
    """Fade the end of each cropped axis into its start, so that it wraps without a jump."""
    for axis in 2 + np.flatnonzero(cut):
        along = np.moveaxis(frames, axis, -1)
        seam = max(along.shape[-1] // SEAM, 1)
        fade = np.sin(np.linspace(0, np.pi / 2, seam + 2)[1:-1]) ** 2
        start = along[..., :seam] * fade + along[..., -seam:] * (1 - fade)
        frames = np.moveaxis(np.concatenate([start, along[..., seam:-seam]], axis=-1), -1, axis)
    return frames
