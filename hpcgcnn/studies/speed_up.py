"""From a study's times to speed-up, efficiency and serial fraction."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from statistics import median

from hpcgcnn.errors import HpcgcnnError
from hpcgcnn.studies.measuring import PHASE_FIGURES, Measurement
from hpcgcnn.studies.rows import Row

CONCLUSIONS = ("speed_up", "efficiency", "serial_fraction")


@dataclass
class Point:
    """The runs on one number of ranks."""

    ranks: int
    size: int = 1  # the cells, restarts or trajectories of a weak study
    settings: tuple[str, ...] = ()  # that give it this size
    runs: list[Measurement] = field(default_factory=list)
    differences: list[str] = field(default_factory=list)  # from the study's first result
    failure: HpcgcnnError | None = None

    @property
    def shared_cores(self) -> bool:
        return any(run.shared_cores for run in self.runs)

    @property
    def has_valid_times(self) -> bool:
        """Whether its times mean something."""
        return bool(self.runs) and not self.shared_cores

    @property
    def seconds(self) -> float:
        return median(run.seconds for run in self.runs)


def serial_fraction(speed_up: float, ranks: int, base_ranks: int = 1) -> float | None:
    """The e in Amdahl's T(p) = T(1) (e + (1 - e) / p) that fits two times: from one rank, Karp and Flatt's."""
    spread = speed_up * (1 - 1 / ranks) - (1 - 1 / base_ranks)
    return (1 / base_ranks - speed_up / ranks) / spread if ranks > base_ranks and spread > 0 else None


def _conclusions(point: Point, base: Point, seconds: float) -> tuple[float, float, float | None]:
    speed_up = base.seconds / seconds * point.size / base.size
    return speed_up, speed_up * base.ranks / point.ranks, serial_fraction(speed_up, point.ranks, base.ranks)


def base_of(points: Sequence[Point]) -> Point | None:
    return next((point for point in points if point.has_valid_times), None)


def phase_figures(runs: Sequence[Measurement]) -> Row:
    return {
        f"{phase}_{figure}": median(run.phases[phase][figure] for run in runs)
        for phase in runs[0].phases
        for figure in PHASE_FIGURES
    }


def figures_of(point: Point, base: Point | None) -> Row:
    """Medians over the repeats. A name that ends in _min or _max is the extreme over them."""
    if not point.runs:
        return {}
    times = [run.seconds for run in point.runs]
    row: Row = {"nodes": point.runs[0].nodes, "shared_cores": point.shared_cores}
    row |= {"seconds": point.seconds, "seconds_min": min(times), "seconds_max": max(times)}
    for k, name in enumerate(CONCLUSIONS):
        middle, extremes = None, []
        if base and point.has_valid_times:
            middle = _conclusions(point, base, point.seconds)[k]
            extremes = [value for time in times if (value := _conclusions(point, base, time)[k]) is not None]
        row |= {name: middle, f"{name}_min": min(extremes, default=None), f"{name}_max": max(extremes, default=None)}
    return row | {"launch_seconds": median(run.launch_seconds for run in point.runs)} | phase_figures(point.runs)
