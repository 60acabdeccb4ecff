"""Makes sure that a plot shows every character of its labels. matplotlib's own font has no Chinese, for one."""

from functools import cache

from matplotlib import font_manager
from matplotlib.figure import Figure as Canvas
from matplotlib.text import Text

from raschdif.render.printing import code_point, printable

_FONT = "DejaVu Sans"


def find_glyphs(canvas: Canvas, *, spell_out_missing: bool) -> None:
    """Fall back on any installed font that has a character, and where none has, on its code point."""
    axes = [axis for pair in canvas.axes for axis in (pair.xaxis, pair.yaxis)]
    ticks = {axis: [label.get_text() for label in axis.get_majorticklabels()] for axis in axes}
    texts = canvas.findobj(Text)
    characters = {character for text in texts for character in text.get_text()} - {"\n"}
    shown = {ord(character): printable(character) for character in characters}
    families = {character: _family_with(character) for character in characters if shown[ord(character)] == character}
    if spell_out_missing:
        shown |= {ord(character): code_point(character) for character, family in families.items() if not family}
    fallbacks = sorted({family for family in families.values() if family} - {_FONT})
    for axis, labels in ticks.items():
        if labels != (legible := [label.translate(shown) for label in labels]):
            axis.set_ticks(axis.get_majorticklocs(), legible)
    for text in texts:
        text.set_text(text.get_text().translate(shown))
        if fallbacks:
            text.set_fontfamily([_FONT, *fallbacks, "sans-serif"])


@cache
def _family_with(character: str) -> str:
    """The first family that has the character, if any. matplotlib's fonts for mathematics are passed over."""
    upright = {font.name for font in font_manager.fontManager.ttflist if font.style == "normal"}
    others = sorted(name for name in upright if not name.startswith(("cm", "STIX", "Last Resort")))
    for family in [_FONT, *others]:
        if ord(character) in _characters_of(family):
            return family
    return ""


@cache
def _characters_of(family: str) -> frozenset[int]:
    file = font_manager.findfont(font_manager.FontProperties(family=[family]))
    return frozenset(font_manager.get_font(file).get_charmap())
