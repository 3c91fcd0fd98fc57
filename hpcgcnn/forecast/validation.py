"""The validator, which alone scores forecasts: of candidates, to combine them; and of a model, beside baselines."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from hpcgcnn.errors import InputError
from hpcgcnn.forecast.intervals import Outcomes
from hpcgcnn.forecast.library import ForecastCandidate
from hpcgcnn.forecast.model import ForecastModel, Predictor
from hpcgcnn.forecast.policy import POLICY, Effort
from hpcgcnn.forecast.record import Record, correlation_time, evenly_thinned, lifted, log_transform
from hpcgcnn.forecast.solvers import ForecastSolver, refitted
from hpcgcnn.measures import rmse
from hpcgcnn.streams import stream

BLOCKS, RESAMPLES, PICKS = 24, 2048, 12
FILTER_PARAMETERS = 3
NORMAL_KURTOSIS = 3
NEGLIGIBLE = 1e-30
SURE_GAIN = 10.0  # errors 150 times smaller are no luck, however few
MOST_ORIGINS, FEWEST_ORIGINS = 20_000, 500
MOST_STEPS = 1_000_000  # of iterated forecasts, over all origins
BASELINES = ("last_value", "seasonal", "linear")


@dataclass(frozen=True, eq=False)
class Folds:
    """Rolling-origin validation: each stretch of origins is forecast by a fit to the rows before it."""

    record: Record
    stops: np.ndarray  # the rows that each fold's fit sees
    origins: np.ndarray
    truth: dict[int, np.ndarray]  # at each origin, for horizon 1 and those asked for; NaN where unknown

    @classmethod
    def of(cls, record: Record, horizons: tuple[int, ...]) -> Self:
        steps = sorted({1, *horizons})
        observed = np.flatnonzero(~np.isnan(record.target[:-1]))
        checkable = [rows for horizon in steps if len(rows := record.origins(horizon))]
        latest = [rows[int(POLICY.latest_start * len(rows))] for rows in checkable]
        earliest, usual = observed[(np.array([POLICY.earliest_start, POLICY.first_fold]) * len(observed)).astype(int)]
        origins = observed[observed >= min(max(min(usual, *latest), earliest), latest[0])]
        count = [count for rows, count in POLICY.folds if len(observed) >= rows][-1]
        stops = np.unique(origins[np.arange(count) * len(origins) // count]) + 1
        origins = evenly_thinned(origins, _most_origins(steps))
        return cls(record, stops, origins, {horizon: record.truth(origins, horizon) for horizon in steps})

    def extended(self, record: Record) -> "Folds":
        """With one more fold: the rows that have followed."""
        later = np.arange(len(self.record) - 1, len(record) - 1)
        count = _most_origins(list(self.truth)) * len(later) // (len(self.record) - self.stops[0] + 1)
        origins = np.append(self.origins, evenly_thinned(later[~np.isnan(record.target[later])], max(count, 1)))
        truth = {horizon: record.truth(origins, horizon) for horizon in self.truth}
        return Folds(record, np.append(self.stops, len(self.record)), origins, truth)

    def parts(self) -> Iterator[tuple[int, np.ndarray]]:
        """Each fold's rows to fit, and its origins."""
        return zip(self.stops, np.split(self.origins, np.searchsorted(self.origins, self.stops[1:] - 1)), strict=True)

    def validated_horizon(self, horizon: int) -> int:
        """The horizon whose errors speak for this one."""
        return horizon if np.count_nonzero(~np.isnan(self.truth[horizon])) >= POLICY.fewest_errors else 1

    def outcomes(self, forecasts: np.ndarray, horizon: int) -> Outcomes:
        known = ~np.isnan(self.truth[horizon])
        return Outcomes(forecasts[known], self.truth[horizon][known])

    def errors(self, forecasts: np.ndarray, horizon: int) -> np.ndarray:
        return (forecasts - self.truth[horizon])[~np.isnan(self.truth[horizon])]


