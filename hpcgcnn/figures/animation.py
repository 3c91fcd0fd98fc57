"""A simulation as an animated GIF. matplotlib draws the axes once, and each frame is pasted into them."""

import io
import math
from collections.abc import Callable, Iterator

import numpy as np
from matplotlib import font_manager
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from PIL import Image, ImageDraw, ImageFont

from hpcgcnn.figures.fields import Plane, Scale, draw_plane, field_figure
from hpcgcnn.figures.gif import GREYS, LEVELS, PALETTE, coloured, write_gif
from hpcgcnn.figures.movie import Movie, View
from hpcgcnn.figures.plate import Plate, sentences
from hpcgcnn.figures.style import FONT, new_figure, plain, rendered
from hpcgcnn.figures.values import drawable

DPI = 140
MOST_FRAMES, FEWEST_FRAMES = 101, 20
MOST_CELLS = 360  # along a side: about one for each pixel
TITLE_PIXELS = 16
BLACK, WHITE, LINE = LEVELS + 1, LEVELS + GREYS, LEVELS // 3  # on the palette
Painter = Callable[[np.ndarray, tuple[int, int]], Image.Image]  # from a frame and a size in pixels


def _on_palette(image: Image.Image) -> Image.Image:
    """Each pixel as the nearest colour. Pillow's own `quantize` rounds first, and turns white to grey."""
    colours, places = np.unique(np.asarray(image).view(np.uint32), return_inverse=True)
    distances = np.abs(colours.view(np.uint8).reshape(-1, 1, 4)[..., :3].astype(int) - PALETTE).sum(axis=2)
    indexed = Image.fromarray(distances.argmin(axis=1).astype(np.uint8)[places].reshape(image.height, image.width))
    indexed.putpalette(PALETTE.tobytes())
    return indexed


def _picture_stage(movie: Movie, first: np.ndarray, view: View, scale: Scale) -> tuple[Axes, Painter]:
    rulers = movie.rulers(view)
    plane = Plane.of(first, rulers)
    axes = field_figure(1, 1, plane.aspect)[1][0, 0]
    draw_plane(axes, plane, scale)

    def paint(values: np.ndarray, size: tuple[int, int]) -> Image.Image:
        upright = Plane.of(values, rulers).upright()[0]
        return coloured(upright, *(scale.ticks or (scale.low, scale.high))).resize(size, Image.Resampling.NEAREST)

    return axes, paint


def _curve_stage(movie: Movie, view: View, scale: Scale) -> tuple[Axes, Painter]:
    (ruler,) = movie.rulers(view).values()
    axes, (low, high) = new_figure(height=2.4, width=5.6)[1][0, 0], scale.roomy
    axes.set(ylim=(low, high), xmargin=0)
    ruler.mark(axes.xaxis)
    axes.plot(ruler.places, np.full(len(ruler.places), low), linestyle="none")

    def paint(values: np.ndarray, size: tuple[int, int]) -> Image.Image:
        image, heights = Image.new("P", size, WHITE), (high - drawable(values)[ruler.places.argsort()]) / (high - low)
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
    stage = _on_palette(Image.open(io.BytesIO(rendered(figure, "png", DPI))))
    left, bottom, right, top = np.round(axes.bbox.extents).astype(int).tolist()
    corner, size = (left + 1, stage.height - top + 1), (right - left - 1, top - bottom - 1)
    font = ImageFont.truetype(font_manager.findfont(FONT), TITLE_PIXELS)
    for values, title in zip(frames, titles, strict=True):
        image, heading = stage.copy(), Image.new("L", (stage.width - left, corner[1] - 4), GREYS - 1)
        ImageDraw.Draw(heading).text((0, heading.height), title, 0, font, anchor="ld")
        image.paste(Image.frombytes("P", heading.size, (np.asarray(heading) + BLACK).tobytes()), (left, 0))
        image.paste(paint(values, size), corner)
        yield image


def animation(movie: Movie, channel: int, axes: str, name: str) -> Plate:
    """Of the whole of these axes; or of their middle, if the whole would take long to read."""
    is_small = math.prod(movie.sizes[axis] for axis in axes) <= MOST_CELLS**2
    view, quantity = movie.whole(axes, MOST_CELLS * (2 if is_small or len(axes) == 1 else 1)), movie.channels[channel]
    if movie.affordable(view) < min(len(movie), FEWEST_FRAMES):
        view = movie.detail(axes, MOST_CELLS // 2)
    times = movie.times(view, MOST_FRAMES)
    numbers = list(range(len(movie))[times])
    frames = [movie.read(number, channel, view) for number in numbers]
    scale = movie.scale(frames)
    if len(axes) == 1:
        panel, paint = _curve_stage(movie, view, scale)
        panel.set_ylabel(quantity.label())
    else:
        panel, paint = _picture_stage(movie, frames[0], view, scale)
        scale.bar(panel, quantity.label(), frames)
    write_gif(file := io.BytesIO(), _images(panel, paint, frames, movie.titles(numbers)))
    caption = sentences(
        f"{len(numbers)} frames on a fixed scale.",
        movie.pace(times),
        (shown := movie.description(view)) and f"Shown: {shown}.",
    )
    return Plate(name, f"Animation of {plain(quantity.name)}", caption, file.getvalue(), panel.figure.bbox.width / DPI)
