"""Effects within the groups of one moderator, and a test of it on the whole sample."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from itertools import combinations, pairwise

import numpy as np
import pandas as pd

from rasch.common.arrays import Floats, Ints, members
from rasch.common.columns import as_names
from rasch.common.errors import DataError, counted, listing
from rasch.common.notes import Note, quoted
from rasch.common.results import Result
from rasch.common.significance import TestResult, holm
from raschdif.heterogeneity.arms import Arms, one_or_several
from raschdif.heterogeneity.data.assignment import Assignment
from raschdif.heterogeneity.data.coding import MISSING, learn_codings, number_labels, stacked
from raschdif.heterogeneity.data.covariates import Covariate
from raschdif.heterogeneity.data.reading import read_trials
from raschdif.heterogeneity.data.trial import OutcomeModel, Trial, TrialColumns
from raschdif.heterogeneity.regression.ceilings import find_ceiling
from raschdif.heterogeneity.regression.comparisons import SAME_EFFECT, GroupEffects, effect
from raschdif.heterogeneity.regression.linear import adjusted_outcome
from raschdif.heterogeneity.regression.robust import ESTIMATE_COLUMNS, RobustEstimate, coefficient
from raschdif.privacy import is_small, too_few

ALPHA = 0.05
MOST_VALUES = 7
"""A number with more values than this is shown in thirds."""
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
    ceiling
        Whether the test finds moderation that a ceiling or a floor of the outcome's scale can explain.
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
    ceiling: bool
    average: "pd.Series[float]"
    by: str
    trial: Trial
    notes: tuple[str, ...]

    def _overview(self) -> tuple[str, list[pd.DataFrame]]:
        headline = f"Effect of {self.trial.treatment} on {self.trial.outcome}, by {self.by}. {self.test!r}"
        return headline, [self.effects, self.contrasts if self.trend is None else self.trend.to_frame().T]


def subgroups(
    data: pd.DataFrame,
    *,
    outcome: str,
    treatment: str,
    by: str,
    covariates: str | Iterable[str] = (),
    categorical: str | Iterable[str] = (),
    treated: object = None,
    control: object = None,
    event: object = None,
    model: OutcomeModel = "auto",
    cluster: str | None = None,
    blocks: str | Iterable[str] = (),
    propensity: str | Mapping[object, str] | None = None,
    weights: str | None = None,
) -> SubgroupEffects | Arms[SubgroupEffects]:
    """Estimate the effect in each group of `by`, and test on the whole sample whether `by` moderates it.

    The test is valid for a moderator that you named before you saw the outcomes. To search for one, use
    `explore_and_confirm`. This needs no `experiments` extra.

    Parameters
    ----------
    by
        The moderator. A category is tested for any difference between its groups, and a number for a linear trend.
    covariates
        Columns that predict the outcome. They only make the estimates more precise.
    outcome, treatment, categorical, treated, control, event, model, cluster, blocks, propensity, weights
        The experiment and its design, as in `fit`.
    """
    if len(as_names(by)) != 1:
        raise DataError(f"by must be the name of one column, not {by!r}. Call subgroups once for each moderator.")
    columns = TrialColumns(
        outcome=outcome,
        treatment=treatment,
        covariates=[*as_names(by), *(name for name in as_names(covariates) if name not in as_names(by))],
        categorical=as_names(categorical),
        treated=treated,
        control=control,
        event=event,
        model=model,
        cluster=cluster,
        blocks=as_names(blocks),
        propensity=propensity,
        weights=weights,
    )
    trials = read_trials(data, columns)
    results = [_subgroup_effects(trial) for trial in trials]
    return one_or_several(trials, results, [result.average for result in results])


def _subgroup_effects(trial: Trial) -> SubgroupEffects:
    """The moderator is the trial's first covariate."""
    moderator, assignment = trial.covariates[0], trial.assignment
    n_values = len(np.unique(moderator.x[~np.isnan(moderator.x)]))
    if n_values < 2:
        raise DataError(f"The moderator {moderator.name!r} does not vary. Name a column that differs between persons.")
    y = trial.y
    if len(trial.covariates) > 1:
        codings = learn_codings(trial.covariates, "")[0]
        y = adjusted_outcome(y, stacked(codings, [coding.covariate.x for coding in codings]), assignment)

    every_group = _groups(moderator)
    groups = {name: rows for name, rows in every_group.items() if not is_small(len(rows))}
    effects = {name: effect(y, assignment, rows) for name, rows in groups.items()}
    comparable = {name: found for name, found in effects.items() if name != MISSING and not np.isnan(found.se)}
    contrasts, test = _compared(comparable, assignment)
    trend = None
    if moderator.levels is None and n_values > 2:
        trend, test = _trend(y, moderator.x, assignment)

    notes = list(trial.notes)
    if small := [rows for name, rows in every_group.items() if name not in groups]:
        opening = f"Not shown or compared: {counted(len(small), 'group')} of "
        notes.append(Note(opening, quoted(moderator.name), f" with {too_few()}."))
    if short := [name for name, found in effects.items() if np.isnan(found.se)]:
        notes.append(f"Not estimable, for lack of rows in an arm or of variation within the arms: {listing(short)}.")
    if MISSING in every_group:
        notes.append(Note("Persons who lack ", quoted(moderator.name), " have no part in its test or its contrasts."))
    ceiling = None
    if test.p_value <= ALPHA and len(comparable) > 1:
        ranked = sorted(comparable, key=lambda name: comparable[name].estimate)
        lowest, highest = (np.isin(np.arange(len(y)), groups[name]) for name in (ranked[0], ranked[-1]))
        if ceiling := find_ceiling(trial.y, assignment, highest, lowest):
            notes.append(ceiling.note(moderator.name))
    table = pd.DataFrame(
        [{"n": len(groups[name]), **found.row()} for name, found in effects.items()],
        index=pd.Index(list(effects), name="group"),
        columns=["n", *ESTIMATE_COLUMNS],
    )
    return SubgroupEffects(
        effects=table,
        contrasts=contrasts,
        test=test,
        trend=trend,
        ceiling=ceiling is not None,
        average=effect(y, assignment).series("average"),
        by=moderator.name,
        trial=trial,
        notes=tuple(notes),
    )


