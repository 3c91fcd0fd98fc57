"""The figures of a table's model, from `approximate`, `predict` or an estimator: the function and its errors."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import h5py
import numpy as np
from matplotlib.axes import Axes

from hpcgcnn.approximate.columns import TableColumns
from hpcgcnn.approximate.model import TableModel, candidates_group
from hpcgcnn.figures.axes import legend_above, round_ticks
from hpcgcnn.figures.fields import ColourScale, field_figure, label_outer, set_apart
from hpcgcnn.figures.labels import PlottedQuantity, columns_of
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
from hpcgcnn.figures.templates import TemplateLayout, network_templates, template_figures
from hpcgcnn.figures.trajectories import trajectory_figure
from hpcgcnn.model.network import Network

CURVE_POINTS, SURFACE_SIDE = 400, 120
EFFECT_POINTS, EFFECT_ROWS, MOST_EFFECTS = 40, 100, 6
MOST_NAMED, LONGEST_CATEGORY = 16, 12  # categories along an axis; and letters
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
    columns: TableColumns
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
    def spans(self) -> list[slice]:
        return self.columns.spans(self.columns.feature_count(len(self.inputs)))

    def central(self, rows: np.ndarray) -> np.ndarray:
        """One row: the median of each number, and the commonest of each kind of category."""
        features = np.median(rows[:, [span.start for span in self.spans]], axis=0)
        for feature in self.columns.categories:
            features[feature] = rows[:, self.spans[feature]].sum(axis=0).argmax()
        return self.columns.encoded(features[None])[0]

    @cached_property
    def typical(self) -> np.ndarray:
        """Rows to average over: some of the points, or else the middle of the range."""
        rows = next(
            (points.x for points in self.sets.values()), self.central((self.low / 2 + self.high / 2)[None])[None]
        )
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
    """Over two inputs, with any others at their `central` values."""
    sweeps, is_slice = [fit.sweep(column, SURFACE_SIDE) for column in pair], len(fit.inputs) > 2
    rows, fixed = np.stack(np.meshgrid(*sweeps), -1), fit.central(fit.typical)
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
        is_slice and "These two numbers matter most. The surface holds the others at their medians; the points do not.",
        fit.columns.categories and "The surface is that of the commonest categories.",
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


def _number_effect(axes: Axes, fit: FittedOutput, column: int) -> None:
    sweep = fit.sweep(column, EFFECT_POINTS)
    mean, low, high = _dependence(fit, slice(column, column + 1), sweep[:, None])
    axes.fill_between(sweep, low, high, color=SKY, alpha=0.35, linewidth=0)
    axes.plot(sweep, mean, color=BLUE)
    axes.plot(rug := fit.typical[:, column], 0 * rug + 0.02, "|", color=GREY, transform=axes.get_xaxis_transform())
    axes.set_xlabel(fit.inputs[column].label())
    round_ticks(axes.xaxis, counts=False)


def _category_effect(axes: Axes, fit: FittedOutput, feature: int) -> None:
    """The categories in the order of their effects. Of many, only some are named."""
    names = fit.columns.categories[feature]
    mean, low, high = _dependence(fit, fit.spans[feature], np.eye(len(names)))
    order, places = mean.argsort(kind="stable"), np.arange(len(names))
    axes.vlines(places, low[order], high[order], color=SKY, alpha=0.35, linewidth=min(6, 60 / len(names)))
    axes.plot(places, mean[order], "o", color=BLUE)
    named = places[:: -(-len(names) // MOST_NAMED)]
    labels = [plain(names[k] or "(blank)", LONGEST_CATEGORY) for k in order[named]]
    axes.set_xticks(named, labels, rotation=90 * (len(labels) * max(map(len, labels)) > 2 * LONGEST_CATEGORY))
    axes.set(xlabel=plain(fit.columns.feature_name(feature)), xlim=(-0.5, len(names) - 0.5))


def _dependence(fit: FittedOutput, span: slice, settings: np.ndarray) -> np.ndarray:
    """Partial dependence (Friedman 2001) on each of these settings of some inputs: its mean, and its band of 80%."""
    rows = np.tile(fit.typical, (len(settings), 1))
    rows[:, span] = settings.repeat(len(fit.typical), axis=0)
    values = fit.network(rows).reshape(len(settings), -1)
    return np.vstack([values.mean(axis=1), np.quantile(values, [0.1, 0.9], axis=1)])


def _effects(fit: FittedOutput, features: list[int], name: str) -> Illustration:
    figure, grid = panel_grid(len(features), 3, 1.9, sharey=True)
    for axes, feature in zip(grid, features, strict=True):
        if feature in fit.columns.categories:
            _category_effect(axes, fit, feature)
        else:
            _number_effect(axes, fit, fit.spans[feature].start)
    figure.supylabel(fit.target.label(), fontsize="medium")
    caption = sentences(
        "The prediction as one input sweeps its range, the most influential first.",
        f"The line is the mean over {len(fit.typical)} points, whose own values are marked; the band holds 80% of them."
        if fit.sets
        else "The others are held in the middle of theirs.",
        left_out(len(fit.spans), "inputs", MOST_EFFECTS),
    )
    return Illustration(name, f"Each input's effect on {plain(fit.target.name)}", caption, figure)


def surface_figures(fit: FittedOutput, suffix: str) -> Iterator[Illustration]:
    if len(fit.inputs) == 1 and not fit.columns.categories:
        yield _curve(fit, f"fit{suffix}")
        return
    spreads = fit.typical.std(axis=0) if len(fit.typical) > 1 else fit.high - fit.low
    influence = np.abs(fit.network.jacobian(fit.typical)[:, 0]).mean(axis=0) * spreads
    ranking = np.argsort([-influence[span].max() for span in fit.spans], kind="stable").tolist()
    numbers = [fit.spans[feature].start for feature in ranking if feature not in fit.columns.categories]
    if len(numbers) > 1:
        yield _surfaces(fit, sorted(numbers[:2]), f"surfaces{suffix}")
    if fit.has_errors:
        yield _agreement(fit, f"fit{suffix}")
    if len(fit.inputs) > 2 or fit.columns.categories:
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


def table_figures(file: h5py.File) -> Iterator[Illustration]:
    model = TableModel.stored_in(file)
    network, baselines, columns = (
        model.network,
        model.baselines,
        columns_of(file, model.input_names + model.output_names),
    )
    inputs, targets = columns[: network.n_inputs], columns[network.n_inputs :]
    if baselines is None:  # GCNNRegressor keeps no range to draw the function over
        yield from selection_figures(file, targets)
        yield from template_figures(
            network_templates(network, model.output_names), TemplateLayout.of_table([each.name for each in inputs])
        )
        return
    for output, target in enumerate(shown := targets[:MOST_CHANNELS]):
        suffix, (sets, stride) = numbered("", output, len(shown)), _sets(file, output)
        if "inputs" not in file and candidates_group(output) in file:
            yield trajectory_figure(file[candidates_group(output)], target, f"trajectories{suffix}")
        seen = np.vstack([baselines.low, baselines.high, *(points.x for points in sets.values())])
        notes = sentences(stride > 1 and f"One point in {stride:,} is drawn.", left_out(len(targets), "targets"))
        own = network.then(np.eye(network.n_outputs)[[output]])
        fit = FittedOutput(own, inputs, model.columns, target, sets, seen.min(axis=0), seen.max(axis=0), notes)
        yield from surface_figures(fit, suffix)
