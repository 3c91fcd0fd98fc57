"""The library: what a candidate forecaster is, and which ones suit a record."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import msgspec
import numpy as np

from hpcgcnn.forecast.lags import CALENDAR_PERIODS, ROUNDING, ROWS, SEASON_ROWS, picked_lags, season
from hpcgcnn.forecast.policy import POLICY
from hpcgcnn.forecast.record import Record, evenly_thinned
from hpcgcnn.forecast.smoothing import FEWEST_ROWS, LOG_STRENGTH, TRENDS, Trend, smoother
from hpcgcnn.settings.deck import as_tuple
from hpcgcnn.settings.sections import Fit

LOG_STRENGTHS = (0.0, 0.5, 1.0, 2.0, 4.0, 8.0)
SHORT_PERIODS = (4, 7, 12)  # quarters, days and months
SMOOTH = 0.5  # third differences, over the spread of the values
ROW_COST = 10_000  # all that a row takes beside its share of J'J


@dataclass(frozen=True)
class LagWindow:
    """The lagged values that a network reads."""

    name: str
    lags: tuple[int, ...]
    columns: tuple[int, ...]
    means: int = 0  # if not 0, each column's lags are reduced to this many local means
    base_step: int = 1
    is_picked: bool = False  # whether its lags, or its season, were picked from many

    @classmethod
    def spaced(cls, count: int, base_step: int = 1, columns: Sequence[int] = (0,)) -> Self:
        """`count` values (n), `base_step` (B) apart."""
        name = f"{count} lag{'s' * (count > 1)}{' of each column' * (len(columns) > 1)}"
        inputs = [(lag * base_step, column) for column in columns for lag in range(count)]
        return replace(cls.of(name + f", B = {base_step}" * (base_step > 1), inputs), base_step=base_step)

    @classmethod
    def averaged(cls, count: int, means: int) -> Self:
        return cls(f"{count} lags as {means} means", tuple(range(count)), (0,) * count, means)

    @classmethod
    def of(cls, name: str, inputs: Iterable[tuple[int, int]]) -> Self:
        """From (lag, column) pairs. The value at the origin is always the first input."""
        ordered = sorted({(0, 0), *inputs}, key=lambda pair: pair[::-1])
        lags, columns = zip(*ordered, strict=True)
        return cls(name, lags, columns)

    def with_other_columns(self, count: int, n_columns: int) -> "LagWindow":
        others = [(lag, column) for column in range(1, n_columns) for lag in range(count)]
        return LagWindow.of(
            f"{self.name} and {count} of each input", [*zip(self.lags, self.columns, strict=True), *others]
        )

    @classmethod
    def picked(cls, inputs: list[tuple[int, int]]) -> Self:
        ordered = sorted(inputs, key=lambda pair: pair[::-1])
        name = "lags " + ", ".join(f"{lag} of input {column}" if column else str(lag) for lag, column in ordered)
        return replace(cls.of(name, inputs), is_picked=True)

    @property
    def reach(self) -> int:
        return max(self.lags) + 1

    @property
    def n_inputs(self) -> int:
        return self.means or len(self.lags)


@dataclass(frozen=True)
class ArimaOrders:
    """Of a seasonal ARIMA filter: (ar, differences, 1)(0, 1, 1) with a period, or without the seasonal part."""

    ar: int
    differences: int
    period: int = 0


class ForecastCandidate(msgspec.Struct, frozen=True):
    """A network on a window, whose direct links are a ridge regression; or an ARIMA filter; or a smoother."""

    window: LagWindow
    lead: int = 1
    hidden: int = 0
    relative: bool = False  # it maps changes to a change, and so follows a trend out of the training range
    log_strength: float = msgspec.field(default=0.0, name="bend")
    constant: bool = True  # without one, a relative linear term takes its drift from the window alone
    orders: ArimaOrders | None = None
    trend: Trend | None = None  # of a smoother, which reads no fixed window
    period: int = 0  # of a smoother
    is_wide: bool = False  # its many units keep their random weights

    def but(self, **changes: Any) -> Self:
        return msgspec.structs.replace(self, **changes)

    @property
    def iterates(self) -> bool:
        return self.lead == 1 and not any(self.window.columns)

    @property
    def is_regression(self) -> bool:
        return not self.orders and not self.trend

    @property
    def settings(self) -> dict[str, int]:
        return {"horizon": self.lead, "base_step": self.window.base_step, "hidden": self.hidden}

    @property
    def family(self) -> str:
        return self.trend or ("ARIMA" if self.orders else "networks" if self.hidden else "linear")

    @property
    def label(self) -> str:
        if self.trend:
            parts = [self.trend] + [f"season {self.period}"] * (self.period > 1)
        elif self.orders:
            ar, differences, period = self.orders.ar, self.orders.differences, self.orders.period
            parts = [f"ARIMA({ar},{differences},1)" + f"(0,1,1)[{period}]" * bool(period)]
            parts += ["constant"] * self.constant
        else:
            parts = [f"{self.hidden} {'random ' * self.is_wide}units" if self.hidden else "linear", self.window.name]
            parts += ["changes"] * self.relative + ["drift"] * (self.relative and self.constant and not self.hidden)
            parts.append("stepwise" if self.iterates else "direct")
        return "; ".join(parts + [f"log {self.log_strength:g}"] * bool(self.log_strength))

    def serves(self, horizon: int) -> bool:
        return self.iterates or self.lead == horizon

    def input_matrix(self) -> np.ndarray:
        """From a window to the network's inputs, before scaling."""
        window = self.window
        matrix = _local_means(len(window.lags), window.means) if window.means else np.eye(len(window.lags))
        if not self.relative:
            return matrix
        own = window.means or window.columns.count(0)
        return np.concatenate([-np.diff(matrix[:own], axis=0), matrix[own:]])


