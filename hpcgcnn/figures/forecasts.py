"""A series with its forecast, the backtest, and the thesis's curves of error against training length."""

from collections.abc import Iterator
from typing import Any

import h5py
import numpy as np
from matplotlib.axes import Axes
from matplotlib.dates import AutoDateLocator, ConciseDateFormatter

from hpcgcnn.figures.axes import MOST_MARKED, draw_errors, legend_above, log_scale, marks, whole_ticks
from hpcgcnn.figures.labels import PlottedQuantity, columns_of
from hpcgcnn.figures.style import (
    BLUE,
    GREY,
    INK,
    RED,
    SKY,
    Illustration,
    left_out,
    new_figure,
    panel_grid,
    plain,
    sentences,
    steps_ahead,
)
from hpcgcnn.figures.trajectories import draw_curves
from hpcgcnn.figures.values import MOST_BINS, at_rows, drawable, thinned
from hpcgcnn.forecast.validation import BASELINES
from hpcgcnn.io.results import stored_summary
from hpcgcnn.io.trees import read_array

LEAD_IN, SHORTEST_LEAD_IN = 4, 40  # points before the forecast: times the longest horizon, and at least
MOST_ORIGINS = 300
MOST_NETWORKS = MOST_SERIES = 12
SCORED = {"backtest": "the backtest", "test": "the test series"}
BAND: dict[str, Any] = {"color": SKY, "alpha": 0.45, "linewidth": 0}


def _as_times(stamps: np.ndarray) -> np.ndarray:
    return stamps.astype(str).astype("datetime64[us]") if stamps.dtype.kind in "OU" else stamps


class PlottedSeries:
    """The forecast column of /series, which is read only in part."""

    def __init__(self, file: h5py.File) -> None:
        self.values, self.time, self.starts = file["series/values"], file.get("series/time"), file["series/starts"][1:]
        self.summary = stored_summary(file)
        self.quantity = columns_of(file, [self.summary["series"]])[0]
        is_dated = self.time is not None and self.time.dtype == object
        self.clock = (
            PlottedQuantity("row")
            if self.time is None
            else PlottedQuantity.of(self.time, "date" if is_dated else "time")
        )

    def __len__(self) -> int:
        return len(self.values)

    def times(self, rows: np.ndarray) -> np.ndarray:
        return rows if self.time is None else _as_times(at_rows(self.time, rows))

    def draw(self, axes: Axes, rows: np.ndarray, values: np.ndarray, width: float) -> None:
        """The line breaks between recordings, and a point between two holes gets a dot."""
        breaks = np.searchsorted(rows, self.starts[(self.starts > rows[0]) & (self.starts <= rows[-1])])
        times = self.times(rows)
        times, values = np.insert(times, breaks, times[breaks]), np.insert(values, breaks, np.nan)
        holes = np.pad(np.isnan(values), 1, constant_values=True)
        alone = (holes[:-2] & holes[2:]).tolist()
        axes.plot(times, values, ".-", color=INK, linewidth=width, markersize=2, markevery=alone, label="series")
        axes.set(xlabel=self.clock.label(), ylabel=self.quantity.label(), xmargin=0.01)
        if self.time is None:
            whole_ticks(axes)


def _interval_name(file: h5py.File) -> str:
    return f"{100 * file['forecast'].attrs['coverage']:g}% interval"


def _draw_forecast(axes: Axes, times: np.ndarray, forecast: h5py.Group, is_close: bool, *series: int) -> None:
    """A band where every step is forecast, and bars where only some are."""
    value, lower, upper = (drawable(forecast[name][series]) for name in ("value", "lower", "upper"))
    label, is_dense = _interval_name(forecast.file), np.ptp(forecast["horizon"]) + 1 == len(value) > 1
    if is_dense:
        axes.fill_between(times, lower, upper, label=label, **BAND)
    else:
        axes.vlines(times, lower, upper, color=SKY, linewidth=3 if is_close else 1, label=label)
    marker = "o" if not is_dense or (is_close and len(value) <= MOST_MARKED) else None
    look: dict[str, Any] = {"linestyle": "-" if is_dense else "none", "markersize": 3 if is_close else 1.5}
    axes.plot(times, value, color=BLUE, marker=marker, label="forecast", **look)


