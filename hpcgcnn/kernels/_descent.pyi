from collections.abc import Sequence
from typing import Protocol

import numpy as np

VECTOR_LANES: int

class _Trajectories(Protocol):
    weights: np.ndarray
    moves: np.ndarray
    keys: np.ndarray
    epochs: np.ndarray
    errors: np.ndarray

class Patterns:
    def __init__(self, x: np.ndarray, y: np.ndarray) -> None: ...
    def errors(self, weights: np.ndarray) -> np.ndarray: ...

class Tracer:
    def __init__(
        self,
        patterns: Patterns,
        trajectories: _Trajectories,
        rates: Sequence[float],
        momenta: Sequence[float],
        direct_links: bool,
        target: float,
        until: int,
        marks: np.ndarray,
        curves: np.ndarray,
    ) -> None: ...
    def run(self, alone: bool, fewest: int) -> None: ...
