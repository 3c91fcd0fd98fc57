"""The plot of a scaling study."""

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes

from hpcgcnn.figures.axes import log_scale
from hpcgcnn.figures.style import BLUE, COLOURS, GREY, new_figure, rendered, styled
from hpcgcnn.studies.rows import Row

LABELS = {"speed_up": "Speed-up", "efficiency": "Efficiency", "serial_fraction": "Serial fraction (Karp-Flatt)"}
MOST_LEVEL_LABELS = 8
MARGIN = 1.2


def _label_ranks(axes: Axes, places: Sequence[float], rows: Sequence[Row]) -> None:
    labels = [f"{row['ranks']}{'*' * row['shared_cores']}" for row in rows]
    axes.set_xticks(places, labels, rotation=90 * (len(rows) > MOST_LEVEL_LABELS))
    axes.set_xticks([], minor=True)
    axes.set_xlabel("Ranks" + " (* oversubscribed: no conclusion)" * any(row["shared_cores"] for row in rows))


def _draw_conclusion(axes: Axes, rows: Sequence[Row], name: str) -> None:
    ranks, valid = [row["ranks"] for row in rows], [row for row in rows if row[name] is not None]
    log_scale(axes, "xy" if name == "speed_up" and valid else "x")
    if valid:
        counts, middle, low, high = (
            np.array([row[key] for row in valid], float) for key in ("ranks", name, f"{name}_min", f"{name}_max")
        )
        ideal = {"speed_up": np.array(ranks) / counts[0], "efficiency": 1, "serial_fraction": 0}[name]
        axes.plot(ranks, np.broadcast_to(ideal, len(ranks)), "--", color=GREY, label="ideal")
        axes.vlines(counts, low, high, color=BLUE)
        axes.plot(counts, middle, "o-", color=BLUE, label="median and range")
    if name == "efficiency":
        axes.set_ylim(0, MARGIN * max([1, *(row["efficiency_max"] for row in valid)]))
    elif name == "speed_up" and valid:
        axes.legend()
    axes.set(xlim=(ranks[0] / MARGIN, ranks[-1] * MARGIN), ylabel=LABELS[name])
    _label_ranks(axes, ranks, rows)


def _draw_phases(axes: Axes, rows: Sequence[Row], phases: Sequence[str]) -> None:
    places, bottom = range(len(rows)), np.zeros(len(rows))
    for phase, colour in zip(phases, COLOURS, strict=False):
        seconds = [row[f"{phase}_mean"] for row in rows]
        bars = axes.bar(places, seconds, 0.6, bottom, color=colour, label=phase.replace("_", ", "))
        for bar, row in zip(bars, rows, strict=True):
            if row["shared_cores"]:
                bar.set(hatch="////", edgecolor="white", linewidth=0)
        bottom += seconds
    axes.set_ylabel("Seconds, mean over ranks")
    axes.legend(loc="upper left", bbox_to_anchor=(1, 1), reverse=True)
    _label_ranks(axes, places, rows)


def chart(rows: Sequence[Row], phases: Sequence[str], title: str) -> bytes:
    """A PNG file of the rows that `speed_up.figures_of` gives."""
    with styled():
        figure, axes = new_figure(2, 2, height=5.0)
        for panel, name in zip(axes.flat, LABELS, strict=False):
            _draw_conclusion(panel, rows, name)
        _draw_phases(axes[1, 1], rows, phases)
        figure.suptitle(title[0].upper() + title[1:])
        return rendered(figure, "png")
