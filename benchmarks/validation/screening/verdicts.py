"""How often the screen's verdict is wrong, and whether the chance that it states comes true."""

import sys

import numpy as np
import pandas as pd

import dif
from benchmarks import workloads
from benchmarks.harness import markdown

MIXED_RUNS = 1000
HELD_OUT_RUNS = {2: 400, 5: 200, 30: 40}
TOLERANCE = 0.1


def judged(found: dif.Screen, means: np.ndarray, biases: np.ndarray, kind: str) -> pd.DataFrame:
    """A row for each pair of groups, with the truth."""
    first, second = (found.groups.index.get_indexer(found.pairs.index.get_level_values(k)) for k in (0, 1))
    pairs = found.pairs.assign(truth=means[first] - means[second], bias=np.abs(biases[first] - biases[second]))
    return pairs.assign(
        kind=kind,
        overall=found.verdict,
        error=pairs["estimate"] - pairs["truth"],
        covered=pairs["truth"].between(pairs["lower"], pairs["upper"]),
        covered_fixed=pairs["truth"].between(pairs["lower_fixed"], pairs["upper_fixed"]),
    )


def mixed(seed: int) -> pd.DataFrame:
    data, gap, bias = workloads.mixed_dif(seed)
    found = dif.screen(data, data.columns[:-1], group="group")
    return judged(found, np.array([0, gap]), np.array([0, bias]), data.attrs["kind"])


def held_out(seed: int, n_groups: int) -> pd.DataFrame:
    data, means, biases = workloads.many_groups(seed, n_groups)
    found = dif.screen(data, data.columns[:-2], group="group", model="partial_credit", weights="weight")
    return judged(found, means, biases, data.attrs["kind"])


def rates(pairs: pd.DataFrame) -> dict[str, str]:
    comparable, bias, clean = pairs["verdict"] == "comparable", pairs["bias"], pairs["kind"] == "none"
    shares = {
        "“Comparable” where plain scores are off by more than 0.1": comparable[bias > TOLERANCE],
        "... by more than 0.15": comparable[bias > 0.15],
        "“Comparable” where they are within 0.05": comparable[bias < 0.05],
        "... where there is no DIF": comparable[clean],
        "“Comparable” verdicts that are wrong": bias[comparable] > TOLERANCE,
        "“Adjust” verdicts that are needless": bias[pairs["verdict"] == "adjust"] <= TOLERANCE,
        "Scales without DIF that get “adjust” for any pair": pairs["overall"][clean] == "adjust",
        "95% intervals that hold the gap": pairs["covered"],
        "... in the worst kind of DIF": pairs.groupby("kind")["covered"].mean().nsmallest(1),
        "Intervals for these very items that do, where there is no DIF": pairs["covered_fixed"][clean],
    }
    sizes = {
        "Root mean square error of the gap": np.sqrt(np.mean(pairs["error"] ** 2)),
        "... of plain scores": np.sqrt(np.mean((pairs["unadjusted"] - pairs["truth"]) ** 2)),
        "Median width of the interval": (pairs["upper"] - pairs["lower"]).median(),
    }
    return {name: f"{part.mean():.1%}" for name, part in shares.items()} | {k: f"{v:.3f}" for k, v in sizes.items()}


def came_true(pairs: pd.DataFrame) -> dict[str, str]:
    bands = pd.cut(pairs["p_comparable"], [-1, 0.2, 0.5, 0.7, 0.9, 2], labels=BANDS)
    means = (
        pairs.assign(true=pairs["bias"] <= TOLERANCE).groupby(bands, observed=False)[["p_comparable", "true"]].mean()
    )
    return {band: f"{stated:.0%}, {true:.0%}" for band, stated, true in means.itertuples()}


BANDS = ["Up to 20%", "20 to 50%", "50 to 70%", "70 to 90%", "Above 90%"]


def table(heading: str, columns: dict[str, dict[str, str]]) -> str:
    frame = pd.DataFrame(columns)
    return markdown([heading, *frame.columns], list(frame.itertuples()))


def section() -> str:
    found = {f"Binary, 2 groups ({MIXED_RUNS:,} runs)": pd.concat(map(mixed, range(MIXED_RUNS)))}
    for n_groups, runs in HELD_OUT_RUNS.items():
        print(rates([*found.values()][-1]), file=sys.stderr, flush=True)
        found[f"Graded, {n_groups} groups ({runs})"] = pd.concat(held_out(seed, n_groups) for seed in range(runs))
    return f"""## DIF screen: the verdict

Each run draws its own scale, sample size and pattern of DIF, and the figures are over pairs of groups. The tolerance is
{TOLERANCE} standard deviations. The binary scales are `mixed_dif` in `benchmarks/workloads.py`: 6 to 30 items, and 300
to 5,000 persons a group. The link's priors and the verdict's limits were chosen on other seeds of it. The graded scales
are `many_groups`, which was written afterwards: 5 to 20 items, groups of unequal size and spread, informative weights,
and other patterns of DIF. They follow the graded-response model, and are screened under partial credit.

{table("", {name: rates(pairs) for name, pairs in found.items()})}

Does `p_comparable` come true? Each cell has the mean chance that was stated, and then the share of those pairs whose
plain scores were within the tolerance.

{table("Stated chance", {name: came_true(pairs) for name, pairs in found.items()})}
"""
