"""Find differential equations in films that SciPy has solved: are the terms exact, and do the error bars hold?

python -m benchmarks.equations [--seeds N] [--noise SHARE] [NAME...]
"""

import argparse
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import sympy
from scipy.fft import fftn, ifftn
from scipy.integrate import solve_ivp

import hpcgcnn

Derivative = Callable[[np.ndarray, str], np.ndarray]


@dataclass
class System:
    equation: dict[str, str]
    rates: Callable[..., list[np.ndarray]]  # of a spectral derivative d(u, "xx"), and of the state's fields
    shape: tuple[int, ...]
    dx: float
    dt: float
    frames: int
    means: tuple[float, ...]  # of the random start
    size: float = 1.0  # its standard deviation
    width: float = 4.0  # and the cells over which it is smooth
    margin: int = 0  # cells cut from the ends, which leaves them open

    @cached_property
    def film(self) -> np.ndarray:
        space = tuple(range(-len(self.shape), 0))
        waves = np.meshgrid(*(2 * np.pi * np.fft.fftfreq(n) for n in self.shape), indexing="ij", sparse=True)

        def d(u: np.ndarray, axes: str) -> np.ndarray:
            """Axes are separated by + for a sum of derivatives."""
            symbols = [[1j * waves[-1 - "xyz".index(axis)] / self.dx for axis in part] for part in axes.split("+")]
            return np.real(ifftn(fftn(u) * sum(np.prod(np.broadcast_arrays(*each), axis=0) for each in symbols)))

        white = np.random.default_rng(0).normal(size=(len(self.means), *self.shape))
        blur = np.exp(-sum(k**2 for k in waves) * self.width**2 / 2)
        start = np.real(ifftn(fftn(white, axes=space) * blur, axes=space))
        start = (self.size * start.T / start.std() + self.means).T
        times = self.dt * np.arange(self.frames)
        solution = solve_ivp(
            lambda _, state: np.ravel(self.rates(d, *state.reshape(start.shape))),
            times[[0, -1]],
            start.ravel(),
            t_eval=times,
            rtol=1e-6,
            atol=1e-7 * self.size,
        )
        film = solution.y.T.reshape(self.frames, *start.shape)[:, : len(self.equation)]
        return np.array(film[(..., *(slice(self.margin, n - self.margin) for n in self.shape))])

    def noisy(self, share: float, seed: int) -> np.ndarray:
        spread = self.film.std(axis=(0, *range(2, self.film.ndim)), keepdims=True)
        return np.array(self.film + share * spread * np.random.default_rng(seed).normal(size=self.film.shape))

    def fitted(self, share: float, seed: int) -> hpcgcnn.GCNN:
        axes = "tc" + "zyx"[-len(self.shape) :]
        return hpcgcnn.GCNN(axes=axes, dx=self.dx, dt=self.dt).fit(self.noisy(share, seed))


