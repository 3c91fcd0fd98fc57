"""How many channels an array has: grey pictures have one, a palette's levels one, and a complex field two."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from hpcgcnn.boxes import slab_shape, whole
from hpcgcnn.errors import InputError
from hpcgcnn.io.arrays import StoredArray, is_complex, real_part
from hpcgcnn.io.axes import COLOUR
from hpcgcnn.io.films.sources import Source

TELLING_FRAMES = 3  # that are grey and not blank, after which the film is taken for grey
MOST_FRAMES = 64
FAINT, PLAIN = 0.03, 0.12  # of the full scale: tints that lossy compression often gives to grey, and that it never does
PARTS = {"real": np.real, "imag": np.imag}


def with_channels(sources: list[Source], given: str, notes: list[str]) -> list[Source]:
    """`given` is data.axes."""
    palettes = [source.array.palette for source in sources]
    if "c" not in given and _is_one_scale(palettes):
        notes.append("The pictures share a palette, so its levels are read. For their colours, end data.axes with c.")
    else:
        sources = [source.changed(_in_colour) for source in sources]
    coloured = [source.array for source in sources if COLOUR in source.array.labels]
    if coloured and "c" not in given:
        if _looks_grey(coloured):
            notes.append("The pictures are grey, so their red, green and blue are one channel.")
            return [source.changed(_as_grey) for source in sources]
        if given and coloured[0].labels[-1] == COLOUR:
            raise InputError(f'{coloured[0].name} has colour along its last axis: end data.axes = "{given}" with c')
    arrays = [array for source in (sources[0], sources[-1]) for array in source.channels.values()]
    if not (ends := [_ends(array) for array in arrays if array.dtype.kind == "c"]):
        return sources
    if any(map(is_complex, ends)):
        notes.append("The field is complex, so its real and imaginary parts are channels.")
        return list(map(_in_parts, sources))
    notes.append("The imaginary part is rounding error, so the real part is read.")
    real = partial(real_part, name=arrays[0].name, largest=max(np.nanmax(np.abs(each)) for each in ends))
    return [source.changed(lambda array: array.mapped(real)) for source in sources]


def _is_one_scale(palettes: list[Any]) -> bool:
    """A palette that is fitted to each picture numbers its colours at random."""
    first = palettes[0]
    return first is not None and bool(np.diff(first).any()) and all(np.array_equal(first, each) for each in palettes)


def _in_colour(array: StoredArray) -> StoredArray:
    if (palette := array.palette) is None:
        return array
    coloured = replace(array, shape=(*array.shape, 3), labels=(*array.labels, COLOUR), palette=None)
    return replace(coloured, fetch=lambda box: palette.take(array.fetch(box[:-1]), 0, mode="clip")[..., box[-1]])


def _is_grey(array: StoredArray, values: np.ndarray, tint: float) -> bool:
    spread = np.ptp(values, array.labels.index(COLOUR)).max(initial=0)
    return bool(spread <= (tint * np.iinfo(values.dtype).max if array.is_lossy else 0))


def _spread(count: int) -> list[int]:
    return list(dict.fromkeys([0, count - 1, count // 2, *range(0, count, max(count // MOST_FRAMES, 1))]))


def _samples(arrays: Sequence[StoredArray]) -> Iterator[tuple[StoredArray, np.ndarray]]:
    """Frames from all over the film, as far as they are cheap to reach."""
    for array in (arrays[index] for index in _spread(len(arrays))):
        box = whole(array.shape)
        if array.labels[0] in ("y", COLOUR):
            yield array, array.fetch(box)
            continue
        for time in range(min(array.shape[0], MOST_FRAMES)) if array.is_sequential else _spread(array.shape[0]):
            yield array, array.fetch((slice(time, time + 1), *box[1:]))


def _looks_grey(arrays: Sequence[StoredArray]) -> bool:
    telling = 0
    for array, values in _samples(arrays):
        if not _is_grey(array, values, FAINT):
            return False
        telling += values.min() < values.max()
        if telling == TELLING_FRAMES:
            break
    return True


def _grey_level(array: StoredArray, values: np.ndarray, axis: int) -> np.ndarray:
    if not _is_grey(array, values, PLAIN):
        raise InputError(f"{array.name} has colour, but other frames are grey. For three channels, put c in data.axes")
    return np.moveaxis(values, axis, 0)[1]  # green, which compression harms least


def _as_grey(array: StoredArray) -> StoredArray:
    return array.without(array.labels.index(COLOUR), partial(_grey_level, array)) if COLOUR in array.labels else array


def _ends(array: StoredArray) -> np.ndarray:
    """Its first and its last values: a field often starts real, or dies away."""
    sizes = slab_shape(array.shape)
    last = tuple(slice(size - kept, size) for size, kept in zip(array.shape, sizes, strict=True))
    return np.ravel([array.fetch(whole(sizes)), array.fetch(last)])


def _in_parts(source: Source) -> Source:
    parts = {
        f"{name}_{part}" if len(source.channels) > 1 else part: array.mapped(take)
        for name, array in source.channels.items()
        for part, take in PARTS.items()
    }
    return replace(source, channels=parts)
