"""The files that a path, a glob, a folder or a list names."""

import glob
import itertools
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path

from hpcgcnn.errors import InputError
from hpcgcnn.io.dates import dated
from hpcgcnn.io.formats import PICTURE_SUFFIXES, SUFFIXES, TEXT_SUFFIXES, VIDEO_SUFFIXES, is_zarr, suffix_of
from hpcgcnn.io.ordering import in_natural_order
from hpcgcnn.io.results import holds_no_frames
from hpcgcnn.settings.deck import as_tuple

NUMBER = re.compile(r"(\d+)")
PLANE = re.compile(r"(?<![a-z])(ch|channel|c|w|z)[-_]?\d+", re.IGNORECASE)  # as microscopes name their files
SAME_FORMAT = {".tiff": ".tif", ".jpeg": ".jpg"}
ARRAYS, TEXT = "arrays", "text"


def _matches(key: str, patterns: str | tuple[str, ...], suffixes: Sequence[str]) -> Iterator[tuple[Path, list[Path]]]:
    if not as_tuple(patterns):
        raise InputError(f"{key} is an empty list")
    for pattern in as_tuple(patterns):
        path = Path(pattern)
        if path.is_dir() and not is_zarr(path):
            found = [file for file in path.iterdir() if suffix_of(file) in suffixes and file.name[0] != "."]
            # A fit's result may lie among its data.
            found = [file for file in found if file.suffix.lower() not in (".h5", ".hdf5") or not holds_no_frames(file)]
        else:
            found = [path] if path.exists() else [Path(name) for name in glob.glob(pattern)]  # noqa: PTH207
        if not found:
            cause = f"holds no file that ends in {', '.join(suffixes)}" if path.is_dir() else "does not exist"
            raise InputError(f"{key}: {pattern} {cause}")
        yield path, in_natural_order(found)


def files_named(key: str, patterns: str | tuple[str, ...], suffixes: Sequence[str]) -> list[Path]:
    """Within a glob or folder, 2 comes before 10."""
    return [file for _, found in _matches(key, patterns, suffixes) for file in found]


def film_files(key: str, patterns: str | tuple[str, ...]) -> tuple[list[Path], list[Path]]:
    """The files of a film; and those beside them that could be read, but seem not to belong."""
    kept, strays = [], []
    for path, found in _matches(key, patterns, SUFFIXES):
        is_open = path.is_dir() or path.name.endswith("*")  # whether the user has left the kind of file open
        readable = [file for file in found if suffix_of(file) in SUFFIXES] if is_open else []
        own = _main_series(readable) if readable else found
        kept += own
        strays += sorted(file for file in set(readable) - set(own) if suffix_of(file) not in TEXT_SUFFIXES)
    return kept, strays


def _main_series(files: list[Path]) -> list[Path]:
    """The commonest kind. Pictures outvote arrays only as a numbered series, since plots may lie among arrays.

    Text needs three times the votes, since each frame may have its notes.
    """
    kinds: dict[str, list[Path]] = {}
    for file in files:
        suffix = suffix_of(file)
        kind = SAME_FORMAT.get(suffix, suffix) if suffix in PICTURE_SUFFIXES + VIDEO_SUFFIXES else ARRAYS
        kinds.setdefault(TEXT if suffix in TEXT_SUFFIXES else kind, []).append(file)

    def votes(kind: str) -> tuple[float, bool, int]:
        series = Counter(NUMBER.sub("", file.stem) if kind != ARRAYS else "" for file in kinds[kind])
        return max(series.values()) / (3 if kind == TEXT else 1), kind == ARRAYS, len(kinds[kind])

    kind = max(kinds, key=votes)
    numbered = [file for file in kinds[kind] if NUMBER.search(file.stem)]
    return numbered if kind != ARRAYS and len(numbered) > 2 * (len(kinds[kind]) - len(numbered)) else kinds[kind]


def require_one_plane(files: Sequence[Path]) -> None:
    """Refuse frames whose names take turns among channels or depths, which would be read as time."""
    counts = Counter((match[1], match[0]) for file in files for match in PLANE.finditer(file.stem))
    for kind in dict.fromkeys(kind for kind, _ in counts):
        planes = {mark: count for (own, mark), count in counts.items() if own == kind}
        if len(planes) > 1 and min(planes.values()) > 1 and sum(planes.values()) == len(files):
            first, second, *_ = planes
            raise InputError(
                f"the files in {files[0].parent} are of several channels or depths ({first}, {second}), and not the "
                f"frames of one film. Choose with a glob, such as '*{first}*'"
            )


def skips(files: Sequence[Path]) -> tuple[int, ...]:
    """The places of the files before which the names, which mostly count in one step, leave a number out."""
    numbers = [int(found[-1]) for file in files if (found := NUMBER.findall(file.stem))]
    steps = [later - earlier for earlier, later in itertools.pairwise(numbers)]
    if len(numbers) < len(files) or min(steps, default=0) <= 0:
        return ()
    step = min(steps)
    places = tuple(place for place, own in enumerate(steps, 1) if own != step)
    # A time of day jumps too, from 1555 to 1600, but a clock shows it to be even.
    clock = dated([f"20000101{number:0{6 if max(numbers) > 2400 else 4}}" for number in numbers]) if places else None
    places = () if clock and clock.is_even else places
    return places if len(places) < len(files) / 4 and not any(own % step for own in steps) else ()
