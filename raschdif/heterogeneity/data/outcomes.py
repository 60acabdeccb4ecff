"""An experiment's outcome, read from a DataFrame and checked."""

import numpy as np
import pandas as pd

from dif.design.families import answers_model
from rasch.common.answers import read_answers
from rasch.common.arrays import Floats, ratio
from rasch.common.columns import categories, is_category, numbers, value_counts, value_labels
from rasch.common.covariates import require_plain_size
from rasch.common.doubts.codes import stray_codes
from rasch.common.errors import DataError, listing
from rasch.common.spelling import level_name
from raschdif.heterogeneity.data.columns import OutcomeModel, ScaleOutcome, TrialColumns
from raschdif.heterogeneity.data.levels import described, level_one, named_level


def read_outcome(data: pd.DataFrame, columns: TrialColumns) -> tuple[Floats, str | None]:
    """The outcome as numbers and, if it is binary, the name of the level that counts as 1.

    A scale has each person's mean answer, until its trait is measured.
    """
    outcome, event, model = columns.outcome, columns.event, columns.model
    if isinstance(outcome, ScaleOutcome):
        if event is not None or model == "probit":
            raise DataError(f"{outcome.name!r} is a scale, so it takes no `event` and no probit.")
        scores = read_answers(data, outcome.items, model=answers_model(outcome.model), scale=outcome.scale).scores
        return ratio(np.maximum(scores, 0).sum(axis=1, dtype=float), (scores >= 0).sum(axis=1, dtype=float)), None
    textual = not pd.api.types.is_numeric_dtype(data[outcome]) and is_category(data, outcome)
    if not textual and data[outcome].nunique() > 2 and event is None and model != "probit":
        return _continuous(data, outcome, model), None
    levels = categories(data, outcome)
    if len(levels.levels) < 2:
        raise DataError(
            f"The outcome {outcome!r} is constant. Its values are: {described(levels)}. Choose an outcome that varies."
        )
    if len(levels.levels) > 2:
        if event is None and model != "probit":
            return _continuous(data, outcome, model), None
        raise DataError(
            f"A binary outcome must have two values, but {outcome!r} has {len(levels.levels):,}: {described(levels)}. "
            "Recode it, or leave out `event` and `model` to treat it as continuous."
        )
    if model == "linear" and event is None:
        return numbers(data, outcome), None
    one = level_one(levels) if event is None else named_level(levels, event, outcome)
    if one is None:
        raise DataError(
            f"It is not clear which value of {outcome!r} is the one to count: {described(levels)}. "
            f"Name it, as in event={levels.values[1]!r}."
        )
    return np.where(levels.codes < 0, np.nan, levels.codes == one), None if model == "linear" else levels.levels[one]


def _continuous(data: pd.DataFrame, outcome: str, model: OutcomeModel) -> Floats:
    y = numbers(data, outcome)
    require_plain_size(outcome, y)
    values, counts = np.unique(y[~np.isnan(y)], return_counts=True)
    if model == "auto" and value_labels(data, outcome) and is_category(data, outcome):
        raise DataError(
            f"The outcome {outcome!r} has {len(values)} labelled categories: {described(categories(data, outcome))}. "
            'Blank those that mean a missing answer. If the rest form a scale, set model="linear".'
        )
    if model == "auto" and (strays := values[stray_codes(values, counts)].tolist()):
        raise DataError(
            f"The outcome {outcome!r} has {value_counts(y[np.isin(y, strays)])}, apart from its other values "
            f"({listing(level_name(value) for value in values if value not in strays)}), like codes for missing "
            'answers. Blank them or, if they are real amounts, set model="linear".'
        )
    return y
