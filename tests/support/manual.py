"""Runs a page's examples as its reader would, so that the results which the page states can be checked.

A page states a result by showing it after the example, in a block marked `output` or as a quotation. Three dots stand
for anything left out. The paragraph after the result may discuss it, and may use no decimal number that it lacks.

Python blocks always run, and share their variables. A console block runs if a result follows it. A TOML block whose
first line is a comment such as `# survey.toml` is saved under that name, and any other runs if it is a whole study.
"""

import contextlib
import io
import re
import shlex
import shutil
import tomllib
from dataclasses import dataclass
from pathlib import Path

import pytest
from surveys import ROOT, survey_path

import raschdif
from raschdif.cli import app

BLOCK = re.compile(r"^```(?P<kind>\w+)\n(?P<text>(?s:.*?))^```\n|(?P<quotation>(?:^>.*\n)+)", re.MULTILINE)
NEXT_PARAGRAPH = re.compile(r"\n*((?:[^#`\n].*\n|`[^`].*\n)*)")
DECIMAL = r"\d*\.\d+"
WORD = re.compile(rf"-?{DECIMAL}|-?\w+")
SURVEYS = ["math_exam.csv", "verbal_aggression.csv", "gss2018.dta"]


@dataclass(frozen=True)
class Block:
    kind: str
    text: str
    comment: str  # the paragraph that follows


def blocks(page):
    text = page.read_text(encoding="utf-8")
    found = []
    for block in BLOCK.finditer(text):
        comment = NEXT_PARAGRAPH.match(text, block.end())[1]
        found.append(Block(block["kind"] or "output", block["text"] or block["quotation"], comment))
    return found


def has_examples(page):
    return any(block.kind in ("python", "toml", "output") for block in blocks(page))


def outputs(page):
    """Run the examples in the current folder. Gives each stated result, with what the example before it printed."""
    found = blocks(page)
    _stock("\n".join(block.text for block in found))
    variables = {"__name__": "example"}
    printed = io.StringIO()
    for block, following in zip(found, [*found[1:], None], strict=True):
        if block.kind == "output":
            yield block, printed.getvalue()
            continue
        with contextlib.redirect_stdout(printed := io.StringIO()):
            if block.kind == "python":
                exec(compile(block.text, page.name, "exec"), variables)
            elif block.kind == "toml":
                _save_or_run(block.text)
            elif block.kind == "console" and following and following.kind == "output":
                for command in re.findall(r"^\$ raschdif (.*)", block.text, re.MULTILINE):
                    app(shlex.split(command, comments=True))


def _stock(code):
    """A reader's folder: a clone's examples, and the surveys that the code names."""
    if re.search(r"import (endorsement|heterogeneity)", code):
        pytest.importorskip("numba")
    for name in ("tables", "examples", "tests/data/psychotools", "tests/data/cases/experiments"):
        shutil.copytree(ROOT / name, name, ignore=shutil.ignore_patterns("*-results"))
    for name in SURVEYS:
        if name in code:
            shutil.copy(survey_path(name), name)


def _save_or_run(text):
    study = tomllib.loads(text)
    if named := re.match(r"# (\S+\.toml)\n", text):
        Path(named[1]).write_text(text, encoding="utf-8")
    elif Path(study.get("data", {}).get("file", "")).is_file():
        without_documents = "" if "output" in study else "[output]\nformats = []\nfigures = []\n"  # they are slow
        Path("study.toml").write_text(text + without_documents, encoding="utf-8")
        assert (raschdif.run("study.toml").folder / "results.json").is_file()


def shows(shown, printed):
    """Whether the shown passages were printed, in that order. Layout and punctuation do not count."""
    rest = _words(printed)
    for passage in map(_words, shown.split("...")):
        starts = range(len(rest) - len(passage) + 1)
        start = next((at for at in starts if all(map(_agrees, passage, rest[at : at + len(passage)]))), None)
        if start is None:
            return False
        rest = rest[start + len(passage) :]
    return True


def numbers_not_in(shown, comment):
    """The comment's decimal numbers that are no number of the result, rounded. A sign may be put in words."""
    values = [float(number) for number in re.findall(DECIMAL, shown)]
    return [
        number
        for number in re.findall(DECIMAL, comment)
        if not any(abs(float(number) - value) <= 0.501 * _last_digit(number) for value in values)
    ]


def _words(text):
    return WORD.findall(re.sub(r"-{2,}", " ", text).replace("−", "-"))


def _agrees(shown, printed):
    """Decimal numbers may differ by one in the last digit shown, since processors round differently."""
    if "." in shown and "." in printed:
        return abs(float(shown) - float(printed)) <= 1.001 * _last_digit(shown)
    return shown == printed


def _last_digit(number):
    return 10.0 ** -len(number.split(".")[1])
