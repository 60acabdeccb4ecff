"""A scale as the outcome: one number for each person, whose differences in means are differences in the trait.

With T a person's answers weighted by the items' slopes, m their trait as the arm and the covariates predict it, and
F(m) the T that is expected of such persons,

    y = m + (T - F(m)) / F'(m)

This is the working response of a regression of the trait itself. Unlike a plain score it is not squeezed at the ends of
the scale, and unlike a posterior mean it is not shrunk. Its measurement error is noise, which the standard errors see.
The items that the treatment disturbs are left out of T.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

import dif
from dif.calibration.reading import scoring_equations
from dif.fitting.results import solution_of
from rasch.common.answers import Scores
from rasch.common.arrays import Flags, Floats, ratio
from rasch.common.errors import DataError
from rasch.common.integration import normalise
from raschdif.heterogeneity.data.assignment import group_means
from raschdif.heterogeneity.data.columns import ScaleOutcome
from raschdif.heterogeneity.data.trial import Trial

_TRAITS, _MEANS = np.linspace(-9, 9, 241), np.linspace(-4, 4, 81)
"""In standard deviations. F is taken to be straight between these means."""
_ROUNDS = 3
"""Each takes y's bias, which is of second order in the error of m, down by as much again."""
_LEAST_UNEXPLAINED = 0.05
"""Of the trait's variance. It keeps the distribution about m wider than the grid's steps."""


@dataclass(frozen=True, eq=False)
class MeasuredTrait:
    y: Floats
    """By row of the trial, in pooled within-arm standard deviations. NaN if only disturbed items were answered."""
    screen: dif.Screen
    error: float
    """See `Trial.scale_error`."""

    @property
    def notes(self) -> tuple[str, ...]:
        if not (n_unknown := int(np.isnan(self.y).sum())):
            return ()
        return (f"Of those left out, {n_unknown:,} answered only items that the treatment disturbs.",)


def measure(data: pd.DataFrame, scale: ScaleOutcome, trial: Trial) -> MeasuredTrait:
    """The screen follows the design's weights, so its gap is the effect before any adjustment for covariates."""
    assignment, arm = trial.assignment, trial.treated.astype(np.int64)
    weights, answers = assignment.balancing_weight, data[[*scale.items, trial.treatment]].iloc[trial.rows]
    answers = answers.copy()  # which joins its columns: pandas warns when one is added to over 100 that lie apart
    options: dict[str, Any] = {"model": scale.model, "scale": scale.scale}
    spare = "_" * (1 + max(len(str(name)) for name in answers))  # longer than any of the user's names
    if np.ptp(weights) > 0:
        answers, options["weights"] = answers.assign(**{f"{spare}weight": weights}), f"{spare}weight"
    if trial.columns.cluster is not None:
        answers, options["psu"] = answers.assign(**{f"{spare}cluster": assignment.cluster}), f"{spare}cluster"
    screening: dict[str, Any] = {"guessing": scale.guessing, "opposed": scale.opposed, "anchors": scale.anchors}
    screen = dif.screen(answers, scale.items, group=trial.treatment, reference=trial.arms[0], **screening, **options)
    gap = screen.gap(trial.arms[1], trial.arms[0])
    if not np.isfinite(gap["se"]):
        raise DataError(
            f"The answers to {scale.name!r} do not determine a trait in both arms. Check that its items belong "
            "together, or use their sum as the outcome."
        )
    fit = dif.fit(answers, scale.items, **screen.terms(), variance_by=None, **options)
    response = _WorkingResponse(fit, ~screen.items.index.isin(disturbed_items(screen)))
    known = response.has_answers
    y = response.at(np.zeros(len(arm)), 1.0)
    for _ in range(_ROUNDS):
        prediction = trial.predict(y)
        unexplained = max(1 - np.cov(prediction, y - group_means(y, arm), aweights=weights)[0, 1], _LEAST_UNEXPLAINED)
        y = response.at(group_means(y - prediction, arm, weights) + prediction, float(np.sqrt(unexplained)))
    deviations = y - group_means(y, arm, weights * known)
    error = _further_error(gap, deviations, trial)
    return MeasuredTrait(np.where(known, deviations + gap["estimate"] * arm, np.nan), screen, error)


def disturbed_items(screen: dif.Screen) -> list[str]:
    return list(screen.terms()["dif"])


def _further_error(gap: "pd.Series[float]", deviations: Floats, trial: Trial) -> float:
    """The gap's error beyond that of a difference in y: from the link, and from estimating the unit and the items.

    The last is most of it near a ceiling, where much depends on the trait's shape beyond the last threshold.
    """
    weights, arm = trial.assignment.balancing_weight, trial.treated.astype(np.int64)
    pulls = (2 * arm - 1) * weights * deviations / np.bincount(arm, weights)[arm]
    in_y = np.square(np.bincount(trial.assignment.cluster, pulls)).sum()
    return float(np.sqrt(gap["linking_error"] ** 2 + max(gap["se_fixed"] ** 2 - in_y, 0)))


class _WorkingResponse:
    def __init__(self, fit: dif.Fit, kept: Flags) -> None:
        solution = solution_of(fit)
        equations, sample = scoring_equations(solution).with_items(kept), solution.problem.sample
        control = np.eye(len(equations.terms), 1)
        mean, sd = (equations.mean @ control).item(), np.sqrt(fit.variances.iloc[0])
        self._scores: Scores = np.full((len(sample.used), kept.sum()), -1, np.int8)
        self._scores[sample.used] = sample.answers.scores[:, kept]
        self._slopes = (equations.slopes @ control)[:, 0]
        self._expected = equations.curves(control, mean + sd * _TRAITS[:, None]).expected[..., 0]
        self.has_answers: Flags = np.asarray((self._scores >= 0).any(axis=1))

    def at(self, means: Floats, sd: float) -> Floats:
        z = (_TRAITS[:, None] - _MEANS) / sd
        shares, means = normalise(-(z**2) / 2)[1], means.clip(_MEANS[0], _MEANS[-1])
        excess, rate = np.zeros((2, len(means)))
        for scores, slope, expected in zip(self._scores.T, self._slopes, self._expected, strict=True):
            excess += (scores >= 0) * slope * (scores - np.interp(means, _MEANS, expected @ shares))
            rate += (scores >= 0) * slope * np.interp(means, _MEANS, expected @ (shares * z / sd))
        return means + ratio(excess, rate, 0)
