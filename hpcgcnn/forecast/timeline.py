"""From time stamps to rows that are evenly spaced on their calendar, and on to the times of forecasts."""

import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np

from hpcgcnn.errors import InputError
from hpcgcnn.forecast.record import Record
from hpcgcnn.io.tables import Table
from hpcgcnn.io.tables.times import UNTIMED
from hpcgcnn.io.trees import Tree

NUMBER, PLAIN, MONTHS = "number", "us", "M"
WORKING_DAY, TIME_OF_WEEK, DAY_OF_MONTH = "working day", "time of week", "day of month"
MONDAY = np.datetime64("1970-01-05", "us")
DAY, WEEK = 86_400_000_000, 7 * 86_400_000_000  # microseconds
WEEKDAYS = "Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun"
WEEKEND = [5, 6]
MONTH_DAYS, SHORTEST_MONTH, LAST_DAY = 365.25 / 12, 28, 31
MOST_DRIFT = 3  # days by which monthly stamps may differ, as the first working day does
MOST_DAYS_A_MONTH = 6
FEWEST_WORKING_DAYS = 10
# Times are taken as closed if the others are mostly there, none of those is a rare exception, and chance is unlikely.
MOST_MISSING, RAREST, CHANCE = 0.4, 0.3, 0.01
CF_UNITS = {"D": "days", "h": "hours", "m": "minutes", "s": "seconds", "us": "microseconds"}
LONGEST_HOLE = 200  # missing steps that are kept as rows; a longer gap breaks the series
MOST_ROWS = 20_000_000
JITTER = 0.25  # share of a step by which a stamp may be off
CHECKED_STEPS = 5
# One zone for each rule by which many people change their clocks.
ZONES = "Europe/London", "Europe/Berlin", "Europe/Athens", "America/New_York", "Australia/Sydney", "Pacific/Auckland"
NIGHT = re.compile("T(0[1-3]|23)")  # when they do
ADVICE = f"Set {UNTIMED}"


