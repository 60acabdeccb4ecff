import numpy as np
import pandas as pd
import pytest
from scipy.optimize import minimize

import rasch
from tests.support.enumeration import by_person, draw
from tests.support.surveys import case, reference, survey

STEPS = [[2.0, 3.0], [2.5], [3.5, 3.2], [2.2, 3.9]]
TAM = reference("fixed")


@pytest.fixture(scope="module")
def ordinal():
    rng = np.random.default_rng(1)
    return draw(rng, rng.normal(3, 1.2, 150), STEPS, missing=0.1)


def test_the_other_items_maximise_the_enumerated_likelihood(ordinal):
    fit = rasch.fit(ordinal, ordinal.columns, model="partial_credit", fixed={"i1": [2.0, 3.0], "i3": 3.3})

    def thresholds(free):
        return np.array([2.0, 3.0, free[0], 3.3 + free[1], 3.3 - free[1], *free[2:]])

    directions = np.array([thresholds(row) - thresholds(np.zeros(4)) for row in np.eye(4)]).T

    def loss(free):
        loglik, gradient, _ = by_person(ordinal, [2, 1, 2, 2], thresholds(free))
        return -loglik.sum(), -gradient.sum(axis=0) @ directions

    best = minimize(loss, [3, 0, 3, 3], jac=True, tol=1e-8)
    np.testing.assert_allclose(fit.thresholds["estimate"], thresholds(best.x), atol=1e-6)
    assert (fit.conditional_loglik, fit.n_parameters) == (pytest.approx(-best.fun), 4)
    information = directions.T @ by_person(ordinal, [2, 1, 2, 2], thresholds(best.x))[2].sum(axis=0) @ directions
    se = np.sqrt(np.diag(directions @ np.linalg.inv(information) @ directions.T))
    np.testing.assert_allclose(fit.thresholds["se"], [np.nan, np.nan, *se[2:]], atol=1e-5)
    assert fit.difficulties["status"].tolist() == ["fixed", "estimated", "fixed", "estimated"]


@pytest.mark.parametrize(("name", "model"), [("math_exam", "rasch"), ("verbal_aggression", "partial_credit")])
def test_linked_items_and_persons_agree_with_tam(name, model):
    data, tam = survey(name), TAM[name]
    fit = rasch.fit(data, tam["thresholds"], model=model, fixed=tam["fixed"])
    # TAM's likelihood is marginal and ours conditional, so on real answers the two differ by a fraction of an SE.
    gaps = np.abs(fit.thresholds["estimate"] - np.concatenate(list(tam["thresholds"].values())))
    assert gaps.median() < 0.006 and gaps.max() < 0.07
    scores = rasch.fit(data, tam["thresholds"], model=model, fixed=tam["thresholds"]).score(data[:12])
    np.testing.assert_allclose(scores[["estimate", "se"]].T, [tam["warm"], tam["warm_se"]], atol=1e-5)
    np.testing.assert_allclose(scores["t_score"], 50 + 10 * (scores["estimate"] - tam["mean"]) / tam["sd"], atol=1e-3)


@pytest.mark.parametrize("model", ["partial_credit", "rating_scale"])
def test_one_fixed_item_only_moves_the_origin(ordinal, model):
    free = rasch.fit(ordinal, ordinal.columns, model=model)
    fit = rasch.fit(ordinal, ordinal.columns, model=model, fixed={"i3": 9.0})
    shift = 9 - free.difficulties.loc["i3", "estimate"]
    np.testing.assert_allclose(fit.thresholds["estimate"], free.thresholds["estimate"] + shift, atol=1e-6)
    np.testing.assert_allclose(fit.persons()["estimate"], free.persons()["estimate"] + shift, atol=1e-5)
    assert fit.r1c(p_value="asymptotic").p_value == pytest.approx(free.r1c(p_value="asymptotic").p_value, abs=1e-5)
    assert fit.drift["drift"].isna().all() and free.drift is None


