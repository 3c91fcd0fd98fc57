"""Time stamps that count a unit of time since a date in one of the CF calendars."""

import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import datetime
from typing import Any

import numpy as np

from hpcgcnn.errors import InputError
from hpcgcnn.io.labels import Coordinate

_SPELLINGS = {
    1e-6: "microseconds microsecond us µs",
    1e-3: "milliseconds millisecond msec ms",
    1.0: "seconds second secs sec s",
    60.0: "minutes minute mins min",
    3600.0: "hours hour hrs hr h",
    86400.0: "days day d",
}
SECONDS = {name: seconds for seconds, names in _SPELLINGS.items() for name in names.split()}
SHORTEST_MONTH = 28 * SECONDS["day"]
LONGEST_MONTH = 31  # days
REAL_CALENDARS = ("", "standard", "gregorian", "proleptic_gregorian")
FIELDS = {"%Y": "[0-9]{4}", "%j": "[0-9]{3}", "%f": "[0-9]{1,6}", "%b": "[A-Za-z]{3}", "%B": "[A-Za-z]{3,9}"}
YEARS = range(1800, 2200)
_CLOCKS = (" %H %M %S.%f", " %H %M %S", " %H %M", " %H", "")
_DAYS = [("%Y %m %d",), ("%Y%j",), ("%d %b %Y",), ("%Y %b %d",), ("%d %m %Y", "%m %d %Y")]
FORMS = [
    *(tuple(day + clock for day in days) for clock in _CLOCKS for days in _DAYS),
    *((month,) for month in ("%Y %b", "%b %Y", "%Y %B", "%B %Y", "%Y %m")),
]
RECENT = 48  # stamps that set the pace of those to come: for months, a whole cycle of leap years


def in_units(span: float, units: str, wanted: str) -> float:
    """A span of time in other units; unchanged, if either is unknown."""
    own, other = SECONDS.get(units.lower()), SECONDS.get(wanted.lower())
    return span * own / other if own and other else span


def counted(moments: Any) -> tuple[np.ndarray, dict[str, str]] | None:
    """Dates or durations, of NumPy, pandas or cftime, as seconds; and the attributes that say so."""
    moments = moments.to_timestamp() if hasattr(moments, "to_timestamp") else moments
    moments = np.ravel(moments.tz_convert(None) if getattr(moments, "tz", None) else moments)
    if moments.dtype.kind == "m":
        return moments / np.timedelta64(1, "s"), {"units": "seconds"}
    if moments.dtype.kind == "M":
        origin, calendar = moments[0].astype("M8[s]"), "proleptic_gregorian"
        seconds = (moments - origin) / np.timedelta64(1, "s")
    elif hasattr(moments[0], "calendar"):
        origin, calendar = moments[0].replace(microsecond=0), moments[0].calendar
        seconds = np.array([(moment - origin).total_seconds() for moment in moments])
    else:
        return None
    return seconds, {"units": f"seconds since {str(origin).replace('T', ' ')}", "calendar": calendar}


def _pattern(form: str) -> re.Pattern[str]:
    """What finds a date of this strptime pattern in a text. A space stands for any one mark, or none."""

    def field(part: re.Match[str]) -> str:
        if part[0].startswith("%") and len(part[0]) > 1:
            return f"({FIELDS.get(part[0], '[0-9]{2}')})"
        return "[-_.:/ Thm]?" if part[0] == " " else re.escape(part[0])

    return re.compile(rf"(?<![0-9]){re.sub('%?.', field, form)}(?![0-9])")


def _dates_by(texts: Sequence[str], form: str) -> list[datetime]:
    """A different date in each text, or nothing. Of two in a name, one may be the same in all."""
    pattern, fields = _pattern(form), " ".join(re.findall("%.", form))
    for which in (0, -1):
        with suppress(ValueError, IndexError):
            dates = [
                datetime.strptime(" ".join(list(pattern.finditer(text))[which].groups()), fields) for text in texts
            ]
            if len(set(dates)) == len(dates):
                return dates
    return []


def readings(texts: Sequence[str]) -> list[list[datetime]]:
    """The dates in files' names or other texts: no list of them, one, or two if the day may be the month."""
    for forms in FORMS:
        found = [dates for form in forms if (dates := _dates_by(texts, form)) and dates[0].year in YEARS]
        if found:
            numbers = sorted(int(re.findall(r"[0-9]+", re.sub(r"(\.[a-z]+[0-9]?)+$", "", text))[-1]) for text in texts)
            counts = len({date.date() for date in found[0]}) == 1 < len(texts) and numbers[0] < 2
            # A counter may follow the date of the day.
            return [] if counts and numbers == list(range(numbers[0], numbers[0] + len(texts))) else found
    return []