@dataclass(frozen=True, eq=False)
class TimeAxis:
    """Counts times in ticks. Where only some are open, a tick is one of the `slots` of a week or of a month."""

    unit: str
    slots: np.ndarray | None = None  # microseconds into the week, or days of the month; by default Monday to Friday

    @property
    def _open(self) -> np.ndarray:
        return DAY * np.arange(5) if self.slots is None else self.slots

    @property
    def has_slots(self) -> bool:
        return self.unit not in (NUMBER, PLAIN, MONTHS)

    @property
    def tick_days(self) -> float:
        """The length of a tick while the calendar is open."""
        if self.unit in (WORKING_DAY, TIME_OF_WEEK):
            return np.diff(self._open).min() / DAY
        return {MONTHS: MONTH_DAYS, DAY_OF_MONTH: MONTH_DAYS / len(self._open), PLAIN: 1 / DAY}.get(self.unit, 1)

    def ticks(self, times: np.ndarray) -> np.ndarray:
        """A time that is closed counts as the next one that is open."""
        if not self.has_slots:
            return (times if self.unit == NUMBER else times.astype(f"datetime64[{self.unit}]")).astype(float)
        if self.unit == DAY_OF_MONTH:
            cycles, phases = times.astype("datetime64[M]").astype(int), _day_of_month(times)
        else:
            cycles, phases = np.divmod((self._floored(times) - MONDAY).astype(int), WEEK)
        return (cycles * len(self._open) + np.searchsorted(self._open, phases)).astype(float)

    def times(self, ticks: np.ndarray) -> np.ndarray:
        if self.unit == NUMBER:
            return ticks
        whole = np.round(ticks).astype(np.int64)
        if not self.has_slots:
            return whole.astype(f"datetime64[{self.unit}]")
        cycles, slots = np.divmod(whole, len(self._open))
        if self.unit == DAY_OF_MONTH:
            firsts, nexts = np.array([cycles, cycles + 1], "datetime64[M]").astype("datetime64[D]")
            return np.minimum(firsts + self._open[slots], nexts) - 1
        return self._floored(MONDAY + (cycles * WEEK + self._open[slots]).astype("timedelta64[us]"))

    def are_open(self, times: np.ndarray) -> np.ndarray:
        return self.times(self.ticks(times)) == self._floored(times) if self.has_slots else np.full(len(times), True)

    def _floored(self, times: np.ndarray) -> np.ndarray:
        return times if self.unit == TIME_OF_WEEK else times.astype("datetime64[D]")

    def in_words(self, step: float) -> str:
        if self.unit == NUMBER:
            return f"in steps of {step:.6g}"
        if self.unit == DAY_OF_MONTH:
            days = ", ".join("the last" if day == LAST_DAY else str(day) for day in self._open)
            return f"{len(self._open)} times a month, on days {days}".replace("2 times", "twice")
        if self.slots is not None:
            days = ", ".join(WEEKDAYS[day] for day in np.unique(self.slots // DAY))
            first, *_, last = (str(MONDAY + time)[11:16] for time in np.sort(self.slots % DAY))
            hours = f"{TimeAxis(PLAIN).in_words(round(self.tick_days * DAY))} from {first} to {last}"
            return f"every {days}" if self.unit == WORKING_DAY else f"{hours} on {days}"
        count, unit = round(step), "month" if self.unit == MONTHS else self.unit
        if unit == PLAIN:
            length = _coarsest(np.array([count], "datetime64[us]"), CF_UNITS)
            count, unit = int(length.astype(np.int64)[0]), CF_UNITS[np.datetime_data(length.dtype)[0]][:-1]
        if unit == "microsecond" and step > DAY:
            return f"every {step / DAY:.4g} days"
        return f"every {unit}" if count == 1 else f"every {count} {unit}s"


@dataclass(frozen=True, eq=False)
class Timeline:
    """The time of each row, as ticks of the `TimeAxis` on which the steps are even."""

    unit: str
    ticks: np.ndarray
    step: float
    slots: np.ndarray | None = None

    @property
    def axis(self) -> TimeAxis:
        return TimeAxis(self.unit, self.slots)

    @property
    def is_round_the_clock(self) -> bool:
        """Such steps are counted across a change of the clocks, and all others on the local clock."""
        return self.unit == PLAIN and self.step < (1 - JITTER) * DAY

    def stamps(self, rows: np.ndarray) -> np.ndarray:
        """Numbers or datetime64. Rows past the last one continue at the same step."""
        last = len(self.ticks) - 1
        return self.axis.times(self.ticks[np.minimum(rows, last)] + self.step * np.maximum(rows - last, 0))

    def times(self, rows: np.ndarray) -> np.ndarray:
        """Numbers, or dates as ISO text."""
        times = self.stamps(rows)
        if self.unit == NUMBER:
            return times
        return (times if self.unit == MONTHS else _coarsest(times, ("D", "m", "s", "us"))).astype(str)

    def dates(self, rows: np.ndarray) -> Tree:
        """The dataset `date`, as the CF conventions have it; nothing if the times are numbers."""
        if self.unit == NUMBER:
            return {}
        dates = _coarsest(self.stamps(rows), CF_UNITS)
        units = f"{CF_UNITS[np.datetime_data(dates.dtype)[0]]} since 1970-01-01"
        return {"date": dates.astype(np.int64), "date:units": units, "date:calendar": "proleptic_gregorian"}

    def in_words(self) -> str:
        first, last = self.times(np.array([0, len(self.ticks) - 1]))
        span = f"{first:.12g} to {last:.12g}" if self.unit == NUMBER else f"{first} to {last}"
        return f"{span}, {self.axis.in_words(self.step)}"

    def require_step_of(self, fitted: "Timeline", source: str) -> None:
        """A model counts its lags and horizons in the steps that it was fitted to."""
        if len(self.ticks) > 1 and (self.unit == NUMBER) == (fitted.unit == NUMBER):
            ratio = self.step * self.axis.tick_days / (fitted.step * fitted.axis.tick_days)
            if abs(ratio - 1) > JITTER:
                raise InputError(f"the time step of {source} is {ratio:.3g} times the model's. {ADVICE}")

    def part(self, rows: slice) -> "Timeline":
        return replace(self, ticks=self.ticks[rows])


def on_even_steps(
    table: Table, values: np.ndarray, fitted: Timeline | None = None, follows: bool = False
) -> tuple[Record, Timeline, list[str]]:
    """Columns of a timed table in order of time, with a row of NaN for each step that it skips; and notes on that.

    It is put on the calendar of a model's `fitted` timeline if it can be. If it `follows` that, it must be.
    """
    assert table.times is not None
    times, offsets, source, notes = table.times, table.offsets, table.source, []
    if offsets is None and (offsets := _clock_changes(times)) is not None:
        notes.append(f"An hour of {source} repeats as the clocks go back. Its times are on the clock of the last one.")
    pace = _pace(np.unique(times), fitted, follows, source)
    times = times - offsets if offsets is not None and pace.is_round_the_clock else times
    if (times[1:] < times[:-1]).any():
        notes.append(f"The rows of {source} were put in order of time.")
    order = np.argsort(times, kind="stable")
    times, values = _without_repeats(times[order], values[order], source)
    if len(times) < len(order):
        notes.append(f"{len(order) - len(times)} rows that repeat the one before were left out.")
    ticks = pace.axis.ticks(times)
    step = pace.step if follows or len(ticks) == 1 else _usual(np.diff(ticks))
    advances = _advances(np.diff(ticks) / step, times, source)
    if gaps := int((advances > 1).sum()):
        notes.append(f"The time stamps have {gaps} gaps, of {int((advances - 1).sum())} steps in all.")
    record, even_ticks = _spread(values, ticks, advances, source)
    timeline = replace(pace, ticks=even_ticks, step=step)
    if fitted:
        timeline.require_step_of(fitted, source)
    return record, timeline, notes


def _clock_changes(times: np.ndarray) -> np.ndarray | None:
    """How far each is ahead of the last one's clock, if the times that repeat are those at which summer time ends."""
    if times.dtype.kind != "M" or not 0 < len(times) - len(np.unique(times)) < len(times) / 2:
        return None
    import pandas as pd

    way = -1 if times[0] > times[-1] else 1
    for zone in ZONES:
        with suppress(ValueError, KeyError):  # it is not this zone's hour, or the system does not know the zone
            steady = pd.DatetimeIndex(times[::way]).tz_localize(zone, ambiguous="infer").tz_convert(None)
            if steady.is_unique:
                offsets = times - steady.to_numpy()[::way]
                return offsets - offsets[times.argmax()]
    return None


def _pace(times: np.ndarray, fitted: Timeline | None, follows: bool, source: str) -> Timeline:
    """A timeline for its calendar and its rough step alone."""
    axis = _axis_of(times)
    if fitted and (axis.unit == NUMBER) == (fitted.unit == NUMBER):
        closed = times[~fitted.axis.are_open(times)]
        if follows and len(closed):
            calendar = fitted.axis.in_words(fitted.step)
            raise InputError(f"{source} has a point at {_shown(closed[0])}, and the series is {calendar}. {ADVICE}")
        has_holes = fitted.unit == PLAIN and axis.slots is not None  # as the model has seen closed times
        if not len(closed) and (follows or len(times) == 1 or fitted.axis.has_slots or has_holes):
            return fitted
    elif follows:
        raise InputError(f"one series has dates, and the other has numbers for its times. {ADVICE}")
    return Timeline(axis.unit, times, _usual(np.diff(axis.ticks(times))), axis.slots)


def _coarsest(times: np.ndarray, units: Iterable[str]) -> np.ndarray:
    """In the first of these units that loses nothing."""
    return next(rounded for unit in units if ((rounded := times.astype(f"datetime64[{unit}]")) == times).all())


def _day_of_month(times: np.ndarray) -> np.ndarray:
    return (times.astype("datetime64[D]") - times.astype("datetime64[M]")).astype(int) + 1


def _axis_of(times: np.ndarray) -> TimeAxis:
    """For times that are in order, and differ."""
    if times.dtype.kind != "M":
        return TimeAxis(NUMBER)
    steps, days = np.diff(times).astype(int), times.astype("datetime64[D]")
    if len(steps) and steps.min() >= SHORTEST_MONTH * DAY:
        left = (times.astype("datetime64[M]") + 1 - days).astype(int)
        # Stamps every 30 days, say, drift through the month.
        drift = min(np.ptp(_day_of_month(times)), np.ptp(left))
        return TimeAxis(MONTHS if drift <= (MOST_DRIFT if np.ptp(steps) else 0) else PLAIN)
    if not len(steps) or not np.ptp(steps):
        return TimeAxis(PLAIN)
    is_daily = bool((days[1:] > days[:-1]).all())
    for axis, phases in _closures(days if is_daily else times, is_daily):
        ticks, counts = axis.ticks(times), np.unique(phases, return_counts=True)[1]
        missing = 1 - len(ticks) / (ticks[-1] - ticks[0] + 2)
        is_regular = missing < MOST_MISSING and counts.min() >= max(2, RAREST * counts.max())
        if is_regular and len(counts) * missing ** counts.max() < CHANCE:
            return axis
    is_working = len(steps) >= FEWEST_WORKING_DAYS and steps.min() == DAY and np.is_busday(days).all()
    return TimeAxis(WORKING_DAY if is_working else PLAIN)


def _closures(times: np.ndarray, is_daily: bool) -> Iterator[tuple[TimeAxis, np.ndarray]]:
    """The calendars that are open just when these times are, each with the times' places in its cycle."""
    if is_daily:
        days = _day_of_month(times)
        is_last = _day_of_month(times + 1) == 1
        slots = np.unique(days[~is_last])
        slots = slots if days[is_last].max(initial=0) <= slots.max(initial=0) else np.append(slots, LAST_DAY)
        if 1 < len(slots) <= MOST_DAYS_A_MONTH:
            yield TimeAxis(DAY_OF_MONTH, slots), np.searchsorted(slots, days)
    since = (times - MONDAY).astype(int)
    passed = np.bincount(np.arange(since[0] // DAY, since[-1] // DAY + 1) % 7, minlength=7)
    unseen = np.bincount(since // DAY % 7, minlength=7) == 0
    is_closed = unseen & (passed > 1)
    is_closed[WEEKEND] |= (unseen & (passed > 0))[WEEKEND].all()
    same_hours = (DAY * np.flatnonzero(~is_closed)[:, None] + np.unique(since % DAY)).ravel()
    for slots, cycle in [(np.unique(since % WEEK), WEEK)] * (not is_daily) + [(same_hours, DAY)]:
        if np.ptp(np.diff(slots, append=slots[0] + WEEK)):
            is_usual = is_daily and np.flatnonzero(is_closed).tolist() == WEEKEND
            yield TimeAxis(WORKING_DAY if is_daily else TIME_OF_WEEK, None if is_usual else slots), since % cycle


def continued(record: Record, timeline: Timeline, later: Record, stamps: Timeline | None) -> tuple[Record, Timeline]:
    """With later rows at their `stamps`, which are on the same axis; or, if they have none, directly after the last."""
    if stamps is None:
        ticks = timeline.ticks[-1] + timeline.step * np.arange(1, len(later) + 1)
        return record.followed_by(later), replace(timeline, ticks=np.r_[timeline.ticks, ticks])
    kept = ~np.isnan(later.values).all(1)
    ticks = np.r_[timeline.ticks[-1], stamps.ticks[kept]]
    advances = np.round(np.diff(ticks) / timeline.step)
    if (advances < 1).any():
        time, last = stamps.times(np.flatnonzero(kept)[:1])[0], timeline.times(np.array([len(record) - 1]))[0]
        raise InputError(f"the new point at {time} is not a step after the one before; the series ends at {last}")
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
        time = _shown(times[1:][repeats & ~alike][0])
        hint = " If the clocks went back then, write each time's offset, such as +01:00." * bool(NIGHT.search(time))
        raise InputError(f"{source} has different values for the time {time}.{hint} {ADVICE}")
    kept = np.append(True, ~repeats)
    return times[kept], values[kept]


def _usual(differences: np.ndarray) -> float:
    if not len(differences := differences[differences > 0]):
        return 1.0
    short = np.quantile(differences, 0.25, method="lower")
    return float(differences[np.abs(differences / short - 1) < 2 * JITTER].mean())


def _advances(steps: np.ndarray, times: np.ndarray, source: str) -> np.ndarray:
    """The whole steps between each row and the next."""
    advances = np.round(steps)
    uneven = (advances < 1) | ((np.abs(steps - advances) > JITTER) & (advances <= CHECKED_STEPS))
    if uneven.any():
        row = int(np.argmax(uneven))
        step = f"from {_shown(times[row])} to {_shown(times[row + 1])} is {steps[row]:.3g} of the usual step"
        raise InputError(f"{source} has uneven time stamps: {step}. {ADVICE}")
    return advances


def _shown(time: np.ndarray) -> str:
    return str(np.datetime_as_string(time, "auto")) if time.dtype.kind == "M" else f"{time:.12g}"
