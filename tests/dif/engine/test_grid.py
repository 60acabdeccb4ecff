"""The likelihood with slopes and a shape, against brute force and finite differences."""

from dataclasses import replace
from functools import partial

import flexible
import mixed
import numpy as np
import pandas as pd
import pytest

import dif
from dif import problem as problem_module
from dif.design.settings import Settings
from dif.engine import cells, grid, persons
from dif.fitting.reported import Reported
from dif.problem import pose

ORDINAL = {"model": "partial_credit"}
GRADED = {"model": "graded"}
FACTORS = {"factors": {"A": ["q1", "q4"], "B": ["q2", "q3", "q6"]}}
DESIGNS = {
    "every table shared": ({"floor": 0.2}, {}),
    "skipped answers": ({"floor": 0.35, "missing": 0.1}, {"weights": "w"}),
    "a number in the trait": ({"top": 2}, {"trait": "group + w", **ORDINAL}),
    "DIF by a number": ({"missing": 0.1}, {"dif": {"q2": "group + w"}, "slope_dif": {"q3": "w"}}),
    "clusters": ({"floor": 0.2}, {"trait": "group", "cluster": "school"}),
    "a normal trait": ({"missing": 0.1}, {"trait": "group", "slopes": "free", "shape": "normal"}),
    "equal slopes": ({}, {"trait": "group", "slopes": "equal"}),
    "graded": ({"top": 3, "missing": 0.1}, {"dif": {"q2": "group"}, "dif_steps": "separate", **GRADED}),
    "graded on a floor": ({"top": 2, "floor": 0.2}, {"trait": "group + w", **GRADED}),
    "graded by a number": ({"top": 2}, {"dif": {"q2": "w"}, "slope_dif": {"q3": "w"}, **GRADED}),
    "graded in clusters": ({"top": 2}, {"cluster": "school", "slopes": "equal", **GRADED}),
    "guessing": ({"missing": 0.1}, {"trait": "group", "guessing": {"q1": 0.25, "q2": 0.1}}),
    "estimated guessing": ({"missing": 0.1}, {"cluster": "school", "guessing": "auto"}),
    "guessing by a number": ({}, {"dif": {"q2": "w"}, "slopes": "equal", "guessing": "auto"}),
    "factors": ({"top": 2, "missing": 0.1}, {"trait": "w", **FACTORS, **ORDINAL}),
    "graded factors by a number": ({"top": 2, "missing": 0.1}, {"slope_dif": {"q2": "w"}, **FACTORS, **GRADED}),
    "guessed factors": ({"missing": 0.1}, {"cluster": "school", "slopes": "equal", "guessing": "auto", **FACTORS}),
}


@pytest.mark.parametrize("by_polynomials", [False, True])
@pytest.mark.parametrize("design", DESIGNS)
def test_derivatives_match_finite_differences(design, by_polynomials, monkeypatch):
    monkeypatch.setattr(persons, "_FEW_VALUES", 0 if by_polynomials else np.inf)
    world, options = DESIGNS[design]
    data, rng = flexible.scale(120, 6, **world), np.random.default_rng(0)
    problem = pose(data, Settings.of(mixed.items_of(data), **options))
    model, slopes = problem.model, problem.design.parameters_of("slope")
    assert ("trait[floor]" in problem.design.names) == ("floor" in world)
    at, direction = rng.normal(0, 0.3, model.n_parameters), rng.normal(size=model.n_parameters)
    at[slopes] += 1
    if problem.design.family.needs_order:
        at[problem.design.parameters_of("item")] -= 2 * np.resize(np.arange(world["top"]) - 1, 6 * world["top"])
    at = model.settled(at)
    direction[slopes] -= at[slopes] * (direction[slopes] @ at[slopes]) / max(len(slopes), 1)
    likelihood = grid.GridQuadrature(model, 141, 11)
    point, ahead, behind = (likelihood(model.settled(at + step * direction)) for step in (0, 1e-5, -1e-5))
    assert (ahead.loglik - behind.loglik) / 2e-5 == pytest.approx(point.gradient @ direction, rel=1e-5)
    gap = (behind.gradient - ahead.gradient) / 2e-5 - point.information.times(direction)
    gap[slopes] -= at[slopes] * (gap[slopes] @ at[slopes]) / max(len(slopes), 1)
    assert np.abs(gap).max() < (1e-3 if by_polynomials else 1e-4) * np.abs(point.information.times(direction)).max()


