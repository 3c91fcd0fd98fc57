"""A law's error on held-out frames, beside the baselines and the field's own spread."""

from dataclasses import dataclass

import numpy as np

from hpcgcnn.model.law import Law
from hpcgcnn.optimize.scaling import Scaling
from hpcgcnn.report.long_run import MOST_WORK, work_per_cell
from hpcgcnn.simulation.footage import Footage
from hpcgcnn.simulation.scoring import ORIGINS, horizon_errors, pooled

COMPARED = ("model", "last_frame", "linear")
MOST_STEPS = 100
USEFUL = 0.5**0.5  # of the spread: an error at which half of the variance is still explained


@dataclass(frozen=True, eq=False)
class Skill:
    errors: np.ndarray  # the RMSE of each of COMPARED: (law, step, channel)
    spread: np.ndarray  # (channel,): the standard deviation of the held-out frames

    @property
    def steps(self) -> int:
        return self.errors.shape[1]

    @property
    def relative(self) -> np.ndarray:
        """(law, step): errors as shares of the spread, so that each channel that varies counts alike."""
        varies = self.spread > 0
        with np.errstate(over="ignore"):
            return pooled(self.errors[..., varies] / self.spread[varies])

    @property
    def useful_steps(self) -> int:
        return int(np.cumprod(self.relative[0] <= USEFUL).sum()) if self.spread.any() else self.steps


def _spread(held_out: Footage, channel: int) -> float:
    values = np.concatenate([clip.frames[clip.first :, channel].ravel() for clip in held_out.clips])
    values = values[~np.isnan(values), None]
    return float(Scaling.to_unit_variance(values).spread[0]) if values.min() < values.max() else 0.0


def held_out_skill(judged: Law, linear: Law, held_out: Footage) -> Skill | None:
    """As far ahead as leaves room for several starts. None if no held-out cell can be predicted."""
    if not held_out.clips:
        return None
    laws = [judged, Law.last_frame(held_out.channels, judged.boundary), linear]
    span = max(len(clip.frames) - clip.first for clip in held_out.clips)
    horizon = min(max(span - ORIGINS + 1, (span + 1) // 2), MOST_STEPS)
    work = horizon * max(clip.frames[0, 0].size for clip in held_out.clips) * sum(map(work_per_cell, laws))
    errors = horizon_errors(laws, held_out, horizon, min(max(MOST_WORK // work, 2), ORIGINS))
    errors = errors[:, : int(np.cumprod(~np.isnan(errors[1]).any(axis=1)).sum())]  # up to a step with no known cell
    if not errors.size:
        return None
    return Skill(errors, np.array([_spread(held_out, channel) for channel in range(held_out.channels)]))
