"""A series with its holes and breaks, and the windows of lags that can be read from it."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from hpcgcnn.forecast.bending import bent

UNSEEN = 0.5  # stands for a scaled column that has not yet been observed


@dataclass(frozen=True, eq=False)
class Record:
    """Evenly spaced rows. Column 0 is forecast, and the others are further inputs.

    An origin is the last row that a forecast sees.
    """

    values: np.ndarray  # (rows, columns); NaN is missing
    starts: np.ndarray  # the first row of each unbroken piece; no lag and no horizon reaches across one

    @classmethod
    def of(cls, *pieces: np.ndarray) -> Self:
        tables = [piece[:, None] if piece.ndim == 1 else piece for piece in pieces]
        return cls(np.concatenate(tables).astype(float), np.cumsum([0, *map(len, tables[:-1])]))

    @classmethod
    def joined(cls, records: Sequence["Record"]) -> Self:
        return cls.of(*(piece for record in records for piece in np.split(record.values, record.starts[1:])))

    def __len__(self) -> int:
        return len(self.values)

    @property
    def target(self) -> np.ndarray:
        return self.values[:, 0]

    @property
    def n_columns(self) -> int:
        return self.values.shape[1]

    def until(self, stop: int) -> "Record":
        return Record(self.values[:stop], self.starts[self.starts < stop])

    def since(self, start: int) -> "Record":
        return Record(self.values[start:], np.append(0, self.starts[self.starts > start] - start))

    def followed_by(self, later: "Record") -> "Record":
        """With no break between the two."""
        return Record(np.concatenate([self.values, later.values]), np.append(self.starts, len(self) + later.starts[1:]))

    def start_of(self, rows: np.ndarray) -> np.ndarray:
        return self.starts[np.searchsorted(self.starts, rows, "right") - 1]

    def origins(self, horizon: int, first: int = 0, stop: int | None = None) -> np.ndarray:
        """The observed rows from `first` on whose value `horizon` later is observed too, and lies before `stop`."""
        rows = np.arange(first, min(len(self), stop or len(self)) - horizon)
        return rows[np.isfinite(self.target[rows] + self.truth(rows, horizon))]

    def truth(self, origins: np.ndarray, horizon: int) -> np.ndarray:
        """The value `horizon` after each origin; NaN where it is missing, or lies past a break or the end."""
        rows = np.minimum(origins + horizon, len(self) - 1)
        known = (origins + horizon < len(self)) & (self.start_of(rows) <= origins)
        return np.where(known, self.target[rows], np.nan)

    def windows(self, origins: np.ndarray, lags: np.ndarray, columns: np.ndarray) -> np.ndarray:
        """(origins, inputs): each column's value at its lag. A hole is filled from rows up to the origin alone."""
        cells = np.maximum(origins[:, None] - lags, self.start_of(origins)[:, None])
        if self.n_columns > 1:
            cells = cells * self.n_columns + columns
        if self._is_whole:
            return self.values.take(cells)
        bridged, carried, next_observed = self._fills
        return np.where(next_observed.take(cells) <= origins[:, None], bridged.take(cells), carried.take(cells))

    def filled_share(self, origins: np.ndarray, lags: np.ndarray, columns: np.ndarray) -> np.ndarray:
        """The share of each window that was not observed."""
        if self._is_whole and len(self.starts) == 1:
            return 1 - np.searchsorted(np.sort(lags), origins, "right") / len(lags)
        rows = origins[:, None] - lags
        filled = rows < self.start_of(origins)[:, None]
        if not self._is_whole:
            filled |= np.isnan(self.values[np.maximum(rows, 0), columns])
        return filled.mean(1)

    def bridged_target(self) -> np.ndarray:
        """Column 0, with straight lines across its holes."""
        return self.target if self._is_whole else self._fills[0][:, 0]

    def bent(self, bend: float) -> "Record":
        """With column 0 bent."""
        if bend not in self._bent:
            self._bent[bend] = Record(np.column_stack([bent(self.target, bend), self.values[:, 1:]]), self.starts)
        return self._bent[bend]

    @cached_property
    def _bent(self) -> dict[float, "Record"]:
        return {}

    @cached_property
    def _is_whole(self) -> bool:
        return not np.isnan(self.values).any()

    @cached_property
    def _fills(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """For each cell: the line between its observed neighbours, the earlier one, and the later one's row."""
        rows, observed = np.arange(len(self))[:, None], ~np.isnan(self.values)
        earlier = np.maximum.accumulate(np.where(observed, rows, -1))
        later = np.minimum.accumulate(np.where(observed, rows, len(self))[::-1])[::-1]
        has_earlier = earlier >= self.start_of(rows)
        has_later = (later < len(self)) & (self.start_of(later) <= rows)
        carried = np.where(has_earlier, np.take_along_axis(self.values, earlier, 0), UNSEEN)
        coming = np.where(has_later, np.take_along_axis(self.values, later % len(self), 0), carried)
        progress = np.where(has_earlier, (rows - earlier) / np.maximum(later - earlier, 1), 1)
        return carried * (1 - progress) + coming * progress, carried, later


def evenly_thinned(rows: np.ndarray, limit: int) -> np.ndarray:
    """At most `limit` of the rows, spread over all of them without a fixed stride, which would alias a season."""
    if len(rows) <= limit:
        return rows
    edges = np.linspace(0, len(rows), limit + 1).astype(int)
    within = np.arange(limit) * (np.sqrt(5) - 1) / 2 % 1
    return rows[edges[:-1] + (within * np.diff(edges)).astype(int)]
