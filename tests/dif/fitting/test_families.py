"""Graded answers and guessing: against mirt, at unused answers, and in all that is made from a fit."""

import json

import flexible
import mixed
import numpy as np
import pandas as pd
import pytest
from scipy.special import softmax
from surveys import survey

import dif
import raschdif
from rasch import DataError

PLAIN = {"slopes": "free", "shape": "normal"}
GRADED = {"model": "graded"}
ITEMS = ["q1", "q2", "q3", "q4", "q5"]
each_family = pytest.mark.parametrize(
    ("top", "family"), [(3, GRADED), (1, {"guessing": 0.1}), (1, {"guessing": "auto"})]
)


@pytest.mark.parametrize(
    ("name", "items", "options", "deviance", "first_slope"),
    [  # from mirt 1.46.1, by benchmarks/peers/dif_families.R with "exact"
        ("depression", slice(3, 13), GRADED, 14826.8262, 2.9554),
        ("verbal_aggression", slice(2, 26), {"trait": "gender", **GRADED}, 12566.2374, 1.2076),
        ("math_exam", slice(10, 16), {"trait": "group", "guessing": 0.1}, 5232.2953, 2.6585),
    ],
)
def test_plain_models_are_those_of_mirt(name, items, options, deviance, first_slope):
    data = survey(name)
    fit = dif.fit(data, data.columns[items], **options, **PLAIN)
    assert fit.deviance == pytest.approx(deviance, abs=0.002)
    reference = fit.variances[fit.reference.get(options.get("trait"), "person")]
    assert fit.slopes.estimate.iloc[0] * np.sqrt(reference) == pytest.approx(first_slope, abs=0.002)


def test_missing_answers_are_taken_as_in_mirt():
    fit = dif.fit(survey("big_five"), ["N1", "N2", "N3", "N4", "N5"], trait="gender", **GRADED, **PLAIN)
    assert fit.deviance == pytest.approx(43407.345, abs=0.002)  # from the same script


def test_graded_binary_items_and_no_guessing_are_the_plain_model():
    data = flexible.scale(300, 5, missing=0.05)
    plain, graded, tiny = (dif.fit(data, ITEMS, dif={"q2": "group"}, **one) for one in ({}, GRADED, {"guessing": 1e-9}))
    for fit in (graded, tiny):
        pd.testing.assert_frame_equal(fit.coefficients, plain.coefficients, atol=2e-3)
    assert dif.fit(data, ITEMS, guessing={"q1": 0}).guessing is None


def test_only_the_binary_items_of_a_test_are_guessed():
    data = flexible.scale(400, 5, top=2, missing=0.05)
    data[ITEMS[:3]] = data[ITEMS[:3]].clip(upper=1)
    fit = dif.fit(data, ITEMS, dif={"q4": "group"}, model="partial_credit", guessing="auto")
    assert (fit.guessing.estimate > 0).tolist() == fit.guessing.se.notna().tolist() == [True] * 3 + [False] * 2
    assert fit.deviance == pytest.approx(flexible.deviance(data, flexible.all_values(fit), guessing="auto"), abs=0.002)


@pytest.mark.parametrize(
    ("recoding", "names", "infinite"),
    [
        ({2: 1}, ["q2[0|1]", "q2[1|3]", "q2[3|4]"], []),
        ({3: 2, 4: 2}, ["q2[0|1]", "q2[1|2]", "q2[2|3]"], [-np.inf]),
        ({0: 2, 1: 2, 3: 4}, ["q2[1|2]", "q2[2|4]"], [np.inf]),
    ],
)
def test_an_unused_answer_gives_the_fit_without_it(recoding, names, infinite):
    data = flexible.scale(400, 5, top=4)
    data["q2"] = data.q2.replace(recoding)
    options = {"dif": {"q2": "group"}, **GRADED, **PLAIN}
    fit = dif.fit(data, ITEMS, **options, scale=range(5))
    without = dif.fit(data, ITEMS, **options, scale={"q2": sorted(data.q2.unique())})
    steps = fit.coefficients.query("item == 'q2' and kind == 'item'").estimate
    assert steps.index.tolist() == names and steps[np.isinf(steps)].tolist() == infinite
    assert (fit.deviance, fit.n_parameters) == pytest.approx((without.deviance, without.n_parameters), abs=0.002)
    np.testing.assert_allclose(dif.score(fit, data).estimate, dif.score(without, data).estimate, atol=0.005)
    assert set(dif.simulate(fit).q2) <= set(data.q2)
    assert np.isfinite(dif.score(fit, data.head(1).assign(q2=min(recoding))).estimate).all()


