import numpy as np

class Objective:
    def __init__(self, x: np.ndarray, activation: int, centred: bool) -> None: ...
    def aim_at(self, residual: np.ndarray) -> None: ...
    def costs(self, positions: np.ndarray) -> np.ndarray: ...

def fly(
    objective: Objective,
    positions: np.ndarray,
    velocities: np.ndarray,
    best_positions: np.ndarray,
    best_costs: np.ndarray,
    keys: np.ndarray,
    first_particle: int,
    swarm_size: int,
    leaders: np.ndarray,
    reports: np.ndarray,
    first_iteration: int,
    end_iteration: int,
    tolerance: float,
) -> None: ...
def elect(reports: np.ndarray, leaders: np.ndarray, tolerance: float) -> int: ...
