"""NumPy's .npy."""

from pathlib import Path
from typing import IO

import numpy as np

from hpcgcnn.errors import InputError
from hpcgcnn.io.arrays import NUMERIC_KINDS, StoredArray
from hpcgcnn.io.formats.access import TRUNCATED, Layout

OBJECTS = "it holds Python objects, which are never unpickled. Save one array of numbers"


def layout_in(file: IO[bytes]) -> Layout:
    """Reads the header, and leaves the file at the first value."""
    try:
        is_first_version = np.lib.format.read_magic(file) == (1, 0)
        read = np.lib.format.read_array_header_1_0 if is_first_version else np.lib.format.read_array_header_2_0
        shape, is_fortran, dtype = read(file)
    except ValueError as error:
        raise ValueError(TRUNCATED if "EOF" in str(error) else "its header is damaged") from None
    if min(shape, default=0) < 0:
        raise ValueError(f"it declares the shape {shape}")
    return Layout(shape, dtype, is_fortran)


def arrays_in(path: Path) -> dict[str, StoredArray]:
    with path.open("rb") as file:
        layout, offset = layout_in(file), file.tell()
    if layout.dtype.hasobject:
        raise ValueError(OBJECTS)
    if layout.dtype.kind not in NUMERIC_KINDS:
        raise InputError(f"{path} holds {layout.dtype}, not numbers")
    return {"": StoredArray(str(path), layout.shape, layout.dtype, layout.mapped(path, offset))}
