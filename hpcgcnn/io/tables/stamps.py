"""Dates and times that are written as text."""

import re
import warnings
from collections.abc import Callable, Mapping
from contextlib import suppress

import numpy as np

from hpcgcnn.errors import InputError

MONTHS = "jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec"
_MONTH = rf"(?:{MONTHS})[a-z]{{0,6}}\.?"
_CLOCK = r"\d\d?(?::\d\d(?::\d\d(?:[.,]\d+)?)?|\.\d\d\.\d\d)(?: ?[ap]m)?(?: ?(?:z|utc|gmt|[-+]\d\d(?::?\d\d)?))?"
_YEAR_LAST = r"\d\d?([-/.])\d\d?[-/.](?:\d{4}|\d\d)"
_FULL_YEAR_LAST = r"\d\d?[-/.]\d\d?[-/.]\d{4}"
_LATE_DAY = r"(?:\d\d?[-/.])?(?:1[3-9]|[23]\d)[-/.]"  # one that cannot be a month
_DAY = (
    rf"{_YEAR_LAST}|\d{{4}}[-/.]\d\d?[-/.]\d\d?|\d{{4}}[-/]\d\d?|\d\d?[-/]\d{{4}}|\d{{4}}[- ]?Q[1-4]"
    rf"|Q[1-4][- ]\d{{4}}|\d{{4}}M\d\d?|\d\d?{_MONTH}\d{{4}}"
    rf"|(?:[a-z]{{3,9}},? )?(?:\d\d?[-/ ]{_MONTH}|{_MONTH}(?: \d\d?)?),?[-/ ]\d{{2,4}}"
    rf"|\d{{4}}[- ]{_MONTH}(?:[- ]\d\d?)?"
)
DATE = re.compile(rf"(?:{_DAY})(?:(?:T|,? +){_CLOCK})?", re.I)
CLOCK = re.compile(_CLOCK, re.I)
ISO_DATE = re.compile(r"\d{4}-\d\d-\d\d(?:[T ]\d\d:\d\d(?::\d\d(?:\.\d+)?)?)?")
TIME_NAME = re.compile(r"(t|time|date|datetime|timestamp|year|step|index|epoch|sample)(_[a-z]{1,7}|\s*[(\[/].*)?", re.I)
# Spellings that pandas misreads or does not know, and what each becomes.
RESPELLED = {
    r"(\d{4}) (Q\d)": r"\1\2",
    r"(Q\d)[- ](\d{4})": r"\2\1",
    r"(\d{4})M(\d\d?)": r"\1-\2",
    rf"({_MONTH})[-/ ](\d\d)": r"1-\1-\2",  # how spreadsheets show a month
}
HALF_CENTURY = np.timedelta64(50 * 365, "D")
WithHours = Callable[[np.ndarray], np.ndarray]  # from the days that were parsed to the time of every row
EPOCH = np.datetime64("1970-01-01")
SAMPLE_DATES = 200
EVEN = 1.2  # the longest step over the shortest, which months keep within


def is_stamp(cell: str) -> bool:
    return bool(DATE.fullmatch(cell) or CLOCK.fullmatch(cell))


def _parsed(texts: np.ndarray, day_first: bool, spelling: str | None = None) -> np.ndarray:
    """NaT for a text that is not spelt as the first is, unless `spelling` is "mixed"."""
    import pandas as pd

    with warnings.catch_warnings(action="ignore"):  # pandas warns where it infers
        times = pd.to_datetime(texts, dayfirst=day_first, utc=True, errors="coerce", format=spelling)
    return times.tz_localize(None).to_numpy().astype("datetime64[us]")


def is_even(times: np.ndarray) -> bool:
    steps = np.diff(np.unique(times)).astype(float)
    return bool(len(steps) and steps.max() <= EVEN * steps.min())


