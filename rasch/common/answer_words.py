"""Answers that are not codes in their order: words, R's factors, labelled codes, and marks such as 0.5."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from rasch.common.columns import distinct_values, encoding_hint, value_counts, value_labels
from rasch.common.doubts.codes import no_answer_codes
from rasch.common.errors import DataError, listing, suggestion
from rasch.common.meanings import by_meaning
from rasch.common.spelling import folded, level_name, number

YES_NO = {"no": 0.0, "yes": 1.0, "": np.nan}
"""Words whose order needs no stating."""


@dataclass(frozen=True, eq=False)
class Numbered:
    """Item columns and their scales, with numbers in place of words."""

    data: pd.DataFrame
    scales: dict[str, Any]
    words: dict[str, tuple[str, ...]]
    """For each item that held words, those words from the lowest answer."""


def numbered(data: pd.DataFrame, items: Sequence[str], scales: Mapping[str, Any]) -> Numbered:
    """Words become 0 and 1 where a scale has two, and otherwise 1, 2, 3 and so on. Labelled codes stay as they are.

    Marks count from 0 if the lowest is 0. Where no scale is stated, the words or labels give the order if they can.
    """
    scales = {item: list(scale) if _is_listed(scale) else scale for item, scale in scales.items()}
    unstated = [item for item in items if item not in scales]
    words = _unstated_words(data, unstated)
    for item, scale in scales.items():
        if isinstance(scale, list) and are_marks(scale):
            words[item] = tuple(map(level_name, scale))
        elif isinstance(scale, list) and scale and all(isinstance(code, str) for code in scale):
            if pd.api.types.is_numeric_dtype(data[item]):
                scales[item] = _labelled_codes(data, item, scale)
            else:
                words[item] = tuple(scale)
    scales |= {item: order for item in unstated if item not in words and (order := _unscrambled(data, item))}
    if words:
        data = data[list(items)].copy(deep=False)
    for item, answers in words.items():
        first = 0 if len(answers) == 2 or (are_marks(answers) and answers[0] == "0") else 1
        scales[item] = list(range(first, first + len(answers)))
        data[item] = _codes(data, item, answers, scales[item])
    return Numbered(data, scales, words)


def _is_listed(scale: object) -> bool:
    return isinstance(scale, Iterable) and not isinstance(scale, str)


def are_marks(answers: Sequence[Any]) -> bool:
    """Whether they are numbers, or spell them, and some are not whole."""
    marks = [number(answer, ".") if isinstance(answer, str) else answer for answer in answers]
    return all(isinstance(mark, Real) for mark in marks) and any(mark % 1 > 0 for mark in marks if mark)


def _unscrambled(data: pd.DataFrame, item: str) -> list[Any]:
    """The codes in the order of their labels, if the numbers run neither that way nor the opposite."""
    labels = value_labels(data, item)
    codes = sorted(code for code in labels if not isinstance(code, str))
    no_answer = no_answer_codes({code: labels[code] for code in codes})
    answers = [code for code in codes if code not in no_answer]
    order = by_meaning(answers, labels)
    return [] if answers in (order, order[::-1]) else order


def _unstated_words(data: pd.DataFrame, items: Sequence[str]) -> dict[str, tuple[str, ...]]:
    """An item whose words are some of another's has that one's: pandas drops the categories that nobody chose."""
    ordered: dict[str, tuple[str, ...]] = {}
    unordered: dict[str, Sequence[Any]] = {}
    for item, dtype in data.dtypes.items():
        if not pd.api.types.is_numeric_dtype(dtype) and item in items:
            is_ordered = isinstance(dtype, pd.CategoricalDtype) and dtype.ordered
            levels = (dtype.categories if is_ordered else distinct_values(data, str(item))[1]).tolist()
            if any(isinstance(level, str) for level in levels) and not YES_NO.keys() >= set(map(folded, levels)):
                if is_ordered:
                    ordered[str(item)] = _answers_among(data, str(item), [str(level) for level in levels])
                else:
                    unordered[str(item)] = levels
    meant = {item: _in_order(levels) for item, levels in ordered.items()}
    if not agree([*ordered.values(), *filter(None, meant.values())]):  # as when R lists levels as they first appear
        unordered, ordered = unordered | ordered, {}
    shared = _in_order(word for levels in unordered.values() for word in levels)
    found = ordered | {item: order for item in unordered if (order := shared or _in_order(unordered[item]))}
    longest = max(found.values(), key=len, default=())
    for item, answers in found.items():
        spellings = list(map(folded, answers))
        if [word for word in map(folded, longest) if word in spellings] == spellings:
            found[item] = longest
    return found


def agree(orders: Iterable[Sequence[Any]]) -> bool:
    """Whether all the lists that hold the same answers have them in one order, or in the opposite."""
    first: dict[frozenset[Any], list[Any]] = {}
    return all(first.setdefault(frozenset(order), [*order]) in ([*order], [*order][::-1]) for order in orders)


def _in_order(words: Iterable[Any]) -> tuple[str, ...]:
    spelled = {folded(word): word for word in words if folded(word)}
    return tuple(by_meaning(list(spelled.values()), {})) if len(spelled) > 1 else ()


def _answers_among(data: pd.DataFrame, item: str, levels: list[str]) -> tuple[str, ...]:
    doubtful = no_answer_codes(dict(zip(levels, levels, strict=True)))
    if len(chosen := data[item][data[item].isin(doubtful)].astype(str)):
        raise DataError(
            f"Column {item!r} has {value_counts(chosen)}, which would count as an answer. Make it missing with "
            "rasch.declare(data, missing_codes=...). If it is an answer, state all the answers with `scale`."
        )
    return tuple(level for level in levels if level not in doubtful)


def _labelled_codes(data: pd.DataFrame, item: str, scale: Sequence[str]) -> list[Any]:
    labels = value_labels(data, item)
    codes = {folded(label): code for code, label in labels.items()}
    for word in scale:
        if folded(word) not in codes:
            remedy = suggestion(word, labels.values()) if labels else "Give its codes, as in scale=[1, 2, 3, 4, 5]."
            raise DataError(f"Column {item!r} holds numbers, and none is labelled {word!r}. {remedy}")
    return [codes[folded(word)] for word in scale]


def _codes(data: pd.DataFrame, item: str, answers: Sequence[str], codes: Sequence[int]) -> Any:
    code_of = {"": np.nan} | dict(zip(map(folded, answers), codes, strict=True))
    if len(code_of) <= max(len(answers), 2):
        raise DataError(f"The scale of {item!r} cannot be {list(answers)}. List two or more answers, each once.")
    positions, values = distinct_values(data, item)
    spellings = [folded(value) for value in values]
    if stray := [value for value, spelling in zip(values, spellings, strict=True) if spelling not in code_of]:
        raise DataError(
            f"Column {item!r} has {value_counts(data[item][data[item].isin(stray)].astype(object))}, outside the "
            f"answers {listing(map(repr, answers))}. Add each to `scale`, or make it missing with "
            f"rasch.declare(data, missing_codes=...).{encoding_hint(data)}"
        )
    return np.array([*(code_of[spelling] for spelling in spellings), np.nan])[positions]