def _forecast(file: h5py.File, series: PlottedSeries) -> Illustration:
    forecast, trend = file["forecast"], series.summary.get("trend", {})
    horizons = forecast["horizon"][...]
    ahead = _as_times(read_array(forecast["time"])) if "time" in forecast else len(series) - 1 + horizons
    first = max(len(series) - max(LEAD_IN * horizons.max(), SHORTEST_LEAD_IN), 0)
    is_long = bool(first > len(series) / 3)  # a short series needs no second, closer view
    figure, grid = new_figure(1 + is_long, 1, 4.6 if is_long else 2.8)
    whole, close, first = grid[0, 0], grid[-1, 0], first * is_long
    if is_long:
        series.draw(whole, *thinned(series.values, 0), 0.6 if len(series) < MOST_BINS else 0.3)
        whole.set_xlabel("")
    rows, values = thinned(series.values[first:, 0])
    series.draw(close, first + rows, values, 1.0)
    for axes in grid.flat:
        _draw_forecast(axes, ahead, forecast, axes is close)
    if "backtest" in file:
        span = series.times(np.array([file["backtest/origins"][0], len(series) - 1]))
        whole.axvspan(*span, color=GREY, alpha=0.12, linewidth=0, label="backtest")
    if trend.get("reversed"):
        whole.axvline(series.times(np.array([trend["row"]]))[0], color=RED, linestyle="--", label="trend reverses")
    figure.align_ylabels()
    legend_above(figure)
    caption = sentences("The series, with the forecast and its interval.", is_long and "Below: its end, enlarged.")
    return Illustration("forecast", f"Forecast of {plain(series.quantity.name)}", caption, figure)


def _past_forecasts(group: h5py.Group, series: PlottedSeries, name: str) -> Illustration:
    """Past forecasts at the shortest and the longest horizon, at the times that they were for."""
    horizons = group["horizons"][...]
    known = ~np.isnan(group["truth"][...])
    columns = np.flatnonzero(known.any(axis=0))
    columns = np.unique(columns[[0, -1]] if len(columns) else [0])
    figure, grid = new_figure(len(columns), 1, 0.6 + 1.9 * len(columns), sharex=True, sharey=True)
    for axes, column in zip(grid.flat, columns, strict=True):
        last = np.flatnonzero(known[:, column])[-MOST_ORIGINS:]
        rows = group["origins"][...][last] + horizons[column]
        times = series.times(rows) if name == "backtest" and len(rows) else rows
        gaps = np.flatnonzero(np.diff(rows) > 3 * np.median(np.diff(rows, prepend=0, append=0)).clip(1)) + 1
        times = np.insert(times, gaps, times[gaps])
        truth, value, lower, upper = (
            np.insert(drawable(group[part][:, column][last]), gaps, np.nan)
            for part in ("truth", "forecast", "lower", "upper")
        )
        axes.fill_between(times, lower, upper, label=_interval_name(group.file), **BAND)
        axes.plot(times, truth, color=INK, linewidth=0.8, marker="." if len(rows) < 3 else None, label="series")
        axes.plot(times, value, color=BLUE, linewidth=0.8, linestyle=(0, (4, 1)), label="forecast")
        axes.set_title(steps_ahead(horizons[column]), loc="left")
        axes.set(xlabel=series.clock.label() if name == "backtest" else "row", xmargin=0.01)
        if name != "backtest" or series.time is None:
            whole_ticks(axes)
        axes.label_outer()
    figure.supylabel(series.quantity.label(), fontsize="medium")
    legend_above(figure)
    caption = sentences(
        f"Forecasts in {SCORED[name]}, each at the time that it was for, beside what happened.",
        len(known) > MOST_ORIGINS and f"The last {MOST_ORIGINS} of {len(known):,} are drawn.",
    )
    return Illustration(name, f"Forecasts in {SCORED[name]}", caption, figure)


def _draw_coverage(axes: Axes, table: list[dict[str, Any]], file: h5py.File) -> str:
    """Returns its part of the caption."""
    held = 100 * np.array([row.get("coverage") for row in table], float)
    axes.axhline(stated := 100 * file["forecast"].attrs["coverage"], color=GREY, linewidth=0.8, linestyle="--")
    axes.plot([row["horizon"] for row in table], held, **marks(0, len(table)))
    axes.set(xlabel="steps ahead", ylabel="values inside the interval [%]")
    axes.set_ylim(max(np.fmin.reduce(held, initial=stated) - 20, -2), 102)
    whole_ticks(axes)
    return f"Right: how often the interval held the true value; the dashed line is the stated {stated:g}%."


def _errors(file: h5py.File, series: PlottedSeries, name: str) -> Illustration:
    table = series.summary[name]
    column = {key: np.array([row.get(key) for row in table], float) for key in ("horizon", "rmse", *BASELINES)}
    baselines = {key.replace("_", " "): column[key] for key in BASELINES if np.isfinite(column[key]).any()}
    figure, ((left, right),) = new_figure(1, 2, 2.8, width_ratios=(3, 2))
    draw_errors(left, column["horizon"], {"forecast": column["rmse"], **baselines}, series.quantity.label("RMSE"))
    legend_above(figure)
    caption = sentences(
        f"Left: the error in {SCORED[name]}, beside the baselines'.",
        _draw_coverage(right, table, file),
    )
    return Illustration("errors" if name == "backtest" else "test-errors", "Error against horizon", caption, figure)


