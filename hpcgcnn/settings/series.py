"""Settings of `forecast` alone."""

from dataclasses import dataclass
from typing import Annotated, Literal

from msgspec import Meta

from hpcgcnn.settings.declare import FORECAST, Count, Index, setting
from hpcgcnn.settings.tabular import Column

ONLY = (FORECAST,)
Steps = Annotated[int, Meta(ge=1, le=100_000)]


@dataclass(frozen=True)
class SeriesData:
    series: Column | Annotated[tuple[Column, ...], Meta(min_length=1)] | None = setting(
        None, "The column, or columns, that tell the series of a long table apart", ONLY
    )
    length: Annotated[int, Meta(ge=1, le=10**7)] | None = setting(None, "Points to generate, or to read at most", ONLY)
    skip: Index = setting(0, "Points at the start that are left out", ONLY)
    train: Count | None = setting(
        None, "Points that are fitted; the rest is only scored. By default all are, after a backtest", ONLY
    )
    timed: bool = setting(True, "Whether time stamps are read; if not, the rows are taken as evenly spaced", ONLY)


@dataclass(frozen=True)
class ForecastFit:
    horizons: Steps | Annotated[tuple[Steps, ...], Meta(min_length=1, max_length=1000)] | None = setting(
        None, "Forecast depths (F), in steps of the series; by default 1 to 12, or fewer for a short series", ONLY
    )
    base_step: Steps | Annotated[tuple[Steps, ...], Meta(min_length=1, max_length=64)] | None = setting(
        None, "Steps between the lags (B), or a list to choose from", ONLY, defaults={"paper": 1}
    )
    period: Annotated[int, Meta(ge=0, le=100_000)] | None = setting(
        None, "Steps in a season, or 0 for none; found from the data by default", ONLY
    )
    coverage: Annotated[float, Meta(gt=0, le=0.999)] = setting(
        0.9, "Share of the true values that intervals should hold", ONLY
    )
    backtest: Annotated[float, Meta(ge=0, le=0.9)] = setting(
        0.25, "Share of the series, at its end, that a fit to the rest is scored on", ONLY
    )
    patterns: Annotated[int, Meta(ge=8, le=10**12)] | None = setting(
        None, "Most patterns, from the start, that each of the paper's networks is trained on", ONLY
    )
    stopping: Literal["last", "held-out"] = setting(
        "last", "The paper's training length: all of fit.epochs, or that of least held-out error", ONLY
    )
