"""The command, its folder and its report."""

import base64
import shutil
from html.parser import HTMLParser
from xml.etree import ElementTree

import h5py
import matplotlib
import numpy as np
import pandas as pd
import pytest

import hpcgcnn
from hpcgcnn.errors import HpcgcnnError
from hpcgcnn.figures.style import new_figure, rendered, styled
from tests.figures.drawn import collisions, illustrations_of

LAW, RUN = "errors trust selection templates", "snapshots space-time animation diagnostics"
FIGURES = {
    "identify-paper": LAW,
    "saved-gcnn": LAW,
    "simulate-fitted": RUN,
    "predict-lattice": RUN,
    "approximate": "trajectories surfaces fit",
    "predict-table": "surfaces",
    "saved-mlp-regressor": "trajectories-1 surfaces-1 trajectories-2 surfaces-2",
    "saved-gcnn-regressor": "selection templates",
    "forecast-paper": "forecast errors backtest test-errors test reversal",
    "predict-series": "forecast",
    "saved-forecaster": "forecast",
}
MARKUP = ['<script>alert("a")</script> & co', r"$\frac{x$", "=1+1", "_under_score"]


class TemplatePage(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.texts = [], []
        self.feed(path.read_text())

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, dict(attributes)))

    def handle_data(self, data):
        self.texts.append(data.strip())

    def values(self, tag, attribute):
        return [attributes[attribute] for name, attributes in self.tags if name == tag]


@pytest.mark.parametrize("name", FIGURES)
def test_each_kind_of_result_gets_its_figures_and_no_labels_collide(released, name):
    figures = illustrations_of(released / f"{name}.h5")
    assert list(figures) == FIGURES[name].split()
    assert [found for illustration in figures.values() for found in collisions(illustration.content)] == []


def test_the_report_stands_alone_and_holds_everything_in_order(cli, made, decks, tmp_path):
    made("run", decks / "quickstart.toml", "lattice.shape=[16,16]", "run.steps=20", "output.picture=false")
    *figures, report = (tmp_path / name for name in cli("plot", "result.h5", ranks=2).stdout.splitlines())
    assert report == tmp_path / "result-figures/result-report.html"
    page = TemplatePage(report)
    assert " ".join(page.values("section", "id")) == "data summary figures model trust deck timing provenance"
    images = [base64.b64decode(source.removeprefix("data:image/png;base64,")) for source in page.values("img", "src")]
    assert images == [path.read_bytes() for path in figures] and len(images) == 5
    assert all(target.startswith("#") for target in page.values("a", "href"))
    assert not {"script", "link", "iframe", "object"} & {tag for tag, _ in page.tags}
    assert {"last frame", "kernel", "missing cells"} <= set(page.texts)
    assert page.texts.count("scatter_gather") == 1
    assert any("u[t+1,y,x] =" in text for text in page.texts)


def test_users_text_stays_text(made, tmp_path):
    pd.DataFrame(np.random.default_rng(0).random((20, 4)), columns=MARKUP).to_csv(tmp_path / "t.csv", index=False)
    quick = "data.column=[2,3]", "fit.method=paper", "fit.epochs=2", "fit.trajectories=1"
    result = made("approximate", "t.csv", *quick, name="=<b>$x$ & y.h5")
    with matplotlib.rc_context({"text.usetex": True, "font.size": 30}):
        before = dict(matplotlib.rcParams.copy())
        *figures, report = hpcgcnn.plot(result, tmp_path / "out", "svg")
        assert dict(matplotlib.rcParams.copy()) == before
    assert report.name == "b_x_y-report.html"
    texts = " ".join(text for path in figures for text in ElementTree.parse(path).getroot().itertext())
    assert all(" ".join(name.split()) in " ".join(texts.split()) for name in MARKUP)
    page = TemplatePage(report)
    assert {result.name, *MARKUP[2:]} <= set(page.texts) and any(MARKUP[0] in text for text in page.texts)
    assert "script" not in dict(page.tags)


def test_plotting_again_replaces_only_its_own_files(released, tmp_path):
    result, folder = shutil.copy(released / "predict-table.h5", tmp_path / "r.h5"), tmp_path / "out"
    old_png, _ = hpcgcnn.plot(result, folder)
    (folder / "r-notes.png").write_text("mine")
    shutil.copy(released / "predict-series.h5", result)
    pdf, _ = hpcgcnn.plot(result, folder, "pdf")
    assert b"/FontFile2" in (first := pdf.read_bytes()) and old_png.exists()  # its text is text
    png, report = hpcgcnn.plot(result, folder)
    assert not old_png.exists() and pdf.exists() and (folder / "r-notes.png").read_text() == "mine"

    pdf.write_text("edited")
    report.unlink()
    with pytest.raises(hpcgcnn.InputError, match=r"r-forecast\.pdf exists.*--overwrite"):
        hpcgcnn.plot(result, folder, "pdf")
    assert pdf.read_text() == "edited" and not report.exists() and png.exists()
    hpcgcnn.plot(result, folder, "pdf", overwrite=True)
    assert pdf.read_bytes() == first


def test_damage_is_blamed_on_the_file_and_a_fault_of_drawing_is_not(released, tmp_path, monkeypatch):
    with h5py.File(damaged := shutil.copy(released / "predict-series.h5", tmp_path), "r+") as file:
        del file["forecast/value"]
    with pytest.raises(hpcgcnn.InputError, match=r"cannot read .*predict-series"):
        hpcgcnn.plot(damaged, tmp_path)
    monkeypatch.setattr("hpcgcnn.figures.forecasts.legend_above", lambda _: int("one"))
    with pytest.raises(HpcgcnnError, match=r"(?s)could not be drawn.*forecasts\.py") as raised:
        hpcgcnn.plot(released / "predict-series.h5", tmp_path)
    assert raised.value.exit_code == 1


def test_letters_that_no_font_has_get_one_warning():
    with pytest.warns(UserWarning, match="no installed font") as caught, styled():
        figure, _ = new_figure()
        figure.suptitle("\u0378\u0379")  # unassigned
        rendered(figure, "png", 20)
    assert len(caught) == 1


def test_what_cannot_be_plotted_gets_one_message(released, tmp_path):
    (tmp_path / "cut.h5").write_bytes((released / "forecast.h5").read_bytes()[:5000])
    shutil.copy(released / "simulate-shards.h5", tmp_path)
    cases = {
        "is not a result": (released / "table.csv", tmp_path / "out"),
        "truncated": (tmp_path / "cut.h5", tmp_path / "out"),
        "shard .* is missing": (tmp_path / "simulate-shards.h5", tmp_path / "out"),
        "is a file": (released / "forecast.h5", tmp_path / "cut.h5"),
        "named as a file": (released / "forecast.h5", tmp_path / "out/figure.pdf"),
        "png, pdf, svg": (released / "forecast.h5", tmp_path / "out", "jpeg"),
    }
    for message, arguments in cases.items():
        with pytest.raises(hpcgcnn.InputError, match=message):
            hpcgcnn.plot(*arguments)
    assert not (tmp_path / "out").exists()
