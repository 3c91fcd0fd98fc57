"""The default method: size and recipe by cross-validation, a refit on every row, and the mean of the trajectories."""

import functools
from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from hpcgcnn.approximate import recipes
from hpcgcnn.approximate.choice import Choice, Trial
from hpcgcnn.approximate.examples import Examples
from hpcgcnn.approximate.recipes import GROWN, LINEAR, SHARP, Trained
from hpcgcnn.errors import InputError
from hpcgcnn.measures import rmse
from hpcgcnn.optimize.descent.candidates import Candidates, padded
from hpcgcnn.optimize.descent.curves import labels
from hpcgcnn.optimize.descent.trajectories import tanh_network, weight_count
from hpcgcnn.optimize.refinement import flatten
from hpcgcnn.optimize.scaling import Scaling, between_scaled, unscaled
from hpcgcnn.running.driver import Driver
from hpcgcnn.settings.deck import as_tuple
from hpcgcnn.settings.sections import Deck
from hpcgcnn.streams import stream

BOTH = "both"  # trajectories take the two recipes in turn
TRAJECTORIES, FEWEST_FOLDS = 8, 5
FEWEST_ROWS = 5
SIZES = (2, 4, 8, 16, 32, 64, 128)
WEIGHTS_PER_ROW = 4  # at most, with the first size always tried
FAIR_TRIAL = 16  # units that a recipe gets before it can be dropped: fewer cannot follow a wave at all
GAIN = 0.98  # a size must reach this share of the error so far to count as progress
AMPLE_STEPS, STRONG_GAIN = 30, 0.88  # a size whose refit must be hurried is tried only while the error falls fast
BEHIND = 1.03  # a recipe this far above the other is dropped, unless it is catching up
SIMPLER_WINS = 1.002
EXACT = 1e-6  # of the target's spread
PROBES, NEIGHBOURHOOD, NEIGHBOURS = 256, 2048, 4
NORMAL_QUARTILES, NARROWEST = 1.349, 1 / 3  # in standard deviations
FINAL_EFFORT = 2.5  # the networks that are kept get this many times the work
MOST_ROWS = 100_000  # that one network is trained or validated on
STRAGGLER = 1.5  # times the median training error: left out of the mean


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


