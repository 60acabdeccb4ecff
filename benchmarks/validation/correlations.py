"""Coverage of the intervals for latent correlations, and for the difference between two scales' gaps."""

from itertools import combinations

import numpy as np
import pandas as pd

import dif
from benchmarks.harness import markdown
from benchmarks.questionnaires import items_of, questionnaire

RUNS, PERSONS, SCALES = 120, 1_000, "abcd"
DESIGN = {"weights": "weight", "strata": "stratum", "psu": "school"}
WORLDS = {
    "Normal": ("normal", {}),
    "Lognormal": ("lognormal", {}),
    "Sums of gammas": ("gamma", {}),
    "Weights, strata and PSUs": ("schools", DESIGN),
}


def truths(world: str) -> list[np.ndarray]:
    """Overall, within, and in each group, from the traits of a million persons."""
    people = questionnaire(world, 1_000_000, len(SCALES), n_items=0)

    def covariance(rows: pd.DataFrame) -> np.ndarray:
        return np.cov(rows[list(SCALES)].T, aweights=rows["weight"])

    groups = [covariance(rows) for _, rows in people.groupby("group")]
    matrices = [covariance(people), sum(groups), *groups]
    return [(each / np.sqrt(np.outer(*[each.diagonal()] * 2)))[np.triu_indices(len(SCALES), 1)] for each in matrices]


def covers(table: pd.DataFrame, truth: np.ndarray | float) -> float:
    return ((table["lower"] <= truth) & (truth <= table["upper"])).mean()


def one_survey(world: str, design: dict[str, str], true: list[np.ndarray], seed: int) -> list[float]:
    data = questionnaire(world, PERSONS, len(SCALES), seed)
    fits = {name: dif.fit(data, items_of(name), model="graded", trait="group", **design) for name in SCALES}
    found = dif.correlations(fits, by="group")
    tables = [table.pairs for table in (found, found.within, *found.groups.values())]
    overall, within, *groups = map(covers, tables, true)
    errors = tables[0]["estimate"] - true[0]
    gaps = covers(dif.compare_gaps(fits).differences, 0)
    return [overall, within, np.mean(groups), gaps, errors.mean(), (errors**2).mean(), tables[0]["se"].mean()]


def row(name: str) -> list[str]:
    true = truths(WORLDS[name][0])
    runs = np.array([one_survey(*WORLDS[name], true, seed) for seed in range(RUNS)])
    (*shares, bias, square, se), doubts = runs.mean(axis=0), runs.std(axis=0) / np.sqrt(RUNS)
    cells = [f"{share:.1%} ({100 * doubt:.1f})" for share, doubt in zip(shares, doubts, strict=False)]
    print(found := [name, *cells, f"{bias:+.3f}", f"{np.sqrt(square - bias**2):.3f}", f"{se:.3f}"], flush=True)
    return found


def screens_row(name: str) -> list[str]:
    world, design = WORLDS[name]
    found = []
    for seed in range(RUNS):
        data = questionnaire(world, PERSONS, len(SCALES), seed)
        screens = {each: dif.screen(data, items_of(each), group="group", model="graded", **design) for each in SCALES}
        table = dif.compare_gaps(screens).differences
        apart = [np.hypot(*(screens[each].pairs["se_fixed"].item() for each in two)) for two in combinations(SCALES, 2)]
        found.append([covers(table, 0), (table["estimate"] ** 2).mean(), table["se_fixed"].mean(), np.mean(apart)])
    covered, square, *errors = np.mean(found, axis=0)
    return [name, f"{covered:.1%}", *(f"{value:.3f}" for value in (np.sqrt(square), *errors))]


def section() -> str:
    headers = ["Traits", "Overall", "Within", "By group", "Difference of gaps", "Bias", "SD", "Mean SE"]
    screens = ["Traits", "Covers", "SD", "Mean se_fixed", "The same for independent gaps"]
    return f"""## Correlations between scales

Each of {RUNS} surveys of `benchmarks/questionnaires.py` has {PERSONS:,} persons in two groups, and four scales of six
graded items, fitted with `trait="group"`. The traits correlate 0.4 in one group and 0.7 in the other, apart from the
schools of the design. The skewed ones have a skewness of 1.2 to 1.3. Cells say how often a 95% interval held the truth,
over all pairs of scales, with the simulation's standard error.
Bias, SD and mean SE are those of the overall correlation.

{markdown(headers, [row(name) for name in WORLDS])}

The difference between two screens' gaps, where it is zero and no item has DIF. The interval also allows for linking
errors, which these scales lack.

{markdown(screens, [screens_row("Weights, strata and PSUs")])}
"""
