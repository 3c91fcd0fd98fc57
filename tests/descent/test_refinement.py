import numpy as np
import pytest
from scipy.optimize import least_squares

from hpcgcnn.model.network import Network
from hpcgcnn.optimize.least_squares import LevenbergMarquardt
from hpcgcnn.optimize.refinement import NetworkSquares, flatten, per_weight, unflatten


def refine(network, x, y, decay=0.0, iterations=50, tolerance=1e-4, **options):
    problem = NetworkSquares(network, x, y, **options)
    solver = LevenbergMarquardt(problem, problem.start, per_weight(network, decay, bias=0.0)[problem.free])
    solver.run(iterations, tolerance)
    return problem.network(solver.parameters)


def random_network(rng, inputs, outputs, activations):
    units = len(activations)
    shapes = (outputs,), (outputs, inputs), (units,), (units, inputs), (outputs, units)
    return Network(*(rng.normal(0, 0.6, shape) for shape in shapes), np.array(activations, np.uint8))


@pytest.mark.parametrize("outputs", [1, 3])
@pytest.mark.parametrize("masked", [False, True])
def test_normal_equations_agree_with_finite_differences(outputs, masked):
    rng = np.random.default_rng(outputs)
    network = random_network(rng, 3, outputs, [0, 1, 2, 3, 1])
    x, y, weights = rng.normal(size=(5000, 3)), rng.normal(size=(5000, outputs)), rng.random(5000)
    free = rng.random(len(flatten(network))) < 0.6 if masked else None
    problem = NetworkSquares(network, x, y, weights, free)

    def residual(parameters):
        return (problem.residual(parameters) * np.sqrt(weights)[:, None]).ravel()

    steps = 1e-7 * np.eye(len(problem.start))
    jacobian = np.array([residual(problem.start - step) - residual(problem.start + step) for step in steps]).T / 2e-7
    squares, gram, pull = problem.normal_equations(problem.start)
    assert squares == pytest.approx((residual(problem.start) ** 2).sum())
    np.testing.assert_allclose(gram, jacobian.T @ jacobian, rtol=1e-5, atol=1e-3)
    np.testing.assert_allclose(pull, jacobian.T @ residual(problem.start), rtol=1e-5, atol=1e-3)


@pytest.mark.parametrize("precision", [np.float64, np.float32])
def test_reaches_the_minimum_that_scipy_finds(precision):
    rng = np.random.default_rng(0)
    truth = random_network(rng, 2, 2, [1, 1, 2])
    x = rng.normal(size=(300, 2))
    y = truth(x) + rng.normal(0, 0.01, (300, 2))
    start = flatten(truth) + rng.normal(0, 0.05, len(flatten(truth)))
    decay = per_weight(truth, 0.01, bias=0.0)
    reference = least_squares(lambda w: np.r_[(y - unflatten(w, truth)(x)).ravel(), np.sqrt(decay) * w], start)
    refined = refine(unflatten(start, truth), x, y, 0.01, 500, tolerance=1e-10, precision=precision)
    cost = ((y - refined(x)) ** 2).sum() + decay @ flatten(refined) ** 2
    assert cost == pytest.approx(2 * reference.cost, rel=1e-4)


def test_fixed_weights_stay_and_a_linear_network_is_solved():
    rng = np.random.default_rng(1)
    x = rng.normal(size=(50, 2))
    start = Network.linear(0, [[0, 7]])
    refined = refine(start, x, 1 + x @ [[2], [7]], free=per_weight(start, True, direct=np.array([True, False])))
    np.testing.assert_allclose(flatten(refined), [1, 2, 7])


def test_solves_a_problem_that_is_no_network():
    class Rosenbrock:
        def residual(self, p):
            return np.array([10 * (p[0] ** 2 - p[1]), 1 - p[0]])

        def squares(self, p):
            return self.residual(p) @ self.residual(p)

        def normal_equations(self, p):
            jacobian = np.array([[-20 * p[0], 10], [1, 0]])
            return self.squares(p), np.tril(jacobian.T @ jacobian), jacobian.T @ self.residual(p)

    solver = LevenbergMarquardt(Rosenbrock(), np.array([-1.2, 1]))
    solver.run(100)
    np.testing.assert_allclose(solver.parameters, 1)
