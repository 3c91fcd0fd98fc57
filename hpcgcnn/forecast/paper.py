"""Boiko (2010), chapter 5: one network for each horizon F and base step B, trained on one sub-series."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from hpcgcnn.errors import DivergenceError, InputError
from hpcgcnn.forecast.calibration import calibrated
from hpcgcnn.forecast.designs import Design, Window
from hpcgcnn.forecast.fitted import Fitted
from hpcgcnn.forecast.glitches import UsualRange
from hpcgcnn.forecast.learner import linear_baselines
from hpcgcnn.forecast.menu import LONGEST_WINDOW
from hpcgcnn.forecast.model import ForecastModel, Normalisation
from hpcgcnn.forecast.predictor import Predictor
from hpcgcnn.forecast.record import Record
from hpcgcnn.forecast.season import season
from hpcgcnn.forecast.tracing import Patterns, Trace, traced
from hpcgcnn.model.network import Network
from hpcgcnn.optimize.descent.trajectories import Trajectories
from hpcgcnn.running.driver import Driver
from hpcgcnn.settings.deck import as_tuple
from hpcgcnn.settings.sections import Deck, Fit

HELD_OUT = 0.25  # share of the patterns, at the end, that makes the choices if there is no test series
FEWEST_PATTERNS = 8
MOST_NETWORKS = 100_000


@dataclass(frozen=True)
class Choice:
    """A place among the traces."""

    trace: int
    trajectory: int
    mark: int


def fit(
    record: Record, test: Record | None, horizons: tuple[int, ...], deck: Deck, driver: Driver
) -> tuple[Fitted, list[Trace]]:
    """The model, and every trajectory that was traced on the whole record.

    Held-out error chooses B, the size and, if asked, the training length. A `test` series also chooses the trajectory.
    """
    units = _powers_of_ten(record)
    scaled, designs = units.scaled(record), _designs(horizons, deck.fit, record.n_columns)
    patterns = [_sub_series(scaled, design)[: deck.fit.patterns] for design in designs]
    traces = _traced(designs, patterns, deck, driver, "descent")
    if test is None:
        cuts = [int((1 - HELD_OUT) * len(each)) for each in patterns]
        early = [each[:cut] for each, cut in zip(patterns, cuts, strict=True)]
        judged = _traced(designs, early, deck, driver, "descent, without the held-out patterns")
        held_out = [_after(scaled, design, part.origins[-1]) for design, part in zip(designs, early, strict=True)]
    else:
        judged, held_out = traces, [_after(units.scaled(test), design, -1) for design in designs]
    choices = [_least_error(judged, held_out, horizon, deck.fit) for horizon in horizons]
    estimates = [judged[c.trace].network(c.trajectory, c.mark)(held_out[c.trace].x)[:, 0] for c in choices]
    intervals = calibrated(estimates, [held_out[choice.trace].y for choice in choices], scaled)
    if test is None:
        choices = [_best_trained(traces[choice.trace], patterns[choice.trace], choice) for choice in choices]
    chosen = [designs[choice.trace] for choice in choices]
    model = ForecastModel(
        horizons,
        units,
        [_predictor(designs[c.trace], traces[c.trace].network(c.trajectory, c.mark)) for c in choices],
        np.eye(len(horizons)),
        np.zeros((len(horizons),) * 2),
        intervals,
        linear_baselines(scaled, {design.lead: design.window for design in chosen}, driver),
        season(scaled, LONGEST_WINDOW) if deck.fit.period is None else deck.fit.period,
        UsualRange.unlimited(record.n_columns),
    )
    rows = [
        {**traces[c.trace].design.settings, "trajectory": c.trajectory, "epochs": int(traces[c.trace].epochs[c.mark])}
        for c in choices
    ]
    return Fitted(model, chosen, len(record), {"chosen": rows}), traces


def update(earlier: Fitted, record: Record, deck: Deck, driver: Driver) -> Fitted:
    """Each network descends for fit.epochs more, on the patterns that there now are."""
    scaled = earlier.model.units.scaled(record)
    starts = [
        (design, Trajectories.of([predictor.network], deck.seed, design.lead, len(record)), _sub_series(scaled, design))
        for design, predictor in zip(earlier.designs, earlier.model.predictors, strict=True)
    ]
    traces = traced(starts, deck.fit, driver, "descent")
    for trace in traces:
        if not np.isfinite(trace.weights).all():
            raise _diverged(trace.design.lead)
    predictors = [_predictor(trace.design, trace.network(0, -1)) for trace in traces]
    return Fitted(replace(earlier.model, predictors=predictors), earlier.designs, earlier.searched)


def needed_length(horizon: int, fit: Fit) -> int:
    step = max(as_tuple(fit.base_step or 1))
    return ((fit.lags or 1) - 1 + FEWEST_PATTERNS - 1) * step + horizon + 1


def _powers_of_ten(record: Record) -> Normalisation:
    """The thesis scales only the trend series, by 1,000. So is any column scaled whose size is not near 1."""
    largest = np.nanmax(np.abs(record.values), 0)
    powers = np.floor(np.log10(np.where(largest > 0, largest, 1)))
    return Normalisation(np.zeros_like(largest), 10.0 ** np.where(powers == -1, 0, powers))


def _designs(horizons: tuple[int, ...], fit: Fit, n_columns: int) -> list[Design]:
    assert fit.lags and fit.base_step and fit.hidden is not None and fit.trajectories
    steps, sizes = sorted(set(as_tuple(fit.base_step))), sorted(set(as_tuple(fit.hidden)))
    if (count := len(horizons) * len(steps) * len(sizes) * fit.trajectories) > MOST_NETWORKS:
        raise InputError(
            f"fit.horizons, fit.base_step, fit.hidden and fit.trajectories make {count:,} networks, "
            f"where at most {MOST_NETWORKS:,} are accepted"
        )
    windows = [Window.spaced(fit.lags, step, range(n_columns)) for step in steps]
    return [Design(window, horizon, size) for horizon in horizons for window in windows for size in sizes]


def _sub_series(record: Record, design: Design) -> Patterns:
    patterns = Patterns.of(record, design, design.window.base_step)
    if len(patterns) < FEWEST_PATTERNS:
        raise InputError(
            f"the series has {len(patterns)} patterns without a missing value for horizon {design.lead} and "
            f"base step {design.window.base_step}, where {FEWEST_PATTERNS} are needed"
        )
    return patterns


def _after(record: Record, design: Design, origin: int) -> Patterns:
    """The later patterns of every sub-series."""
    patterns = Patterns.of(record, design, 1)
    if not len(patterns):
        raise InputError(
            f"data.test needs {design.window.reach + design.lead} points in a row for horizon {design.lead}"
        )
    return patterns[patterns.origins > origin]


def _traced(designs: list[Design], patterns: list[Patterns], deck: Deck, driver: Driver, label: str) -> list[Trace]:
    def start(design: Design) -> Trajectories:
        count, window = deck.fit.trajectories or 1, design.window
        return Trajectories.random(
            window.n_inputs, design.hidden, count, deck.fit, deck.seed, design.lead, window.base_step
        )

    return traced([(d, start(d), each) for d, each in zip(designs, patterns, strict=True)], deck.fit, driver, label)


def _least_error(traces: Sequence[Trace], held_out: Sequence[Patterns], horizon: int, fit: Fit) -> Choice:
    candidates = []
    for index, (trace, patterns) in enumerate(zip(traces, held_out, strict=True)):
        if trace.design.lead == horizon:
            errors = trace.errors(patterns)
            errors[:, : -1 if fit.stopping == "last" else 1] = np.inf
            trajectory, mark = np.unravel_index(np.argmin(errors), errors.shape)
            candidates.append((errors[trajectory, mark], index, int(trajectory), int(mark)))
    error, *place = min(candidates)
    if np.isinf(error):
        raise _diverged(horizon)
    return Choice(*place)


def _best_trained(trace: Trace, patterns: Patterns, choice: Choice) -> Choice:
    errors = trace.errors(patterns)[:, choice.mark]
    if np.isinf(errors).all():
        raise _diverged(trace.design.lead)
    return replace(choice, trajectory=int(np.argmin(errors)))


def _diverged(horizon: int) -> DivergenceError:
    return DivergenceError(f"every trajectory diverged for horizon {horizon}. Lower fit.learning_rate")


def _predictor(design: Design, network: Network) -> Predictor:
    return Predictor(network, np.array(design.window.lags), np.array(design.window.columns), design.lead)
