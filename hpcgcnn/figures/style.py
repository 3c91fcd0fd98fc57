"""How every figure looks, and how one becomes a file."""

import io
import math
import textwrap
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Any, Literal

import matplotlib.style
import numpy as np
from matplotlib import colormaps, font_manager, ticker
from matplotlib.axes import Axes
from matplotlib.axis import Axis, XAxis
from matplotlib.figure import Figure

WIDTH = 7.0  # inches: both columns of a journal's page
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
MINUS = "\N{MINUS SIGN}"
SUPERSCRIPTS = str.maketrans("-0123456789", "⁻⁰¹²³⁴⁵⁶⁷⁸⁹")
LONGEST_NAME, SHORTEST_LINE = 40, 12  # letters
OVERHANG = 1.08  # a label may be this much longer than its axis
MINOR_LABELS = {0.5: None, 1.0: (2, 3, 5), 2.2: (3,)}  # by the most decades on the axis; None is all
MOST_TICKS, SIGNED_TICKS = 8, 6  # the second on a log scale of both signs
LONGEST_TICK = 12  # letters
DIGIT_POINTS = 5.5  # that each letter of a tick's label needs, with its share of the gap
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


@contextmanager
def styled() -> Iterator[None]:
    """Figures are made and rendered inside this block. The user's own rcParams neither apply nor change."""
    installed = set(font_manager.get_font_names())
    fonts = {"font.family": [FONT, *(name for name in WIDER_FONTS if name in installed), "sans-serif"]}
    with matplotlib.style.context(["default", STYLE | fonts]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")  # one for each letter, at each drawing
        warnings.filterwarnings("ignore", "Attempting to set identical")  # a constant on a log scale is drawn well
        yield


def new_figure(
    rows: int = 1, columns: int = 1, height: float = 2.6, width: float = WIDTH, **options: Any
) -> tuple[Figure, np.ndarray]:
    """A figure of that size in inches, and its axes as (row, column). The options are those of `subplots`."""
    figure = Figure(figsize=(width, height), layout="constrained")
    return figure, figure.subplots(rows, columns, squeeze=False, **options)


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


def rendered(figure: Figure, format: str, dpi: int = DPI) -> bytes:
    """The figure as a file of that format: png, pdf or svg."""
    lay_out(figure)
    figure.savefig(file := io.BytesIO(), format=format, dpi=dpi, **SAVING[format])
    return file.getvalue()


def plain(text: object, longest: int = LONGEST_NAME) -> str:
    """A user's name as a label: one line of bounded length, without the control codes that SVG cannot hold."""
    line = "".join(letter if letter.isprintable() else " " for letter in str(text))
    return line if len(line) <= longest else f"{line[: longest - 1]}…"


def _power(value: float, _: Any = None) -> str:
    digits, exponent = f"{value:.2e}".split("e")
    factor = "" if abs(float(digits)) == 1 else f"{abs(float(digits)):g}\N{MULTIPLICATION SIGN}"
    sign = MINUS * bool(value < 0)
    return f"{sign}{factor}10{str(int(exponent)).translate(SUPERSCRIPTS)}" if value else "0"


def _log_label(axis: Axis, is_minor: bool, value: float, _: Any) -> str:
    """Decimals if all are short, and else powers of ten. The fewer the decades, the more minor ticks have labels."""
    low, high = sorted(axis.get_view_interval())
    digit = round(value / 10 ** math.floor(math.log10(value) + 1e-9), 6)
    labelled = next((digits for decades, digits in MINOR_LABELS.items() if high / low <= 10**decades), ())
    if is_minor and labelled is not None and digit not in labelled:
        return ""
    return f"{value:,.6g}" if low > 1e-4 and high < 1e5 else _power(value)


def log_scale(axes: Axes, which: Literal["x", "y", "xy"] = "y", linear_within: float | None = None) -> None:
    """Use this, not `set_yscale`, whose labels need mathtext. With `linear_within`, the scale has both signs."""
    for name in which:
        axis, set_scale = (axes.xaxis, axes.set_xscale) if name == "x" else (axes.yaxis, axes.set_yscale)
        if linear_within:
            decades = math.log10(np.abs(axis.get_data_interval()).max() / linear_within)
            set_scale("symlog", linthresh=linear_within, linscale=max(decades / SIGNED_TICKS, 1))
            axis.set_major_formatter(_power)
            axis.set_major_locator(locator := ticker.SymmetricalLogLocator(base=10, linthresh=linear_within))
            locator.set_params(numticks=SIGNED_TICKS)
        else:
            set_scale("log", nonpositive="mask")
            axis.set_major_formatter(partial(_log_label, axis, False))
            axis.set_minor_formatter(partial(_log_label, axis, True))


class _RoundTicks(ticker.MaxNLocator):
    """As many as there is room for. matplotlib's own takes every label to be short."""

    def __call__(self) -> Sequence[float]:
        assert isinstance(self.axis, Axis)
        most, (low, high) = self.axis.get_tick_space(), self.axis.get_view_interval()
        if isinstance(self.axis, XAxis):
            decimals = max(math.ceil(-math.log10(abs(high - low) / 4)), 0)
            letters = min(len(f"{max(abs(low), abs(high)):,.{decimals}f}") + 1, LONGEST_TICK)
            most = min(most, int(self.axis.axes.bbox.width / self.axis.axes.figure.dpi * 72 / (DIGIT_POINTS * letters)))
        self.set_params(nbins=min(max(most, 2), MOST_TICKS), min_n_ticks=1 + (abs(high - low) >= 2))
        return super().__call__()


def round_ticks(axis: Axis, counts: bool) -> None:
    """If the axis `counts`, its ticks are whole numbers, written in full."""
    axis.set_major_locator(_RoundTicks(steps=[1, 2, 5, 10], integer=counts))
    if counts:
        axis.set_major_formatter("{x:,.0f}")


def whole_ticks(axes: Axes) -> None:
    round_ticks(axes.xaxis, counts=True)