# fmt: off
DEVELOPMENT = {
    "burgers-open": System(
        {"u_t": "-u*u_x + 0.1*u_xx"}, lambda d, u: [-u * d(u, "x") + 0.1 * d(u, "xx")],
        (320,), 0.05, 0.02, 120, (0.3,), width=8, margin=32),
    "sine-gordon": System(
        {"u_tt": "u_xx - sin(u)"}, lambda d, u, p: [p, d(u, "xx") - np.sin(u)],
        (256,), 0.2, 0.1, 200, (0, 0), size=1.5, width=6),
    "cahn-hilliard-2d": System(
        {"u_t": "3*u**2*(u_xx + u_yy) + 6*u*(u_x**2 + u_y**2) - u_xx - u_yy - u_xxxx - 2*u_xxyy - u_yyyy"},
        lambda d, u: [d(u**3 - u - d(u, "xx+yy"), "xx+yy")], (64, 64), 0.9, 0.3, 60, (0,), size=0.4, width=2.5),
    "lambda-omega-2d": System(
        {"u_t": "0.1*(u_xx + u_yy) + u - (u**2 + v**2)*(u - v)",
         "v_t": "0.1*(v_xx + v_yy) + v - (u**2 + v**2)*(u + v)"},
        lambda d, u, v: [0.1 * d(u, "xx+yy") + u - (u**2 + v**2) * (u - v),
                         0.1 * d(v, "xx+yy") + v - (u**2 + v**2) * (u + v)], (64, 64), 0.2, 0.08, 60, (0, 0), size=0.7),
    "heat-in-kelvin-3d": System(
        {"u_t": "1e-5*(u_xx + u_yy + u_zz) - 4e-4*u_x"}, lambda d, u: [1e-5 * d(u, "xx+yy+zz") - 4e-4 * d(u, "x")],
        (24, 24, 24), 0.01, 2.0, 30, (290,), size=5, width=2),
}
UNSEEN = {
    "allen-cahn-3d": System(
        {"u_t": "0.5*(u_xx + u_yy + u_zz) + u - u**3"}, lambda d, u: [0.5 * d(u, "xx+yy+zz") + u - u**3],
        (28, 28, 28), 0.6, 0.1, 36, (0,), size=0.5, width=2),
    "damped-wave-open-2d": System(
        {"u_tt": "90000*(u_xx + u_yy) - 40*u_t"}, lambda d, u, p: [p, 9e4 * d(u, "xx+yy") - 40 * p],
        (80, 80), 0.5, 1e-3, 60, (0, 0), size=1e-3, width=3, margin=8),
    "brusselator": System(
        {"u_t": "0.2*u_xx + 1 - 4*u + u**2*v", "v_t": "0.1*v_xx + 3*u - u**2*v"},
        lambda d, u, v: [0.2 * d(u, "xx") + 1 - 4 * u + u**2 * v, 0.1 * d(v, "xx") + 3 * u - u**2 * v],
        (256,), 0.15, 0.05, 300, (1.2, 2.8), size=0.4, width=6),
    "burgers-2d": System(
        {"u_t": "-u*u_x - v*u_y + 0.1*(u_xx + u_yy)", "v_t": "-u*v_x - v*v_y + 0.1*(v_xx + v_yy)"},
        lambda d, u, v: [-u * d(w, "x") - v * d(w, "y") + 0.1 * d(w, "xx+yy") for w in (u, v)],
        (64, 64), 0.1, 0.03, 50, (0, 0), size=0.7),
    "exponential-sink": System(
        {"u_t": "0.3*u_xx + 1 - exp(u)"}, lambda d, u: [0.3 * d(u, "xx") + 1 - np.exp(u)],
        (512,), 0.1, 0.02, 100, (0,), size=1.2, width=6),
}
# fmt: on
SYSTEMS = DEVELOPMENT | UNSEEN


def deviations(model: hpcgcnn.GCNN, equation: dict[str, str]) -> np.ndarray | None:
    """Rows of each term's relative error, and its error in standard errors; None unless the terms are the true ones."""
    sides = {left: sympy.expand(sympy.sympify(right)).as_coefficients_dict() for left, right in equation.items()}
    true = {(left, term): float(value) for left, side in sides.items() for term, value in side.items()}
    rows = model.coefficients_.to_numpy() if model.pde_ else []
    found = {(left, sympy.sympify(term)): (value, error) for left, term, value, error in rows}
    if found.keys() != true.keys():
        return None
    return np.array([abs(found[key][0] - value) / np.abs([value, found[key][1]]) for key, value in true.items()])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", default=list(SYSTEMS))
    parser.add_argument("--seeds", type=int, default=1)
    parser.add_argument("--noise", type=float, default=0.05)
    given = parser.parse_args()
    for name in given.names:
        system, exact, _ = SYSTEMS[name], [], SYSTEMS[name].film
        start = time.process_time()
        for seed in range(given.seeds):
            if (found := deviations(model := system.fitted(given.noise, seed), system.equation)) is None:
                print(f"{name}, seed {seed}: {model.pde_}")
            else:
                exact.append(found)
        rows, seconds = np.vstack(exact or [np.nan, np.nan]).reshape(-1, 2), (time.process_time() - start) / given.seeds
        print(
            f"{name:20} exact {len(exact)}/{given.seeds}  largest error {rows[:, 0].max():.2%}  "
            f"95% intervals hold {np.sum(rows[:, 1] < 1.96)}/{len(rows)}  {seconds:.1f} s a fit",
            flush=True,
        )


if __name__ == "__main__":
    main()
