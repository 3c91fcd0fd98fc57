"""Fitting and updating by either method, and refusing a series that is too short for it."""

import math
from dataclasses import replace

import numpy as np

from hpcgcnn.errors import InputError
from hpcgcnn.forecast import auto, paper
from hpcgcnn.forecast.curves import Curves, curves_tree, recomposed, signature
from hpcgcnn.forecast.fitted import Fitted
from hpcgcnn.forecast.folds import FIRST_FOLD
from hpcgcnn.forecast.learner import FEWEST_PATTERNS
from hpcgcnn.forecast.menu import NETWORK_LAGS
from hpcgcnn.forecast.record import Record
from hpcgcnn.optimize.scaling import require_scalable
from hpcgcnn.running.driver import Driver
from hpcgcnn.settings.deck import as_tuple, no_effect_notes
from hpcgcnn.settings.sections import Deck, Fit

DEFAULT_HORIZONS = 12
POINTS_PER_HORIZON = 10
SPARE_POINTS = 10
PAPER_SETTINGS = ("epochs", "learning_rate", "momentum", "target_rmse", "start_range", "patterns", "stopping")
MOST_WEIGHTS = 3000  # of a network that least squares refines


def horizons_for(record: Record, fit: Fit) -> tuple[int, ...]:
    """Ascending, and each once."""
    default = range(1, int(np.clip(len(record) // POINTS_PER_HORIZON, 1, DEFAULT_HORIZONS)) + 1)
    return tuple(sorted(set(default if fit.horizons is None else as_tuple(fit.horizons))))


def needed_length(horizon: int, fit: Fit) -> int:
    if fit.method == "paper":
        return paper.needed_length(horizon, fit)
    reach = ((fit.lags or 1) - 1) * min(as_tuple(fit.base_step or 1))
    return max(2 * horizon + SPARE_POINTS, math.ceil((reach + horizon + FEWEST_PATTERNS + 1) / FIRST_FOLD))


def shortfall(record: Record, horizons: tuple[int, ...], fit: Fit) -> str | None:
    """Why the record cannot be fitted, if it cannot."""
    needed, observed = needed_length(horizons[-1], fit), int(np.count_nonzero(~np.isnan(record.target)))
    if observed < needed:
        return f"the series has {observed} points to fit, and horizon {horizons[-1]} needs at least {needed}"
    if np.isnan(record.values).all(0).any():
        return "one of data.inputs has no value in the points to fit"
    for horizon in sorted({1, *horizons}):
        if (pairs := len(record.origins(horizon))) < 2 * FEWEST_PATTERNS:
            return f"the series has {pairs} pairs of points {horizon} apart, where {2 * FEWEST_PATTERNS} are needed"
    return None


def require_fittable(record: Record, horizons: tuple[int, ...], fit: Fit) -> None:
    if cause := shortfall(record, horizons, fit):
        raise InputError(cause)
    require_scalable(record.values, "the series")
    inputs = (fit.lags or max(NETWORK_LAGS)) * (record.n_columns if fit.lags or fit.base_step else 1)
    weights = inputs + max(as_tuple(fit.hidden or 0)) * (inputs + 2)
    if fit.method == "auto" and weights > MOST_WEIGHTS:
        raise InputError(f"fit.lags and fit.hidden make {weights:,} weights, where the default fits {MOST_WEIGHTS:,}")


def fit_series(
    record: Record, seen: int, horizons: tuple[int, ...], deck: Deck, driver: Driver, test: Record | None = None
) -> Fitted:
    """Fitted to the first `seen` rows. Later rows are scored in the paper's curves, and change nothing."""
    training = record.until(seen)
    require_fittable(training, horizons, deck.fit)
    if deck.fit.method == "auto":
        fitted = auto.fit(training, horizons, deck, driver)
        notes = no_effect_notes(deck, PAPER_SETTINGS, "the default method")
        return replace(fitted, summary=fitted.summary | {"notes": notes})
    fitted, traces = paper.fit(training, test, horizons, deck, driver)
    curves = [Curves.of(trace, fitted.model, record) for trace in traces]
    details, sub_series = recomposed(fitted.model, fitted.designs, record, seen)
    summary = {"networks": [each.row() for each in curves], **fitted.summary, "recomposed": sub_series}
    summary["signature"] = signature(curves)
    return replace(
        fitted, summary={k: v for k, v in summary.items() if v}, details={"curves": curves_tree(curves), **details}
    )


def update_series(earlier: Fitted, record: Record, deck: Deck, driver: Driver) -> Fitted:
    """The earlier model, trained on with the record as it now stands."""
    require_fittable(record, earlier.model.horizons, deck.fit)
    return (auto if deck.fit.method == "auto" else paper).update(earlier, record, deck, driver)
