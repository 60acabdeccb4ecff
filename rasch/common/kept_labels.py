"""The value labels that a calibration keeps, so that a new file's codes can be seen to mean what the fitted did."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

import pandas as pd

from rasch.common.columns import VALUE_LABELS, distinct_values, value_labels
from rasch.common.doubts.codes import means_no_answer
from rasch.common.doubts.declarations import is_as_coded
from rasch.common.errors import DataError, listing
from rasch.common.spelling import folded, level_name, number, shown

KeptLabels = Mapping[str, Mapping[int, str]]
"""By column and code."""

_OWN_NUMBER = re.compile(r"^[(\[]?-?\d+[.:)\]] ")  # as in "1. Agree", which another file may have as "5. Agree"


def labels_of(data: pd.DataFrame, items: Sequence[str], codes: Sequence[Sequence[int]]) -> KeptLabels:
    """The labels that these items' codes have in the data."""
    kept = {}
    for item, scale in zip(items, codes, strict=True):
        if labels := value_labels(data, item):
            kept[item] = {code: str(labels[code]) for code in scale if code in labels}
    return kept


def refuse_moved_labels(data: pd.DataFrame, kept: KeptLabels) -> None:
    """Stop at a label that stands on another code, or a code that has come to mean no answer.

    Labels that are merely worded otherwise, as in a translation, prove nothing.
    """
    faults: dict[str, str] = {}
    for column, labels in kept.items():
        given, code_of = value_labels(data, column), _codes_by_label(labels)
        for code, label in () if is_as_coded(data, column) else given.items():
            lost = code in labels and means_no_answer(label) and not means_no_answer(labels[code])
            if (fitted := code_of.get(_wording(label), code)) != code or lost:
                faults.setdefault(column, f"{shown(code, given)}, where the calibration has {shown(fitted, labels)}")
    if faults:
        first, *others = faults
        likewise = f" The labels of {listing(map(repr, others))} differ too." if others else ""
        raise DataError(
            f"Column {first!r} has {faults[first]}.{likewise} Recode to the calibration's codes, which for {first!r} "
            f"are {listing(shown(code, kept[first]) for code in kept[first])}. "
            + if_rightly_coded("the codes are right and the labels wrong", list(faults))
        )


def in_codes(data: pd.DataFrame, kept: KeptLabels) -> pd.DataFrame:
    """The data as a labelled file has them, where they were saved as text files are: as bare codes, or as labels."""
    if not (bare := [column for column in kept if column in data and not value_labels(data, column)]):
        return data
    coded, labels = data.copy(deep=False), dict(data.attrs.get(VALUE_LABELS, {}))
    for column in bare:
        labels[column] = kept[column]
        if not pd.api.types.is_numeric_dtype(data[column]):
            positions, texts = distinct_values(data, column)
            code_of = _codes_by_label(kept[column])
            codes: list[Any] = [code_of.get(_wording(text), number(str(text), ".")) for text in texts]
            if None in codes:  # the column stays text, so that its other words can be made missing or refused
                codes = [text if code is None else level_name(code) for text, code in zip(texts, codes, strict=True)]
                labels[column] = {str(code): label for code, label in kept[column].items()}
            coded[column] = pd.Series([*codes, None]).take(positions).array
    coded.attrs[VALUE_LABELS] = labels
    return coded


def if_rightly_coded(condition: str, columns: list[str]) -> str:
    """The remedy for a false alarm, in Python and on the command line."""
    return (
        f"If {condition}, name {'the columns' if len(columns) > 1 else repr(columns[0])} in as_coded, which "
        "rasch.declare and score_file take, or after --as-coded."
    )


def _wording(label: Any) -> str:
    return _OWN_NUMBER.sub("", folded(label))


def _codes_by_label(labels: Mapping[int, str]) -> dict[str, int]:
    """Without any label that several codes share."""
    uses = Counter(map(_wording, labels.values()))
    return {_wording(label): code for code, label in labels.items() if uses[_wording(label)] == 1}
