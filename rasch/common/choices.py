"""Multiple-choice items as they were answered: who chose which option, and what each option counts for."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from rasch import limits
from rasch.common.arrays import Flags, Ints
from rasch.common.bounds import require_within
from rasch.common.columns import as_names, categories, require_columns, value_labels
from rasch.common.errors import DataError, listing
from rasch.common.spelling import among, folded, level_name

KEY, WRONG, OMITTED, MISSING = "key", "wrong", "omitted", "missing"
"""The kinds of entry. The last two mean no answer: one scores as wrong, and the other not at all."""
_MOST_ENTRIES = 12
"""Of each kind, for one item. Printed options are fewer, so only answers that were written in are pooled."""


@dataclass(frozen=True, eq=False)
class Choices:
    """One item."""

    names: Sequence[str]
    kinds: NDArray[np.str_]
    chosen: Ints
    """Each row's position in `names`, or -1 for a blank."""

    @classmethod
    def of(cls, names: Sequence[str], chosen: Ints, kinds: Mapping[str, Flags], key: str) -> "Choices":
        """Each entry is of the first of these kinds that marks it, or else wrong. A key that nobody chose is added."""
        found = np.select(list(kinds.values()), list(kinds), WRONG)
        if not kinds[KEY].any():
            names, found = [*names, key], np.append(found, KEY)
        return cls(names, found, chosen).tidied()

    @property
    def are_options(self) -> Flags:
        return np.isin(self.kinds, (KEY, WRONG))

    @property
    def scores(self) -> NDArray[np.int8]:
        """1 or 0, and -1 where there is no score."""
        by_entry = np.where(self.kinds == MISSING, -1, self.kinds == KEY)
        return np.append(by_entry, -1).astype(np.int8)[self.chosen]

    def with_key(self, option: int) -> "Choices":
        kinds = np.where(self.are_options, WRONG, self.kinds)
        kinds[option] = KEY
        return replace(self, kinds=kinds)

    def tidied(self, is_hidden: Callable[[str], bool] = lambda name: False) -> "Choices":
        """The options first. Spellings of a name share an entry, as do the rare or hidden ones of each kind."""
        counts = np.bincount(self.chosen + 1, minlength=len(self.names) + 1)[1:]
        by_kind: dict[str, dict[str, str]] = {kind: {} for kind in self.kinds}
        names = list(self.names)
        for entry in np.argsort(-counts, kind="stable"):
            name, spellings = names[entry], by_kind[self.kinds[entry]]
            if len(spellings) < _MOST_ENTRIES and not is_hidden(name):
                spellings.setdefault(folded(name), name)
            names[entry] = spellings.get(folded(name), f"(other {self.kinds[entry]})")
        kinds = {names[entry]: self.kinds[entry] for entry in np.argsort(~self.are_options, kind="stable")}
        position = {name: k for k, name in enumerate(kinds)}
        moved = np.array([*(position[name] for name in names), -1], dtype=np.int8)
        return Choices(list(kinds), np.array(list(kinds.values())), moved[self.chosen])

    def select(self, rows: Ints) -> "Choices":
        return replace(self, chosen=self.chosen[rows])


def read_choices(
    data: pd.DataFrame, key: "Mapping[str, Any] | pd.Series[Any]", omitted: Any, missing_codes: Any
) -> dict[str, Choices]:
    if not isinstance(key, Mapping | pd.Series):
        raise DataError('key must give the right answers by item, as in {"q1": "B", "q2": ["A", "D"]}.')
    right = {item: as_names(answers) for item, answers in dict(key).items()}
    require_columns(data, right)
    require_within(len(right), limits.MAX_ITEMS, "items", "Analyse fewer at a time.")
    columns = {item: categories(data, item) for item in right}
    in_test = list({value for column in columns.values() for value in column.values})
    found = {}
    for item, column in columns.items():
        is_key, is_omitted, is_missing = (
            among(as_names(codes), column.values, value_labels(data, item))
            for codes in (right[item], omitted, missing_codes)
        )
        if (is_key.astype(int) + is_omitted + is_missing > 1).any():
            raise DataError(f"A value of {item!r} is in two of `key`, `omitted` and `missing_codes`. Keep it in one.")
        if not is_key.any() and not among(right[item], in_test, {}).any():
            raise DataError(
                f"Nobody answered {item!r}, or any other item, with its key {right[item]!r}. Its answers are "
                f"{listing(column.levels) or 'all blank'}. Correct the key."
            )
        kinds = {KEY: is_key, OMITTED: is_omitted, MISSING: is_missing}
        found[item] = Choices.of(column.levels, column.codes, kinds, " or ".join(map(level_name, right[item])))
    return found
