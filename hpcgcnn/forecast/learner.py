"""Fitting one design, on more and more of a record."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from hpcgcnn.forecast.arima import arima
from hpcgcnn.forecast.correlation import correlation_time
from hpcgcnn.forecast.designs import Design, Window
from hpcgcnn.forecast.predictor import Predictor
from hpcgcnn.forecast.record import Record, evenly_thinned
from hpcgcnn.model.network import Activation, Network
from hpcgcnn.optimize.evidence import refine_by_evidence
from hpcgcnn.optimize.ridge import ridge
from hpcgcnn.optimize.scaling import Scaling
from hpcgcnn.running.driver import Driver
from hpcgcnn.streams import stream

FEWEST_PATTERNS = 4
SINGLE_PRECISION_FIT = 0.1  # single precision serves while the linear term leaves more than this share of the spread
ARIMA_ROWS = 5000


@dataclass(frozen=True)
class Effort:
    rows: int  # most patterns in a fit
    first: int  # iterations from a random start
    later: int  # iterations each time the data has grown


LINEAR = Effort(rows=6000, first=0, later=0)
SCREENING = Effort(rows=3000, first=28, later=4)
THOROUGH = Effort(rows=8000, first=48, later=12)


class Learner:
    """A design and its latest fit, from which the next one starts."""

    def __init__(self, design: Design, effort: Effort, seed: int = 0, start: int = 0) -> None:
        self.design, self.effort = design, effort
        self.lags, self.columns = np.array(design.window.lags), np.array(design.window.columns)
        self.matrix = design.input_matrix()
        self.anchor = Network.linear(0, np.eye(1, len(self.lags)) * design.relative)
        self.start = start
        self.random = stream(seed, "forecast start", design.lead, start)
        self.scaling: Scaling | None = None
        self.network: Network | None = None  # over the window
        self.decays: np.ndarray | None = None

    def fit(self, record: Record, stop: int | None = None) -> Predictor | None:
        """On the rows before `stop`; None if they are too few."""
        design = self.design
        record = record.bent(design.bend)
        origins = self._clean_origins(record, stop)
        if design.orders:
            seen = record.until(stop or len(record))
            seen = seen.since(max(len(seen) - ARIMA_ROWS, 0))
            pieces = np.split(seen.bridged_target(), seen.starts[1:])
            self.network = arima(pieces, design.orders, len(self.lags), design.constant)
        elif len(origins) < FEWEST_PATTERNS:
            self.network = None
        else:
            windows = record.windows(origins, self.lags, self.columns)
            target = record.truth(origins, design.lead) - self.anchor(windows)[:, 0]
            x = windows @ self.matrix.T
            if design.hidden:
                self.network = self._with_units(x, target) + self.anchor
            else:
                self.network = self._ridge(x, target).after(self.matrix) + self.anchor
        if self.network is None:
            return None
        # Units know nothing of levels that they have not seen.
        bounded = design.hidden > 0 and not design.relative
        return Predictor(self.network, self.lags, self.columns, design.lead, design.bend, bounded)

    def _clean_origins(self, record: Record, stop: int | None) -> np.ndarray:
        """Those whose windows have no hole or, where most have one, the half with the fewest."""
        origins = evenly_thinned(record.origins(self.design.lead, self.design.window.reach - 1, stop), self.effort.rows)
        filled = record.filled_share(origins, self.lags, self.columns)
        return origins[filled <= np.median(filled)] if len(origins) else origins

    def _ridge(self, x: np.ndarray, target: np.ndarray) -> Network:
        def overlap(residual: np.ndarray) -> float:
            """Errors several steps ahead share their shocks with as many neighbours."""
            return min(correlation_time(residual), self.design.lead)

        return ridge(x, target, overlap if self.design.lead > 1 else None, self.design.constant)

    def _with_units(self, x: np.ndarray, target: np.ndarray) -> Network:
        """The linear term first, and then all weights together, on what it leaves."""
        self.scaling = self.scaling or Scaling.to_unit_variance(x)
        matrix, shift = self.matrix / self.scaling.spread[:, None], -self.scaling.centre / self.scaling.spread
        x = self.scaling(x)
        linear = self._ridge(x, target)
        residual = target[:, None] - linear(x)
        unit = residual.std() or 1.0
        if self.network is None:
            start, iterations = self._random_units(x.shape[1]), self.effort.first
        else:
            inverse = np.linalg.pinv(matrix)
            earlier = (self.network + _scaled(self.anchor, -1)).after(inverse, -inverse @ shift)
            start, iterations = _scaled(earlier + _scaled(linear, -1), 1 / unit), self.effort.later
        precision = np.float32 if unit > SINGLE_PRECISION_FIT * target.std() else np.float64
        refit = refine_by_evidence(
            start,
            x,
            residual / unit,
            iterations,
            self.decays,
            robust=True,
            overlap=correlation_time,
            precision=precision,
        )
        self.decays = refit.decays
        return (_scaled(refit.network, unit) + linear).after(matrix, shift)

    def _random_units(self, inputs: int) -> Network:
        hidden = self.design.hidden
        weights = self.random.normal(0, 1 / np.sqrt(inputs + 1), (hidden, inputs + 1))
        # Every other start gives each unit mostly one input, which suits a law that is a sum over a few lags.
        if (self.start + self.design.window.is_picked) % 2:
            weights = np.column_stack([self.random.normal(0, 0.7, hidden), 0.1 * weights[:, 1:]])
            weights[np.arange(hidden), 1 + self.random.permutation(max(inputs, hidden))[:hidden] % inputs] = 1
        return Network.of_units(Activation.TANH, weights[:, 0], weights[:, 1:], self.random.normal(0, 0.01, hidden))


def _scaled(network: Network, factor: float) -> Network:
    return network.then(np.array([[factor]]))


def linear_baselines(record: Record, windows: dict[int, Window], driver: Driver) -> list[Predictor]:
    """For each horizon, a ridge regression on its window of a scaled record."""
    work = [partial(_linear_baseline, record, Design(window, horizon)) for horizon, window in windows.items()]
    return driver.map(Predictor, work, "linear baseline")


def _linear_baseline(record: Record, design: Design) -> Predictor:
    origin = np.zeros(1, int)
    return Learner(design, LINEAR).fit(record) or Predictor(Network.linear(0, 1), origin, origin, design.lead)
