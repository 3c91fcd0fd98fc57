"""The candidates that suit a record, within what the user has fixed."""

from dataclasses import replace

import numpy as np

from hpcgcnn.forecast.designs import Design, Orders, Window
from hpcgcnn.forecast.folds import Folds
from hpcgcnn.forecast.picking import picked_windows
from hpcgcnn.forecast.season import CALENDAR_PERIODS, season
from hpcgcnn.forecast.traits import is_smooth, leaves_its_range, likeliest_bend
from hpcgcnn.settings.deck import as_tuple
from hpcgcnn.settings.sections import Fit

LONGEST_WINDOW = 1024
WINDOW_SHARE = 0.45  # of the first fold
LINEAR_LAGS = (1, 2, 3, 5, 8, 13, 26, 50, 100, 200)
BASELINE_LAGS = 26
SEASONS = (1, 2, 3, 7)
NETWORK_LAGS = (1, 2, 4, 8, 16, 32)
SPACED_LAGS, BASE_STEPS = 8, (2, 4, 8)
SMOOTHED_LAGS = (32, 64, 128, 256, 512, 1024)
LINEAR_MEANS, NETWORK_MEANS = 16, 12
FILTER_LAGS, FILTER_SEASONS = 64, 16
PATTERNS_PER_INPUT, PATTERNS_PER_WEIGHT = 12, 4
FEWEST_NETWORK_ROWS = 50
MOST_WEIGHTS = 420
ROW_COST = 10_000  # all that a row takes beside its share of J'J


class Menu:
    def __init__(self, folds: Folds, fit: Fit) -> None:
        self.record, self.rows = folds.record, int(folds.stops[0])
        self.lags, self.base_steps = fit.lags, as_tuple(fit.base_step or ())
        self.sizes, self.starts = as_tuple(() if fit.hidden is None else fit.hidden), fit.trajectories
        self.is_free = not (self.lags or self.base_steps)
        self.longest = int(np.clip(WINDOW_SHARE * self.rows, 1, LONGEST_WINDOW))
        self.period = season(self.record, self.longest) if fit.period is None else fit.period
        # Any other period was picked from hundreds, and may be a cycle that does not keep time.
        self.is_period_sure = fit.period is not None or self.period in CALENDAR_PERIODS
        self.bend, self.is_trending = likeliest_bend(self.record), leaves_its_range(self.record)
        self.is_smooth = is_smooth(self.record)
        self.has_room_for_units = self.rows >= FEWEST_NETWORK_ROWS

    def allows(self, design: Design) -> bool:
        return not self.sizes or design.hidden in self.sizes

    def picked_windows(self, lead: int) -> list[Window]:
        record, steps = self.record.bent(self.bend), () if self.lags else self.base_steps or (1,)
        return [window for step in steps for window in picked_windows(record, lead, self.longest, step)]

    def baseline_window(self) -> Window:
        return Window.spaced(min(max(self.period + 2, BASELINE_LAGS), self.longest, LINEAR_LAGS[-1]))

    def linear_windows(self) -> list[Window]:
        if not self.is_free:
            return self._wished_windows()
        counts = {*LINEAR_LAGS, *(self.period * seasons + 2 for seasons in SEASONS)}
        windows = [Window.spaced(count) for count in sorted(counts) if count <= min(self.longest, LINEAR_LAGS[-1])]
        windows += self.windows_with_inputs()
        if self.record.n_columns > 1:
            own = self.baseline_window()
            depths = {depth for depth in (1, 2, 4, self.period + 1) if depth * self.record.n_columns <= LINEAR_LAGS[-1]}
            windows += [own.with_other_columns(depth, self.record.n_columns) for depth in sorted(depths)]
        return windows + self._smoothed_windows(LINEAR_MEANS)

    def network_windows(self) -> list[Window]:
        if not self.is_free:
            return self._wished_windows()
        most = max(min(self.longest, self.rows // PATTERNS_PER_INPUT), 2)
        windows = [Window.spaced(count) for count in NETWORK_LAGS if count <= most]
        windows += [Window.spaced(SPACED_LAGS, step) for step in BASE_STEPS if SPACED_LAGS * step <= self.longest]
        return windows + self._smoothed_windows(NETWORK_MEANS)

    def windows_with_inputs(self) -> list[Window]:
        """The latest few values of every column, if there are several."""
        columns = range(self.record.n_columns)
        counts = [count for count in NETWORK_LAGS if count * len(columns) <= NETWORK_LAGS[-1] and count <= self.longest]
        return [Window.spaced(count, 1, columns) for count in counts or [1] if self.is_free and len(columns) > 1]

    def filters(self) -> list[Design]:
        """Between them: a mean, exponential smoothing, a drift, damped and local trends, and each with a season."""
        if not self.is_free:
            return []
        orders = [Orders(1, 0), Orders(0, 1), Orders(1, 1), Orders(0, 2)]
        if 1 < self.period <= min(self.rows // 2, LONGEST_WINDOW // 2) - 2:
            orders += [Orders(1, 0, self.period), Orders(0, 1, self.period), Orders(1, 1, self.period)]
        designs = []
        for order in orders:
            window = Window.spaced(min(max(FILTER_LAGS, FILTER_SEASONS * order.period), self.rows, LONGEST_WINDOW))
            window = replace(window, is_picked=bool(order.period) and not self.is_period_sure)
            # A constant is a mean, a drift or, after two differences, an acceleration.
            constants = (True, False) if order.differences else (True,)
            designs += [Design(window, 1, 0, False, bend, c, order) for bend in (0.0, self.bend) for c in constants]
        return designs

    def sized(self, design: Design, hidden: int) -> Design:
        """With that many units or, unless the user asked for them, as many as the data and the time allow."""
        if not self.sizes:
            inputs = design.window.n_inputs
            room = min(MOST_WEIGHTS, (self.rows - design.window.reach) // PATTERNS_PER_WEIGHT)
            hidden = int(np.clip((room - inputs) // (inputs + 2), 2, hidden))
        return replace(design, hidden=hidden)

    def cost(self, design: Design, most_rows: int) -> float:
        """Of refining a design, in multiplications for J'J. It takes double precision to fit a smooth series."""
        weights = design.window.n_inputs + design.hidden * (design.window.n_inputs + 2)
        return min(len(self.record), most_rows) * (weights**2 + ROW_COST) * (1 + self.is_smooth)

    def _smoothed_windows(self, means: int) -> list[Window]:
        return [Window.smoothed(count, means) for count in SMOOTHED_LAGS if count <= self.longest]

    def _wished_windows(self) -> list[Window]:
        counts, steps = [self.lags] if self.lags else NETWORK_LAGS, self.base_steps or (1, *BASE_STEPS)
        windows = [Window.spaced(count, step, range(self.record.n_columns)) for count in counts for step in steps]
        return [window for window in windows if window.reach <= self.longest] or [min(windows, key=lambda w: w.reach)]
