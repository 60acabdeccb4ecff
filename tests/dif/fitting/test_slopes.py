"""The default model, with slopes and a shape, as its users meet it."""

import flexible
import mixed
import models
import numpy as np
import pandas as pd
import pytest
from models import RASCH, equal_fit
from surveys import case, reference, survey

import dif
import raschdif
from rasch import DataError


def dif_test(data, term="group", **options):
    items = mixed.items_of(data)
    fits = {"DIF": dif.fit(data, items, dif=term, anchors=items[0], **options)}
    return dif.compare(fits | {"none": dif.fit(data, items, trait=term, **options)}).tests.iloc[0]


@pytest.mark.parametrize("name", [name for name in reference("slopes") if name != "source"])
def test_free_slopes_agree_with_mirt(name):
    fit, expected = dif.fit(**models.with_slopes(survey)[name]), reference("slopes")[name]
    assert fit.deviance == pytest.approx(expected["deviance"], abs=0.001)
    assert fit.n_parameters == expected["n_parameters"]
    assert fit.slopes.estimate.to_dict() == pytest.approx(expected["slope"], abs=2e-4)
    [gap] = fit.coefficients.query("kind == 'trait'").estimate / np.sqrt(fit.variances.iloc[0])
    ratio = fit.variances.iloc[1] / fit.variances.iloc[0]
    assert (gap, ratio) == pytest.approx((expected["gap_in_first_sd"], expected["variance_ratio"]), abs=2e-4)


@pytest.mark.parametrize("world", [{"skewed": True}, {"floor": 0.17}])
def test_unequal_slopes_and_an_odd_trait_do_not_pass_for_dif(world):
    data = flexible.scale(20_000, 8, **world)
    assert dif_test(data).p_value > 0.05
    assert dif_test(data, **RASCH).p_value < 1e-6
    assert dif_test(data, slopes="free", shape="normal").p_value < 0.001


def test_the_trait_coefficient_is_a_gap_in_means_whatever_the_shape():
    fit = dif.fit(data := flexible.scale(20_000, 12, skewed=True), mixed.items_of(data), trait="group")
    unit = np.sqrt(np.mean(np.square([0.6, 1.0, 1.5, 0.8])))
    assert fit.coefficients.estimate["trait:group[b]"] == pytest.approx(1.3 * unit, abs=0.05)
    assert fit.slopes.estimate[:4].tolist() == pytest.approx(np.array([0.6, 1.0, 1.5, 0.8]) / unit, abs=0.06)
    assert fit.shape.skewness.between(0.7, 1.4).all()
    assert fit.equal_slopes.p_value < 1e-6 and fit.normal_shape.p_value < 1e-6
    means = dif.posterior_means(fit).estimate.groupby(data.group).mean()
    assert means.tolist() == pytest.approx([0, fit.coefficients.estimate["trait:group[b]"]], abs=0.01)


def test_codings_orders_and_units_change_nothing():
    data = mixed.simulated(600, (1, 2, 1, 2), missing=0.05)
    options = {"trait": "group + x", "dif": {"q2": "group + x"}, "model": "partial_credit"}
    fit = dif.fit(data, mixed.items_of(data), **options)
    moved = data.assign(x=2000 + 10 * data.x).sample(frac=1, random_state=0)
    other = dif.fit(moved, mixed.items_of(data)[::-1], reference={"group": "c"}, **options)
    assert other.deviance == pytest.approx(fit.deviance, abs=0.002)
    pd.testing.assert_frame_equal(other.slopes.loc[fit.slopes.index], fit.slopes, atol=2e-3)
    pd.testing.assert_series_equal(other.variances, fit.variances, atol=2e-3)
    assert other.coefficients.z[["trait:x", "q2:x"]].tolist() == pytest.approx(
        fit.coefficients.z[["trait:x", "q2:x"]].tolist(), abs=0.01
    )
    reversed_scale = data.assign(**{item: data[item].max() - data[item] for item in fit.items})
    assert dif.fit(reversed_scale, fit.items, **options).deviance == pytest.approx(fit.deviance, abs=0.002)


def test_counts_are_the_same_as_repeated_rows():
    data = mixed.simulated(200)
    options = {"items": mixed.items_of(data), "trait": "group + x", "dif": {"q2": "group"}}
    counted, repeated = dif.fit(data, counts="n", **options), dif.fit(data.loc[data.index.repeat(data.n)], **options)
    assert counted.deviance == pytest.approx(repeated.deviance, abs=0.002)


