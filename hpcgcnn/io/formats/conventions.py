"""What attributes declare of an array's values, by the CF conventions; and xarray's variables as arrays."""

import re
import warnings
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np

from hpcgcnn.io.arrays import NUMERIC_KINDS, StoredArray, text_of
from hpcgcnn.io.axes import cf_letter
from hpcgcnn.io.dates import counted

UNWRITTEN = "unwritten"  # what the library leaves in cells, where no attribute declares it
FILLS, PACKING = ("_FillValue", "missing_value", UNWRITTEN), {"scale_factor": 1.0, "add_offset": 0.0}
LIMITS = ("valid_range", "valid_min", "valid_max")
NUMBERS = (*FILLS, *PACKING, *LIMITS)
REFERENCES = ("coordinates", "bounds", "climatology", "ancillary_variables", "cell_measures", "grid_mapping")
TEXTS = ("units", "long_name", "standard_name", "calendar", "axis", "positive", "flag_meanings", "note", *REFERENCES)
# Attributes in a program's own words, by the setting that must say what they mean.
PRIVATE = {
    "data.missing": re.compile(
        r"^(?!GRIB_).*((no_?data|^missing|^undef)|(no_?data|missing|fill|bad)_?(val|value|data))$", re.IGNORECASE
    ),
    "data.scale": re.compile(r"calibration_?f|^(data_?)?(gain|slope|scale|scal(e|ing)_?factor)$", re.IGNORECASE),
}


def decoded(array: StoredArray, declared: Mapping[str, Any], nearby: Mapping[str, Any] | None = None) -> StoredArray:
    """With the values that its attributes declare. `nearby` are those of the file, which may describe it too."""
    attributes: dict[str, Any] = {key: text_of(declared[key]) for key in TEXTS if key in declared}
    if "channel_units" in declared:
        attributes["channel_units"] = list(map(text_of, declared["channel_units"]))
    numbers = {}
    for key in (key for key in NUMBERS if key in declared):
        with suppress(ValueError, TypeError):  # such as missing_value = "none"
            given = np.ravel(declared[key])
            if np.isfinite(given.astype(float)).any():
                numbers[key] = given if given.dtype.kind in "iuf" else given.astype(float)
    if len(array.shape) < 2 and cf_letter(attributes):  # a coordinate often leaves its own range
        numbers = {key: numbers[key] for key in numbers.keys() - LIMITS}
    attributes["packed"] = not numbers.keys().isdisjoint(PACKING)
    may_be_coded = {
        "data.missing": not any(key in declared for key in FILLS[:2]),
        "data.scale": not attributes["packed"],
    }
    may_be_coded["data.scale"] &= array.dtype.kind in "iu"
    attributes["private"] = {
        setting: f"{key} = {text_of(value)}"
        for key, value in {**(nearby or {}), **declared}.items()
        for setting, words in PRIVATE.items()
        if key not in NUMBERS and may_be_coded[setting] and words.search(key) and re.search(r"\d", text_of(value))
    }
    is_unsigned = text_of(declared.get("_Unsigned", "")).lower() == "true" and array.dtype.kind == "i"
    if is_unsigned or (numbers and array.dtype.kind != "c"):
        array = array.mapped(lambda stored: _unpacked(stored, numbers, is_unsigned))
    return replace(array, attributes=attributes)


@np.errstate(invalid="ignore", over="ignore")
def _unpacked(stored: np.ndarray, numbers: dict[str, np.ndarray], is_unsigned: bool) -> np.ndarray:
    """xarray masks and scales. It knows no valid range, and would round to the type of the attributes."""
    import xarray

    def as_stored(given: np.ndarray) -> np.ndarray:
        return given.astype(stored.dtype) if is_unsigned or stored.dtype.kind == "f" else given

    stored = stored.view(stored.dtype.str.replace("i", "u")) if is_unsigned else stored
    coding: dict[str, Any] = {key: np.float64(numbers.get(key, [unit])[0]) for key, unit in PACKING.items()}
    if fills := [float(fill) for key in FILLS if key in numbers for fill in as_stored(numbers[key])]:
        coding["missing_value"] = np.array(fills)
    with warnings.catch_warnings(action="ignore"):  # of several fill values
        dataset = xarray.decode_cf(xarray.Dataset({"values": ("cell", stored.astype(float).ravel(), coding)}))
        values = dataset["values"].values.reshape(stored.shape)
    for key in numbers.keys() & LIMITS:
        # Limits are packed like the values, but many files give them unpacked, and so in floating point.
        is_unpacked = numbers[key].dtype.kind == "f" and stored.dtype.kind != "f"
        compared, limits = (values, numbers[key]) if is_unpacked else (stored, as_stored(numbers[key]))
        low, high = -np.inf if key == "valid_max" else limits[0], np.inf if key == "valid_min" else limits[-1]
        values = np.where((compared < low) | (compared > high), np.nan, values)
    return values


def arrays_of(dataset: Any, where: str, is_file: bool = False) -> dict[str, StoredArray]:
    """The variables of an xarray Dataset. Only the parts that are read are loaded."""
    vectors = {name: each for name, each in dataset.variables.items() if each.ndim == 1}
    ticks = {
        each.dims[0]: list(map(text_of, each.values))
        for name, each in vectors.items()
        if name.lower() in (each.dims[0], "times") and each.size and isinstance(each.values[0], str | bytes)
    }
    found = {}
    for key, variable in dataset.variables.items():
        name, labels, declared = f"{key} in {where}", tuple(map(str, variable.dims)), dict(variable.attrs)
        if variable.dtype.kind in NUMERIC_KINDS:
            array = StoredArray(name, variable.shape, variable.dtype, lambda box, own=variable: own[box].values, labels)  # type: ignore[misc]
        elif variable.ndim < 2 and variable.size and (counts := counted(dataset.indexes.get(key, variable.values))):
            array, declared = StoredArray.of(counts[0].reshape(variable.shape), name, labels=labels), counts[1]
        else:
            continue
        if not is_file:  # xarray has unpacked its values, but not these
            declared = {key: value for key, value in declared.items() if key not in LIMITS}
        found[str(key)] = replace(decoded(array, declared, dataset.attrs), ticks=ticks)
    return found
