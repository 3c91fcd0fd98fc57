"""Boiko (2010), chapter 5: one network for each horizon F and base step B, trained on one sub-series.

With it come the thesis's errors against training length, its recomposed series, and its signature of a reversed trend.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Self

import numpy as np

from hpcgcnn.errors import DivergenceError, InputError
from hpcgcnn.forecast.intervals import Outcomes, calibrated
from hpcgcnn.forecast.lags import season
from hpcgcnn.forecast.library import ForecastCandidate, LagWindow
from hpcgcnn.forecast.model import FittedForecaster, ForecastModel, LagNetwork, Predictor
from hpcgcnn.forecast.policy import POLICY
from hpcgcnn.forecast.record import Normalisation, Record, UsualRange
from hpcgcnn.forecast.solvers import linear_baselines
from hpcgcnn.io.trees import Tree
from hpcgcnn.measures import rmse
from hpcgcnn.model.network import Network
from hpcgcnn.optimize.descent.trajectories import Trajectories, tanh_network
from hpcgcnn.parallel.dealing import deal
from hpcgcnn.parallel.packing import pack, unpack
from hpcgcnn.running.driver import Driver
from hpcgcnn.running.job import Job, Progress
from hpcgcnn.settings.deck import as_tuple
from hpcgcnn.settings.sections import Deck, Fit

HELD_OUT = 0.25  # share of the patterns, at the end, that makes the choices if there is no test series
FEWEST_PATTERNS = 8
MOST_NETWORKS = 100_000
ABREAST = 8  # trajectories in one piece of work
UPDATES_PER_ROUND = 4e9  # of one weight by one pattern, in one piece of work
MARKS_IN_DECADE = (1, 2, 3, 5)
# The thesis gives no rule. These lie midway, by ratio, between its two series as they come out here: the steady one has
# its optimum at 100,000 epochs, with 0.33 of the error for B = 1; the reversed one at 20,000, with 0.97.
EARLY_EPOCHS, POOR_GAIN = 45_000, 0.57


@dataclass(frozen=True, eq=False)
class SubSeries:
    origins: np.ndarray
    x: np.ndarray
    y: np.ndarray

    @classmethod
    def of(cls, record: Record, candidate: ForecastCandidate, step: int) -> "SubSeries":
        """From every `step`-th origin whose window is whole. With B as the step, that is sub-series 1 (Fig. 37)."""
        lags, columns = np.array(candidate.window.lags), np.array(candidate.window.columns)
        origins = record.origins(candidate.lead)
        origins = origins[(origins - record.start_of(origins)) % step == 0]
        origins = origins[record.filled_share(origins, lags, columns) == 0]
        return cls(origins, record.windows(origins, lags, columns), record.truth(origins, candidate.lead))

    def __getitem__(self, rows: np.ndarray | slice) -> "SubSeries":
        return SubSeries(self.origins[rows], self.x[rows], self.y[rows])

    def __len__(self) -> int:
        return len(self.y)


@dataclass(frozen=True, eq=False)
class Trace:
    """The weights of some trajectories at each of several training lengths."""

    candidate: ForecastCandidate
    patterns: int  # how many it was trained on
    epochs: np.ndarray
    weights: np.ndarray  # (trajectories, epochs, weights); NaN after a divergence

    def network(self, trajectory: int, mark: int) -> Network:
        return tanh_network(self.weights[trajectory, mark], self.candidate.window.n_inputs)

    def errors(self, patterns: SubSeries) -> np.ndarray:
        """RMSE (trajectories, epochs); infinite after a divergence, and NaN without patterns."""
        errors = np.full(self.weights.shape[:2], np.inf if len(patterns) else np.nan)
        for place in map(tuple, np.argwhere(np.isfinite(self.weights).all(2)) if len(patterns) else ()):
            with np.errstate(over="ignore"):
                errors[place] = np.sqrt(np.mean((self.network(*place)(patterns.x)[:, 0] - patterns.y) ** 2))
        return errors


@dataclass(frozen=True)
class TracePoint:
    """A place among the traces."""

    trace: int
    trajectory: int
    mark: int


def fit(
    record: Record, seen: int, test: Record | None, horizons: tuple[int, ...], deck: Deck, driver: Driver
) -> FittedForecaster:
    """Fitted to the first `seen` rows. Later rows are scored in the curves, and change nothing."""
    fitted, traces = _trained(record.until(seen), test, horizons, deck, driver)
    curves = [TrainingCurves.of(trace, fitted.model, record) for trace in traces]
    details, sub_series = recomposed(fitted.model, fitted.candidates, record, seen)
    summary = {"networks": [each.row() for each in curves], **fitted.summary, "recomposed": sub_series}
    summary["signature"] = signature(curves)
    return replace(
        fitted, summary={k: v for k, v in summary.items() if v}, details={"curves": curves_tree(curves), **details}
    )


def _trained(
    record: Record, test: Record | None, horizons: tuple[int, ...], deck: Deck, driver: Driver
) -> tuple[FittedForecaster, list[Trace]]:
    """The model, and every trajectory that was traced on the whole record.

    Held-out error chooses B, the size and, if asked, the training length. A `test` series also chooses the trajectory.
    """
    units = _powers_of_ten(record)
    scaled, candidates = units.scaled(record), _candidates(horizons, deck.fit, record.n_columns)
    patterns = [_sub_series(scaled, candidate)[: deck.fit.patterns] for candidate in candidates]
    traces = _traced(candidates, patterns, deck, driver, "descent")
    if test is None:
        cuts = [int((1 - HELD_OUT) * len(each)) for each in patterns]
        early = [each[:cut] for each, cut in zip(patterns, cuts, strict=True)]
        validated = _traced(candidates, early, deck, driver, "descent, without the held-out patterns")
        held_out = [
            _after(scaled, candidate, part.origins[-1]) for candidate, part in zip(candidates, early, strict=True)
        ]
    else:
        validated, held_out = traces, [_after(units.scaled(test), candidate, -1) for candidate in candidates]
    choices = [_least_error(validated, held_out, horizon, deck.fit) for horizon in horizons]
    estimates = [validated[c.trace].network(c.trajectory, c.mark)(held_out[c.trace].x)[:, 0] for c in choices]
    intervals = calibrated([Outcomes(f, held_out[c.trace].y) for f, c in zip(estimates, choices, strict=True)], scaled)
    if test is None:
        choices = [_best_trained(traces[choice.trace], patterns[choice.trace], choice) for choice in choices]
    chosen = [candidates[choice.trace] for choice in choices]
    model = ForecastModel(
        horizons,
        units,
        [_predictor(candidates[c.trace], traces[c.trace].network(c.trajectory, c.mark)) for c in choices],
        np.eye(len(horizons)),
        np.zeros((len(horizons),) * 2),
        intervals,
        linear_baselines(scaled, {candidate.lead: candidate.window for candidate in chosen}, driver),
        season(scaled, POLICY.longest_window) if deck.fit.period is None else deck.fit.period,
        UsualRange.unlimited(record.n_columns),
    )
    rows = [
        {
            **traces[c.trace].candidate.settings,
            "trajectory": c.trajectory,
            "epochs": int(traces[c.trace].epochs[c.mark]),
        }
        for c in choices
    ]
    return FittedForecaster(model, chosen, len(record), {"chosen": rows}), traces


def update(earlier: FittedForecaster, record: Record, deck: Deck, driver: Driver) -> FittedForecaster:
    """Each network descends for fit.epochs more, on the patterns that there now are."""
    scaled = earlier.model.units.scaled(record)
    starts = [
        (
            candidate,
            Trajectories.of([predictor.network], deck.seed, candidate.lead, len(record)),
            _sub_series(scaled, candidate),
        )
        for candidate, predictor in zip(earlier.candidates, earlier.model.networks, strict=True)
    ]
    traces = traced(starts, deck.fit, driver, "descent")
    for trace in traces:
        if not np.isfinite(trace.weights).all():
            raise _diverged(trace.candidate.lead)
    predictors: list[Predictor] = [_predictor(trace.candidate, trace.network(0, -1)) for trace in traces]
    return FittedForecaster(replace(earlier.model, predictors=predictors), earlier.candidates, earlier.searched)


def needed_length(horizon: int, fit: Fit) -> int:
    step = max(as_tuple(fit.base_step or 1))
    return ((fit.lags or 1) - 1 + FEWEST_PATTERNS - 1) * step + horizon + 1


def _powers_of_ten(record: Record) -> Normalisation:
    """The thesis scales only the trend series, by 1,000. So is any column scaled whose size is not near 1."""
    largest = np.nanmax(np.abs(record.values), 0)
    powers = np.floor(np.log10(np.where(largest > 0, largest, 1)))
    return Normalisation(np.zeros_like(largest), 10.0 ** np.where(powers == -1, 0, powers))


def _candidates(horizons: tuple[int, ...], fit: Fit, n_columns: int) -> list[ForecastCandidate]:
    assert fit.lags and fit.base_step and fit.hidden is not None and fit.trajectories
    steps, sizes = sorted(set(as_tuple(fit.base_step))), sorted(set(as_tuple(fit.hidden)))
    if (count := len(horizons) * len(steps) * len(sizes) * fit.trajectories) > MOST_NETWORKS:
        raise InputError(
            f"fit.horizons, fit.base_step, fit.hidden and fit.trajectories make {count:,} networks, "
            f"where at most {MOST_NETWORKS:,} are accepted"
        )
    windows = [LagWindow.spaced(fit.lags, step, range(n_columns)) for step in steps]
    return [ForecastCandidate(window, horizon, size) for horizon in horizons for window in windows for size in sizes]


def _sub_series(record: Record, candidate: ForecastCandidate) -> SubSeries:
    patterns = SubSeries.of(record, candidate, candidate.window.base_step)
    if len(patterns) < FEWEST_PATTERNS:
        raise InputError(
            f"the series has {len(patterns)} patterns without a missing value for horizon {candidate.lead} and "
            f"base step {candidate.window.base_step}, where {FEWEST_PATTERNS} are needed"
        )
    return patterns


def _after(record: Record, candidate: ForecastCandidate, origin: int) -> SubSeries:
    """The later patterns of every sub-series."""
    patterns = SubSeries.of(record, candidate, 1)
    if not len(patterns):
        raise InputError(
            f"data.test needs {candidate.window.reach + candidate.lead} points in a row for horizon {candidate.lead}"
        )
    return patterns[patterns.origins > origin]


def _traced(
    candidates: list[ForecastCandidate], patterns: list[SubSeries], deck: Deck, driver: Driver, label: str
) -> list[Trace]:
    def start(candidate: ForecastCandidate) -> Trajectories:
        count, window = deck.fit.trajectories or 1, candidate.window
        return Trajectories.random(
            window.n_inputs, candidate.hidden, count, deck.fit, deck.seed, candidate.lead, window.base_step
        )

    return traced([(d, start(d), each) for d, each in zip(candidates, patterns, strict=True)], deck.fit, driver, label)


def _least_error(traces: Sequence[Trace], held_out: Sequence[SubSeries], horizon: int, fit: Fit) -> TracePoint:
    candidates = []
    for index, (trace, patterns) in enumerate(zip(traces, held_out, strict=True)):
        if trace.candidate.lead == horizon:
            errors = trace.errors(patterns)
            errors[:, : -1 if fit.stopping == "last" else 1] = np.inf
            trajectory, mark = np.unravel_index(np.argmin(errors), errors.shape)
            candidates.append((errors[trajectory, mark], index, int(trajectory), int(mark)))
    error, *place = min(candidates)
    if np.isinf(error):
        raise _diverged(horizon)
    return TracePoint(*place)


def _best_trained(trace: Trace, patterns: SubSeries, choice: TracePoint) -> TracePoint:
    errors = trace.errors(patterns)[:, choice.mark]
    if np.isinf(errors).all():
        raise _diverged(trace.candidate.lead)
    return replace(choice, trajectory=int(np.argmin(errors)))


def _diverged(horizon: int) -> DivergenceError:
    return DivergenceError(f"every trajectory diverged for horizon {horizon}. Lower fit.learning_rate")


def _predictor(candidate: ForecastCandidate, network: Network) -> LagNetwork:
    return LagNetwork(network, np.array(candidate.window.lags), np.array(candidate.window.columns), candidate.lead)


def marks_until(epochs: int) -> np.ndarray:
    """0, 1, 2, 3, 5, 10, 20, ... and the last."""
    marks = np.outer(10 ** np.arange(len(str(epochs))), MARKS_IN_DECADE).ravel()
    return np.r_[0, marks[marks < epochs], epochs]


def traced(
    starts: Sequence[tuple[ForecastCandidate, Trajectories, SubSeries]], fit: Fit, driver: Driver, label: str
) -> list[Trace]:
    """Each set of trajectories, traced on its patterns for fit.epochs."""
    assert fit.epochs is not None
    marks = marks_until(fit.epochs)
    owners, pieces = [], []
    for owner, (_, trajectories, _) in enumerate(starts):
        for rows in np.split(np.arange(len(trajectories)), range(ABREAST, len(trajectories), ABREAST)):
            owners.append(owner)
            pieces.append(trajectories[rows])
    job = _Tracing(driver, pieces, [starts[owner][2] for owner in owners], fit, marks, label)
    driver.complete(job)
    weights: list[list[np.ndarray]] = [[] for _ in starts]
    for owner, taken in zip(owners, job.at_marks, strict=True):
        weights[owner].append(np.stack(taken, 1))
    return [
        Trace(candidate, len(patterns), marks, np.concatenate(parts))
        for (candidate, _, patterns), parts in zip(starts, weights, strict=True)
    ]


class _Tracing(Job):
    """Each step takes the pieces that lag a span of epochs further: as many of them as keep every rank busy."""

    def __init__(
        self,
        driver: Driver,
        pieces: list[Trajectories],
        patterns: list[SubSeries],
        fit: Fit,
        marks: np.ndarray,
        label: str,
    ) -> None:
        self.driver, self.patterns, self.fit, self.marks, self.label = driver, patterns, fit, marks, label
        cost = max(ABREAST * piece.weights.shape[1] * len(own) for piece, own in zip(pieces, patterns, strict=True))
        self._last = int(marks[-1])
        self._span = max(min(int(UPDATES_PER_ROUND // cost), math.ceil(self._last / driver.world.size)), 1)
        self._pieces, self._epochs = pieces, [0] * len(pieces)
        self.at_marks: list[list[np.ndarray]] = [[] for _ in pieces]

    @property
    def done(self) -> bool:
        return min(self._epochs) == self._last

    def _until(self, piece: int) -> int:
        return min(self._epochs[piece] + self._span, self._last)

    def _traced(self, piece: int) -> bytes:
        due = self.marks[len(self.at_marks[piece]) : np.searchsorted(self.marks, self._until(piece), "right")]
        return pack(_advanced(self._pieces[piece], self.patterns[piece], self.fit, due, self._until(piece)))

    def advance(self) -> None:
        world = self.driver.world
        behind = sorted((k for k, epoch in enumerate(self._epochs) if epoch < self._last), key=self._epochs.__getitem__)
        chosen = behind[: max(len(behind) // world.size, 1) * world.size]
        work = [partial(self._traced, piece) for piece in chosen]
        for place, result in deal(world, work, (), lambda _: self.driver.interrupted()).items():
            piece = chosen[place]
            self._pieces[piece], latest = unpack(result, tuple[Trajectories, list[np.ndarray]])
            self.at_marks[piece] += latest
            self._epochs[piece] = self._until(piece)

    def progress(self) -> Progress:
        return Progress(f"{self.label}, epochs", sum(self._epochs), self._last * len(self._epochs))

    def snapshot(self) -> bytes:
        return pack((self._epochs, self._pieces, self.at_marks))

    def restore(self, snapshot: bytes) -> None:
        kind = tuple[list[int], list[Trajectories], list[list[np.ndarray]]]
        self._epochs, self._pieces, self.at_marks = unpack(snapshot, kind)


def _advanced(
    trajectories: Trajectories, patterns: SubSeries, fit: Fit, marks: np.ndarray, until: int
) -> tuple[Trajectories, list[np.ndarray]]:
    trajectories, at_marks = trajectories[np.arange(len(trajectories))], []
    for mark in marks.tolist():
        trajectories.trace(patterns.x, patterns.y, fit, mark)
        at_marks.append(np.where(np.isfinite(trajectories.errors)[:, None], trajectories.weights, np.nan))
    trajectories.trace(patterns.x, patterns.y, fit, until)
    return trajectories, at_marks


@dataclass(frozen=True, eq=False)
class TrainingCurves:
    """RMSE on sub-series 1, as (trajectories, epochs): in training (epsilon), after it (E_t), and overall (E_d)."""

    candidate: ForecastCandidate
    epochs: np.ndarray
    training: np.ndarray
    test: np.ndarray
    overall: np.ndarray

    @classmethod
    def of(cls, trace: Trace, model: ForecastModel, record: Record) -> Self:
        """The record begins with the rows that the trace was trained on."""
        patterns = SubSeries.of(model.units.scaled(record), trace.candidate, trace.candidate.window.base_step)
        parts = patterns[: trace.patterns], patterns[trace.patterns :], patterns
        return cls(trace.candidate, trace.epochs, *(trace.errors(part) * model.units.scale[0] for part in parts))

    @property
    def optimum(self) -> tuple[int, float]:
        """The training length at which the median trajectory's E_t is least, and that E_t."""
        typical = np.median(self.test, 0)
        return int(self.epochs[np.argmin(typical)]), float(typical.min())

    def row(self) -> dict[str, Any]:
        """The trajectory with the least E_t at the end, as the thesis picks it; or the least epsilon, with no test."""
        is_tested = not np.isnan(self.test).all()
        best = int(np.argmin((self.test if is_tested else self.training)[:, -1]))
        errors = {f"{name}_rmse": getattr(self, name)[best, -1] for name in ("training", "test", "overall")}
        optimum = dict(zip(("optimum_epochs", "optimum_test_rmse"), self.optimum, strict=True)) if is_tested else {}
        return {**self.candidate.settings, "trajectory": best, **errors, **optimum}


