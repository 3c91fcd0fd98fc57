"""`forecast`, `predict` and `score` on a table of many series."""

from dataclasses import replace

import h5py

from hpcgcnn.forecast.collection import (
    CollectionForecaster,
    SeriesCollection,
    fit_collection,
    read_collection,
    require_some,
)
from hpcgcnn.forecast.fitting import as_fitted, first_unseen, require_fitted_settings
from hpcgcnn.io.results import Summary
from hpcgcnn.parallel.clock import Phase
from hpcgcnn.parallel.world import World
from hpcgcnn.report import collections as report
from hpcgcnn.running.driver import Driver
from hpcgcnn.running.resources import BASE_BYTES, byte_size, require_memory
from hpcgcnn.settings.deck import require_unset
from hpcgcnn.settings.sections import Deck
from hpcgcnn.tasks.run import Run

WORK_BYTES = 600e6  # one search, and the patterns of the shared networks
BYTES_PER_HORIZON, BYTES_PER_ROW = 12e3, 200  # of a series: two fits, each packed and unpacked


def check(deck: Deck, world: World) -> Summary:
    collection, _ = _inputs(deck, world, deck.fit.initial_weights)
    needs = {"ranks": world.size, "memory_per_rank": byte_size(BASE_BYTES + _bytes(collection, deck))}
    return report.facts(collection, collection.refused) | needs | {"notes": collection.notes}


def execute(run: Run) -> Summary:
    deck = run.deck
    collection, earlier = _inputs(deck, run.world, deck.fit.initial_weights)
    require_memory(run.world, _bytes(collection, deck), "these series")
    driver = run.driver((collection.contents, earlier))
    fits = fit_collection(collection, deck, driver, earlier)
    seen = {name: len(series.record) for name, series in fits.scored.series.items()}
    scored, _ = report.scores(fits.scored, collection.members, seen, deck.fit.coverage, driver)
    return _published(run, fits.final, replace(collection, refused=fits.refused), driver, scored)


def predict(run: Run) -> Summary:
    collection, stored = _inputs(run.deck, run.world, str(run.deck.law.model))
    assert stored
    return _published(run, stored, collection, run.driver((collection.contents, stored)), None)


def score(deck: Deck, world: World) -> Summary:
    collection, stored = _inputs(deck, world, str(deck.law.model))
    assert stored
    seen, notes = dict.fromkeys(collection.members, deck.data.train or 0), {}
    for name in (name for name in seen if name in stored.members and not deck.data.train):
        seen[name], notes[name] = first_unseen(stored.members[name], collection.members[name].record)
    first_notes = [f"Series {name}, for one: {own[0]}" for name, own in notes.items() if own][:1]
    scored, refused = report.scores(stored, collection.members, seen, deck.fit.coverage, Driver(world))
    require_some(scored, refused := refused | collection.refused)
    findings = {"backtest": report.pooled(scored, stored.horizons), "interval_coverage": deck.fit.coverage}
    return report.facts(collection, refused) | findings | {"notes": collection.notes + first_notes}


def describe(file: h5py.File) -> str:
    return report.readable_collection(CollectionForecaster.read(file))


def _inputs(deck: Deck, world: World, model: str | None) -> tuple[SeriesCollection, CollectionForecaster | None]:
    require_unset(deck, ["data.test", "data.noise"], "many series")
    data, stored = deck.data, None
    if model:
        stored, its_deck = world.from_root(lambda: CollectionForecaster.at(model), tuple[CollectionForecaster, Deck])
        require_fitted_settings(deck, its_deck, stored.horizons)
        data = as_fitted(data, its_deck.data, "series", "column", "inputs")
    collection = world.from_root(lambda: read_collection(data, stored.series if stored else {}), SeriesCollection)
    require_some(collection.members, collection.refused)
    return collection, stored


def _bytes(collection: SeriesCollection, deck: Deck) -> float:
    horizons = len(deck.fit.horizons) if isinstance(deck.fit.horizons, tuple) else 12
    rows = sum(series.record.values.size for series in collection.members.values())
    return WORK_BYTES + BYTES_PER_HORIZON * horizons * len(collection.members) + BYTES_PER_ROW * rows


def _published(
    run: Run, forecaster: CollectionForecaster, collection: SeriesCollection, driver: Driver, scored: Summary | None
) -> Summary:
    """With the model, if it has just been fitted and `scored`."""
    coverage = run.deck.fit.coverage
    ahead, refused = report.outlooks(forecaster, collection, coverage, driver)

    def result() -> tuple[Summary, Summary]:
        contents, summary = report.collection_result(forecaster, collection, ahead, refused, scored or {}, coverage)
        return contents | {"model": None if scored is None else forecaster.tree()}, summary

    return run.publish(*(run.world.on_root(result, Phase.SERIAL) or ({}, {})))
