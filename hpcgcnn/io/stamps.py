"""The time stamps of a table."""

import re
import warnings
from collections.abc import Sequence

import numpy as np

from hpcgcnn.errors import InputError

_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]{0,6}\.?"
_CLOCK = r"\d\d?(?::\d\d(?::\d\d(?:[.,]\d+)?)?|\.\d\d\.\d\d)(?: ?[ap]m)?(?: ?(?:z|utc|gmt|[-+]\d\d(?::?\d\d)?))?"
_YEAR_LAST = r"\d\d?([-/.])\d\d?[-/.](?:\d{4}|\d\d)"
_DAY = (
    rf"{_YEAR_LAST}|\d{{4}}[-/.]\d\d?[-/.]\d\d?|\d{{4}}[-/]\d\d?|\d\d?[-/]\d{{4}}|\d{{4}}-?Q[1-4]"
    rf"|(?:[a-z]{{3,9}},? )?(?:\d\d?[-/ ]{_MONTH}|{_MONTH}(?: \d\d?)?),?[-/ ]\d{{2,4}}"
    rf"|\d{{4}}[- ]{_MONTH}(?:[- ]\d\d?)?"
)
DATE = re.compile(rf"(?:{_DAY})(?:(?:T|,? +){_CLOCK})?", re.I)
CLOCK = re.compile(_CLOCK, re.I)
TIME_NAME = re.compile(r"(t|time|date|datetime|timestamp|year|step|index|epoch|sample)(_[a-z]{1,7}|\s*[(\[/].*)?", re.I)
CALENDAR = {"year": "Y", "month": "M", "day": "D", "hour": "h", "minute": "m", "second": "s"}
YEARS = 1000, 3000
EVEN = 1.2  # the longest step over the shortest, which months keep within


def is_stamp(cell: str) -> bool:
    return bool(DATE.fullmatch(cell) or CLOCK.fullmatch(cell))


def _parsed(texts: list[str], day_first: bool) -> np.ndarray:
    import pandas as pd

    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # pandas warns where it infers
        times = pd.to_datetime(texts, dayfirst=day_first, utc=True, errors="coerce")
        if times.hasnans:
            times = pd.to_datetime(texts, dayfirst=day_first, utc=True, errors="coerce", format="mixed")
    return times.tz_localize(None).to_numpy().astype("datetime64[us]")


def _is_even(times: np.ndarray) -> bool:
    steps = np.diff(np.unique(times)).astype(float)
    return bool(len(steps) and steps.max() <= EVEN * steps.min())


def _day_comes_first(texts: list[str], source: str) -> bool:
    """Which way dates such as 01/02/2024 read: the only way that is possible, or the only one with even steps."""
    fields = np.array([re.findall(r"\d+", text)[:2] for text in texts if re.match(_YEAR_LAST, text)], int)
    above = fields.max(0) > 12
    if above.all():
        raise InputError(f"{source} mixes dates that have the day first with dates that have the month first")
    if above.any() or "." in texts[0][:3] or (fields[:, 0] == fields[:, 1]).all():
        return not above[1]
    even = [_is_even(_parsed(texts, day_first)) for day_first in (False, True)]
    if even[0] == even[1]:
        raise InputError(f"{source}: the date {texts[0]!r} can be read two ways. Set data.day_first to true or false")
    return even[1]


