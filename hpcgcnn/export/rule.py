"""A lattice law as the body of a Python function, with the kernel's operations in the kernel's order.

A fitted law's weights can be large and cancel, so that any other order would differ by much more than one rounding.
"""

import re
from collections.abc import Iterable, Iterator, Sequence
from functools import partial

import numpy as np

from hpcgcnn.model.law import Function, Law, taps_in
from hpcgcnn.model.network import Activation, Network
from hpcgcnn.model.stencil import Stencil, T, Tap
from hpcgcnn.report.equation import EXACT_DIGITS, derivative_name, rate_definitions
from hpcgcnn.report.notation import as_python
from hpcgcnn.report.text import UNBREAKABLE, WIDTH, wrapped
from hpcgcnn.simulation.compiler import Form, Instruction, Sum, is_diffusive, rule_of

INDENT = "    "
OWN_FUNCTIONS = ("saturating", "tanh", "square", "cube", "fold")  # of the exported module; the others are NumPy's


def _dot(start: object, products: Iterable[tuple[object, object]]) -> str:
    return f"dot({', '.join([str(start), *(f'({a},{UNBREAKABLE}{b})' for a, b in products)])})"


def _network(network: Network, x: Sequence[str]) -> Iterator[str]:
    """It is stepped with its units grouped by activation, and a cube's output weight inside it."""

    def weighted(constant: float, weights: np.ndarray) -> str:
        return _dot(float(constant), (pair for pair in zip(weights.tolist(), x, strict=True) if pair[0]))

    for output, (bias, direct) in enumerate(zip(network.bias.tolist(), network.direct, strict=True)):
        yield f"y{output} = {bias}" + (f" + {weighted(0.0, direct)}" if direct.any() else "")
    for unit in np.argsort(network.activations, kind="stable").tolist():
        activation, betas = Activation(network.activations[unit]), network.output_weights[:, unit]
        if activation == Activation.CUBE and network.n_outputs == 1:
            (root,) = np.cbrt(betas)
            yield f"h = {weighted(network.thresholds[unit] * root, network.weights[unit] * root)}"
            yield "y0 = dot(y0, (square(h), h))"
            continue
        yield f"h = {activation.label}({weighted(network.thresholds[unit], network.weights[unit])})"
        yield from (f"y{c} = dot(y{c}, ({beta}, h))" for c, beta in enumerate(betas.tolist()) if beta)


def _combined(instruction: Instruction, names: dict[Tap, str], diffusive: bool) -> str:
    _, form, inputs, _, parameter, weights, _ = instruction
    # The diffusive kernel takes the neighbours along y, then x, then z, and adds the first two in one go.
    if in_pairs := diffusive and len(inputs) > 2:
        inputs = tuple(sorted(inputs, key=lambda tap: (not tap.offset[-2], not tap.offset[-1], tap)))
    x = [f"s{each}" if form == Form.STORED else names[each] for each in inputs]
    match form:
        case Form.SQUARES:
            return _dot(" + ".join(f"square({v})" for v in x[: 1 + in_pairs]), ((v, v) for v in x[1 + in_pairs :]))
        case Form.POOLED:
            return "(({} + {}) + ({} + {}))".format(*x) if in_pairs else f"({' + '.join(x)})"
        case Form.PRODUCT:
            return f"({' * '.join(x)})"
        case Form.FOLDED:
            return f"({' + '.join(f'fold({v}, {parameter})' for v in x)})"
        case Form.WEIGHTED | Form.STORED:
            return _dot(parameter, zip(weights, x, strict=True))


def _sums(sums: list[Sum], stencil: Stencil, names: dict[Tap, str], diffusive: bool) -> Iterator[str]:
    slots = len(sums) - stencil.channels
    for index, (constant, instructions) in enumerate(sums):
        total = f"s{index}" if index < slots else f"y{index - slots}"
        yield f"{total} = {float(constant)}"
        for instruction in instructions:
            value, label = _combined(instruction, names, diffusive), instruction.function.label
            if instruction.function != Function.IDENTITY:
                value = f"{label if label in OWN_FUNCTIONS else f'np.{label}'}({value})"
            yield f"h = {f'{UNBREAKABLE}*{UNBREAKABLE}'.join([value, *(f's{slot}' for slot in instruction.times)])}"
            yield f"{total} = dot({total}, ({float(instruction.coefficient)}, h))"


def rates_body(law: Law, space: str) -> str:
    """Of `rates` in standalone/equation.py. The channels go by u, v and w, so that no user's name becomes code."""
    name, lines = partial(derivative_name, [""] * (law.stencil.channels + law.stencil.drive_channels), space), []
    for tap in sorted(taps_in(law.terms)):
        arguments = ", ".join([*map(str, (tap.channel, *tap.offset)), *["of_rate=True"] * (tap.lag - 1)])
        place = "time" if tap.channel == T else f"places[{tap.channel}]"
        lines.append(f"{name(tap)} = at.{place if tap.channel < 0 else f'derivative({arguments})'}")
    definitions, whole = rate_definitions(law, name, EXACT_DIGITS), [f.label for f in Function if not f.is_local]
    for left, right in definitions:
        text = re.sub(r"(\w+)\(", lambda call: f"{'at' if call[1] in whole else 'np'}.{call[0]}", as_python(right))
        lines.append(f"{left} = ({text})" if len(text) > WIDTH // 2 else f"{left} = {text}")
    lines.append(f"return [{', '.join(left for left, _ in definitions)}]")
    return "\n".join(
        wrapped(INDENT + line.replace(" = ", " = ".replace(" ", UNBREAKABLE)), 2 * INDENT) for line in lines
    )


def rule_body(law: Law, taps: Sequence[Tap]) -> str:
    """Of a rule in standalone/lattice.py, whose x[k] is taps[k]."""
    rule, names = rule_of(law.equations, law.stencil), {tap: f"x[{k}]" for k, tap in enumerate(taps)}
    if isinstance(rule, Network):
        lines = _network(rule, [names[tap] for tap in law.stencil.taps])
    else:
        lines = _sums(rule, law.stencil, names, not (law.levels or law.floors) and is_diffusive(rule, law.stencil))
    outputs = ", ".join(f"y{output}" for output in range(law.stencil.channels))
    return "\n".join(wrapped(INDENT + line, 2 * INDENT) for line in (*lines, f"return [{outputs}]"))
