"""Tables, figures and appendices as files: one renderer for each format, imported when it is first used."""

import os
from collections.abc import Collection, Iterable, Iterator
from dataclasses import replace
from importlib import import_module
from pathlib import Path

from rasch.common.errors import DataError, listing, require_option
from raschdif.document.formats import images
from raschdif.document.naming import numbered
from raschdif.document.section import AppendixContent, FigureContent
from raschdif.document.table import TableContent

TABLE_FORMATS = {
    "text": ".txt",
    "markdown": ".md",
    "latex": ".tex",
    "html": ".html",
    "word": ".docx",
    "excel": ".xlsx",
    "csv": ".csv",
}
"""Each is a module here, whose functions `table` and, except for CSV, `document` give the bytes of a file."""
FIGURE_FORMATS = ("pdf", "svg", "png")
_LINKED, _EMBEDDED = {"latex": "pdf", "markdown": "png"}, {"word": "png", "html": "svg"}


def files(
    appendix: AppendixContent,
    formats: Iterable[str],
    figure_formats: Iterable[str] = (),
    table_formats: Iterable[str] | None = None,
) -> Iterator[tuple[str, bytes]]:
    """Every file of an appendix, as a path within the output folder and its content.

    Each format but CSV has one document. Each table has a file in `table_formats`, by default in all the formats.
    Without figure formats the documents hold no figures and nothing is drawn.
    """
    formats, figure_formats = list(dict.fromkeys(formats)), list(dict.fromkeys(figure_formats))
    single = formats if table_formats is None else [*table_formats, *{"csv"}.intersection(formats)]
    for name in (*formats, *single):
        require_option("A table format", name, list(TABLE_FORMATS))
    for name in figure_formats:
        require_option("A figure format", name, FIGURE_FORMATS)
    if not figure_formats:
        appendix = replace(appendix, sections=[replace(section, figures=()) for section in appendix.sections])
    appendix = numbered(appendix)
    yield from _figure_files(appendix, formats, figure_formats)
    for name in dict.fromkeys([*formats, *single]):
        renderer = import_module(f"{__name__}.{name}")
        for table in appendix.tables if name in single else ():
            yield f"{name}/{table.name}{TABLE_FORMATS[name]}", renderer.table(table)
        if name in formats and name != "csv":
            yield f"{'report' if name == 'html' else 'appendix'}{TABLE_FORMATS[name]}", renderer.document(appendix)


def image_kinds(formats: Collection[str], asked: Iterable[str]) -> list[str]:
    """Those that were asked for, and those that the documents link to or hold."""
    return list(dict.fromkeys([*asked, *(kind for name, kind in (_LINKED | _EMBEDDED).items() if name in formats)]))


def _figure_files(appendix: AppendixContent, formats: list[str], asked: list[str]) -> Iterator[tuple[str, bytes]]:
    for figure in appendix.figures:
        images.prepare(figure, image_kinds(formats, asked))
        for kind in image_kinds(_LINKED.keys() & formats, asked):
            yield images.path(figure, kind), images.image(figure, kind)


def save(exhibit: TableContent | FigureContent | AppendixContent, path: str | os.PathLike[str]) -> None:
    """Write one file, in the format that its path ends in. A LaTeX or Markdown appendix gets figures/ beside it."""
    path = Path(path)
    if isinstance(exhibit, FigureContent):
        formats = {f".{name}": name for name in FIGURE_FORMATS}
    else:
        formats = {
            end: name for name, end in TABLE_FORMATS.items() if isinstance(exhibit, TableContent) or name != "csv"
        }
    name = formats.get(path.suffix.lower())
    if name is None:
        raise DataError(f"The format of {path.name!r} is not known. End the name in one of: {listing(formats)}.")
    if isinstance(exhibit, FigureContent):
        contents = {path.name: images.image(exhibit, name)}
    elif isinstance(exhibit, TableContent):
        contents = {path.name: import_module(f"{__name__}.{name}").table(exhibit)}
    else:
        appendix = numbered(exhibit)
        contents = dict(_figure_files(appendix, [name], []))
        contents[path.name] = import_module(f"{__name__}.{name}").document(appendix)
    for relative, content in contents.items():
        (path.parent / relative).parent.mkdir(parents=True, exist_ok=True)
        (path.parent / relative).write_bytes(content)
