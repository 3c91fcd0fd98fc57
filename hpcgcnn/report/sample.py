"""The cells on which a law is examined."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from hpcgcnn.model.law import Law
from hpcgcnn.report.bootstrap import blocks_of
from hpcgcnn.simulation.footage import Footage
from hpcgcnn.simulation.sampling import choose_places, pairs_at
from hpcgcnn.streams import stream

MOST_CELLS = 20_000
MOST_VALUES = 2**22


@dataclass(frozen=True, eq=False)
class Sample:
    """Rows are in random order. The ranges and means are those of each channel of the field and then of the drive."""

    x: np.ndarray  # (cell, tap)
    y: np.ndarray  # (cell, channel)
    blocks: np.ndarray  # (cell,)
    low: np.ndarray
    high: np.ndarray
    mean: np.ndarray

    @classmethod
    def of(cls, footage: Footage, law: Law, fitted_cells: int, seed: int) -> Self | None:
        """As many cells as the law was fitted on, so that the error bars are that fit's; None if there are none."""
        stencil = law.stencil
        count = min(fitted_cells, MOST_CELLS, MOST_VALUES // len(stencil))
        places = choose_places(footage, stencil, law.boundary, count, stream(seed, "report"))
        if not len(places):
            return None
        x, y = pairs_at(footage, stencil, law.boundary, places)
        seen, channels = np.hstack([x, y]), np.r_[[tap.channel for tap in stencil.taps], : stencil.channels]
        values = [seen[:, channels == c] for c in range(stencil.channels + stencil.drive_channels)]
        low, high, mean = np.array([(v.min(), v.max(), v.mean()) if v.size else (0, 0, 0) for v in values], float).T
        return cls(x, y, blocks_of(places), low, high, mean)
