import h5py
import numpy as np
import pandas as pd
import pytest

from hpcgcnn.io.films.opening import open_film
from hpcgcnn.io.ordering import in_natural_order
from hpcgcnn.settings.sections import Data

DAYS = pd.date_range("2023-12-20", periods=50)


@pytest.mark.parametrize(
    "names",
    [
        [f"t_{k}.png" for k in range(-12, 12)],
        [f"page_-{k}.png" for k in range(12)],
        [f"u_{k / 10:.2e}.npy" for k in range(120)],
        [f"{'IMG' if k % 2 else 'img'}_{k}.png" for k in range(12)],
        list(DAYS.strftime("cam_%d-%m-%Y.png")),
        list(DAYS.strftime("cam_%m_%d_%Y.png")),
        list(DAYS.strftime("cam_%Y-%m-%d_2000.png")),
    ],
    ids=lambda names: names[0],
)
def test_names_are_put_in_the_order_that_they_count_in(names):
    assert in_natural_order(sorted(names, reverse=True)) == names


def test_an_array_for_each_step_is_a_film_and_a_second_name_is_no_second_array(tmp_path):
    frames = np.random.default_rng(0).random((20, 30)) + np.arange(12)[:, None, None]
    with h5py.File(tmp_path / "steps.h5", "w") as steps, h5py.File(tmp_path / "linked.h5", "w") as linked:
        for k, frame in enumerate(frames):
            steps[f"step_{k}/u"], steps[f"step_{k}/time"] = frame, k / 4
        linked["entry/data"] = frames
        linked["entry/plot"] = linked["entry/data"]
    for name, dt in ("steps.h5", 0.25), ("linked.h5", None):
        film = open_film(Data(path=str(tmp_path / name)))
        np.testing.assert_array_equal(film.recordings[0].read(range(12))[:, 0], frames)
        assert film.dt == dt
