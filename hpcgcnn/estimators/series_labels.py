"""A forecast with the labels that follow those of a pandas or xarray series."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from hpcgcnn.estimators.labels import as_pandas
from hpcgcnn.forecast.memory import dates_of
from hpcgcnn.forecast.reading import Series
from hpcgcnn.forecast.timeline import MONTHS, PLAIN, TIME_OF_WEEK, Timeline
from hpcgcnn.io.dates import in_months
from hpcgcnn.io.objects import is_dataset, is_pandas, is_xarray

RECENT = 12  # labels that show how they go on


@dataclass(frozen=True, eq=False)
class Calendar:
    """The last labels of a series that had `rows` rows then."""

    labels: Any  # a pandas Index
    rows: int
    dimension: str | None  # xarray's, if the series was one of its

    @classmethod
    def of(cls, given: Any, series: Series) -> Self | None:
        """None if what the user has `given` bears no labels."""
        given = given[-1] if isinstance(given, list | tuple) and given else given
        if not is_pandas(given) and not is_xarray(given):
            return None
        table = time_first(given)
        labels = _labels(as_pandas(table), series)
        dimension = str(next(iter(table.dims))) if is_xarray(given) else None
        return cls((labels.sort_values() if series.timeline else labels)[-RECENT:], len(series.record), dimension)

    def labelled(self, values: np.ndarray, series: Series, horizons: np.ndarray) -> Any:
        """Forecasts from the end of the series, which may have grown since."""
        import pandas as pd

        labels, quantity = self.following(series, horizons), series.quantities[0]
        name = quantity.name if isinstance(series.columns[0], str) else None
        if self.dimension is None:
            return pd.Series(values, labels.rename(self.labels.name), name=name)
        import xarray as xr

        coordinates = {self.dimension: labels.rename(None), "horizon": (self.dimension, horizons)}
        attributes = {"units": quantity.units} if quantity.units else {}
        return xr.DataArray(values, coordinates, [self.dimension], name, attributes)

    def following(self, series: Series, horizons: np.ndarray) -> Any:
        import pandas as pd

        rows, labels = len(series.record) - 1 + horizons, self.labels
        if series.timeline and isinstance(labels, pd.DatetimeIndex | pd.PeriodIndex):
            return self._dates(pd.DatetimeIndex(series.timeline.stamps(rows)), series.timeline)
        if series.timeline:
            times = series.timeline.stamps(rows)
            return pd.Index(times.round().astype(labels.dtype) if labels.dtype.kind in "iu" else times)
        if len(labels) > 1 and (labels.dtype.kind in "iufmM" or hasattr(labels, "calendar")):
            step = (labels[-1] - labels[0]) / (len(labels) - 1)
            if all(abs(gap - step) < step / 1000 for gap in labels[1:] - labels[:-1]):
                step = round(step) if labels.dtype.kind in "iu" else step
                return pd.Index([labels[-1] + step * int(row - self.rows + 1) for row in rows])
        return pd.Index(rows)

    def _dates(self, stamps: Any, timeline: Timeline) -> Any:
        """The timeline's stamps, on the day of the month, at the hour and in the zone that the labels have."""
        import pandas as pd

        if isinstance(self.labels, pd.PeriodIndex):
            return stamps.to_period(self.labels.freq)
        zone, local = self.labels.tz, self.labels.tz_localize(None)
        last = local[-1]
        if timeline.unit == MONTHS:
            stamps = pd.DatetimeIndex(in_months(list(local), (12 * stamps.year + stamps.month - 1).tolist()))
        elif timeline.unit not in (PLAIN, TIME_OF_WEEK):
            stamps += last - last.normalize()
        if zone and timeline.is_round_the_clock:
            return stamps.tz_localize("UTC").tz_convert(zone).as_unit(self.labels.unit)
        return stamps.tz_localize(zone, ambiguous=False, nonexistent="shift_forward").as_unit(self.labels.unit)


def _labels(table: Any, series: Series) -> Any:
    """Those of a pandas object's rows: the times that `series` took from it, or else its index."""
    import pandas as pd

    if (dates := dates_of(pd.DataFrame(table))) is not None or series.stamps is None:
        return table.index if dates is None else dates
    name = series.understood.get("time_from", table.index.name)
    name = name if name in (*getattr(table, "columns", ()), table.index.name) else None
    return pd.Index(table[name] if series.stamps.dtype.kind != "M" else series.stamps, name=name)


def time_first(series: Any) -> Any:
    """An xarray object without its dimensions of length 1, and with that of time first. Anything else as it is."""
    if not is_xarray(series):
        return series
    times = [name for name in series.dims if name == "time" or series[name].dtype.kind == "M"][:1]
    times = times or list(series.dims)[:1]
    series = series.squeeze([name for name, size in series.sizes.items() if size == 1 and name not in times])
    if is_dataset(series):
        series = series[[name for name, each in series.data_vars.items() if list(each.dims) == times]]
    return series.transpose(*times, ...)


def as_tables(series: Any) -> Any:
    """With pandas objects in place of xarray's, also in a list of recordings."""
    if isinstance(series, list | tuple) and any(is_xarray(each) and each.dims for each in series[:1]):
        return [as_pandas(time_first(each)) for each in series]
    return as_pandas(time_first(series)) if is_xarray(series) and series.dims else series
