from dataclasses import replace

import h5py
import numpy as np
import pytest
import xarray as xr
from matplotlib.colors import to_hex
from PIL import Image

import hpcgcnn
from hpcgcnn.figures.labels import time_axis
from hpcgcnn.figures.style import MASKED, styled
from hpcgcnn.figures.templates import TemplateLayout, law_templates, template_figures
from hpcgcnn.io.laws import LatticeModel
from hpcgcnn.io.trees import read_tree
from hpcgcnn.model.law import Law
from hpcgcnn.model.network import Activation, Network
from hpcgcnn.model.stencil import Stencil
from tests.figures.drawn import collisions, figure_of, illustrations_of, line, pictures, shown

QUICK = {"method": "paper", "max_units": 3, "iterations": 10, "restarts": 1}
SETTINGS = [f"fit.{name}={value}" for name, value in QUICK.items()]


def tree(path, name):
    with h5py.File(path) as file:
        return read_tree(file[name])


def film(shape, steps=20, law="kaneko"):
    return hpcgcnn.simulate(law, np.random.default_rng(0).random(shape), steps)


def test_wrapped_longitudes_run_on_and_months_need_no_calendar(made, tmp_path):
    frames, levels, east = film((8, 12)), 10 + 2.0 * np.arange(8), (330 + 5 * np.arange(12)) % 360
    months = ("time", np.arange(21), {"units": "months since 1960-01-01"})
    xr.DataArray(
        frames, {"time": months, "y": levels, "x": ("x", east, {"units": "degrees_east"})}, name="u"
    ).to_netcdf(tmp_path / "odd.nc")
    figure = figure_of(made("identify", "odd.nc", *SETTINGS), "fields")
    assert collisions(figure) == []
    true = pictures(figure)[-3]
    month = int(true.axes.get_title().split()[3])
    np.testing.assert_array_equal(shown(true), frames[month, ::-1])
    assert true.axes.get_xlim() == (327.5, 387.5)


def test_dates_keep_fractions_of_a_second_and_a_julian_leap_day_stays_a_number(tmp_path):
    with h5py.File(tmp_path / "times.h5", "w") as file:
        file["time"] = [0, 1, 2]
        file["time"].attrs["units"] = "milliseconds since 2020-01-01"
        assert (np.diff(time_axis(file, "", slice(None), "").values) == np.timedelta64(1, "ms")).all()
        file["time"].attrs["units"] = "days since 1500-02-28"
        assert time_axis(file, "", slice(None), "").values.tolist() == [0, 1, 2]


def test_a_map_is_drawn_north_up_with_its_units_dates_and_mask(made, tmp_path):
    frames = film((10, 16))
    frames[:, 2:4, 5] = np.nan
    coordinates = {
        "time": ("time", np.arange(21), {"units": "days since 2001-01-01"}),
        "lat": ("lat", np.arange(10.0), {"units": "degrees_north", "long_name": "latitude"}),
        "lon": ("lon", 2 * np.arange(16.0), {"units": "degrees_east", "long_name": "longitude"}),
    }
    heat = (("time", "lat", "lon"), frames, {"units": "K", "long_name": "heat"})
    xr.Dataset({"sst": heat}, coordinates).to_netcdf(tmp_path / "sea.nc")
    path = made("identify", "sea.nc", *SETTINGS)
    illustration, example = illustrations_of(path)["fields"], tree(path, "example")
    true, predicted, error = pictures(illustration.content)[:3]

    day = int(true.axes.get_title().removeprefix("true, 2001-01-"))
    np.testing.assert_array_equal(shown(true), frames[day - 1, ::-1])
    expected = example["predicted"][0, 0, ::-1]
    np.testing.assert_array_equal(shown(predicted), expected)
    np.testing.assert_array_equal(shown(error), expected - shown(true))
    assert true.get_clim() == predicted.get_clim() and error.get_clim()[0] == -error.get_clim()[1]
    assert list(true.get_extent()) == [-1, 31, -0.5, 9.5] and true.axes.get_box_aspect() == pytest.approx(10 / 32)
    assert to_hex(true.to_rgba(true.get_array())[7, 5]) == MASKED and "Grey cells" in illustration.caption
    labels = {label.strip() for axes in illustration.content.axes for label in (axes.get_xlabel(), axes.get_ylabel())}
    assert labels == {"", "latitude [°N]", "longitude [°E]", "heat [K]", "error [K]"}
    assert collisions(illustration.content) == []

    ahead = figure_of(made("predict", path, "sea.nc", "run.steps=3", name="ahead.h5"), "snapshots")
    assert pictures(ahead)[-1].axes.get_title() == "step 3, 2001-01-24"


