"""Nested dictionaries as HDF5 groups."""

from collections.abc import Collection, Mapping
from typing import Any

import h5py
import numpy as np

from hpcgcnn.io.scales import SCALE_ATTRIBUTES, is_bare_axis

Tree = Mapping[str, Any]


class _StoredTree(dict[str, Any]):
    def __missing__(self, name: str) -> Any:
        raise ValueError(f"it lacks {name}")


def write_tree(group: h5py.Group, tree: Tree) -> None:
    """Arrays become datasets, dictionaries groups, and numbers, text and lists of them attributes. None is left out.

    A key such as "x:units" is an attribute of the dataset x.
    """
    for name, value in sorted(tree.items(), key=lambda item: ":" in item[0]):
        dataset, _, attribute = name.rpartition(":")
        if isinstance(value, Mapping):
            write_tree(group.require_group(name), value)
        elif isinstance(value, np.ndarray) and not dataset:
            if value.dtype.kind == "U":
                value = value.astype(h5py.string_dtype())
            group[name] = value.astype(np.uint8) if value.dtype == bool else value
        elif value is not None and (owner := group.get(dataset or ".")) is not None:
            # netCDF has no booleans.
            owner.attrs[attribute] = int(value) if isinstance(value, bool | np.bool_) else value


def read_tree(group: h5py.Group) -> dict[str, Any]:
    tree = _StoredTree(_attributes(group))
    for name, member in group.items():
        if isinstance(member, h5py.Group):
            tree[name] = read_tree(member)
        elif not is_bare_axis(member):
            tree[name] = read_array(member)
            tree.update(_attributes(member, f"{name}:"))
    return tree


def read_array(dataset: h5py.Dataset) -> np.ndarray:
    return np.array(dataset.asstr()[()].tolist(), str) if dataset.dtype == object else dataset[...]


def _attributes(member: h5py.Group | h5py.Dataset, prefix: str = "") -> dict[str, Any]:
    names = [name for name in member.attrs if name not in SCALE_ATTRIBUTES]
    return {prefix + name: np.asarray(member.attrs[name]).tolist() for name in names}


def read_groups(file: h5py.File, leave: Collection[str] = ()) -> dict[str, Any]:
    """Each group at the root, as a tree."""
    return {
        name: read_tree(member) for name, member in file.items() if isinstance(member, h5py.Group) and name not in leave
    }
