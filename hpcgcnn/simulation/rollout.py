"""Stepping a law between whole arrays in memory."""

import math
from collections.abc import Callable

import numpy as np

from hpcgcnn.boxes import extent
from hpcgcnn.errors import DivergenceError
from hpcgcnn.model.law import Law
from hpcgcnn.parallel.decomposition import Decomposition
from hpcgcnn.parallel.slabs import assemble
from hpcgcnn.parallel.world import World
from hpcgcnn.simulation.initial import FramesInMemory, InitialCondition
from hpcgcnn.simulation.rates.integrator import stepper_of

WATCHED_VALUES = 2**18


def orbit(
    law: Law,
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

    The drive's frames are those of `past`, and go on from there; one frame alone is held still.
    Unless `strict`, frames from a divergence on are infinite, not an error.
    `watch` is shown this rank's part of the frames a few at a time, while they are still in cache.
    """
    initial = InitialCondition(FramesInMemory(past), None if drive is None else FramesInMemory(drive))
    steps, decomposition = steps - steps % every, Decomposition.of(past.shape[2:], world or World())
    initial.require_steps(law, steps)
    stride = 1 if initial.drive_moves else max(steps, 1)
    stepper = stepper_of(
        law, decomposition, precision, stride, depth, warm_up=initial.warm_up(law), is_trial=not strict
    )
    stepper.allocate()
    initial.fill(stepper)
    record = np.empty((steps // every + 1, past.shape[1], *extent(decomposition.box)), precision)
    record[0] = stepper.field()
    initial.begin(stepper)
    initial.complete(stepper)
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


def rollout(law: Law, past: np.ndarray, steps: int, drive: np.ndarray | None = None) -> np.ndarray:
    """The `steps` frames that follow `past`, for validating a law: those from a divergence on are infinite."""
    return orbit(law, past, steps, 1, drive, strict=False)[1:]
