"""From cells as people type them to numbers, or to text with one spelling for each value."""

import re
from collections.abc import Collection, Mapping
from dataclasses import replace
from itertools import pairwise
from typing import Any

from rasch.common.columns import level_name
from rasch.common.errors import DataError, counted, listing
from rasch.common.spelling import folded, number, tidy
from raschdif.files.survey import Absent, FileColumn, without_codes

NO_VALUE = re.compile(r"na|n/a|nan|null|<na>|\.[a-z]?|#(n/a|null!|div/0!|value!|num!|ref!|name\?)", re.IGNORECASE)
"""What R, Stata, SAS, pandas and spreadsheets write for a missing value. It is missing only among numbers."""

_MOST_LEVELS = 500
"""Text with more distinct values is an identifier or free text, where letter case may matter."""
_CHOICES = re.compile(r"[1-9],[1-9]")
"""Two ticked boxes look like a decimal comma, and must not turn a weight of 1.234 into 1234."""
_TRUTH = {"yes": 1, "no": 0, "y": 1, "n": 0, "t": 1, "f": 0, "1": 1, "0": 0}


def tidied(variable: FileColumn, missing_codes: Collection[object]) -> FileColumn:
    """Strip the text, make anything that is not a number text, and mark the missing codes."""
    values = [_cell(value) for value in variable.values]
    labels = {_cell(code): tidy(str(label)) for code, label in variable.value_labels.items()}
    labels = {code: label for code, label in labels.items() if label and code is not None}
    variable = replace(variable, values=values, value_labels=labels, label=tidy(variable.label))
    return without_codes(variable, missing_codes)


def _cell(value: object) -> Any:
    if value is None or type(value) in (int, float, Absent):
        return str(value) if type(value) is int and abs(value) > 2**53 else value
    return tidy(value.decode(errors="backslashreplace") if isinstance(value, bytes) else str(value)) or None


def is_tick_all(variable: FileColumn) -> bool:
    """Whether commas list the boxes that were ticked: in rising order, and most of them also ticked alone.

    Halves on a scale from 1 to 5 would pass for that, so a column whose lists all end in 5 holds numbers.
    """
    lists = [value.split(",") for value in variable.values[:_MOST_LEVELS] if isinstance(value, str) and "," in value]
    boxes = {box for ticked in lists for box in ticked}
    if not all(re.fullmatch(r"[1-9]\d?", box) for box in boxes) or {ticked[-1] for ticked in lists} <= {"5"}:
        return False
    rises = all(int(one) < int(other) for ticked in lists for one, other in pairwise(ticked))
    return rises and 2 * len(boxes & set(map(level_name, variable.values))) > len(boxes)


def decimal_mark(variables: Mapping[str, FileColumn], usual: str | None) -> str:
    """The decimal mark that the numbers show. Where they could be read either way, the usual one, or a refusal."""
    examples: dict[str, str] = {}  # for each mark that some column needs, a number that shows it
    ambiguous, only_choices = None, True
    for name, variable in variables.items():
        texts = [text for text in variable.values[:2000] if isinstance(text, str) and not NO_VALUE.fullmatch(text)]
        marked = [text for text in texts if "." in text or "," in text]
        marks = [mark for mark in ".," if marked and _mostly_numbers(texts, marked, mark)]
        if len(marks) == 1:
            examples.setdefault(marks[0], f"{marked[0]!r} in column {name!r}")
            only_choices &= all(map(_CHOICES.fullmatch, marked))
        elif marks and ambiguous is None:
            ambiguous = (name, marked[0])
    if len(examples) == 2:
        if usual is None:
            raise DataError(f'The file has both {examples["."]} and {examples[","]}. Set decimal to "." or ",".')
        return usual
    if ambiguous is None:
        return next(iter(examples), usual or ".")
    if examples and not only_choices:
        return next(iter(examples))
    name, text = ambiguous
    if not examples and usual and usual in text:
        return usual
    raise DataError(
        f'In column {name!r}, {text!r} may have a decimal mark or a thousands separator. Set decimal to "." or ",".'
    )


def _mostly_numbers(texts: list[str], marked: list[str], mark: str) -> bool:
    if any(number(text, mark) is None for text in marked):
        return False
    return 2 * sum(number(text, mark) is not None for text in texts) > len(texts)


