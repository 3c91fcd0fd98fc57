"""The default's search: a race among linear terms, small networks, and then larger ones where they pay."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import partial
from itertools import zip_longest

import numpy as np

from hpcgcnn.forecast.designs import Design, Window
from hpcgcnn.forecast.folds import Folds
from hpcgcnn.forecast.learner import LINEAR, SCREENING, THOROUGH, Effort
from hpcgcnn.forecast.menu import Menu
from hpcgcnn.forecast.trials import Trial, validated
from hpcgcnn.running.driver import Driver

PROBES = 3
SMALL_SIZE, LARGE_SIZE = 5, 14
GROWN = 4  # designs for each probed horizon
FINALISTS, MANY_FINALISTS = (3, 3), (6, 5)  # designs for each horizon, and starts for each of them
PROMISING = 1.5  # a design goes on if its error is within this many times the best
CLEARLY_NONLINEAR = 0.7  # there are many finalists if the networks' error is below this share of the linear one
GROWING_BUDGET, FINAL_BUDGET = 6e9, 1.4e10  # in Menu.cost's unit: about a second for each 1e9
HORIZONS_PER_BUDGET = 8
NEGLIGIBLE_ERROR = 1e-7  # as a share of the series' range
MOST_NETWORK_INPUTS = 32


class Search:
    """Every rank runs it, and holds every trial."""

    def __init__(self, folds: Folds, menu: Menu, seed: int, driver: Driver) -> None:
        self.folds, self.menu, self.seed, self.driver = folds, menu, seed, driver
        # With many horizons, designs compete at a few of them, and the rest take the winners of the nearest.
        places = np.geomspace(1, len(folds.horizons), PROBES).round().astype(int) - 1
        self.probes = sorted({folds.horizons[place] for place in places})
        self.picked: dict[int, list[Window]] = {}
        self.trials: dict[tuple[Design, Effort], Trial] = {}

    def run(self) -> list[Trial]:
        """The trials that the average may draw on."""
        self._pick_lags()
        self._race_linear_terms()
        exact = all(self._least_error(horizon) < NEGLIGIBLE_ERROR for horizon in self.probes)
        if any(self.menu.sizes) or (self.menu.has_room_for_units and not exact and not self.menu.sizes):
            self._screen_networks()
            self._grow_networks()
        return [trial for trial in self._standing() if self.menu.allows(trial.design)]

    def _standing(self) -> list[Trial]:
        """Without the quick trials of networks that have since had a thorough one, at any size."""
        thorough = {replace(design, hidden=0) for design, effort in self.trials if effort == THOROUGH}
        return [
            trial
            for (design, effort), trial in self.trials.items()
            if effort != SCREENING or replace(design, hidden=0) not in thorough
        ]

    def _pick_lags(self) -> None:
        leads = sorted({1, *self.probes})
        windows = self.driver.map(list[Window], [partial(self.menu.picked_windows, lead) for lead in leads], "lags")
        self.picked = dict(zip(leads, windows, strict=True))

    def _race_linear_terms(self) -> None:
        designs = [
            Design(window, lead, relative=relative, bend=self.menu.bend, constant=constant)
            for lead, picked in self.picked.items()
            for window in self.menu.linear_windows() + picked
            for relative, constant in [(False, True), (True, False)] + [(True, True)] * self.menu.is_trending
            if window.n_inputs > relative
        ]
        self._try(designs + self.menu.filters(), LINEAR, "linear terms")
        best = self._at_every_horizon(lambda h: self._best(h, 3, lambda d: d.lead == h and not d.orders))
        best += [design for h in self.probes for design in self._best(h, 3, lambda d: d.iterates)]
        self._try(best + [replace(design, bend=0.0) for design in best], LINEAR, "best linear terms")

    def _screen_networks(self) -> None:
        small = min(filter(None, self.menu.sizes), default=SMALL_SIZE)

        def networks(windows: Iterable[Window], lead: int) -> list[Design]:
            relative = self.menu.is_trending
            usable = (window for window in windows if window.n_inputs > relative)
            return [self.menu.sized(Design(window, lead, 0, relative, self.menu.bend), small) for window in usable]

        self._try(networks(self.menu.network_windows() + self.picked[1], 1), SCREENING, "small networks")
        designs = []
        for horizon in self.probes:
            iterated = self._best(horizon, 3, _has_units)
            linear = self._best(horizon, 2, partial(_suits_a_network, lead=horizon))
            windows = [design.window for design in iterated + linear] + self.picked[horizon]
            designs += networks(windows + self.menu.windows_with_inputs(), horizon)
            designs += [replace(design, bend=0.0) for design in iterated[:1]]
        self._try(designs, SCREENING, "small networks for each horizon")

    def _grow_networks(self) -> None:
        sizes = list(filter(None, self.menu.sizes)) or [LARGE_SIZE]
        promising = _in_turn(self._best(horizon, GROWN, _has_units, PROMISING) for horizon in self.probes)
        larger = [self.menu.sized(design, size) for design in promising for size in sizes]
        self._try(larger, THOROUGH, "large networks", budget=GROWING_BUDGET)
        gain = min(self._least_error(h) / (self._least_error(h, linear=True) or 1.0) for h in self.probes)
        count, starts = MANY_FINALISTS if gain < CLEARLY_NONLINEAR else FINALISTS
        best = self._at_every_horizon(lambda h: self._best_sizes(h)[:count])
        budget = FINAL_BUDGET * max(len(self.folds.horizons) / HORIZONS_PER_BUDGET, 1)
        self._try(best, THOROUGH, "more starts", self.menu.starts or starts, budget)

    def _try(
        self, designs: Iterable[Design], effort: Effort, label: str, starts: int = 1, budget: float = np.inf
    ) -> None:
        """Every design's first start comes before any second one, for as long as the budget lasts."""
        serving = [design for design in dict.fromkeys(designs) if any(map(design.serves, self.folds.horizons))]
        done = {design: len(trial.predictors) for (design, spent), trial in self.trials.items() if spent == effort}
        entries = [(design, start) for start in range(starts) for design in serving if start >= done.get(design, 0)]
        costs = [self.menu.cost(design, effort.rows) for design, _ in entries]
        if not (self.menu.sizes or self.menu.starts):  # what the user asks for is not rationed
            entries = entries[: np.searchsorted(np.cumsum(costs), budget) + 1]
        work = [partial(validated, self.folds, design, effort, self.seed, start) for design, start in entries]
        for trial in filter(None, self.driver.map(Trial | None, work, label, costs=costs)):
            earlier = self.trials.get((trial.design, effort))
            self.trials[trial.design, effort] = earlier.merged(trial) if earlier else trial

    def _errors(self, horizon: int) -> dict[Design, float]:
        errors: dict[Design, float] = {}
        for trial in self.trials.values():
            if horizon in trial.forecasts:
                error = self.folds.rmse(trial.forecasts[horizon], horizon)
                errors[trial.design] = min(error, errors.get(trial.design, np.inf))
        return errors

    def _least_error(self, horizon: int, linear: bool = False) -> float:
        errors = self._errors(horizon).items()
        return min((error for design, error in errors if not (linear and design.hidden)), default=np.inf)

    def _best(self, horizon: int, count: int, keep: Callable[[Design], bool], within: float = 0.0) -> list[Design]:
        """The best designs of a kind; with `within`, only those that near the best of all that are allowed."""
        errors = self._errors(horizon)
        least = min((error for design, error in errors.items() if self.menu.allows(design)), default=np.inf)
        ranked = sorted(filter(keep, errors), key=errors.__getitem__)
        return [design for design in ranked if not within or errors[design] <= within * least][:count]

    def _best_sizes(self, horizon: int) -> list[Design]:
        """The promising networks, each at its best size alone."""
        sizes: dict[Design, Design] = {}
        for design in self._best(horizon, len(self.trials), _has_units, PROMISING):
            sizes.setdefault(replace(design, hidden=0), design)
        return list(sizes.values())

    def _at_every_horizon(self, choose: Callable[[int], list[Design]]) -> list[Design]:
        chosen = {probe: choose(probe) for probe in self.probes}
        rankings = []
        for horizon in self.folds.horizons:
            nearest = self.probes[int(np.argmin(np.abs(np.log(np.array(self.probes) / horizon))))]
            rankings.append(
                [design if design.iterates else replace(design, lead=horizon) for design in chosen[nearest]]
            )
        return _in_turn(rankings)


def _in_turn(rankings: Iterable[list[Design]]) -> list[Design]:
    """The first of each ranking, then the second of each, and so on."""
    return [design for designs in zip_longest(*rankings) for design in designs if design]


def _has_units(design: Design) -> bool:
    return design.hidden > 0


def _suits_a_network(design: Design, lead: int) -> bool:
    return design.lead == lead and not design.hidden and design.window.n_inputs <= MOST_NETWORK_INPUTS
