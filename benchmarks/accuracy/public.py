"""Five public fields, read from the folder that HPCGCNN_DATA names."""

import os
from pathlib import Path

import numpy as np

from benchmarks.accuracy.scoring import Field

DATA_VARIABLE = "HPCGCNN_DATA"


def _path(name: str) -> Path:
    return Path(os.environ[DATA_VARIABLE]) / "fields" / name


def _matlab(name: str, key: str) -> np.ndarray:
    from scipy.io import loadmat

    return loadmat(_path(name))[key].real.T[:, None]


def kuramoto() -> Field:
    """Every 8th cell: the file's grid is too fine for a small stencil."""
    return Field(_matlab("kuramoto_sivishinky.mat", "uu")[:, :, ::8], True, 20, (2, 3, 4, 6, 8))


def burgers() -> Field:
    return Field(_matlab("burgers.mat", "usol"), True, 20, (1, 2, 3, 4))


def spiral() -> Field:
    """Without the first frame, which is transposed, and the first row and column, which carry an artefact."""
    file = np.load(_path("reaction_diffusion_big.npz"))
    return Field(np.stack([file["u"], file["v"]]).transpose(3, 0, 1, 2)[1:, :, 1:, 1:], False, 20)


def bz() -> Field:
    return Field(np.load(_path("bz_video.npy"))[:, None], False, 3)


def radar() -> Field:
    """In bins of 8 x 8 cells: the rain moves about 11 cells a frame."""
    from netCDF4 import Dataset

    frames = [Dataset(path)["precipitation"][:].filled(0) for path in sorted(_path("radar_bom").iterdir())]
    return Field(np.array(frames, float).reshape(-1, 1, 64, 8, 64, 8).mean((3, 5)), False, 5)


CASES = (kuramoto, burgers, spiral, bz, radar)
