"""The differential equation that a user has written as `law.equation`."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

from hpcgcnn.errors import InputError
from hpcgcnn.model.boundary import Boundary
from hpcgcnn.model.law import Law, Rate
from hpcgcnn.model.stencil import FIELD_NAMES
from hpcgcnn.settings.deck import convert
from hpcgcnn.settings.declare import Number

KEY, DRIVE, COORDINATES = "law.equation", "drive", "tzyx"


@dataclass(frozen=True)
class TypedEquation:
    sides: Mapping[str, str]  # the right side for each channel
    order: int
    parameters: Mapping[str, float]
    is_driven: bool

    @classmethod
    def of(cls, texts: Mapping[str, str], parameters: Mapping[str, Any] | None) -> Self:
        """The channels are in the order written, but u, v and w are always in that order."""
        sides, orders = {}, set[int]()
        for left, right in texts.items():
            name, _, order = left.strip().rpartition("_")
            if order not in ("t", "tt") or not name.isidentifier() or name in (*COORDINATES, DRIVE):
                raise InputError(f"{KEY}: the left side {left!r} must be a channel's rate, such as u_t or u_tt")
            sides[name], orders = right, orders | {len(order)}
        if len(orders) > 1 or len(sides) < len(texts):
            raise InputError(f"{KEY} needs one equation for each channel, all in u_t or all in u_tt")
        words = {word for text in sides.values() for word in re.findall(r"[^\W\d]\w*", text)}
        numbers = {name: convert(f"law.parameters.{name}", each, Number) for name, each in (parameters or {}).items()}
        for name in (name for name in numbers if name not in words - {*sides, *COORDINATES}):
            raise InputError(f"law.parameters.{name} is not a parameter of {KEY}")
        is_driven = DRIVE in {word.partition("_")[0] for word in words - {*numbers, *sides}}
        sides = dict(sorted(sides.items())) if set(sides) <= set(FIELD_NAMES) else sides
        return cls(sides, orders.pop(), numbers, is_driven)

    def law(self, space: str) -> Law:
        """On a periodic lattice, in units of cells and steps."""
        from hpcgcnn.model.parsing import parse_terms  # SymPy is slow to import

        names, texts = [*self.sides, *[DRIVE] * self.is_driven], [" ".join(s.split()) for s in self.sides.values()]
        equations = parse_terms(KEY, texts, names, 0, space, True, self.parameters)
        rate = Rate(self.order, (1.0,) * len(space), 1.0)
        law = Law.of(equations, Boundary.periodic(len(space)), int(self.is_driven), rate)
        if any(tap.lag > (self.order if tap.channel < len(self.sides) else 1) for tap in law.stencil.taps):
            raise InputError(
                f"{KEY}: only a u_tt equation may have a derivative in time on its right, and of a channel"
            )
        return law

    @property
    def dimensions(self) -> int:
        """The fewest that have the axes which it names."""
        taps = self.law(COORDINATES[1:]).stencil.taps
        axes = [axis for tap in taps for axis in range(-3, 0) if tap.offset[axis] or tap.channel == axis]
        return -min(axes, default=0)
