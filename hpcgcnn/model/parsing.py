"""A user's terms, from text. It is parsed into a few kinds of node, and never evaluated."""

import ast
import math
import operator
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import sympy

from hpcgcnn.errors import InputError
from hpcgcnn.model.law import MOST_FACTORS, Equation, Factor, Function, Operator, Term, Unit, linear_part
from hpcgcnn.model.stencil import FIELD_NAMES, T, Tap
from hpcgcnn.settings.sections import MAX_RADIUS

ARITHMETIC = {ast.Add: operator.add, ast.Sub: operator.sub, ast.Mult: operator.mul, ast.Div: operator.truediv}
# SymPy is told nothing of these, so it leaves them as the user wrote them.
LOCAL = ("sin", "cos", "exp", "log", "sqrt", "abs", "tanh")
FUNCTIONS = {name: sympy.Function(name) for name in (*LOCAL, "mean", "inverse_laplacian")}
DERIVED: dict[str, Callable[[Any], Any]] = {
    "tan": lambda z: FUNCTIONS["sin"](z) / FUNCTIONS["cos"](z),
    "sinh": lambda z: (FUNCTIONS["exp"](z) - FUNCTIONS["exp"](-z)) / 2,
    "cosh": lambda z: (FUNCTIONS["exp"](z) + FUNCTIONS["exp"](-z)) / 2,
}
MOST_DERIVATIVES = 8


class _Reader:
    atoms, functions = "cells", {name: FUNCTIONS[name] for name in LOCAL} | DERIVED

    def __init__(self, channels: Mapping[str, int], space: str) -> None:
        self.channels, self.space, self.taps = channels, space, dict[Any, Tap]()

    def expression(self, node: ast.expr) -> Any:
        match node:
            case ast.Constant(value=int() | float() as number) if math.isfinite(number):
                return sympy.Float(number)
            case ast.Name(id=name):
                return self._cell(name, [])
            case ast.Subscript(value=ast.Name(id=name), slice=index):
                return self._cell(name, index.elts if isinstance(index, ast.Tuple) else [index])
            case ast.UnaryOp(op=ast.USub() | ast.UAdd() as sign, operand=operand):
                return self.expression(operand) * (-1 if isinstance(sign, ast.USub) else 1)
            case ast.BinOp(left=left, op=ast.Pow(), right=right):
                base, exponent = self.expression(left), self.expression(right)
                if not exponent.is_Number or abs(exponent) > MOST_FACTORS:
                    raise ValueError(f"an exponent must be a number up to {MOST_FACTORS}")
                return base ** sympy.Rational(float(exponent))
            case ast.BinOp(left=left, op=sign, right=right) if type(sign) in ARITHMETIC:
                return ARITHMETIC[type(sign)](self.expression(left), self.expression(right))
            case ast.Call(func=ast.Name(id=name), args=[argument], keywords=[]) if name in self.functions:
                return self.functions[name](self.expression(argument))
        raise ValueError(f"a term has only numbers, {self.atoms}, + - * / **, and {', '.join(self.functions)}")

    def _cell(self, name: str, indices: Sequence[ast.expr]) -> Any:
        if name not in self.channels:
            raise ValueError(f"{name} is not one of the channels: {', '.join(self.channels)}")
        shifts = dict(map(_shift, indices))
        if len(shifts) < len(indices) or not set(shifts) <= {"t", *self.space}:
            raise ValueError(f"a cell is written as {name}[{','.join(f't{self.space}')}], with shifts such as x-1")
        if shifts.get("t", 0) > 0 or max(map(abs, shifts.values()), default=0) > MAX_RADIUS:
            raise ValueError(f"t is the newest frame that a law reads, and a shift is at most {MAX_RADIUS}")
        offset = tuple(shifts.get(axis, 0) for axis in self.space)
        return self._symbol(Tap(1 - shifts.get("t", 0), self.channels[name], offset))

    def _symbol(self, tap: Tap) -> Any:
        self.taps[symbol := sympy.Symbol(str(tap))] = tap
        return symbol

    def terms(self, expression: Any) -> Equation:
        terms = []
        for addend in sympy.Add.make_args(expression):
            number, rest = addend.as_coeff_Mul()
            factors = [f for part in sympy.Mul.make_args(rest) if part != 1 for f in self._factors(*part.as_base_exp())]
            if len(factors) > MOST_FACTORS or not math.isfinite(number):
                raise ValueError(f"its numbers must be finite, and a product has at most {MOST_FACTORS} factors")
            terms.append(Term(float(number), tuple(factors)))
        return tuple(terms)

    def _factors(self, base: Any, exponent: Any) -> list[Factor]:
        if exponent < 0:
            return [self._unit(Function.RECIPROCAL, base**-exponent)]
        if exponent.q > 2:
            return [self._unit(Function.EXP, exponent * FUNCTIONS["log"](base))]
        if exponent.q == 2:
            factor = self._unit(Function.SQRT, base)
        elif base in self.taps:
            factor = Operator.sum_of(self.taps[base])
        elif base.func in FUNCTIONS.values():
            factor = self._unit(Function[base.name.upper()], *base.args)
        elif base.is_Add:
            factor = self._unit(Function.IDENTITY, base)
        else:
            raise ValueError("its numbers must be real and finite")
        return [factor] * min(exponent.p, MOST_FACTORS + 1)

    def _unit(self, function: Function, argument: Any) -> Factor:
        terms = self.terms(argument)
        linear, nonlinear = linear_part(terms), tuple(term for term in terms if not term.is_linear)
        return linear if function == Function.IDENTITY and not nonlinear else Unit(function, linear, nonlinear)


