"""Blocks, chances, weights, clusters and arms, against formulas worked by hand and against simulated truths."""

import numpy as np
import pandas as pd
import pytest
from trials import DESIGN, QUICK, blocked_trial, trial, village_trial

from rasch.common.errors import DataError
from raschdif import heterogeneity
from raschdif.heterogeneity.bart.forest import Forest, predict
from raschdif.heterogeneity.bart.sweeps import Workspace, sweep
from raschdif.heterogeneity.bart.trees import Trees
from raschdif.heterogeneity.data.assignment import Assignment
from raschdif.heterogeneity.data.halves import random_half

COLUMNS = {"outcome": "y", "treatment": "d"}


def total(data, **options):
    return heterogeneity.differences(data, **COLUMNS, **options).table.loc["Total"]


def test_blocks_give_the_size_weighted_difference_with_neymans_variance():
    data = blocked_trial()
    cells = data.groupby(["block", "d"])["y"]
    share = data["block"].value_counts(normalize=True).sort_index()
    found = total(data, blocks="block")
    assert found["difference"] == pytest.approx(share @ cells.mean().unstack().diff(axis=1)[1])
    # The jackknife adds about one part in the number of rows of an arm.
    assert found["se"] == pytest.approx(np.sqrt(share**2 @ (cells.sem() ** 2).unstack().sum(axis=1)), rel=0.005)
    pd.testing.assert_series_equal(total(data, blocks="block", propensity="chance"), found)
    assert total(data, by="block")["difference"] == pytest.approx(found["difference"], abs=0.1 * found["se"])


def test_matched_pairs_give_the_paired_t_test_and_stay_whole_in_a_split():
    data = trial(binary=False).sort_values("d").assign(pair=np.tile(np.arange(200), 2))
    data["y"] += data["pair"] / 20
    gaps = data.pivot(index="pair", columns="d", values="y").diff(axis=1)[1]
    found = total(data, blocks="pair")
    assert (found["difference"], found["se"]) == pytest.approx((gaps.mean(), gaps.sem()), rel=0.005)
    study = heterogeneity.explore_and_confirm(data, **DESIGN | QUICK, blocks="pair")
    assert (study.half.groupby(data["pair"]).nunique() == 1).all()


def test_a_split_halves_each_arm_of_each_block():
    rng = np.random.default_rng(0)
    block = np.repeat(np.arange(60), rng.integers(4, 12, 60))
    treated = pd.Series(block).groupby(block).cumcount().to_numpy() % 4 < 2
    first = random_half(Assignment(treated, np.arange(len(block)), np.ones(len(block))).in_blocks(block), seed=1)
    cells = pd.Series(first).groupby([block, treated])
    assert ((2 * cells.sum() - cells.size()).abs() <= 1).all()
    assert abs(2 * first.sum() - len(first)) <= 1


def test_weights_and_chances_give_weighted_least_squares_with_hc3():
    from statsmodels.regression.linear_model import WLS

    data = blocked_trial().assign(w=lambda frame: 1000 * frame["z"])
    weight = data["w"] / np.where(data["d"], data["chance"], 1 - data["chance"])
    expected = WLS(data["y"].to_numpy(), np.column_stack([np.ones(len(data)), data["d"]]), weight).fit(cov_type="HC3")
    found = total(data, propensity="chance", weights="w")
    assert found[["control", "difference", "se"]].tolist() == pytest.approx([*expected.params, expected.bse[1]])


@pytest.mark.parametrize(
    "options",
    [{"blocks": "block"}, {"propensity": "chance"}, {"covariates": ["x", "block"], "categorical": "block"}],
)
def test_unequal_chances_bias_neither_the_average_nor_the_curves(options):
    data = blocked_trial()
    assert total(data)["difference"] > 0.7  # the truth is 0.3
    effects = heterogeneity.fit(data, **DESIGN | QUICK | {"trees": 200, "burn_in": 200} | options)
    assert effects.ate == pytest.approx(0.3, abs=2.5 * effects.average["sd"])
    assert effects.average["sd"] < 0.05  # so that the plain difference is more than eight of them off
    assert effects.individual["mean"].mean() == pytest.approx(effects.ate, abs=1e-5)
    assert effects.curves.query("covariate == 'x'")["mean"].tolist() == pytest.approx([0.1, 0.5], abs=0.1)
    assert any("estimated from the covariates" in note for note in effects.notes) == ("covariates" in options)


def test_chances_too_alike_to_be_estimated_are_mostly_made_up_for_by_the_outcomes_prediction():
    data = blocked_trial()
    data["d"] = (np.arange(1000) % 20 < np.where(data["block"] % 2, 12, 8)).astype(int)  # chi-square is 40 on 49 df
    data["y"] = data["block"] % 2 + np.random.default_rng(0).normal(size=1000)
    plain, found, blocked = (total(data, **given)["difference"] for given in ({}, {"by": "block"}, {"blocks": "block"}))
    assert abs(found - blocked) < (plain - blocked) / 4
    assert heterogeneity.differences(data, **COLUMNS, by="group").notes == ()


