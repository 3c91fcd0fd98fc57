"""From time stamps to evenly spaced rows, and on to the times of forecasts."""

from dataclasses import dataclass

import numpy as np

from hpcgcnn.errors import InputError
from hpcgcnn.series.record import Record

LONGEST_HOLE = 200  # missing steps that are kept as rows; a longer gap breaks the series
MOST_ROWS = 20_000_000
JITTER = 0.25  # share of a step by which a stamp may be off
CHECKED_STEPS = 5
SHORTEST_MONTH, DAY = np.timedelta64(28, "D"), np.timedelta64(1, "D")
FEWEST_WORKING_DAYS = 10
MONDAY = np.datetime64("1970-01-05")
ADVICE = "Set data.timed = false to take the rows as evenly spaced"


@dataclass(frozen=True, eq=False)
class Timeline:
    """The time of each row, in the unit in which the steps are even."""

    unit: str  # "number", "working day", or NumPy's code for months or microseconds
    ticks: np.ndarray
    step: float

    def times(self, rows: np.ndarray) -> np.ndarray:
        """Numbers, or dates as ISO text. Rows past the last one continue at the same step."""
        last = len(self.ticks) - 1
        ticks = self.ticks[np.minimum(rows, last)] + self.step * np.maximum(rows - last, 0)
        if self.unit == "number":
            return ticks
        whole = np.round(ticks).astype(np.int64)
        if self.unit == "working day":
            return np.busday_offset(MONDAY, whole).astype(str)
        times = whole.astype(f"datetime64[{self.unit}]")
        exact = next(unit for unit in ("D", "m", "s", "us") if (times.astype(f"datetime64[{unit}]") == times).all())
        return times.astype(str) if self.unit == "M" else times.astype(f"datetime64[{exact}]").astype(str)

    def part(self, rows: slice) -> "Timeline":
        return Timeline(self.unit, self.ticks[rows], self.step)


def on_even_steps(times: np.ndarray, values: np.ndarray, source: str) -> tuple[Record, Timeline, list[str]]:
    """The rows in order of time, with a row of NaN for each step that the stamps skip; and notes on what was done."""
    notes = [] if (times[1:] >= times[:-1]).all() else [f"The rows of {source} were put in order of time."]
    order = np.argsort(times, kind="stable")
    times, values = _without_repeats(times[order], values[order], source)
    if len(times) < len(order):
        notes.append(f"{len(order) - len(times)} rows that repeat the one before were left out.")
    unit, ticks = _ticks(times)
    step, advances = _steps(np.diff(ticks), times, source)
    breaks = advances > LONGEST_HOLE + 1
    rows = np.append(0, np.cumsum(np.where(breaks, 1, advances))).astype(int)
    if rows[-1] >= MOST_ROWS:
        raise InputError(f"{source} spans {rows[-1] + 1:,} steps, where at most {MOST_ROWS:,} are accepted")
    even = np.full((rows[-1] + 1, values.shape[1]), np.nan)
    even[rows] = values
    if gaps := int((advances > 1).sum()):
        notes.append(f"The time stamps have {gaps} gaps, of {int((advances - 1).sum())} steps in all.")
    timeline = Timeline(unit, np.interp(np.arange(len(even)), rows, ticks), step)
    return Record(even, np.append(0, rows[1:][breaks])), timeline, notes


def _without_repeats(times: np.ndarray, values: np.ndarray, source: str) -> tuple[np.ndarray, np.ndarray]:
    repeats = times[1:] == times[:-1]
    alike = ((values[1:] == values[:-1]) | (np.isnan(values[1:]) & np.isnan(values[:-1]))).all(1)
    if (repeats & ~alike).any():
        raise InputError(
            f"{source} has different values for the time {_shown(times[1:][repeats & ~alike][0])}. {ADVICE}"
        )
    kept = np.append(True, ~repeats)
    return times[kept], values[kept]


def _ticks(times: np.ndarray) -> tuple[str, np.ndarray]:
    if times.dtype.kind != "M":
        return "number", times.astype(float)
    steps, days = np.diff(times), times.astype("datetime64[D]")
    if len(steps) and steps.min() >= SHORTEST_MONTH and np.ptp(steps) > 0 * DAY:
        months = times.astype("datetime64[M]")
        # Stamps every 30 days, say, drift through the month.
        if min(np.ptp(days - months), np.ptp(months + 1 - days)) <= 3 * DAY:
            return "M", months.astype(float)
    if len(steps) >= FEWEST_WORKING_DAYS and steps.min() == DAY and np.is_busday(days).all():
        return "working day", np.busday_count(MONDAY, days).astype(float)
    return "us", times.astype("datetime64[us]").astype(float)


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
