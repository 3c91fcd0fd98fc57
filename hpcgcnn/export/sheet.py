"""Arrays that share dimensions, as a table with a row for each combination of them. It is written a slab at a time."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import BinaryIO, Self

import h5py
import numpy as np

from hpcgcnn.boxes import extent, slabs, whole
from hpcgcnn.io.scales import axes_of, is_bare_axis
from hpcgcnn.io.spreadsheet import cells, write_csv, write_lines

CELLS_AT_ONCE = 2**18


@dataclass(frozen=True, eq=False)
class Column:
    heading: str
    values: h5py.Dataset | np.ndarray | range
    axes: tuple[str | int, ...]  # for each axis of the values: the table's dimension, or the one index that is taken

    @classmethod
    def of(cls, dataset: h5py.Dataset, heading: str = "", axes: str = "") -> Self:
        """`axes` renames the dataset's own."""
        names = axes.split() or axes_of(dataset)
        return cls(heading or dataset.name.rpartition("/")[2], dataset, tuple(names))

    @classmethod
    def along(cls, dimension: str, values: h5py.Dataset | np.ndarray | range) -> Self:
        return cls(dimension, values, (dimension,))

    def spread(self, headings: Sequence[str]) -> list["Column"]:
        """A column for each index along the last axis."""
        return [Column(heading, self.values, (*self.axes[:-1], k)) for k, heading in enumerate(headings)]

    @property
    def sizes(self) -> dict[str, int]:
        shape = (len(self.values),) if isinstance(self.values, range) else self.values.shape
        return {axis: size for axis, size in zip(self.axes, shape, strict=True) if isinstance(axis, str)}

    def within(self, box: dict[str, slice]) -> np.ndarray:
        """With the box's dimensions, of which those that it lacks have length 1."""
        index = tuple(box[axis] if isinstance(axis, str) else axis for axis in self.axes)
        if isinstance(self.values, range):
            values = np.array(self.values[index[0]])
        else:
            is_stored_text = isinstance(self.values, h5py.Dataset) and self.values.dtype == object
            values = (self.values.asstr() if is_stored_text else self.values)[index]  # type: ignore[union-attr]
        own = list(self.sizes)
        ordered = values.transpose([own.index(name) for name in box if name in own])
        return np.expand_dims(ordered, [k for k, name in enumerate(box) if name not in own])


Sheet = Sequence[Column]  # its dimensions are in the order in which its columns first have them


def columns_in(group: h5py.Group, *dimensions: str) -> list[Column]:
    """The datasets that have exactly these dimensions."""
    datasets = (each for each in group.values() if isinstance(each, h5py.Dataset) and not is_bare_axis(each))
    return [column for column in map(Column.of, datasets) if column.axes == dimensions]


def write_sheet(file: BinaryIO, sheet: Sheet) -> None:
    sizes = {name: size for column in sheet for name, size in column.sizes.items()}
    write_csv(file, [[column.heading for column in sheet]])
    for slab in slabs(whole(list(sizes.values())), max(CELLS_AT_ONCE // len(sheet), 1)):
        box = dict(zip(sizes, slab, strict=True))
        written = (np.broadcast_to(cells(column.within(box)), extent(slab)).ravel().tolist() for column in sheet)
        write_lines(file, zip(*written, strict=True))
