"""Errors in variables: noise in the inputs flattens a least-squares law, by an amount that can be taken off."""

import numpy as np

from hpcgcnn.identify.draft import Draft
from hpcgcnn.identify.noise import on_inputs
from hpcgcnn.identify.selection import ROUNDING

SIGNIFICANCE = 20.0  # 4.5 standard errors: these columns were picked out of many for looking significant


def without_noise_bias(
    draft: Draft, inputs: np.ndarray, targets: np.ndarray, noise: np.ndarray, taps: np.ndarray
) -> Draft:
    """Refit by the corrected score (Nakamura): take from the normal equations what the noise adds on average.

    Samples in which the law magnifies the noise count less, and columns that were only there to offset the bias go.
    """
    spreads, network = on_inputs(noise, taps), draft.network
    read = network.direct.any(axis=0) | network.weights.any(axis=0)

    def weighted_columns(at: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        variances = noise[:, None] ** 2 + (network.jacobian(at.T) ** 2 @ spreads**2).T + ROUNDING
        values = draft.columns(at)
        return values / variances[:, None], values

    def normal_equations(at: np.ndarray) -> np.ndarray:
        """For each output, the matrix with the right-hand side as its last column."""
        weighted, values = weighted_columns(at)
        return np.concatenate([weighted @ values.T, weighted @ targets[..., None]], axis=2)

    # Noise adds half its variance times the second derivative to the mean of any function of an input.
    plain = normal_equations(inputs)
    steps = np.diag(spreads)[(spreads > 0) & read, :, None]
    systems = plain - sum((normal_equations(inputs + s) + normal_equations(inputs - s)) / 2 - plain for s in steps)

    coefficients, (weighted, values) = np.zeros_like(draft.coefficients), weighted_columns(inputs)
    for output, support in enumerate(draft.supports):
        while len(support):
            inverse = np.linalg.pinv(systems[output][np.ix_(support, support)], hermitian=True)
            solved = inverse @ systems[output, support, -1]
            influence = inverse @ (weighted[output, support] * (targets[output] - solved @ values[support]))
            evidence = solved**2 / np.sum(influence**2, axis=1)  # by the sandwich estimate of the variance
            if not evidence.min() < SIGNIFICANCE:
                coefficients[output, support] = solved
                break
            support = np.delete(support, evidence.argmin())
    return draft.with_coefficients(coefficients)
