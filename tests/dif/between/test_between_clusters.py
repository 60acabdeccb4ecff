"""Variation of the items over clusters: against glmmTMB, on data that could mislead it, and on bad input."""

import numpy as np
import pandas as pd
import pytest
from clustered import OPTIONS, survey

import dif
import raschdif
from rasch.common.errors import DataError

SOME = [0, 0, 0, 0, 0.7]


def between(data, items, **options):
    return dif.between_clusters(data, items, cluster="cluster", **options)


def test_spreads_and_coefficients_agree_with_glmmtmb():
    data, items, _ = survey(30, 80, [0.3, 0.3, 0.5, 0.5, 0.7, 0.7], world="rasch", by_x=0.6)
    found = between(data, items, covariates="x", **OPTIONS["rasch"])
    # By benchmarks/peers/dif_between.R. The SDs are REML's. The coefficients are ML's, since under REML glmmTMB takes
    # them at the persons' modes, which shrinks them by a tenth. Its Laplace approximation still costs a few percent.
    sds, by_x = [0.175, 0.328, 0.376, 0.452, 0.779, 0.662], [0.591, 0.518, 0.145, 0.350, 0.337, 1.252]
    assert found.items["sd"].to_numpy() == pytest.approx(sds, abs=0.04)
    assert np.diff(found.coefficients["estimate"]) == pytest.approx(np.diff(by_x), abs=0.04)


@pytest.mark.parametrize("world", ["slopes", "graded", "partial_credit", "guessing", "booklets", "weights"])
def test_the_item_that_varies_is_found_with_its_effects(world):
    data, items, effects = survey(40, 120 if world == "weights" else 60, [0, 0, 0, 0, 0, 0.8], world=world)
    found = between(data, items, **OPTIONS.get(world, {}))
    assert (found.flagged, found.converged) == (("q6",), True)
    assert found.items.loc["q6", "lower"] < effects[:, 5].std() < found.items.loc["q6", "upper"]
    own = found.effects.query("item == 'q6'")
    true = effects[own["cluster"].astype(int), 5]
    assert np.corrcoef(own["estimate"], true)[0, 1] > 0.7
    assert ((own["lower"] < true) & (true < own["upper"])).mean() >= 0.85


def test_traits_slopes_and_shapes_do_not_pass_for_variation():
    data, items, _ = survey(12, 600, [0] * 6, world="spreads")
    assert between(data, items).flagged == ()
    assert between(data, items, **OPTIONS["rasch"]).flagged  # so these data could mislead


@pytest.mark.parametrize(("world", "sd"), [("partial_credit", 1.2), ("partial_credit", 2), ("graded", 2)])
def test_variation_does_not_flatten_an_ordinal_item(world, sd):
    data, items, effects = survey(60, 25, [0, 0, 0, 0, 0, sd], world=world)
    found = between(data, items, model=world)
    assert found.converged
    assert found.items.loc["q6", "sd"] == pytest.approx(effects[:, 5].std(), rel=0.1)


@pytest.mark.parametrize(("world", "seed"), [("slopes", 115), ("graded", 100), ("graded", 101), ("graded", 102)])
def test_the_search_settles_in_small_clusters(world, seed):
    data, items, _ = survey(12, 10, [0, 0, 0, 0, 0, 1.5], seed=seed, world=world)
    assert between(data, items, **OPTIONS.get(world, {})).converged


def test_the_noise_of_weights_is_not_variation():
    data, items, _ = survey(80, 30, [0] * 5)
    data["weight"] = np.random.default_rng(1).lognormal(size=len(data))
    assert between(data, items, weights="weight").flagged == ()


def test_nor_is_that_of_weights_which_double_with_an_answer():
    data, items, _ = survey(150, 40, [0] * 5)
    rare = data["q1"] == (data["q1"].mean() < 0.5)
    data = data.assign(weight=np.where(rare, 2, 1))[~rare | (np.random.default_rng(1).random(len(data)) < 1 / 2)]
    assert between(data, items, weights="weight").flagged == ()


