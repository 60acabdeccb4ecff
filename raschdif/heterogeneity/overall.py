"""The average effects on one outcome or several, with the checks that they rest on."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Unpack

import pandas as pd

import dif
from rasch.common.bounds import require_within
from rasch.common.errors import DataError
from rasch.common.results import Result
from rasch.common.significance import holm
from raschdif.heterogeneity import limits
from raschdif.heterogeneity.arms import with_owners
from raschdif.heterogeneity.data.columns import ScaleOutcome, TrialColumns, TrialKeywords, takes_trial_options
from raschdif.heterogeneity.data.reading import read_trials
from raschdif.heterogeneity.data.trial import Comparison, Trial
from raschdif.heterogeneity.regression.attrition import Attrition, attrition
from raschdif.heterogeneity.regression.balance import balance_table
from raschdif.heterogeneity.regression.comparisons import average_effect, effect


@dataclass(frozen=True, eq=False, repr=False)
class Averages(Result):
    """The average effect of each treated arm on each outcome. Intervals are 95%.

    Attributes
    ----------
    table
        By outcome and arm: n, estimate, se, df, lower, upper, p_value, and p_holm, which allows for the number of
        rows. `unadjusted` is the difference in means under the stated design, without the covariates.
    balance
        By arm, covariate and level: the `control` and `treated` means or shares, their `difference` in standard
        deviations, and the covariate's p_value and p_holm. It has no rows without covariates.
    attrition
        By outcome and arm: the outcomes that were lost.
    screens
        By outcome and arm, for the scales: the `dif.Screen` of their items by arm.
    trials
        By outcome and arm: the outcome, the arms and the design, as they were read.
    notes
        Sentences on what was left out, adjusted or is in doubt.
    """

    table: pd.DataFrame
    balance: pd.DataFrame
    attrition: Mapping[Comparison, Attrition]
    screens: Mapping[Comparison, dif.Screen]
    trials: Mapping[Comparison, Trial]
    notes: tuple[str, ...]

    @classmethod
    def of(cls, given: Sequence[Trial]) -> "Averages":
        trials = {trial.comparison: trial for trial in given}
        rows = [
            {"n": len(trial.y), **average_effect(trial).row(), "unadjusted": effect(trial.y, trial.stated).estimate}
            for trial in given
        ]
        table = pd.DataFrame(rows, pd.MultiIndex.from_tuples(list(trials), names=["outcome", "arm"]))
        table.insert(len(table.columns) - 1, "p_holm", holm(table["p_value"].to_numpy()))
        enrolments = {trial.arms[1]: trial.enrolment for trial in given if trial.outcome == given[0].outcome}
        balance = pd.concat({arm: balance_table(one) for arm, one in enrolments.items()}, names=["arm"])
        lost = {key: attrition(trial) for key, trial in trials.items()}
        screens = {key: trial.screen for key, trial in trials.items() if trial.screen}
        notes = with_owners({key: [*trial.notes, *lost[key].notes] for key, trial in trials.items()})
        return cls(table, balance, lost, screens, trials, notes)

    def _overview(self) -> tuple[str, list[pd.DataFrame]]:
        trial = next(iter(self.trials.values()))
        return f"Average effects of {trial.treatment}, against {trial.arms[0]}", [self.table]


@takes_trial_options
def averages(
    data: pd.DataFrame,
    *,
    outcome: str | ScaleOutcome | Iterable[str | ScaleOutcome],
    treatment: str,
    covariates: str | Iterable[str] = (),
    **options: Unpack[TrialKeywords],
) -> Averages:
    """Estimate each arm's average effect on each outcome, with a correction for their number.

    This needs no `experiments` extra.

    Parameters
    ----------
    outcome
        A column or a `ScaleOutcome`, or a list of them.
    covariates
        Columns that were measured before the treatment. They sharpen the estimates, and are checked for balance.
    treatment, categorical, treated, control, event, model, cluster, blocks, propensity, weights
        The experiment and its design, as in `fit`.
    """
    outcomes = list(outcome) if isinstance(outcome, Iterable) and not isinstance(outcome, str) else [outcome]
    shared = TrialColumns("", treatment, covariates, **options)
    each = [replace(shared, outcome=one) for one in outcomes]
    require_outcomes([columns.outcome_name for columns in each])
    return Averages.of([trial for columns in each for trial in read_trials(data, columns)])


def require_outcomes(names: Sequence[str]) -> None:
    if not names or len(set(names)) < len(names):
        raise DataError("outcome must name one outcome or more, each once.")
    require_within(len(names), limits.MAX_OUTCOMES, "outcomes", "Join those that measure one thing into a scale.")
