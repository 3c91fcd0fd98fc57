"""The time stamps of a table."""

import re
import warnings
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from functools import partial

import numpy as np

from hpcgcnn.errors import InputError

MONTHS = "jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec"
_MONTH = rf"(?:{MONTHS})[a-z]{{0,6}}\.?"
_CLOCK = r"\d\d?(?::\d\d(?::\d\d(?:[.,]\d+)?)?|\.\d\d\.\d\d)(?: ?[ap]m)?(?: ?(?:z|utc|gmt|[-+]\d\d(?::?\d\d)?))?"
_YEAR_LAST = r"\d\d?([-/.])\d\d?[-/.](?:\d{4}|\d\d)"
_FULL_YEAR_LAST = r"\d\d?[-/.]\d\d?[-/.]\d{4}"
_LATE_DAY = r"(?:\d\d?[-/.])?(?:1[3-9]|[23]\d)[-/.]"  # one that cannot be a month
_DAY = (
    rf"{_YEAR_LAST}|\d{{4}}[-/.]\d\d?[-/.]\d\d?|\d{{4}}[-/]\d\d?|\d\d?[-/]\d{{4}}|\d{{4}}-?Q[1-4]"
    rf"|(?:[a-z]{{3,9}},? )?(?:\d\d?[-/ ]{_MONTH}|{_MONTH}(?: \d\d?)?),?[-/ ]\d{{2,4}}"
    rf"|\d{{4}}[- ]{_MONTH}(?:[- ]\d\d?)?"
)
DATE = re.compile(rf"(?:{_DAY})(?:(?:T|,? +){_CLOCK})?", re.I)
CLOCK = re.compile(_CLOCK, re.I)
ISO_DATE = re.compile(r"\d{4}-\d\d-\d\d(?:[T ]\d\d:\d\d(?::\d\d(?:\.\d+)?)?)?")
TIME_NAME = re.compile(r"(t|time|date|datetime|timestamp|year|step|index|epoch|sample)(_[a-z]{1,7}|\s*[(\[/].*)?", re.I)
CALENDAR = {"year": "Y", "month": "M", "day": "D", "hour": "h", "minute": "m", "second": "s"}
PARTS = {part: part for part in CALENDAR} | {"yr": "year", "mo": "month", "mon": "month", "dy": "day", "hr": "hour"}
DATE_NAME = re.compile(r".*(date|day|month|period|time|yyyy).*", re.I)
EPOCH = np.datetime64("1970-01-01")
SAMPLE_DATES = 200
YEARS = 1000, 3000
EVEN = 1.2  # the longest step over the shortest, which months keep within


def is_stamp(cell: str) -> bool:
    return bool(DATE.fullmatch(cell) or CLOCK.fullmatch(cell))


def _parsed(texts: np.ndarray, day_first: bool, spelling: str | None = None) -> np.ndarray:
    """NaT for a text that is not spelt as the first is, unless `spelling` is "mixed"."""
    import pandas as pd

    with warnings.catch_warnings(action="ignore"):  # pandas warns where it infers
        times = pd.to_datetime(texts, dayfirst=day_first, utc=True, errors="coerce", format=spelling)
    return times.tz_localize(None).to_numpy().astype("datetime64[us]", copy=False)


def _is_even(times: np.ndarray) -> bool:
    steps = np.diff(np.unique(times)).astype(float)
    return bool(len(steps) and steps.max() <= EVEN * steps.min())


def _day_comes_first(texts: np.ndarray, source: str) -> bool:
    """Which way dates such as 01/02/2024 read: the only way that is possible, or the only one with even steps."""
    fields = np.array([re.findall(r"\d+", text)[:2] for text in texts if re.match(_YEAR_LAST, text)], int)
    above = fields.max(0) > 12
    if above.all():
        raise InputError(f"{source} mixes dates that have the day first with dates that have the month first")
    if above.any() or "." in texts[0][:3] or (fields[:, 0] == fields[:, 1]).all():
        return not above[1]
    even = [_is_even(_parsed(texts, day_first, "mixed").astype("datetime64[D]")) for day_first in (False, True)]
    if even[0] == even[1]:
        raise InputError(f"{source}: the date {texts[0]!r} can be read two ways. Set data.day_first to true or false")
    return even[1]


