"""The thesis's errors against training length, its recomposed series, and its signature of a reversed trend."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from hpcgcnn.forecast.designs import Design
from hpcgcnn.forecast.model import ForecastModel
from hpcgcnn.forecast.record import Record
from hpcgcnn.forecast.tracing import Patterns, Trace
from hpcgcnn.io.trees import Tree
from hpcgcnn.measures import rmse

# The thesis gives no rule. These lie midway, by ratio, between its two series as they come out here: the steady one has
# its optimum at 100,000 epochs, with 0.33 of the error for B = 1; the reversed one at 20,000, with 0.97.
EARLY_EPOCHS, POOR_GAIN = 45_000, 0.57


@dataclass(frozen=True, eq=False)
class Curves:
    """RMSE on sub-series 1, as (trajectories, epochs): in training (epsilon), after it (E_t), and overall (E_d)."""

    design: Design
    epochs: np.ndarray
    training: np.ndarray
    test: np.ndarray
    overall: np.ndarray

    @classmethod
    def of(cls, trace: Trace, model: ForecastModel, record: Record) -> Self:
        """The record begins with the rows that the trace was trained on."""
        patterns = Patterns.of(model.units.scaled(record), trace.design, trace.design.window.base_step)
        parts = patterns[: trace.patterns], patterns[trace.patterns :], patterns
        return cls(trace.design, trace.epochs, *(trace.errors(part) * model.units.scale[0] for part in parts))

    @property
    def optimum(self) -> tuple[int, float]:
        """The training length at which the median trajectory's E_t is least, and that E_t."""
        typical = np.median(self.test, 0)
        return int(self.epochs[np.argmin(typical)]), float(typical.min())

    def row(self) -> dict[str, Any]:
        """The trajectory with the least E_t at the end, as the thesis picks it; or the least epsilon, with no test."""
        is_tested = not np.isnan(self.test).all()
        best = int(np.argmin((self.test if is_tested else self.training)[:, -1]))
        errors = {f"{name}_rmse": getattr(self, name)[best, -1] for name in ("training", "test", "overall")}
        optimum = dict(zip(("optimum_epochs", "optimum_test_rmse"), self.optimum, strict=True)) if is_tested else {}
        return {**self.design.settings, "trajectory": best, **errors, **optimum}


def curves_tree(curves: Sequence[Curves]) -> Tree:
    """Arrays with an entry for each F, B and size."""
    settings = {name: np.array([each.design.settings[name] for each in curves]) for name in curves[0].design.settings}
    errors = {name: np.array([getattr(each, name) for each in curves]) for name in ("training", "test", "overall")}
    return {**settings, "epochs": curves[0].epochs, **errors}


def signature(curves: Sequence[Curves]) -> dict[str, Any] | None:
    """The thesis's sign of a reversal: with the longer base step, E_t bottoms out early and gains little.

    It needs a test part, two base steps and a long training. It is read at the longest horizon.
    """
    horizon = max(each.design.lead for each in curves)
    compared = [each for each in curves if each.design.lead == horizon]
    short, long = compared[0], compared[-1]
    if short.design.window == long.design.window or np.isnan(long.test).all() or long.epochs[-1] <= EARLY_EPOCHS:
        return None
    (epochs, error), (_, reference) = long.optimum, short.optimum
    gain = error / reference if reference else np.nan
    return {"reversed": epochs < EARLY_EPOCHS and gain > POOR_GAIN, "optimum_epochs": epochs, "error_ratio": gain}


def recomposed(
    model: ForecastModel, designs: Sequence[Design], record: Record, seen: int
) -> tuple[Tree, list[dict[str, Any]]]:
    """Each network run on every sub-series, which restores the whole series (Figs. 55-58); and E_t on each."""
    estimates, rows = np.full((len(record), len(designs)), np.nan), []
    for column, (design, predictor) in enumerate(zip(designs, model.predictors, strict=True)):
        patterns, step = Patterns.of(model.units.scaled(record), design, 1), design.window.base_step
        targets = patterns.origins + design.lead
        estimates[targets, column] = model.units.restored(predictor.network(patterns.x)[:, 0])
        errors, later = estimates[targets, column] - record.target[targets], targets >= seen
        if step > 1 and later.any():
            phases = (patterns.origins - record.start_of(patterns.origins)) % step
            each = [rmse(errors[later & (phases == phase)]) for phase in range(step)]
            rows.append({"horizon": design.lead, "test_rmse": rmse(errors[later]), "on_each_sub-series": each})
    return {"recomposed": estimates}, rows
