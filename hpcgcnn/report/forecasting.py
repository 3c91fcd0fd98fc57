"""A forecast, a backtest and a forecaster, for the summary and the result file."""

from itertools import groupby
from typing import Any

import numpy as np

from hpcgcnn.forecast.model import FittedForecaster, ForecastModel
from hpcgcnn.forecast.reading import Series
from hpcgcnn.forecast.record import Record
from hpcgcnn.forecast.reversal import reversal, smallest_turn
from hpcgcnn.forecast.validation import BASELINES, Backtest
from hpcgcnn.io.quantities import columns_tree
from hpcgcnn.io.results import Summary
from hpcgcnn.io.trees import Tree
from hpcgcnn.report.text import as_text, rows_of, symbol

CLEARLY_BETTER = 0.9  # a baseline is pointed out if its error is below this share of ours
MOST_WRITTEN_WEIGHTS = 2000


def facts(series: Series) -> Summary:
    names, record = [quantity.name for quantity in series.quantities], series.record
    time = series.timeline.in_words() if series.timeline else "none: the rows are taken as evenly spaced"
    return {
        "data": series.understood | {"time": time},
        "series": names[0],
        "inputs": names[1:],
        "points": len(record),
        "missing": int(np.isnan(record.target).sum()),
    }


def _times_tree(series: Series, rows: np.ndarray) -> dict[str, Any]:
    if series.timeline is None:
        return {}
    described = series.timeline.dates(rows) or (series.clock.attributes("time") if series.clock else {})
    return {"time": series.timeline.times(rows), **described}


def series_groups(series: Series) -> dict[str, Any]:
    """/series and /columns."""
    record = series.record
    tree = {"values": record.values, "starts": record.starts, **_times_tree(series, np.arange(len(record)))}
    return {"series": tree, "columns": columns_tree(series.quantities, slice(1))}


def backtest_tree(backtest: Backtest, series: Series) -> Tree:
    """Every forecast, and the errors at each horizon."""
    rows = backtest.table()
    names = {"rmse": "rmse", "coverage": "coverage"}
    names |= {name: f"{name}_rmse" for name in BASELINES if getattr(backtest, name) is not None}
    errors = {name: np.array([row.get(key, np.nan) for row in rows]) for key, name in names.items()}
    return {**vars(backtest), **errors, **(series.timeline.dates(backtest.origins) if series.timeline else {})}


def outlook(model: ForecastModel, series: Series, values: np.ndarray, coverage: float) -> tuple[Tree, Summary]:
    """The forecast `values` past the end of the series, with their times and intervals."""
    horizons = np.array(model.horizons)
    lower, upper = model.interval(values, coverage)
    times = _times_tree(series, len(series.record) - 1 + horizons)
    table = {
        "horizon": horizons,
        **({"time": times["time"]} if times else {}),
        "value": values,
        "lower": lower,
        "upper": upper,
    }
    tree = {**table, **times, **series.quantities[0].attributes("value", "lower", "upper"), "coverage": coverage}
    return tree, {"forecast": rows_of(table), "interval_coverage": coverage}


def window_notes(model: ForecastModel, series: Series) -> list[str]:
    lags, record = np.arange(model.reach), model.usual.cleaned(series.record)
    filled = record.filled_share(np.array([len(record) - 1]), lags, np.zeros_like(lags))[0]
    note = (
        f"Of the latest {model.reach} points, which the forecast reads, {round(filled * model.reach)} were filled in."
    )
    return glitch_notes(model, series.record) + [note] * bool(filled)


def glitch_notes(model: ForecastModel, record: Record) -> list[str]:
    cells = np.argwhere(np.isnan(model.usual.cleaned(record).values) & ~np.isnan(record.values))
    return [
        f"{len(cells)} values far outside the range of the rest, first {record.values[row, column]:g} in row {row}, "
        "were taken as missing."
        for row, column in cells[:1]
    ]


def backtest_notes(backtest: Backtest) -> list[str]:
    notes, rows = [], backtest.table()
    for name in BASELINES:
        if won := [str(row["horizon"]) for row in rows if name in row and row[name] < CLEARLY_BETTER * row["rmse"]]:
            notes.append(
                f"The {name.replace('_', '-')} baseline did better in the backtest at horizon {', '.join(won)}."
            )
    return notes


def trend_summary(series: Series) -> Summary:
    """Whether the trend has reversed and, if so, where and how; if not, how small a turn of its slope would show."""
    found = reversal(series.record)
    if found is None:
        return {"reversed": False, "smallest_turn": smallest_turn(series.record)}
    time = {"time": series.timeline.times(np.array([found.row])).tolist()[0]} if series.timeline else {}
    how = {"kind": found.kind, "size": found.size, "earlier_slope": found.slope, "evidence": found.evidence}
    return {"reversed": True, "row": found.row, **time, **how}


def readable_forecaster(fitted: FittedForecaster, columns: list[str | int], with_equations: bool) -> str:
    """The designs that each horizon averages; and, if asked and short enough, each network in the data's units."""
    model, rows = fitted.model, []
    for column, horizon in enumerate(model.horizons):
        members: list[dict[str, Any]] = []
        for design, group in groupby(
            zip(fitted.candidates, model.shares[:, column], strict=True), lambda pair: pair[0]
        ):
            if shares := [share for _, share in group if share]:
                members.append(
                    {"horizon": horizon, "share": sum(shares), "networks": len(shares), "design": design.label}
                )
        rows += sorted(members, key=lambda member: -member["share"])
    text = as_text({"average": rows})
    if not with_equations or sum(p.network.weights.size for p in model.networks) > MOST_WRITTEN_WEIGHTS:
        return text
    return "\n\n".join([text, *(_equation(model, index, columns) for index in range(len(model.networks)))])


def _equation(model: ForecastModel, index: int, columns: list[str | int]) -> str:
    predictor, (offset, scale) = model.networks[index], vars(model.units).values()
    spreads, names = scale[predictor.columns], [symbol(c) if isinstance(c, str) else f"x{c}" for c in columns]
    network = predictor.network.after(np.diag(1 / spreads), -offset[predictor.columns] / spreads)
    inputs = [f"{names[c]}[t{-lag or ''}]" for lag, c in zip(predictor.lags, predictor.columns, strict=True)]
    from hpcgcnn.report.notation import network_text  # SymPy is slow to import

    return network_text(network.then(scale[:1, None], offset[0]), inputs, [f"{names[0]}[t+{predictor.lead}]"])
