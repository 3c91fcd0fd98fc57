"""TIFF stacks: plain pages, or with ImageJ's or OME's axes, pixel size and frame interval."""

import logging
import math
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
from hpcgcnn.io.labels import Coordinate

LABELS = {"T": "time", "C": "channel", "Z": "z", "Y": "y", "X": "x", "S": "channel"}
MOST_STAINS = 4  # more "channels" than this, in a stack with no time, are frames that were saved under that name
OME_STEPS = {"t": "TimeIncrement", "z": "PhysicalSizeZ", "y": "PhysicalSizeY", "x": "PhysicalSizeX"}
ALPHA = {tifffile.EXTRASAMPLE.ASSOCALPHA, tifffile.EXTRASAMPLE.UNASSALPHA}
CENTIMETRE = 3  # as a ResolutionUnit. Inches are nearly always a printer's default, not a measurement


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
        yield
    finally:
        logger.removeFilter(note)
    if errors:
        raise ValueError(f"{TRUNCATED} or damaged ({errors[0]})")


def _ome(file: tifffile.TiffFile, tag: str) -> list[dict[str, str]]:
    """The attributes of each such element of OME's description."""
    return [each.attrib for each in ElementTree.fromstring(str(file.ome_metadata)).iterfind(f".//{{*}}{tag}")]


def _opened(path: Path, closing: ExitStack) -> tifffile.TiffFile:
    file = closing.enter_context(tifffile.TiffFile(path, _multifile=False))
    if not file.is_ome:
        return file
    if len({each.get("FileName") for each in _ome(file, "UUID")}) > 1:  # it describes a set of files, not this one
        return closing.enter_context(tifffile.TiffFile(path, is_ome=False, is_mmstack=False, _multifile=False))
    planes = [math.prod(int(each.get(f"Size{axis}", 1)) for axis in "TZC") for each in _ome(file, "Pixels")]
    planes += [int(each.get(key, 0)) for each in _ome(file, "TiffData") for key in ("PlaneCount", "NumPlanes")]
    if max(planes, default=0) > file.filehandle.size:  # the library would make a list of that length
        raise ValueError(f"it is too small for the {max(planes)} planes that it declares")
    return file


def _stacks(file: tifffile.TiffFile) -> list[Any]:
    """The file's series. Frames that were appended one by one are a series each, and belong together."""
    first, *others = found = file.series
    if others and not file.is_ome and all(len(each) == 1 and each.shape == first.shape for each in found):
        pages = [each.pages[0] for each in found]
        return [tifffile.TiffPageSeries(pages, (len(found), *first.shape), first.dtype, f"I{first.axes}")]
    return found


def arrays_in(path: Path) -> dict[str, StoredArray]:
    with _strictly(), ExitStack() as closing:
        file = _opened(path, closing)
        stacks, coordinates = _stacks(file), _coordinates(file)
        names = [f"series{index}" for index in range(len(stacks))] if len(stacks) > 1 else [""]
        return {
            name: replace(
                _array(path, index, stack, f"{name} in {path}" if name else str(path)), coordinates=coordinates
            )
            for index, (name, stack) in enumerate(zip(names, stacks, strict=True))
        }


def _array(path: Path, index: int, stack: Any, name: str) -> StoredArray:
    shape, page, dtype = tuple(stack.shape), stack.keyframe, np.dtype(stack.dtype)
    if stack.dataoffset is not None:
        dtype = dtype.newbyteorder(page.parent.byteorder)
        fetch = Layout(shape, dtype).mapped(path, stack.dataoffset)
    else:
        size = path.stat().st_size
        if any(
            each is None or max(map(sum, zip(each.dataoffsets, each.databytecounts, strict=True))) > size
            for each in stack
        ):
            raise ValueError(f"{TRUNCATED}: some of its pages are missing")
        outer = next((n for n in range(len(shape)) if math.prod(shape[n:]) == page.size), 0)
        if math.prod(shape[:outer]) != len(stack):
            raise ValueError(f"it declares the shape {shape}, but has {len(stack)} pages of {page.shape}")

        def open_it(closing: ExitStack) -> Decode:
            with _strictly():
                pages = _stacks(_opened(path, closing))[index]
            return _strictly()(lambda number: pages[number].asarray(maxworkers=1).reshape(shape[outer:]))

        fetch = framewise(open_it, shape[:outer], shape[outer:], dtype)
    is_colour = page.photometric in (tifffile.PHOTOMETRIC.RGB, tifffile.PHOTOMETRIC.YCBCR)
    has_alpha = bool(ALPHA.intersection(page.extrasamples[-1:]))
    sizes = [size - (has_alpha and letter == "S") for letter, size in zip(stack.axes, shape, strict=True)]
    array, axes = StoredArray(name, tuple(sizes), dtype, fetch), stack.axes
    for axis in reversed(range(len(axes))):
        if sizes[axis] == 1 and axes[axis] not in "YX":
            array, axes = array.without(axis), axes[:axis] + axes[axis + 1 :]
    return replace(array, labels=_labels(axes, array.shape, is_colour))


def _labels(axes: str, shape: tuple[int, ...], is_colour: bool) -> tuple[str, ...]:
    """ImageJ calls the pages of any plain stack slices. So where nothing is time, those are left unnamed."""
    labels = {letter: LABELS.get(letter, "") for letter in axes} | ({"S": COLOUR} if is_colour else {})
    if "T" not in axes and all(labels.values()):
        if "Z" in axes:
            labels["Z"] = ""
        elif "C" in axes and shape[axes.index("C")] > MOST_STAINS:
            labels["C"] = ""
    return tuple(labels[letter] for letter in axes)


def _coordinates(file: tifffile.TiffFile) -> dict[str, Coordinate]:
    steps: dict[str, tuple[Any, str]] = {}
    page, imagej = file.pages.first, file.imagej_metadata or {}
    if file.is_ome:
        for pixels in _ome(file, "Pixels")[:1]:
            for letter, key in OME_STEPS.items():
                steps[letter] = pixels.get(key, 0), pixels.get(f"{key}Unit", "s" if letter == "t" else "µm")
    else:
        unit = str(imagej.get("unit", "cm" if page.resolutionunit == CENTIMETRE else "")).replace("\\u00B5", "µ")
        if unit not in ("", "pixel", "pixels"):
            steps = {letter: (cells and 1 / cells, unit) for letter, cells in zip("xy", page.resolution, strict=True)}
            steps["z"] = imagej.get("spacing", 0), unit
        steps["t"] = imagej.get("finterval", 0), str(imagej.get("tunit", "s"))
    return {
        letter: Coordinate.even(float(step), unit) for letter, (step, unit) in steps.items() if 0 < float(step) < np.inf
    }
