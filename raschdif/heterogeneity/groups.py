"""Effects within the groups of one moderator, and a test of it on the whole sample."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from itertools import combinations
from typing import Unpack

import numpy as np
import pandas as pd

from rasch.common.arrays import Floats, Ints, members
from rasch.common.columns import as_names, is_list
from rasch.common.errors import DataError, counted, listing, require_share
from rasch.common.notes import Note, quoted
from rasch.common.results import Result
from rasch.common.significance import TestResult, holm
from raschdif.heterogeneity.arms import Arms, one_or_several
from raschdif.heterogeneity.data.assignment import Assignment
from raschdif.heterogeneity.data.columns import ScaleOutcome, TrialColumns, TrialKeywords, takes_trial_options
from raschdif.heterogeneity.data.covariates import MISSING, Covariate
from raschdif.heterogeneity.data.reading import read_trials
from raschdif.heterogeneity.data.trial import Trial
from raschdif.heterogeneity.regression.attrition import attrition, loss_note
from raschdif.heterogeneity.regression.ceilings import find_ceiling
from raschdif.heterogeneity.regression.comparisons import SAME_EFFECT, GroupEffects, effect
from raschdif.heterogeneity.regression.robust import ESTIMATE_COLUMNS, RobustEstimate, coefficient
from raschdif.privacy import is_small, too_few

ALPHA = 0.05
_NO_TREND = "The effect has no linear trend in the moderator"


@dataclass(frozen=True, eq=False, repr=False)
class SubgroupEffects(Result):
    """The effect in each group of a moderator, from the whole sample. Intervals are 95%, and tests two-sided.

    Attributes
    ----------
    effects
        By group: n, estimate, se, df, lower, upper, p_value.
    contrasts
        By `group` and `other` group, the first's effect less the second's: estimate, se, df, lower, upper, p_value,
        and p_holm, which allows for the number of pairs.
    test
        Whether the moderator changes the effect. For a category it is an F test that the groups' effects are equal,
        and for a number with more than two values, the t test of `trend`.
    trend
        The change in the effect for each unit of a numeric moderator: estimate, se, df, lower, upper, p_value.
        None for a category.
    alpha
        The level of the test. Several arms share the `alpha` that was asked for.
    ceiling, loss
        Whether the test finds moderation that a ceiling or a floor of the outcome's scale can explain; and that
        unequal losses of outcomes can.
    average
        The average effect over all the groups, with the same fields.
    by
        The moderator's column.
    trial
        The outcome, the arms and the design, as they were read.
    notes
        Sentences on what was left out or is in doubt.
    """

    effects: pd.DataFrame
    contrasts: pd.DataFrame
    test: TestResult
    trend: "pd.Series[float] | None"
    alpha: float
    ceiling: bool
    loss: bool
    average: "pd.Series[float]"
    by: str
    trial: Trial
    notes: tuple[str, ...]

    @property
    def confirmed(self) -> bool:
        """Whether the test finds moderation that lost outcomes cannot explain."""
        return self.test.p_value <= self.alpha and not self.loss

    def _overview(self) -> tuple[str, list[pd.DataFrame]]:
        headline = f"Effect of {self.trial.treatment} on {self.trial.outcome}, by {self.by}. {self.test!r}"
        return headline, [self.effects, self.contrasts if self.trend is None else self.trend.to_frame().T]


@takes_trial_options
def subgroups(
    data: pd.DataFrame,
    *,
    outcome: str | ScaleOutcome,
    treatment: str,
    by: str,
    covariates: str | Iterable[str] = (),
    alpha: float = ALPHA,
    **options: Unpack[TrialKeywords],
) -> SubgroupEffects | Arms[SubgroupEffects]:
    """Estimate the effect in each group of `by`, and test on the whole sample whether `by` moderates it.

    The test is valid for a moderator that you named before you saw the outcomes. To search for one, use
    `explore_and_confirm`. This needs no `experiments` extra.

    Parameters
    ----------
    by
        The moderator. A category is tested for any difference between its groups, and a number for a linear trend.
    covariates
        Columns that predict the outcome. They make the estimates more precise, and allow for unequal chances.
    alpha
        The level of the test. Several arms share it.
    outcome, treatment, categorical, treated, control, event, model, cluster, blocks, propensity, weights
        The experiment and its design, as in `fit`.
    """
    if is_list(by):
        raise DataError(f"by must be the name of one column, not {by!r}. Call subgroups once for each moderator.")
    columns = TrialColumns(outcome, treatment, [by, *(name for name in as_names(covariates) if name != by)], **options)
    require_share("alpha", alpha, ALPHA)
    trials = read_trials(data, columns)
    return one_or_several(trials, [_subgroup_effects(trial, alpha / len(trials)) for trial in trials])


def _subgroup_effects(trial: Trial, alpha: float) -> SubgroupEffects:
    """The moderator is the trial's first covariate."""
    moderator, assignment = trial.covariates[0], trial.assignment
    n_values = len(np.unique(moderator.x[~np.isnan(moderator.x)]))
    if n_values < 2:
        raise DataError(f"The moderator {moderator.name!r} does not vary. Name a column that differs between persons.")
    # Alone, the moderator predicts nothing within its groups.
    y = trial.y - trial.prediction if len(trial.covariates) > 1 or trial.assignment.is_estimated else trial.y
    names, group = moderator.groups()
    every_group = {name: rows for name, rows in zip(names, members(group, len(names)), strict=True) if len(rows)}
    groups = {name: rows for name, rows in every_group.items() if not is_small(len(rows))}
    effects = {name: effect(y, assignment, rows) for name, rows in groups.items()}
    comparable = {name: found for name, found in effects.items() if name != MISSING and not np.isnan(found.se)}
    contrasts, test = _compared(comparable, assignment)
    trend = None
    if moderator.levels is None and n_values > 2:
        trend, test = _trend(y, moderator.x, assignment)

    lost = attrition(trial)
    notes = [*trial.notes, *lost.notes]
    if small := [rows for name, rows in every_group.items() if name not in groups]:
        opening = f"Not shown or compared: {counted(len(small), 'group')} of "
        notes.append(Note(opening, quoted(moderator.name), f" with {too_few()}."))
    if short := [name for name, found in effects.items() if np.isnan(found.se)]:
        notes.append(f"Not estimable, for lack of rows in an arm or of variation within the arms: {listing(short)}.")
    if MISSING in every_group:
        notes.append(Note("Persons who lack ", quoted(moderator.name), " have no part in its test or its contrasts."))
    ceiling, loss = None, False
    if test.p_value <= alpha and len(comparable) > 1:
        ranked = sorted(comparable, key=lambda name: comparable[name].estimate)
        if ceiling := find_ceiling(trial, group == names.index(ranked[-1]), group == names.index(ranked[0])):
            notes.append(ceiling.note(moderator.name))
        if loss := lost.could_explain(moderator.name, _direction(moderator, trend, comparable, groups)):
            notes.append(loss_note(moderator.name))
    table = pd.DataFrame(
        [{"n": len(groups[name]), **found.with_error(trial.scale_error).row()} for name, found in effects.items()],
        index=pd.Index(list(effects), name="group"),
        columns=["n", *ESTIMATE_COLUMNS],
    )
    return SubgroupEffects(
        effects=table,
        contrasts=contrasts,
        test=test,
        trend=trend,
        alpha=alpha,
        ceiling=ceiling is not None,
        loss=loss,
        average=effect(y, assignment).with_error(trial.scale_error).series("average"),
        by=moderator.name,
        trial=trial,
        notes=tuple(notes),
    )


