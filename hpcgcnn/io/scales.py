"""Dimension scales, by which xarray and netCDF name a dataset's axes."""

from collections.abc import Mapping

import h5py
import numpy as np

from hpcgcnn.io.dimensions import axes_at

MOST_COORDINATES = 2**22
# netCDF's own marker for an axis that has a name and a length but no values.
BARE_AXIS = "This is a netCDF dimension but not a netCDF variable."
SCALE_ATTRIBUTES = ("CLASS", "NAME", "REFERENCE_LIST", "DIMENSION_LIST", "DIMENSION_LABELS")  # HDF5's own
AXES = "axes"  # the attribute by which a dataset names its own dimensions


def is_bare_axis(dataset: h5py.Dataset) -> bool:
    return bytes(dataset.attrs.get("NAME", b"")).startswith(BARE_AXIS.encode())


def label_axes(dataset: h5py.Dataset, axes: Mapping[str, range | np.ndarray]) -> None:
    """Name each axis, in order, and give it coordinates beside the dataset. Axes of one name share them."""
    group = dataset.parent
    for dimension, (name, values) in zip(dataset.dims, axes.items(), strict=True):
        if name not in group and len(values) <= MOST_COORDINATES:
            coordinates = np.arange(values.start, values.stop, values.step) if isinstance(values, range) else values
            group[name] = coordinates.astype(h5py.string_dtype()) if coordinates.dtype.kind == "U" else coordinates
        dimension.label = name


def axes_of(dataset: h5py.Dataset) -> list[str]:
    """The names that a dataset's dimensions should have, also in a file that was written without them."""
    own = dataset.name.rpartition("/")[2]
    for names in (dataset.attrs.get(AXES, "").split(), [each.label for each in dataset.dims], axes_at(dataset.name)):
        if len(names) >= dataset.ndim and all(names):
            return names[: dataset.ndim]
    return [own] if dataset.ndim == 1 else [f"{own}_{axis}" for axis in range(dataset.ndim)]


def name_dimensions(group: h5py.Group, inherited: Mapping[str, h5py.Dataset] | None = None) -> None:
    """Give every axis of every dataset, here and below, a scale: its coordinate, or else netCDF's marker."""
    inherited, scales = inherited or {}, dict[str, h5py.Dataset]()
    members = dict(group.items())
    axes = {name: axes_of(member) for name, member in members.items() if isinstance(member, h5py.Dataset)}
    for name in (name for name, names in axes.items() if names == [name]):
        scales[name] = _coordinate(members[name], inherited.get(name))
    for name, names in axes.items():
        if members[name].is_scale:
            continue
        for dimension, axis, size in zip(members[name].dims, names, members[name].shape, strict=True):
            scale = _scale(group, axis, name, size, scales, inherited)
            dimension.attach_scale(scale)
            dimension.label = _name(scale)
    for member in members.values():
        if isinstance(member, h5py.Group):
            name_dimensions(member, {**inherited, **{_name(scale): scale for scale in scales.values()}})


def _name(member: h5py.Dataset | h5py.Group) -> str:
    return str(member.name.rpartition("/")[2])


def _coordinate(dataset: h5py.Dataset, above: h5py.Dataset | None) -> h5py.Dataset:
    """xarray cannot open a tree in which a group gives other values to a dimension of its parent. There, a copy under
    the group's name is the scale."""
    if above is not None and not (
        len(above) == len(dataset) if is_bare_axis(above) else np.array_equal(above, dataset)
    ):
        described = {key: dataset.attrs[key] for key in dataset.attrs if key not in SCALE_ATTRIBUTES}
        for key in set(dataset.attrs) - set(described):
            del dataset.attrs[key]
        dataset.parent.attrs["coordinates"] = f"{dataset.parent.attrs.get('coordinates', '')} {_name(dataset)}".strip()
        dataset = dataset.parent.create_dataset(f"{_name(dataset.parent)}_{_name(dataset)}", data=dataset)
        dataset.attrs.update(described)
    dataset.make_scale(_name(dataset))
    return dataset


def _scale(
    group: h5py.Group,
    axis: str,
    user: str,
    size: int,
    scales: dict[str, h5py.Dataset],
    inherited: Mapping[str, h5py.Dataset],
) -> h5py.Dataset:
    """The scale called `axis`; or, if that name has another length here or above, one with a longer name."""
    for name in (axis, f"{_name(group) or user}_{axis}", f"{user}_{axis}_{size}"):
        if name not in group and (name not in inherited or len(inherited[name]) == size):
            scales[name] = group.create_dataset(name, (size,), np.int64)
            scales[name].make_scale(f"{BARE_AXIS}{size:10}")
        if name in scales and len(scales[name]) == size:
            break
    return scales[name]
