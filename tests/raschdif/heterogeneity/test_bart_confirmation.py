import bart_checks
import numpy as np
import pandas as pd
import pytest
from surveys import REFERENCE, survey
from trials import DESIGN, QUICK, trial

from raschdif import heterogeneity
from raschdif.heterogeneity.data.assignment import Assignment
from raschdif.heterogeneity.data.halves import random_half
from raschdif.heterogeneity.regression.robust import coefficient


def split(data, **options):
    return heterogeneity.explore_and_confirm(data, **DESIGN | QUICK | options)


def plain(treated, cluster):
    return Assignment(treated, cluster, np.ones(len(cluster)))


def test_the_planted_moderator_is_confirmed_at_its_size():
    study = split(trial(4000))
    assert study.confirmed == ["x"]
    assert study.tests.loc["x", "lower"] < 0.4 < study.tests.loc["x", "upper"]
    assert study.conclusion.startswith("Confirmed in the second half as moderating the effect: x.")


def test_a_constant_effect_confirms_nothing_and_says_what_could_be_missed():
    study = split(trial(2000).query("x == 0"), covariates=["group", "z"])
    assert study.confirmed == []
    assert study.conclusion.startswith("No moderator was confirmed. The effect may still vary")
    # One-sided at 5%, with 80% power, is 2.5 standard errors, and a gap's is twice that of the average.
    assert study.detectable == pytest.approx(5 * study.differences.loc["confirm", "se"], rel=0.15)
    assert f"less than about {study.detectable:.2g}" in study.conclusion


def test_a_moderator_that_reverses_is_not_confirmed():
    data = trial(3000).assign(half=np.tile(["explore", "confirm"], 1500))
    data["x"] = data["x"].where(data["half"] == "explore", 1 - data["x"])
    study = split(data, split="half")
    assert "x" in study.chosen
    assert study.tests.loc["x", "estimate"] < -0.3
    assert "not confirmed: x" in study.conclusion


def test_nothing_from_the_second_half_reaches_the_first():
    data = trial(1000, binary=False)
    study = split(data)
    second, rng = study.half == "confirm", np.random.default_rng(0)
    other = data.assign(
        y=data["y"].mask(second, 100 * rng.normal(size=1000)),
        z=data["z"].mask(second, rng.choice([-5, 2.5, np.nan], 1000)),
        group=data["group"].mask(second, rng.choice(["A new level", "b"], 1000)),
    )
    changed = split(other)
    assert changed.chosen == study.chosen
    pd.testing.assert_frame_equal(changed.explore.curves, study.explore.curves, check_exact=True)
    alone = heterogeneity.fit(data[~second], **DESIGN | QUICK)
    pd.testing.assert_frame_equal(alone.curves, study.explore.curves, check_exact=True)


def test_the_split_halves_each_arm_and_keeps_clusters_whole():
    rng = np.random.default_rng(0)
    treated = rng.random(1001) < 0.2
    first = random_half(plain(treated, np.arange(1001)), seed=1)
    assert all(abs(2 * first[arm].sum() - arm.sum()) <= 2 for arm in (treated, ~treated))
    assert (first != random_half(plain(treated, np.arange(1001)), seed=2)).mean() == pytest.approx(0.5, abs=0.07)
    home = np.unique(rng.integers(300, size=1001), return_inverse=True)[1]
    first = random_half(plain(treated[home], home), seed=1)
    assert not set(home[first]) & set(home[~first])
    assert first[treated[home]].mean() == pytest.approx(0.5, abs=0.03)


def test_copies_of_a_person_in_one_cluster_add_no_precision():
    data = trial(600).assign(home=np.arange(600), half=np.tile(["explore", "confirm"], 300))
    once, thrice = (split(pd.concat([data] * n), split="half", cluster="home", covariates="x") for n in (1, 3))
    pd.testing.assert_frame_equal(once.tests[["estimate", "se"]], thrice.tests[["estimate", "se"]], rtol=1e-6)
    assert once.confirmed == ["x"]


def test_blocks_with_unequal_chances_of_treatment_invent_no_moderator():
    rng = np.random.default_rng(0)
    data = trial(6000)
    data["d"] = (rng.random(6000) < data["group"].map({"a": 0.1, "b": 0.5, "c": 0.9})).astype(int)
    data["y"] = 3 * (data["group"] == "c") + data["d"] * (0.1 + 0.4 * data["x"]) + rng.normal(size=6000)
    study = split(data, burn_in=200)
    assert study.confirmed == ["x"]
    assert study.tests.loc["x", "estimate"] == pytest.approx(0.4, abs=0.2)


def test_two_copies_of_a_moderator_cannot_be_told_apart():
    data = trial(3000).assign(male=lambda frame: 1 - frame["x"])
    study = split(data, covariates=["x", "male"], trees=200, draws=100)
    assert study.confirmed == []
    assert study.conclusion.startswith("The effect appears to vary")
    assert any(note.startswith("Not testable in the second half") for note in study.notes)


