"""The splits and scores, which take any predictor."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass

import numpy as np

TRAIN_SHARE = 0.7
STARTS = 8
OPEN_EDGE = 6  # cells that are not scored beside an edge through which the unseen outside enters
ROUNDING = 1e-9  # of the field's spread: errors below this are equal
LOWEST_RATIO = 0.1
LONG_RUN = 1000

Rollout = Callable[[np.ndarray, int], np.ndarray]  # (frames so far, steps) -> the next `steps` frames


@dataclass(frozen=True)
class Field:
    frames: np.ndarray  # (time, channel, *space)
    periodic: bool
    steps: int  # length of the scored rollout
    radii: tuple[int, ...] = (1, 2)  # that the peers try
    clean: np.ndarray | None = None  # the frames before noise was added, which predictions are scored against

    @property
    def cut(self) -> int:
        return int(TRAIN_SHARE * len(self.frames))

    @property
    def train(self) -> np.ndarray:
        return self.frames[: self.cut]


def score_field(rollout: Rollout, field: Field) -> tuple[float, float]:
    """RMSE after one step and after `field.steps`, from starts spread over the frames after the cut."""
    truth = field.frames if field.clean is None else field.clean
    scored = slice(None) if field.periodic else slice(OPEN_EDGE, -OPEN_EDGE)
    inner = (slice(None),) + (scored,) * (truth.ndim - 2)
    squares = []
    for start in np.linspace(field.cut, len(truth) - field.steps, STARTS).astype(int):
        ahead = rollout(field.frames[:start], field.steps)
        squares.append([np.mean((ahead[k] - truth[start + k])[inner] ** 2) for k in (0, field.steps - 1)])
    first, last = np.nan_to_num(np.sqrt(np.mean(squares, 0)), nan=np.inf, posinf=np.inf)
    return float(first), float(last)


def spreads(frames: np.ndarray) -> np.ndarray:
    """Standard deviations of the values, of their changes in time, and of their differences along the last axis."""
    return np.array([frames.std(), np.diff(frames, axis=0).std(), np.diff(frames, axis=-1).std()])


def long_run(rollout: Rollout, field: Field) -> np.ndarray:
    """The spreads over the second half of a long rollout, as shares of the data's. NaN if it did not stay finite.

    The data's are those after the cut, because records begin with a transient.
    """
    frames = rollout(field.train, LONG_RUN)
    if not np.isfinite(frames).all():
        return np.full(3, np.nan)
    return spreads(frames[LONG_RUN // 2 :]) / spreads(field.frames[field.cut :])


def error_ratio(ours: float, best_peer: float, spread: float) -> float:
    """Our error over the peer's. Both count as no less than rounding, so two exact predictions tie at 1."""
    return max(ours, ROUNDING * spread) / max(best_peer, ROUNDING * spread)


def mean_ratio(ratios: Iterable[float]) -> float:
    """The geometric mean, in which one lopsided win cannot hide the other rows."""
    return float(np.exp(np.mean(np.log(np.maximum(list(ratios), LOWEST_RATIO)))))
