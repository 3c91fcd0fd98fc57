"""The descent kernel against NumPy written from the thesis."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from hpcgcnn import kernels
from hpcgcnn.optimize.descent.trajectories import Trajectories, tanh_network
from hpcgcnn.parallel.packing import pack
from hpcgcnn.settings.deck import deck_of


def paper(**settings):
    return deck_of("approximate", **{"method": "paper", "target_rmse": 0} | settings).fit


def patterns(count, inputs):
    x = np.random.default_rng(count).uniform(-1, 1, (count, inputs))
    return x, np.sin(2 * x.sum(1))


def splitmix_draws(key, count, patterns):
    bits = key + np.arange(1, count + 1, dtype=np.uint64) * np.uint64(0x9E3779B97F4A7C15)
    bits = (bits ^ (bits >> 30)) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> 27)) * np.uint64(0x94D049BB133111EB)
    return ((bits ^ (bits >> 31)) >> 32) * patterns >> 32


def backpropagate(network, x, y, orders, rates, momenta, direct_links):
    """The thesis's training loop, with the bias as a first input of 1."""
    x = np.c_[np.ones(len(x)), x]
    input_hidden, hidden_output = np.c_[network.thresholds, network.weights], network.output_weights[0].copy()
    input_output = np.r_[network.bias, network.direct[0]]
    linked = np.r_[1, np.full(x.shape[1] - 1, direct_links)]
    moves, curve = [0, 0, 0], []
    for order in orders:
        for n in order:
            hidden = np.tanh(input_hidden @ x[n])
            error = y[n] - hidden_output @ hidden - input_output @ x[n]
            slopes = np.outer(hidden_output * (1 - hidden**2), x[n]), hidden, x[n] * linked
            for group, weights in enumerate((input_hidden, hidden_output, input_output)):
                moves[group] = rates[group] * error * slopes[group] + momenta[group] * moves[group]
                weights += moves[group]
        curve.append(np.sqrt(np.mean((np.tanh(x @ input_hidden.T) @ hidden_output + x @ input_output - y) ** 2)))
    return np.r_[input_output, hidden_output, input_hidden.ravel()], curve


@pytest.mark.parametrize(
    ("count", "inputs", "hidden", "trajectories", "direct_links"),
    [(64, 2, 10, 9, True), (70, 5, 12, 8, False), (33, 1, 1, 1, True), (5, 30, 17, 3, True), (9, 2, 0, 4, True)],
)
def test_agrees_with_numpy(count, inputs, hidden, trajectories, direct_links):
    rates, momenta = (0.02, 0.01, 0.005), (0.5, 0.1, 0.3)
    fit = paper(learning_rate=rates, momentum=momenta, direct_links=direct_links)
    x, y = patterns(count, inputs)
    traced = Trajectories.random(inputs, hidden, trajectories, fit, 0)
    starts = [traced.network(t) for t in range(trajectories)]
    curves = traced.trace(x, y, fit, 6, range(1, 7))
    for t, start in enumerate(starts):
        orders = splitmix_draws(traced.keys[t], 6 * count, count).reshape(6, count)
        weights, curve = backpropagate(start, x, y, orders, rates, momenta, direct_links)
        np.testing.assert_allclose(traced.weights[t], weights, rtol=0, atol=1e-12)
        np.testing.assert_allclose(curves[t], curve, rtol=1e-11)


def test_a_move_is_the_gradient_by_finite_differences():
    x, y = patterns(1, 3)
    fit = paper(learning_rate=1, momentum=0)
    traced = Trajectories.random(3, 5, 1, fit, 0)
    start = traced.weights[0].copy()
    traced.trace(x, y, fit, 1)

    def cost(weights):
        return (tanh_network(weights, 3)(x).item() - y[0]) ** 2 / 2

    gradient = [(cost(start + step) - cost(start - step)) / 2e-6 for step in 1e-6 * np.eye(len(start))]
    np.testing.assert_allclose(-traced.moves[0], gradient, atol=1e-8)


def test_units_are_within_a_few_ulp_of_tanh():
    sums = np.r_[np.geomspace(1e-100, 40, 3000), np.linspace(0.01, 4, 3000)]
    one_unit = np.zeros((len(sums), 5))
    one_unit[:, 2], one_unit[:, 4] = 1, sums
    outputs = kernels.load("descent").Patterns(np.ones((1, 1)), np.zeros(1)).errors(one_unit)
    assert (abs(outputs - np.tanh(sums.astype(np.longdouble))) <= 4 * np.spacing(outputs)).all()


@given(st.integers(1, 40), st.integers(1, 4), st.integers(0, 20), st.integers(1, 20), st.integers(0, 12))
def test_lane_company_and_slicing_change_no_bit(count, inputs, hidden, trajectories, pause):
    """The target and the large rate end trajectories at different epochs, so that lanes are refilled."""
    fit = paper(learning_rate=0.25, momentum=0.4, target_rmse=0.3)
    x, y = patterns(count, inputs)
    together = Trajectories.random(inputs, hidden, trajectories, fit, 1)
    apart = [together[np.array([t])] for t in range(trajectories)]
    together.trace(x, y, fit, pause)
    together.trace(x, y, fit, 12)
    for t, alone in enumerate(apart):
        alone.trace(x, y, fit, 12)
        assert pack(alone) == pack(together[np.array([t])])


def test_a_trajectory_ends_at_its_target_or_when_it_diverges():
    x, y = patterns(50, 2)
    fit = paper(learning_rate=0.05, target_rmse=0.1)
    traced = Trajectories.random(2, 6, 20, fit, 0)
    traced.weights[3] *= 1e200
    curves = traced.trace(x, y, fit, 400, range(1, 401))
    assert traced.errors[3] == np.inf
    sound = np.arange(20) != 3
    assert (traced.errors[sound] <= 0.1).all()
    np.testing.assert_array_equal(traced.epochs[sound], (curves[sound] <= 0.1).argmax(1) + 1)
    np.testing.assert_array_equal(curves[:, -1], traced.errors)
    wild = Trajectories.random(2, 6, 20, fit, 0)
    wild.trace(x, y, replace(fit, learning_rate=30), 400)
    assert np.isinf(wild.errors).all() and wild.epochs.max() < 10


def test_variants_with_fma_give_the_same_bits(python):
    script = """
import hashlib
from tests.descent.test_kernel import Trajectories, pack, paper, patterns
for inputs, count in (2, 11), (3, 1):
    traced = Trajectories.random(inputs, 13, count, paper(), 0)
    curves = traced.trace(*patterns(77, inputs), paper(), 50, range(1, 51))
    print(hashlib.sha256(pack((traced, curves))).hexdigest())
"""
    variants = [name for name in kernels.runnable_variants() if name != "baseline"]
    if len(variants) < 2:
        pytest.skip("this machine runs one variant with FMA at most")
    assert len({python("-c", script, env={"HPCGCNN_VARIANT": name}).stdout for name in variants}) == 1