def _dates(texts: np.ndarray, day_first: bool | None, source: str) -> np.ndarray:
    if texts.dtype.kind == "M":
        return texts.astype("datetime64[us]", copy=False)
    texts = texts.astype(object, copy=False)
    if not re.match(_YEAR_LAST, texts[0]):
        day_first = False
    if ISO_DATE.fullmatch(texts[0]) and not np.isnat(times := _parsed(texts, False, "ISO8601")).any():
        return times
    if day_first is None:  # a sample usually settles it, and a row that disagrees then fails to parse
        with suppress(InputError):
            sample = texts[:: len(texts) // SAMPLE_DATES + 1]
            if any(re.match(_LATE_DAY, text) for text in sample):
                times = _parsed(texts, _day_comes_first(sample, source))
                if not np.isnat(times).any() and re.match(_FULL_YEAR_LAST, texts[0]):
                    return times
        day_first = _day_comes_first(texts, source)
    times = _parsed(texts, day_first)
    return _parsed(texts, day_first, "mixed") if np.isnat(times).any() else times


def _each_once(texts: np.ndarray, read: Callable[[np.ndarray], np.ndarray]) -> np.ndarray:
    """Beside a column of clock times, the days repeat as the times do."""
    import pandas as pd

    if texts.dtype.kind == "M":
        return read(texts)
    places, distinct = pd.factorize(texts.astype(object, copy=False))
    return read(distinct)[places]


def _since_midnight(clocks: np.ndarray) -> np.ndarray:
    hours = [re.sub(r"^(\d+)\.(\d\d)\.", r"\1:\2:", clock.strip()) for clock in clocks]
    texts = np.array([f"{EPOCH} {re.sub(r'^24:', '00:', hour) or '?'}" for hour in hours], object)
    whole_days = np.array([hour.startswith("24:") for hour in hours]).astype("timedelta64[D]")
    return _dates(texts, False, "") - EPOCH + whole_days


def written_times(
    texts: Mapping[int, np.ndarray], day_first: bool | None, source: str, place: Callable[[int], str]
) -> tuple[np.ndarray | None, list[int]]:
    """The times in the first column of dates, joined with a column of clock times; and those columns.

    `texts` are a table's columns of text or datetime64, and `place` says where a row is in its file.
    """
    firsts = {
        k: str(cells[0] if cells.dtype.kind == "M" else next(filter(None, cells), "")) for k, cells in texts.items()
    }
    firsts = {k: cell.strip() for k, cell in firsts.items()}
    dates = [k for k, cell in firsts.items() if DATE.fullmatch(cell) and not CLOCK.fullmatch(cell)][:1]
    clocks = [k for k, cell in firsts.items() if CLOCK.fullmatch(cell)]
    if not dates and clocks and re.fullmatch(_YEAR_LAST, firsts[clocks[0]]):  # 01.02.24 looks like both
        dates = [clocks.pop(0)]
    if not dates and not clocks:
        return None, []
    times = np.full(len(texts[(dates or clocks)[0]]), EPOCH, "datetime64[us]")
    if dates:
        read = partial(_dates, day_first=day_first, source=source)
        times = _each_once(texts[dates[0]], read) if clocks else read(texts[dates[0]])
    # A spreadsheet's dates come with a time of 00:00, which leaves room for the clock's.
    clocks = clocks[:1] if clocks and not (times > times.astype("datetime64[D]")).any() else []
    if clocks:
        times = times + _each_once(texts[clocks[0]], _since_midnight)
    if np.isnat(times).any():
        row = int(np.isnat(times).argmax())
        written = " ".join(str(texts[k][row]).replace("NaT", "") for k in dates + clocks)
        raise InputError(f"{source}, {place(row)}: {written!r} is not a date or a time")
    if not dates:  # a clock alone starts again at midnight
        times[1:] += np.cumsum(np.diff(times) < -np.timedelta64(12, "h")).astype("timedelta64[D]")
    return times, dates + clocks


def month_numbers(name: str, cells: np.ndarray) -> np.ndarray:
    """A column named month, with numbers in place of Jan, February and so on. Any other is left as it is."""
    if PARTS.get(name.lower()) != "month" or not re.fullmatch(_MONTH, cells[0], re.I):
        return cells
    numbers = {month: str(number) for number, month in enumerate(MONTHS.split("|"), 1)}
    return np.array([numbers.get(cell[:3].lower(), cell) for cell in cells.tolist()], object)


def _whole_within(column: np.ndarray, low: int, high: int) -> bool:
    return low <= column[0] <= high and bool(((column >= low) & (column <= high) & (column == np.round(column))).all())


def _calendar_times(parts: np.ndarray) -> np.ndarray:
    """From columns that hold the year, the month and so on."""
    times = (parts[:, 0] - 1970).astype(int).astype("datetime64[Y]")
    for part, unit in zip(parts.T[1:], list(CALENDAR.values())[1:], strict=False):
        times = times + (part - (unit in "MD")).astype(int).astype(f"timedelta64[{unit}]")
    return times.astype("datetime64[us]")


def _repeats(parts: np.ndarray) -> bool:
    return len(np.unique(_calendar_times(parts))) < len(parts) if parts.size else len(parts) > 1


def _calendar_columns(names: Sequence[str], values: np.ndarray) -> list[int]:
    lowered = [PARTS.get(name.lower()) for name in names]
    columns: list[int] = []
    for k, (part, limits) in enumerate(
        zip(CALENDAR, [YEARS, (1, 12), (1, 31), (0, 24), (0, 59), (0, 60)], strict=True)
    ):
        # Unnamed columns are taken for the next part only while the parts so far leave rows that share a time.
        unnamed = k < len(names) - 1 and not any(names) and _repeats(values[:, :k])
        column = lowered.index(part) if part in lowered else k if unnamed else None
        if column is None or not _whole_within(values[:, column], *limits):
            break
        columns.append(column)
    return columns


def _run_together(name: str, column: np.ndarray) -> np.ndarray | None:
    """The dates in a column of numbers such as 20240131, or 202401."""
    for scales in [10**4, 100, 1], [100, 1]:
        low, high = (year * scales[0] for year in YEARS)
        if DATE_NAME.fullmatch(name) and _whole_within(column, low, high):
            parts = column[:, None] // scales % [10**4, 100, 100][: len(scales)]
            if _whole_within(parts[:, 1], 1, 12) and _whole_within(parts[:, -1], 1, 31):
                return _calendar_times(parts)
    return None


def numbered_times(names: Sequence[str], values: np.ndarray) -> tuple[np.ndarray | None, list[int]]:
    """The times in columns of numbers: a year and a month, a column named as time is, or an unnamed first one."""
    if len(names) < 2:
        return None, []
    calendar = _calendar_columns(names, values)
    named = [k for k, name in enumerate(names) if TIME_NAME.fullmatch(name) and np.isfinite(values[:, k]).all()]
    if len(calendar) > 1:
        return _calendar_times(values[:, calendar]), calendar
    for column, name in enumerate(names):
        if (dates := _run_together(name, values[:, column])) is not None:
            return dates, [column]
    is_counter = not names[0] and (np.diff(values[:SAMPLE_DATES, 0]) > 0).all()
    for column in named or [0] * bool(is_counter):
        times, steps = values[:, column], np.diff(values[:, column])
        is_ordered = (steps >= 0).all() or (steps <= 0).all()
        # T is as often a temperature, and an unnamed column anything at all.
        is_surely_time = named and (is_ordered or not re.match(r"T(?![A-Za-z])", names[column]))
        if is_surely_time or _counts_up(steps):
            return times, [column]
    return None, []


def _counts_up(steps: np.ndarray) -> bool:
    return bool(len(steps) and (steps > 0).all() and np.quantile(steps, 0.9) <= EVEN * np.quantile(steps, 0.1))
