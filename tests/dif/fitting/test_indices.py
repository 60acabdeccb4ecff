"""The test of fit, its indices, the loadings and omega."""

from itertools import product

import numpy as np
import pandas as pd
import pytest
from margins import c2, c2_of
from scipy.special import ndtr
from surveys import case, reference, survey

import dif
import rasch
from rasch import DataError

PLAIN = {"slopes": "free", "shape": "normal"}


@pytest.fixture(scope="module")
def anger():
    data = survey("verbal_aggression")
    return data.iloc[:, :8], list(data.columns[2:8])


def simulated(persons, slopes, seed=0, trait=None):
    """Binary answers, and their chances."""
    rng = np.random.default_rng(seed)
    trait = rng.normal(size=persons) if trait is None else trait
    chances = 1 / (1 + np.exp(-np.outer(trait, slopes) - np.linspace(-1, 1, len(slopes))))
    return pd.DataFrame((rng.random(chances.shape) < chances) * 1.0).add_prefix("q"), chances


@pytest.mark.parametrize(
    ("name", "file", "columns", "options"),
    [
        ("depression", "depression", slice(3, 13), {"model": "graded"}),
        ("exam", "math_exam", slice(3, 16), {}),
        ("guessing", "math_exam", slice(3, 9), {"guessing": 0.1}),
        ("partial_credit", "verbal_aggression", slice(2, 10), {"model": "partial_credit"}),
    ],
)
def test_indices_and_loadings_match_mirt(name, file, columns, options):
    data, expected = survey(file), reference("indices")[name]
    fit = dif.fit(data, data.columns[columns], **PLAIN, **options)
    found = fit.indices()
    if name == "guessing":  # at the same estimates, mirt's statistic is 0.016 above the definition's
        assert found.statistic == pytest.approx(c2(fit, [data.iloc[:, columns].to_numpy(float)])[0], abs=1e-4)
    else:
        assert found.statistic == pytest.approx(expected["M2"], abs=0.01)
    assert found.df == expected["df"]
    assert found.p_value == pytest.approx(expected["p"], rel=0.01, abs=1e-15)
    found[["rmsea_lower", "rmsea_upper"]] *= np.sqrt(
        1 - 1 / len(data)
    )  # mirt's interval has N for its estimate's N - 1
    theirs = [expected[key] for key in ("RMSEA", "RMSEA_5", "RMSEA_95", "SRMSR", "CFI", "TLI")]
    np.testing.assert_allclose(found["rmsea":"tli"], theirs, atol=1e-4)
    if name != "partial_credit":
        np.testing.assert_allclose(fit.loadings["trait"], expected["loadings"], atol=5e-4)


def test_a_model_with_factors_matches_the_definition():
    rng, traits = np.random.default_rng(0), [0, 0, 0, 1, 1, 1, 2, 2]
    logits = 1.5 * rng.normal(size=(2000, 1)) + (1.3 * rng.normal(size=(2000, 3)) * [1, 1, 0])[:, traits]
    answers = pd.DataFrame((rng.logistic(size=logits.shape) < logits) * 1).add_prefix("q")
    fit = dif.fit(answers, answers.columns, factors={"a": answers.columns[:3], "b": answers.columns[3:6]}, **PLAIN)
    nodes, weights = np.polynomial.hermite_e.hermegauss(19)
    z, *factors = np.array(list(product(nodes, repeat=3))).T
    weights, patterns = (
        np.prod(list(product(weights / weights.sum(), repeat=3)), 1),
        np.array(list(np.ndindex((2,) * 8))),
    )

    def chances(values, _):
        logits = values[:8, None] + np.outer(values[8:16], z)
        logits[:6] += values[16:, None] * np.repeat(factors, 3, axis=0)
        return np.exp(patterns @ logits - np.logaddexp(0, logits).sum(axis=0)) @ weights

    main, further = fit.slopes.estimate * fit.variances.iloc[0] ** 0.5, fit.factors.estimate
    expected = c2_of(chances, np.r_[fit.coefficients.estimate, main, further], patterns, [answers.to_numpy(float)])
    np.testing.assert_allclose(fit.indices()[["statistic", "df"]], expected, rtol=0.005)
    assert fit.loadings.columns.tolist() == ["trait", "a", "b"]
    slopes = np.array([main["q4"], 0, further["q4"]])
    np.testing.assert_allclose(fit.loadings.loc["q4"], slopes / np.sqrt(slopes @ slopes + 1.702**2))