def test_a_drifted_item_is_named_and_does_not_taint_the_others():
    rng = np.random.default_rng(2)
    values = np.linspace(-1, 1, 8)
    data = draw(rng, rng.normal(0.5, 1.2, 6000), (values + np.eye(8)[2] * 1.5)[:, None])
    fit = rasch.fit(data, data.columns, fixed=pd.Series(values[:5], data.columns[:5]))
    assert fit.drift["drifted"].tolist() == [False, False, True, False, False]
    assert (np.abs(fit.drift["drift"] - [0, 0, 1.5, 0, 0]) < 3 * fit.drift["se"]).all()
    assert "drifted by 0.3 logits or more: i3 (+1." in fit.notes[-1]
    assert fit.r1c().p_value < 1e-10 and fit.andersen(data.index % 2).p_value > 0.01


def test_fixed_items_keep_categories_that_nobody_chose(ordinal):
    few = ordinal[ordinal["i1"] != 2].assign(i2=0.0)
    fixed = dict(zip(few.columns, STEPS, strict=True))
    fit = rasch.fit(few, few.columns, model="partial_credit", scale={"i1": range(3)}, fixed=fixed)
    np.testing.assert_allclose(fit.thresholds["estimate"], np.concatenate(STEPS))
    assert fit.n_parameters == 0 and not any("Unused" in note for note in fit.notes)


def test_fixed_items_link_booklets_that_share_no_person():
    rng = np.random.default_rng(3)
    data = draw(rng, rng.normal(0, 1, 2000), [[-1], [0], [1], [-0.5], [0.5], [1.5]]).astype(float)
    data.iloc[:1000, :3] = data.iloc[1000:, 3:] = np.nan
    fit = rasch.fit(data, data.columns, fixed={"i1": -1, "i4": -0.5})
    np.testing.assert_allclose(fit.difficulties["estimate"], [-1, 0, 1, -0.5, 0.5, 1.5], atol=0.3)
    assert "without fixed values" in fit.andersen().note
    with pytest.raises(rasch.DataError, match=r"link all of .*i4, i5, i6.* to the fixed items"):
        rasch.fit(data, data.columns, fixed={"i1": -1})


def test_a_rating_scale_takes_rounded_thresholds_and_refuses_others(ordinal):
    options = {"items": ["i1", "i3", "i4"], "model": "rating_scale"}
    fit = rasch.fit(ordinal, **options, fixed={"i1": [2.0, 3.0], "i3": [2.8, 3.81]})
    assert np.diff(fit.thresholds["estimate"])[-1] == pytest.approx((1.0 + 1.01) / 2)
    with pytest.raises(rasch.DataError, match="not those of a rating scale"):
        rasch.fit(ordinal, **options, fixed={"i1": [2.0, 3.0], "i3": [2.8, 3.0]})


@pytest.mark.parametrize(
    ("fixed", "message"),
    [
        ({"q9": 0}, "fixed names 'q9', which is not an item"),
        ({"i1": np.inf}, "cannot hold 'i1' at inf"),
        ({"i1": "0.5"}, "Give a number"),
        ({"i1": 55.2}, "in logits from -30 to 30"),
        ({"i1": [0, 1]}, "2 thresholds, but its codes 0, 1 need 1"),
        (["i1"], "a value for each item"),
    ],
)
def test_bad_values_are_refused(fixed, message):
    with pytest.raises(rasch.DataError, match=message):
        rasch.fit(case("clean"), ["i1", "i2", "i3"], fixed=fixed)


@pytest.mark.parametrize("answer", [0, 1])
def test_with_every_item_fixed_one_person_with_an_extreme_score_is_scored(answer):
    values = np.array([-1.0, 0.2, 1.5])
    data = pd.DataFrame([[answer] * 3], columns=["a", "b", "c"])
    fit = rasch.fit(data, data.columns, fixed=pd.Series(values, data.columns))

    def loss(trait):
        p = 1 / (1 + np.exp(values - trait))
        return -np.log(p if answer else 1 - p).sum() - np.log(p @ (1 - p)) / 2

    assert fit.persons()["estimate"].item() == pytest.approx(minimize(loss, 0.0).x[0], abs=1e-4)
    assert fit.score(data)["t_score"].isna().all() and np.isnan(fit.r1c().p_value)
    assert fit.item_fit()["infit"].isna().all() and fit.wald()["p_value"].isna().all()
    lone = rasch.fit(data.assign(b=np.nan, c=np.nan), data.columns, fixed=pd.Series(values, data.columns))
    assert np.isnan(lone.scale_summary()["alpha"])
    with pytest.raises(rasch.DataError, match="No item has a finite estimate"):
        rasch.fit(data, data.columns, fixed={"a": 0.0})
