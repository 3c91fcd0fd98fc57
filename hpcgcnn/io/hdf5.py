"""HDF5 files that appear only when whole, and nested dictionaries as groups."""

import io
import os
import re
import secrets
import zlib
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any
from zipfile import BadZipFile

import h5py
import numpy as np

from hpcgcnn.errors import HpcgcnnError, InputError
from hpcgcnn.io.scales import SCALE_ATTRIBUTES, is_bare_axis, name_dimensions

Tree = Mapping[str, Any]


class _ForgivingFile(io.FileIO):
    """Keeps the first failure to write from HDF5, which cannot close a file after one and crashes at exit."""

    failure: OSError | None = None

    def write(self, data: Any, /) -> int:
        rest = whole = memoryview(data).cast("B")
        try:
            while rest and not self.failure:
                rest = rest[super().write(rest) :]
        except OSError as error:
            self.failure = error
        return len(whole)

    def truncate(self, size: int | None = None, /) -> int:
        try:
            return super().truncate(size)
        except OSError as error:
            self.failure = self.failure or error
            return 0


class NewFile:
    """An HDF5 file being written. It is whole once `finish` returns."""

    def __init__(self, path: Path) -> None:
        self.path, self._disk = path, _ForgivingFile(path, "w+")
        self.root = h5py.File(self._disk, "w", rdcc_nbytes=0)

    def check(self) -> None:
        if self._disk.failure:
            raise self._disk.failure

    def finish(self) -> None:
        self.check()
        if "summary" in self.root.attrs and "snapshots" not in self.root:  # a result, and not a checkpoint or a shard
            name_dimensions(self.root)
        self.root.close()
        self.check()
        os.fsync(self._disk.fileno())
        self._disk.close()

    def discard(self) -> None:
        """Remove what is left under its name."""
        with suppress(OSError, RuntimeError):
            self.path.unlink(missing_ok=True)
            self.root.close()
            self._disk.close()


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


@contextmanager
def whole_file(path: Path, scratch: Path | None = None) -> Iterator[h5py.File]:
    """A new file, written in `scratch` under a temporary name, that takes the place of `path` when whole."""
    with writing(path):
        file = NewFile((scratch or path.parent) / f".{secrets.token_hex(6)}.partial")
        try:
            yield file.root
            file.finish()
            file.path.replace(path)
        finally:
            file.discard()


def write_tree(group: h5py.Group, tree: Tree) -> None:
    """Arrays become datasets, dictionaries groups, and numbers, text and lists of them attributes. None is left out.

    A key such as "x:units" is an attribute of the dataset x.
    """
    for name, value in sorted(tree.items(), key=lambda item: ":" in item[0]):
        dataset, _, attribute = name.rpartition(":")
        if isinstance(value, Mapping):
            write_tree(group.require_group(name), value)
        elif isinstance(value, np.ndarray) and not dataset:
            if value.dtype.kind == "U":
                value = value.astype(h5py.string_dtype())
            group[name] = value.astype(np.uint8) if value.dtype == bool else value
        elif value is not None and (owner := group.get(dataset or ".")) is not None:
            # netCDF has no booleans.
            owner.attrs[attribute] = int(value) if isinstance(value, bool | np.bool_) else value


def read_tree(group: h5py.Group) -> dict[str, Any]:
    tree = _attributes(group)
    for name, member in group.items():
        if isinstance(member, h5py.Group):
            tree[name] = read_tree(member)
        elif not is_bare_axis(member):
            tree[name] = read_array(member)
            tree |= _attributes(member, f"{name}:")
    return tree


def read_array(dataset: h5py.Dataset) -> np.ndarray:
    return np.array(dataset.asstr()[()].tolist(), str) if dataset.dtype == object else dataset[...]


def _attributes(member: h5py.Group | h5py.Dataset, prefix: str = "") -> dict[str, Any]:
    names = [name for name in member.attrs if name not in SCALE_ATTRIBUTES]
    return {prefix + name: np.asarray(member.attrs[name]).tolist() for name in names}


def read_groups(file: h5py.File, leave: Collection[str] = ()) -> dict[str, Any]:
    """Each group at the root, as a tree."""
    return {
        name: read_tree(member) for name, member in file.items() if isinstance(member, h5py.Group) and name not in leave
    }