def test_counts_order_and_equal_weights_change_nothing():
    data, items, _ = survey(20, 40, SOME)
    plain = between(data, items).items
    counted = data.value_counts().reset_index().sample(frac=1, random_state=0).assign(weight=3.0, of_cluster=2.0)
    other = between(counted, items[::-1], counts="count", weights="weight", cluster_weights="of_cluster").items
    pd.testing.assert_frame_equal(other.loc[items], plain, atol=0.01)


def test_a_covariate_explains_one_item_in_any_unit():
    data, items, _ = survey(40, 60, [0] * 6, by_x=1.0)
    found = between(data, items, covariates="x")
    by_x = found.coefficients.set_index("item")
    assert list(by_x.index[by_x["p_adjusted"] < 0.05]) == list(by_x.index[~by_x["anchor"]]) == ["q6"]
    assert by_x.loc["q6", "lower"] < 1 < by_x.loc["q6", "upper"]
    assert found.items.loc["q6", "sd"] < 0.25 < 0.4 < found.items.loc["q6", "sd_total"]
    scaled = between(data.assign(x=2000 + 10 * data["x"]), items, covariates="x").coefficients
    assert 10 * scaled["estimate"].to_numpy() == pytest.approx(by_x["estimate"].to_numpy())


def test_an_interaction_does_not_depend_on_a_covariates_origin():
    data, items, _ = survey(30, 20, SOME)
    z = np.random.default_rng(0).normal(0, 3, 30)[data["cluster"]]
    centred, years = (between(data.assign(z=z + origin), items, covariates="z * x") for origin in (0, 2000))
    pd.testing.assert_frame_equal(centred.items, years.items, atol=1e-4)
    first, second = (found.coefficients.query("term != 'x'")[["estimate", "se"]] for found in (centred, years))
    pd.testing.assert_frame_equal(first, second, atol=1e-4)
    table = centred.coefficients
    assert table["p_adjusted"].min() == pytest.approx(min(len(table) * table["p_value"].min(), 1))
    assert "x where z is 0" in str(raschdif.tables(years)[1].rows)


def test_a_single_rare_answer_shows_nothing_and_stops_nothing():
    data, items, _ = survey(40, 20, [0.7, 0, 0, 0, 0], by_x=0.8)
    found = between(data.assign(q2=1 * (data.index == 5)), items)
    assert (found.converged, found.flagged) == (True, ("q1",))
    assert list(found.items.loc["q2", ["lower", "upper"]]) == [0, np.inf]


def test_a_large_spread_is_not_taken_for_a_flat_item():
    data, items, effects = survey(60, 25, [2.5, 0, 0, 0, 0])
    assert between(data, items).items.loc["q1", "sd"] == pytest.approx(effects[:, 0].std(), rel=0.25)


def test_an_item_that_cannot_be_judged_is_left_out_with_a_note():
    data, items, _ = survey(20, 30, SOME)
    data["q1"], data["q2"] = 1, data["q2"].where(data["cluster"] < 2)
    found = between(data, items)
    assert list(found.items.index[found.items["sd"].isna()]) == ["q1", "q2"]
    assert "too few clusters: q1, q2" in found.notes[-1]


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        (lambda d: d.assign(x=np.arange(len(d)) % 2), {"covariates": "x"}, "varies within clusters"),
        (lambda d: d.assign(y=1 - d["x"]), {"covariates": "x + y"}, "'y' is the same in every cluster, or follows"),
        (lambda d: d.assign(cluster=d["x"]), {}, "has 2 clusters, and this model needs at least 3"),
        (lambda d: d.assign(q1=1, q2=1, q3=0), {}, "needs 3 items"),
        (lambda d: d.assign(who=np.arange(len(d)) // 2), {"person": "who"}, "one wave at a time"),
        (lambda d: d, {"covariates": "z"}, "not a column"),
        (lambda d: d, {"alpha": 5}, "alpha"),
    ],
)
def test_bad_input_is_refused(change, options, message):
    data, items, _ = survey(12, 10, SOME)
    with pytest.raises(DataError, match=message):
        between(change(data), items, **options)
