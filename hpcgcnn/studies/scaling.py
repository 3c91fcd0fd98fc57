"""A scaling study: one deck, run on several numbers of ranks."""

import math
import shutil
import sys
from collections.abc import Sequence
from fractions import Fraction
from pathlib import Path

from hpcgcnn.errors import HpcgcnnError, InputError
from hpcgcnn.io.failures import cause_of
from hpcgcnn.io.outputs import inputs_of, require_apart
from hpcgcnn.io.results import open_result
from hpcgcnn.settings.deck import as_toml
from hpcgcnn.settings.sections import Deck
from hpcgcnn.studies.digests import Digests, differing, digests
from hpcgcnn.studies.findings import CHART, RUNS, TABLE, Findings
from hpcgcnn.studies.launchers import Launcher
from hpcgcnn.studies.measuring import Measurement, timed_launch
from hpcgcnn.studies.speed_up import Point
from hpcgcnn.studies.workload import workload_of

DECK, LOG, SCRATCH, KEPT = "scaling-resolved.toml", "scaling.log", "scaling.work", "scaling-ranks-{}"
NAMED_DIFFERENCES = 5


class Study:
    """The runs write their results in the study's folder, which all nodes must see, one result at a time."""

    def __init__(self, deck: Deck, ranks: Sequence[int], weak: bool, launcher: Launcher, folder: Path) -> None:
        self.deck, self.launcher, self.folder = deck, launcher, folder
        workload = workload_of(deck) if weak else None
        points = [Point(count) for count in ranks]
        if workload:
            for point in points:
                factor = Fraction(point.ranks, ranks[0])
                point.size, point.settings = math.prod(workload.grown(factor)), (workload.setting(factor),)
        self.findings = Findings(deck.task, points, workload, str(launcher))
        self._first: Digests | None = None
        self._first_ranks = 0

    def claim(self, overwrite: bool, deck_file: Path) -> None:
        """Make the folder ready. The runs read a copy of the deck, so that editing it does not change the study."""
        names = (TABLE, RUNS, CHART, SCRATCH, DECK, *(KEPT.format(point.ranks) for point in self.findings.points))
        taken = [self.folder / name for name in names if (self.folder / name).exists()]
        lost = [self.folder / LOG, *taken, *(inner for path in taken for inner in path.rglob("*"))]
        require_apart(lost, [("the deck", deck_file), *inputs_of(self.deck)])
        if taken and not overwrite:
            raise InputError(f"{taken[0]} exists. Use --overwrite to replace that study, or -o to name another folder")
        try:
            for path in taken:
                shutil.rmtree(path) if path.is_dir() else path.unlink()
            self.folder.mkdir(parents=True, exist_ok=True)
            (self.folder / DECK).write_text(as_toml(self.deck), "utf-8")
            (self.folder / LOG).write_bytes(b"")
        except OSError as error:
            raise InputError(f"cannot write in {self.folder}: {cause_of(error)}") from None

    def perform(self, repeats: int, keep: bool) -> HpcgcnnError | None:
        """Measure all that can be measured, and give what went wrong.

        Each round visits every point, so that a machine whose speed drifts affects them all alike.
        """
        points, interruption = self.findings.points, None
        try:
            for repeat in range(repeats):
                for point in (point for point in points if not point.failure):
                    self._visit(point, keep and not repeat)
                    outcome = "failed" if point.failure else f"{point.runs[-1].seconds:.3g} s"
                    print(f"ranks {point.ranks}, run {repeat + 1} of {repeats}: {outcome}", file=sys.stderr, flush=True)
                    self.findings.write_tables(self.folder)
        except KeyboardInterrupt:
            interruption = HpcgcnnError("the study was interrupted")
        if self.findings.has_times:
            self.findings.write_tables(self.folder)
            self.findings.write_chart(self.folder)
        else:
            (self.folder / DECK).unlink()  # so that the next try needs no --overwrite
        return self._fault(interruption)

    def _visit(self, point: Point, keep: bool) -> None:
        result = self.folder / SCRATCH / "result.h5"
        run = ["run", str((self.folder / DECK).absolute()), *point.settings, "-o", str(result.absolute())]
        try:
            command = [*self.launcher.command(point.ranks), sys.executable, "-m", "hpcgcnn", *run]
            self._record(point, result, timed_launch(command, self.folder / LOG))
            if keep:
                result.parent.rename(self.folder / KEPT.format(point.ranks))
        except HpcgcnnError as error:
            point.failure = error
        finally:
            shutil.rmtree(result.parent, ignore_errors=True)

    def _record(self, point: Point, result: Path, launch_seconds: float) -> None:
        if not result.exists():
            raise HpcgcnnError(f"the run left no result here. Every node must see the folder {self.folder}")
        with open_result(result) as file:
            measurement = Measurement.of(file, launch_seconds)
            if measurement.ranks != point.ranks:
                raise HpcgcnnError(f"the launcher started {measurement.ranks}")
            if not self.findings.workload:
                found = digests(file)
                if self._first is None:
                    self._first, self._first_ranks = found, point.ranks
                point.differences = point.differences or differing(self._first, found)
        point.runs.append(measurement)

    def _fault(self, interruption: HpcgcnnError | None) -> HpcgcnnError | None:
        points, lines = self.findings.points, [str(interruption)] if interruption else []
        for point in (point for point in points if point.differences):
            names, more = point.differences[:NAMED_DIFFERENCES], len(point.differences) - NAMED_DIFFERENCES
            listed = ", ".join(names) + f" and {more} more" * (more > 0)
            lines.append(
                f"the result with ranks = {point.ranks} differs from that with {self._first_ranks} in {listed}"
            )
        failures = [point.failure for point in points if point.failure]
        kind = type(failures[0]) if failures and not lines else HpcgcnnError
        for cause in dict.fromkeys(map(str, failures)):
            counts = ", ".join(str(point.ranks) for point in points if str(point.failure) == cause)
            lines.append(f"the run with ranks = {counts} failed (see {self.folder / LOG}): {cause}")
        return kind("\n".join(lines)) if lines else None
