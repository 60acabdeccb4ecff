"""Counts, sampling weights and clusters."""

from functools import partial

import mixed
import numpy as np
import pandas as pd
import pytest
from models import equal_fit, tops_for, under_each_family
from scipy.optimize import minimize
from scipy.stats import chi2
from surveys import case

import dif
from rasch import DataError

ITEMS = ["q1", "q2", "q3", "q4"]
MODEL = {"items": ITEMS, "trait": "group", "dif": {"q2": "group"}}


@pytest.mark.parametrize("options", [{}, {"cluster": "school"}, {"weights": "w"}])
@under_each_family
def test_counts_equal_the_expanded_data(any_fit, options):
    data = mixed.simulated(120, tops_for(any_fit), cluster_sd=0.6, missing=0.1)
    counted = any_fit(data, counts="n", **MODEL, **options)
    expanded = any_fit(data.loc[data.index.repeat(data.n)], **MODEL, **options)
    pd.testing.assert_frame_equal(counted.coefficients, expanded.coefficients, atol=1e-7)
    pd.testing.assert_series_equal(counted.variances, expanded.variances, atol=1e-7)
    assert (counted.bic, counted.n_persons) == pytest.approx((expanded.bic, expanded.n_persons), nan_ok=True)


@under_each_family
def test_the_scale_of_weights_changes_nothing(any_fit):
    items = ["i1", "i2", "i3", "i4", "i5"]
    results = []
    for weights in ("w", "w_pop"):
        fits = {
            name: any_fit(case("weights"), items, trait="group", dif=terms, anchors="i1", weights=weights)
            for name, terms in (("DIF", "group"), ("none", None))
        }
        results.append((fits["DIF"].coefficients, dif.compare(fits).models, dif.compare(fits).tests))
    for one, other in zip(*results, strict=True):
        pd.testing.assert_frame_equal(one, other, atol=1e-8)
    assert results[0][2].reference[0] == "Rao-Scott"


def test_counts_equal_the_expanded_data_without_a_likelihood():
    data = mixed.simulated(120, cluster_sd=0.6, missing=0.1)
    counted = equal_fit(data, counts="n", **MODEL, method="pql")
    expanded = equal_fit(data.loc[data.index.repeat(data.n)], **MODEL, method="pql")
    pd.testing.assert_frame_equal(counted.coefficients, expanded.coefficients, atol=1e-7)
    pd.testing.assert_series_equal(counted.variances, expanded.variances, atol=1e-7)


def test_the_sandwich_against_numerical_gradients():
    data = mixed.simulated(200, (1, 2, 1), missing=0.1, clusters=20).assign(stratum=lambda d: d.school % 4)
    design = {"weights": "w", "strata": "stratum", "psu": "school", "model": "partial_credit", "variance_by": None}
    fit = equal_fit(data, ITEMS[:3], dif={"q2": "x"}, **design)
    best, names = np.append(fit.coefficients.estimate, np.sqrt(fit.variances)), fit.coefficients.index

    def gradients(at):
        def logliks(values):
            return data.w.to_numpy() * mixed.person_logliks(data, dict(zip(names, values, strict=False)), values[-1])

        return np.array([logliks(at + step) - logliks(at - step) for step in 1e-4 * np.eye(len(at))]).T / 2e-4

    hessian = np.array(
        [(gradients(best + step) - gradients(best - step)).sum(axis=0) for step in 1e-3 * np.eye(len(best))]
    )
    totals = pd.DataFrame(gradients(best)).groupby([data.stratum, data.school]).sum()
    meat = sum(len(part) * np.cov(part.T) for _, part in totals.groupby(level=0))
    bread = np.linalg.inv(hessian / 2e-3)
    assert fit.coefficients.se.tolist() == pytest.approx(np.sqrt((bread @ meat @ bread).diagonal())[:-1], rel=0.002)


