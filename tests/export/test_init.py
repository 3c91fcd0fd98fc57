import re
import shutil
import tomllib

import numpy as np
import pytest

from hpcgcnn.settings.deck import SETTINGS, resolve
from hpcgcnn.settings.declare import EVERY_TASK
from hpcgcnn.settings.parsing import parse_toml
from tests.export.results import STORED, command

QUICK = {"simulate": (), "identify": ("fit.method=paper", "fit.max_units=2", "fit.iterations=5")}
QUICK |= dict.fromkeys(("approximate", "forecast"), ("fit.method=paper", "fit.epochs=2"))
DATA = {"identify": "film.npy", "simulate": "identify.h5", "approximate": "table.csv", "forecast": "series.csv"}


@pytest.fixture
def init(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)

    def printed(*arguments):
        assert command("init", *arguments) == 0
        (tmp_path / "deck.toml").write_text(deck := capsys.readouterr().out, "utf-8")
        return deck

    return printed


@pytest.mark.parametrize("task", EVERY_TASK)
def test_the_deck_runs_and_shows_every_setting_with_its_default(init, task):
    deck = init(task)
    assert command("run", "deck.toml", *QUICK[task]) == 0
    assert resolve(parse_toml(re.sub(r"^# (\w+ = .+)", r"\1", deck, flags=re.M))) == resolve(parse_toml(deck))
    own = [key.rpartition(".")[2] for key, each in SETTINGS.items() if task in each.declaration.tasks]
    assert sorted(re.findall(r"^(?:# )?(\w+) =", deck, re.M)) == sorted(own)


@pytest.mark.parametrize("task", EVERY_TASK)
def test_any_file_name_stays_a_string(init, task):
    name = f'=a "b" \\ é\nseed = 1 #{DATA[task]}'
    shutil.copy(STORED / DATA[task], name)
    values = parse_toml(init(task, name))
    assert values["law.model" if task == "simulate" else "data.path"] == name and values["seed"] == 0
    assert command("run", "deck.toml", *QUICK[task]) == 0


def test_a_choice_is_listed_and_can_be_made(init):
    film = np.load(STORED / "film.npy")
    np.savez("two.npz", prey=film, hunters=film[:, :5])
    heading = init("identify", "two.npz").partition("task =")[0]
    assert all(word in heading for word in ("Before this deck runs", "data.variable", "prey", "hunters"))
    deck = init("identify", "two.npz", "data.variable=prey")
    assert (
        tomllib.loads(deck)["data"] == {"path": "two.npz", "variable": "prey"} and "tyx" in deck.partition("task =")[0]
    )


@pytest.mark.parametrize("arguments", ["forecast absent.csv", "simulate absent.h5", "simulate no-such-law"])
def test_what_does_not_exist_prints_no_deck(arguments, capsys):
    assert command("init", *arguments.split()) == 2
    assert not capsys.readouterr().out


def test_a_setting_may_name_the_data(init):
    assert "data.source" not in parse_toml(init("identify", f"data.path={STORED / 'film.npy'}"))
