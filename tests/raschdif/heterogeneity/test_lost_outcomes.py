"""Losses by arm and within covariates, the bounds that they leave, and the moderators that they can explain."""

import numpy as np
import pandas as pd
import pytest
from surveys import ROOT
from trials import QUICK, blocked_trial, trial

from raschdif import heterogeneity

COLUMNS = {"outcome": "y", "treatment": "d"}
CROSSING = pd.read_csv(ROOT / "tests/data/cases/experiments/crossing_attrition.csv").rename(columns={"t": "d"})


def test_lost_outcomes_are_counted_by_arm_and_tested():
    from scipy.stats import ttest_ind

    data = trial(1000)
    lost = np.random.default_rng(0).random(1000) < 0.05 + 0.1 * data["d"]
    result = heterogeneity.differences(data.assign(y=data["y"].mask(lost)), **COLUMNS)
    assert result.attrition.table["lost"].tolist() == lost.groupby(data["d"]).sum().tolist()
    expected = ttest_ind(lost[data["d"] == 1], lost[data["d"] == 0], equal_var=False)
    assert result.attrition.test.statistic == pytest.approx(expected.statistic, rel=0.005)
    assert result.notes[-1].endswith("every effect may be biased.")


def test_losses_that_only_follow_the_blocks_are_not_laid_to_the_treatment():
    data = blocked_trial()
    lost = np.random.default_rng(0).random(len(data)) < np.where(data["chance"] == 0.8, 0.25, 0.02)
    data = data.assign(y=data["y"].mask(lost), w=np.where(lost, np.nan, 2.0))
    assert heterogeneity.differences(data, **COLUMNS).attrition.unequal
    assert not heterogeneity.differences(data, **COLUMNS, blocks="block", weights="w").attrition.unequal


def test_the_bounds_are_trimmed_means_with_the_bootstraps_standard_errors():
    rng = np.random.default_rng(0)
    data = trial(1000, binary=False)
    data["y"] = data["y"].mask(data.groupby("d").cumcount() < np.where(data["d"], 50, 150))

    def trimmed(rows):
        control, treated = (np.sort(arm.dropna()) for _, arm in rows.groupby("d")["y"])
        kept = round(len(control) * rows["d"].sum() / (1 - rows["d"]).sum())
        return treated[:kept].mean() - control.mean(), treated[-kept:].mean() - control.mean()

    bounds = heterogeneity.differences(data, **COLUMNS).attrition.bounds
    assert bounds["estimate"].tolist() == pytest.approx(trimmed(data))
    resampled = [trimmed(data.iloc[rng.integers(1000, size=1000)]) for _ in range(300)]
    assert bounds["se"].tolist() == pytest.approx(np.std(resampled, axis=0), rel=0.12)


def test_losses_that_cross_are_seen_and_confirm_no_moderator():
    study = heterogeneity.explore_and_confirm(CROSSING, **COLUMNS, covariates=["rep", "age"], **QUICK)
    lost = study.attrition
    assert lost.test.p_value > 0.9
    assert (lost.unequal, lost.differs_within) == (True, ["rep"])
    assert (study.confirmed, study.losses) == ([], ["rep"])
    assert lost.bounds.loc["lowest", "estimate"] < -0.3 < 0.3 < lost.bounds.loc["highest", "estimate"]
    named = heterogeneity.subgroups(CROSSING, **COLUMNS, by="rep")
    assert (named.test.p_value < 0.001, named.loss, named.confirmed) == (True, True, False)


def test_a_moderator_beyond_what_the_losses_allow_is_confirmed():
    assert heterogeneity.subgroups(CROSSING.eval("y = y + 2 * d * rep"), **COLUMNS, by="rep").confirmed


def test_a_moderator_that_the_lost_persons_lack_hides_neither_the_loss_nor_its_danger():
    data = trial(3000, binary=False).assign(y=np.random.default_rng(0).normal(size=3000))
    lost = (data["d"] == 1) & (data["x"] == 1) & (data["y"] < -0.3)
    found = heterogeneity.subgroups(data.assign(y=data["y"].mask(lost), x=data["x"].mask(lost)), **COLUMNS, by="x")
    assert (found.test.p_value < 0.001, found.confirmed) == (True, False)
    assert "The losses could not be compared within groups of 'x'." in found.notes


def unequally_assigned(n=4000):
    rng = np.random.default_rng(0)
    data = pd.DataFrame({"block": rng.integers(2, size=n), "z": rng.normal(size=n), "luck": rng.random(n)})
    data["chance"] = 0.1 + 0.4 * data["block"]
    return data.assign(d=(rng.random(n) < data["chance"]).astype(int), y=data["block"] + rng.normal(size=n))


@pytest.mark.parametrize("loss", ["luck < 0.2", "luck < 0.05 + 0.25 * d", "d == 1 and z > 0"])
@pytest.mark.parametrize(("option", "column"), [("blocks", "block"), ("propensity", "chance")])
def test_lost_persons_who_lack_their_block_or_chance_leave_the_losses_as_they_were(option, column, loss):
    data = unequally_assigned()
    lost = data.eval(loss)
    data["y"] = data["y"].mask(lost)
    whole, blank = (
        heterogeneity.differences(rows, **COLUMNS, covariates="z", **{option: column}).attrition
        for rows in (data, data.assign(**{column: data[column].mask(lost)}))
    )
    assert blank.unequal == whole.unequal == ("d" in loss)
    assert blank.difference["estimate"] == pytest.approx(whole.difference["estimate"], abs=0.03)
    assert blank.bounds["estimate"].tolist() == pytest.approx(whole.bounds["estimate"].tolist(), abs=0.08)


def test_lost_persons_keep_the_weights_that_they_have():
    data = unequally_assigned().eval("w = exp(z)")
    whole, lost = (
        heterogeneity.averages(rows, **COLUMNS, covariates="z", weights="w").balance
        for rows in (data, data.assign(y=data["y"].mask(data.eval("d == 1 and z > 1"))))
    )
    pd.testing.assert_frame_equal(lost, whole)


def test_the_same_difference_in_loss_does_not_vary_between_groups_that_lose_few_and_many():
    data = unequally_assigned(8000).assign(d=np.arange(8000) % 2, same=1)
    data["y"] = data["y"].mask(data.eval("luck < 0.03 + 0.4 * block + 0.1 * d"))
    lost = heterogeneity.differences(data, **COLUMNS, covariates=["block", "same"]).attrition
    assert (lost.differs_overall, lost.differs_within) == (True, [])
    assert np.isnan(lost.within["p_value"]["same"])
    assert not any("could not" in note for note in lost.notes)


def test_heavy_trimming_leaves_no_bound_that_is_one_persons_outcome():
    y = np.r_[np.zeros(5), np.full(195, np.nan), np.arange(20.0) ** 2]
    bounds = heterogeneity.differences(pd.DataFrame({"y": y, "d": np.arange(220) >= 200}), **COLUMNS).attrition.bounds
    assert bounds["estimate"]["lowest"] < 0
    assert bounds["estimate"]["highest"] > 19**2
