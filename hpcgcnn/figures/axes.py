"""The axes of line plots: log scales, ticks, markers and legends, and a model's errors beside its baselines."""

import math
from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any, Literal

import numpy as np
from matplotlib import ticker
from matplotlib.axes import Axes
from matplotlib.axis import Axis, XAxis
from matplotlib.figure import Figure

from hpcgcnn.figures.style import COLOURS, MARKERS, MINUS, steps_ahead
from hpcgcnn.figures.values import drawable

SUPERSCRIPTS = str.maketrans("-0123456789", "⁻⁰¹²³⁴⁵⁶⁷⁸⁹")
MINOR_LABELS = {0.5: None, 1.0: (2, 3, 5), 2.2: (3,)}  # by the most decades on the axis; None is all
MOST_TICKS, SIGNED_TICKS = 8, 6  # the second on a log scale of both signs
LONGEST_TICK = 12  # letters
DIGIT_POINTS = 5.5  # that each letter of a tick's label needs, with its share of the gap

MOST_MARKED = 30  # points of a curve that get markers
DASHES = ("-", "--", "-.", ":")
LEGEND_KEY, LETTER = 0.5, 0.058  # inches
WIDE_RANGE = 30.0  # errors that differ by more than this factor get a log scale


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


def marks(index: int, points: int) -> dict[str, Any]:
    """How the curve with this index is told from the others, also in black and white."""
    marker = MARKERS[index % len(MARKERS)] if points <= MOST_MARKED else None
    return {"color": COLOURS[index % len(COLOURS)], "linestyle": DASHES[index % len(DASHES)], "marker": marker}


def error_scale(axes: Axes, errors: Any) -> None:
    """From zero; or logarithmic, where the errors are of very different sizes and none is zero."""
    errors = np.ravel(errors)
    known = errors[~np.isnan(errors)]
    if known.size and known.max() > WIDE_RANGE * known.min() > 0:
        log_scale(axes)
    else:
        axes.set_ylim(bottom=-0.02 * axes.get_ylim()[1] * (known == 0).any())


def draw_errors(axes: Axes, horizons: np.ndarray, errors: Mapping[str, np.ndarray], label: str) -> None:
    """The model, which comes first, over its baselines."""
    curves = drawable(list(errors.values()))
    if len(horizons) == 1:
        axes.bar(list(errors), curves[:, 0], 0.6, color=COLOURS[: len(errors)])
        axes.set_ylabel(label)
        axes.set_title(steps_ahead(horizons[0]))
        error_scale(axes, curves)
        return
    for index, (name, curve) in enumerate(zip(errors, curves, strict=True)):
        weight = {"linewidth": 1.6, "zorder": 3} if not index else {"markerfacecolor": "none"}
        axes.plot(horizons, curve, label=name, **marks(index, len(horizons)), **weight)
    axes.set(xlabel="steps ahead", ylabel=label)
    whole_ticks(axes)
    error_scale(axes, curves)


def legend_above(figure: Figure) -> None:
    """One legend for all panels, where it covers nothing."""
    entries = {
        label: handle for axes in figure.axes for handle, label in zip(*axes.get_legend_handles_labels(), strict=True)
    }
    if entries:
        inches = sum(LEGEND_KEY + LETTER * len(label) for label in entries)
        rows = math.ceil(inches / (0.9 * figure.get_figwidth()))
        figure.legend(entries.values(), entries, loc="outside upper center", ncols=math.ceil(len(entries) / rows))
