"""The tables that each kind of result offers, by name. The first is the obvious one."""

from collections.abc import Iterator

import h5py
import numpy as np

from hpcgcnn.approximate.model import TableModel, candidates_group
from hpcgcnn.export.sheet import Column, Sheet, columns_in
from hpcgcnn.forecast.validation import BASELINES
from hpcgcnn.io.frames import FRAMES
from hpcgcnn.io.quantities import stored_columns
from hpcgcnn.io.results import stored_summary
from hpcgcnn.io.scales import axes_of, is_bare_axis
from hpcgcnn.io.trees import read_array, read_tree
from hpcgcnn.report.collections import ERRORS
from hpcgcnn.running.timing import timing_rows
from hpcgcnn.settings.declare import APPROXIMATE, FORECAST, IDENTIFY, SIMULATE
from hpcgcnn.validation.baselines import COMPARED

Offer = Iterator[tuple[str, Sheet]]
BACKTEST = ("truth", "forecast", "lower", "upper", *BASELINES)


def _named(group: h5py.Group, *names: str, axes: str = "") -> list[Column]:
    """Those of the datasets that the group has."""
    return [Column.of(group[name], axes=axes) for name in names if name in group]


def _counted(dimension: str, size: int, first: int = 0) -> Column:
    return Column.along(dimension, range(first, first + size))


def _rows(rows: list[dict[str, object]]) -> Sheet:
    """Of a table as a summary has it."""
    keys = dict.fromkeys(key for row in rows for key in row)
    return [Column(key, np.array([row.get(key) for row in rows], object), ("row",)) for key in keys]


def _backtest(group: h5py.Group, time: h5py.Dataset | None) -> Sheet:
    origins, horizons = group["origins"][...], group["horizons"][...]
    sheet = [Column.of(group["origins"], "origin"), Column.of(group["horizons"], "horizon")]
    if time is not None:
        times = read_array(time)
        ahead = np.array([*times.tolist(), None], object)[np.minimum(origins[:, None] + horizons, len(times))]
        sheet += [Column("origin_time", times[origins], ("origins",)), Column("time", ahead, ("origins", "horizons"))]
    return sheet + _named(group, *BACKTEST)


def _collection(file: h5py.File) -> Offer:
    yield "forecast", _named(file["forecast"], "series", "horizon", "time", "value", "lower", "upper")
    yield "collection", _named(file["collection"], "series", "points", "season", "reversed", "notes")
    if "left_out" in file:
        yield "left_out", _named(file["left_out"], "series", "cause")
    if "backtest" in file:
        yield "backtest_errors", _named(file["backtest"], "series", "horizon", *ERRORS.values())


def _forecast(file: h5py.File) -> Offer:
    summary, series = stored_summary(file), file["series"]
    yield "forecast", _named(file["forecast"], "horizon", "time", "value", "lower", "upper")
    rows, count = series["values"].shape
    names = [each.name for each in stored_columns(file)] or [summary["series"], *summary["inputs"]]
    lead = [_counted("row", rows), *_named(series, "time")]
    yield "series", lead + Column.of(series["values"]).spread(names[:count])
    for name in (name for name in ("backtest", "test") if name in file):
        # A test's rows are those of another file, whose times are not stored.
        yield name, _backtest(file[name], series.get("time") if name == "backtest" else None)
        yield f"{name}_errors", _rows(summary[name])
    horizons = file["forecast/horizon"][...].tolist()
    if "curves/training" in file:
        curves = file["curves"]
        networks, trajectories, _ = curves["training"].shape
        facts = [_counted("network", networks), *_named(curves, "horizon", "base_step", "hidden", axes="network")]
        points = [_counted("trajectory", trajectories), Column.of(curves["epochs"], "epoch")]
        yield "curves", facts + points + _named(curves, "training", "test", "overall")
    if "recomposed" in file:
        rows = len(file["recomposed"])
        times = [Column("time", read_array(series["time"])[:rows], ("row",))] if "time" in series else []
        lead = [_counted("row", rows), *times]
        yield "recomposed", lead + Column.of(file["recomposed"]).spread([f"horizon_{h}" for h in horizons])
    if "candidates" in file:
        candidates, horizon = file["candidates"], Column.along("horizon", np.array(horizons))
        yield "candidates", [*_named(candidates, "design", "starts"), horizon, *_named(candidates, "rmse", "share")]


def _features(model: TableModel, x: h5py.Dataset, inputs: list[str]) -> list[Column]:
    """A column for each input; but for the indicators of categories, one of their labels."""
    columns, spread = model.columns, Column.of(x).spread(inputs)
    return [
        Column(name, columns.decoded(k, x[:, span]), spread[0].axes[:1])
        if k in columns.categories
        else spread[span.start]
        for k, (name, span) in enumerate(zip(model.feature_names, columns.spans(len(model.feature_names)), strict=True))
    ]