def test_standard_errors_are_hc3_and_the_cluster_jackknife():
    from statsmodels.regression.linear_model import OLS

    rng = np.random.default_rng(0)
    design = np.column_stack([np.ones(80), rng.normal(size=(80, 3))])
    y, home = design.sum(axis=1) + design[:, 3] * rng.normal(size=80), np.arange(80) ** 2 // 400
    expected = OLS(y, design).fit(cov_type="HC3")
    found = coefficient(y, design[:, 3], design[:, [0, 1, 2, 2]], plain(y > 0, np.arange(80)))
    assert found[:2] == pytest.approx((expected.params[3], expected.bse[3]))
    without = [np.linalg.lstsq(design[home != k], y[home != k])[0][3] for k in np.unique(home)]
    clustered = coefficient(y, design[:, 3], design[:, :3], plain(y > 0, home))
    assert clustered.se == pytest.approx(np.linalg.norm(without - expected.params[3]))


def test_differences_in_means_by_group():
    data = trial()
    data.loc[data.index[:1], "group"] = None
    result = heterogeneity.differences(data, outcome="y", treatment="d", by="group")
    assert list(result.table.index) == ["a", "b", "c", "(missing)", "Total"]
    arms = data.query("group == 'b'").groupby("d")["y"]
    assert result.table.loc["b", ["control", "treated"]].tolist() == pytest.approx(arms.mean().tolist())
    assert result.table.loc["b", "se"] == pytest.approx(np.hypot(*arms.sem()), rel=0.02)
    assert result.notes[0].endswith("(missing).")


def test_the_welfare_counts_are_those_of_the_papers_table_1():
    table = heterogeneity.differences(survey("welfare"), outcome="too_much", treatment="welfare", by="year").table
    # The file also holds don't-knows, so the numbers of "too much" answers agree where the proportions need not.
    printed = {
        "1986": (598 * 0.104, 561 * 0.447),
        "1994": (744 * 0.168, 761 * 0.674),
        "2008": (487 * 0.092, 456 * 0.414),
    }
    for year, counts in printed.items():
        row = table.loc[year]
        assert (row["n_control"] * row["control"], row["n_treated"] * row["treated"]) == pytest.approx(counts, abs=0.5)


def test_welfare_matches_dbarts_and_racial_attitudes_are_confirmed():
    """On short chains. The validation page has both experiments at the default length."""
    design = bart_checks.EXPERIMENTS["welfare"] | {"chains": 4, "burn_in": 300, "draws": 50, "thin": 12, "pairs": ()}
    study = heterogeneity.explore_and_confirm(survey("welfare"), **design, split="half", seed=1)
    assert study.confirmed[0] == "racial_attitudes"
    assert "educ" not in study.confirmed
    assert "racial_attitudes" not in study.ceilings  # the paper finds it on the probit scale too
    # The interval of the difference in means is that of tests/reference/bart_summary.csv.
    assert study.differences.loc["explore", ["lower", "upper"]].tolist() == pytest.approx([0.32, 0.35823], abs=1e-4)
    for half in ("explore", "confirm"):
        gaps = bart_checks.reference_gaps(getattr(study, half), REFERENCE, "welfare", half)
        assert gaps[gaps["gap"] > gaps["tolerance"]].empty


def test_clusters_widen_every_interval_and_move_every_mean_alike():
    data = trial(600).assign(home=np.arange(600))
    options = DESIGN | QUICK | {"pairs": [DESIGN["covariates"][:2]]}
    copies = pd.concat([data] * 4, ignore_index=True)
    naive, clustered = (heterogeneity.fit(copies, **options, cluster=name) for name in (None, "home"))
    ratio = clustered.average["sd"] / naive.average["sd"]
    assert 1.6 < ratio < 2.8
    assert clustered.average["sd"] == pytest.approx(heterogeneity.fit(data, **options).average["sd"], rel=0.2)
    widening = clustered.posterior.widening / naive.posterior.widening
    assert widening == pytest.approx(ratio, rel=0.03)
    assert clustered.individual["mean"].mean() == pytest.approx(clustered.ate, abs=1e-4)
    shift = clustered.latent.ate - naive.latent.ate
    assert abs(shift) < 0.3 * clustered.latent.average["sd"]
    for name in ("individual", "spread", "curves", "surfaces"):
        one, other = (getattr(effects.latent, name) for effects in (naive, clustered))
        np.testing.assert_allclose(other["mean"], one["mean"] + shift, atol=1e-5)
        widths = [frame["upper"] - frame["lower"] for frame in (one, other)]
        np.testing.assert_allclose(widths[1], widening * widths[0], rtol=1e-3)
    pd.testing.assert_frame_equal(clustered.predict(copies), clustered.individual, rtol=1e-4)
    assert "clustered by home" in " ".join(map(str, heterogeneity.section(clustered).methods))
