"""Each unit's template: its weights, laid out as the cells that it reads."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import PolyCollection
from matplotlib.figure import Figure

from hpcgcnn.figures.fields import ColourScale
from hpcgcnn.figures.style import DIVERGING, GREY, INK, MINUS, WIDTH, Illustration, left_out, numbered, plain, sentences
from hpcgcnn.io.axes import space_of
from hpcgcnn.io.laws import LatticeModel
from hpcgcnn.model.law import Operator, Unit, linear_part, operator_of
from hpcgcnn.model.network import Activation, Network
from hpcgcnn.model.stencil import Tap
from hpcgcnn.report.equation import named_factors

BLOCK_GAP = 0.6  # cells
MOST_LISTED, LONGEST_CHANNEL = 12, 12  # names in a caption; and letters

# In inches.
LARGEST_CELL, SMALLEST_CELL, NUMBERED_CELL = 0.3, 0.055, 0.26
NARROWEST_TILE, TILE_GAP, HEADING, KEY_MARGIN, BAR_HEIGHT, PAGE_HEIGHT = 0.62, 0.16, 0.2, 0.85, 0.55, 8.0
LETTER = 0.06
MOST_PAGES, MOST_CELLS = 6, 40_000  # cells on a page
LARGE_CELL = 0.12
FRAME, EDGE = 0.03, "#d0d0d0"  # the room around a tile, in inches; and the colour of its lines
DARK = 0.6  # of the scale: where numbers turn white
NAME_ROOM = (0.18, 0.085)  # inches that a block's name needs, across and down
MOST_VECTOR_CELLS = 3000  # more are rasterised in PDF and SVG
CORNERS = np.array([(0, 0), (1, 0), (1, 1), (0, 1)])
SHORT_NAMES = {"saturating": "sat."}
POWER_NAMES = {2: "squares", 3: "cubes"}
Templates = list[tuple[str, np.ndarray]]
SCALE = ColourScale(-1, 1, DIVERGING, (-1, 0, 1))


@dataclass(frozen=True, eq=False)
class TemplateLayout:
    """Where each input is drawn, in cells from the top left corner. Inputs come in blocks, one beside another."""

    places: np.ndarray  # (input, 2): across and down
    centres: np.ndarray  # the same, of the cell being computed in each block
    across: dict[float, str]  # the middle of each column of blocks, and its name
    down: dict[float, str]
    explanation: str

    @property
    def size(self) -> np.ndarray:
        return np.vstack([self.places, self.centres]).max(axis=0) + 1

    @classmethod
    def of_law(cls, model: LatticeModel) -> Self:
        space, taps = space_of(model.axes), model.law.stencil.taps
        offsets = {axis: np.array([tap.offset[k] for tap in taps]) for k, axis in enumerate(space)}
        *others, across = sorted(space, reverse=True)
        names = [plain(model.channel_names[tap.channel], LONGEST_CHANNEL) for tap in taps]
        times = [f"t{1 - tap.lag or ''}".replace("-", MINUS) for tap in taps]
        rows = [((tap.channel, 0), name) for tap, name in zip(taps, names, strict=True)]
        columns = [((tap.lag, 0), time) for tap, time in zip(taps, times, strict=True)]
        if not others:
            rows = [((t.channel, t.lag), f"{name}, {time}") for t, name, time in zip(taps, names, times, strict=True)]
            columns = [((0, 0), "")] * len(taps)
        elif len(others) == 2:
            columns = [
                ((t.lag, z), f"{time}\nz{f'{z:+}' * bool(z)}".replace("-", MINUS))
                for t, time, z in zip(taps, times, offsets["z"], strict=True)
            ]
        heights = offsets[others[-1]] if others else np.zeros(len(taps), int)
        xs, centre_xs, column_names = _blocks(columns, offsets[across], BLOCK_GAP)
        ys, centre_ys, row_names = _blocks(rows, heights, BLOCK_GAP if others else 0)
        directions = f"the index {across} rises to the right" + (f" and {others[-1]} downwards" if others else "")
        explanation = sentences(
            f"The outlined cell is the one being computed; {directions}. Cells that are never read are blank.",
            _listed("From the left", column_names),
            _listed("From the top", row_names),
            len(set(names)) > 1 and "Weights are in their channels' units, so those of a large quantity look faint.",
        )
        centres = np.unique(np.column_stack([centre_xs, centre_ys]), axis=0)
        return cls(np.column_stack([xs, ys]), centres, column_names, row_names, explanation)

    @classmethod
    def of_table(cls, names: list[str]) -> Self:
        places = np.column_stack([np.arange(len(names)), np.zeros(len(names))])
        order = ", ".join(plain(name) for name in names[:MOST_LISTED]) + ", …" * (len(names) > MOST_LISTED)
        return cls(places, np.zeros((0, 2)), {}, {}, f"The inputs are, from the left: {order}.")


def _listed(start: str, names: dict[float, str]) -> str:
    listed = "; ".join(list(names.values())[:MOST_LISTED]).replace("\n", ", ") + "; …" * (len(names) > MOST_LISTED)
    return f"{start}, the blocks are {listed} (t is the newest frame)." if names else ""


def _blocks(
    keys: list[tuple[tuple[int, int], str]], offsets: np.ndarray, gap: float
) -> tuple[np.ndarray, np.ndarray, dict[float, str]]:
    """Along one side: each input's place, that of its block's centre, and the blocks' names."""
    before, after = -min(offsets.min(), 0), max(offsets.max(), 0)
    centre_of = {key: before + index * (before + 1 + after + gap) for index, key in enumerate(sorted(set(keys)))}
    centres = np.array([centre_of[key] for key in keys])
    names = {centre + 0.5: name for (_, name), centre in centre_of.items()}
    return centres + offsets, centres, names if len(names) > 1 else {}


