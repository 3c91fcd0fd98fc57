"""Which columns of a table tell the time of its rows, and what that is."""

import itertools
import re
from dataclasses import replace

import numpy as np

from hpcgcnn.errors import InputError
from hpcgcnn.io.tables import numbered, stamps
from hpcgcnn.io.tables.numbered import COUNTED, YEARS, Found, speaks_of, whole_within
from hpcgcnn.io.tables.stamps import EPOCH, TIME_NAME, Stamps
from hpcgcnn.io.tables.table import Table
from hpcgcnn.settings.sections import Data

HOUR_WORDS = "hour|hr|hh|hhmm|time|stunde|hora|heure"
YEAR_IN_TEXT = r"(?<![^\W_])(1[7-9]|20)\d\d(?!\d)"
MOST_CATEGORIES = 12
UNTIMED = "data.timed = false to take the rows as evenly spaced"
WAYS_OUT = f"data.time_format to the column's strptime pattern, or {UNTIMED}"


def with_times(table: Table, data: Data) -> Table:
    """With the times of its rows, if it tells them. A column that seems to, and is not understood, is refused."""
    if not (found := _dates_and_clocks(table, data) or numbered.plain_times(table) or _elapsed(table)):
        _refuse_unread(table)
        return table
    read, columns = found
    if np.isnan(read.times).any():
        row = int(np.isnan(read.times).argmax())
        written = " ".join(table.part(slice(row, row + 1)).text(k)[0] for k in columns)
        cause = f"does not follow data.time_format = {data.time_format!r}"
        cause = cause if data.time_format else f"is not a date or a time. Correct it, or set {WAYS_OUT}"
        raise InputError(f"{table.source}, {table.place(row)}: {written!r} {cause}")
    facts = table.facts | ({"time_read_as": read.inferred} if read.inferred else {})
    facts |= {} if read.offsets is None else {"time_zone": f"turned to {read.steady_clock}"}
    return replace(table, times=read.times, offsets=read.offsets, time_columns=tuple(columns), facts=facts)


def without_times(table: Table) -> Table:
    """Numbers that tell the time are no measurements, even where they are not followed."""
    found = numbered.dates(table, day_first=True) or numbered.plain_times(table)
    return replace(table, times=None, time_columns=table.time_columns or tuple(found[1] if found else ()))


def as_numbers(table: Table) -> Table:
    """With a count of seconds or days left as the number that it is."""
    if COUNTED not in table.facts.get("time_read_as", "") or len(table.time_columns) > 1:
        return table
    facts = {key: fact for key, fact in table.facts.items() if key != "time_read_as"}
    return replace(table, times=table.values[:, table.time_columns[0]], facts=facts)


def _dates_and_clocks(table: Table, data: Data) -> Found | None:
    dates, clocks = _written_columns(table)
    found = _by_format(table, data.time_format) if data.time_format else None
    clocks = [k for k in clocks if not found or k not in found[1]][:1]
    clock = stamps.written_clocks(table.text(clocks[0])) if clocks else None
    if dates and not found:
        hours = clock.times - EPOCH if clock else None
        found = stamps.written_dates(table.text(dates[0]), data.day_first, table.source, hours), dates[:1]
    if not (found := found or numbered.dates(table, data.day_first)):
        if clock and np.isnat(clock.times).any():
            return _elapsed(table) or (clock, clocks)
        return (replace(clock, times=_through_midnight(clock.times)), clocks) if clock else None
    days, columns = found
    if (days.times > days.times.astype("datetime64[D]")).any():
        return found
    if clock:
        return replace(clock, times=days.times + (clock.times - EPOCH), inferred=days.inferred), columns + clocks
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
    starts = sorted(range(width), key=lambda k: not speaks_of(table.names[k]))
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
    named = [k for k, name in enumerate(table.names) if speaks_of(name, HOUR_WORDS) and k not in columns]
    for k in named if len(np.unique(days.times)) < len(days.times) else []:
        if whole_within(hours := table.values[:, k], 0, 2400) and (hours % 100 < 60).all():
            minutes = hours * 60 if hours.max() <= 24 else hours // 100 * 60 + hours % 100
            if len(np.unique(times := days.times + minutes.astype("timedelta64[m]"))) > len(np.unique(days.times)):
                return replace(days, times=times), [*columns, k]
    return days, columns


