"""From an array, a pandas object or a list of them, to a series."""

from dataclasses import replace
from typing import Any

import numpy as np

from hpcgcnn.errors import InputError
from hpcgcnn.forecast.reading import Series, joined, series_of
from hpcgcnn.io.objects import is_dataframe, is_pandas
from hpcgcnn.io.tables import Table
from hpcgcnn.io.tables.calendars import numbered_times
from hpcgcnn.io.tables.spellings import DATE
from hpcgcnn.io.tables.stamps import dates_in
from hpcgcnn.settings.sections import Data

SOURCE = "the series"
UNITS = "column_units"  # a pandas object may have them in its `attrs`, by name


def series_in_memory(series: Any, data: Data, fitted: Series | None = None) -> Series:
    """Unless `data` or a model's `fitted` series names the columns, the first one is forecast from all of them."""
    is_list = isinstance(series, list | tuple) and series and all(getattr(each, "ndim", 0) for each in series)
    recordings = []
    for each in series if is_list else [series]:
        table = _table(each, data.timed)
        chosen = replace(data, column=None, inputs=None) if fitted else _with_defaults(table, data)
        recordings.append(series_of(table if data.timed else replace(table, times=None), chosen, fitted))
    return joined(recordings)


def _with_defaults(table: Table, data: Data) -> Data:
    every = tuple(range(len(table.names)))
    measured = (tuple(table.numeric_columns()) or every) if any(table.names + table.faults) else every
    inputs = measured if data.inputs is None else data.inputs
    return replace(data, column=measured[0] if data.column is None else data.column, inputs=inputs)


def _table(series: Any, timed: bool) -> Table:
    if is_pandas(series):
        return _from_pandas(series if is_dataframe(series) else series.to_frame(), series.attrs.get(UNITS, {}), timed)
    values = _numbers(series)
    blank = [""] * values.shape[1]
    return Table(SOURCE, blank, values, blank, [])


def _numbers(series: Any) -> np.ndarray:
    """(rows, columns), with NaN for what is missing."""
    try:
        if np.iscomplexobj(series):
            raise TypeError("it is complex")
        values: np.ndarray = np.ma.filled(np.ma.asarray(series, float), np.nan)
    except (TypeError, ValueError) as error:
        raise InputError(f"{SOURCE} must hold real numbers: {error}") from None
    if values.ndim not in (1, 2) or not values.size:
        raise InputError(f"{SOURCE} has shape {values.shape}, where (rows,) or (rows, columns) is needed")
    return np.where(np.isinf(values), np.nan, values).reshape(len(values), -1)


def _from_pandas(frame: Any, units: dict[str, str], timed: bool) -> Table:
    """Every column keeps its place, as in a file."""
    import pandas as pd

    names = [name if isinstance(name, str) else "" for name in frame.columns]
    values, faults = np.full(frame.shape, np.nan), []
    for k, (name, column) in enumerate(frame.items()):
        if column.dtype.kind in "biufO" and not isinstance(column.dtype, pd.PeriodDtype):
            values[:, k] = pd.to_numeric(column, errors="coerce").to_numpy(float, na_value=np.nan)
        unread = column[np.isnan(values[:, k]) & column.notna().to_numpy()]
        faults.append(f"column {name}: {unread.iloc[0]!r} is not a real number" if len(unread) else "")
    values, times = _numbers(values), _stamps(frame) if timed else None
    time_columns: list[int] = []
    if times is None and all(names):
        times, time_columns = numbered_times(names, values)
    known = {k: units[name] for k, name in enumerate(names) if name in units}
    return Table(SOURCE, names, values, faults, [], times, tuple(time_columns), known)


def _dates(frame: Any, as_text_too: bool = True) -> Any:
    """The index, if it is of dates or periods; or else the first column of dates; or None."""
    import pandas as pd

    if isinstance(frame.index, pd.DatetimeIndex | pd.PeriodIndex):
        return frame.index
    if (dates := frame.select_dtypes(["datetime", "datetimetz"])).shape[1]:
        return pd.DatetimeIndex(dates.iloc[:, 0])
    for labels in [frame.index, *(column for _, column in frame.items())] if as_text_too else []:
        if labels.dtype.kind == "O" and DATE.fullmatch(str(labels.array[0])):
            texts = np.array(list(map(str, labels)), object)
            return pd.DatetimeIndex(dates_in(texts, None, SOURCE), name=labels.name)
    return None


def time_index(table: Any, series: Series) -> Any:
    """The labels of a pandas object's rows: the times that `series` took from it, or else its index."""
    import pandas as pd

    dates = _dates(pd.DataFrame(table), as_text_too=series.timeline is not None)
    if dates is not None or series.timeline is None:
        return table.index if dates is None else dates
    name = series.clock.name if series.clock and series.timeline.unit == "number" else None
    return pd.Index(table[name] if name else series.timeline.stamps(np.arange(len(series.record))))


def _stamps(frame: Any) -> np.ndarray | None:
    if (times := _dates(frame)) is None:
        return None
    times = times.to_timestamp() if hasattr(times, "to_timestamp") else times
    if times.hasnans:
        raise InputError(f"{SOURCE} has a missing time stamp")
    # Days are counted on the local clock, and shorter steps across its changes.
    is_daily = (times.hour == times[0].hour).all()
    return (times.tz_localize(None) if is_daily or times.tz is None else times.tz_convert(None)).to_numpy(
        "datetime64[us]"
    )
