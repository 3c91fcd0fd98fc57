import h5py
import numpy as np
import pytest

from hpcgcnn import Forecaster
from hpcgcnn.errors import DivergenceError
from hpcgcnn.forecast import paper as thesis
from hpcgcnn.forecast.generators import mackey_glass, trend
from hpcgcnn.forecast.library import ForecastCandidate, LagWindow
from hpcgcnn.forecast.record import Record
from hpcgcnn.io.results import stored_summary
from hpcgcnn.optimize.descent.trajectories import Trajectories
from hpcgcnn.running.driver import Driver

SERIES = mackey_glass(3000)


def paper(horizons, **settings):
    return Forecaster(horizons, method="paper", **{"epochs": 200, "learning_rate": 0.007} | settings)


def test_a_network_is_trained_on_the_first_sub_series_alone():
    spoiled = SERIES[:2040] + 0.1 * (np.arange(2040) % 10 != 0)
    clean, other = (paper(20, base_step=10).fit(series) for series in (SERIES[:2040], spoiled))
    np.testing.assert_array_equal(clean.predict(SERIES), other.predict(SERIES))


def test_the_forecast_is_the_thesis_network_on_five_values_a_base_step_apart():
    forecaster = paper(20, base_step=10).fit(SERIES[:2040])
    net, x = forecaster.model_.predictors[0].network, SERIES[[-1, -11, -21, -31, -41]]
    assert net.weights.shape == (12, 5)
    expected = net.bias + net.direct @ x + net.output_weights @ np.tanh(net.thresholds + net.weights @ x)
    np.testing.assert_allclose(forecaster.predict(SERIES), expected)


def test_held_out_error_chooses_the_base_step_whose_lags_reach_the_cause():
    noise = np.random.default_rng(0).normal(0, 0.1, 1500)
    for t in range(13, len(noise)):
        noise[t] += 0.95 * noise[t - 13]
    assert paper(1, base_step=[1, 3, 5]).fit(noise).summary_["chosen"][0]["base_step"] == 3


def test_held_out_error_stops_a_fit_to_noise_early():
    noise = np.random.default_rng(0).normal(size=60)
    assert paper(1, epochs=3000, stopping="held-out").fit(noise).summary_["chosen"][0]["epochs"] < 500


def test_a_test_series_picks_the_trajectory():
    tested = paper(3).fit(trend()[:207], test=trend()[207:])
    alone = paper(3).fit(trend()[:207])
    errors = [forecaster.backtest(trend()[207:]).table()[0]["rmse"] for forecaster in (tested, alone)]
    assert errors[0] <= errors[1]


def test_cutting_the_descent_into_rounds_changes_nothing(monkeypatch):
    whole = paper(3, trajectories=11).fit(trend())
    monkeypatch.setattr(thesis, "UPDATES_PER_ROUND", 1e7)
    np.testing.assert_array_equal(
        paper(3, trajectories=11).fit(trend()).details_["curves"]["training"], whole.details_["curves"]["training"]
    )


class Cutter:
    """Ends each step after one piece, and takes a checkpoint."""

    saves = True

    def __init__(self):
        self.checkpoints = []

    def during_step(self, jobs):
        return True

    def after_step(self, jobs):
        self.checkpoints.append([job.snapshot() for job in jobs])


def test_a_descent_resumes_from_any_checkpoint_and_those_do_not_grow_with_its_rounds(monkeypatch):
    monkeypatch.setattr(thesis, "UPDATES_PER_ROUND", 1)
    fit, design = Forecaster(method="paper", epochs=20)._deck().fit, ForecastCandidate(LagWindow.spaced(3), hidden=4)
    starts = [(design, Trajectories.random(3, 4, 11, fit, 0), thesis.SubSeries.of(Record.of(trend()), design, 1))]
    cutter = Cutter()
    [whole] = thesis.traced(starts, fit, Driver(observers=[cutter]), "descent")
    for checkpoint in cutter.checkpoints:
        [resumed] = thesis.traced(starts, fit, Driver(snapshots=checkpoint), "descent")
        np.testing.assert_array_equal(resumed.weights, whole.weights)
    sizes = [sum(map(len, checkpoint)) for checkpoint in cutter.checkpoints]
    assert len(sizes) == 40
    assert sizes[20] == sizes[36]  # in rounds 11 and 19, with no mark between


def test_the_series_is_scaled_by_a_power_of_ten():
    small, large = (paper(3).fit(factor * trend()).predict() for factor in (1, 1000))
    np.testing.assert_allclose(large, 1000 * small, rtol=1e-6)


def test_divergence_names_the_rate():
    with pytest.raises(DivergenceError, match=r"diverged.*fit\.learning_rate"):
        paper(3, learning_rate=50).fit(trend())


def test_mackey_glass_is_within_half_again_of_the_printed_errors_on_every_sub_series(cli, decks, tmp_path):
    cli("run", decks / "mackey_glass.toml", "fit.horizons=[10,20,50]", "-o", "out.h5")
    with h5py.File(tmp_path / "out.h5") as file:
        summary, recomposed = stored_summary(file), file["recomposed"][...]
    printed = np.array([0.005732, 0.013989, 0.068591])
    assert ([row["test_rmse"] for row in summary["networks"]] < 1.5 * printed).all()
    assert (np.array([row["on_each_sub-series"] for row in summary["recomposed"]]) < 1.5 * printed[:, None]).all()
    assert np.abs(recomposed[3015:3515, 0] - mackey_glass(3515)[3015:]).max() < 0.02
