"""The compiled density against plain implementations, on shapes unlike the paper's."""

import numpy as np
import pytest
from scipy import stats
from scipy.special import expit, ndtr

from raschdif.endorsement import Design, Priors, simulate
from raschdif.endorsement.data.survey import read_survey
from raschdif.endorsement.sampler.density import constrain, log_posterior
from raschdif.endorsement.sampler.geometry import _start
from raschdif.endorsement.sampler.model import IN_LIKELIHOOD, LINKS, build_model

SMALL = {"persons": 48, "units": 4, "regions": 2, "actors": 2}
SHAPES = {
    "binary, three policies": ({"policies": 3, "levels": 2}, {}, {}),
    "nine policies, three actors": ({"policies": 9, "levels": 3, "actors": 3}, {}, {}),
    "one policy, one actor": ({"policies": 1, "actors": 1, "levels": 4}, {}, {}),
    "logit, free slopes": ({"policies": 3, "levels": 4}, {}, {"link": "logit", "positive": ["policy_2"]}),
    "covariates of both kinds": (
        {"policies": 2, "levels": 7},
        {"covariates": ["age", "tongue"], "unit_covariates": "height"},
        {"priors": Priors(between="sd", between_upper=3, within_upper=2, effect_sd=1, support_sd=2, cut_sd=3)},
    ),
    "cut points by unit": ({"policies": 2, "levels": 3}, {"unit_covariates": "height"}, {"unit_cuts": True}),
    "basic with covariates": ({"model": "basic", "policies": 5, "levels": 3}, {"covariates": "age"}, {}),
}


def build(shape):
    """A model with missing answers, and a position under an arbitrary change of variables."""
    sizes, survey_options, model_options = SHAPES[shape]
    design, rng = Design(**SMALL | sizes), np.random.default_rng(1)
    data = simulate(design, seed=2).assign(age=rng.normal(40, 12, 48), tongue=rng.choice(list("abc"), 48))
    data["height"] = np.repeat([3.0, 1, 4, 9], 12)
    for column in design.arguments["answers"].values():
        data[column] = data[column].mask(rng.random(48) < 0.15)
    survey = read_survey(data, **design.arguments | survey_options)
    model = build_model(
        survey, **{"link": "probit", "positive": None, "unit_cuts": False, "priors": Priors()} | model_options
    )
    n = len(model.structure.pool)
    structure = model.structure._replace(guess=rng.normal(0, 0.4, n), guess_precision=rng.uniform(0, 20, n))
    if "covariates" in survey_options:  # as with weights or clusters
        m = sum(model.sizes[block] for block in IN_LIKELIHOOD)
        structure = structure._replace(anchor=rng.normal(0, 0.3, m), flattening=rng.normal(np.eye(m) / 2, 0.05))
    position = rng.normal(0, 0.5, sum(model.sizes.values()))
    model.blocks(position)["pool_variances"][:] -= 2
    model.blocks(position)["slopes"][0] = -0.8
    return model, structure, position


def brute_force(model, natural):
    """Each respondent's double integral, over the ideal point and then support, with the exact link."""
    survey, parts = model.survey, model.blocks(natural)
    n_sources, cdf = model.structure.n_sources, ndtr if model.link == "probit" else expit
    levels, effects = (
        parts["levels"].reshape(n_sources, -1),
        parts["effects"].reshape(n_sources, len(survey.covariates.terms)),
    )
    ideals = (levels[0] - levels[0, survey.units.codes].mean()) * (not model.unit_cuts)
    cuts = parts["cuts"].reshape(-1, sum(len(codes) - 1 for codes in survey.codes))
    x, s = np.linspace(-7, 7, 281), np.linspace(-6, 6, 25)
    total = 0
    for i, (unit, z) in enumerate(zip(survey.units.codes, survey.covariates.matrix, strict=True)):
        integrand = stats.norm.pdf(x) * (x[1] - x[0])
        own = np.split(cuts[unit * model.unit_cuts], np.cumsum([len(codes) - 1 for codes in survey.codes]))
        for j in np.flatnonzero(survey.scores[i] >= 0):
            actor, answer, slope = survey.endorser[i, j], survey.scores[i, j], parts["slopes"][j]
            k = (actor - 1) * len(survey.policies) + j + 1 if model.basic else actor
            support = levels[k, unit] + effects[k] @ z + np.sqrt(parts["omega2"][k]) * s if actor else 0 * s
            ideal = ideals[unit] + effects[0] @ z + parts["chance_effects"] @ survey.chances[i]
            latent = slope * (ideal + x[:, None]) + abs(slope) * support
            ends = [-np.inf, *own[j], np.inf]
            integrand *= (
                (cdf(ends[answer + 1] - latent) - cdf(ends[answer] - latent))
                @ np.exp(-(s**2) / 2)
                / np.exp(-(s**2) / 2).sum()
            )
        total += np.log(integrand.sum())
    return total