def written_times(
    cells: np.ndarray, lines: np.ndarray, day_first: bool | None, source: str
) -> tuple[np.ndarray | None, list[int]]:
    """The times in the first column of dates, joined with a column of clock times; and those columns."""
    firsts = [next(filter(None, column), "") for column in cells.T]
    dates = [k for k, cell in enumerate(firsts) if DATE.fullmatch(cell) and not CLOCK.fullmatch(cell)][:1]
    clocks = [k for k, cell in enumerate(firsts) if CLOCK.fullmatch(cell)]
    if not dates and clocks and re.fullmatch(_YEAR_LAST, firsts[clocks[0]]):  # 01.02.24 looks like both
        dates = [clocks.pop(0)]
    columns = dates + ([] if dates and ":" in firsts[dates[0]] else clocks[:1])
    if not columns:
        return None, []
    texts = cells[:, columns[0]].tolist() if dates else ["1970-01-01"] * len(cells)
    if columns != dates:
        hours = (re.sub(r"^(\d+)\.(\d\d)\.", r"\1:\2:", clock) for clock in cells[:, columns[-1]].tolist())
        texts = [f"{day} {hour}" for day, hour in zip(texts, hours, strict=True)]
    if not any(re.match(_YEAR_LAST, text) for text in texts[:1]):
        day_first = False
    times = _parsed(texts, _day_comes_first(texts, source) if day_first is None else day_first)
    if np.isnat(times).any():
        row = int(np.isnat(times).argmax())
        raise InputError(f"{source}, line {lines[row]}: {' '.join(cells[row, columns])!r} is not a date or a time")
    if not dates:  # a clock alone starts again at midnight
        times[1:] += np.cumsum(np.diff(times) < -np.timedelta64(12, "h")).astype("timedelta64[D]")
    return times, columns


def _whole_within(column: np.ndarray, low: int, high: int) -> bool:
    return bool(((column >= low) & (column <= high) & (column == np.round(column))).all())


def _calendar_times(parts: np.ndarray) -> np.ndarray:
    """From columns that hold the year, the month and so on."""
    times = (parts[:, 0] - 1970).astype(int).astype("datetime64[Y]")
    for part, unit in zip(parts.T[1:], list(CALENDAR.values())[1:], strict=False):
        times = times + (part - (unit in "MD")).astype(int).astype(f"timedelta64[{unit}]")
    return times.astype("datetime64[us]")


def _calendar_columns(names: Sequence[str], values: np.ndarray) -> list[int]:
    lowered = [name.lower() for name in names]
    columns: list[int] = []
    for k, (part, limits) in enumerate(
        zip(CALENDAR, [YEARS, (1, 12), (1, 31), (0, 24), (0, 59), (0, 60)], strict=True)
    ):
        # Unnamed columns are taken for the next part only while the parts so far leave rows that share a time.
        unnamed = k < len(names) - 1 and not any(names) and len(np.unique(values[:, :k], axis=0)) < len(values)
        column = lowered.index(part) if part in lowered else k if unnamed else None
        if column is None or not _whole_within(values[:, column], *limits):
            break
        columns.append(column)
    return columns


def numbered_times(names: Sequence[str], values: np.ndarray) -> tuple[np.ndarray | None, list[int]]:
    """The times in columns of numbers: a year and a month, a column named as time is, or an unnamed first one."""
    if len(names) < 2:
        return None, []
    calendar = _calendar_columns(names, values)
    named = [k for k, name in enumerate(names) if TIME_NAME.fullmatch(name) and np.isfinite(values[:, k]).all()]
    if len(calendar) > 1:
        return _calendar_times(values[:, calendar]), calendar
    for column in named or ([] if names[0] else [0]):
        times, steps = values[:, column], np.diff(values[:, column])
        is_ordered = (steps >= 0).all() or (steps <= 0).all()
        if named and _whole_within(times, YEARS[0] * 10**4, YEARS[1] * 10**4) and "date" in names[column].lower():
            return _calendar_times(np.column_stack([times // 10**4, times // 100 % 100, times % 100])), [column]
        # T is as often a temperature, and an unnamed column anything at all.
        is_surely_time = named and (is_ordered or not re.match(r"T(?![A-Za-z])", names[column]))
        if is_surely_time or _counts_up(steps):
            return times, [column]
    return None, []


def _counts_up(steps: np.ndarray) -> bool:
    return bool(len(steps) and (steps > 0).all() and np.quantile(steps, 0.9) <= EVEN * np.quantile(steps, 0.1))
