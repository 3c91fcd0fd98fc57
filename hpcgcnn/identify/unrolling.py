"""Train for iterating: Gauss-Newton on the error of whole rollouts.

Noise in the inputs biases a one-step fit towards forgetting. A rollout feeds the law its own,
smoother, predictions, so its error is lowest for the law that really forecasts best.
"""

from collections.abc import Iterator

import numpy as np
from scipy.sparse import csr_array

from hpcgcnn.identify.draft import Draft
from hpcgcnn.identify.windows import Windows
from hpcgcnn.optimize.least_squares import LevenbergMarquardt

ITERATIONS = 10
TOLERANCE = 0.01
FIRST_DAMPING = 1e-7


def train_through_rollouts(draft: Draft, windows: Windows) -> Draft:
    problem = _Rollouts(draft, windows)
    if not problem.is_finite:
        return draft
    descent = LevenbergMarquardt(problem, np.zeros(draft.size), damping=FIRST_DAMPING)
    for _ in range(ITERATIONS):
        if descent.step() < TOLERANCE:
            break
    return problem.moved(descent.parameters)


class _Rollouts:
    """The squared error of rollouts, each step weighted to count alike. Parameters are scaled moves from `draft`."""

    def __init__(self, draft: Draft, windows: Windows) -> None:
        self.draft, self.windows = draft, windows
        self.cells = {time: windows.complete(time) for time in windows.times}
        squares = np.array([np.sum(residual**2) for _, _, residual in self._steps(draft)])
        self.weights = np.divide(1, squares, out=np.zeros_like(squares), where=squares != 0)
        self.is_finite = np.isfinite([squares, self.weights]).all()
        self.scales = np.zeros(draft.size)  # set by the first step, to give each parameter the same curvature

    def moved(self, parameters: np.ndarray) -> Draft:
        return self.draft.moved(self.scales * parameters)

    def squares(self, parameters: np.ndarray) -> float:
        return float(self.weights @ [np.sum(residual**2) for _, _, residual in self._steps(self.moved(parameters))])

    def normal_equations(self, parameters: np.ndarray) -> tuple[float, np.ndarray, np.ndarray]:
        draft, windows = self.moved(parameters), self.windows
        network, size, outputs, width = draft.network, draft.size, windows.outputs, windows.truth.shape[2]
        fed_back = windows.taps[:, 1] < outputs
        (lags, channels), neighbours = windows.taps[fed_back, :2].T, windows.neighbours[fed_back].T
        tangents = np.zeros((windows.times.start, outputs, width, size))  # of the last frames, by time modulo lags
        total, gram, pull = 0.0, np.zeros((size, size)), np.zeros(size)
        for weight, (time, inputs, residual) in zip(self.weights, self._steps(draft), strict=True):
            cells = self.cells[time]
            sources = ((time - lags) % len(tangents) * outputs + channels) * width + neighbours[cells]
            slopes = network.jacobian(inputs.T)[:, :, fed_back].swapaxes(0, 1)
            chain = csr_array(
                (slopes.ravel(), np.tile(sources.ravel(), outputs), np.arange(residual.size + 1) * len(lags)),
                shape=(residual.size, tangents.size // size),
            )
            rows = draft.sensitivities(inputs).reshape(-1, size)
            rows += chain @ tangents.reshape(-1, size)
            tangents[time % len(tangents)] = 0
            tangents[time % len(tangents)][:, cells] = rows.reshape(outputs, -1, size)
            total += weight * np.sum(residual**2)
            gram += weight * (rows.T @ rows)
            pull += weight * (residual.ravel() @ rows)
        if not self.scales.any():
            self.scales = 1 / np.sqrt(np.where(np.diag(gram) > 0, np.diag(gram), 1))
        return total, gram * np.outer(self.scales, self.scales), pull * self.scales

    def _steps(self, draft: Draft) -> Iterator[tuple[int, np.ndarray, np.ndarray]]:
        windows, state = self.windows, self.windows.truth.copy()
        for time, cells in self.cells.items():
            inputs = windows.inputs(state, time, cells)
            predicted = draft.predict(inputs)
            state[time][: windows.outputs, cells] = predicted
            yield time, inputs, windows.truth[time][: windows.outputs, cells] - predicted
