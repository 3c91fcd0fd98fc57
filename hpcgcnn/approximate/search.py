"""The default method: size and strategy by cross-validation, a refit on every row, and the mean of the trajectories."""

import functools
from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from hpcgcnn.approximate import strategies
from hpcgcnn.approximate.examples import Examples, point_numbers
from hpcgcnn.approximate.model import NetworkEnsemble, ValidationScore
from hpcgcnn.approximate.strategies import GROWN, LINEAR, SHARP, TrainedNetwork
from hpcgcnn.errors import InputError
from hpcgcnn.measures import rmse
from hpcgcnn.optimize.descent.candidates import Candidates, labels, padded
from hpcgcnn.optimize.descent.trajectories import tanh_network, weight_count
from hpcgcnn.optimize.refinement import flatten
from hpcgcnn.optimize.scaling import Scaling, between_scaled, unscaled
from hpcgcnn.running.driver import Driver
from hpcgcnn.settings.deck import as_tuple
from hpcgcnn.settings.sections import Deck
from hpcgcnn.streams import stream

BOTH = "both"  # trajectories take the two strategies in turn
TRAJECTORIES, FEWEST_FOLDS = 8, 5
FEWEST_ROWS = 5
SIZES = (2, 4, 8, 16, 32, 64, 128)
WEIGHTS_PER_ROW = 4  # at most, with the first size always tried
FEWEST_UNITS = 16  # that a strategy gets before it can be dropped: fewer cannot follow a wave at all
GAIN = 0.98  # a size must reach this share of the error so far to count as progress
AMPLE_STEPS, STRONG_GAIN = 30, 0.88  # a size whose refit must be cut short is tried only while the error falls fast
BEHIND = 1.03  # a strategy this far above the other is dropped, unless it is catching up
SIMPLER_WINS = 1.002
EXACT = 1e-6  # of the target's spread
DECIMALS = 9  # to which scaled inputs agree, if they are the same but for rounding
PROBES, NEIGHBOURHOOD, NEIGHBOURS = 256, 2048, 4
NORMAL_QUARTILES, NARROWEST = 1.349, 1 / 3  # in standard deviations
FINAL_EFFORT = 2.5  # the networks that are kept get this many times the work
MOST_ROWS = 100_000  # that one network is trained or validated on
OUTLYING = 1.5  # times the median training error: left out of the mean


def _to_the_bulk(x: np.ndarray) -> Scaling:
    """Spreads out the middle half of a skewed column, where most of the detail is."""
    standard = Scaling.to_unit_variance(x)
    low, middle, high = np.quantile(standard(x), [0.25, 0.5, 0.75], axis=0)
    narrowing = np.where(high > low, np.clip((high - low) / NORMAL_QUARTILES, NARROWEST, 1), 1)
    return Scaling(standard.centre + standard.spread * middle, standard.spread * narrowing)


def _between_neighbours(x: np.ndarray) -> np.ndarray:
    """Points where there is no data, yet close to it: halfway from a row to one of its nearest."""
    rows, others = x[:PROBES], x[:NEIGHBOURHOOD]
    distances = (others**2).sum(1) - 2 * rows @ others.T
    ranks = 1 + np.arange(len(rows)) % min(NEIGHBOURS, len(others) - 1)
    return (rows + others[distances.argsort(1, kind="stable")[np.arange(len(rows)), ranks]]) / 2


def _groups(x: np.ndarray, combinations: float) -> np.ndarray:
    """A number for each row. Rows that share their inputs share it, and so a fold: none validates its own twin.

    But where the table holds most of the `combinations` that can be asked about, new rows will be such twins too.
    """
    groups = point_numbers(x.round(DECIMALS))
    count = groups.max() + 1
    return groups if 1 < count <= combinations / 2 else np.arange(len(x))


