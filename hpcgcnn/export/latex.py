"""A law or a fitted model as a LaTeX document."""

from collections.abc import Callable, Iterator, Sequence

import numpy as np

from hpcgcnn.approximate.model import TableModel
from hpcgcnn.export.subject import StoredLaw, Subject, series_names
from hpcgcnn.export.typesetting import display, document, maths, symbols
from hpcgcnn.forecast.fitting import StoredForecaster
from hpcgcnn.forecast.model import MARGIN
from hpcgcnn.forecast.smoothing import Smoother
from hpcgcnn.io.trees import Tree
from hpcgcnn.model.law import CoupledMap, Form, Law, Term
from hpcgcnn.model.network import Activation, Network
from hpcgcnn.model.stencil import Tap
from hpcgcnn.report.arithmetic import DIGITS, UNIT_FORMS, right_sides, weighted_sum
from hpcgcnn.report.equation import as_printed, boundary_in_words, indices
from hpcgcnn.report.monomials import Polynomial

UNIT = "h"
SATURATION = r"Here $\operatorname{sat}(z) = \max(-1, \min(1, z))$."
FOLDING = r"Here $\operatorname{fold}(z; a) = 2\max(-a, \min(a, z)) - z$ mirrors $z$ at $\pm a$."
LOG_TRANSFORM = r"""$b(z) = \ln(1 + \beta z) / \beta$ where $z$ and $\beta$ are positive, and $b(z) = z$ elsewhere.
A predictor reads $p = b(z)$ of the first column, and the other columns' $z$. One that estimates a single step
goes further by reading its own estimates."""
BOUNDING = rf"""The estimates of a bounded predictor stay within ${MARGIN}\,b(1)$ of the smallest interval that holds 0,
$b(1)$ and the values of $p$ that it first read."""
COMPONENTS = ("v_l", "v_b", r"\phi", "v_d", "v_n", r"\rho", "v_s", r"\rho_s", r"\kappa")
SMOOTHING = r"""A predictor that smooths gives the best linear forecast of $p$, whose changes have at lag $i$ the
autocovariance $v_l [i = 0] + v_b \phi^{|i|} + v_d + 2 c_i - c_{i-1} - c_{i+1}$. Here
$c_i = v_n \rho^{|i|} + v_s \rho_s^{|i|} s_i / s_0$, and
$s_i = \sum_{j=1}^{m-1} \min(j, m - j)^{-\kappa} \cos(2 \pi i j / m)$."""


def _number(value: float) -> str:
    return maths(f"{value:.{DIGITS}g}")


def _network(network: Network, inputs: Sequence[str], outputs: Sequence[str], digits: int = DIGITS) -> str:
    units = [f"{UNIT}_{{{unit + 1}}}" for unit in range(network.n_units)]
    of_units, of_outputs = right_sides(network, inputs, units, digits)
    equations = display(list(zip([*outputs, *units], [*of_outputs, *of_units], strict=True)))
    return f"{equations}\n{SATURATION}" if Activation.SATURATING in network.activations else equations


def _parts(term: Term, name: Callable[[Tap], str]) -> list[tuple[float, str]]:
    """A term of a coupled map, as coefficients and what they multiply."""
    match term.form:
        case Form.SQUARES:
            parts = [(1.0, f"({name(tap)})**2") for tap in term.taps]
        case Form.POOLED:
            parts = [(1.0, name(tap)) for tap in term.taps]
        case Form.WEIGHTED:
            parts = [(term.parameter, "1"), *zip(term.weights, map(name, term.taps), strict=True)]
        case Form.PRODUCT:
            parts = [(1.0, _product([name(tap) for tap in term.taps]))]
        case Form.FOLDED:
            parts = [(1.0, rf"\operatorname{{fold}}({name(tap)};{term.parameter:.{DIGITS}g})") for tap in term.taps]
    if term.activation is not None:
        parts = [(1.0, UNIT_FORMS[term.activation].format(_sum(0.0, parts)))]
    return [(term.coefficient * weight, part) for weight, part in parts]


def _product(factors: Sequence[str]) -> str:
    counts = {factor: factors.count(factor) for factor in factors}
    return "*".join(f"({factor})**{count}" if count > 1 else factor for factor, count in counts.items())


