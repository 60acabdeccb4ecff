"""Word: real tables with a journal's rules, headings that repeat on each page, and notes."""

import io
import zipfile
from collections.abc import Sequence
from functools import cache
from xml.sax.saxutils import escape

import docx
from docx.document import Document
from docx.enum.style import WD_STYLE_TYPE
from docx.enum.text import WD_ALIGN_PARAGRAPH
from docx.oxml.ns import nsdecls, qn
from docx.oxml.parser import parse_xml
from docx.shared import Inches, Pt, RGBColor

from raschdif.document.formats import images
from raschdif.document.formats.printing import Entry, Printed, Slot, fitted, is_long, plain, printable, printed
from raschdif.document.outline import (
    Answer,
    Block,
    Bullets,
    Citations,
    Heading,
    Paragraph,
    outline,
)
from raschdif.document.section import PAGE_WIDTH, AppendixContent, FigureContent
from raschdif.document.table import Panel, Rich, Span, TableContent, Text, spans, sup

_TALLEST = 7.5
"""Inches for a figure, which leave room for its caption and notes."""
_RUN_STYLES = {
    "plain": "",
    "italic": "<w:i/>",
    "sub": '<w:vertAlign w:val="subscript"/>',
    "sup": '<w:vertAlign w:val="superscript"/>',
}
_STYLES = {
    # name: points, bold, space before, space after
    "Normal": (11, False, 0, 8),
    "Title": (18, True, 0, 12),
    "Heading 1": (14, True, 20, 6),
    "Heading 2": (12, True, 14, 4),
    "Finding": (10, False, 0, 4),
    "List Bullet": (10, False, 0, 2),
    "Citation": (10, False, 0, 3),
    "Caption": (10, True, 16, 4),
    "Table Text": (10, False, 1, 1),
    "Table Small": (8, False, 1, 1),
    "Table Note": (9, False, 3, 0),
}
_CONTENT_TYPES = (
    '<?xml version="1.0" encoding="UTF-8" standalone="yes"?>\n'
    '<Types xmlns="http://schemas.openxmlformats.org/package/2006/content-types">'
    '<Default Extension="rels" ContentType="application/vnd.openxmlformats-package.relationships+xml"/>'
    '<Default Extension="xml" ContentType="application/xml"/>{}</Types>'
)


def table(table: TableContent) -> bytes:
    word = _blank(table.caption)
    _add_table(word, table)
    return _saved(word)


def document(appendix: AppendixContent) -> bytes:
    word = _blank(appendix.title)
    _add(word, appendix.title, "Title")
    for block in outline(appendix).blocks:
        _add_block(word, block)
    return _saved(word)


def _add_block(word: Document, block: Block) -> None:
    match block:
        case Heading(title, level, new_page):
            _append(
                word, _paragraph(title, f"Heading{level}", keep=True, layout="<w:pageBreakBefore/>" if new_page else "")
            )
        case Paragraph(text):
            _add(word, text, "Normal")
        case Answer():
            lead = _runs(f"{block.lead} ", "<w:b/>") if block.lead else ""
            text = _runs(block.text.replace("(Table ", "(Table\xa0"))
            _append(word, f'<w:p><w:pPr><w:pStyle w:val="Finding"/></w:pPr>{lead}{text}</w:p>')
        case Bullets(items):
            for item in items:
                _add(word, item, "ListBullet")
        case Citations(items):
            for item in items:
                _append(word, _paragraph(item, "Citation", keep=False, layout='<w:ind w:left="400" w:hanging="400"/>'))
        case TableContent():
            _add_table(word, block)
        case FigureContent():
            _add_figure(word, block)


def _blank(title: Text) -> Document:
    word = docx.Document(io.BytesIO(_template()))
    word.core_properties.title = plain(title)[:255]
    return word


@cache
def _template() -> bytes:
    """python-docx's own, in our styles. Its many others would take most of the time that a table's file needs."""
    word = docx.Document()
    word.core_properties.author = word.core_properties.comments = ""
    page = word.sections[0]
    page.left_margin = page.right_margin = page.top_margin = page.bottom_margin = Inches(1)
    footer = page.footer.paragraphs[0]
    footer.alignment = WD_ALIGN_PARAGRAPH.CENTER
    footer._p.append(parse_xml(f'<w:fldSimple {nsdecls("w")} w:instr="PAGE">{_runs("1")}</w:fldSimple>'))
    for name, (points, bold, before, after) in _STYLES.items():
        style = word.styles[name] if name in word.styles else word.styles.add_style(name, WD_STYLE_TYPE.PARAGRAPH)
        for themed in style.element.xpath(".//w:rFonts | .//w:pBdr"):  # the template's fonts would win otherwise
            themed.getparent().remove(themed)
        style.font.name, style.font.size, style.font.bold = "Times New Roman", Pt(points), bold
        style.font.color.rgb = RGBColor(0, 0, 0)
        style.paragraph_format.space_before, style.paragraph_format.space_after = Pt(before), Pt(after)
        style.paragraph_format.line_spacing = 1.1 if name == "Normal" else 1
    for style in list(word.styles):
        if style.type == WD_STYLE_TYPE.TABLE and style.name != "Normal Table":
            style.delete()
    for part in (word.part, word.part.package):
        for key, relation in list(part.rels.items()):
            if relation.reltype.endswith(("/stylesWithEffects", "/thumbnail")):
                del part.rels[key]
    return _saved(word)


