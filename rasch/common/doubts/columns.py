"""Doubts about a covariate or a grouping column."""

import re
from collections.abc import Callable, Sequence
from itertools import compress
from typing import Any

import numpy as np
import pandas as pd

from rasch.common.arrays import Floats, Ints
from rasch.common.columns import Categories, value_labels
from rasch.common.doubts.codes import means_no_answer, no_answer_codes, stray_codes
from rasch.common.doubts.declarations import if_as_coded, if_missing, is_as_coded
from rasch.common.errors import DataError, counted, listing
from rasch.common.spelling import level_name, number, shown

ID_NAME = re.compile(r"(^|[\W_]|case|resp|respondent|person|hh|user|subject)id([\W_]|$)|(?-i:[a-z]I[dD]$)", re.I)
NAME_OF_GROUPS = re.compile(
    r"((birth|home|dem|resp|id)[\W_]?)?"
    r"(country|cntry|cnt|nation(ality)?|region|state|province|county|district|city|site|race|ethnic(ity)?|relig(ion)?"
    r"|language|sex|gender|marital([\W_]?status)?|occupation)([\W_]?(code|id|no|num|fips))?",
    re.I,
)
_MANY_VALUES = 20
"""More than a rating scale has, so that such numbers are measurements or IDs."""
_MOST_WORDS = 100
_SMALL_EFFECT = 0.01
"""Of a variance: Cohen's (1988) small effect. Lesser jumps between codes do a slope no harm."""
_ZIGZAG_LEVEL = 1e-6
"""Far below the usual, since the test ignores any clustering, and a false alarm stops the run."""
_DECLARE_CATEGORICAL = "list it in `categorical`, or in a study file set categorical = true under [recode.{}]"


def refuse_false_groups(data: pd.DataFrame, column: str, found: Categories, rows: Any = slice(None)) -> None:
    """Refuse a group, among these rows, of the persons who gave no answer."""
    if not is_as_coded(data, column) and (doubtful := false_groups(found, rows)):
        raise DataError(
            f"Column {column!r} would make a group of its {_counted(data, column, list(doubtful), doubtful)}. "
            f"{if_missing(column, _as_typed(list(doubtful)))} {if_as_coded('it is a group', column)}"
        )


def false_groups(found: Categories, rows: Any, *, abbreviations: bool = True) -> dict[Any, int]:
    """The values that seem to mean no answer, with their counts in these rows.

    With `abbreviations`, NA may be North America, and DK among other short names is Denmark.
    """
    counts = np.bincount(found.codes[rows] + 1, minlength=len(found.levels) + 1)[1:].tolist()
    n_rows = {value: count for value, count in zip(found.values, counts, strict=True) if count}
    names = {value: level for value, level in zip(found.values, found.levels, strict=True) if value in n_rows}
    doubtful = [value for value, name in names.items() if means_no_answer(name)]
    if abbreviations:
        all_short = all(len(name) <= 3 and name.isalpha() for name in names.values())
        doubtful = [value for value in doubtful if names[value] != "NA" and not all_short]
    codes = {value: value if isinstance(value, int | float) else number(str(value), ".") for value in names}
    numeric = {value: code for value, code in codes.items() if code is not None}
    ascending = sorted(numeric, key=numeric.__getitem__)
    stray = stray_codes(np.array([numeric[v] for v in ascending], float), np.array([n_rows[v] for v in ascending]))
    doubtful += [value for value in compress(ascending, stray) if names[value] == level_name(value)]  # unlabelled
    return {value: n_rows[value] for value in doubtful}


def refuse_false_numbers(data: pd.DataFrame, column: str, values: Floats, counts: Ints) -> None:
    """Refuse a code for no answer among a numeric covariate's distinct values, which come in ascending order."""
    labels = value_labels(data, column)
    is_labelled = np.isin(values, [code for code in labels if not isinstance(code, str)])
    labelled, bare = values[is_labelled], values[~is_labelled]
    doubtful = no_answer_codes({code: labels[code] for code in labelled.tolist()})
    stray = stray_codes(values, counts)
    if len(bare) < len(labelled):  # the labels cover the real values, as of parties with a stray 9
        stray |= (values < labelled[0] - 1) | (values > labelled[-1] + 1)
    doubtful += values[stray & ~is_labelled].tolist()
    if doubtful:
        n_rows = {code: counts[np.searchsorted(values, code)] for code in doubtful}
        raise DataError(
            f"Column {column!r} would count as a number, and so would its {_counted(data, column, doubtful, n_rows)}. "
            f"{if_missing(column, _as_typed(doubtful))} {if_as_coded('it is a real value', column)}"
        )


