"""Screens that hold covariates fixed, and screens along a number."""

import numpy as np
import pandas as pd
import pytest

import dif
import rasch
from rasch import DataError

ITEMS, GAP, TREND = [f"q{k}" for k in range(8)], 0.3, 0.4
CUTS = [-1.5, 0, 1.5]


def drawn(n=3000, dif_by_age=0.7, square=0.0, bend=0.0, agreeing=0.0, cuts=(0,)):
    """Group b is a standard deviation older. Only q3 has DIF, and by age alone."""
    rng, second = np.random.default_rng(0), np.arange(n) % 2
    z = np.repeat(rng.uniform(-1.5, 1.5, n // 2), 2) + second - 0.5
    z = (z - z.mean()) / z.std()
    noise, powers = rng.normal(size=n), np.column_stack([np.vander(z, 5), second])
    noise -= powers @ np.linalg.lstsq(powers, noise)[0]  # so that the sample has the true trend and gap
    trait = noise + TREND * z + GAP * second + bend * (z**2 - 1)
    logits = np.resize([1.1, 1.5, 1.8], 8) * (trait[:, None] - np.linspace(-0.8, 1, 8))
    logits += np.outer(agreeing * z, [1] * 6 + [-1] * 2)
    logits[:, 3] += dif_by_age * z + square * (z**2 - 1)
    data = pd.DataFrame(np.digitize(logits + rng.logistic(size=logits.shape), cuts), columns=ITEMS)
    region = rng.choice(["north", "south", "west"], n)
    return data.assign(group=np.array(["a", "b"])[second], age=50 + 15 * z, region=region, w=rng.uniform(0.5, 2, n))


@pytest.fixture(scope="module")
def data():
    return drawn()


@pytest.fixture(scope="module")
def along(data):
    return dif.screen(data, ITEMS, along="age", given="group")


def test_a_group_is_not_blamed_for_its_age(data):
    assert dif.screen(data, ITEMS, group="group").matters == ("q3",)
    found = dif.screen(data, ITEMS, group="group", given=["age", "region"])
    assert (found.flagged, found.verdict, found.given) == ((), "comparable", ("age", "region"))
    gap, within = found.means.loc["b"], np.sqrt(1 + TREND**2 * 0.75)
    assert gap.lower < GAP / within < gap.upper and gap.unadjusted == pytest.approx(gap.estimate, abs=0.02)

    fit = dif.fit(data, ITEMS, **found.terms())
    in_sds = fit.coefficients.estimate["trait:group[b]"] / np.sqrt(fit.variances.mean()) / within
    assert in_sds == pytest.approx(gap.estimate, abs=0.02)
    assert fit.coefficients.query("kind == 'dif' and term == 'age'").z.abs().idxmax() == "q3:age"


def test_the_trend_and_the_dif_along_a_number_are_those_of_the_truth_and_of_a_fit(data, along):
    item = along.items.loc["q3"]
    assert (along.matters, along.bent, along.trait_is_bent) == (("q3",), (), False)
    assert item.lower < 0.7 < item.upper and along.trend.lower < TREND < along.trend.upper
    assert along.trend.unadjusted > along.trend.estimate + 0.03

    free = {name: "group" if name in along.anchors else "group + age" for name in ITEMS}
    constraints = {"zero": ["trait:group[b]"]}
    fitted = dif.fit(data, ITEMS, dif=free, constraints=constraints).coefficients.loc["q3:age"]
    assert [item.estimate, item.se] == pytest.approx([15 * fitted.estimate, 15 * fitted.se], rel=0.05)


def test_the_numbers_unit_changes_nothing_and_its_direction_only_signs(data, along):
    born = dif.screen(data.assign(age=(2020 - data.age) * 12), ITEMS, along="age", given="group")
    assert born.items.estimate.tolist() == pytest.approx((-along.items.estimate).tolist(), abs=0.002)
    assert born.trend[["estimate", "se"]].tolist() == pytest.approx([-along.trend.estimate, along.trend.se], abs=0.002)


def test_impact_is_for_a_standard_deviation_of_a_number(data):
    years, months = (dif.impact(dif.fit(data.eval(f"age = age * {k}"), ITEMS, dif={"q3": "age"})).gaps for k in (1, 12))
    assert years.change["age"] == pytest.approx(12 * months.change["age"], rel=0.01)
    assert years.change_in_sds["age"] == pytest.approx(months.change_in_sds["age"], rel=0.01)
    assert -0.1 < years.change_in_sds["age"] < -0.03


def test_it_says_where_a_straight_line_will_not_do():
    found = dif.screen(drawn(dif_by_age=0, square=0.5), ITEMS, along="age", weights="w")
    assert (found.bent, found.trait_is_bent, found.matters) == (("q3",), False, ())
    assert "will not do for the DIF of q3" in found.notes[0]
    assert np.sign(found.band_effects.loc["q3"].estimate[[1, 3, 4, 6]]).tolist() == [1, -1, -1, 1]
    found = dif.screen(drawn(dif_by_age=0, bend=0.2), ITEMS, along="age")
    assert found.trait_is_bent and "will not do for the trait" in found.notes[0]


def test_agreeing_that_grows_with_the_number_is_no_trend():
    data = drawn(dif_by_age=0, agreeing=0.4, cuts=CUTS)
    found = dif.screen(data, ITEMS, along="age", model="graded", opposed=["q6", "q7"])
    whole = (TREND + GAP / 4) / np.sqrt(1 + GAP**2 * 0.75 / 4)  # the older are more often in group b
    assert found.trend.estimate == pytest.approx(whole, abs=0.05) and found.trend.unadjusted > whole + 0.1
    assert found.styles["agreeing"] == pytest.approx(0.4, abs=0.06) and not found.matters


def test_persons_without_a_covariate_are_counted_and_an_item_that_it_decides_is_not_tested(data):
    odd = data[:800].assign(age=data.age.mask(data.index < 30), q0=(data.age > 55) * 1)
    found = dif.screen(odd, ITEMS, group="group", given="age")
    assert found.n_persons == 770 and "Left out: 30 persons with no 'age'." in found.notes
    assert np.isnan(found.items.p_value["q0"]) and np.isfinite(found.means.estimate["b"])


def test_an_item_that_one_group_lacks_is_still_tested_in_the_others(data):
    three = data[:1500].assign(q3=data.q3.mask(data.region == "west"))
    found = dif.screen(three, ITEMS, group="region", given="age")
    assert found.items.df["q3"] == 1 and np.isfinite(found.items.estimate["q3"])


def test_plain_scores_will_not_do_where_the_items_asked_follow_the_number():
    data = drawn(n=1500, dif_by_age=0)
    data[["q0", "q1"]], data[["q6", "q7"]] = (
        data[["q0", "q1"]].mask(data.age > 50),
        data[["q6", "q7"]].mask(data.age <= 50),
    )
    found = dif.screen(data, ITEMS, along="age")
    assert found.verdict == "adjust" and "different items" in found.reason
    assert found.trend.unadjusted < found.trend.estimate - 0.2


def test_a_skewed_number_alone_needs_no_adjustment():
    rng = np.random.default_rng(0)
    income = rng.lognormal(size=1500)
    for trait in (0.5 * np.log(income), 0.25 * income):
        logits = 1.4 * rng.normal(trait)[:, None] + np.linspace(-1.5, 1, 8)
        data = pd.DataFrame((rng.logistic(size=logits.shape) < logits) * 1, columns=ITEMS).assign(income=income)
        trend = dif.screen(data, ITEMS, along="income").trend
        assert trend.unadjusted == pytest.approx(trend.estimate, abs=0.1)


def test_two_persons_of_a_panel_are_no_band(data):
    panel = data[:1000].assign(id=np.arange(1000) // 10, level=np.repeat([0] * 49 + [1] * 49 + [7.3] * 2, 10))
    bands = dif.screen(rasch.declare(panel, as_coded=["id"]), ITEMS, along="level", person="id").bands
    assert bands.n_persons.tolist() == [49, 51]


def test_invariance_takes_no_screen_with_covariates(data):
    found = dif.screen(data[:600], ITEMS, group="group", given="age")
    with pytest.raises(DataError, match="without `given`"):
        dif.invariance(data[:600], ITEMS, group="group", screened=found)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"group": "group", "given": "group"}, "both the group and held fixed"),
        ({"group": "group", "given": "q1"}, "only one of an item"),
        ({"group": "group", "given": "twin"}, "'twin' cannot be held fixed, because it follows from the groups"),
        ({"group": "group", "given": "one"}, "'one' is the same for everyone"),
        ({"group": "group", "given": "agee"}, "Did you mean 'age'"),
        ({"group": "group", "given": "age", "slopes": "equal"}, "takes only groups"),
        ({"along": "age", "given": "born"}, "'born' cannot be held fixed, because it follows from the number"),
        ({"along": "age", "group": "group"}, "takes no `group`"),
        ({"along": "region"}, "holds categories"),
        ({"along": "one"}, "at least 20 persons must be above"),
        ({"along": "age", "dif_steps": "separate"}, "shifts an item's steps together"),
    ],
)
def test_bad_covariates_are_refused(data, options, message):
    with pytest.raises(DataError, match=message):
        dif.screen(data.assign(twin=data.group == "b", one=1, born=2020 - data.age), ITEMS, **options)
