"""The peak memory of identifying from a 10 GB film: python -m benchmarks.large_film FOLDER [CASE ...]

Each film is written into FOLDER, and removed again.
"""

import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

import h5py
import numpy as np
import tifffile

from benchmarks import report

SMALL, HUGE, TILE = (610_400, 64, 64), (25, 10_000, 10_000), 200
Shape = tuple[int, int, int]


def slabs(shape: Shape) -> Iterator[tuple[tuple[slice, slice], np.ndarray]]:
    """A pattern that drifts one cell a frame, in float32, in the order of the file."""
    count, height, width = shape
    side = min(TILE, width)
    pattern, cells = np.random.default_rng(0).random((side, side), np.float32), np.arange(side)
    frames = np.stack([pattern[:, cells - time] for time in range(side)])
    for time in range(0, count, side if side == width else 1):
        for row in range(0, height, side):
            slab = frames[: count - time] if side == width else np.tile(frames[time], (1, 1, width // side))
            yield (slice(time, time + len(slab)), slice(row, row + side)), slab


def write_npy(path: Path, shape: Shape) -> None:
    with path.open("wb") as file:
        np.lib.format.write_array_header_1_0(file, {"descr": "<f4", "fortran_order": False, "shape": shape})
        for _, slab in slabs(shape):
            slab.tofile(file)


def write_hdf5(path: Path, shape: Shape) -> None:
    with h5py.File(path, "w") as file:
        dataset = file.create_dataset("u", shape, "f4", chunks=(1, *np.minimum(shape[1:], TILE)))
        for box, slab in slabs(shape):
            dataset[box] = slab


def write_tiff(path: Path, shape: Shape) -> None:
    """As ImageJ saves a stack above 4 GB: one page, and then the rest of the values."""
    offset, _ = tifffile.imwrite(
        path, shape=shape, dtype="f4", imagej=True, truncate=True, metadata={"axes": "TYX"}, returnoffset=True
    )
    with path.open("r+b") as file:
        file.seek(offset)
        for _, slab in slabs(shape):
            slab.tofile(file)


WRITERS = {".npy": write_npy, ".h5": write_hdf5, ".tif": write_tiff}
CASES = {f"{name}{suffix}": shape for suffix in WRITERS for name, shape in {"small": SMALL, "huge": HUGE}.items()}


def main(folder: str, *names: str) -> None:
    for name in names or CASES:
        with tempfile.TemporaryDirectory(dir=folder) as scratch:
            path = Path(scratch, name)
            WRITERS[path.suffix](path, CASES[name])
            command = [sys.executable, "-m", "hpcgcnn", "identify", path, "-o", Path(scratch, "law.h5")]
            _, status, usage = os.wait4(subprocess.Popen(command, stdout=subprocess.DEVNULL).pid, 0)
            sizes = {"film_GB": path.stat().st_size / 1e9, "peak_MB": usage.ru_maxrss * 1024 / 1e6}
            report(case=name, shape=CASES[name], **sizes, seconds=usage.ru_utime + usage.ru_stime, exit=status)


if __name__ == "__main__":
    main(*sys.argv[1:])
