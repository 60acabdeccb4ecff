"""Whether the rows that share an identifier can be one person's, or the numbers start again in each school or year.

A person's answers are alike from one occasion to the next, and those of strangers with one number are not. The measure
is the intraclass correlation of a one-way analysis of variance, here called the stability.
"""

import re
from collections.abc import Hashable

import numpy as np
import pandas as pd

from rasch.common.answers import Scores
from rasch.common.arrays import Floats, Ints, group_rows, some_of
from rasch.common.doubts.declarations import if_as_coded, is_as_coded
from rasch.common.doubts.evidence import ItemEvidence
from rasch.common.doubts.order import directions
from rasch.common.errors import DataError, counted

_LOW_STABILITY = 0.3
"""That of a short scale, with a reliability of 0.6, whose trait correlates only 0.5 between occasions."""
_FALSE_ALARMS = 0.001
"""The chance of stopping such a panel."""
_STRANGERS = 0.1
"""The most that a shared number explains, as it does a little where each class is listed by sex or by age."""
_OCCASION = re.compile(r"(?<![a-z])(wave|time(point)?|visit|occasion|session|event)(?![a-z])", re.IGNORECASE)
"""Rows that differ in a column of such a name can be one person's, however unlike their answers."""
_IDS, _ROWS_EACH = 2_000, 20  # which give the stability to about 0.02


def refuse_false_panel(data: pd.DataFrame, column: str | None, scores: Scores, rows: Ints) -> None:
    """`scores` are those of the data's `rows`, and `column` is the one that was given as the person."""
    if column is None or is_as_coded(data, column):
        return
    ids = pd.factorize(data[column].iloc[rows].where(scores.max(axis=1) >= 0))[0]
    sizes = np.bincount(ids[ids >= 0])
    chosen = np.flatnonzero(np.isin(ids, some_of(np.flatnonzero(sizes > 1), _IDS)))
    turn = pd.Series(chosen).groupby(ids[chosen]).cumcount().to_numpy()
    chosen, turn = chosen[turn < _ROWS_EACH], turn[turn < _ROWS_EACH]
    person, first = group_rows([ids[chosen]], len(chosen))
    if len(first) < 2:
        return
    answer = _mean_answers(scores[chosen])
    if not _are_strangers(answer, person, turn):
        return
    within = _telling_apart(data.iloc[rows[chosen]], person)
    if any(_OCCASION.search(str(name)) for name in within):
        return
    # The file may be in no order, and a large change between the occasions would then pass for instability.
    name = min(within, key=lambda name: within[name].max(), default=None)
    if name is not None and not _are_strangers(answer, person, within[name]):
        return
    where = "school, country or year" if name is None else repr(name)
    raise DataError(
        f"Column {column!r} would make {counted(sizes.sum(), 'row')} into {counted(len(sizes), 'person')}, but rows "
        "with the same value answer no more alike than strangers do. The numbers seem to start again in each "
        f"{where}. If each row is another person, leave out `person`, or in a study file set person = false under "
        "[design]. If it is a panel, give each person a value that no other has. "
        + if_as_coded("each has one already", column)
    )


def _mean_answers(scores: Scores) -> Floats:
    """With each item centred, and turned round if it runs against the others."""
    evidence = ItemEvidence(scores.T, np.ones(len(scores), dtype=np.float32))
    signs = directions(evidence, [""] * scores.shape[1])
    return np.asarray(signs @ evidence.centred / evidence.given.sum(axis=0))


def _are_strangers(answer: Floats, person: Ints, occasion: Ints) -> bool:
    from scipy.special import fdtr

    answer = answer - (np.bincount(occasion, answer) / np.bincount(occasion))[occasion]
    sizes = np.bincount(person)
    means = np.bincount(person, answer) / sizes
    df_between, df_within = len(sizes) - 1, len(answer) - len(sizes) - int(occasion.max())
    between, within = sizes @ means**2, ((answer - means[person]) ** 2).sum()
    if df_within < 1 or within < 1e-9:
        return False
    ratio = (between / df_between) / (within / df_within)
    rows_each = (len(answer) - sizes @ sizes / len(answer)) / df_between

    def expected(stability: float) -> float:
        return float(1 + rows_each * stability / (1 - stability))

    too_low = fdtr(df_between, df_within, ratio / expected(_LOW_STABILITY)) < _FALSE_ALARMS
    return bool(too_low and ratio < expected(_STRANGERS))


def _telling_apart(data: pd.DataFrame, person: Ints) -> dict[Hashable, Ints]:
    """The columns of groups in none of which a person has two rows, such as the wave or the school."""
    found: dict[Hashable, Ints] = {}
    for name, values in data.items():
        group = pd.factorize(values.astype(str), use_na_sentinel=False)[0]
        if 2 * group.max() < len(group) and len(group_rows([person, group], len(group))[1]) == len(group):
            found[name] = group
    return found
