"""Columns that a study could be taken to mean in two ways. Each is refused, with the key that settles it."""

from collections.abc import Collection, Sequence
from typing import Any

import numpy as np
import pandas as pd

from rasch.common.arrays import Flags
from rasch.common.columns import categories, is_category, refuse_merged_numbers, value_labels
from rasch.common.covariates import read_covariate
from rasch.common.doubts.columns import refuse_false_groups, refuse_false_numbers
from rasch.common.doubts.declarations import is_as_coded
from rasch.common.errors import DataError, listing
from rasch.common.spelling import shown
from raschdif.files import lost
from raschdif.study.coding import Recode
from raschdif.study.protocol import ColumnUse
from raschdif.study.schema import Study


def refuse_lost_values(raw: pd.DataFrame, column: str, missing_codes: Sequence[object], rule: Recode) -> None:
    """`missing_codes = [8, 9]` is meant for the answers, and would take countries 8 and 9 out of thirty as well."""
    remedy = (
        "Move the codes to the scale's missing. If one means no answer here too, list it in missing under "
        f"[recode.{column}]."
    )
    unsettled = [code for code in missing_codes if code not in rule.missing]
    lost.refuse_lost_values(raw, column, unsettled, "data.missing_codes", remedy)


def as_coded(study: Study) -> tuple[str, ...]:
    """The columns whose codes the study has settled, so that the methods do not doubt them again."""
    settled = [name for name, rule in study.recode.items() if rule.is_exhaustive or rule.categorical is False]
    items = [item for scale in study.scales.values() for item in scale.items]  # `check_scale` has seen them
    return tuple(dict.fromkeys([*study.data.as_coded, *settled, *items]))


def check_sample(study: Study, data: pd.DataFrame, rows: Flags, use: ColumnUse) -> None:
    """The methods' own checks of the columns, made before any analysis runs."""
    for name in use.clusters:
        refuse_merged_numbers(data, name)
    for name in use.groups:
        refuse_false_groups(data, name, categories(data, name), rows)
    for name in use.terms:
        read_covariate(data, name, study.data.as_text, rows)
    for name in use.covariates:
        if study.recode.get(name, Recode()).categorical is False and name not in study.data.as_coded:
            # It is a number, as the study says, but that does not make its 99 an age.
            refuse_false_numbers(data, name, *np.unique(data[name][rows].dropna(), return_counts=True))


def checked(study: Study, data: pd.DataFrame, uses: Collection[ColumnUse]) -> list[str]:
    """Refuse the columns that only a whole study shows to be doubtful. Returns notes on those that are unusual."""
    groups = [name for use in uses for name in use.groups]
    terms = dict.fromkeys(name for use in uses for name in use.terms)
    slopes = [name for name in terms if not is_category(data, name) and not is_as_coded(data, name)]
    for name in slopes:
        if name in groups:
            _refuse_groups_as_slope(data[name], name)
    return [note for name in slopes for note in _partly_labelled(data, name)]


def _refuse_groups_as_slope(values: "pd.Series[Any]", name: str) -> None:
    if (n_groups := values.nunique()) > 2:
        raise DataError(
            f"Column {name!r} makes {n_groups:,} groups in one analysis, but its codes would be a slope in another. "
            f"Under [recode.{name}], set categorical = true for groups, or false for a slope."
        )


def _partly_labelled(data: pd.DataFrame, name: str) -> list[str]:
    """It counts as a number, which is right for an age with "89 or older"."""
    labels = value_labels(data, name)
    labelled = listing(shown(code, labels) for code in sorted(data[name].dropna().unique().tolist()) if code in labels)
    if not labelled:
        return []
    return [f"Only some codes of {name!r} have labels, so a formula takes it as a number, with {labelled}."]
