"""Reading a whole film as float64, beside the format's library doing so: python -m benchmarks.reading.films"""

import sys
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path

from benchmarks.reading import compare

# isort: split
import av
import h5py
import netCDF4
import numpy as np
import tifffile
from PIL import Image, ImageSequence
from scipy.io import loadmat

from hpcgcnn.io.films.opening import open_film
from hpcgcnn.settings.sections import Data
from tests.films import saving

SIDE = 512
# Of plain arrays, which take a millisecond for ten frames; and of what must be decoded.
PLAIN_FRAMES, DECODED_FRAMES = (24, 240), (12, 120)
PLAIN = (
    "film.npy",
    "float64.npy",
    "film.npz",
    "film.h5",
    "classic.nc",
    "v5.mat",
    "v73.mat",
    "imagej.tif",
    "tiff-folder",
    "npy-folder",
)


def _hdf5(path: Path, name: str = "run/u") -> np.ndarray:
    with h5py.File(path) as file:
        return file[name][...]


def _netcdf(path: Path) -> np.ndarray:
    with netCDF4.Dataset(path) as file:
        return file["u"][:]


def _video(path: Path) -> np.ndarray:
    with av.open(str(path)) as file:
        pixels = "gray" if file.streams.video[0].format.name == "gray" else "rgb24"
        return np.stack([frame.to_ndarray(format=pixels) for frame in file.decode(video=0)])


def _animation(path: Path) -> np.ndarray:
    with Image.open(path) as picture:
        return np.stack([np.asarray(frame.convert("L")) for frame in ImageSequence.Iterator(picture)])


def _each(read: Callable[[Path], np.ndarray]) -> Callable[[Path], np.ndarray]:
    return lambda folder: np.stack([read(path) for path in sorted(folder.iterdir())])


def _picture(path: Path) -> np.ndarray:
    return np.asarray(Image.open(path))


# By the file's name: the stored type, how it is written, and how its library reads it.
CASES = {
    "film.npy": ("f4", np.save, np.load),
    "float64.npy": ("f8", np.save, np.load),
    "film.npz": ("f4", np.savez, lambda path: np.load(path)["arr_0"]),
    "compressed.npz": ("u1", np.savez_compressed, lambda path: np.load(path)["arr_0"]),
    "film.h5": ("f4", saving.hdf5, _hdf5),
    "gzip.h5": ("u1", partial(saving.hdf5, chunks=(1, SIDE, SIDE), compression=1), _hdf5),
    "classic.nc": ("f4", partial(saving.netcdf, kind="NETCDF3_CLASSIC"), _netcdf),
    "packed.nc": ("i2", partial(saving.netcdf, zlib=True, complevel=1, attributes={"scale_factor": 0.1}), _netcdf),
    "v5.mat": ("f4", saving.matlab, lambda path: loadmat(path)["u"]),
    "v73.mat": ("f4", saving.matlab_73, partial(_hdf5, name="u")),
    "imagej.tif": ("u2", partial(saving.tiff, imagej=True, metadata={"axes": "TYX"}), tifffile.imread),
    "lzw.ome.tif": ("u2", partial(saving.tiff, compression="lzw", metadata={"axes": "TYX"}), tifffile.imread),
    "film.gif": ("u1", saving.animation, _animation),
    "ffv1.mkv": ("u1", saving.video, _video),
    "h264.mp4": (
        "u1",
        partial(saving.video, codec="libx264", pixels="yuv420p", options={"preset": "veryfast"}),
        lambda path: _video(path)[..., 1],
    ),
    "png-folder": ("u1", saving.folder(".png", saving.picture), _each(_picture)),
    "jpeg-folder": ("u1", saving.folder(".jpg", saving.picture), _each(_picture)),
    "tiff-folder": ("u2", saving.folder(".tif", saving.tiff), _each(tifffile.imread)),
    "npy-folder": ("f4", saving.folder(".npy", np.save), _each(np.load)),
    "netcdf-folder": ("i2", saving.folder(".nc", partial(saving.netcdf, zlib=True, complevel=1)), _each(_netcdf)),
}


def waves(count: int) -> np.ndarray:
    """Grey levels, with as much noise as a camera gives."""
    t, y, x = np.ogrid[:count, :SIDE, :SIDE]
    noise = np.random.default_rng(0).integers(0, 4, (count, SIDE, SIDE))
    return (120 + 100 * np.sin((x + t) / 30) * np.cos((y - t) / 40) + noise).astype(np.uint8)


def ours(path: Path) -> np.ndarray:
    (recording,) = open_film(Data(path=str(path), axes="yx" if path.name == "npy-folder" else None)).recordings
    return recording.read(range(len(recording)))


def theirs(read: Callable[[Path], np.ndarray], path: Path) -> np.ndarray:
    return read(path).astype(float, copy=False)


def main(names: list[str]) -> None:
    longest = waves(max(PLAIN_FRAMES))
    for name in names:
        dtype, save, read = CASES[name]
        for film in (longest[:count] for count in (PLAIN_FRAMES if name in PLAIN else DECODED_FRAMES)):
            with tempfile.TemporaryDirectory() as folder:
                path = Path(folder, name)
                save(path, film.astype(dtype))
                compare(name, list(film.shape), partial(ours, path), partial(theirs, read, path))


if __name__ == "__main__":
    main(sys.argv[1:] or list(CASES))
