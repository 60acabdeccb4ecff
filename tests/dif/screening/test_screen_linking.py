"""The default screen's slopes, sizes, means and verdict."""

import numpy as np
import pandas as pd
import pytest
from enumeration import draw
from surveys import case, survey

import dif
from dif.screening.marginal.links import FittedValues, Link
from rasch import DataError

FIVE = ["i1", "i2", "i3", "i4", "i5"]
SD = 1.3


def simulated(shifts, means=(0, 0.5), n=2000, slopes=1.0, sds=None, seed=0):
    """Groups g0, g1, ...; `shifts` and `slopes` broadcast to groups by items, and `shifts` spares the first group."""
    rng, group = np.random.default_rng(seed), np.repeat(np.arange(len(means)), n)
    shape = len(means), np.shape(shifts)[-1]
    noise = rng.normal(size=(len(means), n))
    noise -= noise.mean(axis=1, keepdims=True)
    trait = np.take(means, group) + np.take(sds or np.ones(len(means)), group) * noise.ravel()
    logit = SD * np.broadcast_to(slopes, shape)[group] * trait[:, None] + np.linspace(-1, 1, shape[1])
    logit += np.broadcast_to(shifts, shape)[group] * (group > 0)[:, None]
    data = pd.DataFrame((rng.logistic(size=logit.shape) < logit) * 1).add_prefix("q")
    return data.assign(group=[f"g{g}" for g in group]), list(data)


@pytest.fixture(scope="module")
def three_of_ten():
    data, items = simulated([0.9, 0, 0, 0.9, 0, 0, 0.9, 0, 0, 0], sds=(0.85, 1.13), n=3000)
    return data, items, dif.screen(data, items, group="group")


def test_a_link_and_its_errors_match_a_plain_regression():
    rng = np.random.default_rng(0)
    root, weights = rng.normal(size=(20, 20)), rng.uniform(1, 3, (3, 5))
    weights[2, 1], covariance, positions = 0, root @ root.T, np.arange(20).reshape(4, 5)
    slopes, origins = rng.uniform(0.5, 2, 5), np.array([0, 1, -0.5])
    exact = np.vstack([rng.normal(size=5) + np.outer(origins, slopes), slopes])

    def aligned(table):
        """Item 0 against origins from the other items, by weighted least squares."""
        design = np.hstack([np.tile(np.eye(4), (3, 1)), np.kron(np.eye(3), table[3, 1:, None])[:, 1:]])
        scale = np.sqrt(weights[:, 1:]).ravel()
        found = np.linalg.lstsq(design * scale[:, None], table[:3, 1:].ravel() * scale)[0][4:]
        return table[1:3, 0] - table[0, 0] - table[3, 0] * found

    def link_of(table):
        def times(vectors):
            return (covariance @ vectors.reshape(20, -1)).reshape(vectors.shape)

        blocks = [covariance[np.ix_(column, column)] for column in positions.T]
        values = FittedValues(np.arange(5), table[:3], weights, table[3], 5, times, blocks)
        return Link(values, weights).align(0, without_itself=True)

    contrasts, noisy = np.array([[-1, 1, 0], [-1, 0, 1]]), exact + rng.normal(size=exact.shape) / 5
    assert contrasts @ link_of(noisy).values == pytest.approx(aligned(noisy))
    jacobian = np.array([aligned(exact + h) - aligned(exact - h) for h in 1e-6 * np.eye(20).reshape(20, 4, 5)]).T / 2e-6
    found = contrasts @ link_of(exact).covariance @ contrasts.T
    np.testing.assert_allclose(found, jacobian @ covariance @ jacobian.T, rtol=1e-5)


