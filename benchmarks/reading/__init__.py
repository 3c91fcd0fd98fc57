"""How long reading users' files takes, beside each format's own library. Import this before NumPy."""

from benchmarks import report
from benchmarks.timing import Run, side_by_side


def compare(case: str, size: object, ours: Run, library: Run, repeats: int = 2) -> None:
    """Print both times and their ratio."""
    seconds = side_by_side({"ours": ours, "library": library}, repeats)
    report(case=case, size=size, **seconds, ratio=seconds["ours"] / seconds["library"])
