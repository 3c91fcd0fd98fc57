"""The fastest public tools on our hot loops, each written the fastest way we know, in float64."""

import contextlib
import logging
import tempfile
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numba
import numpy as np

from benchmarks.timing import Run

jax.config.update("jax_enable_x64", True)
OFFSETS = [(i, j) for i in (-1, 0, 1) for j in (-1, 0, 1)]
Update = Callable[[Callable[[int, int], Any]], Any]  # a cell's next value, from a way to read its neighbours


def swarms(inputs: np.ndarray, residual: np.ndarray, particles: int, iterations: int) -> dict[str, Run]:
    """One constriction swarm, searching for one saturating unit of 9 inputs."""
    xt = np.ascontiguousarray(np.c_[np.ones(len(inputs)), inputs].T)
    start = np.random.default_rng(0).uniform(-1, 1, (particles, 11))

    def blas_cost(theta):
        g = theta[:, :10] @ xt
        np.clip(g, -1, 1, out=g)
        w = theta[:, 10]
        return w * w * np.einsum("pn,pn->p", g, g) - 2 * w * (g @ residual)

    def with_pyswarms():
        with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):  # it writes a log where it runs
            import pyswarms

            logging.disable(logging.CRITICAL)
            options = {"c1": 1.4961, "c2": 1.4961, "w": 0.7298}
            pyswarms.single.GlobalBestPSO(particles, 11, options).optimize(blas_cost, iterations, verbose=False)

    @numba.njit(fastmath=True)
    def with_numba(xt, residual, theta):
        theta = theta.copy()
        velocity, own, own_cost = np.zeros_like(theta), theta.copy(), np.full(len(theta), 1e300)
        for _ in range(iterations):
            for p in range(len(theta)):
                c, rg, gg = theta[p], 0.0, 0.0
                for n in range(xt.shape[1]):
                    z = c[0]
                    for k in range(1, 10):
                        z += c[k] * xt[k, n]
                    g = min(max(z, -1.0), 1.0)
                    rg += residual[n] * g
                    gg += g * g
                cost = c[10] * c[10] * gg - 2 * c[10] * rg
                if cost < own_cost[p]:
                    own_cost[p] = cost
                    own[p] = c
            best = own[own_cost.argmin()]
            for p in range(len(theta)):
                for k in range(11):
                    r1, r2 = np.random.rand(), np.random.rand()  # noqa: NPY002  # Numba's own generator
                    pull = r1 * (own[p, k] - theta[p, k]) + r2 * (best[k] - theta[p, k])
                    velocity[p, k] = 0.7298 * (velocity[p, k] + 2.05 * pull)
                    theta[p, k] += velocity[p, k]
        return own_cost.min()

    def move(state, key):
        theta, velocity, own, own_cost = state
        g = jnp.clip(theta[:, :10] @ xt, -1, 1)
        cost = ((residual - theta[:, 10:] * g) ** 2).sum(1)
        own = jnp.where((cost < own_cost)[:, None], theta, own)
        own_cost = jnp.minimum(cost, own_cost)
        r = jax.random.uniform(key, (2, *theta.shape))
        velocity = 0.7298 * (velocity + 2.05 * (r[0] * (own - theta) + r[1] * (own[own_cost.argmin()] - theta)))
        return (theta + velocity, velocity, own, own_cost), None

    keys = jax.random.split(jax.random.key(0), iterations)
    with_jax = jax.jit(lambda t: jax.lax.scan(move, (t, 0 * t, t, jnp.full(particles, 1e300)), keys)[0][3].min())
    return {
        "pyswarms": with_pyswarms,
        "numba": lambda: with_numba(xt, residual, start),
        "jax": lambda: with_jax(start).block_until_ready(),
    }


