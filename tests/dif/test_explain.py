"""`dif.explain`: agreement with other software, what it must not depend on, and what it refuses."""

import pickle

import numpy as np
import pandas as pd
import pytest
from surveys import ROOT

import dif
import rasch
from dif.explaining.regression import ItemEstimates, ItemRegression
from rasch import DataError

ITEMS = [f"q{k}" for k in range(1, 13)]
FEATURES = pd.DataFrame({"format": ["closed", "open"] * 6, "words": [9, 4, 7, 12, 5, 8, 15, 6, 11, 3, 10, 14]}, ITEMS)
NUMBERS = ["estimate", "se", "lower", "upper", "p_value"]
PLAIN = {"slopes": "equal", "shape": "normal", "variance_by": None}


def survey(persons=1500, top=1, seed=0):
    """Open items are 1 logit harder. They are 0.6 easier for group b, and 0.4 for each SD of age, but not for c."""
    rng = np.random.default_rng(seed)
    group, age, is_open = rng.integers(3, size=persons), rng.normal(45, 10, persons), np.arange(12) % 2
    logits = np.outer(rng.normal(0.5 * (group == 1)), np.linspace(0.8, 1.6, 12)) + np.tile([0.6, 0.6, 0.4, 0.4], 3)
    logits += np.outer(0.6 * (group == 1) + 0.04 * (age - 45) - 1.2, is_open)
    scores = np.arange(top + 1)
    chances = logits[..., None] * scores + 0.4 * scores * (top - scores)
    data = pd.DataFrame((chances + rng.gumbel(size=chances.shape)).argmax(axis=2), columns=ITEMS)
    return data.assign(group=np.array(list("abc"))[group], age=age)


@pytest.fixture(scope="module")
def data():
    return survey()


@pytest.fixture(scope="module")
def screen(data):
    return dif.screen(data, ITEMS, group="group")


@pytest.fixture(scope="module")
def scale(data):
    return rasch.fit(data, ITEMS)


@pytest.fixture(scope="module")
def aggression():
    data = pd.read_csv(ROOT / "tests" / "data" / "psychotools" / "verbal_aggression.csv")
    items = data.columns[2:]
    features = items.str.extract(r"S(?P<blame>\d)(?P<mode>Want|Do)(?P<behaviour>\w+)").set_axis(items)
    features["blame"] = np.where(features["blame"] <= "2", "other", "self")
    return (data[items] > 0).astype(int).assign(gender=data["gender"]), features


def covers(row, truth):
    return row["lower"] < truth < row["upper"]


# The peer's values are from benchmarks/validation/dif/features.py: estimates by ML, and the rest by REML. It fits in
# one step, by the Laplace approximation, so a fifth of a standard error is allowed, and a tenth in the errors.
@pytest.mark.parametrize(
    ("of", "estimates", "errors", "sd"),
    [
        ("difficulty", [1.054, -0.707, 1.060, 2.104], [0.170, 0.170, 0.207, 0.210], 0.392),
        ("dif", [0.144, -0.816, 0.186, -0.475], [0.136, 0.134, 0.162, 0.176], 0.0),
    ],
)
def test_verbal_aggression_agrees_with_glmmtmb(aggression, of, estimates, errors, sd):
    data, features = aggression
    items = list(features.index)
    fit = dif.fit(data, items, dif="gender", anchors=items[:1], **PLAIN) if of == "dif" else rasch.fit(data, items)
    found = dif.explain(fit, features)
    assert list(found.coefficients.index) == ["blame[self]", "mode[Want]", "behaviour[Scold]", "behaviour[Shout]"]
    assert (np.abs(found.coefficients.estimate - estimates) < 0.2 * np.array(errors)).all()
    assert found.coefficients.se.tolist() == pytest.approx(errors, rel=0.1)
    assert found.variance.residual_sd[0] == pytest.approx(sd, abs=0.03)