@pytest.mark.parametrize(
    ("world", "options"),
    [
        ({"skewed": True}, {}),
        ({"floor": 0.2, "missing": 0.05}, {"slope_dif": {"q3": "group"}}),
        ({"top": 3}, ORDINAL),
        ({}, {"cluster": "school"}),
        ({"top": 3, "missing": 0.1}, {"slope_dif": {"q3": "group"}, **GRADED}),
        ({"top": 2, "missing": 0.1}, {"dif_steps": "separate", **GRADED}),
        ({"top": 2}, {"cluster": "school", **GRADED}),
        ({"missing": 0.1}, {"slope_dif": {"q3": "group"}, "guessing": 0.1}),
        ({"missing": 0.1}, {"guessing": "auto"}),
    ],
)
def test_the_fit_is_the_maximum_of_the_penalised_likelihood(world, options):
    data = flexible.scale(300, 5, **world)
    fit = dif.fit(data, mixed.items_of(data), dif={"q2": "group"}, **options)
    best, omega = flexible.all_values(fit), np.sqrt(fit.variances["school"]) if fit.cluster else None
    family = {name: options[name] for name in ("model", "guessing") if name in options}
    deviance = partial(flexible.deviance, data, cluster_sd=omega, **family)
    assert fit.deviance == pytest.approx(deviance(best), abs=0.002)
    step = 0.002 * np.random.default_rng(0).normal(size=len(best))
    ahead, behind = (deviance(best + sign * step) for sign in (1, -1))
    assert abs(ahead - behind) < 2e-4 and ahead + behind > 2 * deviance(best)


@pytest.mark.parametrize(("top", "family"), [(1, {}), (3, GRADED), (1, {"guessing": "auto"})])
def test_standard_errors_are_those_of_the_curvature(top, family):
    data = flexible.scale(400, 4, skewed=True, top=top)
    fit = dif.fit(data, mixed.items_of(data), dif={"q2": "group"}, **family)
    best = flexible.all_values(fit)
    if family:  # the likelihood's own covariance, without the second step that restates the trait
        fit = replace(fit, _reported=Reported(fit._solution, fit._solution))
    covariance = fit.covariance(best.index)
    for name in ("q2:group[b]", "trait:group[b]", "q3[slope]"):
        # Along its own column of the covariance, a parameter's deviance rises by 1 at one standard error.
        step = 0.02 * covariance[name] / np.sqrt(covariance.loc[name, name])
        ahead, here, behind = (flexible.deviance(data, best + sign * step, **family) for sign in (1, 0, -1))
        assert (ahead + behind - 2 * here) / 2 / 0.02**2 == pytest.approx(1, rel=0.02)
    assert fit.slopes.se["q3"] == pytest.approx(np.sqrt(covariance.loc["q3[slope]", "q3[slope]"]))


@pytest.mark.parametrize("options", [{}, {"weights": "w"}, {"cluster": "class"}, {"cluster": "class", "weights": "w"}])
@pytest.mark.parametrize("model", [{}, {"method": "laplace"}])
def test_the_arrow_changes_nothing_under_any_design(monkeypatch, options, model):
    data = mixed.simulated(600, (1,) * 5, missing=0.02, clusters=12, cluster_sd=0.5)
    data["class"] = data.group + data.school.astype(str)
    arguments = {"data": data, "items": mixed.items_of(data), "trait": "group", "anchors": ["q1"], **options, **model}

    def fitted():
        fits = {"DIF": dif.fit(**arguments, dif="group"), "none": dif.fit(**arguments)}
        return fits["DIF"], dif.compare(fits).tests.p_value[0]

    whole, p_value = fitted()
    monkeypatch.setattr(cells, "_WORTH_A_BLOCK", 1)
    monkeypatch.setattr(problem_module, "_ALWAYS_DENSE", 0)
    pieces, by_pieces = fitted()
    assert pieces._solution.problem.model.partition.blocks
    assert (pieces.deviance, by_pieces) == pytest.approx((whole.deviance, p_value), abs=2e-3)
    pd.testing.assert_frame_equal(pieces.coefficients, whole.coefficients, atol=3e-3)
    units = np.outer(whole.coefficients.se, whole.coefficients.se)
    pd.testing.assert_frame_equal(pieces.covariance() / units, whole.covariance() / units, atol=0.002)
    if whole.cluster:
        pd.testing.assert_frame_equal(pieces.cluster_effects, whole.cluster_effects, atol=2e-3)


def test_blocks_that_share_their_tables_keep_their_own_cells(monkeypatch):
    data = flexible.scale(3000, 8, missing=0.1)
    whole = dif.fit(data, mixed.items_of(data), weights="w")
    monkeypatch.setattr(cells, "_SHARED_BLOCK_SIZE", 1)
    pieces = dif.fit(data, mixed.items_of(data), weights="w")
    assert len(pieces._solution.problem.model.blocks) > len(whole._solution.problem.model.blocks)
    pd.testing.assert_frame_equal(pieces.coefficients, whole.coefficients, rtol=1e-3)
