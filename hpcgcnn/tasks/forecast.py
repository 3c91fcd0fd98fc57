"""`forecast`: a series in; a backtest, a model and the values ahead out."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import h5py

from hpcgcnn.errors import InputError
from hpcgcnn.forecast.collection import is_collection
from hpcgcnn.forecast.fitting import (
    Fits,
    StoredForecaster,
    as_fitted,
    first_unseen,
    fit_series,
    horizons_for,
    model_tree,
    require_fittable,
    require_fitted_settings,
)
from hpcgcnn.forecast.model import FittedForecaster
from hpcgcnn.forecast.reading import Series, read_series
from hpcgcnn.forecast.validation import Backtest
from hpcgcnn.io.results import Summary, open_result
from hpcgcnn.io.trees import Tree
from hpcgcnn.parallel.clock import Phase
from hpcgcnn.parallel.world import World
from hpcgcnn.report import forecasting as report
from hpcgcnn.running.resources import BASE_BYTES, byte_size, require_memory
from hpcgcnn.settings.deck import require_unset
from hpcgcnn.settings.sections import Deck
from hpcgcnn.tasks import collection
from hpcgcnn.tasks.run import Run
from hpcgcnn.tasks.table_data import of_test

RECORD_COPIES = 40  # scaled, transformed and filled, and the paper's patterns
SEARCH_BYTES = 100e6


class ForecastPlan:
    """What a deck asks for, checked against its data. Every rank holds the same."""

    def __init__(self, deck: Deck, world: World) -> None:
        start = deck.fit.initial_weights
        self.earlier: StoredForecaster | None = (
            world.from_root(lambda: StoredForecaster.at(start), StoredForecaster) if start else None
        )
        self.series = _series(deck, world, self.earlier)
        self.record, self.test = self.series.record, _test(deck, world, self.series)
        self.held_out = self.test.record if self.test else None
        self.seen = deck.data.train or len(self.record)
        self.horizons = horizons_for(self.seen, deck.fit)
        if self.earlier:
            self.horizons = self.earlier.fitted.model.horizons
            require_fitted_settings(deck, self.earlier.deck, self.horizons)
        require_fittable(self.record, self.horizons, deck)
        width = self.record.n_columns * (RECORD_COPIES + len(self.horizons) * (deck.fit.lags or 0))
        self.bytes = SEARCH_BYTES + 8 * len(self.record) * width
        require_memory(world, self.bytes, "this series, with its fit.horizons and fit.lags,")


def check(deck: Deck, world: World) -> Summary:
    if _has_many(deck, world, deck.fit.initial_weights):
        return collection.check(deck, world)
    plan = ForecastPlan(deck, world)
    needs = {"horizons": plan.horizons, "ranks": world.size, "memory_per_rank": byte_size(BASE_BYTES + plan.bytes)}
    return report.facts(plan.series) | needs | {"notes": plan.series.notes}


def execute(run: Run) -> Summary:
    if _has_many(run.deck, run.world, run.deck.fit.initial_weights):
        return collection.execute(run)
    deck, plan = run.deck, ForecastPlan(run.deck, run.world)
    driver = run.driver((plan.series.contents, plan.test and plan.test.contents, plan.earlier))
    fits = fit_series(plan.record, plan.horizons, deck, driver, plan.held_out, plan.earlier)
    outcome = run.world.on_root(lambda: _assessed(plan, deck, fits), Phase.SERIAL)
    return run.publish(*(outcome or ({}, {})))


def predict(run: Run) -> Summary:
    if _has_many(run.deck, run.world, run.deck.law.model):
        return collection.predict(run)
    stored, series = _model_and_series(run.deck, run.world)
    run.driver((stored, series.contents))
    contents, summary = run.world.on_root(lambda: _ahead(stored.fitted, series, run.deck), Phase.SERIAL) or ({}, {})
    return run.publish(contents, report.facts(series) | summary)


def score(deck: Deck, world: World) -> Summary:
    if _has_many(deck, world, deck.law.model):
        return collection.score(deck, world)
    stored, series = _model_and_series(deck, world)
    seen, notes = (deck.data.train, []) if deck.data.train else first_unseen(stored, series.record)
    backtest = world.on_root(
        lambda: Backtest.of(stored.fitted.model, series.record, seen, deck.fit.coverage), Phase.SERIAL
    )
    if backtest is None:
        return {}
    findings = {
        "backtest": backtest.table(),
        "interval_coverage": deck.fit.coverage,
        "trend": report.trend_summary(series),
    }
    return report.facts(series) | findings | {"notes": series.notes + notes + report.backtest_notes(backtest)}


def describe(file: h5py.File) -> str:
    if "collection" in file:
        return collection.describe(file)
    stored = StoredForecaster.read(file)
    return report.readable_forecaster(stored.fitted, stored.series.columns, stored.deck.fit.method == "paper")


def _has_many(deck: Deck, world: World, model: str | None) -> bool:
    """Whether the data or the stored model, if there is one, is of many series."""

    def holds_many() -> bool:
        with open_result(Path(str(model))) as file:
            return "collection" in file

    return is_collection(deck.data) or (bool(model) and world.from_root(holds_many, bool))


def _assessed(plan: ForecastPlan, deck: Deck, fits: Fits) -> tuple[Tree, Summary]:
    """The result file's contents and its summary."""
    fitted = fits.final
    contents, ahead = _ahead(fitted, plan.series, deck)
    contents |= {"model": model_tree(fitted, plan.series.part(0, plan.seen)), **fitted.details}
    summary: Summary = report.facts(plan.series) | {"method": deck.fit.method, "points_fitted": plan.seen}
    summary |= {"season": fitted.model.period or None, **fitted.summary}
    if fits.scored and deck.fit.method == "paper":  # only a fit that left the end out has errors after training
        summary |= {key: value for key, value in fits.scored.summary.items() if key != "chosen"}
        contents |= fits.scored.details
    if "signature" in summary:
        ahead["trend"]["signature"] = summary.pop("signature")
    ahead["notes"] += summary.pop("notes", []) + fits.notes
    for name, scored, seen, series in [
        ("backtest", fits.scored, fits.seen, plan.series),
        ("test", fitted, 0, plan.test),
    ]:
        if scored and series:
            try:
                backtest = Backtest.of(scored.model, series.record, seen, deck.fit.coverage)
            except InputError as cause:  # the fit is worth keeping all the same
                ahead["notes"].append(f"There is no {name}: {cause}.")
                continue
            contents[name], summary[name] = report.backtest_tree(backtest, series), backtest.table()
            ahead["notes"] += report.backtest_notes(backtest)
    return contents, summary | ahead


