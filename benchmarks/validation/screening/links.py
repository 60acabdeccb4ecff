"""How well the screen's gaps and their intervals recover the true ones."""

import sys

import numpy as np
import pandas as pd

from benchmarks.harness import markdown, run_r
from benchmarks.screens import screened
from dif.screening.marginal.links import Origins
from dif.screening.sources import Sources

N_ITEMS, SD = 12, 1.3
SIZES = [(2, 2000, 400), (20, 1000, 20)]
"""Groups, persons in each, and replications."""
KINDS = {"None": (0, 0.0), "A few large": (2, 0.0), "A little everywhere": (0, 0.2), "Both": (2, 0.2)}
"""How many items are 0.8 logits easier in each later group, and the sd of every item's DIF between two groups."""


def draw(n_groups: int, persons: int, n_large: int, scatter: float, seed: int) -> tuple[pd.DataFrame, np.ndarray]:
    rng, group = np.random.default_rng(seed), np.repeat(np.arange(n_groups), persons)
    means, shifts = rng.normal(0, 0.5, n_groups), rng.normal(0, scatter / np.sqrt(2), (n_groups, N_ITEMS))
    for row in shifts[1:]:
        row[rng.permutation(N_ITEMS)[:n_large]] += 0.8
    logit = SD * rng.normal(means[group])[:, None] + np.linspace(-1.5, 1.5, N_ITEMS) + shifts[group]
    answers = (rng.logistic(size=logit.shape) < logit).astype(np.int8)
    return pd.DataFrame(answers).add_prefix("q").assign(group=group), means


def errors(found: np.ndarray, means: np.ndarray) -> np.ndarray:
    """Of the gap between every two groups."""
    off = np.asarray(found) - means
    return (off[:, None] - off)[np.triu_indices(len(means), 1)]


def item_parameters(sources: Sources, replication: int) -> pd.DataFrame:
    """What sirt links: each group's easiness and slopes on a trait with mean 0 and sd 1 in that group."""
    fit = sources.readings.fit
    design, problem = fit.solution.problem.design, fit.solution.problem
    of_group = design.covariates[:, np.argsort(problem.profiles.variables["screened group"].values)]
    easiness = (design.equations(fit.parameters).steps[1] @ of_group).T + np.outer(fit.spread.offsets, sources.slopes)
    index = pd.MultiIndex.from_tuples(np.ndindex(easiness.shape), names=["group", "item"])
    columns = {"easiness": easiness.ravel(), "slope": np.outer(sources.sds, sources.slopes).ravel()}
    return pd.DataFrame(columns, index).reset_index().assign(replication=replication)


def run(n_groups: int, persons: int, n_large: int, scatter: float, seed: int) -> tuple:
    """The true means, whether each interval covers, the linked means, those without flagged items, sirt's input."""
    data, means = draw(n_groups, persons, n_large, scatter, seed)
    sources, decision = screened(data, data.columns[:-1])
    gaps, table, truth = sources.link(0.1).gaps, sources.readings.easiness.table, means[:, None] - means
    covered = ((gaps.lower <= truth) & (truth <= gaps.upper))[np.triu_indices(n_groups, 1)]
    kept = decision.choice.anchors if decision.flagged.all() else ~decision.flagged
    freed = Origins(table, table.weights * kept).origins + sources.readings.offsets
    return means, covered, gaps.estimate[:, 0], freed, item_parameters(sources, seed)


def study(n_groups: int, persons: int, replications: int, n_large: int, scatter: float) -> list[str]:
    runs = (run(n_groups, persons, n_large, scatter, seed) for seed in range(replications))
    truths, covered, linked, freed, parameters = zip(*runs, strict=True)
    found = {"linked": linked, "freed": freed}
    theirs = run_r("screening_sirt.R", pd.concat(parameters), conda=True)
    found |= {method: [one[method] for one in theirs] for method in ("haberman", "alignment")}
    rmse = [np.sqrt(np.mean(np.square(list(map(errors, estimates, truths))))) for estimates in found.values()]
    return [f"{np.mean(covered):.1%}", *(f"{value:.3f}" for value in rmse)]


def section() -> str:
    rows = []
    for n_groups, persons, replications in SIZES:
        for kind, (n_large, scatter) in KINDS.items():
            results = study(n_groups, persons, replications, n_large, scatter)
            rows.append([f"{n_groups} x {persons:,}", kind, str(replications), *results])
            print(rows[-1], file=sys.stderr, flush=True)
    headers = ["Groups x persons", "DIF", "Runs", "Intervals that cover", "Error: screen", "Flagged items freed"]
    return f"""## DIF screen: gaps between groups

There are {N_ITEMS} Rasch items, and the groups' means are drawn with a standard deviation of 0.5. "A few large" makes
two items 0.8 logits easier in every group but the first. "A little everywhere" gives every item DIF with a standard
deviation of 0.2 logits between two groups. The table has the coverage of the 95% intervals and the root mean square
error, in standard deviations of the trait, over all pairs of groups. The other methods link the item parameters of the
screen's fit. "Flagged items freed" links on the items that are not flagged, or on the anchors if all are. The last two
are sirt's `linking.haberman` with bisquare weights and its `invariance.alignment`.

{markdown([*headers, "sirt: robust linking", "sirt: alignment"], rows)}
"""
