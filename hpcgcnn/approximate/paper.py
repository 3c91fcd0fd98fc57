"""Boiko's method as published: gradient descent on the data as it is, from many starts."""

from collections.abc import Callable

import numpy as np

from hpcgcnn.approximate.examples import Examples
from hpcgcnn.approximate.model import NetworkEnsemble
from hpcgcnn.measures import rmse
from hpcgcnn.optimize.descent.candidates import Candidates, by_size, errors_of, labels, padded, recorded_epochs
from hpcgcnn.optimize.descent.parallel import ParallelDescent, TrajectoryBatch
from hpcgcnn.optimize.descent.trajectories import Trajectories, hidden_count, random_weights
from hpcgcnn.parallel.clock import Phase
from hpcgcnn.running.driver import Driver
from hpcgcnn.settings.deck import as_tuple
from hpcgcnn.settings.sections import Deck


def _in_data_units(weights: np.ndarray, inputs: int, scale: float) -> np.ndarray:
    if scale == 1:
        return weights
    on_inputs = np.r_[1, np.full(inputs, scale)]
    hidden = hidden_count(inputs, weights.shape[1])
    return weights * np.concatenate([on_inputs, np.ones(hidden), np.tile(on_inputs, hidden)])


class StartingPoints:
    """Rank 0's list of the trajectories: each start, at each input scale, as often as `fit.repeats` says."""

    def __init__(self, training: Examples, deck: Deck, starts: np.ndarray | None) -> None:
        fit, self.inputs = deck.fit, training.x.shape[1]
        self.target, self.spread = fit.target_rmse, rmse(training.y - training.y.mean())
        are_ends = starts is not None and fit.start_from == "ends"
        if starts is None:
            sizes = sorted(set(as_tuple(fit.hidden)))
            starts = padded(
                [random_weights(self.inputs, size, fit.trajectories or 1, fit, deck.seed) for size in sizes]
            )
        self.starts = starts
        self.sets, numbers = [], []
        for rows, weights in by_size(starts):
            for k, scale in enumerate(as_tuple(fit.input_scales)):
                repeated, hidden = np.tile(weights, (fit.repeats, 1)), hidden_count(self.inputs, weights.shape[1])
                if are_ends:  # these are in the data's units already
                    repeated = _in_data_units(repeated, self.inputs, 1 / scale)
                self.sets.append((Trajectories.starting_at(repeated, self.inputs, deck.seed, hidden, k), scale))
                numbers.append(np.tile(rows, fit.repeats))
        self.numbers = np.concatenate(numbers)
        self.starting_rmse = errors_of(self._weights(self.sets), training.x, training.y[:, 0])

    def _weights(self, sets: list[tuple[Trajectories, float]]) -> np.ndarray:
        return padded([_in_data_units(trajectories.weights, self.inputs, scale) for trajectories, scale in sets])

    def batches(self, length: int) -> list[TrajectoryBatch]:
        return [
            TrajectoryBatch(trajectories, scale, np.zeros((len(trajectories), length)))
            for trajectories, scale in self.sets
        ]

    def ensemble(self, descent: ParallelDescent) -> NetworkEnsemble:
        sets = [(batch.trajectories, batch.scale) for batch in descent.batches]
        counts = [len(trajectories) for trajectories, _ in sets]
        errors = np.concatenate([trajectories.errors for trajectories, _ in sets])
        at = descent.curve_epochs
        if not descent.done:
            at = np.r_[at[at < descent.epoch], descent.epoch]
        curves = np.concatenate([batch.curves[:, : len(at)] for batch in descent.batches])
        curves[:, np.searchsorted(at, descent.epoch) :] = errors[:, None]
        candidates = Candidates(
            weights=self._weights(sets),
            hidden=np.repeat([trajectories.hidden for trajectories, _ in sets], counts),
            input_scale=np.repeat([scale for _, scale in sets], counts),
            start=self.numbers,
            epochs=np.concatenate([trajectories.epochs for trajectories, _ in sets]),
            starting_rmse=self.starting_rmse,
            labels=labels(curves, at, self.starting_rmse, self.target, self.spread),
            curves=curves,
            curve_epochs=at,
            starts=self.starts,
        )
        return NetworkEnsemble.by_training_error(candidates, self.inputs)


def trajectory_count(deck: Deck, starts: np.ndarray | None) -> int:
    fit = deck.fit
    distinct = len(set(as_tuple(fit.hidden))) * (fit.trajectories or 1) if starts is None else len(starts)
    return distinct * len(as_tuple(fit.input_scales)) * fit.repeats


def train(
    training: Examples,
    deck: Deck,
    driver: Driver,
    starts: np.ndarray | None,
    early: Callable[[NetworkEnsemble | None], None] | None,
) -> NetworkEnsemble | None:
    """`starts` is a padded table of the user's own. `early` is called now and then, on every rank.

    Only rank 0 gets the ensemble: it grows with the trajectories, and so with the ranks.
    """
    world, curve_epochs = driver.world, recorded_epochs(deck.fit.epochs or 1, trajectory_count(deck, starts))
    points = StartingPoints(training, deck, starts) if world.is_root else None

    def ensemble(job: ParallelDescent) -> NetworkEnsemble | None:
        with world.clock.during(Phase.SERIAL):
            return points.ensemble(job) if points else None

    def report(job: ParallelDescent) -> None:
        if early:
            early(ensemble(job))

    batches = points.batches(len(curve_epochs)) if points else []
    job = ParallelDescent(world, batches, training.x, training.y[:, 0], deck.fit, curve_epochs, report)
    driver.complete(job)
    return ensemble(job)