def _direction(
    moderator: Covariate,
    trend: "pd.Series[float] | None",
    effects: Mapping[str, RobustEstimate],
    rows: Mapping[str, Ints],
) -> Callable[[Floats], Floats]:
    """Of the moderator's values: above 0 where the effect was found larger than average, and below where smaller."""
    if trend is not None:
        return lambda x: trend["estimate"] * (x - np.nanmean(moderator.x))
    mean = np.average([found.estimate for found in effects.values()], weights=[len(rows[name]) for name in effects])
    by_value = {moderator.x[rows[name][0]]: found.estimate - mean for name, found in effects.items()}
    return lambda x: pd.Series(x).map(by_value).to_numpy(float)


def _compared(effects: Mapping[str, RobustEstimate], assignment: Assignment) -> tuple[pd.DataFrame, TestResult]:
    """Each later group's effect less each earlier one's, and the test that all are equal."""
    names, rows = list(effects), []
    test = TestResult.not_testable(SAME_EFFECT, "fewer than two groups have an estimate")
    if len(names) > 1:
        groups = GroupEffects(list(effects.values()), assignment)
        test = groups.test()
        for earlier, later in combinations(range(len(names)), 2):
            rows.append({"group": names[later], "other": names[earlier], **groups.contrast(later, earlier).row()})
    table = pd.DataFrame(rows, columns=["group", "other", *ESTIMATE_COLUMNS]).set_index(["group", "other"])
    table["p_holm"] = holm(table["p_value"].to_numpy(float))
    return table.astype(float), test


def _trend(y: Floats, x: Floats, assignment: Assignment) -> tuple["pd.Series[float]", TestResult]:
    """The coefficient of the treatment times the moderator."""
    rows = np.flatnonzero(~np.isnan(x))
    centred, treated = x[rows] - x[rows].mean(), assignment.treated[rows].astype(float)
    controls = np.column_stack([assignment.controls(rows), treated, centred])
    found = coefficient(y[rows] - y[rows].mean(), treated * centred, controls, assignment, rows)
    if np.isnan(found.se):
        return found.series("trend"), TestResult.not_testable(_NO_TREND, "the moderator varies in too few rows")
    return found.series("trend"), TestResult(_NO_TREND, found.estimate / found.se, found.df, found.p_value, "t")
