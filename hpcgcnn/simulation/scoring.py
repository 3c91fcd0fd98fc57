"""A law's error against the horizon, on footage."""

from collections.abc import Iterator, Sequence

import numpy as np

from hpcgcnn.boxes import cells_in
from hpcgcnn.model.law import Law
from hpcgcnn.simulation.footage import Clip, Footage
from hpcgcnn.simulation.rollout import rollout
from hpcgcnn.simulation.statistics import unit_above

ORIGINS = 8


def spread_origins(spans: Sequence[range], horizon: int, count: int = ORIGINS) -> tuple[list[tuple[int, int]], int]:
    """Up to `count` evenly spread (span, first frame predicted), and the horizon that the longest span allows.

    Each span is the frames of one recording that may be predicted.
    """
    horizon = min(horizon, max(map(len, spans), default=0))
    room = [max(len(span) - horizon + 1, 0) if horizon else 0 for span in spans]
    ends = np.cumsum([0, *room])
    picks = np.unique(np.linspace(0, ends[-1] - 1, min(count, ends[-1])).astype(int))
    indices = np.searchsorted(ends, picks, "right") - 1
    return [(int(i), spans[i][pick - ends[i]]) for i, pick in zip(indices, picks, strict=True)], horizon


def forecasts(
    laws: Sequence[Law], footage: Footage, horizon: int, origins: int = ORIGINS, margin: int = 0
) -> Iterator[tuple[np.ndarray, list[np.ndarray]]]:
    """From each origin, the true frames, (horizon, channel, *space), and each law's prediction of them.

    `margin` cells are left out at each end of each axis, and more where a clip was cut from a larger lattice.
    A true value is NaN where it is missing or where the start was; a diverged prediction is infinite.
    """
    lags, reach = max(law.stencil.lags for law in laws), np.max([law.stencil.reach for law in laws], 0)
    spans = [range(max(clip.first, lags), len(clip.frames)) for clip in footage.clips]
    starts, horizon = spread_origins(spans, horizon, origins)
    for index, origin in starts:
        clip = footage.clips[index]
        past, drive = _start(clip, origin, lags, horizon)
        masked = np.isnan(past[-1]).any(0)
        if masked.all():
            continue
        margins = np.minimum(np.maximum(reach * horizon * clip.cut, margin), np.array(masked.shape) // 3)
        inner = tuple(slice(m, size - m) for m, size in zip(margins, masked.shape, strict=True))
        truth = np.where(masked, np.nan, clip.frames[origin : origin + horizon])
        predictions = [rollout(law, past, horizon, drive if law.stencil.drive_channels else None) for law in laws]
        yield cells_in(truth, inner), [cells_in(prediction, inner) for prediction in predictions]


def _start(clip: Clip, origin: int, lags: int, horizon: int) -> tuple[np.ndarray, np.ndarray | None]:
    past = clip.frames[origin - lags : origin]
    if clip.drive is None:
        return past, None
    drive = clip.drive[origin - lags : origin + horizon]
    return np.where(np.isnan(drive[:-1]).any((0, 1)), np.nan, past), drive


def horizon_errors(
    laws: Sequence[Law], footage: Footage, horizon: int, origins: int = ORIGINS, margin: int = 0
) -> np.ndarray:
    """The RMSE, (law, step, channel), from the same origins. There are fewer steps if the footage is too short."""
    squares, counts = [], []
    low, high = footage.limits() if footage.clips else (0.0, 0.0)
    unit = unit_above(np.subtract(high, low))  # keeps the squares finite in any units
    for truth, predictions in forecasts(laws, footage, horizon, origins, margin):
        flat = (*truth.shape[:2], -1)
        known = ~np.isnan(truth).reshape(flat)
        with np.errstate(over="ignore", invalid="ignore"):
            errors = [np.where(known, (p - truth).reshape(flat), 0) / unit[:, None] for p in predictions]
            squares.append([np.einsum("tcn,tcn->tc", error, error) for error in errors])
        counts.append(known.sum(2))
    if not counts:
        return np.zeros((len(laws), 0, laws[0].stencil.channels))
    with np.errstate(over="ignore", invalid="ignore"):
        return unit * np.sqrt(np.sum(squares, 0) / np.sum(counts, 0))


def pooled(errors: np.ndarray) -> np.ndarray:
    """The RMSE over all channels, from that of each along the last axis."""
    return np.hypot.reduce(errors, -1) / np.sqrt(errors.shape[-1])
