"""Times that are written as numbers: in columns of years, months and so on, or in one column."""

import re
from collections.abc import Sequence

import numpy as np

from hpcgcnn.io.tables.spellings import MONTHS, TIME_NAME
from hpcgcnn.io.tables.stamps import EPOCH, are_mostly_even, with_centuries

# NumPy's code for each part of a date, its limits, and the names of its column.
PARTS = {
    "Y": ((1000, 3000), ("year", "yr", "yyyy", "yy")),
    "M": ((1, 12), ("month", "mo", "mon", "mm")),
    "D": ((1, 31), ("day", "dy", "dd")),
    "h": ((0, 24), ("hour", "hr", "hh")),
    "m": ((0, 59), ("minute", "mn", "mm")),
    "s": ((0, 60), ("second", "ss")),
}
# What may follow a year in place of a month: its last value, and its length.
SEASONS = {"quarter": (4, np.timedelta64(3, "M")), "doy": (366, np.timedelta64(1, "D"))}
DATE_NAME = re.compile(r".*(date|datum|day|month|period|time|yyyy).*", re.I)
COUNT_NAME = re.compile(r"(when|day|week|month|hour|minute|second|period|datum|zeit|fecha)s?", re.I)
PROBED_ROWS = 200


def month_numbers(name: str, cells: np.ndarray) -> np.ndarray:
    """A column named month, with numbers in place of Jan, February and so on. Any other is left as it is."""
    numbers = {month: str(number) for number, month in enumerate(MONTHS.split("|"), 1)}
    if name.lower() not in PARTS["M"][1] or not cells[0].isalpha():
        return cells
    return np.array([numbers.get(cell[:3].lower(), cell) for cell in cells.tolist()], object)


def _whole_within(column: np.ndarray, low: int, high: int) -> bool:
    return low <= column[0] <= high and bool(((column >= low) & (column <= high) & (column == np.round(column))).all())


def _calendar_times(parts: np.ndarray) -> np.ndarray:
    """From columns that hold the year, the month and so on."""
    times = (parts[:, 0] - 1970).astype(int).astype("datetime64[Y]")
    for part, unit in zip(parts.T[1:], list(PARTS)[1:], strict=False):
        times = times + (part - (unit in "MD")).astype(int).astype(f"timedelta64[{unit}]")
    return times.astype("datetime64[us]")


def _repeat(times: np.ndarray) -> bool:
    return len(np.unique(times)) < len(times)


def _named(names: Sequence[str], *spellings: str, taken: Sequence[int] = ()) -> int | None:
    return next((k for k, name in enumerate(names) if name.lower() in spellings and k not in taken), None)


def _calendar_columns(names: Sequence[str], values: np.ndarray) -> list[int]:
    columns: list[int] = []
    for k, (limits, spellings) in enumerate(PARTS.values()):
        # Unnamed columns are taken for the next part only while the parts so far leave rows that share a time.
        unnamed = k < len(names) - 1 and not any(names) and (not k or _repeat(_calendar_times(values[:, :k])))
        column = k if unnamed else _named(names, *spellings, taken=columns)
        if column is None or not _whole_within(values[:, column], *limits):
            break
        columns.append(column)
    return columns


def _run_together(column: np.ndarray) -> np.ndarray | None:
    """The dates in a column of numbers such as 20240131 or 202401; or of months, as 2024.01 or 01.2024."""
    if not 1 < column[0] < 10**14:
        return None
    if column[0] < 10**4:
        scale = 100 if column[0] > 13 else 10**4
        digits = np.round(column * scale)
        if np.abs(column * scale - digits).max() > 1e-6:
            return None
        column = digits if scale == 100 else digits % scale * 100 + digits // scale
    count = len(f"{column[0]:.0f}") // 2 - 1
    parts = column[:, None] // 100.0 ** np.arange(count)[::-1] % [10**5, *[100] * (count - 1)]
    limits = [limit for limit, _ in PARTS.values()]
    are_dates = count > 1 and all(_whole_within(part, *limit) for part, limit in zip(parts.T, limits, strict=False))
    return _calendar_times(parts) if are_dates else None


def _shortened(column: np.ndarray) -> np.ndarray | None:
    """The dates in a column of numbers such as 240131, or of years and their days, as 2024031."""
    if _whole_within(column // 1000, 1700, 2200) and _whole_within(column % 1000, 1, 366):
        return _calendar_times(column[:, None] // 1000) + (column % 1000 - 1).astype("timedelta64[D]")
    dates = _run_together(20_000_000 + column) if _whole_within(column, 101, 991231) else None
    return dates if dates is None else with_centuries(dates)


def _dates_in(names: Sequence[str], values: np.ndarray) -> tuple[np.ndarray, list[int]] | None:
    calendar = _calendar_columns(names, values)
    if len(calendar) > 1:
        return _calendar_times(values[:, calendar]), calendar
    for name, (last, length) in SEASONS.items():
        if calendar and (k := _named(names, name)) is not None and _whole_within(values[:, k], 1, last):
            years = _calendar_times(values[:, calendar]).astype("datetime64[Y]")
            return (years + (values[:, k].astype(int) - 1) * length).astype("datetime64[us]"), [*calendar, k]
    for k, name in enumerate(names):
        dates = _run_together(values[:, k]) if DATE_NAME.fullmatch(name) else None
        dates = _shortened(values[:, k]) if dates is None and name.lower() == "date" and values[0, k] > 10**4 else dates
        if dates is not None and (TIME_NAME.fullmatch(name) or len(np.unique(np.sign(np.diff(dates)))) == 1):
            return dates, [k]
    return None


def numbered_times(names: Sequence[str], values: np.ndarray) -> tuple[np.ndarray | None, list[int]]:
    """The times in columns of numbers: a year and a month, a column named as time is, or an unnamed first one."""
    if len(names) < 2:
        return None, []
    if dates := _dates_in(names, values):
        return dates
    named = [k for k, name in enumerate(names) if TIME_NAME.fullmatch(name) and np.isfinite(values[:, k]).all()]
    for column in named:
        times, steps = values[:, column], np.diff(values[:, column])
        # T is as often a temperature.
        if (steps >= 0).all() or (steps <= 0).all() or not re.match(r"T(?![A-Za-z])", names[column]):
            return times, [column]
    first = values[:, 0]
    if named or not (np.diff(first[:PROBED_ROWS]) > 0).all() or not are_mostly_even(np.diff(first)):
        return None, []
    return (first, [0]) if not names[0] or COUNT_NAME.fullmatch(names[0]) else (None, [])


def completed(times: np.ndarray, names: Sequence[str], values: np.ndarray) -> tuple[np.ndarray, list[int]]:
    """With what columns of numbers add, and those columns: days to a clock alone, or hours to dates that repeat."""
    if times.dtype.kind != "M":
        return times, []
    if times[0].astype("datetime64[D]") == EPOCH:
        days, columns = _dates_in(names, values) or (None, [])
        if days is not None and (days == days.astype("datetime64[D]")).all():
            return days + (times - times.astype("datetime64[D]")), columns
    column = _named(names, *PARTS["h"][1], "time", "hhmm")
    if column is None or not _whole_within(hours := values[:, column], 0, 2400) or not _repeat(times):
        return times, []
    minutes = hours * 60 if hours.max() <= 24 else hours // 100 * 60 + hours % 100  # 1830 is half past six
    return (times + minutes.astype("timedelta64[m]"), [column]) if (hours % 100 < 60).all() else (times, [])
