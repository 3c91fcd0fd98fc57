"""Settings of tables and of gradient descent, which `approximate` and `forecast` share."""

from dataclasses import dataclass
from typing import Annotated, Literal

from msgspec import Meta

from hpcgcnn.settings.declare import APPROXIMATE, TABULAR, Index, NonNegative, Positive, setting

Column = Index | str
Size = Annotated[int, Meta(ge=0, le=10_000)]
Momentum = Annotated[float, Meta(ge=0, lt=1)]
Several = Meta(min_length=1, max_length=1000)
PerGroup = Meta(min_length=3, max_length=3)  # msgspec crashes on a fixed tuple in a union with a limited number
GROUPS = "one number, or one each for the input-hidden, hidden-output and input-output links"


@dataclass(frozen=True)
class TableData:
    test: str | None = setting(
        None, "Data that is never fitted, but scored; it picks the best trajectory", TABULAR, is_path=True
    )
    column: Column | tuple[Column, ...] | None = setting(None, "The column to predict, by name or from 0", TABULAR)
    inputs: Column | tuple[Column, ...] | None = setting(None, "The columns to predict it from", TABULAR)
    decimal: Literal[".", ","] | None = setting(None, "The decimal mark, where the file leaves it in doubt")
    day_first: bool | None = setting(None, "Whether 01/02/2024 is in February, where the file leaves doubt", TABULAR)
    header: bool | None = setting(None, "Whether a first row of numbers names the columns; judged by default")
    spacing: Positive | None = setting(None, "Distance between a built-in surface's training points", (APPROXIMATE,))


@dataclass(frozen=True)
class DescentFit:
    trajectories: Annotated[int, Meta(ge=1, le=100_000)] | None = setting(
        None, "Networks trained from different starts, for each size", TABULAR, defaults={"paper": 8}
    )
    hidden: Size | Annotated[tuple[Size, ...], Several] | None = setting(
        None, "Hidden units, or a list of sizes to try", TABULAR, defaults={"forecast/paper": 12, "paper": 10}
    )
    epochs: Annotated[int, Meta(ge=1, le=10**9)] | None = setting(
        None, "Most passes over the patterns", TABULAR, defaults={"forecast/paper": 5000, "paper": 5400}
    )
    learning_rate: NonNegative | Annotated[tuple[NonNegative, ...], PerGroup] | None = setting(
        None, f"Of gradient descent: {GROUPS}", TABULAR, defaults={"forecast/paper": 0.0007, "paper": 0.007}
    )
    momentum: Momentum | Annotated[tuple[Momentum, ...], PerGroup] | None = setting(
        None, f"Of gradient descent: {GROUPS}", TABULAR, defaults={"forecast/paper": 0.0007, "paper": 0.007}
    )
    target_rmse: NonNegative = setting(
        0.0, "A trajectory stops at this training error (Eps)", TABULAR, defaults={"paper": 0.001}
    )
    direct_links: bool = setting(True, "Whether inputs also link straight to the output", TABULAR)
    initial_weights: str | None = setting(
        None, "An earlier result to start from or update, or a table of starting weights", TABULAR, is_path=True
    )
    start_from: Literal["starts", "ends"] = setting(
        "starts", "Of an earlier result, where its trajectories began or where they ended", (APPROXIMATE,)
    )
    input_scales: Positive | Annotated[tuple[Positive, ...], Several] = setting(
        1.0, "What the inputs are multiplied by; a list gives each factor its trajectories", (APPROXIMATE,)
    )
    repeats: Annotated[int, Meta(ge=1, le=10_000)] = setting(
        1, "Times that each start is traced, each with new pattern orders", (APPROXIMATE,)
    )
