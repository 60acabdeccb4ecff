"""Weights, clusters and blocks, in the model and in its baselines."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from endorsement_cases import SHORT, columns, example
from statsmodels.miscmodels.ordinal_model import OrderedModel

from rasch.common.errors import DataError
from raschdif import endorsement
from raschdif.endorsement.regression.clustered import ClusteredRegression, indicators

COLUMNS = {"answers": {name: name for name in "abc"}, "endorsers": "version"}


def answered(endorsed, ideal, support, **others):
    """A survey whose respondents have these mean ideal points and this support."""
    rng = np.random.default_rng(1)
    latent = (rng.normal(ideal, 1, len(endorsed)) + endorsed * support)[:, None] + rng.normal(size=(len(endorsed), 3))
    answers = pd.DataFrame(np.searchsorted([-1, 0, 1], latent) + 1, columns=list("abc"))
    return answers.assign(version=np.where(endorsed, "actor", "control"), **others)


def villages(count=30, size=20):
    village = np.arange(count).repeat(size)
    return answered(village % 2 == 1, np.random.default_rng(2).normal(0, 0.6, count)[village], 0, village=village)


def test_weights_count_although_no_covariate_explains_them():
    """Support is 0.7 in a fifth of the population, who are half of the sample, and -0.3 in the rest."""
    rare = np.arange(6000) % 4 < 2
    data = answered(np.arange(6000) % 2 == 1, 0, np.where(rare, 0.7, -0.3), weight=np.where(rare, 1.0, 4.0))
    post = endorsement.fit(data, **COLUMNS, weights="weight", sampler=SHORT)
    assert post.by_actor["mean"].item() == pytest.approx(-0.1, abs=0.08)  # unweighted, it is 0.2
    probit = endorsement.baselines(data, **COLUMNS, weights="weight").probit
    assert post.by_actor["sd"].item() == pytest.approx(probit["se"].item() * np.sqrt(2), rel=0.25)


def test_clusters_make_the_model_as_unsure_as_a_t_test_of_their_means():
    data = villages()
    post = endorsement.fit(data, **COLUMNS, cluster="village", sampler=replace(SHORT, draws=500))
    means = data.assign(y=data[list("abc")].mean(axis=1)).groupby(["village", "version"], as_index=False)["y"].mean()
    se_in_steps = smf.ols("y ~ version", means).fit().bse.iloc[1]
    steps_per_sd = data[["a", "b"]].cov().iloc[0, 1] ** 0.5
    assert post.by_actor["sd"].item() == pytest.approx(se_in_steps / steps_per_sd, rel=0.2)
    assert (post.n_clusters, round(post.draws.model.design_df)) == (30, 28)


def test_a_clustered_difference_is_the_t_test_of_the_clusters_means():
    data = villages(count=8)
    expected = smf.ols("a ~ I(version == 'actor')", data.groupby(["village", "version"], as_index=False).mean()).fit()
    for grouping in ({"cluster": "village"}, {"unit": "village"}):
        found = endorsement.baselines(data, **COLUMNS, **grouping).differences.iloc[0]
        assert found[["estimate", "se", "p_value"]].tolist() == pytest.approx(
            [expected.params.iloc[1], expected.bse.iloc[1], expected.pvalues.iloc[1]]
        )


def test_weighted_baselines_equal_those_of_repeated_rows():
    data = example().head(300).assign(weight=lambda d: 1 + 2 * d["female"]).dropna(subset="roads_answer")
    found = endorsement.baselines(data, **columns(["roads"]), weights="weight")
    repeated = data.loc[data.index.repeat(data["weight"])]
    means = repeated.groupby("roads_endorser")["roads_answer"].mean()
    np.testing.assert_allclose(found.differences["estimate"], means[found.differences["actor"]] - means["control"])
    design = pd.get_dummies(repeated["roads_endorser"], dtype=float)[found.probit["actor"]]
    expected = OrderedModel(repeated["roads_answer"], design).fit(method="newton", disp=False)
    np.testing.assert_allclose(found.probit["estimate"], expected.params[:3], atol=1e-5)


def test_small_sample_corrections_match_the_dense_formulas():
    rng = np.random.default_rng(0)
    cluster, weights = rng.integers(7, size=40), rng.uniform(0.2, 3, 40)
    design = indicators(rng.integers(3, size=40), 3, rng.normal(size=40))
    regression, x = ClusteredRegression(design, weights, cluster), design.toarray()
    influences = regression.influences(np.array([1.0, -1, 0]))
    totals = influences.T @ (np.eye(40) - x @ np.linalg.solve((x.T * weights) @ x, x.T * weights))
    eigenvalues = np.linalg.eigvalsh(totals @ totals.T)
    expected = [influences.power(2).sum() / eigenvalues.sum(), eigenvalues.sum() ** 2 / (eigenvalues**2).sum()]
    assert regression.small_sample(influences) == pytest.approx(expected)
    effects = indicators(cluster, 7)
    found = regression.expected_variances(influences, [regression.noise(effects)])
    assert found.item() == pytest.approx(np.sum((totals @ effects) ** 2))


def test_blocks_with_their_own_chances_of_endorsement_are_compared_within():
    block = np.arange(30).repeat(50)
    data = answered(np.arange(1500) % 5 < np.where(block < 15, 1, 4), block / 15, 0, block=block)
    within = smf.ols("a ~ I(version == 'actor') + C(block)", data).fit().params.filter(like="actor").item()
    assert endorsement.baselines(data, **COLUMNS, unit="block").differences["estimate"][0] == pytest.approx(within)


def test_answers_with_no_comparison_in_their_unit_are_counted():
    data = answered(np.arange(90) % 2 * (np.arange(90) < 60) == 1, 0, 0, block=np.arange(90) // 30)
    assert "leaves out 90 answers" in endorsement.baselines(data, **COLUMNS, unit="block").notes[0]


def test_actors_who_were_asked_in_different_places_get_no_support_from_them():
    """Half of every unit is endorsed. Pooling the units' ideal points as they are gives 0.34 and -0.41."""
    block = np.arange(100).repeat(16)
    data = answered(np.arange(1600) % 2 == 1, np.where(block < 50, 0.5, -0.5), 0, block=block)
    data["version"] = data["version"].mask((data["version"] == "actor") & (block >= 50), "other")
    post = endorsement.fit(data, **COLUMNS, unit="block", sampler=SHORT)
    assert post.n_persons == 1600
    data["y"] = data[list("abc")].mean(axis=1) / data[["a", "b"]].cov().iloc[0, 1] ** 0.5
    within = smf.ols("y ~ C(version, Treatment('control')) + C(block)", data).fit().params.filter(like="version")
    np.testing.assert_allclose(post.by_actor["mean"], within, atol=0.05)


