"""What `raschdif init` takes a file's columns for: its scales, its groups, a panel's ID and the survey's design."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import pandas as pd

from rasch.common.columns import is_category
from rasch.common.doubts.columns import NAME_OF_GROUPS
from rasch.common.errors import DataError
from raschdif.files.survey import VARIABLE_LABELS
from raschdif.study.guesses import MOST_CODES
from raschdif.study.proposals import ProposedScale, by_name, proposed_scales
from raschdif.study.searching import PanelGuess, families, likely_panel, likely_pools
from raschdif.study.traits import FEWEST_ITEMS

_MOST_SCALES = 8
"""More would make a first appendix too long to read."""
_MOST_GROUPS = 12
_DESIGN_NAMES = {
    "weights": r"w|wts?\w*|\w*(weight|wgt|wght)\w*|\w+_?wt",
    "strata": r"\w*strat(um|a)?|jkzone",
    "psu": r"\w*psu|school(_?id)?|cluster|jkrep",
}
_REPLICATE_NAMES = r"\w*(wt|wgt|wgtp|wght|weight|rep|bsw|fstr)_?\d+"
_LEAST_REPLICATES = 10
_BOOKKEEPING = (
    r"status|finished|progress|user ?language|distribution ?channel|(collector|response) ?_?id"
    r"|(start|end|recorded) ?_?date"
)
"""What Qualtrics and SurveyMonkey record about a response, which is neither an item nor a likely group."""
_UNIT_NAMES = r"(id_?)?(school|class|cluster|psu|interviewer|clinic)(_?id)?|\w+_(id|code)|id_\w+"
_GROUP_NAMES = r"group|country|\w*sex|gender|female|ideo(logy)?"


@dataclass(frozen=True)
class ColumnRoles:
    scales: dict[str, ProposedScale]
    spare: list[ProposedScale]
    """Further scales, which are measured less well."""
    loose: list[str]
    """Columns that look like items, but belong to no scale."""
    groups: list[str]
    numbers: list[str]
    """Those of the groups that are to be screened along."""
    panel: PanelGuess | None
    design: dict[str, str]
    """By the keys of `[design]`."""
    others: list[str]
    """All but the items and the groups."""


def column_roles(data: pd.DataFrame, given: list[str], groups: list[str]) -> ColumnRoles:
    """The items and the groups are guessed unless they are given."""
    unfit = [name for name in data.columns if re.fullmatch(_GROUP_NAMES, name, re.I) or _is_bookkeeping(data, name)]
    candidates = data[given or [name for name in data.columns if name not in groups]]
    pools = [given] if given else likely_pools(candidates, unfit)
    if not pools:
        raise DataError("No columns look like the items of a scale. Name them with --items.")
    found = proposed_scales(data, pools, are_given=bool(given))
    best_first = sorted(found, key=lambda scale: (scale.guess.highest is None, -scale.strength))
    spare = [] if given else best_first[_MOST_SCALES:]
    scales = by_name([scale for scale in found if scale not in spare])
    items = [item for scale in scales.values() for item in scale.items]
    others = [name for name in data.columns if name not in items]
    panel = likely_panel(data, items)
    groups = groups or _likely_groups(data, others, panel)[:1]
    return ColumnRoles(
        scales=scales,
        spare=spare,
        loose=[name for name in _loose(candidates, pools, found) if given or name not in unfit],
        groups=groups,
        numbers=[name for name in groups if _is_number(data, name)],
        panel=panel,
        design=_likely_design(others),
        others=[name for name in others if name not in groups],
    )


def _is_bookkeeping(data: pd.DataFrame, name: str) -> bool:
    titles = (name, data.attrs[VARIABLE_LABELS].get(name, "") if re.fullmatch(r"V\d+", name) else "")
    return any(re.fullmatch(_BOOKKEEPING, title, re.I) for title in titles)


def _loose(data: pd.DataFrame, pools: Sequence[list[str]], found: Sequence[ProposedScale]) -> list[str]:
    names, placed = list(data.columns), {item for scale in found for item in scale.items}
    kin = [[names[k] for k in family] for stem, family in families(names).items() if stem]
    alike = {name for pool in pools if len(pool) >= FEWEST_ITEMS for name in pool}
    related = (name for family in kin if not placed.isdisjoint(family) for name in family)
    alike |= {name for name in related if data[name].nunique() <= MOST_CODES}
    return [name for name in names if name in alike and name not in placed]


def _likely_groups(data: pd.DataFrame, names: Sequence[str], panel: PanelGuess | None) -> list[str]:
    """From the likeliest."""
    few = [name for name in names if not _is_bookkeeping(data, name) and 2 <= data[name].nunique() <= _MOST_GROUPS]
    named = [name for name in few if re.fullmatch(_GROUP_NAMES, name, re.I)]
    named.sort(key=lambda name: name.lower()[1:].endswith("sex"))  # which may be somebody else's, or an act
    return [*named, *([panel.wave] if panel else []), *(name for name in few if is_category(data, name)), *few]


def _is_number(data: pd.DataFrame, name: str) -> bool:
    """Such as age: too many values to be groups, and neither labels nor a name that make them so."""
    named = NAME_OF_GROUPS.fullmatch(name) or re.fullmatch(_UNIT_NAMES, name, re.I)
    return data[name].nunique() > _MOST_GROUPS and not is_category(data, name) and not named


def _likely_design(names: Sequence[str]) -> dict[str, str]:
    numbered = Counter(re.sub(r"\d+$", "*", name) for name in names if re.fullmatch(_REPLICATE_NAMES, name, re.I))
    replicates = next((pattern for pattern, count in numbered.most_common(1) if count >= _LEAST_REPLICATES), None)
    names = [name for name in names if re.sub(r"\d+$", "*", name) != replicates]
    found = {
        key: next((name for name in names if re.fullmatch(pattern, name, re.I)), None)
        for key, pattern in _DESIGN_NAMES.items()
        if key == "weights" or not replicates
    }
    return {key: name for key, name in (found | {"replicates": replicates}).items() if name}
