"""The command line: parse, call a task, print."""

import io
import os
import sys
from typing import NoReturn

from hpcgcnn.signals import StopRequest

RESUMABLE_COMMANDS = ("run", "identify", "simulate", "approximate", "forecast", "predict")
THREAD_VARIABLES = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS")


def main() -> NoReturn:
    stop = StopRequest()
    if sys.argv[1:] and sys.argv[1] in RESUMABLE_COMMANDS:
        stop.listen()
    # Set before NumPy loads: one BLAS thread gives the same bits on any machine size, and ranks own the cores.
    os.environ.update(dict.fromkeys(THREAD_VARIABLES, "1"))
    if isinstance(sys.stdout, io.TextIOWrapper):  # a table's names may have letters that the locale lacks
        sys.stdout.reconfigure(errors="backslashreplace")

    from hpcgcnn.cli.launch import launch

    sys.exit(launch(sys.argv[1:], stop))
