"""The solvers: a candidate and a record in, a predictor out."""

from dataclasses import replace
from functools import partial

import numpy as np

from hpcgcnn.forecast.library import ArimaOrders, ForecastCandidate, LagWindow
from hpcgcnn.forecast.model import LagNetwork, Predictor
from hpcgcnn.forecast.policy import POLICY, Effort
from hpcgcnn.forecast.record import Record, correlation_time, evenly_thinned
from hpcgcnn.forecast.smoothing import smoother
from hpcgcnn.model.network import Activation, Network
from hpcgcnn.optimize.evidence import refine_by_evidence
from hpcgcnn.optimize.ridge import ridge
from hpcgcnn.optimize.scaling import Scaling
from hpcgcnn.running.driver import Driver
from hpcgcnn.streams import stream

SINGLE_PRECISION_FIT = 0.1  # single precision serves while the linear term leaves more than this share of the spread
FADING, STEEPNESS = 3.0, 0.65  # of a wide network's random units
LEAST_WIDE_PENALTY = 2e-5  # a weaker one suits a single step, and makes the iteration unstable
ARIMA_ROWS = 5000
LARGEST_ROOT = 0.98
FIRST_MOVING_ROOT, FIRST_OTHER_ROOT = 0.3, 0.6
MOST_EVALUATIONS = 30
RESPONSE_TAIL = 400  # steps after which the slowest root has died out


class ForecastSolver:
    """A candidate and its latest fit, from which the next one starts."""

    def __init__(self, candidate: ForecastCandidate, effort: Effort, seed: int = 0, start: int = 0) -> None:
        self.candidate, self.effort = candidate, effort
        self.lags, self.columns = np.array(candidate.window.lags), np.array(candidate.window.columns)
        self.matrix = candidate.input_matrix()
        self.anchor = Network.linear(0, np.eye(1, len(self.lags)) * candidate.relative)
        self.start = start
        self.random = stream(seed, "forecast start", candidate.lead, start)
        self.scaling: Scaling | None = None
        self.network: Network | None = None  # over the window
        self.decays: np.ndarray | None = None

    def fit(self, record: Record, stop: int | None = None) -> Predictor | None:
        """On the rows before `stop`; None if they are too few."""
        candidate = self.candidate
        if candidate.trend:
            return smoother(
                record.until(stop or len(record)), candidate.trend, candidate.period, candidate.log_strength
            )
        record = record.logged(candidate.log_strength)
        origins = self._clean_origins(record, stop)
        if candidate.orders:
            seen = record.until(stop or len(record))
            seen = seen.since(max(len(seen) - ARIMA_ROWS, 0))
            pieces = np.split(seen.bridged_target(), seen.starts[1:])
            self.network = arima(pieces, candidate.orders, len(self.lags), candidate.constant)
        elif len(origins) < POLICY.fewest_patterns:
            self.network = None
        else:
            windows = record.windows(origins, self.lags, self.columns)
            target = record.truth(origins, candidate.lead) - self.anchor(windows)[:, 0]
            x = windows @ self.matrix.T
            if candidate.is_wide:
                self.network = self._on_fixed_units(windows, target)
            elif candidate.hidden:
                self.network = self._with_units(x, target) + self.anchor
            else:
                self.network = self._ridge(x, target).after(self.matrix) + self.anchor
        if self.network is None:
            return None
        # Units know nothing of levels that they have not seen.
        bounded = candidate.hidden > 0 and not candidate.relative
        return LagNetwork(self.network, self.lags, self.columns, candidate.lead, candidate.log_strength, bounded)

    def _clean_origins(self, record: Record, stop: int | None) -> np.ndarray:
        """Those whose windows have no hole or, where most have one, the half with the fewest."""
        origins = evenly_thinned(
            record.origins(self.candidate.lead, self.candidate.window.reach - 1, stop), self.effort.rows
        )
        filled = record.filled_share(origins, self.lags, self.columns)
        return origins[filled <= np.median(filled)] if len(origins) else origins

    def _ridge(self, x: np.ndarray, target: np.ndarray) -> Network:
        def overlap(residual: np.ndarray) -> float:
            """Errors several steps ahead share their shocks with as many neighbours."""
            return min(correlation_time(residual), self.candidate.lead)

        return ridge(x, target, overlap if self.candidate.lead > 1 else None, self.candidate.constant)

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

    def _on_fixed_units(self, windows: np.ndarray, target: np.ndarray) -> Network:
        """A ridge regression on many random units, which is close to one with a kernel (Rahimi & Recht 2008).

        Each unit is steepest at one of the windows, and heeds the latest lags most.
        """
        if (units := self.network) is None:
            heed = np.exp(-FADING * self.lags / (self.lags.max() + 1))
            sizes = STEEPNESS * heed / np.linalg.norm(heed) / Scaling.to_unit_variance(windows).spread
            weights = self.random.normal(size=(self.candidate.hidden, len(sizes))) * sizes
            centres = windows[self.random.integers(len(windows), size=len(weights))]
            units = Network.of_units(Activation.TANH, -(weights * centres).sum(1), weights, np.zeros(len(weights)))
        fit = ridge(np.c_[windows, units.unit_outputs(windows)], target, least_penalty=LEAST_WIDE_PENALTY)
        direct, output_weights = np.hsplit(fit.direct, [len(self.lags)])
        return replace(units, bias=fit.bias, direct=direct, output_weights=output_weights)

    def _random_units(self, inputs: int) -> Network:
        hidden = self.candidate.hidden
        weights = self.random.normal(0, 1 / np.sqrt(inputs + 1), (hidden, inputs + 1))
        # Every other start gives each unit mostly one input, which suits a law that is a sum over a few lags.
        if (self.start + self.candidate.window.is_picked) % 2:
            weights = np.column_stack([self.random.normal(0, 0.7, hidden), 0.1 * weights[:, 1:]])
            weights[np.arange(hidden), 1 + self.random.permutation(max(inputs, hidden))[:hidden] % inputs] = 1
        return Network.of_units(Activation.TANH, weights[:, 0], weights[:, 1:], self.random.normal(0, 0.01, hidden))


