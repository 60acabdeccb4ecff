"""The link's posterior and the normal match, against sums and differences that share no code with them."""

from itertools import product

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from scipy.optimize import fsolve
from scipy.special import expit

from dif.design.settings import Settings
from dif.fitting.solution import solve
from dif.problem import pose
from dif.screening.linking.posterior import Habits, ItemDifferences, posterior
from dif.screening.marginal.normal import NormalMatcher

SLOPES = np.array([1.0, 1.5, 0.8, 1.2, 1.4, 1.1])
VARIANCES = np.array([0.1, 0.14, 0.09, 0.1, 0.2, 0.12]) ** 2
IN_PLAIN = 1 / VARIANCES / (SLOPES / VARIANCES).sum()
FLAT = 30.0**2


def enumerated(values, opposed):
    """Given which items have large DIF, all is normal: each set's chance, and the gap's and the bias's moments."""
    habits, unit, wording, rows = Habits.usual(), np.mean(SLOPES**2), np.where(opposed, -1, 1), []
    for (t, tau), (k, share), large, agreeing in product(
        enumerate(habits.taus),
        enumerate(habits.shares),
        map(np.array, product([0, 1], repeat=6)),
        (0.03, 0.3) if opposed.any() else (0.0,),
    ):
        if prior := habits.chances[t, k] * share ** large.sum() * (1 - share) ** (6 - large.sum()):
            of_dif = unit * np.diag(tau**2 + large * habits.spreads[k] ** 2)
            of_dif += 0.6**2 * np.outer(SLOPES * large, SLOPES * large)
            of_dif += agreeing**2 * np.outer(SLOPES * wording, SLOPES * wording)
            total = FLAT * np.outer(SLOPES, SLOPES) + of_dif + np.diag(VARIANCES)
            crossed, before = np.array([FLAT * SLOPES, IN_PLAIN @ of_dif]), [FLAT, IN_PLAIN @ of_dif @ IN_PLAIN]
            gain = np.linalg.solve(total, crossed.T).T
            chance = prior * stats.multivariate_normal.pdf(values, cov=total)
            rows.append([chance, *gain @ values, *np.maximum(before - (gain * crossed).sum(axis=1), 1e-12)])
    chances, *moments = np.array(rows).T
    return chances / chances.sum(), *moments


@pytest.mark.parametrize(
    ("shifts", "n_opposed"),
    [([0, 0, 0, 0, 0, 0], 0), ([0, 0, 0, 0, 0, 0.9], 0), ([0.5, 0.4, 0, 0, 0, 0], 0), ([0.2] * 3 + [-0.2] * 3, 3)],
)
def test_the_grid_matches_the_sum_over_all_sets_of_items(shifts, n_opposed):
    values = 0.4 * SLOPES + shifts + np.random.default_rng(1).normal(size=6) * np.sqrt(VARIANCES)
    opposed = np.arange(6) >= 6 - n_opposed
    found = posterior(
        ItemDifferences(values, VARIANCES, SLOPES, IN_PLAIN, opposed, np.ones(6, bool)), Habits.usual(), 0.1
    )
    chances, gaps, biases, of_gaps, of_biases = enumerated(values, opposed)
    mean = chances @ gaps
    assert found.gap.mean == pytest.approx(mean, abs=0.003)
    assert np.sqrt(found.gap.variance) == pytest.approx(np.sqrt(chances @ (of_gaps + (gaps - mean) ** 2)), rel=0.05)
    within = chances @ np.diff(stats.norm.cdf([[-0.1], [0.1]], biases, np.sqrt(of_biases)), axis=0)[0]
    bias = IN_PLAIN @ values - found.without_dif.mean - found.without_dif.quantiles
    assert np.mean(np.abs(bias) <= 0.1) == pytest.approx(within, abs=0.02)


def test_the_normal_match_has_the_same_scores_and_its_derivatives_are_right():
    rng = np.random.default_rng(0)
    logit = np.exp(rng.normal(0, 0.2, 6)) * 1.5 * rng.normal(size=(3000, 1)) + np.linspace(-1, 1, 6)
    answers = (rng.logistic(size=logit.shape) < logit) * (rng.random((3000, 1)) > 0.3)
    data = pd.DataFrame(answers * 1).add_prefix("q")
    solution = solve(pose(data, Settings.of(data.columns)))
    covariates, equations = solution.problem.design.covariates, solution.equations

    def match(parameters):
        return NormalMatcher(solution, parameters).match(covariates[:, 0], np.ones(6))

    def score_moments(trait, chances):
        slopes = equations.slopes[:, 0]
        scores = expit(equations.steps[1, :, 0] + np.outer(trait, slopes)) @ slopes
        return np.array([chances @ scores, chances @ scores**2])

    (z, chances, _), sd = equations.standard_traits(covariates, 801), equations.sds(covariates)[0]
    target, nodes = score_moments(sd * z[:, 0], chances[:, 0]), stats.norm.ppf(np.arange(0.5, 20_000) / 20_000)
    normal = fsolve(lambda x: score_moments(x[0] + sd * np.exp(x[1]) * nodes, np.full(20_000, 5e-5)) - target, [0, 0])
    found = match(solution.parameters)
    assert abs(normal[0]) > 0.2 and found.changes == pytest.approx(normal, abs=1e-3)
    steps = 1e-4 * np.eye(len(solution.parameters))
    changes = [match(solution.parameters + h).changes - match(solution.parameters - h).changes for h in steps]
    np.testing.assert_allclose(found.jacobian, np.transpose(changes) / 2e-4, atol=5e-3)
