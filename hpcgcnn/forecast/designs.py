"""What a candidate forecaster sees of the past, and in what form."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np


@dataclass(frozen=True)
class Window:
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
    def smoothed(cls, count: int, means: int) -> Self:
        return cls(f"{count} lags as {means} means", tuple(range(count)), (0,) * count, means)

    @classmethod
    def of(cls, name: str, inputs: Iterable[tuple[int, int]]) -> Self:
        """From (lag, column) pairs. The value at the origin is always the first input."""
        ordered = sorted({(0, 0), *inputs}, key=lambda pair: pair[::-1])
        lags, columns = zip(*ordered, strict=True)
        return cls(name, lags, columns)

    def with_other_columns(self, count: int, n_columns: int) -> "Window":
        others = [(lag, column) for column in range(1, n_columns) for lag in range(count)]
        return Window.of(
            f"{self.name} and {count} of each input", [*zip(self.lags, self.columns, strict=True), *others]
        )

    @property
    def reach(self) -> int:
        return max(self.lags) + 1

    @property
    def n_inputs(self) -> int:
        return self.means or len(self.lags)


@dataclass(frozen=True)
class Orders:
    """Of a seasonal ARIMA filter: (ar, differences, 1)(0, 1, 1) with a period, or without the seasonal part."""

    ar: int
    differences: int
    period: int = 0


@dataclass(frozen=True)
class Design:
    """A candidate. Its direct links are fitted by ridge regression or, given `orders`, as an ARIMA filter."""

    window: Window
    lead: int = 1
    hidden: int = 0
    relative: bool = False  # it maps changes to a change, and so follows a trend out of the training range
    bend: float = 0.0
    constant: bool = True  # without one, a relative linear term takes its drift from the window alone
    orders: Orders | None = None

    @property
    def iterates(self) -> bool:
        return self.lead == 1 and not any(self.window.columns)

    @property
    def settings(self) -> dict[str, int]:
        return {"horizon": self.lead, "base_step": self.window.base_step, "hidden": self.hidden}

    @property
    def label(self) -> str:
        if self.orders:
            ar, differences, period = self.orders.ar, self.orders.differences, self.orders.period
            parts = [f"ARIMA({ar},{differences},1)" + f"(0,1,1)[{period}]" * bool(period)]
            parts += ["constant"] * self.constant
        else:
            parts = [f"{self.hidden} units" if self.hidden else "linear", self.window.name]
            parts += ["changes"] * self.relative + ["drift"] * (self.relative and self.constant and not self.hidden)
            parts.append("stepwise" if self.iterates else "direct")
        return "; ".join(parts + [f"bend {self.bend:g}"] * bool(self.bend))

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