def test_with_factors_omega_is_the_main_traits_share():
    rng = np.random.default_rng(0)
    trait, factors = rng.normal(size=(10_000, 1)), rng.normal(size=(10_000, 2))[:, [0, 0, 0, 1, 1, 1]]
    logits = 1.5 * trait + np.pad(1.3 * factors, ((0, 0), (0, 2)))
    answers = pd.DataFrame((rng.logistic(size=logits.shape) < logits) * 1).add_prefix("q")
    fit = dif.fit(answers, answers.columns, factors={"a": answers.columns[:3], "b": answers.columns[3:6]})
    total = answers.sum(axis=1)
    explained = total.groupby(pd.qcut(trait[:, 0], 50)).transform("mean").var() / total.var()
    assert fit.omega == pytest.approx(explained, abs=0.02)
    assert fit.indices().p_value > 0.01


@pytest.mark.parametrize("model", ["graded", "partial_credit"])
@pytest.mark.parametrize("skipped", [0, 0.15])
def test_two_groups_match_the_definition(anger, model, skipped):
    data, items = anger
    data = data[items].mask(np.random.default_rng(0).random((len(data), 6)) < skipped).join(data.gender)
    fit = dif.fit(data, items, trait="gender", model=model, **PLAIN)
    expected = c2(fit, [group[items].to_numpy(float) for _, group in data.groupby("gender")])
    np.testing.assert_allclose(fit.indices()[["statistic", "df"]], expected, rtol=1e-4)


def test_nothing_depends_on_the_order_the_direction_or_counts(anger):
    data, items = anger
    answers = data[items].mask(np.random.default_rng(0).random((len(data), 6)) < 0.1)
    counted = (2 - answers[items[::-1]]).value_counts(dropna=False).reset_index()
    one, other = dif.fit(answers, items, model="graded"), dif.fit(counted, items[::-1], model="graded", counts="count")
    np.testing.assert_allclose(one.indices(), other.indices(), rtol=2e-3)
    np.testing.assert_allclose(one.loadings, other.loadings.loc[items], atol=1e-3)
    assert one.omega == pytest.approx(other.omega, abs=1e-4)


def test_the_default_model_keeps_the_usual_degrees_of_freedom(anger):
    data, items = anger
    assert dif.fit(data, items[:4], model="graded").indices().df == 2
    assert dif.fit(data, items, model="graded", trait="anger").indices().df == 9


@pytest.mark.parametrize("design", [{"psu": "person"}, {"psu": "person", "weights": "weight"}])
def test_copies_of_a_person_add_no_evidence(design):
    answers, _ = simulated(600, np.linspace(0.8, 1.8, 6))
    answers["q1"] = answers.q1.where(answers.index % 5 > 0, answers.q0)
    once = dif.fit(answers, answers.columns, slopes="equal", shape="normal").indices()
    copies = pd.concat([answers] * 3).reset_index(names="person").assign(weight=7.0)
    found = dif.fit(copies, answers.columns, slopes="equal", shape="normal", **design).indices()
    assert found.scaling == pytest.approx(3, rel=0.1)
    np.testing.assert_allclose(found[["statistic", "rmsea", "cfi"]], once[["statistic", "rmsea", "cfi"]], rtol=0.1)


def test_a_model_with_clusters_is_tested_as_if_they_were_psus():
    rng, school = np.random.default_rng(0), np.arange(1500) % 60
    logits = rng.normal(size=(1500, 1)) + rng.normal(0, 0.7, (60, 1))[school] + rng.normal(0, 0.6, (60, 6))[school]
    answers = pd.DataFrame((rng.logistic(size=logits.shape) < logits) * 1).add_prefix("q")
    data, options = answers.assign(school=school), {"slopes": "equal", "shape": "normal"}
    one, other = (dif.fit(data, answers.columns, **options, **{key: "school"}).indices() for key in ("cluster", "psu"))
    assert other.scaling > 1.1
    np.testing.assert_allclose(one[["statistic", "df", "scaling"]], other[["statistic", "df", "scaling"]], rtol=0.05)


