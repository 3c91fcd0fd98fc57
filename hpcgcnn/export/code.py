"""A model as a Python module that needs only NumPy. A user's names enter it only as string literals."""

import ast
import pprint
from collections.abc import Mapping
from importlib import resources
from typing import Any

import numpy as np

from hpcgcnn.approximate.columns import BLANKS
from hpcgcnn.approximate.model import TableModel
from hpcgcnn.export.rule import rates_body, rule_body
from hpcgcnn.export.subject import StoredLaw, Subject, series_names
from hpcgcnn.forecast.fitting import StoredForecaster
from hpcgcnn.forecast.model import LIMIT, MARGIN
from hpcgcnn.forecast.record import GLITCH_RADII, RECENT
from hpcgcnn.forecast.smoothing import OUTLYING, Smoother
from hpcgcnn.io.results import network_tree
from hpcgcnn.model.law import Rate, linear_part
from hpcgcnn.model.network import Network
from hpcgcnn.report.text import WIDTH
from hpcgcnn.simulation.initial import ASSIMILATED, GAINS
from hpcgcnn.simulation.rates.stencils import RIPPLE, largest_gain, series, terms_for

TEMPLATES = "hpcgcnn.export.standalone"


def _source(template: str) -> str:
    return resources.files(TEMPLATES).joinpath(f"{template}.py").read_text("utf-8")


def _filled(template: str, constants: Mapping[str, Any], rules: Mapping[str, str] | None = None) -> str:
    """The template with these constants and these functions' bodies, and its imports of another written in."""
    source = _source(template)
    lines: list[str] = source.splitlines()
    for node in reversed(ast.parse(source).body):
        match node:
            case ast.Assign(targets=[ast.Name(name)]) | ast.AnnAssign(target=ast.Name(name)) if name in constants:
                _, marked, comment = lines[node.lineno - 1].partition("  # ")
                value = pprint.pformat(constants[name], width=WIDTH, compact=True, sort_dicts=False)
                value = value.replace("\n", "\n" + " " * len(f"{name} = "))
                lines[node.lineno - 1] = f"{name} = {value}" + (marked + comment) * (not comment.startswith("type:"))
            case ast.FunctionDef(name=name, body=[_, placeholder]) if rules and name in rules:
                lines[placeholder.lineno - 1] = rules[name]
            case ast.ImportFrom(module=str(module)) if module.startswith(TEMPLATES):
                shared = _source(module.rpartition(".")[2]).partition("import numpy as np\n\n")[2]
                lines[node.lineno - 1] = shared.replace("  # type: ignore[type-arg]", "")
    return "\n".join(lines) + "\n"


def _listed(network: Network) -> dict[str, Any]:
    return {name: array.tolist() for name, array in network_tree(network).items()}


def _lattice(stored: StoredLaw) -> str:
    law, stencil = stored.law, stored.law.stencil
    laws = {"rule": law} | ({"starter": law.starter} if law.starter else {})
    taps = sorted({tap for each in laws.values() for tap in each.stencil.taps})
    constants = {
        "CHANNELS": list(stored.channel_names[: stencil.channels]),
        "DRIVE_CHANNELS": stencil.drive_channels,
        "SPACE": stored.space,
        "BOUNDARY": list(law.boundary.kinds),
        "FIXED_VALUE": float(law.boundary.fixed_value),
        "LEVELS": list(law.levels or ()),
        "FLOORS": {channel: floor for channel, floor in enumerate(law.floors) if floor > -np.inf},
        "TAPS": [(tap.lag, tap.channel, *tap.offset) for tap in taps],
        "HAS_STARTER": law.starter is not None,
        "GAINS": list(GAINS) * law.assimilates,
        "ASSIMILATED": ASSIMILATED,
    }
    return _filled("lattice", constants, {name: rule_body(each, taps) for name, each in laws.items()})


