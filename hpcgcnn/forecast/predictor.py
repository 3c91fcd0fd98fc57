"""A network and the window of lags that it reads."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from hpcgcnn.forecast.bending import bent, unbent
from hpcgcnn.forecast.record import Record
from hpcgcnn.model.network import Network

WINDOW_VALUES = 2**19  # lagged values held at a time
MARGIN = 0.1
LIMIT = 1e100  # keeps an unstable iteration, and its square, finite


@dataclass(frozen=True, eq=False)
class Predictor:
    """Estimates column 0 of a scaled record, `lead` steps after the origin.

    With a lead of 1 and no other column it reaches any horizon, by reading its own estimates.
    """

    network: Network
    lags: np.ndarray  # of each input; 0 is the origin
    columns: np.ndarray  # of each input
    lead: int
    bend: float = 0.0
    bounded: bool = False  # whether estimates stay near the range of the training data and of their window

    @property
    def reach(self) -> int:
        """The rows of history that it needs."""
        return int(self.lags.max()) + 1

    def forecast(self, record: Record, origins: np.ndarray, horizons: Sequence[int]) -> np.ndarray:
        """(origins, horizons)."""
        record, block = record.bent(self.bend), max(WINDOW_VALUES // (self.reach + len(self.lags) + max(horizons)), 1)
        parts = [
            self._direct(record, part) if list(horizons) == [self.lead] else self._iterated(record, part, horizons)
            for part in np.split(origins, range(block, len(origins), block))
        ]
        return unbent(np.concatenate(parts), self.bend)

    def _direct(self, record: Record, origins: np.ndarray) -> np.ndarray:
        windows = record.windows(origins, self.lags, self.columns)
        return np.clip(self.network(windows)[:, 0], *self._bounds(windows))[:, None]

    def _iterated(self, record: Record, origins: np.ndarray, horizons: Sequence[int]) -> np.ndarray:
        history = np.arange(self.reach)[::-1]
        path = np.empty((self.reach + max(horizons), len(origins)))
        path[: self.reach] = record.windows(origins, history, np.zeros_like(history)).T
        bounds = self._bounds(path[self.reach - 1 - self.lags].T)
        for now in range(self.reach, len(path)):
            path[now] = self.network(path[now - 1 - self.lags].T)[:, 0].clip(*bounds)
        return path[self.reach - 1 + np.asarray(horizons)].T

    def _bounds(self, windows: np.ndarray) -> tuple[np.ndarray | float, np.ndarray | float]:
        if not self.bounded:
            return -LIMIT, LIMIT
        own, top = windows[:, self.columns == 0], float(bent(np.array(1.0), self.bend))
        return own.min(1, initial=0) - MARGIN * top, own.max(1, initial=top) + MARGIN * top
