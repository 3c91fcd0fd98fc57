"""Picks the compiled variant of the SPE kernels for this CPU."""

import functools
import importlib
import importlib.util
import math
import os
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from hpcgcnn.errors import InputError

try:
    from hpcgcnn.kernels._cpu_features import runs
except ModuleNotFoundError:
    raise ImportError(
        f"the kernels in {__path__[0]} are not built. To use a checkout, run `pip install -e .` in it; "
        "to use an installed copy, start Python outside the checkout"
    ) from None

VARIANT_VARIABLE = "HPCGCNN_VARIANT"
CACHE_LINE = 64


def runnable_variants() -> list[str]:
    """The variants that were built and that this CPU runs, fastest first."""
    built = [name for name in runs() if importlib.util.find_spec(f"{__name__}._swarm_{name}_float64")]
    return [name for name in built if runs()[name]]


@functools.cache
def variant() -> str:
    """The variant in use: the one that HPCGCNN_VARIANT names, or else the fastest."""
    runnable = runnable_variants()
    chosen = os.environ.get(VARIANT_VARIABLE, "").lower() or runnable[0]
    if chosen not in runnable:
        raise InputError(f"{VARIANT_VARIABLE} is {chosen!r}, but this machine runs only: {', '.join(runnable)}")
    return chosen


@functools.cache
def load(kernel: str, precision: str = "float64") -> Any:
    """The module compiled from src_cython/`kernel`.pyx, whose functions `_kernel.pyi` declares."""
    return importlib.import_module(f"{__name__}._{kernel}_{variant()}_{precision}")


def aligned_zeros(shape: tuple[int, ...], dtype: DTypeLike = np.float64) -> np.ndarray:
    """Zeros that start on a cache line, so that no whole vector of them straddles two."""
    size = math.prod(shape) * np.dtype(dtype).itemsize
    raw = np.zeros(size + CACHE_LINE, np.uint8)
    start = -raw.ctypes.data % CACHE_LINE
    return raw[start : start + size].view(dtype).reshape(shape)