class _DerivativeReader(_Reader):
    atoms, functions = "derivatives such as u_xx", FUNCTIONS | DERIVED

    def __init__(self, channels: Mapping[str, int], space: str, parameters: Mapping[str, float]) -> None:
        super().__init__(channels, space)
        self.parameters = {"pi": math.pi, **parameters}
        self.coordinates = {"t": T} | {axis: k - len(space) for k, axis in enumerate(space)}

    def _cell(self, name: str, indices: Sequence[ast.expr]) -> Any:
        if indices:
            raise ValueError(f"a differential equation has {self.atoms}, and no cells in brackets")
        if name in self.parameters and name not in self.channels:
            return sympy.Float(self.parameters[name])
        if (channel := (self.coordinates | dict(self.channels)).get(name)) is not None:
            return self._symbol(Tap(1, channel, (0,) * len(self.space)))
        stem, _, axes = name.rpartition("_")
        if stem not in self.channels:
            known = ", ".join([*self.channels, *self.coordinates, *self.parameters])
            raise ValueError(f"{name} is not a channel, a coordinate or a parameter: those are {known}")
        if not set(axes) <= set(self.coordinates) or not 0 < len(axes) <= MOST_DERIVATIVES or axes.count("t") > 1:
            along = ", ".join(sorted(self.space))
            raise ValueError(f"{name}: a derivative is along {along}, up to {MOST_DERIVATIVES} times, or once along t")
        return self._symbol(Tap(1 + axes.count("t"), self.channels[stem], tuple(map(axes.count, self.space))))


def _shift(index: ast.expr) -> tuple[str, int]:
    match index:
        case ast.Name(id=axis):
            return axis, 0
        case ast.BinOp(left=ast.Name(id=axis), op=ast.Add() | ast.Sub() as sign, right=ast.Constant(value=int(cells))):
            return axis, cells if isinstance(sign, ast.Add) else -cells
    return "", 0


def parse_terms(
    key: str,
    texts: Sequence[str],
    names: Sequence[str],
    channels: int,
    space: str,
    derivatives: bool = False,
    parameters: Mapping[str, float] | None = None,
) -> list[Equation]:
    """`names` are those of the field's `channels` and then of the drive's. The field's also answer to u, v and w.

    With `derivatives` the terms are a differential equation's, and may name coordinates and `parameters`.
    """
    numbers = {name: k for known in (FIELD_NAMES[:channels], names) for k, name in enumerate(known)}
    reader = _DerivativeReader(numbers, space, parameters or {}) if derivatives else _Reader(numbers, space)
    parsed = []
    for text in texts:
        try:
            parsed.append(reader.terms(reader.expression(ast.parse(text.strip(), mode="eval").body)))
        except (ValueError, SyntaxError, ArithmeticError, RecursionError) as error:
            raise InputError(f"{key}: {text[:80]!r}: {error.args[0] if error.args else 'it divides by zero'}") from None
    return parsed
