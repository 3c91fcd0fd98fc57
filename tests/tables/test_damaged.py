"""Damaged and absurd files end in one message and exit 2, with little memory."""

import io
import json
import resource
import zipfile

import h5py
import numpy as np
import pandas as pd
import pytest

from hpcgcnn import InputError
from hpcgcnn.io.tables import read_table
from hpcgcnn.settings.sections import Data

FRAME = pd.DataFrame({"a": np.arange(30.0), "b": np.arange(30.0) ** 2})
SHEET, CONTENT = "xl/worksheets/sheet1.xml", "content.xml"
MEMORY_CAP = 2**31
READ_ALL = """
import json, sys
from hpcgcnn.errors import describe
from hpcgcnn.io.tables import read_table
from hpcgcnn.settings.sections import Data
for name in sys.argv[1:]:
    try:
        read_table(name, Data())
    except BaseException as error:
        print(json.dumps([name, *describe(error)]))
"""


def workbook(engine="openpyxl"):
    buffer = io.BytesIO()
    FRAME.to_excel(buffer, index=False, engine=engine)
    return buffer.getvalue()


def edited(member, old, new, engine="openpyxl"):
    buffer = io.BytesIO()
    with (
        zipfile.ZipFile(io.BytesIO(workbook(engine))) as given,
        zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as made,
    ):
        assert old in given.read(member)
        for name in given.namelist():
            made.writestr(name, given.read(name).replace(old, new, name == member))
    return buffer.getvalue()


def stray(cell, row):
    return edited(SHEET, b"</sheetData>", f'<row r="{row}"><c r="{cell}{row}"><v>1</v></c></row></sheetData>'.encode())


def saved(save, *arrays, **named):
    buffer = io.BytesIO()
    save(buffer, *arrays, **named)
    return buffer.getvalue()


def huge_dataset(buffer):
    with h5py.File(buffer, "w") as file:
        file.create_dataset("series", (10**13,), float, chunks=(1000,))


def files():
    """By name: the contents, and what the message says."""
    repeats = b'<table:table-row table:number-rows-repeated="1000000"><table:table-cell office:value-type="float" '
    repeats += b'office:value="1" table:number-columns-repeated="90"/></table:table-row></table:table>'
    vector = saved(np.save, np.zeros(1000))
    return {
        "empty.xlsx": (b"", "is empty"),
        "cut.xlsx": (workbook()[:2000], "damaged"),
        "cut.ods": (workbook("odf")[:900], "damaged"),
        "noise.xls": (b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1" + np.random.default_rng(0).bytes(4000), "cannot read"),
        "broken.xlsx": (edited(SHEET, b"</sheetData>", b"<row><c><v>"), "damaged"),
        "bomb.xlsx": (edited(SHEET, b"<sheetData>", b"<sheetData>" + b" " * 2**26), "unpacks from"),
        "corner.xlsx": (stray("XFD", 1048576), "stray cells"),
        "far.xlsx": (stray("CU", 1000000), "stray cells"),
        "wide.xlsx": (stray("J", 1000000), "stray cells"),
        "repeated.ods": (edited(CONTENT, b"</table:table>", repeats, "odf"), "too large"),
        "objects.npy": (saved(np.save, np.array([{}, 1], object)), "Python objects"),
        "objects.npz": (saved(np.savez, a=np.array([{}, 1], object)), "Python objects"),
        "absurd.npy": (vector.replace(b"(1000,), }       ", b"(10000000000,), }"), "truncated"),
        "absurd.h5": (saved(huge_dataset), "declares the shape"),
        "workbook.csv": (workbook(), "is not text"),
    }


def capped():
    resource.setrlimit(resource.RLIMIT_AS, (MEMORY_CAP, MEMORY_CAP))


def test_each_is_refused_with_its_cause(python, cli, tmp_path):
    cases, threads = files(), {"OPENBLAS_NUM_THREADS": "1"}
    for name, (contents, _) in cases.items():
        (tmp_path / name).write_bytes(contents)
    done = python("-c", READ_ALL, *cases, preexec_fn=capped, env=threads, timeout=60)
    refusals = {name: (code, message) for name, code, message in map(json.loads, done.stdout.splitlines())}
    assert not done.stderr and list(refusals) == list(cases)
    for name, (code, message) in refusals.items():
        assert code == 2 and name in message and cases[name][1] in message and "\n" not in message, message
    assert len(cli("approximate", "far.xlsx", code=2, preexec_fn=capped, env=threads).stderr.splitlines()) == 1


def test_a_sheet_is_as_large_as_its_cells_whatever_it_declares(tmp_path):
    (tmp_path / "t.xlsx").write_bytes(edited(SHEET, b'ref="A1:B31"', b'ref="A1:XFD1048576"'))
    np.testing.assert_array_equal(read_table(str(tmp_path / "t.xlsx"), Data()).values, FRAME)


@pytest.mark.filterwarnings("error")
def test_mangled_text_is_read_or_refused(tmp_path):
    random = np.random.default_rng(0)
    whole = FRAME[:12].assign(date=pd.date_range("2024-01-01", periods=12).strftime("%d/%m/%Y"), h="12:00").to_csv()
    refused = 0
    for _ in range(150):
        mangled = list(whole[: random.integers(len(whole))])
        for place in random.integers(0, len(mangled) or 1, random.integers(12) if mangled else 0):
            mangled[place] = random.choice(list('\n\r",; \t#-:/.9e'))
        (tmp_path / "t.csv").write_text("".join(mangled))
        try:
            assert read_table(str(tmp_path / "t.csv"), Data(), timed=True).values.ndim == 2
        except InputError:
            refused += 1
    assert 0 < refused < 150
