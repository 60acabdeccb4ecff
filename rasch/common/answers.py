"""From a DataFrame's item columns to validated scores."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from rasch import limits
from rasch.common.answer_words import YES_NO, are_marks, numbered
from rasch.common.arrays import Floats
from rasch.common.bounds import require_within
from rasch.common.columns import (
    as_names,
    distinct_values,
    numbers,
    require_columns,
    value_counts,
    value_labels,
)
from rasch.common.doubts.codes import no_answer_codes
from rasch.common.doubts.items import check_items
from rasch.common.errors import DataError, counted, listing, require_items, require_option
from rasch.common.spelling import folded, number, shown

MODELS = ("rasch", "partial_credit", "rating_scale")

Scores = NDArray[np.int8]
Scale = Sequence[float | str] | Mapping[str, Sequence[float | str]] | None
"""Every code or label from the lowest answer to the highest, such as `range(1, 6)`: for all items, or by item."""

_BLANK = -128
_BLOCK = 1 << 15  # rows converted at a time, so that the checks read them from the cache
_BINARY = (0, 1)


@dataclass(frozen=True, eq=False)
class Answers:
    items: tuple[str, ...]
    scores: Scores
    """Rows by items, column-major. Scores count from 0, and -1 is a missing answer."""
    codes: tuple[tuple[int, ...], ...]
    """For each item, the original code of each score, used or not."""
    words: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    """For an item that holds words, the word of each score. Its codes are then those words' numbers."""

    def check(
        self, data: pd.DataFrame, counts: Floats | None = None, weights: Floats | None = None, *, one_way: bool = True
    ) -> None:
        """Stop at an item whose answers are out of order, or follow from the others. For the user's own data only."""
        in_data = [self.words.get(item, codes) for item, codes in zip(self.items, self.codes, strict=True)]
        check_items(data, self.items, self.scores, in_data, counts, weights, one_way=one_way)


def read_answers(
    data: pd.DataFrame, items: str | Iterable[str], *, model: str = "rasch", scale: Scale = None
) -> Answers:
    """Validate the item columns and turn their codes into scores.

    Unless `scale` states an item's codes, the ordinal items share the scale that runs from their lowest code to their
    highest, and an item with only 0 and 1 is binary.
    """
    require_option("model", model, MODELS)
    names = _item_names(data, items)
    given = {} if scale is None else scale if isinstance(scale, Mapping) else dict.fromkeys(names, scale)
    require_items("scale", given, names)
    in_numbers = numbered(data, names, given)
    stated = _stated_scales(in_numbers.scales)
    if model == "rasch" and (longer := next((name for name, codes in stated.items() if len(codes) > 2), None)):
        found = listing(map(repr, in_numbers.words.get(longer, stated[longer])))
        raise DataError(
            f"model='rasch' takes two codes for each item, but {longer!r} has {found}. Choose model='partial_credit'."
        )
    answers = _read_numbers(in_numbers.data, names, model, stated)
    return replace(answers, words=in_numbers.words)


def _read_numbers(data: pd.DataFrame, names: list[str], model: str, stated: dict[str, tuple[int, ...]]) -> Answers:
    scores = np.empty((len(data), len(names)), dtype=np.int8, order="F")
    if model == "rasch" and set(stated.values()) <= {_BINARY}:
        for name, column in zip(names, scores.T, strict=True):
            if not (_copy_codes(data, name, column) and _binary_scores(column)):
                remedy = (
                    "Blank the codes that mean a missing answer. Give two other codes with the positive one last, as "
                    "in scale=[2, 1] for 1 = yes and 2 = no, or choose model='partial_credit' for ordered answers."
                )
                raise _stray(data, names, dict.fromkeys(names, _BINARY), remedy)
        return Answers(tuple(names), scores, (_BINARY,) * len(names))

    used = {}
    for name, column in zip(names, scores.T, strict=True):
        if not _copy_codes(data, name, column):
            values = _values(data, name)
            odd = values[~np.isnan(values) & ((values != np.round(values)) | (np.abs(values) > 127))]
            raise DataError(
                f"Column {name!r} has {value_counts(odd)}, but answer codes are small whole numbers. "
                "Blank the codes that mean a missing answer. List marks in their order, as in scale=[0, 0.5, 1]."
            )
        used[name] = _used_codes(column)
    unstated = {name: used[name] for name in names if name not in stated}
    scales = (dict.fromkeys(names, _BINARY) if model == "rasch" else _inferred_scales(unstated, model)) | stated
    if any(not used[name].keys() <= set(scales[name]) for name in names):
        remedy = "Blank the codes that mean a missing answer. If they are answers, state all the codes with `scale`."
        raise _stray(data, names, scales, remedy)
    for name in unstated:
        _require_plain_scale(data, name, scales[name])
    codes = tuple(scales[name] for name in names)
    for name, column, item_codes in zip(names, scores.T, codes, strict=True):
        require_within(len(item_codes), limits.MAX_CATEGORIES, f"answer categories in {name!r}", "Combine some.")
        _score(column, item_codes)
    require_within(
        sum(len(item_codes) - 1 for item_codes in codes), limits.MAX_THRESHOLDS, "thresholds", "Split the scale."
    )
    return Answers(tuple(names), scores, codes)


