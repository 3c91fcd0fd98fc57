"""Writes one tiny result of each kind into the working directory, with the data that they were made from.

Each folder here holds what the release of that name wrote, in /tmp/data. Later releases must open those files, so never
replace them.
"""

import shlex
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import xarray

import hpcgcnn

MEASURES = "diagnostics.histogram=4 diagnostics.correlation=2"
NETWORKS = "fit.trajectories=2 fit.hidden=3 fit.epochs=30"
COMMANDS = {
    "identify": "identify film.npy lattice.boundary=periodic fit.max_units=6 data.dx=0.5 data.dt=0.1",
    "identify-paper": "identify film.npy lattice.boundary=periodic fit.method=paper fit.max_units=5 fit.iterations=20",
    "simulate": f"simulate wei-billings lattice.shape=[8,6] run.steps=6 {MEASURES} diagnostics.lyapunov=true",
    "simulate-shards": "simulate fitzhugh-nagumo lattice.shape=[8,6] run.steps=6 output.every=2 output.writers=2 "
    f"diagnostics.every=3 {MEASURES}",
    "simulate-fitted": "simulate identify.h5 lattice.shape=[8,6] run.steps=6 output.stride=2 output.state=true",
    "predict-lattice": "predict identify.h5 film.npy run.steps=3",
    "identify-lags": "identify waves.nc fit.max_units=12",
    "predict-lags": "predict identify-lags.h5 waves.nc run.steps=3",
    "identify-channels": "identify channels.npy data.axes=tcx lattice.boundary=reflect fit.radius=1 fit.lags=1",
    "predict-channels": "predict identify-channels.h5 channels.npy run.steps=3",
    "identify-driven": "identify driven.npy data.drive=drive.npy lattice.boundary=periodic fit.max_units=3",
    "predict-driven": "predict identify-driven.h5 driven.npy data.drive=drive.npy run.steps=3",
    "identify-automaton": "identify automaton.npy lattice.boundary=periodic",
    "predict-automaton": "predict identify-automaton.h5 automaton.npy run.steps=3",
    "predict-paper": "predict identify-paper.h5 film.npy run.steps=3",
    "simulate-terms": "run terms.toml",
    "simulate-start": "simulate kaneko lattice.initial=film.npy lattice.shape=[8,8] run.steps=6",
    "simulate-lags": "simulate identify-lags.h5 lattice.shape=[12] run.steps=6",
    "approximate": f"approximate table.csv {NETWORKS}",
    "approximate-paper": f"approximate table.csv fit.method=paper data.test=table.csv {NETWORKS}",
    "predict-table": "predict approximate.h5 table.csv",
    "forecast": "forecast series.csv fit.horizons=[1,3]",
    "forecast-paper": f"forecast series.csv fit.horizons=[1,3] data.test=series.csv fit.method=paper {NETWORKS}",
    "predict-series": "predict forecast.h5 series.csv",
}

TERMS = """task = "simulate"
lattice.shape = [12]
run.steps = 6
law.terms = [
    { coefficient = 1.0 },
    { coefficient = -1.4, cells = [[0], [0]] },
    { coefficient = 0.05, cells = [[-1]] },
    { coefficient = 0.1, cells = [{ offset = [0], lag = 2 }] },
]
"""


def write_lines(rng):
    """Films of a line: of second order in time, of two channels, driven, and of rule 110."""

    def film(step, *start, frames=40):
        states = list(start)
        while len(states) < frames:
            states.append(step(states))
        return np.array(states)

    def around(u):
        return np.roll(u, 1, -1) + np.roll(u, -1, -1)

    waves = film(lambda u: 1.4 * u[-1] + 0.25 * around(u[-1]) - 0.2 * u[-1] ** 3 - u[-2], *rng.normal(0, 0.2, (2, 24)))
    coordinates = {
        "time": ("time", 0.5 * np.arange(40), {"units": "s"}),
        "x": ("x", 2.0 * np.arange(24), {"units": "m"}),
    }
    xarray.DataArray(280 + waves, coordinates, name="height", attrs={"units": "mm"}).to_netcdf("waves.nc")
    np.save("channels.npy", hpcgcnn.simulate("fitzhugh-nagumo", rng.normal(size=(2, 24)), 40, "reflect"))
    drive = rng.normal(size=(60, 24))
    np.save("drive.npy", drive)
    np.save("driven.npy", film(lambda u: np.tanh(0.4 * around(u[-1]) + drive[len(u) - 1]), np.zeros(24)))
    rule = 110 >> np.arange(8) & 1
    np.save(
        "automaton.npy",
        film(lambda u: rule[4 * np.roll(u[-1], 1) + 2 * u[-1] + np.roll(u[-1], -1)], rule[rng.integers(8, size=24)]),
    )
    Path("terms.toml").write_text(TERMS)


def write_predictions(film, x, level):
    """What each saved estimator predicts."""
    asked = {"gcnn": (film, 3), "gcnn-regressor": (x,), "mlp-regressor": (x,), "forecaster": (level,)}
    np.savez("saved.npz", **{name: hpcgcnn.load(f"saved-{name}.h5").predict(*given) for name, given in asked.items()})


def main():
    rng, months = np.random.default_rng(0), np.arange(96)
    film = hpcgcnn.simulate("wei-billings", rng.random((8, 8)), steps=24)
    np.save("film.npy", film)
    x = rng.uniform(-1, 1, (40, 2)).round(4)
    pd.DataFrame({"x": x[:, 0], "y": x[:, 1], "z": x[:, 0] ** 2 - x[:, 1] ** 2}).to_csv("table.csv", index=False)
    level = (10 + 0.05 * months + 2 * np.sin(months * np.pi / 6) + 0.2 * rng.standard_normal(96)).round(3)
    dates = pd.date_range("2001-01-01", periods=96, freq="MS")
    pd.DataFrame({"month": dates, "level": level}).to_csv("series.csv", index=False)

    hpcgcnn.GCNN(boundary="periodic", radius=1, lags=1, max_units=4).fit(film).save("saved-gcnn.h5")
    hpcgcnn.GCNNRegressor(method="paper", max_units=4, iterations=10).fit(x, x**2).save("saved-gcnn-regressor.h5")
    hpcgcnn.MLPRegressor(trajectories=2, hidden=3, epochs=20).fit(x, x**2).save("saved-mlp-regressor.h5")
    hpcgcnn.Forecaster(horizons=1, lags=3).fit(level).save("saved-forecaster.h5")
    write_predictions(film, x, level)
    write_lines(rng)
    for name, command in COMMANDS.items():
        subprocess.run([sys.executable, "-m", "hpcgcnn", *shlex.split(command), "-o", f"{name}.h5"], check=True)


if __name__ == "__main__":
    main()
