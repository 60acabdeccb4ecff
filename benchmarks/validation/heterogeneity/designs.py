"""Treatment effects in experiments with blocks, unequal arms, clusters and weights: bias, coverage, false findings."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from benchmarks.harness import markdown
from benchmarks.validation.heterogeneity.averages import SCALE, with_answers
from rasch.common.replications import replicate
from raschdif import heterogeneity

RUNS = 120
ROWS = 1_200
SHORT = {"trees": 50, "chains": 1, "burn_in": 100, "draws": 100, "thin": 2}
COVARIATES = ["interest", "female", "region"]


class World(NamedTuple):
    """A simulated experiment, the options that describe its design, and its true average effect."""

    data: pd.DataFrame
    options: dict[str, Any]
    effect: float


def _persons(rng: np.random.Generator) -> tuple[pd.DataFrame, np.ndarray]:
    """Covariates, which bear on the outcome and never on the effect, and the outcome without treatment."""
    data = pd.DataFrame(
        {
            "interest": rng.integers(1, 6, ROWS),
            "female": rng.integers(2, size=ROWS),
            "region": rng.choice(["north", "east", "south"], ROWS, p=[0.5, 0.3, 0.2]),
        }
    )
    mean = 0.1 * (data["interest"] - 2) ** 2 + 0.3 * data["female"] + 0.3 * (data["region"] == "south")
    return data, mean.to_numpy() + rng.normal(size=ROWS)


def blocked(rng: np.random.Generator, **options: Any) -> World:
    """50 blocks, whose chance of treatment is .2 or .8. The outcome is higher where the chance is, and the effect 0."""
    data, y = _persons(rng)
    block = np.arange(ROWS) % 50
    chance = np.where(block % 2, 0.8, 0.2)
    y += (block % 2) + 0.5 * rng.normal(size=50)[block]
    data = data.assign(block=block, chance=chance, treated=(rng.random(ROWS) < chance).astype(int), y=y)
    return World(data, options, 0.0)


def matched_pairs(rng: np.random.Generator) -> World:
    data, y = _persons(rng)
    pair = np.arange(ROWS) // 2
    treated = (np.arange(ROWS) + rng.integers(2, size=ROWS)[pair]) % 2
    y += rng.normal(size=ROWS)[pair] + 0.3 * treated
    return World(data.assign(pair=pair, treated=treated, y=y), {"blocks": "pair"}, 0.3)


def unequal_arms(rng: np.random.Generator, n_treated: int = 180) -> World:
    data, y = _persons(rng)
    treated = (rng.permutation(ROWS) < n_treated).astype(int)
    return World(data.assign(treated=treated, y=y + treated * (0.3 + np.sqrt(3) * rng.normal(size=ROWS))), {}, 0.3)


def near_the_ceiling(rng: np.random.Generator) -> World:
    data, y = _persons(rng)
    data["treated"] = rng.permutation(ROWS) % 2
    y += data["female"] + 0.5 * (data["region"] == "south")
    trait = (y - y.mean()) / y.std() + 0.3 * data["treated"] + 1
    return World(with_answers(data, trait, rng), {"outcome": SCALE}, 0.3)


def villages(rng: np.random.Generator) -> World:
    """60 villages of unequal size are assigned whole. Two continuous covariates describe them."""
    data, y = _persons(rng)
    village = rng.choice(60, ROWS, p=rng.dirichlet(np.full(60, 6.0)))
    wealth, distance, shared = rng.normal(size=(3, 60))[:, village]
    treated = (rng.permutation(60) % 2)[village]
    y += 0.3 * wealth + 0.5 * shared + 0.3 * treated
    data = data.assign(village=village, wealth=wealth, distance=distance, treated=treated, y=y)
    return World(data, {"cluster": "village", "covariates": [*COVARIATES, "wealth", "distance"]}, 0.3)


def weighted(rng: np.random.Generator) -> World:
    """A binary outcome. Half the sample is from a fifth of the population, with its own effect and in no covariate."""
    data, _ = _persons(rng)
    oversampled, treated = rng.random(ROWS) < 0.5, rng.permutation(ROWS) % 2
    chance = 0.1 + 0.05 * data["interest"] + 0.05 * data["female"] + treated * np.where(oversampled, 0.4, 0.05)
    weight = np.where(oversampled, 1, 4) * rng.lognormal(0, 0.3, ROWS)
    data = data.assign(weight=weight, treated=treated, y=(rng.random(ROWS) < chance).astype(int))
    return World(data, {"weights": "weight"}, 0.2 * 0.4 + 0.8 * 0.05)


DESIGNS: dict[str, Callable[[np.random.Generator], World]] = {
    "50 blocks, chances .2 and .8: `blocks=`": partial(blocked, blocks="block"),
    "The same: `propensity=`": partial(blocked, propensity="chance"),
    "The same: the block only as a covariate": partial(blocked, covariates=[*COVARIATES, "block"], categorical="block"),
    "600 matched pairs: `blocks=`": matched_pairs,
    "15% treated, with twice the spread": unequal_arms,
    "14 treated, with twice the spread": partial(unequal_arms, n_treated=14),
    "A scale near its ceiling": near_the_ceiling,
    "60 villages assigned whole: `cluster=`": villages,
    "Oversampling, binary outcome: `weights=`": weighted,
}


def replication(simulate: Callable[[np.random.Generator], World], rng: np.random.Generator) -> dict[str, float]:
    data, options, effect = simulate(rng)
    options = {"outcome": "y", "treatment": "treated", "covariates": COVARIATES} | options
    study = heterogeneity.explore_and_confirm(data, **options, **SHORT, pairs=(), seed=int(rng.integers(2**31)))
    whole, bart, curves = study.average, study.explore.average, study.explore.curves
    inside = (curves["band_lower"] <= effect) & (effect <= curves["band_upper"])
    return {
        "whole_error": whole["estimate"] - effect,
        "whole_covers": whole["lower"] <= effect <= whole["upper"],
        "bart_error": bart["mean"] - effect,
        "bart_covers": bart["lower"] <= effect <= bart["upper"],
        "bands_cover": inside.groupby(curves["covariate"]).all().mean(),
        "confirmed": bool(study.confirmed),
        "quantile_gap": study.quantile_gap["p_value"] < 0.05,
        "preregistered": heterogeneity.subgroups(data, **options, by="region").test.p_value < 0.05,
    }


def section() -> str:
    estimates, findings = [], []
    for seed, (title, simulate) in enumerate(DESIGNS.items()):
        runs = pd.DataFrame(replicate(partial(replication, simulate), RUNS, seed=seed, workers=1))
        share = runs.mean().map("{:.1%}".format)
        bias = {name: f"{runs[name].mean():+.4f} ({runs[name].sem():.4f})" for name in ("whole_error", "bart_error")}
        estimates.append([title, bias["whole_error"], share["whole_covers"], bias["bart_error"], share["bart_covers"]])
        findings.append([title, *share[["bands_cover", "confirmed", "quantile_gap", "preregistered"]]])
        print(*estimates[-1], *findings[-1][1:], sep="  ", flush=True)
    sweeps = SHORT["burn_in"] + SHORT["draws"] * SHORT["thin"]
    tests = ["Design", "Band covers", "A moderator is confirmed", "Top and bottom fifths differ", "`subgroups` rejects"]
    return f"""## Heterogeneous effects: designs

`explore_and_confirm` on {RUNS} simulated experiments of each design, each with {ROWS:,} persons. No covariate moderates
the effect. The first table is about the average effect: its bias, with the Monte Carlo standard error in parentheses,
and how often its 95% interval covers the truth. "BART" is the first half's fit: what `fit` gives on those rows.

{markdown(["Design", "Whole sample: bias", "Covers", "BART: bias", "BART: covers"], estimates)}

The second gives how often BART's 95% band covers a whole curve, and how often each 5% test finds what is not there.

{markdown(tests, findings)}

A rate near 5% or 95% has a Monte Carlo standard error of {100 * np.sqrt(0.05 * 0.95 / RUNS):.1f} points. These runs use
**a smaller model than the default**: {SHORT["trees"]} trees and one chain of {sweeps} sweeps. That bears on the bands.
The other columns come from regressions that are valid whatever the trees do.
"""
