import io
import tracemalloc

import h5py
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image, ImageSequence

from hpcgcnn.figures import frames as stored_frames
from hpcgcnn.figures.animation import PALETTE, coloured, write_gif
from hpcgcnn.figures.fields import Plane
from hpcgcnn.figures.labels import PlotAxis, PlottedQuantity
from hpcgcnn.figures.style import MASKED, SEQUENTIAL
from hpcgcnn.figures.values import thinned
from tests.figures.drawn import collisions, figure_of, illustrations_of, pictures, shown


def read(path, name):
    with h5py.File(path) as file:
        return file[name][...]


def test_snapshots_are_the_frames_on_one_scale(released):
    frames, figure = read(released / "simulate.h5", "frames"), figure_of(released / "simulate.h5", "snapshots")
    np.testing.assert_array_equal(list(map(shown, pictures(figure))), frames[::2])
    assert {picture.get_clim() for picture in pictures(figure)} == {(frames[::2].min(), frames[::2].max())}
    assert [picture.axes.get_title() for picture in pictures(figure)] == ["step 0", "step 2", "step 4", "step 6"]
    first = pictures(figure)[0]
    assert first.axes.get_box_aspect() == pytest.approx(8 / 6)
    assert list(first.get_extent()) == [-0.5, 5.5, 7.5, -0.5]  # row 0 is on top, as in an image


def test_each_channel_of_a_sharded_run_has_its_figures(released):
    path = released / "simulate-shards.h5"
    figures, frames = illustrations_of(path), read(path, "frames")
    np.testing.assert_array_equal(shown(pictures(figures["space-time-2"].content)[0])[::-1], frames[:, 1, :, 3])
    assert "cell x = 3" in figures["space-time-2"].caption and figures["snapshots-2"].title == "Snapshots of v"
    means, spreads, *_ = figures["diagnostics-2"].content.axes
    np.testing.assert_array_equal(means.lines[0].get_xydata().T, [[0, 3, 6], read(path, "diagnostics/mean")[:, 1]])
    assert spreads.lines[0].get_ydata()[-1] == pytest.approx(frames[-1, 1].std())


def test_a_region_of_a_cube_is_cut_twice_and_keeps_its_cell_numbers(made):
    region = "output.region=[[2,10],[0,12],[4,16]]"
    path = made("simulate", "kaneko", "lattice.shape=[10,12,16]", region, "output.stride=2", "run.steps=1")
    figures, frames = illustrations_of(path), read(path, "frames")
    across, upright = (pictures(figures[f"snapshots-{axes}"].content)[-1] for axes in ("yx", "zx"))
    np.testing.assert_array_equal(shown(across), frames[-1, 2])
    np.testing.assert_array_equal(shown(upright), frames[-1, :, 3])
    assert list(upright.get_extent()) == [3, 15, 9, 1] and "cell z = 6" in figures["snapshots-yx"].caption


def test_a_diverged_run_is_drawn_on_the_scale_of_its_sane_frames(made):
    wild = "law.parameters.a=2.3", "law.parameters.epsilon=0.1", "diagnostics.histogram=8"
    path = made("simulate", "kaneko", "lattice.shape=[16,16]", *wild, code=3)
    figures = illustrations_of(path)
    low, high = pictures(figures["snapshots"].content)[0].get_clim()
    assert -4 <= low < high <= 1 and np.abs(read(path, "frames")).max() > 1e50
    assert "diverged at step" in figures["snapshots"].caption
    assert figures["diagnostics"].content.axes[0].get_yscale() == "symlog"
    assert collisions(figures["diagnostics"].content) == []


def test_a_run_without_frames_has_its_diagnostics(made):
    path = made("simulate", "kaneko", "lattice.shape=64", "output.frames=false", "diagnostics.histogram=8")
    (illustration,) = illustrations_of(path).values()
    np.testing.assert_allclose(shown(pictures(illustration.content)[0]).sum(axis=0), 1)


def test_a_field_that_flips_is_shown_in_one_phase(made):
    path = made("simulate", "kaneko", "lattice.shape=40", "law.parameters.a=1", "run.steps=60")
    figures = illustrations_of(path)
    np.testing.assert_array_equal(shown(pictures(figures["space-time"].content)[0])[::-1], read(path, "frames")[::2])
    assert (
        "flips" in figures["animation"].caption and Image.open(io.BytesIO(figures["animation"].content)).n_frames == 31
    )


