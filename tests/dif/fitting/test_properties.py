"""Any small survey and formula ends in a valid result or a DataError: in the fit, and in all that is made from one."""

from contextlib import suppress

import numpy as np
import pandas as pd
import pytest
from models import RASCH, equal_fit

import dif
from rasch import DataError

FORMULAS = [None, "g", "g", "x", "b", "g + x", "g * b", "g:x", "g[b]", "b * x", "c", "g * x - g", "g +", "z"]
DESIGNS = [
    {},
    {},
    {"counts": "n"},
    {"weights": "w"},
    {"weights": "w", "strata": "b", "psu": "c"},
    {"cluster": "c"},
    {"cluster": "c", "weights": "w"},
]


MODELS = [{}, RASCH, {}, RASCH, {"slope_dif": {"i1": "g"}, "method": "adaptive"}]
FAMILIES = [
    {"model": "graded"},
    {"model": "partial_credit", "guessing": 0.15},
    {"model": "partial_credit", "guessing": "auto"},
]
CASES = [(seed, MODELS[seed // 20 % len(MODELS)]) for seed in range(0, 700, 20)]
CASES += [(seed, FAMILIES[seed // 20 % len(FAMILIES)] | {"method": "adaptive"}) for seed in range(700, 1180, 20)]
MOST_TRIES = 60


def arbitrary(seed):
    rng = np.random.default_rng(seed)

    def any_of(*values):
        return values[rng.integers(len(values))]

    n_rows, n_items, top = any_of(1, 6, 15, 30, 30, 60, 60), any_of(1, 2, 3, 3, 4, 4), any_of(1, 1, 2)
    items = [f"i{number}" for number in range(n_items)]
    chances = rng.beta(*[any_of(0.3, 3, 3)] * 2, (n_rows, 1)) ** rng.choice([0.1, 1, 1, 1, 8], n_items)
    answers = pd.DataFrame(rng.binomial(top, chances), columns=items)
    data = answers.mask(rng.random(answers.shape) < any_of(0, 0.3)).assign(
        g=rng.choice(list(any_of("ab", "abc")), n_rows),
        x=rng.normal(40, 10, n_rows),
        b=rng.integers(1, 3, n_rows),
        c=rng.integers(5, size=n_rows),
        n=rng.integers(4, size=n_rows),
        w=rng.lognormal(size=n_rows) * (rng.random(n_rows) < 0.9),
    )
    data[items[-1]] = data[items[-1]].mask((data.g == "b") & any_of(False, False, True))
    terms = any_of(*FORMULAS)
    options = {
        "items": items,
        "trait": any_of(terms, terms, any_of(*FORMULAS)),
        "anchors": items[:1],
        "model": "rasch" if top == 1 else any_of("partial_credit", "rating_scale"),
        "dif_steps": any_of("together", "together", "separate"),
        "method": any_of("adaptive", "adaptive", "adaptive", "laplace", "laplace", "pql"),
        "variance_by": any_of("auto", "auto", "auto", "g"),
        "missing": any_of("keep", "keep", "keep", "drop"),
        **any_of(*DESIGNS),
    }
    return data.set_axis(rng.integers(9, size=n_rows)), terms, options


def or_refusal(function, *arguments, **options):
    with suppress(DataError):
        return function(*arguments, **options)


def assert_valid(fit):
    assert np.isfinite(fit.variances).all() and (fit.deviance >= 0 or fit.method == "pql")
    table, notes = fit.coefficients, " ".join(fit.notes)
    estimated = table[table.status == "estimated"]
    assert estimated.se.gt(0).all() or "no standard error" in notes
    assert ("Infinite" in notes) == np.isinf(table.estimate).any()
    assert ("Not estimable" in notes) == table.estimate.isna().any()
    assert table[table.status == "separated"][["lower", "upper"]].notna().all(axis=None) or " bound" in notes
    assert fit.converged or "did not converge" in notes


@pytest.mark.parametrize(("seed", "model"), CASES)
def test_any_small_survey_ends_in_results_or_data_errors(seed, model):
    """Many of these surveys are refused, so each case goes on to the first one that is fitted."""
    for data, terms, options in map(arbitrary, range(seed, seed + MOST_TRIES)):
        options |= model
        if fit := or_refusal(dif.fit, data, dif=terms, **options):
            break
    else:
        pytest.fail("Every survey was refused.")
    fits = {"DIF": fit, "none": or_refusal(dif.fit, data, **options)}
    assert_valid(fit)
    if comparison := or_refusal(dif.compare, fits, joint=True):
        [test] = comparison.tests.itertuples()
        assert (0 <= test.p_value <= 1 and test.df >= 1) or test.note
        assert np.isfinite(comparison.models).all(axis=None)
    tests = [or_refusal(function, fit) for function in (dif.cluster_test, dif.equal_variances_test)]
    for test in filter(None, [*tests, dif.wald(fit, fit.coefficients.index[-2:])]):
        assert 0 <= test.p_value <= 1 or test.note
    if impact := or_refusal(dif.impact, fit):
        assert (impact.gaps.notna().all(axis=None) and impact.scores.notna().all(axis=None)) or len(impact.notes) > 1
    assert dif.posterior_means(fit).index.equals(data.index)
    assert len(dif.simulate(fit)) == fit.n_persons


@pytest.mark.parametrize("seed", [28, 412])
def test_bounds_far_from_the_estimates_are_found(seed):
    """With five PSUs and several infinite coefficients, a bound can lie 25 logits out."""
    data, terms, options = arbitrary(seed)
    separated = equal_fit(data, dif=terms, same_trait=True, **options).coefficients.query("status == 'separated'")
    assert len(separated) > 1 and np.isfinite(separated[["lower", "upper"]]).any(axis=1).all()
