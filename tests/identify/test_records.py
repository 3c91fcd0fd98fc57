"""Films as people really have them, and the promises that hold for any film."""

import h5py
import numpy as np
import pytest

import hpcgcnn
from hpcgcnn import GCNN
from hpcgcnn.data.dataset import Dataset
from hpcgcnn.errors import InputError
from hpcgcnn.identify.noise import estimate_noise
from tests.identify.films import burgers, iterate, laplacian, logistic, noisy, smooth


def spoilt(where, value=np.nan):
    frames = logistic()
    frames[where] = value
    return frames


def assert_is_the_logistic_law(model):
    fresh = logistic(seed=9, frames=5)
    np.testing.assert_allclose(model.predict(fresh[:1], 4), fresh[1:], atol=1e-10)


@pytest.mark.parametrize(
    "film",
    [
        [logistic(0, 30, 2), logistic(1, 45, 7), logistic(2, 20, 19)],
        logistic(frames=2, cells=200),
        spoilt(np.s_[:, 10:15]),
        spoilt(np.random.default_rng(0).random((40, 60)) < 0.1),
        spoilt(np.s_[5::6]),
        spoilt(np.s_[28:]),
        spoilt(np.s_[10, 10], 1e6),
    ],
    ids=["unequal recordings", "two frames", "mask", "dropouts", "lost frames", "lost end", "hot pixel"],
)
def test_the_law_is_found_in_spite_of(film):
    assert_is_the_logistic_law(GCNN(axes="tx", boundary="periodic").fit(film))


def test_what_was_left_out_is_counted():
    summary = GCNN(boundary="periodic").fit(spoilt(np.s_[10, 10], 1e6)).summary_
    assert (summary["wild_values_left_out"], summary["samples_dropped_for_missing_values"]) == (1, 3)


@pytest.mark.parametrize(
    ("film", "named"),
    [
        (np.insert(logistic(), 17, logistic()[17], 0), "frame 18"),
        (np.delete(logistic(), 35, 0), "frame 35"),
        (spoilt(np.s_[17:19], 0), "frame 17"),
        (spoilt(np.s_[:, 9], 1), "stuck pixel x=9"),
        (spoilt(np.s_[17, 9], 3), "frame 17 x=9"),
    ],
)
def test_a_flaw_is_left_out_and_named(film, named):
    model = GCNN(boundary="periodic").fit(film)
    assert_is_the_logistic_law(model)
    assert model.summary_["flaws_left_out"][0] == named


def test_a_field_that_is_never_negative_is_never_predicted_so(python, cli, tmp_path):
    showers = iterate(lambda u: 0.4 * u + 0.6 * np.roll(u, 1), smooth(0, 120, 6), 24)
    rain = np.maximum(showers - 0.2, 0) * np.random.default_rng(0).lognormal(0, 0.2, showers.shape)
    model = GCNN(boundary="periodic", lags=1, radius=3, max_units=3).fit(rain)
    ahead = model.predict(rain, 4)
    assert ahead.min() == 0 and "= maximum(" in model.equation() and "flaws_left_out" not in model.summary_
    model.save(tmp_path / "law.h5")
    np.save(tmp_path / "rain.npy", rain)
    cli("export", "law.h5", "law.py")
    python("-c", "import law, numpy; numpy.save('ahead.npy', law.predict(numpy.load('rain.npy'), 4))")
    np.testing.assert_allclose(np.load(tmp_path / "ahead.npy"), ahead, atol=1e-12)


def test_a_frame_too_large_to_validate_whole():
    model = GCNN(boundary="periodic").fit(logistic(cells=70_000, frames=6))
    assert_is_the_logistic_law(model)


@pytest.mark.parametrize(("cells", "first"), [(100_000, 100), (400, 0)], ids=["far from any crop", "at an open end"])
def test_a_few_known_cells_in_a_mask_still_validate(cells, first):
    frames, known = np.full((20, cells), np.nan), 60 if first else 8
    frames[:, first : first + known] = noisy(logistic(frames=20), 0.01)[:, :known]
    model = GCNN(boundary="edge", radius=1, lags=1).fit(frames)
    assert model.report_["candidates"]["errors"][0, 0] > 0.01  # no law can foretell the noise


