"""False DIF, power and coverage on scales with unequal slopes and a trait that is not normal."""

from collections.abc import Callable, Iterable
from functools import partial
from typing import NamedTuple

import numpy as np
import pandas as pd

from benchmarks import workloads
from benchmarks.harness import markdown
from dif.design.settings import Settings
from dif.fitting.solution import solve
from dif.fitting.summary import summarise
from dif.inference.likelihood_ratio import between
from dif.problem import pose
from rasch import DataError

RUNS = 500
MODELS = {
    "Equal slopes": {"slopes": "equal", "shape": "normal"},
    "Free slopes": {"slopes": "free", "shape": "normal"},
    "Default": {},
}


class Scenario(NamedTuple):
    name: str
    survey: Callable[..., pd.DataFrame]
    options: dict = {}  # noqa: RUF012
    term: str = "group"
    has_true_gap: bool = True
    """False where the answers follow another kind of model, so that the gap in logits has no true value."""


def of_world(world: str, persons: int = 5_000, items: int = 8, **more: float) -> Scenario:
    options = {"model": "partial_credit"} if world == "graded" else {}
    survey = partial(workloads.scale, world, persons, items, **more)
    return Scenario(
        f"`{world}`, {persons:,} x {items}", survey, options, "group", world not in ("guessing", "floor", "graded")
    )


WEIGHTED = partial(workloads.weighted_clusters, 100, 20, 5)
WITHOUT_DIF = [
    *map(of_world, [*workloads.WORLDS, "heavy_tails", "two_humps"]),
    of_world("slopes", 400, 4),
    of_world("slopes", 1_000, 3),
    Scenario("Spread along age, 2,000 x 6", partial(workloads.spread_along_age, 2_000, 6), term="age"),
    Scenario("A group of 45, 2,000 x 8", partial(workloads.small_group, 2_000, 8)),
    Scenario("Informative weights, 100 PSUs, 2,000 x 5", WEIGHTED, {"weights": "weight", "psu": "cluster"}),
    Scenario("The same, with PSUs as `cluster`", WEIGHTED, {"weights": "weight", "cluster": "cluster"}),
]
WITH_DIF = of_world("rasch", 2_000, 8, shift=0.5)


def one_run(scenario: Scenario, seed: int, models: Iterable[dict] = MODELS.values()) -> list[float]:
    """Each model's p-value; then for the last, its DIF's coverage, its gap and margin, and p for equal slopes."""
    data = scenario.survey(seed=seed)
    items, p_values, large = [name for name in data if name.startswith("q")], [], None
    for model in models:
        options = {"trait": scenario.term, **scenario.options, **model}
        try:
            small = solve(pose(data, Settings.of(items, **options)))
            large = solve(pose(data, Settings.of(items, dif=scenario.term, anchors="q1", **options)), near=small)
            p_values.append(between("", small, large).p_value)
        except DataError:
            p_values.append(np.nan)
    if large is None or np.isnan(p_values[-1]):
        return [*p_values, np.nan, np.nan, np.nan, np.nan]
    fit = summarise(large, bounds=False)
    table = fit.coefficients[fit.coefficients.status == "estimated"]
    effects, gap = table[table.kind == "dif"], table[table.kind == "trait"].iloc[0]
    covered, truth = ((effects.lower <= 0) & (effects.upper >= 0)).mean(), data.attrs["gap"]
    return [*p_values, covered, gap.estimate / truth, (gap.upper - gap.estimate) / truth, fit.equal_slopes.p_value]


def results(scenario: Scenario) -> np.ndarray:
    return np.array([one_run(scenario, seed) for seed in range(RUNS)])


def rejections(p_values: np.ndarray) -> str:
    fitted = p_values[~np.isnan(p_values)]
    share = f"{np.mean(fitted < 0.05):.1%}"
    return share if len(fitted) == len(p_values) else f"{share} ({len(p_values) - len(fitted)} without a test)"


def row(scenario: Scenario, found: np.ndarray) -> list[str]:
    ratios, margins = found[~np.isnan(found[:, 4]), 4:6].T
    gap = [f"{ratios.mean():.2f}", f"{np.mean(np.abs(ratios - ratios.mean()) <= margins):.1%}"]
    rates = [*map(rejections, found[:, :3].T), f"{np.nanmean(found[:, 3]):.1%}"]
    return [scenario.name, *rates, *(gap if scenario.has_true_gap else ["", ""])]


def section(run: Callable[[Scenario], np.ndarray] = results) -> str:
    found = {scenario.name: run(scenario) for scenario in WITHOUT_DIF}
    rows = [row(scenario, found[scenario.name]) for scenario in WITHOUT_DIF]
    equal, free, default = np.mean(run(WITH_DIF)[:, :3] < 0.05, axis=0)
    on_rasch, on_slopes = (rejections(found[of_world(world).name][:, 6]) for world in ("rasch", "slopes"))
    return f"""## False DIF on scales like real ones

The scales come from `benchmarks/workloads.py`, and have no DIF. The groups are one standard deviation apart, and slopes
vary by about 30%, except in the two `rasch` worlds. Each row is {RUNS} surveys, so a rate near 5% has a Monte Carlo
error of 1 point. The first three columns say how often the likelihood-ratio test finds DIF on the items other than the
first, at the 5% level. Equal and free slopes have a normal trait, as in lme4 and mirt. The rest are about the
default. Its gap is [that of a normal trait](../../../docs/methods/dif.md#the-gap), so where the trait is not normal
it differs from
the difference in means: the table gives their mean ratio, and how often the 95% interval covers that multiple of the
difference. The gap has no true value in logits where the answers follow another kind of model.

{markdown(["Survey", *MODELS, "DIF intervals cover", "Gap over difference in means", "Its interval covers"], rows)}

On a true Rasch scale of 2,000 persons and 8 items, one of which has DIF of 0.5 logits, the test finds it in {equal:.1%}
of surveys with equal slopes, {free:.1%} with free slopes and {default:.1%} by default. The default's test of equal
slopes rejects in {on_rasch} of the `rasch` surveys, and in {on_slopes} of the `slopes` ones.
"""
