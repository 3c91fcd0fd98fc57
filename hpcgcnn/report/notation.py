"""Laws and networks as SymPy's expressions, printed as Python's arithmetic or as LaTeX."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import sympy
from sympy.printing.latex import LatexPrinter
from sympy.printing.str import StrPrinter

from hpcgcnn.model.law import Equation, Factor, Function, Operator, Term, linear_part
from hpcgcnn.model.network import Activation, Network
from hpcgcnn.model.stencil import Tap
from hpcgcnn.report.text import UNBREAKABLE, WIDTH, numbered_names, wrapped

DIGITS = 12
Expression = Any
Definitions = list[tuple[str, Expression]]
_CALLS: dict[Any, Callable[[Expression], Expression]] = {
    "identity": lambda z: z,
    "reciprocal": lambda z: power(z, -1),
    "square": lambda z: power(z, 2),
    "cube": lambda z: power(z, 3),
}


def named(name: str) -> Expression:
    """Printed as it stands."""
    return sympy.Symbol(name)


def power(base: Expression, exponent: int) -> Expression:
    return base if exponent == 1 else sympy.Pow(base, exponent, evaluate=False)


def product(factors: Iterable[Expression]) -> Expression:
    return sympy.Mul(*(power(*each) for each in Counter(factors).items()), evaluate=False)


def applied(function: str, argument: Expression) -> Expression:
    return _CALLS.get(function, sympy.Function(function))(argument)


def _signed(sign: float, term: Expression) -> Expression:
    return term if sign > 0 else sympy.Mul(-1, *sympy.Mul.make_args(term), evaluate=False)


def combination(constant: float, parts: Iterable[tuple[float, Expression]], digits: int = DIGITS) -> Expression:
    """constant + the sum of weight x part, in that order and without its zeros. Weights that print alike share one."""
    by_size: dict[float, list[tuple[float, Expression]]] = defaultdict(list)
    for weight, part in parts:
        by_size[float(f"{abs(weight):.{digits}g}")].append((weight, part))
    terms = [sympy.Float(float(f"{constant:.{digits}g}"))] if constant else []
    for size, members in by_size.items():
        sign = 1 if members[0][0] > 0 else -1
        if size == 1:
            terms += [_signed(*member) for member in members]
        elif size:
            group = sympy.Add(*(_signed(sign * weight, part) for weight, part in members), evaluate=False)
            terms.append(sympy.Mul(sympy.Float(sign * size), *sympy.Mul.make_args(group), evaluate=False))
    return sympy.Add(*terms, evaluate=False)


def network_definitions(
    network: Network, inputs: Sequence[str], outputs: Sequence[str], form: str = "{}{}"
) -> tuple[Definitions, Definitions]:
    """Of each unit, and of each output."""
    units = numbered_names("h", network.n_units, (name.partition("[")[0] for name in (*inputs, *outputs)), form)
    x, h = list(map(named, inputs)), list(map(named, units))
    of_units = [
        applied(Activation(code).label, combination(threshold, zip(weights, x, strict=True)))
        for code, threshold, weights in zip(network.activations, network.thresholds, network.weights, strict=True)
    ]
    of_outputs = [
        combination(bias, zip([*direct, *betas], [*x, *h], strict=True))
        for bias, direct, betas in zip(network.bias, network.direct, network.output_weights, strict=True)
    ]
    return list(zip(units, of_units, strict=True)), list(zip(outputs, of_outputs, strict=True))


class LawNotation:
    """A factor that has no entry in `names` is written out where it stands."""

    def __init__(self, tap_name: Callable[[Tap], str], names: dict[Factor, str], digits: int = DIGITS) -> None:
        self._tap_name, self._names, self._digits = tap_name, names, digits

    def definitions(self) -> Definitions:
        return [(name, self.written_out(factor)) for factor, name in self._names.items()]

    def written_out(self, factor: Factor) -> Expression:
        if isinstance(factor, Operator):
            return self.total((Term(1.0, (factor,)),))
        return applied(Function(factor.function).label, self.total((Term(1.0, (factor.operator,)), *factor.nonlinear)))

    def total(self, terms: Equation) -> Expression:
        linear = linear_part(terms)
        parts = [(weight, named(self._tap_name(tap))) for tap, weight in zip(linear.taps, linear.weights, strict=True)]
        parts += [(term.coefficient, product(map(self._factor, term.factors))) for term in terms if not term.is_linear]
        return combination(linear.shift, parts, self._digits)

    def term_by_term(self, terms: Equation) -> Expression:
        """In their own order, and each with its own coefficient."""
        return sympy.Add(*(self.total((term,)) for term in terms), evaluate=False)

    def _factor(self, factor: Factor) -> Expression:
        return named(self._names[factor]) if factor in self._names else self.written_out(factor)


class _Python(StrPrinter):
    def _print_Float(self, number: Expression) -> str:
        return repr(float(number)).removesuffix(".0")

    def _print_Symbol(self, symbol: Expression) -> str:
        return str(symbol.name).replace(" ", UNBREAKABLE)

    def _print_Function(self, unit: Expression) -> str:
        argument = self._print(unit.args[0])
        return f"clip({argument}, -1, 1)" if unit.name == "saturating" else f"{unit.name}({argument})"


class _Latex(LatexPrinter):
    def _print_Float(self, number: Expression) -> str:
        digits, _, exponent = _Python().doprint(number).partition("e")
        return rf"{digits}\times10^{{{int(exponent)}}}" if exponent else digits

    def _print_Symbol(self, symbol: Expression) -> str:
        return str(symbol.name)

    def _print_Function(self, unit: Expression, exp: str | None = None) -> str:
        name = {"saturating": "sat", "inverse_laplacian": r"\nabla^{-2}"}.get(unit.name, unit.name)
        call = (rf"\operatorname{{{name}}}" if name.isalpha() else name) + f"({self._print(unit.args[0])})"
        return call if exp is None else f"{call}^{{{exp}}}"


def _unbroken(text: str) -> str:
    """So that a line can be wrapped only before a sign."""
    return re.sub(r" (?![+-] )", UNBREAKABLE, text)


def as_python(expression: Expression) -> str:
    return _unbroken(_Python({"order": "none"}).doprint(expression))


def as_latex(expression: Expression) -> str:
    """With plain brackets, since a line may end inside them."""
    latex = _Latex({"order": "none", "mul_symbol": r"\,"}).doprint(expression)
    return _unbroken(re.sub(r"\\left|\\right", "", latex))


def assignments(definitions: Definitions, form: str = "") -> str:
    """A Python statement for each. A sum goes into `form`, or into brackets if it needs several lines."""
    lines = []
    for name, expression in definitions:
        left, right = f"{name} = ".replace(" ", UNBREAKABLE), as_python(expression)
        is_long = len(left + right) > WIDTH and expression.is_Add
        lines.append(wrapped(left + (form.replace(" ", UNBREAKABLE) or ("({})" if is_long else "{}")).format(right)))
    return "\n".join(lines)


def network_text(network: Network, inputs: Sequence[str], outputs: Sequence[str]) -> str:
    units, totals = network_definitions(network, inputs, outputs)
    return assignments(units + totals)