def test_slope_dif_is_found_named_and_constrained():
    data = flexible.scale(4000, 6, tilt=0.8)
    items = mixed.items_of(data)
    tilted, shifted = dif.fit(data, items, slope_dif={"q2": "group"}), dif.fit(data, items, dif={"q2": "group"})
    assert tilted.dif == tilted.slope_dif == {"q2": "group"}
    row = tilted.coefficients.loc["q2[slope]:group[b]"]
    assert row.kind == "slope_dif" and row.lower < 0.8 < row.upper and row.lower > 0.3
    test = dif.compare({"slope": tilted, "easiness": shifted}).tests.iloc[0]
    assert test.df == 1 and test.chi_square == pytest.approx(shifted.deviance - tilted.deviance) and test.p_value < 1e-4
    zero = dif.fit(data, items, slope_dif={"q2": "group"}, constraints={"zero": "q2[slope]:group[b]"})
    assert zero.deviance == pytest.approx(shifted.deviance, abs=0.002)
    both = ["q2[slope]:group[b]", "q3[slope]:group[b]"]
    tied = dif.fit(data, items, slope_dif=dict.fromkeys(["q2", "q3"], "group"), constraints={"equal": [both]})
    assert tied.coefficients.estimate[both].nunique() == 1 and tied.n_parameters == tilted.n_parameters + 1
    assert np.isnan(dif.compare({"tied": tied, "one": tilted}).tests.p_value[0])
    assert "q2[slope]:group[b]" in dif.anchor_sensitivity(tilted, anchors=["q1"]).summary.index
    assert "DIF in slope" in repr(raschdif.tables(tilted))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"slopes": "shrunk"}, "slopes cannot be 'shrunk'"),
        ({"shape": "skewed"}, "shape cannot be 'skewed'"),
        ({"slopes": "free", "method": "laplace"}, "has equal slopes"),
        ({"slopes": "equal", "slope_dif": {"q2": "group"}}, "slope_dif needs items with slopes"),
        ({"slope_dif": {"q1": "group"}, "anchors": "q1"}, "cannot be an anchor"),
        ({"slope_dif": "group", "constraints": {"zero": "q1:group[b]"}}, "slopes have no anchor for 'group"),
        ({"slope_dif": {"q2": "group"}, "constraints": {"equal": [["q2:group[b]", "q2[slope]:group[b]"]]}}, "units"),
    ],
)
def test_options_that_contradict_each_other_are_refused(options, message):
    with pytest.raises(DataError, match=message):
        dif.fit(data := flexible.scale(200, 4), mixed.items_of(data), **options)


def test_an_item_that_a_group_was_never_asked_has_no_slope_dif():
    data = flexible.scale(600, 5)
    data.loc[data.group == "a", "q2"] = np.nan
    items = mixed.items_of(data)
    fit, plain = dif.fit(data, items, slope_dif={"q2": "group"}), dif.fit(data, items, trait="group")
    assert fit.coefficients.status[["q2:group[b]", "q2[slope]:group[b]"]].eq("not estimable").all()
    assert (fit.deviance, fit.n_parameters) == pytest.approx((plain.deviance, plain.n_parameters), abs=0.002)


def test_the_spread_follows_numbers_and_small_groups_and_adds_up_over_terms():
    rng = np.random.default_rng(0)
    people = pd.DataFrame({name: rng.choice(list("uvw"), 3000) for name in "abc"}).assign(age=rng.uniform(20, 80, 3000))
    people.loc[:44, "a"] = "few"
    sd = np.exp(0.015 * (people.age - 50)) * np.where(people.a == "few", 2.5, 1.2)
    trait = (sd * rng.normal(size=3000)).to_numpy()[:, None]
    answers = pd.DataFrame(trait + np.linspace(-1, 1, 8) > rng.logistic(size=(3000, 8))).add_prefix("q")
    fit = dif.fit(people.join(answers), answers.columns, trait="a + b + c + age", dif={"q1": "a + b + c"})
    assert fit.variances.index.tolist() == ["a=few", *(f"{name}={level}" for name in "abc" for level in "uvw")]
    assert fit.variances["a=few"] > 2 * fit.variances["a=u"]
    assert flexible.all_values(fit)["trait[spread]:age"] == pytest.approx(0.015, abs=0.004)
    assert dif.equal_variances_test(fit).p_value < 1e-6
    intervals = dif.variance_intervals(fit)
    assert (intervals.lower < intervals.estimate).all() and (intervals.estimate < intervals.upper).all()
    assert dif.impact(fit).scores.index.tolist() == fit.variances.index.tolist()