def read_coded_answers(
    data: pd.DataFrame, codes: Mapping[str, tuple[int, ...]], words: Mapping[str, tuple[str, ...]]
) -> Scores:
    """The scores of new rows, under the codes that a fit learnt for each item. Nothing is inferred from these rows.

    An item that held `words` must hold them again, or codes that have them as labels: bare numbers may run either way.
    """
    names = _item_names(data, codes)
    if worded := {name: answers for name, answers in words.items() if data[name].notna().any()}:
        for name, answers in worded.items():
            if pd.api.types.is_numeric_dtype(data[name]) and not (value_labels(data, name) or are_marks(answers)):
                raise DataError(
                    f"Column {name!r} holds numbers, but the fit had words. Give {listing(map(repr, answers))}."
                )
        in_numbers = numbered(data, names, {**codes, **worded})
        data, codes = in_numbers.data, {name: tuple(map(int, scale)) for name, scale in in_numbers.scales.items()}
    scores = np.empty((len(data), len(names)), dtype=np.int8, order="F")
    for name, column in zip(names, scores.T, strict=True):
        if set(codes[name]) != set(_BINARY) and not pd.api.types.is_numeric_dtype(data[name]):
            numbers(data, name)  # refuses Yes and No, which stand for 1 and 0 and for no other codes
        if not _copy_codes(data, name, column) or not _used_codes(column).keys() <= set(codes[name]):
            remedy = "Blank the codes that mean a missing answer, and code the answers as they were for the fit."
            raise _stray(data, names, codes, remedy)
        _score(column, codes[name])
    return scores


def _item_names(data: pd.DataFrame, items: str | Iterable[str]) -> list[str]:
    names = as_names(items)
    if not names:
        raise DataError("No items were given. Name the columns that hold the answers.")
    require_within(len(names), limits.MAX_ITEMS, "items", "Split the scale.")
    require_columns(data, names)
    if repeated := [repr(name) for name, count in Counter(names).items() if count > 1]:
        raise DataError(f"The items list {listing(repeated)} more than once. Name each item once.")
    if not len(data):
        raise DataError("The data have no rows. Check the file and any row filter.")
    return names


def _stated_scales(scales: Mapping[str, Any]) -> dict[str, tuple[int, ...]]:
    stated = {}
    for name, given in scales.items():
        codes: list[Any] = list(given) if isinstance(given, Iterable) else []
        whole = all(isinstance(code, Real) and abs(float(code)) < 128 and code == int(float(code)) for code in codes)
        if not whole or len(codes) < 2 or len(set(codes)) < len(codes):
            raise DataError(
                f"The scale of {name!r} cannot be {given!r}. List each code once, from the lowest answer to the "
                "highest, as in [1, 2, 3, 4, 5]. Codes are whole numbers from -127 to 127."
            )
        stated[name] = tuple(map(int, codes))
    return stated


def _require_plain_scale(data: pd.DataFrame, name: str, codes: tuple[int, ...]) -> None:
    """Refuse an inferred scale that may have "Don't know" as its top answer, or 1 = yes below 2 = no."""
    if codes == _BINARY:
        return
    labels = value_labels(data, name)
    doubtful = no_answer_codes({code: labels.get(code, "") for code in codes})
    counts = {code: int(data[name].eq(code).sum()) for code in doubtful}
    if found := listing(f"{shown(code, labels)} ({counted(n, 'row')})" for code, n in counts.items() if n):
        raise DataError(
            f"Column {name!r} has {found}, which would count as an answer. Blank it, as `missing_codes` does when the "
            "file is read. If it is an answer, state all the codes with `scale`."
        )
    if len(codes) == 2:
        raise DataError(
            f"It is not clear which way the answers in {name!r} run: its codes are {codes[0]} and {codes[1]}. List "
            f"them with the positive one last, as in scale={list(codes[::-1])} or scale={list(codes)}."
        )


def _values(data: pd.DataFrame, name: str) -> Floats:
    """An item's codes. Yes and No, as `pd.read_spss` and `pd.read_csv` leave them, are 1 and 0."""
    if not pd.api.types.is_numeric_dtype(data[name]):
        positions, found = distinct_values(data, name)
        words = [folded(value) for value in found]
        if YES_NO.keys() >= set(words):
            return np.array([*map(YES_NO.__getitem__, words), np.nan])[positions]
        if all(number(word, ".") is None for word in words):
            raise DataError(
                f"Column {name!r} must hold numbers, but has {value_counts(data[name].dropna().astype(object))}. "
                "List the answers from the lowest, as in scale=['Disagree', 'Neutral', 'Agree']."
            )
    return numbers(data, name)