def _ahead(fitted: FittedForecaster, series: Series, deck: Deck) -> tuple[dict[str, Any], Summary]:
    values = fitted.model.forecast_after(series.record)
    forecast, outlook = report.outlook(fitted.model, series, values, deck.fit.coverage)
    notes = series.notes + report.window_notes(fitted.model, series)
    summary = {"trend": report.trend_summary(series), **outlook, "notes": notes}
    return report.series_groups(series) | {"forecast": forecast}, summary


def _series(deck: Deck, world: World, stored: StoredForecaster | None) -> Series:
    data = deck.data
    require_unset(deck, ["data.variable" if data.path is None else "data.noise"], "this series")
    data = as_fitted(data, stored.deck.data) if stored else data
    return world.from_root(lambda: read_series(data, deck.seed, stored.series if stored else None), Series)


def _test(deck: Deck, world: World, series: Series) -> Series | None:
    if deck.data.test is None:
        return None
    data = replace(of_test(deck.data), source=None, skip=0, length=None, column=None, inputs=None)
    return world.from_root(lambda: read_series(data, deck.seed, series), Series)


def _model_and_series(deck: Deck, world: World) -> tuple[StoredForecaster, Series]:
    stored = world.from_root(lambda: StoredForecaster.at(str(deck.law.model)), StoredForecaster)
    require_fitted_settings(deck, stored.deck, stored.fitted.model.horizons)
    require_unset(deck, ["data.test"], "a fitted forecaster")
    return stored, _series(deck, world, stored)
