"""The names of the dimensions of a result's datasets, by their paths.

A dataset that is called after its only dimension is that dimension's coordinate, and needs no entry.
"""

from fnmatch import fnmatchcase


def _network(path: str, prefix: str = "", outputs: str = "output") -> dict[str, str]:
    """xarray lets no group resize a dimension of its parent, so a network inside another has a `prefix`."""
    inputs, units = f"{prefix}input", f"{prefix}unit"
    return {
        f"{path}/bias": outputs,
        f"{path}/direct": f"{outputs} {inputs}",
        f"{path}/thresholds,activations": units,
        f"{path}/weights": f"{units} {inputs}",
        f"{path}/output_weights": f"{outputs} {units}",
        f"{path}/lags,columns": inputs,
    }


def _law(path: str, prefix: str = "") -> dict[str, str]:
    return {
        f"{path}/taps": f"{prefix}input tap_field",
        f"{path}/factors/*": f"factor {prefix}input",
        f"{path}/terms/*": "term degree",
        f"{path}/boundary,dx": "axis",
        f"{path}/levels": "level",
        f"{path}/floors": "output",
    }


# The first entry that matches counts. A dataset with fewer dimensions has the first of them.
_ENTRIES = {
    **_network("/model"),
    **_law("/model"),
    **_law("/model/linear", "linear_"),
    **_law("/model/starter", "starter_"),
    **_network("/model/baselines/linear", "linear_"),
    **_network("/model/*/[0-9]*"),
    "/model/predictors/*/components": "component",
    "/model/channel_names": "any_channel",
    "/model/low,high": "output",
    "/model/feature_names,feature_columns": "input",
    "/model/target_names,target_columns": "output",
    "/model/categories,category_features": "category",
    "/model/missing": "code",
    "/model/baselines/low,high": "input",
    "/model/baselines/mean": "output",
    "/model/offset,scale": "column",
    "/model/usual/*": "column",
    "/model/names,ends": "member",
    "/model/packed": "byte",
    **_network("/model/shared"),
    "/model/shares,lifts": "predictor horizons",
    "/model/intervals/*": "horizons probability",
    "/model/timeline/ticks": "row",
    "/model/timeline/slots": "slot",
    # identify
    "/curves/esr": "channel size",
    "/curves/err,apress": "channel term",
    "/held_out/spread": "channel",
    "/held_out/*": "steps_ahead channel",
    "/noise/level": "channel",
    "/long_run/shape": "axis",
    **{f"/long_run/*/spectrum_{axis}": f"channel waves_{axis}" for axis in "zyx"},
    "/long_run/*": "channel",
    "/monomials/names,factors": "monomial factor",
    "/monomials/origins": "any_channel",
    "/monomials/*": "channel monomial",
    "/pde/errors": "channel size",
    "/pde/relative_covariance": "parameter other_parameter",
    "/pde/*": "channel",
    "/transport/state": "any_channel",
    "/transport/*": "rate_of from axis other_axis",
    # simulate
    "/shards": "shard",
    # approximate
    "/inputs": "row input",
    "/prediction": "row output",
    "/points/*/x": "row input",
    "/points/*": "row output",
    "/candidates*/trials/*": "trial",
    "/candidates*/curves": "candidate curve_epochs",
    "/candidates*/curve_epochs": "curve_epochs",
    "/candidates*/winners": "winner",
    "/candidates*/pooled": "member",
    "/candidates*/weights,starts": "candidate weight",
    "/candidates/horizons": "horizons",
    "/candidates/errors": "candidate horizons",
    "/candidates*/*": "candidate horizon",
    # forecast
    "/series/starts": "recording",
    "/series/*": "row column",
    "/recomposed": "row horizon",
    "/forecast/series": "series",
    "/forecast/*": "horizon",
    "/collection/*": "series",
    "/left_out/*": "series",
    "/backtest/series": "series",
    "/backtest/horizon": "horizon",
    "/*test/horizons,*rmse,coverage": "horizons",
    "/*test/*": "origins horizons",
    "/curves/epochs": "epochs",
    "/curves/*": "network trajectory epochs",
    # approximate and forecast
    "/columns/*": "column",
}
_PATTERNS = [
    (f"{entry.rpartition('/')[0]}/{name}", axes.split())
    for entry, axes in _ENTRIES.items()
    for name in entry.rpartition("/")[2].split(",")
]


def axes_at(path: str) -> list[str]:
    """Empty for a path that has no entry."""
    return next((axes for pattern, axes in _PATTERNS if fnmatchcase(path, pattern)), [])