def test_with_equal_errors_it_is_least_squares():
    import statsmodels.api as sm

    rng = np.random.default_rng(1)
    features, ones = rng.normal(size=(12, 2)), np.ones(12)
    values = features @ [3, 0] + rng.normal(size=12)
    estimates = ItemEstimates(values, 0.1 * np.eye(12) + 5, ones[:, None], ones, np.zeros((12, 12)), np.inf)
    found, plain = ItemRegression(estimates, features), sm.OLS(values, sm.add_constant(features)).fit()
    assert found.effects == pytest.approx(plain.params[1:])
    assert found.effects + found.margins == pytest.approx(plain.conf_int()[1:, 1])
    assert found.test(np.array([True, True])) == pytest.approx((plain.fvalue, plain.f_pvalue))
    assert found.after.variance == pytest.approx(plain.scale - 0.1)
    assert found.explained == pytest.approx(1 - (plain.scale - 0.1) / (values.var(ddof=1) - 0.1))


def test_items_that_agree_too_well_keep_their_sampling_error():
    feature, ones = np.arange(8.0) % 2, np.ones(8)
    estimates = ItemEstimates(feature / 10, np.eye(8) / 2, ones[:, None], ones, np.zeros((8, 8)), np.inf)
    found = ItemRegression(estimates, feature[:, None])
    assert found.margins == pytest.approx([1.96 * 0.5], abs=1e-3)
    assert found.test(np.array([True]))[1] == pytest.approx(0.8415, abs=1e-3)
    assert np.isnan(found.explained)


def test_errors_in_slopes_do_not_pass_for_an_effect():
    """Without the correction, the mean effect here is 0.2: half of the gap of 1 times the formats' 0.4 in slope."""
    rng, feature, identity = np.random.default_rng(0), np.arange(24.0) % 2, np.eye(24)
    effects = []
    for _ in range(200):
        errors = rng.normal(0, 0.15, 24)
        slopes, values = 1 + 0.4 * feature + rng.normal(0, 0.15, 24) + errors, rng.normal(0, 0.1, 24) - errors
        estimates = ItemEstimates(values, 0.0325 * identity, np.ones((24, 1)), slopes, -0.0225 * identity, np.inf)
        effects.append(ItemRegression(estimates, feature[:, None]).effects[0])
    assert abs(np.mean(effects)) < 0.03


def test_a_screen_finds_the_group_whose_dif_goes_with_format(screen):
    found = dif.explain(pickle.loads(pickle.dumps(screen)), FEATURES)
    assert covers(found.coefficients.loc["format[open]:group[b]"], 0.6)
    assert covers(found.coefficients.loc["format[open]:group[c]"], 0)
    assert found.clear == ("format",)
    assert found.variance.explained[0] > 0.7
    assert found.tests.p_value["words"] == min(3 * found.pairs.query("feature == 'words'").p_value.min(), 1)
    assert "Beyond chance at Holm's 0.05 level: format." in repr(found)


def test_a_screens_anchors_and_reference_change_nothing(data, screen):
    one = dif.explain(screen, FEATURES)
    other = dif.explain(dif.screen(data, ITEMS, group="group", reference="b", anchors=["q2", "q4"]), FEATURES)
    mine, turned = one.coefficients.loc["format[open]:group[b]"], other.coefficients.loc["format[open]:group[a]"]
    assert [mine.estimate, mine.se, mine.lower] == pytest.approx([-turned.estimate, turned.se, -turned.upper])
    assert one.tests.p_value.tolist() == pytest.approx(other.tests.p_value.tolist())
    third = one.pairs.query("against == 'b'")[NUMBERS]
    assert third.to_numpy() == pytest.approx(other.coefficients.query("group == 'c'")[NUMBERS].to_numpy())


def test_a_fits_anchors_and_reference_change_nothing(data, screen):
    one = dif.explain(dif.fit(data, ITEMS, dif="group", anchors=ITEMS[:5]), FEATURES)
    other = dif.explain(dif.fit(data, ITEMS, dif={"q3": "group"}, reference={"group": "b"}), FEATURES)
    mine, turned = one.coefficients.loc["format[open]:group[b]"], other.coefficients.loc["format[open]:group[a]"]
    assert [mine.estimate, mine.se] == pytest.approx([-turned.estimate, turned.se], abs=2e-3)
    screened = dif.explain(screen, FEATURES).coefficients
    assert (np.abs(one.coefficients.estimate - screened.estimate) < 0.3 * screened.se).all()


