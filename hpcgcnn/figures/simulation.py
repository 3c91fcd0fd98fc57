"""A simulation's frames: snapshots, and a space-time plot."""

from collections.abc import Iterator

import h5py
import numpy as np

from hpcgcnn.figures.animation import animation
from hpcgcnn.figures.diagnostics import diagnostic_figures
from hpcgcnn.figures.fields import WIDE, draw_plane, field_figure, label_outer, missing_note
from hpcgcnn.figures.frames import FrameReader, View
from hpcgcnn.figures.style import BLUE, MOST_CHANNELS, Illustration, left_out, new_figure, numbered, plain, sentences
from hpcgcnn.figures.values import drawable
from hpcgcnn.io.frames import FRAMES

SNAPSHOTS = 4
MOST_CELLS = 512  # along a side of a snapshot
MOST_LINE_CELLS, MOST_TIMES = 1024, 600  # of a space-time plot
LINE_DETAIL = 256
COARSE = 2  # a view with a longer stride is shown beside a close one
FEWEST_TIMES = 3
SPACE_TIME_ASPECTS = (0.5, 0.9)  # of one picture, and of each of two


def _snapshot_frames(reader: FrameReader) -> list[int]:
    return np.unique(np.linspace(0, len(reader) - 1, SNAPSHOTS).round().astype(int)).tolist()


def _line_views(reader: FrameReader, axis: str) -> list[View]:
    whole = reader.whole(axis, MOST_LINE_CELLS)
    return [whole, reader.detail(axis, LINE_DETAIL)] if whole.stride > COARSE else [whole]


def _notes(reader: FrameReader, views: list[View], arrays: list[np.ndarray], names: tuple[str, str]) -> str:
    """What a caption says of the views, which the reader finds by `names` if there are two."""
    places = [f"{name}: " for name in names] if len(views) > 1 else ["Shown: "]
    shown = [f"{place}{text}." for place, view in zip(places, views, strict=True) if (text := reader.description(view))]
    diverged = reader.file.attrs.get("diverged_at_step")
    ending = diverged and f"The run diverged at step {diverged:,}, and its last values pass the scale."
    return sentences(*shown, missing_note(arrays), ending, left_out(len(reader.channels), "channels"))


def _profiles(reader: FrameReader, channel: int, name: str) -> Illustration:
    """The snapshots of a 1-D lattice."""
    frames, views, quantity = _snapshot_frames(reader), _line_views(reader, *reader.sizes), reader.channels[channel]
    figure, grid = new_figure(len(frames), len(views), 0.5 + 1.1 * len(frames), sharex="col", sharey=True)
    lines = [[drawable(reader.read(frame, channel, view)) for view in views] for frame in frames]
    for row, values, title in zip(grid, lines, reader.titles(frames), strict=True):
        for axes, view, line in zip(row, views, values, strict=True):
            (plot_axis,) = reader.plot_axes(view).values()
            axes.plot(plot_axis.places, line, color=BLUE, linewidth=0.8, marker="o" if len(line) == 1 else None)
            axes.set_xmargin(0)
            plot_axis.mark(axes.xaxis)
        row[0].set_title(title, loc="left")
    grid[0, 0].set_ylim(reader.scale([np.concatenate(values) for values in lines]).padded_limits)
    figure.supylabel(quantity.label(), fontsize="medium")
    label_outer(grid)
    caption = sentences("The field at evenly spaced steps.", _notes(reader, views, [], ("Left", "Right")))
    return Illustration(name, f"Snapshots of {plain(quantity.name)}", caption, figure)


def _snapshots(reader: FrameReader, channel: int, axes: str, name: str) -> Illustration:
    frames, whole, quantity = _snapshot_frames(reader), reader.whole(axes, MOST_CELLS), reader.channels[channel]
    views = [whole, reader.detail(axes)] if whole.stride > COARSE else [whole]
    planes = [[reader.plane(frame, channel, view) for frame in frames] for view in views]
    arrays = [plane.values for row in planes for plane in row]
    scale, first = reader.scale(arrays), planes[0][0]
    is_stacked = first.aspect < WIDE and len(views) == 1
    figure, grid = field_figure(*((len(frames), 1) if is_stacked else (len(views), len(frames))), first.aspect)
    for panel, plane in zip(grid.flat, (plane for row in planes for plane in row), strict=True):
        draw_plane(panel, plane, scale)
        if is_stacked:
            panel.label_outer()
        elif not panel.get_subplotspec().is_first_col():
            panel.set(ylabel="", yticklabels=[])
    if not is_stacked and len(frames) > 1:
        figure.supxlabel(first.columns.quantity.label(), fontsize="medium")
        for panel in grid.flat:
            panel.set_xlabel("")
    for panel, title in zip(grid.flat, reader.titles(frames, ", " if is_stacked else "\n"), strict=False):
        panel.set_title(title)
    scale.bar(grid, quantity.label(), arrays, aspect=30 if len(grid) > 1 else 16)
    notes = _notes(reader, views, arrays, ("Above", "Below"))
    caption = sentences("The field at evenly spaced steps, on one colour scale.", notes, first.stretching)
    return Illustration(name, f"Snapshots of {plain(quantity.name)}", caption, figure)


def _space_time(reader: FrameReader, channel: int, name: str) -> Illustration:
    axis = max(sorted(reader.sizes), key=reader.sizes.__getitem__)
    views, quantity = _line_views(reader, axis), reader.channels[channel]
    if reader.affordable(views[0]) < min(len(reader), MOST_TIMES / 10):
        views = views[-1:]
    times = reader.times(views[0], MOST_TIMES)
    planes, aspect = [reader.history(times, channel, view) for view in views], SPACE_TIME_ASPECTS[len(views) - 1]
    arrays = [plane.values for plane in planes]
    scale = reader.scale([line for values in arrays for line in values])
    figure, grid = field_figure(1, len(views), aspect)
    for panel, plane in zip(grid.flat, planes, strict=True):
        draw_plane(panel, plane, scale, aspect)
    label_outer(grid)
    scale.bar(grid, quantity.label(), arrays)
    caption = sentences(
        f"The field along {axis}, with time running upwards.",
        reader.stride_note(times),
        _notes(reader, views, arrays, ("Left", "Right")),
    )
    return Illustration(name, f"Space-time plot of {plain(quantity.name)}", caption, figure)


def simulation_figures(file: h5py.File) -> Iterator[Illustration]:
    if FRAMES in file and len(reader := FrameReader(file)):
        *others, across = sorted(reader.sizes, reverse=True)
        cuts = [other + across for other in reversed(others)]  # a 3-D lattice has two
        for channel in range(count := min(len(reader.channels), MOST_CHANNELS)):
            if not cuts:
                yield _profiles(reader, channel, numbered("snapshots", channel, count))
            for axes in cuts:
                name = "snapshots" if len(cuts) == 1 else f"snapshots-{axes}"
                yield _snapshots(reader, channel, axes, numbered(name, channel, count))
            if len(reader) >= FEWEST_TIMES:
                yield _space_time(reader, channel, numbered("space-time", channel, count))
            if len(reader) > 1:
                yield animation(reader, channel, cuts[0] if cuts else across, numbered("animation", channel, count))
    yield from diagnostic_figures(file)
