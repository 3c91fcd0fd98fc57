"""Animated GIFs, written a frame at a time on one palette, so that memory is bounded and colours do not flicker.

For a simulation, matplotlib draws the axes once, and each frame is pasted into them.
"""

import io
import math
from collections.abc import Callable, Iterable, Iterator
from typing import BinaryIO

import numpy as np
from matplotlib import font_manager
from matplotlib.axes import Axes
from matplotlib.colors import to_rgb
from matplotlib.figure import Figure
from PIL import GifImagePlugin, Image, ImageDraw, ImageFont

from hpcgcnn.figures.fields import ColourScale, Plane, draw_plane, field_figure
from hpcgcnn.figures.frames import FrameReader, View
from hpcgcnn.figures.style import FONT, MASKED, SEQUENTIAL, Illustration, new_figure, plain, rendered, sentences
from hpcgcnn.figures.values import drawable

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

DPI = 140
MOST_FRAMES, FEWEST_FRAMES = 101, 20
MOST_CELLS = 360  # along a side: about one for each pixel
TITLE_PIXELS = 16
BLACK, WHITE, LINE = LEVELS + 1, LEVELS + GREYS, LEVELS // 3  # on the palette
Painter = Callable[[np.ndarray, tuple[int, int]], Image.Image]  # from a frame and a size in pixels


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


def _on_palette(image: Image.Image) -> Image.Image:
    """Each pixel as the nearest colour. Pillow's own `quantize` rounds first, and turns white to grey."""
    colours, places = np.unique(np.asarray(image).view(np.uint32), return_inverse=True)
    distances = np.abs(colours.view(np.uint8).reshape(-1, 1, 4)[..., :3].astype(int) - PALETTE).sum(axis=2)
    indexed = Image.fromarray(distances.argmin(axis=1).astype(np.uint8)[places].reshape(image.height, image.width))
    indexed.putpalette(PALETTE.tobytes())
    return indexed


def _picture_background(reader: FrameReader, first: np.ndarray, view: View, scale: ColourScale) -> tuple[Axes, Painter]:
    plot_axes = reader.plot_axes(view)
    plane = Plane.of(first, plot_axes)
    axes = field_figure(1, 1, plane.aspect)[1][0, 0]
    draw_plane(axes, plane, scale)

    def paint(values: np.ndarray, size: tuple[int, int]) -> Image.Image:
        upright = Plane.of(values, plot_axes).upright()[0]
        return coloured(upright, *(scale.ticks or (scale.low, scale.high))).resize(size, Image.Resampling.NEAREST)

    return axes, paint


def _curve_background(reader: FrameReader, view: View, scale: ColourScale) -> tuple[Axes, Painter]:
    (plot_axis,) = reader.plot_axes(view).values()
    axes, (low, high) = new_figure(height=2.4, width=5.6)[1][0, 0], scale.padded_limits
    axes.set(ylim=(low, high), xmargin=0)
    plot_axis.mark(axes.xaxis)
    axes.plot(plot_axis.places, np.full(len(plot_axis.places), low), linestyle="none")

    def paint(values: np.ndarray, size: tuple[int, int]) -> Image.Image:
        image, heights = (
            Image.new("P", size, WHITE),
            (high - drawable(values)[plot_axis.places.argsort()]) / (high - low),
        )
        points = np.column_stack([np.linspace(0, 1, len(values)), heights.clip(-1, 2)]) * size
        for run in np.split(points, np.flatnonzero(np.isnan(heights))):
            ImageDraw.Draw(image).line(run[~np.isnan(run[:, 1])].ravel().tolist(), LINE, width=2)
        return image

    return axes, paint


def _images(axes: Axes, paint: Painter, frames: list[np.ndarray], titles: list[str]) -> Iterator[Image.Image]:
    figure = axes.figure
    assert isinstance(figure, Figure)
    figure.set_dpi(DPI)
    axes.set_title("Step", color="none")  # keeps the room
    background = _on_palette(Image.open(io.BytesIO(rendered(figure, "png", DPI))))
    left, bottom, right, top = np.round(axes.bbox.extents).astype(int).tolist()
    corner, size = (left + 1, background.height - top + 1), (right - left - 1, top - bottom - 1)
    font = ImageFont.truetype(font_manager.findfont(FONT), TITLE_PIXELS)
    for values, title in zip(frames, titles, strict=True):
        image, heading = background.copy(), Image.new("L", (background.width - left, corner[1] - 4), GREYS - 1)
        ImageDraw.Draw(heading).text((0, heading.height), title, 0, font, anchor="ld")
        image.paste(Image.frombytes("P", heading.size, (np.asarray(heading) + BLACK).tobytes()), (left, 0))
        image.paste(paint(values, size), corner)
        yield image


def animation(reader: FrameReader, channel: int, axes: str, name: str) -> Illustration:
    """Of the whole of these axes; or of their middle, if the whole would take long to read."""
    is_small = math.prod(reader.sizes[axis] for axis in axes) <= MOST_CELLS**2
    view, quantity = reader.whole(axes, MOST_CELLS * (2 if is_small or len(axes) == 1 else 1)), reader.channels[channel]
    if reader.affordable(view) < min(len(reader), FEWEST_FRAMES):
        view = reader.detail(axes, MOST_CELLS // 2)
    times = reader.times(view, MOST_FRAMES)
    numbers = list(range(len(reader))[times])
    frames = [reader.read(number, channel, view) for number in numbers]
    scale = reader.scale(frames)
    if len(axes) == 1:
        panel, paint = _curve_background(reader, view, scale)
        panel.set_ylabel(quantity.label())
    else:
        panel, paint = _picture_background(reader, frames[0], view, scale)
        scale.bar(panel, quantity.label(), frames)
    write_gif(file := io.BytesIO(), _images(panel, paint, frames, reader.titles(numbers)))
    caption = sentences(
        f"{len(numbers)} frames on a fixed scale.",
        reader.stride_note(times),
        (shown := reader.description(view)) and f"Shown: {shown}.",
    )
    return Illustration(
        name, f"Animation of {plain(quantity.name)}", caption, file.getvalue(), panel.figure.bbox.width / DPI
    )
