"""A model's forecasts from past origins, beside what followed and beside the baselines."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from hpcgcnn.errors import InputError
from hpcgcnn.forecast.model import ForecastModel
from hpcgcnn.forecast.record import Record, evenly_thinned
from hpcgcnn.measures import rmse

MOST_ORIGINS, FEWEST_ORIGINS = 20_000, 500
MOST_STEPS = 1_000_000  # of iterated forecasts, over all origins
BASELINES = ("last_value", "seasonal", "linear")


@dataclass(frozen=True, eq=False)
class Backtest:
    """Each table is (origins, horizons), in the data's units. `truth` is NaN where it is not known."""

    origins: np.ndarray
    horizons: np.ndarray
    truth: np.ndarray
    forecast: np.ndarray
    lower: np.ndarray
    upper: np.ndarray
    last_value: np.ndarray
    seasonal: np.ndarray | None  # the latest value at the same point of a season, if the series has one
    linear: np.ndarray

    @classmethod
    def of(cls, model: ForecastModel, record: Record, seen: int, coverage: float) -> Self:
        """From each observed origin, starting with the last of the first `seen` rows."""
        horizons, first = np.array(model.horizons), max(seen, model.reach) - 1
        origins = first + np.flatnonzero(~np.isnan(record.target[first : len(record) - horizons[0]]))
        if not len(origins):
            needed = first + 1 + horizons[0]
            raise InputError(f"scoring needs at least {needed} points, and the series has {len(record)}")
        origins = evenly_thinned(origins, int(np.clip(MOST_STEPS // horizons[-1], FEWEST_ORIGINS, MOST_ORIGINS)))
        forecast, own = model.forecast(record, origins), np.zeros_like(horizons)
        last_value, seasonal, linear = np.empty((3, *forecast.shape))
        for view, part in model.usual.views(record, origins):
            scaled, rows = model.units.scaled(view), origins[part]
            last_value[part] = view.windows(rows, own, own)
            seasonal[part] = scaled.windows(rows, -horizons % max(model.period, 1), own)
            linear[part] = np.hstack([each.forecast(scaled, rows, [each.lead]) for each in model.linear])
        cleaned = model.usual.cleaned(record)
        return cls(
            origins,
            horizons,
            np.column_stack([cleaned.truth(origins, horizon) for horizon in horizons]),
            forecast,
            *model.interval(forecast, coverage),
            last_value,
            model.units.restored(seasonal) if model.period else None,
            model.units.restored(linear),
        )

    def table(self) -> list[dict[str, Any]]:
        """For each horizon: our RMSE and each baseline's, and the share of true values inside the intervals."""
        rows = []
        for column, horizon in enumerate(self.horizons.tolist()):
            known = ~np.isnan(self.truth[:, column])
            row: dict[str, Any] = {"horizon": horizon, "origins": int(known.sum())}
            if known.any():
                truth = self.truth[known, column]
                for name, forecasts in {"rmse": self.forecast, **{n: getattr(self, n) for n in BASELINES}}.items():
                    if forecasts is not None:
                        row[name] = rmse(forecasts[known, column] - truth)
                inside = (self.lower[known, column] <= truth) & (truth <= self.upper[known, column])
                row["coverage"] = float(inside.mean())
            rows.append(row)
        return rows
