"""A failure to read or to write a file, as one message that names it."""

import os
import re
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from zipfile import BadZipFile

from hpcgcnn.errors import HpcgcnnError, InputError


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


@contextmanager
def reading(path: Path) -> Iterator[None]:
    """Turns a missing, truncated or damaged file into one message that names it."""
    try:
        yield
    except InputError:
        raise
    except (OSError, RuntimeError, KeyError, ValueError, EOFError, BadZipFile, zlib.error) as error:
        raise InputError(f"cannot read {path}: {cause_of(error)}") from error
