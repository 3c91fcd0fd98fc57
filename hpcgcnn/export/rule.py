"""A lattice law as the body of a Python function, with the kernel's operations in the kernel's order.

A fitted law's weights can be large and cancel, so that any other order would differ by much more than one rounding.
"""

from collections.abc import Callable, Iterable, Iterator

import numpy as np

from hpcgcnn.model.law import AnyLaw, CoupledMap, Form, Law, Term
from hpcgcnn.model.network import Activation
from hpcgcnn.model.stencil import Tap
from hpcgcnn.report.arithmetic import UNBREAKABLE, wrapped
from hpcgcnn.simulation.program import compiled

INDENT = "    "


def _dot(start: object, products: Iterable[tuple[object, object]]) -> str:
    return f"dot({', '.join([str(start), *(f'({a},{UNBREAKABLE}{b})' for a, b in products)])})"


def _weighted(constant: float, weights: np.ndarray) -> str:
    return _dot(float(constant), ((weight, f"x[{k}]") for k, weight in enumerate(weights.tolist()) if weight))


def _network(law: Law, is_dense: bool) -> Iterator[str]:
    """A dense network is stepped with its units grouped by activation, and a cube's output weight inside it."""
    network = law.network
    for output, (bias, direct) in enumerate(zip(network.bias.tolist(), network.direct, strict=True)):
        yield f"y{output} = {bias}" + (f" + {_weighted(0.0, direct)}" if direct.any() else "")
    for unit in np.argsort(network.activations, kind="stable").tolist() if is_dense else range(network.n_units):
        activation, betas = Activation(network.activations[unit]), network.output_weights[:, unit]
        if is_dense and activation == Activation.CUBE and network.n_outputs == 1:
            (root,) = np.cbrt(betas)
            yield f"h = {_weighted(network.thresholds[unit] * root, network.weights[unit] * root)}"
            yield "y0 = dot(y0, (square(h), h))"
            continue
        yield f"h = {activation.label}({_weighted(network.thresholds[unit], network.weights[unit])})"
        yield from (f"y{c} = dot(y{c}, ({beta}, h))" for c, beta in enumerate(betas.tolist()) if beta)


def _combined(term: Term, name: Callable[[Tap], str], is_diffusive: bool) -> str:
    # The diffusive kernel takes the neighbours along y, then x, then z, and adds the first two in one go.
    in_pairs = is_diffusive and len(term.taps) > 2
    taps = sorted(term.taps, key=lambda tap: (not tap.offset[-2], not tap.offset[-1], tap)) if in_pairs else term.taps
    x = list(map(name, taps))
    match term.form:
        case Form.SQUARES:
            return _dot(" + ".join(f"square({v})" for v in x[: 1 + in_pairs]), ((v, v) for v in x[1 + in_pairs :]))
        case Form.POOLED:
            return "({} + {}) + ({} + {})".format(*x) if in_pairs else " + ".join(x)
        case Form.WEIGHTED:
            return _dot(term.parameter, zip(term.weights, x, strict=True))
        case Form.PRODUCT:
            return f"({' * '.join(x)})"
        case Form.FOLDED:
            return f"({' + '.join(f'fold({v}, {term.parameter})' for v in x)})"


def _coupled_map(law: CoupledMap, is_diffusive: bool) -> Iterator[str]:
    names = {tap: f"x[{k}]" for k, tap in enumerate(law.stencil.taps)}
    for output, (constant, terms) in enumerate(zip(law.constants, law.terms, strict=True)):
        yield f"y{output} = {constant}"
        for term in terms:
            value = _combined(term, names.__getitem__, is_diffusive)
            yield f"h = {value if term.activation is None else f'{term.activation.label}({value})'}"
            yield f"y{output} = dot(y{output}, ({term.coefficient}, h))"


def rule_body(law: AnyLaw) -> str:
    """Of `rule` in standalone/lattice.py."""
    program = compiled(law, "float64")
    lines = _network(law, program.is_network) if isinstance(law, Law) else _coupled_map(law, program.is_diffusive)
    outputs = ", ".join(f"y{output}" for output in range(law.stencil.channels))
    return "\n".join(wrapped(INDENT + line, 2 * INDENT) for line in (*lines, f"return [{outputs}]"))
