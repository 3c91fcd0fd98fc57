"""TIFF, as tifffile's series: plain pages, or with what ImageJ, OME or GeoTIFF declares of them."""

import logging
import math
import re
import warnings
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import numpy as np
import tifffile

from hpcgcnn.io.arrays import StoredArray
from hpcgcnn.io.axes import COLOUR
from hpcgcnn.io.formats.access import TRUNCATED, Decode, Layout, framewise
from hpcgcnn.io.formats.conventions import decoded
from hpcgcnn.io.labels import Coordinate

LABELS = {"T": "time", "C": "channel", "Z": "z", "Y": "y", "X": "x", "S": "channel", "R": "position"}
MOST_STAINS = 4  # more "channels" than this, in a stack with no time, are frames that were saved under that name
OME_STEPS = {"t": "TimeIncrement", "z": "PhysicalSizeZ", "y": "PhysicalSizeY", "x": "PhysicalSizeX"}
ALPHA = {tifffile.EXTRASAMPLE.ASSOCALPHA, tifffile.EXTRASAMPLE.UNASSALPHA}
CENTIMETRE = 3  # as a ResolutionUnit. Inches are nearly always a printer's default, not a measurement
GEO_UNITS = {1: ("m", "m"), 2: ("degrees_east", "degrees_north")}  # by GTModelTypeGeoKey


@contextmanager
def _strictly() -> Iterator[None]:
    """The library logs damage and goes on, with zeros for what it lacks."""
    errors = []

    def note(record: logging.LogRecord) -> bool:
        if record.levelno >= logging.ERROR or "invalid offset" in record.getMessage():
            errors.append(record.getMessage().rpartition("> ")[2])
        return False

    logger = logging.getLogger("tifffile")
    logger.addFilter(note)
    try:
        with warnings.catch_warnings(action="ignore"):  # that it opens the other files of a set again
            yield
    finally:
        logger.removeFilter(note)
    if errors:
        raise ValueError(f"{TRUNCATED} or damaged ({errors[0]})")


def _ome(file: tifffile.TiffFile, tag: str) -> list[ElementTree.Element]:
    return ElementTree.fromstring(str(file.ome_metadata)).findall(f".//{{*}}{tag}") if file.is_ome else []


def _series(file: tifffile.TiffFile, path: Path) -> tuple[list[Any], frozenset[Path]]:
    """And the files that hold them. Frames that were appended one by one are a series each, and belong together."""
    names = {each.get("FileName", "") for each in _ome(file, "UUID")}
    files = frozenset(path.parent / name for name in names if len(names) > 1)
    if strays := [each for each in files if each.parent != path.parent or not each.is_file()]:
        raise ValueError(f"it is one of a set of files, and {strays[0].name} is not beside it")
    planes = [math.prod(int(each.get(f"Size{axis}", 1)) for axis in "TZC") for each in _ome(file, "Pixels")]
    planes += [int(each.get(key, 0)) for each in _ome(file, "TiffData") for key in ("PlaneCount", "NumPlanes")]
    if max(planes, default=0) > sum(each.stat().st_size for each in files or [path]):  # the library would list them
        raise ValueError(f"it is too small for the {max(planes)} planes that it declares")
    if not (found := list(file.series)):
        raise ValueError(TRUNCATED)
    if len(found) > 1 and not file.is_ome and all(len(each) == 1 and each.shape == found[0].shape for each in found):
        first, pages = found[0], [each.pages[0] for each in found]
        found = [tifffile.TiffPageSeries(pages, (len(found), *first.shape), first.dtype, f"I{first.axes}")]
    return found, files


def arrays_in(path: Path) -> dict[str, StoredArray]:
    found = {}
    with _strictly(), tifffile.TiffFile(path) as file:
        everything, files = _series(file, path)
        for index, series in enumerate(everything):
            key = f"series{index}" * (len(everything) > 1)
            array = _array(path, index, series, f"{key} in {path}" if key else str(path))
            array = replace(array, files=files, coordinates=_coordinates(file, index, series.keyframe))
            found[key] = decoded(array, _declared(file, series.keyframe))
    return found


