"""The figures of a table's model, from `approximate`, `predict` or an estimator: the function and its errors."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import h5py
import numpy as np
from matplotlib.axes import Axes

from hpcgcnn.approximate.model import candidates_group
from hpcgcnn.figures.axes import legend_above, round_ticks
from hpcgcnn.figures.fields import ColourScale, field_figure, label_outer, set_apart
from hpcgcnn.figures.labels import PlottedQuantity, columns_of, texts
from hpcgcnn.figures.selection import selection_figures
from hpcgcnn.figures.style import (
    BLUE,
    GREY,
    INK,
    MOST_CHANNELS,
    RED,
    SKY,
    Illustration,
    left_out,
    new_figure,
    numbered,
    panel_grid,
    plain,
    sentences,
)
from hpcgcnn.figures.templates import TemplateLayout, template_figures
from hpcgcnn.figures.trajectories import trajectory_figure
from hpcgcnn.io.results import network_from_tree
from hpcgcnn.io.trees import read_tree
from hpcgcnn.model.network import Network

CURVE_POINTS, SURFACE_SIDE = 400, 120
EFFECT_POINTS, EFFECT_ROWS, MOST_EFFECTS = 40, 100, 6
MOST_VECTOR_POINTS = 2000  # more are rasterised in PDF and SVG
CONTOURS = 8
LOOKS = {"training": (BLUE, "o"), "test": (RED, "^"), "predicted": (BLUE, "o")}

MOST_POINTS, MOST_VALUES = 20_000, 2**22  # of a set


@dataclass(frozen=True, eq=False)
class PlottedPoints:
    x: np.ndarray  # (point, input)
    y: np.ndarray  # the true values; the predicted ones, where there is no truth
    errors: np.ndarray | None


@dataclass(frozen=True, eq=False)
class FittedOutput:
    """One output of a table's model, with the points that the result has of it."""

    network: Network
    inputs: list[PlottedQuantity]
    target: PlottedQuantity
    sets: dict[str, PlottedPoints]
    low: np.ndarray  # of each input, over the training points and those in `sets`
    high: np.ndarray
    thinning: str  # what a caption says, if points were left out

    @property
    def marked(self) -> dict[str, PlottedPoints]:
        return {name: points for name, points in self.sets.items() if name in LOOKS}

    @property
    def has_errors(self) -> bool:
        return "training" in self.sets

    @cached_property
    def typical(self) -> np.ndarray:
        """Rows to average over: some of the points, or else the middle of the range."""
        rows = next((points.x for points in self.sets.values()), (self.low / 2 + self.high / 2)[None])
        return rows[np.random.default_rng(0).permutation(len(rows))[:EFFECT_ROWS]]

    def sweep(self, column: int, count: int) -> np.ndarray:
        low, high = self.low[column], self.high[column]
        return np.linspace(low, high, count) if low < high else low + np.linspace(-0.5, 0.5, count)


def _dots(count: int) -> dict[str, Any]:
    return {"s": float(np.clip(4000 / count, 1.5, 12)), "rasterized": count > MOST_VECTOR_POINTS}


def _scatter(axes: Axes, name: str, x: np.ndarray, y: np.ndarray) -> None:
    axes.scatter(
        x, y, color=LOOKS[name][0], marker=LOOKS[name][1], alpha=0.7, linewidths=0, label=name, **_dots(len(x))
    )


def _curve(fit: FittedOutput, name: str) -> Illustration:
    figure, grid = new_figure(1 + fit.has_errors, 1, 3 + fit.has_errors, 5, height_ratios=(5, 2)[: 1 + fit.has_errors])
    top, bottom, sweep = grid[0, 0], grid[-1, 0], fit.sweep(0, CURVE_POINTS)
    for label, points in fit.marked.items():
        _scatter(top, label, points.x[:, 0], points.y)
        if points.errors is not None:
            _scatter(bottom, label, points.x[:, 0], points.errors)
    top.plot(sweep, fit.network(sweep[:, None])[:, 0], color=INK, linewidth=0.9, label="model")
    top.set_ylabel(fit.target.label())
    bottom.set_xlabel(fit.inputs[0].label())
    if fit.has_errors:
        bottom.axhline(0, color=GREY, linewidth=0.5)
        bottom.set(ylabel=fit.target.label("error"), xlim=top.get_xlim())
        figure.align_ylabels()
    label_outer(grid)
    legend_above(figure)
    caption = sentences("The fitted function.", fit.has_errors and "Below: predicted minus true.", fit.thinning)
    return Illustration(name, f"The fit of {plain(fit.target.name)}", caption, figure)


