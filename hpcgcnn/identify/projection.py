"""The solver for units, which refits them all together. Their coefficients are solved exactly at every step."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.linalg import block_diag, cho_factor, cho_solve

from hpcgcnn.identify.ansatz import Ansatz
from hpcgcnn.identify.policy import POLICY
from hpcgcnn.identify.units import Family
from hpcgcnn.optimize.least_squares import LevenbergMarquardt
from hpcgcnn.optimize.sparse import ROUNDING

TYPICAL_WEIGHT = 3.0  # the prior on weights: its pull fades with the error, so an exact law is found exactly
VARIANCE_FLOOR = 1e-4  # keeps weights modest in the directions in which the inputs hardly vary
LEAST_RIDGE = 1e-13
TOLERANCE = 2e-3
STEP_ITERATIONS = 10  # after a unit has come or gone
FINAL_ITERATIONS, FINAL_ROUNDS = 15, 4  # each round has the smaller weight decay that the last one has earned
STALLED = 0.8  # of the error variance: a round that leaves more is the last
PARAMETER_PRICE = 4.0  # in error variances: twice Akaike's


def covariance(family: Family, inputs: np.ndarray) -> np.ndarray:
    """The second moments of what a unit reads. Measuring steps by them amounts to whitening its inputs."""
    read = family.views[0] @ inputs
    return np.asarray(read @ read.T / inputs.shape[1] + VARIANCE_FLOOR * np.eye(len(read)))


@dataclass(frozen=True)
class Projection:
    """An ansatz with the best output weights for its units."""

    ansatz: Ansatz
    columns: np.ndarray
    factor: tuple[np.ndarray, bool]
    residual: np.ndarray

    @property
    def variance(self) -> float:
        return float(np.mean(self.residual**2))

    @property
    def decay(self) -> float:
        """The weight decay that suits this error."""
        return self.variance / TYPICAL_WEIGHT**2

    @property
    def information(self) -> float:
        """An information criterion per fitted value, lower for a better law."""
        return float(np.log(max(self.variance, ROUNDING)) + PARAMETER_PRICE * self.ansatz.size / self.residual.size)

    def outside(self, rows: np.ndarray) -> np.ndarray:
        """What the ansatz's columns cannot express of each row."""
        return np.asarray(rows - cho_solve(self.factor, self.columns @ rows.T, check_finite=False).T @ self.columns)


