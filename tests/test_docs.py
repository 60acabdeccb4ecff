"""Every example in the README and the manual runs, every link leads somewhere, and the API page is complete."""

import importlib
import importlib.util
import re
import shutil
import tomllib

import pytest
from surveys import ROOT, survey_path

import raschdif

PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").rglob("*.md"))]
DATA_FILE = re.compile(r"""["']([\w-]+\.(?:csv|dta|sav))["']""")
NOT_SHIPPED = {"gss2018.dta", "family_carers.sav", "cces2016.csv", "food_insecurity.csv", "timss_austria.csv"}
NOT_SHIPPED |= {"pakistan.csv", "welfare.csv", "turnout.csv"}


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(encoding="utf-8"), re.DOTALL | re.MULTILINE)


def by_page(pages):
    return pytest.mark.parametrize("page", pages, ids=lambda page: str(page.relative_to(ROOT)))


def stock(folder, code):
    """A reader's folder: the project's examples, and the surveys that the code names."""
    for name in ("tables", "examples"):
        shutil.copytree(ROOT / name, folder / name)
    for name in {"math_exam.csv", "verbal_aggression.csv"} | (NOT_SHIPPED & set(DATA_FILE.findall(code))):
        shutil.copy(survey_path(name), folder)


@by_page([page for page in PAGES if blocks(page, "python")])
def test_python_examples_run(page, tmp_path, monkeypatch):
    code = "\n".join(blocks(page, "python"))
    if re.search("endorsement|heterogeneity", code):
        pytest.importorskip("numba")
    stock(tmp_path, code)
    monkeypatch.chdir(tmp_path)
    exec(compile(code, page.name, "exec"), {"__name__": "example"})


@by_page([page for page in PAGES if blocks(page, "toml")])
def test_study_files_run(page, tmp_path):
    """A block that names a file in the reader's folder is a whole study. Any other must at least be TOML."""
    stock(tmp_path, "\n".join(blocks(page, "toml")))
    for number, block in enumerate(blocks(page, "toml")):
        study = tomllib.loads(block)
        if (tmp_path / study.get("data", {}).get("file", "")).is_file():
            (path := tmp_path / f"study{number}.toml").write_text(block, encoding="utf-8")
            assert (raschdif.run(path).folder / "results.json").is_file()


@by_page(PAGES)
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
