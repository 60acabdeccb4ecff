"""Latent correlations beside mirt's model of five traits, and how their time grows."""

from string import ascii_lowercase

import numpy as np
import pandas as pd

import dif
from benchmarks.harness import SURVEYS, cpu_seconds, markdown, run_r
from benchmarks.questionnaires import items_of, questionnaire

OPPOSED = ["A1", "C4", "C5", "E1", "E2", "O2", "O5"]
SIZES = [(2_000, 2), (20_000, 2), (200_000, 2), (2_000, 4), (2_000, 8), (2_000, 16)]


def big_five(answers: pd.DataFrame, **options: str) -> dif.Correlations:
    return dif.correlations({name: dif.fit(answers, items_of(name, 5), model="graded", **options) for name in "ACENO"})


def growth(persons: int, n_scales: int) -> list[str]:
    data = questionnaire("normal", persons, n_scales)
    fits = {name: dif.fit(data, items_of(name), model="graded") for name in ascii_lowercase[:n_scales]}
    return [f"{persons:,}", str(n_scales), f"{cpu_seconds(lambda: dif.correlations(fits), repeats=2):.2f}"]


def section() -> str:
    answers = pd.read_csv(SURVEYS / "big_five.csv").filter(regex=r"^[ACENO]\d$")
    answers[OPPOSED] = 7 - answers[OPPOSED]
    ours, plain = (big_five(answers, **options).pairs for options in ({}, {"slopes": "free", "shape": "normal"}))
    sizes = [growth(*size) for size in SIZES]
    seconds, peer = cpu_seconds(lambda: big_five(answers), repeats=3), run_r("correlations.R", answers, conda=True)
    values = np.column_stack([peer["correlations"], ours["estimate"], ours["se"], plain["estimate"]])
    rows = [[" and ".join(pair), *map("{:.3f}".format, row)] for pair, row in zip(ours.index, values, strict=True)]
    furthest = np.abs(values[:, [1, 3]] - values[:, :1]).max(axis=0)
    return f"""## Correlations between scales

Five graded scales of five items, answered by the 2,800 persons of `big_five.csv`. Five default fits and their
correlations, with standard errors, take {seconds:.2f} s. R's mirt fits five correlated traits by MH-RM, without
standard errors, in {peer["seconds"]:.0f} s, which is {peer["seconds"] / seconds:.0f} times as long.
Its correlations differ from ours by at most {furthest[0]:.3f}, and by {furthest[1]:.3f} when our fits have its free
slopes and normal traits.

{markdown(["Scales", "mirt", "raschdif", "Standard error", "With free slopes and normal traits"], rows)}

`dif.correlations` alone, on simulated scales of six three-point items:

{markdown(["Persons", "Scales", "Seconds"], sizes)}
"""