def _elapsed(table: Table) -> Found | None:
    """Durations, such as 25:00:00 or 1 days 01:00:00, in seconds."""
    import pandas as pd

    for k, cells in table.texts.items():
        if table.faults[k] and re.fullmatch(r"(\d+ days?,? )?\d+:\d\d:[\d.]+", cells[0]):
            return Stamps(pd.to_timedelta(table.text(k), errors="coerce").total_seconds().to_numpy(), "seconds"), [k]
    return None


def _refuse_unread(table: Table) -> None:
    """Times that are passed over may well be in another order than the rows, or have gaps."""
    for k, (name, column) in enumerate(zip(table.names, table.values.T, strict=True)):
        if table.faults[k] and (speaks_of(name) or not k):
            texts = set(table.text(k))
            dated = [text for text in texts if re.search(r"\d" if speaks_of(name) else YEAR_IN_TEXT, text)]
            is_series = np.isfinite(column).mean() > 0.5 and not TIME_NAME.fullmatch(name)  # with a mistyped cell
            if len(dated) > max(0.9 * len(texts), min(len(column) / 2, MOST_CATEGORIES)) and not is_series:
                example = f"{table.label(k)}, such as {min(dated)!r}"
                raise InputError(f"{table.source}: the times in {example}, are not understood. Set {WAYS_OUT}")
        elif len(table.names) > 1 and TIME_NAME.fullmatch(name) and numbered.is_regular(column):
            for row in np.flatnonzero(np.isnan(column)).tolist()[:1]:
                raise InputError(f"{table.source}, {table.place(row)}: {name} is missing. Fill it in, or set {UNTIMED}")


def along_time(table: Table, data: Data) -> Table:
    """A table whose time runs along its rows, turned so that it runs down; any other as it is."""
    return _months_in_turn(table) or (None if table.time_columns else _transposed(table, data)) or table


def _months_in_turn(table: Table) -> Table | None:
    """From a row for each year, with a column for each month or quarter."""
    named, years = {name[:3].lower(): k for k, name in reversed(list(enumerate(table.names)))}, table.values[:, 0]
    for seasons in stamps.MONTHS.split("|"), ["q1", "q2", "q3", "q4"]:
        if set(seasons) <= set(named) and whole_within(years, *YEARS):
            months = (12 * (years[:, None] - 1970) + np.arange(0, 12, 12 // len(seasons))).astype("datetime64[M]")
            values = table.take([named[season] for season in seasons]).reshape(-1, 1)
            facts = table.facts | {"time_read_as": "a row for each year"}
            return Table(table.source, [""], values, [""], table.notes, months.ravel().astype("M8[us]"), facts=facts)
    return None


def _transposed(table: Table, data: Data) -> Table | None:
    """From a row for each series, with a column for each year or date."""
    dated = [k for k, name in enumerate(table.names) if stamps.is_date(name) or re.fullmatch(YEAR_IN_TEXT, name)]
    labels = [k for k in range(min(dated, default=0)) if table.faults[k]]
    if not labels or len(dated) <= max(2, len(table.numeric_columns()) / 2):
        return None
    names = table.text(max(labels, key=lambda k: len(set(table.text(k))))).tolist()
    times = np.array([table.names[k] for k in dated], object)
    years = np.array([text if text.isdigit() else "nan" for text in times], float)
    values, faults = np.c_[years, table.take(dated).T], ["it holds dates" * bool(np.isnan(years).any())]
    facts = table.facts | {"read_as": f"{table.facts['read_as']}; a row for each series"}
    turned = Table(table.source, ["time", *names], values, faults + [""] * len(names), table.notes, facts=facts)
    return with_times(replace(turned, texts={0: times}), data)
