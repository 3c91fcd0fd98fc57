"""From time stamps to evenly spaced rows, and on to the times of forecasts."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np

from hpcgcnn.errors import InputError
from hpcgcnn.forecast.record import Record
from hpcgcnn.io.trees import Tree

LONGEST_HOLE = 200  # missing steps that are kept as rows; a longer gap breaks the series
MOST_ROWS = 20_000_000
JITTER = 0.25  # share of a step by which a stamp may be off
CHECKED_STEPS = 5
SHORTEST_MONTH, DAY = np.timedelta64(28, "D"), np.timedelta64(1, "D")
FEWEST_WORKING_DAYS = 10
MONDAY = np.datetime64("1970-01-05")
DAYS_IN = {"M": 365.25 / 12, "working day": 1.0, "us": 1 / 86_400e6, "number": 1.0}
CF_UNITS = {"D": "days", "h": "hours", "m": "minutes", "s": "seconds", "us": "microseconds"}
ADVICE = "Set data.timed = false to take the rows as evenly spaced"


@dataclass(frozen=True, eq=False)
class Timeline:
    """The time of each row, in the unit in which the steps are even."""

    unit: str  # "number", "working day", or NumPy's code for months or microseconds
    ticks: np.ndarray
    step: float

    def stamps(self, rows: np.ndarray) -> np.ndarray:
        """Numbers or datetime64. Rows past the last one continue at the same step."""
        last = len(self.ticks) - 1
        ticks = self.ticks[np.minimum(rows, last)] + self.step * np.maximum(rows - last, 0)
        if self.unit == "number":
            return ticks
        whole = np.round(ticks).astype(np.int64)
        if self.unit == "working day":
            return np.busday_offset(MONDAY, whole)
        return whole.astype(f"datetime64[{self.unit}]")

    def times(self, rows: np.ndarray) -> np.ndarray:
        """Numbers, or dates as ISO text."""
        times = self.stamps(rows)
        if self.unit == "number":
            return times
        return (times if self.unit == "M" else _coarsest(times, ("D", "m", "s", "us"))).astype(str)

    def dates(self, rows: np.ndarray) -> Tree:
        """The dataset `date`, as the CF conventions have it; nothing if the times are numbers."""
        if self.unit == "number":
            return {}
        dates = _coarsest(self.stamps(rows), CF_UNITS)
        units = f"{CF_UNITS[np.datetime_data(dates.dtype)[0]]} since 1970-01-01"
        return {"date": dates.astype(np.int64), "date:units": units, "date:calendar": "proleptic_gregorian"}

    def in_words(self) -> str:
        first, last = self.times(np.array([0, len(self.ticks) - 1]))
        if self.unit == "number":
            return f"{first:.12g} to {last:.12g}, in steps of {self.step:.6g}"
        count, unit = round(self.step), "month" if self.unit == "M" else self.unit
        if unit == "us":
            step = _coarsest(np.array([count], "datetime64[us]"), CF_UNITS)
            count, unit = int(step.astype(np.int64)[0]), CF_UNITS[np.datetime_data(step.dtype)[0]][:-1]
        return f"{first} to {last}, every {unit if count == 1 else f'{count} {unit}s'}"

    def ticks_of(self, other: "Timeline") -> np.ndarray:
        """The times of another's rows, in this one's unit."""
        if (self.unit == "number") != (other.unit == "number"):
            raise InputError(f"one series has dates, and the other has numbers for its times. {ADVICE}")
        times = other.stamps(np.arange(len(other.ticks)))
        return times if self.unit == "number" else _in_unit(times.astype("datetime64[us]"), self.unit)

    def require_step_of(self, fitted: "Timeline", source: str) -> None:
        """A model counts its lags and horizons in the steps that it was fitted to."""
        if len(self.ticks) > 1 and (self.unit == "number") == (fitted.unit == "number"):
            ratio = self.step * DAYS_IN[self.unit] / (fitted.step * DAYS_IN[fitted.unit])
            if abs(ratio - 1) > JITTER:
                raise InputError(f"the time step of {source} is {ratio:.3g} times the model's. {ADVICE}")

    def part(self, rows: slice) -> "Timeline":
        return Timeline(self.unit, self.ticks[rows], self.step)


def _coarsest(times: np.ndarray, units: Iterable[str]) -> np.ndarray:
    """In the first of these units that loses nothing."""
    return next(rounded for unit in units if ((rounded := times.astype(f"datetime64[{unit}]")) == times).all())


def on_even_steps(times: np.ndarray, values: np.ndarray, source: str) -> tuple[Record, Timeline, list[str]]:
    """The rows in order of time, with a row of NaN for each step that the stamps skip; and notes on what was done."""
    notes = [] if (times[1:] >= times[:-1]).all() else [f"The rows of {source} were put in order of time."]
    order = np.argsort(times, kind="stable")
    times, values = _without_repeats(times[order], values[order], source)
    if len(times) < len(order):
        notes.append(f"{len(order) - len(times)} rows that repeat the one before were left out.")
    unit = _unit_of(times)
    ticks = _in_unit(times, unit)
    step, advances = _steps(np.diff(ticks), times, source)
    if gaps := int((advances > 1).sum()):
        notes.append(f"The time stamps have {gaps} gaps, of {int((advances - 1).sum())} steps in all.")
    record, even_ticks = _spread(values, ticks, advances, source)
    return record, Timeline(unit, even_ticks, step), notes


def continued(record: Record, timeline: Timeline, later: Record, stamps: Timeline | None) -> tuple[Record, Timeline]:
    """With later rows at the times of their `stamps`; or, if they have none, directly after the last."""
    if stamps is None:
        ticks = timeline.ticks[-1] + timeline.step * np.arange(1, len(later) + 1)
        return record.followed_by(later), replace(timeline, ticks=np.r_[timeline.ticks, ticks])
    kept = ~np.isnan(later.values).all(1)
    ticks = np.r_[timeline.ticks[-1], timeline.ticks_of(stamps)[kept]]
    advances = np.round(np.diff(ticks) / timeline.step)
    if (advances < 1).any():
        (time,), (last,) = (
            stamps.times(np.flatnonzero(kept)[advances < 1][:1]),
            timeline.times(np.array([len(record) - 1])),
        )
        raise InputError(
            f"the new point at {time} is not a step after the one before; the series so far ends at {last}"
        )
    tail, ticks = _spread(np.r_[record.values[-1:], later.values[kept]], ticks, advances, "the series")
    return record.until(len(record) - 1).followed_by(tail), replace(timeline, ticks=np.r_[timeline.ticks[:-1], ticks])


def _spread(values: np.ndarray, ticks: np.ndarray, advances: np.ndarray, source: str) -> tuple[Record, np.ndarray]:
    """The rows at their even steps, and the tick of every step."""
    breaks = advances > LONGEST_HOLE + 1
    rows = np.append(0, np.cumsum(np.where(breaks, 1, advances))).astype(int)
    if rows[-1] >= MOST_ROWS:
        raise InputError(f"{source} spans {rows[-1] + 1:,} steps, where at most {MOST_ROWS:,} are accepted")
    even = np.full((rows[-1] + 1, values.shape[1]), np.nan)
    even[rows] = values
    return Record(even, np.append(0, rows[1:][breaks])), np.interp(np.arange(len(even)), rows, ticks)


def _without_repeats(times: np.ndarray, values: np.ndarray, source: str) -> tuple[np.ndarray, np.ndarray]:
    repeats = times[1:] == times[:-1]
    alike = ((values[1:] == values[:-1]) | (np.isnan(values[1:]) & np.isnan(values[:-1]))).all(1)
    if (repeats & ~alike).any():
        raise InputError(
            f"{source} has different values for the time {_shown(times[1:][repeats & ~alike][0])}. {ADVICE}"
        )
    kept = np.append(True, ~repeats)
    return times[kept], values[kept]


def _in_unit(times: np.ndarray, unit: str) -> np.ndarray:
    if unit == "working day":
        return np.busday_count(MONDAY, times.astype("datetime64[D]")).astype(float)
    return (times if unit == "number" else times.astype(f"datetime64[{unit}]")).astype(float)


def _unit_of(times: np.ndarray) -> str:
    if times.dtype.kind != "M":
        return "number"
    steps, days = np.diff(times), times.astype("datetime64[D]")
    if len(steps) and steps.min() >= SHORTEST_MONTH and np.ptp(steps) > 0 * DAY:
        months = times.astype("datetime64[M]")
        # Stamps every 30 days, say, drift through the month.
        if min(np.ptp(days - months), np.ptp(months + 1 - days)) <= 3 * DAY:
            return "M"
    if len(steps) >= FEWEST_WORKING_DAYS and steps.min() == DAY and np.is_busday(days).all():
        return "working day"
    return "us"


def _steps(differences: np.ndarray, times: np.ndarray, source: str) -> tuple[float, np.ndarray]:
    """The usual step, and how many of them lie between each row and the next."""
    if not len(differences):
        return 1.0, differences
    usual = np.quantile(differences, 0.25, method="lower")
    step = float(differences[np.abs(differences / usual - 1) < 2 * JITTER].mean())
    advances = np.round(differences / step)
    uneven = (advances < 1) | ((np.abs(differences / step - advances) > JITTER) & (advances <= CHECKED_STEPS))
    if uneven.any():
        row = int(np.argmax(uneven))
        raise InputError(
            f"{source} has uneven time stamps: from {_shown(times[row])} to {_shown(times[row + 1])} is "
            f"{differences[row] / step:.3g} of the usual step. {ADVICE}"
        )
    return step, advances


def _shown(time: np.ndarray) -> str:
    return str(np.datetime_as_string(time, "auto")) if time.dtype.kind == "M" else f"{time:.12g}"