def test_an_answer_of_one_person_keeps_its_thresholds_apart():
    data = flexible.scale(5000, 5, top=3)
    data["q2"] = data.q2.replace({2: 1}).mask(data.index == 0, 2)
    fit = dif.fit(data, ITEMS, dif={"q2": "group"}, **GRADED)
    assert fit.converged and 0 < -fit.coefficients.estimate[["q2[1|2]", "q2[2|3]"]].diff().iloc[1] < 0.01


def test_thresholds_that_would_cross_are_refused():
    data = flexible.scale(400, 5, top=3)
    data["q2"] = data.q2.mask((data.q2 == 2) & (data.group == "b"), 1)
    assert dif.fit(data, ITEMS, dif={"q2": "group"}, **GRADED).converged
    with pytest.raises(DataError, match="thresholds of 'q2' would cross"):
        dif.fit(data, ITEMS, dif={"q2": "group"}, dif_steps="separate", **GRADED)
    with pytest.raises(DataError, match="thresholds of 'q1' would cross"):
        dif.fit(data, ITEMS, constraints={"equal": [["q1[0|1]", "q1[1|2]"]]}, **GRADED)
    with pytest.raises(DataError, match="thresholds of 'q1' cross"):
        dif.simulate(dif.fit(data, ITEMS, **GRADED), coefficients={"q1[1|2]": 9})


def test_a_group_below_chance_has_infinite_dif():
    data = flexible.scale(1000, 5)
    data[ITEMS] |= np.random.default_rng(0).random((1000, 5)) < 0.25
    data.loc[data.group == "a", "q5"] = np.arange(500) % 10 == 0
    fit = dif.fit(data, ITEMS, dif={"q5": "group"}, guessing=0.25, reference={"group": "b"})
    assert fit.converged and fit.coefficients.estimate["q5:group[a]"] == -np.inf
    assert "no better than by guessing" in " ".join(fit.notes)
    assert dif.simulate(fit, persons=20_000).query("group == 'a'").q5.mean() == pytest.approx(0.25, abs=0.015)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"guessing": 25}, "from 0 to below 1, such as 0.25"),
        ({"guessing": True}, "not True"),
        ({"guessing": "free"}, '"auto"'),
        ({"guessing": {"q1": np.nan}}, "guessing of 'q1'"),
        ({"guessing": {"q9": 0.2}}, "not an item"),
        ({"guessing": 0.2, **GRADED}, "has no guessing"),
        ({"guessing": 0.2, "model": "partial_credit"}, "more than two scores in 'q1'"),
        ({"method": "laplace", **GRADED}, "Leave `method` out"),
        ({"model": "grade"}, "Did you mean 'graded'"),
    ],
)
def test_wrong_options_are_refused(options, message):
    with pytest.raises(DataError, match=message):
        dif.fit(flexible.scale(100, 5, top=2), ITEMS, **options)


@each_family
def test_scores_are_the_posterior_means_also_from_a_file(top, family, tmp_path):
    data = flexible.scale(400, 5, top=top, missing=0.1)
    fit = dif.fit(data, ITEMS, dif={"q2": "group"}, **family)
    scores = dif.score(fit, data)
    for rows, theta, terms in flexible.log_joints(data, flexible.all_values(fit), **family):
        np.testing.assert_allclose(scores.estimate[rows], softmax(terms, axis=1) @ theta, atol=1e-3)
    raschdif.save_calibration(fit, tmp_path / "scale.json")
    calibration = raschdif.load_calibration(tmp_path / "scale.json")
    pd.testing.assert_frame_equal(calibration.score(data), scores, atol=1e-9)
    pd.testing.assert_frame_equal(calibration.score_table(), dif.score_table(fit), atol=1e-9)
    with pytest.raises(DataError, match="turned round"):
        calibration.score(data.assign(q3=top - data.q3))


