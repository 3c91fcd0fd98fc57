"""Levenberg-Marquardt, for any sum of squares that can give its normal equations."""

from typing import Protocol

import numpy as np
from numpy.typing import ArrayLike

FIRST_DAMPING, LEAST_DAMPING, MOST_DAMPING = 1e-3, 1e-16, 1e6  # as shares of the mean curvature
STALLS = 3  # steps in a row that gain less than the tolerance, after which `run` stops


class SumOfSquares(Protocol):
    def squares(self, parameters: np.ndarray) -> float:
        """The sum of the squared residuals r = target - model."""

    def normal_equations(self, parameters: np.ndarray) -> tuple[float, np.ndarray, np.ndarray]:
        """That sum, J'J and J'r, where J is the model's Jacobian. Only the lower triangle of J'J is read."""


class LevenbergMarquardt:
    """Minimises squares + sum(decay * parameters**2). `decay` and the problem may change between steps.

    Every parameter is damped alike, which suits scaled data. `parameters` and `damping` are the whole state.
    """

    def __init__(
        self, problem: SumOfSquares, parameters: np.ndarray, decay: ArrayLike = 0.0, damping: float = FIRST_DAMPING
    ) -> None:
        self.problem, self.parameters, self.damping = problem, parameters, damping
        self.decay = np.zeros(len(parameters)) + np.asarray(decay)
        self.gram = np.zeros((0, 0))  # J'J where the last step began
        self.squares = np.inf  # where it ended

    def step(self) -> float:
        """Take one step downhill. Returns the share of the cost that it gained: 0 if there is no such step."""
        from scipy.linalg import lapack

        self.squares, self.gram, pull = self.problem.normal_equations(self.parameters)
        cost = self.squares + self.decay @ self.parameters**2
        pull = pull - self.decay * self.parameters
        curvature = self.gram.diagonal().mean() if len(pull) else 0.0
        growth = 2.0
        while cost > 0 and 0 < curvature < np.inf and self.damping < MOST_DAMPING:
            damped = self.gram.copy()
            damped.flat[:: len(pull) + 1] += self.decay + self.damping * curvature
            _, move, failed = lapack.dposv(damped.T, pull, overwrite_a=True)
            if not failed:
                moved = self.parameters + move
                with np.errstate(over="ignore", invalid="ignore"):
                    squares = self.problem.squares(moved)
                    gain = cost - squares - self.decay @ moved**2
                if gain > 0:
                    # Nielsen's rule: trust the linear model more, the better it foretold the gain.
                    foretold = move @ (pull + self.damping * curvature * move)
                    agreement = gain / max(foretold, gain)
                    self.damping = max(self.damping * max(0.2, 1 - (2 * agreement - 1) ** 3), LEAST_DAMPING)
                    self.parameters, self.squares = moved, squares
                    return gain / cost
            self.damping *= growth
            growth *= 2
        self.damping = FIRST_DAMPING  # for a later step on a changed problem
        return 0.0

    def run(self, iterations: int, tolerance: float = 0.0) -> None:
        """Take at most `iterations` steps: fewer, if they gain too little."""
        stalls = 0
        for _ in range(iterations):
            gained = self.step()
            stalls = stalls + 1 if gained < tolerance else 0
            if not gained or stalls == STALLS:
                return