def typed(name: str, variable: FileColumn, mark: str) -> tuple[FileColumn, list[str]]:
    """A variable as numbers where all its text is numbers or yes and no, and otherwise as text, with any notes."""
    texts = {value for value in variable.values if isinstance(value, str)}
    markers = _markers(variable)
    meanings: dict[Any, Any] = {text: Absent(text) for text in markers}
    words = texts - markers
    has_numbers = any(isinstance(value, int | float) for value in variable.values)
    is_factor_of_markers = variable.factor and markers and not words and not has_numbers  # a level may be named NA
    numbers = None if is_factor_of_markers else _all_numbers(words, mark)
    if numbers is not None:
        labels = {
            number(code, mark) if isinstance(code, str) else code: label
            for code, label in variable.value_labels.items()
        }
        labels = {_whole(code): label for code, label in labels.items() if code is not None}
        if variable.factor and not labels:  # a factor of codes, such as countries 1 to 4, must stay a category
            codes = [*numbers.values(), *(value for value in variable.values if isinstance(value, int | float))]
            labels = {_whole(code): level_name(code) for code in codes}
        return replace(_recoded(variable, meanings | numbers, labels), merged=_merged(numbers, mark)), []
    if (truths := _all_truths(variable, words, bool(markers))) is not None:
        return _recoded(variable, meanings | truths, {0: "No", 1: "Yes"}), []
    return one_spelling(name, variable)


def _merged(numbers: Mapping[str, float], mark: str) -> tuple[str, ...]:
    """Two texts that differ in a final zero alone, as classes 1.1 and 1.10 do."""
    for text, value in numbers.items():
        if value % 1 and mark in text and text + "0" in numbers:
            return text, text + "0"
    return ()


def as_written(variable: FileColumn) -> FileColumn:
    """A variable as text, in which 007 is not 7 and 1.10 is not 1.1. NA among numbers is still missing."""
    variable = _as_text(variable)
    markers = _markers(variable)
    if markers and all(number(v, ".") is not None for v in variable.values if isinstance(v, str) and v not in markers):
        return _recoded(variable, {text: Absent(text) for text in markers}, variable.value_labels)
    return variable


def _as_text(variable: FileColumn) -> FileColumn:
    values = [level_name(value) if isinstance(value, int | float) else value for value in variable.values]
    labels = {level_name(code): label for code, label in variable.value_labels.items()}
    return replace(variable, values=values, value_labels=labels)


def _markers(variable: FileColumn) -> set[str]:
    return {value for value in variable.values if isinstance(value, str) and NO_VALUE.fullmatch(value)}


def _whole(code: float) -> float:
    return int(code) if float(code).is_integer() else code


def _recoded(variable: FileColumn, meanings: Mapping[Any, Any], labels: Mapping[Any, str]) -> FileColumn:
    values = [meanings.get(value, value) for value in variable.values] if meanings else variable.values
    return replace(variable, values=values, value_labels=labels)


def _all_numbers(words: Collection[str], mark: str) -> dict[str, float] | None:
    numbers = {}
    for word in words:
        if (value := number(word, mark)) is None:
            return None
        numbers[word] = value
    return numbers


def _all_truths(variable: FileColumn, words: Collection[str], has_markers: bool) -> dict[str, int] | None:
    if not 0 < len(words) < 50 or variable.value_labels:
        return None
    keys = {folded(value) for value in [*words, *(v for v in variable.values if isinstance(v, int | float))]}
    if not keys <= _TRUTH.keys():
        return None
    # F may be female, N north, and NO beside NA Norway, unless the opposite answer is there too.
    pairs = all((one in keys) == (other in keys) for one, other in ("yn", "tf"))
    if not pairs or (has_markers and len({_TRUTH[key] for key in keys}) < 2):
        return None
    return {word: _TRUTH[folded(word)] for word in words}


def one_spelling(name: str, variable: FileColumn) -> tuple[FileColumn, list[str]]:
    """A variable as text, with each value in its commonest spelling, and any notes."""
    variable = _as_text(variable)
    values, labels = variable.values, variable.value_labels
    if len(values) > _MOST_LEVELS:
        return variable, []
    counts: dict[str, int] = {}
    for value, count in zip(values, variable.counts().tolist(), strict=True):
        if isinstance(value, str):
            counts[value] = counts.get(value, 0) + count
    commonest: dict[str, str] = {}
    by_count = sorted(counts, key=lambda text: (-counts[text], text))
    spelling = {text: text if text in labels else commonest.setdefault(folded(text), text) for text in by_count}
    merged = [f"{text!r} ({counted(counts[text], 'row')}) as {to!r}" for text, to in spelling.items() if text != to]
    notes = [f"Column {name!r} reads {listing(merged)}."] if merged else []
    notes += [
        f"Column {name!r} has the text {text!r} in {counted(counts[text], 'row')}. "
        "It is a value like any other, unless it is declared missing."
        for text in sorted(_markers(variable))
    ]
    return _recoded(variable, spelling, labels), notes
