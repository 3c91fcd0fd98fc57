"""Which files a command may write or remove. That is settled before its work starts, against all that it reads."""

import itertools
import os
from collections.abc import Iterable, Iterator
from contextlib import suppress
from enum import Enum, auto
from pathlib import Path

from hpcgcnn.errors import InputError
from hpcgcnn.io.folders import files_named, film_files
from hpcgcnn.io.publishing import require_new
from hpcgcnn.io.results import open_result
from hpcgcnn.io.virtual import shard_paths
from hpcgcnn.io.workspace import Workspace
from hpcgcnn.settings.deck import SETTINGS, as_tuple, values_of
from hpcgcnn.settings.declare import APPROXIMATE, IDENTIFY, TABULAR
from hpcgcnn.settings.parsing import RANDOM
from hpcgcnn.settings.sections import Deck

Inputs = Iterable[tuple[str, Path]]  # what a message calls each file, and its path
EARLY_MARK, PICTURE_MARK = "early_result_of", "picture_of"  # each names the result that such a file belongs to


class Mode(Enum):
    NEW = auto()
    OVERWRITE = auto()
    RESUME = auto()


def _patterns(deck: Deck) -> Iterator[tuple[str, str]]:
    for key, value in values_of(deck).items():
        if SETTINGS[key].declaration.is_path and key != "output.path" and value != RANDOM:
            yield from ((key, pattern) for pattern in as_tuple(value))


def inputs_of(deck: Deck) -> Iterator[tuple[str, Path]]:
    """The files that a deck names, by a path, a glob or a folder."""
    for key, pattern in _patterns(deck):
        with suppress(InputError):  # the task will say that there is none
            if deck.task in TABULAR:
                from hpcgcnn.io.tables import SUFFIXES  # a lattice's run has no need to load these readers

                files = files_named(key, pattern, SUFFIXES)
            else:
                files = film_files(key, pattern)[0]
            yield from ((key, file) for file in files)


def _shards_of(path: Path) -> list[Path]:
    if path.is_file():  # a pipe can be read only once
        with suppress(InputError), open_result(path) as file:
            return shard_paths(file)
    return []


def own_shards(result: Path) -> set[Path]:
    """The shards that go when this result is replaced. A copy of a result refers to the original's, which stay."""
    own = {path for path in _shards_of(result) if path.name.startswith(f"{result.stem}.shard-")}
    for namesake in result.parent.iterdir() if own else ():
        if namesake.stem == result.stem and namesake.resolve() != result.resolve():
            own -= set(_shards_of(namesake))
    return own


def _identity(path: Path) -> tuple[int, int] | None:
    """The same for every link to a file."""
    with suppress(OSError):
        status = path.stat()
        return status.st_dev, status.st_ino
    return None


def require_apart(written: Iterable[Path], inputs: Inputs) -> None:
    """Refuse to write or remove a file that is an input, or a shard of one, under any name."""
    taken = {identity: path for path in written if (identity := _identity(path))}
    for name, file in inputs if taken else ():
        for identity in map(_identity, (file, *_shards_of(file))):
            if identity in taken:
                raise InputError(f"{taken[identity]} is read as {name}, and would be lost. Choose another name")


class Outputs:
    """Every path that a run may write: its result with any shards, its workspace, and an early result or a picture.

    Only rank 0 calls its methods.
    """

    def __init__(self, deck: Deck, mode: Mode) -> None:
        assert deck.output.path is not None
        self.deck, self.mode, self.result = deck, mode, Path(deck.output.path)
        if not self.result.name:
            raise InputError(f"cannot write {self.result}: it is a folder")
        self.workspace = Workspace(self.result)
        trains, draws = deck.task == APPROXIMATE and not deck.law.model, deck.task == IDENTIFY and deck.output.picture
        self.early = self.result.with_suffix(f".early{self.result.suffix}") if trains else None
        self.picture = self.result.with_name(f"{self.result.name.removesuffix('.h5')}.png") if draws else None

    def claim(self, other_inputs: Inputs = ()) -> None:
        """Take the workspace, or refuse a run that would lose a file that is not its own."""
        for key, pattern in _patterns(self.deck):
            if self.result.match(pattern):
                raise InputError(f"the result {self.result} would be read as {key}. Use -o to name another")
        beside = [path for path in (self.early, self.picture) if path]
        written = self.result, *own_shards(self.result), *beside, *self.workspace.own_files()
        require_apart(written, itertools.chain(other_inputs, inputs_of(self.deck)))
        self.workspace.claim()  # what follows is checked under its lock, since another job may be just finishing
        require_new(self.result, overwrite=self.mode is not Mode.NEW)
        is_begun = self.workspace.checkpoint.exists()
        if is_begun and self.mode is Mode.NEW:
            raise InputError(f"{self.workspace.folder} holds a checkpoint. Use --resume, or --overwrite to discard it")
        if self.mode is Mode.RESUME and self.result.exists() and not is_begun:
            return  # a finished fit writes nothing more
        if self.early and not self.may_write_early():
            raise InputError(f"{self.early} exists, where this run would keep its early result. Move it, or change -o")
        self.require_picture_free()

    def may_write_early(self) -> bool:
        """Whether its name is free, or holds an early result of this one. --overwrite does not cover any other."""
        assert self.early is not None
        if self.early.is_file():
            with suppress(InputError), open_result(self.early) as file:
                return file.attrs.get(EARLY_MARK) == self.result.name
        return not os.path.lexists(self.early)

    def remove_early(self) -> None:
        if self.early and self.may_write_early():
            self.early.unlink(missing_ok=True)

    def require_picture_free(self) -> None:
        if self.picture:
            resumes_own = self.mode is Mode.RESUME and _result_pictured(self.picture) == self.result.name
            require_new(self.picture, overwrite=self.mode is Mode.OVERWRITE or resumes_own)


def _result_pictured(picture: Path) -> str | None:
    from PIL import Image

    with suppress(OSError), Image.open(picture, formats=["PNG"]) as image:
        return image.info.get(PICTURE_MARK)
    return None
