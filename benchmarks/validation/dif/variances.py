"""How often the default model finds unequal variances where the trait's are equal."""

import numpy as np

import dif
from benchmarks import workloads
from benchmarks.harness import markdown
from benchmarks.validation.dif.real_scales import RUNS

# The world, persons, items, and the gap in standard deviations.
SURVEYS = [("slopes", 400, 4, 1.0), ("slopes", 2_000, 8, 1.0), ("skewed", 2_000, 8, 0.0), ("skewed", 2_000, 8, 1.0)]


def row(world: str, persons: int, items: int, gap: float) -> list[str]:
    outcomes = []
    for seed in range(RUNS):
        data = workloads.scale(world, persons, items, seed=seed, gap=gap)
        test = dif.equal_variances_test(dif.fit(data, data.columns[:items], trait="group"))
        outcomes.append(test.p_value < 0.05)
    return [f"`{world}`, {persons:,} x {items}", f"{gap:g}", f"{np.mean(outcomes):.1%}"]


def section() -> str:
    return f"""## The test of equal variances

The two groups have one true variance, and each row is {RUNS} surveys. The test is at the 5% level.

{markdown(["Survey", "Gap in SDs", "Rejects"], [row(*survey) for survey in SURVEYS])}
"""