def _paint(axes: Axes, x: np.ndarray, values: np.ndarray, scale: ColourScale) -> None:
    """As a surface if the points fill a grid, and else as dots: nothing is made up between scattered points."""
    (xs, columns), (ys, rows) = (np.unique(along, return_inverse=True) for along in x.T)
    if min(len(xs), len(ys)) > 1 and len(xs) * len(ys) == len(np.unique(rows * len(xs) + columns)) == len(x):
        surface = np.empty((len(ys), len(xs)))
        surface[rows, columns] = values
        axes.pcolormesh(xs, ys, surface, shading="nearest", rasterized=True, **scale.options)
    else:
        order = np.abs(values - (scale.low + scale.high) / 2).argsort()  # the extremes lie on top
        look = _dots(len(x)) | scale.options
        axes.scatter(x[order, 0], x[order, 1], c=values[order], edgecolors=GREY, linewidths=0.15, clip_on=False, **look)


def _surfaces(fit: FittedOutput, pair: list[int], name: str) -> Illustration:
    """Over two inputs, with any others at their medians."""
    sweeps, is_slice = [fit.sweep(column, SURFACE_SIDE) for column in pair], len(fit.inputs) > 2
    rows, fixed = np.stack(np.meshgrid(*sweeps), -1), np.median(fit.typical, axis=0)
    fixed[pair] = 0
    surface = fit.network.after(np.eye(len(fixed))[:, pair], fixed)(rows.reshape(-1, 2)).reshape(rows.shape[:2])
    points = fit.sets.get("overall") or next(iter(fit.sets.values()), None)
    titles = ["true", "fitted", "error"] if fit.has_errors else ["predicted"] * bool(points) + ["fitted"]
    figure, grid = field_figure(1, len(titles), 1.0, 1 + fit.has_errors, sharex=True, sharey=True)
    panels, scale = dict(zip(titles, grid[0], strict=True)), ColourScale.spanning([points.y if points else surface])
    panels["fitted"].pcolormesh(*sweeps, surface, shading="gouraud", rasterized=True, **scale.options)
    if surface.min() < surface.max():
        levels = np.linspace(scale.low, scale.high, CONTOURS + 2)[1:-1]
        panels["fitted"].contour(*sweeps, surface, levels, colors="white", linewidths=0.3, linestyles="solid")
    scale.bar(grid[0, :2], fit.target.label(), [surface])
    if points:
        _paint(grid[0, 0], points.x[:, pair], points.y, scale)
    if points and points.errors is not None:
        _paint(panels["error"], points.x[:, pair], points.errors, error := ColourScale.centred(points.errors))
        error.bar(panels["error"], fit.target.label("error"), [points.errors])
    if is_marked := "overall" in fit.sets and len(training := fit.sets["training"].x) <= MOST_VECTOR_POINTS / 10:
        panels["error"].plot(*training[:, pair].T, "o", color=INK, markersize=1.2, markeredgewidth=0)
    for title, axes in panels.items():
        axes.set(title=title, xlabel=fit.inputs[pair[0]].label(), ylabel=fit.inputs[pair[1]].label(), box_aspect=1)
        round_ticks(axes.xaxis, counts=False)
    label_outer(grid)
    if fit.has_errors:
        set_apart(panels["error"])
    caption = sentences(
        "The fitted surface" + (", on the same colour scale as the points." if points else "."),
        points and "Away from them it is an extrapolation.",
        is_slice and "These two inputs matter most. The surface holds the others at their medians; the points do not.",
        fit.has_errors and "The error is predicted minus true.",
        is_marked and "Black dots are the training points.",
        fit.thinning,
    )
    return Illustration(name, f"Surfaces of {plain(fit.target.name)}", caption, figure)


def _agreement(fit: FittedOutput, name: str) -> Illustration:
    figure, ((left, right),) = new_figure(1, 2, 3.2)
    for label, points in fit.marked.items():
        assert points.errors is not None
        _scatter(left, label, points.y, points.y + points.errors)
        _scatter(right, label, points.y + points.errors, points.errors)
    limits = min(left.get_xlim()[0], left.get_ylim()[0]), max(left.get_xlim()[1], left.get_ylim()[1])
    left.plot(limits, limits, color=GREY, linewidth=0.5)
    right.axhline(0, color=GREY, linewidth=0.5)
    left.set(xlim=limits, ylim=limits, xlabel=f"true {fit.target.label()}", ylabel=fit.target.label("predicted"))
    right.set(xlabel=f"predicted {fit.target.label()}", ylabel=fit.target.label("error"))
    if len(fit.marked) > 1:
        legend_above(figure)
    caption = sentences(
        "Each point's prediction against its true value; and its error, predicted minus true, against the prediction.",
        fit.thinning,
    )
    return Illustration(name, f"Predicted against true {plain(fit.target.name)}", caption, figure)


