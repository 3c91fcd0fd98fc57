"""A lattice law, exported by hpcgcnn. It needs only NumPy.

    following = step(frame)
    ahead = predict(frames, steps=10)

A frame is (channel, *space), without the first axis if the law has one channel. Its lattice may be of any size.
A film is (time, *frame). NaN marks a masked cell, which a neighbour reads as having that neighbour's own value.
"""

from collections.abc import Callable

import numpy as np

from hpcgcnn.export.standalone.films import with_drive

# Whether to round as hpcgcnn's kernel does, so that even a chaotic run stays the same. False is ten times as fast.
EXACT = True

CHANNELS = ["u"]
DRIVE_CHANNELS = 0  # numbered after the field's own
SPACE = "x"  # the axes, in order
BOUNDARY = ["periodic"]  # of each axis
FIXED_VALUE = 0.0
LEVELS: list[float] = []  # of a binary automaton: each output becomes the nearer of the two
FLOORS: dict[int, float] = {}  # the least new value of those channels that have one
# The cells that the rule reads, as (lag, channel, offset along each axis). The newest frame has lag 1.
TAPS = [(1, 0, 0)]
HAS_STARTER = False
GAINS: list[float] = []  # if the law's film was noisy: those of the filters that may clean a start
ASSIMILATED = 1  # the most frames that such a filter follows

Values = np.ndarray | float


def rule(x: list[np.ndarray]) -> list[Values]:
    """The next value of each channel, from x[k], the values at TAPS[k]."""
    return [x[0]]


def starter(x: list[np.ndarray]) -> list[Values]:
    """If HAS_STARTER: a rule of one lag, which takes the steps for which `rule` has too few frames."""
    return []


def step(frames: np.ndarray, drive: np.ndarray | None = None) -> np.ndarray:
    """The frame that follows a frame, or a film's last."""
    return predict(frames, 1, drive)[0]


def predict(frames: np.ndarray, steps: int = 1, drive: np.ndarray | None = None) -> np.ndarray:
    """The film of `steps` frames that follows a frame or a film.

    `drive` is one frame that is held still, or has a frame for each one given and for the steps after them.
    """
    film, drives = with_drive(frames, drive, steps, len(CHANNELS), DRIVE_CHANNELS, SPACE)
    now, lags = len(film) - 1, range(max(tap[0] for tap in TAPS))
    if len(film) < len(lags) and not HAS_STARTER:
        raise ValueError(f"this law reads the last {len(lags)} frames, and was given {len(film)}")

    def following(past: list[np.ndarray], time: int) -> np.ndarray:
        driving = [drives[min(max(time - lag, 0), len(drives) - 1)] for lag in lags]
        levels = [np.concatenate(both) for both in zip(past, driving, strict=True)]
        with np.errstate(all="ignore"):
            return _next(rule if time + 1 >= len(lags) else starter, levels, np.isnan(past[0]).any(axis=0))

    mask = np.isnan(film[now]).any(axis=0)
    past = [np.where(np.isnan(frame), film[now], frame) for frame in (film[max(now - lag, 0)] for lag in lags)]
    past = [_assimilated(film, following)] if GAINS and now > 1 else past
    ahead = np.empty((steps, *film.shape[1:]))
    for k in range(steps):
        ahead[k] = following(past, now + k)
        if not (np.isfinite(ahead[k]) | mask).all():
            raise FloatingPointError(f"a value is not finite at step {k + 1}")
        past = [ahead[k], *past[:-1]]
    return ahead if len(CHANNELS) > 1 else ahead[:, 0]


def _assimilated(film: np.ndarray, following: Callable[[list[np.ndarray], int], np.ndarray]) -> np.ndarray:
    """The last state of a filter that follows the film, with the gain that forecasts its frames best."""
    best, least = film[-1], np.inf
    for gain in GAINS:
        first = max(len(film) - ASSIMILATED, 0)
        state, seen, sizes = film[first], 1, np.zeros(len(CHANNELS))
        for time in range(first + 1, len(film)):
            error = film[time] - following([state], time - 1)
            if np.isinf(error).any() or np.isnan(state).all():
                state, seen = film[time], 1
                continue
            seen += 1
            state = np.where(np.isnan(error), film[time], film[time] - (1 - max(gain, 1 / seen)) * error)
            sizes += np.ma.masked_invalid(error.reshape(len(error), -1) ** 2).mean(axis=1).filled(0)
        if not (score := np.log(sizes[sizes > 0]).sum()) < least:
            break
        best, least = state, score
    return best


