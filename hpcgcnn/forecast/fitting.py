"""Fitting, updating and storing the forecaster of one series, by either method."""

import math
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple, Self

import h5py
import msgspec
import numpy as np

from hpcgcnn.errors import InputError
from hpcgcnn.forecast import paper, search
from hpcgcnn.forecast.library import ForecastCandidate
from hpcgcnn.forecast.model import KIND, FittedForecaster, ForecastModel
from hpcgcnn.forecast.policy import POLICY
from hpcgcnn.forecast.reading import Series, SeriesColumns
from hpcgcnn.forecast.record import Record, evenly_thinned
from hpcgcnn.forecast.timeline import Timeline
from hpcgcnn.io.results import model_group, open_result, stored_deck
from hpcgcnn.io.trees import Tree, read_tree
from hpcgcnn.optimize.scaling import require_scalable
from hpcgcnn.running.driver import Driver
from hpcgcnn.settings.deck import as_tuple, no_effect_notes
from hpcgcnn.settings.sections import Data, Deck, Fit

DEFAULT_HORIZONS = 12
POINTS_PER_HORIZON = 10
FEWEST_POINTS, FEWEST_PAIRS = 3, 2  # for smoothing
SPARE_POINTS = 10
PAPER_SETTINGS = ("epochs", "learning_rate", "momentum", "target_rmse", "start_range", "patterns", "stopping")
MOST_WEIGHTS = 3000  # of a network that least squares refines
PROBED_ROWS = 100
INHERITED = "missing", "decimal", "day_first", "header", "time_format"


@dataclass(frozen=True, eq=False)
class SeriesForecaster:
    """With the series that it was fitted to."""

    fitted: FittedForecaster
    series: Series

    @staticmethod
    def from_tree(tree: Tree, record: Record) -> "SeriesForecaster":
        candidates = msgspec.json.decode(tree["designs"], type=list[ForecastCandidate])
        layout = msgspec.json.decode(tree["layout"], type=SeriesColumns)
        timeline = Timeline(**tree["timeline"]) if tree.get("timeline") else None
        fitted = FittedForecaster(ForecastModel.from_tree(tree), candidates, tree["searched"])
        return SeriesForecaster(fitted, Series(record.until(tree["points"]), layout, timeline, []))


@dataclass(frozen=True, eq=False)
class StoredForecaster(SeriesForecaster):
    deck: Deck

    @classmethod
    def read(cls, file: h5py.File) -> Self:
        tree = read_tree(model_group(file, KIND))
        own = cls.from_tree(tree, Record(file["series/values"][...], file["series/starts"][...]))
        return cls(own.fitted, own.series, stored_deck(file))

    @classmethod
    def at(cls, path: str) -> Self:
        with open_result(Path(path)) as file:
            return cls.read(file)


def model_tree(fitted: FittedForecaster, series: Series) -> Tree:
    """The group /model, of a fit to `series`, which /series begins with."""
    designs, layout = (msgspec.json.encode(value).decode() for value in (fitted.candidates, series.layout))
    seen = {"layout": layout, "timeline": series.timeline and vars(series.timeline), "points": len(series.record)}
    return {**fitted.model.tree(), "designs": designs, "searched": fitted.searched, **seen}


def as_fitted(data: Data, fitted: Data, *more: str) -> Data:
    """With a stored model, a file is read as the model's own was, unless the deck says otherwise."""
    unset = [name for name in (*INHERITED, *more) if getattr(data, name) in (None, ())]
    return replace(data, timed=data.timed and fitted.timed, **{name: getattr(fitted, name) for name in unset})


def require_fitted_settings(deck: Deck, fitted: Deck, horizons: tuple[int, ...]) -> None:
    if deck.fit.horizons is not None and set(as_tuple(deck.fit.horizons)) != set(horizons):
        raise InputError(f"fit.horizons: the model has the horizons {list(horizons)}. Fit a new one for others")
    if (start := deck.fit.initial_weights) and fitted.fit.method != deck.fit.method:
        raise InputError(f"fit.initial_weights: {start} was fitted with fit.method = {fitted.fit.method}; use the same")


