"""What a table's column measures, and in which units."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import h5py
import numpy as np

from hpcgcnn.io.trees import Tree, read_tree

INPUT, TARGET = "input", "target"
# Without a space, round brackets are as often a part of the name: CO(GT), f(x).
NAME_AND_UNITS = re.compile(r"(.*\S)\s*\[([^][]*[^][\d][^][]*)\]|(.*\S)\s+\(([^()]+)\)")
LONGEST_HEADING = 200


@dataclass(frozen=True)
class Quantity:
    name: str  # as in the file
    long_name: str  # without its units
    units: str = ""

    @classmethod
    def of(cls, name: str, units: str = "") -> Self:
        """From a heading such as "T [K]"; `units` are those that the file gives apart from it."""
        parts = None if units or len(name) > LONGEST_HEADING else NAME_AND_UNITS.fullmatch(name)
        long_name, units = filter(None, parts.groups()) if parts else (name, units)
        # xarray takes such units for a calendar's, and will not open a file where they are not.
        return cls(name, f"{long_name} ({units})") if "since" in units else cls(name, long_name, units)

    def attributes(self, *datasets: str) -> Tree:
        """The CF attributes of these datasets, for a tree that holds them."""
        described = {"long_name": self.long_name, "units": self.units}
        return {f"{dataset}:{key}": text for dataset in datasets for key, text in described.items() if text}


def columns_tree(quantities: Sequence[Quantity], targets: slice) -> Tree:
    """The group /columns."""
    roles = np.full(len(quantities), INPUT, f"U{len(TARGET)}")
    roles[targets] = TARGET
    return {part: np.array([vars(each)[part] for each in quantities]) for part in vars(quantities[0])} | {"role": roles}


def stored_columns(file: h5py.File) -> list[Quantity]:
    """Those of /columns, which an older result lacks."""
    if "columns" not in file:
        return []
    tree = read_tree(file["columns"])
    return list(map(Quantity, *(tree[part].tolist() for part in Quantity.__annotations__)))