def test_dif_along_a_number_is_for_its_standard_deviation_in_a_screen_and_its_unit_in_a_fit(data):
    screened = dif.explain(dif.screen(data, ITEMS, along="age", given="group"), FEATURES)
    fitted = dif.explain(dif.fit(data, ITEMS, dif="age + group", anchors="q1"), FEATURES)
    per_sd, per_year = screened.coefficients.loc["format[open]"], fitted.coefficients.loc["format[open]:age"]
    assert covers(per_sd, 0.4)
    assert per_year.estimate * data.age.std() == pytest.approx(per_sd.estimate, abs=0.02)
    assert (screened.unit, screened.given, fitted.unit) == ("standard deviation", ("group",), "unit")


@pytest.mark.parametrize("model", ["partial_credit", "rating_scale"])
def test_an_ordinal_items_difficulty_is_its_mean_threshold(model):
    data = survey(600, top=3)
    conditional = dif.explain(rasch.fit(data, ITEMS, model=model), FEATURES).coefficients
    marginal = dif.explain(dif.fit(data, ITEMS, model=model, **PLAIN), FEATURES).coefficients
    assert marginal[["estimate", "se"]].to_numpy() == pytest.approx(conditional[["estimate", "se"]], abs=0.01)
    assert marginal.estimate["format[open]"] > 0.7


def test_difficulties_do_not_depend_on_the_traits_origin(data):
    moved = data.assign(age=data.age + 100)
    one, other = (
        dif.explain(dif.fit(frame, ITEMS, trait="group + age", reference={"group": level}), FEATURES)
        for frame, level in ((data, "a"), (moved, "b"))
    )
    assert one.items.estimate.tolist() == pytest.approx(other.items.estimate.tolist(), abs=0.01)
    assert one.coefficients.se.tolist() == pytest.approx(other.coefficients.se.tolist(), rel=0.02)


def test_weights_act_as_repeated_rows_in_the_estimates_but_not_in_the_errors(data):
    weighted = data.assign(w=np.where((data.group == "b") & (data.q2 + data.q4 == 2), 3, 1))
    by_weights, by_counts = (
        dif.explain(dif.screen(weighted, ITEMS, group="group", **{key: "w"}), FEATURES) for key in ("weights", "counts")
    )
    assert by_weights.weighted
    assert by_weights.coefficients.estimate.tolist() == pytest.approx(by_counts.coefficients.estimate, abs=0.05)
    assert by_weights.variance.residual_sd[0] < by_counts.variance.residual_sd[0]


def test_wording_is_confounded_with_agreeing():
    data, opposed = survey(600, top=3).query("group != 'c'"), ITEMS[1::2]
    options = {"model": "partial_credit", "opposed": opposed}
    screen = dif.screen(data, ITEMS, group="group", **options)
    fit = dif.fit(data, ITEMS, dif={"q1": "group"}, styles="group", **options)
    for result in (screen, fit):
        with pytest.raises(DataError, match="'format' is confounded with which items are worded the other way"):
            dif.explain(result, FEATURES)
        assert dif.explain(result, FEATURES, terms="words").tests.df_items.tolist() == [8]


def test_items_and_groups_without_estimates_are_left_out(data):
    found = dif.explain(rasch.fit(data.assign(q5=0), ITEMS), FEATURES)
    assert found.variance.n_items[0] == 11
    assert found.notes == ("Left out wherever there is no finite estimate: q5.",)
    booklets = data.astype(dict.fromkeys(ITEMS, float))
    booklets.loc[data.group == "c", ITEMS[1::2]] = np.nan
    found = dif.explain(dif.screen(booklets, ITEMS, group="group"), FEATURES)
    assert set(found.coefficients.group) == {"b"}
    assert "c against a, c against b" in found.notes[0]


