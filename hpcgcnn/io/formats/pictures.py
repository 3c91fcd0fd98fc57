"""Still and animated pictures: PNG, JPEG, GIF, WebP and the like."""

import re
import warnings
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path

import numpy as np
from PIL import ExifTags, Image, ImageFile, ImageMode, UnidentifiedImageError

from hpcgcnn.io.arrays import StoredArray
from hpcgcnn.io.axes import COLOUR
from hpcgcnn.io.formats.access import TRUNCATED, Decode, Layout, framewise
from hpcgcnn.io.formats.conventions import decoded

FORMATS = ("PNG", "JPEG", "GIF", "BMP", "PPM", "WEBP", "JPEG2000")  # not all of Pillow's: some start other programs
GREY = ("1", "L", "I", "F", "I;16", "I;16B", "I;16L")
LOSSY = ("JPEG", "MPO")
GIF_TRAILER = b";"
PNG_DEPTH = 24  # the place of the byte that holds it
LABELS = ("y", "x", COLOUR)


def _opened(path: Path) -> ImageFile.ImageFile:
    try:
        with warnings.catch_warnings(action="ignore"):  # of a large picture; Pillow refuses one twice as large
            return Image.open(path, formats=FORMATS)
    except UnidentifiedImageError:
        raise ValueError("it is damaged, or is not a picture") from None
    except Image.DecompressionBombError:
        raise ValueError(f"it declares more than {2 * (Image.MAX_IMAGE_PIXELS or 0):,} pixels, the limit") from None


def arrays_in(path: Path) -> dict[str, StoredArray]:
    with _opened(path) as picture, path.open("rb") as file:
        kind, start = picture.format, file.read(picture.tile[0][2] if picture.format == "PPM" else PNG_DEPTH + 1)
        count = 1 if kind == "MPO" else getattr(picture, "n_frames", 1)  # a camera's JPEG may hold a preview too
        is_indexed = picture.mode == "P" and count == 1
        palette = np.reshape(picture.getpalette() or [], (-1, 3)).astype(np.uint8) if is_indexed else None
        mode = picture.mode if picture.mode in GREY or is_indexed else "L" if picture.mode == "LA" else "RGB"
        frame = (picture.height, picture.width, *[3] * (mode == "RGB"))
        orientation = picture.getexif().get(ExifTags.Base.Orientation, 1) if "exif" in picture.info else 1
        remarks = {key: value for key, value in picture.info.items() if isinstance(key, str) and isinstance(value, str)}
        file.seek(max(path.stat().st_size - 1024, 0))
        if kind == "GIF" and not file.read().rstrip(b"\0\r\n ").endswith(GIF_TRAILER):  # Pillow would not notice
            raise ValueError(TRUNCATED)
    if kind == "PPM" and mode not in "1F":
        return {"": _netpbm(path, start, frame)}
    is_deep = kind == "PNG" and mode == "RGB" and count == 1 and start[PNG_DEPTH] == 16

    def open_it(stack: ExitStack) -> Decode:
        picture = stack.enter_context(_opened(path))

        def decode(number: int) -> np.ndarray:
            nonlocal picture
            if number < picture.tell():  # Pillow cannot rewind an animated PNG from its middle
                stack.close()
                picture = stack.enter_context(_opened(path))
            if count > 1:
                picture.seek(number)
            with warnings.catch_warnings(action="ignore"):  # that a palette's transparency is dropped
                return np.asarray(picture if picture.mode == mode else picture.convert(mode))

        return (lambda _: _deep_colour(path)) if is_deep else decode

    counts, dtype = (count,) * (count > 1), np.dtype("u2" if is_deep else ImageMode.getmode(mode).typestr)
    fetch, labels = framewise(open_it, counts, frame, dtype), ("frame",) * len(counts) + LABELS[: len(frame)]
    array = StoredArray(str(path), (*counts, *frame), dtype, fetch, labels, is_sequential=True, is_lossy=kind in LOSSY)
    return {"": decoded(replace(array, palette=palette).oriented(orientation), {}, remarks)}


def _netpbm(path: Path, header: bytes, frame: tuple[int, ...]) -> StoredArray:
    """Pillow would stretch its levels to 8 or 16 bits."""
    magic, *_, most = re.sub(rb"#.*", b"", header).split()
    dtype = np.dtype("u1" if int(most) < 256 else ">u2")

    def written(_: int) -> np.ndarray:
        return np.loadtxt([re.sub(rb"#.*|\s", b" ", path.read_bytes()[len(header) :])], dtype, ndmin=1).reshape(frame)

    is_text = magic in (b"P2", b"P3")
    fetch = (
        framewise(lambda _: written, (), frame, dtype) if is_text else Layout(frame, dtype).mapped(path, len(header))
    )
    remarks = dict(re.findall(r"#\s*(\w+)\W(.*)", header.decode("latin-1")))
    return decoded(StoredArray(str(path), frame, dtype, fetch, LABELS[: len(frame)]), {}, remarks)


def _deep_colour(path: Path) -> np.ndarray:
    """Pillow would keep 8 of its 16 bits."""
    from imagecodecs import png_decode

    values = png_decode(path.read_bytes())
    return values[..., :3] if values.shape[-1] >= 3 else values[..., [0, 0, 0]]
