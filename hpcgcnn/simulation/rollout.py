"""Stepping a law between whole arrays in memory."""

import math
from collections.abc import Callable

import numpy as np

from hpcgcnn.boxes import extent
from hpcgcnn.errors import DivergenceError, InputError
from hpcgcnn.model.law import AnyLaw
from hpcgcnn.parallel.decomposition import Decomposition
from hpcgcnn.parallel.slabs import assemble
from hpcgcnn.parallel.world import World
from hpcgcnn.simulation.stepper import Stepper

WATCHED_VALUES = 2**18


def require_drive(law: AnyLaw, channels: int, frames: int, needed: int) -> None:
    """Refuse a drive of `channels` and `frames` that does not suit the law, or that ends before frame `needed`."""
    if channels != law.stencil.drive_channels:
        raise InputError(f"the law reads {law.stencil.drive_channels} channels of data.drive, which has {channels}")
    if 1 < frames < needed:
        raise InputError(
            f"data.drive has {frames} frames, but these steps need {needed}; one frame alone is held still"
        )


def orbit(
    law: AnyLaw,
    past: np.ndarray,
    steps: int,
    every: int = 1,
    drive: np.ndarray | None = None,
    *,
    world: World | None = None,
    precision: str = "float64",
    depth: int | None = None,
    strict: bool = True,
    watch: Callable[[np.ndarray], None] | None = None,
) -> np.ndarray:
    """The last frame of `past`, (time, channel, *space), and each `every`-th frame after it.

    A past shorter than the law's lags has its first frame repeated. The drive's frames are those of `past`, and go on
    from there; one frame alone is held still. Unless `strict`, frames from a divergence on are infinite, not an error.
    `watch` is shown this rank's part of the frames a few at a time, while they are still in cache.
    """
    now, steps = len(past) - 1, steps - steps % every
    frames, channels = (0, 0) if drive is None else drive.shape[:2]
    require_drive(law, channels, frames, now + steps)
    decomposition = Decomposition.of(past.shape[2:], world or World())
    own = (slice(None), *decomposition.box)
    stepper = Stepper(law, decomposition, precision, 1 if frames > 1 else max(steps, 1), depth)
    stepper.allocate()
    with np.errstate(over="ignore"):
        for lag in range(1, law.stencil.lags + 1):
            stepper.field(lag)[...] = past[max(now + 1 - lag, 0)][own]
    record = np.empty((steps // every + 1, past.shape[1], *extent(decomposition.box)), precision)
    record[0] = stepper.field()

    def read_drive(step: int, target: np.ndarray) -> None:
        assert drive is not None
        target[...] = drive[min(max(now + step, 0), frames - 1)][own]

    stepper.begin(0, None if drive is None else read_drive, drive_moves=frames > 1)
    batch = max(WATCHED_VALUES // (past.shape[1] * math.prod(decomposition.largest)), 1) if watch else len(record)
    try:
        for first in range(0, len(record), batch):
            stop = min(first + batch, len(record))
            stepper.advance((stop - 1) * every - stepper.step, record[max(first, 1) :], every)
            if watch:
                watch(record[first:stop])
    except DivergenceError:
        if strict:
            raise
        record[stepper.step // every + 1 :] = np.inf
    return assemble(decomposition, record)


def rollout(law: AnyLaw, past: np.ndarray, steps: int, drive: np.ndarray | None = None) -> np.ndarray:
    """The `steps` frames that follow `past`, for judging a law: those from a divergence on are infinite."""
    return orbit(law, past, steps, 1, drive, strict=False)[1:]
