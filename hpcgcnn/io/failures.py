"""A failure to read or to write a file, as one message that names it."""

import dis
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from hpcgcnn.errors import HpcgcnnError, InputError

PRESENTING = {"jinja2", "matplotlib", "sympy"}  # libraries that work while a result is open, but never see its bytes


def cause_of(error: Exception) -> str:
    """The system's reason, where HDF5 has wrapped one in a long message of its own."""
    number = getattr(error, "errno", None) or next(iter(re.findall(r"errno = (\d+)", str(error))), 0)
    if int(number):
        return os.strerror(int(number))
    return "it is truncated" if "truncated file" in str(error) else str(error)


@contextmanager
def writing(path: Path) -> Iterator[None]:
    """Turns a failure to write, such as a full disk, into one message that names the file."""
    try:
        yield
    except (OSError, RuntimeError) as error:
        raise HpcgcnnError(f"cannot write {path}: {cause_of(error)}") from error


def _is_our_mistake(error: Exception) -> bool:
    """Whether our own code tripped or called a library wrongly. Otherwise a library, or a check, refused the bytes."""
    if isinstance(error, OSError | EOFError | MemoryError):
        return False
    if isinstance(error, SyntaxError) and str(error.filename).endswith(".py"):
        return True
    steps, step = [], error.__traceback__
    while step:
        steps.append(step)
        step = step.tb_next
    packages = [step.tb_frame.f_globals.get("__name__", "").partition(".")[0] for step in steps]
    if not PRESENTING.isdisjoint(packages):
        return True
    are_ours = [package == "hpcgcnn" for package in packages]
    if not are_ours[-1]:  # a compiled function refuses its arguments in a frame of its own
        return isinstance(error, ImportError | NameError) or (isinstance(error, TypeError) and are_ours[-2])
    is_check = dis.opname[steps[-1].tb_frame.f_code.co_code[steps[-1].tb_lasti]] == "RAISE_VARARGS"
    return type(error).__module__ == "builtins" and not (is_check and isinstance(error, ValueError))


@contextmanager
def reading(path: Path | str) -> Iterator[None]:
    """Turns a missing, truncated or damaged file into one message that names it. Libraries raise anything for those."""
    try:
        yield
    except Exception as error:
        if isinstance(error, HpcgcnnError) or _is_our_mistake(error):
            raise
        if isinstance(error, MemoryError):
            raise InputError(f"cannot read {path}: it is damaged, or needs more memory than there is") from None
        is_worded = isinstance(error, OSError | ValueError | RuntimeError | EOFError) and str(error)
        cause = cause_of(error) if is_worded else f"it is truncated or damaged ({error})"
        raise InputError(f"cannot read {path}: {cause}") from error
