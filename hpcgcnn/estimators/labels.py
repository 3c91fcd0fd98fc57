"""pandas and xarray objects as tables, and predictions with their labels."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from hpcgcnn.errors import InputError
from hpcgcnn.forecast.memory import UNITS
from hpcgcnn.io.objects import is_dataset, is_pandas, is_xarray

OUTPUT = "output"  # the dimension along which a DataArray holds several targets


def names_of(value: Any) -> list[str]:
    """Those of a Series' or a DataFrame's columns, if each has one of its own."""
    names = list(getattr(value, "columns", [getattr(value, "name", None)]))
    return names if all(isinstance(name, str) and name for name in names) and len(set(names)) == len(names) else []


def _points(array: Any) -> Any:
    """A DataArray with a cell for each row of the table that an xarray object stands for."""
    if not is_dataset(array):
        if array.ndim > 2:
            raise InputError(f"a DataArray must be (rows, columns), not {array.dims}: stack it, or give a Dataset")
        return array.isel(dict.fromkeys(array.dims[1:], 0), drop=True)
    if not array.data_vars:
        raise InputError("the Dataset has no variables")
    return next(iter(array.data_vars.values())).broadcast_like(array)


def as_pandas(value: Any, like: Any = None) -> Any:
    """An xarray object as a table, and anything else as it is.

    A Dataset's variables are columns, and each of their cells is a row: in the order of those of `like`, if given.
    """
    if not is_xarray(value):
        return value
    import pandas as pd

    rows = _points(like if is_xarray(like) else value).dims
    if not set(rows) <= set(value.dims):
        rows = _points(value).dims
    if is_dataset(value):
        columns = {name: each.broadcast_like(value).transpose(*rows) for name, each in value.data_vars.items()}
        table: Any = pd.DataFrame({name: each.values.ravel() for name, each in columns.items()})
    elif value.ndim == len(rows):
        columns = {value.name: value}
        table = pd.Series(value.transpose(*rows).values.ravel(), name=value.name)
    else:
        columns, value = {}, value.transpose(*rows, ...)
        table = pd.DataFrame(value.values.reshape(-1, value.shape[-1]), columns=value.indexes.get(value.dims[-1]))
    if len(rows) == 1 and rows[0] in value.indexes:
        table.index = value.indexes[rows[0]]
    table.attrs[UNITS] = {name: str(each.attrs["units"]) for name, each in columns.items() if "units" in each.attrs}
    return table


def labelled_like(rows: Any, values: np.ndarray, names: Sequence[str], units: dict[str, str]) -> Any:
    """Predictions for the `rows` of a table, as an object of its library. `names` may be empty."""
    if is_pandas(rows):
        import pandas as pd

        if values.ndim == 1:
            return pd.Series(values, rows.index, name=next(iter(names), None))
        return pd.DataFrame(values, rows.index, list(names) or None)
    if not is_xarray(rows):
        return values
    import xarray as xr

    points = _points(rows)

    def variable(column: np.ndarray, name: str | None) -> xr.DataArray:
        attributes = {"units": units[name]} if name in units else {}
        return xr.DataArray(column.reshape(points.shape), points.coords, points.dims, name, attributes)

    if values.ndim == 1:
        return variable(values, next(iter(names), None))
    if is_dataset(rows) and names:
        return xr.Dataset({name: variable(column, name) for name, column in zip(names, values.T, strict=True)})
    several = xr.DataArray(values.reshape(*points.shape, -1), points.coords, (*points.dims, OUTPUT))
    return several.assign_coords({OUTPUT: list(names)}) if names else several
