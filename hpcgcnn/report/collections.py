"""The forecasts of many series and their backtest, for the summary and the result file."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from hpcgcnn.forecast.collection import CollectionForecaster, SeriesCollection, for_each, require_some
from hpcgcnn.forecast.reading import Series
from hpcgcnn.forecast.record import Record
from hpcgcnn.forecast.reversal import reversal
from hpcgcnn.forecast.validation import BASELINES, Backtest
from hpcgcnn.io.results import Summary
from hpcgcnn.io.trees import Tree
from hpcgcnn.report import forecasting
from hpcgcnn.report.text import as_text
from hpcgcnn.running.driver import Driver

MOST_LISTED = 10
ERRORS = {"origins": "origins", "rmse": "rmse", **{name: f"{name}_rmse" for name in BASELINES}, "coverage": "coverage"}
BY_SERIES = "series horizon"


@dataclass(frozen=True, eq=False)
class Outlook:
    """Of one series."""

    forecast: np.ndarray  # (value, lower, upper) at each horizon
    times: np.ndarray | None  # of its rows, and then of its horizons
    is_reversed: bool
    notes: str


def outlooks(
    forecaster: CollectionForecaster, collection: SeriesCollection, coverage: float, driver: Driver
) -> tuple[dict[str, Outlook], dict[str, str]]:
    """And the cause for each series that has none."""

    def outlook(name: str) -> Outlook:
        model, series = forecaster.model(name), collection.members[name]
        values, rows = model.forecast_after(series.record), len(series.record)
        times = series.timeline.times(np.r_[:rows, rows - 1 + np.array(model.horizons)]) if series.timeline else None
        notes = " ".join(series.notes + forecasting.window_notes(model, series))
        forecast = np.array([values, *model.interval(values, coverage)])
        return Outlook(forecast, times, reversal(series.record) is not None, notes)

    done, refused = for_each(Outlook, outlook, collection.members, driver, "forecasts")
    require_some(done, refused := refused | collection.refused)
    return done, refused


def scores(
    forecaster: CollectionForecaster,
    members: Mapping[str, Series],
    seen: Mapping[str, int],
    coverage: float,
    driver: Driver,
) -> tuple[dict[str, np.ndarray], dict[str, str]]:
    """Each series' (ERRORS, horizons), on the rows after those `seen`; and the cause for each that has none."""

    def score(name: str) -> np.ndarray:
        rows = Backtest.of(forecaster.model(name), members[name].record, seen[name], coverage).table()
        return np.array([[row.get(key, np.nan) for row in rows] for key in ERRORS])

    return for_each(np.ndarray, score, {name: members[name] for name in seen}, driver, "backtests")


def pooled(scored: Mapping[str, np.ndarray], horizons: tuple[int, ...]) -> list[dict[str, Any]]:
    """For each horizon: the median series' RMSE over each baseline's, and the share of all values in the intervals."""
    rows = []
    for horizon, table in zip(horizons, np.transpose(list(scored.values())), strict=True):
        part = dict(zip(ERRORS, table[:, table[0] > 0], strict=True))
        row = {"horizon": horizon, "series": len(part["rmse"]), "origins": int(part["origins"].sum())}
        ratios = {f"over_{name}": part["rmse"][part[name] > 0] / part[name][part[name] > 0] for name in BASELINES}
        figures = {name: float(np.median(each)) for name, each in ratios.items() if len(each)}
        coverage = {"coverage": float(np.average(part["coverage"], weights=part["origins"]))} if row["series"] else {}
        rows.append(row | figures | coverage)
    return rows


def facts(collection: SeriesCollection, refused: Mapping[str, str]) -> Summary:
    lengths = [len(series.record) for name, series in collection.members.items() if name not in refused]
    points = {"fewest": min(lengths), "median": int(np.median(lengths)), "most": max(lengths)}
    first = [{"series": name, "cause": cause} for name, cause in list(refused.items())[:MOST_LISTED]]
    left_out = {"left_out": len(refused), "first_left_out": first} if refused else {}
    return {"data": collection.understood, "series": len(lengths), "points": points, **left_out}