def _array(path: Path, index: int, series: Any, name: str) -> StoredArray:
    shape, page, dtype = tuple(series.shape), series.keyframe, np.dtype(series.dtype)
    if not series.is_multifile and series.dataoffset is not None:
        dtype = dtype.newbyteorder(page.parent.byteorder)
        fetch = Layout(shape, dtype).mapped(Path(page.parent.filehandle.path), series.dataoffset)
    else:
        for each in series:
            if each is None or max(np.add(each.dataoffsets, each.databytecounts)) > each.parent.filehandle.size:
                raise ValueError(f"{TRUNCATED}: some of its pages are missing")
        outer = next((n for n in range(len(shape)) if math.prod(shape[n:]) == page.size), 0)
        if math.prod(shape[:outer]) != len(series):
            raise ValueError(f"it declares the shape {shape}, but has {len(series)} pages of {page.shape}")

        def open_it(closing: ExitStack) -> Decode:
            with _strictly():
                pages = _series(closing.enter_context(tifffile.TiffFile(path)), path)[0][index]
            return _strictly()(lambda number: pages[number].asarray(maxworkers=1).reshape(shape[outer:]))

        fetch = framewise(open_it, shape[:outer], shape[outer:], dtype)
    is_colour = page.photometric in (tifffile.PHOTOMETRIC.RGB, tifffile.PHOTOMETRIC.YCBCR)
    has_alpha = bool(ALPHA.intersection(page.extrasamples[-1:]))
    sizes = [size - (has_alpha and letter == "S") for letter, size in zip(series.axes, shape, strict=True)]
    array, axes = StoredArray(name, tuple(sizes), dtype, fetch), series.axes
    for axis in reversed(range(len(axes))):
        if sizes[axis] == 1 and axes[axis] not in "YX":
            array, axes = array.without(axis), axes[:axis] + axes[axis + 1 :]
    array = replace(array, labels=_labels(axes, array.shape, is_colour))
    return array.oriented(page.tags.valueof("Orientation", 1)) if "X" in axes and "Y" in axes else array


def _labels(axes: str, shape: tuple[int, ...], is_colour: bool) -> tuple[str, ...]:
    """ImageJ calls the pages of any plain stack slices. So where nothing is time, those are left unnamed."""
    labels = {letter: LABELS.get(letter, "") for letter in axes} | ({"S": COLOUR} if is_colour else {})
    stacked = [
        letter for letter in "ZCS" if letter in axes and (letter == "Z" or shape[axes.index(letter)] > MOST_STAINS)
    ]
    if "T" not in axes and all(labels.values()) and stacked:
        labels[stacked[0]] = ""
    return tuple(labels[letter] for letter in axes)


def _declared(file: tifffile.TiffFile, page: Any) -> dict[str, Any]:
    """What ImageJ or GDAL says of the values, in the words of CF."""
    imagej, gdal = file.imagej_metadata or {}, str(page.tags.valueof("GDAL_METADATA", ""))
    declared = {"missing_value": page.tags.valueof("GDAL_NODATA", "none")}
    for key, role in {"scale_factor": "scale", "add_offset": "offset", "units": "unittype"}.items():
        if len(values := set(re.findall(rf'role="{role}"[^>]*>([^<]+)', gdal))) == 1:
            declared[key] = values.pop()
        elif values and key != "units":
            declared["calibration_function"] = f"one for each band ({', '.join(sorted(values))})"
    if imagej.get("cf") == 0:  # a straight line
        declared |= {"scale_factor": imagej.get("c1", 1), "add_offset": imagej.get("c0", 0)}
    elif "c0" in imagej:
        declared["calibration_function"] = imagej.get("cf", -1)
    return declared


def _coordinates(file: tifffile.TiffFile, index: int, page: Any) -> dict[str, Coordinate]:
    steps: dict[str, tuple[Any, str]] = {}
    imagej, found = file.imagej_metadata or {}, {}
    unit = str(imagej.get("unit", "cm" if page.resolutionunit == CENTIMETRE else ""))
    if unit not in ("", "pixel", "pixels"):
        sizes = (*(cells and 1 / cells for cells in page.resolution), imagej.get("spacing", 1) if imagej else 0)
        steps = {letter: (size, imagej.get(f"{letter}unit", unit)) for letter, size in zip("xyz", sizes, strict=True)}
    steps["t"] = imagej.get("finterval", 0), imagej.get("tunit", "s")
    for pixels in _ome(file, "Pixels")[index : index + 1]:
        steps = {
            a: (pixels.get(key, 0), pixels.get(f"{key}Unit", "s" if a == "t" else "µm")) for a, key in OME_STEPS.items()
        }
        planes = [plane for plane in pixels.findall("{*}Plane") if plane.get("DeltaT")]
        times = {int(plane.get("TheT", 0)): float(plane.attrib["DeltaT"]) for plane in reversed(planes)}
        if len(set(times.values())) == int(pixels.get("SizeT", 0)) > 1:
            found["t"] = Coordinate.of(np.array([times[t] for t in sorted(times)]), planes[0].get("DeltaTUnit", "s"))
    if scale := page.tags.valueof("ModelPixelScaleTag"):  # rows run from north to south
        tie, keys = page.tags.valueof("ModelTiepointTag", (0,) * 6), page.geotiff_tags or {}
        units = GEO_UNITS.get(keys.get("GTModelTypeGeoKey", 0), ("", ""))
        for axis, step in enumerate((scale[0], -scale[1])):
            found["xy"[axis]] = Coordinate(np.array([tie[3 + axis] + (0.5 - tie[axis]) * step]), step, units[axis])
    return {
        letter: Coordinate.even(float(step), str(unit).replace("\\u00B5", "µ"))
        for letter, (step, unit) in steps.items()
        if 0 < float(step) < np.inf
    } | found
