"""The check of sentences against their tables passes true ones and catches false ones."""

import pytest
from evidence import faults

from raschdif.document import Column, Evidence, Finding, Panel, Table

COLUMNS = [Column("Group"), Column("N", kind="count"), Column("Mean", 2), Column("Share", 1, "percent"), Column("p")]
ROWS = [Panel("S"), ["A", 1200, -0.314, 0.256, 1e-5], ["B", 80, 0.52, 0.5, 0.2], Panel("T"), ["A", 7, 0.9, 0.1, 0.3]]
TABLE = Table("means", "Means", COLUMNS, ROWS, ["Against “C”, with 95% intervals."])
OF_A = Evidence(["A"], panel="S")


@pytest.mark.parametrize(
    ("text", "evidence", "n_faults"),
    [
        ("Against “C”, “A” is −0.31 (95%), in 26% of 1,200 persons (p < .001), by M2 and R1c.", OF_A, 0),
        ("It is lower by 0.31, in 2 groups.", Evidence(derived=[0.314, 2]), 0),
        ("“A” is 0.31.", OF_A, 1),  # the sign
        ("“A” is −0.314.", OF_A, 1),  # more than the table shows
        ("“A” is +0.52.", OF_A, 1),  # another row's
        ("“A” is +0.90.", OF_A, 1),  # another panel's
        ("“B” is −0.31.", OF_A, 1),
        ("“B” has p < .001.", Evidence(["B"]), 1),
        ("“B” is 0.50.", Evidence(["B"], ["Mean"]), 1),  # another column's
        ("It is so.", Evidence(["D"], ["Median"]), 2),
    ],
)
def test_a_sentence_needs_its_cells(text, evidence, n_faults):
    assert len(list(faults(Finding("S", "gaps", text, "means", evidence=evidence), TABLE))) == n_faults