def horizons_for(points: int, fit: Fit) -> tuple[int, ...]:
    """Ascending, and each once."""
    default = range(1, int(np.clip(points // POINTS_PER_HORIZON, 1, DEFAULT_HORIZONS)) + 1)
    return tuple(sorted(set(default if fit.horizons is None else as_tuple(fit.horizons))))


def shortfall(record: Record, horizons: tuple[int, ...], fit: Fit) -> str | None:
    """Why the record cannot be fitted, if it cannot. Smoothing needs next to nothing, but a setting may rule it out."""
    horizon, steps, least_pairs = horizons[-1], sorted({1, *horizons}), 2 * POLICY.fewest_patterns
    if fit.method == "paper":
        needed = paper.needed_length(horizon, fit)
    elif fit.lags or fit.base_step or 0 not in as_tuple(fit.hidden or 0):
        span = ((fit.lags or 1) - 1) * min(as_tuple(fit.base_step or 1)) + horizon
        needed = max(2 * horizon + SPARE_POINTS, math.ceil((span + POLICY.fewest_patterns + 1) / POLICY.first_fold))
    else:
        needed, steps, least_pairs = FEWEST_POINTS, [1], FEWEST_PAIRS
    if (observed := int(np.count_nonzero(~np.isnan(record.target)))) < needed:
        return f"the series has {observed} points to fit, and horizon {horizon} needs at least {needed}"
    if np.isnan(record.values).all(0).any():
        return "one of data.inputs has no value in the points to fit"
    for step in steps:
        if (pairs := len(record.origins(step))) < least_pairs:
            return f"the series has {pairs} pairs of points {step} apart, where {least_pairs} are needed"
    return None


def require_fittable(record: Record, horizons: tuple[int, ...], deck: Deck) -> None:
    if (deck.data.train or 0) > len(record):
        raise InputError(f"data.train = {deck.data.train}, and the series has {len(record)} points")
    record, fit = record.until(deck.data.train or len(record)), deck.fit
    if cause := shortfall(record, horizons, fit):
        raise InputError(cause)
    require_scalable(record.values, "the series")
    inputs = (fit.lags or max(POLICY.network_lags)) * (record.n_columns if fit.lags or fit.base_step else 1)
    weights = inputs + max(as_tuple(fit.hidden or 0)) * (inputs + 2)
    if fit.method == "auto" and weights > MOST_WEIGHTS:
        raise InputError(f"fit.lags and fit.hidden make {weights:,} weights, where the default fits {MOST_WEIGHTS:,}")


class Fits(NamedTuple):
    """The forecaster; and one to score on the rows after those that it has `seen`, or in `notes` why there is none."""

    final: FittedForecaster
    scored: FittedForecaster | None
    seen: int
    notes: list[str]


def fit_series(
    record: Record,
    horizons: tuple[int, ...],
    deck: Deck,
    driver: Driver,
    test: Record | None = None,
    earlier: SeriesForecaster | None = None,
) -> Fits:
    """A fit, or the update of an `earlier` one, as data.train and fit.backtest ask."""
    require_fittable(record, horizons, deck)
    seen = deck.data.train or len(record)
    rows = round((1 - deck.fit.backtest) * seen)
    wants_backtest = seen == len(record) and bool(deck.fit.backtest)
    if earlier:
        final = (search if deck.fit.method == "auto" else paper).update(
            earlier.fitted, record.until(seen), deck, driver
        )
        if wants_backtest and (end := _end_of(earlier.series.record, record)):
            return Fits(final, earlier.fitted, end, ["The backtest is of the model before its update."])
        cause: str | None = "the series does not continue the one that the model was fitted to"
    else:
        cause = shortfall(record.until(rows), horizons, deck.fit)
        cause = cause and f"without its end, {cause}"
        if rows + horizons[0] > seen:
            cause = f"it would hold {seen - rows} points, too few for horizon {horizons[0]}"
        cuts = [rows, seen] if wants_backtest and not cause else [seen]
        *early, final = _fitted(record, cuts, horizons, deck, driver, test)
        if early:
            return Fits(final, early[0], rows, [f"The backtest is of a separate fit to the first {rows} points."])
    notes = [f"There is no backtest: {cause}."] * wants_backtest
    return Fits(final, final if seen < len(record) else None, seen, notes)


def _fitted(
    record: Record, cuts: list[int], horizons: tuple[int, ...], deck: Deck, driver: Driver, test: Record | None
) -> list[FittedForecaster]:
    """A fit to the rows before each cut. The default searches once."""
    if deck.fit.method == "paper":
        return [paper.fit(record, cut, test, horizons, deck, driver) for cut in cuts]
    found = search.ForecastSearch(record.until(cuts[0]), horizons, deck, driver)
    fits = [found.fitted(), *(found.extended(record.until(cut)) for cut in cuts[1:])]
    notes = no_effect_notes(deck, PAPER_SETTINGS, "the default method")
    return [replace(fitted, summary=fitted.summary | {"notes": notes}) for fitted in fits]


def first_unseen(forecaster: SeriesForecaster, record: Record) -> tuple[int, list[str]]:
    """The row from which to score it on a record, and a note if that holds the series that it was fitted to."""
    if not (end := _end_of(forecaster.series.record, record)):
        return 0, []
    if len(record) < end + forecaster.fitted.model.horizons[0]:
        return 0, ["The model was fitted to these points, so its errors on new ones will be larger."]
    return end, [f"The model was fitted up to point {end}, so only later ones are scored."]


def _end_of(part: Record, record: Record) -> int:
    """The row after the first place where the record holds the whole part; or 0."""
    starts = np.arange(max(len(record) - len(part) + 1, 0))
    for row in evenly_thinned(np.flatnonzero(~np.isnan(part.target)), PROBED_ROWS):
        starts = starts[record.target[starts + row] == part.target[row]]
    holds = len(starts) and np.array_equal(record.values[starts[0] :][: len(part)], part.values, equal_nan=True)
    return int(starts[0]) + len(part) if holds else 0
