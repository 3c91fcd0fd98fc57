import shutil
import tracemalloc
from xml.etree import ElementTree

import h5py
import numpy as np
import pytest
import tifffile
import xarray
from PIL import Image, ImageSequence

from hpcgcnn.errors import HpcgcnnError, InputError
from hpcgcnn.export import frames as writers
from hpcgcnn.export.formats import export
from tests.export.results import AWKWARD_NAMES, STORED, command, simulated

CASES = [(law, shape) for law in ("kaneko", "fitzhugh-nagumo") for shape in ([7], [6, 5], [3, 4, 5])]


def frames_of(result):
    with h5py.File(result) as file:
        return file["frames"][...]


def read_xdmf(path):
    """The time and the named fields of each grid, by the format's own rules."""
    for grid in ElementTree.parse(path).findall("Domain/Grid/Grid"):
        fields = {}
        for attribute in grid.findall("Attribute"):
            selection, source = attribute.findall("DataItem/DataItem")
            start, _, count = np.array(selection.text.split(), int).reshape(3, -1)
            name, dataset = source.text.split(":")
            with h5py.File(path.parent / name) as file:
                values = file[dataset][tuple(map(slice, start, start + count))]
            fields[attribute.get("Name")] = values.reshape(
                list(map(int, grid.find("Topology").get("Dimensions").split()))
            )
        yield float(grid.find("Time").get("Value")), fields


