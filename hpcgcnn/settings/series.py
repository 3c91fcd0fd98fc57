"""Settings of `forecast` alone."""

from dataclasses import dataclass


@dataclass(frozen=True)
class SeriesData:
    pass


@dataclass(frozen=True)
class ForecastFit:
    pass
