"""A long rollout from the end of the film, beside the film's later half."""

import math
from dataclasses import dataclass, replace

import numpy as np

from hpcgcnn.model.boundary import PERIODIC, Boundary
from hpcgcnn.model.law import Law
from hpcgcnn.report.climate import Climate
from hpcgcnn.simulation.footage import Clip, Footage
from hpcgcnn.simulation.rollout import rollout
from hpcgcnn.streams import stream

STEPS = 1000
LEG = 100  # steps that are held in memory at a time
STRIDE = 13  # between the frames that are measured: a prime, so that a short cycle is seen in all its phases
DATA_PAIRS = 40
MOST_WORK = 10**10  # multiplications, about a third of a second
LEAST_CELLS, MOST_VALUES = 256, 2**14
CELL_OVERHEAD = 200  # what storing and measuring one value costs, in multiplications


@dataclass(frozen=True, eq=False)
class LongRun:
    """The climates are those of (value - centre) / unit."""

    centre: np.ndarray
    unit: np.ndarray
    earlier: Climate  # the film's first half
    data: Climate  # its second half
    law: Climate | None  # the rollout's second half, unless it diverged
    finite_steps: int
    frames: int  # of the film
    shape: tuple[int, ...]


def work_per_cell(law: Law) -> int:
    network = law.network
    return network.weights.size + network.direct.size + network.output_weights.size + CELL_OVERHEAD * network.n_outputs


def _variation(frames: np.ndarray) -> float:
    """Larger where more cells are known, and where they differ more."""
    known = frames[-1, 0][~np.isnan(frames[-1, 0])]
    return float(np.abs(known - known.mean()).sum()) if known.size else -1.0


def _patch(clip: Clip, boundary: Boundary, most_cells: int) -> tuple[np.ndarray, Boundary]:
    """The clip's inputs on a bounded lattice. An axis that is cut is joined to its mirror image, and so has no seam."""
    inputs, cut = clip.inputs, list(clip.cut)
    while math.prod(inputs.shape[2:]) * 2 ** sum(cut) > most_cells:
        axis = int(np.argmax(inputs.shape[2:]))
        inputs, cut[axis] = max(np.array_split(inputs, 2, 2 + axis), key=_variation), True
    for along in (2 + np.flatnonzero(cut)).tolist():
        inputs = np.concatenate([inputs, np.flip(inputs, along)], along)
    kinds = tuple(PERIODIC if is_cut else kind for is_cut, kind in zip(cut, boundary.kinds, strict=True))
    return inputs, replace(boundary, kinds=kinds)


def _run(law: Law, past: np.ndarray, drive: np.ndarray, now: int) -> tuple[np.ndarray | None, int]:
    """Pairs of successive frames from the second half, and the steps that stayed finite. The drive is replayed."""
    pairs = []
    for done in range(0, STEPS, LEG):
        times = np.arange(1 - len(past), LEG) + now + done
        frames = rollout(law, past, LEG, drive[times % len(drive)] if drive.size else None)
        if np.isinf(frames[-1]).any():
            return None, done + int(np.isinf(frames).reshape(LEG, -1).any(axis=1).argmax())
        if done >= STEPS // 2:
            pairs.append(np.array([frames[:-1:STRIDE], frames[1::STRIDE]]))
        past = np.concatenate([past, frames[-law.stencil.lags :]])[-law.stencil.lags :]
    return np.concatenate(pairs, axis=1), STEPS


def _pairs(frames: np.ndarray) -> np.ndarray:
    firsts = np.unique(np.linspace(0, len(frames) - 2, DATA_PAIRS).astype(int))
    return frames[np.array([firsts, firsts + 1])]


def long_run(law: Law, footage: Footage, noise: np.ndarray, seed: int) -> LongRun | None:
    """None if no frame has a cell to start from. The run is seen through `noise`, as the film was."""
    clip, channels = max(reversed(footage.clips), key=lambda clip: len(clip.frames)), footage.channels
    room = min(MOST_WORK // (STEPS * work_per_cell(law)), MOST_VALUES // (channels + footage.drive_channels))
    inputs, boundary = _patch(clip, law.boundary, max(room, LEAST_CELLS))
    frames, drive = np.split(inputs, [channels], axis=1)
    known = (~np.isnan(frames).any(axis=1)).reshape(len(frames), -1).sum(axis=1)
    if not known.any():
        return None
    now = int(np.flatnonzero(2 * known > known.max())[-1])
    if drive.size:
        usual = np.ma.masked_invalid(drive).mean((0, *range(2, drive.ndim)), keepdims=True).filled(0)
        drive = np.where(np.isnan(drive), usual, drive)
    past = frames[max(now + 1 - law.stencil.lags, 0) : now + 1]
    run, finite_steps = _run(replace(law, boundary=boundary), past, drive, now)

    low, high = footage.limits()
    centre, unit = low / 2 + high / 2, np.where(high > low, high - low, np.where(high, np.abs(high), 1.0))
    by_channel = (channels,) + (1,) * footage.dimensions

    def climate(pairs: np.ndarray) -> Climate:
        with np.errstate(over="ignore"):
            return Climate.of((pairs - centre.reshape(by_channel)) / unit.reshape(by_channel), boundary)

    if run is not None and noise.any():
        run += noise.reshape(by_channel) * stream(seed, "long run").standard_normal(run.shape)
    middle = (len(frames) - 1) // 2
    halves = climate(_pairs(frames[: middle + 2])), climate(_pairs(frames[middle:]))
    return LongRun(
        centre, unit, *halves, None if run is None else climate(run), finite_steps, len(frames), frames.shape[2:]
    )
