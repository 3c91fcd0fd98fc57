"""Errors in variables: noise in the inputs flattens a least-squares law, by an amount that can be taken off."""

import numpy as np

from hpcgcnn.training.auto.draft import Draft
from hpcgcnn.training.auto.noise import on_inputs
from hpcgcnn.training.auto.selection import ROUNDING

SIGNIFICANCE = 20.0  # 4.5 standard errors: these columns were picked out of many for looking significant


def without_noise_bias(
    draft: Draft, inputs: np.ndarray, targets: np.ndarray, noise: np.ndarray, taps: np.ndarray
) -> Draft:
    """Refit by the corrected score (Nakamura): take from the normal equations what the noise adds on average.

    Samples in which the law magnifies the noise count less, and columns that were only there to offset the bias go.
    """
    spreads, values, network = on_inputs(noise, taps), draft.columns(inputs), draft.network()
    carried = np.einsum("sot,t->os", network.jacobian(inputs.T) ** 2, spreads**2)
    weights = 1 / (noise[:, None] ** 2 + carried + ROUNDING)
    clean, added = values.copy(), np.zeros((len(targets), len(values), len(values)))
    for step in np.diag(spreads)[(spreads > 0) & (network.direct.any(axis=0) | network.weights.any(axis=0)), :, None]:
        above, below = draft.columns(inputs + step), draft.columns(inputs - step)
        clean -= (above + below) / 2 - values
        slope = (above - below) / 2
        added += (weights[:, None] * slope) @ slope.T
    coefficients = np.zeros_like(draft.coefficients)
    for row, support, target, weight, excess in zip(coefficients, draft.supports, targets, weights, added, strict=True):
        while len(support):
            weighted = clean[support] * weight
            inverse = np.linalg.pinv(weighted @ clean[support].T - excess[np.ix_(support, support)], hermitian=True)
            solved = inverse @ (weighted @ target)
            influence = inverse @ (weighted * (target - solved @ clean[support]))
            evidence = solved**2 / np.sum(influence**2, axis=1)  # by the sandwich estimate of the variance
            if not evidence.min() < SIGNIFICANCE:
                row[support] = solved
                break
            support = np.delete(support, evidence.argmin())
    return draft.with_coefficients(coefficients)
