"""Each kind of law and lattice beside a plain Numba loop, on one core.

    python -m benchmarks.lattice [WORD ...]     only the cases whose name has one of these words

Both sides go from a start array to an array of the frames kept, and must agree. The Numba loop has its constants,
offsets and precision compiled in, and its compilation is not timed.
"""

from benchmarks.timing import side_by_side  # isort: skip
from benchmarks import report  # isort: skip

import itertools
import math
import sys
import warnings
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

import numba
import numpy as np

import hpcgcnn
from benchmarks.laws import model_of, random_network
from hpcgcnn.model.network import Activation
from hpcgcnn.model.stencil import Stencil

UNITS = 12
ACTIVATIONS = {
    Activation.SATURATING: "min(max(z, real(-1)), real(1))",
    Activation.TANH: "np.tanh(z)",
    Activation.SQUARE: "z * z",
    Activation.CUBE: "z * z * z",
}
LOOP = """
def loop(a, b, frames, steps, every):
    for step in range(1, steps + 1):
        for plane in a:
            wrap(plane)
        for z_ in range(a.shape[1] - 2 * RZ):
            for y in range(a.shape[2] - 2 * RY):
{row}
        a, b = b, a
        if step % every == 0:
            for c, z_, y in np.ndindex(frames.shape[1:4]):
                kept, row = frames[step // every, c, z_, y], a[c, z_ + RZ, y + RY, RX:]
                for x in range(len(kept)):
                    kept[x] = row[x]

def wrap(a):
    nz, ny, nx = a.shape
    for z in range(nz):
        for y in range(ny):
            for k in range(RX):
                a[z, y, k], a[z, y, nx - RX + k] = a[z, y, nx - 2 * RX + k], a[z, y, RX + k]
        for k in range(RY):
            for x in range(nx):
                a[z, k, x], a[z, ny - RY + k, x] = a[z, ny - 2 * RY + k, x], a[z, RY + k, x]
    for k in range(RZ):
        for y in range(ny):
            for x in range(nx):
                a[k, y, x], a[nz - RZ + k, y, x] = a[nz - 2 * RZ + k, y, x], a[RZ + k, y, x]

def fold(x):
    return real(6) * min(max(x, real(-1 / 3)), real(1 / 3)) - real(3) * x
"""
Reader = Callable[..., str]  # the source text of a cell, from its offset and channel
Body = Callable[[Reader, int], list[str]]  # for some dimensions, the statements that compute one cell


@dataclass(frozen=True)
class Case:
    name: str
    law: Any
    body: Body
    shape: tuple[int, ...]
    steps: int
    every: int = 0  # 0 keeps the last frame only
    channels: int = 1
    radius: int = 1
    precision: str = "float64"


def nearest(at: Reader, dimensions: int, form: str = "{}", channel: int = 0) -> str:
    offsets = [sign * unit for unit in np.eye(dimensions, dtype=int) for sign in (-1, 1)]
    return "(" + " + ".join(form.format(at(*offset, channel=channel)) for offset in offsets) + ")"


def eq27(at: Reader, _: int) -> list[str]:
    corners = " + ".join(at(*offset) for offset in itertools.product((-1, 1), repeat=2))
    edges = nearest(at, 2, "{0} * {0}")
    return [
        f"s = {corners}",
        f"o0[x] = real(1) - real(0.96) * {at()} * {at()} - real(0.112) * {edges} - real(0.012) * s * s",
    ]


def kaneko(at: Reader, d: int) -> list[str]:
    return [f"o0[x] = real(1) - real(1.26) * {at()} * {at()} - real({0.27 / d}) * {nearest(at, d, '{0} * {0}')}"]


def miller_huse(at: Reader, d: int) -> list[str]:
    return [f"o0[x] = real(0.2) * fold({at()}) + real({0.4 / d}) * {nearest(at, d, 'fold({})')}"]


def chua_yang(at: Reader, d: int) -> list[str]:
    return [f"z = real(2) * {at()} + {nearest(at, d)} - real(3)", f"o0[x] = {ACTIVATIONS[Activation.SATURATING]}"]


def fitzhugh_nagumo(at: Reader, d: int) -> list[str]:
    du, dv = (f"({nearest(at, d, channel=c)} - {2 * d} * {name})" for c, name in enumerate("uv"))
    u, v = (
        f"o0[x] = u + 0.04 * (0.2 * {du} + u - u * u * u - v)",
        f"o1[x] = v + 0.04 * (3 * {dv} + 1.5 * (u - 0.8 * v))",
    )
    return [f"u, v = {at()}, {at(channel=1)}", u, v]


def network_case(name: str, activation: Activation, shape: tuple[int, ...], steps: int, **options: Any) -> Case:
    stencil = Stencil.box([options.get("radius", 1)] * len(shape), 1, options.get("channels", 1))
    model, taps = model_of(net := random_network(activation, UNITS, stencil), stencil), stencil.taps

    def body(at: Reader, _: int) -> list[str]:
        statements = []
        for unit, (threshold, weights) in enumerate(zip(net.thresholds, net.weights, strict=True)):
            terms = [
                f"real({w}) * {at(*tap.offset, channel=tap.channel)}" for w, tap in zip(weights, taps, strict=True)
            ]
            statements += [f"z = real({threshold}) + {' + '.join(terms)}", f"g{unit} = {ACTIVATIONS[activation]}"]
        sums = [" + ".join(f"real({w}) * g{unit}" for unit, w in enumerate(row)) for row in net.output_weights]
        return statements + [f"o{c}[x] = {total}" for c, total in enumerate(sums)]

    return Case(name, model, body, shape, steps, **options)


