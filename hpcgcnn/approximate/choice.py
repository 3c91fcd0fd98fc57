"""The candidates for one column, and which of them make the model."""

import math
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from hpcgcnn.approximate.examples import Examples
from hpcgcnn.errors import DivergenceError
from hpcgcnn.measures import rmse
from hpcgcnn.model.network import Network
from hpcgcnn.optimize.descent.candidates import Candidates, errors_of


@dataclass(frozen=True)
class Trial:
    """One step of the default's search."""

    hidden: int
    recipe: str
    cross_validated_rmse: float  # of single networks; or of pairs, for both recipes together
    disagreement: float  # their standard deviation, between the rows

    @property
    def expected_rmse(self) -> float:
        """Of their mean, which sheds part of the disagreement.

        The disagreement is also a floor: on a grid, a network can be right at every held-out point and wrong between.
        """
        shed = self.disagreement / math.sqrt(2)
        return max(
            math.sqrt(max(self.cross_validated_rmse - shed, 0)) * math.sqrt(self.cross_validated_rmse + shed), shed
        )


@dataclass(frozen=True, eq=False)
class Choice:
    candidates: Candidates
    inputs: int
    winners: list[int]  # the model is their mean
    chosen_by: str
    pooled: list[int]  # the winners where there is no test set: their mean competes with each one alone
    trials: list[Trial]

    @classmethod
    def by_training_error(cls, candidates: Candidates, inputs: int) -> Self:
        best = [int(candidates.training_rmse.argmin())]
        return cls(candidates, inputs, best, "training error", best, [])

    @property
    def has_diverged(self) -> bool:
        return bool((self.candidates.labels == "diverged").all())

    def require_a_model(self) -> None:
        if self.has_diverged:
            raise DivergenceError(
                f"all {len(self.candidates)} trajectories diverged. The paper's method takes the data as it is: "
                'lower fit.learning_rate or fit.input_scales, or use fit.method = "auto", which scales it'
            )

    def mean_of(self, rows: list[int]) -> Network:
        first, *others = (self.candidates.network(row, self.inputs) for row in rows)
        return sum(others, first).then(np.full((1, 1), 1 / len(rows))) if others else first

    @property
    def network(self) -> Network:
        return self.mean_of(self.winners)

    def errors_on(self, examples: Examples) -> np.ndarray:
        return errors_of(self.candidates.weights, examples.x, examples.y[:, 0])

    def chosen_on(self, test: Examples) -> Self:
        """With the winner that has the least error on `test`. A tie goes to the mean, and then to the first."""
        errors = self.errors_on(test)
        pools = len(self.pooled) > 1 and rmse(self.mean_of(self.pooled)(test.x) - test.y) <= errors.min()
        return replace(self, winners=self.pooled if pools else [int(errors.argmin())], chosen_by="test error")
