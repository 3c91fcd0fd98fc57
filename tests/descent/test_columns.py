"""Which columns of a table are inputs: categories are, and row numbers are not."""

from hpcgcnn.io.tables import read_table
from hpcgcnn.settings.sections import Data


def test_a_table_keeps_the_text_of_its_cells(tmp_path):
    (tmp_path / "table.csv").write_text("a,kind,y\n1,steel,2\n2,,3\n3,007,4\n4,soft wood,5\n")
    table = read_table(str(tmp_path / "table.csv"), Data())
    assert table.text(1).tolist() == ["steel", "", "007", "soft wood"] and table.text(0).tolist() == list("1234")
