"""What either method returns."""

from dataclasses import dataclass, field
from functools import partial

import numpy as np

from hpcgcnn.io.hdf5 import Tree
from hpcgcnn.io.results import Summary
from hpcgcnn.network import Network
from hpcgcnn.running.driver import Driver
from hpcgcnn.series.model import ForecastModel
from hpcgcnn.series.predictor import Predictor
from hpcgcnn.series.record import Record
from hpcgcnn.training.forecasting.designs import Design, Window
from hpcgcnn.training.forecasting.fitting import LINEAR, Learner


@dataclass(frozen=True, eq=False)
class Fitted:
    model: ForecastModel
    designs: list[Design]  # of each of the model's predictors, so that it can be trained on
    searched: int  # the rows that those were chosen on
    summary: Summary = field(default_factory=dict)
    details: Tree = field(default_factory=dict)


def linear_baselines(record: Record, windows: dict[int, Window], driver: Driver) -> list[Predictor]:
    """For each horizon, a ridge regression on its window of a scaled record."""
    work = [partial(_regression, record, Design(window, horizon)) for horizon, window in windows.items()]
    return driver.map(Predictor, work, "linear baseline")


def _regression(record: Record, design: Design) -> Predictor:
    origin = np.zeros(1, int)
    return Learner(design, LINEAR).fit(record) or Predictor(Network.linear(0, 1), origin, origin, design.lead)
