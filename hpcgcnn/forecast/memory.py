"""From an array, a pandas object or a list of them, to a series."""

from dataclasses import replace
from typing import Any

import numpy as np

from hpcgcnn.errors import InputError
from hpcgcnn.forecast.reading import Series, joined, series_of
from hpcgcnn.io.objects import is_dataframe, is_pandas
from hpcgcnn.io.tables import Table
from hpcgcnn.io.tables.times import as_numbers, with_times, without_times
from hpcgcnn.settings.sections import Data

SOURCE = "the series"
UNITS = "column_units"  # a pandas object may have them in its `attrs`, by name


def series_in_memory(series: Any, data: Data, fitted: Series | None = None, follows: bool = False) -> Series:
    """Unless `data` or a model's `fitted` series names the columns, the first one is forecast from all of them."""
    is_list = isinstance(series, list | tuple) and series and all(getattr(each, "ndim", 0) for each in series)
    recordings = []
    for each in series if is_list else [series]:
        table = table_in_memory(each, data)
        chosen = replace(data, column=None, inputs=None) if fitted else _with_defaults(table, data)
        recordings.append(series_of(table, chosen, fitted, follows))
    return joined(recordings)


def _with_defaults(table: Table, data: Data) -> Data:
    every = tuple(range(len(table.names)))
    measured = (tuple(table.numeric_columns()) or every) if any(table.names + table.faults) else every
    inputs = measured if data.inputs is None else data.inputs
    return replace(data, column=measured[0] if data.column is None else data.column, inputs=inputs)


def table_in_memory(series: Any, data: Data) -> Table:
    if is_pandas(series):
        return _from_pandas(series if is_dataframe(series) else series.to_frame(), series.attrs.get(UNITS, {}), data)
    values = _numbers(series)
    blank = [""] * values.shape[1]
    return Table(SOURCE, blank, values, blank)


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


def _from_pandas(frame: Any, units: dict[str, str], data: Data) -> Table:
    """Every column keeps its place, as in a file. Dates are those of the index, or else of a column."""
    table, known = Table.of_frame(SOURCE, frame), {k: units[name] for k, name in enumerate(frame) if name in units}
    table = replace(table, values=_numbers(table.values), units=known)
    if not data.timed:
        return without_times(table) if all(table.names) else table
    if (dates := dates_of(frame)) is not None:
        dates = dates.to_timestamp() if hasattr(dates, "to_timestamp") else dates
        if dates.hasnans:
            raise InputError(f"{SOURCE} has a missing time stamp")
        times = dates.tz_localize(None).to_numpy("datetime64[us]")
        return replace(table, times=times, offsets=dates.tz and times - dates.tz_convert(None).to_numpy(times.dtype))
    if frame.index.dtype.kind == "O" and frame.index.nlevels == 1:
        index = with_times(Table.of_frame(SOURCE, frame.index.to_frame()), data)
        if index.times is not None:
            return replace(table, times=index.times, offsets=index.offsets)
    # A forecast has labels of the kind that were given, so a count of seconds stays one.
    timed = as_numbers(with_times(table, data))
    return timed if all(table.names) or any(table.faults[k] for k in timed.time_columns) else table


def dates_of(frame: Any) -> Any:
    """The index, if it is of dates or periods; or else the first column of dates; or None."""
    import pandas as pd

    if isinstance(frame.index, pd.DatetimeIndex | pd.PeriodIndex):
        return frame.index
    dates = frame.select_dtypes(["datetime", "datetimetz"])
    return pd.DatetimeIndex(dates.iloc[:, 0]) if dates.shape[1] else None
