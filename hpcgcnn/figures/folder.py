"""Puts a plot's files in a folder. A list of their digests tells a later plot which files are its own to replace."""

import hashlib
import os
from collections.abc import Mapping
from pathlib import Path

from hpcgcnn.errors import InputError
from hpcgcnn.io.failures import writing
from hpcgcnn.io.publishing import published


def _entry(name: str, content: bytes) -> str:
    return f"{hashlib.sha256(content).hexdigest()}  {name}"


def _untouched(manifest: Path) -> dict[str, str]:
    """The manifest's entry for each file of the folder that is still as a plot wrote it."""
    entries = set(manifest.read_text("utf-8", "replace").splitlines()) if manifest.is_file() else set()
    names = {entry.partition("  ")[2] for entry in entries}
    paths = [path for path in manifest.parent.iterdir() if path.name in names and path.is_file()]
    return {path.name: entry for path in paths if (entry := _entry(path.name, path.read_bytes())) in entries}


def fill(folder: Path, stem: str, files: Mapping[str, bytes], format: str, overwrite: bool) -> list[Path]:
    """Write `files`, and remove the figures in this format that an earlier plot of the same name left beside them."""
    with writing(folder):
        folder.mkdir(parents=True, exist_ok=True)
        own = _untouched(manifest := folder / f".{stem}.hpcgcnn-plot")
    for name in files:
        if os.path.lexists(path := folder / name) and name not in own and not overwrite:
            raise InputError(
                f"{path} exists, and is not as plot wrote it. Move it, choose another folder, or use --overwrite"
            )
    entries = {name: _entry(name, content) for name, content in files.items()}
    # Old and new alike are listed first, so that a plot that is cut short leaves nothing that looks foreign.
    listed = "\n".join(sorted({*own.values(), *entries.values()})).encode()
    for name, content in {manifest.name: listed, **files}.items():
        with published(folder / name, overwrite=True) as file:
            file.write(content)
    for name in own.keys() - files.keys():
        if name.endswith((f".{format}", ".gif")):
            (folder / name).unlink()
    return [folder / name for name in files]
