"""The records for a figure, for what one analysis contributes to an appendix, and for the appendix."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from importlib.metadata import version
from itertools import takewhile
from typing import TYPE_CHECKING, Literal, Self

from raschdif.document.table import TableContent, Text, spans

if TYPE_CHECKING:
    from matplotlib.figure import Figure as Canvas

PAGE_WIDTH = 6.5
"""Inches between the margins of every document, and so the widest figure."""
PAGE_HEIGHT = 8.0
"""The tallest figure, in inches, that leaves room on a page for its caption. Split a taller one."""

Topic = Literal[
    "keys",
    "structure",
    "reliability",
    "comparison",
    "models",
    "features",
    "correlations",
    "gaps",
    "effect",
    "validity",
    "moderators",
    "next",
    "sample",
    "terms",
]


@dataclass(frozen=True, eq=False, repr=False)
class FigureContent:
    """What a `Figure` holds, where its fields are explained."""

    name: str
    title: Text
    draw: Callable[["Canvas"], None]
    size: tuple[float, float] = (PAGE_WIDTH, 4.0)
    notes: Sequence[Text] = ()
    number: str = ""
    detail: bool = False
    images: dict[str, bytes] = field(default_factory=dict, init=False)
    """Its files so far, by format. Several documents hold the same image, which is drawn once."""

    def with_notes(self, notes: Sequence[Text]) -> Self:
        """The same plot under other notes, which need not be drawn again."""
        figure = replace(self, notes=notes)
        object.__setattr__(figure, "images", self.images)
        return figure

    @property
    def caption(self) -> Text:
        return f"Figure {self.number}. " + self.title if self.number else self.title


@dataclass(frozen=True)
class Evidence:
    """The cells of its table that a finding rests on. What is left empty is not narrowed down."""

    rows: Sequence[str] = ()
    """Each by any of its labels, as the table shows it."""
    columns: Sequence[str] = ()
    """Each by its heading, by the spanner above it, or as "spanner: heading"."""
    panel: str = ""
    derived: Sequence[float] = ()
    """Numbers of the sentence that the table does not print, such as a difference between two cells."""


@dataclass(frozen=True)
class Finding:
    """One plain sentence, or two, for the first page of an appendix.

    Attributes
    ----------
    subject
        The scale, sample or experiment that it is about.
    topic
        The question that it answers: "keys" (do a test's keys and options work?), "structure" (do the items hold
        together?), "reliability", "comparison" (can the groups be compared, which items matter, and what are the
        gaps?), "models" (what do the DIF models show?), "features" (do the items' features matter?), "correlations"
        and "gaps" (how do several scales, and their gaps, compare?), "effect", "validity" and "moderators" (what did
        an experiment find, can it be trusted, and for whom?), "next" (what should be done?), "sample" (who was left
        out?) or "terms" (what do the page's words mean?). Those on terms have no subject, and close the page.
    text
        The sentence, ending in a full stop.
    table
        The name of the section's table that shows it, if one does.
    by
        For a comparison, the grouping, as readers see it.
    evidence
        The rows and columns of that table which hold the sentence's numbers and names.
    """

    subject: str
    topic: Topic
    text: str
    table: str = ""
    by: str = ""
    evidence: Evidence = field(default=Evidence(), compare=False)


@dataclass(frozen=True, eq=False)
class SectionContent:
    """What a `Section` holds, where its fields are explained."""

    title: str
    tables: Sequence[TableContent] = ()
    figures: Sequence[FigureContent] = ()
    notes: Sequence[str] = ()
    methods: Sequence[Text] = ()
    results: Mapping[str, object] = field(default_factory=dict)
    findings: Sequence[Finding] = ()
    references: Sequence[Text] = ()
    key: str = ""
    opens: bool = False

    def __post_init__(self) -> None:
        names = {"", *(table.name for table in self.tables)}
        for finding in self.findings:
            if finding.table not in names:
                raise ValueError(f"{self.title}: a finding points to {finding.table!r}, which is none of its tables.")

    @property
    def further_notes(self) -> list[str]:
        """For a document, which need not repeat what stands beneath one of the section's tables."""
        said = {note for table in self.tables for note in table.notes if isinstance(note, str)}
        return [note for note in self.notes if note not in said and note.partition(": ")[2] not in said - {""}]


@dataclass(frozen=True, eq=False)
class AppendixContent:
    """What an `Appendix` holds, where its fields are explained."""

    title: str
    sections: Sequence[SectionContent]
    preface: str = ""
    data_note: str = ""

    @property
    def tables(self) -> Sequence[TableContent]:
        return [table for section in self.sections for table in section.tables]

    @property
    def figures(self) -> Sequence[FigureContent]:
        return [figure for section in self.sections for figure in section.figures]

    @property
    def methods(self) -> list[list[Text]]:
        """The sentences of each methods paragraph, which is whole in itself.

        Neighbours that differ only in how they open, as two screens do, are joined.
        """
        paragraphs: list[list[Text]] = []
        for section in filter(lambda section: section.methods, self.sections):
            own, last = list(dict.fromkeys(section.methods)), paragraphs[-1] if paragraphs else []
            alike = (one == other for one, other in zip(own[::-1], last[::-1], strict=False))
            if 2 * (n_shared := len(list(takewhile(bool, alike)))) > len(own):
                last[-n_shared:] = own
            else:
                paragraphs.append(own)
        return paragraphs

    @property
    def software(self) -> str:
        """The sentence that closes the methods."""
        return f"The analyses were made with raschdif, version {version('raschdif')}."

    @property
    def references(self) -> list[Text]:
        """What its methods cite and its sections list, each once, in alphabetical order."""
        sentences = [sentence for section in self.sections for sentence in section.methods]
        entries: list[Text] = [entry for sentence in sentences for span in spans(sentence) for entry in span.cites]
        entries += [entry for section in self.sections for entry in section.references]
        cited = {str(entry): entry for entry in entries}
        return [cited[text] for text in sorted(cited, key=str.casefold)]
