"""Which rows of several results' data are the same person."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import combinations

import numpy as np
import pandas as pd

from dif.fitting.solution import Solution
from rasch.common.arrays import Ints, group_rows
from rasch.common.errors import DataError, counted, listing
from rasch.common.witness import Witness

_MOST_COLUMNS = 30  # that are compared
_SAME_FRAME = "Use one DataFrame for all the scales, or filter it without resetting its index."


@dataclass(frozen=True, eq=False)
class FittedScale:
    """What a fit and a screen have in common."""

    name: str
    items: tuple[str, ...]
    data: pd.DataFrame
    """The columns that the user named, in all the rows."""
    witness: Witness | None
    shared: tuple[str, ...]
    """The columns that must say the same of a person in every scale's data: groups, covariates and the design."""
    solution: Solution


def match_rows(scales: Sequence[FittedScale]) -> tuple[list[Ints], list[str]]:
    """For each scale, a number for each row of its data, which is the same for one person throughout. Then notes.

    Rows go by position where all the indexes are alike, and else by label. What the frames hold must bear that out.
    """
    first, *others = indexes = [scale.data.index for scale in scales]
    if all(index.equals(first) for index in others):
        numbers: list[Ints] = [np.arange(len(first))] * len(scales)
    elif repeated := [repr(scale.name) for scale in scales if not scale.data.index.is_unique]:
        raise DataError(
            f"The scales' data have different rows, and the index of {listing(repeated)} repeats some labels, so the "
            "persons cannot be matched. Call reset_index(drop=True) on the whole DataFrame before filtering it."
        )
    else:
        labels = first.append(others).unique()
        numbers = [labels.get_indexer(index) for index in indexes]
    checked = [_check(*one, *other) for one, other in combinations(zip(scales, numbers, strict=True), 2)]
    note = "Persons are matched by the data's index alone, since some scales' data have no column to check it by."
    return numbers, [] if all(checked) else [note]


def _check(one: FittedScale, numbers: Ints, other: FittedScale, others: Ints) -> bool:
    """Refuse two frames whose matched rows are not the same persons. False if nothing in them can tell."""
    both = f"{one.name!r} and {other.name!r}"
    alike = numbers is others
    here, there = (slice(None),) * 2 if alike else np.intersect1d(numbers, others, True, True)[1:]
    for column in (column for column in one.shared if column in other.shared):
        if n_rows := _n_unequal(one.data[column].iloc[here], other.data[column].iloc[there]):
            raise DataError(
                f"The scales {both} come from different data: column {column!r} differs in {counted(n_rows, 'row')}. "
                + _SAME_FRAME
            )
    if alike and one.witness and other.witness and one.witness.values.equals(other.witness.values):
        return True
    checked = False
    for verdicts in _comparisons(one, numbers, other, others):
        differing = [repr(column) for column, agrees in verdicts.items() if not agrees]
        if 2 * len(differing) > len(verdicts):  # a few may have been computed anew between the fits
            raise DataError(
                f"The scales {both} come from different data: rows with the same index differ in "
                f"{listing(differing, 3)}. {_SAME_FRAME}"
            )
        checked |= bool(verdicts)
    numbered = all(scale.data.index.equals(pd.RangeIndex(len(scale.data))) for scale in (one, other))
    if not checked and numbered and len(numbers) != len(others):
        raise DataError(
            f"The data of {both} have {len(numbers):,} and {len(others):,} rows, each numbered from 0, and no column "
            f"in common, so the persons cannot be matched. {_SAME_FRAME}"
        )
    return checked


def _n_unequal(one: "pd.Series[float]", other: "pd.Series[float]") -> int:
    if one.equals(other):
        return 0
    codes = pd.factorize(np.concatenate([one.to_numpy(object), other.to_numpy(object)]))[0]
    return int(np.count_nonzero(codes[: len(one)] != codes[len(one) :]))


def _comparisons(one: FittedScale, numbers: Ints, other: FittedScale, others: Ints) -> Iterator[dict[str, bool]]:
    """Each witness against the other scale's own columns, and the two witnesses in the columns that are left."""
    sides = ((one, numbers), (other, others))
    seen = [None if each.witness is None else (each.witness.values, of[each.witness.rows]) for each, of in sides]
    for witness, (scale, of) in zip(seen, sides[::-1], strict=True):
        if witness is not None:
            yield _agreement(*witness, scale.data, of)
    if seen[0] is not None and seen[1] is not None:
        yield _agreement(seen[0][0].drop(columns=[*one.data, *other.data], errors="ignore"), seen[0][1], *seen[1])


def _agreement(one: pd.DataFrame, numbers: Ints, other: pd.DataFrame, others: Ints) -> dict[str, bool]:
    """For each common column that varies in the common rows: whether it is the same, or the same but recoded."""
    _, here, there = np.intersect1d(numbers, others, assume_unique=True, return_indices=True)
    single = [frame.columns.drop_duplicates(keep=False) for frame in (one, other)]
    names = single[0].intersection(single[1])[:_MOST_COLUMNS]
    values = np.stack([one[names].iloc[here].to_numpy(object), other[names].iloc[there].to_numpy(object)])
    verdicts = {}
    for name, pair in zip(names, values.transpose(2, 0, 1), strict=True):
        first, second = pair[:, ~pd.isna(pair).any(axis=0)].astype(str)
        n_first, n_second, n_pairs = (
            len(group_rows(keys, len(first))[1]) for keys in ([first], [second], [first, second])
        )
        if n_pairs > 1:
            # Values that hardly repeat, such as identifiers, would pass for a recoding of any others.
            recoded = n_pairs == max(n_first, n_second) <= len(first) / 2
            verdicts[name] = recoded or bool((first == second).all())
    return verdicts