def _most_origins(horizons: Sequence[int]) -> int:
    return int(np.clip(POLICY.iterated_steps // max(horizons), *POLICY.origins))


@dataclass(frozen=True, eq=False)
class Validated:
    """A weighted mean of fits to the whole record, such as one candidate's starts, and its validation forecasts."""

    candidates: list[ForecastCandidate]  # of each predictor
    predictors: list[Predictor]
    weights: np.ndarray
    forecasts: dict[int, np.ndarray]  # by horizon

    @property
    def candidate(self) -> ForecastCandidate:
        return self.candidates[0]

    @property
    def label(self) -> str:
        return "exponential smoothing" if self.candidate.trend else self.candidate.label

    @classmethod
    def mean(cls, parts: Sequence["Validated"], shares: np.ndarray) -> Self:
        return cls(
            [candidate for part in parts for candidate in part.candidates],
            [predictor for part in parts for predictor in part.predictors],
            np.concatenate([share * part.weights for share, part in zip(shares, parts, strict=True)]),
            {horizon: shares @ [part.forecasts[horizon] for part in parts] for horizon in parts[0].forecasts},
        )

    def extended(self, folds: Folds) -> "Validated":
        """Scored on the last of the extended folds, which it has not seen, and then trained on to their end."""
        horizons = list(self.forecasts)
        origins = folds.origins[len(self.forecasts[horizons[0]]) :]
        later = np.tensordot(
            self.weights, [each.forecast(folds.record, origins, horizons) for each in self.predictors], 1
        )
        forecasts = {h: np.append(self.forecasts[h], column) for h, column in zip(horizons, later.T, strict=True)}
        predictors = [refitted(*pair, folds.record) for pair in zip(self.candidates, self.predictors, strict=True)]
        return Validated(self.candidates, predictors, self.weights, forecasts)


def validated(folds: Folds, candidate: ForecastCandidate, effort: Effort, seed: int, start: int) -> Validated | None:
    """None if the candidate needs more data than the first fold has."""
    solver, horizons = ForecastSolver(candidate, effort, seed, start), list(filter(candidate.serves, folds.truth))
    parts = []
    for stop, origins in folds.parts():
        if (predictor := solver.fit(folds.record, stop)) is None:
            return None
        parts.append(predictor.forecast(folds.record, origins, horizons))
    final = solver.fit(folds.record)
    forecasts = dict(zip(horizons, np.concatenate(parts).T, strict=True))
    return Validated([candidate], [final], np.ones(1), forecasts) if final else None


def gain(errors: np.ndarray, reference: np.ndarray, standard_errors: float) -> float:
    """The log of the reference's mean squared error over this one, less so many of its standard errors.

    Where the errors are few, so is that known poorly: they are widened as Student's t is wider than the normal law.
    """
    from scipy.special import ndtr, stdtrit

    ratio, count = (reference @ reference + NEGLIGIBLE) / (errors @ errors + NEGLIGIBLE), _independent_errors(errors)
    return float(np.log(ratio) - min(stdtrit(count, ndtr(standard_errors)) / np.sqrt(count), SURE_GAIN))


@dataclass(frozen=True, eq=False)
class Combination:
    """How much each validated candidate counts at one horizon."""

    shares: np.ndarray
    lifts: np.ndarray
    errors: np.ndarray  # validation RMSE; NaN if the candidate does not serve this horizon, or nothing is known
    forecasts: np.ndarray  # of the average, at the validation origins
    rmse: float  # at the horizon that it was validated at


def combination(entries: Sequence[Validated], folds: Folds, horizon: int, seed: int) -> Combination:
    proxy = folds.validated_horizon(horizon)
    serving = [k for k, entry in enumerate(entries) if {horizon, proxy} <= entry.forecasts.keys()]
    if not serving:
        raise InputError(f"the series has too few unbroken stretches to fit and validate horizon {horizon}")
    shares, lifts, errors = np.zeros(len(entries)), np.zeros(len(entries)), np.full(len(entries), np.nan)
    for k in serving:
        if strength := entries[k].candidate.log_strength:  # a log-normal mean lies half a variance above the median
            known = folds.outcomes(entries[k].forecasts[proxy], proxy)
            variance = np.var(log_transform(known.forecast, strength) - log_transform(known.truth, strength))
            lifts[k] = min(strength * variance / 2, POLICY.largest_lift / strength)

    def forecasts(step: int) -> np.ndarray:
        return np.array(
            [lifted(entries[k].forecasts[step], entries[k].candidate.log_strength, lifts[k]) for k in serving]
        )

    misses = np.array([folds.errors(row, proxy) for row in forecasts(proxy)])
    handicaps = np.array([_handicap(entries[k].candidate) for k in serving])
    shares[serving] = greedy_shares(misses, handicaps, stream(seed, "forecast blend")) if len(serving) > 1 else 1
    errors[serving] = np.sqrt(np.mean(misses**2, 1)) if proxy == horizon else np.nan
    return Combination(shares, lifts, errors, shares[serving] @ forecasts(horizon), rmse(shares[serving] @ misses))


def _handicap(candidate: ForecastCandidate) -> float:
    if candidate.trend:
        return -POLICY.smoothing_start
    inputs = POLICY.inputs_handicap * np.log(max(candidate.window.n_inputs / FILTER_PARAMETERS, 1))
    regression = (POLICY.regression_handicap + inputs) * candidate.is_regression
    picking = POLICY.picking_handicap * candidate.window.is_picked
    return regression + POLICY.units_handicap * bool(candidate.hidden) + picking


def greedy_shares(errors: np.ndarray, handicaps: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """Weights that sum to 1, from validation errors (candidates, origins).

    Candidates are picked greedily, with replacement (Caruana et al. 2004). Repeating that on reweighted blocks of
    time keeps a candidate that won by luck, on one stretch, from taking all.
    """
    best = errors[np.argmin((errors**2).sum(1))]
    standard_error = 1 / np.sqrt(_independent_errors(best))
    grams = np.stack([block @ block.T for block in np.array_split(errors, BLOCKS, axis=1)], 1)
    weights = random.dirichlet(np.ones(BLOCKS), RESAMPLES) * BLOCKS / (best @ best + NEGLIGIBLE)
    own, evenness = weights @ np.einsum("ibi->bi", grams), POLICY.evenness * standard_error
    prices = POLICY.own_error * own + handicaps * standard_error
    growth, counts = own + evenness, np.zeros(len(errors))  # of the summed members' squared error, by each candidate
    for size in range(1, PICKS + 1):
        picks = np.argmin((1 - POLICY.own_error) * growth / size + prices, 1)
        for pick in np.unique(picks):
            growth[picks == pick] += 2 * weights[picks == pick] @ grams[pick]
            growth[picks == pick, pick] += 2 * evenness
        counts += np.bincount(picks, minlength=len(errors))
    counts[counts < min(POLICY.smallest_share * counts.sum(), counts.max())] = 0
    return counts / counts.sum()


def _independent_errors(errors: np.ndarray) -> float:
    """How many normal errors would fix a mean square as well. Few, if they overlap, or if rare large ones decide it."""
    squares = (errors / (np.abs(errors).max() + NEGLIGIBLE)) ** 2
    by_tails = NORMAL_KURTOSIS * squares.sum() ** 2 / (squares @ squares + NEGLIGIBLE) / correlation_time(squares)
    return max(min(len(errors) / correlation_time(errors), by_tails), 1.0)


@dataclass(frozen=True, eq=False)
class Backtest:
    """A model's forecasts from past origins, beside what followed and beside the baselines.

    Each table is (origins, horizons), in the data's units. `truth` is NaN where it is not known.
    """

    origins: np.ndarray
    horizons: np.ndarray
    truth: np.ndarray
    forecast: np.ndarray
    lower: np.ndarray
    upper: np.ndarray
    last_value: np.ndarray
    seasonal: np.ndarray | None  # the latest value at the same point of a season, if the series has one
    linear: np.ndarray

    @classmethod
    def of(cls, model: ForecastModel, record: Record, seen: int, coverage: float) -> Self:
        """From each observed origin, starting with the last of the first `seen` rows."""
        horizons, first = np.array(model.horizons), max(seen, model.reach) - 1
        origins = first + np.flatnonzero(~np.isnan(record.target[first : len(record) - horizons[0]]))
        if not len(origins):
            needed = first + 1 + horizons[0]
            raise InputError(f"scoring needs at least {needed} points, and the series has {len(record)}")
        origins = evenly_thinned(origins, int(np.clip(MOST_STEPS // horizons[-1], FEWEST_ORIGINS, MOST_ORIGINS)))
        forecast, own = model.forecast(record, origins), np.zeros_like(horizons)
        last_value, seasonal, linear = np.empty((3, *forecast.shape))
        for view, part in model.usual.views(record, origins):
            scaled, rows = model.units.scaled(view), origins[part]
            last_value[part] = view.windows(rows, own, own)
            seasonal[part] = scaled.windows(rows, -horizons % max(model.period, 1), own)
            pairs = zip(model.linear, model.horizons, strict=True)
            linear[part] = np.hstack([each.forecast(scaled, origins, [horizon]) for each, horizon in pairs])[part]
        cleaned = model.usual.cleaned(record)
        return cls(
            origins,
            horizons,
            np.column_stack([cleaned.truth(origins, horizon) for horizon in horizons]),
            forecast,
            *model.interval(forecast, coverage),
            last_value,
            model.units.restored(seasonal) if model.period else None,
            model.units.restored(linear),
        )

    def table(self) -> list[dict[str, Any]]:
        """For each horizon: our RMSE and each baseline's, and the share of true values inside the intervals."""
        rows = []
        for column, horizon in enumerate(self.horizons.tolist()):
            known = ~np.isnan(self.truth[:, column])
            row: dict[str, Any] = {"horizon": horizon, "origins": int(known.sum())}
            if known.any():
                truth = self.truth[known, column]
                for name, forecasts in {"rmse": self.forecast, **{n: getattr(self, n) for n in BASELINES}}.items():
                    if forecasts is not None:
                        row[name] = rmse(forecasts[known, column] - truth)
                inside = (self.lower[known, column] <= truth) & (truth <= self.upper[known, column])
                row["coverage"] = float(inside.mean())
            rows.append(row)
        return rows
