"""What a scaling study has found so far, as a summary and as files."""

from dataclasses import dataclass
from pathlib import Path

from hpcgcnn.io.publishing import published
from hpcgcnn.io.results import Summary
from hpcgcnn.studies.rows import Row, write_rows
from hpcgcnn.studies.speed_up import CONCLUSIONS, Point, base_of, figures_of, phase_figures
from hpcgcnn.studies.workload import Workload

TABLE, RUNS, CHART = "scaling.csv", "scaling-runs.csv", "scaling.png"
SHORT_SECONDS = 1.0


@dataclass(frozen=True)
class Findings:
    task: str
    points: list[Point]
    workload: Workload | None  # None in a strong study
    launcher: str

    @property
    def has_times(self) -> bool:
        return any(point.runs for point in self.points)

    @property
    def _title(self) -> str:
        if self.workload:
            return f"weak scaling of {self.task}, growing the {self.workload.unit} ({self.workload.key})"
        return f"strong scaling of {self.task}"

    @property
    def _phases(self) -> list[str]:
        return next(list(point.runs[0].phases) for point in self.points if point.runs)

    def _place(self, point: Point) -> Row:
        return {"ranks": point.ranks} | ({self.workload.unit: point.size} if self.workload else {})

    def _rows(self) -> list[Row]:
        base, rows = base_of(self.points), []
        for point in (point for point in self.points if point.runs or point.failure):
            checks = {"identical": not point.differences} if point.runs and not self.workload else {}
            outcome = {"repeats": len(point.runs), "failed": point.failure is not None}
            rows.append(self._place(point) | outcome | checks | figures_of(point, base))
        return rows

    def write_tables(self, folder: Path) -> None:
        if self.has_times:
            runs = [
                self._place(point)
                | {"repeat": repeat}
                | {name: value for name, value in vars(run).items() if name != "phases"}
                | phase_figures([run])
                for point in self.points
                for repeat, run in enumerate(point.runs, 1)
            ]
            write_rows(folder / RUNS, runs)
            write_rows(folder / TABLE, self._rows())

    def write_chart(self, folder: Path) -> None:
        from hpcgcnn.studies.chart import chart

        rows = [row for row in self._rows() if row["repeats"]]
        with published(folder / CHART, overwrite=True) as file:
            file.write(chart(rows, self._phases, self._title))

    def summary(self, folder: Path) -> Summary:
        rows = self._rows()
        hidden = {"failed"} if not any(row["failed"] for row in rows) else set()
        first = [*self._place(self.points[0]), "nodes", "repeats", "seconds", "seconds_min", "seconds_max"]
        shown = [name for name in (*first, *CONCLUSIONS, "shared_cores", "failed") if name not in hidden]
        return {
            "study": self._title,
            "launcher": self.launcher,
            "points": [{name: row.get(name) for name in shown} for row in rows],
            "mean_seconds_by_phase": [
                {"ranks": row["ranks"]} | {phase: row[f"{phase}_mean"] for phase in self._phases}
                for row in rows
                if row["repeats"]
            ],
            **self._identity(),
            "notes": self._notes(),
            "files": ", ".join(str(folder / name) for name in (TABLE, RUNS, CHART)),
        }

    def _identity(self) -> Summary:
        if self.workload or sum(len(point.runs) for point in self.points) < 2:
            return {}
        return {"results_identical": not any(point.differences for point in self.points)}

    def _notes(self) -> list[str]:
        base, notes = base_of(self.points), []
        if shared := ", ".join(str(point.ranks) for point in self.points if point.shared_cores):
            notes.append(f"With {shared} ranks the cores were oversubscribed: those times say nothing about scaling.")
        if base and base.ranks > 1:
            notes.append(f"Speed-up and efficiency are relative to {base.ranks} ranks.")
        if any(point.has_valid_times and point.seconds < SHORT_SECONDS for point in self.points):
            notes.append(f"Runs shorter than {SHORT_SECONDS:g} s are ruled by fixed costs and noise.")
        if self.workload and not self.workload.is_all_work:
            notes.append(
                f"Only part of the default method's work grows with the {self.workload.unit}, so the efficiency may be "
                "overstated. With fit.method=paper nearly all of it grows."
            )
        return notes
