"""Sparse least squares: choose the few columns of a library that the data can tell from zero.

The cost is the squared error plus the regularisation's `strength`² times the squared slope of the law along its inputs.
That is what training on inputs with noise of that size minimises, without the sampling error,
and it damps the directions that the film never excites, in which a plain fit blows up.
"""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.linalg import cho_solve, cholesky, solve_triangular
from scipy.linalg.blas import dger
from scipy.linalg.lapack import dtpqrt

BLOCK = 2048  # samples whose columns are held at a time
SLOPE_SAMPLES = 3000
SLOPE_STEP = 1e-6
DEPENDENT = 1e-12  # a column with less than this share of its square outside the chosen ones is skipped
ROUNDING = 1e-28  # the squared error that rounding alone leaves in standardised data
PATIENCE = 6  # insignificant columns to try in a row, since some only help together
SAME = 1 - 1e-7  # of the best gain: among columns that say the same, the first is the simplest
PASSES = 3
ROOM = 0.75  # the share of a full selection that is kept between passes
CLOSE = 1e-10  # of the squared coefficients: a smaller cost is lost to cancellation in the Gram matrix
CORRECTIONS = 2


def _slopes(columns: Callable[[np.ndarray], np.ndarray], inputs: np.ndarray, directions: np.ndarray) -> np.ndarray:
    """The derivative of each column, at each sample, along that sample's direction."""
    step = SLOPE_STEP * directions
    return np.nan_to_num((columns(inputs + step) - columns(inputs - step)) / (2 * SLOPE_STEP), posinf=0, neginf=0)


@dataclass(frozen=True)
class _Solution:
    coefficients: np.ndarray
    squares: float
    cost: float
    pull: np.ndarray  # of each column: minus half the gradient of the cost
    factor: np.ndarray  # Cholesky


