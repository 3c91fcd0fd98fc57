"""Statistics of frames that are cut among ranks, with the same bits however they are cut.

Frames are (frame, channel, z, y, x), and NaN is left out. Every rank calls each function together.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Self

import numpy as np

from hpcgcnn import kernels
from hpcgcnn.parallel.world import World

Pair = tuple[np.ndarray, np.ndarray]


def extremes(frames: np.ndarray, world: World) -> Pair:
    """The least and the greatest value, (frame, channel)."""
    limits = np.tile([np.inf, -np.inf], (*frames.shape[:2], 1))
    if frames.size:
        kernels.load("field", frames.dtype.name).extremes(frames, limits)
    negated_low, high = np.moveaxis(world.maximum(limits * [-1, 1]), -1, 0)
    return 0.0 - negated_low, high + 0.0  # which of two zeros is met first must not show


def mean_products(groups: Iterable[Iterable[Pair]], centres: np.ndarray, units: np.ndarray, world: World) -> np.ndarray:
    """For each group of pairs of views (a, b): their count, the mean of a, and the mean of a b.

    Returns (3, group, frame, channel). Values are measured from `centres` in `units`, and must then lie in [-1, 1].
    """
    sums, scales = [], 1 / units
    for pairs in groups:
        sums.append(np.zeros((*centres.shape, 5), np.int64))
        for a, b in pairs:
            if a.size:
                kernels.load("field", a.dtype.name).add_products(a, b, centres, scales, sums[-1])
    count, *words = np.moveaxis(world.total(np.array(sums)), -1, 0)
    kernel = kernels.load("field")
    means = []
    for high, low in (words[:2], words[2:]):
        carry, low = np.divmod(low, kernel.HIGH_SCALE)  # how a total is shared between its words depends on the cut
        with np.errstate(invalid="ignore"):
            means.append(((high + carry) * float(kernel.HIGH_SCALE) + low) / kernel.SUM_SCALE / count)
    return np.array([count, *means])


def unit_above(size: np.ndarray) -> np.ndarray:
    """A power of two above `size`, within the range where its inverse is exact."""
    return np.ldexp(1.0, np.clip(np.frexp(size)[1], -1000, 1023))


@dataclass(frozen=True)
class Moments:
    """Each is (frame, channel). The variance is `spread` x `unit` squared, which may not fit in a float."""

    count: np.ndarray
    minimum: np.ndarray
    maximum: np.ndarray
    mean: np.ndarray
    spread: np.ndarray
    unit: np.ndarray

    @classmethod
    def of(cls, frames: np.ndarray, world: World) -> Self:
        low, high = extremes(frames, world)
        with np.errstate(invalid="ignore"):
            centres, unit = low / 2 + high / 2, unit_above(high / 2 - low / 2)
        count, offset, square = mean_products([[(frames, frames)]], centres, unit, world)[:, 0]
        return cls(count, low, high, centres + offset * unit, np.maximum(square - offset**2, 0), unit)

    @property
    def variance(self) -> np.ndarray:
        with np.errstate(over="ignore"):
            return self.spread * self.unit * self.unit

    def correlations(self, groups: Iterable[Iterable[Pair]], world: World) -> np.ndarray:
        """The covariance of each group's pairs over the variance: (group, frame, channel)."""
        with np.errstate(invalid="ignore", divide="ignore", over="ignore"):
            return 4 * mean_products(groups, self.mean, 2 * self.unit, world)[2] / self.spread


def histogram(frames: np.ndarray, low: np.ndarray, high: np.ndarray, bins: int, world: World) -> Pair:
    """The counts, (frame, channel, bin), between each frame's `low` and `high`; and the bins' edges."""
    flat = 0.5 * (low == high)
    with np.errstate(over="ignore", invalid="ignore"):
        edges = np.ascontiguousarray(np.linspace(low - flat, high + flat, bins + 1, axis=-1))
    counts = np.zeros((*frames.shape[:2], bins), np.int64)
    if frames.size:
        kernels.load("field", frames.dtype.name).add_histogram(frames, edges, counts)
    return world.total(counts), edges
