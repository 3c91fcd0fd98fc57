"""How much each candidate counts in the average for one horizon."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from hpcgcnn.forecast.bending import bent, lifted
from hpcgcnn.forecast.correlation import correlation_time
from hpcgcnn.forecast.designs import Design
from hpcgcnn.forecast.folds import Folds
from hpcgcnn.forecast.trials import Trial
from hpcgcnn.streams import stream

BLOCKS, RESAMPLES, PICKS = 24, 2048, 12
OWN_ERROR_WEIGHT = 0.25  # errors that cancel in validation seldom do so again, so a member answers for its own too
SMALLEST_SHARE = 0.02
# Handicaps, in standard errors of the best squared error: a freer design must win by more than luck would give.
# Picked lags were chosen with the validation rows in sight.
REGRESSION_HANDICAP, INPUTS_HANDICAP, UNITS_HANDICAP, PICKING_HANDICAP = 0.3, 0.2, 0.5, 2.5
FILTER_PARAMETERS = 3
EVENNESS = 4.0  # the price of the sum of squared shares, in the same unit: the less is known, the more even the shares
NORMAL_KURTOSIS = 3
LARGEST_LIFT = 0.25  # as a factor's logarithm
TINY = 1e-30


@dataclass(frozen=True, eq=False)
class Blend:
    """The arrays `shares`, `lifts` and `errors` have a value for each trial."""

    shares: np.ndarray
    lifts: np.ndarray
    errors: np.ndarray  # validation RMSE; NaN if the trial does not serve this horizon
    forecast: np.ndarray  # of the average, at the validation origins whose truth is known
    truth: np.ndarray


def blend(trials: Sequence[Trial], folds: Folds, horizon: int, seed: int) -> Blend:
    known = ~np.isnan(folds.truth[horizon])
    truth, serving = folds.truth[horizon][known], [k for k, trial in enumerate(trials) if horizon in trial.forecasts]
    shares, lifts, errors = np.zeros(len(trials)), np.zeros(len(trials)), np.full(len(trials), np.nan)
    forecasts = np.empty((len(serving), len(truth)))
    for row, k in enumerate(serving):
        forecast, bend = trials[k].forecasts[horizon][known], trials[k].design.bend
        if bend:  # the mean of a log-normal value lies half a variance above its median
            lifts[k] = min(bend * np.var(bent(forecast, bend) - bent(truth, bend)) / 2, LARGEST_LIFT / bend)
        forecasts[row] = lifted(forecast, bend, lifts[k])
    errors[serving] = np.sqrt(np.mean((forecasts - truth) ** 2, 1))
    handicaps = np.array([_handicap(trials[k].design) for k in serving])
    shares[serving] = greedy_shares(forecasts - truth, handicaps, stream(seed, "forecast blend"))
    return Blend(shares, lifts, errors, shares[serving] @ forecasts, truth)


def _handicap(design: Design) -> float:
    inputs = INPUTS_HANDICAP * np.log(max(design.window.n_inputs / FILTER_PARAMETERS, 1))
    regression = 0.0 if design.orders else REGRESSION_HANDICAP + inputs
    return regression + UNITS_HANDICAP * bool(design.hidden) + PICKING_HANDICAP * design.window.is_picked


def greedy_shares(errors: np.ndarray, handicaps: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """Weights that sum to 1, from validation errors (candidates, origins).

    Candidates are picked greedily, with replacement (Caruana et al. 2004). Repeating that on reweighted blocks of
    time keeps a candidate that won by luck, on one stretch, from taking all.
    """
    best = errors[np.argmin((errors**2).sum(1))]
    standard_error = 1 / np.sqrt(_independent_errors(best))
    grams = np.stack([block @ block.T for block in np.array_split(errors, BLOCKS, axis=1)], 1)
    weights = random.dirichlet(np.ones(BLOCKS), RESAMPLES) * BLOCKS / (best @ best + TINY)
    own, evenness = weights @ np.einsum("ibi->bi", grams), EVENNESS * standard_error
    prices = OWN_ERROR_WEIGHT * own + handicaps * standard_error
    growth, counts = own + evenness, np.zeros(len(errors))  # of the summed members' squared error, by each candidate
    for size in range(1, PICKS + 1):
        picks = np.argmin((1 - OWN_ERROR_WEIGHT) * growth / size + prices, 1)
        for pick in np.unique(picks):
            growth[picks == pick] += 2 * weights[picks == pick] @ grams[pick]
            growth[picks == pick, pick] += 2 * evenness
        counts += np.bincount(picks, minlength=len(errors))
    counts[counts < min(SMALLEST_SHARE * counts.sum(), counts.max())] = 0
    return counts / counts.sum()


def _independent_errors(errors: np.ndarray) -> float:
    """How many normal errors would fix a mean square as well. Few, if they overlap, or if rare large ones decide it."""
    squares = (errors / (np.abs(errors).max() + TINY)) ** 2
    by_tails = NORMAL_KURTOSIS * squares.sum() ** 2 / (squares @ squares + TINY) / correlation_time(squares)
    return max(min(len(errors) / correlation_time(errors), by_tails), 1.0)
