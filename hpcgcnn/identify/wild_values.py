"""The few values of a film that a fit must not trust."""

from collections.abc import Sequence

import numpy as np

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
