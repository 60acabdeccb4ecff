"""Level, power and coverage of `Fit.dimensionality`, and its agreement with R. About two minutes."""

from functools import partial

import numpy as np
import pandas as pd
import pyreadstat

import rasch
from benchmarks import workloads
from benchmarks.harness import SURVEYS, markdown, run_r
from benchmarks.validation.rasch.calibration import percent
from rasch.checks.structure.correlation import relate
from rasch.checks.structure.patterns import read_patterns
from rasch.common.replications import replicate

REPLICATIONS = 50
COVERAGE_REPLICATIONS = 100
RANDOM_RUNS = 500
VERDICTS = ["one", "minor", "undecided", "split"]
DESIGN = {"weights": "weight", "psu": "psu", "strata": "stratum"}
EGALITARIANISM = ["bigprob", "equal", "fewerprobs", "notbigprob", "toofar", "worryless"]


def fitted(data: pd.DataFrame, **design) -> rasch.Fit:
    items = data.filter(regex=r"^q\d").columns
    return rasch.fit(rasch.declare(data, as_coded=items), items, model="partial_credit", **design)


def survey(rng, kind: str, persons: int, correlation: float, items: int = 12) -> tuple[pd.DataFrame, dict[str, str]]:
    """Odd and even items measure a trait each, with unequal slopes. Returns the data and its design."""
    covariance, psu = [[1, correlation], [correlation, 1]], np.arange(persons) * 100 // persons
    traits, shifts = rng.multivariate_normal([0, 0], covariance, persons), 0
    if kind == "complex":
        traits = 0.9 * traits + 0.45 * rng.multivariate_normal([0, 0], covariance, 100)[psu]
        shifts = rng.normal(0, 0.4, (100, items))[psu]
    weight = np.exp(0.3 * traits[:, 0] + rng.normal(0, 0.4, persons))
    if kind == "skewed":
        traits = np.expm1(0.4 * traits) / 0.4
    slopes = np.exp(rng.normal(0, 0.3, items))
    logits = slopes * (1.3 * traits[:, np.arange(items) % 2] - np.linspace(-1.5, 1.5, items)) + shifts
    cuts = [-2.5, -0.8, 0.8, 2.5] if kind == "graded" else [0]
    answers = pd.DataFrame(np.digitize(logits + rng.logistic(size=logits.shape), cuts)).add_prefix("q")
    if kind == "booklets":  # four, each with two thirds of the items
        answers = answers.where((np.arange(items) - items // 4 * (np.arange(persons)[:, None] % 4)) % items < 8)
    if kind != "complex":
        return answers, {}
    answers = answers.mask(rng.random(answers.shape) < 0.1)
    return answers.assign(psu=psu, stratum=psu // 5, weight=weight), DESIGN


def alarms(found: rasch.Dimensionality) -> list[bool]:
    verdict = found.verdict
    return [found.eigenvalue > found.cutoff, verdict == "undecided", verdict == "split", len(found.dependent) > 0]


def in_world(world: str, persons: int, items: int, rng) -> list[bool]:
    seed = int(rng.integers(2**31))
    return alarms(fitted(workloads.scale(world, persons, items, seed=seed)).dimensionality(seed=seed))


def in_design(kind: str, persons: int, rng) -> list[bool]:
    data, design = survey(rng, kind, persons, 1.0)
    return alarms(fitted(data, **design).dimensionality(seed=int(rng.integers(2**31))))


def shares(task, replications: int, seed: int) -> np.ndarray:
    return np.mean(list(replicate(task, replications, seed=seed)), axis=0)


def level_rows() -> list[list[str]]:
    rows = []
    for seed, world in enumerate(workloads.WORLDS):
        found = shares(partial(in_world, world, 5000, 8), REPLICATIONS, seed)
        rows.append([f"`{world}`", "5,000 x 8", REPLICATIONS, *map(percent, found)])
    for persons, items, each in ((300, 8, 25), (5000, 20, 5)):
        found = [shares(partial(in_world, w, persons, items), each, 10 + n) for n, w in enumerate(workloads.WORLDS)]
        rows.append(["All eight", f"{persons:,} x {items}", 8 * each, *map(percent, np.mean(found, axis=0))])
    for kind, name in (("complex", "Complex sample"), ("booklets", "Booklets")):
        found = shares(partial(in_design, kind, 2000), 2 * REPLICATIONS, 20)
        rows.append([name, "2,000 x 12", 2 * REPLICATIONS, *map(percent, found)])
    return rows


def verdicts(kind: str, persons: int, correlation: float, rng) -> list[bool]:
    data, design = survey(rng, kind, persons, correlation)
    found = fitted(data, **design).dimensionality()
    return [found.verdict == verdict for verdict in VERDICTS]


def coverage(kind: str, persons: int, correlation: float, rng) -> list[float]:
    data, design = survey(rng, kind, persons, correlation)
    fit = fitted(data, **design)
    found = fit.latent_correlations(fit.items[::2]).iloc[0]
    return [found["lower"] <= correlation <= found["upper"], found["estimate"]]


def power_rows() -> list[list[str]]:
    settings = [("binary", 500, 0.5), ("binary", 500, 0.8), ("binary", 2000, 0.8), ("binary", 2000, 0.9)]
    settings += [("graded", 500, 0.5), ("graded", 500, 0.8)]
    settings += [(kind, 2000, 0.5) for kind in ("skewed", "complex", "booklets")]
    rows = []
    for seed, (kind, persons, correlation) in enumerate(settings):
        found = shares(partial(verdicts, kind, persons, correlation), REPLICATIONS, seed)
        covers, mean = shares(partial(coverage, kind, persons, correlation), COVERAGE_REPLICATIONS, seed)
        rows.append([kind.capitalize(), f"{persons:,}", correlation, *map(percent, [*found, covers]), f"{mean:.3f}"])
    return rows


def at_random(rng) -> tuple[float, str]:
    """The main trait's true share for two equal sets, and the verdict."""
    kind, correlation = rng.choice(["binary", "graded", "skewed"]), rng.uniform(0.3, 1)
    data, _ = survey(rng, kind, int(rng.choice([300, 1000, 3000])), correlation, int(rng.choice([6, 8, 12, 20])))
    return 2 * correlation / (1 + correlation), fitted(data).dimensionality().verdict


def random_rows() -> list[list[str]]:
    found = pd.DataFrame(replicate(at_random, RANDOM_RUNS, seed=24), columns=["share", "verdict"])
    bands = pd.cut(found["share"], [0, 0.7, 0.75, 0.85, 1], labels=["Under 70%", "70 to 75%", "75 to 85%", "Over 85%"])
    counts = pd.crosstab(bands, found["verdict"]).reindex(columns=VERDICTS, fill_value=0)
    return [[band, row.sum(), *map(percent, row / row.sum())] for band, row in counts.iterrows()]


def with_a_pair(persons: int, items: int, rng) -> list[bool]:
    data = workloads.scale("slopes", persons, items, seed=int(rng.integers(2**31)))
    pair = [f"q{items // 2}", f"q{items // 2 + 1}"]
    data[pair[1]] = np.where(rng.random(persons) < 0.35, data[pair[0]], data[pair[1]])
    found = fitted(data).dimensionality()
    pairs = found.dependent[["item", "other"]].to_numpy().tolist()
    return [pair in pairs, any(other != pair for other in pairs), found.verdict == "split"]


def pair_rows() -> list[list[str]]:
    sizes = [(500, 6), (500, 12), (3000, 6)]
    return [[f"{n:,} x {k}", *map(percent, shares(partial(with_a_pair, n, k), REPLICATIONS, 0))] for n, k in sizes]


def peer_rows() -> list[list[str]]:
    anes = pyreadstat.read_sav(SURVEYS / "anes2012.sav")[0]
    anes = (
        anes[[f"egal_{name}" for name in EGALITARIANISM]]
        .set_axis([f"q{j}" for j in range(6)], axis=1)
        .join(anes["weight_full"].rename("weight"))
    )
    complete = anes.dropna()
    fit, (alpha, *item_rest) = fitted(complete, weights="weight"), run_r("rasch_structure.R", complete, "classical")
    pairwise = run_r("rasch_structure.R", anes, "pairwise")[0]
    rows = [
        ["Alpha, ANES, weighted", "`survey::svycralpha`", alpha, fit.scale_summary()["alpha"]],
        ["Alpha, ANES, with missing answers", "`cov`, pairwise", pairwise, fitted(anes).scale_summary()["alpha"]],
        [
            "Mean item-rest correlation, weighted",
            "`cov.wt`",
            np.mean(item_rest),
            fit.item_summary()["item_rest"].mean(),
        ],
    ]
    simulated = survey(np.random.default_rng(0), "binary", 3000, 0.6)[0]
    simulated = simulated[[*simulated.columns[::2], *simulated.columns[1::2]]].assign(weight=1.0)
    for name, data in (("simulated", simulated), ("ANES, weighted", complete)):
        fit = fitted(data, weights="weight")
        half = len(fit.items) // 2
        theirs = run_r("rasch_structure.R", data, "latent", half, conda=True)[0]
        patterns = read_patterns(fit._parameters.fitted.sample, 0)
        normal = relate(patterns, np.arange(half), np.arange(half, 2 * half), bend_sd=1e-4).correlation["estimate"]
        default = fit.latent_correlations(fit.items[:half])["estimate"][0]
        rows.append([f"Latent correlation, {name}, traits held normal", "mirt", theirs, normal])
        rows.append(["The same with a free shape, as by default", "mirt", theirs, default])
    return [[what, source, f"{theirs:.4f}", f"{ours:.4f}"] for what, source, theirs, ours in rows]


def section() -> str:
    level = ["Data", "Size", "Runs", "Past the cut-off", '"undecided"', '"split"', "Any dependent pair"]
    power = ["Data", "Persons", "Correlation", '"one"', '"minor"', '"undecided"', '"split"', "Covers", "Mean estimate"]
    return f"""## Dimensionality and dependent pairs

False alarms of `fit.dimensionality()` where there is one trait. The first eight rows are the worlds of
`benchmarks/workloads.py`, with unequal slopes, skewed traits, guessing and a floor. The complex sample has 100 PSUs in
20 strata, weights that rise with the trait, difficulties that vary between PSUs, and 10% of its answers missing. Each
of the four booklets has 8 of the 12 items.

{markdown(level, level_rows())}

Two traits, each with six items of unequal slopes. The verdicts are for the sets that the method finds, in
{REPLICATIONS} runs a row. The last two columns are for `fit.latent_correlations` on the true sets and its 95% interval,
in {COVERAGE_REPLICATIONS} runs.

{markdown(power, power_rows())}

The verdicts on {RANDOM_RUNS} scales drawn at random, to which nothing was tuned: two traits that correlate by 0.3 to 1,
6 to 20 binary or graded items, and 300 to 3,000 persons. One score will do from a main share of 80%.

{markdown(["True main share", "Scales", *power[3:7]], random_rows())}

One trait, where 35% of the persons repeat one item's answer on the next, in {REPLICATIONS} runs a row.

{markdown(["Size", "Pair found", "Another pair listed", '"split"'], pair_rows())}

Against R. The ANES scale is egalitarianism, with its items divided by wording.

{markdown(["Statistic", "R function", "R", "raschdif"], peer_rows())}
"""
