"""A law or a fitted model as a LaTeX document."""

from collections.abc import Iterator, Sequence

import numpy as np

from hpcgcnn.approximate.model import TableModel
from hpcgcnn.export.subject import StoredLaw, Subject, series_names
from hpcgcnn.export.typesetting import display, document, symbols
from hpcgcnn.forecast.fitting import StoredForecaster
from hpcgcnn.forecast.model import MARGIN
from hpcgcnn.forecast.smoothing import Smoother
from hpcgcnn.io.laws import NO_FACTOR
from hpcgcnn.io.trees import Tree
from hpcgcnn.model.law import Function
from hpcgcnn.model.network import Activation, Network
from hpcgcnn.model.stencil import Tap
from hpcgcnn.report.equation import (
    boundary_in_words,
    derivative_name,
    digits_of,
    indices,
    named_factors,
    rate_definitions,
)
from hpcgcnn.report.notation import (
    DIGITS,
    LawNotation,
    applied,
    as_latex,
    combination,
    named,
    network_definitions,
    product,
)
from hpcgcnn.report.text import UNBREAKABLE

UNIT, INDEXED = "h", "{}_{{{}}}"
MOST_MONOMIALS = 2000
SATURATION = r"Here $\operatorname{sat}(z) = \max(-1, \min(1, z))$."
FOLDING = r"Here $\operatorname{fold}(z) = 2\max(-1, \min(1, z)) - z$ mirrors $z$ at $\pm 1$."
LOG_TRANSFORM = r"""$b(z) = \ln(1 + \beta z) / \beta$ where $z$ and $\beta$ are positive, and $b(z) = z$ elsewhere.
A predictor reads $p = b(z)$ of the first column, and the other columns' $z$. One that estimates a single step
goes further by reading its own estimates."""
BOUNDING = rf"""The estimates of a bounded predictor stay within ${MARGIN}\,b(1)$ of the smallest interval that holds 0,
$b(1)$ and the values of $p$ that it first read."""
COMPONENTS = ("v_l", "v_b", r"\phi", "v_d", "v_n", r"\rho", "v_s", r"\rho_s", r"\kappa")
SMOOTHING = r"""A predictor that smooths gives the best linear forecast of $p$, whose changes have at lag $i$ the
autocovariance $v_l [i = 0] + v_b \phi^{|i|} + v_d + 2 c_i - c_{i-1} - c_{i+1}$. Here
$c_i = v_n \rho^{|i|} + v_s \rho_s^{|i|} s_i / s_0$, and
$s_i = \sum_{j=1}^{m-1} \min(j, m - j)^{-\kappa} \cos(2 \pi i j / m)$.
Above the highest $p$ that it reads, its $b^{-1}$ goes on straight. If it is robust, it first draws in the
values that lie far from what all the others imply."""


def _number(value: float) -> str:
    return as_latex(combination(value, ())).replace(UNBREAKABLE, " ")


def _network(network: Network, inputs: Sequence[str], outputs: Sequence[str]) -> str:
    units, totals = network_definitions(network, inputs, outputs, INDEXED)
    return display(totals + units) + f"\n{SATURATION}" * (Activation.SATURATING in network.activations)


def _multiplied_out(
    monomials: Tree, atoms: Sequence[str], outputs: Sequence[str], channels: Sequence[str], digits: int
) -> str:
    varies = (monomials["factors"] != NO_FACTOR).any(axis=1)
    products = [product(named(atoms[k]) for k in row if k != NO_FACTOR) for row in monomials["factors"][varies]]
    sums = [
        combination(row[~varies].sum(), zip(row[varies], products, strict=True), digits)
        for row in monomials["coefficients"]
    ]
    origins = zip(channels, monomials["origins"], strict=True)
    shifts = "".join(f" with ${name}$ measured from ${_number(origin)}$," for name, origin in origins if origin)
    return f"Multiplied out,{shifts} this is\n{display(list(zip(outputs, sums, strict=True)))}"


