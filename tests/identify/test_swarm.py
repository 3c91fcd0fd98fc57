import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from hpcgcnn import kernels
from hpcgcnn.model.network import Activation
from hpcgcnn.optimize import swarm
from hpcgcnn.optimize.swarm import Swarms
from hpcgcnn.settings.deck import deck_of
from hpcgcnn.streams import stream, stream_keys
from tests import reference


def settings(**values):
    return deck_of("identify", method="paper", **values).fit


@given(
    st.integers(3, 300),
    st.integers(1, 30),
    st.integers(1, 130),
    st.sampled_from(Activation),
    st.booleans(),
    st.booleans(),
)
def test_the_objective_agrees_with_numpy(samples, inputs, particles, activation, centred, single):
    rng = np.random.default_rng([samples, inputs, particles])
    x, residual = rng.uniform(-1, 1, (samples, inputs)), rng.normal(0.3, 1, samples)
    theta = rng.uniform(-1, 1, (particles, inputs + 2)) / np.sqrt(inputs)
    objective = kernels.load("swarm", "float32" if single else "float64").Objective(x, activation, centred)
    objective.aim_at(residual)
    g = reference.ACTIVATIONS[activation](theta[:, :1] + theta[:, 1:-1] @ x.T)
    tolerance = samples * (1e-4 if single else 1e-12)
    if centred:
        varied = g.std(1) > 0.1 * np.abs(g).max(1)
        g = g[varied] - g[varied].mean(1, keepdims=True)
        costs = objective.costs(np.ascontiguousarray(theta[:, :-1]))[varied]
        np.testing.assert_allclose(costs, -((g @ residual) ** 2) / (g * g).sum(1), atol=tolerance)
    else:
        expected = ((residual - theta[:, -1:] * g) ** 2).sum(1) - residual @ residual
        np.testing.assert_allclose(objective.costs(theta), expected, atol=tolerance)


@pytest.mark.parametrize("delta", [0, 3.0])
def test_the_search_follows_eqs_17_to_21(delta):
    rng = np.random.default_rng(0)
    x, residual = rng.uniform(-1, 1, (101, 3)), rng.normal(size=101)
    fit = settings(particles=13, restarts=3, iterations=25, swarm_tolerance=delta)
    found = Swarms(x, Activation.SATURATING, fit).search(residual, stream(5, "test"))
    generator = stream(5, "test")
    starts, keys = generator.uniform(-1, 1, (3, 13, 5)), stream_keys(generator, 39).reshape(3, 13)
    results = [reference.swarm(x, residual, *start, 25, delta) for start in zip(starts, keys, strict=True)]
    np.testing.assert_allclose(found, min(results, key=lambda result: result[1])[0], rtol=1e-9)


def test_a_search_that_is_cut_and_restored_finds_the_same_unit(monkeypatch):
    rng = np.random.default_rng(1)
    x, residual, fit = rng.uniform(-1, 1, (50, 4)), rng.normal(size=50), settings(iterations=9)
    expected = Swarms(x, Activation.TANH, fit).search(residual, stream(0, "test"))
    monkeypatch.setattr(swarm, "STEP_WORK", 1)
    current = Swarms(x, Activation.TANH, fit)
    current.start(residual, stream(0, "test"))
    while not current.done:
        state, current = current.snapshot(), Swarms(x, Activation.TANH, fit)
        current.restore(residual, state)
        current.advance()
    np.testing.assert_array_equal(current.best(), expected)


def test_positions_stay_finite_when_every_cost_overflows():
    x = np.full((20, 2), 1e200)
    found = Swarms(x, Activation.CUBE, settings(iterations=2000, restarts=1)).search(np.ones(20), stream(0, "test"))
    assert np.isfinite(found).all()
