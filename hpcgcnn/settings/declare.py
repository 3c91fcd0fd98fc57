"""The words in which settings are declared."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Annotated, Any

from msgspec import Meta

IDENTIFY, SIMULATE, APPROXIMATE, FORECAST = "identify", "simulate", "approximate", "forecast"
FITTING = (IDENTIFY, APPROXIMATE, FORECAST)
LATTICE = (IDENTIFY, SIMULATE)
TABULAR = (APPROXIMATE, FORECAST)
EVERY_TASK = (*FITTING, SIMULATE)

HUGE = 1e300
Number = Annotated[float, Meta(ge=-HUGE, le=HUGE)]
Positive = Annotated[float, Meta(gt=0, le=HUGE)]
NonNegative = Annotated[float, Meta(ge=0, le=HUGE)]
Count = Annotated[int, Meta(ge=1, le=10**12)]
Index = Annotated[int, Meta(ge=0, le=10**12)]


@dataclass(frozen=True)
class Declaration:
    description: str
    tasks: tuple[str, ...]
    defaults: Mapping[str, Any]
    is_path: bool
    may_change: bool


def setting(
    default: Any,
    description: str,
    tasks: tuple[str, ...] = EVERY_TASK,
    *,
    defaults: Mapping[str, Any] | None = None,
    is_path: bool = False,
    may_change: bool = False,
) -> Any:
    """A field of a section, whose annotation gives its type and limits.

    `defaults` replaces `default` for a "task/method", a method or a task, in that order of precedence.
    `is_path` makes its text relative to the deck. `may_change` lets it differ when a run is resumed.
    """
    declaration = Declaration(description, tasks, defaults or {}, is_path, may_change)
    return field(default=default, metadata={"declaration": declaration})