def _local_means(lags: int, means: int) -> np.ndarray:
    """Triangular weights whose widths grow geometrically, from single values at the origin."""
    from scipy.optimize import brentq

    powers = np.arange(means - 1)
    growth = brentq(lambda ratio: (ratio**powers).sum() - (lags - 1), 1, lags)
    centres = np.append(0, np.cumsum(growth**powers))
    weights = np.array([np.interp(np.arange(lags), centres, peak) for peak in np.eye(means)])
    return weights / weights.sum(1, keepdims=True)


class ForecastLibrary:
    """The candidates that suit a scaled record, within what the user has fixed. The first fold has `rows` rows."""

    def __init__(self, record: Record, rows: int, fit: Fit) -> None:
        self.record, self.rows = record, rows
        self.lags, self.base_steps = fit.lags, as_tuple(fit.base_step or ())
        self.sizes, self.starts = as_tuple(() if fit.hidden is None else fit.hidden), fit.trajectories
        self.is_free = not (self.lags or self.base_steps)
        self.longest = int(np.clip(POLICY.window_share * self.rows, 1, POLICY.longest_window))
        self.period = _season_or_calendar(record, self.longest) if fit.period is None else fit.period
        # Any other period was picked from hundreds, and may be a cycle that does not keep time.
        self.is_period_sure = fit.period is not None or self.period in CALENDAR_PERIODS
        self.log_strength, self.is_trending = likeliest_log_strength(record), _leaves_its_range(record)
        self.has_room_for_units = self.rows >= POLICY.fewest_network_rows

    def allows(self, candidate: ForecastCandidate) -> bool:
        return (not self.sizes or candidate.hidden in self.sizes) and (self.is_free or not candidate.trend)

    def smoothers(self) -> list[ForecastCandidate]:
        plain = ForecastCandidate(LagWindow.spaced(1), period=self.period)
        strengths = (0.0, LOG_STRENGTH) if np.isinf(self.record.floor) else (0.0,)  # a floor would draw a log to it
        return [plain.but(trend=trend, log_strength=strength) for trend in TRENDS for strength in strengths]

    def probes(self, picked: list[LagWindow]) -> list[ForecastCandidate]:
        """A few quick ones, of which one does well if the series follows a law that smoothing cannot."""
        near = LagWindow.spaced(min(POLICY.probe_lags, self.longest))
        probes = [ForecastCandidate(window) for window in (near, self.baseline_window())]
        probes += [ForecastCandidate(window, relative=True) for window in [self.baseline_window()] if window.reach > 1]
        windows = [near, *picked[:1]] if self.has_room_for_units and not self.sizes else []
        return probes + [ForecastCandidate(window, hidden=POLICY.probe_units) for window in windows]

    def picked_windows(self, lead: int) -> list[LagWindow]:
        record, steps = self.record.logged(self.log_strength), () if self.lags else self.base_steps or (1,)
        return [LagWindow.picked(lags) for step in steps for lags in picked_lags(record, lead, self.longest, step)]

    def baseline_window(self) -> LagWindow:
        return LagWindow.spaced(min(max(self.period + 2, POLICY.baseline_lags), self.longest, POLICY.linear_lags[-1]))

    def linear_windows(self) -> list[LagWindow]:
        if not self.is_free:
            return self._wished_windows()
        counts = {*POLICY.linear_lags, *(self.period * seasons + 2 for seasons in POLICY.seasons)}
        windows = [
            LagWindow.spaced(count) for count in sorted(counts) if count <= min(self.longest, POLICY.linear_lags[-1])
        ]
        windows += self.windows_with_inputs()
        if self.record.n_columns > 1:
            own = self.baseline_window()
            depths = {
                depth for depth in (1, 2, 4, self.period + 1) if depth * self.record.n_columns <= POLICY.linear_lags[-1]
            }
            windows += [own.with_other_columns(depth, self.record.n_columns) for depth in sorted(depths)]
        return windows + self._averaged_windows(POLICY.linear_means)

    def network_windows(self) -> list[LagWindow]:
        if not self.is_free:
            return self._wished_windows()
        most = max(min(self.longest, self.rows // POLICY.patterns_per_input), 2)
        windows = [LagWindow.spaced(count) for count in POLICY.network_lags if count <= most]
        windows += [
            LagWindow.spaced(POLICY.spaced_lags, step)
            for step in POLICY.base_steps
            if POLICY.spaced_lags * step <= self.longest
        ]
        return windows + self._averaged_windows(POLICY.network_means)

    def wide_networks(self, windows: list[LagWindow]) -> list[ForecastCandidate]:
        """On dense lags, and on these windows."""
        dense = [LagWindow.spaced(count) for count in POLICY.wide_lags if count <= self.longest and self.is_free]
        units = min(POLICY.wide_units, self.rows // POLICY.patterns_per_weight)
        usable = [window for window in dense + windows if not window.means and not self.sizes]
        return [ForecastCandidate(window, 1, units, log_strength=self.log_strength, is_wide=True) for window in usable]

    def windows_with_inputs(self) -> list[LagWindow]:
        """The latest few values of every column, if there are several."""
        columns = range(self.record.n_columns)
        counts = [
            count
            for count in POLICY.network_lags
            if count * len(columns) <= POLICY.network_lags[-1] and count <= self.longest
        ]
        return [LagWindow.spaced(count, 1, columns) for count in counts or [1] if self.is_free and len(columns) > 1]

    def filters(self) -> list[ForecastCandidate]:
        """Between them: a mean, exponential smoothing, a drift, damped and local trends, and each with a season."""
        if not self.is_free:
            return []
        orders = [ArimaOrders(1, 0), ArimaOrders(0, 1), ArimaOrders(1, 1), ArimaOrders(0, 2)]
        if 1 < self.period <= min(self.rows // 2, POLICY.longest_window // 2) - 2:
            orders += [ArimaOrders(1, 0, self.period), ArimaOrders(0, 1, self.period), ArimaOrders(1, 1, self.period)]
        candidates = []
        for order in orders:
            window = LagWindow.spaced(
                min(max(POLICY.filter_lags, POLICY.filter_seasons * order.period), self.rows, POLICY.longest_window)
            )
            window = replace(window, is_picked=bool(order.period) and not self.is_period_sure)
            # A constant is a mean, a drift or, after two differences, an acceleration.
            constants = (True, False) if order.differences else (True,)
            candidates += [
                ForecastCandidate(window, 1, 0, False, log_strength, c, order)
                for log_strength in (0.0, self.log_strength)
                for c in constants
            ]
        return candidates

    def sized(self, candidate: ForecastCandidate, hidden: int) -> ForecastCandidate:
        """With that many units or, unless the user asked for them, as many as the data and the time allow."""
        if not self.sizes:
            inputs = candidate.window.n_inputs
            room = min(POLICY.most_weights, (self.rows - candidate.window.reach) // POLICY.patterns_per_weight)
            hidden = int(np.clip((room - inputs) // (inputs + 2), 2, hidden))
        return candidate.but(hidden=hidden)

    def cost(self, candidate: ForecastCandidate, most_rows: int) -> float:
        """Of refining a candidate, in multiplications for J'J. It takes double precision to fit a smooth series."""
        weights = candidate.window.n_inputs + candidate.hidden * (candidate.window.n_inputs + 2)
        values = self.record.bridged_target()[-SEASON_ROWS:]
        is_smooth = len(values) > 3 and np.diff(values, 3).std() < SMOOTH * values.std()
        return min(len(self.record), most_rows) * (weights**2 + ROW_COST) * (1 + is_smooth)

    def _averaged_windows(self, means: int) -> list[LagWindow]:
        return [LagWindow.averaged(count, means) for count in POLICY.averaged_lags if count <= self.longest]

    def _wished_windows(self) -> list[LagWindow]:
        counts, steps = [self.lags] if self.lags else POLICY.network_lags, self.base_steps or (1, *POLICY.base_steps)
        windows = [LagWindow.spaced(count, step, range(self.record.n_columns)) for count in counts for step in steps]
        return [window for window in windows if window.reach <= self.longest] or [min(windows, key=lambda w: w.reach)]


def _season_or_calendar(record: Record, longest: int) -> int:
    """The spectrum of a few seasons shows little. There, the commonest periods compete by their smoothers' evidence."""
    found = season(record, longest)
    if len(record) > FEWEST_ROWS:
        return found
    periods = [found, *(period for period in SHORT_PERIODS if 2 * period <= len(record) and period != found)]
    evidence = [smoother(record, "Theta", period, 0.0).evidence for period in periods]
    return periods[int(np.argmax(evidence - POLICY.season_evidence * np.not_equal(periods, found)))]


def _leaves_its_range(record: Record) -> bool:
    """Whether the series keeps reaching new levels, as one with a trend does."""
    earlier, latest = np.split(record.bridged_target(), [len(record) * 3 // 4])
    return bool(np.mean((latest > earlier.max()) | (latest < earlier.min())) > POLICY.new_levels)


def likeliest_log_strength(record: Record) -> float:
    """The strength under which a linear autoregression is likeliest, as Box and Cox choose a power."""
    lags = np.arange(max(min(POLICY.baseline_lags, len(record) // 6), 1))
    origins = evenly_thinned(record.origins(1, len(lags) - 1), ROWS)
    if len(origins) <= 2 * len(lags):
        return 0.0
    truth = record.truth(origins, 1)

    def log_likelihood(log_strength: float) -> float:
        x = np.column_stack(
            [record.logged(log_strength).windows(origins, lags, np.zeros_like(lags)), np.ones(len(origins))]
        )
        y = record.logged(log_strength).truth(origins, 1)
        residual = y - x @ np.linalg.lstsq(x, y)[0]
        return (
            -len(y) / 2 * np.log(residual.var() + ROUNDING**2)
            - np.log1p(log_strength * truth).sum()
            - POLICY.log_evidence * bool(log_strength)
        )

    return max(LOG_STRENGTHS, key=log_likelihood)
