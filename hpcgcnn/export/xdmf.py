"""An XDMF file, by which ParaView reads a simulation's frames where they are."""

import os
from collections.abc import Iterable
from pathlib import Path
from typing import BinaryIO
from xml.etree.ElementTree import Element, SubElement, indent, tostring

import h5py

from hpcgcnn.errors import InputError
from hpcgcnn.export.geometry import Axis, Geometry

READER = 'In ParaView, choose "XDMF Reader". The Xdmf3 readers cannot take one frame out of a dataset.'
OPENING = b"""<?xml version="1.0" encoding="utf-8"?>
<Xdmf Version="2.0">
<Domain>
<Grid Name="frames" GridType="Collection" CollectionType="Temporal">
"""
CLOSING = b"</Grid>\n</Domain>\n</Xdmf>\n"


def _words(numbers: Iterable[float]) -> str:
    return " ".join(map(str, numbers))


def _frame(frames: h5py.Dataset, geometry: Geometry, source: str, index: int) -> Element:
    """Every lattice is given as a 3-D image, with a value at each point."""
    cells, kind = _words(geometry.shape_in_3d), {"NumberType": "Float", "Precision": str(frames.dtype.itemsize)}
    axes = (Axis(1, 0.0, 1.0),) * (3 - len(geometry.space)) + geometry.space
    grid = Element("Grid", Name=f"frame {index}", GridType="Uniform")
    time = frames.file["time"][index] if "time" in frames.file else index * geometry.time.step
    SubElement(grid, "Time", Value=str(time))
    SubElement(grid, "Topology", TopologyType="3DCoRectMesh", Dimensions=cells)
    placing = SubElement(grid, "Geometry", GeometryType="ORIGIN_DXDYDZ")
    for numbers in ([axis.start for axis in axes], [axis.step for axis in axes]):
        SubElement(placing, "DataItem", kind, Precision="8", Format="XML", Dimensions="3").text = _words(numbers)
    leading = frames.ndim - len(geometry.space)
    for channel, name in enumerate(geometry.printable_channels):
        attribute = SubElement(grid, "Attribute", Name=name, AttributeType="Scalar", Center="Node")
        slab = SubElement(attribute, "DataItem", kind, ItemType="HyperSlab", Dimensions=cells)
        start = [index, channel][:leading] + [0] * len(geometry.space)
        selection = _words([*start, *[1] * frames.ndim, *[1] * leading, *frames.shape[leading:]])
        SubElement(slab, "DataItem", NumberType="Int", Format="XML", Dimensions=f"3 {frames.ndim}").text = selection
        SubElement(slab, "DataItem", kind, Format="HDF", Dimensions=_words(frames.shape)).text = source
    indent(grid)
    return grid


def write_xdmf(file: BinaryIO, frames: h5py.Dataset, folder: Path) -> None:
    """It names the result by its path from `folder`, so that the two can be moved together."""
    if frames.compression == "lzf":
        raise InputError("ParaView cannot read frames that are compressed with lzf. Use output.compression=gzip")
    path = os.path.relpath(Path(frames.file.filename).resolve(), folder.resolve())
    if ":" in path or not path.isprintable():
        raise InputError(f"XDMF cannot name {path!r}: rename it, without colons or control characters")
    geometry, source = Geometry.of(frames), f"./{path}:{frames.name}"
    file.write(OPENING)
    file.writelines(tostring(_frame(frames, geometry, source, index), "utf-8") + b"\n" for index in range(len(frames)))
    file.write(CLOSING)
