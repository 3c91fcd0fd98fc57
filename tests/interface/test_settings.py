import pytest

from hpcgcnn import InputError
from hpcgcnn.settings.deck import SETTINGS, as_toml, resolve
from hpcgcnn.settings.parsing import overridden, parse_toml, read_deck
from tests.conftest import ROOT

DECKS = sorted((ROOT / "input_decks").rglob("*.toml"))


def deck(*arguments):
    return resolve(overridden({"task": "identify"}, arguments))


@pytest.mark.parametrize("path", DECKS, ids=lambda path: path.stem)
def test_a_resolved_deck_resolves_to_itself(path):
    resolved = resolve(read_deck(path))
    assert as_toml(resolve(parse_toml(as_toml(resolved)))) == as_toml(resolved)


def test_a_value_is_toml_or_else_text(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    resolved = deck(
        "fit.method=Paper", "lattice.shape=[4, 5]", "data.path=2024", "law.parameters.a=1.7", "data.axes=xt"
    )
    assert (resolved.fit.method, resolved.lattice.shape, resolved.data.axes) == ("paper", (4, 5), "xt")
    assert (resolved.data.path, resolved.law.parameters) == (str(tmp_path / "2024"), {"a": 1.7})


def test_a_decks_paths_start_from_its_folder(tmp_path):
    (tmp_path / "deck.toml").write_text('task = "identify"\r\n[data]\r\npath = ["a.npy", "/b.npy"]', "utf-8-sig")
    assert resolve(read_deck(tmp_path / "deck.toml")).data.path == (str(tmp_path / "a.npy"), "/b.npy")


@pytest.mark.parametrize(
    ("argument", "message"),
    [
        ("fit.radus=2", "unknown setting fit.radus; did you mean fit.radius"),
        ("radius=2", "did you mean fit.radius"),
        ("fit=2", "fit is a section"),
        ("fit.radius=-1", "fit.radius = -1: expected int >= 0"),
        ("fit.radius=1.5", "fit.radius = 1.5: expected int"),
        ("fit.swarm_tolerance=nan", "fit.swarm_tolerance"),
        ("fit.method=best", "expected one of auto, paper"),
        ("output.every=2", "output.every is a setting of simulate"),
        ("fit.radius", "expected KEY=VALUE"),
        ("seed=99999999999999999999999", "seed"),
    ],
)
def test_a_bad_setting_is_named(argument, message):
    with pytest.raises(InputError, match=message):
        deck(argument)


@pytest.mark.parametrize(
    "text", ["-1", "1e400", "true", "text", "[]", "[[]]", "[1, 'a']", "{a = 1}", "1979-05-27", "''"]
)
def test_any_value_for_any_setting_is_taken_or_refused_by_name(text):
    for key, declared in SETTINGS.items():
        try:
            as_toml(resolve(overridden({"task": declared.declaration.tasks[0]}, [f"{key}={text}"])))
        except InputError as error:
            assert key in str(error)
