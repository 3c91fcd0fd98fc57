"""From a table's columns of written dates and times to its rows' times."""

import re
import warnings
from collections.abc import Callable, Mapping
from contextlib import suppress

import numpy as np

from hpcgcnn.errors import InputError
from hpcgcnn.io.tables.spellings import CLOCK, DATE, ISO_DATE, YEAR_LAST, respelled

LATE_DAY = r"(?:\d\d?[-/.])?(?:1[3-9]|[23]\d)[-/.]"  # one that cannot be a month
END_OF_DAY = re.compile(r"(?<=[T ])24(?=:)")
LAST_SHORT_YEAR = 2039  # a series whose years have two digits ends by then
WithHours = Callable[[np.ndarray], np.ndarray]  # from the days that were parsed to the time of every row
EPOCH = np.datetime64("1970-01-01")
SAMPLE_DATES = 200
EVEN = 1.2  # the longest step over the shortest, which months keep within
LONGEST_GAP = 10  # in steps, or in years: a longer one speaks against a reading


def _parsed(texts: np.ndarray, day_first: bool, spelling: str | None = None) -> np.ndarray:
    """NaT for a text that is not spelt as the first is, unless `spelling` is "mixed"."""
    import pandas as pd

    with warnings.catch_warnings(action="ignore"):  # pandas warns where it infers
        times = pd.to_datetime(texts, dayfirst=day_first, utc=True, errors="coerce", format=spelling)
    parsed = times.tz_localize(None).to_numpy().astype("datetime64[us]")
    if late := [row for row in np.flatnonzero(np.isnat(parsed)) if END_OF_DAY.search(texts[row])]:
        midnights = np.array([END_OF_DAY.sub("00", text) for text in texts[late]], object)
        parsed[late] = _parsed(midnights, day_first, spelling) + np.timedelta64(1, "D")
    return parsed


def are_mostly_even(steps: np.ndarray) -> bool:
    return bool(len(steps) and (steps > 0).all() and np.quantile(steps, 0.9) <= EVEN * np.quantile(steps, 0.1))


def _is_even(times: np.ndarray) -> bool:
    """But for a few short gaps."""
    steps = np.diff(np.unique(times)).astype(float)
    return are_mostly_even(steps) and bool(steps.max() <= LONGEST_GAP * steps.min())


def _day_comes_first(texts: np.ndarray, source: str, with_hours: WithHours) -> bool:
    """Which way dates such as 01/02/2024 read: the only way that is possible, or the only one with even steps."""
    fields = np.array([re.findall(r"\d+", text)[:2] for text in texts if re.match(YEAR_LAST, text)], int)
    above = fields.max(0) > 12
    if above.all():
        raise InputError(f"{source} mixes dates that have the day first with dates that have the month first")
    if above.any() or "." in texts[0][:3] or (fields[:, 0] == fields[:, 1]).all():
        return not above[1]
    even = [_is_even(with_hours(_read(texts, day_first))) for day_first in (False, True)]
    if even[0] == even[1]:
        advice = "Set data.day_first to true or false, or write the year first"
        raise InputError(f"{source}: the date {texts[0]!r} can be read two ways. {advice}")
    return even[1]


def dates_in(texts: np.ndarray, day_first: bool | None, source: str, with_hours: WithHours = np.asarray) -> np.ndarray:
    if texts.dtype.kind == "M":
        return texts.astype("datetime64[us]", copy=False)
    texts = respelled(texts.astype(object, copy=False))
    if ISO_DATE.fullmatch(texts[0]) and not np.isnat(times := _parsed(texts, False, "ISO8601")).any():
        return times
    if not re.match(YEAR_LAST, texts[0]):
        return _read(texts, False)
    if day_first is not None:
        return _read(texts, day_first)
    sample = texts[:: len(texts) // SAMPLE_DATES + 1]
    if _has_short_year(texts[0]):
        times = _parsed("20" + texts, False)  # as in 24-01-31, unless a day in each year has become a month of days
        if np.ptp(times.astype("datetime64[M]")) > np.timedelta64(0, "M") and _is_even(with_hours(times)):
            return with_centuries(times)
    elif any(re.match(LATE_DAY, text) for text in sample):
        with suppress(InputError):  # a sample usually settles it, and a row that disagrees then fails to parse
            if not np.isnat(times := _parsed(texts, _day_comes_first(sample, source, with_hours))).any():
                return times
    return _read(texts, _day_comes_first(texts, source, with_hours))


def _has_short_year(text: str) -> bool:
    return not re.search(r"(?<![+\d])(?<!:\d\d[-.,])(?<! -)\d{4}", text)  # not a zone, nor a part of a second


def _read(texts: np.ndarray, day_first: bool) -> np.ndarray:
    times = _parsed(texts, day_first)
    times = _parsed(texts, day_first, "mixed") if np.isnat(times).any() else times
    return with_centuries(times) if _has_short_year(texts[0]) and not np.isnat(times).any() else times


def with_centuries(times: np.ndarray) -> np.ndarray:
    """For years of two digits. Where they follow one another, they may run through any number of centuries."""
    parsed = times.astype("datetime64[Y]").astype(int) + 1970
    years = np.unwrap(parsed, period=100)
    latest = years.max() if np.abs(np.diff(years)).max(initial=0) <= LONGEST_GAP else years
    years = years + (LAST_SHORT_YEAR - latest) // 100 * 100
    months = times.astype("datetime64[M]")
    return months + (years - parsed).astype("timedelta64[Y]") + (times - months)


def _distinct(texts: np.ndarray) -> tuple[np.ndarray | slice, np.ndarray]:
    """Each row's place among the distinct texts, and those. Beside a column of clock times, days repeat."""
    import pandas as pd

    return (slice(None), texts) if texts.dtype.kind == "M" else pd.factorize(texts.astype(object, copy=False))


def _since_midnight(clocks: np.ndarray) -> np.ndarray:
    return dates_in(np.array([f"{EPOCH} {clock.strip() or '?'}" for clock in clocks], object), False, "") - EPOCH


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
    if not dates and clocks and re.fullmatch(YEAR_LAST, firsts[clocks[0]]):  # 01.02.24 looks like both
        dates = [clocks.pop(0)]
    if not dates and not clocks:
        return None, []
    if clocks:
        places, distinct = _distinct(texts[clocks[0]])
        hours = _since_midnight(distinct)[places]
        places, distinct = _distinct(texts[dates[0]] if dates else np.full(len(hours), EPOCH))
        times = dates_in(distinct, day_first, source, lambda days: days[places] + hours)[places]
        # A spreadsheet's dates come with a time of 00:00, which leaves room for the clock's.
        clocks = [] if (times > times.astype("datetime64[D]")).any() else clocks[:1]
        times = times + hours if clocks else times
    else:
        times = dates_in(texts[dates[0]], day_first, source)
    if np.isnat(times).any():
        row = int(np.isnat(times).argmax())
        written = " ".join(str(texts[k][row]).replace("NaT", "") for k in dates + clocks)
        raise InputError(f"{source}, {place(row)}: {written!r} is not a date or a time")
    if not dates:  # a clock alone starts again at midnight
        times[1:] += np.cumsum(np.diff(times) < -np.timedelta64(12, "h")).astype("timedelta64[D]")
    return times, dates + clocks