@under_each_family
def test_repeating_everyone_in_a_psu_hardly_changes_the_errors_of_dif(any_fit):
    """The priors weigh less against four times the rows. Without the design, these errors would be halved."""
    data = mixed.simulated(400, tops_for(any_fit)).assign(person=lambda d: d.index)
    once, repeated = (any_fit(rows, **MODEL, psu="person").coefficients for rows in (data, pd.concat([data] * 4)))
    assert (repeated.se / once.se)[once.kind == "dif"].between(0.9, 1.1).all()


@pytest.mark.parametrize("family", [{"slopes": "equal"}, {"model": "graded"}, {"guessing": 0.1}])
def test_without_priors_repeating_everyone_in_a_psu_changes_no_test(family):
    any_fit = partial(dif.fit, **{"slopes": "free", "shape": "normal"} | family)
    data = mixed.simulated(400, tops_for(any_fit)).assign(person=lambda d: d.index)
    tests = []
    for rows in (data, pd.concat([data] * 4)):
        fits = {
            "DIF": any_fit(rows, **MODEL, psu="person"),
            "none": any_fit(rows, ITEMS, trait="group", psu="person"),
        }
        joint = dif.wald(fits["DIF"], ["q2:group[b]", "q2:group[c]"])
        tests.append([dif.compare(fits).tests.p_value[0], joint.p_value, dif.equal_variances_test(fits["DIF"]).p_value])
    assert tests[0] == pytest.approx(tests[1], rel=0.01)


@under_each_family
def test_weights_are_scaled_within_clusters(any_fit):
    data = mixed.simulated(400, tops_for(any_fit), clusters=20, cluster_sd=0.6)
    fit = any_fit(data, **MODEL, cluster="school", weights="w")
    rescaled = any_fit(data.assign(w=data.w * (1 + data.school)), **MODEL, cluster="school", weights="w")
    pd.testing.assert_frame_equal(fit.coefficients, rescaled.coefficients, atol=1e-6)


@under_each_family
def test_a_cluster_weight_of_two_is_a_second_copy_of_the_cluster(any_fit):
    data = mixed.simulated(400, tops_for(any_fit), clusters=20, cluster_sd=0.6).groupby("school").head(12)
    first, second = data.school < 5, data.school.between(5, 9)
    assert first.sum() == second.sum()  # so both samples have one size, and the priors weigh the same

    def with_copies(rows, copied):
        return pd.concat([rows, rows[copied].assign(school=lambda d: d.school + 100)])

    halved = with_copies(data.assign(v=np.select([first, second], [2, 0.5], 1)), second)
    weighted = any_fit(halved, **MODEL, cluster="school", cluster_weights="v")
    expected = any_fit(with_copies(data, first), **MODEL, cluster="school").coefficients.estimate
    pd.testing.assert_series_equal(weighted.coefficients.estimate, expected, atol=1e-3)


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        ({"w": lambda d: d.w.mask(d.index == 0, -1)}, {"weights": "w"}, "negative"),
        ({"w": lambda d: d.w.mask(d.index == 0)}, {"weights": "w"}, "missing in 1 row"),
        ({"s": lambda d: np.where(d.school == 0, "north", "south")}, {"strata": "s", "psu": "school"}, "'north'"),
        ({}, {"cluster": "school", "psu": "group"}, "within one stratum and PSU"),
        ({}, {"cluster": "school", "cluster_weights": "w"}, "varies within"),
        ({}, {"trait": "group", "psu": "group"}, "'a', 'b', 'c' of 'group' lies in one PSU"),
        ({"s": lambda d: d.school.astype(str)}, {"trait": "s + x", "cluster": "school"}, "clusters its own mean"),
        ({}, {"cluster_weights": "w"}, "needs `cluster`"),
    ],
)
@under_each_family
def test_bad_designs_are_refused(any_fit, change, options, message):
    with pytest.raises(DataError, match=message):
        any_fit(mixed.simulated().assign(**change), ITEMS, **options)


