"""Judge laws as they will be used: iterated by the kernel, from frames that no fit has seen."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from hpcgcnn.lattice.boundary import EDGE, PERIODIC, Boundary
from hpcgcnn.lattice.law import Law
from hpcgcnn.lattice.rollout import rollout
from hpcgcnn.lattice.stencil import Tap
from hpcgcnn.training.auto.candidates import EXACT
from hpcgcnn.training.auto.film import Film, Stretch

HORIZONS = np.array([1, 2, 3, 5, 8, 12, 16, 20])
JUDGED_CELLS = 2**16  # in one frame of all the stretches together, where frames are large
ENOUGH_CELLS = 12_000  # and where they are small
STARTS = (2, 16)
OPEN_MARGIN = (6, 8)  # a sixth of the side, up to 8 cells, is not scored beside an end that does not wrap
CUT_MARGIN = (4, 24)
BEYOND_USELESS = 0.2  # the weight of an error's excess over that of the mean


class Judge:
    def __init__(self, film: Film, boundary: Boundary, lags: int, rng: np.random.Generator) -> None:
        """`lags` is the most that any candidate will have, so that all start from the same frames."""
        self.film, self.lags = film, lags
        usable = film.starts(film.held_out, lags, 1)
        steps = HORIZONS[-1]
        while steps > 1 and len(film.starts(usable, lags, steps)) < len(usable) / 3:
            steps -= 1
        self.horizons = np.unique(np.minimum(HORIZONS, steps))
        cells = int(np.clip(STARTS[0] * math.prod(film.clips[usable[-1, 0]].shape), ENOUGH_CELLS, JUDGED_CELLS))
        stretches = film.stretches(film.starts(usable, lags, steps), lags, steps, cells, STARTS, rng)
        stretches = [stretch for stretch in stretches if np.isfinite(stretch.frames[lags - 1]).all(axis=0).any()]
        self.batches = _batches(stretches, boundary)
        self.useless = self._errors(
            [
                film.scaling.centre[: film.outputs].reshape(-1, *[1] * (batch.ndim - 2))
                + 0 * batch[lags:, : film.outputs]
                for batch, _, _ in self.batches
            ]
        )

    def errors(self, law: Law) -> np.ndarray:
        """The RMSE at each horizon, as a share of the data's spread."""
        outputs, steps = self.film.outputs, int(self.horizons[-1])
        predictions = []
        for frames, boundary, _ in self.batches:
            drive = frames[:, outputs:] if self.film.channels > outputs else None
            predictions.append(rollout(_lifted(law, boundary), frames[: self.lags, :outputs], steps, drive))
        return self._errors(predictions)

    def score(self, errors: np.ndarray) -> float:
        """The mean logarithm of the errors. Once a law has lost track, how far off it is matters little."""
        if errors[0] < EXACT and (errors[-1] < math.sqrt(EXACT)):
            return math.log(EXACT)
        logs = np.log(np.maximum(errors, EXACT))
        excess = logs - np.log(np.maximum(self.useless, EXACT))
        score = float(np.mean(logs - (1 - BEYOND_USELESS) * np.maximum(excess, 0)))
        return score if math.isfinite(score) else math.inf

    def _errors(self, predictions: Sequence[np.ndarray]) -> np.ndarray:
        outputs, squares, counts = self.film.outputs, np.zeros(len(self.horizons)), np.zeros(len(self.horizons))
        for (frames, _, scored), predicted in zip(self.batches, predictions, strict=True):
            inner = frames[(..., *scored)]
            truth = inner[self.lags - 1 + self.horizons, :outputs]
            known = np.isfinite(truth) & np.isfinite(inner[self.lags - 1]).all(axis=0)
            spread = self.film.scaling.spread[:outputs].reshape(-1, *[1] * (frames.ndim - 2))
            errors = np.where(known, (predicted[(self.horizons - 1, ..., *scored)] - truth) / spread, 0)
            squares += np.sum(errors.reshape(len(errors), -1) ** 2, axis=1)
            counts += known.reshape(len(known), -1).sum(axis=1)
        return np.nan_to_num(np.sqrt(squares / np.maximum(counts, 1)), nan=np.inf, posinf=np.inf)


def _batches(stretches: Sequence[Stretch], boundary: Boundary) -> list[tuple[np.ndarray, Boundary, Any]]:
    """Frames, their boundary, and the cells to score. Like stretches lie along one more axis, to be run at once."""
    alike: dict[object, list[Stretch]] = {}
    for index, stretch in enumerate(stretches):
        alike.setdefault((stretch.shape, stretch.cut) if len(stretch.shape) < 3 else index, []).append(stretch)
    batches = []
    for group in alike.values():
        kinds, scored = [], []
        for kind, cut, size in zip(boundary.kinds, group[0].cut, group[0].shape, strict=True):
            share, most = CUT_MARGIN if cut else OPEN_MARGIN
            margin = 0 if kind == PERIODIC and not cut else min(size // share, most)
            kinds.append(EDGE if cut else kind)
            scored.append(slice(margin, size - margin))
        frames = group[0].frames if len(group) == 1 else np.stack([stretch.frames for stretch in group], axis=2)
        batches.append((frames, replace(boundary, kinds=(PERIODIC,) * (len(group) > 1) + tuple(kinds)), scored))
    return batches


def _lifted(law: Law, boundary: Boundary) -> Law:
    """The law under `boundary`, blind to the leading axis that this may add."""
    extra = (0,) * (len(boundary.kinds) - law.stencil.dimensions)
    taps = tuple(Tap(lag, channel, extra + offset) for lag, channel, offset in law.stencil.taps)
    return replace(law, stencil=replace(law.stencil, taps=taps), boundary=boundary)
