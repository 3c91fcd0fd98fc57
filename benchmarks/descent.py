"""Gradient descent through `MLPRegressor(method="paper").fit`, beside Numba and JAX, on one core.

    python -m benchmarks.descent

Each does the same work: updates pattern by pattern, with momentum, and the error after each epoch. Ours is timed from
the call to its return. The peers are spared their compilation and the drawing of their pattern orders.
"""

from benchmarks.timing import side_by_side  # isort: skip
from benchmarks import report  # isort: skip

import jax
import jax.numpy as jnp
import numba
import numpy as np

from hpcgcnn import MLPRegressor, kernels

jax.config.update("jax_enable_x64", True)
RATE = 0.007  # and the momentum
CASES = [  # trajectories, hidden units, patterns, epochs
    (64, 10, 64, 200),
    (64, 10, 64, 2000),
    (8, 10, 64, 2000),
    (1, 10, 64, 2000),
    (1, 10, 64, 200),
    (8, 100, 64, 200),
    (1, 100, 64, 200),
    (8, 10, 100_000, 2),
    (1, 10, 100_000, 2),
]


@numba.njit(fastmath=True)
def with_numba(x, z, first, second, direct, orders):
    trajectories, epochs, patterns = orders.shape
    curves, h = np.empty((trajectories, epochs)), np.empty(second.shape[1])
    for t in range(trajectories):
        a, b, c = first[t].copy(), second[t].copy(), direct[t].copy()
        da, db, dc = 0 * a, 0 * b, 0 * c
        for epoch in range(epochs):
            squares = 0.0
            for step in range(2 * patterns):  # the updates, and then the evaluations
                n = orders[t, epoch, step] if step < patterns else step - patterns
                error = z[n] - c[0] * x[n, 0] - c[1] * x[n, 1] - c[2]
                for j in range(len(h)):
                    h[j] = np.tanh(a[j, 0] * x[n, 0] + a[j, 1] * x[n, 1] + a[j, 2])
                    error -= h[j] * b[j]
                if step >= patterns:
                    squares += error * error
                    continue
                for j in range(len(h)):
                    back = RATE * error * b[j] * (1 - h[j] * h[j])
                    db[j] = RATE * (db[j] + error * h[j])
                    b[j] += db[j]
                    for k in range(3):
                        da[j, k] = RATE * da[j, k] + back * x[n, k]
                        a[j, k] += da[j, k]
                for k in range(3):
                    dc[k] = RATE * (dc[k] + error * x[n, k])
                    c[k] += dc[k]
            curves[t, epoch] = np.sqrt(squares / patterns)
    return curves


def _one_in_jax(x, z, start, orders):
    def pattern(state, n):
        (a, b, c), last = state
        h = jnp.tanh(a @ x[n])
        error = RATE * (z[n] - h @ b - c @ x[n])
        pulls = jnp.outer(error * b * (1 - h * h), x[n]), error * h, error * x[n]
        moves = tuple(pull + RATE * move for pull, move in zip(pulls, last, strict=True))
        return (tuple(w + move for w, move in zip((a, b, c), moves, strict=True)), moves), None

    def epoch(state, order):
        state, _ = jax.lax.scan(pattern, state, order)
        a, b, c = state[0]
        return state, jnp.sqrt(jnp.mean((jnp.tanh(x @ a.T) @ b + x @ c - z) ** 2))

    return jax.lax.scan(epoch, (start, tuple(0 * w for w in start)), orders)[1]


with_jax = jax.jit(jax.vmap(_one_in_jax, (None, None, 0, 0)))


def compare(trajectories, hidden, patterns, epochs):
    random, axis = np.random.default_rng(0), np.arange(-3.5, 4)
    grid = np.array([(i, j) for i in axis for j in axis])
    points = grid if patterns == len(grid) else random.uniform(-3.5, 3.5, (patterns, 2))
    x, z = np.c_[points, np.ones(patterns)], points[:, 0] ** 2 - points[:, 1] ** 2
    starts = tuple(random.uniform(-0.5, 0.5, (trajectories, *shape)) for shape in ((hidden, 3), (hidden,), (3,)))
    orders = random.integers(0, patterns, (trajectories, epochs, patterns))
    ours = MLPRegressor(method="paper", trajectories=trajectories, hidden=hidden, epochs=epochs, target_rmse=0)
    taken = side_by_side(
        {
            "hpcgcnn": lambda: ours.fit(points, z),
            "numba": lambda: with_numba(x, z, *starts, orders),
            "jax": lambda: with_jax(x, z, starts, orders).block_until_ready(),
        }
    )
    # A trajectory of ours that diverged would stop early, so count the epochs that were traced.
    rates = {
        name: float(ours.epochs_.sum() if name == "hpcgcnn" else trajectories * epochs) / taken[name] for name in taken
    }
    case = {"trajectories": trajectories, "hidden": hidden, "patterns": patterns, "epochs": epochs}
    ratio = rates["hpcgcnn"] / max(rates["numba"], rates["jax"])
    report(work="descent", variant=kernels.variant(), **case, unit="epochs/s", **rates, over_fastest_peer=ratio)


if __name__ == "__main__":
    for sizes in CASES:
        compare(*sizes)
