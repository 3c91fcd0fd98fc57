"""Still and animated pictures: PNG, JPEG, GIF, WebP and the like."""

import warnings
from contextlib import ExitStack
from pathlib import Path

import numpy as np
from PIL import Image, ImageMode, UnidentifiedImageError

from hpcgcnn.io.arrays import StoredArray
from hpcgcnn.io.axes import COLOUR
from hpcgcnn.io.formats.access import TRUNCATED, Decode, framewise

FORMATS = ("PNG", "JPEG", "GIF", "BMP", "PPM", "WEBP", "JPEG2000")  # not all of Pillow's: some start other programs
GREY = ("1", "L", "I", "F", "I;16", "I;16B", "I;16L")
LOSSY = ("JPEG", "MPO")
GIF_TRAILER = b";"
PNG_DEPTH = 24  # the place of the byte that holds it


def _opened(path: Path) -> Image.Image:
    try:
        with warnings.catch_warnings(action="ignore"):  # of a large picture; Pillow refuses one twice as large
            return Image.open(path, formats=FORMATS)
    except UnidentifiedImageError:
        raise ValueError("it is damaged, or is not a picture") from None
    except Image.DecompressionBombError:
        raise ValueError(f"it declares more than {2 * (Image.MAX_IMAGE_PIXELS or 0):,} pixels, the limit") from None


def arrays_in(path: Path) -> dict[str, StoredArray]:
    with _opened(path) as picture:
        mode = picture.mode if picture.mode in GREY else "L" if picture.mode == "LA" else "RGB"
        frame, kind = (picture.height, picture.width, *[3] * (mode == "RGB")), picture.format
        count = 1 if kind == "MPO" else getattr(picture, "n_frames", 1)  # a camera's JPEG may hold a preview too
    if kind == "GIF" and not _ends_with(path, GIF_TRAILER):  # Pillow would count the frames that are there
        raise ValueError(TRUNCATED)
    if kind == "PNG" and mode == "RGB" and count == 1 and _is_deep(path):
        return {"": _deep_colour(path, frame)}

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

        return decode

    counts, dtype = (count,) * (count > 1), np.dtype(ImageMode.getmode(mode).typestr)
    labels = ("frame",) * len(counts) + ("y", "x", COLOUR)[: len(frame)]
    fetch = framewise(open_it, counts, frame, dtype)
    return {
        "": StoredArray(str(path), (*counts, *frame), dtype, fetch, labels, is_sequential=True, is_lossy=kind in LOSSY)
    }


def _ends_with(path: Path, end: bytes) -> bool:
    with path.open("rb") as file:
        file.seek(max(path.stat().st_size - 1024, 0))
        return file.read().rstrip(b"\0\r\n ").endswith(end)


def _is_deep(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(PNG_DEPTH + 1)[-1] == 16


def _deep_colour(path: Path, frame: tuple[int, ...]) -> StoredArray:
    """Pillow would keep 8 of its 16 bits."""
    from imagecodecs import png_decode

    def decode(_: int) -> np.ndarray:
        values = png_decode(path.read_bytes())
        return values[..., :3] if values.shape[-1] >= 3 else values[..., [0, 0, 0]]

    dtype = np.dtype(np.uint16)
    return StoredArray(str(path), frame, dtype, framewise(lambda _: decode, (), frame, dtype), ("y", "x", COLOUR))
