"""Files appear whole or not at all, and replace nothing unasked."""

import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from hpcgcnn.errors import InputError
from hpcgcnn.io.failures import writing


def require_new(path: Path, overwrite: bool) -> None:
    if path.is_dir():
        raise InputError(f"cannot write {path}: it is a folder")
    if not overwrite and os.path.lexists(path):
        raise InputError(f"{path} exists. Use --overwrite to replace it, or choose another name")


def put_in_place(whole: Path, path: Path) -> None:
    """Rename a file that is on disk, so that the new name too outlasts a crash."""
    whole.replace(path)
    with suppress(OSError):  # not every file system can sync a folder
        folder = os.open(path.parent, os.O_RDONLY)
        try:
            os.fsync(folder)
        finally:
            os.close(folder)


@contextmanager
def staged(path: Path, scratch: Path | None = None) -> Iterator[Path]:
    """A temporary name, in `scratch` or beside `path`. The file written there becomes `path` if the block ends well."""
    partial = (scratch or path.parent) / f".{secrets.token_hex(6)}.partial"
    with writing(path):
        try:
            yield partial
            put_in_place(partial, path)
        finally:
            with suppress(OSError):
                partial.unlink()


@contextmanager
def published(path: Path, overwrite: bool) -> Iterator[BinaryIO]:
    """A new file, which takes the name `path` when the block ends well. Its folder is made if need be."""
    with staged(path) as partial:
        require_new(path, overwrite)
        path.parent.mkdir(parents=True, exist_ok=True)
        with partial.open("w+b") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        require_new(path, overwrite)  # another may have written it meanwhile
