"""The laws that a deck states: built-in ones, each a dataclass of its `law.parameters`, and `law.terms`."""

import dataclasses
import typing
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Annotated, Any, ClassVar

import numpy as np
from msgspec import Meta

from hpcgcnn.errors import InputError
from hpcgcnn.model.boundary import Boundary
from hpcgcnn.model.law import Equation, Function, Law, Operator, Term, Unit, equation_of
from hpcgcnn.model.network import Activation, Network
from hpcgcnn.model.stencil import Stencil, Tap, ring
from hpcgcnn.settings.deck import convert, suggestion
from hpcgcnn.settings.declare import Number
from hpcgcnn.settings.sections import MAX_RADIUS, CellReference, PolynomialTerm

Template = Annotated[tuple[Any, ...], Meta(min_length=1)]
Groups = list[tuple[float, list[tuple[Operator, ...]]]]


def _powers(taps: Sequence[Tap], exponent: int) -> list[tuple[Operator, ...]]:
    return [(Operator.sum_of(tap),) * exponent for tap in taps]


class BuiltIn(ABC):
    channels: ClassVar[tuple[str, ...]] = ("u",)

    @property
    def dimensions(self) -> int | None:
        """The lattice's, if the law is for one kind only."""
        return None

    @abstractmethod
    def law(self, dimensions: int) -> Law:
        """The law on a periodic lattice."""


@dataclass(frozen=True)
class WeiBillings(BuiltIn):
    """Eq. 27: the logistic map 1 - a x^2 of the cell, of its four neighbours, and of the mean of its four corners."""

    a: Number = 1.6
    c1: Number = 0.28
    c2: Number = 0.12

    @property
    def dimensions(self) -> int:
        return 2

    def law(self, dimensions: int) -> Law:
        corners = Operator.sum_of(*ring(2, 2))
        groups: Groups = [
            (1.0, [()]),
            (-self.a * (1 - self.c1 - self.c2), _powers(ring(2, 0), 2)),
            (-self.a * self.c1 / 4, _powers(ring(2, 1), 2)),
            (-self.a * self.c2 / 16, [(corners, corners)]),
        ]
        return Law.of([equation_of(groups)], Boundary.periodic(2))


@dataclass(frozen=True)
class Kaneko(BuiltIn):
    """(1 - epsilon) f(cell) + epsilon mean f(nearest neighbours), with f(x) = 1 - a x^2."""

    a: Number = 1.8
    epsilon: Number = 0.3

    def law(self, dimensions: int) -> Law:
        groups: Groups = [
            (1.0, [()]),
            (-self.a * (1 - self.epsilon), _powers(ring(dimensions, 0), 2)),
            (-self.a * self.epsilon / (2 * dimensions), _powers(ring(dimensions, 1), 2)),
        ]
        return Law.of([equation_of(groups)], Boundary.periodic(dimensions))


@dataclass(frozen=True)
class MillerHuse(BuiltIn):
    """f(cell) + g sum (f(neighbour) - f(cell)), with f(x) = 3x folded back into [-1, 1]."""

    g: Number | None = None  # 0.4 / dimensions: near the ordering transition in 2-D, and bounded in 3-D too

    def law(self, dimensions: int) -> Law:
        g = 0.4 / dimensions if self.g is None else self.g
        own, nearest = (
            [(Unit(Function.FOLD, Operator((tap,), (3.0,))),) for tap in ring(dimensions, k)] for k in (0, 1)
        )
        return Law.of([equation_of([(1 - 2 * dimensions * g, own), (g, nearest)])], Boundary.periodic(dimensions))


