"""The manual is true: its links lead somewhere, its settings exist, and its examples run."""

import importlib.util
import re
import shutil
import sys
from contextlib import redirect_stdout
from pathlib import Path

import h5py
import numpy as np
import pytest

from docs import settings
from hpcgcnn.cli.launch import commands as program
from hpcgcnn.cli.launch import launch
from hpcgcnn.settings.deck import SECTIONS, SETTINGS, checked, resolve, values_of
from hpcgcnn.settings.declare import EVERY_TASK
from hpcgcnn.settings.parsing import overridden, read_deck
from hpcgcnn.signals import StopRequest
from tests.conftest import ROOT
from tests.interface.manual import PAGES, anchors, blocks, commands, inline
from tests.interface.stand_ins import MADE_BY, write_stand_ins

# Whatever an example asks for, it gets at most this.
MOST = {
    "lattice.shape": 32,
    "run.steps": 20,
    "fit.max_units": 12,
    "fit.iterations": 10,
    "fit.trajectories": 8,
    "fit.epochs": 50,
}
MOST_RANKS = 2
PLACEHOLDER = re.compile(r"\[?[A-Z]{3,}(=[A-Z]+|\.h5)?\]?")
SETTING = re.compile(rf"(?:{'|'.join(SECTIONS)})\.(?!(?:h5|py|md|tex|slurm|toml)\b)[a-z_]+")
BENCHMARKS = ROOT / "docs/performance.md"  # its commands are only parsed


def each_page(but=None):
    pages = [page for page in PAGES if page != but]
    return pytest.mark.parametrize("page", pages, ids=[str(page.relative_to(ROOT)) for page in pages])


def assignments(words):
    return [word for word in words if re.match(r"[a-z_.]+=", word)]


def require_parses(words):
    """What a command names exists: its target, module, script, options and settings."""
    if words[0] == "make":
        assert set(words[1:]) <= set(re.findall(r"^([\w-]+):", (ROOT / "Makefile").read_text(), re.MULTILINE))
    elif words[:2] == ["python", "-m"]:
        assert importlib.util.find_spec(words[2])
    elif words[0] == "sbatch":
        script = next(word for word in words if word.endswith(".slurm"))
        assert (ROOT / script).exists()
        command = "scaling" if "hpcgcnn scaling" in (ROOT / script).read_text() else "run"
        require_parses(["hpcgcnn", command, *words[words.index(script) + 1 :]])
    elif "hpcgcnn" in words:
        name, *arguments = words[words.index("hpcgcnn") + 1 :]
        command = program.commands.get(name, program if name.startswith("-") else None)
        options = {word.strip("[]") for word in arguments if re.match(r"\[?--?[a-z]", word)}
        assert options <= {option for parameter in command.params for option in parameter.opts}
        for key, value in overridden({}, assignments(arguments)).items():
            checked(key, value)


def scaled_down(name, arguments):
    """The arguments to add, so that the command stays within MOST."""
    if name not in ("run", "scaling", *EVERY_TASK):
        return []
    given = {"task": name} if name in EVERY_TASK else read_deck(Path(arguments[0]))
    values = values_of(resolve(overridden(given, assignments(arguments))))
    large = [key for key in MOST if np.max(values.get(key, 0)) > MOST[key]]
    study = [f"--ranks=1,{MOST_RANKS}", "--repeats=1"] if name == "scaling" else []
    return [f"{key}={np.minimum(values[key], MOST[key]).tolist()}" for key in large] + study


class Reader:
    """Follows a page, in the working directory. What needs no ranks runs in this process, which saves the imports."""

    def __init__(self, python):
        self.python, self.names = python, {}

    def follow(self, language, text):
        if language == "python" and "mpi4py" in text:
            self.python("-c", text, ranks=MOST_RANKS)
        elif language == "python":
            exec(text, self.names)
        elif language == "sh":
            for words in commands(text):
                if words[0] == "sbatch":
                    break  # what follows needs the job's results
                if "hpcgcnn" in words and not any(map(PLACEHOLDER.fullmatch, words)):
                    self.run(words)

    def run(self, words):
        name, *arguments = words[words.index("hpcgcnn") + 1 :]
        if arguments and arguments[0] in MADE_BY and not Path(arguments[0]).exists():
            self.follow("sh", MADE_BY[arguments[0]])
        output = Path("printed.txt")
        if ">" in arguments:
            *arguments, _, output = arguments
        arguments = [name, *arguments, *scaled_down(name, arguments)]
        if words[0] == "mpiexec" or name == "scaling":
            ranks = MOST_RANKS if words[0] == "mpiexec" else None
            Path(output).write_text(self.python("-m", "hpcgcnn", *arguments, ranks=ranks).stdout)
            return
        with pytest.MonkeyPatch.context() as patch, Path(output).open("w") as file, redirect_stdout(file):
            patch.setenv("HPCGCNN_SERIAL", "1")
            patch.setattr("warnings.formatwarning", None)  # the command sets its own
            assert launch(arguments, StopRequest()) == 0, " ".join(words)


@pytest.fixture(scope="module")
def stand_ins(tmp_path_factory):
    folder = tmp_path_factory.mktemp("stand-ins")
    write_stand_ins(folder)
    shutil.copytree(ROOT / "input_decks", folder / "input_decks")
    return folder


@each_page(but=BENCHMARKS)
def test_the_examples_run(page, stand_ins, python, tmp_path, monkeypatch):
    shutil.copytree(stand_ins, tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", [str(tmp_path), *sys.path])
    reader = Reader(python)
    for language, text in blocks(page):
        reader.follow(language, text)


@each_page()
def test_the_commands_parse(page):
    for language, text in blocks(page):
        for words in commands(text) if language == "sh" else ():
            require_parses(words)


@each_page()
def test_links_lead_to_files_and_headings(page):
    def leads(link):
        name, _, anchor = link.partition("#")
        target = (page.parent / name).resolve() if name else page
        return target.exists() and (not anchor or anchor in anchors(target))

    links = [token.attrs["href"] for token in inline(page, "link_open")]
    assert [link for link in links if "://" not in link and not leads(link)] == []


@each_page()
def test_the_settings_and_files_that_a_page_names_exist(page):
    names = [token.content for token in inline(page, "code_inline")]
    assert {found[0] for name in names if (found := SETTING.match(name))} - set(SETTINGS) == set()
    paths = [name for name in names if re.fullmatch(r"[\w/]+/\w+\.(py|pyx|h|toml|slurm)", name)]
    assert [path for path in paths if not (ROOT / path).exists() and not (ROOT / "hpcgcnn" / path).exists()] == []


def test_the_index_lists_every_page():
    index = ROOT / "docs/README.md"
    assert {token.attrs["href"] for token in inline(index, "link_open")} == {page.name for page in PAGES} - {index.name}


def test_the_page_of_settings_is_current():
    assert (ROOT / "docs/settings.md").read_text() == settings.page()


def test_the_written_law_is_the_one_that_its_comments_describe(cli, tmp_path):
    [deck] = (text for kind, text in blocks(ROOT / "docs/simulation.md") if kind == "toml" and "terms" in text)
    (tmp_path / "own.toml").write_text(deck)
    cli("run", "own.toml")
    with h5py.File(tmp_path / "own.h5") as file:
        before, now, after = file["frames"][-3:]
    np.testing.assert_allclose(after, 1 - 1.4 * now**2 + 0.05 * np.roll(now, 1) + 0.2 * before, atol=1e-14)
