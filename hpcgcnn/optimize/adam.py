"""Adam (Kingma & Ba 2015) for a network's absolute errors, where rows and outputs are too many for least squares."""

import numpy as np

from hpcgcnn.model.network import Activation, Network

BATCH = 256
RATE, WARM_UP = 3e-3, 50  # the rate rises for so many steps, and then falls to 0
MOMENTUM, SQUARES_MOMENTUM = 0.9, 0.99
SMALL = 1e-8


def least_absolute_errors(
    x: np.ndarray, y: np.ndarray, weights: np.ndarray, units: int, steps: int, decay: float, random: np.random.Generator
) -> Network:
    """Tanh units and direct links. `weights` has the shape of `y`, and `decay` is AdamW's. Scale the data first."""
    x, y, weights = (np.asarray(array, np.float32) for array in (x, y, weights / (weights.mean() + SMALL)))
    inputs, outputs = x.shape[1], y.shape[1]
    start = [random.normal(0, inputs**-0.5, (units, inputs)), random.normal(0, 0.5, units)]
    start += [np.zeros((outputs, units)), np.zeros((outputs, inputs)), np.zeros(outputs)]
    inner, thresholds, outer, direct, bias = parameters = [array.astype(np.float32) for array in start]
    moments = [np.zeros((2, *array.shape), np.float32) for array in start]
    for step in range(steps):
        rows = random.integers(len(x), size=BATCH)
        batch = x[rows]
        hidden = np.tanh(batch @ inner.T + thresholds)
        pull = np.sign(hidden @ outer.T + batch @ direct.T + bias - y[rows]) * weights[rows]
        back = pull @ outer * (1 - hidden**2)
        gradients = back.T @ batch, back.sum(0), pull.T @ hidden, pull.T @ batch, pull.sum(0)
        rate = RATE * min((step + 1) / WARM_UP, 1 - step / steps)
        for values, gradient, (mean, square) in zip(parameters, gradients, moments, strict=True):
            mean += (1 - MOMENTUM) * (gradient - mean)
            square += (1 - SQUARES_MOMENTUM) * (gradient**2 - square)
            values -= rate * (mean / (np.sqrt(square) + SMALL) + decay * values)
    return Network.linear(bias, direct) + Network.of_units(Activation.TANH, thresholds, inner, outer)
