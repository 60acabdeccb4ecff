"""Tests and intervals of a model with factors for sets of items, beside those of a model that ignores them."""

from functools import partial

import numpy as np

import dif
from benchmarks.harness import markdown
from benchmarks.workloads import testlets
from rasch.common.replications import replicate

RUNS = 200


def one_run(strength: float, rng: np.random.Generator) -> list[float]:
    """The test is of DIF in all the items of the first testlet."""
    data, factors = testlets(1000, 4, rng, strength)
    found, tested = [], dict.fromkeys(factors["set 1"], "group")
    for options in ({}, {"factors": factors}):
        fits = {
            name: dif.fit(data, data.columns[:-1], trait="group", dif=terms, **options)
            for name, terms in (("none", None), ("DIF", tested))
        }
        gap = fits["none"].coefficients.estimate["trait:group[b]"] / np.sqrt(fits["none"].variances.mean())
        found += [dif.compare(fits).tests.p_value[0] < 0.05, gap]
    slopes = fits["none"].factors
    return [*found, np.mean(abs(slopes.estimate - strength) <= 1.96 * slopes.se), fits["none"].converged]


def section() -> str:
    rows = []
    for strength in (0.0, 0.8, 1.5):
        ignored, gap, allowed, its_gap, covers, converged = np.mean(
            list(replicate(partial(one_run, strength), RUNS, seed=0)), axis=0
        )
        covered = f"{covers:.0%}" if strength else ""
        rows.append(
            [strength, f"{ignored:.1%}", f"{gap:.2f}", f"{allowed:.1%}", f"{its_gap:.2f}", covered, f"{converged:.0%}"]
        )
    headers = [
        "Factor slopes",
        "False DIF, one trait",
        "Gap",
        "False DIF, `factors`",
        "Gap",
        "Slopes covered",
        "Converged",
    ]
    return f"""## Factors for sets of items

Four testlets of four binary items, 1,000 persons, and two groups 0.5 standard deviations apart, in {RUNS} runs a row.
No item has DIF, and the 5% likelihood-ratio test is of the first testlet's items. The last columns are for the factor
slopes' 95% intervals, and for the fits with `factors`.

{markdown(headers, rows)}
"""
