"""Searching a file's columns for those that could be items of a scale, and for the ID and the wave of a panel."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
import pandas as pd

from rasch.common.columns import value_labels
from rasch.common.doubts.columns import ID_NAME
from rasch.common.spelling import folded
from raschdif.study.guesses import MOST_CODES
from raschdif.study.traits import FEWEST_ITEMS

_WORDED_REACH = 6
"""Columns whose answers are the same words may stand this far apart, as they do in a file in alphabetical order."""
_LONG_POOL = 300
"""From this length a new stem starts a new pool, as the time to sort one grows with its cube."""
_MERELY_NUMBERED = re.compile(r"([a-z]|it|item|var|question|col)?([\W_]?\d{1,4})([\W_]\d+)?_?[a-z]?", re.I)
_MOST_WAVES = 20
_PERSON_NAME = re.compile(r"(person|participant|subject|respondent|patient|record|pupil|student)s?|pid|pnr", re.I)
_BEYOND_CHANCE = 4
"""Standard errors."""


@dataclass
class _OpenPool:
    names: list[str] = field(default_factory=list)
    codes: set[str] = field(default_factory=set)
    stems: set[str] = field(default_factory=set)
    last: int = 0

    def takes(self, position: int, stems: set[str], codes: set[str]) -> bool:
        if not _alike(self.codes, codes):
            return False
        reach = _WORDED_REACH if any(re.search(r"[^\W\d]", code) for code in codes & self.codes) else 1
        is_open = len(self.names) < _LONG_POOL or not stems
        return (is_open and position - self.last <= reach) or not self.stems.isdisjoint(stems)


def likely_pools(data: pd.DataFrame, unfit: Sequence[str]) -> list[list[str]]:
    """Columns that have the same few answers, or nearly, and that stand together or share a stem or an ending."""
    pools: list[_OpenPool] = []
    for position, name in enumerate(data.columns):
        labels = value_labels(data, name)
        codes = {folded(labels.get(code, code)) for code in data[name].dropna().unique()[: MOST_CODES + 1]}
        if 2 <= len(codes) <= MOST_CODES and name not in unfit:
            stems = {*_stems(name), *re.findall(r"_[^\W\d_]+$", name)}
            if not (pool := next((pool for pool in reversed(pools) if pool.takes(position, stems, codes)), None)):
                pools.append(pool := _OpenPool())
            pool.names.append(name)
            pool.codes |= codes
            pool.stems |= stems
            pool.last = position
    return [pool.names for pool in pools if len(pool.names) > 1]


def families(names: Sequence[str]) -> dict[str, list[int]]:
    """The positions of the names by the longest stem that enough of them share, and under "" if there is none."""
    counts = Counter(stem for name in names for stem in _stems(name))
    stems = [next((stem for stem in _stems(name) if counts[stem] >= FEWEST_ITEMS), "") for name in names]
    counts, found = Counter(stems), dict[str, list[int]]()
    for position, stem in enumerate(stems):
        found.setdefault(stem if counts[stem] >= FEWEST_ITEMS else "", []).append(position)
    return found


def are_merely_numbered(names: Sequence[str]) -> bool:
    """Names such as q1 and item_2 do not say that their items belong together."""
    return all(map(_MERELY_NUMBERED.fullmatch, names))


def _stems(name: str) -> list[str]:
    """Of bfi_open3: bfi_open and bfi."""
    return list(filter(None, dict.fromkeys(re.split(end, name)[0] for end in (r"[\W_]*\d", r"[\W\d_]"))))


def _alike(codes: set[str], others: set[str]) -> bool:
    """Most codes are shared: an item may lack an answer that nobody chose, or a code for no answer."""
    return len(codes & others) >= max(2, len(codes | others) / 2 + (min(len(codes), len(others)) == 2) / 2)


def likely_ids(names: Sequence[str]) -> list[str]:
    """The columns that are named like an ID, and the first, which is the usual place for one."""
    named = [name for name in names if ID_NAME.search(name) or _PERSON_NAME.fullmatch(name)]
    return list(dict.fromkeys([*named, *names[:1]]))


class PanelGuess(NamedTuple):
    id: str
    wave: str


def likely_panel(data: pd.DataFrame, items: Sequence[str]) -> PanelGuess | None:
    """An ID that repeats, but never within a wave, and whose rows are answered alike.

    Without the last, pupils who are numbered afresh in each school would pass for a panel.
    """
    others = [name for name in data.columns if name not in items]
    for name in likely_ids(others):
        rows = data[data[name].notna()]
        if 1 < (most_rows := rows[name].value_counts().max()) <= _MOST_WAVES and _answered_alike(rows, items, name):
            for wave in others:
                if most_rows <= rows[wave].nunique() <= _MOST_WAVES and not rows.duplicated([name, wave]).any():
                    return PanelGuess(name, wave)
    return None


def _answered_alike(data: pd.DataFrame, items: Sequence[str], column: str) -> bool:
    """Whether a row has more answers in common with the ID's row before it than with other IDs' rows."""
    rows = data[[column, *items]].sort_values(column, kind="stable")
    ids, *answers = (pd.factorize(rows[name])[0] for name in rows)
    shared = np.mean([(codes[1:] == codes[:-1]) & (codes[1:] >= 0) for codes in answers], axis=0)
    same, other = shared[ids[1:] == ids[:-1]], shared[ids[1:] != ids[:-1]]
    error = shared.std() * np.sqrt(1 / len(same) + 1 / max(len(other), 1))
    return bool(len(other) and same.mean() - other.mean() > _BEYOND_CHANCE * error)
