"""Files other than results that a command writes: they appear whole or not at all, and replace nothing unasked."""

import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from hpcgcnn.errors import InputError
from hpcgcnn.io.failures import writing


def require_new(path: Path, overwrite: bool) -> None:
    if path.is_dir():
        raise InputError(f"cannot write {path}: it is a folder")
    if not overwrite and os.path.lexists(path):
        raise InputError(f"{path} exists. Use --overwrite to replace it, or choose another name")


@contextmanager
def published(path: Path, overwrite: bool) -> Iterator[BinaryIO]:
    """A new file, which takes the name `path` when the block ends well. Its folder is made if need be."""
    with writing(path):
        require_new(path, overwrite)
        path.parent.mkdir(parents=True, exist_ok=True)
        partial = path.with_name(f".{secrets.token_hex(6)}.partial")
        try:
            with partial.open("w+b") as file:
                yield file
                file.flush()
                os.fsync(file.fileno())
            require_new(path, overwrite)  # another may have written it meanwhile
            partial.replace(path)
        finally:
            partial.unlink(missing_ok=True)