@pytest.mark.parametrize("precision", ["float64", "float32"])
@pytest.mark.parametrize(("law", "shape"), CASES)
def test_each_format_holds_the_frames(tmp_path, law, shape, precision):
    settings = f"lattice.shape={shape}", "run.steps=6", "output.every=2", "output.writers=2"
    result = simulated(tmp_path, law, *settings, f"run.precision={precision}")
    frames = frames_of(result)
    full = frames.reshape(4, -1, *[1] * (3 - len(shape)), *shape)
    for name in ("a.npy", "a.TIF", "a.ome.tiff", "a.gif", "views/a.xdmf"):
        export(result, tmp_path / name)

    np.testing.assert_array_equal(np.load(tmp_path / "a.npy"), frames, strict=True)
    for name in ("a.TIF", "a.ome.tiff"):
        with tifffile.TiffFile(tmp_path / name) as tiff:
            assert tiff.is_imagej == (name == "a.TIF" and precision == "float32") != tiff.is_ome
            axes, pixels = tiff.series[0].axes, tiff.asarray()
        ordered = pixels.transpose([axes.index(axis) for axis in "TCZYX" if axis in axes])
        np.testing.assert_array_equal(ordered.reshape(full.shape), full, strict=True)
    with Image.open(tmp_path / "a.gif") as gif:
        first = np.array(next(ImageSequence.Iterator(gif)))[:, : shape[-1]]
        assert (gif.n_frames, gif.width) == (4, shape[-1] * full.shape[1])
    plane = full[0, 0, full.shape[2] // 2]
    assert np.corrcoef(first[: len(plane)].ravel(), plane.ravel())[0, 1] > 0.999
    times, fields = zip(*read_xdmf(tmp_path / "views/a.xdmf"), strict=True)
    assert times == (0, 2, 4, 6)
    np.testing.assert_array_equal([list(each.values()) for each in fields], full)


def test_xdmf_has_the_spacing_and_keeps_names_as_text(tmp_path):
    result = tmp_path / "<a> & 'b'.h5"
    shutil.copy(STORED / "simulate-fitted.h5", result)
    with h5py.File(result, "r+") as file:
        file["model/channel_names"][0] = AWKWARD_NAMES[1]
    export(result, tmp_path / "a.xmf")
    times, fields = zip(*read_xdmf(tmp_path / "a.xmf"), strict=True)
    assert times[3] == pytest.approx(0.3) and list(fields[0]) == [AWKWARD_NAMES[1]]
    assert ElementTree.parse(tmp_path / "a.xmf").findall(".//Geometry/DataItem")[1].text == "1.0 1.0 1.0"
    export(result, tmp_path / "a.tif")
    with tifffile.TiffFile(tmp_path / "a.tif") as tiff:
        assert ElementTree.fromstring(tiff.ome_metadata).find(".//{*}Channel").get("Name") == AWKWARD_NAMES[1]


@pytest.mark.parametrize("precision", ["float64", "float32"])
def test_a_tiff_is_read_back_as_a_start(tmp_path, precision):
    first = simulated(tmp_path, "fitzhugh-nagumo", "lattice.shape=[3,4,5]", "run.steps=2", f"run.precision={precision}")
    export(first, tmp_path / "a.tif")
    second = simulated(tmp_path, "fitzhugh-nagumo", f"lattice.initial={tmp_path / 'a.tif'}", "run.steps=1", name="b.h5")
    np.testing.assert_array_equal(frames_of(second)[0], frames_of(first)[-1])


def test_a_large_tiff_is_a_bigtiff(tmp_path, monkeypatch):
    monkeypatch.setattr(writers, "CLASSIC_TIFF_BYTES", 1000)
    export(STORED / "simulate.h5", tmp_path / "a.tif", precision="float32")
    with tifffile.TiffFile(tmp_path / "a.tif") as tiff:
        assert tiff.is_bigtiff and tiff.is_ome
        np.testing.assert_array_equal(tiff.asarray(), frames_of(STORED / "simulate.h5").astype(np.float32))


def test_a_frame_is_never_in_memory_whole(tmp_path):
    result = simulated(tmp_path, "kaneko", "lattice.shape=[2100,2100]", "run.steps=1", "diagnostics.moments=false")
    for name in ("a.npy", "a.tif"):
        tracemalloc.start()
        export(result, tmp_path / name)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        assert peak < 8 * 2100**2 * 0.6


def test_nothing_is_replaced_unasked_and_never_the_result(tmp_path, capsys):
    result = tmp_path / "result.npy"
    shutil.copy(STORED / "simulate.h5", result)
    (tmp_path / "link.csv").symlink_to(result)
    (tmp_path / "mine.csv").write_text("mine")
    for name in ("result.npy", "link.csv"):
        assert command("export", result, tmp_path / name, "--overwrite") == 2
    assert command("export", result, tmp_path / "mine.csv") == 2
    assert command("export", result, tmp_path / "a.docx") == 2
    assert command("export", STORED / "forecast.h5", tmp_path / "a.gif") == 2
    assert command("export", STORED / "predict-series.h5", tmp_path / "a.py") == 2
    causes = ["result itself"] * 2 + ["Use --overwrite", "one of .csv", "holds no frames", "forecast.h5"]
    assert all(cause in line for cause, line in zip(causes, capsys.readouterr().err.splitlines(), strict=True))
    assert (tmp_path / "mine.csv").read_text() == "mine" and len(list(tmp_path.iterdir())) == 3
    assert command("export", result, tmp_path / "mine.csv", "--overwrite") == 0
    assert (tmp_path / "mine.csv").read_text().startswith("step,mean,")


def test_a_failure_leaves_the_earlier_file(tmp_path, monkeypatch):
    def fill_the_disk(file, *_):
        file.write(b"half")
        raise OSError(28, "")

    monkeypatch.setattr(writers, "_stream", fill_the_disk)
    (tmp_path / "a.npy").write_text("earlier")
    with pytest.raises(HpcgcnnError, match="No space left"):
        export(STORED / "simulate.h5", tmp_path / "a.npy", overwrite=True)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["earlier"]


def test_a_missing_shard_is_refused(tmp_path):
    shutil.copy(STORED / "simulate-shards.h5", tmp_path)
    with pytest.raises(InputError, match="which is missing"):
        export(tmp_path / "simulate-shards.h5", tmp_path / "a.npy")


def test_uneven_coordinates_give_way_to_cells_and_north_is_up(tmp_path):
    rows = np.linspace(0, 1, 6)[:, None] * np.ones(4)
    coordinates = {"lat": np.arange(6) * 2.0 + 10, "lon": [350.0, 355.0, 0.0, 5.0]}
    xarray.DataArray(rows, coordinates, ("lat", "lon"), "u").to_netcdf(tmp_path / "start.nc")
    result = tmp_path / "run.h5"
    command("simulate", "kaneko", f"lattice.initial={tmp_path / 'start.nc'}", "run.steps=1", "-o", result)
    export(result, tmp_path / "run.xdmf")
    origin, steps = (item.text for item in ElementTree.parse(tmp_path / "run.xdmf").find(".//Geometry"))
    assert (origin, steps) == ("0.0 10.0 0.0", "1.0 2.0 1.0")
    export(result, tmp_path / "run.gif")
    levels = np.array(Image.open(tmp_path / "run.gif"))[:, 0].astype(int)
    assert np.all(np.diff(levels) < 0)
