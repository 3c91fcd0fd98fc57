"""HDF5 files that appear only when whole, and nested dictionaries as groups."""

import os
import re
import secrets
import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any
from zipfile import BadZipFile

import h5py
import numpy as np

from hpcgcnn.errors import HpcgcnnError, InputError

Tree = Mapping[str, Any]


def open_file(path: Path, mode: str = "r") -> h5py.File:
    # No file of ours has two writers, and HDF5's locks fail on some NFS mounts.
    return h5py.File(path, mode, locking=False if mode != "r" else None, **({} if mode == "r" else {"rdcc_nbytes": 0}))


def cause_of(error: Exception) -> str:
    """The system's reason, where HDF5 has wrapped one in a long message of its own."""
    number = getattr(error, "errno", None) or next(iter(re.findall(r"errno = (\d+)", str(error))), 0)
    return (
        os.strerror(int(number)) if int(number) else "it is truncated" if "truncated file" in str(error) else str(error)
    )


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


def make_durable(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


@contextmanager
def whole_file(path: Path, scratch: Path | None = None) -> Iterator[h5py.File]:
    """A new file, written in `scratch` under a temporary name, that takes the place of `path` when whole."""
    temporary = (scratch or path.parent) / f".{secrets.token_hex(6)}.partial"
    try:
        with writing(path):
            with open_file(temporary, "w") as file:
                yield file
            make_durable(temporary)
            temporary.replace(path)
    finally:
        with suppress(OSError):
            temporary.unlink()


def write_tree(group: h5py.Group, tree: Tree) -> None:
    """Arrays become datasets, dictionaries groups, and numbers, text and lists of them attributes. None is left out."""
    for name, value in tree.items():
        if isinstance(value, Mapping):
            write_tree(group.require_group(name), value)
        elif isinstance(value, np.ndarray):
            if value.dtype.kind == "U":
                value = value.astype(h5py.string_dtype())
            group[name] = value.astype(np.uint8) if value.dtype == bool else value
        elif value is not None:
            group.attrs[name] = int(value) if isinstance(value, bool | np.bool_) else value  # netCDF has no booleans


def read_tree(group: h5py.Group) -> dict[str, Any]:
    tree = {name: np.asarray(value).tolist() for name, value in group.attrs.items()}
    for name, member in group.items():
        if isinstance(member, h5py.Group):
            tree[name] = read_tree(member)
        else:
            tree[name] = np.array(member.asstr()[()].tolist()) if member.dtype == object else member[...]
    return tree


def read_groups(file: h5py.File) -> dict[str, Any]:
    """Each group at the root, as a tree."""
    return {name: read_tree(member) for name, member in file.items() if isinstance(member, h5py.Group)}
