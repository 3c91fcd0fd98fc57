"""`plot`: a result in; its figures and its report out."""

import os
import re
from pathlib import Path

from hpcgcnn.errors import InputError
from hpcgcnn.figures.folder import fill
from hpcgcnn.figures.gallery import plates
from hpcgcnn.figures.page import Illustration, page
from hpcgcnn.figures.style import SAVING, rendered, styled
from hpcgcnn.io.results import open_result
from hpcgcnn.tasks.stored_model import overview

LONGEST_STEM = 50  # letters, of up to four bytes each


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
    files, illustrations = {}, []
    with open_result(Path(result)) as file, styled():
        summary = overview(file)
        for plate in plates(file):
            if isinstance(drawn := plate.content, bytes):
                name, image, inches = f"{stem}-{plate.name}.gif", drawn, plate.gif_inches
                files[name] = image
            else:
                name, image, inches = f"{stem}-{plate.name}.{format}", rendered(drawn, "png"), drawn.get_figwidth()
                files[name] = image if format == "png" else rendered(drawn, format)
            illustrations.append(Illustration(plate.title, plate.caption, name, image, inches))
        files[f"{stem}-report.html"] = page(file, summary, illustrations)
    return fill(target, stem, files, format, overwrite)
