"""Animated GIFs, written a frame at a time on one palette, so that memory is bounded and colours do not flicker."""

from collections.abc import Iterable
from typing import BinaryIO

import numpy as np
from matplotlib.colors import to_rgb
from PIL import GifImagePlugin, Image

from hpcgcnn.figures.style import MASKED, SEQUENTIAL

LEVELS, GREYS = 239, 16  # of the colour scale; and for text and axes. The mask's colour lies between them
PALETTE = (
    (
        np.vstack([SEQUENTIAL(np.linspace(0, 1, LEVELS))[:, :3], to_rgb(MASKED), np.linspace([0] * 3, [1] * 3, GREYS)])
        * 255
    )
    .round()
    .astype(np.uint8)
)
MILLISECONDS = 80  # for each frame
TRAILER = b";"


def coloured(values: np.ndarray, low: float, high: float) -> Image.Image:
    """(row, column) as an image on the palette. Values beyond the scale take its end colours, and NaN the mask's."""
    with np.errstate(all="ignore"):
        shares = (np.asarray(values, float) / 2 - low / 2) / (high / 2 - low / 2 or 1.0)
        levels = np.where(np.isnan(shares), LEVELS, np.clip(shares * LEVELS, 0, LEVELS - 1))
    image = Image.fromarray(levels.astype(np.uint8))
    image.putpalette(PALETTE.tobytes())
    return image


def write_gif(file: BinaryIO, images: Iterable[Image.Image]) -> None:
    """Images of one size from `coloured`, as a loop. Pillow's own `save` would hold them all in memory."""
    for index, image in enumerate(images):
        if not index:
            file.writelines(GifImagePlugin.getheader(image, info={"loop": 0})[0])
        pieces = GifImagePlugin.getdata(image, duration=MILLISECONDS)
        file.writelines(pieces)
        pieces.clear()  # Pillow's list lives on until the next collection of cycles
    file.write(TRAILER)
