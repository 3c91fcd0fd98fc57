"""The default method. Each stage proposes candidates, the validator scores them, and the best are averaged.

A stage runs only while those before it show that there is something to gain, so a short or plain series costs little.
"""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import partial
from itertools import compress, zip_longest

import numpy as np

from hpcgcnn.forecast.intervals import Intervals, calibrated, suited_to_counts
from hpcgcnn.forecast.library import ForecastCandidate, ForecastLibrary, LagWindow
from hpcgcnn.forecast.model import FittedForecaster, ForecastModel, Predictor
from hpcgcnn.forecast.policy import POLICY, Effort
from hpcgcnn.forecast.record import TINY, Normalisation, Record, UsualRange
from hpcgcnn.forecast.smoothing import Smoother, prior_shares
from hpcgcnn.forecast.solvers import linear_baselines, refitted
from hpcgcnn.forecast.validation import Combination, Folds, Validated, combination, gain, validated
from hpcgcnn.io.results import Summary
from hpcgcnn.io.trees import Tree
from hpcgcnn.measures import rmse
from hpcgcnn.running.driver import Driver
from hpcgcnn.settings.sections import Deck

Kind = Callable[[ForecastCandidate], object]


class ForecastSearch:
    """Every rank runs it, and holds every result."""

    def __init__(self, record: Record, horizons: tuple[int, ...], deck: Deck, driver: Driver) -> None:
        self.horizons, self.deck, self.driver = horizons, deck, driver
        self.usual = UsualRange.of(record)
        self.record = self.usual.cleaned(record)
        self.units = Normalisation.to_unit_range(self.record)
        self.folds = Folds.of(self.units.scaled(self.record), horizons)
        self.library = ForecastLibrary(self.folds.record, int(self.folds.stops[0]), deck.fit)
        validated = sorted(set(map(self.folds.validated_horizon, horizons)))
        places = np.geomspace(1, len(validated), POLICY.probed_horizons).round().astype(int) - 1
        self.probes = sorted({validated[place] for place in places})
        self.picked: dict[int, list[LagWindow]] = {}
        self.tried: dict[tuple[ForecastCandidate, Effort], Validated] = {}
        self.smoothing = self._smoothing()
        networks = self._small_networks, self._large_networks, self._more_starts, self._wide_networks
        for stage in (self._probes, self._linear_terms, *networks):
            if not stage():
                break

    # The stages, in order. Each says whether the next is worth running.

    def _smoothing(self) -> Validated:
        """Theta and damped trends, plain and on the logarithm. Their shares owe nothing to validation."""
        work = [partial(validated, self.folds, each, POLICY.linear, 0, 0) for each in self.library.smoothers()]
        parts = list(filter(None, self.driver.map(Validated | None, work, "exponential smoothing")))
        return Validated.mean(parts, prior_shares([smoother for part in parts for smoother in _smoothers(part)]))

    def _probes(self) -> bool:
        """Smoothing stands alone on a short record and at the noise floor, unless a quick candidate clearly beats it.

        At that floor, smoothing's own model has the same error however far ahead.
        """
        library, is_long = self.library, len(self.record) >= POLICY.long_record
        self._pick_lags([1])
        if self.record.n_columns > 1 or not library.is_free or any(library.sizes) or library.starts:
            return True
        if is_long and self._error_growth([POLICY.floor_horizon])[0] > POLICY.floor_growth:
            return True
        self._try(library.probes(self.picked[1]), POLICY.screening, "probes")
        needed = POLICY.clear_gain if is_long else POLICY.short_record_gain
        best = self._gain(lambda each: not each.trend, lambda each: each.trend, needed, [1])
        self.tried.clear()
        return best > 0

    def _linear_terms(self) -> bool:
        """Ridge regressions on levels and on changes, and ARIMA filters."""
        library = self.library
        self._pick_lags(self.probes)
        candidates = [
            ForecastCandidate(window, lead, relative=relative, log_strength=library.log_strength, constant=constant)
            for lead, picked in self.picked.items()
            for window in library.linear_windows() + picked
            for relative, constant in [(False, True), (True, False)] + [(True, True)] * library.is_trending
            if window.n_inputs > relative
        ]
        self._try(candidates + library.filters(), POLICY.linear, "linear terms")
        best = self._at_every_horizon(lambda h: self._best(h, 3, lambda each: each.lead == h and each.is_regression))
        best += [
            found for h in self.probes for found in self._best(h, 3, lambda each: each.iterates and not each.trend)
        ]
        self._try(best + [candidate.but(log_strength=0.0) for candidate in best], POLICY.linear, "best linear terms")
        is_exact = all(self._least_error(horizon) < POLICY.negligible_error for horizon in self.probes)
        return any(library.sizes) or (library.has_room_for_units and not is_exact and not library.sizes)

    def _small_networks(self) -> bool:
        """Stepwise on every window; then direct, on the windows that have done best."""
        library, small = self.library, min(filter(None, self.library.sizes), default=POLICY.small_units)

        def networks(windows: Iterable[LagWindow], lead: int) -> list[ForecastCandidate]:
            relative, strength = library.is_trending, library.log_strength
            usable = (window for window in windows if window.n_inputs > relative)
            return [library.sized(ForecastCandidate(window, lead, 0, relative, strength), small) for window in usable]

        self._try(networks(library.network_windows() + self.picked[1], 1), POLICY.screening, "small networks")
        candidates = []
        for horizon in self.probes:
            stepwise = self._best(horizon, 3, _has_units)
            linear = self._best(horizon, 2, partial(_suits_a_network, lead=horizon))
            windows = [candidate.window for candidate in stepwise + linear] + self.picked[horizon]
            candidates += networks(windows + library.windows_with_inputs(), horizon)
            candidates += [candidate.but(log_strength=0.0) for candidate in stepwise[:1]]
        self._try(candidates, POLICY.screening, "small networks for each horizon")
        is_asked_for = any(library.sizes) or bool(library.starts)
        return is_asked_for or self._gain(_has_units, _is_linear, POLICY.clear_gain, self.probes) > 0

    def _large_networks(self) -> bool:
        sizes = list(filter(None, self.library.sizes)) or [POLICY.large_units]
        promising = _in_turn(self._best(horizon, POLICY.grown, _has_units, POLICY.promising) for horizon in self.probes)
        larger = [self.library.sized(candidate, size) for candidate in promising for size in sizes]
        self._try(larger, POLICY.thorough, "large networks", budget=POLICY.growing_budget)
        return True

    def _more_starts(self) -> bool:
        ratio = min(self._least_error(h) / (self._least_error(h, _is_linear) or 1.0) for h in self.probes)
        is_nonlinear = ratio < POLICY.clearly_nonlinear
        count, starts = POLICY.nonlinear_finalists if is_nonlinear else POLICY.finalists
        best = self._at_every_horizon(lambda horizon: self._best_sizes(horizon)[:count])
        budget = POLICY.final_budget * max(len(self.horizons) / POLICY.horizons_per_budget, 1)
        self._try(best, POLICY.thorough, "more starts", self.library.starts or starts, budget)
        return is_nonlinear

    def _wide_networks(self) -> bool:
        """Their errors are unlike those of trained units, so they are a gain to the average."""
        windows = [candidate.window for candidate in self._best(1, 1, _has_units)]
        if best := self.library.wide_networks(windows):
            self._try(best, POLICY.thorough, "wide networks")
            best = _in_turn(self._best(h, 2, lambda each: each.is_wide, POLICY.promising) for h in self.probes)
            self._try(best, POLICY.thorough, "more wide networks", POLICY.wide_starts)
        return False

    # What comes of them.

    def fitted(self) -> FittedForecaster:
        """The average of the candidates, with its intervals and its baseline."""
        entries, folds = self._standing(), self.folds
        combinations = self._combinations(entries)
        shares, lifts = (
            np.column_stack([getattr(each, name) for each in combinations]) for name in ("shares", "lifts")
        )
        used = np.flatnonzero(shares.any(1))
        owners = np.repeat(used, [len(entries[k].predictors) for k in used])
        model = ForecastModel(
            self.horizons,
            self.units,
            [predictor for k in used for predictor in entries[k].predictors],
            shares[owners] * np.concatenate([entries[k].weights for k in used])[:, None],
            lifts[owners],
            self._intervals(combinations),
            linear_baselines(folds.record, dict.fromkeys(self.horizons, self.library.baseline_window()), self.driver),
            self.library.period,
            self.usual,
            _is_never_negative(self.record),
        )
        candidates = [candidate for k in used for candidate in entries[k].candidates]
        return FittedForecaster(model, candidates, len(self.record), *self._account(entries, combinations))

    def extended(self, record: Record) -> FittedForecaster:
        """The fit to the longer record: the members of the average face one more fold, and train on.

        Where there was hardly a search, or little of the record in it, it is searched anew.
        """
        if not any(entry.candidate.hidden for entry in self.tried.values()) or _has_outgrown(record, len(self.record)):
            return ForecastSearch(record, self.horizons, self.deck, self.driver).fitted()
        kept, self.usual = self._members(), UsualRange.of(record)
        self.record = self.usual.cleaned(record)
        self.folds = self.folds.extended(self.units.scaled(self.record))
        work = [partial(entry.extended, self.folds) for entry in [self.smoothing, *kept.values()]]
        self.smoothing, *entries = self.driver.map(Validated, work, "the latest fold")
        self.tried = dict(zip(kept, entries, strict=True))
        return self.fitted()

    def _combinations(self, entries: list[Validated]) -> list[Combination]:
        work = [partial(combination, entries, self.folds, horizon, self.deck.seed) for horizon in self.horizons]
        return self.driver.map(Combination, work, "averages")

    def _intervals(self, combinations: list[Combination]) -> Intervals:
        """A horizon with few errors of its own is guided by smoothing's one-step errors, grown as its model says."""
        folds, smoothing = self.folds, self.smoothing
        growth = np.maximum.accumulate(self._error_growth(self.horizons).clip(1))
        one_step, outcomes, guides = folds.outcomes(smoothing.forecasts[1], 1), [], []
        for horizon, each, factor in zip(self.horizons, combinations, growth, strict=True):
            proxy = folds.validated_horizon(horizon)
            ratio = each.rmse / (rmse(folds.errors(smoothing.forecasts[proxy], proxy)) + TINY)
            outcomes.append(folds.outcomes(each.forecasts, horizon))
            guides.append(replace(one_step, growth=factor * ratio))
        return suited_to_counts(calibrated(outcomes, folds.record, guides), self.record, self.units, outcomes, guides)

    def _account(self, entries: list[Validated], combinations: list[Combination]) -> tuple[Summary, Tree]:
        scale = self.units.scale[0]
        rows = [
            {
                "horizon": horizon,
                "rmse": each.rmse * scale if self.folds.validated_horizon(horizon) == horizon else None,
                "designs": int(np.count_nonzero(each.shares)),
                "largest_share": each.shares.max(),
                "design": entries[int(np.argmax(each.shares))].label,
            }
            for horizon, each in zip(self.horizons, combinations, strict=True)
        ]
        table = {
            "design": np.array([entry.label for entry in entries]),
            "starts": np.array([len(entry.predictors) for entry in entries]),
            "rmse": np.column_stack([each.errors for each in combinations]) * scale,
            "share": np.column_stack([each.shares for each in combinations]),
        }
        return {"candidates": len(entries), "validation": rows}, {"candidates": table}

    # The bookkeeping.

    def _error_growth(self, horizons: Sequence[int]) -> np.ndarray:
        growths = [each.error_growth(len(self.record), horizons) for each in _smoothers(self.smoothing)]
        return self.smoothing.weights @ growths

    def _pick_lags(self, leads: list[int]) -> None:
        new = [lead for lead in leads if lead not in self.picked]
        windows = self.driver.map(list[LagWindow], [partial(self.library.picked_windows, lead) for lead in new], "lags")
        self.picked |= zip(new, windows, strict=True)

    def _try(
        self,
        candidates: Iterable[ForecastCandidate],
        effort: Effort,
        label: str,
        starts: int = 1,
        budget: float = np.inf,
    ) -> None:
        """Every candidate's first start comes before any second one, for as long as the budget lasts."""
        serving = [candidate for candidate in dict.fromkeys(candidates) if any(map(candidate.serves, self.horizons))]
        done = {candidate: len(entry.predictors) for (candidate, spent), entry in self.tried.items() if spent == effort}
        runs = [
            (candidate, start) for start in range(starts) for candidate in serving if start >= done.get(candidate, 0)
        ]
        costs = [self.library.cost(candidate, effort.rows) for candidate, _ in runs]
        if not (self.library.sizes or self.library.starts):  # what the user asks for is not rationed
            runs = runs[: np.searchsorted(np.cumsum(costs), budget) + 1]
        work = [partial(validated, self.folds, candidate, effort, self.deck.seed, start) for candidate, start in runs]
        for entry in filter(None, self.driver.map(Validated | None, work, label, costs=costs)):
            if earlier := self.tried.get((entry.candidate, effort)):
                count = len(earlier.predictors)
                entry = Validated.mean([earlier, entry], np.array([count, 1]) / (count + 1))
            self.tried[entry.candidate, effort] = entry

    def _standing(self) -> list[Validated]:
        """Those allowed, without the quick trials of networks that have since had a thorough one, at any size."""
        thorough = {candidate.but(hidden=0) for candidate, effort in self.tried if effort == POLICY.thorough}
        entries = [
            entry
            for (candidate, effort), entry in self.tried.items()
            if effort != POLICY.screening or candidate.but(hidden=0) not in thorough
        ]
        return [entry for entry in [self.smoothing, *entries] if self.library.allows(entry.candidate)]

    def _members(self) -> dict[tuple[ForecastCandidate, Effort], Validated]:
        """Those of the tried that have a share in the average."""
        entries = self._standing()
        shares = np.sum([each.shares for each in self._combinations(entries)], 0)
        return {key: entry for key, entry in self.tried.items() if entry in compress(entries, shares)}

    def _ranking(self, horizon: int, kind: Kind = bool) -> list[tuple[float, Validated]]:
        """The RMSE of each of a kind that serves the horizon, from the least."""
        entries = [each for each in [self.smoothing, *self.tried.values()] if horizon in each.forecasts]
        scored = [(rmse(self.folds.errors(e.forecasts[horizon], horizon)), e) for e in entries if kind(e.candidate)]
        return sorted(scored, key=lambda pair: pair[0])

    def _least_error(self, horizon: int, kind: Kind = bool) -> float:
        return min((error for error, _ in self._ranking(horizon, kind)), default=np.inf)

    def _gain(self, kind: Kind, reference: Kind, standard_errors: float, horizons: list[int]) -> float:
        """Of the best of one kind over the best of another, at the horizon where it is greatest."""
        gains = [-np.inf]
        for horizon in horizons:
            best = [entry for each in (kind, reference) for _, entry in self._ranking(horizon, each)[:1]]
            if len(best) == 2:
                ours, theirs = (self.folds.errors(entry.forecasts[horizon], horizon) for entry in best)
                gains.append(gain(ours, theirs, standard_errors))
        return max(gains)

    def _best(self, horizon: int, count: int, kind: Kind, within: float = np.inf) -> list[ForecastCandidate]:
        """The best candidates of a kind, as far as they are `within` so many times the least error that is allowed."""
        limit = within * (self._least_error(horizon, self.library.allows) + TINY)
        return list({entry.candidate: 0 for error, entry in self._ranking(horizon, kind) if error <= limit})[:count]

    def _best_sizes(self, horizon: int) -> list[ForecastCandidate]:
        """The promising networks, each at its best size alone."""
        sizes: dict[ForecastCandidate, ForecastCandidate] = {}
        for candidate in self._best(horizon, len(self.tried), _has_units, POLICY.promising):
            sizes.setdefault(candidate.but(hidden=0), candidate)
        return list(sizes.values())

    def _at_every_horizon(self, choose: Callable[[int], list[ForecastCandidate]]) -> list[ForecastCandidate]:
        chosen = {probe: choose(probe) for probe in self.probes}
        rankings = []
        for horizon in map(self.folds.validated_horizon, self.horizons):
            nearest = self.probes[int(np.argmin(np.abs(np.log(np.array(self.probes) / horizon))))]
            rankings.append([each if each.iterates else each.but(lead=horizon) for each in chosen[nearest]])
        return _in_turn(rankings)


