"""The series, and the one way in which every tool is scored on them."""

import os
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from scipy.integrate import odeint

from benchmarks.accuracy.public import DATA_VARIABLE
from benchmarks.accuracy.scoring import TRAIN_SHARE
from hpcgcnn.forecast import generators
from hpcgcnn.measures import rmse

ORIGINS = 200


@dataclass(frozen=True)
class Case:
    values: np.ndarray
    horizons: tuple[int, ...]
    period: int | None = None  # only the peers are told
    train_points: int | None = None

    @property
    def cut(self) -> int:
        return self.train_points or int(TRAIN_SHARE * len(self.values))

    def score(self, forecast: Callable[[np.ndarray], float], horizon: int) -> float:
        """RMSE of `forecast(the values so far)` against the value `horizon` later."""
        lengths = np.unique(np.linspace(self.cut, len(self.values) - horizon, ORIGINS).astype(int))
        return rmse(np.array([forecast(self.values[:t]) - self.values[t - 1 + horizon] for t in lengths]))


def _path(name: str) -> Path:
    return Path(os.environ[DATA_VARIABLE]) / "series" / name


def laser() -> Case:
    return Case(np.load(_path("santafe_laser.npy")).ravel().astype(float), (1, 10, 25))


def sunspots() -> Case:
    return Case(np.loadtxt(_path("SN_m_tot_V2.0.csv"), delimiter=";")[:, 3], (1, 12, 36))


def co2() -> Case:
    return Case(np.loadtxt(_path("co2_mm_mlo.txt"))[:, 4], (1, 12), 12)


def mackey_glass() -> Case:
    return Case(generators.mackey_glass(5040), (10, 20, 50), train_points=2040)


def _bundled(name: str, column: str) -> np.ndarray:
    from statsmodels.api import datasets

    return getattr(datasets, name).load_pandas().data[column].interpolate().to_numpy()


def nile() -> Case:
    return Case(_bundled("nile", "volume"), (1, 5))


def weekly_co2() -> Case:
    return Case(_bundled("co2", "co2"), (1, 26))


def gdp() -> Case:
    return Case(_bundled("macrodata", "realgdp"), (1, 4))


def el_nino() -> Case:
    from statsmodels.datasets import elnino

    return Case(elnino.load_pandas().data.to_numpy()[:, 1:].ravel(), (1, 6), 12)


def orders() -> Case:
    from statsmodels.datasets import elec_equip

    return Case(elec_equip.load().data.to_numpy(float).ravel(), (1, 12), 12)


def lorenz() -> Case:
    def rate(v: np.ndarray, _time: float) -> list[float]:
        return [10 * (v[1] - v[0]), v[0] * (28 - v[2]) - v[1], v[0] * v[1] - 8 / 3 * v[2]]

    x = odeint(rate, [1, 1, 1], 0.05 * np.arange(3200))[200:, 0]
    return Case(x + np.random.default_rng(0).normal(0, 0.1, len(x)), (1, 10))


def random_walk() -> Case:
    return Case(np.random.default_rng(0).normal(size=600).cumsum(), (1, 10))


GROUPS = {
    "public": (laser, sunspots, co2),
    "thesis": (mackey_glass,),
    "others": (nile, weekly_co2, gdp, el_nino, orders, lorenz, random_walk),
}
