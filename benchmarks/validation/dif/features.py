"""`dif.explain` against glmmTMB's one-step models, and how often its intervals cover."""

import sys
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np
import pandas as pd

import dif
import rasch
from benchmarks.harness import ROOT, markdown, run_r
from rasch.common.replications import replicate

EFFECT = 0.5


@dataclass(frozen=True)
class World:
    """Items are drawn anew in each survey. `format` has an effect, and `length` has none."""

    method: str = "screen"
    runs: int = 300
    items: int = 12
    persons: int = 1000
    sd: float = 0.3
    top: int = 1
    groups: int = 2
    equal_slopes: bool = False
    outliers: bool = False
    psus: int = 0


WORLDS = {
    "Difficulty, `rasch.fit`": World("rasch", 1000, sd=0.6, equal_slopes=True),
    "The same, 30 items, weights and 20 PSUs": World("rasch", 500, 30, sd=0.1, equal_slopes=True, psus=20),
    "Difficulty, `dif.fit`, five-point items": World("difficulty", sd=0.6, top=4),
    "DIF, screen": World(),
    "Screen, no residual": World(sd=0),
    "Screen, 30 items": World(runs=200, items=30, sd=0.1),
    "Screen, all the residual in two items": World(outliers=True),
    "Screen, weights and 20 PSUs": World(sd=0.15, psus=20),
    "Screen, five-point items, a third group without DIF": World(runs=100, top=4, groups=3),
    "DIF along a number": World("along", 100),
    "DIF, `dif.fit` with four wrong anchors": World("fit"),
}


def survey(rng: np.random.Generator, world: World) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The second group is 0.8 logits higher. Unless slopes are equal, the second format's are a third steeper."""
    n, k = world.persons, world.items
    names, steep = [f"q{item + 1}" for item in range(k)], np.arange(k) % 2
    features = pd.DataFrame({"format": np.array(["closed", "open"])[steep], "length": rng.normal(size=k)}, names)
    residuals = rng.normal(0, world.sd, k)
    if world.outliers:
        residuals *= (rng.permutation(k) < 2) * np.sqrt(k / 2)
    effects = EFFECT * steep + residuals
    slopes = np.ones(k) if world.equal_slopes else (0.9 + 0.3 * steep) * rng.lognormal(0, 0.2, k)
    psu, group, number = (
        rng.integers(max(world.psus, 1), size=n),
        rng.integers(world.groups, size=n),
        rng.normal(size=n),
    )
    focal = number / 2 if world.method == "along" else group == 1
    logits = np.outer(rng.normal(0.8 * (focal - focal.mean()), 1.2), slopes)
    if world.method in ("rasch", "difficulty"):
        logits -= effects - EFFECT / 2
    else:
        logits += rng.normal(0, 0.7, k) + np.outer(number if world.method == "along" else focal, effects - EFFECT / 2)
    if world.psus:  # each group's easiness of each item, and of each format, varies between PSUs
        shape = world.psus, world.groups
        logits += (rng.normal(0, 0.2, (*shape, k)) + rng.normal(0, 0.2, (*shape, 1)) * steep)[psu, group]
    scores = np.arange(world.top + 1)
    chances = logits[..., None] * scores + 0.3 * scores * (world.top - scores)
    answers = (chances + rng.gumbel(size=chances.shape)).argmax(axis=2)
    data = pd.DataFrame(answers, columns=names).assign(group=np.array(list("abc"))[group], number=number, psu=psu)
    return data.assign(weight=rng.lognormal(0, 0.4, n)), features


def explained(data: pd.DataFrame, features: pd.DataFrame, world: World) -> dif.Explanation:
    items = list(features.index)
    options = {"weights": "weight", "psu": "psu"} if world.psus else {}
    options |= {"model": "partial_credit"} if world.top > 1 else {}
    method = {
        "rasch": rasch.fit,
        "difficulty": partial(dif.fit, trait="group"),
        "screen": partial(dif.screen, group="group"),
        "along": partial(dif.screen, along="number"),
        "fit": partial(dif.fit, trait="group", dif="group", anchors=items[:4]),
    }[world.method]
    return dif.explain(method(data, items, **options), features)