def update(earlier: FittedForecaster, record: Record, deck: Deck, driver: Driver) -> FittedForecaster:
    """Each predictor trains on, and keeps its share; but a series that has outgrown the search is searched anew."""
    if _has_outgrown(record, earlier.searched):
        return ForecastSearch(record, earlier.model.horizons, deck, driver).fitted()
    usual = UsualRange.of(record)
    record, model = usual.cleaned(record), earlier.model
    scaled, pairs = model.units.scaled(record), zip(earlier.candidates, model.predictors, strict=True)
    predictors = driver.map(Predictor, [partial(refitted, *pair, scaled) for pair in pairs], "networks")
    model = replace(model, predictors=predictors, usual=usual, never_negative=_is_never_negative(record))
    return FittedForecaster(model, earlier.candidates, earlier.searched)


def _has_outgrown(record: Record, searched: int) -> bool:
    return len(record) > POLICY.outgrown * searched


def _is_never_negative(record: Record) -> bool:
    return not (record.target < 0).any()


def _smoothers(entry: Validated) -> list[Smoother]:
    return [predictor for predictor in entry.predictors if isinstance(predictor, Smoother)]


def _in_turn(rankings: Iterable[list[ForecastCandidate]]) -> list[ForecastCandidate]:
    """The first of each ranking, then the second of each, and so on."""
    return [candidate for candidates in zip_longest(*rankings) for candidate in candidates if candidate]


def _has_units(candidate: ForecastCandidate) -> bool:
    return candidate.hidden > 0


def _is_linear(candidate: ForecastCandidate) -> bool:
    return not candidate.hidden


def _suits_a_network(candidate: ForecastCandidate, lead: int) -> bool:
    is_narrow = candidate.window.n_inputs <= POLICY.most_network_inputs
    return candidate.lead == lead and not candidate.hidden and not candidate.trend and is_narrow