@pytest.mark.parametrize("name", ["two items", "protest", "tiny", "variance_zero", "separation"])
def test_data_that_cannot_support_a_slope_still_give_a_fit_and_a_test(name):
    three = {"wrong_track": "q1", "tea_party": "q2", "occupy": "q3", "ideology": "group"}
    data = {
        "two items": lambda: flexible.scale(500, 2),
        "protest": lambda: survey("protest").rename(columns=three),
        "tiny": lambda: flexible.scale(24, 4),
        "variance_zero": lambda: case(name).assign(group=lambda rows: np.array(["a", "b"])[rows.index % 2]),
    }.get(name, lambda: case(name))()
    fit = dif.fit(data, items := mixed.items_of(data), dif="group", anchors=items[0])
    assert fit.converged and np.isfinite(fit.slopes).all(axis=None) and fit.variances.between(0.01, 100).all()
    test = dif_test(data)
    assert 0 < test.p_value <= 1 and test.df == (len(items) - 1) * (data.group.nunique() - 1)


def test_plain_free_slopes_that_run_away_are_refused():
    data = survey("protest")
    with pytest.raises(DataError, match='slopes="auto"'):
        dif.fit(data, models.THREE, dif=models.FULL, anchors="wrong_track", slopes="free", shape="normal")


def test_an_infinite_coefficient_has_its_bound_and_is_simulated_as_such():
    data = case("separation")
    fit = dif.fit(data, mixed.items_of(data), dif={"i4": "group"})
    [row] = fit.coefficients.query("status == 'separated'").itertuples()
    assert row.estimate == row.lower == -np.inf and -4 < row.upper < 0
    assert dif.simulate(fit, persons=3000).groupby("group").i4.max().tolist() == [1, 0]


def test_simulated_answers_return_the_slopes_and_the_shape():
    fit = dif.fit(data := flexible.scale(3000, 8, skewed=True), mixed.items_of(data), slope_dif={"q2": "group"})
    again = dif.fit(dif.simulate(fit, persons=100_000), fit.items, slope_dif={"q2": "group"})
    assert again.slopes.estimate.tolist() == pytest.approx(fit.slopes.estimate.tolist(), abs=0.05)
    assert again.coefficients.estimate.tolist() == pytest.approx(fit.coefficients.estimate.tolist(), abs=0.08)
    assert again.shape.skewness.tolist() == pytest.approx(fit.shape.skewness.tolist(), abs=0.25)


def test_a_stated_population_may_have_slopes():
    people = pd.DataFrame({"group": ["a", "b"]})
    items, stated = ["q1", "q2", "q3", "q4"], {"q1[slope]": 1.4, "q2[slope]": 0.2}
    truth = dif.population(people, items, coefficients=stated, variances=2.0, trait="group")
    fit = dif.fit(dif.simulate(truth, persons=50_000), items, trait="group")
    assert fit.slopes.estimate.tolist() == pytest.approx([1.4, 0.2, 1, 1], abs=0.06)
    assert fit.variances.tolist() == pytest.approx([2, 2], abs=0.25)


def test_the_rasch_model_is_nested_in_the_others():
    data = flexible.scale(1500, 6)
    options = {"items": mixed.items_of(data), "trait": "group"}
    fits = {"equal": equal_fit(data, **options), "free": dif.fit(data, **options, slopes="free", shape="normal")}
    tests = dif.compare(fits | {"auto": dif.fit(data, **options)}, pairs=[("free", "auto")]).tests
    assert tests.reference.tolist() == ["chi-square", "scaled chi-square", "none"]
    assert tests.df[0] == 5 and (tests.p_value[:2] < 1e-4).all()
    with pytest.raises(DataError, match="not a test of DIF"):
        dif.compare({"bare": dif.fit(data, options["items"]), "DIF": dif.fit(data, **options, dif={"q2": "group"})})


def test_the_tables_name_the_model_and_say_whether_rasch_would_do():
    unequal, equal = flexible.scale(1500, 6), mixed.simulated(500, (1,) * 6)
    for data, verdict in ((unequal, "would not have sufficed"), (equal, "would have described the answers too")):
        fit = dif.fit(data, mixed.items_of(data), dif={"q2": "group"})
        section = raschdif.exhibits.dif_section({"Scale": raschdif.exhibits.Sample({"M": fit})})
        methods, printed = " ".join(map(str, section.methods)), " ".join(repr(section.tables).split())
        assert "two-parameter logistic" in methods and "shrunk towards equal" in methods and verdict in methods
        assert "Item slope" in printed and f"{fit.slopes.estimate['q3']:.3f}" in printed