def dated(texts: Sequence[str], form: str | None = None) -> Coordinate | None:
    """The dates in these texts, as stamps. `form` is data.time_format."""
    found = [_dates_by(texts, form)] if form else readings(texts)
    if form and not found[0]:
        raise InputError(
            f'data.time_format = "{form}" finds no date of its own in each of {texts[0]}, ..., {texts[-1]}'
        )
    if len(found) > 1 and found[0] != found[1]:
        raise InputError(
            f'the day or the month may come first in {texts[-1]}: set data.time_format, such as "%d-%m-%Y"'
        )
    if not found:
        return None
    seconds = np.array([(date - found[0][0]).total_seconds() for date in found[0]])
    unit = "days" if len(texts) > 1 and not (seconds % SECONDS["days"]).any() else "seconds"
    return Coordinate.of(seconds / SECONDS[unit], f"{unit} since {found[0][0]}", calendar="proleptic_gregorian")


def dates_of(stamps: Coordinate, values: Any) -> list[Any]:
    """These stamps as cftime's dates; nothing, if they are not dates."""
    if " since " in stamps.units and np.isfinite(values).all():
        import cftime

        with suppress(ValueError, OverflowError, TypeError):
            return list(cftime.num2date(values, stamps.units, stamps.calendar or "standard"))
    return []


def as_numpy(stamps: Coordinate) -> np.ndarray:
    """As datetime64, if they count from a date in our own calendar; or else as the numbers that they are."""
    values = stamps.values
    first, seconds = dates_of(stamps, values[:1]), SECONDS.get(stamps.step_units.lower())
    if not first or not seconds or stamps.calendar.lower() not in REAL_CALENDARS:
        return values.copy()
    return np.datetime64(first[0].isoformat(), "us") + np.round((values - values[0]) * seconds * 1e6).astype("m8[us]")


def _numbers(dates: list[Any], like: Coordinate) -> np.ndarray:
    import cftime

    return np.array(cftime.date2num(dates, like.units, like.calendar or "standard"), float)


def rebased(stamps: Coordinate, like: Coordinate) -> Coordinate:
    """In another's units: each file of a series may count from a date of its own."""
    if stamps.units != like.units and dates_of(like, [0]) and (dates := dates_of(stamps, stamps.values)):
        return Coordinate.of(_numbers(dates, like), like.units, like.long_name, like.calendar)
    return stamps


def as_text(stamps: Coordinate, value: float) -> str:
    for date in dates_of(stamps, [value]):
        return str(date).removesuffix(" 00:00:00")
    return f"{value:g} {stamps.units}".strip()


def continued(stamps: Coordinate, times: range, steps: np.ndarray) -> Coordinate:
    """The stamps that come `steps` after the last of `times`. Months stay on their day."""
    recent = stamps.at(np.array(times[-RECENT - 1 :]))
    pace = (recent[-1] - recent[0]) / (len(recent) - 1) if len(recent) > 1 else stamps.step
    may_be_months = len(recent) > 1 and pace * SECONDS.get(stamps.step_units.lower(), 0) >= SHORTEST_MONTH
    months = _by_months(dates_of(stamps, recent), steps) if may_be_months else []
    return replace(stamps, values=_numbers(months, stamps) if months else recent[-1] + pace * steps)


def _by_months(dates: list[Any], steps: np.ndarray) -> list[Any]:
    counts = [12 * date.year + date.month - 1 for date in dates]
    at_end = all(date.day == date.daysinmonth for date in dates)
    if len(set(np.diff(counts))) != 1 or not (at_end or {min(date.day, 28) for date in dates} == {dates[0].day}):
        return []
    return in_months(dates, (counts[-1] + (counts[-1] - counts[-2]) * steps).tolist())


def in_months(dates: list[Any], months: list[int]) -> list[Any]:
    """Monthly dates, of cftime or of pandas, on their day in other months, which count from January of the year 0."""
    day = LONGEST_MONTH if all(date.day == _month_length(date) for date in dates) else max(date.day for date in dates)
    firsts = [dates[-1].replace(year=month // 12, month=month % 12 + 1, day=1) for month in months]
    return [first.replace(day=min(day, _month_length(first))) for first in firsts]


def _month_length(date: Any) -> int:
    return date.days_in_month if hasattr(date, "days_in_month") else date.daysinmonth