def law_templates(model: LatticeModel) -> Templates:
    """Of each channel, the linear terms and the powers of single cells; then each factor that the equation names."""
    law, names = model.law, named_factors(model.law.equations, model.channel_names)

    def on_taps(weights: Iterable[tuple[Tap, float]]) -> np.ndarray:
        row = dict.fromkeys(law.stencil.taps, 0.0)
        for tap, weight in weights:
            row[tap] += weight
        return np.array(list(row.values()))

    def of(operator: Operator) -> np.ndarray:
        return on_taps(zip(operator.taps, operator.weights, strict=True))

    templates = []
    for name, terms in zip(model.channel_names, law.equations, strict=False):
        suffix = f", {plain(name, 8)}" * (len(law.equations) > 1)
        powers = [term for term in terms if len(set(term.factors)) == 1 and term.factors[0] not in names]
        templates.append((f"linear{suffix}", of(linear_part(terms))))
        for degree, title in POWER_NAMES.items():
            cells = ((operator_of(t.factors[0]).taps[0], t.coefficient) for t in powers if len(t.factors) == degree)
            templates.append((title + suffix, on_taps(cells)))
    for factor, name in names.items():
        kind = f" {SHORT_NAMES.get(factor.function.label, factor.function.label)}" if isinstance(factor, Unit) else ""
        templates.append((name + kind, of(operator_of(factor))))
    return [template for template in templates if template[1].any()] or templates[:1]


def network_templates(network: Network, outputs: list[str]) -> Templates:
    """Titles and weights: the linear terms that are not zero, and then each unit under its name in the equation."""
    titles = ["linear" + f", {plain(name, 8)}" * (len(outputs) > 1) for name in outputs]
    linear = [(title, row) for title, row in zip(titles, network.direct, strict=True) if row.any()]
    kinds = [SHORT_NAMES.get(kind.label, kind.label) for kind in map(Activation, network.activations)]
    units = [(f"h{unit + 1} {kind}", network.weights[unit]) for unit, kind in enumerate(kinds)]
    return linear + units or [(titles[0], network.direct[0])]


def _short(weight: float) -> str:
    """In the five letters or so that a cell holds."""
    text = (
        f"{weight:.3g}" if 1 <= abs(weight) < 999 else f"{weight:.2g}" if 0.01 <= abs(weight) < 1 else f"{weight:.0e}"
    )
    return text.replace("e-0", "e-").replace("e+0", "e").replace("-", MINUS)


def _squares(axes: Axes, corners: np.ndarray, size: float | np.ndarray, **look: Any) -> None:
    squares = PolyCollection(corners.reshape(-1, 1, 2) + size * CORNERS, **look)
    squares.set_rasterized(corners.size > 2 * MOST_VECTOR_CELLS)
    axes.add_collection(squares, autolim=False)


