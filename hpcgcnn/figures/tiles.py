"""Where a template draws each of a network's inputs."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from hpcgcnn.figures.plate import sentences
from hpcgcnn.figures.style import MINUS, plain
from hpcgcnn.io.axes import space_of
from hpcgcnn.simulation.model import LatticeModel

BLOCK_GAP = 0.6  # cells
MOST_LISTED, LONGEST_CHANNEL = 12, 12  # names in a caption; and letters


@dataclass(frozen=True, eq=False)
class Tile:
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
