"""`plot`: a result in; its figures and its report out."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from traceback import walk_tb

import h5py

from hpcgcnn.errors import HpcgcnnError, InputError, describe
from hpcgcnn.figures.folder import fill
from hpcgcnn.figures.gallery import ReportImage, illustrations, page
from hpcgcnn.figures.style import SAVING, rendered, styled
from hpcgcnn.io.results import Summary, open_result
from hpcgcnn.tasks.stored_model import overview

LONGEST_STEM = 50  # letters, of up to four bytes each


@contextmanager
def _own_faults() -> Iterator[None]:
    """Only what HDF5 complains of is damage. `open_result` would blame a fault of our drawing on the file too."""
    try:
        yield
    except (KeyError, ValueError, RuntimeError) as error:
        modules = {frame.f_globals.get("__name__", "").partition(".")[0] for frame, _ in walk_tb(error.__traceback__)}
        if "h5py" in modules or isinstance(error, HpcgcnnError):
            raise
        raise HpcgcnnError(f"a figure could not be drawn:\n{describe(error)[1]}") from error


def _drawn(file: h5py.File, summary: Summary, stem: str, format: str) -> dict[str, bytes]:
    """The files by name, the report last."""
    files, images = {}, []
    for illustration in illustrations(file):
        if isinstance(drawn := illustration.content, bytes):
            name, image, inches = f"{stem}-{illustration.name}.gif", drawn, illustration.gif_inches
            files[name] = image
        else:
            name, image, inches = f"{stem}-{illustration.name}.{format}", rendered(drawn, "png"), drawn.get_figwidth()
            files[name] = image if format == "png" else rendered(drawn, format)
        images.append(ReportImage(illustration.title, illustration.caption, name, image, inches))
    files[f"{stem}-report.html"] = page(file, summary, images)
    return files


def plot(
    result: str | os.PathLike[str],
    folder: str | os.PathLike[str] | None = None,
    format: str = "png",
    overwrite: bool = False,
) -> list[Path]:
    """Draw the figures that suit a result file, as png, pdf or svg, and write an HTML report of it.

    They go into `folder`, by default NAME-figures in the working directory. Files that an earlier plot wrote there are
    replaced, and any others only with `overwrite`. Returns the paths, the report's last.
    """
    if format not in SAVING:
        raise InputError(f"format = {format!r} is not one of {', '.join(SAVING)}")
    stem = re.sub(r"[^\w.-]+", "_", Path(result).stem)[:LONGEST_STEM].strip("_.-") or "result"
    target = Path(f"{stem}-figures" if folder is None else folder)
    if target.exists() and not target.is_dir():
        raise InputError(f"{target} is a file, and figures go into a folder")
    if not target.exists() and target.suffix.lower().lstrip(".") in (*SAVING, "gif", "html"):
        raise InputError(f"{target} is named as a file, but figures go into a folder, and --format sets their type")
    with open_result(Path(result)) as file:
        summary = overview(file)
        with _own_faults(), styled():
            files = _drawn(file, summary, stem, format)
    return fill(target, stem, files, format, overwrite)