def _sum(constant: float, parts: Sequence[tuple[float, str]], digits: int = DIGITS) -> str:
    return weighted_sum(constant, [weight for weight, _ in parts], [part for _, part in parts], digits)


def _multiplied_out(
    monomials: Tree, inputs: Sequence[str], outputs: Sequence[str], channels: Sequence[str], digits: int
) -> str:
    polynomial = Polynomial(monomials["factors"], monomials["coefficients"])
    products = [_product([inputs[k] for k in row if k >= 0]) for row in polynomial.factors.tolist()]
    varies = (polynomial.factors >= 0).any(axis=1)
    sums = [
        weighted_sum(row[~varies].sum(), row[varies], filter(None, products), digits) for row in polynomial.coefficients
    ]
    origins = zip(channels, monomials["origins"], strict=True)
    shifts = "".join(f" with ${name}$ measured from ${_number(origin)}$," for name, origin in origins if origin)
    return f"Multiplied out,{shifts} this is\n{display(list(zip(outputs, sums, strict=True)))}"


def _lattice(stored: StoredLaw) -> Iterator[str]:
    law, space = stored.law, stored.space
    channels, legend = symbols(stored.channel_names, f"t{space}{UNIT}")

    def name(tap: Tap) -> str:
        time, *place = indices(tap, space)
        return f"{channels[tap.channel]}^{{{time}}}_{{{','.join(place)}}}"

    inputs = list(map(name, law.stencil.taps))
    outputs = [name(Tap(0, channel, (0,) * len(space))) for channel in range(law.stencil.channels)]
    if isinstance(law, CoupledMap):
        parts = [[part for term in terms for part in _parts(term, name)] for terms in law.terms]
        yield display(list(zip(outputs, map(_sum, law.constants, parts), strict=True)))
        yield FOLDING * any(term.form == Form.FOLDED for terms in law.terms for term in terms)
    else:
        network, digits = as_printed(stored.model) if stored.model else (law.network, DIGITS)
        yield _network(network, inputs, outputs, digits)
        if stored.monomials and network.n_units:
            yield _multiplied_out(stored.monomials, inputs, outputs, channels, digits)
    if isinstance(law, Law) and law.levels:
        yield "Each new value then becomes the nearer of ${}$ and ${}$.".format(*map(_number, law.levels))
    yield legend
    yield f"Boundary: {boundary_in_words(law.boundary, space)}."


def _table(model: TableModel) -> Iterator[str]:
    names, legend = symbols(model.input_names + model.output_names, UNIT)
    yield _network(model.network, names[: model.network.n_inputs], names[model.network.n_inputs :])
    yield legend


def _forecaster(stored: StoredForecaster) -> Iterator[str]:
    model = stored.fitted.model
    names, legend = symbols(series_names(stored), f"tzpbf{UNIT}")
    scalings = zip(names, model.units.offset, model.units.scale, strict=True)
    scaled = [
        (f"z_{{{c},t}}", f"({weighted_sum(-offset, [1], [f'{name}_{{t}}'], DIGITS)})/{scale:.{DIGITS}g}")
        for c, (name, offset, scale) in enumerate(scalings, 1)
    ]
    yield f"Each column is scaled, and each forecast is an average of predictors.\n{display(scaled)}\n{legend}"
    averages = []
    for horizon, shares, lifts in zip(model.horizons, model.shares.T, model.lifts.T, strict=True):
        lifted = [
            weighted_sum(lift * bool(predictor.log_strength), [1], [rf"\hat{{p}}^{{({k})}}_{{t+{horizon}}}"], DIGITS)
            for k, (predictor, lift) in enumerate(zip(model.predictors, lifts, strict=True), 1)
        ]
        terms = [f"b_{{{k}}}^{{-1}}({estimate})" for k, estimate in enumerate(lifted, 1)]
        averages.append((rf"\hat{{z}}_{{1,t+{horizon}}}", weighted_sum(0.0, shares, terms, DIGITS)))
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
        return document(_lattice(subject))
    return document(_table(subject) if isinstance(subject, TableModel) else _forecaster(subject))
