"""The dataset: a series with its holes, breaks and glitches, and the windows of lags that can be read from it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from hpcgcnn.errors import InputError

UNSEEN = 0.5  # stands for a scaled column that has not yet been observed
BLOCK_VALUES = 2**19  # lagged values held at a time
LARGEST_EXPONENT = 50
UNCORRELATED = 0.05
TINY = 1e-300
FLOOR_VISITS, FLOOR_SHARE = 3, 0.01
FEWEST_VALUES = 12  # among which a glitch stands out
GLITCH_SHARE = 0.01  # of the values at each end; and one or two, however short the series
GLITCH_RADII = 7.0  # three times the usual range beyond its edge
RECENT = 5  # the median of this many values is the present level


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

    @property
    def floor(self) -> float:
        """A level that the series keeps falling to and never below, such as no rain; or -inf."""
        at_least = self.target == (least := float(np.nanmin(self.target)))
        visits = np.count_nonzero(at_least[1:] & ~at_least[:-1])
        return least if visits >= FLOOR_VISITS and at_least.mean() >= FLOOR_SHARE else -np.inf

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

    def logged(self, log_strength: float) -> "Record":
        """With the log transform of column 0."""
        if log_strength not in self._logged:
            self._logged[log_strength] = Record(
                np.column_stack([log_transform(self.target, log_strength), self.values[:, 1:]]), self.starts
            )
        return self._logged[log_strength]

    @cached_property
    def _logged(self) -> dict[float, "Record"]:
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


@dataclass(frozen=True, eq=False)
class Normalisation:
    """Predictors see (value - offset) / scale, for each column."""

    offset: np.ndarray
    scale: np.ndarray

    @classmethod
    def to_unit_range(cls, record: Record) -> Self:
        low, high = np.nanmin(record.values, 0), np.nanmax(record.values, 0)
        return cls(low, np.where(high > low, high - low, 1.0))

    def scaled(self, record: Record) -> Record:
        if record.n_columns != len(self.scale):
            raise InputError(f"the model reads {len(self.scale)} columns, and the series has {record.n_columns}")
        return Record((record.values - self.offset) / self.scale, record.starts)

    def restored(self, forecasts: np.ndarray) -> np.ndarray:
        return forecasts * self.scale[0] + self.offset[0]


@dataclass(frozen=True, eq=False)
class UsualRange:
    """Of each column. A value far outside it is a glitch, such as a code for "missing", and is read as a hole.

    The range widens while a series stays outside it, so a shift of level is believed from its third row.
    """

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


def log_transform(values: np.ndarray, strength: float) -> np.ndarray:
    """log(1 + strength u) / strength, which steadies a variance that grows with the level. 0 changes nothing.

    It acts on values scaled to [0, 1], so units and offset do not matter. Below 0 it goes on straight.
    """
    if not strength:
        return values
    return np.log1p(strength * np.maximum(values, 0)) / strength + np.minimum(values, 0)


def inverse_log(values: np.ndarray, strength: float) -> np.ndarray:
    if not strength:
        return values
    return np.expm1(np.clip(strength * values, 0, LARGEST_EXPONENT)) / strength + np.minimum(values, 0)


def lifted(values: np.ndarray, strength: float, lift: np.ndarray | float) -> np.ndarray:
    """The values, with `lift` added to their log transform."""
    return inverse_log(log_transform(values, strength) + lift, strength) if strength else values


def evenly_thinned(rows: np.ndarray, limit: int) -> np.ndarray:
    """At most `limit` of the rows, spread over all of them without a fixed stride, which would alias a season."""
    if len(rows) <= limit:
        return rows
    edges = np.linspace(0, len(rows), limit + 1).astype(int)
    within = np.arange(limit) * (np.sqrt(5) - 1) / 2 % 1
    return rows[edges[:-1] + (within * np.diff(edges)).astype(int)]


def in_blocks(origins: np.ndarray, width: int) -> list[np.ndarray]:
    """Few enough at a time to hold `width` values for each."""
    block = max(BLOCK_VALUES // width, 1)
    return np.split(origins, range(block, len(origins), block))


def correlation_time(residual: np.ndarray) -> float:
    """How many neighbouring rows count as one independent one."""
    correlation = _autocorrelation(residual)[: len(residual) // 4 + 1]
    return max(1.0, 2 * correlation[: np.argmax(np.append(correlation, 0) < UNCORRELATED)].sum() - 1)


def _autocorrelation(values: np.ndarray) -> np.ndarray:
    size = 2 ** int(np.ceil(np.log2(2 * len(values))))
    covariance = np.fft.irfft(np.abs(np.fft.rfft(values - values.mean(), size)) ** 2)[: len(values)]
    return covariance / (covariance[0] + TINY)
