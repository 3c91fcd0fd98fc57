"""Dates and times as people write them in tables. Their parts are told apart here, and pandas reads them."""

import re
import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from hpcgcnn.errors import InputError

TIME_NAME = re.compile(
    r"(?:(?:unix|elapsed|sim)[ _]?)?(t|ds|time|date|date[ _]?time|time[ _]?stamp|year|step|index|epoch|sample)"
    r"(_[a-z]{1,7}|\s*[(\[/].*)?",
    re.I,
)
MONTHS = "jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec"
_MONTH = rf"(?:{MONTHS})[a-z]{{0,6}}\.?"
_WEEKDAY = r"(?:(?:[a-z]{2,3}|[a-z]{3,6}day|tues|thurs?)\.?,? )?"
_NTH = r"\d\d?(?:st|nd|rd|th|\.)?"
YEAR_LAST = r"\d\d?[-/._]\d\d?[-/._](?:\d{4}|\d\d)"
_YEAR, _ANY_YEAR = r"(?:19|20)\d\d", r"(?:\d{4}|\d\d)"
_DAY = (
    rf"{YEAR_LAST}|\d{{4}}[-/.:_]\d\d?[-/.:_]\d\d?|\d\d?\. \d\d?\. \d{{4}}|\d{{4}}年\d\d?月\d\d?日"
    rf"|(?:{_NTH}[-/ ]{_MONTH}|{_MONTH}[- ]{_NTH}),?[-/ ]{_ANY_YEAR}|\d\d?{_MONTH}{_ANY_YEAR}"
    rf"|\d{{4}}[- ]{_MONTH}[- ]\d\d?|\d{{4}}-?W\d\d-?\d|{_YEAR}[-/_][0-3]\d\d|[12]\d{{7}}(?=[T_:]| \d\d?:)"
)
_PERIOD = (
    rf"\d{{4}}(?:[-/_]\d\d?|[- ]?(?:M\d\d?|Q[1-4]|W\d\d?)|[- ]{_MONTH}|年\d\d?月)"
    rf"|(?:\d\d?[-/]|Q[1-4][-/ ]|FY ?)\d{{4}}|{_MONTH},?[-/ ']{_ANY_YEAR}|{_YEAR}[-/]{_YEAR}"
)
_CLOCK = r"\d\d?(?:(?::\d\d(?::\d\d(?:[.,]\d+)?)?|\.\d\d\.\d\d|h\d\d)(?: ?[ap]m)?| ?[ap]m)"
_ZONE = (
    r"(?: ?(?:z|utc|gmt))?(?: ?(?P<offset>[-+]\d\d(?::?\d\d)?))?"
    r"(?: \(?(?P<zone>(?-i:UTC|[A-Z]{2,3}[TZK]))\)?|\[[\w/]+\])?"
)
_HOUR = r"\d\d?|(?<=[T_:])\d{4}(?:\d\d(?:\.\d+)?)?"  # a time only after a date
DATE = re.compile(
    rf"{_WEEKDAY}(?P<day>{_DAY})(?:(?:[T_:]|,? +)(?P<clock>{_CLOCK}|{_HOUR}){_ZONE})?|(?P<period>{_PERIOD})", re.I
)
CLOCK = re.compile(rf"(?P<clock>{_CLOCK}){_ZONE}", re.I)
DATE_AND_HOUR = re.compile(rf"(?:{_DAY}) +\d\d?", re.I)
UNIX_DATE = re.compile(rf"{_WEEKDAY}({_MONTH}) +(\d\d?) (\d\d:.*) (\d{{4}})", re.I)
INTERVAL = re.compile(r" (?:[-\u2013]|to) |(?<=[\dZ])/(?=\d{4}-)")
SUMMER_TIME = r"[A-Z]{1,2}DT|[CEMW]ES[TZ]|BST"

# A day's format, by its fields: Y has four digits, j three, n fewer, and D eight; b is a month's name, and w a week.
FORMATS = {
    "Ynn": "%Y %m %d",
    "Ybn": "%Y %b %d",
    "nbY": "%d %b %Y",
    "nbn": "%d %b %y",
    "bnY": "%b %d %Y",
    "bnn": "%b %d %y",
    "Yj": "%Y %j",
    "Ywnn": "%G w %V %u",
    "D": "%Y%m%d",
    "Y": "%Y",
    "Yn": "%Y %m",
    "nY": "%m %Y",
    "Yb": "%Y %b",
    "bY": "%b %Y",
    "bn": "%b %y",
}
DAY_FIRST, MONTH_FIRST, YEAR_FIRST = "day first", "month first", "year first"
ORDERS = {
    DAY_FIRST: {"nnY": "%d %m %Y", "nnn": "%d %m %y"},
    MONTH_FIRST: {"nnY": "%m %d %Y", "nnn": "%m %d %y"},
    YEAR_FIRST: {"nnn": "%y %m %d"},
}
LAST_SHORT_YEAR = 2039  # a series whose years have two digits ends by then
EVEN = 1.2  # the longest step over the shortest, which months keep within
LONGEST_GAP = 10  # in steps, or in years: a longer one speaks against a reading
EPOCH = np.datetime64("1970-01-01", "us")