def _saved(word: Document) -> bytes:
    """python-docx would date each part, so that no two files were alike, and would compress the images again."""
    package = word.part.package
    types = "".join(f'<Override PartName="{p.partname}" ContentType="{p.content_type}"/>' for p in package.parts)
    entries = {"[Content_Types].xml": _CONTENT_TYPES.format(types).encode(), "_rels/.rels": package.rels.xml}
    for part in package.parts:
        entries[part.partname.membername] = part.blob
        if part.rels:
            entries[part.partname.rels_uri.membername] = part.rels.xml
    with zipfile.ZipFile(content := io.BytesIO(), "w") as archive:
        for name, entry in entries.items():
            method = zipfile.ZIP_STORED if name.endswith(".png") else zipfile.ZIP_DEFLATED
            archive.writestr(zipfile.ZipInfo(name), entry, method, compresslevel=1)
    return content.getvalue()


def _append(word: Document, xml: str) -> None:
    """python-docx builds a table cell by cell, in time that grows with the square of its size; this does not."""
    for element in list(parse_xml(f"<w:body {nsdecls('w')}>{xml}</w:body>")):
        word.element.body.find(qn("w:sectPr")).addprevious(element)


def _add(word: Document, text: Text, style: str, *, keep: bool = False) -> None:
    _append(word, _paragraph(text, style, keep=keep))


def _add_notes(word: Document, notes: Sequence[Text]) -> None:
    for position, note in enumerate(notes, 1):
        _add(word, note, "TableNote", keep=position < len(notes))


def _add_figure(word: Document, figure: FigureContent) -> None:
    """The caption goes beneath. Above, LibreOffice can leave it on the page before."""
    paragraph = word.add_paragraph()
    layout = paragraph.paragraph_format
    layout.keep_with_next, layout.space_before, layout.space_after, layout.line_spacing = True, Pt(16), Pt(0), 1
    image, (width, height) = io.BytesIO(images.image(figure, "png")), figure.size
    picture = paragraph.add_run().add_picture(
        image, width=Inches(width * min(1, PAGE_WIDTH / width, _TALLEST / height))
    )
    picture._inline.attrib.update({"distL": "0", "distR": "0"})  # LibreOffice would leave a gap on each side
    picture._inline.docPr.set("descr", plain(figure.title))
    _append(word, _paragraph(figure.caption, "Caption", keep=bool(figure.notes), layout='<w:spacing w:before="80"/>'))
    _add_notes(word, figure.notes)


def _add_table(word: Document, table: TableContent) -> None:
    """A table that is too wide is set in smaller type, if that spares it a further part."""
    whole, notes = printed(table), table.footnotes
    options = [(size, fitted(whole, size.room)) for size in map(_TableType, ("Table Text", "Table Small"))]
    size, parts = min(options, key=lambda option: len(option[1]))
    for part in parts:
        _add(word, table.caption if part is parts[0] else table.caption + " (continued)", "Caption", keep=True)
        _append(word, size.grid(part, together=not is_long(part, notes), has_notes=bool(notes) and part is parts[-1]))
    _add_notes(word, notes or [""])  # a document cannot end in a table


def _runs(text: Text, weight: str = "") -> str:
    run = '<w:r><w:rPr>{}</w:rPr><w:t xml:space="preserve">{}</w:t></w:r>'
    return "".join(run.format(weight + _RUN_STYLES[s.style], escape(printable(s.text))) for s in spans(text) if s.text)


def _paragraph(text: Text, style: str, *, keep: bool, layout: str = "") -> str:
    return f'<w:p><w:pPr><w:pStyle w:val="{style}"/>{"<w:keepNext/>" * keep}{layout}</w:pPr>{_runs(text)}</w:p>'


def _rule(edge: str, eighths: int) -> str:
    return f'<w:{edge} w:val="single" w:sz="{eighths}" w:space="0" w:color="000000"/>'


