import re

import h5py
import numpy as np
import pytest

from docs.settings import page
from tests.conftest import ROOT

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def examples(name, language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / "docs" / name).read_text(), re.DOTALL)


def test_the_page_of_settings_is_current():
    assert (ROOT / "docs/settings.md").read_text() == page()


@pytest.mark.parametrize("path", PAGES, ids=lambda path: path.name)
def test_links_lead_to_files(path):
    targets = re.findall(r"\]\(([\w./-]+\.(?:md|png))[#)]", path.read_text())
    assert [target for target in targets if not (path.parent / target).exists()] == []


def test_the_python_example_runs(python):
    assert "u[t+1,y,x] =" in python("-c", examples("python.md", "python")[0]).stdout


def test_the_written_law_is_the_one_that_its_comments_describe(cli, tmp_path):
    (tmp_path / "own.toml").write_text(examples("simulation.md", "toml")[0])
    cli("run", "own.toml")
    with h5py.File(tmp_path / "own.h5") as file:
        before, now, after = file["frames"][-3:]
    np.testing.assert_allclose(after, 1 - 1.4 * now**2 + 0.05 * np.roll(now, 1) + 0.2 * before, atol=1e-14)
