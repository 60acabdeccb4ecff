"""Lost outcomes. Random assignment vouches for a comparison only if the treatment did not change who was measured."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd

from rasch.common.arrays import Flags, Floats
from rasch.common.notes import Note, listed, quoted
from rasch.common.results import Result
from rasch.common.significance import TestResult, holm
from raschdif.heterogeneity.data.assignment import Assignment, group_means
from raschdif.heterogeneity.data.covariates import Covariate
from raschdif.heterogeneity.data.trial import Enrolment, Trial
from raschdif.heterogeneity.regression.balance import imbalance
from raschdif.heterogeneity.regression.bounds import bounds
from raschdif.heterogeneity.regression.comparisons import effect
from raschdif.heterogeneity.regression.robust import RobustEstimate

_HYPOTHESIS = "Both arms are as likely to lose an outcome"
_ALPHA = 0.05


@dataclass(frozen=True, eq=False, repr=False)
class Attrition(Result):
    """The persons who were assigned to an arm but have no outcome.

    Attributes
    ----------
    table
        By arm, the control first: the number `assigned`, the number `lost`, and the `share` lost.
    difference
        The treated share less the control share, allowing for blocks, chances and clusters: estimate, se, df, lower,
        upper, p_value.
    test
        The test that this difference is 0.
    within
        By covariate, the test that this difference is the same in all its groups: p_value, and p_holm, which allows
        for the number of covariates. They are NaN where nobody who was lost has the covariate.
    bounds
        The "lowest" and the "highest" effect that the loss allows, for the persons who would have an outcome in either
        arm: estimate, se, df, lower, upper, p_value. There are no rows where no outcome is lost.
    notes
        The same in words. Empty where no outcome is lost.
    """

    table: pd.DataFrame
    difference: "pd.Series[float]"
    test: TestResult
    within: pd.DataFrame
    bounds: pd.DataFrame
    _enrolment: Enrolment = field(repr=False)

    @property
    def differs_overall(self) -> bool:
        return self.test.p_value < _level(self.within)

    @property
    def differs_within(self) -> list[str]:
        """The covariates between whose groups the difference in loss varies, the clearest first."""
        return _uneven(self.within)

    @property
    def unequal(self) -> bool:
        """Whether the arms' losses differ, overall or within a covariate's groups. The tests share a level of 5%."""
        return self.differs_overall or bool(self.differs_within)

    @property
    def notes(self) -> tuple[str, ...]:  # type: ignore[override]
        if not self.table["lost"].any():
            return ()
        control, treated = (f"{lost:,} of {n:,} ({share:.1%})" for _, n, lost, share in self.table.itertuples())
        notes: list[str] = [
            f"The outcome is missing for {control} in the control arm and {treated} in the treated arm."
        ]
        if self.unequal:
            where = ", within groups of " + listed(map(quoted, self.differs_within)) if self.differs_within else ""
            ending = ". So the persons who remain may not be comparable, and every effect may be biased."
            notes.append(Note("The arms' losses differ by more than chance", where, ending))
        lost = self._enrolment.lost
        if untested := [one.name for one in self._enrolment.covariates if lost.any() and np.isnan(one.x[lost]).all()]:
            notes.append(Note("The losses could not be compared within groups of ", listed(map(quoted, untested)), "."))
        return tuple(notes)

    def could_explain(self, moderator: str, score: Callable[[Floats], Floats]) -> bool:
        """Whether unequal losses could have made the effect larger where a `score` of the moderator is above 0.

        The other group is where it is below 0. Lost persons who lack the moderator could belong to either.
        """
        if not (self.unequal or self.within["p_value"].get(moderator, 1.0) < _ALPHA):
            return False
        enrolment = self._enrolment
        x = next(covariate.x for covariate in enrolment.covariates if covariate.name == moderator)
        unplaced, scores = enrolment.lost & np.isnan(x), score(x)
        least, most = (
            _widest_bounds(enrolment, self.differs_within, unplaced | side)[end]
            for end, side in enumerate((scores > 0, scores < 0))
        )
        gap = RobustEstimate(least.estimate - most.estimate, math.hypot(least.se, most.se), least.df + most.df)
        return not gap.p_positive < _ALPHA

    def _overview(self) -> tuple[str, list[pd.DataFrame]]:
        return "Lost outcomes by arm", [self.table, *([self.within, self.bounds] if len(self.bounds) else [])]


def attrition(trial: Trial) -> Attrition:
    enrolment = trial.enrolment
    table, lost = enrolment.counts.copy(), enrolment.lost
    table["share"] = table["lost"] / table["assigned"]
    # Persons without an outcome seldom have a weight.
    design = replace(enrolment.assignment if lost.any() else enrolment.stated, weight=np.ones(len(lost)))
    found = effect(lost.astype(float), design)
    if np.isnan(found.se):
        reason = "too few clusters or blocks bear on it" if lost.any() else "no outcome is lost"
        test = TestResult.not_testable(_HYPOTHESIS, reason)
    else:
        test = TestResult(_HYPOTHESIS, found.estimate / found.se, found.df, found.p_value, "t")
    p_values = {one.name: _unevenness(enrolment, one, design) for one in enrolment.covariates if lost.any()}
    within = pd.Series(p_values, dtype=float).rename_axis("covariate").to_frame("p_value")
    within["p_holm"] = holm(within["p_value"].to_numpy())
    ends = {}
    if lost.any():
        enrolment = _adjusted(enrolment, trial)
        both = _widest_bounds(enrolment, _uneven(within), np.ones(len(lost), dtype=bool))
        ends = {
            name: end.with_error(trial.scale_error).row() for name, end in zip(("lowest", "highest"), both, strict=True)
        }
    limits = pd.DataFrame(list(ends.values()), pd.Index(list(ends), name="effect"), list(found.row()), float)
    return Attrition(table, found.series("difference"), test, within, limits, enrolment)


def loss_note(moderator: str) -> str:
    return Note("The arms' unequal losses can explain the moderator ", quoted(moderator), ", so it is not confirmed.")


def _level(within: pd.DataFrame) -> float:
    return _ALPHA / 2 if within["p_value"].notna().any() else _ALPHA


def _uneven(within: pd.DataFrame) -> list[str]:
    return list(within["p_value"][within["p_holm"] < _level(within)].sort_values(kind="stable").index)


def _unevenness(enrolment: Enrolment, covariate: Covariate, design: Assignment) -> float:
    """A difference that is the same everywhere would fall on the groups by their shares of the arms' variance."""
    if np.isnan(covariate.x[enrolment.lost]).all():
        return np.nan
    group = covariate.groups()[1]
    variances = np.bincount(group, design.chances * (1 - design.chances))
    columns = (np.eye(len(variances)) - variances / variances.sum())[group]
    columns *= (enrolment.lost - group_means(enrolment.lost, group))[:, None]
    return imbalance(columns, design)


def _adjusted(enrolment: Enrolment, trial: Trial) -> Enrolment:
    """With the outcomes as the average effect compares them."""
    y = enrolment.y.copy()
    y[np.searchsorted(enrolment.rows, trial.rows)] -= trial.prediction
    return replace(enrolment, y=y, stated=replace(enrolment.assignment, likeness=trial.assignment.likeness))


def _widest_bounds(enrolment: Enrolment, uneven: list[str], rows: Flags) -> tuple[RobustEstimate, RobustEstimate]:
    """Of those that trim these rows as one, and those that trim the groups of each covariate with uneven losses."""
    groupings = [
        np.zeros(len(rows), np.int64),
        *(one.groups()[1] for one in enrolment.covariates if one.name in uneven),
    ]
    lowest, highest = zip(
        *(bounds(enrolment.y, enrolment.stated, np.where(rows, group, -1)) for group in groupings), strict=True
    )
    return min(lowest, key=lambda end: end.estimate), max(highest, key=lambda end: end.estimate)