class Search:
    """Each trajectory holds out its own fold, so the networks that validate a size are those that get averaged."""

    def __init__(self, training: Examples, deck: Deck, driver: Driver) -> None:
        self.fit, self.seed, self.driver = deck.fit, deck.seed, driver
        self.scalings = _to_the_bulk(training.x), Scaling.to_unit_variance(training.y)
        self.scaled = Examples(self.scalings[0](training.x), self.scalings[1](training.y))
        self.scaled = self.scaled[stream(deck.seed, "folds").permutation(len(training))]
        self.spread, self.inputs = float(self.scalings[1].spread[0]), training.x.shape[1]
        self.target = max(self.fit.target_rmse, EXACT * self.spread)
        self.count = deck.fit.trajectories or TRAJECTORIES
        self.folds = min(max(self.count, FEWEST_FOLDS), len(training))
        self.fold_of_row = np.arange(len(training)) % self.folds
        self.probes = _between_neighbours(self.scaled.x)
        self.rows = min(len(training), MOST_ROWS)
        self.tried: dict[Trial, list[Trained]] = {}

    def _share(self, allowed: np.ndarray, trajectory: int) -> Examples:
        """The allowed rows; or, of too many, a stretch that starts elsewhere for each trajectory."""
        rows = np.flatnonzero(allowed)
        if len(rows) > MOST_ROWS:
            rows = rows.take(len(rows) * trajectory // self.count + np.arange(MOST_ROWS), mode="wrap")
        return self.scaled[rows]

    def _train(self, recipe: str, hidden: int, trajectory: int) -> tuple[Trained, np.ndarray]:
        """The network, and its errors on the rows that it held out."""
        is_held_out = self.fold_of_row == trajectory % self.folds
        training, held_out = self._share(~is_held_out, trajectory), self._share(is_held_out, trajectory)
        random = stream(self.seed, recipe, hidden, trajectory)
        if recipe == LINEAR:
            trained = recipes.linear(training, self.fit)
        elif recipe == GROWN:
            smaller = self.tried[self._trials(LINEAR, GROWN)[-1]][trajectory]
            trained = recipes.grown(smaller, hidden, training, self.fit, random)
        else:
            base = self.tried[self._trials(LINEAR)[0]][trajectory]
            trained = recipes.sharp(base, hidden, training, held_out, self.fit, random)
        return trained, trained.network(held_out.x) - held_out.y

    def _trials(self, *kinds: str) -> list[Trial]:
        return [trial for trial in self.tried if trial.recipe in kinds]

    def validate(self, kinds: Sequence[str], hidden: int) -> None:
        work = [functools.partial(self._train, kind, hidden, k) for kind in kinds for k in range(self.count)]
        results = self.driver.map(tuple[Trained, np.ndarray], work, f"validating {hidden} units")
        trained = [[one for one, _ in results[k : k + self.count]] for k in range(0, len(work), self.count)]
        errors = np.concatenate([misses for _, misses in results]).reshape(len(kinds), -1)
        for kind, networks, misses in zip(kinds, trained, errors, strict=True):
            self._record(kind, networks, misses)
        if len(kinds) > 1 and self.count > 1:
            # Two networks held out each row, so this is what averaging truly gains.
            self._record(BOTH, [trained[k % 2][k] for k in range(self.count)], errors.mean(0))

    def _record(self, recipe: str, trained: list[Trained], errors: np.ndarray) -> None:
        outputs = np.array([one.network(self.probes) for one in trained])
        figures = self.spread * rmse(errors), self.spread * rmse(outputs - outputs.mean(0))
        self.tried[Trial(trained[0].network.n_units, recipe, *figures)] = trained

    def affordable(self, hidden: int) -> list[str]:
        grows = recipes.affordable_steps(GROWN, self.rows, self.inputs, hidden, self.fit)
        return [GROWN, SHARP] if grows else [SHARP]

    def is_worth_more(self, recipe: str, hidden: int) -> bool:
        """Whether this recipe is worth trying at this larger size."""
        trials, leader = self._trials(LINEAR, recipe), self.best(list(self.tried))
        if leader.expected_rmse <= self.target or trials[-1].hidden < FAIR_TRIAL:
            return leader.expected_rmse > self.target
        if (leader.recipe, leader.hidden) == (BOTH, trials[-1].hidden):
            trials = [*(trial for trial in self.tried if trial.hidden < leader.hidden), leader]
        errors = [trial.expected_rmse for trial in trials]
        gain = errors[-1] / min(errors[:-1])
        is_hurried = recipes.affordable_steps(recipe, self.rows, self.inputs, hidden, self.fit) < AMPLE_STEPS
        return gain < (STRONG_GAIN if is_hurried else GAIN) and errors[-1] * gain < BEHIND * leader.expected_rmse

    def best(self, trials: Sequence[Trial]) -> Trial:
        least = min(trial.expected_rmse for trial in trials)
        return next(trial for trial in trials if trial.expected_rmse <= SIMPLER_WINS * least)

    def entries(self, hidden: int) -> list[tuple[str, Trained]]:
        """The trajectories of this size to keep, each with its recipe."""
        best = self.best([trial for trial in self.tried if trial.hidden == hidden])
        kinds = (GROWN, SHARP) if best.recipe == BOTH else (best.recipe,)
        return [(kinds[k % len(kinds)], trained) for k, trained in enumerate(self.tried[best])]

    def on_every_row(self, trajectory: int, recipe: str, trained: Trained) -> Trained:
        if recipe == LINEAR:
            trained = recipes.linear(self.scaled, self.fit)
        else:
            training = self._share(np.ones(len(self.scaled), bool), trajectory)
            trained = recipes.refitted(trained, recipe, training, self.fit, FINAL_EFFORT)
        return replace(trained, curve=np.r_[trained.curve, recipes.error_of(trained.network, self.scaled)])

    def choice(self, trained: Sequence[Trained], hidden: int | None, chosen_by: str) -> Choice:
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
        pooled = rows[errors <= STRAGGLER * np.median(errors)].tolist()[: 1 if hidden == 0 else None]
        return Choice(candidates, self.inputs, pooled, chosen_by, pooled, list(self.tried))

    def finish(self, entries: Sequence[tuple[str, Trained]], hidden: int | None, chosen_by: str) -> Choice:
        work = [functools.partial(self.on_every_row, k, *entry) for k, entry in enumerate(entries)]
        return self.choice(self.driver.map(Trained, work, "refitting on every row"), hidden, chosen_by)

    def from_start(self, weights: np.ndarray) -> Trained:
        """A user's start, between the scaled columns."""
        network = tanh_network(weights[~np.isnan(weights)], self.inputs)
        return recipes.untrained(between_scaled(network, *self.scalings), self.scaled)


def require_searchable(training: Examples, deck: Deck) -> None:
    if len(training) < FEWEST_ROWS:
        raise InputError(
            f"cross-validation needs {FEWEST_ROWS} complete rows, and there are only {len(training)} samples"
        )
    for key, is_set in ("repeats", deck.fit.repeats > 1), ("input_scales", as_tuple(deck.fit.input_scales) != (1,)):
        if is_set:
            raise InputError(f'fit.{key} needs fit.method = "paper": the default scales and orders the data itself')


def search(
    training: Examples, deck: Deck, driver: Driver, starts: np.ndarray | None, early: Callable[[Choice], None] | None
) -> Choice:
    """As `paper.race`. The user's own `starts` are only refitted."""
    state = Search(training, deck, driver)
    if starts is not None:
        return state.finish([(SHARP, state.from_start(weights)) for weights in starts], None, "the given starts")
    given = [] if deck.fit.hidden is None else sorted(set(as_tuple(deck.fit.hidden)))
    most_weights = max(WEIGHTS_PER_ROW * len(training), weight_count(state.inputs, SIZES[0]))
    sizes = [size for size in SIZES if weight_count(state.inputs, size) <= most_weights]
    if given:  # networks are grown through the smaller sizes
        sizes = sorted({*given, *(size for size in sizes if size < given[-1])})
    state.validate([LINEAR], 0)
    kinds = [GROWN, SHARP]
    for hidden in filter(None, sizes):
        if given:
            kinds = [kind for kind in state.affordable(hidden) if hidden in given or kind == GROWN]
        else:
            kinds = [kind for kind in state.affordable(hidden) if kind in kinds and state.is_worth_more(kind, hidden)]
        if not kinds:
            continue
        if early and len(state.tried) > 1:
            leader = state.best(list(state.tried))
            early(state.choice(state.tried[leader], leader.hidden, "cross-validation"))
        state.validate(kinds, hidden)
    winner = state.best([trial for trial in state.tried if trial.hidden in given or not given]).hidden
    entries = [entry for size in given or [winner] for entry in state.entries(size)]
    return state.finish(entries, winner, "cross-validation")
