import numpy as np


def seasonal(points, seed=0, period=12, noise=0.3):
    """A rising line, a season and white noise: no forecast can have an error below `noise`."""
    t = np.arange(points)
    return 20 + 0.05 * t + 3 * np.sin(2 * np.pi * t / period) + np.random.default_rng(seed).normal(0, noise, points)


def henon(points):
    x = [0.1, 0.1]
    for _ in range(points + 100):
        x.append(1 - 1.4 * x[-1] ** 2 + 0.3 * x[-2])
    return np.array(x[-points:])


def errors(forecaster, series, start):
    return np.array([row["rmse"] for row in forecaster.backtest(series, start).table()])