@dataclass(frozen=True, eq=False)
class Stamps:
    times: np.ndarray  # numbers; or dates on the local clock, with NaT for what was not read
    inferred: str = ""  # how they were read, where the file does not say
    offsets: np.ndarray | None = None  # of the local clock from one that never changes
    steady_clock: str = "UTC"  # which that is


def _start(text: str) -> str:
    """The start of an interval, and with the year beside its day."""
    start, *ends = INTERVAL.split(text, 1)
    if ends and (DATE.fullmatch(ends[0]) or CLOCK.fullmatch(ends[0])):
        return start
    return unix.expand(r"\1 \2 \4 \3") if (unix := UNIX_DATE.fullmatch(text)) else text


def is_date(cell: str) -> bool:
    return bool(DATE.fullmatch(_start(cell)))


def is_clock(cell: str) -> bool:
    return bool(CLOCK.fullmatch(_start(cell)))


def is_stamp(cell: str) -> bool:
    return is_date(cell) or is_clock(cell)


def parsed(texts: Any, pattern: str, **options: Any) -> np.ndarray:
    """By a strptime pattern, with NaT for what does not follow it."""
    import pandas as pd

    with warnings.catch_warnings(action="ignore"):  # of a pattern without a year
        times = pd.to_datetime(np.asarray(texts, object), format=pattern, errors="coerce", utc=True, **options)
    return times.tz_localize(None).to_numpy("datetime64[us]", copy=True)


def stamps_by_format(texts: np.ndarray, pattern: str) -> Stamps:
    times = parsed(texts, pattern)
    if "%z" not in pattern:
        return Stamps(with_centuries(times) if "%y" in pattern else times)
    local = parsed(texts, pattern.partition("%z")[0], exact=False)
    return Stamps(np.where(np.isnat(times), times, local), offsets=local - times)


def written_dates(texts: np.ndarray, day_first: bool | None, source: str, hours: np.ndarray | None = None) -> Stamps:
    """`hours` are those of another column, which may show the way in which 01/02/2024 is to be read."""
    parts = _parts(texts, DATE)
    clock = _clock_of(parts)
    days = parts["day"].where(parts["day"] != "", parts["period"])
    times, order = _days(days, day_first, source, clock.times - EPOCH if hours is None else hours)
    return Stamps(times + (clock.times - EPOCH), order, clock.offsets, clock.steady_clock)


def written_clocks(texts: np.ndarray) -> Stamps:
    """As times of the day `EPOCH`."""
    parts = _parts(texts, CLOCK)
    return _clock_of(parts.assign(clock=parts["clock"].replace("", "?")))


def _parts(texts: np.ndarray, spelling: re.Pattern[str]) -> Any:
    """A column for each named group, which is empty where a text lacks that part or is not spelt so."""
    import pandas as pd

    rows, distinct = pd.factorize(texts)
    matches, names = (spelling.fullmatch(_start(text)) for text in distinct), list(spelling.groupindex)
    parts = [match.groups("") if match else [""] * len(names) for match in matches]
    return pd.DataFrame(parts, columns=names, dtype=object).iloc[rows]


def _seconds(clock: str) -> float:
    """Since midnight, which is also written 24:00. An offset has its sign."""
    fields = re.fullmatch(r"([-+]?)(\d{0,2})[:.h]?(\d\d)?[:.]?([\d.,]+)? ?([ap]?)m?", clock.lower())
    if not fields:
        return np.nan
    hour, minute, second = (float((field or "0").replace(",", ".")) for field in fields.groups()[1:4])
    hour = hour % 12 + 12 * (fields[5] == "p") if fields[5] else hour
    seconds = 3600 * hour + 60 * minute + second if hour <= 24 and minute < 60 and second < 61 else np.nan
    return -seconds if fields[1] == "-" else seconds


def _durations(clocks: Any) -> np.ndarray:
    rows, distinct = clocks.factorize()
    return np.round(1e6 * np.array(list(map(_seconds, distinct)))).astype("timedelta64[us]")[rows]


def _clock_of(parts: Any) -> Stamps:
    times = EPOCH + _durations(parts["clock"])
    if (parts["offset"] != "").any():
        offsets = _durations(parts["offset"])
        return Stamps(np.where(np.isnat(offsets), EPOCH + offsets, times), offsets=offsets)
    # A name such as CST stands for several zones, so it tells only whether the clock is an hour ahead.
    in_summer = parts["zone"].isin([name for name in set(parts["zone"]) if re.fullmatch(SUMMER_TIME, name)]).to_numpy()
    changes = in_summer.any() and not in_summer.all()
    return Stamps(times, "", in_summer.astype("timedelta64[h]") if changes else None, "winter time")