def _equation(stored: StoredLaw, rate: Rate) -> str:
    law, stencil = stored.law, stored.law.stencil
    own = [(c, linear_part(terms)) for c, terms in enumerate(law.equations) if rate.order == 1]
    orders = sorted({RIPPLE, *(count for tap in stencil.taps for count in tap.offset)} - {0})
    constants = {
        "CHANNELS": list(stored.channel_names[: stencil.channels]),
        "DRIVE_CHANNELS": stencil.drive_channels,
        "SPACE": stored.space,
        "ORDER": rate.order,
        "DX": list(rate.dx),
        "DT": rate.dt,
        "TOLERANCE": rate.tolerance,
        "ENDS": [law.boundary.ends(channel) for channel in range(stencil.channels)],
        "SERIES": {order: list(series(order, terms_for(rate.tolerance))) for order in orders},
        "GAINS": {order: float(largest_gain(order, terms_for(rate.tolerance))) for order in (1, 2, 4)},
        "LINEAR": [
            (channel, weight, tap.offset)
            for channel, part in own
            for tap, weight in zip(part.taps, part.weights, strict=True)
            if tap.channel == channel
        ],
    }
    return _filled("equation", constants, {"rates": rates_body(law, stored.space)})


def _table(model: TableModel) -> str:
    categories = {model.feature_names[feature]: each for feature, each in model.columns.categories.items()}
    names = {"INPUTS": model.feature_names, "OUTPUTS": model.output_names, "CATEGORIES": categories, "BLANKS": BLANKS}
    return _filled("table", {**names, "FLAT": model.flat, "NETWORK": _listed(model.network)})


def _forecaster(stored: StoredForecaster) -> str:
    model, coverage = stored.fitted.model, stored.deck.fit.coverage
    dispersions, predictors = model.intervals.dispersions, []
    for each, shares, lifts in zip(model.predictors, model.shares, model.lifts, strict=True):
        fields: dict[str, Any] = {"reach": each.reach, "memory": each.memory, "log_strength": each.log_strength}
        if isinstance(each, Smoother):
            fields["autocovariance"] = each.autocovariance(2 * each.memory + model.horizons[-1]).tolist()
            fields["white_noise"] = each.white_noise * each.is_robust
        else:
            fields |= {"lags": each.lags.tolist(), "columns": each.columns.tolist(), "lead": each.lead}
            fields |= {"bounded": each.bounded, "network": _listed(each.network)}
        predictors += [fields | {"shares": shares.tolist(), "lifts": lifts.tolist()}] * bool(shares.any())
    constants = {
        "COLUMNS": series_names(stored),
        "HORIZONS": list(model.horizons),
        "OFFSET": model.units.offset.tolist(),
        "SCALE": model.units.scale.tolist(),
        "USUAL": [
            (centre, radius) if np.isfinite(radius) else None
            for centre, radius in zip(model.usual.centre.tolist(), model.usual.radius.tolist(), strict=True)
        ],
        "GLITCH_RADII": GLITCH_RADII,
        "RECENT": RECENT,
        "COVERAGE": coverage,
        "HALF_WIDTHS": model.intervals.half_widths(coverage).tolist(),
        "INTERVAL_BENDS": model.intervals.log_strengths.tolist(),
        "DISPERSIONS": None if dispersions is None else dispersions.tolist(),
        "NEVER_NEGATIVE": model.never_negative,
        "FLOOR": float(model.intervals.floor) if np.isfinite(model.intervals.floor) else None,
        "OUTLYING": OUTLYING,
        "MARGIN": MARGIN,
        "LIMIT": LIMIT,
        "PREDICTORS": predictors,
    }
    return _filled("forecaster", constants)


def module_of(subject: Subject) -> str:
    if isinstance(subject, StoredLaw):
        return _equation(subject, subject.law.rate) if subject.law.rate else _lattice(subject)
    return _table(subject) if isinstance(subject, TableModel) else _forecaster(subject)
