"""Integrals that are interpolated along a covariate or a cluster's effect, against those taken cell by cell."""

import numpy as np
import pandas as pd
import pytest

import dif
from dif.engine import interpolation

ITEMS = ["q1", "q2", "q3"]


def survey(*, by_x=0.4, cluster_sd=0.0, top=1, missing=0.0, persons=4000):
    rng = np.random.default_rng(0)
    data = pd.DataFrame({"x": rng.exponential(size=persons), "school": rng.integers(200, size=persons)})
    data["group"], data["w"] = rng.integers(2, size=persons), rng.uniform(0.5, 2, persons)
    trait = by_x * (data.x - 1) + rng.normal(0.3 * data.group, 1.2) + rng.normal(0, cluster_sd, 200)[data.school]
    for item, slope in zip(ITEMS, (0.7, 1.0, 1.6), strict=True):
        latent = slope * trait + rng.logistic(size=persons)
        data[item] = np.digitize(latent, np.arange(top) - 0.5) * 1.0
    return data.assign(q1=data.q1.mask(rng.random(persons) < missing))


@pytest.mark.parametrize(
    ("world", "options"),
    [
        ({}, {"trait": "group * x", "weights": "w"}),
        ({"by_x": 1.2, "missing": 0.2}, {"trait": "x"}),
        ({}, {"dif": {"q2": "x"}, "slope_dif": {"q2": "x"}}),
        ({"top": 2}, {"trait": "x", "model": "graded"}),
        ({"cluster_sd": 0.0}, {"trait": "group", "cluster": "school"}),
        ({"cluster_sd": 1.2, "missing": 0.2}, {"dif": {"q2": "group"}, "cluster": "school"}),
    ],
)
def test_interpolation_changes_no_result(monkeypatch, world, options):
    data = survey(**world)
    quick = dif.fit(data, ITEMS, **options)
    likelihood = quick._solution.estimate.likelihood
    assert all(kinds._at_points for kinds in likelihood._along_shift or likelihood._along_covariate)
    monkeypatch.setattr(interpolation, "_can_interpolate", lambda block: False)
    plain = dif.fit(data, ITEMS, **options)
    assert quick.converged and quick.deviance == pytest.approx(plain.deviance, abs=0.001)
    assert (abs(quick.coefficients.estimate - plain.coefficients.estimate) < 0.01 * plain.coefficients.se).all()
    np.testing.assert_allclose(quick.coefficients.se, plain.coefficients.se, rtol=0.005)


def test_two_numeric_covariates_are_not_taken_for_one():
    fit = dif.fit(survey(persons=500), ITEMS, trait="x + w")
    assert not any(fit._solution.estimate.likelihood._along_covariate)
