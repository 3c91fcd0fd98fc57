"""Which columns of a table tell the time of its rows, and what that is."""

import itertools
import re
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from hpcgcnn.errors import InputError
from hpcgcnn.io.tables import stamps
from hpcgcnn.io.tables.stamps import EPOCH, TIME_NAME, Stamps
from hpcgcnn.io.tables.table import Table
from hpcgcnn.settings.sections import Data

Found = tuple[Stamps, list[int]]  # with the columns that they come from

# The limits of each part of a date, and the names of its column.
PARTS = {
    "year": ((1000, 3000), "year yr yyyy yy jahr año année"),
    "month": ((1, 12), "month mo mon mm monat mes mois"),
    "day": ((1, 31), "day dy dd tag día jour"),
    "hour": ((0, 24), "hour hr hh stunde hora heure"),
    "minute": ((0, 59), "minute mn mm"),
    "second": ((0, 60), "second ss"),
}
# What may follow a year in place of a month: its last value, and how the two are written.
SEASONS = {"quarter": (4, "{:.0f}Q{:.0f}"), "week": (53, "{:.0f}W{:.0f}"), "doy": (366, "{:.0f}-{:03.0f}")}
# The formats of digits that run together, by how the first number is written.
RUN_TOGETHER = {
    r"\d{6}": "%Y%m",
    r"\d{7}": "%Y%j",
    r"\d{8}": "%Y%m%d",
    r"\d{10}": "%Y%m%d%H",
    r"\d{12}": "%Y%m%d%H%M",
    r"\d{14}": "%Y%m%d%H%M%S",
    r"\d{5,6}": "%y%m%d",
    r"\d{4}\.\d\d?": "%Y.%m",
    r"\d\d?\.\d{2,4}": "%m.%Y",
}
DIGITS = {"%y%m%d": "06.0f", "%Y.%m": ".2f", "%m.%Y": ".4f"}  # with the zeros that a number loses
_DAYS = "date|datum|fecha|ds|day|tag|week|month|monat|quarter|period|year|jahr|datetime|timestamp"
DAY_WORD = re.compile(rf"(?<![a-z])({_DAYS})s?(?![a-z])")
TIME_WORD = re.compile(
    rf"(?<![a-z])({_DAYS}|time|zeit|ts|unix|epoch|when|hour|minute|second)s?(?![a-z])|yyyy|date|time"
)
YEARS = 1700, 2200
EPOCH_SECONDS = 3e8, 4.2e9  # 1979 to 2103
EPOCH_UNITS = {"seconds": 1, "milliseconds": 1e3, "microseconds": 1e6, "nanoseconds": 1e9}
SERIAL_DAYS, LAST_SERIAL_DAYS = 10_000, (25_569, 55_153)  # a series begins after 1927, and ends in 1970 to 2050
SERIAL_ORIGIN = np.datetime64("1899-12-30", "us")
COUNTED = "since"  # a word of how times were read that are numbers in their own right
MOST_CATEGORIES = 12
UNTIMED = "data.timed = false to take the rows as evenly spaced"


def with_times(table: Table, data: Data) -> Table:
    """With the times of its rows, if it tells them. A column that seems to, and is not understood, is refused."""
    found = _dates_and_clocks(table, data) or _numbers(table)
    if not found:
        _refuse_unread(table)
        return table
    read, columns = found
    if read.times.dtype.kind == "M" and np.isnat(read.times).any():
        row = int(np.isnat(read.times).argmax())
        written = " ".join(table.part(slice(row, row + 1)).text(k)[0] for k in columns)
        cause = f"does not follow data.time_format = {data.time_format!r}" if data.time_format else "is not a date"
        raise InputError(f"{table.source}, {table.place(row)}: {written!r} {cause}")
    facts = {"time_read_as": read.inferred} if read.inferred else {}
    facts |= {} if read.offsets is None else {"time_zone": f"turned to {read.steady_clock}"}
    return replace(
        table, times=read.times, offsets=read.offsets, time_columns=tuple(columns), facts=table.facts | facts
    )


def without_times(table: Table) -> Table:
    """Numbers that tell the time are no measurements, even where they are not followed."""
    found = _numbered_dates(table) or _numbers(table)
    return replace(table, times=None, time_columns=table.time_columns or tuple(found[1] if found else ()))


def as_numbers(table: Table) -> Table:
    """With a count of seconds or days left as the number that it is."""
    if COUNTED not in table.facts.get("time_read_as", "") or len(table.time_columns) > 1:
        return table
    facts = {key: fact for key, fact in table.facts.items() if key != "time_read_as"}
    return replace(table, times=table.values[:, table.time_columns[0]], facts=facts)


