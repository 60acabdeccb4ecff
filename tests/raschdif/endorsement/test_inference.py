"""The questions put to a posterior, against simulation and against their definitions."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from endorsement_cases import SHORT, example, gappy_posterior, gappy_survey
from scipy import stats

from rasch.common.errors import DataError
from raschdif import endorsement, figures, tables
from raschdif.endorsement.inference import respondents, roc, unpooled
from raschdif.endorsement.inference.unpooled import UnitVariable, UnpooledLevels, population_correlation


def test_respondents_moments_match_rejection_sampling():
    draws, rng, n = gappy_posterior().draws.thinned(1), np.random.default_rng(0), 600_000
    model, draw = draws.model, next(respondents.person_parameters(draws))
    draw = replace(draw, source_variances=np.array([0, 1.0, 1, 1]), support_sd=(model.source > 0) * 1.0)
    person = np.flatnonzero((model.survey.endorser > 0).all(axis=1) & (model.survey.scores == 4).all(axis=1))[0]
    ideal = rng.normal(draw.ideal[person], 1, n)
    support = rng.normal(draw.source_support[person, 1:, None], 1, (n, 3, 4))
    met = support[:, model.survey.endorser[person] - 1, np.arange(4)]
    latent = draw.slopes * (ideal[:, None] + met) + rng.normal(size=(n, 4))
    kept = (latent > [cuts[person, -1] for cuts in draw.cuts]).all(axis=1)
    x, s = np.broadcast_arrays(ideal[kept, None] / draw.ideal_sd, support[kept].mean(axis=2) / draw.ideal_sd)
    for found, drawn in zip(respondents._moments(model, draw)[:, person], (x, x**2, s, s**2, x * s), strict=True):
        assert (np.abs(found - drawn.mean(axis=0)) < 4 * drawn.std(axis=0) / np.sqrt(kept.sum())).all()


def test_respondents_go_into_no_report():
    post = gappy_posterior()
    # All the draws, as in by_actor. The posterior SD is 0.35, so the mean of 20 would be off by about 0.08.
    found = endorsement.respondent_support(post, draws=post.draws.diverging.size)
    assert found.persons["support[clergy]"].isna().equals(gappy_survey()["province"].loc[post.index] == "South")
    assert found.persons["support[army]"].mean() == pytest.approx(post.by_actor["mean"][0], abs=0.005)
    assert list(endorsement.section(post, respondents=found).results["respondents"]) == ["correlations"]


def test_the_share_of_supporters_is_the_chance_of_support_above_zero():
    post = gappy_posterior()
    draws, survey = post.draws, post.draws.model.survey
    means = draws.by_source("levels")[:, :, 1, survey.units.codes]
    means = means + draws.by_source("effects")[:, :, 1] @ survey.covariates.matrix.T
    simulated = np.random.default_rng(0).normal(means, np.sqrt(draws.block("omega2")[..., [1]]))
    found = endorsement.supporters(post, draws=draws.diverging.size).by_actor
    assert found["mean"][0] == pytest.approx((simulated > 0).mean(), abs=0.005)


def test_profiles_differ_by_the_covariates_effect():
    post = gappy_posterior()
    profiles = {"Men": {"female": 0}, "Women": {"female": 1}, "There": {"district": "North 2"}}
    found = endorsement.support_at(post, profiles)
    np.testing.assert_allclose(found.differences.query("profile == 'Women'")["upper"], post.effects["upper"])
    expected = post.support.query("unit == 'North 2'")["mean"]
    np.testing.assert_allclose(found.by_actor.query("profile == 'There'")["mean"], expected)
    assert tables(found).names == ["support-by-profile", "profile-differences"]
    for profile, message in (({"femal": 1}, "Did you mean 'female'"), ({"female": 2}, "run from 0 to 1")):
        with pytest.raises(DataError, match=f"In the profile 'A'.*{message}"):
            endorsement.support_at(post, {"A": profile})


def test_an_area_under_the_curve_is_the_mann_whitney_statistic():
    rng = np.random.default_rng(0)
    predicted = rng.integers(6, size=200).astype(float)
    high = rng.random(200) < predicted / 6
    false_positive, true_positive = roc._rates(roc._ranks(predicted), high, np.ones(200))
    area = np.diff(false_positive) @ (true_positive[1:] + true_positive[:-1]) / 2
    assert area == pytest.approx(stats.mannwhitneyu(predicted[high], predicted[~high])[0] / high.sum() / (~high).sum())


def test_the_model_predicts_its_own_surveys_as_well_as_the_probit():
    design = endorsement.Design(model="basic", persons=400, actors=1, policies=3, levels=3, support=[[1.0]] * 3)
    post = endorsement.fit(endorsement.simulate(design), **design.arguments, sampler=SHORT)
    found = endorsement.roc(post, folds=2, sampler=SHORT)
    areas = found.areas.query("policy == ''")
    assert areas["model"].between(0.6, 0.75).all()
    assert areas["difference"].abs().max() < 0.02
    assert figures(found)["roc-curves"].to_matplotlib().axes
    assert len(tables(found)) == 1


def test_without_errors_the_interval_excludes_zero_when_the_t_test_rejects():
    x, y = np.random.default_rng(3).normal(size=(2, 9))
    levels, test = UnpooledLevels(np.zeros((9, 1)), *np.zeros((2, 9, 1, 1))), stats.pearsonr(x, x + y)
    variables = (UnitVariable(values, np.zeros((9, 1))) for values in (x, x + y))
    found = population_correlation(levels, *variables, np.zeros(9, dtype=int), 1 - test.pvalue)
    assert (found["estimate"], found["lower"]) == pytest.approx((test.statistic, 0), abs=1e-8)


def test_units_that_are_mostly_error_give_no_perfect_correlation():
    """As in the example: 12 units whose support has an sd of 0.11 and an error of 0.2, and a correlation of -0.58."""
    rng, found = np.random.default_rng(0), []
    for x, other, error in rng.normal(size=(300, 3, 12)):
        levels = UnpooledLevels((0.11 * x + 0.2 * error)[:, None], *np.full((2, 12, 1, 1), 0.04))
        variables = levels.variable(np.ones((12, 1))), UnitVariable(0.815 * other - 0.58 * x, np.zeros((12, 1)))
        found.append(population_correlation(levels, *variables, np.zeros(12, dtype=int), 0.9))
    found = pd.DataFrame(found)
    assert found["estimate"].abs().max() < 0.95
    assert found["estimate"].between(found["lower"], found["upper"]).all()
    assert ((found["lower"] < -0.58) & (found["upper"] > -0.58)).mean() > 0.86


def test_noise_is_seldom_found_to_correlate():
    post, rng = gappy_posterior(), np.random.default_rng(0)
    levels = unpooled.unpooled_levels(post.draws.model, post.population)
    support, region = levels.variable(np.tile([0.0, 1, 0, 0], (6, 1))), post.draws.model.survey.unit_region
    noises = (UnitVariable(rng.normal(size=6), np.zeros((6, 4))) for _ in range(300))
    found = pd.DataFrame(population_correlation(levels, support, noise, region, 0.9) for noise in noises)
    assert 0.02 < ((found["lower"] > 0) | (found["upper"] < 0)).mean() < 0.15


def test_scatter_plots_name_their_units():
    related = endorsement.correlate(gappy_posterior(), example("incidents"), "incidents")
    axes = figures(related)["support-and-outside"].to_matplotlib().axes[0]
    assert {text.get_text() for text in axes.texts} == set(related.units["unit"])
