"""The forecasts that a user would try first, beside which every law is reported."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from hpcgcnn.data.dataset import Dataset
from hpcgcnn.data.samples import Samples
from hpcgcnn.model.law import Law
from hpcgcnn.model.network import Network
from hpcgcnn.model.stencil import Stencil
from hpcgcnn.optimize.scaling import Scaling, unscaled
from hpcgcnn.streams import stream
from hpcgcnn.validation.validator import Validator, longest_run, pooled

COMPARED = {"model": "law", "last_frame": "last frame", "linear": "linear stencil"}  # in results, and in words
LINEAR_SAMPLES = 20_000
RIDGES = (1e-14, 1e-10, 1e-7, 1e-5, 1e-3, 1e-1)  # as shares of an input's variance
RIDGE_STEPS, RIDGE_CELLS = 20, 12_000
PDE_CELLS = 2**16  # in one frame of all the origins: a PDE's step costs a hundred of a map's
SHOWN_STEPS = (1, 2, 5, 10, 20, 50)


def linear_baseline(training: Dataset, law: Law, seed: int) -> Law:
    """The linear law that reaches as far as `law` does, and at least to the nearest cells.

    Plain least squares often explodes when iterated, and a baseline that explodes flatters the model. So it is
    given the ridge with which it best follows the training frames over several steps.
    """
    radii, rng = np.maximum(law.stencil.reach, training.stencil(1).reach).tolist(), stream(seed, "baseline")
    stencil = Stencil.box(radii, law.stencil.lags, training.channels, training.drive_channels)
    samples = Samples.draw(training, stencil, law.boundary, LINEAR_SAMPLES, rng)
    if not len(samples):
        return Law.last_frame(training.channels, law.boundary, training.drive_channels)
    x, y = (values.T for values in samples.pairs(stencil, law.boundary))
    inputs, outputs = Scaling.to_unit_variance(x), Scaling.to_unit_variance(y)
    left, sizes, right = np.linalg.svd(inputs(x), full_matrices=False)
    projected = outputs(y).T @ left
    networks = [Network.linear(0.0, projected * sizes / (sizes**2 + ridge * len(x)) @ right) for ridge in RIDGES]
    laws = [Law.of_network(stencil, unscaled(network, inputs, outputs), law.boundary) for network in networks]
    horizons = range(1, longest_run(training, stencil.lags, RIDGE_STEPS) + 1)
    validator = Validator(training, law.boundary, stencil.lags, horizons, (RIDGE_CELLS, rng))
    return min(laws, key=lambda linear: validator.errors(linear).relative.sum())


@dataclass(frozen=True, eq=False)
class Comparison:
    errors: np.ndarray  # the RMSE of each of COMPARED: (law, step, channel)
    interior: np.ndarray | None  # the law's, (step, channel), where that is not the whole lattice
    origins: int

    @classmethod
    def of(cls, law: Law, linear: Law, dataset: Dataset, steps: int) -> Self | None:
        """Up to the first step at which no cell is known; None if that is the first."""
        laws = law, Law.last_frame(dataset.channels, law.boundary), linear
        lags = max(each.stencil.lags for each in laws)
        cells = PDE_CELLS if law.rate else np.inf
        validator, inside = (
            Validator(dataset, law.boundary, lags, range(1, steps + 1), interior=interior, cells=cells)
            for interior in (False, True)
        )
        errors = np.array([validator.errors(each).by_channel for each in laws])
        known = int(np.cumprod(~np.isnan(errors[1]).any(axis=1)).sum())
        interior = inside.errors(law).by_channel[:known] if inside.cells < validator.cells else None
        return cls(errors[:, :known], interior, validator.origins) if known else None

    @property
    def steps(self) -> int:
        return self.errors.shape[1]

    def rows(self, every_step: bool = False) -> list[dict[str, float]]:
        shown = range(1, self.steps) if every_step else [step for step in SHOWN_STEPS if step < self.steps]
        columns = dict(zip(COMPARED, pooled(self.errors), strict=True))
        columns |= {} if self.interior is None else {"model_in_the_interior": pooled(self.interior)}
        return [{"steps": n, **{name: float(e[n - 1]) for name, e in columns.items()}} for n in (*shown, self.steps)]
