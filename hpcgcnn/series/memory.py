"""From an array, a pandas object or a list of them, to a series."""

import sys
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from hpcgcnn.errors import InputError
from hpcgcnn.io.tables import Table
from hpcgcnn.series.reading import Series, joined, series_of
from hpcgcnn.settings.sections import Data

SOURCE = "the series"


def series_in_memory(series: Any, data: Data, model_columns: Sequence[str | int] = ()) -> Series:
    """Unless `data` or a fitted model names the columns, the first one is forecast from all of them."""
    is_list = isinstance(series, list | tuple) and series and all(getattr(each, "ndim", 0) for each in series)
    recordings = []
    for each in series if is_list else [series]:
        table, columns, chosen = _table(each, data.timed), model_columns, data
        if not columns:
            inputs = tuple(range(len(table.names))) if data.inputs is None else data.inputs
            chosen = replace(data, column=data.column or 0, inputs=inputs)
        elif len(table.names) == len(columns) and not any(table.names):
            columns = range(len(columns))  # an array that holds just the model's columns, in their order
        recordings.append(series_of(table, chosen, columns))
    return joined(recordings)


def _table(series: Any, timed: bool) -> Table:
    names, times = None, None
    pandas = sys.modules.get("pandas")
    if pandas and isinstance(series, pandas.Series | pandas.DataFrame):
        series, names, times = _from_pandas(series)
    try:
        if np.iscomplexobj(series):
            raise TypeError("it is complex")
        values: np.ndarray = np.ma.filled(np.ma.asarray(series, float), np.nan)
    except (TypeError, ValueError) as error:
        raise InputError(f"{SOURCE} must hold real numbers: {error}") from None
    if values.ndim not in (1, 2) or not values.size:
        raise InputError(f"{SOURCE} has shape {values.shape}, where (rows,) or (rows, columns) is needed")
    values = np.where(np.isinf(values), np.nan, values).reshape(len(values), -1)
    blank = [""] * values.shape[1]
    return Table(SOURCE, names or blank, values, blank, [], times if timed else None)


def _from_pandas(series: Any) -> tuple[np.ndarray, list[str], np.ndarray | None]:
    """The columns of numbers, their names, and the times in the index or in the first column of dates."""
    import pandas as pd

    frame = pd.DataFrame(series)
    index = frame.index.to_timestamp() if isinstance(frame.index, pd.PeriodIndex) else frame.index
    dates = frame.select_dtypes(["datetime", "datetimetz"])
    stamps = index if isinstance(index, pd.DatetimeIndex) else dates.iloc[:, 0] if dates.shape[1] else None
    times = None
    if stamps is not None:
        times = pd.DatetimeIndex(stamps)
        if times.hasnans:
            raise InputError(f"{SOURCE} has a missing time stamp")
        # Days are counted on the local clock, and shorter steps across its changes.
        is_daily = (times.hour == times[0].hour).all() if len(times) else True
        times = times.tz_localize(None) if is_daily or times.tz is None else times.tz_convert(None)
    numbers = frame.infer_objects().select_dtypes(["number", "bool"], exclude="timedelta")
    names = [name if isinstance(name, str) else "" for name in numbers.columns]
    return numbers.to_numpy(float, na_value=np.nan), names, None if times is None else times.to_numpy("datetime64[us]")
