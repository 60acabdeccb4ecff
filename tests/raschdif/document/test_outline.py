"""Every document opens with its findings, says a footnote once, and puts the detail last."""

import io
import subprocess
import sys

import docx
import openpyxl
import pytest
from pages import through_pdflatex, write
from surveys import ROOT

from raschdif.document import Appendix, Column, Finding, Section, Table, formats, sup
from raschdif.document.naming import numbered
from raschdif.document.outline import Bullets, first_page, outline
from raschdif.exhibits.kit.wording import for_each

LONG = "This footnote explains a term at such length that nobody would want to read it again beneath the next table."
MARKED = sup("a") + " " + LONG
SOURCE = "Source: nowhere."


def table(name, **keys):
    return Table(name, name.title(), [Column("Item"), Column("Value")], [("a", 1.0)], [LONG, MARKED, SOURCE], **keys)


APPENDIX = Appendix(
    "Title",
    [
        Section(
            "Checks",
            [table("minutiae", detail=True), table("Fit of S")],
            methods=["We fitted it."],
            findings=[Finding("S", "next", "Drop <q3>."), Finding("S", "structure", "It holds.", "Fit of S")],
            references=["Warm (1989).", "Glas (1988)."],
        ),
        Section(
            "Screen",
            [table("Fit of S")],
            findings=[
                Finding("T", "comparison", "Undecided.", by="Sex"),
                Finding("S", "comparison", "Yes.", "Fit of S", by="Sex"),
                Finding("S", "comparison", "Men are higher.", "Fit of S", by="Sex"),
            ],
            references=["Glas (1988)."],
        ),
    ],
    data_note=SOURCE,
)


def test_findings_are_gathered_by_subject_and_point_to_their_own_sections_tables():
    lines = [f"{getattr(block, 'lead', '')}|{block.text}" for block in first_page(numbered(APPENDIX))]
    assert lines == [
        "|Findings",
        "|S",
        "Does it hold together?|It holds (Table 1).",
        "Can it be compared by Sex?|Yes. Men are higher (Table 2).",
        "What to do next.|Drop <q3>.",
        "|T",
        "Can it be compared by Sex?|Undecided.",
    ]


def test_a_finding_cannot_point_to_a_table_that_is_not_there():
    with pytest.raises(ValueError, match="none of its tables"):
        Section("Checks", findings=[Finding("S", "next", "Look.", "absent")])


def test_a_footnote_is_said_once_in_a_document_but_a_table_alone_has_all():
    tables = [block for block in outline(numbered(APPENDIX)).blocks if isinstance(block, Table)]
    assert [one.number for one in tables] == ["1", "2", "3"]
    assert list(map(str, tables[0].footnotes)) == [f"Note 1. {LONG}", str(MARKED)]
    assert tables[1].footnotes == tables[2].footnotes
    assert list(map(str, tables[1].footnotes)) == ["See Note 1 under Table 1.", str(MARKED)]
    alone = dict(formats.files(APPENDIX, ["markdown"]))["markdown/minutiae.md"].decode()
    assert alone.count(LONG) == 2
    assert SOURCE in alone


def test_a_pointer_leads_only_to_the_notes_that_apply():
    columns, rows = [Column("Item")], [("a",)]
    tables = [Table(name, name, columns, rows, [f"Against {name}.", LONG]) for name in ("men", "women")]
    *_, men, women = outline(numbered(Appendix("Title", [Section("Gaps", tables)]))).blocks
    assert list(map(str, men.footnotes)) == ["Against men.", f"Note 1. {LONG}"]
    assert list(map(str, women.footnotes)) == ["Against women. See Note 1 under Table 1."]


@pytest.mark.parametrize(("n_notes", "part"), [(6, "main"), (7, "detail")])
def test_many_notes_follow_the_main_text(n_notes, part):
    notes = [f"Note {k}." for k in range(n_notes)]
    parts = outline(numbered(Appendix("Title", [Section("Fits", [table("fit")], notes=notes)])))
    assert parts.blocks.count(Bullets(notes)) == getattr(parts, part).count(Bullets(notes)) == 1


def _words(name, content):
    if name.endswith(".docx"):
        return " ".join(paragraph.text for paragraph in docx.Document(io.BytesIO(content)).paragraphs)
    if name.endswith(".xlsx"):
        return " ".join(filter(None, (row[0] for row in openpyxl.load_workbook(io.BytesIO(content)).active.values)))
    return content.decode()


@pytest.mark.parametrize("name", ["text", "markdown", "latex", "html", "word", "excel"])
def test_every_document_has_its_parts_in_order(name):
    *_, (file, content) = formats.files(APPENDIX, [name])
    words = _words(file, content)
    parts = [SOURCE, "It holds", "We fitted it.", "raschdif, version", "Glas (1988).", "Warm (1989)."]
    places = [*(words.index(part) for part in parts), words.rindex("Further detail"), words.rindex("Minutiae")]
    assert places == sorted(places)
    assert [words.count(part) for part in parts] == [1] * len(parts)


def test_the_report_links_findings_to_tables_and_folds_the_detail():
    report = dict(formats.files(APPENDIX, ["html"]))["report.html"].decode()
    assert 'Men are higher (<a href="#table_fit-of-s-2">Table 2</a>).' in report
    assert "Drop &lt;q3&gt;." in report
    assert '<details class="fold"><summary>Table 3. Minutiae</summary>' in report


def test_pdflatex_takes_every_letter_of_the_european_and_cyrillic_blocks(tmp_path):
    letters = " ".join(chr(code) for code in [*range(0xA1, 0x530), *range(0x1E00, 0x1F00), *range(0x2010, 0x2200)])
    write(formats.files(Appendix("Қазақ Өмнөд үг", [], letters), ["latex"]), tmp_path)
    assert "ÿ" in through_pdflatex(tmp_path / "appendix.tex")


def test_tables_print_where_the_output_lacks_their_signs():
    script = "import sys; sys.stdout.reconfigure(encoding='cp1252'); from raschdif.document import *; "
    script += (
        "print(Table('t', 'χ' + sup('2') + ' of −0.14, Größe Ж', [Column('a'), Column('b')], [('x', float('inf'))]))"
    )
    printed = subprocess.run([sys.executable, "-c", script], capture_output=True, check=True, cwd=ROOT).stdout
    assert printed.decode("cp1252").startswith("X² of -0.14, Größe [U+0416]")
    assert b"+Inf" in printed


def test_a_methods_paragraph_is_whole_and_only_neighbours_that_end_alike_are_joined():
    tail = ["It was tested.", "It was linked."]
    given = [["By sex.", *tail], ["By age.", *tail], ["Other.", "It was tested.", "Not linked."], ["By mode.", *tail]]
    appendix = Appendix("", [Section("", methods=sentences) for sentences in given])
    assert appendix.methods == [["By sex.", "By age.", *tail], *given[2:]]


def test_a_method_that_only_some_scales_had_says_which():
    said = for_each({"A": ["Of “A”.", "Fitted.", "Corrected."], "B": ["Fitted."]})
    assert list(said) == ["Of “A”.", "Fitted.", "For “A”: Corrected."]