def test_only_the_first_recording_is_as_long_as_the_lags():
    film = [logistic(0, 40, 12), *(logistic(seed, 40, 2) for seed in range(1, 40))]
    assert_is_the_logistic_law(GCNN(axes="tx", boundary="periodic", lags=3).fit(film))


def test_constant_and_duplicate_channels():
    frames = np.stack([logistic(), np.full((40, 60), 5.0), logistic()], axis=1)
    np.testing.assert_allclose(GCNN(axes="tcx").fit(frames[:36]).predict(frames[:36], 4), frames[36:], atol=1e-10)


@pytest.mark.parametrize("binary", [False, True])
def test_pure_noise_gives_a_law_that_says_it_predicts_nothing(binary):
    frames = np.random.default_rng(0).normal(size=(30, 80))
    model = GCNN().fit(frames > 0 if binary else frames)
    assert "predicts nothing" in model.summary_["why"]
    assert np.ptp(model.predict(frames > 0 if binary else frames)) == 0


def test_a_random_walk_gives_the_last_frame():
    frames = np.random.default_rng(0).normal(size=(40, 100)).cumsum(axis=0)
    model = GCNN().fit(frames)
    assert "beat the last frame" in model.summary_["why"]
    np.testing.assert_allclose(model.predict(frames)[0], frames[-1], atol=1e-12)


@pytest.mark.filterwarnings("ignore:.*outside the range")
def test_a_field_that_really_grows_keeps_its_law():
    frames = iterate(lambda u: 1.1 * u + 0.1 * laplacian(u), smooth(0, 40, 2), 30)
    model = GCNN(boundary="periodic").fit(frames[:25])
    np.testing.assert_allclose(model.predict(frames[:25], 5), frames[25:], atol=1e-9)
    assert "grows beyond" in model.summary_["why"]


@pytest.mark.parametrize(
    ("film", "settings", "message"),
    [
        (logistic(cells=3, frames=3), {}, "at least 20 samples"),
        (logistic(), {"samples": 5}, "fit.samples is 5"),
        (spoilt(np.s_[::2]), {}, "in 2 frames in a row"),
    ],
)
def test_too_little_is_refused(film, settings, message):
    with pytest.raises(InputError, match=message):
        GCNN(**settings).fit(film)


def test_units_and_offset_change_only_the_units_of_the_prediction():
    frames = burgers()
    plain, doubled, kelvin = (
        (GCNN(boundary="periodic", radius=2, lags=2).fit(film).predict(film, 10) - offset) / scale
        for scale, offset in ((1, 0), (2.0**-30, 0), (3.7, 273.15))
        for film in [frames * scale + offset]
    )
    np.testing.assert_array_equal(doubled, plain)
    np.testing.assert_allclose(kelvin, plain, atol=1e-9)


@pytest.mark.parametrize("clean", [logistic(cells=200), burgers(cells=200)], ids=["chaotic", "smooth"])
def test_the_noise_is_estimated(clean):
    frames = noisy(clean, 0.01)
    law = GCNN(boundary="periodic", radius=1, lags=1).fit(frames).model_.law
    np.testing.assert_allclose(estimate_noise(law, Dataset.of_arrays(frames[:, None]), 0), 0.01, rtol=0.2)


def test_any_number_of_ranks_gives_the_same_law_and_the_file_holds_it(cli, tmp_path):
    frames = noisy(iterate(lambda u: np.sin(3 * u) + 0.1 * laplacian(u), smooth(0, 30, 2), 24), 0.03)
    np.save(tmp_path / "film.npy", frames)
    cli("identify", "film.npy", "fit.radius=1", "-o", "law.h5", ranks=3)
    serial = GCNN(radius=1).fit(frames)
    np.testing.assert_array_equal(hpcgcnn.load(tmp_path / "law.h5").predict(frames, 20), serial.predict(frames, 20))
    with h5py.File(tmp_path / "law.h5") as file:
        assert {b"regression", b"pursuit", b"rollouts"} <= set(file["candidates/origin"])
        np.testing.assert_array_equal(file["candidates/merit"], serial.report_["candidates"]["merit"])