def test_the_effect_on_the_treated_weights_blocks_by_their_treated():
    data = blocked_trial()
    data["y"] += data["d"] * (data["chance"] == 0.8)
    study = heterogeneity.explore_and_confirm(data, **DESIGN | QUICK, blocks="block")
    assert study.average["estimate"] == pytest.approx(0.3 + 0.5, abs=0.04)
    assert study.on_treated["estimate"] == pytest.approx(0.3 + 0.8, abs=0.04)


def test_a_block_with_one_arm_is_left_out_and_counted():
    data = blocked_trial()
    data = data[(data["block"] != 0) | (data["d"] == 0)]
    result = heterogeneity.differences(data, **COLUMNS, blocks="block")
    assert result.notes == ("Left out: 16 persons in 1 block with only one arm.",)
    pd.testing.assert_series_equal(result.table.loc["Total"], total(data.query("block != 0"), blocks="block"))


def test_a_weighted_row_counts_in_the_sampler_as_that_many_copies():
    rng = np.random.default_rng(0)
    bins = np.vstack([rng.integers(2, size=200), rng.integers(9, size=(2, 200))]).astype(np.uint8)
    y, weights = (bins[0] * (bins[1] > 4) + rng.normal(size=200)).astype(np.float32), rng.integers(1, 5, 200)
    copies = np.ascontiguousarray(np.repeat(bins, weights, axis=1))
    fits = []
    for work in (
        Workspace.start(bins, bins.max(axis=1), y.copy(), weights.astype(np.float32)),
        Workspace.start(copies, bins.max(axis=1), np.repeat(y, weights)),
    ):
        trees, stream = Trees.stumps(10, work.total_size), np.random.default_rng(1)
        for _ in range(100):
            sweep(trees, work, (1.0, 20.0), stream)
        fits.append(predict(Forest.of(trees), bins[1:]))
    np.testing.assert_allclose(*fits, atol=1e-4)


def test_sampling_weights_reach_the_curves_though_no_covariate_holds_them():
    data = trial(6000)
    # Among z = 5, the persons with the large effect stand for nine times as many as the others.
    data["w"] = np.where(data["z"] == 5, np.where(data["x"] == 1, 1.8, 0.2), 1.0)
    data.loc[data.index[:3], "w"] = 0
    effects = heterogeneity.fit(data, **DESIGN | QUICK | {"covariates": "z", "burn_in": 200}, weights="w")
    assert effects.curves["mean"].tolist() == pytest.approx([0.3, 0.3, 0.3, 0.3, 0.46], abs=0.06)
    assert effects.ate == pytest.approx(np.average(effects.individual["mean"], weights=data["w"][3:]), abs=1e-4)
    assert "Left out: 3 persons with a weight of zero." in effects.notes


def test_a_small_noisy_arm_gets_the_robust_interval():
    rng = np.random.default_rng(0)
    data = trial(2000).assign(d=(rng.permutation(2000) < 300).astype(int))
    data["y"] = rng.normal(size=2000) * (1 + data["d"])
    effects = heterogeneity.fit(data, **DESIGN | QUICK | {"draws": 200})
    assert effects.average["sd"] == pytest.approx(np.sqrt(4 / 300 + 1 / 1700), rel=0.12)


def test_villages_with_a_continuous_covariate_are_fitted_with_the_error_of_their_means():
    data = village_trial()
    effects = heterogeneity.fit(data, **DESIGN | QUICK | {"covariates": ["x", "wealth"]}, cluster="village")
    means = data.groupby("village")[["d", "y"]].mean().groupby("d")["y"]
    assert effects.average["sd"] == pytest.approx(np.hypot(*means.sem()), rel=0.1)
    assert effects.ate == pytest.approx(means.mean().diff()[1], abs=0.5 * effects.average["sd"])


