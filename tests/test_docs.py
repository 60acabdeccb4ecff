"""The examples print what their pages say, every link leads somewhere, and the API page is complete."""

import importlib
import importlib.util
import re

import pytest
from manual import has_examples, numbers_not_in, outputs, shows
from surveys import ROOT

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
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#\s]*)#?([^)\s]*)\)", text):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(encoding="utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]


@pytest.mark.parametrize("package", ["rasch", "dif", "raschdif", "raschdif.endorsement", "raschdif.heterogeneity"])
def test_the_api_page_has_every_public_name(package):
    section = (ROOT / "docs" / "api.md").read_text(encoding="utf-8").split(f"\n## {package}\n")[1].split("\n## ")[0]
    assert [name for name in importlib.import_module(package).__all__ if not re.search(rf"`{name}\b", section)] == []


def test_the_tables_folder_is_not_a_package():
    found = importlib.util.find_spec("tables")
    assert found is None or found.origin is not None  # PyTables itself may be installed