def test_effects_and_means_agree_with_the_anchored_model():
    """The link lets anchors have a little DIF, which the model does not, so the gaps agree only on average."""
    differences = []
    for seed in range(5):
        data, items = simulated([0.7, 0, 0, 0, 0, 0], slopes=[1, 0.5, 1.5, 1, 0.7, 1.3], seed=seed)
        found = dif.screen(data, items, group="group", anchors=items[1:], slopes="free")
        fit = dif.fit(data, items, dif={"q0": "group"}, slopes="free")
        effect, gap = fit.coefficients.loc["q0:group[g1]"], fit.coefficients.estimate["trait:group[g1]"]
        assert found.items.estimate["q0"] == pytest.approx(effect.estimate, abs=0.02)
        assert found.items.se["q0"] == pytest.approx(effect.se, rel=0.05)
        differences.append(found.means.estimate["g1"] - gap / np.sqrt(fit.variances.mean()))
    assert np.sqrt(np.mean(np.square(differences))) < 0.01


def test_unequal_slopes_are_not_dif_unless_they_are_assumed_equal():
    data, items = simulated([0] * 6, means=(0, 1), slopes=[0.5, 1, 1.6, 1, 0.6, 1.4])
    found = dif.screen(data, items, group="group")
    assert (found.flagged, found.verdict) == ((), "comparable")
    assert found.items.slope.tolist() == pytest.approx(SD * np.array([0.5, 1, 1.6, 1, 0.6, 1.4]), rel=0.15)
    assert dif.screen(data, items, group="group", slopes="equal").flagged


def test_dif_in_slope_alone_is_flagged_and_matters():
    slopes = np.ones((2, 7))
    slopes[1, 3] = 0.35
    found = dif.screen(*simulated([0] * 7, means=(0, 0), slopes=slopes), group="group")
    item = found.items.loc["q3"]
    assert found.matters == ("q3",) and item.slopes_differ and not item.anchor
    assert (item.estimate, item.slope_dif) == pytest.approx((0, -0.65 * SD), abs=0.25)


def test_dif_in_one_direction_is_taken_out_of_the_means(three_of_ten):
    found = three_of_ten[2]
    assert (found.matters, found.verdict) == (("q0", "q3", "q6"), "adjust")
    mean = found.means.loc["g1"]
    assert mean.lower < 0.5 < mean.upper < mean.unadjusted
    assert found.means.sd.tolist() == pytest.approx([0.85, 1.13], abs=0.06)
    assert found.means.loc["g0", ["estimate", "se"]].tolist() == [0, 0]


def test_the_gap_that_ignores_dif_is_that_of_a_model_without_it(three_of_ten):
    data, items, found = three_of_ten
    fit = dif.fit(data, items, trait="group", slopes="equal", shape="normal")
    plain = fit.coefficients.estimate["trait:group[g1]"] / np.sqrt(fit.variances.mean())
    assert found.means.unadjusted["g1"] == pytest.approx(plain, abs=0.03)


def test_the_side_statistics_spare_the_clean_items(three_of_ten):
    items = three_of_ten[2].items
    assert items.loc[~items.flagged, ["mh_p_value", "uniform_p_value"]].min(axis=None) > 0.005


def test_the_tolerance_decides_the_verdict(three_of_ten):
    assert dif.screen(*three_of_ten[:2], group="group", tolerance=0.5).verdict == "comparable"


def test_a_small_sample_is_undecided():
    found = dif.screen(*simulated([0] * 5, n=40), group="group")
    assert found.verdict == "undecided" and "cannot say" in found.reason


def test_two_camps_are_named_with_the_gap_under_each():
    found = dif.screen(*simulated([0, 0.9] * 3, means=(0, 0)), group="group")
    assert (found.verdict, found.camps) == ("undecided", (("q0", "q2", "q4"), ("q1", "q3", "q5")))
    assert found.camp_means.estimate.tolist() == pytest.approx([0, 0.9 / SD], abs=0.12)
    assert found.means.lower["g1"] < 0 < 0.9 / SD < found.means.upper["g1"]
    assert "q0, q2, q4" in found.reason


