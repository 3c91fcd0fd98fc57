"""The solver for iterating: Gauss-Newton on the error of whole rollouts.

Noise in the inputs biases a one-step fit towards forgetting. A rollout feeds the law its own,
smoother, predictions, so its error is lowest for the law that really forecasts best. A law that assimilates
is first nudged through some frames, as it will be in use: the prediction-error method, which has no such bias.
"""

from collections import defaultdict
from collections.abc import Iterator

import numpy as np
from scipy.sparse import csr_array

from hpcgcnn.data.dataset import Dataset
from hpcgcnn.data.windows import Windows
from hpcgcnn.identify.ansatz import Ansatz
from hpcgcnn.identify.candidates import Candidate
from hpcgcnn.identify.policy import POLICY
from hpcgcnn.identify.problem import FilmProblem
from hpcgcnn.optimize.least_squares import LevenbergMarquardt
from hpcgcnn.simulation.initial import GAINS
from hpcgcnn.validation.validator import longest_run

ITERATIONS = 10
TOLERANCE = 0.01
FIRST_DAMPING = 1e-7


def trained_through_rollouts(problem: FilmProblem, candidate: Candidate, dataset: Dataset) -> Ansatz:
    """Over as many steps as the candidate keeps track for, on as many cells as its size allows."""
    structure, ansatz, horizons = candidate.structure, candidate.ansatz, problem.validator.horizons
    useful = horizons[candidate.score.errors < POLICY.lost_track * problem.climatology]
    steps = int(min(np.clip(useful.max(initial=0), *POLICY.rollout_steps), horizons[-1]))
    nudged = (
        min(POLICY.nudged_steps, longest_run(dataset, 1, steps + POLICY.nudged_steps) - steps)
        if candidate.assimilates
        else 0
    )
    steps += max(nudged, 0)
    # Beside the Gram matrix, each parameter's tangent passes through every tap, at the speed of memory.
    work = steps * problem.outputs * (ansatz.size + 20) * (ansatz.size + 8 * len(problem.stencil(structure)) + 200)
    windows = problem.windows(structure, dataset, steps, int(min(POLICY.rollout_work / work + 1, POLICY.rollout_cells)))
    return fit_to_windows(ansatz, windows, max(nudged, 0)) if windows else ansatz


def fit_to_windows(ansatz: Ansatz, windows: Windows, nudged: int = 0) -> Ansatz:
    """The first `nudged` steps follow the data, with the gain that serves the ansatz best."""
    gains = ([max(gain, 1 / (2 + step)) for step in range(nudged)] for gain in (GAINS if nudged else GAINS[:1]))
    rollouts = min((_Rollouts(ansatz, windows, each) for each in gains), key=lambda each: -np.log(each.weights).sum())
    if not rollouts.is_finite:
        return ansatz
    descent = LevenbergMarquardt(rollouts, np.zeros(ansatz.size), damping=FIRST_DAMPING)
    for _ in range(ITERATIONS):
        if descent.step() < TOLERANCE:
            break
    return rollouts.moved(descent.parameters)


class _Rollouts:
    """The squared error of rollouts, each step weighted to count alike. Parameters are scaled moves from `ansatz`."""

    def __init__(self, ansatz: Ansatz, windows: Windows, gains: list[float]) -> None:
        self.ansatz, self.windows = ansatz, windows
        self.gains = defaultdict(float, zip(windows.times, gains, strict=False))
        self.cells = {time: windows.complete(time) for time in windows.times}
        squares = np.array([np.sum(residual**2) for _, _, residual in self._steps(ansatz)])
        self.weights = np.divide(1, squares, out=np.zeros_like(squares), where=squares != 0)
        self.is_finite = np.isfinite([squares, self.weights]).all()
        self.scales = np.zeros(ansatz.size)  # set by the first step, to give each parameter the same curvature

    def moved(self, parameters: np.ndarray) -> Ansatz:
        return self.ansatz.moved(self.scales * parameters)

    def squares(self, parameters: np.ndarray) -> float:
        return float(self.weights @ [np.sum(residual**2) for _, _, residual in self._steps(self.moved(parameters))])

    def normal_equations(self, parameters: np.ndarray) -> tuple[float, np.ndarray, np.ndarray]:
        ansatz, windows = self.moved(parameters), self.windows
        taps, size, outputs, width = (
            windows.stencil.array,
            ansatz.size,
            windows.stencil.channels,
            windows.truth.shape[2],
        )
        fed_back = taps[:, 1] < outputs
        (lags, channels), neighbours = taps[fed_back, :2].T, windows.neighbours[fed_back].T
        tangents = np.zeros((windows.times.start, outputs, width, size))  # of the last frames, by time modulo lags
        total, gram, pull = 0.0, np.zeros((size, size)), np.zeros(size)
        for weight, (time, inputs, residual) in zip(self.weights, self._steps(ansatz), strict=True):
            cells = self.cells[time]
            sources = ((time - lags) % len(tangents) * outputs + channels) * width + neighbours[cells]
            slopes = ansatz.slopes(inputs)[:, fed_back].swapaxes(1, 2)
            chain = csr_array(
                (slopes.ravel(), np.tile(sources.ravel(), outputs), np.arange(residual.size + 1) * len(lags)),
                shape=(residual.size, tangents.size // size),
            )
            rows = ansatz.sensitivities(inputs).reshape(-1, size)
            rows += chain @ tangents.reshape(-1, size)
            tangents[time % len(tangents)] = 0
            tangents[time % len(tangents)][:, cells] = (1 - self.gains[time]) * rows.reshape(outputs, -1, size)
            total += weight * np.sum(residual**2)
            gram += weight * (rows.T @ rows)
            pull += weight * (residual.ravel() @ rows)
        if not self.scales.any():
            self.scales = 1 / np.sqrt(np.where(np.diag(gram) > 0, np.diag(gram), 1))
        return total, gram * np.outer(self.scales, self.scales), pull * self.scales

    def _steps(self, ansatz: Ansatz) -> Iterator[tuple[int, np.ndarray, np.ndarray]]:
        windows, state = self.windows, self.windows.truth.copy()
        for time, cells in self.cells.items():
            inputs = windows.inputs(state, time, cells)
            predicted = ansatz.predict(inputs)
            residual = windows.targets(time, cells) - predicted
            state[time][: len(predicted), cells] = predicted + self.gains[time] * residual
            yield time, inputs, residual
