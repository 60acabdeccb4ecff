"""The likelihood and its derivatives, against brute force and finite differences."""

import mixed
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from models import RASCH, equal_fit

from dif import problem as problem_module
from dif.design.settings import Settings
from dif.engine import cells, quadrature
from dif.engine.classic.adaptive import RawScoreQuadrature
from dif.engine.classic.conditional import Independent
from dif.engine.classic.laplace import Laplace
from dif.problem import pose

LIKELIHOODS = {
    "laplace": Laplace,
    "quadrature": lambda model: RawScoreQuadrature(model, 45, 17),
    "independent": Independent,
}


@pytest.mark.parametrize("name", LIKELIHOODS)
@settings(max_examples=8)
@given(
    seed=st.integers(0, 99),
    tops=st.sampled_from([(1, 1, 1), (1, 3, 2)]),
    cluster=st.sampled_from([None, "school"]),
    weights=st.sampled_from([None, "w"]),
)
def test_derivatives_match_finite_differences(name, seed, tops, cluster, weights):
    data = mixed.simulated(40, tops, seed=seed, missing=0.1, clusters=4)
    data["school_weight"] = 1 + data.school
    options = {"model": "partial_credit", "scale": {f"q{k + 1}": range(top + 1) for k, top in enumerate(tops)}}
    options |= {"cluster": cluster, "weights": weights, "cluster_weights": cluster and weights and "school_weight"}
    terms = {"trait": "group + x", "dif": {"q2": "group + x"}, "variance_by": "group", **RASCH}
    model = pose(data, Settings.of(mixed.items_of(data), **terms, **options)).model
    likelihood, rng = LIKELIHOODS[name](model), np.random.default_rng(seed)
    at = np.where(model.is_sd, rng.uniform(0.3, 1.5, model.n_parameters), rng.normal(0, 0.7, model.n_parameters))
    point = likelihood(at)
    for direction in rng.normal(size=(2, len(at))):
        ahead, behind = likelihood(at + 1e-4 * direction), likelihood(at - 1e-4 * direction)
        assert (ahead.loglik - behind.loglik) / 2e-4 == pytest.approx(point.gradient @ direction, rel=1e-5, abs=1e-4)
        change = (behind.gradient - ahead.gradient) / 2e-4
        assert change == pytest.approx(point.information.times(direction), rel=1e-4, abs=1e-3)


@pytest.mark.parametrize(
    ("tops", "options"),
    [
        ((1, 1, 1, 1), {}),
        ((1, 3, 2, 3), {"model": "partial_credit", "dif_steps": "separate"}),
        ((3, 3, 3), {"model": "rating_scale"}),
        ((1, 2, 1), {"model": "partial_credit", "cluster": "school"}),
    ],
)
def test_the_fit_is_the_maximum_of_the_exact_likelihood(tops, options):
    data = mixed.simulated(150, tops, missing=0.1, cluster_sd=0.7)
    scale = {f"q{k + 1}": range(top + 1) for k, top in enumerate(tops)}
    fit = equal_fit(
        data, list(scale), trait="group + x", dif={"q2": "group"}, variance_by="group", scale=scale, **options
    )
    best = np.append(fit.coefficients.estimate, np.sqrt(fit.variances))

    def exact(values):
        coefficients, sds = np.split(values, [len(fit.coefficients)])
        by_person = data.group.map(dict(zip("abc", sds, strict=False))).to_numpy()
        return mixed.deviance(data, pd.Series(coefficients, fit.coefficients.index), by_person, *sds[3:])

    assert fit.deviance == pytest.approx(exact(best), abs=0.001)
    direction = 0.001 * np.random.default_rng(0).normal(size=len(best))
    assert abs(exact(best + direction) - exact(best - direction)) < 5e-5


@settings(max_examples=10)
@given(seed=st.integers(0, 99), method=st.sampled_from(["adaptive", "laplace", "pql"]), level=st.sampled_from("bc"))
def test_order_and_reference_level_change_nothing(seed, method, level):
    data = mixed.simulated(400, seed=seed, missing=0.1)
    items, rng = mixed.items_of(data), np.random.default_rng(seed)
    options = {"trait": "group + x", "dif": "group", "anchors": ["q1"], "method": method}
    fit = equal_fit(data, items, **options)
    shuffled = equal_fit(data.sample(frac=1, random_state=seed), rng.permutation(items).tolist(), **options)
    numbers = fit.coefficients[["estimate", "se"]]
    pd.testing.assert_frame_equal(shuffled.coefficients.loc[numbers.index, numbers.columns], numbers, atol=1e-5)
    recoded = equal_fit(data, items, reference={"group": level}, **options)
    assert recoded.deviance == pytest.approx(fit.deviance, abs=1e-4, nan_ok=True)
    pd.testing.assert_series_equal(recoded.variances, fit.variances, atol=1e-3)
    estimates = fit.coefficients.estimate
    assert recoded.coefficients.estimate["q2:group[a]"] == pytest.approx(-estimates[f"q2:group[{level}]"], abs=1e-3)


