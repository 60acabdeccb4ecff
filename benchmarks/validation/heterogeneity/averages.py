"""Average effects by regression, and the words of the first page that need no trees: bias, coverage, false findings."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.special import expit

from benchmarks.harness import markdown
from rasch.common.replications import replicate
from raschdif import heterogeneity
from raschdif.heterogeneity.regression.attrition import attrition

RUNS, SCALE_RUNS, ROWS, EFFECT = 600, 200, 1_200, 0.3
ITEMS = [f"q{k}" for k in range(6)]
SCALE = heterogeneity.ScaleOutcome("scale", ITEMS)


class Experiment(NamedTuple):
    """`y` is the outcome without the treatment, which adds `EFFECT` for everyone."""

    data: pd.DataFrame
    options: dict[str, Any]


def _persons(rng: np.random.Generator, n: int = ROWS) -> pd.DataFrame:
    data = pd.DataFrame({"female": rng.integers(2, size=n), "score": rng.normal(size=n)})
    data["state"] = rng.integers(50, size=n)
    return data.assign(y=0.3 * data["female"] + 0.3 * data["score"] + rng.normal(size=n))


def coin(rng: np.random.Generator, chance: float = 0.5, n: int = ROWS) -> Experiment:
    return Experiment(_persons(rng, n).assign(d=rng.permutation(n) < chance * n), {})


def blocks(rng: np.random.Generator, chance: float = 0.8, **options: Any) -> Experiment:
    data = _persons(rng)
    state = data["state"]
    data["y"] += state % 2 + 0.5 * rng.normal(size=50)[state]
    return Experiment(data.assign(d=rng.random(ROWS) < np.where(state % 2, chance, 1 - chance)), options)


def step(rng: np.random.Generator) -> Experiment:
    data = _persons(rng)
    is_high = data["score"] > rng.normal(0, 0.5)
    return Experiment(data.assign(y=data["y"] + is_high, d=rng.random(ROWS) < 0.25 + 0.5 * is_high), {})


def curve(rng: np.random.Generator) -> Experiment:
    data = _persons(rng)
    data["y"] += data["score"] + 0.3 * data["score"] ** 2
    return Experiment(data.assign(d=rng.random(ROWS) < expit(0.8 * data["score"])), {})


def villages(rng: np.random.Generator, n_villages: int = 60, spread: float = 0.4, block: int = 0) -> Experiment:
    """`score` describes the village. `spread` is the standard deviation of the log of its size."""
    village = np.repeat(np.arange(n_villages), 2 + np.rint(15 * rng.lognormal(0, spread, n_villages)).astype(int))
    data, (score, shared) = _persons(rng, len(village)), rng.normal(size=(2, n_villages))[:, village]
    size = block or n_villages
    arm = np.concatenate([rng.permutation(size) % 2 for _ in range(n_villages // size)])
    y = 0.3 * (data["female"] + score) + 0.5 * shared + rng.normal(size=len(village))
    data = data.assign(village=village, block=village // size, score=score, d=arm[village], y=y)
    data["y"] += 0.5 * rng.normal(size=n_villages)[data["block"]]
    return Experiment(data, {"cluster": "village", "blocks": ["block"] * bool(block)})


def drawn(rng: np.random.Generator) -> Experiment:
    """The size, the arms' shares, the noise and how all three covariates bear on the chance and the outcome."""
    n = int(np.exp(rng.uniform(np.log(400), np.log(4_000))))
    data = _persons(rng, n)
    terms = np.array(
        [
            data["female"] - 0.5,
            np.sin(rng.uniform(0.5, 3) * data["score"] + rng.uniform(0, 6)),
            data["score"] > rng.normal(),
            rng.normal(0, 0.5, 50)[data["state"]],
            (data["female"] - 0.5) * np.tanh(data["score"]) * (rng.random() < 0.25),
        ]
    )
    chance = expit(rng.uniform(-1, 0.5) + (rng.normal(0, 1, 5) * (rng.random(5) < 0.5)) @ terms)
    noise = rng.standard_t(rng.choice([4, 100]), n) * np.exp(rng.uniform(0, 0.4) * data["score"])
    return Experiment(data.assign(d=rng.random(n) < chance, y=np.abs(rng.normal(0, 0.6, 5)) @ terms + noise), {})