@pytest.mark.parametrize("covariates", [["x", "wealth"], ["noise", "z", "road", "soil", "size"], ["rounded", "x"]])
@pytest.mark.parametrize("cluster", [None, "household"])
def test_villages_that_were_not_declared_are_asked_about(covariates, cluster):
    data = village_trial().assign(rounded=lambda frame: frame["wealth"].round(2), household=np.arange(1200) // 2)
    with pytest.raises(DataError, match=r"nearly always in the same arm of 'd'.*name their column as `cluster`"):
        heterogeneity.fit(data, **DESIGN | QUICK | {"covariates": covariates}, cluster=cluster)


def test_a_blocked_trial_has_a_standard_error_though_one_village_dwarfs_the_others():
    village = np.repeat(np.arange(12), [400, 6, *[20] * 10])
    rng = np.random.default_rng(0)
    data = pd.DataFrame({"village": village, "block": village // 4, "d": village // 2 % 2})
    errors = [
        total(
            data.assign(y=rng.normal(size=12)[village] + rng.normal(size=len(data))), blocks="block", cluster="village"
        )
        for _ in range(100)
    ]
    assert np.mean([one["lower"] < 0 < one["upper"] for one in errors]) >= 0.92


def test_trees_that_never_split_on_the_treatment_still_get_the_designs_interval_and_no_signal():
    data = blocked_trial().assign(y=lambda frame: frame["block"] % 2 + np.sin(np.arange(1000) ** 2))
    options = {"covariates": ["x", "block"], "categorical": "block", "trees": 2, "chains": 1, "draws": 100}
    effects = heterogeneity.fit(data, **DESIGN | QUICK | options, blocks="block")
    assert effects.curves["sd"].min() > 0.9 * effects.average["sd"]
    assert (effects.curves["upper"] - effects.curves["lower"]).min() > 3 * effects.average["sd"]
    assert effects.wald.loc["x", "signal_share"] == 0


def three_arms():
    data = trial(3000, binary=False)
    data["d"] = np.where(data["d"] == 0, "none", np.tile(["call", "letter"], 1500))
    return data.assign(y=data["y"] + (data["d"] == "letter"))


def test_each_arm_is_compared_with_the_control_and_they_share_alpha():
    data = three_arms()
    arms = heterogeneity.explore_and_confirm(data, **DESIGN | QUICK, control="none")
    assert list(arms) == ["call", "letter"]
    assert arms.averages["estimate"].tolist() == pytest.approx([0.3, 1.3], abs=0.04)
    assert [(study.alpha, study.confirmed) for study in arms.values()] == [(0.025, ["x"])] * 2
    alone = total(data.query("d != 'call'"), treated="letter")
    pd.testing.assert_series_equal(total(data, control="none", treated="letter"), alone)
    with pytest.raises(DataError, match=r"no treated arm 'leter'\. Did you mean 'letter'"):
        arms["leter"]


@pytest.mark.parametrize("options", [{"blocks": "x"}, {"propensity": {"none": "p0", "call": "p1", "letter": "p2"}}])
def test_every_arm_describes_the_whole_sample_although_their_chances_differ(options):
    data = three_arms()
    data = data[(data["x"] == 0) | (data["d"] != "call") | (np.arange(3000) % 10 == 0)]
    shares = pd.crosstab(data["x"], data["d"], normalize="index")
    data = data.join(shares[["none", "call", "letter"]].set_axis(["p0", "p1", "p2"], axis=1), on="x")
    means = data.groupby(["x", "d"])["y"].mean().unstack()
    expected = data["x"].value_counts(normalize=True) @ means[["call", "letter"]].sub(means["none"], axis=0)
    found = heterogeneity.differences(data, **COLUMNS, control="none", **options)
    assert found.averages["estimate"].tolist() == pytest.approx(expected.tolist())


BLOCKED = blocked_trial()


@pytest.mark.parametrize(
    ("columns", "options", "message"),
    [
        ({"p": 100 * BLOCKED["chance"]}, {"propensity": "p"}, "above 0 and below 1.*Divide percentages"),
        ({"p": 1 - BLOCKED["chance"]}, {"propensity": "p"}, "20% of 500 rows should be treated, but 80% are"),
        ({"p": abs(1 - BLOCKED["d"] - BLOCKED["chance"])}, {"propensity": "p"}, "whichever arm it was given"),
        ({"p": BLOCKED["chance"].where(BLOCKED["z"] > 1)}, {"propensity": "p"}, "propensity column 'p' is blank"),
        ({"b": BLOCKED["block"].where(BLOCKED["z"] > 1)}, {"blocks": "b"}, "block column 'b' is blank"),
        ({"b": 2 * BLOCKED["block"] + BLOCKED["d"]}, {"blocks": "b"}, "only one arm, so those cannot be blocks"),
        ({"w": -BLOCKED["z"]}, {"weights": "w"}, "negative weights"),
        ({}, {"weights": "y"}, "'y' is the outcome, so it cannot also be"),
        ({}, {"blocks": "blok"}, "Did you mean 'block'"),
        ({}, {"control": 1, "treated": 1}, "treated and control are both"),
        ({"d": BLOCKED["group"]}, {}, "name the one to compare the others with, as `control`"),
        ({"d": BLOCKED["group"]}, {"control": "a", "propensity": "chance"}, "a column for each arm"),
        ({"d": BLOCKED["group"]}, {"control": "a", "propensity": {"a": "chance"}}, "no column for the arm 'b'"),
    ],
)
def test_a_bad_design_is_refused_by_name(columns, options, message):
    with pytest.raises(DataError, match=message):
        heterogeneity.differences(BLOCKED.assign(**columns), **COLUMNS, **options)