def _effects(fit: FittedOutput, columns: list[int], name: str) -> Illustration:
    """Partial dependence (Friedman 2001)."""
    figure, grid = panel_grid(len(columns), 3, 1.9, sharey=True)
    for axes, column in zip(grid, columns, strict=True):
        sweep, rows = fit.sweep(column, EFFECT_POINTS), np.tile(fit.typical, (EFFECT_POINTS, 1))
        rows[:, column] = sweep.repeat(len(fit.typical))
        values = fit.network(rows).reshape(EFFECT_POINTS, -1)
        axes.fill_between(sweep, *np.quantile(values, [0.1, 0.9], axis=1), color=SKY, alpha=0.35, linewidth=0)
        axes.plot(sweep, values.mean(axis=1), color=BLUE)
        axes.plot(rug := fit.typical[:, column], 0 * rug + 0.02, "|", color=GREY, transform=axes.get_xaxis_transform())
        axes.set_xlabel(fit.inputs[column].label())
        round_ticks(axes.xaxis, counts=False)
    figure.supylabel(fit.target.label(), fontsize="medium")
    caption = sentences(
        "The prediction as one input sweeps its range, the most influential first.",
        f"The line is the mean over {len(fit.typical)} points, whose own values are marked; the band holds 80% of them."
        if fit.sets
        else "The others are held in the middle of theirs.",
        left_out(len(fit.inputs), "inputs", MOST_EFFECTS),
    )
    return Illustration(name, f"Each input's effect on {plain(fit.target.name)}", caption, figure)


def surface_figures(fit: FittedOutput, suffix: str) -> Iterator[Illustration]:
    if len(fit.inputs) == 1:
        yield _curve(fit, f"fit{suffix}")
        return
    spreads = fit.typical.std(axis=0) if len(fit.typical) > 1 else fit.high - fit.low
    influence = np.abs(fit.network.jacobian(fit.typical)[:, 0]).mean(axis=0) * spreads
    ranking = np.argsort(-influence, kind="stable").tolist()
    yield _surfaces(fit, sorted(ranking[:2]), f"surfaces{suffix}")
    if fit.has_errors:
        yield _agreement(fit, f"fit{suffix}")
    if len(fit.inputs) > 2:
        yield _effects(fit, ranking[:MOST_EFFECTS], f"effects{suffix}")


def _rows(x: h5py.Dataset) -> slice:
    """A stride that is prime to the count is unlikely to follow the lines of a grid."""
    stride = -(-len(x) // min(MOST_POINTS, MOST_VALUES // x.shape[1])) or 1
    while np.gcd(stride, len(x)) > 1 and stride > 1:
        stride += 1
    return slice(None, None, stride)


def _sets(file: h5py.File, output: int) -> tuple[dict[str, PlottedPoints], int]:
    """The points, and the longest stride at which they were read."""
    if "inputs" in file:
        rows = _rows(file["inputs"])
        x = file["inputs"][rows]
        predicted = file["prediction"][rows].reshape(len(x), -1)[:, output]
        known = ~np.isnan(predicted)
        return {"predicted": PlottedPoints(x[known], predicted[known], None)} if known.any() else {}, rows.step
    sets, stride = {}, 1
    for name in (name for name in ("training", "test", "overall") if f"points/{name}" in file):
        group = file["points"][name]
        rows = _rows(group["x"])
        true, stride = group["y"][rows, output], max(stride, rows.step)
        sets[name] = PlottedPoints(group["x"][rows], true, group["predicted"][rows, output] - true)
    return sets, stride


def _names(model: h5py.Group, dataset: str, letter: str, count: int) -> list[str]:
    if dataset in model:
        return texts(model[dataset])
    return [letter] if (letter, count) == ("y", 1) else [f"{letter}{index}" for index in range(count)]


def table_figures(file: h5py.File) -> Iterator[Illustration]:
    model = file["model"]
    network = network_from_tree(read_tree(model))
    names = _names(model, "feature_names", "x", network.n_inputs) + _names(
        model, "target_names", "y", network.n_outputs
    )
    columns = columns_of(file, names)
    inputs, targets = columns[: network.n_inputs], columns[network.n_inputs :]
    if "baselines" not in model:  # GCNNRegressor keeps no range to draw the function over
        yield from selection_figures(file, targets)
        yield from template_figures(
            network, TemplateLayout.of_table([each.name for each in inputs]), names[network.n_inputs :]
        )
        return
    for output, target in enumerate(shown := targets[:MOST_CHANNELS]):
        suffix, (sets, stride) = numbered("", output, len(shown)), _sets(file, output)
        if "inputs" not in file and candidates_group(output) in file:
            yield trajectory_figure(file[candidates_group(output)], target, f"trajectories{suffix}")
        seen = np.vstack([model["baselines/low"], model["baselines/high"], *(points.x for points in sets.values())])
        notes = sentences(stride > 1 and f"One point in {stride:,} is drawn.", left_out(len(targets), "targets"))
        own = network.then(np.eye(network.n_outputs)[[output]])
        yield from surface_figures(
            FittedOutput(own, inputs, target, sets, seen.min(axis=0), seen.max(axis=0), notes), suffix
        )
