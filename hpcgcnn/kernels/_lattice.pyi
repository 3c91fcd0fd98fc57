from collections.abc import Sequence

import numpy as np

UNITS_IN_A_TILE: int

class Sweeper:
    def __init__(
        self, program: object, block: object, scratch: np.ndarray, rim: Sequence[int], is_masked: bool
    ) -> None: ...
    def sweep(
        self,
        tiles: np.ndarray,
        sources: np.ndarray,
        targets: np.ndarray,
        depth: int,
        record: np.ndarray | None = None,
        first_recorded: int = 1,
        every: int = 1,
    ) -> int: ...
