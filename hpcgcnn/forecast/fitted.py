"""What either method returns."""

from dataclasses import dataclass, field

from hpcgcnn.forecast.designs import Design
from hpcgcnn.forecast.model import ForecastModel
from hpcgcnn.io.results import Summary
from hpcgcnn.io.trees import Tree


@dataclass(frozen=True, eq=False)
class Fitted:
    model: ForecastModel
    designs: list[Design]  # of each of the model's predictors, so that it can be trained on
    searched: int  # the rows that those were chosen on
    summary: Summary = field(default_factory=dict)
    details: Tree = field(default_factory=dict)
