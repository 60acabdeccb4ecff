"""The plain difference in means, overall and by group: the paper's Table 1."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd

from rasch.common.arrays import Ints, members
from rasch.common.bounds import require_grouping
from rasch.common.columns import as_names, categories, require_columns
from rasch.common.errors import DataError, counted, listing
from rasch.common.results import Result
from raschdif.heterogeneity.arms import Arms, one_or_several
from raschdif.heterogeneity.data.coding import MISSING
from raschdif.heterogeneity.data.reading import read_trials, with_found_blocks
from raschdif.heterogeneity.data.trial import OutcomeModel, Trial, TrialColumns
from raschdif.heterogeneity.regression.attrition import Attrition, attrition
from raschdif.heterogeneity.regression.comparisons import compare_arms, effect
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
    attrition: Attrition | None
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


def differences(
    data: pd.DataFrame,
    *,
    outcome: str,
    treatment: str,
    by: str | None = None,
    treated: object = None,
    control: object = None,
    event: object = None,
    model: OutcomeModel = "auto",
    cluster: str | None = None,
    blocks: str | Iterable[str] = (),
    propensity: str | Mapping[object, str] | None = None,
    weights: str | None = None,
) -> Differences | Arms[Differences]:
    """The treated mean less the control mean, with a robust 95% interval, in each group of `by` and overall.

    This needs no `experiments` extra.

    Parameters
    ----------
    by
        A column whose groups each get a row. To compare their effects, use `subgroups`.
    outcome, treatment, treated, control, event, model, cluster, blocks, propensity, weights
        The experiment and its design, as in `fit`.
    """
    columns = TrialColumns(
        outcome=outcome,
        treatment=treatment,
        treated=treated,
        control=control,
        event=event,
        model=model,
        cluster=cluster,
        blocks=as_names(blocks),
        propensity=propensity,
        weights=weights,
    )
    return differences_in(data, columns, by)


def differences_in(data: pd.DataFrame, columns: TrialColumns, by: str | None) -> Differences | Arms[Differences]:
    """`differences`, allowing also for any blocks that are found among the covariates of `columns`."""
    results = [_differences(data, trial, by) for trial in read_trials(data, columns)]
    trials = [result.trial for result in results]
    return one_or_several(trials, results, [effect(t.y, t.assignment).series("average") for t in trials])


def _differences(data: pd.DataFrame, trial: Trial, by: str | None) -> Differences:
    groups: dict[str, Ints] = {}
    whole = trial
    if by is not None:
        require_columns(data, [by])
        if by in (trial.outcome, trial.treatment):
            raise DataError(f"by cannot be {by!r}, the outcome or the treatment. Name a covariate.")
        found = categories(data, by)
        require_grouping(by, len(found.levels), len(trial.y))
        codes = found.codes[trial.rows]
        names = [*found.levels, MISSING]
        groups = dict(zip(names, members(codes % len(names), len(names)), strict=True))
        groups = {name: rows for name, rows in groups.items() if len(rows)}
        # If the groups had unequal chances of treatment, their plain total would be confounded.
        whole = with_found_blocks(data, trial, {by: codes.astype(float)})
    rows = [compare_arms(trial.y, trial.assignment, rows) for rows in groups.values()]
    table = pd.DataFrame([*rows, compare_arms(whole.y, whole.assignment)], index=pd.Index([*groups, TOTAL], name=by))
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
        notes=(*whole.notes, *(lost.notes if lost else ()), *_without_errors(table)),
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