def _scaled(network: Network, factor: float) -> Network:
    return network.then(np.array([[factor]]))


def refitted(candidate: ForecastCandidate, predictor: Predictor, record: Record) -> Predictor:
    """A network trains on from its weights."""
    solver = ForecastSolver(candidate, POLICY.thorough)
    solver.network = predictor.network if isinstance(predictor, LagNetwork) else None
    return (len(record) >= predictor.reach and solver.fit(record)) or predictor


def linear_baselines(record: Record, windows: dict[int, LagWindow], driver: Driver) -> list[Predictor]:
    """For each horizon, a ridge regression on its window of a scaled record."""
    work = [
        partial(_linear_baseline, record, ForecastCandidate(window, horizon)) for horizon, window in windows.items()
    ]
    return driver.map(Predictor, work, "linear baseline")


def _linear_baseline(record: Record, candidate: ForecastCandidate) -> Predictor:
    origin = np.zeros(1, int)
    return ForecastSolver(candidate, POLICY.linear).fit(record) or LagNetwork(
        Network.linear(0, 1), origin, origin, candidate.lead
    )


def arima(pieces: list[np.ndarray], orders: ArimaOrders, lags: int, constant: bool) -> Network | None:
    """The seasonal ARIMA filter of least conditional squares, as an estimate of the next value from `lags` values.

    None if no piece of the series is long enough to be differenced.
    """
    from scipy.linalg import solve_toeplitz
    from scipy.optimize import least_squares

    differencing = np.ones(1)
    for span in [1] * orders.differences + [orders.period] * bool(orders.period):
        differencing = np.convolve(differencing, _factor(1.0, span))
    long_enough = [piece for piece in pieces if len(piece) > len(differencing)]
    if not long_enough or lags <= len(differencing):
        return None
    changes = np.concatenate([np.convolve(piece, differencing, "valid") for piece in long_enough])
    mean = changes.mean() if constant else 0.0

    def polynomials(roots: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        moving = np.convolve(_factor(roots[0]), _factor(roots[-1], orders.period) if orders.period else [1.0])
        return _factor(roots[1] if orders.ar else 0.0), moving

    def shocks(roots: np.ndarray) -> np.ndarray:
        return _filtered(*polynomials(roots), changes - mean) / (changes.std() or 1.0)

    start = np.array([FIRST_MOVING_ROOT] + [FIRST_OTHER_ROOT] * (orders.ar + bool(orders.period)))
    roots = least_squares(shocks, start, bounds=(-LARGEST_ROOT, LARGEST_ROOT), max_nfev=MOST_EVALUATIONS).x
    count = lags - len(differencing) + 1
    autoregressive, moving = polynomials(roots)
    response = _filtered(moving, autoregressive, np.eye(1, count + orders.period + RESPONSE_TAIL)[0])
    covariance = np.correlate(response, response, "full")[len(response) - 1 :]
    weights = solve_toeplitz(covariance[:count], covariance[1 : count + 1])
    whitening = np.convolve(np.append(1, -weights), differencing)
    return Network.linear(mean * (1 - weights.sum()), -whitening[1:])


def _factor(root: float, span: int = 1) -> np.ndarray:
    """1 - root B^span, for the backshift B."""
    return np.concatenate([[1], np.zeros(span - 1), [-root]])


def _filtered(numerator: np.ndarray, denominator: np.ndarray, values: np.ndarray) -> np.ndarray:
    """As scipy.signal.lfilter, whose import takes longer than a short series' whole fit."""
    from scipy.linalg.lapack import dtbtrs

    band = np.tile(denominator, (len(values), 1)).T
    return dtbtrs(band, np.convolve(values, numerator)[: len(values)], uplo="L")[0]