def _copy_codes(data: pd.DataFrame, name: str, out: Scores) -> bool:
    """Copy a column into bytes, with _BLANK where it is missing. False if some value does not survive that."""
    series = data[name]
    plain = isinstance(series.dtype, np.dtype) and series.dtype.kind in "iubf"
    values = series.to_numpy() if plain else _values(data, name)
    for start in range(0, len(values), _BLOCK):
        block, codes = np.ascontiguousarray(values[start : start + _BLOCK]), out[start : start + _BLOCK]
        if block.dtype.kind == "f":
            with np.errstate(invalid="ignore"):
                np.copyto(codes, block, casting="unsafe")
            changed = codes != block
            if n_changed := np.count_nonzero(changed):
                if n_changed != np.count_nonzero(np.isnan(block)):
                    return False
                codes *= ~changed
            if codes.min() == _BLANK:
                return False
            if n_changed:
                codes += changed.view(np.int8) * np.int8(_BLANK)
        else:
            np.copyto(codes, block, casting="unsafe")
            if not 0 <= np.bitwise_or.reduce(block) < 128 and (block.min() <= _BLANK or block.max() > 127):
                return False
    return True


def _binary_scores(column: Scores) -> bool:
    """Turn the blanks into -1. False if the column holds any code but 0 and 1."""
    bits = int(np.bitwise_or.reduce(column))
    # Apart from the lowest bit and the sign that marks a blank, only -127 could pass.
    if bits & 0x7E or (bits < 0 and (column == _BLANK + 1).any()):
        return False
    if bits < 0:
        column |= column >> 7
    return True


def _used_codes(column: Scores) -> dict[int, int]:
    """The count of each code that occurs, in ascending order."""
    lowest = int((column - np.int8(1)).min()) + 1  # the blank wraps round to the top
    counts = {code: int(np.count_nonzero(column == code)) for code in range(lowest, int(column.max()) + 1)}
    return {code: count for code, count in counts.items() if count}


def _inferred_scales(used: dict[str, dict[int, int]], model: str) -> dict[str, tuple[int, ...]]:
    binary = {name for name, counts in used.items() if 0 in counts and counts.keys() <= {0, 1}}
    pooled: Counter[int] = Counter()
    for name in used.keys() - binary:
        pooled.update(used[name])
    shared = _BINARY if pooled.keys() <= {0, 1} else _main_run(pooled)
    if model == "rating_scale" and shared[0] <= 0:  # one set of answers for all is that model's premise
        binary = set()
    return {name: _BINARY if name in binary else _without_outliers(shared, used[name]) for name in used}


def _main_run(counts: Counter[int]) -> tuple[int, ...]:
    """The consecutive codes that make up the scale. Codes apart from them are likely to mean a missing answer."""
    codes = sorted(counts)
    if codes[0] >= 0 and codes[-1] <= 5 and len(codes) >= max(3, codes[-1] - codes[0]):
        return tuple(range(codes[0], codes[-1] + 1))  # a short scale, of which nobody used one category at most
    if codes[0] != -codes[-1] and codes[-1] >= 0:  # only a scale such as -2 to 2 has negative answers
        codes = [code for code in codes if code >= 0]
    runs = [run.tolist() for run in np.split(np.array(codes), np.flatnonzero(np.diff(codes) > 1) + 1)]
    best = max(runs, key=lambda run: (run[0] <= 1, len(run), sum(counts[code] for code in run)))
    return tuple(best) if len(best) > 1 else (best[0], best[0] + 1)


def _without_outliers(shared: tuple[int, ...], counts: dict[int, int]) -> tuple[int, ...]:
    """A 9 on a five-point item is stray even where a ten-point item stands beside it."""
    usual_codes = range(7, 10)  # for no answer
    below = max((code for code in counts if code < usual_codes.start), default=shared[-1])
    above = [code for code in counts if code > below]
    # A real tail would not leave two codes empty straight after one that ten persons gave.
    stops_dead = above and counts.get(below, 0) >= 10 and above[0] - below > 2
    apart = stops_dead and above[-1] < usual_codes.stop
    return tuple(code for code in shared if code <= below) if apart else shared


def _score(column: Scores, codes: tuple[int, ...]) -> None:
    if codes == tuple(range(codes[0], codes[0] + len(codes))):
        blank = (column == _BLANK).view(np.int8)
        column -= np.int8(codes[0])
        column |= -blank
    else:
        table = np.full(256, -1, dtype=np.int8)
        table[list(codes)] = range(len(codes))
        column[:] = table[column.view(np.uint8)]


def _stray(data: pd.DataFrame, names: list[str], scales: Mapping[str, tuple[int, ...]], remedy: str) -> DataError:
    faults, pooled = [], []
    for name in names:
        values = _values(data, name)
        stray = values[~np.isnan(values) & ~np.isin(values, scales[name])]
        if len(stray):
            pooled.append(stray)
            allowed = listing(scales[name], most=limits.MAX_CATEGORIES)
            faults.append(f"Column {name!r} has {value_counts(stray)}, outside the codes {allowed}.")
    if len(faults) > 1:
        total = value_counts(np.concatenate(pooled)).replace(" row", " answer")
        faults = [*faults[:5], f"In all, {len(faults)} columns have {total}."]
    return DataError(" ".join([*faults, remedy]))