@dataclass(frozen=True)
class TemplatePage:
    """The layout of tiles, in inches. One set of axes holds them all, since hundreds would take a minute to draw."""

    tile: TemplateLayout
    cell: float

    @classmethod
    def fitting(cls, tile: TemplateLayout, count: int) -> Self:
        """With the largest cells at which the tiles fill no more than a page, or half of one while cells are large."""
        largest = min(LARGEST_CELL, (WIDTH - KEY_MARGIN - TILE_GAP) / tile.size[0], PAGE_HEIGHT / 2 / tile.size[1])
        pages = [cls(tile, cell) for cell in np.geomspace(largest, min(SMALLEST_CELL, largest), 30)]
        return next((page for page in pages if page.capacity >= count * (1 + (page.cell > LARGE_CELL))), pages[-1])

    @property
    def margin(self) -> np.ndarray:
        return np.array([LETTER * max(map(len, self.tile.down.values()), default=0), 0.05])

    @property
    def pitch(self) -> np.ndarray:
        width, height = self.tile.size * self.cell
        return np.array([max(width + TILE_GAP, NARROWEST_TILE), height + HEADING + TILE_GAP / 2])

    @property
    def columns(self) -> int:
        return max(int((WIDTH - self.margin[0]) / self.pitch[0]), 1)

    @property
    def capacity(self) -> int:
        return max(min(self.columns * int(PAGE_HEIGHT / self.pitch[1]), MOST_CELLS // len(self.tile.places)), 1)

    def draw(self, templates: Templates) -> Figure:
        tile, cell, slots = self.tile, self.cell, np.divmod(np.arange(len(templates)), self.columns)[::-1]
        inset = np.array([(self.pitch[0] - tile.size[0] * cell) / 2, HEADING])
        origins = self.margin + np.column_stack(slots) * self.pitch + inset
        used, below = self.margin + (np.max(slots, axis=1) + 1) * self.pitch, BAR_HEIGHT + 0.25 * bool(tile.across)
        width, height = max(used[0], WIDTH / 3), used[1] + below
        figure, slack = Figure(figsize=(width, height)), (width - used[0]) / 2
        axes = figure.add_axes((0, 0, 1, 1), xlim=(-slack, width - slack), ylim=(height, 0))
        axes.set_axis_off()
        weights = np.array([row for _, row in templates])
        shares = weights / np.abs(weights).max(axis=1, keepdims=True).clip(np.finfo(float).tiny)
        corners = origins[:, None] + cell * tile.places
        _squares(axes, corners, cell, array=shares.ravel(), edgecolors=EDGE, linewidths=0.25, **SCALE.options)
        centres, outline = origins[:, None] + cell * tile.centres, min(0.6, 6 * cell)
        _squares(axes, centres, cell, facecolors="none", edgecolors=INK, linewidths=outline)
        _squares(
            axes, origins - FRAME, cell * tile.size + 2 * FRAME, facecolors="none", edgecolors=GREY, linewidths=0.25
        )
        for (x, y), (title, _) in zip(origins, templates, strict=True):
            axes.text(x + cell * tile.size[0] / 2, y - 2 * FRAME, title, ha="center", fontsize=6.5)
        for place in zip(*np.nonzero(weights * (cell >= NUMBERED_CELL)), strict=True):
            (x, y), colour = corners[place] + cell / 2, "white" if abs(shares[place]) > DARK else INK
            axes.text(x, y, _short(weights[place]), ha="center", va="center", fontsize=5.5, color=colour)
        self._name_blocks(axes, origins)
        bar = figure.add_axes((0.5 - 0.8 / width, 0.38 / height, 1.6 / width, 0.08 / height))
        label = "weight over the template's largest"
        figure.colorbar(axes.collections[0], bar, orientation="horizontal", ticks=SCALE.ticks, label=label)
        return figure

    def _name_blocks(self, axes: Axes, origins: np.ndarray) -> None:
        """Beside the first tile of the last row."""
        (left, top), look = origins[(len(origins) - 1) // self.columns * self.columns], {"size": 6, "color": GREY}
        bottom = top + self.cell * self.tile.size[1] + 2 * FRAME
        for place, name in self._spaced(self.tile.across, NAME_ROOM[0]):
            axes.text(left + place, bottom, name, look, ha="center", va="top")
        for place, name in self._spaced(self.tile.down, NAME_ROOM[1]):
            axes.text(left - 2 * FRAME, top + place, name, look, ha="right", va="center")

    def _spaced(self, names: dict[float, str], room: float) -> list[tuple[float, str]]:
        """As many of the names as have room, with their places in inches."""
        placed = [(self.cell * place, name) for place, name in names.items()]
        return placed and placed[:: math.ceil(room / (placed[1][0] - placed[0][0]))]


def template_figures(templates: Templates, tile: TemplateLayout) -> Iterator[Illustration]:
    page = TemplatePage.fitting(tile, len(templates))
    starts = range(0, len(templates), page.capacity)[:MOST_PAGES]
    caption = sentences(
        "The weights of the linear terms, and of each unit or sum of cells under its name in the equation.",
        tile.explanation,
        left_out(len(templates), "templates", MOST_PAGES * page.capacity),
    )
    for index, start in enumerate(starts):
        title = "Templates" + f", {index + 1} of {len(starts)}" * (len(starts) > 1)
        figure = page.draw(templates[start : start + page.capacity])
        yield Illustration(numbered("templates", index, len(starts)), title, caption, figure)