def test_the_statistic_has_its_mean_with_a_skewed_trait_gaps_and_a_covariate():
    found = []
    for seed in range(25):
        rng = np.random.default_rng(100 + seed)
        age = rng.normal(size=400)
        answers, _ = simulated(400, np.linspace(0.8, 1.8, 8), seed, (rng.gamma(4, size=400) - 4 + age) / 2)
        data = answers.mask(rng.random(answers.shape) < 0.2).assign(age=age)
        found.append(dif.fit(data, answers.columns, trait="age").indices().statistic)
    assert np.mean(found) == pytest.approx(20, abs=3 * np.sqrt(2 * 20 / 25))


def test_a_test_is_withheld_with_its_reason():
    answers, _ = simulated(1500, np.ones(8))
    with pytest.raises(DataError, match="no degrees of freedom"):
        dif.fit(answers, answers.columns[:3]).indices()
    with pytest.raises(DataError, match="bias of method='laplace'"):
        dif.fit(answers, answers.columns, method="laplace").indices()
    high = answers.iloc[:, :4].sum(axis=1) > 1
    answers.loc[high, ["q6", "q7"]] = answers.loc[~high, ["q4", "q5"]] = np.nan
    with pytest.raises(DataError, match="routed or adaptive"):
        dif.fit(answers, answers.columns).indices()
    long, _ = simulated(100, np.ones(90))
    with pytest.raises(DataError, match=r"There are 4,095 answers and pairs of items .* the limit is 4,000"):
        dif.fit(long, long.columns, slopes="equal", shape="normal").indices()


def test_an_item_that_is_constant_in_a_group_adds_no_margins():
    data = case("separation")
    items = data.columns.drop("group")
    constant = data.groupby("group")[items].nunique().eq(1).any()
    fit = dif.fit(data, items, dif=dict.fromkeys(items[constant], "group"), slopes="equal", shape="normal")
    # Ten margins and six, less four items, a gap and a variance.
    assert (len(fit.variances), fit.indices().df) == (1, 16 - 6)


def test_omega_is_the_share_of_true_variance_in_the_sum():
    group = np.arange(20_000) % 2
    answers, chances = simulated(20_000, np.linspace(0.6, 2.2, 6), trait=np.random.default_rng(1).normal(group))
    true = chances.sum(axis=1).var() / answers.sum(axis=1).var()
    alone, by_group = (dif.fit(answers.assign(g=group), answers.columns, trait=trait) for trait in (None, "g"))
    assert (alone.omega, by_group.omega) == pytest.approx((true, true), abs=0.01)
    np.testing.assert_allclose(alone.loadings, by_group.loadings, atol=0.01)
    booklets = answers.mask(np.arange(6) % 3 == answers.index.to_numpy()[:, None] % 3)
    assert dif.fit(booklets, answers.columns).omega == pytest.approx(true * 4 / (6 - 2 * true), abs=0.015)


@pytest.mark.parametrize("model", ["graded", "partial_credit"])
def test_loadings_are_those_of_the_continuous_answers_behind_the_codes(model):
    rng, loadings = np.random.default_rng(0), np.linspace(0.4, 0.85, 5)
    behind = np.outer(rng.normal(size=10_000), loadings) + rng.normal(size=(10_000, 5)) * np.sqrt(1 - loadings**2)
    answers = pd.DataFrame((ndtr(behind) * 5).astype(int)).add_prefix("q")
    np.testing.assert_allclose(dif.fit(answers, answers.columns, model=model).loadings["trait"], loadings, atol=0.035)


def test_a_loading_at_its_boundary_is_noted():
    answers, _ = simulated(4000, [11, 11, 11, 11, 11.0])
    fit = dif.fit(answers, answers.columns, slopes="equal", shape="normal")
    assert any("'q0', 'q1'" in note and "is at its boundary" in note for note in fit.notes)
    answers, _ = simulated(500, np.full(5, 3.0))
    assert not any("boundary" in note for note in dif.fit(answers, answers.columns).notes)


def test_alpha_without_an_item_is_the_alpha_of_the_others(anger):
    data, items = anger
    found = rasch.fit(data, items, model="partial_credit").item_summary()["alpha_without"]
    others = [data[items].drop(columns=item) for item in items]
    np.testing.assert_allclose(found, [5 / 4 * (1 - rest.var().sum() / rest.sum(axis=1).var()) for rest in others])
