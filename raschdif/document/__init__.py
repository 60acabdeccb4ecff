"""Tables, figures and appendices, and their formats. Nothing here knows any statistics.

The records in `table` and `section` import no format. The classes here add saving and display to them.
"""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, TypeVar

from raschdif.document import formats
from raschdif.document.formats import html, images, text
from raschdif.document.section import (
    PAGE_HEIGHT,
    PAGE_WIDTH,
    AppendixContent,
    Evidence,
    FigureContent,
    Finding,
    SectionContent,
)
from raschdif.document.table import (
    STARS_NOTE,
    Cell,
    Column,
    Marked,
    Panel,
    Rich,
    Row,
    Span,
    TableContent,
    Text,
    italic,
    joined,
    number_in,
    spans,
    starred,
    sub,
    sup,
)
from raschdif.terminal import for_stdout

if TYPE_CHECKING:
    from matplotlib.figure import Figure as Canvas

__all__ = [
    "PAGE_HEIGHT",
    "PAGE_WIDTH",
    "STARS_NOTE",
    "Appendix",
    "Cell",
    "Column",
    "Evidence",
    "Exhibit",
    "Figure",
    "Finding",
    "Marked",
    "Panel",
    "Rich",
    "Row",
    "Section",
    "Span",
    "Table",
    "Text",
    "italic",
    "joined",
    "number_in",
    "spans",
    "starred",
    "sub",
    "sup",
]


class Table(TableContent):
    """A table as a journal prints it. The first column labels the rows.

    Attributes
    ----------
    name
        Names its files, such as "model-comparison".
    title
        The caption, without the number.
    columns
        Each column's heading, and how its numbers print.
    rows
        Lists of cells, and the headings of any panels between them.
    notes
        The sentences beneath it.
    number
        Such as "B-1a". An appendix numbers the tables that have none.
    detail
        Whether an appendix puts it after the main text, and folds it away in a browser.
    """

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the table in the format that the path ends in: .txt, .md, .tex, .html, .docx, .xlsx or .csv."""
        formats.save(self, path)

    def __repr__(self) -> str:
        return for_stdout(text.lay_out(self))

    def _repr_html_(self) -> str:
        return html.for_notebook(self)


class Figure(FigureContent):
    """A plot that is drawn only when it is shown or saved.

    Attributes
    ----------
    name
        Names its files, such as "item-curves".
    title
        The caption. It is set by the document, so `draw` leaves it out.
    draw
        Fills an empty matplotlib figure. The shared style is in force while it runs.
    size
        Its width and height, in inches.
    notes
        The sentences beneath it.
    number
        An appendix numbers the figures that have none.
    detail
        Whether an appendix puts it after the main text, and folds it away in a browser.
    images
        The files that have been made of it so far, by format.
    """

    def to_matplotlib(self) -> "Canvas":
        """The plot as a matplotlib figure, to change before saving it."""
        return images.drawn(self)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the plot in the format that the path ends in: .pdf, .svg or .png."""
        formats.save(self, path)

    def __repr__(self) -> str:
        return for_stdout(f"<Figure {self.name!r}: {self.title}>")

    def _repr_html_(self) -> str:
        return html.for_notebook(self)


Exhibit = TypeVar("Exhibit", Table, Figure)


@dataclass(frozen=True, eq=False)
class Section(SectionContent):
    """What one analysis contributes to an appendix.

    Attributes
    ----------
    title
        Its heading.
    tables, figures
        In the order in which they are shown.
    notes
        Sentences on whatever was set aside or could not be estimated.
    methods
        Sentences for the methods paragraph.
    results
        Its part of results.json: numbers, strings, DataFrames, Series and test results, in lists and mappings.
    findings
        Its sentences for the first page.
    references
        Entries for the reference list, besides those that its methods cite.
    key
        What results.json files it under, whatever its heading. Without one, that is the title.
    opens
        Whether its tables stand on the first page, above the findings.
    """

    tables: Sequence[Table] = ()
    figures: Sequence[Figure] = ()


@dataclass(frozen=True, eq=False)
class Appendix(AppendixContent):
    """Sections in one document, which opens with their findings.

    Attributes
    ----------
    title
        The document's title.
    sections
        What each analysis contributes.
    preface
        A paragraph beneath the title, such as a description of the data.
    data_note
        A further one, such as the data's source. The document gives it once, and not beneath the tables that have it.
    """

    sections: Sequence[Section]

    @property
    def tables(self) -> list[Table]:
        """The tables of all its sections."""
        return [table for section in self.sections for table in section.tables]

    @property
    def figures(self) -> list[Figure]:
        """The figures of all its sections."""
        return [figure for section in self.sections for figure in section.figures]

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the document in the format that the path ends in: .txt, .md, .tex, .html, .docx or .xlsx."""
        formats.save(self, path)
