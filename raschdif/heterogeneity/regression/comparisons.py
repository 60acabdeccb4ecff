"""The difference between the arms, overall and within groups, and the differences between those groups' effects."""

import math
from collections.abc import Sequence

import numpy as np

from rasch.common.arrays import Floats, Ints
from rasch.common.significance import TestResult
from raschdif.heterogeneity.data.assignment import Assignment
from raschdif.heterogeneity.data.trial import Trial
from raschdif.heterogeneity.regression.robust import NOT_ESTIMABLE, RobustEstimate, coefficient, covariance

SAME_EFFECT = "The effect is the same in every group"


def effect(y: Floats, assignment: Assignment, rows: Ints | slice = slice(None)) -> RobustEstimate:
    """The treated mean less the control mean in some rows, weighted by the design."""
    y, treated, unit = y[rows], assignment.treated[rows], assignment.units.unit[rows]
    for arm in (~treated, treated):
        if not arm.any() or np.ptp(unit[arm]) == 0:  # an arm's variance needs two units
            return NOT_ESTIMABLE
    return coefficient(y - y.mean(), treated.astype(float), assignment.controls(rows), assignment, rows)


def average_effect(trial: Trial, *, on_treated: bool = False) -> RobustEstimate:
    """The design's estimate, made more precise by the covariates."""
    assignment = trial.assignment.of_the_treated() if on_treated else trial.assignment
    return effect(trial.y - trial.prediction, assignment).with_error(trial.scale_error)


def without_error(trial: Trial) -> str:
    """Why the average effect has no standard error."""
    arms = ~trial.treated, trial.treated
    if not any(np.ptp(trial.y[arm]) for arm in arms):
        return "the outcome does not vary within the arms"
    if any(np.ptp(trial.assignment.units.unit[arm]) == 0 for arm in arms):
        return "an arm lies in one cluster, or in one block that has a lone cluster in an arm"
    return "the blocks or the covariates leave no noise in the outcome"


def compare_arms(trial: Trial, rows: Ints | slice = slice(None), *, adjusted: bool) -> dict[str, float]:
    """A row of a table of differences in means. They may be `adjusted` for the covariates."""
    y, assignment = trial.y, trial.assignment
    treated, weight = assignment.treated[rows], assignment.balancing_weight[rows]
    if adjusted:
        y = y - trial.prediction + np.average(trial.prediction[rows], weights=assignment.weight[rows])
    control_mean, treated_mean = (
        float(np.average(y[rows][arm], weights=weight[arm])) if arm.any() else math.nan for arm in (~treated, treated)
    )
    found = effect(y, assignment, rows).with_error(trial.scale_error)
    if assignment.is_estimated and not math.isnan(found.estimate):  # the means at the same chance
        control_mean, treated_mean = (control_mean + treated_mean + found.estimate * np.array([-1, 1])) / 2
    lower, upper = found.interval()
    return {
        "n_control": int((~treated).sum()),
        "n_treated": int(treated.sum()),
        "control": control_mean,
        "treated": treated_mean,
        "difference": treated_mean - control_mean,
        "se": found.se,
        "lower": lower,
        "upper": upper,
    }


class GroupEffects:
    """The effects in some groups of rows, each of which has a standard error."""

    def __init__(self, effects: Sequence[RobustEstimate], assignment: Assignment) -> None:
        self._effects = effects
        self._covariance = covariance(effects, assignment.units)
        units = np.concatenate([found.units for found in effects])
        self._n_units = len(np.unique(units))
        self._share_units = self._n_units < len(units)

    def contrast(self, one: int, other: int) -> RobustEstimate:
        """One group's effect less another's, with Welch and Satterthwaite's degrees of freedom."""
        first, second = self._effects[one], self._effects[other]
        variance = first.se**2 + second.se**2 - 2 * self._covariance[one, other]
        if variance <= 1e-12 * first.se**2:
            return NOT_ESTIMABLE
        ratio = (second.se / first.se) ** 2
        df = (1 + ratio) ** 2 / (1 / first.df + ratio**2 / second.df)
        return RobustEstimate(first.estimate - second.estimate, math.sqrt(variance), min(df, self._n_units - 1.0))

    def test(self) -> TestResult:
        """Welch's F test that all the effects are equal, with Hotelling's correction where groups share clusters."""
        from scipy.special import fdtrc

        estimates, ses, dfs = np.array([found[:3] for found in self._effects]).T
        k, q = len(estimates), len(estimates) - 1
        contrasts = np.diff(np.eye(k), axis=0) / ses.mean()
        spread = contrasts @ self._covariance @ contrasts.T
        if self._n_units <= k or np.linalg.matrix_rank(spread) < q:
            return TestResult.not_testable(SAME_EFFECT, "there are too few clusters for so many groups")
        gaps = contrasts @ estimates
        precision = np.square(ses.mean() / ses)
        uncertainty = float(np.sum(np.square(1 - precision / precision.sum()) / dfs)) / (k**2 - 1)
        statistic = float(gaps @ np.linalg.solve(spread, gaps)) / q / (1 + 2 * (k - 2) * uncertainty)
        df = 1 / (3 * uncertainty)
        if self._share_units:
            statistic *= (self._n_units - q) / (self._n_units - 1)
            df = min(df, self._n_units - q)
        return TestResult(SAME_EFFECT, statistic, q, float(fdtrc(q, df, statistic)), f"F({q}, {df:.1f})")
