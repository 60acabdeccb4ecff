"""Which actor, if any, endorsed the policy in each answer."""

import difflib
import re
from collections.abc import Sequence
from itertools import combinations

import numpy as np
import pandas as pd

from rasch.common.arrays import Flags, Ints
from rasch.common.bounds import require_within
from rasch.common.columns import Categories, categories, level_name
from rasch.common.errors import DataError, counted, listing, suggestion
from raschdif.endorsement.limits import MAX_ACTORS


def read_endorsers(
    data: pd.DataFrame, columns: Sequence[str], answered: Flags, control: object, actors: Sequence[object] | None
) -> tuple[tuple[str, ...], Ints]:
    """The control and then the actors, and each question's place among them, answered or not. -1 is none."""
    found = [categories(data, column) for column in columns]
    for column, in_column, given in zip(columns, found, answered.T, strict=True):
        require_within(
            len(in_column.levels) - 1, MAX_ACTORS, f"endorsers in {column!r}", "Check that it is the right column."
        )
        if n_blank := int((given & (in_column.codes < 0)).sum()):
            raise DataError(
                f"Column {column!r} is blank in {counted(n_blank, 'row')} with an answer. "
                f"Fill in the endorser, or {control!r} where there was none."
            )
    names = _names(found)
    counts = pd.DataFrame(
        [
            pd.Series(np.bincount(in_column.codes[given], minlength=len(in_column.levels)), level_names, dtype=float)
            for in_column, level_names, given in zip(found, names, answered.T, strict=True)
        ]
    ).fillna(0)
    counts = counts.loc[:, counts.sum() > 0]
    by_code = {
        level_name(v): name
        for in_column, level_names in zip(found, names, strict=True)
        for v, name in zip(in_column.values, level_names, strict=True)
    }

    def named(level: object) -> str:
        return level_name(level) if level_name(level) in counts else by_code.get(level_name(level), level_name(level))

    if actors is None:
        _refuse_respellings(counts)
    if named(control) not in counts:
        raise DataError(f"No answer has the control endorser {control!r}. {suggestion(control, counts.columns)}")
    others = [name for name in counts.columns if name != named(control)]
    if not others:
        raise DataError(f"Every answer in {listing(map(repr, columns))} is a control. Check the endorser columns.")
    require_within(len(others), MAX_ACTORS, "actors", "Check the endorser columns.")
    order = [named(control), *(others if actors is None else _as_listed([named(a) for a in actors], counts[others]))]
    places = [np.append(pd.Index(order).get_indexer(pd.Index(level_names)), -1) for level_names in names]
    return tuple(order), np.column_stack([place[one.codes] for place, one in zip(places, found, strict=True)])


def _names(found: Sequence[Categories]) -> list[list[str]]:
    """Each column's levels. A code that has a label in another column, and none here, is the same endorser."""
    labels: dict[str, set[str]] = {}
    for in_column in found:
        for value, level in zip(in_column.values, in_column.levels, strict=True):
            if level != level_name(value):
                labels.setdefault(level_name(value), set()).add(level)
    return [
        [min(labels[level]) if len(labels.get(level, ())) == 1 else level for level in in_column.levels]
        for in_column in found
    ]


def _as_listed(listed: list[str], counts: pd.DataFrame) -> list[str]:
    for name in listed:
        if name not in counts:
            raise DataError(f"actors lists {name!r}, who endorses no answer. {suggestion(name, counts.columns)}")
    if unlisted := [f"{name!r} ({counted(n, 'answer')})" for name, n in counts.sum().items() if name not in listed]:
        raise DataError(
            f"The endorser columns have {listing(unlisted)}, which actors does not list. Recode or list them."
        )
    return list(dict.fromkeys(listed))


def _refuse_respellings(counts: pd.DataFrame) -> None:
    """`counts` has the answers by column and name. Randomisation gives true actors like counts in shared columns."""
    totals = counts.sum()
    for one, other in combinations(counts.columns[: MAX_ACTORS + 1], 2):
        rare = min(totals[one], totals[other]) < 0.2 * max(totals[one], totals[other])
        apart = not (counts[one] * counts[other]).any()
        if _same(one, other) or ((rare or apart) and _alike(one, other)):
            raise DataError(
                f"An endorser seems to be spelt two ways: {one!r} ({counted(totals[one], 'answer')}) and {other!r} "
                f"({counted(totals[other], 'answer')}). Use one spelling or, if they differ, list every actor in "
                "`actors`."
            )


def _words(name: str) -> list[str]:
    return re.findall(r"[^\W\d_]+|\d+", name.casefold())


def _same(one: str, other: str) -> bool:
    """But for case, spaces and punctuation."""
    return "".join(_words(one)) == "".join(_words(other)) and any(map(str.isalpha, one))


def _alike(one: str, other: str) -> bool:
    """A slip of the keys apart. Names that differ in a number or a lone letter, as "party A" and "party B", are not."""
    differing = set(_words(one)) ^ set(_words(other))
    if all(len(word) == 1 or word.isdigit() for word in differing):
        return False
    return difflib.SequenceMatcher(None, "".join(_words(one)), "".join(_words(other))).ratio() >= 0.8
