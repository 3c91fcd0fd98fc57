"""A network written out as arithmetic, in Python's notation."""

import textwrap
from collections import defaultdict
from collections.abc import Iterable, Sequence

from hpcgcnn.model.network import Activation, Network

DIGITS = 12
WIDTH = 110
CONTINUATION = "    "
UNBREAKABLE = "\0"  # stands for a space at which a line may not be wrapped
UNIT_FORMS = {
    Activation.SATURATING: "clip({}, -1, 1)".replace(" ", UNBREAKABLE),
    Activation.TANH: "tanh({})",
    Activation.SQUARE: "({})**2",
    Activation.CUBE: "({})**3",
}


def symbol(name: str) -> str:
    """A user's name as it appears in arithmetic: on one line, and in backquotes unless it is one word."""
    shown = "".join(each if each.isprintable() and each != "`" else f"\\u{ord(each):04x}" for each in name)
    return name if name.isidentifier() else f"`{shown}`"


def signed_sum(terms: Iterable[tuple[bool, str]]) -> str:
    """Joins (is negative, text) pairs, so that a line can be wrapped only before a sign."""
    text = " ".join(f"{'-' if negative else '+'}{UNBREAKABLE}{term}" for negative, term in terms)
    return text.replace(UNBREAKABLE, "", 1).removeprefix("+") or "0"


def weighted_sum(constant: float, weights: Iterable[float], names: Iterable[str], digits: int) -> str:
    """constant + weights . names, without its zeros. Names whose weights print alike share one factor."""
    by_size: dict[str, list[tuple[bool, str]]] = defaultdict(list)
    for weight, name in zip(weights, names, strict=True):
        if weight:
            by_size[f"{abs(weight):.{digits}g}"].append((weight < 0, name.replace(" ", UNBREAKABLE)))
    terms = [(constant < 0, f"{abs(constant):.{digits}g}")] if constant else []
    for size, members in by_size.items():
        negative, name = members[0]
        if size == "1":
            terms += members
        elif len(members) == 1:
            terms.append((negative, f"{size}*{name}"))
        else:
            group = signed_sum((sign != negative, name) for sign, name in members)
            terms.append((negative, f"{size}*({group.replace(' ', UNBREAKABLE) if len(group) < WIDTH / 2 else group})"))
    return signed_sum(terms)


def wrapped(line: str, indent: str = CONTINUATION) -> str:
    lines = textwrap.wrap(line, WIDTH, subsequent_indent=indent, break_long_words=False, break_on_hyphens=False)
    return "\n".join(lines).replace(UNBREAKABLE, " ")


def _unit_names(count: int, taken: Sequence[str]) -> list[str]:
    prefix = "h"
    while not set(taken).isdisjoint(names := [f"{prefix}{unit + 1}" for unit in range(count)]):
        prefix += "h"
    return names


def right_sides(
    network: Network, inputs: Sequence[str], units: Sequence[str], digits: int
) -> tuple[list[str], list[str]]:
    """What each unit is, and what each output is."""
    of_units = [
        UNIT_FORMS[Activation(code)].format(weighted_sum(threshold, weights, inputs, digits))
        for code, threshold, weights in zip(network.activations, network.thresholds, network.weights, strict=True)
    ]
    of_outputs = [
        weighted_sum(bias, [*direct, *betas], [*inputs, *units], digits)
        for bias, direct, betas in zip(network.bias, network.direct, network.output_weights, strict=True)
    ]
    return of_units, of_outputs


def assignments(network: Network, inputs: Sequence[str], outputs: Sequence[str], digits: int, form: str = "") -> str:
    """A statement for each unit and then for each output, whose sum goes into `form` if one is given."""
    units = _unit_names(network.n_units, [name.partition("[")[0] for name in (*inputs, *outputs)])
    of_units, of_outputs = right_sides(network, inputs, units, digits)
    statements = list(zip(units, of_units, strict=True))
    for name, total in zip(outputs, of_outputs, strict=True):
        fits_one_line = len(f"{name} = {total}") <= WIDTH
        statements.append((name, (form or ("{}" if fits_one_line else "({})")).format(total)))
    return "\n".join(wrapped(f"{name} = ".replace(" ", UNBREAKABLE) + value) for name, value in statements)


def network_equation(network: Network, input_names: Sequence[str], output_names: Sequence[str]) -> str:
    """A network on a table, with the columns' names."""
    return assignments(network, list(map(symbol, input_names)), list(map(symbol, output_names)), DIGITS)