@pytest.mark.parametrize("shape", [(40,), (5, 6, 7)])
def test_lines_are_drawn_against_time_and_cubes_are_cut(tmp_path, shape):
    hpcgcnn.GCNN(**QUICK).fit(film(shape)).save(path := tmp_path / "law.h5")
    true = tree(path, "example")["true"][:, 0]
    np.testing.assert_array_equal(
        shown(pictures(figure_of(path, "fields"))[0]), true[0, 2] if shape[1:] else true[::-1]
    )


def test_the_picture_beside_a_result_has_a_row_for_each_channel(made, tmp_path):
    source = "data.source=fitzhugh-nagumo", "lattice.shape=[12,12]", "run.steps=12"
    (tmp_path / "deck.toml").write_text('task = "identify"\noutput.picture = true')
    made("run", "deck.toml", *source, *SETTINGS)
    width, height = Image.open(tmp_path / "result.png").size
    assert 0.55 < height / width < 0.7


def test_errors_and_the_long_run_are_those_of_the_result(released):
    figures, held_out, run = (
        illustrations_of(path := released / "identify.h5"),
        tree(path, "held_out"),
        tree(path, "long_run"),
    )
    assert "fields" not in figures  # that release kept no example
    (axes,) = figures["errors"].content.axes
    for label, name in {"law": "model", "last frame": "last_frame", "linear stencil": "linear"}.items():
        np.testing.assert_allclose(line(axes, label).get_ydata(), held_out[name], rtol=1e-12)
    assert line(axes, "law").get_xdata()[0] == 1
    assert line(axes, "useful limit").get_ydata()[0] == pytest.approx(held_out["spread"][0] / 2**0.5)
    bars, along_x, _ = figures["trust"].content.axes
    assert [bar.get_width() for bar in bars.patches[1:3]] == [run["data"]["spread"][0], run["data"]["pace"][0]]
    np.testing.assert_array_equal(
        line(along_x, "film").get_xydata().T, [np.arange(1, 5) / 8, run["data"]["spectrum_x"][0]]
    )


def test_the_papers_curves_mark_the_size_that_was_kept(released):
    curves = tree(path := released / "identify-paper.h5", "curves")
    left, right = figure_of(path, "selection").axes
    np.testing.assert_array_equal(left.lines[0].get_ydata(), curves["esr"][0])
    np.testing.assert_array_equal(right.lines[0].get_ydata(), curves["apress"][0])
    assert right.lines[1].get_xdata() == [hpcgcnn.load(path).n_units_]
    assert left.get_yscale() == right.get_yscale() == "log"


def test_the_default_method_shows_every_candidate(released):
    candidates = tree(path := released / "identify.h5", "candidates")
    left, right = figure_of(path, "selection").axes
    assert line(left, "chosen").get_xdata() == candidates["parameters"][0]
    assert len(right.collections[0].get_paths()) == len(candidates["merit"]) - 1


def templates(released, stencil, network, axes="tyx"):
    model = LatticeModel.from_tree(tree(released / "identify.h5", "model"))
    model = replace(
        model, law=Law.of_network(stencil, network, model.law.boundary), axes=axes, channel_names=("u", "drive")
    )
    with styled():
        return list(template_figures(law_templates(model), TemplateLayout.of_law(model)))


@pytest.mark.parametrize("axes", ["tyx", "txy"])
def test_a_template_puts_each_weight_at_its_cell(released, axes):
    stencil = Stencil.box((1, 1), lags=2, drive_channels=1)
    (illustration,) = templates(released, stencil, Network.linear(0, np.arange(1.0, 37)), axes)
    squares = illustration.content.axes[0].collections[0]
    np.testing.assert_allclose(squares.get_array(), np.arange(1, 37) / 36)
    corners = np.array([path.vertices[0] for path in squares.get_paths()])
    offsets = np.array([tap.offset for tap in stencil.taps])[:, :: 1 if axes == "txy" else -1]
    places = offsets + 3.6 * np.array([(tap.lag, tap.channel) for tap in stencil.taps])
    np.testing.assert_allclose((corners - corners[0]) / 0.3, places - places[0], atol=1e-9)
    assert {"linear", "36", "u", "drive", "t"} <= {text.get_text() for text in illustration.content.axes[0].texts}


def test_two_hundred_units_all_get_a_template(released):
    weights = np.random.default_rng(0).normal(size=(200, 50))
    network = Network.of_units(Activation.TANH, 0, weights, np.ones(200))
    pages = [illustration.content for illustration in templates(released, Stencil.box((2, 2), lags=2), network)]
    titles = [text.get_text() for page in pages for text in page.axes[0].texts if "tanh" in text.get_text()]
    assert titles == [f"h{unit} tanh" for unit in range(1, 201)]
    assert collisions(pages[0]) == []
