"""Factors for sets of items, against mirt and against the integral over all the traits at once."""

from itertools import product

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from surveys import survey

import dif
import raschdif
from rasch import DataError

PLAIN = {"slopes": "free", "shape": "normal"}
ITEMS, SETS = [f"q{k}" for k in range(7)], {"story": ["q0", "q2", "q4"], "pair": ["q1", "q5"]}
NODES, WEIGHTS = np.polynomial.hermite_e.hermegauss(31)


def drawn(n=600, strength=1.2, missing=0.0, seed=0):
    rng, second = np.random.default_rng(seed), np.arange(n) % 2
    logits = 1.5 * (rng.normal(size=(n, 1)) + 0.5 * second[:, None]) + np.linspace(-1, 0.5, 7)
    logits += strength * np.column_stack([rng.normal(size=(n, 2)), np.zeros(n)])[:, [0, 1, 0, 2, 0, 1, 2]]
    data = pd.DataFrame((rng.logistic(size=logits.shape) < logits) * 1, columns=ITEMS)
    return data.mask(rng.random(data.shape) < missing).assign(second=second)


def brute_force(fit, answers, second):
    """For each row of answers: the likelihood, and the mean of the trait. The grid has all three traits."""
    z, *others = np.array(list(product(NODES, repeat=3))).T
    weights = np.prod(list(product(WEIGHTS / WEIGHTS.sum(), repeat=3)), axis=1)
    values = fit.coefficients.estimate
    theta = values.get("trait:second", 0) * second + np.sqrt(fit.variances.iloc[0]) * z
    easiness = [values[item] + values.get(f"{item}:second", 0) * second for item in ITEMS]
    logits = np.outer(theta, fit.slopes.estimate) + easiness
    for members, factor in zip(SETS.values(), others, strict=True):
        logits[:, [ITEMS.index(item) for item in members]] += np.outer(factor, fit.factors.estimate[members])
    joint = np.exp((answers == 1) @ np.log(expit(logits)).T + (answers == 0) @ np.log(expit(-logits)).T) * weights
    return joint.sum(axis=1), joint @ theta / joint.sum(axis=1)


# From mirt 1.46.1, by benchmarks/peers/dif_factors.R with its "exact" tolerances.
@pytest.mark.parametrize(
    ("model", "deviance", "slopes"),
    [
        ("graded", 6614.0932, [1.1231, 1.8786, 1.3391, 2.5488, 0.5724, 1.3698, 1.0429, 1.4904]),
        ("partial_credit", 6645.2600, [0.8899, 1.5272, 0.9950, 2.0583, 0.4669, 1.1343, 0.8033, 1.1980]),
    ],
)
def test_the_plain_model_is_mirts(model, deviance, slopes):
    wants = survey("verbal_aggression").filter(like="Want")
    factors = {way: list(wants.filter(like=way)) for way in ("Curse", "Shout")}
    fit = dif.fit(wants, wants.columns, model=model, factors=factors, **PLAIN)
    assert (fit.deviance, fit.n_parameters) == (pytest.approx(deviance, abs=0.001), 44)
    assert fit.factors.estimate.tolist() == pytest.approx(slopes, abs=0.002)


def test_deviance_and_scores_with_dif_and_skipped_answers_match_brute_force():
    data = drawn(missing=0.1)
    fit = dif.fit(data, ITEMS, dif={"q2": "second"}, factors=SETS, variance_by=None, **PLAIN)
    deviance, scores = 0, dif.posterior_means(fit).estimate
    for second, rows in data.groupby("second"):
        likelihood, means = brute_force(fit, rows[ITEMS].to_numpy(), second)
        deviance -= 2 * np.log(likelihood).sum()
        assert scores[rows.index].tolist() == pytest.approx(means, abs=1e-3)
    assert fit.deviance == pytest.approx(deviance, abs=0.005)


