"""A law's prediction of its film: the true field, the predicted one and the error."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import h5py
import numpy as np
from matplotlib.figure import Figure

from hpcgcnn.figures.fields import (
    WIDE,
    ColourScale,
    Plane,
    draw_plane,
    field_figure,
    label_outer,
    missing_note,
    set_apart,
)
from hpcgcnn.figures.labels import PlottedQuantity, channels_of, levels_of, space_axis, time_axis, time_stamps
from hpcgcnn.figures.style import (
    MOST_CHANNELS,
    Illustration,
    left_out,
    numbered,
    plain,
    rendered,
    sentences,
    steps_ahead,
    styled,
)
from hpcgcnn.io.outputs import PICTURE_MARK
from hpcgcnn.io.publishing import published

HISTORY_ASPECT, MOST_STACKED = 1.0, 2
BAR_ASPECT = 16  # length over thickness, beside a picture that is only just stacked


@dataclass(frozen=True)
class ComparedPlanes:
    """One channel at one horizon; or, for a 1-D film, at all of them."""

    quantity: PlottedQuantity
    scale: ColourScale  # of the true and the predicted field
    planes: list[Plane]  # true, predicted and error
    aspect: float
    date: str = ""
    ahead: str = ""


def _middle_layer(example: h5py.Group) -> int:
    return len(example["z"]) // 2


def _comparisons(file: h5py.File, channel: int) -> list[ComparedPlanes]:
    """At the first horizon and the last; and between them, unless the pictures are flat and so stacked."""
    example, quantity = file["example"], channels_of(file)[channel]
    space, horizons = example.attrs["space"], example["horizon"][...]
    true, predicted = example["true"][:, channel], example["predicted"][:, channel]
    with np.errstate(all="ignore"):
        fields = [true, predicted, predicted - true]
    if len(space) == 3:
        fields = [field.take(_middle_layer(example), 1 + space.index("z")) for field in fields]
        space = space.replace("z", "")
    plot_axes = {axis: space_axis(example, axis, slice(None), example[axis][...]) for axis in space}
    if len(space) == 1:
        times = time_axis(example, "horizon", slice(None), "steps ahead")
        planes = [Plane(field, times, plot_axes[space]) for field in fields]
        return [ComparedPlanes(quantity, ColourScale.spanning([true], levels_of(file)), planes, HISTORY_ASPECT)]
    aspect, middle = Plane.of(fields[0][0], plot_axes).aspect, int(np.abs(horizons - horizons[-1] / 2).argmin())
    shown = sorted({0, middle if aspect >= WIDE else 0, len(horizons) - 1})
    scale = ColourScale.spanning(fields[0][shown], levels_of(file))
    return [
        ComparedPlanes(
            quantity, scale, [Plane.of(f[row], plot_axes) for f in fields], aspect, date, steps_ahead(horizons[row])
        )
        for row, date in zip(shown, time_stamps(example, shown), strict=True)
    ]


def _figure(rows: list[ComparedPlanes]) -> Figure:
    """A row of three pictures for each comparison; or, if they are flat, one under another."""
    aspect = rows[0].aspect
    is_stacked = aspect < WIDE and len(rows) <= MOST_STACKED
    figure, grid = field_figure(3 * len(rows), 1, aspect) if is_stacked else field_figure(len(rows), 3, aspect, bars=2)
    thinness = [2 * BAR_ASPECT * aspect / WIDE, BAR_ASPECT * aspect / WIDE] if is_stacked else [20, 20]
    for panels, row in zip(grid.reshape(-1, 3), rows, strict=True):
        _, predicted, errors = (plane.values for plane in row.planes)
        error, titles = ColourScale.centred(errors), [("true", row.date), ("predicted", row.ahead), ("error",)]
        for panel, plane, scale, title in zip(panels, row.planes, (row.scale, row.scale, error), titles, strict=True):
            draw_plane(panel, plane, scale, aspect)
            panel.set_title(", ".join(filter(None, title)))
        row.scale.bar(panels[:2], row.quantity.label(), [predicted], aspect=thinness[0])
        error.bar(panels[2], row.quantity.label("error"), [errors], aspect=thinness[1])
    label_outer(grid)
    for panel in grid[:, 2:].flat:
        set_apart(panel)
    return figure


def _caption(example: h5py.Group, rows: list[ComparedPlanes]) -> str:
    dimensions = len(example.attrs["space"])
    stride = max(np.ptp(example[axis][:2]) for axis in example.attrs["space"])
    return sentences(
        "The law, iterated from frames of the film, against the frames that followed.",
        "Those were held out of its fit." if example.attrs["held_out"] else "The law was fitted on these frames.",
        "True and predicted share one colour scale. The error is predicted minus true, on a scale of its own.",
        "Time runs upwards." if dimensions == 1 else rows[0].planes[0].stretching,
        dimensions == 3 and f"The cut is through cell z = {example['z'][_middle_layer(example)]}.",
        stride > 1 and f"One cell in {stride:,} along a side is drawn.",
        missing_note(row.planes[0].values for row in rows),
        any(np.isinf(row.planes[1].values).any() for row in rows) and "The prediction diverges.",
        left_out(example["true"].shape[1], "channels"),
    )


def prediction_figures(file: h5py.File) -> Iterator[Illustration]:
    shown = channels_of(file)[: MOST_CHANNELS if "example" in file else 0]
    for channel, quantity in enumerate(shown):
        rows, title = _comparisons(file, channel), f"True and predicted {plain(quantity.name)}"
        yield Illustration(
            numbered("fields", channel, len(shown)), title, _caption(file["example"], rows), _figure(rows)
        )


def write_picture(result: Path, picture: Path) -> bool:
    """One PNG, with each channel at its middle horizon. False if the result has no prediction to show."""
    with h5py.File(result) as file, styled():
        if "example" not in file:
            return False
        channels = [_comparisons(file, channel) for channel in range(len(channels_of(file)))[:MOST_CHANNELS]]
        content = rendered(
            _figure([rows[len(rows) // 2] for rows in channels]), "png", metadata={PICTURE_MARK: result.name}
        )
    with published(picture, overwrite=True) as stream:
        stream.write(content)
    return True