def curves_tree(curves: Sequence[TrainingCurves]) -> Tree:
    """Arrays with an entry for each F, B and size."""
    settings = {
        name: np.array([each.candidate.settings[name] for each in curves]) for name in curves[0].candidate.settings
    }
    errors = {name: np.array([getattr(each, name) for each in curves]) for name in ("training", "test", "overall")}
    return {**settings, "epochs": curves[0].epochs, **errors}


def signature(curves: Sequence[TrainingCurves]) -> dict[str, Any] | None:
    """The thesis's sign of a reversal: with the longer base step, E_t bottoms out early and gains little.

    It needs a test part, two base steps and a long training. It is read at the longest horizon.
    """
    horizon = max(each.candidate.lead for each in curves)
    compared = [each for each in curves if each.candidate.lead == horizon]
    short, long = compared[0], compared[-1]
    if short.candidate.window == long.candidate.window or np.isnan(long.test).all() or long.epochs[-1] <= EARLY_EPOCHS:
        return None
    (epochs, error), (_, reference) = long.optimum, short.optimum
    gain = error / reference if reference else np.nan
    return {"reversed": epochs < EARLY_EPOCHS and gain > POOR_GAIN, "optimum_epochs": epochs, "error_ratio": gain}


def recomposed(
    model: ForecastModel, candidates: Sequence[ForecastCandidate], record: Record, seen: int
) -> tuple[Tree, list[dict[str, Any]]]:
    """Each network run on every sub-series, which restores the whole series (Figs. 55-58); and E_t on each."""
    estimates, rows = np.full((len(record), len(candidates)), np.nan), []
    for column, (candidate, predictor) in enumerate(zip(candidates, model.networks, strict=True)):
        patterns, step = SubSeries.of(model.units.scaled(record), candidate, 1), candidate.window.base_step
        targets = patterns.origins + candidate.lead
        estimates[targets, column] = model.units.restored(predictor.network(patterns.x)[:, 0])
        errors, later = estimates[targets, column] - record.target[targets], targets >= seen
        if step > 1 and later.any():
            phases = (patterns.origins - record.start_of(patterns.origins)) % step
            each = [rmse(errors[later & (phases == phase)]) for phase in range(step)]
            rows.append({"horizon": candidate.lead, "test_rmse": rmse(errors[later]), "on_each_sub-series": each})
    return {"recomposed": estimates}, rows