def test_the_table_may_come_in_any_order_with_any_names(scale):
    expected = dif.explain(scale, FEATURES).coefficients[NUMBERS].to_numpy()
    odd = FEATURES.set_axis(["a + b: `c`", "__import__('os')"], axis=1).rename(index=str.upper)
    table = pd.concat([odd, odd.head(1).set_axis(["unused"]).map(lambda _: None)])[::-1].rename_axis("Question")
    for features in (table, table.reset_index(), table.assign(Item=table.index).reset_index(drop=True)):
        found = dif.explain(scale, features).coefficients
        assert list(found.index) == ["a + b: `c`[open]", "__import__('os')"]
        assert found[NUMBERS].to_numpy() == pytest.approx(expected)


def test_terms_levels_and_codes(scale):
    crossed = dif.explain(scale, FEATURES, terms="format * words", reference={"format": "open"})
    assert list(crossed.coefficients.index) == ["format[closed]", "words", "format[closed]:words"]
    coded = pd.DataFrame({"topic": [1, 2, 3] * 4}, ITEMS)
    assert "'topic' is taken as a number" in dif.explain(scale, coded).notes[0]
    assert dif.explain(scale, coded, categorical="topic").tests.df.tolist() == [2]


@pytest.mark.parametrize(
    ("features", "message"),
    [
        (FEATURES.rename(index={"q3": "q33"}), "no row for 'q3'.* the index. The other rows are 'q33'"),
        (FEATURES.reset_index(drop=True), "no row for 'q1'.* the column 'format'"),
        (pd.concat([FEATURES, FEATURES.head(1)]), "several rows for 'q1'"),
        (FEATURES.replace({15: np.nan}), "'words' is missing for 'q7'"),
        (FEATURES.assign(format=[" ", *FEATURES.format[1:]]), "'format' is missing for 'q1'"),
        (FEATURES.assign(format=["NA", *FEATURES.format[1:]]), "'format' is 'NA' for 'q1'"),
        (FEATURES.assign(words=["many", *map(str, [1, 2] * 5), "1"]), "'words' is 'many' for 'q1'"),
        (FEATURES.assign(topic="x"), "'topic' is 'x' for every item"),
        (FEATURES.assign(topic=2.0), "'topic' is '2' for every item"),
        (FEATURES.assign(text=list("abcdefghijkl")), "'text' is different for every item"),
        (FEATURES.assign(topic=list("xyzy") * 3), "'topic' is confounded with 'format'"),
        (FEATURES.assign(letters=FEATURES.words * 5e6 + 1), "'letters' is confounded with 'words':"),
        (FEATURES.assign(topic=list("abcdefghijjj")), "11 effects, which takes 13 items or more, and there are 12"),
        (FEATURES[[]].rename_axis("item").reset_index(), "There is no feature"),
        (FEATURES.to_dict(), "must be a DataFrame"),
    ],
)
def test_unfit_features_are_refused(scale, features, message):
    with pytest.raises(DataError, match=message):
        dif.explain(scale, features)


def test_unfit_requests_are_refused(data, scale, screen):
    for result, options, message in [
        (data, {}, "not a DataFrame"),
        (scale, {"of": "dif"}, "A Rasch fit has no DIF"),
        (screen, {"of": "difficulty"}, "A screen has no difficulties"),
        (dif.fit(data, ITEMS, **PLAIN), {"of": "dif"}, "no DIF terms"),
        (scale, {"terms": "fromat"}, "Did you mean 'format'"),
        (scale, {"reference": "open"}, "a level for each feature"),
    ]:
        with pytest.raises(DataError, match=message):
            dif.explain(result, FEATURES, **options)


def test_a_large_screen_keeps_no_covariance(data, monkeypatch):
    for module in ("dif.screening.joint", "dif.explaining.outcomes"):
        monkeypatch.setattr(f"{module}.MAX_JOINT_VALUES", 30)
    screen = dif.screen(data, ITEMS, group="group")
    assert screen._joint is None
    with pytest.raises(DataError, match="36 groups times items to explain, and the limit is 30"):
        dif.explain(screen, FEATURES)