def _reversal(group: h5py.Group, series: PlottedSeries) -> Illustration:
    epochs, count = group["epochs"][...], min(len(group["horizon"]), MOST_NETWORKS)
    figure, grid = panel_grid(count, 3, 2.3, sharey=True)
    for index, axes in enumerate(grid):
        log_scale(axes, "xy")
        for part, colour in (("training", BLUE), ("test", RED)):
            if not np.isnan(curves := drawable(group[part][index])).all():
                lines = [np.column_stack([epochs, curve]) for curve in curves]
                draw_curves(axes, lines, colour, len(lines), linewidths=0.4, alpha=0.3)
                typical = np.median(np.nan_to_num(curves, nan=np.inf), axis=0)
                axes.plot(epochs, typical, "--" if part == "training" else "-", color=colour, label=part, linewidth=1.5)
                if part == "test":
                    axes.plot(epochs[typical.argmin()], typical.min(), "o", color=INK, label="least test error")
        horizon, step, hidden = (group[name][index] for name in ("horizon", "base_step", "hidden"))
        axes.set(title=f"F = {horizon}, B = {step}, {hidden} units", xlabel="epochs")
    figure.supylabel(series.quantity.label("RMSE"), fontsize="medium")
    legend_above(figure)
    caption = sentences(
        "Error against training length, for each horizon F and base step B: every trajectory, and their median.",
        "The thesis reads a reversed trend from a test error that, with the longer base step, bottoms out early.",
        left_out(len(group["horizon"]), "networks", MOST_NETWORKS),
    )
    return Illustration("reversal", "Reversal curves", caption, figure)


def _skill(file: h5py.File) -> np.ndarray:
    """(series, horizons): the backtest's RMSE over that of the last value; NaN where there is none."""
    ours, theirs = file["backtest/rmse"][...], file["backtest/last_value_rmse"][...]
    return np.divide(ours, theirs, out=np.full_like(ours, np.nan), where=theirs > 0)


def _sample_of_series(file: h5py.File) -> Illustration:
    """From the best forecast series to the worst, so that a few panels show the range of them all."""
    members, forecast, time = file["collection"], file["forecast"], file.get("series/time")
    count, horizons = len(members["series"]), forecast["horizon"][...]
    order = np.argsort(_skill(file)[:, 0], kind="stable") if "backtest" in file else np.arange(count)
    shown = order[np.unique(np.linspace(0, count - 1, MOST_SERIES).round().astype(int))]
    figure, grid = panel_grid(len(shown), 3, 1.6)
    for axes, index in zip(grid, shown, strict=True):
        first, points = members["first_row"][index], members["points"][index]
        rows = np.arange(max(points - max(LEAD_IN * horizons.max(), SHORTEST_LEAD_IN), 0), points)
        part = slice(first + rows[0], first + points)
        past, ahead = (rows, points - 1 + horizons)
        if time is not None:
            past, ahead = _as_times(time[part]), _as_times(forecast["time"][index])
        axes.plot(past, drawable(file["series/values"][part, 0]), color=INK, linewidth=0.8, label="series")
        _draw_forecast(axes, ahead, forecast, False, index)
        axes.set_title(plain(members["series"].asstr()[index]), loc="left")
        if past.dtype.kind == "M":
            axes.xaxis.set_major_locator(locator := AutoDateLocator(minticks=2, maxticks=4))  # type: ignore[no-untyped-call]
            axes.xaxis.set_major_formatter(ConciseDateFormatter(locator, show_offset=False))  # type: ignore[no-untyped-call]
    legend_above(figure)
    caption = sentences(
        f"The ends of {len(shown)} of the {count:,} series, with their forecasts.",
        "backtest" in file and "They are spread evenly from the best in the backtest to the worst.",
    )
    return Illustration("forecast", "Forecasts", caption, figure)


def _errors_of_series(file: h5py.File) -> Illustration:
    skill, horizons = _skill(file), file["backtest/horizon"][...]
    known = np.isfinite(skill).any(0)
    figure, ((left, right),) = new_figure(1, 2, 2.8, width_ratios=(3, 2))
    low, lower, median, upper, high = np.nanquantile(skill[:, known], [0.05, 0.25, 0.5, 0.75, 0.95], 0).reshape(5, -1)
    left.axhline(1, color=GREY, linewidth=0.8, linestyle="--")
    left.vlines(horizons[known], low, high, color=SKY, linewidth=1, label="90% of the series")
    left.vlines(horizons[known], lower, upper, color=SKY, linewidth=4, label="half of them")
    left.plot(horizons[known], median, "o", color=BLUE, markersize=3, label="median")
    left.set(xlabel="steps ahead", ylabel="RMSE over the last value's", ylim=(0, None))
    whole_ticks(left)
    legend_above(figure)
    caption = sentences(
        "Left: each series' error in the backtest, over that of repeating its last value.",
        _draw_coverage(right, stored_summary(file)["backtest"], file),
    )
    return Illustration("errors", "Error against horizon", caption, figure)


def forecast_figures(file: h5py.File) -> Iterator[Illustration]:
    if "collection" in file:
        yield _sample_of_series(file)
        yield from [_errors_of_series(file)] if "backtest" in file else []
        return
    yield _forecast(file, series := PlottedSeries(file))
    for name in (name for name in SCORED if name in file):
        yield _errors(file, series, name)
        yield _past_forecasts(file[name], series, name)
    if "curves" in file:
        yield _reversal(file["curves"], series)
