"""`dif.between_clusters` beside glmmTMB, and its error rates."""

from typing import Any

import numpy as np

import dif
from benchmarks.harness import markdown, run_r
from tests.support.clustered import OPTIONS, survey

SDS = np.array([0, 0, 0, 0, 0.3, 0.3, 0.6, 0.6])
# The world, clusters, persons in each, and surveys.
DESIGNS = [
    ("rasch", 60, 25, 50),
    ("rasch", 1500, 3, 25),
    ("slopes", 20, 25, 50),
    ("slopes", 6, 400, 25),
    ("skewed", 60, 25, 25),
    ("spreads", 15, 120, 25),
    ("booklets", 150, 16, 25),
    ("weights", 60, 50, 50),
    ("guessing", 50, 30, 25),
    ("graded", 40, 20, 25),
    ("partial_credit", 40, 20, 50),
]
WITH_COVARIATE, BY_X = ("slopes", 30, 25, 50), 0.6
LARGE, LARGE_RUNS = [("partial_credit", 1.2), ("partial_credit", 2.0), ("graded", 2.0), ("slopes", 2.0)], 60


def rates(world: str, n_clusters: int, size: int, runs: int, **options: Any) -> dict[str, list[Any]]:
    found: dict[str, list[Any]] = {name: [] for name in ("level", "flag", "cover", "sd", "effects", "x", "power")}
    for seed in range(1000, 1000 + runs):
        data, items, effects = survey(n_clusters, size, SDS, seed=seed, world=world, by_x=BY_X if options else 0)
        result = dif.between_clusters(data, items, cluster="cluster", **OPTIONS.get(world, {}), **options)
        null, varying = result.items[SDS == 0], result.items[SDS > 0]
        found["level"] += list(null["p_value"] < 0.05)
        found["flag"].append(null.index.isin(result.flagged).any())
        found["cover"] += list((varying["lower"] <= SDS[SDS > 0]) & (varying["upper"] >= SDS[SDS > 0]))
        found["sd"] += list(varying["sd"][-2:] ** 2)
        found["power"] += list(varying.index[-2:].isin(result.flagged))
        shown = result.effects[result.effects["item"].isin(result.flagged)]
        true = effects[shown["cluster"].astype(int), [items.index(item) for item in shown["item"]]]
        found["effects"] += list((shown["lower"] <= true) & (true <= shown["upper"]))
        if options:
            true, by_x = BY_X * (np.arange(len(SDS)) == len(SDS) - 1), result.coefficients
            found["x"].append(((by_x["lower"] <= true) & (true <= by_x["upper"])).to_numpy())
    return found


def row(name: str, found: dict[str, list[Any]]) -> list[str]:
    shares = [f"{np.mean(found[key]):.1%}" for key in ("level", "flag", "cover", "effects", "power")]
    return [name, str(len(found["flag"])), *shares, f"{np.sqrt(np.mean(found['sd'])):.2f}"]


def large(world: str, sd: float) -> list[str]:
    surveys = (survey(60, 25, [0, 0, 0, 0, 0, sd], seed=1000 + run, world=world)[:2] for run in range(LARGE_RUNS))
    results = [dif.between_clusters(*each, cluster="cluster", **OPTIONS.get(world, {})).items for each in surveys]
    found, lower, upper = np.transpose([items.iloc[-1][["sd", "lower", "upper"]] for items in results])
    level, cover = np.mean([items["p_value"][:-1] < 0.05 for items in results]), np.mean((lower <= sd) & (sd <= upper))
    return [f"`{world}`", f"{sd:g}", f"{np.sqrt(np.mean(found**2)):.2f}", f"{cover:.1%}", f"{level:.1%}"]


def beside_glmmtmb(n_clusters: int, size: int) -> list[str]:
    data, items, _ = survey(n_clusters, size, [0, 0, 0.3, 0.3, 0.6, 0.6, 1, 1], world="rasch")
    peer = np.array(run_r("dif_between.R", data.drop(columns="x"), 600, "REML")["sd"])
    ours = dif.between_clusters(data, items, cluster="cluster", **OPTIONS["rasch"]).items["sd"].to_numpy()
    return [f"{n_clusters:,} x {size}", *(" ".join(f"{sd:.2f}" for sd in sds) for sds in (ours, peer))]


def section() -> str:
    found = {f"`{world}`, {n:,} x {size}": rates(world, n, size, runs) for world, n, size, runs in DESIGNS}
    found["`{}`, {} x {}, with a covariate".format(*WITH_COVARIATE)] = last = rates(*WITH_COVARIATE, covariates="x")
    headers = ["World, clusters x persons", "Surveys", "Test rejects", "Any false flag", "SD covered"]
    headers += ["Effects covered", "0.6 flagged", "0.6 estimated as"]
    covered, peers = np.mean(last["x"], axis=0), [beside_glmmtmb(*size) for size in ((60, 25), (12, 200), (300, 4))]
    return f"""## Variation between clusters

Of eight items, four do not vary, two have an SD of 0.3 and two of 0.6. `tests/support/clustered.py` has the worlds.
The 5% test and the false flags are those of the first four items, and the 95% intervals those of the others. Effects
are those of flagged items. The estimate is a root mean square. With 25 surveys a rate has a standard error of 2
points, and that of any false flag of 4.

{markdown(headers, [row(name, one) for name, one in found.items()])}

The covariate moves the trait, and one item by {BY_X} more. Its intervals cover {covered[-1]:.0%} of the time for that
item, and {covered[:-1].mean():.0%} for the others.

One of six items varies much, in {LARGE_RUNS} surveys of 60 clusters of 25. The test is that of the other five.

{markdown(["World", "SD", "Estimated as", "SD covered", "Test rejects"], [large(*each) for each in LARGE])}

Beside glmmTMB, in the Rasch model with true SDs of 0, 0, 0.3, 0.3, 0.6, 0.6, 1 and 1. Both use REML. glmmTMB takes
Laplace's approximation for persons and clusters, which gives too small an SD where clusters are small.

{markdown(["Clusters x persons", "raschdif", "glmmTMB"], peers)}
"""