def _devito(update: Update, start: np.ndarray, steps: int) -> Run:
    """Devito is spared the periodic wrap."""
    import devito

    grid = devito.Grid(shape=start.shape, dtype=np.float64)
    u = devito.TimeFunction(name="u", grid=grid, space_order=1, time_order=1)
    u.data[0] = start
    (x, y), t = grid.dimensions, grid.stepping_dim
    operator = devito.Operator(devito.Eq(u.forward, update(lambda i, j: u[t, x + i, y + j])))
    return lambda: operator.apply(time_M=steps - 1)


def _jax(update: Update, start: np.ndarray, steps: int) -> Run:
    def step(_, field):
        padded = jnp.pad(field, 1, mode="wrap")
        return update(lambda i, j: padded[1 + i : 1 + i + len(start), 1 + j : 1 + j + len(start)])

    run, field = jax.jit(lambda field: jax.lax.fori_loop(0, steps, step, field)), jnp.asarray(start)
    return lambda: run(field).block_until_ready()


@numba.njit
def _wrap(a):
    a[0], a[-1] = a[-2], a[1]
    a[:, 0], a[:, -1] = a[:, -2], a[:, 1]


def network_steppers(start: np.ndarray, steps: int, c: np.ndarray, beta: np.ndarray) -> dict[str, Run]:
    """Saturating units, each a row of `c` with its threshold first, on a periodic square lattice."""
    import devito

    side = len(start)

    def network(at, clip):
        sums = (row[0] + sum(w * at(*o) for w, o in zip(row[1:], OFFSETS, strict=True)) for row in c.tolist())
        return sum(b * clip(z) for b, z in zip(beta.tolist(), sums, strict=True))

    @numba.njit(fastmath=True)
    def with_numba(a, b, c, beta):
        for _ in range(steps):
            _wrap(a)
            for i in range(1, side + 1):
                up, row, down, out = a[i - 1], a[i], a[i + 1], b[i, 1:]
                out[:] = 0.0
                for u in range(len(beta)):
                    c0, c1, c2, c3, c4, c5, c6, c7, c8, c9 = c[u]
                    weight = beta[u]
                    for j in range(side):
                        z = c0 + c1 * up[j] + c2 * up[j + 1] + c3 * up[j + 2]
                        z += c4 * row[j] + c5 * row[j + 1] + c6 * row[j + 2]
                        z += c7 * down[j] + c8 * down[j + 1] + c9 * down[j + 2]
                        out[j] += weight * min(max(z, -1.0), 1.0)
            a, b = b, a

    a, b = np.pad(start, 1), np.pad(start, 1)
    return {
        "devito": _devito(lambda at: network(at, lambda z: devito.Min(devito.Max(z, -1.0), 1.0)), start, steps),
        "jax": _jax(lambda at: network(at, lambda z: jnp.clip(z, -1, 1)), start, steps),
        "numba": lambda: with_numba(a, b, c, beta),
    }


def eq27_steppers(start: np.ndarray, steps: int) -> dict[str, Run]:
    side = len(start)

    def law(at):
        def phi(v):
            return 1 - 1.6 * v * v

        edges = phi(at(-1, 0)) + phi(at(1, 0)) + phi(at(0, -1)) + phi(at(0, 1))
        corners = at(-1, -1) + at(-1, 1) + at(1, -1) + at(1, 1)
        return 0.6 * phi(at(0, 0)) + 0.07 * edges + 0.12 * phi(0.25 * corners)

    @numba.njit(fastmath=True)
    def with_numba(a, b):
        for _ in range(steps):
            _wrap(a)
            for i in range(1, side + 1):
                up, row, down, out = a[i - 1], a[i], a[i + 1], b[i, 1:]
                for j in range(side):
                    edges = up[j + 1] ** 2 + down[j + 1] ** 2 + row[j] ** 2 + row[j + 2] ** 2
                    corners = up[j] + up[j + 2] + down[j] + down[j + 2]
                    out[j] = 1 - 0.96 * row[j + 1] ** 2 - 0.112 * edges - 0.012 * corners**2
            a, b = b, a

    a, b = np.pad(start, 1), np.pad(start, 1)
    return {"devito": _devito(law, start, steps), "jax": _jax(law, start, steps), "numba": lambda: with_numba(a, b)}