def test_a_chance_that_bends_with_a_number_gives_no_support():
    """The young and the old have higher ideal points, and meet the actor more. A straight line gives 0.46."""
    rng = np.random.default_rng(3)
    age = rng.normal(size=1500)
    data = answered(rng.random(1500) < np.where(np.abs(age) > 0.7, 0.75, 0.25), np.abs(age) * 1.5, 0, age=age)
    post = endorsement.fit(data, **COLUMNS, covariates="age", sampler=SHORT)
    assert post.by_actor["mean"].item() == pytest.approx(0, abs=0.12)
    spread = post.ideal_sd["mean"].item() * post.slopes["mean"].mean()
    assert spread == pytest.approx(np.sqrt(1 + np.var(1.5 * np.abs(age))), abs=0.1)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"unit": lambda d: d["village"] // 2}, "Too few clusters of 'village' share a unit"),
        ({"unit": lambda d: d.index // 10}, "larger than the units"),
        ({"village": lambda d: d["village"].mask(d["version"] == "actor", 1)}, "'actor' come from one cluster"),
        ({"village": 1}, "has one cluster"),
    ],
)
def test_clusters_whose_effects_cannot_be_measured_are_refused(change, message):
    unit = {"unit": "unit"} if "unit" in change else {}
    with pytest.raises(DataError, match=message):
        endorsement.fit(villages().assign(**change), **COLUMNS, **unit, cluster="village")


def test_a_unit_covariate_that_the_chances_followed_keeps_its_effect():
    rng, unit = np.random.default_rng(0), np.arange(2400) % 12
    rural, endorsed = unit % 2, rng.random(2400) < np.where(unit % 2, 0.8, 0.2)
    latent = (rng.normal(size=2400) + 0.5 * rural + 0.6 * rural * endorsed)[:, None] + rng.normal(size=(2400, 3))
    data = pd.DataFrame(np.searchsorted([-1, 0, 1], latent), columns=list("abc"))
    data = data.assign(who=np.where(endorsed, "A", "control"), unit=unit, rural=rural)
    keywords = {"endorsers": "who", "unit": "unit", "unit_covariates": "rural", "sampler": SHORT}
    post = endorsement.fit(data, answers={name: name for name in "abc"}, **keywords)
    for effect, truth in ((post.ideal_effects, 0.5), (post.effects, 0.6)):
        assert abs(effect["mean"].item() - truth) < 2 * effect["sd"].item() < 0.4
