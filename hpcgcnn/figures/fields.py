"""A plane of a field as a picture: its orientation, its shape and its colour scale."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colors import Colormap, Normalize
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from hpcgcnn.figures.labels import PlotAxis
from hpcgcnn.figures.style import DIVERGING, SEQUENTIAL, WIDTH, new_figure
from hpcgcnn.figures.values import HUGE

FLATTEST, TALLEST = 1 / 6, 2.5  # a picture's height over its width; others are stretched to these
WIDE = 0.4  # flatter pictures are stacked, not put side by side
MOST_PANEL_HEIGHT, MOST_HEIGHT = 2.6, 8.5  # inches
MARGIN_WIDTH, MARGIN_HEIGHT, GAP = 1.35, 0.4, 0.3  # inches, for labels and colour bars; and between rows
SYMBOL = 3  # letters
OUTLYING = 0.001  # the share of errors that may lie beyond their scale
GREY_IS_MISSING = "Grey cells are missing or masked."


def _ends(plot_axis: PlotAxis) -> tuple[float, float]:
    """The outer edges of the first and the last cell."""
    places = plot_axis.places
    half = (places[-1] - places[0]) / (2 * len(places) - 2) if len(places) > 1 else 0.5
    return places[0] - half, places[-1] + half


@dataclass(frozen=True, eq=False)
class Plane:
    values: np.ndarray  # (row, column)
    rows: PlotAxis
    columns: PlotAxis

    @classmethod
    def of(cls, values: np.ndarray, plot_axes: dict[str, PlotAxis]) -> Self:
        """From values with these two axes of space, in either order. x runs across the page, and z never does."""
        (first, one), (second, other) = plot_axes.items()
        return cls(values, one, other) if first > second else cls(values.T, other, one)

    def upright(self) -> tuple[np.ndarray, tuple[float, float, float, float]]:
        """The values as they are seen, top row first; and the left, right, bottom and top edges."""
        (left, right), (top, bottom), values = _ends(self.columns), _ends(self.rows), self.values
        if left > right:
            left, right, values = right, left, values[:, ::-1]
        if (top < bottom) != self.rows.downward:
            top, bottom, values = bottom, top, values[::-1]
        return values, (left, right, bottom, top)

    @property
    def true_aspect(self) -> float:
        """Height over width: in space if both sides are even and have one unit, and else in cells."""
        units = {plot_axis.quantity.unit.partition("_")[0] for plot_axis in (self.rows, self.columns)}
        if len(units) > 1 or not (self.rows.is_even and self.columns.is_even):
            return len(self.rows.values) / len(self.columns.values)
        left, right, bottom, top = self.upright()[1]
        return abs(top - bottom) / (right - left)

    @property
    def aspect(self) -> float:
        return float(np.clip(self.true_aspect, FLATTEST, TALLEST))

    @property
    def stretching(self) -> str:
        return "" if self.aspect == self.true_aspect else "The short side is stretched."


@dataclass(frozen=True)
class ColourScale:
    """Limits and colours that several pictures share."""

    low: float
    high: float
    colours: Colormap
    ticks: Sequence[float] | None = None

    @classmethod
    def spanning(cls, arrays: Iterable[np.ndarray], levels: Sequence[float] | None = None) -> Self:
        """From the least to the greatest finite value; or for the two `levels` of an automaton."""
        if levels is not None:
            low, high = levels
            return cls(low - (high - low) / 2, high + (high - low) / 2, SEQUENTIAL.resampled(2), levels)
        known = [values for array in arrays if (values := array[np.abs(array, dtype=float) < HUGE]).size] or [0.0]
        low, high = float(min(map(np.min, known))), float(max(map(np.max, known)))
        room = 0.0 if low < high else abs(low) / 10 or 1.0
        return cls(low - room, high + room, SEQUENTIAL)

    @classmethod
    def centred(cls, errors: np.ndarray) -> Self:
        """White at zero. A few wild cells do not bleach the rest."""
        sizes = np.abs(errors[np.abs(errors) < HUGE])
        limit = float(np.quantile(sizes, 1 - OUTLYING, method="higher") or sizes.max()) if sizes.size else 0.0
        return cls(-limit or -1.0, limit or 1.0, DIVERGING)

    @property
    def padded_limits(self) -> tuple[float, float]:
        """As the limits of an axis, for curves."""
        room = (self.high - self.low) / 20
        return self.low - room, self.high + room

    @property
    def options(self) -> dict[str, Any]:
        """For any artist that is coloured by value."""
        return {"cmap": self.colours, "norm": Normalize(self.low, self.high)}

    def bar(self, axes: Any, label: str, shown: Sequence[np.ndarray] = (), **options: Any) -> None:
        """A colour bar beside these axes, with a point at each end that values in `shown` pass."""
        unseen = (self.high - self.low) / self.colours.N * (self.ticks is None)
        below = any((values < self.low - unseen).any() for values in shown)
        above = any((values > self.high + unseen).any() for values in shown)
        extend, axes = ("neither", "min", "max", "both")[below + 2 * above], list(np.ravel(axes))
        ticks = self.ticks or MaxNLocator(6, steps=[1, 2, 5, 10], min_n_ticks=3)
        mappable, options = ScalarMappable(**self.options), {"pad": 0.02, "ticks": ticks} | options
        bar = axes[0].figure.colorbar(mappable, ax=axes, extend=extend, **options)
        if len(label) <= SYMBOL:
            bar.ax.set_title(label, size="medium")  # upright, where it cannot be taken for the next picture's
        else:
            bar.set_label(label)
        bar.ax.yaxis.set_offset_position("left")


def field_figure(rows: int, columns: int, aspect: float, bars: int = 1, **options: Any) -> tuple[Figure, np.ndarray]:
    """A figure that pictures of this shape fill, with room for so many colour bars beside a row."""
    margin = MARGIN_WIDTH + (bars - 1) * MARGIN_WIDTH / 2
    width = min((WIDTH - margin) / columns, min(MOST_PANEL_HEIGHT, MOST_HEIGHT / rows - GAP) / aspect)
    height = rows * (width * aspect + GAP) + MARGIN_HEIGHT
    figure, axes = new_figure(rows, columns, height, columns * width + margin, **options)
    figure.set_layout_engine("compressed")
    return figure, axes


def draw_plane(axes: Axes, plane: Plane, scale: ColourScale, aspect: float | None = None) -> None:
    values, extent = plane.upright()
    reach = scale.high - scale.low
    bounded = np.clip(values, scale.low - reach, scale.high + reach, dtype=float)  # infinity is not missing
    axes.imshow(bounded, extent=extent, aspect="auto", interpolation="nearest", **scale.options)
    axes.set_box_aspect(aspect or plane.aspect)
    axes.spines[:].set_visible(True)
    plane.columns.mark(axes.xaxis)
    plane.rows.mark(axes.yaxis)


def label_outer(axes: np.ndarray) -> None:
    for each in axes.flat:
        each.label_outer()


def set_apart(axes: Axes) -> None:
    """From the colour bar on its left, whose numbers would pass for those of its own axis."""
    axes.tick_params(left=False)
    axes.set_ylabel(" ")


def missing_note(arrays: Iterable[np.ndarray]) -> str:
    return GREY_IS_MISSING if any(np.isnan(values).any() for values in arrays) else ""