def cases() -> Iterator[Case]:
    square = (2048, 2048)
    yield Case("wei-billings", "wei-billings", eq27, square, 64)
    yield Case("kaneko 1-D", "kaneko", kaneko, (2**22,), 64)
    yield Case("kaneko 2-D", "kaneko", kaneko, square, 64)
    yield Case("kaneko 3-D", "kaneko", kaneko, (200, 200, 200), 32)
    yield Case("miller-huse", "miller-huse", miller_huse, square, 64)
    yield Case("chua-yang", "chua-yang", chua_yang, square, 64)
    yield Case("fitzhugh-nagumo, two channels", "fitzhugh-nagumo", fitzhugh_nagumo, square, 32, channels=2)
    yield Case("wei-billings, small", "wei-billings", eq27, (64, 64), 20_000)
    yield Case("wei-billings, float32", "wei-billings", eq27, square, 64, precision="float32")
    yield Case("wei-billings, every frame", "wei-billings", eq27, (1024, 1024), 64, every=1)
    yield Case("wei-billings, small, every frame", "wei-billings", eq27, (64, 64), 10_000, every=1)
    for activation in Activation:
        yield network_case(f"network, {activation.label}", activation, (512, 512), 40 if activation != 1 else 8)
    saturating = Activation.SATURATING
    yield network_case("network, 1-D", saturating, (2**18,), 100)
    yield network_case("network, 3-D", saturating, (64, 64, 64), 20)
    yield network_case("network, radius 2", saturating, (512, 512), 20, radius=2)
    yield network_case("network, two channels", saturating, (512, 512), 20, channels=2)
    yield network_case("network, small", saturating, (64, 64), 2000)
    yield network_case("network, float32", saturating, (512, 512), 80, precision="float32")
    yield network_case("network, every frame", saturating, (512, 512), 40, every=1)


def numba_loop(case: Case) -> Callable[[np.ndarray, int, int], np.ndarray]:
    reach, rows = [0] * (3 - len(case.shape)) + [case.radius] * len(case.shape), {}

    def at(*offset: int, channel: int = 0) -> str:
        z, y, x = np.add([0] * (3 - len(offset)) + list(offset), reach)
        rows[f"r{channel}_{z}_{y}"] = f"a[{channel}, z_ + {z}, y + {y}]"
        return f"r{channel}_{z}_{y}[x + {x}]"

    statements = case.body(at, len(case.shape))
    rows |= {f"o{c}": f"b[{c}, z_ + RZ, y + RY, RX:]" for c in range(case.channels)}
    lines = [f"{name} = {row}" for name, row in rows.items()]
    lines += ["for x in range(a.shape[3] - 2 * RX):", *(f"    {statement}" for statement in statements)]
    scope = {"np": np, "real": getattr(np, case.precision), **dict(zip(("RZ", "RY", "RX"), reach, strict=True))}
    exec(LOOP.format(row="\n".join(" " * 16 + line for line in lines)), scope)
    scope |= {name: numba.njit(fastmath=True)(scope[name]) for name in ("wrap", "fold", "loop")}

    def run(start: np.ndarray, steps: int, every: int) -> np.ndarray:
        planes = start.reshape(case.channels, *[1] * (3 - len(case.shape)), *case.shape)
        a = np.pad(planes, [(0, 0), *((r, r) for r in reach)])
        frames = np.empty((steps // every + 1, *planes.shape), start.dtype)
        frames[0] = planes
        scope["loop"](a, np.zeros_like(a), frames, steps, every)
        return frames.reshape(-1, *start.shape)

    return run


def measure(case: Case) -> None:
    shape = (case.channels, *case.shape) if case.channels > 1 else case.shape
    start, every = np.random.default_rng(0).random(shape).astype(case.precision), case.every or case.steps
    ours, theirs = partial(hpcgcnn.simulate, case.law, precision=case.precision), numba_loop(case)
    np.testing.assert_allclose(ours(start, 2), theirs(start, 2, 1), atol=1e3 * np.finfo(case.precision).eps)
    runs = {"ours": partial(ours, start, case.steps, every=every), "numba": partial(theirs, start, case.steps, every)}
    rates = {name: math.prod(case.shape) * case.steps / time / 1e6 for name, time in side_by_side(runs, 5).items()}
    report(case=case.name, shape=case.shape, **rates, unit="M cell updates/s", ratio=rates["ours"] / rates["numba"])


if __name__ == "__main__":
    warnings.simplefilter("ignore", hpcgcnn.RangeWarning)
    for case in cases():
        if any(word in case.name for word in sys.argv[1:] or [""]):
            measure(case)