def one_run(world: World, rng: np.random.Generator) -> list[float]:
    found = explained(*survey(rng, world), world)
    table, variance = found.coefficients, found.variance.iloc[0]
    truth = EFFECT * ((table.feature == "format") & (table.group != "c"))
    covers = (table.lower <= truth) & (truth <= table.upper)
    return [
        table.estimate.iloc[0],
        *covers.groupby(table.feature).mean(),
        variance.lower <= world.sd <= variance.upper,
        "length" in found.clear,
        "format" in found.clear,
    ]


def aggression() -> tuple[pd.DataFrame, pd.DataFrame]:
    data = pd.read_csv(ROOT / "tests" / "data" / "psychotools" / "verbal_aggression.csv")
    items = data.columns[2:]
    features = items.str.extract(r"S(?P<blame>\d)(?P<mode>Want|Do)(?P<behaviour>\w+)").set_axis(items)
    features["blame"] = np.where(features["blame"] <= "2", "other", "self")
    return (data[items] > 0).astype(int).assign(group=data["gender"]), features


def against_peer(name: str, data: pd.DataFrame, features: pd.DataFrame, of: str) -> Iterator[list[str]]:
    items, plain = list(features.index), {"slopes": "equal", "shape": "normal", "variance_by": None}
    result = (
        rasch.fit(data, items) if of == "difficulty" else dif.fit(data, items, dif="group", anchors=items[0], **plain)
    )
    found, columns = dif.explain(result, features), pd.get_dummies(features, drop_first=True, dtype=float)
    answers = data.assign(person=data.index, focal=(data["group"] == data["group"].max()) * 1)
    long = answers.melt(["person", "focal"], items, "item", "y").join(columns.add_prefix("x"), on="item")
    peers = run_r("dif_features.R", long, of)
    for k, column in enumerate(columns):
        term = "{}[{}]".format(*column.split("_")) if "_" in column else column
        pairs = [found.coefficients.loc[term, ["estimate", "se"]], *((p["estimate"][k], p["se"][k]) for p in peers)]
        yield [name, f"`{term}`", *(f"{estimate:.3f} ({se:.3f})" for estimate, se in pairs)]
    yield [name, "Residual SD", *(f"{sd:.3f}" for sd in [found.variance.residual_sd[0], *(p["sd"][0] for p in peers)])]


def comparisons() -> list[list[str]]:
    simulated = survey(np.random.default_rng(0), World(items=16, persons=600, sd=0.5, equal_slopes=True))
    return [
        *against_peer("Verbal aggression, difficulty", *aggression(), "difficulty"),
        *against_peer("Verbal aggression, DIF by gender", *aggression(), "dif"),
        *against_peer("Simulated DIF, 600 × 16", *simulated, "dif"),
    ]


def coverage(name: str) -> list[object]:
    world, seed = WORLDS[name], list(WORLDS).index(name)
    mean, *rates = np.mean(list(replicate(partial(one_run, world), world.runs, seed=seed)), axis=0)
    row = [name, world.runs, world.sd, f"{mean:.2f}", *(f"{rate:.1%}" for rate in rates)]
    print(row, file=sys.stderr, flush=True)
    return row


def section() -> str:
    headers = ["Survey", "Runs", "Residual SD", "Mean effect", "Covers: format", "length", "residual SD"]
    return f"""## Item features

`dif.explain` against glmmTMB's one-step models, in the Laplace approximation: the LLTM with a random item residual, and
the Rasch model with features and a random residual in the DIF. Standard errors are in parentheses. Maximum likelihood
is the yardstick for the effects. It understates the residual with so few items, so REML is that for the errors.

{markdown(["Data", "Effect", "raschdif", "glmmTMB, ML", "glmmTMB, REML"], comparisons())}

Coverage of its 95% intervals, with 1,000 persons and 12 binary items unless a row says otherwise. The items are drawn
anew in each run. Their format has an effect of {EFFECT} logits, and their length has none. Except under `rasch.fit` the
slopes differ, and go with the format. The last two columns count the runs that call each feature clear.

{markdown([*headers, "Length is clear", "Format is clear"], list(map(coverage, WORLDS)))}
"""