def _counted(data: pd.DataFrame, column: str, codes: Sequence[Any], n_rows: dict[Any, Any]) -> str:
    labels = value_labels(data, column)
    return listing(
        f"{repr(code) if isinstance(code, str) else shown(code, labels)} ({counted(n_rows[code], 'row')})"
        for code in codes
    )


def _as_typed(codes: Sequence[Any]) -> object:
    plain = [int(code) if isinstance(code, float) and code.is_integer() else code for code in codes[:10]]
    return plain[0] if len(plain) == 1 else plain


def refuse_numbers_as_text(data: pd.DataFrame, column: str, found: Categories) -> None:
    """One "refused" among the ages makes the column text, which would make a group of each age."""
    texts = [str(value).strip() for value in found.values]
    if len(_words(texts[:_MOST_WORDS])) == _MOST_WORDS:  # names or IDs, of which there may be millions
        return
    words = _words(texts)
    remedy = f"If every value is a group, {_DECLARE_CATEGORICAL.format(column)}."
    if words and len(texts) > 2 * len(words):
        n_rows = dict(zip(texts, np.bincount(found.codes + 1, minlength=len(texts) + 1)[1:], strict=True))
        raise DataError(
            f"Column {column!r} holds numbers, and also {_counted(data, column, words, n_rows)}. "
            f"{if_missing(column, _as_typed(words))} {remedy}"
        )
    if not words and len(texts) > _MANY_VALUES:
        raise DataError(
            f"Column {column!r} holds {len(texts):,} different numbers as text, so each would be a group. "
            f"For one slope, convert it with pandas.to_numeric. {remedy}"
        )


def _words(texts: Sequence[str]) -> list[str]:
    return [text for text in texts if number(text, ".") is None and number(text, ",") is None]


def refuse_identifier(column: str, values: Floats, n_rows: int) -> None:
    """Refuse distinct whole numbers that identify the rows."""
    if len(values) < _MANY_VALUES:
        return
    # Measured whole numbers in a range this narrow would tie in some 25 pairs of rows or more.
    spread = np.ptp(values)
    never_tied = len(values) == n_rows and (spread < n_rows**2 / 50 or spread + 1 == n_rows)
    if never_tied or ID_NAME.search(str(column)):
        raise DataError(
            f"Column {column!r} looks like an ID: it has {len(values):,} different whole numbers in "
            f"{counted(n_rows, 'row')}. Take it off the covariates. If it numbers groups, "
            f"{_DECLARE_CATEGORICAL.format(column)}. {if_as_coded('it is a measurement, such as a rank', column)}"
        )


def refuse_groups_as_slope(column: str, values: Floats, by_row: Floats, outcome: Callable[[], Floats] | None) -> None:
    """Refuse whole numbers that name groups, as the column's name shows, or the outcome's jumps from code to code."""
    # A parabola passes through any three means, and more than 100 codes are likelier a count than a list of groups.
    numbered = 4 <= len(values) <= 100 and values[0] in (0, 1) and values[-1] - values[0] == len(values) - 1
    if NAME_OF_GROUPS.fullmatch(str(column)):
        sign = "its name suggests groups"
    elif outcome is not None and numbered and _zigzags((by_row - values[0]).astype(np.intp), outcome()):
        sign = "the answers jump up and down from one code to the next, as between groups"
    else:
        return
    raise DataError(
        f"Column {column!r} would be one slope over its {len(values):,} codes from {level_name(values[0])} to "
        f"{level_name(values[-1])}, but {sign}. For groups, {_DECLARE_CATEGORICAL.format(column)}. "
        + if_as_coded("a slope is meant", column)
    )


def _zigzags(codes: Ints, outcome: Floats) -> bool:
    """Whether a parabola misses most of the differences between the codes' mean outcomes, and by more than chance."""
    from scipy.special import chdtri

    sizes = np.bincount(codes)
    if not outcome.var():
        return False
    means = np.bincount(codes, (outcome - outcome.mean()) / outcome.std()) / sizes
    steps = np.arange(len(sizes))
    curve = np.polyval(np.polyfit(steps, means, 2, w=np.sqrt(sizes)), steps)
    between, missed = sizes @ means**2, sizes @ (means - curve) ** 2
    return bool(missed > max(between / 2, _SMALL_EFFECT * len(codes), chdtri(len(sizes) - 3, _ZIGZAG_LEVEL)))