DESIGNS: dict[str, Callable[[np.random.Generator], Experiment]] = {
    "A coin flip": coin,
    "18 of 600 treated": partial(coin, chance=0.03, n=600),
    "50 blocks, chances .2 and .8: `blocks=`": partial(blocks, blocks="state"),
    "The same, not stated": blocks,
    "Chances .4 and .6, not stated": partial(blocks, chance=0.6),
    "The chance steps from .25 to .75 with a number": step,
    "The chance rises smoothly with a number": curve,
    "60 villages: `cluster=`": villages,
    "24 very unequal villages in 6 blocks": partial(villages, n_villages=24, spread=1.0, block=4),
    "Drawn at random, and not tuned to": drawn,
}
COLUMNS = {"outcome": "y", "treatment": "d", "covariates": ["female", "score", "state"], "categorical": "state"}


def _accuracy(found: "pd.Series[float]", truth: float) -> dict[str, float]:
    return {"error": found["estimate"] - truth, "covers": found["lower"] <= truth <= found["upper"]}


def of_design(simulate: Callable[[np.random.Generator], Experiment], rng: np.random.Generator) -> dict[str, float]:
    data, options = simulate(rng)
    data["y"] += EFFECT * data["d"]
    found = heterogeneity.averages(data, **COLUMNS, **options)
    row = found.table.iloc[0]
    checks = {"plain": row["unadjusted"] - EFFECT, "none": np.isnan(row["se"]), "kept": row["n"] / len(data)}
    return _accuracy(row, EFFECT) | checks | {"imbalance": (found.balance["p_holm"] < 0.05).any()}


def with_answers(data: pd.DataFrame, trait: Any, rng: np.random.Generator, shifts: Any = 0) -> pd.DataFrame:
    """Graded answers, which are not the model's. `shifts` are in logits, by person and item."""
    leans = np.outer(trait, rng.uniform(1.2, 2.2, 6)) + rng.normal(0, 0.5, 6) + rng.logistic(size=(len(data), 6))
    return data.assign(**dict(zip(ITEMS, np.digitize(leans + shifts, [-1.5, 0, 1.5]).T, strict=True)))


def of_scale(
    simulate: Callable[[np.random.Generator], Experiment],
    rng: np.random.Generator,
    disturbance: float = 0.0,
    scatter: float = 0.0,
    shift: float = 0.0,
    gap: float = 0.0,
) -> dict[str, float]:
    data, options = simulate(rng)
    data["y"] += (data["female"] - 0.5) * (1 + gap * data["d"])
    unit = data["y"].std()
    shifts = np.outer(data["d"], disturbance * np.eye(6)[0] + rng.normal(0, scatter, 6))
    data = with_answers(data, (data["y"] - data["y"].mean()) / unit + EFFECT * data["d"] + shift, rng, shifts)
    options = COLUMNS | options | {"outcome": SCALE}
    found = heterogeneity.subgroups(data, **options, by="female")
    contrast = _accuracy(found.contrasts.iloc[0], gap / unit)
    named = found.trial.screen.matters
    words = {
        "named": "q0" in named and bool(disturbance),
        "wrongly": bool(set(named) - ({"q0"} if disturbance else set())),
    }
    return _accuracy(found.average, EFFECT) | {f"gap_{name}": value for name, value in contrast.items()} | words


SCALES: dict[str, Callable[[np.random.Generator], dict[str, float]]] = {
    "A coin flip": partial(of_scale, coin),
    "One item disturbed by 1 logit": partial(of_scale, coin, disturbance=1.0),
    "Every item disturbed, with an SD of 0.15 logits": partial(of_scale, coin, scatter=0.15),
    "Near the ceiling": partial(of_scale, coin, shift=1.0),
    "The effect differs by 0.4": partial(of_scale, coin, gap=0.5),
    "Blocks, chances .2 and .8, not stated": partial(of_scale, blocks),
    "60 villages": partial(of_scale, villages),
}


