"""Names and sentences as readers see them."""

import re
from collections.abc import Iterable, Iterator, Mapping
from typing import TypeAlias

from rasch.common.errors import listing
from raschdif.document import Text, italic, sub, sup

Labels: TypeAlias = Mapping[str, str] | None
"""Display names for items and columns."""

LEVEL = 0.05
"""From which a test counts as significant, where its result has no level of its own."""
P = italic("p")
N = italic("N")
CHI_SQUARE = "χ" + sup("2")
R1C = italic("R") + sub("1c")
STYLE_NAMES = {"agreeing": "Agreeing", "extreme": "End categories"}
MODEL_NAMES = {"rasch": "Rasch", "partial_credit": "partial-credit", "rating_scale": "rating-scale"}


def label(name: object, labels: Labels) -> str:
    return (labels or {}).get(str(name), str(name))


def level_label(column: str, level: str, labels: Labels) -> str:
    """A bare code means nothing without its column."""
    return level if any(map(str.isalpha, level)) else f"{label(column, labels)} {level}"


def group_label(name: object, labels: Labels) -> str:
    """A DIF model names a group like "cons=1, lib=0" or, where it lists several columns' levels, like "sex=male"."""

    def with_label(found: re.Match[str]) -> str:
        before, column, number = found.groups()
        is_column = number or column in (labels or ())
        return f"{before}{label(column, labels)} = {number or ''}" if is_column else found[0]

    return re.sub(r"(^|, )([^,=]+)=(-?\d)?", with_label, str(name))


def coefficient_label(name: str, labels: Labels, *, owned: bool = True) -> str:
    """For results that hold only a coefficient's name, such as "occupy:ideology[liberal]", or only its term.

    Colons join the parts, so a name is left as it is unless every colon is known to be such a joint.
    """
    parts = re.findall(r"([^:\[\]]+)(?:\[([^\[\]]*)\])?(?::|$)", name)
    rebuilt = ":".join(f"{column}[{level}]" if level else column for column, level in parts)
    if rebuilt != name or ": " in name or any(":" in key and key in name for key in labels or ()):
        return name
    words = [label(column, labels) + (f" ({level})" if level else "") for column, level in parts]
    if not owned or len(words) == 1:
        return " × ".join(words)
    return f"{'Trait' if parts[0] == ('trait', '') else words[0]}: {' × '.join(words[1:])}"


def is_named(model: str) -> bool:
    """A sole model needs no name."""
    return model not in ("", "Model")


def model_label(name: str) -> Text:
    """Models are numbered by subscript: M1 is set as M₁. Any other name is left as it is."""
    return "M" + sub(name[1:]) if re.fullmatch(r"M[0-9]+", name) else name


def model_in_prose(name: str) -> Text:
    """A name such as "No DIF" needs quotation marks within a sentence."""
    shown = model_label(name)
    return "the model" if not is_named(name) else f"“{name}”" if isinstance(shown, str) else shown


def named(stem: str, subject: str) -> str:
    """The name of a table or figure, with its scale or sample."""
    return f"{stem} {subject}".strip()


def about(title: Text, subject: str) -> Text:
    """A title with its scale or sample, if that has a name."""
    return title + f": {subject}" if subject else title


def items_of(count: int, subject: str) -> str:
    return f"the {count} items of “{subject}”" if subject else f"{count} items"


def in_words(names: Iterable[object], most: int = 12) -> str:
    """'a, b and c'."""
    words = list(dict.fromkeys(map(str, names)))
    if len(words) > most:
        return listing(words, most)
    return " and ".join(filter(None, [", ".join(words[:-1]), *words[-1:]]))


def quoted(names: Iterable[object], labels: Labels = None, most: int = 12) -> str:
    return in_words((f"“{label(name, labels)}”" for name in names), most)


def for_each(sentences: Mapping[str, Iterable[Text]]) -> Iterator[Text]:
    """The methods of several scales, each sentence once. One that holds for only some of them says for which."""
    holders: dict[Text, list[str]] = {}
    for name, own in sentences.items():
        for sentence in dict.fromkeys(own):
            holders.setdefault(sentence, []).append(name)
    for sentence, names in holders.items():
        which = quoted(names, most=len(names))
        yield sentence if len(names) == len(sentences) or which in str(sentence) else f"For {which}: " + sentence


def p_is(p_value: float) -> str:
    return "p < .001" if p_value < 0.001 else f"p = {p_value:.3f}".replace("0.", ".")


def decimal(value: float, digits: int = 2, *, plus: bool = False) -> str:
    """A number in a sentence: with a true minus sign, and none on a value that rounds to zero."""
    return f"{value:{'+' * plus}z,.{digits}f}".replace("-", "−")


def signed(value: float) -> str:
    """A difference, whose direction is the point."""
    return decimal(value, plus=True)


def level(share: float) -> str:
    """A significance level, as .05."""
    return f"{share:g}".removeprefix("0")
