"""An appendix as the one sequence of blocks that every format sets: findings, main text, references and detail."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import TypeAlias, TypeVar

from raschdif.document.section import AppendixContent, FigureContent, Finding, SectionContent, Topic
from raschdif.document.table import TableContent, Text, joined, spans

_LEADS: dict[Topic, str] = {
    "keys": "Do the keys and options work?",
    "structure": "Does it hold together?",
    "reliability": "How reliable is it?",
    "comparison": "Can the groups be compared?",
    "models": "What do the models show?",
    "features": "Do the items' features matter?",
    "correlations": "How are they related?",
    "gaps": "Do their gaps differ?",
    "effect": "",
    "validity": "Can it be trusted?",
    "moderators": "Does it differ between persons?",
    "next": "What to do next.",
    "sample": "Who was left out?",
    "terms": "How to read this page.",
}
_DETAIL = "Further detail"
_MOST_MAIN_NOTES = 6
_SHORTEST_SAID_ONCE = 80
"""A footnote with fewer characters is quicker to read again than to look up."""

_Exhibit = TypeVar("_Exhibit", TableContent, FigureContent)


@dataclass(frozen=True)
class Heading:
    text: str
    level: int = 1
    new_page: bool = False


@dataclass(frozen=True)
class Paragraph:
    text: Text


@dataclass(frozen=True)
class Bullets:
    items: Sequence[Text]


@dataclass(frozen=True)
class Citations:
    items: Sequence[Text]


@dataclass(frozen=True, eq=False)
class Answer:
    """A paragraph of findings, after a lead in bold."""

    lead: str
    sentences: Sequence[tuple[str, TableContent | None]]
    """Each with the table that it points to."""

    @property
    def text(self) -> str:
        return " ".join(
            f"{sentence.removesuffix('.')} (Table {table.number})." if table else sentence
            for sentence, table in self.sentences
        )


Block: TypeAlias = Heading | Paragraph | Bullets | Citations | Answer | TableContent | FigureContent


@dataclass(frozen=True, eq=False)
class Outline:
    """What follows the title. The tables and figures of `main` and `detail` lack the footnotes given before them."""

    opening: Sequence[Block]
    main: Sequence[Block]
    detail: Sequence[Block]

    @property
    def blocks(self) -> list[Block]:
        return [*self.opening, *self.main, *self.detail]


def outline(appendix: AppendixContent) -> Outline:
    """The appendix must be numbered."""
    findings = first_page(appendix)
    introduction = [Paragraph(text) for text in (appendix.preface, appendix.data_note) if text]
    notes = _SaidOnce(appendix)
    main = list(_methods(appendix))
    for section in appendix.sections:
        main += [] if section.opens else _main_text(section, notes)
    if references := appendix.references:
        main += [Heading("References"), Citations(references)]
    if findings and main and isinstance(main[0], Heading):
        main[0] = replace(main[0], new_page=True)
    detail: list[Block] = []
    for section in appendix.sections:
        blocks = _exhibits(section, notes, detail=True)
        if _notes_are_detail(section):
            blocks.append(Bullets(section.further_notes))
        if blocks:
            detail += [Heading(section.title, 2), *blocks]
    if detail:
        detail.insert(0, Heading(_DETAIL, new_page=True))
    return Outline([*introduction, *findings], main, detail)


def first_page(appendix: AppendixContent) -> list[Block]:
    """Any opening tables, and the findings of all the sections: for each subject, a paragraph on each topic."""
    subjects: dict[str, dict[tuple[Topic, str], list[tuple[str, TableContent | None]]]] = {}
    for finding, table in sourced_findings(appendix):
        sentences = subjects.setdefault(finding.subject, {}).setdefault((finding.topic, finding.by), [])
        if sentences and table is sentences[-1][1]:  # neighbours share one pointer
            sentences[-1] = f"{sentences[-1][0]} {finding.text}", table
        else:
            sentences.append((finding.text, table))
    blocks: list[Block] = [Heading("Findings")] if subjects else []
    for section in filter(lambda section: section.opens, appendix.sections):
        blocks += _exhibits(section, _SaidOnce(appendix), detail=False)
    for subject, paragraphs in subjects.items():
        if subject:
            blocks.append(Heading(subject, 2))
        for (topic, by), sentences in paragraphs.items():
            blocks.append(Answer(f"Can it be compared by {by}?" if by else _LEADS[topic], sentences))
    return blocks


def sourced_findings(appendix: AppendixContent) -> list[tuple[Finding, TableContent | None]]:
    """Each finding once, with its table, in the order of the first page. A study that states models opens with them."""
    found: dict[Finding, tuple[Finding, TableContent | None]] = {}
    for section in appendix.sections:
        tables = {table.name: table for table in section.tables}
        for finding in section.findings:
            found.setdefault(replace(finding, table=""), (finding, tables.get(finding.table)))
    subjects, topics = list(dict.fromkeys(finding.subject for finding in found)), list(_LEADS)
    modelled = {finding.subject for finding in found if finding.topic == "models"}

    def place(finding: Finding) -> tuple[int, ...]:
        closes = finding.topic == "terms", finding.topic == "sample"
        return *closes, finding.subject not in modelled, subjects.index(finding.subject), topics.index(finding.topic)

    return sorted(found.values(), key=lambda pair: place(pair[0]))


def _methods(appendix: AppendixContent) -> Iterator[Block]:
    if appendix.methods:
        yield Heading("Methods")
        yield from (Paragraph(joined(sentences)) for sentences in appendix.methods)
        yield Paragraph(appendix.software)


def _main_text(section: SectionContent, notes: "_SaidOnce") -> list[Block]:
    blocks = _exhibits(section, notes, detail=False)
    if blocks and _notes_are_detail(section):
        blocks.append(Paragraph(f"“{_DETAIL}” has {len(section.further_notes)} notes on these results."))
    elif section.further_notes and not _notes_are_detail(section):
        blocks += [Heading("Notes", 2), Bullets(section.further_notes)]
    return [Heading(section.title), *blocks] if blocks else []


def _notes_are_detail(section: SectionContent) -> bool:
    """They follow the main text if they are many, or if all that they are about does."""
    n_notes, exhibits = len(section.further_notes), _all_exhibits(section)
    return n_notes > _MOST_MAIN_NOTES or (n_notes > 0 and bool(exhibits) and all(one.detail for one in exhibits))


def _all_exhibits(section: SectionContent) -> list[TableContent | FigureContent]:
    return [*section.tables, *section.figures]


def _exhibits(section: SectionContent, notes: "_SaidOnce", *, detail: bool) -> list[Block]:
    tables = [notes.shortened(table) for table in section.tables if table.detail == detail]
    return [*tables, *(notes.shortened(figure) for figure in section.figures if figure.detail == detail)]


class _SaidOnce:
    """Numbers the long footnotes that recur, gives each where it is first needed, and points to it afterwards."""

    def __init__(self, appendix: AppendixContent) -> None:
        self._data_note = appendix.data_note
        exhibits = [exhibit for section in appendix.sections for exhibit in _all_exhibits(section)]
        self._uses: dict[Text, tuple[int, ...]] = {}
        for position, exhibit in enumerate(exhibits):
            for note in self._notes_of(exhibit):
                if not _explains_a_mark(note):
                    self._uses[note] = (*self._uses.get(note, ()), position)
        self._pointers: dict[tuple[int, ...], str] = {}

    def _notes_of(self, exhibit: TableContent | FigureContent) -> list[Text]:
        return [note for note in dict.fromkeys(exhibit.notes) if note and note != self._data_note]

    def shortened(self, exhibit: _Exhibit) -> _Exhibit:
        notes = self._notes_of(exhibit)
        together: dict[tuple[int, ...], list[Text]] = {}  # notes that always come together share one number
        for note in notes:
            if not _explains_a_mark(note):
                together.setdefault(self._uses[note], []).append(note)
        shared = {
            uses: text
            for uses, group in together.items()
            if len(str(text := joined(group))) >= _SHORTEST_SAID_ONCE and len(uses) > 1
        }
        general = [note for note in notes if not _explains_a_mark(note) and self._uses[note] not in shared]
        if earlier := [self._pointers[uses] for uses in shared if uses in self._pointers]:
            general.append(f"See {'; '.join(earlier)}.")
        kept: list[Text] = [joined(general)] if general else []
        for uses, text in shared.items():
            if uses not in self._pointers:
                name, kind = (
                    f"Note {len(self._pointers) + 1}",
                    "Table" if isinstance(exhibit, TableContent) else "Figure",
                )
                self._pointers[uses] = f"{name} under {kind} {exhibit.number}"
                kept.append(f"{name}. " + text)
        kept += filter(_explains_a_mark, notes)
        return exhibit.with_notes(kept) if isinstance(exhibit, FigureContent) else replace(exhibit, notes=kept)


def _explains_a_mark(note: Text) -> bool:
    """A note on a letter or a sign in the table stays beneath it, on a line of its own."""
    return spans(note)[0].style == "sup" or str(note).startswith(("*", "†", "‡"))