def _dates_and_clocks(table: Table, data: Data) -> Found | None:
    dates, clocks = _written_columns(table)
    if data.time_format:
        found: Found | None = _by_format(table, data.time_format)
        clocks = [k for k in clocks if found and k not in found[1]]
    clock = stamps.written_clocks(table.text(clocks[0])) if clocks else None
    if dates and not data.time_format:
        hours = clock.times - EPOCH if clock else None
        found = stamps.written_dates(table.text(dates[0]), data.day_first, table.source, hours), dates[:1]
    elif not data.time_format:
        found = _numbered_dates(table)
    if not found:
        return (replace(clock, times=_through_midnight(clock.times)), clocks[:1]) if clock else None
    days, columns = found
    if (days.times > days.times.astype("datetime64[D]")).any():
        return found
    if clock:
        return replace(clock, times=days.times + (clock.times - EPOCH), inferred=days.inferred), [*columns, clocks[0]]
    return _with_hours(table, days, columns)


def _written_columns(table: Table) -> tuple[list[int], list[int]]:
    """Those of dates, with any that is the same throughout last; and those of times of day."""
    firsts = {k: str(next(filter(None, cells), "")) for k, cells in table.texts.items() if table.faults[k]}
    clocks = [k for k, cell in firsts.items() if stamps.is_clock(cell)]
    dates = [k for k, cell in firsts.items() if stamps.is_date(cell) and k not in clocks]
    if not dates and clocks and stamps.is_date(firsts[clocks[0]]):  # 01.02.24 looks like both
        dates = [clocks.pop(0)]
    return sorted(dates, key=lambda k: bool((table.texts[k] == firsts[k]).all())), clocks


def _by_format(table: Table, pattern: str) -> Found:
    """In the first column that follows it; or in several side by side, if it has spaces."""
    first, width = table.part(slice(1)), len(table.names)
    starts = sorted(range(width), key=lambda k: not TIME_WORD.search(_words(table.names[k])))
    for count, start in itertools.product(range(1, len(pattern.split()) + 1), starts):
        columns = list(range(width)[start : start + count])
        try:
            if not np.isnat(stamps.parsed([" ".join(first.text(k)[0] for k in columns)], pattern)[0]):
                texts = np.array(list(map(" ".join, zip(*map(table.text, columns), strict=True))), object)
                return stamps.stamps_by_format(texts, pattern), columns
        except (ValueError, re.error) as error:
            raise InputError(f"data.time_format = {pattern!r} is not a strptime pattern: {error}") from None
    raise InputError(f"data.time_format = {pattern!r} fits no column of {table.source}, at {table.place(0)}")


def _through_midnight(times: np.ndarray) -> np.ndarray:
    """A clock alone starts again each day."""
    steps = np.diff(times) / np.timedelta64(1, "D")
    way = -1 if (steps < 0).sum() > (steps > 0).sum() else 1
    days = way * np.append(0, np.cumsum(way * steps < -0.5))
    return times + (days - days.min()).astype("timedelta64[D]")


def _with_hours(table: Table, days: Stamps, columns: list[int]) -> Found:
    """Dates that repeat may have their hours in a column of numbers, in which 1830 is half past six."""
    k = _named(table, f"{PARTS['hour'][1]} time hhmm", columns)
    if k is None or not _whole_within(hours := table.values[:, k], 0, 2400) or not _repeat(days.times):
        return days, columns
    if (hours % 100 >= 60).any():
        return days, columns
    minutes = hours * 60 if hours.max() <= 24 else hours // 100 * 60 + hours % 100
    return replace(days, times=days.times + minutes.astype("timedelta64[m]")), [*columns, k]


def _words(name: str) -> str:
    return re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower()


def _named(table: Table, spellings: str, taken: list[int]) -> int | None:
    return next((k for k, name in enumerate(table.names) if name.lower() in spellings.split() and k not in taken), None)


def _whole_within(column: np.ndarray, low: int, high: int) -> bool:
    return bool(((column >= low) & (column <= high) & (column == np.round(column))).all())


def _repeat(times: np.ndarray) -> bool:
    return len(np.unique(times, axis=0)) < len(times)


def _numbered_dates(table: Table) -> Found | None:
    """The dates in columns of numbers: a year and a month, say, or 20240131, or seconds since 1970."""
    if len(table.names) < 2:
        return None
    if found := _in_parts(table):
        return found
    for k, name in enumerate(table.names):
        column, is_named = table.values[:, k], TIME_WORD.search(_words(name))
        if (is_named or not k) and np.isfinite(column).all():
            is_sure = is_named and TIME_NAME.fullmatch(name)
            readings = _dates_of(column, name) if is_sure or _is_regular(column) else iter(())
            if read := next((each for each in readings if not np.isnat(each.times).any()), None):
                return read, [k]
    return None


def _in_parts(table: Table) -> Found | None:
    import pandas as pd

    values, columns, is_short = table.values, list[int](), False
    for k, (limits, spellings) in enumerate(PARTS.values()):
        # Unnamed columns are taken for the next part only while the parts so far leave rows that share a time.
        unnamed = k < len(table.names) - 1 and not any(table.names) and (not k or _repeat(values[:, :k]))
        if (column := k if unnamed else _named(table, spellings, columns)) is None:
            break
        if table.names[column].lower() == "yy" and _whole_within(values[:, column], 0, 99):
            is_short = True
        elif not _whole_within(values[:, column], *limits):
            break
        columns.append(column)
    if len(columns) > 1:
        parts = pd.DataFrame({"day": 1} | dict(zip(PARTS, values[:, columns].T, strict=False)))
        parts["year"] += 2000 * is_short
        times = pd.to_datetime(parts, errors="coerce").to_numpy("datetime64[us]")
        return Stamps(stamps.with_centuries(times) if is_short else times), columns
    for name, (last, spelling) in SEASONS.items() if columns and not is_short else []:
        if (season := _named(table, name, [])) is not None and _whole_within(values[:, season], 1, last):
            texts = np.array(list(map(spelling.format, values[:, columns[0]], values[:, season])), object)
            return stamps.written_dates(texts, None, table.source), [*columns, season]
    return None