@pytest.mark.parametrize("method", ["adaptive", "pql"])
def test_cluster_effects_are_recovered(method):
    data = mixed.simulated(3000, clusters=6, cluster_sd=1.0)
    fit = equal_fit(data, ITEMS, cluster="school", method=method)
    fixed = equal_fit(data, ITEMS, trait="school", categorical="school", variance_by=None, method=method)
    gaps = fit.cluster_effects.estimate.iloc[1:] - fit.cluster_effects.estimate.iloc[0]
    assert gaps.tolist() == pytest.approx(fixed.coefficients.estimate.iloc[4:].tolist(), rel=0.05, abs=0.02)
    assert fit.icc == pytest.approx(fit.variances["school"] / fit.variances.sum())
    # With six large clusters, an effect is about as uncertain as the mean of six.
    assert fit.cluster_effects.se.tolist() == pytest.approx([np.sqrt(fit.variances["school"] / 6)] * 6, rel=0.1)


def test_laplace_gives_the_joint_mode_of_the_cluster_effects():
    data = mixed.simulated(40, clusters=4, cluster_sd=1.5)
    fit = equal_fit(data, ITEMS, cluster="school", method="laplace")
    sd, cluster_sd = np.sqrt(fit.variances)

    def penalised(effects):
        theta = sd * effects[4:] + cluster_sd * effects[data.school]
        return effects @ effects / 2 - mixed.log_joint(data, fit.coefficients.estimate, theta).sum()

    modes = cluster_sd * minimize(penalised, np.zeros(44), method="L-BFGS-B").x[:4]
    assert cluster_sd > 0 and fit.cluster_effects.estimate.tolist() == pytest.approx(modes, abs=1e-3)


def test_tests_on_variances():
    data = mixed.simulated(600, clusters=20, cluster_sd=0.4, sds=(1, 1.5, 2))
    fit, flat = equal_fit(data, **MODEL, cluster="school"), equal_fit(data, **MODEL)
    test = dif.cluster_test(fit)
    assert test.statistic == pytest.approx(flat.deviance - fit.deviance, abs=0.002)
    assert test.p_value == pytest.approx(chi2.sf(test.statistic, 1) / 2)
    assert dif.compare({"schools": fit, "none": flat}).tests.p_value[0] == pytest.approx(test.p_value, rel=0.01)
    equal = dif.equal_variances_test(flat)
    assert equal.p_value == pytest.approx(
        chi2.sf(equal_fit(data, **MODEL, variance_by=None).deviance - flat.deviance, 2)
    )
    assert "no clusters" in dif.cluster_test(flat).note


@under_each_family
def test_a_cluster_variance_of_zero(any_fit):
    data = mixed.simulated(100)
    fit = any_fit(pd.concat([data.assign(school=school) for school in range(4)]), ITEMS, cluster="school")
    assert (fit.variances["school"], fit.icc, dif.cluster_test(fit).p_value) == (0, 0, 1)
    interval = dif.variance_intervals(fit).loc["school"]
    assert interval.lower == 0 < interval.upper < 1


def test_profile_limits_raise_the_exact_deviance_by_the_critical_value():
    data = mixed.simulated(200)
    fit = equal_fit(data, ITEMS)
    for variance in dif.variance_intervals(fit).loc["person", ["lower", "upper"]]:

        def exact(values, sd=variance**0.5):
            return mixed.deviance(data, dict(zip(ITEMS, values, strict=True)), sd)

        assert minimize(exact, fit.coefficients.estimate, tol=1e-3).fun - fit.deviance == pytest.approx(
            3.8415, abs=0.005
        )


def test_a_profile_limit_at_a_very_large_variance():
    data = mixed.simulated(60, sds=(5, 5, 5), seed=0)
    fit = equal_fit(data, ITEMS)
    upper = dif.variance_intervals(fit).upper["person"]

    def exact(values):
        return mixed.deviance(data, dict(zip(ITEMS, values, strict=True)), upper**0.5)

    assert upper > 64
    assert minimize(exact, fit.coefficients.estimate, tol=1e-3).fun - fit.deviance == pytest.approx(3.8415, abs=0.005)
