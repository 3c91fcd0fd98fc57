"""Values that a fit must not trust, and the frames that are left to predict."""

from collections.abc import Sequence

import numpy as np

from hpcgcnn.lattice.footage import Footage

WILD_SHARE = 1e-3  # at most this share of a channel's values can be wild
WILD_GAP = 30  # times further from the median than every value that is not


def without_wild_values(clips: Sequence[np.ndarray]) -> tuple[list[np.ndarray], int]:
    """The clips with hot pixels and stray fill values made NaN, and their count: one would outweigh all the rest."""
    cleaned, count = list(clips), 0
    for channel in range(clips[0].shape[1]):
        values = np.concatenate([clip[:, channel].ravel() for clip in clips])
        values = values[~np.isnan(values)]
        most = int(WILD_SHARE * len(values)) + 1
        if len(values) <= most + 1:
            continue
        middle = np.median(values[:: len(values) // 10_000 + 1])
        farthest = np.sort(np.partition(np.abs(values - middle), -most - 1)[-most - 1 :])
        for gap in np.flatnonzero((farthest[1:] / WILD_GAP > farthest[:-1]) & (farthest[:-1] > 0))[:1]:
            count += most - int(gap)
            cleaned = [clip.copy() for clip in cleaned]
            for clip in cleaned:
                clip[:, channel][np.abs(clip[:, channel] - middle) > farthest[gap]] = np.nan
    return cleaned, count


def split_moments(footage: Footage, holdout: float, lags: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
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
