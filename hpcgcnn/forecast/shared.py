"""Networks that are trained across all the series of a collection, on what each one's own forecasts get wrong."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Self

import numpy as np

from hpcgcnn.forecast.policy import POLICY
from hpcgcnn.forecast.record import Normalisation, Record
from hpcgcnn.io.results import network_from_tree, network_tree
from hpcgcnn.io.trees import Tree
from hpcgcnn.model.network import Network
from hpcgcnn.optimize.adam import BATCH, least_absolute_errors
from hpcgcnn.optimize.scaling import Scaling
from hpcgcnn.running.driver import Driver
from hpcgcnn.streams import stream

LEAST_SPREAD = 1e-3  # of the series' range
LARGEST_INPUT = 10.0
SIZES = 3
SHARES = np.arange(21) / 20


@dataclass(frozen=True, eq=False)
class Situations:
    """How a series stands at some origins, in terms that series of any size have in common."""

    forecasts: np.ndarray  # its own, (origins, horizons), in the data's units
    shapes: np.ndarray  # its latest values, its latest errors and its own forecasts, over `spreads`
    levels: np.ndarray
    spreads: np.ndarray
    steps: np.ndarray  # the unit of a correction: a series that is well forecast already is hardly moved

    @classmethod
    def of(
        cls,
        scaled: Record,
        origins: np.ndarray,
        lags: int,
        own: Callable[[np.ndarray], np.ndarray],
        horizon: int,
        error: float,
        units: Normalisation,
    ) -> Self:
        """`own` makes scaled forecasts from any origins. `horizon` is its first, and `error` a large one of its own."""
        earlier = origins[:, None] - np.arange(lags) - horizon
        known = earlier > scaled.start_of(origins)[:, None]
        rows = np.union1d(origins, earlier[known])
        table, windows = own(rows), scaled.windows(origins, np.arange(lags), np.zeros(lags, int))
        forecasts, errors = table[rows.searchsorted(origins)], (windows - table[rows.searchsorted(earlier), 0]) * known
        levels = forecasts.mean(1, keepdims=True)
        spreads = np.abs(windows - levels).mean(1, keepdims=True) + LEAST_SPREAD
        shapes = np.clip(np.c_[windows - levels, errors, forecasts - levels] / spreads, -LARGEST_INPUT, LARGEST_INPUT)
        sizes = spreads * units.scale[0], np.minimum(spreads, error) * units.scale[0]
        return cls(units.restored(forecasts), shapes, units.restored(levels), *sizes)

    def inputs(self, typical_spread: float) -> np.ndarray:
        """The last SIZES of them say how large the series is, and how much it varies for its size."""
        variation = self.spreads / (np.abs(self.levels) + self.spreads)
        sizes = np.arcsinh(self.levels / typical_spread), np.log(self.spreads / typical_spread), variation
        return np.hstack([self.shapes, *sizes])


@dataclass(frozen=True, eq=False)
class SharedPatterns:
    """What one series has to teach."""

    situations: Situations
    truth: np.ndarray  # (origins, horizons); NaN where it is not known
    ages: np.ndarray  # of each origin: its row, as a share of the series
    target_ages: np.ndarray  # and of each true value

    @classmethod
    def of(cls, situations: Situations, record: Record, origins: np.ndarray, horizons: tuple[int, ...]) -> Self:
        truth = np.column_stack([record.truth(origins, horizon) for horizon in horizons])
        situations = replace(situations, shapes=situations.shapes.astype(np.float32))
        return cls(situations, truth, origins / (len(record) - 1), (origins[:, None] + horizons) / (len(record) - 1))


@dataclass(frozen=True, eq=False)
class SharedNetworks:
    network: Network  # their mean: from a situation to a correction at each horizon
    share: float  # of that correction which is applied
    lags: int
    typical_spread: float

    def corrected(self, situations: Situations) -> np.ndarray:
        corrections = self.network(situations.inputs(self.typical_spread))
        return situations.forecasts + self.share * situations.steps * corrections

    def tree(self) -> Tree:
        return {
            **network_tree(self.network),
            **{name: value for name, value in vars(self).items() if name != "network"},
        }

    @classmethod
    def from_tree(cls, tree: Tree) -> Self:
        return cls(network_from_tree(tree), tree["share"], tree["lags"], tree["typical_spread"])


def shared_networks(patterns: Sequence[SharedPatterns], lags: int, seed: int, driver: Driver) -> SharedNetworks | None:
    """Half of them leave out the end of every series, and their errors there set the share. None if that is 0."""
    if sum(len(each.ages) for each in patterns) < POLICY.fewest_shared_patterns or len(patterns) < POLICY.fewest_series:
        return None
    typical = float(np.median([np.median(each.situations.spreads) for each in patterns]))
    x = np.concatenate([each.situations.inputs(typical) for each in patterns])
    sizes = Scaling.to_unit_variance(x[:, -SIZES:])
    rest = np.zeros(x.shape[1] - SIZES)
    scaling = Scaling(np.r_[rest, sizes.centre], np.r_[rest + 1, sizes.spread])
    x = scaling(x).astype(np.float32)
    y = np.concatenate([(each.truth - each.situations.forecasts) / each.situations.steps for each in patterns])
    ages, target_ages = (np.concatenate([vars(each)[name] for each in patterns]) for name in ("ages", "target_ages"))
    # Each series counts alike, and its latest rows most.
    weights = np.concatenate([each.situations.steps / each.situations.steps.sum() for each in patterns])
    weights, y = weights * ages[:, None] ** 2 * np.isfinite(y), np.nan_to_num(y)
    steps = int(np.clip(POLICY.shared_epochs * len(x) // BATCH, *POLICY.shared_steps))
    train = partial(least_absolute_errors, x, y, units=POLICY.shared_units, steps=steps, decay=POLICY.shared_decay)
    work = [
        partial(train, weights=used, random=stream(seed, "shared networks", start))
        for used in (weights * (target_ages <= POLICY.shared_training), weights)
        for start in range(POLICY.shared_starts)
    ]
    networks = driver.map(Network, work, "networks across the series")
    early, final = _mean(networks[: POLICY.shared_starts]), _mean(networks[POLICY.shared_starts :])
    late = ages >= POLICY.shared_training
    corrections = early(x[late])
    losses = np.array([np.sum(weights[late] * np.abs(share * corrections - y[late])) for share in SHARES])
    doubts = POLICY.shared_share_price * (SHARES - POLICY.usual_shared_share) ** 2
    share = float(SHARES[np.argmin(losses + losses[0] * doubts)])
    final = final.after(np.diag(1 / scaling.spread), -scaling.centre / scaling.spread)
    return SharedNetworks(final, share, lags, typical) if share else None


def _mean(networks: Sequence[Network]) -> Network:
    return sum(networks[1:], networks[0]).then(np.eye(networks[0].n_outputs) / len(networks))
