"""Ways to look at what is drawn."""

import itertools

import numpy as np
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure

from hpcgcnn.figures.gallery import illustrations
from hpcgcnn.figures.style import lay_out, styled
from hpcgcnn.io.results import open_result


def illustrations_of(path):
    with open_result(path) as file, styled():
        return {illustration.name: illustration for illustration in illustrations(file)}


def figure_of(path, name):
    with open_result(path) as file, styled():
        return next(illustration.content for illustration in illustrations(file) if illustration.name == name)


def pictures(figure):
    return [axes.images[0] for axes in figure.axes if axes.images]


def shown(picture):
    return np.ma.filled(picture.get_array(), np.nan)


def line(axes, label):
    return next(each for each in axes.lines if each.get_label() == label)


def _texts(figure):
    yield from figure.texts
    yield from (text for legend in figure.legends for text in legend.get_texts())
    for axes in [*figure.axes, *(child for parent in figure.axes for child in parent.child_axes)]:
        yield from (axes.title, axes._left_title, *axes.texts)
        for axis in (axes.xaxis, axes.yaxis) if axes.axison else ():
            yield from (axis.label, axis.offsetText)
            yield from (label for tick in axis._update_ticks() for label in (tick.label1, tick.label2))


def collisions(figure):
    """Texts that run off the page, and pairs that overlap."""
    if not isinstance(figure, Figure):
        return []
    with styled():
        lay_out(figure)
        FigureCanvasAgg(figure)
        figure.draw_without_rendering()
        texts = [text for text in _texts(figure) if text.get_visible() and text.get_text().strip()]
        boxes = [(text.get_text(), text.get_window_extent().padded(-1)) for text in texts]
    outside = [text for text, box in boxes if (box.min < 0).any() or (box.max > figure.bbox.max).any()]
    return outside + [(a, b) for (a, one), (b, other) in itertools.combinations(boxes, 2) if one.overlaps(other)]