def _approximate(file: h5py.File) -> Offer:
    model = TableModel.stored_in(file)
    names = [each.name for each in stored_columns(file)] or model.input_names + model.output_names
    inputs, outputs = names[: model.network.n_inputs], names[model.network.n_inputs :]
    predicted = [f"predicted {name}" for name in outputs]
    if "prediction" in file:
        prediction = Column.of(file["prediction"], predicted[0])
        sheet = _features(model, file["inputs"], inputs)
        yield "prediction", sheet + ([prediction] if len(prediction.axes) == 1 else prediction.spread(predicted))
    for output in range(len(model.ensembles)):
        group, suffix = file[candidates_group(output)], f"_{output}" * bool(output)
        headings = [f"trajectory_{k}" for k in range(len(group["curves"]))]
        curves = [Column(heading, group["curves"], (k, "curve_epochs")) for k, heading in enumerate(headings)]
        yield f"curves{suffix}", [Column.of(group["curve_epochs"], "epoch"), *curves]
        numbers = Column("trajectory", range(len(headings)), ("candidate",))
        yield f"candidates{suffix}", [numbers, *columns_in(group, "candidate")]
        if "trials" in group:
            yield f"trials{suffix}", columns_in(group["trials"], "trial")
    for name, points in file.get("points", {}).items():
        answers = Column.of(points["y"]).spread(outputs) + Column.of(points["predicted"]).spread(predicted)
        yield name, _features(model, points["x"], inputs) + answers


def _pursuit(file: h5py.File) -> Offer:
    """The paper's curves. ESR starts before the first unit, and the others with the first term."""
    if "curves/esr" not in file:
        return
    curves = {name: file["curves"][name][...] for name in ("esr", "err", "apress")}
    curves |= {name: np.pad(curves[name], [(0, 0), (1, 0)], constant_values=np.nan) for name in ("err", "apress")}
    channels, length = len(curves["esr"]), max(curve.shape[1] for curve in curves.values())
    padded = [
        Column(
            name, np.pad(curve, [(0, 0), (0, length - curve.shape[1])], constant_values=np.nan), ("channel", "units")
        )
        for name, curve in curves.items()
    ]
    yield "curves", [_channels(file, channels), _counted("units", length), *padded]


def _channels(file: h5py.File, count: int) -> Column:
    names = file.get("model/channel_names")
    return _counted("channel", count) if names is None else Column.along("channel", read_array(names)[:count])


def _identify(file: h5py.File) -> Offer:
    channel = _channels(file, len(file["model/low"]))
    if "held_out" in file:
        errors = _named(file["held_out/by_channel"], *COMPARED)
        steps = _counted("steps_ahead", len(file["held_out/model"]), 1)
        yield "held_out", [steps, channel, *errors]
    if "monomials/names" in file:
        numbers = _named(file["monomials"], "coefficients", "standard_errors", "sizes")
        yield "monomials", [channel, Column.of(file["monomials/names"], "monomial"), *numbers]
    if "candidates" in file:
        group = file["candidates"]
        errors = Column.of(group["errors"]).spread([f"error_{steps}" for steps in group["horizons"][...]])
        yield "candidates", columns_in(group, "candidate") + errors
    for name in (name for name in file.get("long_run/data", ()) if name.startswith("spectrum_")):
        spectra = [
            Column.of(part[name], key, "channel waves")
            for key in ("data", "law")
            if (part := file["long_run"].get(key))
        ]
        yield name, [channel, _counted("waves", spectra[0].sizes["waves"], 1), *spectra]


def _with_coordinates(group: h5py.Group, columns: list[Column]) -> Sheet:
    """After a column for each dimension, and for each physical coordinate."""
    scales = []
    for axis, size in columns[0].sizes.items():
        has_values = axis in group and not is_bare_axis(group[axis])
        values = group[axis] if has_values else range(size)
        scales.append(Column(axis.removeprefix("diagnostics_"), values, (axis,)))
    physical = _named(group, *str(columns[0].values.attrs.get("coordinates", "")).split())  # type: ignore[union-attr]
    return scales + [each for each in physical if set(each.axes) <= set(columns[0].axes)] + columns


def _simulate(file: h5py.File) -> Offer:
    group = file["diagnostics"]
    if measures := _named(group, "mean", "variance", "minimum", "maximum", "lyapunov"):
        yield "diagnostics", _with_coordinates(group, measures)
    if "histogram" in group:
        counts, edges = Column.of(group["histogram"], "count"), group["histogram_edges"][...]
        ends = [Column("from", edges[..., :-1], counts.axes), Column("to", edges[..., 1:], counts.axes)]
        yield "histogram", [*_with_coordinates(group, [counts]), *ends]
    if "correlation" in group:
        yield "correlation", _with_coordinates(group, _named(group, "correlation"))
    if FRAMES in file:
        yield FRAMES, _with_coordinates(file, [Column("value", file[FRAMES], tuple(axes_of(file[FRAMES])))])


def tables_of(file: h5py.File) -> dict[str, Sheet]:
    offer = {IDENTIFY: _identify, SIMULATE: _simulate, APPROXIMATE: _approximate, FORECAST: _forecast}
    tables = dict(_pursuit(file))
    task = APPROXIMATE if "model" in file and file["model"].attrs["kind"] == "table" else file.attrs["task"]
    tables |= _collection(file) if "collection" in file else offer[task](file)
    if "timing" in file:
        tables["timing"] = _rows(timing_rows(read_tree(file["timing"])))
    return tables
