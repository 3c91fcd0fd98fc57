import json
import shutil

import h5py

from hpcgcnn.report.text import as_text
from hpcgcnn.studies.collecting import collected
from tests.studies.test_parts import STORED
from tests.studies.test_scaling import rows_of


def test_a_row_holds_the_settings_that_differ_and_the_headlines(cli, tmp_path):
    for hidden, column in ((16, "=1+1"), (4, 'a, "b"')):
        with h5py.File(shutil.copy(STORED / "approximate.h5", tmp_path / f"{hidden}.h5"), "r+") as file:
            file.attrs["deck"] = (
                f"task = 'approximate'\nseed = 3\n[fit]\nhidden = {hidden}\n[data]\ncolumn = '{column}'"
            )
            error = json.loads(file.attrs["summary"])["cross_validated_rmse"]
    assert "fit.hidden" in cli("collect", "16.h5", "4.h5", "-o", "sweep.csv").stdout
    rows = rows_of(tmp_path / "sweep.csv")
    assert [list(row.values())[:3] for row in rows] == [["4.h5", "4", 'a, "b"'], ["16.h5", "16", "'=1+1"]]
    assert "seed" not in rows[0] and float(rows[0]["cross_validated_rmse"]) == error
    assert "--overwrite" in cli("collect", "4.h5", "-o", "sweep.csv", code=2).stderr
    assert "sweep.csv is not a result" in cli("collect", "4.h5", "sweep.csv", code=2).stderr


def test_a_folder_of_released_results_gives_a_row_for_each_but_the_shards():
    rows = {row["result"].rpartition("/")[2]: row for row in collected([STORED])}
    assert set(rows) == {path.name for path in STORED.glob("*.h5") if ".shard-" not in path.name}
    assert rows["identify.h5"]["held_out_rmse_1"] < 1e-12 < rows["identify-paper.h5"]["held_out_rmse_1"]
    assert rows["forecast.h5"]["backtest_rmse_3"] > 0 and rows["simulate.h5"]["lyapunov_exponent"] > 0


def test_settings_keep_their_names_and_differ_only_within_a_task():
    assert list(collected([STORED / "forecast.h5", STORED / "identify.h5"])[0])[:2] == ["result", "task"]
    assert not any("." in key for key in collected([STORED / "forecast.h5", STORED / "identify.h5"])[0])
    assert "fit.max_units" in as_text({"results": [{"fit.max_units": 3}]})
