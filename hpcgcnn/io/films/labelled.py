"""Arrays in memory as sources. Those of xarray and pandas bring their labels."""

from dataclasses import replace
from typing import Any

import numpy as np

from hpcgcnn.errors import InputError
from hpcgcnn.io.arrays import DESCRIPTIONS, LIMITS, NUMERIC_KINDS, StoredArray, cf_attributes
from hpcgcnn.io.dates import counted
from hpcgcnn.io.films.sources import Source
from hpcgcnn.io.objects import is_dataframe, is_dataset, is_xarray
from hpcgcnn.io.variables import plausible_names


def source_of(array: Any, name: str) -> Source:
    """A Dataset's variables are channels. A DataFrame is a 2-D array, whose index and columns are coordinates."""
    if is_dataframe(array):
        vectors = {"index": _vector(array.index, {}), "columns": _vector(array.columns, {})}
        try:
            values = array.to_numpy(float, na_value=np.nan)
        except (ValueError, TypeError) as error:
            raise InputError(f"{name} must hold only numbers, with its times as the index: {error}") from None
        channels = {"": replace(StoredArray.of(values, name), labels=("index", "columns"))}
    elif is_xarray(array):
        vectors = {str(label): _vector(own, own.attrs) for label, own in array.coords.items() if own.ndim <= 1}
        channels = _variables(array, name) if is_dataset(array) else {"": _lazy(array, name)}
    else:
        return Source({"": StoredArray.of(array, name)}, {})
    return Source(channels, {label: vector for label, vector in vectors.items() if vector})


def _lazy(array: Any, name: str) -> StoredArray:
    """Only the parts that are read are loaded, so that an xarray may stand for a file larger than memory."""
    if array.dtype.kind not in NUMERIC_KINDS:
        raise InputError(f"{name} holds {array.dtype}, not numbers")
    named = (
        {"long_name": array.name}
        if array.name and "units" in array.attrs and "standard_name" not in array.attrs
        else {}
    )
    labels, attributes = tuple(map(str, array.dims)), cf_attributes(named | array.attrs)
    attributes = {key: attributes[key] for key in attributes.keys() - LIMITS}  # xarray unpacks values, but not these
    return StoredArray(name, array.shape, array.dtype, lambda box: array.variable[box].values, labels, attributes)


def _variables(dataset: Any, name: str) -> dict[str, StoredArray]:
    numeric = {str(key): array for key, array in dataset.data_vars.items() if array.dtype.kind in NUMERIC_KINDS}
    keys = plausible_names({key: _lazy(array, key) for key, array in numeric.items()})
    if not keys or any(set(numeric[key].dims) != set(numeric[keys[0]].dims) for key in keys):
        raise InputError(f"{name} must hold variables of numbers with the same dimensions, not {keys}")
    return {key: _lazy(numeric[key].transpose(*numeric[keys[0]].dims), f"{key} in {name}") for key in keys}


def _vector(labels: Any, attributes: dict[str, Any]) -> StoredArray | None:
    index = getattr(labels, "indexes", {}).get(labels.name, labels)
    if hasattr(index, "to_timestamp"):
        index = index.to_timestamp()
    values = np.ravel(index.tz_convert(None) if getattr(index, "tz", None) else index)
    attributes = cf_attributes({key: attributes[key] for key in DESCRIPTIONS if key in attributes})
    if len(values) and (values.dtype.kind in "mM" or hasattr(values[0], "calendar")):
        values, counting = counted(values)
        attributes |= counting
    is_numeric = values.size and values.dtype.kind in "iuf"
    return replace(StoredArray.of(values, str(labels.name)), attributes=attributes) if is_numeric else None
