"""Writes one tiny result of each kind into the working directory, with the data that they were made from.

The folder 0.1 holds what that release wrote, in /tmp/data. Later releases must open those files, so never replace them.
"""

import shlex
import subprocess
import sys

import numpy as np
import pandas as pd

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
    "approximate": f"approximate table.csv {NETWORKS}",
    "approximate-paper": f"approximate table.csv fit.method=paper data.test=table.csv {NETWORKS}",
    "predict-table": "predict approximate.h5 table.csv",
    "forecast": "forecast series.csv fit.horizons=[1,3]",
    "forecast-paper": f"forecast series.csv fit.horizons=[1,3] data.test=series.csv fit.method=paper {NETWORKS}",
    "predict-series": "predict forecast.h5 series.csv",
}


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
    for name, command in COMMANDS.items():
        subprocess.run([sys.executable, "-m", "hpcgcnn", *shlex.split(command), "-o", f"{name}.h5"], check=True)


if __name__ == "__main__":
    main()