def test_a_saved_calibration_and_its_table_keep_the_factors(tmp_path):
    data = drawn()
    fit = dif.fit(data, ITEMS, factors=SETS, **PLAIN)
    raschdif.save_calibration(fit, tmp_path / "scale.json")
    saved = raschdif.load_calibration(tmp_path / "scale.json")
    assert saved.score(data).estimate.tolist() == pytest.approx(dif.posterior_means(fit).estimate.tolist())
    patterns = np.array(list(product([0, 1], repeat=7)))
    likelihood, means = brute_force(fit, patterns, 0)
    by_sum = np.bincount(patterns.sum(axis=1), likelihood * means) / np.bincount(patterns.sum(axis=1), likelihood)
    assert saved.score_table().estimate.tolist() == pytest.approx(by_sum, abs=1e-3)


def test_the_default_recovers_the_factors_and_simulates_them():
    fit = dif.fit(drawn(n=20_000), ITEMS, trait="second", factors=SETS)
    assert (abs(fit.factors.estimate - 1.2) < 3 * fit.factors.se).all() and fit.factors.se.max() < 0.1
    again = dif.fit(dif.simulate(fit), ITEMS, trait="second", factors=SETS)
    assert (abs(again.factors.estimate - fit.factors.estimate) < 3 * fit.factors.se).all()


def test_the_main_traits_share_is_that_of_the_truth():
    data = drawn(n=20_000)
    fit = dif.fit(data, ITEMS, factors=SETS)
    main, own, noise = 1.5**2 * (1 + 0.25**2), 1.2**2, 1.702**2
    of_main = 5 * main / (main + own + noise) + 2 * main / (main + noise)
    assert fit.explained_common_variance == pytest.approx(
        of_main / (of_main + 5 * own / (main + own + noise)), abs=0.02
    )


def test_models_with_the_same_factors_are_tested_and_others_go_by_aic():
    data = drawn(n=2000)
    fits = {
        "DIF": dif.fit(data, ITEMS, dif={"q2": "second"}, factors=SETS),
        "factors": dif.fit(data, ITEMS, trait="second", factors=SETS),
        "one trait": dif.fit(data, ITEMS, trait="second"),
    }
    tests = dif.compare(fits, pairs=[("factors", "DIF"), ("one trait", "factors")]).tests
    assert tests.df[0] == 1 and tests.p_value[0] > 0.01
    assert np.isnan(tests.p_value[1]) and "factors differ, so go by AIC" in tests.note[1]
    assert fits["factors"].aic < fits["one trait"].aic - 10


def test_a_factor_whose_items_nobody_answered_together_is_refused():
    data = drawn()
    data = data.assign(q1=data.q1.mask(data.index < 300), q5=data.q5.mask(data.index >= 300))
    with pytest.raises(DataError, match="Nobody answered 'q1', 'q5' together"):
        dif.fit(data, ITEMS, factors=SETS)


def test_slopes_at_either_boundary_are_reported():
    data = drawn(strength=0, n=3000)
    data["q5"] = data.q5.where((data.q1 == 0) | (data.index % 5 > 0), 0)  # the pair now pulls apart
    fit = dif.fit(data, ITEMS, factors={"pair": SETS["pair"]})
    assert fit.factors.estimate.tolist() == [0, 0] and fit.factors.at_boundary.all() and fit.factors.se.isna().all()
    assert "boundary of zero" in " ".join(fit.notes)

    data = drawn(strength=12, n=3000)
    fit = dif.fit(data, ITEMS, factors=SETS, **PLAIN)
    assert fit.converged and fit.factors.at_boundary.any() and "Held at a boundary" in " ".join(fit.notes)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"factors": {"a": ["q0", "q1"], "b": ["q1", "q2"]}}, "only one factor, but two or more name 'q1'"),
        ({"factors": {"a": "q0"}}, "two or more items share, but 'a' has 1"),
        ({"factors": {"a": ["q0", "q0"]}}, "but 'a' has 1"),
        ({"factors": {"a": ["q0", "q11"]}}, "Did you mean 'q1'"),
        ({"factors": {"a": ITEMS}}, "is the main trait itself"),
        ({"factors": [["q0", "q1"]]}, "gives each further trait its items"),
        ({"factors": SETS, "method": "laplace"}, "no `factors`"),
    ],
)
def test_wrong_factors_are_refused(options, message):
    with pytest.raises(DataError, match=message):
        dif.fit(drawn(n=100), ITEMS, **options)
