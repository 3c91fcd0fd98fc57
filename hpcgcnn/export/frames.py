"""A simulation's frames as .npy, TIFF or GIF. Only a slab is in memory at a time."""

import math
from collections.abc import Iterator
from typing import Any, BinaryIO

import h5py
import numpy as np

from hpcgcnn.boxes import slabs, whole
from hpcgcnn.export.geometry import Geometry
from hpcgcnn.figures.values import before_blow_up
from hpcgcnn.io.failures import reading
from hpcgcnn.io.scales import axes_of

CLASSIC_TIFF_BYTES = 2**32 - 2**25
PAGE_BYTES = 256  # that a TIFF takes for each page beside its pixels, at most
GIF_SIDE = 1024  # pixels, at most
STRIP_HEIGHT = 32  # of a 1-D frame in a GIF
DOUBLE_TIFF = "ImageJ reads float64 only through Bio-Formats, which Fiji has. --precision float32 needs no plug-in."
# A TIFF gets a step only with a unit that it knows: readers would take any other for micrometres or seconds.
LENGTHS = {unit: unit for unit in ("km", "m", "cm", "mm", "nm")}
LENGTHS |= dict.fromkeys(("\N{MICRO SIGN}m", "um", "micron", "microns"), "\N{MICRO SIGN}m")
TIMES = {unit: unit for unit in ("ms", "s", "min", "h", "d")}
TIMES |= {"sec": "s", "seconds": "s", "minutes": "min", "hours": "h", "days": "d"}


def _read(frames: h5py.Dataset, index: tuple[Any, ...]) -> np.ndarray:
    """Damage is reported as the result's, although another file is being written."""
    with reading(frames.file.filename):
        return frames[index]


def _stream(file: BinaryIO, frames: h5py.Dataset, dtype: np.dtype, channel_after_z: bool = False) -> None:
    order = [0, 2, 1, 3, 4] if channel_after_z else list(range(frames.ndim))  # which is its own inverse
    for slab in slabs(whole([frames.shape[axis] for axis in order])):
        values = _read(frames, tuple(slab[axis] for axis in order))
        file.write(np.ascontiguousarray(values.transpose(order), dtype).data)


def write_npy(file: BinaryIO, frames: h5py.Dataset, dtype: np.dtype) -> None:
    np.lib.format.write_array_header_1_0(file, {"descr": dtype.str, "fortran_order": False, "shape": frames.shape})
    _stream(file, frames, dtype)


def _ome_metadata(geometry: Geometry) -> dict[str, Any]:
    metadata: dict[str, Any] = {"Channel": {"Name": geometry.printable_channels}}
    for letter, axis in zip("XYZ", reversed(geometry.space), strict=False):
        if axis.units in LENGTHS:
            metadata |= {f"PhysicalSize{letter}": abs(axis.step), f"PhysicalSize{letter}Unit": LENGTHS[axis.units]}
    if geometry.time.units in TIMES:
        metadata |= {"TimeIncrement": geometry.time.step, "TimeIncrementUnit": TIMES[geometry.time.units]}
    return metadata


def _imagej_metadata(geometry: Geometry) -> dict[str, Any]:
    metadata: dict[str, Any] = {"spacing": abs(geometry.space[0].step)} if len(geometry.space) == 3 else {}
    if unit := LENGTHS.get(geometry.space[-1].units):
        metadata["unit"] = unit.replace("\N{MICRO SIGN}", "u")  # the description is ASCII
    if geometry.time.units in TIMES:
        metadata |= {"finterval": geometry.time.step, "tunit": TIMES[geometry.time.units]}
    return metadata


def write_tiff(file: BinaryIO, frames: h5py.Dataset, dtype: np.dtype, as_ome: bool) -> None:
    """An ImageJ hyperstack where that can hold the frames, and else OME-TIFF. A 1-D frame is a page of one row."""
    import tifffile

    geometry = Geometry.of(frames)
    depth, *page = geometry.shape_in_3d
    pages = len(frames) * len(geometry.channels) * depth
    is_big = pages * (math.prod(page) * dtype.itemsize + PAGE_BYTES) > CLASSIC_TIFF_BYTES
    as_ome = as_ome or is_big or dtype != np.float32
    sizes = {"T": len(frames), "C": len(geometry.channels), "Z": depth, "Y": page[0], "X": page[1]}
    axes = "TCZYX" if as_ome else "TZCYX"
    metadata = {"axes": axes, **(_ome_metadata if as_ome else _imagej_metadata)(geometry)}
    cells_in_a_unit = [1 / abs(axis.step) for axis in geometry.space[::-1]]
    options: dict[str, Any] = {"metadata": metadata, "resolution": None if as_ome else (cells_in_a_unit * 2)[:2]}
    with tifffile.TiffWriter(file, bigtiff=is_big, ome=as_ome, imagej=not as_ome) as tiff:
        shape = [sizes[axis] for axis in axes]
        place = tiff.write(shape=shape, dtype=dtype, photometric="minisblack", returnoffset=True, **options)
    assert place is not None
    file.seek(place[0])
    _stream(file, frames, dtype, channel_after_z=not as_ome and frames.ndim == 5)


def _pictures(frames: h5py.Dataset, geometry: Geometry) -> Iterator[np.ndarray]:
    """Each frame as (channel, row, column), thinned to fit. Of a 3-D frame, its middle plane."""
    channels, shape = len(geometry.channels), [axis.size for axis in geometry.space]
    stride = max(math.ceil(size / max(GIF_SIDE // n, 1)) for size, n in zip(shape[::-1], (channels, 1), strict=False))
    plane = [size // 2 for size in shape[:-2]] + [slice(None, None, stride)] * len(shape[-2:])
    rows = frames.file.get(f"{axes_of(frames)[-2]}_position")  # as in figures, north is up
    rises = rows is not None and rows[-1] > rows[0] and rows.attrs.get("positive") != "down"
    for time in range(len(frames)):
        values = _read(frames, (time, ..., *plane))
        picture = values.reshape(channels, -1, values.shape[-1])[:, :: -1 if rises else 1]
        yield picture if len(shape) > 1 else picture.repeat(STRIP_HEIGHT, axis=1)


def write_animation(file: BinaryIO, frames: h5py.Dataset) -> None:
    """The channels side by side, each on its own scale, which is that of all its frames."""
    from hpcgcnn.figures.animation import coloured, write_gif

    geometry = Geometry.of(frames)
    low, high = np.full((2, len(geometry.channels), 1, 1), [[[[np.inf]]], [[[-np.inf]]]])
    pictures = _pictures(frames, geometry)
    for picture in before_blow_up(pictures) if "diverged_at_step" in frames.file.attrs else pictures:
        low = np.minimum(low, picture.min((1, 2), keepdims=True, initial=np.inf, where=np.isfinite(picture)))
        high = np.maximum(high, picture.max((1, 2), keepdims=True, initial=-np.inf, where=np.isfinite(picture)))
    halves = np.where(high > low, high / 2 - low / 2, 1.0)
    shares = ((picture / 2 - low / 2) / halves for picture in _pictures(frames, geometry))
    write_gif(file, (coloured(np.hstack(list(each)), 0, 1) for each in shares))
