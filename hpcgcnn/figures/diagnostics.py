"""What was measured while a simulation ran."""

from collections.abc import Iterator
from dataclasses import dataclass

import h5py
import numpy as np
from matplotlib.axes import Axes

from hpcgcnn.figures.axes import log_scale, marks, whole_ticks
from hpcgcnn.figures.fields import ColourScale
from hpcgcnn.figures.labels import PlottedQuantity, channels_of, texts
from hpcgcnn.figures.style import (
    BLUE,
    GREY,
    INK,
    MOST_CHANNELS,
    SKY,
    Illustration,
    left_out,
    numbered,
    panel_grid,
    plain,
    sentences,
)
from hpcgcnn.figures.values import BLOWN_UP, at_rows, drawable, thinned

MOST_ROWS, MOST_BINS = 300, 256  # of histograms or correlations
PANEL_HEIGHT = 2.0


@dataclass(frozen=True)
class ChannelDiagnostics:
    """The diagnostics of one channel."""

    group: h5py.Group
    index: tuple[int, ...]  # of the channel; empty where there is only one
    quantity: PlottedQuantity

    @property
    def diverged(self) -> bool:
        return "diverged_at_step" in self.group.file.attrs

    def curve(self, name: str) -> tuple[np.ndarray, np.ndarray]:
        rows, values = thinned(self.group[name], *self.index[: self.group[name].ndim - 1])
        return at_rows(self.group["step"], rows), values

    def rows(self, name: str, first: int = 0) -> np.ndarray:
        """Evenly spaced ones, from the `first` on."""
        dataset = self.group[name]
        stride = -(-(len(dataset) - first) // MOST_ROWS) | 1
        return drawable(dataset[(slice(first, None, stride), *self.index[: dataset.ndim - 1])])


def _against_steps(axes: Axes, measured: ChannelDiagnostics, label: str, *curves: np.ndarray) -> None:
    axes.set(xlabel="step", ylabel=label)
    whole_ticks(axes)
    sizes = np.nan_to_num(np.abs(curves)).max(axis=0)
    if measured.diverged and sizes.max() > BLOWN_UP**2 * (first := sizes[0] or 1.0):
        log_scale(axes, linear_within=None if np.nanmin(curves) > 0 else 10 ** np.ceil(np.log10(first)))


def _range(axes: Axes, measured: ChannelDiagnostics) -> str:
    (steps, mean), (_, least), (_, most) = map(measured.curve, ("mean", "minimum", "maximum"))
    if len(steps) < len(measured.group["step"]):  # thinned to each bin's least and greatest
        least, most = least[::2].repeat(2), most[1::2].repeat(2)
    axes.fill_between(steps, least, most, color=SKY, alpha=0.35, linewidth=0)
    axes.plot(steps, mean, **marks(0, len(steps)), linewidth=0.9)
    axes.set_title("Mean and range")
    _against_steps(axes, measured, measured.quantity.label(), least, most)
    return "The mean, within the band from the minimum to the maximum."


def _standard_deviation(axes: Axes, measured: ChannelDiagnostics) -> str:
    steps, variance = measured.curve("variance")
    axes.plot(steps, spread := np.sqrt(variance.clip(0)), **marks(0, len(steps)), linewidth=0.9)
    axes.set_title("Standard deviation")
    _against_steps(axes, measured, measured.quantity.label("standard deviation"), spread)
    return "The standard deviation over the lattice."


def _histogram(axes: Axes, measured: ChannelDiagnostics) -> str:
    """Each step may have bins of its own, so the counts are shared out again among common ones."""
    counts, edges, steps = (measured.rows(name) for name in ("histogram", "histogram_edges", "step"))
    widths = np.nan_to_num(edges[:, -1] - edges[:, 0], nan=np.inf)
    span = ColourScale.spanning(
        [edges[widths <= max(BLOWN_UP * widths[0], widths.min())]] if measured.diverged else [edges]
    )
    common = np.linspace(span.low, span.high, min(counts.shape[1], MOST_BINS) + 1)
    below = np.pad(counts.cumsum(axis=1), ((0, 0), (1, 0))) / counts.sum(axis=1, keepdims=True).clip(1)
    shares = np.diff([np.interp(common, own, total) for own, total in zip(edges, below, strict=True)]).T
    scale, half = ColourScale.spanning([shares, np.zeros(1)]), (steps[1] - steps[0]) / 2 if len(steps) > 1 else 0.5
    extent = (steps[0] - half, steps[-1] + half, common[0], common[-1])
    axes.imshow(shares, extent=extent, origin="lower", aspect="auto", interpolation="nearest", **scale.options)
    axes.set(title="Histogram", xlabel="step", ylabel=measured.quantity.label())
    whole_ticks(axes)
    axes.figure.colorbar(axes.images[0], axes.inset_axes((1.03, 0, 0.04, 1)), label="share of cells")
    return "The histogram at each step, on common bins."


def _correlation(axes: Axes, measured: ChannelDiagnostics) -> str:
    late = np.ma.masked_invalid(measured.rows("correlation", len(measured.group["step"]) // 2)).mean(axis=0)
    axes.axhline(0, color=GREY, linewidth=0.5)
    for index, (axis, curve) in enumerate(zip(texts(measured.group["axis"]), late, strict=True)):
        axes.plot(curve, label=f"along {axis}", **marks(index, len(curve)))
    axes.set(title="Correlation", xlabel="distance [cells]", ylabel="correlation")
    whole_ticks(axes)
    axes.legend()
    return "The correlation in space, averaged over the second half of the run."


def _lyapunov(axes: Axes, measured: ChannelDiagnostics) -> str:
    steps, exponent = measured.curve("lyapunov")
    axes.axhline(0, color=GREY, linewidth=0.5)
    axes.plot(steps, exponent, color=BLUE, marker="o", markevery=[-1], markerfacecolor=INK, markeredgewidth=0)
    last = measured.group["lyapunov"][-1]
    axes.set(title="Largest Lyapunov exponent" + f": {last:.4g}" * (not np.isnan(last)), xlabel="step")
    axes.set_ylabel("estimate so far, per step")
    whole_ticks(axes)
    return "The running estimate of the largest Lyapunov exponent, which is positive for chaos."


PANELS = {
    "mean": _range,
    "variance": _standard_deviation,
    "histogram": _histogram,
    "correlation": _correlation,
    "lyapunov": _lyapunov,
}


def diagnostic_figures(file: h5py.File) -> Iterator[Illustration]:
    group, channels = file["diagnostics"], channels_of(file)
    for channel, quantity in enumerate(shown := channels[:MOST_CHANNELS]):
        panels = [draw for name, draw in PANELS.items() if name in group and (name != "lyapunov" or not channel)]
        if not panels or not len(group["step"]):
            return
        figure, grid = panel_grid(len(panels), 2, PANEL_HEIGHT)
        measured = ChannelDiagnostics(group, (channel,) * (len(channels) > 1), quantity)
        parts = [draw(axes, measured) for draw, axes in zip(panels, grid, strict=True)]
        caption = sentences(
            "Over the whole lattice, without masked cells.", *parts, left_out(len(channels), "channels")
        )
        title = f"Diagnostics of {plain(quantity.name)}"
        yield Illustration(numbered("diagnostics", channel, len(shown)), title, caption, figure)
