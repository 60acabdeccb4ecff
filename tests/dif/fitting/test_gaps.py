"""A fit's gaps where many persons are at the floor or the ceiling."""

import flexible
import numpy as np
import pandas as pd
import pytest
from surveys import survey

import dif

TRAIT, LEAST = "RACE + DEGREE + COHORT", {"DEGREE": "LT-HS"}


@pytest.fixture(scope="module", params=[1976, 1977])
def tolerance(request):
    data = survey("tolerance").query("YEAR == @request.param and RACE in ['WHITE', 'BLACK']").dropna()
    return data, dif.fit(data, data.columns[:5], trait=TRAIT, reference=LEAST)


def test_a_plain_effect_is_not_lost_in_the_tails(tolerance):
    data, fit = tolerance
    normal = dif.fit(data, fit.items, trait=TRAIT, reference=LEAST, shape="normal")
    ours, theirs = (each.coefficients.query("kind == 'trait'") for each in (fit, normal))
    assert fit.ends == ("floor", "ceiling") and ours.p_value["trait:DEGREE[HIGH-SCH]"] < 0.01
    assert ((ours.estimate - theirs.estimate).abs() < theirs.se / 2).all()
    assert ours.se.tolist() == pytest.approx(theirs.se.tolist(), rel=0.1)
    assert dif.wald(fit, ours.index[0]).statistic == pytest.approx(ours.z.iloc[0] ** 2)


def test_dropping_a_few_rows_moves_no_effect_far(tolerance):
    data, fit = tolerance
    effects = fit.coefficients.query("kind == 'trait'")
    for seed in range(3):
        other = dif.fit(data.sample(frac=0.98, random_state=seed), fit.items, trait=TRAIT, reference=LEAST)
        assert ((other.coefficients.estimate[effects.index] - effects.estimate).abs() < effects.se / 2).all()


def test_plausible_values_have_the_gap_that_the_fit_reports():
    rng, second = np.random.default_rng(0), np.arange(3000) % 2
    logit = 2 * rng.normal(0.5 * second)[:, None] + np.linspace(-1, 1, 5)
    answers = (rng.logistic(size=logit.shape) < logit) * (rng.random(3000) > 0.35 - 0.2 * second)[:, None]
    data = pd.DataFrame(answers * 1).add_prefix("q").assign(g=second)
    fit = dif.fit(data, data.columns[:5], trait="g")
    gap, drawn = (
        fit.coefficients.loc["trait:g"],
        dif.plausible_values(fit, draws=40).groupby(second).mean().diff().iloc[1],
    )
    assert "floor" in fit.ends and drawn.mean() == pytest.approx(gap.estimate, abs=gap.se / 2)
    assert drawn.std() < 1.2 * gap.se
    assert np.linalg.eigvalsh(fit.covariance()).min() > 0


@pytest.fixture(scope="module")
def on_a_floor():
    data = flexible.scale(3000, 6, floor=0.2, skewed=True)
    return dif.fit(data, data.columns[:6], dif={"q2": "group"})


@pytest.mark.parametrize("gap", [0.0, 0.6])
def test_a_stated_gap_is_what_a_refit_reports(on_a_floor, gap):
    stated = {"trait:group[b]": gap, "q2:group[b]": 0.5}
    drawn = dif.simulate(on_a_floor, persons=100_000, coefficients=stated)
    found = dif.fit(drawn, on_a_floor.items, dif={"q2": "group"}).coefficients.loc[list(stated)]
    assert ((found.estimate - pd.Series(stated)).abs() < 3 * found.se).all()


def test_only_a_stated_gap_makes_the_drawn_trait_normal(on_a_floor):
    drawn = dif.simulate(on_a_floor, coefficients={"q2:group[b]": 0.5})
    assert "floor" in dif.fit(drawn, on_a_floor.items, trait="group").ends
    plan = dif.power(on_a_floor, effects={"trait:group[b]": 0.6}, replications=20, workers=1)
    assert "trait is normal" in plan.notes[-1]
    error = on_a_floor.coefficients.se["trait:group[b]"] * np.sqrt(3000 / plan.persons)
    assert 0.6 / error == pytest.approx(2.8, rel=0.2)  # the z that has 80% power at the 5% level


def test_a_floor_alone_does_not_make_variances_unequal(on_a_floor):
    test = dif.equal_variances_test(on_a_floor)
    assert test.p_value > 0.05 and "not of those shown" in test.note