def test_sizes_follow_the_estimates_and_the_linking_error_outlasts_more_persons():
    data, items = simulated([0.15, -0.1, 0.62, 0, -0.9, 0.1, -0.15, 0.05, 0], n=4000)
    merged = data.value_counts().rename("n").reset_index()
    found, larger = (dif.screen(merged.assign(n=merged.n * k), items, group="group", counts="n") for k in (1, 100))
    for screen in (found, larger):
        by_limits = pd.cut(
            screen.items.estimate.abs(), [0, 0.43, 0.64, np.inf], labels=["negligible", "moderate", "large"]
        )
        assert screen.items["size"].tolist() == screen.effects["size"].tolist() == by_limits.tolist()
        assert screen.matters == ("q2", "q4")
    assert len(larger.flagged) > 5
    assert larger.means.linking_error["g1"] > 0.99 * larger.means.se["g1"] > 0.6 * found.means.se["g1"]


def test_gaps_do_not_depend_on_the_reference_and_turn_round():
    data, items = simulated([0, 0, 0.8, 0, 0, 0], means=(0, 0.5, -0.4), n=600)
    first, second = (dif.screen(data, items, group="group", reference=level) for level in ("g0", "g2"))
    pd.testing.assert_frame_equal(first.pairs, second.pairs, atol=1e-6)
    gap, turned = first.gap("g1", "g2"), first.gap("g2", "g1")
    assert gap.drop("sd").tolist() == pytest.approx(second.means.loc["g1"].drop("sd").tolist())
    assert (turned.estimate, turned.lower, turned.se) == (-gap.estimate, -gap.upper, gap.se)
    with pytest.raises(DataError, match="Did you mean 'g1'"):
        first.gap("g11", "g2")


def test_a_model_from_a_screen_is_identified_even_if_every_item_matters():
    data, items = simulated([-3, -2, -1, 0, 1, 2], means=(0, 0, 0), n=500)
    data = data.assign(a=data.group.map({"g0": 1, "g1": 2, "g2": 2}), b=data.group.map({"g0": 5, "g1": 5, "g2": 7}))
    found = dif.screen(data, items, group=["a", "b"])  # the fourth combination is empty
    assert len(found.matters) >= 5
    for free in ("matters", "unanchored"):
        fit = dif.fit(data, items, **found.terms(free), slopes="equal", shape="normal")
        assert fit.anchors and fit.dif and (fit.coefficients.status == "estimated").all()


@pytest.mark.parametrize("slopes", ["auto", "equal"])
def test_groups_are_compared_on_the_steps_that_they_share(slopes):
    options = {"model": "partial_credit", "dif_steps": "separate", "slopes": slopes}
    found = dif.screen(case("top_code_unused"), FIVE, group="g", **options)
    steps = found.steps[found.steps["item"] == "i5"]
    assert steps.status.tolist() == ["estimated", "estimated", "separated"]
    assert found.items.estimate["i5"] == pytest.approx(steps.estimate[:2].mean())
    assert not found.flagged


@pytest.mark.parametrize("matching", ["anchors", "total"])
def test_groups_are_matched_on_the_items_that_they_share(matching):
    found = dif.screen(case("item_not_asked"), FIVE, group="g", matching=matching)
    assert found.items.mh_odds_ratio[:4].tolist() == pytest.approx([0.912, 1.013, 0.995, 1.085], abs=5e-4)
    assert found.flagged == () and found.means.lower["B"] < 0 < found.means.upper["B"]


def test_a_routed_test_is_screened_unless_the_raw_score_is_conditioned_on():
    data = case("routed")
    assert dif.screen(data, data.columns[:-1], group="g").flagged == ()
    with pytest.raises(DataError, match="routed"):
        dif.screen(data, data.columns[:-1], group="g", slopes="equal")


def test_groups_that_share_no_items_have_no_gap():
    data, items = simulated([0] * 8, means=(0, 0.5, 0, 0.5), n=300)
    early = data.group.isin(["g0", "g1"])
    data[items[:4]], data[items[4:]] = data[items[:4]].where(early), data[items[4:]].where(~early)
    found = dif.screen(data, items, group="group")
    assert found.pairs.estimate.dropna().index.tolist() == [("g1", "g0"), ("g3", "g2")]
    assert found.verdict == "undecided"


