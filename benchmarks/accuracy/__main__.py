"""python -m benchmarks.accuracy [CASE ...]"""

import json
import os
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click
from threadpoolctl import threadpool_limits

from benchmarks.accuracy import development, fresh, ours, peers, public, unseen
from benchmarks.accuracy.scoring import Field, error_ratio, mean_ratio
from hpcgcnn.report.text import as_text

EQ27 = "eq27"
GROUPS = {"public": public.CASES, "development": development.CASES, "unseen": unseen.CASES, "fresh": fresh.CASES}
FIELDS = {case.__name__: case for cases in GROUPS.values() for case in cases}


def chosen_cases(names: tuple[str, ...]) -> list[str]:
    cases = []
    for name in names:
        if name not in (EQ27, *GROUPS, *FIELDS):
            raise click.BadParameter(f"{name} is neither {EQ27}, a group ({', '.join(GROUPS)}) nor a case of one")
        cases += [case.__name__ for case in GROUPS[name]] if name in GROUPS else [name]
    if not os.environ.get(public.DATA_VARIABLE):
        skipped = [case for case in cases if FIELDS.get(case) in public.CASES]
        if skipped:
            click.echo(f"{public.DATA_VARIABLE} is not set: skipping {', '.join(skipped)}", err=True)
        cases = [case for case in cases if case not in skipped]
    return list(dict.fromkeys(cases))


def cached(path: Path | None, case: str, score: Callable[[], peers.Scores]) -> peers.Scores:
    known = json.loads(path.read_text()) if path and path.exists() else {}
    if case not in known:
        known[case] = score()
        if path:
            path.write_text(json.dumps(known, indent=1))
    return known[case]


def measure(case: str, only: str | None, cache: Path | None) -> dict[str, Any]:
    """A row of the table. Every peer's own figures are printed on the way, as lines of JSON."""
    field: Field | None = None if case == EQ27 else FIELDS[case]()
    judged_by = "rmse" if field else "one_step"
    row: dict[str, Any] = {"case": case, "steps": field.steps if field else 1}
    if only != "ours":
        scores = cached(cache, case, (lambda: peers.field_peers(field)) if field else peers.eq27_peers)
        for peer, figures in scores.items():
            click.echo(json.dumps({"case": case, "tool": peer, **figures}))
        best = min(scores, key=lambda peer: scores[peer][judged_by])
        row |= {"best_peer": best, "its_rmse": scores[best][judged_by]}
    if only != "peers":
        figures = ours.on_field(field) if field else ours.on_eq27()
        click.echo(json.dumps({"case": case, "tool": "hpcgcnn", **figures}))
        row["our_rmse"] = figures[judged_by]
        if only is None:
            row["ratio"] = error_ratio(row["our_rmse"], row["its_rmse"], field.frames.std() if field else 1)
        row |= {key: figures[key] for key in ("units", "fit_s", "finite", "spreads")}
    return row


@click.command()
@click.argument("cases", nargs=-1)
@click.option("--only", type=click.Choice(["ours", "peers"]), help="Leave the other side out.")
@click.option("--peers-file", type=click.Path(dir_okay=False, path_type=Path), help="Reuse and keep peers' figures.")
def main(cases: tuple[str, ...], only: str | None, peers_file: Path | None) -> None:
    """Score hpcgcnn and its peers on CASES: eq27, public, development, unseen, fresh, or single cases.

    The default is all but unseen and fresh, which are run only when named.
    """
    warnings.simplefilter("ignore")
    with threadpool_limits(1):
        rows = [measure(case, only, peers_file) for case in chosen_cases(cases or (EQ27, "public", "development"))]
    ratios = {row["case"]: row["ratio"] for row in rows if "ratio" in row}
    groups = []
    for group, members in GROUPS.items():
        if all(case.__name__ in ratios for case in members):
            found = [ratios[case.__name__] for case in members]
            groups.append({"group": group, "mean_ratio": mean_ratio(found), "worst_ratio": max(found)})
    click.echo(as_text({"cases": rows, "groups": groups}))


if __name__ == "__main__":
    main()
