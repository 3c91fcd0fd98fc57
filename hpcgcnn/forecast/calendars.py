"""The calendar on which a series' steps are even: months, say, or a week with closed days and hours."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np

NUMBER, PLAIN, MONTHS = "number", "us", "M"
WORKING_DAY, DAY_OF_WEEK, TIME_OF_WEEK, DAY_OF_MONTH = "working day", "day of week", "time of week", "day of month"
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


@dataclass(frozen=True, eq=False)
class TimeAxis:
    """Counts times in ticks. Where only some are open, a tick is one of the `slots` of a week or of a month."""

    unit: str
    slots: np.ndarray | None = None  # microseconds after Monday begins, or days of the month

    @property
    def _open(self) -> np.ndarray:
        return DAY * np.arange(5) if self.slots is None else self.slots

    @property
    def has_slots(self) -> bool:
        return self.unit not in (NUMBER, PLAIN, MONTHS)

    @property
    def tick_days(self) -> float:
        """The length of a tick while the calendar is open."""
        if self.unit == DAY_OF_MONTH:
            return MONTH_DAYS / len(self._open)
        return (
            np.diff(self._open).min() / DAY
            if self.has_slots
            else {MONTHS: MONTH_DAYS, PLAIN: 1 / DAY}.get(self.unit, 1)
        )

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
            months = cycles.astype("datetime64[M]")
            return (
                np.minimum(months.astype("datetime64[D]") + self._open[slots], (months + 1).astype("datetime64[D]")) - 1
            )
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
        if self.unit in (MONTHS, WORKING_DAY):
            return _every(round(step), "month" if self.unit == MONTHS else self.unit)
        if self.unit == PLAIN:
            length = coarsest(np.array([round(step)], "datetime64[us]"), CF_UNITS)
            count, unit = int(length.astype(np.int64)[0]), CF_UNITS[np.datetime_data(length.dtype)[0]][:-1]
            return f"every {step / DAY:.4g} days" if unit == "microsecond" and step > DAY else _every(count, unit)
        days = ", ".join(WEEKDAYS[day] for day in np.unique(self._open // DAY))
        if self.unit == DAY_OF_WEEK:
            return f"every {days}"
        first, *_, last = (str(MONDAY + time)[11:16] for time in np.sort(self._open % DAY))
        return f"{TimeAxis(PLAIN).in_words(round(self.tick_days * DAY))} from {first} to {last} on {days}"


def _every(count: int, unit: str) -> str:
    return f"every {unit}" if count == 1 else f"every {count} {unit}s"


def coarsest(times: np.ndarray, units: Iterable[str]) -> np.ndarray:
    """In the first of these units that loses nothing."""
    return next(rounded for unit in units if ((rounded := times.astype(f"datetime64[{unit}]")) == times).all())


def _day_of_month(times: np.ndarray) -> np.ndarray:
    return (times.astype("datetime64[D]") - times.astype("datetime64[M]")).astype(int) + 1


def axis_of(times: np.ndarray) -> TimeAxis:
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
            is_working = is_daily and np.flatnonzero(is_closed).tolist() == WEEKEND
            axis = TimeAxis(WORKING_DAY) if is_working else TimeAxis(DAY_OF_WEEK if is_daily else TIME_OF_WEEK, slots)
            yield axis, since % cycle