def expected_patterns(slopes, sizes, floors=(0, 0)):
    """Each pattern's expected count in groups a and b, so that a test's statistic is its bias alone."""
    patterns = np.arange(2 ** len(slopes))[:, None] >> np.arange(len(slopes)) & 1
    z, frames = np.linspace(-6, 6, 61), []
    for number, (size, floor) in enumerate(zip(sizes, floors, strict=True)):
        logits = np.array(slopes) * (1.3 * z[:, None] + 0.6 * number - np.linspace(-1, 1, len(slopes)))
        chances = np.exp(patterns @ logits.T - np.logaddexp(0, logits).sum(axis=1) - z**2 / 2).sum(axis=1)
        chances = (1 - floor) * chances / chances.sum() + floor * ~patterns.any(axis=1)
        frames.append(pd.DataFrame(patterns).add_prefix("q").assign(group="ab"[number], n=np.round(size * chances)))
    return pd.concat(frames).query("n > 0")


@pytest.mark.parametrize("reference", "ab")
def test_shrinking_a_steep_item_does_not_pass_for_slope_dif(reference):
    data = expected_patterns([2.2, 0.8, 0.8, 0.8, 0.8], (300, 4000))
    options = {"counts": "n", "slope_dif": {"q0": "group"}, "reference": {"group": reference}}
    [z] = dif.fit(data, mixed.items_of(data), **options).coefficients.query("kind == 'slope_dif'").z
    assert abs(z) < 0.6


def test_a_floor_is_seen_through_the_weights():
    data = expected_patterns([1.4, 0.7, 1, 1.2, 0.8, 1], (8000, 8000), floors=(0.3, 0.1))
    at_floor = data[mixed.items_of(data)].sum(axis=1) == 0
    data = data.assign(w=np.where(at_floor, 8, 1), n=np.where(at_floor, data.n // 8, data.n))
    fit = dif.fit(data, mixed.items_of(data), trait="group", counts="n", weights="w")
    assert "floor" in fit.ends and "form a heap far below" in " ".join(fit.notes)


def test_an_outlying_covariate_does_not_get_a_wild_spread():
    data = flexible.scale(600, 6, seed=1).assign(income=np.random.default_rng(1).lognormal(10.5, 0.7, 600))
    data.loc[0, "income"] = 3e6
    fit = dif.fit(data, mixed.items_of(data), trait="group + income")
    assert fit.converged and dif.posterior_means(fit).se[0] < 3 * np.sqrt(fit.variances.max())


@pytest.mark.parametrize("model", [{}, RASCH])
def test_separate_steps_of_a_rating_scale_do_not_depend_on_a_numbers_zero(model):
    data = flexible.scale(600, 4, top=2).assign(sex=lambda rows: 1 * (rows.group == "b"))
    options = {"dif": {"q2": "sex"}, "model": "rating_scale", "dif_steps": "separate", **model}
    one, other = (dif.fit(data.assign(sex=data.sex + shift), mixed.items_of(data), **options) for shift in (0, 1))
    assert one.deviance == pytest.approx(other.deviance, abs=0.002)


def test_a_terms_penalty_depends_neither_on_other_terms_nor_on_its_coding():
    data = mixed.simulated(500).assign(b=lambda rows: 1 * (rows.group == "b"), c=lambda rows: 1 * (rows.group == "c"))
    items, formulas = mixed.items_of(data), ("group", "group + school", "b + c + school")
    alone, beside, spelt_out = (dif.fit(data, items, trait=trait, categorical="school") for trait in formulas)
    assert beside.deviance == pytest.approx(spelt_out.deviance, abs=0.002)
    precisions = [fit._solution.problem.model.penalty.shrinkages[-1].precision[1:3, 1:3] for fit in (alone, beside)]
    assert precisions[0] == pytest.approx(precisions[1])


def test_shrunk_spreads_are_not_nested_in_free_ones():
    data = flexible.scale(500, 5)
    options = {"items": mixed.items_of(data), "trait": "group"}
    fits = {"none": dif.fit(data, **options), "DIF": dif.fit(data, **options, dif={"q2": "group"}, variance_by="group")}
    assert "neither model is nested" in dif.compare(fits).tests.note[0]


def test_a_variance_that_the_prior_holds_up_says_so():
    fit = dif.fit(data := case("variance_zero"), mixed.items_of(data))
    assert "may truly be zero" in fit.notes[-1] and dif.variance_intervals(fit).lower.tolist() == [0]
