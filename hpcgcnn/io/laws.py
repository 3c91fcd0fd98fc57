"""A fitted law with what is known of its data, as it is stored under /model."""

from dataclasses import dataclass, field, replace
from typing import Any, Self

import h5py
import numpy as np

from hpcgcnn.io.labels import Units
from hpcgcnn.io.migration import equations_of_format_1, with_directions
from hpcgcnn.io.results import model_group
from hpcgcnn.io.trees import Tree, read_tree
from hpcgcnn.model.boundary import KINDS, Boundary
from hpcgcnn.model.law import (
    MOST_FACTORS,
    Equation,
    Factor,
    Function,
    Law,
    Operator,
    Rate,
    Term,
    Unit,
    factors_in,
    operator_of,
)
from hpcgcnn.model.stencil import Stencil, T, Tap
from hpcgcnn.settings.sections import Lattice

KIND = "lattice"
NOT_OF_THE_LAW = ("restart", "diagnostics")  # groups of a simulation's result, which may be huge
LINEAR = "linear"  # the function of a factor that is an operator alone
NO_FACTOR = -1
RANGE_MARGIN = 0.1  # a state may pass the fitted range by this share of it before that is worth saying


@dataclass(frozen=True, eq=False)
class LatticeModel:
    law: Law
    linear: Law  # the baseline: the least-squares linear stencil
    axes: str  # of the film, such as "tcyx"; its letters from "zyx" name the axes of the stencil's offsets, in order
    channel_names: tuple[str, ...]  # of the field and then of the drive
    low: np.ndarray  # (channel,): the range that the law was fitted on
    high: np.ndarray
    dx: tuple[float, ...] | None = None
    dt: float | None = None
    units: Units = field(default_factory=Units)

    def overridden(self, settings: Lattice) -> Self:
        """The model under the boundary that the user has set, if any."""
        boundary = self.law.boundary.overridden(settings)
        return replace(self, law=self.law.under(boundary), linear=self.linear.under(boundary))

    def range_warning(self, low: np.ndarray, high: np.ndarray, every: int = 1) -> str | None:
        """Says when states, whose extremes are (frame, channel), first leave the range that the law was fitted on."""
        margin = RANGE_MARGIN * (self.high - self.low) + 1e-6 * np.abs(self.high)
        for frame, c in np.argwhere((low < self.low - margin) | (high > self.high + margin)):
            return (
                f"at step {frame * every}, {self.channel_names[c]} spans {low[frame, c]:.4g} to "
                f"{high[frame, c]:.4g}, outside the range that the law was fitted on "
                f"({self.low[c]:.4g} to {self.high[c]:.4g})"
            )
        return None

    def tree(self) -> Tree:
        return {
            "kind": KIND,
            **law_tree(self.law),
            "linear": law_tree(self.linear),
            "axes": self.axes,
            "channel_names": np.array(self.channel_names),
            "low": self.low,
            "high": self.high,
            "dx": None if self.dx is None else np.array(self.dx),
            "dt": self.dt,
            **self.units.tree(),
        }

    @classmethod
    def from_tree(cls, tree: Tree) -> Self:
        dx = _numbers(tree.get("dx"))
        laws, names = (law_from_tree(tree), law_from_tree(tree["linear"])), tuple(tree["channel_names"].tolist())
        return cls(*laws, tree["axes"], names, tree["low"], tree["high"], dx, tree.get("dt"), Units.from_tree(tree))

    @classmethod
    def stored_in(cls, file: h5py.File) -> Self:
        return cls.from_tree(with_directions(read_tree(model_group(file, KIND)), file))


def _numbers(array: np.ndarray | None) -> Any:
    return None if array is None else tuple(array.tolist())


def law_tree(law: Law) -> Tree:
    """Terms name their factors by number: the taps come first, and then the rows of `factors`."""
    taps = law.stencil.taps
    numbers: dict[Factor, int] = {Operator.sum_of(tap): number for number, tap in enumerate(taps)}
    factors = [factor for factor in factors_in(law.terms) if factor not in numbers]
    weights = np.zeros((len(factors), len(taps)))
    for row, operator in zip(weights, map(operator_of, factors), strict=True):
        row[[numbers[Operator.sum_of(tap)] for tap in operator.taps]] = operator.weights
    numbers |= {factor: len(taps) + row for row, factor in enumerate(factors)}
    sums = [*law.equations, *(factor.nonlinear if isinstance(factor, Unit) else () for factor in factors)]
    terms = [term for each in sums for term in each]
    products = np.full((len(terms), max([1, *(len(term.factors) for term in terms)])), NO_FACTOR)
    for row, term in zip(products, terms, strict=True):
        row[: len(term.factors)] = [numbers[factor] for factor in term.factors]
    return {
        "taps": law.stencil.array,
        "factors": {
            "functions": np.array([f.function.label if isinstance(f, Unit) else LINEAR for f in factors], str),
            "weights": weights,
            "shifts": np.array([operator_of(factor).shift for factor in factors]),
        },
        "terms": {
            "sums": np.repeat(np.arange(len(sums)), list(map(len, sums))),
            "coefficients": np.array([term.coefficient for term in terms]),
            "factors": products,
            "ties": np.array([term.tie for term in terms], int),
        },
        "channels": law.stencil.channels,
        "drive_channels": law.stencil.drive_channels,
        "boundary": np.array(law.boundary.kinds),
        "fixed_value": float(law.boundary.fixed_value),
        "levels": None if law.levels is None else np.array(law.levels, float),
        "floors": np.array(law.floors) if law.floors else None,
        "assimilates": law.assimilates,
        "starter": law.starter and law_tree(law.starter),
        "rate": law.rate and vars(law.rate) | {"dx": np.array(law.rate.dx, float)},
    }