def _next(rule: Callable[[list[np.ndarray]], list[Values]], past: list[np.ndarray], mask: np.ndarray) -> np.ndarray:
    """From the latest frames, newest first, with the drive's channels."""
    reach = np.abs(TAPS)[:, 2:].max(axis=0)
    padded = [_padded(np.where(mask, np.nan, frame), reach) for frame in past]
    x = []
    for lag, channel, *offset in TAPS:
        window = [slice(start, start + size) for start, size in zip(reach + offset, mask.shape, strict=True)]
        values = padded[lag - 1][channel][tuple(window)]
        x.append(np.where(np.isnan(values), past[lag - 1][channel], values) if mask.any() else values)
    frame = np.array([np.broadcast_to(channel, mask.shape) for channel in rule(x)])
    for channel, floor in FLOORS.items():
        frame[channel] = np.maximum(frame[channel], floor)
    if LEVELS:
        low, high = LEVELS
        frame = np.where(frame - low <= high - frame, low, high)
    return np.where(mask, np.nan, frame)


def _padded(frame: np.ndarray, reach: np.ndarray) -> np.ndarray:
    for axis, kind in enumerate(BOUNDARY):
        widths = np.zeros((frame.ndim, 2), int)
        widths[1 + axis] = reach[axis]
        if kind == "fixed":
            frame = np.pad(frame, widths, constant_values=FIXED_VALUE)
        else:
            frame = np.pad(frame, widths, "wrap" if kind == "periodic" else "edge" if kind == "edge" else "reflect")
    return frame


def dot(total: Values, *products: tuple[Values, Values]) -> Values:
    """total + a1 * b1 + a2 * b2 + ..., in that order."""
    for a, b in products:
        total = _fused(a, b, total) if EXACT else a * b + total
    return total


def _fused(a: Values, b: Values, c: Values) -> Values:
    """a * b + c with one rounding, as a CPU's fused multiply-add: what the product and the sum lose is added back."""
    (a_high, a_low), (b_high, b_low), product = _halves(a), _halves(b), a * b
    lost = a_high * b_high - product + a_high * b_low + a_low * b_high + a_low * b_low
    total = product + c
    added = total - product
    return total + ((product - (total - added)) + (c - added) + lost)


def _halves(value: Values) -> tuple[Values, Values]:
    """Two parts so short that their products are exact."""
    scaled = value * (2.0**27 + 1)
    high = scaled - (scaled - value)
    return high, value - high


def saturating(z: Values) -> Values:
    return np.clip(z, -1, 1)


def square(z: Values) -> Values:
    return z * z


def cube(z: Values) -> Values:
    return z * z * z


def fold(z: Values, limit: float = 1.0) -> Values:
    """z, mirrored at -limit and at limit."""
    return 2 * np.clip(z, -limit, limit) - z


def tanh(z: Values) -> Values:
    """The kernel's: with z = n ln(2) / 2 + r, it joins tanh(n ln(2) / 2) to the continued fraction of tanh(r)."""
    if not EXACT:
        return np.tanh(z)
    z, rounder = np.clip(z, -20, 20), 1.5 * 2.0**52 + 1023
    n = dot(rounder, (z, 2.8853900817779268)) - rounder
    r = dot(z, (n, -0.34657359027997264))
    r2, power = r * r, np.ldexp(1.0, np.asarray(n).astype(np.intc))
    odd = r * dot(10395.0, (dot(1260.0, (r2, 21.0)), r2))
    even = dot(10395.0, (dot(4725.0, (r2 + 210, r2)), r2))
    return dot((power + 1) * odd, (power - 1, even)) / dot((power - 1) * odd, (power + 1, even))
