import json

import numpy as np
import pytest

from benchmarks.accuracy.scoring import Field, error_ratio, long_run, mean_ratio, score_field


def test_a_noisy_field_is_scored_against_its_clean_frames_and_away_from_open_edges():
    clean = np.arange(40.0)[:, None, None] + np.zeros((1, 20))
    clean[..., :6] = 1e6
    field = Field(clean + 0.25, periodic=False, steps=5, clean=clean)
    assert score_field(lambda past, steps: past[[-1] * steps], field) == (0.75, 4.75)


def test_a_run_that_does_not_stay_finite_fails_both_scores():
    field = Field(np.random.default_rng(0).random((40, 1, 20)), periodic=True, steps=5)

    def exploding(past, steps):
        return np.full((steps, 1, 20), np.nan)

    assert score_field(exploding, field) == (np.inf, np.inf)
    assert np.isnan(long_run(exploding, field)).all()


def test_exact_predictions_tie_and_one_row_counts_as_no_lower_than_a_tenth():
    assert error_ratio(1e-15, 0, spread=1) == 1
    assert error_ratio(0.01, 0, spread=1) > 1e6
    assert mean_ratio([1e-9, 0.4]) == pytest.approx(0.2)


def test_the_peers_file_is_reused(python, tmp_path):
    (tmp_path / "peers.json").write_text(json.dumps({"life": {"a": {"rmse": 0.5}, "b": {"rmse": 0.25}}}))
    output = python("-m", "benchmarks.accuracy", "life", "--only", "peers", "--peers-file", "peers.json").stdout
    assert output.splitlines()[-1].split() == ["life", "10", "b", "0.25"]
