"""Bringing BART's draws into line with the design.

BART takes persons for independent and equally noisy. Given covariates that describe clusters, its trees also absorb
part of the effect. So the average effect comes from a regression that follows the design, and the draws are moved and
spread to agree.
"""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from rasch.common.arrays import Floats
from raschdif.heterogeneity.bart.problem import BartProblem
from raschdif.heterogeneity.regression.robust import RobustEstimate

if TYPE_CHECKING:
    from raschdif.heterogeneity.bart.forest import Forest

_NORMAL_MARGIN = 1.959964
_MOST_STEPS = 8
_WIDEST_PROBIT_SHIFT = 4.0


def aligned(
    average: RobustEstimate, problem: BartProblem, forests: Sequence["Forest"], rng: np.random.Generator
) -> list["Forest"]:
    """The chains' draws, moved so that their average effect is the design's."""
    shift = _shift_to(average, problem, forests)
    if all(forest.always_splits_on_treatment for forest in forests):
        return [forest.shifted(shift) for forest in forests]
    # Among many columns, some draws never split on the treatment. Their effect is exactly 0, and no widening would
    # give them an interval, so the design's uncertainty is added to the draws.
    se = _shift_to(average._replace(estimate=average.estimate + average.se), problem, forests) - shift
    noises = (rng.standard_normal(forest.n_draws) for forest in forests)
    return [forest.shifted(shift + se * (noise - noise.mean())) for forest, noise in zip(forests, noises, strict=True)]


def _shift_to(average: RobustEstimate, problem: BartProblem, forests: Sequence["Forest"]) -> float:
    """The amount to add to every effect, on the scale of the trees, for the draws' mean to be this average."""

    def shortfall(shift: float) -> float:
        draws = [problem.mean_effects(forest.shifted(shift), [problem.path({})])[0] for forest in forests]
        return average.estimate - float(np.mean(draws))

    shift, gap = 0.0, shortfall(0.0)
    if not problem.trial.binary:
        return gap / problem.centre_and_range[1]
    slope = 0.3  # a typical height of the normal density, which the secant method then corrects
    for _ in range(_MOST_STEPS):
        moved = float(np.clip(shift + gap / slope, -_WIDEST_PROBIT_SHIFT, _WIDEST_PROBIT_SHIFT))
        if abs(gap) < 2e-4 * average.se or moved == shift:
            break
        new_gap = shortfall(moved)
        slope = max((gap - new_gap) / (moved - shift), 1e-3)
        shift, gap = moved, new_gap
    return shift


def design_widening(average: RobustEstimate, average_draws: Floats) -> float:
    """The factor that makes the draws' interval as wide as the design's, or 1 if it already is."""
    sd = float(average_draws.std(ddof=1))
    needed = (average.interval()[1] - average.estimate) / _NORMAL_MARGIN
    return max(needed / sd, 1.0) if sd else 1.0
