"""A fit's gaps where many persons are at the floor or the ceiling."""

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