def test_the_animation_shows_each_frame_on_the_same_scale(released):
    frames = read(released / "simulate.h5", "frames")
    gif = Image.open(io.BytesIO(illustrations_of(released / "simulate.h5")["animation"].content))
    images = np.array([np.array(image.convert("RGB")) for image in ImageSequence.Iterator(gif)])
    moves = (images != images[0]).any(axis=(0, 3)) & (np.ptp(images[0], axis=2) > 0)
    (top, left), (bottom, right) = np.argwhere(moves).min(axis=0), np.argwhere(moves).max(axis=0)
    rows, columns = (np.linspace(*ends)[1::2].astype(int) for ends in ((top, bottom, 17), (left, right, 13)))
    expected = 255 * SEQUENTIAL((frames - frames.min()) / np.ptp(frames))[..., :3]
    np.testing.assert_allclose(images[:, rows][:, :, columns], expected, atol=6)


def test_a_gif_marks_missing_cells_and_clips_the_rest():
    write_gif(file := io.BytesIO(), [coloured(np.array([[np.nan, -np.inf, 9.0]]), 0, 1)])
    missing, low, high = np.array(Image.open(file).convert("RGB"))[0].tolist()
    assert "#{:02x}{:02x}{:02x}".format(*missing) == MASKED and [low, high] == PALETTE[[0, 238]].tolist()


@pytest.mark.parametrize("shape", [(10**5, 60_000, 60_000), (10**5, 10**10), (1000, 3000, 3000, 3000)])
def test_a_vast_run_is_read_in_bounded_memory_and_work(released, tmp_path, monkeypatch, shape):
    """Chunks that were never written take no disk."""
    with h5py.File(released / "simulate.h5") as small, h5py.File(tmp_path / "vast.h5", "w") as file:
        file.attrs.update(small.attrs)
        file.create_group("diagnostics")
        file["step"] = np.arange(shape[0])
        slab = (1,) * (len(shape) - 1) + (min(shape[-1], 2**17),)
        file.create_dataset("frames", shape, "f4", chunks=slab).attrs["axes"] = " ".join(
            ["step", *"zyx"[1 - len(shape) :]]
        )
    chunks, real = [], stored_frames.FrameReader.read

    def counting(self, *where):
        values = real(self, *where)
        chunks.append(values.size if shape[-1] > 2**17 and where[-1].stride > 1 else values.size / values.shape[-1])
        return values

    monkeypatch.setattr(stored_frames.FrameReader, "read", counting)
    tracemalloc.start()
    figures, peak = illustrations_of(tmp_path / "vast.h5"), tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 150e6 and sum(chunks) * slab[-1] < 8 * stored_frames.MOST_READ
    assert {"space-time", "animation"} < figures.keys()
    assert all("near the middle" in illustration.caption for illustration in figures.values())


@given(st.integers(1, 30_000), st.data())
def test_thinning_keeps_every_spike(length, data):
    values = np.zeros(length)
    values[place := data.draw(st.integers(0, length - 1))] = data.draw(st.sampled_from([-5.0, 5.0]))
    rows, kept = thinned(values)
    assert len(rows) <= 4000 and values[place] in kept
    assert 0 <= place - rows[np.abs(kept).argmax()] <= length / 2000


@given(st.booleans(), st.booleans(), st.booleans(), st.booleans())
def test_a_cell_is_drawn_at_its_coordinates(flip_y, flip_x, downward, x_first):
    y, x = np.arange(3.0)[:: 1 - 2 * flip_y], np.arange(10.0, 14)[:: 1 - 2 * flip_x]
    plot_axes, values = (
        {"y": PlotAxis(PlottedQuantity("y"), y, downward), "x": PlotAxis(PlottedQuantity("x"), x)},
        100 * y[:, None] + x,
    )
    plane = Plane.of(values.T, dict(reversed(plot_axes.items()))) if x_first else Plane.of(values, plot_axes)
    seen, (left, right, bottom, top) = plane.upright()
    assert (left, right) == (9.5, 13.5) and (top < bottom) == downward
    np.testing.assert_array_equal(seen, 100 * np.linspace(top, bottom, 7)[1::2, None] + np.arange(10, 14))