class SparseRegression:
    """Sums over blocks of samples, added in their order, from which columns are chosen for any output and strength.

    A column is kept if it lowers the cost by `significance` error variances.
    """

    def __init__(
        self,
        columns: Callable[[np.ndarray], np.ndarray],
        inputs: np.ndarray,
        targets: np.ndarray,
        rng: np.random.Generator,
        significance: float,
    ) -> None:
        self._columns, self._inputs, self._targets = columns, inputs, targets
        (self.outputs, self.count), self.significance = targets.shape, significance
        sums = sum(np.vstack([x @ x.T, y @ x.T]) for x, y in self._blocks())
        gram, moments = np.split(sums, [-self.outputs])
        self.norms = np.sqrt(np.diag(gram))
        self.norms[~(self.norms > np.sqrt(ROUNDING) * self.count)] = np.inf
        self.gram = np.nan_to_num(gram / np.outer(self.norms, self.norms))
        self.moments, self.squares = np.nan_to_num(moments / self.norms), np.sum(targets**2, axis=1)
        some = inputs[:, np.arange(min(SLOPE_SAMPLES, 10 * self.count)) % self.count]
        slope = _slopes(columns, some, rng.standard_normal(some.shape)) / self.norms[:, None]
        self.roughness = slope @ slope.T * (self.count / len(some.T))

    def _blocks(self) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        for start in range(0, self.count, BLOCK):
            yield self._columns(self._inputs[:, start : start + BLOCK]), self._targets[:, start : start + BLOCK]

    @cached_property
    def _root(self) -> np.ndarray:
        """A row for each column and target, with the samples' own inner products: the QR factor, block by block."""
        root = np.zeros((len(self.gram) + self.outputs,) * 2, order="F")
        for x, y in self._blocks():
            rows = np.vstack([np.nan_to_num(x / self.norms[:, None], copy=False), y]).T
            root = dtpqrt(0, min(32, len(root)), root, rows, overwrite_a=True, overwrite_b=True)[0]
        return root.T

    def solve(self, chosen: list[np.ndarray], strength: float) -> tuple[np.ndarray, float]:
        """The coefficients (output, column) on each output's chosen columns, and the RMS residual."""
        coefficients, squares = np.zeros((len(chosen), len(self.gram))), 0.0
        for output, columns in enumerate(chosen):
            solution = self._solve(output, columns, strength)
            coefficients[output, columns] = solution.coefficients / self.norms[columns]
            squares += solution.squares
        return coefficients, float(np.sqrt(squares / (self.outputs * self.count)))

    def select(
        self, allowed: np.ndarray, strength: float, most: int, starts: list[np.ndarray] | None = None
    ) -> list[np.ndarray]:
        """For each output, at most `most` significant columns, the most needed first.

        Forward selection and backward elimination take turns, so an early choice can be undone.
        """
        gram = self.gram + strength**2 * self.roughness
        most = max(min(most, self.count * 2 // 3), 1)
        selections = []
        for output, chosen in enumerate(starts or [allowed[:1]] * self.outputs):
            for remaining in reversed(range(PASSES - bool(starts))):
                grown = self._forward(gram, output, chosen, allowed, strength, most)
                room = most if not remaining or len(allowed) <= most else math.ceil(ROOM * most)
                before, chosen = chosen, self._backward(output, grown, strength, room)
                if set(before) == set(chosen) and len(chosen) < room:
                    break
            selections.append(chosen)
        return selections

    def _solve(self, output: int, chosen: np.ndarray, strength: float) -> _Solution:
        """Normal equations. Where the fit is close, corrections from the true residual win back the lost digits."""
        block, moments = np.ix_(chosen, chosen), self.moments[output]
        penalty = strength**2 * self.roughness[block]
        matrix = self.gram[block] + penalty
        floor = 0.1 * DEPENDENT * np.maximum(np.diag(matrix), 1.0)
        factor = cholesky(matrix + np.diag(floor), lower=True, check_finite=False)
        coefficients = cho_solve((factor, True), moments[chosen], check_finite=False)
        squares = self.squares[output] + coefficients @ (self.gram[block] @ coefficients - 2 * moments[chosen])
        if squares > CLOSE * (coefficients @ coefficients):
            pull = moments - coefficients @ self.gram[chosen]
        else:
            values, target = self._root[chosen], self._root[len(self.gram) + output]
            for _ in range(CORRECTIONS):
                residual = target - coefficients @ values
                coefficients += cho_solve((factor, True), values @ residual - penalty @ coefficients)
            residual = target - coefficients @ values
            squares, pull = residual @ residual, self._root[: len(self.gram)] @ residual
        pull -= strength**2 * coefficients @ self.roughness[chosen]
        return _Solution(coefficients, squares, squares + coefficients @ penalty @ coefficients, pull, factor)

    def _forward(
        self, gram: np.ndarray, output: int, chosen: np.ndarray, allowed: np.ndarray, strength: float, most: int
    ) -> np.ndarray:
        """Orthogonal least squares, as a pivoted Cholesky factorisation of the Gram matrix."""
        solution, samples = self._solve(output, chosen, strength), self.count
        basis = np.zeros((max(most, len(chosen)), len(gram)))
        known = basis[: len(chosen)] = solve_triangular(solution.factor, gram[chosen], lower=True)
        pull = solution.pull - solve_triangular(solution.factor, solution.pull[chosen], lower=True) @ known
        left = np.zeros(len(gram))  # each column's square outside the chosen columns
        left[allowed] = (np.diag(gram) - np.sum(known**2, axis=0))[allowed]
        left[chosen] = 0
        cost, misses, grown, least = solution.cost, 0, list(chosen), DEPENDENT * np.diag(gram)
        while len(grown) < most and misses < PATIENCE and cost > max(DEPENDENT * solution.cost, ROUNDING * samples):
            gains = np.divide(pull**2, left, out=np.zeros(len(gram)), where=left > least)
            best, count = int(np.argmax(gains >= SAME * gains.max())), len(grown)
            if not gains[best] > 0:
                break
            misses = misses + 1 if gains[best] < self.significance * cost / samples else 0
            length = np.sqrt(left[best])
            basis[count] = (gram[best] - basis[:count, best] @ basis[:count]) / length
            pull -= basis[count] * (pull[best] / length)
            left -= basis[count] ** 2
            left[best] = 0
            cost -= gains[best]
            grown.append(best)
        return np.array(grown)

    def _backward(self, output: int, chosen: np.ndarray, strength: float, most: int) -> np.ndarray:
        """Drop the least needed column until all are significant, then rank the rest in the same way."""
        solution = self._solve(output, chosen, strength)
        coefficients, cost = solution.coefficients, solution.cost
        covariance = cho_solve((solution.factor, True), np.eye(len(chosen)))
        alive, dropped, kept = np.ones(len(chosen), bool), [], 1
        for count in range(len(chosen), 0, -1):
            variances = np.maximum(np.diag(covariance), np.finfo(float).eps)
            losses = np.where(alive, coefficients**2 / variances, np.inf)
            worst = int(losses.argmin())
            variance = max(cost / max(self.count - count, 1), ROUNDING)
            if count <= most and losses[worst] > self.significance * variance:
                kept = max(kept, count)
            shift = covariance[worst] / variances[worst]
            coefficients = coefficients - shift * coefficients[worst]
            covariance = dger(-1.0, shift, covariance[worst].copy(), a=covariance, overwrite_a=True)
            alive[worst] = False
            cost += losses[worst]
            dropped.append(worst)
        return chosen[dropped[::-1][:kept]]
