"""What `raschdif init` can tell about a scale: the order of its answers, and which codes are no answers."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd

from rasch.common.answer_words import agree
from rasch.common.columns import value_labels
from rasch.common.doubts.codes import means_no_answer, no_answer_codes
from rasch.common.doubts.evidence import ItemEvidence
from rasch.common.meanings import by_meaning
from rasch.common.spelling import folded

MOST_CODES = 11


@dataclass(frozen=True)
class ScaleGuess:
    answers: list[Any]
    """From the lowest, as far as that can be told."""
    meanings: list[str]
    """Each answer's label in most of the items, folded."""
    missing: list[Any]
    is_ordered: bool
    """Whether the file or the words themselves give that order. Otherwise only the answers' correlations do."""
    mirrored: list[str]
    """The items whose labels run the other way."""

    @property
    def highest(self) -> object:
        """The answer that scores highest, or None if that cannot be told."""
        codes = self.answers
        if sorted(self.meanings) == ["no", "yes"]:
            return codes[self.meanings.index("yes")]
        is_words = any(isinstance(code, str) for code in codes)
        has_gaps = not is_words and any(higher - lower != 1 for lower, higher in pairwise(sorted(codes)))
        is_ladder = self.is_ordered and not has_gaps and (2 if is_words else 3) <= len(codes) <= MOST_CODES
        return codes[-1] if is_ladder or codes == [0, 1] else None


def guess_scale(data: pd.DataFrame, items: Sequence[str]) -> ScaleGuess:
    used = {item: data[item].dropna().unique().tolist() for item in items}
    codes = sorted({code for item in items for code in used[item]}, key=lambda code: (isinstance(code, str), code))
    if len(codes) > 10 * MOST_CODES:
        return ScaleGuess(codes, [], [], False, [])
    labels = {code: Counter(_label(data, item, code) for item in items if code in used[item]) for code in codes}
    usual = {code: counts.most_common(1)[0][0] for code, counts in labels.items()}
    is_words = any(isinstance(code, str) for code in codes)
    stated = _stated_order(data, items, codes) if is_words else codes
    # Among words of unknown order, "Not sure" is taken for an end.
    in_order = stated or sorted(codes, key=lambda code: bool(no_answer_codes({0: "", 1: usual[code]})))
    doubtful = no_answer_codes({code: usual[code] for code in in_order if stated or usual[code] != "undecided"})
    missing = [c for c in codes if c in doubtful and (len(labels[c]) == 1 or all(map(means_no_answer, labels[c])))]
    answers = [code for code in in_order if code not in missing]
    meant = by_meaning(answers, usual)
    if not stated:
        known = _numbered(answers) or meant
    else:
        known = answers if answers in (meant, meant[::-1]) else meant or answers
    answers = known or _order_in_data(data, items, answers)
    meanings = [usual[code] for code in answers]
    mirrored = [item for item in items if meanings != meanings[::-1] == [_label(data, item, code) for code in answers]]
    return ScaleGuess(answers, meanings, missing, bool(known), mirrored)


def _label(data: pd.DataFrame, item: str, code: Any) -> str:
    return folded(value_labels(data, item).get(code, code))


def _stated_order(data: pd.DataFrame, items: Sequence[str], codes: list[Any]) -> list[Any]:
    """The order of the R factors that have all the codes, unless they differ."""
    orders = [
        [level for level in dtype.categories if level in codes]
        for dtype in data[list(items)].dtypes
        if isinstance(dtype, pd.CategoricalDtype) and dtype.ordered and set(codes) <= set(dtype.categories)
    ]
    return orders[0] if orders and agree(orders) else []


def _numbered(answers: list[Any]) -> list[Any]:
    """Answers that each start with another number, from the lowest. Otherwise none."""
    by_number = {int(found[0]): answer for answer in answers if (found := re.match(r"-?\d+\b", folded(answer)))}
    return [by_number[rank] for rank in sorted(by_number)] if len(by_number) == len(answers) else []


def scored(data: pd.DataFrame, items: Sequence[str], answers: list[Any]) -> ItemEvidence:
    positions = [pd.Index(answers).get_indexer(pd.Index(data[item].astype(object))) for item in items]
    return ItemEvidence.of(np.array(positions, dtype=np.int8).T)


def _order_in_data(data: pd.DataFrame, items: Sequence[str], answers: list[Any]) -> list[Any]:
    """Neighbouring answers are given by the same persons, so correspondence analysis lines them up in any language."""
    if len(answers) < 3 or len(items) < 2:
        return answers
    scores = scored(data, items, answers).scores
    counts = np.array([(scores == k).sum(axis=0) for k in range(len(answers))], dtype=float)
    together = counts @ counts.T - np.diag(counts.sum(axis=1))
    root = np.sqrt(np.maximum(together.sum(axis=1), 1))
    position = np.linalg.eigh(together / np.outer(root, root))[1][:, -2] / root
    return [answers[k] for k in np.argsort(position)]
