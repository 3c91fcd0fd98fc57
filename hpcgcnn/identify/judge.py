"""Judge laws as they will be used: iterated by the kernel, from frames that no fit has seen."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from hpcgcnn.identify.candidates import EXACT
from hpcgcnn.identify.film import Film
from hpcgcnn.identify.stretch import Stretch
from hpcgcnn.model.boundary import EDGE, PERIODIC, Boundary
from hpcgcnn.model.law import Law
from hpcgcnn.model.stencil import Tap
from hpcgcnn.simulation.rollout import rollout

HORIZONS = np.array([1, 2, 3, 5, 8, 12, 16, 20])
JUDGED_CELLS = 2**16  # in one frame of all the stretches together, where frames are large
ENOUGH_CELLS = 12_000  # and where they are small
STARTS = (2, 16)
OPEN_MARGIN = (6, 8)  # a sixth of the side, up to 8 cells, is not scored beside an end that does not wrap
CUT_MARGIN = (4, 24)
LEAST_STARTS = 0.2  # the share of the held-out frames from which the longest rollout must fit
AWAY_FROM_ENDS, AWAY_FROM_GAPS = 0.01, 0.2  # the shares of the known cells that must still be scored
SCORE_DIGITS = 4  # so that rounding errors do not decide between two forms of one law
BEYOND_USELESS = 0.2  # the weight of an error's excess over that of the mean


@dataclass(frozen=True)
class _Batch:
    """Like stretches lie along one more axis, to be run at once."""

    frames: np.ndarray
    boundary: Boundary
    scored: np.ndarray  # (horizon, *space)


class Judge:
    def __init__(self, film: Film, boundary: Boundary, lags: int, rng: np.random.Generator) -> None:
        """`lags` is the most that any candidate will have, so that all start from the same frames."""
        self.film, self.lags = film, lags
        usable, steps = film.starts(film.held_out, lags, 1), int(HORIZONS[-1])
        while steps > 1 and len(film.starts(usable, lags, steps)) < max(len(usable) * LEAST_STARTS, 2):
            steps -= 1
        self.horizons = np.unique(np.minimum(HORIZONS, steps))
        cells = int(np.clip(STARTS[0] * math.prod(film.clips[usable[-1, 0]].shape), ENOUGH_CELLS, JUDGED_CELLS))
        alike: dict[object, list[Stretch]] = {}
        for index, stretch in enumerate(
            film.stretches(film.starts(usable, lags, steps), lags, steps, cells, STARTS, rng)
        ):
            if (runnable := stretch.runnable(lags, film.outputs)) is not None:
                alike.setdefault((stretch.shape, stretch.cut) if film.dimensions < 3 else index, []).append(runnable)
        self.batches = [self._batch(stretches, boundary) for stretches in alike.values()]
        self.cells = max(sum(int(batch.scored[0].sum()) for batch in self.batches), 1)
        mean = film.scaling.centre[: film.outputs]
        self.useless = self._errors(
            lambda batch: np.tile(mean.reshape(-1, *[1] * batch.scored[0].ndim), (steps, *[1] * batch.scored.ndim))
        )

    def errors(self, law: Law) -> np.ndarray:
        """The RMSE at each horizon, as a share of the data's spread."""

        def predict(batch: _Batch) -> np.ndarray:
            field, drive = np.split(batch.frames, [self.film.outputs], axis=1)
            return rollout(
                _lifted(law, batch.boundary), field[: self.lags], len(field) - self.lags, drive if drive.size else None
            )

        return self._errors(predict)

    def score(self, errors: np.ndarray) -> float:
        """The mean logarithm of the errors, the later counting more. Past the mean's error, more matters little."""
        if errors[0] < EXACT:  # later errors come from chaos, or from edges and gaps that no law can see beyond
            return math.log(EXACT)
        logs = np.log(np.maximum(errors, 2 * EXACT))
        excess = np.maximum(logs - np.log(np.maximum(self.useless, 2 * EXACT)), 0)
        score = float(np.average(logs - (1 - BEYOND_USELESS) * excess, weights=np.sqrt(self.horizons)))
        return round(score, SCORE_DIGITS) if math.isfinite(score) else math.inf

    def _errors(self, predict: Callable[[_Batch], np.ndarray]) -> np.ndarray:
        outputs, squares, counts = self.film.outputs, np.zeros(len(self.horizons)), np.zeros(len(self.horizons))
        for batch in self.batches:
            errors = predict(batch)[self.horizons - 1] - batch.frames[self.lags - 1 + self.horizons, :outputs]
            errors = np.where(batch.scored[:, None], errors, 0).reshape(len(errors), outputs, -1)
            squares += np.sum((errors / self.film.scaling.spread[:outputs, None]) ** 2, axis=(1, 2))
            counts += outputs * batch.scored.reshape(len(errors), -1).sum(axis=1)
        return np.nan_to_num(np.sqrt(squares / np.maximum(counts, 1)), nan=np.inf, posinf=np.inf)

    def _batch(self, stretches: Sequence[Stretch], boundary: Boundary) -> _Batch:
        kinds = tuple(EDGE if cut else kind for kind, cut in zip(boundary.kinds, stretches[0].cut, strict=True))
        scored = [self._scored(stretch, kinds) for stretch in stretches]
        if len(stretches) == 1:
            return _Batch(stretches[0].frames, replace(boundary, kinds=kinds), scored[0])
        frames = np.stack([stretch.frames for stretch in stretches], axis=2)
        return _Batch(frames, replace(boundary, kinds=(PERIODIC, *kinds)), np.stack(scored, axis=1))

    def _scored(self, stretch: Stretch, kinds: Sequence[str]) -> np.ndarray:
        """For each horizon, the known cells that are away from open ends and from gaps, while enough remain."""
        inner = np.zeros(stretch.shape, bool)
        limits = [CUT_MARGIN if cut else OPEN_MARGIN for cut in stretch.cut]
        margins = [
            min(size // part, most) * (kind != PERIODIC)
            for size, (part, most), kind in zip(stretch.shape, limits, kinds, strict=True)
        ]
        inner[tuple(slice(margin, size - margin) for margin, size in zip(margins, stretch.shape, strict=True))] = True
        known = np.isfinite(stretch.frames).all(axis=1)
        clear = [known[self.lags - 1]]
        if np.sum(clear[0] & inner) < AWAY_FROM_ENDS * np.sum(clear[0]):
            inner[...] = True
        for _ in range(0 if clear[0].all() else self.horizons[-1] + 1):
            farther = clear[-1]
            for axis in range(farther.ndim):
                farther = farther & np.roll(farther, 1, axis) & np.roll(farther, -1, axis)
            if np.sum(farther & inner) < AWAY_FROM_GAPS * np.sum(clear[0] & inner):
                break
            clear.append(farther)
        return np.array([inner & known[self.lags - 1 + h] & clear[min(h + 1, len(clear) - 1)] for h in self.horizons])


def _lifted(law: Law, boundary: Boundary) -> Law:
    """The law under `boundary`, blind to the leading axis that this may add."""
    extra = (0,) * (len(boundary.kinds) - law.stencil.dimensions)
    taps = tuple(Tap(lag, channel, extra + offset) for lag, channel, offset in law.stencil.taps)
    return replace(law, stencil=replace(law.stencil, taps=taps), boundary=boundary)
