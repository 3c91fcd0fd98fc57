"""Rolling-origin validation: each stretch of origins is forecast by a fit to the rows before it."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np

from hpcgcnn.forecast.record import Record, evenly_thinned

FIRST_FOLD = 0.55  # share of the record that the first fit sees
LATEST_START = 0.8  # the same, of the origins from which the longest horizon can be checked
SHORT_RECORD = 1000
FOLDS, SHORT_RECORD_FOLDS = 3, 6
FEWEST_ORIGINS, MOST_ORIGINS = 200, 3000
MOST_STEPS = 100_000  # of iterated forecasts, over all origins


@dataclass(frozen=True, eq=False)
class Folds:
    record: Record
    horizons: tuple[int, ...]
    stops: np.ndarray  # the rows that each fold's fit sees
    origins: np.ndarray
    truth: dict[int, np.ndarray]  # at each origin, by horizon; NaN where unknown

    @classmethod
    def of(cls, record: Record, horizons: tuple[int, ...]) -> Self:
        observed = np.flatnonzero(~np.isnan(record.target[:-1]))
        checkable = (record.origins(horizon) for horizon in horizons)
        first = min(
            observed[int(FIRST_FOLD * len(observed))], *(rows[int(LATEST_START * len(rows))] for rows in checkable)
        )
        origins = observed[observed >= first]
        count = SHORT_RECORD_FOLDS if len(observed) < SHORT_RECORD else FOLDS
        stops = np.unique(origins[np.arange(count) * len(origins) // count]) + 1
        origins = evenly_thinned(origins, int(np.clip(MOST_STEPS // max(horizons), FEWEST_ORIGINS, MOST_ORIGINS)))
        return cls(record, horizons, stops, origins, {horizon: record.truth(origins, horizon) for horizon in horizons})

    def parts(self) -> Iterator[tuple[int, np.ndarray]]:
        """Each fold's rows to fit, and its origins."""
        return zip(self.stops, np.split(self.origins, np.searchsorted(self.origins, self.stops[1:] - 1)), strict=True)

    def rmse(self, forecasts: np.ndarray, horizon: int) -> float:
        return float(np.sqrt(np.nanmean((forecasts - self.truth[horizon]) ** 2)))
