"""Factors for sets of items beside mirt's `bfactor`, and how the time grows."""

from functools import partial

import numpy as np
import pandas as pd

import dif
from benchmarks.harness import SURVEYS, cpu_seconds, markdown, run_r
from benchmarks.workloads import testlets

PLAIN = {"slopes": "free", "shape": "normal"}


def beside_mirt(name: str, answers: pd.DataFrame, letters: int, model: str, itemtype: str) -> list[str]:
    """Items whose names start with the same letters share a factor."""
    numbers, stems = pd.factorize(answers.columns.str[:letters])
    factors = {stem: answers.columns[numbers == number] for number, stem in enumerate(stems)}

    def fit(**options: str) -> dif.Fit:
        return dif.fit(answers, answers.columns, model=model, factors=factors, **options)

    peer = run_r("dif_factors.R", answers, ",".join(map(str, numbers + 1)), itemtype, "default", conda=True)
    plain, default = (cpu_seconds(call, repeats=3) for call in (lambda: fit(**PLAIN), fit))
    times = [text for ours in (plain, default) for text in (f"{ours:.2f}", f"{peer['seconds'] / ours:.0f}")]
    excess = f"{peer['deviance'] - fit(**PLAIN).deviance:+.2f}" + ("" if peer["converged"] else ", not converged")
    return [name, f"{peer['seconds']:.0f}", *times, excess]


def growth(persons: int, sets: int) -> list[str]:
    data, factors = testlets(persons, sets, np.random.default_rng(0))
    fit = partial(dif.fit, data, data.columns[:-1], factors=factors)
    seconds, nodes = cpu_seconds(fit, repeats=1), fit().nodes
    return [f"{persons:,}", str(sets), str(nodes), f"{seconds:.2f}", f"{1e6 * seconds / persons / sets / nodes:.1f}"]


def section() -> str:
    reading = pd.read_csv(SURVEYS / "pisa_reading.csv").filter(like="R4")
    traits = pd.read_csv(SURVEYS / "big_five.csv").filter(regex=r"^[AEC]\d")
    traits[["A1", "C4", "C5", "E1", "E2"]] = 7 - traits[["A1", "C4", "C5", "E1", "E2"]]
    rows = [
        beside_mirt("PISA reading, 623 x 12 in 4 testlets", reading, 4, "rasch", "2PL"),
        beside_mirt("Personality, graded, 2,800 x 15 in 3 sets", traits, 1, "graded", "graded"),
    ]
    headers = ["Data", "mirt (s)", "Same model (s)", "Ratio", "Default (s)", "Ratio", "mirt's deviance"]
    sizes = [growth(*size) for size in ((2000, 4), (2000, 8), (2000, 16), (2000, 32), (8000, 8), (32_000, 8))]
    return f"""## Factors for sets of items

mirt's `bfactor` runs at its default settings, without standard errors. raschdif fits the same model with them, and then
its default. On PISA the plain likelihood has no finite maximum: raschdif holds two slopes at a boundary.

{markdown(headers, rows)}

The default, on simulated testlets of four binary items. As with one trait, a longer scale needs more nodes.

{markdown(["Persons", "Factors", "Nodes", "Seconds", "Microseconds a person, factor and node"], sizes)}
"""
