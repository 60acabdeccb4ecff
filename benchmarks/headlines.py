"""The figures that the manual quotes from the benchmarks' tables, kept equal to them.

A quoted figure is a link to a section of the tables, and its title names the cells: `[6 to 63](README.md#fits "Ratio")`
is the range of that column, and `"Ratio; TIMSS*"` its range in the rows with such a cell. A `*` stands for any text.
"""

import re
from collections.abc import Iterator
from fnmatch import fnmatchcase
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
QUOTING = [ROOT / "README.md", ROOT / "docs" / "speed.md", ROOT / "docs" / "validation.md"]

_FIGURE = re.compile(r'\[[^\]]*\](?P<link>\((?P<path>[^)#]+)#(?P<section>\S+) "(?P<cells>[^"]+)"\))')
_NUMBER = re.compile(r"[-+]?\d[\d,]*(\.\d+)?(e-\d+)?%?")


def anchor(heading: str) -> str:
    return re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-")


def _cells(page: Path, section: str, column: str, row: str = "*") -> Iterator[str]:
    """The first column labels the rows, and holds no figure."""
    parts = re.findall(r"^## (.*)\n((?:(?!## ).*\n)*)", page.read_text(encoding="utf-8"), re.MULTILINE)
    text = "".join(body for heading, body in parts if anchor(heading) == section)
    for table in re.findall(r"(?:^\|.*\n)+", text, re.MULTILINE):
        headers, _, *rows = ([cell.strip() for cell in line.split("|")[1:-1]] for line in table.splitlines())
        for cells in rows:
            if any(fnmatchcase(cell, row) for cell in cells):
                yield from (cells[at] for at in range(1, len(headers)) if fnmatchcase(headers[at], column))


def refreshed(page: Path) -> str:
    """The page's text, with each quoted figure as its table has it now."""

    def quote(figure: re.Match[str]) -> str:
        cells = _cells(page.parent / figure["path"], figure["section"], *figure["cells"].split("; "))
        numbers = [number[0] for cell in cells if (number := _NUMBER.match(cell))]
        if not numbers:
            raise LookupError(f"{page.name} quotes {figure['link']}, and no such cell holds a number.")
        numbers.sort(key=lambda number: float(number.replace(",", "").rstrip("%")))
        return f"[{' to '.join(dict.fromkeys([numbers[0], numbers[-1]]))}]{figure['link']}"

    return _FIGURE.sub(quote, page.read_text(encoding="utf-8"))


def refresh() -> None:
    for page in QUOTING:
        page.write_text(refreshed(page), encoding="utf-8")


if __name__ == "__main__":
    refresh()
