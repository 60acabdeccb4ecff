"""Searching a file's columns for its scales, and for the ID and the wave of a panel."""

import re
from collections.abc import Sequence
from itertools import groupby
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from rasch.common.columns import value_labels
from rasch.common.doubts.columns import ID_NAME
from rasch.common.spelling import folded
from raschdif.study.guesses import MOST_CODES

MAIN_SCALE = "Main scale"
_FEWEST_ITEMS = 3
_MOST_SCALES = 8
"""More would make a first appendix too long to read."""
_MOST_WAVES = 20
_PERSON_NAME = re.compile(r"(person|participant|subject|respondent|patient|record|pupil|student)s?|pid|pnr", re.I)
_BEYOND_CHANCE = 4
"""Standard errors."""


def likely_scales(data: pd.DataFrame, unfit: Sequence[str]) -> dict[str, list[str]]:
    """By name: the families of items, such as calm1 to calm5, if there are several. Otherwise the longest run."""
    runs = _runs(data, unfit)
    families: dict[str, list[str]] = {}
    for run in runs:
        for stem, names in groupby(run, key=lambda name: re.split(r"[\W\d_]", name)[0]):
            if stem and len(family := list(names)) >= max(_FEWEST_ITEMS, len(families.get(stem, ()))):
                families[stem] = family
    longest = max(runs, key=len, default=[])
    in_families = {name for family in families.values() for name in family}
    if len(families) < 2 or 2 * len(in_families.intersection(longest)) <= len(longest):
        return {MAIN_SCALE: longest} if len(longest) > 1 else {}
    kept = sorted(families, key=lambda stem: -len(families[stem]))[:_MOST_SCALES]
    return {stem: family for stem, family in families.items() if stem in kept}


def _runs(data: pd.DataFrame, unfit: Sequence[str]) -> list[list[str]]:
    """Neighbouring columns that have the same few codes, or nearly."""
    runs: list[tuple[set[Any], list[str]]] = []
    for name in data.columns:
        labels = value_labels(data, name)
        codes = {folded(labels.get(code, code)) for code in data[name].dropna().unique()[: MOST_CODES + 1]}
        if not 2 <= len(codes) <= MOST_CODES or name in unfit:
            runs.append((set(), []))
        elif runs and _alike(runs[-1][0], codes):
            runs[-1][0].update(codes)
            runs[-1][1].append(name)
        else:
            runs.append((codes, [name]))
    return [names for _, names in runs]


def _alike(codes: set[Any], others: set[Any]) -> bool:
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
