"""The plain difference in means, overall and by group: the paper's Table 1."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Unpack

import numpy as np
import pandas as pd

from rasch.common.arrays import members
from rasch.common.bounds import require_grouping
from rasch.common.columns import require_columns
from rasch.common.covariates import Variable
from rasch.common.errors import DataError, counted, listing
from rasch.common.results import Result
from raschdif.heterogeneity import limits
from raschdif.heterogeneity.arms import Arms, one_or_several
from raschdif.heterogeneity.data.columns import ScaleOutcome, TrialColumns, TrialKeywords, takes_trial_options
from raschdif.heterogeneity.data.covariates import MISSING, Covariate
from raschdif.heterogeneity.data.reading import read_trials
from raschdif.heterogeneity.data.trial import Trial
from raschdif.heterogeneity.regression.attrition import Attrition, attrition
from raschdif.heterogeneity.regression.comparisons import compare_arms
from raschdif.privacy import is_small, too_few

TOTAL = "Total"


@dataclass(frozen=True, eq=False, repr=False)
class Differences(Result):
    """The size and the mean outcome of each arm.

    Attributes
    ----------
    table
        A row for each group and a last for all: n_control, n_treated, the means `control` and `treated`, their
        difference, se, lower and upper. The means are weighted by any sampling weights and unequal chances.
        Unless the chances are stated, the total is adjusted for any covariates, and for a `by` of up to 100 groups.
    attrition
        The outcomes that each arm lost.
    outcome, treatment, by, cluster
        The columns. The last two may be None.
    arms
        The names of the control arm and of the treated one.
    event
        The level of a binary outcome that is counted. None for a continuous outcome.
    trial
        The outcome, the arms and the design, as they were read.
    notes
        Sentences on what was left out or is in doubt.
    """

    table: pd.DataFrame
    attrition: Attrition
    outcome: str
    treatment: str
    arms: tuple[str, str]
    event: str | None
    by: str | None
    cluster: str | None
    trial: Trial
    notes: tuple[str, ...]

    def _overview(self) -> tuple[str, list[pd.DataFrame]]:
        return f"Mean of {self.outcome} by {self.treatment}: {self.arms[1]} against {self.arms[0]}", [self.table]


@takes_trial_options
def differences(
    data: pd.DataFrame,
    *,
    outcome: str | ScaleOutcome,
    treatment: str,
    by: str | None = None,
    covariates: str | Iterable[str] = (),
    **options: Unpack[TrialKeywords],
) -> Differences | Arms[Differences]:
    """The treated mean less the control mean, with a robust 95% interval, in each group of `by` and overall.

    This needs no `experiments` extra.

    Parameters
    ----------
    by
        A column whose groups each get a row. To compare their effects, use `subgroups`.
    covariates
        Columns on which the chance of treatment may depend. For the total, so may it on `by`.
    outcome, treatment, categorical, treated, control, event, model, cluster, blocks, propensity, weights
        The experiment and its design, as in `fit`.
    """
    columns = TrialColumns(outcome, treatment, covariates, **options)
    return differences_in(data, read_trials(data, columns), by)


def differences_in(data: pd.DataFrame, trials: Sequence[Trial], by: str | None) -> Differences | Arms[Differences]:
    results = [_differences(data, trial, by) for trial in trials]
    return one_or_several([result.trial for result in results], results)


def _differences(data: pd.DataFrame, trial: Trial, by: str | None) -> Differences:
    rows, whole = {}, trial
    if by is not None:
        require_columns(data, [by])
        if by in trial.columns.roles:
            raise DataError(f"by cannot be {by!r}, the outcome or the treatment. Name a covariate.")
        column = Covariate.of(Variable.read_as(data, by, category=True))
        require_grouping(by, len(column.values), len(trial.y))
        names, group = column.select(trial.rows).groups()
        groups = zip(names, members(group, len(names)), strict=True)
        # Estimated chances are shrunk, so their weights alone would leave some confounding.
        adjusted = trial.assignment.is_estimated
        rows = {name: compare_arms(trial, inside, adjusted=adjusted) for name, inside in groups if len(inside)}
        whole = trial.given(column) if len(column.values) <= limits.MAX_LEVELS else trial
    total = compare_arms(whole, adjusted=not trial.columns.states_chances)
    table = pd.DataFrame([*rows.values(), total], index=pd.Index([*rows, TOTAL], name=by))
    lost = attrition(whole)
    return Differences(
        table=table,
        attrition=lost,
        outcome=trial.outcome,
        treatment=trial.treatment,
        arms=trial.arms,
        event=trial.event,
        by=by,
        cluster=trial.columns.cluster,
        trial=whole,
        notes=(*whole.notes, *lost.notes, *_without_errors(table)),
    )


def _without_errors(table: pd.DataFrame) -> list[str]:
    """A note on the rows that have no standard error. It counts the small groups, and does not name them."""
    short = table[np.isnan(table["se"])]
    if short.empty:
        return []
    named = ~is_small(short["n_control"] + short["n_treated"]) | (short.index == MISSING)
    names = [listing(short.index[named])] if named.any() else []
    if not named.all():
        names.append(f"{counted((~named).sum(), 'group')} of {too_few()}")
    return [f"No standard error, for lack of rows in an arm or of variation within the arms: {', and '.join(names)}."]
