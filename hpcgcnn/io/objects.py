"""What kind of object a user has passed, found without importing pandas or xarray."""

from typing import Any


def is_pandas(value: Any) -> bool:
    return hasattr(value, "iloc")


def is_dataframe(value: Any) -> bool:
    return is_pandas(value) and value.ndim == 2


def is_xarray(value: Any) -> bool:
    return hasattr(value, "dims") and hasattr(value, "coords")


def is_dataset(value: Any) -> bool:
    return hasattr(value, "data_vars")


def is_array(value: Any) -> bool:
    return hasattr(value, "shape") or is_dataset(value)
