"""A logarithm of adjustable strength, which steadies a variance that grows with the level.

It acts on values scaled to [0, 1], so units and offset do not matter. Below 0 it goes on straight.
"""

import numpy as np

LARGEST_EXPONENT = 50


def bent(values: np.ndarray, bend: float) -> np.ndarray:
    """log(1 + bend u) / bend; a bend of 0 changes nothing."""
    if not bend:
        return values
    return np.log1p(bend * np.maximum(values, 0)) / bend + np.minimum(values, 0)


def unbent(values: np.ndarray, bend: float) -> np.ndarray:
    if not bend:
        return values
    return np.expm1(np.clip(bend * values, 0, LARGEST_EXPONENT)) / bend + np.minimum(values, 0)


def lifted(values: np.ndarray, bend: float, lift: np.ndarray | float) -> np.ndarray:
    """The values, with `lift` added while they are bent."""
    return unbent(bent(values, bend) + lift, bend) if bend else values