def test_a_ceiling_does_not_leave_a_clear_gap_in_doubt():
    data, items = simulated([0] * 6, means=(0.3, 0.8), n=800, slopes=4.0)
    found = dif.screen(data, items, group="group")
    assert data[items].all(axis=1).mean() > 0.5
    assert found.means.se["g1"] < 0.15 and found.means.lower["g1"] < 0.5 < found.means.upper["g1"]


def test_plain_scores_will_not_do_for_groups_that_answered_different_items():
    data = case("two_forms")
    found = dif.screen(data, data.columns[1:], group="grp")
    sums = data.iloc[:, 1:].sum(axis=1).groupby(data.grp)
    assert sums.mean().diff().iloc[1] / np.sqrt(sums.var().mean()) == pytest.approx(-0.53, abs=0.01)
    assert (found.verdict, found.matters) == ("adjust", ()) and "different items" in found.reason
    assert found.means.estimate["b"] == pytest.approx(0.59, abs=0.02)  # TAM's
    assert found.means.unadjusted["b"] < -0.53  # on the trait, which is free of the scores' noise


def test_booklets_that_were_dealt_at_random_leave_plain_scores_comparable():
    data, items = simulated([0] * 9, n=3000)
    data[items] = data[items].mask(np.arange(9) // 3 == np.arange(len(data))[:, None] % 3)
    assert dif.screen(data, items, group="group").verdict == "comparable"


def test_a_large_minority_that_leans_one_way_is_not_called_comparable():
    runs = (simulated([0.5] * 4 + [0] * 6, n=1000, seed=seed) for seed in range(10))
    assert "comparable" not in [dif.screen(*run, group="group").verdict for run in runs]


def test_the_interval_for_these_items_leaves_out_the_linking_error(three_of_ten):
    gap, turned = three_of_ten[2].gap("g1", "g0"), three_of_ten[2].gap("g0", "g1")
    assert gap.se == pytest.approx(np.hypot(gap.se_fixed, gap.linking_error))
    assert gap.lower < gap.lower_fixed == -turned.upper_fixed == pytest.approx(gap.estimate - 1.96 * gap.se_fixed, 1e-4)


def test_one_odd_group_leaves_the_others_comparable():
    shifts = np.outer([0, 0, 0, 1], [0.9, 0.9, 0.9, 0, 0, 0, 0, 0, 0, 0])
    found = dif.screen(*simulated(shifts, means=(0, 0.3, -0.3, 0.5), n=1500), group="group")
    assert found.pairs.verdict.tolist() == ["comparable", "comparable", "adjust", "comparable", "adjust", "adjust"]
    assert found.means.estimate.tolist() == pytest.approx([0, 0.3, -0.3, 0.5], abs=0.07)


def test_the_error_grows_along_a_chain_of_groups():
    data, items = simulated([0] * 20, means=(0, 0.2, 0.4, 0.6), n=800)
    start = 4 * data.group.str[1].astype(int).to_numpy()[:, None]
    data[items] = data[items].where((start <= np.arange(20)) & (np.arange(20) < start + 8))
    means = dif.screen(data, items, group="group").means
    assert means.linking_error.is_monotonic_increasing and means.se["g3"] > 1.3 * means.se["g1"]
    assert ((means.lower <= [0, 0.2, 0.4, 0.6]) & (means.upper >= [0, 0.2, 0.4, 0.6])).all()


@pytest.mark.parametrize("slopes", ["auto", "equal"])
def test_what_matters_does_not_depend_on_the_groups_names(slopes):
    data, items = simulated(np.outer([0, 0.33, -0.33], [1, 0, 0, 0, 0, 0]), means=(0, 0, 0), n=4000)
    renamed = data.replace({"group": {"g0": "z"}})
    first, second = (dif.screen(frame, items, group="group", slopes=slopes) for frame in (data, renamed))
    assert first.matters == second.matters == ("q0",) and not first.effects.matters.any()
    assert first.items.loc["q0", ["easier_for", "harder_for"]].tolist() == ["g1", "g2"]
    pd.testing.assert_series_equal(first.items.pair_estimate, second.items.pair_estimate, atol=2e-3)


def test_two_items_that_are_nearly_the_same_count_as_one():
    data, items = simulated([0] * 6)
    twin = np.where(np.random.default_rng(1).random(len(data)) < 0.04, 1 - data.q2, data.q2)
    alone, found = dif.screen(data, items, group="group"), dif.screen(data.assign(t=twin), [*items, "t"], group="group")
    assert "count as one item: q2, t" in " ".join(found.notes) and (found.flagged, found.verdict) == ((), "comparable")
    assert found.means.estimate["g1"] == pytest.approx(alone.means.estimate["g1"], abs=0.02)
    assert found.means.se["g1"] == pytest.approx(alone.means.se["g1"], rel=0.1)


def test_a_reading_test_with_such_a_pair_has_the_gaps_that_it_has_without():
    data = survey("pirls")
    eight, nine = (dif.screen(data, data.columns[3 : 3 + n_items], group="country").means for n_items in (8, 9))
    pd.testing.assert_frame_equal(nine[["estimate", "se"]], eight[["estimate", "se"]], atol=0.03)


def test_slopes_are_tested_among_many_groups():
    slopes = np.ones((40, 80))
    slopes[::3, 7] = 0
    found = dif.screen(*simulated([0] * 80, means=np.zeros(40), n=120, slopes=slopes), group="group")
    assert found.items.index[found.items.slopes_differ].tolist() == ["q7"] and not found.items.anchor["q7"]


def test_plain_scores_will_do_for_very_steep_items_without_dif():
    found = dif.screen(*simulated([0] * 7, means=(0, 0.6), sds=(0.85, 1.2), n=1500, slopes=5.0), group="group")
    assert found.verdict == "comparable"
    assert found.means.unadjusted["g1"] == pytest.approx(found.means.estimate["g1"], abs=0.015)


def test_stray_answers_do_not_hide_that_a_group_was_not_asked():
    data, items = simulated([0] * 10)
    data.loc[data.index[data.group == "g1"][20:], ["q4", "q5"]] = np.nan
    found = dif.screen(data, items, group="group")
    assert found.verdict == "adjust" and abs(found.means.unadjusted["g1"]) < 0.1


def test_each_person_counts_once_in_plain_scores_however_many_items_they_answered():
    data, items = simulated([0] * 10, means=(0, 0))
    stopped = (data.group == "g1") & (data[items[:5]].sum(axis=1) < 2)
    data.loc[stopped, items[5:]] = np.nan
    p = 1 / (1 + np.exp(SD * np.random.default_rng(0).normal(size=(20_000, 1)) + np.linspace(-1, 1, 10)))
    in_sds = data[items].mean(axis=1).groupby(data.group).mean().diff().iloc[1] / (SD * p * (1 - p)).mean()
    assert dif.screen(data, items, group="group").means.unadjusted["g1"] == pytest.approx(in_sds, abs=0.02)


def test_a_noisy_anchor_is_no_reason_to_adjust():
    found = [dif.screen(*simulated([0] * 6, n=100, seed=seed), group="group", anchors="q0") for seed in range(12)]
    assert sum(each.pairs.p_comparable.iloc[0] < 0.2 for each in found) >= 3
    assert sum(each.verdict == "adjust" for each in found) <= 1


def test_a_skipped_testlet_counts_for_its_parts_in_the_plain_gap():
    """As one answer among seven, it made equal groups differ by 0.28."""
    rng, group = np.random.default_rng(0), np.arange(6000) % 2
    data = draw(rng, rng.normal(size=6000), [*[[0]] * 6, np.linspace(-1.2, 1.2, 6)])
    data["i7"] = data["i7"].mask((group == 1) & (rng.random(6000) < 0.3))
    found = dif.screen(data.assign(group=group), data.columns, group="group", model="partial_credit")
    assert abs(found.means.unadjusted.iloc[1]) < 0.05 and found.verdict == "comparable"
