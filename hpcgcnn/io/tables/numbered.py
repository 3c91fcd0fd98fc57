"""Times that are written as numbers: in columns of years, months and so on, as 20240131, or as a count."""

import re
from dataclasses import replace

import numpy as np

from hpcgcnn.io.tables.stamps import EPOCH, TIME_NAME, Stamps, are_mostly_even, is_date, with_centuries, written_dates
from hpcgcnn.io.tables.table import Table

Found = tuple[Stamps, list[int]]  # with the columns that they come from

# Words in a column's name that speak of dates, and of any times.
DAY_WORDS = "date|datum|fecha|ds|day|tag|week|month|monat|quarter|period|datetime|timestamp"
TIME_WORDS = rf"{DAY_WORDS}|year|jahr|hour|minute|second|zeit|ts|unix|epoch|when|created|m?jd|\w*(yyyy|date|time)\w*"
# The limits of each part of a date, and the names of its column.
PARTS = {
    "year": ((1000, 3000), "year yr yyyy yy jahr año année"),
    "month": ((1, 12), "month mo mon mm monat mes mois"),
    "day": ((1, 31), "day dy dd tag día jour"),
    "hour": ((0, 24), "hour hr hh stunde hora heure"),
    "minute": ((0, 59), "minute mn mm"),
    "second": ((0, 60), "second ss"),
}
SEASONS = {"quarter": "Q{:.0f}", "week": "W{:.0f}", "doy": "-{:03.0f}"}  # that may follow a year in place of a month
_YEAR = r"(1\d{3}|2[01]\d\d)"
# Dates whose digits run together, in order of likelihood: words of the name, if it needs any; and how they are written.
CODES = [
    ("YYYYWW", "week", ".0f", rf"{_YEAR}(\d\d)", r"\1W\2"),
    ("YYYYMM", "", ".0f", rf"{_YEAR}(\d\d)", r"\1-\2"),
    ("YYYYMMDD", "", ".0f", rf"{_YEAR}(\d\d)(\d\d)", r"\1-\2-\3"),
    ("YYYYMMDDhhmmss", "", ".0f", rf"{_YEAR}(\d{{4}})((?:\d\d){{1,3}})", r"\1\2T\3"),
    ("YYYYDDD", DAY_WORDS, ".0f", rf"{_YEAR}(\d{{3}})", r"\1-\2"),
    ("YYYYQ", DAY_WORDS, ".0f", rf"{_YEAR}([1-4])", r"\1Q\2"),
    ("six digits", "date|datum", "06.0f", r"(\d\d)(\d\d)(\d\d)", r"\1-\2-\3"),
    ("eight digits", DAY_WORDS, "08.0f", rf"(\d\d)(\d\d){_YEAR}", r"\1-\2-\3"),
    ("YYYYWW", "period|date", ".0f", rf"{_YEAR}(\d\d)", r"\1W\2"),
    ("YYYY.MM", f"{DAY_WORDS}|time", ".2f", rf"{_YEAR}\.(\d\d)", r"\1-\2"),
    ("YYYY.Q", f"{DAY_WORDS}|time", ".1f", rf"{_YEAR}\.([1-4])", r"\1Q\2"),
    ("MM.YYYY", f"{DAY_WORDS}|time", ".4f", rf"(\d\d?)\.{_YEAR}", r"\1-\2"),
]
YEARS = 1700, 2200
EPOCH_SECONDS = 3e8, 4.2e9  # 1979 to 2103
EPOCH_UNITS = {"seconds": 1, "milliseconds": 1e3, "microseconds": 1e6, "nanoseconds": 1e9}
FIRST_SERIAL_DAY, LAST_SERIAL_DAYS = 10_000, (25_569, 55_153)  # a series begins after 1927, and ends in 1970 to 2050
SERIAL_ORIGIN = np.datetime64("1899-12-30", "us")
COUNTED = "since"  # a word of how times were read that are numbers in their own right
WOBBLE = 0.1  # of the steps of a column that is named for time, as those of months have


def speaks_of(name: str, words: str = TIME_WORDS) -> bool:
    """Whether one of these words is in a name such as open_time or OrderDate."""
    return bool(re.search(rf"(?<![a-z])({words})s?(?![a-z])", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower()))


def whole_within(column: np.ndarray, low: int, high: int) -> bool:
    return bool(((column >= low) & (column <= high) & (column == np.round(column))).all())


def is_regular(column: np.ndarray, wobble: float = WOBBLE) -> bool:
    """Whether most steps are the same, as those of a measurement are not."""
    steps = np.diff(column[~np.isnan(column)])
    steps = steps[steps != 0]
    return bool(len(steps) and np.isclose(steps, np.quantile(steps, 0.5, method="lower"), wobble, 0).mean() > 0.5)


def _complete(table: Table) -> list[int]:
    """The columns that could be times: a column alone is the series."""
    return np.flatnonzero(np.isfinite(table.values).all(0)).tolist() if len(table.names) > 1 else []


