"""Dimension scales, by which xarray and netCDF name a dataset's axes."""

from collections.abc import Mapping

import h5py
import numpy as np

MOST_COORDINATES = 2**22
# netCDF's own marker for an axis that has a name and a length but no values.
BARE_AXIS = "This is a netCDF dimension but not a netCDF variable."


def label_axes(dataset: h5py.Dataset, axes: Mapping[str, range | np.ndarray]) -> None:
    """Name each axis, in order, and give it coordinates beside the dataset. Axes of one name share them."""
    group = dataset.parent
    for dimension, (name, values) in zip(dataset.dims, axes.items(), strict=True):
        if name not in group and len(values) > MOST_COORDINATES:
            group.create_dataset(name, (len(values),), np.int64).make_scale(f"{BARE_AXIS}{len(values):10}")
        elif name not in group:
            coordinates = np.arange(values.start, values.stop, values.step) if isinstance(values, range) else values
            group[name] = coordinates.astype(h5py.string_dtype()) if coordinates.dtype.kind == "U" else coordinates
            group[name].make_scale(name)
        dimension.attach_scale(group[name])
        dimension.label = name
