"""The examples print what their pages say, every link leads somewhere, and the API page is complete."""

import importlib
import importlib.util
import re
import runpy
from types import SimpleNamespace

import pytest
from manual import has_examples, numbers_not_in, outputs, shows
from surveys import ROOT

headlines = SimpleNamespace(**runpy.run_path(str(ROOT / "benchmarks" / "headlines.py")))  # no installed package
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").rglob("*.md"))]


def by_page(pages):
    return pytest.mark.parametrize("page", pages, ids=lambda page: str(page.relative_to(ROOT)))


@by_page([page for page in PAGES if has_examples(page)])
def test_examples_run_and_print_what_the_page_says(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for output, printed in outputs(page):
        assert shows(output.text, printed), f"The page shows\n{output.text}\nbut its example printed\n{printed}"
        assert numbers_not_in(output.text, output.comment) == [], output.comment


@pytest.mark.parametrize(
    ("shown", "agrees"),
    [
        ("gap -0.31 ... 12 items", True),
        ("**gap** −0.32", True),  # the last digit may round the other way on another processor
        ("gap -0.33", False),
        ("gap 0.31", False),
        ("13 items", False),
        ("gap -0.31 12 items", False),
        ("12 items ... gap", False),
    ],
)
def test_a_wrong_output_is_noticed(shown, agrees):
    assert shows(shown, "gap   -0.314\nse 0.1\n12 items") == agrees


def test_a_wrong_number_in_the_text_is_noticed():
    assert numbers_not_in("gap -0.314 p 0.04", "It is 0.31 lower, or 0.3, with p = .04 and not 0.35.") == ["0.35"]


@by_page([*PAGES, *sorted((ROOT / "benchmarks").rglob("*.md"))])
def test_links_lead_somewhere(page):
    text = re.sub(r"```.*?```|`.*?`", "", page.read_text(encoding="utf-8"), flags=re.DOTALL)
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#\s]*)#?([^)\s]*)[ )]", text):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(encoding="utf-8"), re.MULTILINE)
            assert anchor in map(headlines.anchor, headings), anchor


@by_page(headlines.QUOTING)
def test_headline_figures_are_those_of_the_tables(page):
    assert page.read_text(encoding="utf-8") == headlines.refreshed(page), "Run `python -m benchmarks.headlines`."


def test_a_headline_figure_is_the_range_of_its_cells(tmp_path):
    table = "| Data | Ratio |\n|---|---|\n| 5 items | 1,200 |\n| 6 items | 90 (2) |\n| 7 persons | 3 |\n| 8 items | |\n"
    (tmp_path / "tables.md").write_text(f"## Our fits\n\n{table}\n## Others\n\n{table.replace('90', '1')}")
    page = tmp_path / "page.md"
    page.write_text('[?](tables.md#our-fits "*; * items"), [?](tables.md#our-fits "Ratio; 7*")')
    assert re.findall(r"\[(.*?)\]", headlines.refreshed(page)) == ["90 to 1,200", "3"]
    page.write_text('[3](tables.md#our-fits "Seconds")')
    with pytest.raises(LookupError, match="no such cell"):
        headlines.refreshed(page)


@pytest.mark.parametrize("package", ["rasch", "dif", "raschdif", "raschdif.endorsement", "raschdif.heterogeneity"])
def test_the_api_page_has_every_public_name(package):
    section = (ROOT / "docs" / "api.md").read_text(encoding="utf-8").split(f"\n## {package}\n")[1].split("\n## ")[0]
    assert [name for name in importlib.import_module(package).__all__ if not re.search(rf"`{name}\b", section)] == []


def test_the_tables_folder_is_not_a_package():
    found = importlib.util.find_spec("tables")
    assert found is None or found.origin is not None  # PyTables itself may be installed
