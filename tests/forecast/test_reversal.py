import numpy as np
import pytest

from benchmarks.forecasting.reversals import generated
from hpcgcnn import Forecaster
from hpcgcnn.forecast.generators import trend, trend_reversal

T = np.arange(300)
NOISE = np.random.default_rng(0).normal(0, 0.1, 300)


def verdict(series):
    return Forecaster().trend(series)


def test_the_verdict_is_right_on_the_thesis_series():
    assert not verdict(trend())["reversed"]
    found = verdict(trend_reversal())
    assert (found["reversed"], found["row"], found["kind"]) == (True, 210, "jump")
    assert found["size"] == pytest.approx(-2 * np.sin(211 / 300) ** 2, abs=0.01)


def test_most_jumps_are_found_with_few_false_alarms():
    rates = {
        kind: np.mean([verdict(generated(kind, np.random.default_rng(seed)))["reversed"] for seed in range(50)])
        for kind in ("steady", "jump")
    }
    assert rates["jump"] >= 0.8
    assert rates["steady"] <= 0.1


@pytest.mark.parametrize("sign", [1, -1])
def test_a_slope_that_changes_its_sign_is_a_turn(sign):
    found = verdict(sign * 0.03 * np.abs(T - 180) + NOISE)
    assert found["kind"] == "turn"
    assert abs(found["row"] - 180) < 10


@pytest.mark.parametrize(
    "change",
    [0 * T, -3.0 * (T == 180), 3.0 * (T >= 180), 0.05 * np.maximum(T - 180, 0)],
    ids=["none", "spike", "jump along the trend", "steeper"],
)
def test_other_breaks_are_no_reversal(change):
    assert not verdict(0.02 * T + NOISE + change)["reversed"]


@pytest.mark.parametrize("series", [np.ones(100), np.arange(100.0), np.arange(5.0)])
def test_a_featureless_series_has_no_reversal(series):
    assert not verdict(series)["reversed"]


@pytest.mark.parametrize("walk", [0, 1])
def test_the_smallest_turn_lies_between_those_that_are_found_and_missed(walk):
    found = []
    for seed in range(20):
        random = np.random.default_rng(seed)
        series = random.normal(size=300) + walk * random.normal(size=300).cumsum()
        turn = verdict(series)["smallest_turn"] * np.abs(T - 150) / 2
        found.append([verdict(series - factor * turn)["reversed"] for factor in (0.4, 2)])
    missed, seen = np.mean(found, 0)
    assert missed < 0.15 and seen > 0.85


def test_a_series_too_short_to_judge_says_so():
    assert verdict(np.arange(12.0)) == {"reversed": False, "smallest_turn": None}