def _groups(moderator: Covariate) -> dict[str, Ints]:
    """The rows of each level, of each value of a short scale, or of each third of a longer one."""
    x, missing = moderator.x, np.isnan(moderator.x)
    values = np.unique(x[~missing])
    if moderator.levels is not None:
        names, group = [moderator.levels[int(code)] for code in values], np.searchsorted(values, x)
    elif len(values) <= MOST_VALUES:
        names, group = number_labels(values), np.searchsorted(values, x)
    else:
        cuts = np.unique(np.minimum(np.quantile(x[~missing], [1 / 3, 2 / 3], method="inverted_cdf"), values[-2]))
        shown = number_labels(cuts)
        between = [f"{low} to {high}" for low, high in pairwise(shown)]
        names, group = [f"up to {shown[0]}", *between, f"above {shown[-1]}"], np.searchsorted(cuts, x)
    rows = members(np.where(missing, len(names), group), len(names) + 1)
    return {name: inside for name, inside in zip([*names, MISSING], rows, strict=True) if len(inside)}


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
    controls = np.column_stack([np.ones(len(rows)), treated, centred])
    found = coefficient(y[rows] - y[rows].mean(), treated * centred, controls, assignment, rows)
    if np.isnan(found.se):
        return found.series("trend"), TestResult.not_testable(_NO_TREND, "the moderator varies in too few rows")
    return found.series("trend"), TestResult(_NO_TREND, found.estimate / found.se, found.df, found.p_value, "t")