class VariableProjection:
    """Fits ansatzes that share their polynomial terms to one set of samples."""

    def __init__(self, ansatz: Ansatz, inputs: np.ndarray, targets: np.ndarray) -> None:
        self.inputs, self.targets = inputs, targets
        self.polynomial = replace(ansatz, parts=ansatz.fixed).columns(inputs)
        self.polynomial_gram = self.polynomial @ self.polynomial.T

    def project(self, ansatz: Ansatz, decay: float) -> Projection:
        columns = np.vstack([self.polynomial, *(unit.values(self.inputs) for unit in ansatz.units)])
        fixed = len(self.polynomial)
        gram = np.zeros((len(columns), len(columns)))
        gram[:fixed, :fixed] = self.polynomial_gram
        gram[:, fixed:] = columns @ columns[fixed:].T
        ridge = decay + LEAST_RIDGE * np.maximum(np.diag(gram), len(self.inputs.T))
        factor = cho_factor(gram + np.diag(ridge))
        coefficients = cho_solve(factor, columns @ self.targets.T).T
        residual = self.targets - coefficients @ columns
        coefficients += cho_solve(factor, columns @ residual.T - decay * coefficients.T).T
        residual = self.targets - coefficients @ columns
        return Projection(replace(ansatz, coefficients=coefficients), columns, factor, residual)

    def refit(self, start: Projection, iterations: int) -> Projection:
        problem = _WhitenedUnits(self, start.ansatz, start.decay)
        descent = LevenbergMarquardt(problem, problem.start, start.decay)
        descent.run(iterations, TOLERANCE)
        return problem.projection(descent.parameters)

    def converged(self, ansatz: Ansatz) -> Projection:
        fit = self.project(ansatz, 0.0)
        for _ in range(FINAL_ROUNDS if ansatz.units else 0):
            before, fit = fit, self.refit(fit, FINAL_ITERATIONS)
            if fit.variance > STALLED * before.variance:
                break
        return fit

    def finished(self, ansatz: Ansatz) -> Ansatz:
        """Refit to convergence, and drop the units and the weights that the data cannot tell from zero."""
        fit = self.converged(ansatz)
        while len(units := fit.ansatz.units) > 1:
            fewer = (fit.ansatz.with_units(units[:index] + units[index + 1 :]) for index in range(len(units)))
            least_missed = min((self.project(shorter, fit.decay) for shorter in fewer), key=lambda each: each.variance)
            shorter = self.refit(least_missed, STEP_ITERATIONS)
            if shorter.information > fit.information:
                break
            fit = shorter
        return self._pruned(fit).ansatz if units else fit.ansatz

    def _pruned(self, fit: Projection) -> Projection:
        """Drop the input weights that the data cannot tell from zero (Wald's test), if the refit bears it out."""
        decay = fit.decay
        spread = np.linalg.pinv(self.normal_equations(fit)[0] + decay * self.metric(fit.ansatz), hermitian=True)
        weights = fit.ansatz.unit_weights
        owners = np.repeat(np.arange(len(fit.ansatz.units)), [len(unit.weights) for unit in fit.ansatz.units])
        free, dropped = np.diff(owners, prepend=-1) == 0, np.zeros(len(weights), bool)
        while True:
            testable = free & (np.bincount(owners, free)[owners] > 1) & (np.diag(spread) > 0)
            losses = np.divide(weights**2, np.diag(spread), out=np.full(len(weights), np.inf), where=testable)
            worst = int(losses.argmin())
            if losses[worst] > POLICY.significance / 2 * fit.variance:
                break
            shift = spread[worst] / spread[worst, worst]
            weights, spread = weights - shift * weights[worst], spread - np.outer(shift, spread[worst])
            free[worst], dropped[worst] = False, True
        if not dropped.any():
            return fit
        units = list(fit.ansatz.with_unit_weights(weights).units)
        for index in np.flatnonzero(dropped)[::-1]:
            owner = owners[index]
            units[owner] = units[owner].without_weight(int(index - np.searchsorted(owners, owner)))
        pruned = self.refit(self.project(fit.ansatz.with_units(units), decay), STEP_ITERATIONS)
        allowed = fit.variance * (1 + POLICY.significance / 2 * dropped.sum() / fit.residual.size)
        return pruned if pruned.variance <= allowed else fit

    def normal_equations(self, fit: Projection) -> tuple[np.ndarray, np.ndarray]:
        """In the units' weights alone, with the output weights following them (Kaufman's approximation)."""
        sensitivities = fit.ansatz.unit_sensitivities(self.inputs)
        curvature = np.sum([block @ block.T for block in map(fit.outside, sensitivities)], axis=0)
        return curvature, np.einsum("ows,os->w", sensitivities, fit.residual)

    def metric(self, ansatz: Ansatz) -> np.ndarray:
        return block_diag(*(block for unit in ansatz.units for block in (1.0, covariance(unit.family, self.inputs))))


class _WhitenedUnits:
    """The sum of squares as a function of the units' weights on whitened inputs."""

    def __init__(self, solver: VariableProjection, ansatz: Ansatz, decay: float) -> None:
        self.solver, self.ansatz, self.decay = solver, ansatz, decay
        root = np.linalg.cholesky(solver.metric(ansatz)).T
        self.start, self.unwhiten = root @ ansatz.unit_weights, np.linalg.inv(root)
        self.latest = self.start, solver.project(ansatz, decay)

    def projection(self, parameters: np.ndarray) -> Projection:
        if parameters is not self.latest[0]:
            moved = self.ansatz.with_unit_weights(self.unwhiten @ parameters)
            self.latest = parameters, self.solver.project(moved, self.decay)
        return self.latest[1]

    def squares(self, parameters: np.ndarray) -> float:
        fit = self.projection(parameters)
        return float(np.sum(fit.residual**2) + self.decay * np.sum(fit.ansatz.coefficients**2))

    def normal_equations(self, parameters: np.ndarray) -> tuple[float, np.ndarray, np.ndarray]:
        curvature, pull = self.solver.normal_equations(self.projection(parameters))
        return self.squares(parameters), self.unwhiten.T @ curvature @ self.unwhiten, pull @ self.unwhiten
