"""Values far outside the range of the rest, such as a code for "missing". Neither a fit nor a forecast reads them."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np

from hpcgcnn.forecast.record import Record

FEWEST_VALUES = 12
GLITCH_SHARE = 0.01  # of the values at each end; and one or two, however short the series
GLITCH_RADII = 7.0  # three times the usual range beyond its edge
RECENT = 5  # the median of this many values is the present level


@dataclass(frozen=True, eq=False)
class UsualRange:
    """Of each column. It widens while a series stays outside it, so a shift of level is believed from its third row."""

    centre: np.ndarray
    radius: np.ndarray  # infinite where nothing counts as a glitch

    @classmethod
    def of(cls, record: Record) -> Self:
        centre, radius = np.zeros(record.n_columns), np.full(record.n_columns, np.inf)
        for column, values in enumerate(record.values.T):
            ordered = np.sort(values[_fresh(values)])
            if len(ordered) >= FEWEST_VALUES:
                few = max(int(GLITCH_SHARE * len(ordered)), min(len(ordered) // FEWEST_VALUES, 2))
                low, high = ordered[few], ordered[-1 - few]
                centre[column], radius[column] = low / 2 + high / 2, (high / 2 - low / 2) or np.inf
        return cls(centre, radius)

    @classmethod
    def unlimited(cls, n_columns: int) -> Self:
        return cls(np.zeros(n_columns), np.full(n_columns, np.inf))

    def holds(self, record: Record) -> bool:
        return not (self._distances(record) > GLITCH_RADII).any()

    def cleaned(self, record: Record) -> Record:
        """With holes for its glitches, as they look from its last row."""
        return next(self.views(record, np.array([len(record) - 1])))[0]

    def views(self, record: Record, origins: np.ndarray) -> Iterator[tuple[Record, np.ndarray]]:
        """The record as it looks from some of the origins, and which those are. No later row has a say."""
        if self.holds(record):
            yield record, np.ones(len(origins), bool)
            return
        distances, levels = self._distances(record), []
        for values, distance in zip(record.values.T, distances.T, strict=True):
            rows = _fresh(values)
            latest = np.searchsorted(rows, origins, "right")[:, None] + np.arange(RECENT)
            levels.append(np.median(np.append(np.zeros(RECENT), distance[rows])[latest], 1))
        # In powers of two, so that many origins share a view.
        limits = GLITCH_RADII * 2 ** np.floor(np.log2(np.maximum(np.column_stack(levels), 1)))
        for limit in np.unique(limits, axis=0):
            yield Record(np.where(distances > limit, np.nan, record.values), record.starts), (limits == limit).all(1)

    def _distances(self, record: Record) -> np.ndarray:
        return np.abs(record.values - self.centre) / self.radius


def _fresh(values: np.ndarray) -> np.ndarray:
    """The observed rows. Of a value that repeats, as a stuck sensor's does, only every RECENT-th counts."""
    rows = np.flatnonzero(~np.isnan(values))
    places = np.arange(len(rows))
    first = np.maximum.accumulate(np.where(np.diff(values[rows], prepend=np.nan) != 0, places, 0))
    return rows[(places - first) % RECENT == 0]