def _day_comes_first(texts: np.ndarray, source: str, with_hours: WithHours) -> bool:
    """Which way dates such as 01/02/2024 read: the only way that is possible, or the only one with even steps."""
    fields = np.array([re.findall(r"\d+", text)[:2] for text in texts if re.match(_YEAR_LAST, text)], int)
    above = fields.max(0) > 12
    if above.all():
        raise InputError(f"{source} mixes dates that have the day first with dates that have the month first")
    if above.any() or "." in texts[0][:3] or (fields[:, 0] == fields[:, 1]).all():
        return not above[1]
    even = [is_even(with_hours(_in_one_century(_parsed(texts, day_first, "mixed")))) for day_first in (False, True)]
    if even[0] == even[1]:
        raise InputError(f"{source}: the date {texts[0]!r} can be read two ways. Set data.day_first to true or false")
    return even[1]


def _dates(texts: np.ndarray, day_first: bool | None, source: str, with_hours: WithHours = np.asarray) -> np.ndarray:
    if texts.dtype.kind == "M":
        return texts.astype("datetime64[us]", copy=False)
    texts = texts.astype(object, copy=False)
    for pattern, respelled in RESPELLED.items():
        if re.fullmatch(pattern, texts[0].strip(), re.I):
            texts = np.array([re.sub(pattern, respelled, text, flags=re.I) for text in texts], object)
    if not re.match(_YEAR_LAST, texts[0]):
        day_first = False
    if ISO_DATE.fullmatch(texts[0]) and not np.isnat(times := _parsed(texts, False, "ISO8601")).any():
        return times
    if day_first is None:  # a sample usually settles it, and a row that disagrees then fails to parse
        with suppress(InputError):
            sample = texts[:: len(texts) // SAMPLE_DATES + 1]
            if any(re.match(_LATE_DAY, text) for text in sample):
                times = _parsed(texts, _day_comes_first(sample, source, with_hours))
                if not np.isnat(times).any() and re.match(_FULL_YEAR_LAST, texts[0]):
                    return times
        day_first = _day_comes_first(texts, source, with_hours)
    times = _parsed(texts, day_first)
    times = _parsed(texts, day_first, "mixed") if np.isnat(times).any() else times
    return times if re.search(r"\d{4}", texts[0]) else _in_one_century(times)


def _in_one_century(times: np.ndarray) -> np.ndarray:
    """Years of two digits leap by a century where the parser's own begins: the later side is moved back."""
    steps = np.diff(times)
    if len(leaps := np.flatnonzero(np.abs(steps) > HALF_CENTURY)) == 1:
        late = slice(leaps[0] + 1, None) if steps[leaps[0]] > HALF_CENTURY else slice(leaps[0] + 1)
        months = times[late].astype("datetime64[M]")
        times[late] += (months - np.timedelta64(100, "Y")).astype(times.dtype) - months
    return times


def _distinct(texts: np.ndarray) -> tuple[np.ndarray | slice, np.ndarray]:
    """Each row's place among the distinct texts, and those. Beside a column of clock times, days repeat."""
    import pandas as pd

    return (slice(None), texts) if texts.dtype.kind == "M" else pd.factorize(texts.astype(object, copy=False))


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
    if clocks:
        places, distinct = _distinct(texts[clocks[0]])
        hours = _since_midnight(distinct)[places]
        places, distinct = _distinct(texts[dates[0]] if dates else np.full(len(hours), EPOCH))
        times = _dates(distinct, day_first, source, lambda days: days[places] + hours)[places]
        # A spreadsheet's dates come with a time of 00:00, which leaves room for the clock's.
        clocks = [] if (times > times.astype("datetime64[D]")).any() else clocks[:1]
        times = times + hours if clocks else times
    else:
        times = _dates(texts[dates[0]], day_first, source)
    if np.isnat(times).any():
        row = int(np.isnat(times).argmax())
        written = " ".join(str(texts[k][row]).replace("NaT", "") for k in dates + clocks)
        raise InputError(f"{source}, {place(row)}: {written!r} is not a date or a time")
    if not dates:  # a clock alone starts again at midnight
        times[1:] += np.cumsum(np.diff(times) < -np.timedelta64(12, "h")).astype("timedelta64[D]")
    return times, dates + clocks
