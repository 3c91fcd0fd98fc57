"""Small files under the names that the manual's examples read. They are clean, so that the default fits end early."""

import numpy as np
import pandas as pd
import tifffile
import xarray as xr

import hpcgcnn

# Files that a page may read without writing them first, and the commands that write them.
MADE_BY = {
    "law.h5": "hpcgcnn identify film.npy -o law.h5",
    "deck.toml": "hpcgcnn init simulate kaneko > deck.toml",
}


def write_radar(folder, rng):
    """Rain that drifts by one binned cell a frame, in a file for every twelve minutes."""
    folder.mkdir()
    rain, km = rng.random((12, 12)), np.arange(96) / 2
    for time in pd.date_range("2018-06-16 10:00", "2018-06-16 16:00", freq="12min"):
        frame = xr.DataArray(np.kron(rain, np.ones((8, 8))), {"y": -km, "x": km, "time": time}, ("y", "x"))
        frame.to_dataset(name="precipitation").to_netcdf(folder / f"2_{time:%Y%m%d_%H%M%S}.prcp-cscn.nc")
        rain = np.pad(rain, 1, "edge")[2:, :-2] * 0.9 + 0.1 * rain


def write_films(folder, rng):
    film, other = (hpcgcnn.simulate("wei-billings", rng.random((16, 16)), steps=30) for _ in range(2))
    np.save(folder / "film.npy", film)
    np.save(folder / "other.npy", other)
    np.savez(folder / "spiral.npz", u=film, v=other)
    tifffile.imwrite(folder / "cells.tif", film, photometric="minisblack")
    write_radar(folder / "radar", rng)


def write_series(folder, rng):
    months = pd.date_range("2010-01-01", periods=72, freq="MS")
    values = 100 + np.arange(72) / 4 + 5 * np.sin(np.arange(72) * np.pi / 6) + rng.normal(0, 0.3, 72)
    sales = pd.DataFrame({"month": months, "sales": values})
    sales[:60].to_csv(folder / "sales.csv", index=False)
    sales.to_csv(folder / "later.csv", index=False)
    pd.concat([sales.assign(shop=name) for name in "ab"]).to_csv(folder / "shops.csv", index=False)
    np.savetxt(folder / "co2_mm_mlo.txt", np.c_[months.year, months.month, months.year, values], "%g", header="CO2")
    air = pd.DataFrame(rng.normal(size=(100, 3)), columns=["CO", "T", "NOx"])
    air.to_csv(folder / "air.csv", index=False)


def write_tables(folder, rng):
    for name in ("wing", "trials", "planned"):
        table = pd.DataFrame(rng.random((30, 2)), columns=["speed", "angle"])
        table.assign(lift=table["speed"] + table["angle"]).to_csv(folder / f"{name}.csv", index=False)


def write_stand_ins(folder):
    for write in (write_films, write_series, write_tables):
        write(folder, np.random.default_rng(0))
