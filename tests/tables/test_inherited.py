import json

import numpy as np
import pandas as pd
import pytest

WAVE = np.sin(np.arange(80) / 3)


def save(path, **series):
    if path.suffix == ".npz":
        np.savez(path, **series)
        return
    with pd.ExcelWriter(path) as book:
        for name, values in series.items():
            pd.DataFrame({"flow": values}).to_excel(book, sheet_name=name, index=False)


@pytest.mark.parametrize(("suffix", "fact"), [(".xlsx", "sheet"), (".npz", "variable")])
def test_new_data_is_read_from_the_sheet_or_array_of_the_fit_if_it_has_it(cli, tmp_path, suffix, fact):
    save(tmp_path / f"both{suffix}", north=WAVE[:50], south=WAVE)
    save(tmp_path / f"other{suffix}", east=WAVE)
    cli("forecast", f"both{suffix}", "data.variable=south", "fit.hidden=0", "fit.horizons=1", "-o", "model.h5")
    for name, settings, expected in [
        ("both", [], "south"),
        ("both", ["data.variable=north"], "north"),
        ("other", [], "east"),
    ]:
        summary = json.loads(cli("score", "model.h5", name + suffix, *settings, "--json").stdout)
        assert summary["data"][fact] == expected
