import pytest

from tests.conftest import ROOT


@pytest.fixture
def released():
    """Results of every kind, as release 0.1 wrote them."""
    return ROOT / "tests/stored/0.1"


@pytest.fixture
def made(cli, tmp_path):
    """made("simulate", ...) runs a command and gives the path of its result."""

    def make(*arguments, name="result.h5", code=0):
        cli(*arguments, "-o", name, code=code)
        return tmp_path / name

    return make
