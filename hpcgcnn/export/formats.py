"""From a result and a file's name to that file."""

from collections.abc import Callable
from pathlib import Path
from typing import BinaryIO

import h5py
import numpy as np

from hpcgcnn.errors import InputError
from hpcgcnn.export.code import module_of
from hpcgcnn.export.frames import DOUBLE_TIFF, write_animation, write_npy, write_tiff
from hpcgcnn.export.latex import latex_of
from hpcgcnn.export.sheet import write_sheet
from hpcgcnn.export.subject import subject_of
from hpcgcnn.export.tables import tables_of
from hpcgcnn.export.xdmf import READER, write_xdmf
from hpcgcnn.io.frames import FRAMES, require_shards
from hpcgcnn.io.outputs import require_apart
from hpcgcnn.io.publishing import published, require_new
from hpcgcnn.io.results import Summary, open_result

Writer = Callable[[BinaryIO], object]
TABLES, ARRAYS, MODELS = (".csv",), (".npy", ".tif", ".tiff"), (".py", ".tex")
FILMS = (*ARRAYS, ".gif", ".xdmf", ".xmf")


def _table(result: h5py.File, name: str | None) -> tuple[Writer, Summary]:
    tables = tables_of(result)
    if not tables:
        raise InputError(f"{result.filename} holds no table. Export its model, as {' or '.join(MODELS)}")
    name = name or next(iter(tables))
    if name not in tables:
        raise InputError(f"--table {name}: the tables of {result.filename} are {', '.join(tables)}")
    others = ", ".join(other for other in tables if other != name)
    return lambda file: write_sheet(file, tables[name]), {"table": name, "others_for_--table": others}


def _film(result: h5py.File, path: Path, precision: str | None) -> tuple[Writer, Summary]:
    if FRAMES not in result:
        advice = "it ran with output.frames = false" if "diagnostics" in result else "only a simulation's result does"
        raise InputError(f"{result.filename} holds no frames: {advice}. Export it as {', '.join(TABLES + MODELS)}")
    frames = result[FRAMES]
    dtype = np.dtype(precision or frames.dtype)
    summary: Summary = {"shape": frames.shape}
    match path.suffix.lower():
        case ".npy":
            return lambda file: write_npy(file, frames, dtype), summary
        case ".tif" | ".tiff":
            summary |= {"note": DOUBLE_TIFF} if dtype == np.float64 else {}
            return lambda file: write_tiff(file, frames, dtype, path.stem.lower().endswith(".ome")), summary
        case ".gif":
            return lambda file: write_animation(file, frames), summary
    summary |= {"reads_them_from": result.filename, "note": READER}
    return lambda file: write_xdmf(file, frames, path.parent), summary


def _model(result: h5py.File, suffix: str) -> Writer:
    text = (module_of if suffix == ".py" else latex_of)(subject_of(result))
    return lambda file: file.write(text.encode())


def export(
    source: Path, path: Path, overwrite: bool = False, table: str | None = None, precision: str | None = None
) -> Summary:
    """Write the file, in the format that its suffix names, and say what it holds."""
    suffix = path.suffix.lower()
    with open_result(source) as result:
        require_shards(result)
        require_apart([path], [("the result itself", source)])
        if suffix not in TABLES + FILMS + MODELS:
            raise InputError(f"{path}: the suffix must name a format, one of {', '.join(TABLES + FILMS + MODELS)}")
        for option, value, suffixes in (("--table", table, TABLES), ("--precision", precision, ARRAYS)):
            if value and suffix not in suffixes:
                raise InputError(f"{option} is for {', '.join(suffixes)}, and has no effect on {suffix}")
        require_new(path, overwrite)
        if suffix in MODELS:
            write, summary = _model(result, suffix), Summary()
        else:
            write, summary = _table(result, table) if suffix in TABLES else _film(result, path, precision)
        with published(path, overwrite) as file:
            write(file)
    return {"written": str(path), **summary}