@dataclass(frozen=True)
class ChuaYang(BuiltIn):
    """Eqs. 2-5: y = g(threshold + A y + B u). A template is centred on the cell, and laid over the lattice as written.

    With `lags` above 1, A and B are lists of one template for each lag, newest first.
    """

    A: Template = ((0.0, 1.0, 0.0), (1.0, 2.0, 1.0), (0.0, 1.0, 0.0))
    B: Template | None = None
    threshold: Number = -3.0
    lags: Annotated[int, Meta(ge=1, le=64)] = 1

    def _template(self, name: str) -> np.ndarray:
        try:
            template = np.array(getattr(self, name), float)
        except (TypeError, ValueError):
            raise InputError(f"law.parameters.{name} must hold numbers, in rows of equal length") from None
        template = template if self.lags > 1 else template[None]
        sides = template.shape[1:]
        if len(template) != self.lags or not 1 <= len(sides) <= 3 or not np.isfinite(template).all():
            raise InputError(f"law.parameters.{name} must be a 1-, 2- or 3-D template of finite numbers for each lag")
        if any(side % 2 == 0 or side > 2 * MAX_RADIUS + 1 for side in sides):
            raise InputError(
                f"law.parameters.{name} has sides {sides}: each must be odd, and {2 * MAX_RADIUS + 1} at most"
            )
        return template

    @property
    def dimensions(self) -> int:
        return self._template("A").ndim - 1

    def law(self, dimensions: int) -> Law:
        templates = [self._template(name) for name in ("A", "B") if getattr(self, name) is not None]
        if templates[-1].ndim != templates[0].ndim:
            raise InputError("law.parameters.A and law.parameters.B must have the same number of axes")
        taps = [
            Tap(lag + 1, channel, tuple(i - side // 2 for i, side in zip(cell, template.shape[1:], strict=True)))
            for channel, template in enumerate(templates)
            for lag, *cell in np.ndindex(template.shape)
        ]
        weights = np.concatenate([template.ravel() for template in templates])
        network = Network.of_units(Activation.SATURATING, self.threshold, weights, 1.0)
        return Law.of_network(Stencil(tuple(taps), 1, len(templates) - 1), network, Boundary.periodic(dimensions))


@dataclass(frozen=True)
class FitzHughNagumo(BuiltIn):
    """Euler steps of u' = du lap(u) + u - u^3 - v + k and v' = dv lap(v) + epsilon (u - gamma v), on cells 1 apart."""

    channels: ClassVar[tuple[str, ...]] = ("u", "v")
    du: Number = 0.2
    dv: Number = 3.0
    epsilon: Number = 1.5
    gamma: Number = 0.8
    k: Number = 0.0
    dt: Number = 0.04

    def law(self, dimensions: int) -> Law:
        u, v, dt = ring(dimensions, 0, channel=0), ring(dimensions, 0, channel=1), self.dt

        def diffusing(channel: int, rate: float, growth: float, *more: tuple[float, Sequence[Any]]) -> Equation:
            own, nearest = (_powers(ring(dimensions, steps, channel), 1) for steps in (0, 1))
            return equation_of([(1 + dt * (growth - 2 * dimensions * rate), own), (dt * rate, nearest), *more])

        activator = diffusing(0, self.du, 1.0, (dt * self.k, [()]), (-dt, _powers(v, 1)), (-dt, _powers(u, 3)))
        inhibitor = diffusing(1, self.dv, -self.epsilon * self.gamma, (dt * self.epsilon, _powers(u, 1)))
        return Law.of([activator, inhibitor], Boundary.periodic(dimensions))


BUILT_IN: dict[str, Any] = {
    "wei-billings": WeiBillings,
    "kaneko": Kaneko,
    "miller-huse": MillerHuse,
    "chua-yang": ChuaYang,
    "fitzhugh-nagumo": FitzHughNagumo,
}


def built_in(name: str, parameters: Mapping[str, Any] | None, key: str = "law.name") -> BuiltIn:
    kind = BUILT_IN.get(name.lower().replace("_", "-"))
    if kind is None:
        raise InputError(f"{key} = {name!r}: the built-in laws are {', '.join(BUILT_IN)}{suggestion(name, BUILT_IN)}")
    kinds = typing.get_type_hints(kind, include_extras=True)
    known = [field.name for field in dataclasses.fields(kind)]
    for parameter in set(parameters or ()) - set(known):
        raise InputError(f"unknown setting law.parameters.{parameter}: {name} has {', '.join(known)}")
    return kind(**{p: convert(f"law.parameters.{p}", value, kinds[p]) for p, value in (parameters or {}).items()})


def _cells(term: PolynomialTerm) -> list[Tap]:
    cells = [cell if isinstance(cell, CellReference) else CellReference(cell) for cell in term.cells]
    return sorted(Tap(cell.lag, cell.channel, cell.offset) for cell in cells)


def typed_law(terms: Sequence[PolynomialTerm]) -> Law:
    """The law of `law.terms`, on a periodic lattice."""
    taps = [tap for term in terms for tap in _cells(term)]
    dimensions = sorted({len(tap.offset) for tap in taps})
    if len(dimensions) != 1:
        found = f"offsets of {' and of '.join(map(str, dimensions))} numbers" if taps else "no cell"
        raise InputError(f"law.terms has {found}: each offset needs one number for each axis of the lattice")
    written = {term.channel for term in terms}
    if idle := set(range(max(written | {tap.channel for tap in taps}) + 1)) - written:
        raise InputError(f"law.terms has no term for channel {min(idle)}")
    equations: list[list[Term]] = [[] for _ in written]
    for tie, term in enumerate(terms):
        equations[term.channel].append(Term(term.coefficient, tuple(map(Operator.sum_of, _cells(term))), tie))
    return Law.of(list(map(tuple, equations)), Boundary.periodic(dimensions[0]))
