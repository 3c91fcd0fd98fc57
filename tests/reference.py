"""Plain NumPy, written from the paper's equations, that the kernels and trainers are tested against."""

import itertools
import math

import numpy as np

PAD_MODES = {"periodic": "wrap", "reflect": "reflect", "edge": "edge", "fixed": "constant"}
ACTIVATIONS = {0: lambda s: (np.abs(s + 1) - np.abs(s - 1)) / 2, 1: np.tanh, 2: lambda s: s**2, 3: lambda s: s**3}


def shifted(plane, offset, kinds=None, fixed_value=0.0):
    """The value at `offset` from each cell."""
    for axis, (step, kind) in enumerate(zip(offset, kinds or ["periodic"] * plane.ndim, strict=True)):
        widths = [(abs(step),) * 2 if along == axis else (0, 0) for along in range(plane.ndim)]
        padded = np.pad(plane, widths, PAD_MODES[kind], **({"constant_values": fixed_value} if kind == "fixed" else {}))
        plane = padded.take(np.arange(plane.shape[axis]) + abs(step) + step, axis)
    return plane


def nearest(plane, **boundary):
    return [shifted(plane, sign * unit, **boundary) for unit in np.eye(plane.ndim, dtype=int) for sign in (-1, 1)]


def eq27(s, a=1.6, c1=0.28, c2=0.12, **boundary):
    def phi(x):
        return 1 - a * x**2

    corners = sum(shifted(s, offset, **boundary) for offset in itertools.product((-1, 1), repeat=2))
    return (1 - c1 - c2) * phi(s) + c1 / 4 * sum(map(phi, nearest(s, **boundary))) + c2 * phi(corners / 4)


def iterate(step, state, steps):
    return np.array(list(itertools.accumulate(range(steps), lambda s, _: step(s), initial=state)))


def network(net, x):
    """x is (..., inputs)."""
    y = net.bias + x @ net.direct.T
    for unit, code in enumerate(net.activations):
        y = y + ACTIVATIONS[code](net.thresholds[unit] + x @ net.weights[unit])[..., None] * net.output_weights[:, unit]
    return y


FUNCTIONS = {
    "saturating": ACTIVATIONS[0],
    "identity": lambda s: s,
    "fold": lambda s: np.select([s < -1, s > 1], [-2 - s, 2 - s], s),
    "reciprocal": lambda s: 1 / s,
}


def total(terms, cells):
    """A sum of a law's terms. `cells` has the value of each tap."""

    def value(factor):
        if hasattr(factor, "function"):
            name = factor.function.name.lower()
            return (FUNCTIONS.get(name) or getattr(np, name))(value(factor.operator) + total(factor.nonlinear, cells))
        return factor.shift + sum(weight * cells[tap] for tap, weight in zip(factor.taps, factor.weights, strict=True))

    return sum(math.prod(map(value, term.factors), start=term.coefficient) for term in terms)


def law_orbit(law, past, steps, drive=None):
    """The last of `past`, (time, channel, *space), and the frames after it. A NaN neighbour reads as the cell."""
    frames, mask = list(past), np.isnan(past[-1]).any(0)
    for _ in range(steps):
        inputs, rule = {}, law if len(frames) >= law.stencil.lags else law.starter
        for lag, channel, offset in rule.stencil.taps:
            time = len(frames) - lag
            level = frames[time] if drive is None else [*frames[time], *drive[min(time, len(drive) - 1)]]
            plane = np.where(mask, np.nan, level[channel])
            values = shifted(plane, offset, law.boundary.kinds, law.boundary.fixed_value)
            inputs[lag, channel, offset] = np.where(np.isnan(values), plane, values)
        frames.append(np.array([np.where(mask, np.nan, total(terms, inputs)) for terms in rule.equations]))
    return np.array(frames[len(past) - 1 :])


def split_mix(key, counter):
    bits = (int(key) + (counter + 1) * 0x9E3779B97F4A7C15) % 2**64
    bits = ((bits ^ (bits >> 30)) * 0xBF58476D1CE4E5B9) % 2**64
    bits = ((bits ^ (bits >> 27)) * 0x94D049BB133111EB) % 2**64
    return bits ^ (bits >> 31)


def swarm(x, residual, theta, keys, iterations, delta):
    """Eqs. 17-21 for one swarm. Returns the best position and its cost."""

    def cost(theta):
        g = ACTIVATIONS[0](theta[:, :1] + theta[:, 1:-1] @ x.T)
        return ((residual - theta[:, -1:] * g) ** 2).sum(1)

    size = theta.shape[1]
    velocity, own, own_cost = np.zeros_like(theta), theta.copy(), cost(theta)
    for t in range(1, iterations + 1):
        bits = np.array([[split_mix(key, t * size + k) for k in range(size)] for key in keys], np.uint64)
        r1, r2 = (bits >> np.uint64(33)) / 2**31, (bits & np.uint64(2**31 - 1)) / 2**31
        velocity = 0.7298 * (velocity + 2.05 * r1 * (own - theta) + 2.05 * r2 * (own[own_cost.argmin()] - theta))
        theta = theta + velocity
        better = cost(theta) < own_cost
        own[better], own_cost[better] = theta[better], cost(theta)[better]
        if (velocity**2).sum(1).max() < delta:
            break
    return own[own_cost.argmin()], own_cost.min()


def mutual_information(a, b, bins=16):
    joint = np.histogram2d(a, b, bins)[0] / len(a)
    independent = joint.sum(1, keepdims=True) * joint.sum(0)
    return (joint[joint > 0] * np.log(joint[joint > 0] / independent[joint > 0])).sum()


def forward_regression(candidates, y, penalty=10):
    """FOR-MI with classical Gram-Schmidt, as printed. Returns the order, ERR and APRESS."""
    order, basis, err, apress, residual = [], [], [], [], y
    while len(order) < len(candidates) and penalty * (len(order) + 1) < len(y):
        left = {j: p - sum((p @ q) / (q @ q) * q for q in basis) for j, p in enumerate(candidates) if j not in order}
        left = {j: q for j, q in left.items() if q @ q > 1e-10}
        if not left:
            break
        order.append(max(left, key=lambda j: mutual_information(residual, left[j])))
        basis.append(q := left[order[-1]])
        gamma = (y @ q) / (q @ q)
        residual = residual - gamma * q
        err.append(gamma**2 * (q @ q) / (y @ y))
        apress.append(residual @ residual / len(y) / (1 - penalty * len(order) / len(y)) ** 2)
    return order, err, apress
