"""How often the screen flags a clean item on scales that depart from the Rasch model as real ones do."""

import sys

import numpy as np
import pandas as pd

from benchmarks.harness import markdown
from benchmarks.screens import screened
from benchmarks.workloads import WORLDS, scale

REPLICATIONS, WITH_EQUAL_SLOPES = 400, 100
FAMILIES = [("graded", "model", "graded"), ("guessing", "guessing", 0.2), ("guessing", "guessing", "auto")]


def routed(seed: int, persons: int = 2000) -> pd.DataFrame:
    """Everyone takes six items. A score above 3 leads to six hard ones, and any other to six easy ones."""
    rng, group = np.random.default_rng(seed), np.arange(persons) % 2
    difficulties = np.concatenate([np.linspace(low, low + 2, 6) for low in (-1, -2, 0)])
    logit = rng.normal(group - 0.5)[:, None] - difficulties
    answers = (rng.logistic(size=logit.shape) < logit).astype(float)
    high = answers[:, :6].sum(axis=1) > 3
    answers[high, 6:12] = answers[~high, 12:] = np.nan
    return pd.DataFrame(answers).add_prefix("q").assign(group=group)


def flags(world: str, seed: int, **options: object) -> bool:
    data = routed(seed) if world == "routed" else scale(world, 5000, 8, seed=seed)
    return bool(screened(data, data.columns[:-1], **options)[1].flagged.any())


def rate(world: str, replications: int = REPLICATIONS, **options: object) -> str:
    return f"{np.mean([flags(world, seed, **options) for seed in range(replications)]):.1%}"


def section() -> str:
    rows = []
    for world in [*WORLDS, "routed"]:
        equal = "refused" if world == "routed" else rate(world, WITH_EQUAL_SLOPES, slopes="equal")
        rows.append([f"`{world}`", rate(world), equal])
        print(rows[-1], file=sys.stderr, flush=True)
    for world, option, value in FAMILIES:
        rows.append([f"`{world}`, with `{option}={value!r}`", rate(world, **{option: value}), "refused"])
    return f"""## DIF screen: false flags on realistic scales

The share of screens that flag any item, at a nominal 5%, where no item has DIF. The scales are those of
`benchmarks/workloads.py`, with 5,000 persons, 8 items and two groups one standard deviation apart. `routed` is a
two-stage Rasch test of 18 items and 2,000 persons. The default has {REPLICATIONS} runs, so a rate near 5% has a
standard error of 1 point. Equal slopes have {WITH_EQUAL_SLOPES}.

{markdown(["Scale", "Default", "Equal slopes"], rows)}
"""