class SizeSearch:
    """Each trajectory holds out its own fold, so the networks that validate a size are those that get averaged."""

    def __init__(self, training: Examples, deck: Deck, driver: Driver, combinations: float) -> None:
        self.fit, self.seed, self.driver = deck.fit, deck.seed, driver
        self.scalings = _to_the_bulk(training.x), Scaling.to_unit_variance(training.y)
        self.scaled = Examples(self.scalings[0](training.x), self.scalings[1](training.y))
        self.scaled = self.scaled[stream(deck.seed, "folds").permutation(len(training))]
        self.spread, self.inputs = float(self.scalings[1].spread[0]), training.x.shape[1]
        self.target = max(self.fit.target_rmse, EXACT * self.spread)
        self.count = deck.fit.trajectories or TRAJECTORIES
        self.group_of_row = _groups(self.scaled.x, combinations)
        points = self.scaled.x[np.unique(self.group_of_row, return_index=True)[1]]
        self.folds = min(max(self.count, FEWEST_FOLDS), len(points))
        self.fold_of_row = self.group_of_row % self.folds
        self.probes = _between_neighbours(points)
        self.rows = min(len(training), MOST_ROWS)
        self.tried: dict[ValidationScore, list[TrainedNetwork]] = {}

    def _share(self, allowed: np.ndarray, trajectory: int) -> np.ndarray:
        """The allowed rows; or, of too many, a stretch that starts elsewhere for each trajectory."""
        rows = np.flatnonzero(allowed)
        if len(rows) > MOST_ROWS:
            rows = rows.take(len(rows) * trajectory // self.count + np.arange(MOST_ROWS), mode="wrap")
        return rows

    def _linear(self, rows: np.ndarray) -> TrainedNetwork:
        return strategies.linear(self.scaled[rows], self.group_of_row[rows], self.fit)

    def _train(self, strategy: str, hidden: int, trajectory: int) -> tuple[TrainedNetwork, np.ndarray]:
        """The network, and its errors on the rows that it held out."""
        is_held_out = self.fold_of_row == trajectory % self.folds
        rows = self._share(~is_held_out, trajectory)
        training, held_out = self.scaled[rows], self.scaled[self._share(is_held_out, trajectory)]
        random = stream(self.seed, strategy, hidden, trajectory)
        if strategy == LINEAR:
            trained = self._linear(rows)
        elif strategy == GROWN:
            smaller = self.tried[self._scores(LINEAR, GROWN)[-1]][trajectory]
            trained = strategies.grown(smaller, hidden, training, self.fit, random)
        else:
            base = self.tried[self._scores(LINEAR)[0]][trajectory]
            trained = strategies.sharp(base, hidden, training, held_out, self.fit, random)
        return trained, trained.network(held_out.x) - held_out.y

    def _scores(self, *names: str) -> list[ValidationScore]:
        return [score for score in self.tried if score.strategy in names]

    def validate(self, names: Sequence[str], hidden: int) -> None:
        work = [functools.partial(self._train, name, hidden, k) for name in names for k in range(self.count)]
        results = self.driver.map(tuple[TrainedNetwork, np.ndarray], work, f"validating {hidden} units")
        trained = [[one for one, _ in results[k : k + self.count]] for k in range(0, len(work), self.count)]
        errors = np.concatenate([misses for _, misses in results]).reshape(len(names), -1)
        for name, networks, misses in zip(names, trained, errors, strict=True):
            self._record(name, networks, misses)
        if len(names) > 1 and self.count > 1:
            # Two networks held out each row, so this is what averaging truly gains.
            self._record(BOTH, [trained[k % 2][k] for k in range(self.count)], errors.mean(0))

    def _record(self, strategy: str, trained: list[TrainedNetwork], errors: np.ndarray) -> None:
        outputs = np.array([one.network(self.probes) for one in trained])
        figures = self.spread * rmse(errors), self.spread * rmse(outputs - outputs.mean(0))
        self.tried[ValidationScore(trained[0].network.n_units, strategy, *figures)] = trained

    def affordable(self, hidden: int) -> list[str]:
        grows = strategies.affordable_steps(GROWN, self.rows, self.inputs, hidden, self.fit)
        return [GROWN, SHARP] if grows else [SHARP]

    def is_worth_more(self, strategy: str, hidden: int) -> bool:
        """Whether this strategy is worth trying at this larger size."""
        scores, best = self._scores(LINEAR, strategy), self.best(list(self.tried))
        if best.expected_rmse <= self.target or scores[-1].hidden < FEWEST_UNITS:
            return best.expected_rmse > self.target
        if (best.strategy, best.hidden) == (BOTH, scores[-1].hidden):
            scores = [*(score for score in self.tried if score.hidden < best.hidden), best]
        errors = [score.expected_rmse for score in scores]
        gain = errors[-1] / min(errors[:-1])
        is_cut_short = strategies.affordable_steps(strategy, self.rows, self.inputs, hidden, self.fit) < AMPLE_STEPS
        return gain < (STRONG_GAIN if is_cut_short else GAIN) and errors[-1] * gain < BEHIND * best.expected_rmse

    def best(self, scores: Sequence[ValidationScore]) -> ValidationScore:
        least = min(score.expected_rmse for score in scores)
        return next(score for score in scores if score.expected_rmse <= SIMPLER_WINS * least)

    def kept(self, hidden: int) -> list[tuple[str, TrainedNetwork]]:
        """The trajectories of this size to keep, each with its strategy."""
        best = self.best([score for score in self.tried if score.hidden == hidden])
        names = (GROWN, SHARP) if best.strategy == BOTH else (best.strategy,)
        return [(names[k % len(names)], trained) for k, trained in enumerate(self.tried[best])]

    def on_every_row(self, trajectory: int, strategy: str, trained: TrainedNetwork) -> TrainedNetwork:
        if strategy == LINEAR:
            trained = self._linear(np.arange(len(self.scaled)))
        else:
            training = self.scaled[self._share(np.ones(len(self.scaled), bool), trajectory)]
            trained = strategies.refitted(trained, strategy, training, self.fit, FINAL_EFFORT)
        return replace(trained, curve=np.r_[trained.curve, strategies.error_of(trained.network, self.scaled)])

    def ensemble(self, trained: Sequence[TrainedNetwork], hidden: int | None, chosen_by: str) -> NetworkEnsemble:
        """The mean of the networks that have this size, or of all."""
        epochs = np.array([max(len(one.curve) - 1, 1) for one in trained])
        at = np.arange(1, epochs.max() + 1)
        curves = self.spread * np.array([one.curve[np.minimum(at, len(one.curve) - 1)] for one in trained])
        starting = self.spread * np.array([one.curve[0] for one in trained])
        candidates = Candidates(
            weights=padded([flatten(unscaled(one.network, *self.scalings))[None] for one in trained]),
            hidden=np.array([one.network.n_units for one in trained]),
            input_scale=np.ones(len(trained)),
            start=np.arange(len(trained)),
            epochs=epochs,
            starting_rmse=starting,
            labels=labels(curves, at, starting, self.target, self.spread),
            curves=curves,
            curve_epochs=at,
        )
        rows = np.flatnonzero((candidates.hidden == hidden) | (hidden is None))
        errors = candidates.training_rmse[rows]
        pooled = rows[errors <= OUTLYING * np.median(errors)].tolist()[: 1 if hidden == 0 else None]
        return NetworkEnsemble(candidates, self.inputs, pooled, chosen_by, pooled, list(self.tried))

    def finish(self, kept: Sequence[tuple[str, TrainedNetwork]], hidden: int | None, chosen_by: str) -> NetworkEnsemble:
        work = [functools.partial(self.on_every_row, k, *entry) for k, entry in enumerate(kept)]
        return self.ensemble(self.driver.map(TrainedNetwork, work, "refitting on every row"), hidden, chosen_by)

    def from_start(self, weights: np.ndarray) -> TrainedNetwork:
        """A user's start, between the scaled columns."""
        network = tanh_network(weights[~np.isnan(weights)], self.inputs)
        return strategies.untrained(between_scaled(network, *self.scalings), self.scaled)


def require_searchable(training: Examples, deck: Deck) -> None:
    if len(training) < FEWEST_ROWS:
        raise InputError(
            f"cross-validation needs {FEWEST_ROWS} complete rows, and there are only {len(training)} samples"
        )
    for key, is_set in ("repeats", deck.fit.repeats > 1), ("input_scales", as_tuple(deck.fit.input_scales) != (1,)):
        if is_set:
            raise InputError(f'fit.{key} needs fit.method = "paper": the default scales and orders the data itself')


def search(
    training: Examples,
    deck: Deck,
    driver: Driver,
    starts: np.ndarray | None,
    early: Callable[[NetworkEnsemble], None] | None,
    combinations: float,
) -> NetworkEnsemble:
    """As `paper.train`. The user's own `starts` are only refitted."""
    state = SizeSearch(training, deck, driver, combinations)
    if starts is not None:
        return state.finish([(SHARP, state.from_start(weights)) for weights in starts], None, "the given starts")
    given = [] if deck.fit.hidden is None else sorted(set(as_tuple(deck.fit.hidden)))
    most_weights = max(WEIGHTS_PER_ROW * len(training), weight_count(state.inputs, SIZES[0]))
    sizes = [size for size in SIZES if weight_count(state.inputs, size) <= most_weights]
    if given:  # networks are grown through the smaller sizes
        sizes = sorted({*given, *(size for size in sizes if size < given[-1])})
    state.validate([LINEAR], 0)
    names = [GROWN, SHARP]
    for hidden in filter(None, sizes):
        if given:
            names = [name for name in state.affordable(hidden) if hidden in given or name == GROWN]
        else:
            names = [name for name in state.affordable(hidden) if name in names and state.is_worth_more(name, hidden)]
        if not names:
            continue
        if early and len(state.tried) > 1:
            best = state.best(list(state.tried))
            early(state.ensemble(state.tried[best], best.hidden, "cross-validation"))
        state.validate(names, hidden)
    winner = state.best([score for score in state.tried if score.hidden in given or not given]).hidden
    kept = [entry for size in given or [winner] for entry in state.kept(size)]
    return state.finish(kept, winner, "cross-validation")