def likelihood(model, structure, position):
    """With the parameters at which the likelihood was read."""
    log_prior, natural = constrain(model.patterns, structure, position)
    flattened = natural[: len(structure.anchor)]
    flattened[:] = structure.anchor + structure.flattening @ (flattened - structure.anchor)
    return log_posterior(model.patterns, structure._replace(location_precision=0.0), position)[0] - log_prior, natural


@pytest.mark.parametrize("shape", SHAPES)
def test_likelihood_matches_brute_force_integration(shape):
    model, structure, position = build(shape)
    value, natural = likelihood(model, structure, position)
    assert value == pytest.approx(brute_force(model, natural), abs=5e-4)  # 1e-5 a respondent


def test_the_grid_follows_steep_slopes():
    """With cut points from the margins. Random ones make some answers all but impossible, and the table less exact."""
    model, structure, _ = build("binary, three policies")
    position, structure = _start(model), structure._replace(guess=0 * structure.guess)
    model.blocks(position)["slopes"][:] = np.log([6, 3, 8])
    model.blocks(position)["omega2"][:] = -4
    value, natural = likelihood(model, structure, position)
    assert value == pytest.approx(brute_force(model, natural), abs=5e-4)


def differences(function, position, step=1e-5):
    return np.array(
        [(function(position + e) - function(position - e)) / (2 * step) for e in np.eye(len(position)) * step]
    )


@pytest.mark.parametrize("shape", SHAPES)
def test_gradient_matches_finite_differences(shape):
    model, structure, position = build(shape)
    expected = differences(lambda at: log_posterior(model.patterns, structure, at)[0], position)
    np.testing.assert_allclose(log_posterior(model.patterns, structure, position)[1], expected, atol=1e-5, rtol=1e-6)


def test_prior_and_jacobian_match_the_stated_model():
    model, structure, position = build("covariates of both kinds")
    survey = model.survey
    counts = survey.answer_counts.sum(axis=2)
    shares = counts[1:] / counts.sum(axis=0)
    known = np.column_stack([np.eye(2)[survey.unit_region], survey.unit_covariates.matrix])
    shares -= (known @ np.linalg.lstsq(known, shares.T)[0]).T

    def with_sds(at):
        natural = constrain(model.patterns, structure, at)[1]
        model.blocks(natural)["pool_variances"][:] **= 0.5
        model.blocks(natural)["omega2"][0] = model.blocks(at)["omega2"][0]  # the control's stand-in
        return natural

    def stated(at):
        parts = model.blocks(with_sds(at))
        means, sds = (parts[name].reshape(3, 2)[:, survey.unit_region] for name in ("pool_means", "pool_variances"))
        means = means + parts["unit_effects"].reshape(3, 1) @ survey.unit_covariates.matrix.T
        means += np.vstack([parts["share_effects"][:2] @ shares, parts["share_effects"][2:, None] * shares])
        terms = [
            stats.norm.logpdf(parts["share_effects"], 0, 2),
            stats.norm.logpdf(parts["levels"].reshape(3, 4), means, sds),
            stats.norm.logpdf(parts["pool_means"].reshape(3, 2), 0, [[5], [2], [2]]),
            stats.norm.logpdf(
                [*parts["effects"], *parts["chance_effects"], *parts["unit_effects"], parts["omega2"][0]]
            ),
            stats.norm.logpdf(parts["slopes"], 0, 5),
            stats.norm.logpdf(parts["cuts"], 0, 3),
        ]
        return sum(term.sum() for term in terms) + np.linalg.slogdet(differences(with_sds, at))[1]

    other = position + np.random.default_rng(3).normal(0, 0.5, len(position))
    found = constrain(model.patterns, structure, position)[0] - constrain(model.patterns, structure, other)[0]
    assert found == pytest.approx(stated(position) - stated(other), abs=1e-5)


def test_the_normal_mixture_is_the_logistic():
    weights, variances = LINKS["logit"]
    z = np.linspace(-15, 15, 601)
    np.testing.assert_allclose(ndtr(z[:, None] / np.sqrt(variances)) @ weights, expit(z), atol=4e-7, rtol=0)


@pytest.mark.parametrize("value", [np.nan, np.inf, -1e300, 800.0, -800.0, 30.0])
def test_a_wild_position_is_impossible_or_finite(value):
    model, structure, position = build("logit, free slopes")
    for k in range(len(position)):
        found = log_posterior(model.patterns, structure, np.where(np.arange(len(position)) == k, value, position))[0]
        assert found == -np.inf or np.isfinite(found)