def _equations(tree: Tree, taps: tuple[Tap, ...]) -> tuple[Equation, ...]:
    channels, stored, terms = tree["channels"], tree["factors"], tree["terms"]
    factors: list[Factor] = [Operator.sum_of(tap) for tap in taps]
    numbers = (stored["weights"], stored["shifts"], terms["coefficients"])
    if not all(np.isfinite(each).all() for each in numbers) or terms["factors"].shape[1] > MOST_FACTORS:
        raise ValueError(f"the model's numbers must be finite, and its terms of at most {MOST_FACTORS} factors")

    def terms_of(target: int) -> Equation:
        rows = (terms[name][terms["sums"] == target].tolist() for name in ("coefficients", "factors", "ties"))
        return tuple(
            Term(coefficient, tuple(factors[k] for k in product if k != NO_FACTOR), tie)
            for coefficient, product, tie in zip(*rows, strict=True)
        )

    for row, (name, weights, shift) in enumerate(zip(stored["functions"], *numbers[:2], strict=True)):
        operator = Operator.weighted(taps, weights, shift)
        factors.append(operator if name == LINEAR else Unit(Function[name.upper()], operator, terms_of(channels + row)))
    return tuple(map(terms_of, range(channels)))


def law_from_tree(tree: Tree) -> Law:
    """The stored law. It is checked here, because kernels trust it."""
    boundary = Boundary(tuple(tree["boundary"].tolist()), tree["fixed_value"])
    taps = tuple(Tap(lag, channel, tuple(offset)) for lag, channel, *offset in tree["taps"].astype(int).tolist())
    equations = _equations(tree, taps) if "terms" in tree else equations_of_format_1(tree, taps)
    stencil = Stencil(taps, len(equations), tree["drive_channels"])
    width = stencil.channels + max(stencil.drive_channels, 0)
    rate = _rate(tree["rate"], stencil) if tree.get("rate") else None
    channels = {*range(width), *((T, *range(-stencil.dimensions, 0)) if rate else ())}
    if not equations or not all(tap.lag > 0 and tap.channel in channels for tap in taps):
        raise ValueError("the model's taps do not match its channels")
    if not set(boundary.kinds) <= set(KINDS) or not 1 <= len(boundary.kinds) == stencil.dimensions <= 3:
        raise ValueError("the model's boundary does not match its taps")
    starter = law_from_tree(tree["starter"]) if tree.get("starter") else None
    if starter and (starter.stencil.lags, *_lattice_of(starter.stencil)) != (1, *_lattice_of(stencil)):
        raise ValueError("the model's starter does not match it")
    if len(floors := _numbers(tree.get("floors")) or ()) not in (0, stencil.channels):
        raise ValueError("the model's floors do not match its channels")
    law = Law(stencil, equations, boundary, _numbers(tree.get("levels")), starter, bool(tree.get("assimilates")), rate)
    if not rate and not all(unit.function.is_local for unit in law.units):
        raise ValueError("the model is a map, but has a function of the whole lattice")
    return replace(law, floors=floors)


def _rate(tree: Tree, stencil: Stencil) -> Rate:
    rate = Rate(int(tree["order"]), _numbers(tree["dx"]), float(tree["dt"]), float(tree["tolerance"]))
    if not stencil.lags == rate.order <= 2 or len(rate.dx) != stencil.dimensions or stencil.array[:, 2:].min() < 0:
        raise ValueError("the model's rate does not match its taps")
    if not all(0 < number < np.inf for number in (*rate.dx, rate.dt, rate.tolerance)):
        raise ValueError("the model's steps and tolerance must be positive")
    return rate


def _lattice_of(stencil: Stencil) -> tuple[int, ...]:
    return stencil.dimensions, stencil.channels, stencil.drive_channels
