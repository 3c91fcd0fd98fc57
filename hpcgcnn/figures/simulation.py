"""A simulation's frames: snapshots, and a space-time plot."""

from collections.abc import Iterator

import h5py
import numpy as np

from hpcgcnn.figures.animation import animation
from hpcgcnn.figures.diagnostics import diagnostic_plates
from hpcgcnn.figures.fields import WIDE, draw_plane, field_figure, label_outer, missing_note
from hpcgcnn.figures.movie import Movie, View
from hpcgcnn.figures.plate import MOST_CHANNELS, Plate, left_out, numbered, sentences
from hpcgcnn.figures.style import BLUE, new_figure, plain
from hpcgcnn.figures.values import drawable
from hpcgcnn.io.frames import FRAMES

SNAPSHOTS = 4
MOST_CELLS = 512  # along a side of a snapshot
MOST_LINE_CELLS, MOST_TIMES = 1024, 600  # of a space-time plot
LINE_DETAIL = 256
COARSE = 2  # a view with a longer stride is shown beside a close one
FEWEST_TIMES = 3
SPACE_TIME_ASPECTS = (0.5, 0.9)  # of one picture, and of each of two


def _moments(movie: Movie) -> list[int]:
    return np.unique(np.linspace(0, len(movie) - 1, SNAPSHOTS).round().astype(int)).tolist()


def _line_views(movie: Movie, axis: str) -> list[View]:
    whole = movie.whole(axis, MOST_LINE_CELLS)
    return [whole, movie.detail(axis, LINE_DETAIL)] if whole.stride > COARSE else [whole]


def _notes(movie: Movie, views: list[View], arrays: list[np.ndarray], names: tuple[str, str]) -> str:
    """What a caption says of the views, which the reader finds by `names` if there are two."""
    places = [f"{name}: " for name in names] if len(views) > 1 else ["Shown: "]
    shown = [f"{place}{text}." for place, view in zip(places, views, strict=True) if (text := movie.description(view))]
    diverged = movie.file.attrs.get("diverged_at_step")
    ending = diverged and f"The run diverged at step {diverged:,}, and its last values pass the scale."
    return sentences(*shown, missing_note(arrays), ending, left_out(len(movie.channels), "channels"))


def _profiles(movie: Movie, channel: int, name: str) -> Plate:
    """The snapshots of a 1-D lattice."""
    frames, views, quantity = _moments(movie), _line_views(movie, *movie.sizes), movie.channels[channel]
    figure, grid = new_figure(len(frames), len(views), 0.5 + 1.1 * len(frames), sharex="col", sharey=True)
    lines = [[drawable(movie.read(frame, channel, view)) for view in views] for frame in frames]
    for row, values, title in zip(grid, lines, movie.titles(frames), strict=True):
        for axes, view, line in zip(row, views, values, strict=True):
            (ruler,) = movie.rulers(view).values()
            axes.plot(ruler.places, line, color=BLUE, linewidth=0.8, marker="o" if len(line) == 1 else None)
            axes.set_xmargin(0)
            ruler.mark(axes.xaxis)
        row[0].set_title(title, loc="left")
    grid[0, 0].set_ylim(movie.scale([np.concatenate(values) for values in lines]).roomy)
    figure.supylabel(quantity.label(), fontsize="medium")
    label_outer(grid)
    caption = sentences("The field at evenly spaced steps.", _notes(movie, views, [], ("Left", "Right")))
    return Plate(name, f"Snapshots of {plain(quantity.name)}", caption, figure)


def _snapshots(movie: Movie, channel: int, axes: str, name: str) -> Plate:
    frames, whole, quantity = _moments(movie), movie.whole(axes, MOST_CELLS), movie.channels[channel]
    views = [whole, movie.detail(axes)] if whole.stride > COARSE else [whole]
    planes = [[movie.plane(frame, channel, view) for frame in frames] for view in views]
    arrays = [plane.values for row in planes for plane in row]
    scale, first = movie.scale(arrays), planes[0][0]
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
    for panel, title in zip(grid.flat, movie.titles(frames, ", " if is_stacked else "\n"), strict=False):
        panel.set_title(title)
    scale.bar(grid, quantity.label(), arrays, aspect=30 if len(grid) > 1 else 16)
    notes = _notes(movie, views, arrays, ("Above", "Below"))
    caption = sentences("The field at evenly spaced steps, on one colour scale.", notes, first.stretching)
    return Plate(name, f"Snapshots of {plain(quantity.name)}", caption, figure)


def _space_time(movie: Movie, channel: int, name: str) -> Plate:
    axis = max(sorted(movie.sizes), key=movie.sizes.__getitem__)
    views, quantity = _line_views(movie, axis), movie.channels[channel]
    if movie.affordable(views[0]) < min(len(movie), MOST_TIMES / 10):
        views = views[-1:]
    times = movie.times(views[0], MOST_TIMES)
    planes, aspect = [movie.history(times, channel, view) for view in views], SPACE_TIME_ASPECTS[len(views) - 1]
    arrays = [plane.values for plane in planes]
    scale = movie.scale([line for values in arrays for line in values])
    figure, grid = field_figure(1, len(views), aspect)
    for panel, plane in zip(grid.flat, planes, strict=True):
        draw_plane(panel, plane, scale, aspect)
    label_outer(grid)
    scale.bar(grid, quantity.label(), arrays)
    caption = sentences(
        f"The field along {axis}, with time running upwards.",
        movie.pace(times),
        _notes(movie, views, arrays, ("Left", "Right")),
    )
    return Plate(name, f"Space-time plot of {plain(quantity.name)}", caption, figure)


def simulation_plates(file: h5py.File) -> Iterator[Plate]:
    if FRAMES in file and len(movie := Movie(file)):
        *others, across = sorted(movie.sizes, reverse=True)
        cuts = [other + across for other in reversed(others)]  # a 3-D lattice has two
        for channel in range(count := min(len(movie.channels), MOST_CHANNELS)):
            if not cuts:
                yield _profiles(movie, channel, numbered("snapshots", channel, count))
            for axes in cuts:
                name = "snapshots" if len(cuts) == 1 else f"snapshots-{axes}"
                yield _snapshots(movie, channel, axes, numbered(name, channel, count))
            if len(movie) >= FEWEST_TIMES:
                yield _space_time(movie, channel, numbered("space-time", channel, count))
            if len(movie) > 1:
                yield animation(movie, channel, cuts[0] if cuts else across, numbered("animation", channel, count))
    yield from diagnostic_plates(file)