def _row(cells: Sequence[str], *, heading: bool = False) -> str:
    return f"<w:tr><w:trPr><w:cantSplit/>{'<w:tblHeader/>' * heading}</w:trPr>{''.join(cells)}</w:tr>"


class _TableType:
    """Lays out tables in one of the styles."""

    def __init__(self, style: str) -> None:
        # A digit or a star is half as wide as the type's size. Word's unit is a twentieth of a point.
        self._style, self._digit = style.replace(" ", ""), 10 * _STYLES[style][0]
        self.room = round(PAGE_WIDTH * 1440 / self._digit) - 2

    def _cell(self, text: Text, widths: Sequence[int], layout: str, *, keep: bool = True, frame: str = "") -> str:
        span = f'<w:gridSpan w:val="{len(widths)}"/>' * (len(widths) > 1)
        paragraph = _paragraph(text, self._style, keep=keep, layout=layout)
        return f'<w:tc><w:tcPr><w:tcW w:w="{sum(widths)}" w:type="dxa"/>{span}{frame}</w:tcPr>{paragraph}</w:tc>'

    def grid(self, part: Printed, *, together: bool, has_notes: bool) -> str:
        total = sum(slot.width + 2 for slot in part.slots)
        widths = [int((slot.width + 2) / total * PAGE_WIDTH * 1440) for slot in part.slots]
        margins = "".join(f'<w:{edge} w:w="{self._digit * 3 // 4}" w:type="dxa"/>' for edge in ("left", "right"))
        properties = (
            f'<w:tblW w:w="{sum(widths)}" w:type="dxa"/><w:jc w:val="center"/>'
            f"<w:tblBorders>{_rule('top', 8)}{_rule('bottom', 8)}</w:tblBorders>"
            f'<w:tblLayout w:type="fixed"/><w:tblCellMar>{margins}</w:tblCellMar>'
        )
        columns = "".join(f'<w:gridCol w:w="{width}"/>' for width in widths)
        rows = self._head(part, widths)
        for row in part.rows:
            if isinstance(row, Panel):
                title = Rich(tuple(Span(s.text, "italic") if s.style == "plain" else s for s in spans(row.title)))
                rows.append(_row([self._cell(title, widths, '<w:spacing w:before="80"/>')]))
            else:
                keep = has_notes if row is part.rows[-1] else together
                rows.append(
                    _row(self._entries(row, part.slots, widths, indented=isinstance(part.rows[0], Panel), keep=keep))
                )
        return f"<w:tbl><w:tblPr>{properties}</w:tblPr><w:tblGrid>{columns}</w:tblGrid>{''.join(rows)}</w:tbl>"

    def _head(self, part: Printed, widths: list[int]) -> list[str]:
        bottom = '<w:vAlign w:val="bottom"/>'
        # The rule is the paragraph's and not the cell's, which leaves a gap between neighbouring spanners.
        underlined = f'<w:pBdr>{_rule("bottom", 4)}</w:pBdr><w:jc w:val="center"/>'
        upper = [
            self._cell(title, widths[run.start : run.stop], underlined if title else "", frame=bottom)
            for title, run in part.spanners
        ]
        ruled = f"<w:tcBorders>{_rule('bottom', 4)}</w:tcBorders>{bottom}"
        lower = [
            self._cell(
                slot.header,
                [width],
                self._flush_right(slot.header_room)
                if slot.numeric
                else self._flush_left(slot, width, first=slot is part.slots[0]),
                frame=ruled,
            )
            for slot, width in zip(part.slots, widths, strict=True)
        ]
        return [_row(cells, heading=True) for cells in (upper, lower) if cells]

    def _entries(
        self, row: Sequence[Entry], slots: Sequence[Slot], widths: list[int], *, indented: bool, keep: bool
    ) -> list[str]:
        cells: list[str] = []
        for entry, slot, width in zip(row, slots, widths, strict=True):
            raised = entry.mark.isalpha()
            if slot.numeric:
                layout = self._flush_right(slot.mark_room - len(entry.mark) * (0.55 if raised else 1))
            else:
                within_panel = f'<w:ind w:left="{2 * self._digit}"/>'
                layout = within_panel if indented and not cells else self._flush_left(slot, width, first=not cells)
            cells.append(
                self._cell(entry.text + (sup(entry.mark) if raised else entry.mark), [width], layout, keep=keep)
            )
        return cells

    def _flush_left(self, slot: Slot, width: int, *, first: bool) -> str:
        """Text takes half of its column's spare room as an indent, to stand clear of the numbers on its left."""
        return "" if first else f'<w:ind w:left="{max(0, width - (slot.width + 2) * self._digit) / 2:.0f}"/>'

    def _flush_right(self, room: float) -> str:
        return f'<w:ind w:right="{room * self._digit:.0f}"/><w:jc w:val="right"/>'