@pytest.mark.parametrize("options", [{}, {"method": "laplace"}, {"cluster": "school"}])
def test_blocks_and_the_arrow_change_nothing(monkeypatch, options):
    data = mixed.simulated(900, (1,) * 6, missing=0.02, cluster_sd=0.5)
    data.loc[data.group == "c", "q3"], data.loc[data.group == "b", "q6"] = np.nan, 0
    arguments = {"data": data, "items": mixed.items_of(data), "dif": "group", "anchors": ["q1"], **options}
    whole = equal_fit(**arguments)
    monkeypatch.setattr(cells, "_WORTH_A_BLOCK", 1)
    monkeypatch.setattr(problem_module, "_ALWAYS_DENSE", 0)
    monkeypatch.setattr(quadrature, "_KEPT", 0)
    pieces = equal_fit(**arguments)
    model = pieces._solution.problem.model
    assert len(model.blocks) > len(whole._solution.problem.model.blocks)
    assert model.partition.blocks or "cluster" in options
    assert pieces.deviance == pytest.approx(whole.deviance, abs=1e-3)
    pd.testing.assert_frame_equal(pieces.coefficients, whole.coefficients, atol=2e-3)
    pd.testing.assert_frame_equal(pieces.covariance(), whole.covariance(), atol=1e-4)


@pytest.mark.parametrize(("persons", "clusters"), [(20_000, 10), (600, 30), (600, 300)])
def test_the_nodes_that_settle_the_deviance_settle_the_standard_errors(persons, clusters):
    data = mixed.simulated(persons, clusters=clusters, cluster_sd=0.8)
    solution = equal_fit(data, mixed.items_of(data), dif={"q2": "group"}, cluster="school")._solution
    fine = RawScoreQuadrature(solution.limit.model, 45, 17)(solution.parameters)
    assert -2 * fine.loglik == pytest.approx(solution.estimate.deviance, abs=0.001)
    variances = fine.information.inverse(solution.fixed).diagonal()
    assert np.sqrt(solution.model_covariance.diagonal()) == pytest.approx(np.sqrt(variances), rel=0.001)


@pytest.mark.parametrize(("offset", "factor"), [(2000, 1), (0, 1e6), (0, 1e-6)])
def test_the_units_of_a_covariate_change_nothing(offset, factor):
    data = mixed.simulated()
    options = {"items": mixed.items_of(data), "dif": {"q2": "x"}}
    fit, moved = equal_fit(data, **options), equal_fit(data.assign(x=offset + factor * data.x), **options)
    assert moved.deviance == pytest.approx(fit.deviance, abs=1e-3)
    assert moved.coefficients.z[["trait:x", "q2:x"]].tolist() == pytest.approx(fit.coefficients.z.iloc[-2:], abs=1e-3)


@pytest.mark.parametrize("sd", [4, 10, 15])
def test_the_deviance_is_exact_under_a_huge_variance(sd):
    rng = np.random.default_rng(0)
    data = pd.DataFrame(1 * (sd * rng.normal(size=(5000, 1)) - np.linspace(-2, 2, 4) > rng.logistic(size=(5000, 4))))
    fit = equal_fit(data.add_prefix("q"), ["q0", "q1", "q2", "q3"])
    patterns = data.value_counts()
    u, spacing = np.linspace(-8, 8, 4001, retstep=True)
    logits = np.sqrt(fit.variances["person"]) * u[:, None, None] + fit.coefficients.estimate.to_numpy()
    given = np.exp((np.array(patterns.index.tolist()) * logits - np.logaddexp(0, logits)).sum(axis=2))
    chances = np.exp(-(u**2) / 2) @ given * spacing / np.sqrt(2 * np.pi)
    assert fit.converged
    assert fit.deviance == pytest.approx(-2 * patterns.to_numpy() @ np.log(chances), abs=0.001)


def test_skipped_answers_leave_each_booklet_in_blocks_of_its_own_items(monkeypatch):
    data = mixed.simulated(2400, (1,) * 48, missing=0.05)
    items = mixed.items_of(data)
    booklet = np.arange(len(data))[:, None] % 3
    data[items] = data[items].mask(np.arange(48) // 16 == booklet)
    fit = equal_fit(data, items, trait="group")
    widths = [len(block.items) for block in fit._solution.problem.model.blocks]
    assert np.median(widths) == 32
    monkeypatch.setattr(cells, "booklets_of", lambda sets: np.zeros(len(sets), dtype=int))
    assert equal_fit(data, items, trait="group").deviance == pytest.approx(fit.deviance, abs=1e-3)
