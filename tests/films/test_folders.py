"""Folders and globs of frames."""

import numpy as np
import pytest
import xarray

from hpcgcnn import InputError, simulate
from hpcgcnn.io.films.account import account_of
from tests.films import saving
from tests.films.saving import folder, frames, opened

FILM = np.random.default_rng(0).integers(0, 256, (12, 4, 5), np.uint8)


def notes(path, **settings):
    return " ".join(opened(path, **settings).origin["notes"])


@pytest.mark.parametrize("pattern", ["", "*", "shot*.png"])
def test_frames_are_in_natural_order_and_strays_are_left_out(tmp_path, pattern):
    folder(".png", saving.picture)(tmp_path / "shots", FILM)
    for name in ("Thumbs.db", "notes.txt", "._shot1.png", ".DS_Store"):
        (tmp_path / "shots" / name).write_text("stray")
    for name in ("preview.png", "setup1.jpg"):
        saving.picture(tmp_path / "shots" / name, FILM[0, :2])
    np.save(tmp_path / "shots" / "calibration.npy", FILM[0])
    np.testing.assert_array_equal(frames(tmp_path / "shots" / pattern)[:, 0], FILM)
    assert ("calibration.npy, preview.png, setup1.jpg" in notes(tmp_path / "shots" / pattern)) == (len(pattern) < 2)


def test_plots_do_not_outvote_the_recordings_that_they_lie_among(tmp_path):
    np.save(tmp_path / "run.npy", FILM)
    for name in ("law.png", "error.png", "trust.png"):
        saving.picture(tmp_path / name, FILM[0])
    np.testing.assert_array_equal(frames(tmp_path)[:, 0], FILM)


def test_a_skipped_number_splits_the_film_and_another_size_is_refused(tmp_path):
    folder(".jpg", lambda path, frame: saving.picture(path, saving.coloured(frame)))(tmp_path / "shots", FILM)
    (tmp_path / "shots" / "shot5.jpg").unlink()
    assert [len(each) for each in opened(tmp_path / "shots", dt=1).recordings] == [11]
    assert [len(each) for each in opened(tmp_path / "shots").recordings] == [
        4,
        11 - 4,
    ] and "skip after shot4.jpg" in notes(tmp_path / "shots")
    saving.picture(tmp_path / "shots" / "shot5.JPEG", FILM[0].T)
    with pytest.raises(InputError, match=r"shot5.JPEG has shape \(5, 4\)"):
        opened(tmp_path / "shots")


@pytest.mark.parametrize("law", ["wei-billings", "kaneko", "miller-huse"])
def test_unlabelled_planes_are_frames_if_they_follow_one_another(tmp_path, law):
    film = simulate(law, np.random.default_rng(0).random((32, 40)), steps=11)
    folder(".npy", np.save)(tmp_path / "shots", film)
    np.testing.assert_array_equal(frames(tmp_path / "shots")[:, 0], film)


@pytest.mark.parametrize("law", ["kaneko", "miller-huse"])
def test_recordings_of_a_line_are_not_taken_for_frames(tmp_path, law):
    runs = [simulate(law, start, steps=30) for start in np.random.default_rng(0).random((12, 40))]
    folder(".npy", np.save)(tmp_path / "runs", runs)
    with pytest.raises(InputError, match='"tx" if each is a recording'):
        opened(tmp_path / "runs")
    assert len(opened(tmp_path / "runs", axes="tx").recordings) == 12


def write_scans(path, minutes, has_axis):
    """Each file counts its time from a date of its own."""
    for number, minute in enumerate(minutes):
        date = np.datetime64("2024-02-28T23:40") + np.timedelta64(minute, "m")
        scan = xarray.DataArray(FILM[minute // 5], {"time": date}, ("y", "x"), "rain")
        encoding = {"time": {"units": f"minutes since {date if number else '2024-01-01'}"}}
        (scan.expand_dims("time") if has_axis else scan).to_netcdf(path / f"scan{number}.nc", encoding=encoding)


@pytest.mark.parametrize("has_axis", [False, True])
def test_stamps_across_files_give_the_order_and_the_gaps(tmp_path, has_axis):
    write_scans(tmp_path, [0, 5, 15, 10, 30, 35, 40], has_axis)
    film = opened(tmp_path)
    read = [each.read(range(len(each))) for each in film.recordings]
    np.testing.assert_equal([part[:, 0] for part in read], [FILM[:4], FILM[6:9]])
    account = account_of(film, read)
    assert (account["dt"], account["gaps_in_time"]) == ("5 minutes", 1)
    assert account["time"] == "2024-02-28 23:40:00 to 2024-02-29 00:20:00"
    assert "scan3.nc comes before" in account["notes"][0]


def test_a_stamp_that_two_files_share_is_refused(tmp_path):
    write_scans(tmp_path, [0, 5, 10, 10, 15], False)
    with pytest.raises(InputError, match=r"scan2\.nc.*frame 2 is at 2024-02-28 23:50:00, and the next at 2024"):
        opened(tmp_path)
    assert len(frames(tmp_path, dt=5)) == 5


@pytest.mark.parametrize(
    "names", [["t0.0", "t0.25", "t0.5", "t1.0", "t10.0"], ["v1.1", "v1.2", "v1.10", "v1.11", "v2.1"]]
)
def test_a_point_in_a_name_is_decimal_unless_it_counts(tmp_path, names):
    for name, frame in zip(names, FILM, strict=False):
        saving.picture(tmp_path / f"{name}.png", frame)
    np.testing.assert_array_equal(frames(tmp_path)[:, 0], FILM[:5])


def test_a_microscopes_channels_are_not_taken_for_time(tmp_path):
    for index, frame in enumerate(FILM):
        saving.tiff(tmp_path / f"cell_t{index // 2}_ch0{index % 2}.tif", frame, imagej=True, metadata={"finterval": 2})
    with pytest.raises(InputError, match=r"such as '\*ch00\*'"):
        opened(tmp_path)
    np.testing.assert_array_equal(frames(tmp_path / "*ch00*")[:, 0], FILM[::2])
    assert opened(tmp_path / "*ch00*").dt == 2
