"""Graded answers and guessing: deviances against mirt, and false DIF with the right family."""

from collections.abc import Iterator
from functools import partial

import numpy as np
import pandas as pd

import dif
from benchmarks import workloads
from benchmarks.harness import SURVEYS, markdown, run_r
from benchmarks.validation.dif.real_scales import RUNS, Scenario, one_run, rejections

GRADED = {"model": "graded"}
# File, the items' columns, the groups, and the family.
REAL = [
    ("depression", slice(3, 13), None, GRADED),
    ("verbal_aggression", slice(2, 26), "gender", GRADED),
    ("big_five", slice(15, 20), "gender", GRADED),
    ("math_exam", slice(10, 16), "group", {"guessing": 0.1}),
    ("pisa_reading", slice(4, 16), None, {"guessing": 0.1}),
]
WORLDS = [("graded", GRADED), ("guessing", {"guessing": 0.2}), ("guessing", {"guessing": "auto"})]


def called(family: dict) -> str:
    [(option, value)] = family.items()
    return f"`{option}={value!r}`".replace("'", '"')


def against_mirt() -> Iterator[list[str]]:
    for name, columns, group, family in REAL:
        data = pd.read_csv(SURVEYS / f"{name}.csv")
        answers = data.iloc[:, columns].dropna(how="all")
        given = answers.assign(group=data[group]) if group else answers
        fit = dif.fit(given, answers.columns, trait=group and "group", slopes="free", shape="normal", **family)
        peer = run_r("dif_families.R", given, *family.values(), "exact", conda=True)["deviance"]
        missing = f"{answers.isna().mean(axis=None):.1%}"
        yield [
            f"{name}, {answers.shape[1]} items",
            group or "",
            missing,
            called(family),
            f"{peer:.3f}",
            f"{fit.deviance - peer:+.4f}",
        ]


def false_dif() -> Iterator[list[str]]:
    for world, family in WORLDS:
        for skewed in (False, True):
            scenario = Scenario(world, partial(workloads.scale, world, 5_000, 8, skewed=skewed), family)
            p_values, covered, ratios = np.array([one_run(scenario, seed, [{}])[:3] for seed in range(RUNS)]).T
            rates = [rejections(p_values), f"{np.nanmean(covered):.1%}", f"{np.nanmean(ratios):.2f}"]
            print(row := [f"`{world}`", "skewed" if skewed else "normal", called(family), *rates], flush=True)
            yield row


def section() -> str:
    headers = ["World", "Trait", "Family", "False DIF", "DIF intervals cover", "Gap over difference in means"]
    return f"""## Graded answers and guessing

With free slopes and a normal trait, the models are those of R's mirt, here at a tolerance of 1e-7 and with 201 nodes.
Each group has a mean and a variance. DIF terms, shrinkage, shapes and clusters are checked in `tests/dif/engine`,
against a likelihood that shares no code with the engine.

{markdown(["Data", "Groups", "Missing", "Family", "mirt's deviance", "Ours less that"], list(against_mirt()))}

The next table gives the default model the right family. Each row is {RUNS} surveys of 5,000 persons and 8 items without
DIF, and the columns are as in [the table above](#false-dif-on-scales-like-real-ones), whose `graded` and `guessing`
rows show what the wrong family does. A rate near 5% has a Monte Carlo error of 1 point.

{markdown(headers, list(false_dif()))}
"""