def of_losses(share: float, kind: str, gap: float, rng: np.random.Generator, chance: float = 0.5) -> dict[str, float]:
    """A tenth of all are lost by chance. The treatment then takes the lowest outcomes, which does the most harm."""
    data = coin(rng, chance).data
    groups = {"": False, "treated": data["d"], "crossing": data["d"] == data["female"]}
    lost = (rng.random(ROWS) < 0.1) | (groups[kind] & (data.groupby("female")["y"].rank(pct=True) < share))
    data["y"] = (data["y"] + data["d"] * (EFFECT + gap * (data["female"] - 0.5))).mask(lost)
    named = heterogeneity.subgroups(data, **COLUMNS, by="female")
    lost = attrition(named.trial)
    holds = lost.bounds.loc["lowest", "lower"] <= EFFECT <= lost.bounds.loc["highest", "upper"]
    return {"unequal": lost.unequal, "holds": holds, "passes": named.test.p_value <= 0.05, "confirmed": named.confirmed}


LOSSES = {
    "By chance alone": partial(of_losses, 0, "", 0),
    "The same, with a tenth treated": partial(of_losses, 0, "", 0, chance=0.1),
    "The same, and the effect differs by 0.4": partial(of_losses, 0, "", 0.4),
    "And 10% of the treated": partial(of_losses, 0.1, "treated", 0),
    **{
        f"And {share:.0%} of treated women and untreated men": partial(of_losses, share, "crossing", 0)
        for share in (0.03, 0.06, 0.2)
    },
}


def _table(scenarios: dict[str, Any], n_runs: int, columns: dict[str, str]) -> str:
    rows = []
    for seed, (title, replication) in enumerate(scenarios.items()):
        runs = pd.DataFrame(replicate(replication, n_runs, seed=seed, workers=1)).astype(float)
        means = {
            name: f"{runs[name].mean():+.3f} ({runs[name].sem():.3f})"
            for name in ("error", "gap_error", "plain")
            if name in runs
        }
        rows.append([title, *(means.get(name, f"{runs[name].mean():.1%}") for name in columns)])
        print(*rows[-1], sep="  ", flush=True)
    return markdown(["Scenario", *columns.values()], rows)


def section() -> str:
    accuracy = {"error": "Bias", "covers": "Covers"}
    checks = {"plain": "Without covariates", "none": "No SE", "kept": "Rows used", "imbalance": "“The arms differ”"}
    designs = _table({title: partial(of_design, one) for title, one in DESIGNS.items()}, RUNS, accuracy | checks)
    gaps = {"gap_error": "Gap: bias", "gap_covers": "Gap: covers", "named": "Item named", "wrongly": "Another named"}
    scales = _table(SCALES, SCALE_RUNS, accuracy | gaps)
    words = {"unequal": "Losses differ", "holds": "Bounds cover", "passes": "Test passes", "confirmed": "Confirmed"}
    losses = _table(LOSSES, SCALE_RUNS, words)
    return f"""## Average effects

`averages` on {RUNS:,} experiments a row, of about {ROWS:,} persons unless stated. The effect is {EFFECT}, the noise
has a standard deviation of 1, and the covariates are two-valued, continuous, and of 50 levels. A bias has its Monte
Carlo error in parentheses, and intervals are 95%. "The arms differ" is the balance test, which is wrong where the
chance is equal or stated.

{designs}

## A scale as the outcome

{SCALE_RUNS} experiments a row, with six items of four graded answers. The effect is {EFFECT} standard deviations.
The gap is between the effects in two groups that differ by about one standard deviation. An item is named if the first
page says that the treatment moves it.

{scales}

## Lost outcomes

{SCALE_RUNS} experiments a row. A tenth of all outcomes are lost by chance, and those beyond that are the lowest, which
does the most harm. Sex is a preregistered moderator, and a real one only where the row says so.

{losses}
"""