def dates(table: Table, day_first: bool | None) -> Found | None:
    if found := _in_parts(table):
        return found
    for k in _complete(table):
        name, column = table.names[k], table.values[:, k]
        is_sure = speaks_of(name) and TIME_NAME.fullmatch(name)
        if is_sure or is_regular(column, WOBBLE if speaks_of(name) else 0):
            coded = _coded(column, name, day_first, table.source) if speaks_of(name) or not k else None
            if read := coded or _counted(column, name):
                return read, [k]
    return None


def _in_parts(table: Table) -> Found | None:
    import pandas as pd

    values, names, columns, is_short = table.values, [name.lower() for name in table.names], list[int](), False
    for k, (limits, spellings) in enumerate(PARTS.values()):
        named = (place for place, name in enumerate(names) if name in spellings.split() and place not in columns)
        # Unnamed columns are taken for the next part only while the parts so far leave rows that share a time.
        is_next = k < len(names) - 1 and not any(names) and (not k or pd.DataFrame(values[:, :k]).duplicated().any())
        if (column := k if is_next else next(named, None)) is None:
            break
        if names[column] == "yy" and whole_within(values[:, column], 0, 99):
            is_short = True
        elif not whole_within(values[:, column], *limits):
            break
        columns.append(column)
    if len(columns) > 1:
        parts = pd.DataFrame({"day": 1} | dict(zip(PARTS, values[:, columns].T, strict=False)))
        times = pd.to_datetime(parts.assign(year=parts["year"] + 2000 * is_short), errors="coerce").to_numpy("M8[us]")
        return Stamps(with_centuries(times) if is_short else times), columns
    for k, name in enumerate(names) if columns else []:  # a quarter, say, as 3 or as Q3
        if table.faults[k] or (name in SEASONS and whole_within(values[:, k], 1, 366)):
            seasons = map(" {}".format, table.text(k)) if table.faults[k] else map(SEASONS[name].format, values[:, k])
            texts = list(map("{:.0f}{}".format, values[:, columns[0]], seasons))
            if is_date(texts[0]):
                return written_dates(np.array(texts, object), None, table.source), [*columns, k]
    return None


def _coded(column: np.ndarray, name: str, day_first: bool | None, source: str) -> Stamps | None:
    for code, words, digits, written, respelled in CODES:
        if (words and not speaks_of(name, words)) or not re.fullmatch(written, format(column[0], digits)):
            continue
        texts = [format(value, digits) for value in column.tolist()]
        if all(re.fullmatch(written, text) for text in texts) and (np.array(texts, float) == column).all():
            read = written_dates(np.array([re.sub(written, respelled, text) for text in texts]), day_first, source)
            if not np.isnat(read.times).any():
                return replace(read, inferred=f"{code}, {read.inferred}".removesuffix(", "))
    return None


def _counted(column: np.ndarray, name: str) -> Stamps | None:
    """Unix's times, or a spreadsheet's."""
    low, high = column.min(), column.max()
    for unit, count in EPOCH_UNITS.items():
        if EPOCH_SECONDS[0] * count <= low and high <= EPOCH_SECONDS[1] * count:
            return Stamps(EPOCH + np.round(column * (1e6 / count)).astype("timedelta64[us]"), f"{unit} {COUNTED} 1970")
    if low < FIRST_SERIAL_DAY or not LAST_SERIAL_DAYS[0] <= high <= LAST_SERIAL_DAYS[1]:
        return None
    minutes = np.round(column * 1440)
    are_minutes = np.allclose(column * 1440, minutes, 0, 0.01)
    # Under a name such as time they may be seconds, unless they step by a share of a day that no one would count in.
    if not speaks_of(name, DAY_WORDS) and (not are_minutes or np.allclose(column, column.round(2), 0, 1e-6)):
        return None
    seconds = 60 * minutes if are_minutes else np.round(column * 86400)
    return Stamps(SERIAL_ORIGIN + seconds.astype("timedelta64[s]"), f"a spreadsheet's days {COUNTED} 1900")


def plain_times(table: Table) -> Found | None:
    """A column that is named as time is; or that is named somewhat so, or comes first, and steps as time does."""
    for k in sorted(_complete(table), key=lambda k: not TIME_NAME.fullmatch(table.names[k])):
        name, column, steps = table.names[k], table.values[:, k], np.diff(table.values[:, k])
        if TIME_NAME.fullmatch(name):  # T is as often a temperature
            is_time = (steps >= 0).all() or (steps <= 0).all() or not re.match(r"T(?![A-Za-z])", name)
        elif speaks_of(name) or (not k and whole_within(column, *YEARS)):
            is_time = ((steps > 0).all() or (steps < 0).all()) and is_regular(column)
        elif k or name:
            continue
        else:  # the row numbers that pandas writes beside names fall where the user has reversed the rows
            is_time = are_mostly_even(steps) or (are_mostly_even(-steps) and not any(table.names))
        if is_time:
            return Stamps(column.copy()), [k]
    return None