def _dates_of(column: np.ndarray, name: str) -> Iterator[Stamps]:
    """Each way in which these numbers may be dates."""
    low, high, is_of_days = column.min(), column.max(), DAY_WORD.search(_words(name))
    for written, pattern in RUN_TOGETHER.items():
        may_be = (
            name.lower() == "date" if pattern in ("%y%m%d", "%Y%j") else name or len(f"{low:.0f}") >= len("YYYYMMDD")
        )
        if may_be and re.fullmatch(written, f"{column[0]:.15g}") and name.lower() != "year":
            texts = [format(value, DIGITS.get(pattern, ".0f")) for value in column.tolist()]
            read = stamps.stamps_by_format(np.array(texts, object), pattern)
            years = read.times.astype("datetime64[Y]").astype(int) + 1970
            if (np.array(texts, float) == column).all() and _whole_within(years, *PARTS["year"][0]):
                yield replace(read, inferred=pattern)
    for unit, count in EPOCH_UNITS.items():
        if EPOCH_SECONDS[0] * count <= low and high <= EPOCH_SECONDS[1] * count:
            yield Stamps(EPOCH + np.round(column * (1e6 / count)).astype("timedelta64[us]"), f"{unit} {COUNTED} 1970")
    # Under a name such as time, they may be seconds, unless they step by a share of a day that no one would count in.
    are_hours = not np.allclose(column, column.round(2), 0, 1e-6) and _are_whole_minutes(column)
    if (is_of_days or are_hours) and low >= SERIAL_DAYS and LAST_SERIAL_DAYS[0] <= high <= LAST_SERIAL_DAYS[1]:
        seconds = np.round(column * 1440) * 60 if _are_whole_minutes(column) else np.round(column * 86400)
        yield Stamps(SERIAL_ORIGIN + seconds.astype("timedelta64[s]"), f"a spreadsheet's days {COUNTED} 1900")


def _are_whole_minutes(days: np.ndarray) -> bool:
    return np.allclose(days * 1440, np.round(days * 1440), 0, 0.01)


def _is_regular(column: np.ndarray) -> bool:
    """Whether most steps are the same, as those of a measurement are not."""
    steps = np.diff(column)
    steps = steps[steps != 0]
    return bool(len(steps) and np.isclose(steps, np.quantile(steps, 0.5, method="lower"), 0.05, 0).mean() > 0.5)


def _numbers(table: Table) -> Found | None:
    """A column that is named as time is; or that is named somewhat so, or comes first, and steps as time does."""
    finite = [k for k in range(len(table.names)) if len(table.names) > 1 and np.isfinite(table.values[:, k]).all()]
    for k in sorted(finite, key=lambda k: not TIME_NAME.fullmatch(table.names[k])):
        name, column, steps = table.names[k], table.values[:, k], np.diff(table.values[:, k])
        if TIME_NAME.fullmatch(name):  # T is as often a temperature
            is_time = (steps >= 0).all() or (steps <= 0).all() or not re.match(r"T(?![A-Za-z])", name)
        elif TIME_WORD.search(_words(name)) or (not k and _whole_within(column, *YEARS)):
            is_time = ((steps > 0).all() or (steps < 0).all()) and _is_regular(column)
        else:
            is_time = not k and not name and stamps.are_mostly_even(steps)
        if is_time:
            return Stamps(column.copy()), [k]
    return None


def _refuse_unread(table: Table) -> None:
    """Times that are passed over may well be in another order than the rows, or have gaps."""
    for k, name in enumerate(table.names):
        is_named = TIME_WORD.search(_words(name))
        is_broken = TIME_NAME.fullmatch(name) and _is_regular(table.values[~np.isnan(table.values[:, k]), k])
        if len(table.names) > 1 and is_broken and not table.faults[k] and np.isnan(table.values[:, k]).any():
            row = int(np.isnan(table.values[:, k]).argmax())
            raise InputError(f"{table.source}, {table.place(row)}: {name} is missing. Fill it in, or set {UNTIMED}")
        if table.faults[k] and (is_named or not k):
            texts, sign = set(table.text(k)), r"\d" if is_named else r"(?<!\d)(19|20)\d\d(?!\d)"
            dated = [text for text in texts if re.search(sign, text)]
            if len(dated) > max(0.9 * len(texts), min(len(table.values) / 2, MOST_CATEGORIES)):
                raise InputError(
                    f"{table.source}: the times in {table.label(k)}, such as {min(dated)!r}, are not understood. "
                    f"Set data.time_format to their strptime pattern, or {UNTIMED}"
                )