def _lattice(stored: StoredLaw) -> Iterator[str]:
    law, space = stored.law, stored.space
    channels, legend = symbols(stored.channel_names, f"t{space}s{UNIT}")

    def name(tap: Tap) -> str:
        time, *place = indices(tap, space)
        return f"{{{channels[tap.channel]}^{{{time}}}_{{{','.join(place)}}}}}"

    outputs = [name(Tap(0, channel, (0,) * len(space))) for channel in range(law.stencil.channels)]
    digits, names = digits_of(stored.model) if stored.model else DIGITS, named_factors(law.equations, (), INDEXED)
    notation, functions = LawNotation(name, names, digits), {unit.function for unit in law.units}
    yield display([*zip(outputs, map(notation.total, law.equations), strict=True), *notation.definitions()])
    yield SATURATION * (Function.SATURATING in functions) + FOLDING * (Function.FOLD in functions)
    if stored.monomials and names and not law.units and len(stored.monomials["names"]) <= MOST_MONOMIALS:
        yield _multiplied_out(stored.monomials, list(map(name, law.stencil.taps)), outputs, channels, digits)
    for output, floor in zip(outputs, law.floors, strict=False):
        yield f"Where ${output}$ is below ${_number(floor)}$, it is raised to that." if floor > -np.inf else ""
    if law.levels:
        yield "Each new value then becomes the nearer of ${}$ and ${}$.".format(*map(_number, law.levels))
    yield legend
    yield f"Boundary: {boundary_in_words(law.boundary, space)}."


def _equation(stored: StoredLaw) -> Iterator[str]:
    law, space = stored.law, stored.space
    channels, legend = symbols(stored.channel_names, f"t{space}")

    def name(tap: Tap) -> str:
        stem, _, axes = derivative_name(["u"] * len(channels), space, tap).partition("_")
        return stem if tap.channel < 0 else f"{{{channels[tap.channel]}{f'_{{{axes}}}' * bool(axes)}}}"

    yield display(rate_definitions(law, name, digits_of(stored.model) if stored.model else DIGITS))
    yield legend
    own = [f"${channel}$" for channel in channels[: law.stencil.channels]]
    yield f"Boundary: {boundary_in_words(law.boundary, space, own)}."


def _table(model: TableModel) -> Iterator[str]:
    names, legend = symbols(model.input_names + model.output_names, UNIT)
    yield _network(model.network, names[: model.network.n_inputs], names[model.network.n_inputs :])
    yield legend


def _forecaster(stored: StoredForecaster) -> Iterator[str]:
    model = stored.fitted.model
    names, legend = symbols(series_names(stored), f"tzpbf{UNIT}")
    scalings = zip(names, model.units.offset, model.units.scale, strict=True)
    scaled = [
        (f"z_{{{c},t}}", combination(-offset / scale, [(1 / scale, named(f"{name}_{{t}}"))]))
        for c, (name, offset, scale) in enumerate(scalings, 1)
    ]
    yield f"Each column is scaled, and each forecast is an average of predictors.\n{display(scaled)}\n{legend}"
    averages = []
    for horizon, shares, lifts in zip(model.horizons, model.shares.T, model.lifts.T, strict=True):
        lifted = [
            combination(lift * bool(predictor.log_strength), [(1, named(rf"\hat{{p}}^{{({k})}}_{{t+{horizon}}}"))])
            for k, (predictor, lift) in enumerate(zip(model.predictors, lifts, strict=True), 1)
        ]
        terms = [applied(f"b_{{{k}}}^{{-1}}", estimate) for k, estimate in enumerate(lifted, 1)]
        averages.append((rf"\hat{{z}}_{{1,t+{horizon}}}", combination(0.0, zip(shares, terms, strict=True))))
    yield f"{display(averages)}\nPredictor $k$ has its own $\\beta$, and with it its own $b_k$:\n{LOG_TRANSFORM}"
    yield "A forecast below 0 becomes 0, unless the values that it reads are negative too." * model.never_negative
    yield BOUNDING * any(predictor.bounded for predictor in model.networks)
    yield SMOOTHING * (len(model.networks) < len(model.predictors))
    for k in np.flatnonzero(model.shares.any(axis=1)):
        predictor = model.predictors[k]
        heading = rf"Predictor {k + 1}, with $\beta = {_number(predictor.log_strength)}$"
        if isinstance(predictor, Smoother):
            values = zip(COMPONENTS, predictor.components, strict=True)
            parts = ", ".join(f"${name} = {_number(value)}$" for name, value in values)
            heading += ", robust" * predictor.is_robust
            yield f"{heading}, smooths the latest {predictor.memory} values, with $m = {predictor.period}$, {parts}."
            continue
        inputs = [
            f"z_{{{column + 1},t{-lag or ''}}}" if column else f"p_{{t{-lag or ''}}}"
            for lag, column in zip(predictor.lags, predictor.columns, strict=True)
        ]
        heading += ", bounded" * predictor.bounded + ":"
        output = rf"\hat{{p}}^{{({k + 1})}}_{{t+{predictor.lead}}}"
        yield f"{heading}\n{_network(predictor.network, inputs, [output])}"


def latex_of(subject: Subject) -> str:
    if isinstance(subject, StoredLaw):
        return document(_equation(subject) if subject.law.rate else _lattice(subject))
    return document(_table(subject) if isinstance(subject, TableModel) else _forecaster(subject))
