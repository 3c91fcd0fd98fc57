"""How every figure looks, how it is captioned, and how it becomes a file."""

import io
import math
import re
import textwrap
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import matplotlib.style
import numpy as np
from matplotlib import colormaps, font_manager
from matplotlib.axes import Axes
from matplotlib.figure import Figure

MOST_CHANNELS = 6  # of a field, or targets of a table, that get figures

WIDTH = 7.0  # inches: both columns of a journal's page
LONE_WIDTH, LEGEND_HEIGHT = 4.2, 0.4
DPI = 300
# Okabe and Ito's colours, which colour-blind readers can tell apart.
BLUE, RED, GREEN, ORANGE, PURPLE, SKY = "#0072b2", "#d55e00", "#009e73", "#e69f00", "#cc79a7", "#56b4e9"
COLOURS = (BLUE, RED, GREEN, ORANGE, PURPLE, SKY)
INK, GREY, MASKED = "#1a1a1a", "#777777", "#b4b4b4"
MARKERS = "os^Dvp"
SEQUENTIAL = colormaps["viridis"].with_extremes(bad=MASKED)
DIVERGING = colormaps["RdBu_r"].with_extremes(bad=MASKED)
FONT = "DejaVu Sans"  # matplotlib's own
WIDER_FONTS = ("Noto Sans CJK JP", "WenQuanYi Zen Hei", "Arial Unicode MS")  # for the letters that it lacks
MISSING_GLYPH = "Glyph .* missing"
NO_FONT = "no installed font has some letters of a name, which are drawn as boxes. An SVG leaves them to its viewer"
MINUS = "\N{MINUS SIGN}"
LONGEST_NAME, SHORTEST_LINE = 40, 12  # letters
OVERHANG = 1.08  # a label may be this much longer than its axis
STYLE = {
    "text.parse_math": False,  # so users' names stay text
    "font.size": 8,
    "axes.titlesize": 8.5,
    "xtick.labelsize": 7,
    "ytick.labelsize": 7,
    "legend.fontsize": 7.5,
    "legend.frameon": False,
    "axes.linewidth": 0.6,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.formatter.limits": (-4, 6),
    "axes.formatter.offset_threshold": 5,
    "axes.prop_cycle": matplotlib.rcsetup.cycler(color=COLOURS),
    **{f"{axis}tick.major.{name}": value for axis in "xy" for name, value in (("width", 0.6), ("size", 2.5))},
    **{f"{axis}tick.minor.{name}": value for axis in "xy" for name, value in (("width", 0.4), ("size", 1.5))},
    "lines.linewidth": 1.1,
    "lines.markersize": 3.5,
    "date.converter": "concise",
    "agg.path.chunksize": 2000,
    "pdf.fonttype": 42,  # text stays editable, here and in SVG
    "svg.fonttype": "none",
    "svg.hashsalt": "hpcgcnn",
}
# Without a date, the same result gives the same file.
SAVING: dict[str, dict[str, Any]] = {
    "png": {"pil_kwargs": {"compress_level": 4}},
    "pdf": {"metadata": {"CreationDate": None}},
    "svg": {"metadata": {"Date": None}},
}


@dataclass(frozen=True)
class Illustration:
    """What each drawing function yields."""

    name: str  # in the file's name, so never the user's text
    title: str
    caption: str
    content: Figure | bytes  # a figure, or an animated GIF
    gif_inches: float = 0.0  # its width


def numbered(name: str, index: int, count: int) -> str:
    return name if count == 1 else f"{name}-{index + 1}"


def sentences(*parts: object) -> str:
    """A caption from the parts that apply."""
    return " ".join(part for part in parts if part and isinstance(part, str))


def left_out(count: int, what: str, most: int = MOST_CHANNELS) -> str:
    return f"Of the {count:,} {what}, the first {most:,} are drawn." if count > most else ""


def steps_ahead(horizon: int) -> str:
    return f"{horizon:,} step{'s' if horizon > 1 else ''} ahead"


@contextmanager
def styled() -> Iterator[None]:
    """Figures are made and rendered inside this block. The user's own rcParams neither apply nor change."""
    installed = set(font_manager.get_font_names())
    fonts = {"font.family": [FONT, *(name for name in WIDER_FONTS if name in installed), "sans-serif"]}
    with matplotlib.style.context(["default", STYLE | fonts]), warnings.catch_warnings(record=True) as caught:
        warnings.filterwarnings("always", MISSING_GLYPH)  # one for each letter, at each drawing
        warnings.filterwarnings("ignore", "Attempting to set identical")  # a constant on a log scale is drawn well
        yield
    told = {NO_FONT if re.match(MISSING_GLYPH, str(each.message)) else str(each.message): each for each in caught}
    for text, each in told.items():
        warnings.warn(text, each.category, stacklevel=1)


def new_figure(
    rows: int = 1, columns: int = 1, height: float = 2.6, width: float = WIDTH, **options: Any
) -> tuple[Figure, np.ndarray]:
    """A figure of that size in inches, and its axes as (row, column). The options are those of `subplots`."""
    figure = Figure(figsize=(width, height), layout="constrained")
    return figure, figure.subplots(rows, columns, squeeze=False, **options)


def panel_grid(count: int, most_across: int, row_height: float, **options: Any) -> tuple[Figure, list[Axes]]:
    """So many panels in even rows. One alone gets a narrower figure."""
    rows = math.ceil(count / most_across)
    width = WIDTH if count > 1 else LONE_WIDTH
    figure, grid = new_figure(rows, math.ceil(count / rows), rows * row_height + LEGEND_HEIGHT, width, **options)
    for spare in grid.flat[count:]:
        spare.remove()
    return figure, list(grid.flat[:count])


def _wrap_labels(axes: Axes) -> bool:
    """Break the labels that are longer than their side of the axes. Says whether there were any."""
    wrapped = False
    for label, side in ((axes.title, 0), (axes.xaxis.label, 0), (axes.yaxis.label, 1)):
        text, room = label.get_text(), OVERHANG * axes.bbox.size[side]
        if len(text) > SHORTEST_LINE and "\n" not in text and (length := label.get_window_extent().size[side]) > room:
            name, bracket, unit = text.partition(" [")
            letters = max(int(len(text) * room / length), SHORTEST_LINE)
            lines = textwrap.fill(name + bracket + unit.replace(" ", "\0"), letters, break_on_hyphens=False)
            label.set_text(lines.replace("\0", " "))
            wrapped = True
    return wrapped


def lay_out(figure: Figure) -> None:
    """Place everything for good, so that it is done once however many formats follow."""
    if engine := figure.get_layout_engine():
        engine.execute(figure)
        if sum(map(_wrap_labels, figure.axes)):
            engine.execute(figure)
        figure.set_layout_engine(None)


def rendered(figure: Figure, format: str, dpi: int = DPI, **saving: Any) -> bytes:
    """The figure as a file of that format: png, pdf or svg."""
    lay_out(figure)
    figure.savefig(file := io.BytesIO(), format=format, dpi=dpi, **SAVING[format] | saving)
    return file.getvalue()


def plain(text: object, longest: int = LONGEST_NAME) -> str:
    """A user's name as a label: one line of bounded length, without the control codes that SVG cannot hold."""
    line = "".join(letter if letter.isprintable() else " " for letter in str(text))
    return line if len(line) <= longest else f"{line[: longest - 1]}…"
