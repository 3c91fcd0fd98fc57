"""Typed equations at default settings, on one core, beside a plain ETDRK4 in NumPy and beside py-pde.

The reference is that ETDRK4 in very short steps. As a rival it gets the fewest sub-steps that are as accurate as we
are, which a user would have to find by trial. Errors are the largest in the last frame, over that frame's range.
"""

from benchmarks.timing import side_by_side  # isort: skip

import importlib.util
from collections.abc import Callable
from functools import partial

import numpy as np

import hpcgcnn
from benchmarks import report

Array = np.ndarray


def etdrk4(linear: Callable, nonlinear: Callable, start: Array, dx: float, time: float, steps: int) -> Array:
    """Kassam & Trefethen (2005). `linear` takes the wavenumbers, and `nonlinear` the field, those and the transform."""
    along = [*map(np.fft.fftfreq, start.shape[:-1]), np.fft.rfftfreq(start.shape[-1])]
    k, h, axes = np.ix_(*(2 * np.pi * each / dx for each in along)), time / steps, range(start.ndim)
    rates = h * linear(*k)
    z = rates[..., None] + np.exp(2j * np.pi * (np.arange(16) + 0.5) / 16)
    whole, half, e = np.exp(rates), np.exp(rates / 2), np.exp(z)
    tops = (
        z * z * (np.exp(z / 2) - 1),
        e * (4 - 3 * z + z * z) - 4 - z,
        2 + z + e * (z - 2),
        e * (4 - z) - 4 - 3 * z - z * z,
    )
    q, f1, f2, f3 = (h * (top / z**3).mean(-1) for top in tops)

    def rest(modes: Array) -> Array:
        return nonlinear(np.fft.irfftn(modes, start.shape, axes), k, np.fft.rfftn)

    v = np.fft.rfftn(start)
    for _ in range(steps):
        nv = rest(v)
        na = rest(a := half * v + q * nv)
        nb = rest(half * v + q * na)
        v = whole * v + f1 * nv + 2 * f2 * (na + nb) + f3 * rest(half * a + q * (2 * nb - nv))
    return np.fft.irfftn(v, start.shape, axes)


def smooth(shape: tuple[int, ...], cells: float) -> Array:
    """A random periodic field whose features are about so many cells wide."""
    noise, waves = np.random.default_rng(0).normal(size=shape), np.ix_(*map(np.fft.fftfreq, shape))
    field = np.fft.ifftn(np.fft.fftn(noise) * np.exp(-sum((2 * cells * k) ** 2 for k in waves))).real
    return field / field.std() / 2


def error(frame: Array, expected: Array) -> float:
    return float(np.abs(frame - expected).max() / np.ptp(expected))


def burgers(u: Array, k: tuple[Array, ...], transform: Callable) -> Array:
    return -0.5j * k[0] * transform(u * u)


ALLEN_CAHN = "u_xx + u_yy + u - u**3", lambda y, x: 1 - x * x - y * y, lambda u, k, transform: transform(-u * u * u)
PERIODIC = {  # the equation, twice; the cells, the width of the start's features, dx, dt and the steps
    "Kuramoto-Sivashinsky": ("-u*u_x - u_xx - u_xxxx", lambda k: k**2 - k**4, burgers, (4096,), 8, 0.39, 0.5, 100),
    "Korteweg-de Vries": ("-u*u_x - u_xxx", lambda k: 1j * k**3, burgers, (4096,), 12, 0.39, 0.5, 100),
    "Allen-Cahn": (*ALLEN_CAHN, (128, 128), 8, 0.4, 0.5, 20),
    "Cahn-Hilliard": (
        "(3*u**2 - 1)*(u_xx + u_yy) + 6*u*(u_x**2 + u_y**2) - u_xxxx - 2*u_xxyy - u_yyyy",
        lambda y, x: x * x + y * y - (x * x + y * y) ** 2,
        lambda u, k, transform: -(k[0] ** 2 + k[1] ** 2) * transform(u * u * u),
        *((96, 96), 8, 0.5, 1.0, 20),
    ),
}


def periodic(name: str) -> None:
    text, linear, nonlinear, shape, width, dx, dt, steps = PERIODIC[name]
    start = smooth(shape, width)
    ours, plain = (
        partial(hpcgcnn.simulate, {"u_t": text}, start, steps, dx=dx, dt=dt),
        partial(etdrk4, linear, nonlinear, start, dx, dt * steps),
    )
    expected = plain(64 * steps)
    reached = error(ours()[-1], expected)
    with np.errstate(all="ignore"):
        parts = next(n for n in (1, 2, 4, 8, 16, 32, 64) if error(plain(n * steps), expected) <= reached)
    seconds = side_by_side({"ours": ours, "etdrk4": partial(plain, parts * steps)}, 1)
    report(case=name, cells=shape, error=reached, **seconds, its_sub_steps=parts)


def with_ends(side: int = 128, dx: float = 0.4, time: float = 10.0) -> None:
    """Allen-Cahn between walls, which is a quarter of a mirrored periodic lattice."""
    field, quarter = smooth((2 * side, 2 * side), 8), (slice(side),) * 2
    field = (field + field[::-1] + field[:, ::-1] + field[::-1, ::-1]) / 2
    start, expected = field[quarter], etdrk4(*ALLEN_CAHN[1:], field, dx, time, 200)[quarter]
    runs = {"ours": lambda: hpcgcnn.simulate({"u_t": ALLEN_CAHN[0]}, start, 20, "edge", dx=dx, dt=time / 20)[-1]}
    if importlib.util.find_spec("pde"):
        import pde

        state = pde.ScalarField(pde.CartesianGrid([(0, side * dx)] * 2, side), start)
        solver = pde.RungeKuttaSolver(pde.PDE({"u": "laplace(u) + u - u**3"}, bc={"derivative": 0}), adaptive=True)
        stepper = solver.make_stepper(state, 1e-3)  # compiled once, and not timed

        def theirs() -> Array:
            stepper(copy := state.copy(), 0.0, time)
            return copy.data

        runs["py_pde"] = theirs
    errors = {f"{name}_error": error(run(), expected) for name, run in runs.items()}
    report(case="Allen-Cahn between walls", cells=start.shape, **errors, **side_by_side(runs, 1))


if __name__ == "__main__":
    for case in PERIODIC:
        periodic(case)
    with_ends()