def collection_result(
    forecaster: CollectionForecaster,
    collection: SeriesCollection,
    ahead: Mapping[str, Outlook],
    refused: Mapping[str, str],
    scored: Mapping[str, np.ndarray],
    coverage: float,
) -> tuple[dict[str, Any], Summary]:
    """All of a result file but /model, and its summary."""
    names, horizons = np.array(list(ahead)), np.array(forecaster.horizons)
    records = [collection.members[name].record for name in ahead]
    lengths, whole = np.array(list(map(len, records))), Record.joined(records)
    seasons = [forecaster.members[name].fitted.model.period for name in ahead]
    members = {
        "series": names,
        "first_row": np.cumsum(lengths) - lengths,
        "points": lengths,
        "season": np.array(seasons),
        "reversed": np.array([each.is_reversed for each in ahead.values()]),
        "notes": np.array([each.notes for each in ahead.values()]),
    }
    tables = dict(
        zip(("value", "lower", "upper"), np.stack([each.forecast for each in ahead.values()], 1), strict=True)
    )
    series = {"values": whole.values, "starts": whole.starts}
    if len(times := [each.times for each in ahead.values() if each.times is not None]) == len(ahead):
        series["time"] = np.concatenate([each[: -len(horizons)] for each in times])
        tables = {"time": np.array([each[-len(horizons) :] for each in times])} | tables
    contents = {
        "collection": members,
        "series": series,
        "forecast": _by_series(names, horizons, tables) | {"coverage": coverage},
    }
    summary = facts(collection, refused) | {"horizons": horizons.tolist()}
    summary["seasons"] = [{"season": s or None, "series": n} for s, n in Counter(seasons).most_common(MOST_LISTED)]
    summary |= {"share_of_the_shared_networks": forecaster.shared.share if forecaster.shared else 0.0}
    summary |= {"trends_reversed": int(members["reversed"].sum())}
    if refused:
        contents["left_out"] = {"series": np.array(list(refused)), "cause": np.array(list(refused.values()))}
    if scored:
        unscored = np.full((len(ERRORS), len(horizons)), np.nan)
        errors = dict(zip(ERRORS.values(), np.stack([scored.get(name, unscored) for name in ahead], 1), strict=True))
        contents["backtest"], summary["backtest"] = (
            _by_series(names, horizons, errors),
            pooled(scored, forecaster.horizons),
        )
    summary["first_forecasts"] = [
        {"series": name, "horizon": horizons[0].item(), **{key: table[row, 0].item() for key, table in tables.items()}}
        for row, name in enumerate(names[:MOST_LISTED].tolist())
    ]
    noted = np.count_nonzero(members["notes"])
    notes = [f"{noted} series have notes of their own, in the table `collection` of `hpcgcnn export`."] * bool(noted)
    return contents, summary | {"interval_coverage": coverage, "notes": collection.notes + notes}


def _by_series(names: np.ndarray, horizons: np.ndarray, tables: Tree) -> dict[str, Any]:
    return {"series": names, "horizon": horizons, **tables, **{f"{name}:axes": BY_SERIES for name in tables}}


def readable_collection(forecaster: CollectionForecaster) -> str:
    """What the series' averages are made of, as a mean over the series and the horizons."""
    shares: dict[str, float] = {}
    for member in forecaster.members.values():
        for candidate, share in zip(member.fitted.candidates, member.fitted.model.shares.mean(1), strict=True):
            shares[candidate.family] = shares.get(candidate.family, 0.0) + share / len(forecaster.members)
    rows = [{"share": share, "candidates": name} for name, share in sorted(shares.items(), key=lambda pair: -pair[1])]
    shared = forecaster.shared
    across = {"units": shared.network.n_units, "lags": shared.lags, "share": shared.share} if shared else None
    return as_text({"average": rows, "shared_networks": across})