def test_a_file_with_crossed_thresholds_is_refused(tmp_path):
    raschdif.save_calibration(dif.fit(flexible.scale(300, 5, top=2), ITEMS, **GRADED), tmp_path / "scale.json")
    content = json.loads((tmp_path / "scale.json").read_text())
    content["items"]["q2"]["easiness"]["constant"].reverse()
    (tmp_path / "scale.json").write_text(json.dumps(content))
    with pytest.raises(DataError, match=r"damaged.*'q2'"):
        raschdif.load_calibration(tmp_path / "scale.json")


@each_family
def test_the_curves_derivatives_and_information(top, family):
    data, theta, step = flexible.scale(300, 5, top=top), np.linspace(-3, 3, 7)[:, None], 1e-6
    solution = dif.fit(data, ITEMS, dif={"q2": "group"}, **family)._solution
    curves = solution.equations.curves(solution.problem.design.covariates, theta)

    def moved(steps=0.0, slopes=0.0, trait=0.0):
        return solution.equations.family.curves(curves.steps + steps, curves.slopes + slopes, theta + trait)

    np.testing.assert_allclose(curves.p.sum(axis=0), 1)
    np.testing.assert_allclose(
        (moved(slopes=step).expected - curves.expected) / step, curves.expected_by_slope, atol=1e-4
    )
    for unit, derivative in zip(np.eye(top + 1)[1:, :, None, None], curves.expected_by_steps, strict=True):
        np.testing.assert_allclose((moved(steps=step * unit).expected - curves.expected) / step, derivative, atol=1e-4)
    fisher = (((moved(trait=step).p - curves.p) / step) ** 2 / curves.p).sum(axis=0)
    np.testing.assert_allclose(curves.information, fisher, atol=1e-4)


@pytest.mark.parametrize("family", [{"scale": [1, 2, 3], **GRADED}, {"guessing": 0.25}])
def test_a_stated_population_is_recovered_and_planned_for(family):
    steps = {f"{item}[{low}|{low + 1}]": 3.0 - 2 * low for item in ITEMS for low in (1, 2)} if "scale" in family else {}
    stated, people = steps | {"q2:g[b]": 0.8, "trait:g[b]": 0.5}, pd.DataFrame({"g": ["a", "b"], "n": 10_000})
    options = {"dif": {"q2": "g"}, **family}
    population = dif.population(people, ITEMS, coefficients=stated, variances=2.0, counts="n", **options)
    fit = dif.fit(dif.simulate(population), ITEMS, **options)
    assert ((fit.coefficients.estimate - population.coefficients).abs() < 3.5 * fit.coefficients.se).all()
    for draws in dif.plausible_values(fit, draws=2).to_numpy().T:
        assert draws.var() == pytest.approx(2 + 0.5**2 / 4, rel=0.1)
    with_dif, without = (
        dif.simulate(population, coefficients={"q2:g[b]": size}).q2[10_000:].mean() for size in (0.8, 0)
    )
    assert dif.impact(fit).scores.difference.tolist() == pytest.approx([0, with_dif - without], abs=0.03)
    assert len(dif.anchor_sensitivity(fit, anchors=["q1"]).summary) == 2
    planned = dif.power(population, replications=30, workers=1)
    assert planned.table.power[planned.persons] == pytest.approx(0.8, abs=0.2)


def test_an_extreme_style_draws_graded_thresholds_together():
    rng, second = np.random.default_rng(0), np.arange(6000) % 2
    logits = (1.5 * rng.normal(size=6000) + 0.6 * second)[:, None] + rng.logistic(size=(6000, 5))
    answers = np.digitize(logits / (1 - 0.25 * second[:, None]), [-2.4, -0.8, 0.8, 2.4])
    data = pd.DataFrame(answers, columns=ITEMS).assign(group=second)
    fit = dif.fit(data, mixed.items_of(data), trait="group", styles=True, **GRADED)
    assert fit.coefficients.estimate[["extreme:group", "trait:group"]].tolist() == pytest.approx([0.6, 0.6], abs=0.1)


def test_a_large_sample_cannot_push_a_floor_endlessly_far():
    data, items = survey("cces2016"), ["angryracism", "whiteadv", "fearraces", "racerare"]
    flexible_fit, normal = (dif.fit(data, items, **GRADED, shape=shape) for shape in ("auto", "normal"))
    assert flexible_fit.converged and flexible_fit.variances.iloc[0] == pytest.approx(
        normal.variances.iloc[0], rel=0.05
    )