def _fields(day: str) -> list[str]:
    day = re.sub(r"q(\d)", lambda quarter: f" {3 * int(quarter[1]) - 2}", day.lower())
    day = re.sub(r"w(\d\d?)-?(\d?)", lambda week: f"w {week[1]} {week[2] or 1}", day)
    return re.findall(rf"\d+|{MONTHS}|w", day)


def _are_two_years(fields: Sequence[str]) -> bool:
    """As in the financial year 2023-24."""
    return _shape(fields) in ("Yn", "YY") and str(int(fields[0]) + 1).endswith(fields[1].zfill(2))


def _shape(fields: Sequence[str]) -> str:
    digits = {4: "Y", 3: "j", 8: "D"}
    return "".join(digits.get(len(each), "n") if each.isdigit() else "w" if each == "w" else "b" for each in fields)


def _in_formats(texts: np.ndarray, shapes: np.ndarray, rows: np.ndarray, order: str) -> np.ndarray:
    """The days of the `rows`, which index these distinct texts."""
    formats = FORMATS | ORDERS[order]
    times, is_short = np.full(len(texts), "NaT", "datetime64[us]"), np.full(len(texts), False)
    for shape in formats.keys() & set(shapes):
        read = parsed(texts[shapes == shape], formats[shape])
        months = np.diff(read.astype("datetime64[M]").astype(int) % 12)
        if shape != "bn" or not 0 < np.count_nonzero(months) < len(months) / 2:  # or else Jan-24 is a day
            times[shapes == shape], is_short[shapes == shape] = read, "%y" in formats[shape]
    times, is_short = times[rows], is_short[rows]
    times[is_short] = with_centuries(times[is_short])
    return times


def _days(days: Any, day_first: bool | None, source: str, hours: np.ndarray) -> tuple[np.ndarray, str]:
    """In the only order of day, month and year that is possible, or that makes the steps even; and that order."""
    rows, distinct = days.factorize()
    fields = list(map(_fields, distinct))
    if len(fields) > 1 and all(map(_are_two_years, fields)):
        fields = [each[:1] for each in fields]
    texts, shapes = np.array(list(map(" ".join, fields)), object), np.array(list(map(_shape, fields)), object)
    if day_first is not None or not {"nnY", "nnn"} & set(shapes):
        return _in_formats(texts, shapes, rows, DAY_FIRST if day_first else MONTH_FIRST), ""
    readings = {order: _in_formats(texts, shapes, rows, order) for order in ORDERS}
    unread = {order: np.isnat(times) for order, times in readings.items()}
    possible = [order for order in ORDERS if not unread[order].any()]
    if not possible:
        if not (unread[DAY_FIRST] & unread[MONTH_FIRST]).any():
            raise InputError(f"{source} mixes dates that have the day first with dates that have the month first")
        return readings[min(ORDERS, key=lambda order: unread[order].sum())], ""
    has_points = DAY_FIRST in possible and "." in distinct[0]  # no one puts the month first with points
    possible = [order for order in possible if not has_points or order != MONTH_FIRST]
    possible = [order for order in possible if _is_even(readings[order] + hours)] or possible
    if YEAR_FIRST in possible:  # which is rare, unless it alone puts the rows in order
        in_order = [order for order in possible if _is_in_order(readings[order])]
        possible = in_order or [order for order in possible if order != YEAR_FIRST] or possible
    possible = [DAY_FIRST] if has_points and DAY_FIRST in possible else possible
    if any((readings[order] != readings[possible[0]]).any() for order in possible):
        advice = "Set data.day_first to true or false, or data.time_format"
        raise InputError(f"{source}: the date {distinct[0]!r} can be read two ways. {advice}")
    return readings[possible[0]], possible[0]


def are_mostly_even(steps: np.ndarray) -> bool:
    return bool(len(steps) and (steps > 0).all() and np.quantile(steps, 0.9) <= EVEN * np.quantile(steps, 0.1))


def _is_even(times: np.ndarray) -> bool:
    """But for a few short gaps."""
    steps = np.diff(np.unique(times)).astype(float)
    return are_mostly_even(steps) and bool(steps.max() <= LONGEST_GAP * steps.min())


def _is_in_order(times: np.ndarray) -> bool:
    return bool((times[1:] >= times[:-1]).all() or (times[1:] <= times[:-1]).all())


def with_centuries(times: np.ndarray) -> np.ndarray:
    """For years of two digits. Where they follow one another, they may run through any number of centuries."""
    if not len(times) or np.isnat(times).any():
        return times
    written = times.astype("datetime64[Y]").astype(int) + 1970
    years = np.unwrap(written, period=100)
    latest = years.max() if np.abs(np.diff(years)).max(initial=0) <= LONGEST_GAP else years
    years = years + (LAST_SHORT_YEAR - latest) // 100 * 100
    months = times.astype("datetime64[M]")
    return months + (years - written).astype("timedelta64[Y]") + (times - months)
