"""Whether files follow one another in time. A cell of one frame says much about the same cell of the next."""

from collections.abc import Sequence

import numpy as np

from hpcgcnn.io.arrays import StoredArray

FEWEST_FILES, MOST_TRIALS = 6, 8
SIDE, BINS = 256, 6
CLEARLY = 1.5
MOST = 0.85  # of the trials: a blank frame may spoil one


def _levels(array: StoredArray) -> np.ndarray:
    """The bin of each cell in the middle of the array. Missing cells have one of their own."""
    values = array.read(tuple(slice(max(size - SIDE, 0) // 2, min((size + SIDE) // 2, size)) for size in array.shape))
    known = np.isfinite(values)
    edges = np.quantile(values[known], np.arange(1, BINS) / BINS) if known.any() else []
    return np.where(known, np.searchsorted(edges, values), BINS)


def _dependence(first: np.ndarray, second: np.ndarray) -> float:
    """Pearson's chi-squared, per degree of freedom: about 1 for unrelated cells, whatever the law's shape."""
    counts = np.bincount((first * (BINS + 1) + second).ravel(), minlength=(BINS + 1) ** 2).reshape(BINS + 1, -1)[
        :BINS, :BINS
    ]
    expected = np.outer(counts.sum(1), counts.sum(0)) / max(counts.sum(), 1)
    return float(np.sum((counts - expected) ** 2 / np.where(expected, expected, 1))) / (BINS - 1) ** 2


def _follows(earlier: StoredArray, later: StoredArray) -> bool:
    """Recordings from different starts are as alike when one is shifted in space as when it is not."""
    own, following = _levels(earlier), _levels(later)
    shifted = np.roll(following, following.shape[-1] // 3, -1)
    return _dependence(own, following) > CLEARLY * max(_dependence(own, shifted), 1)


def follow_one_another(arrays: Sequence[StoredArray]) -> bool:
    """Of arrays of one shape."""
    if len(arrays) < FEWEST_FILES:
        return False
    firsts = np.linspace(0, len(arrays) - 2, min(MOST_TRIALS, len(arrays) - 1)).astype(int).tolist()
    return bool(np.mean([_follows(arrays[first], arrays[first + 1]) for first in firsts]) >= MOST)
