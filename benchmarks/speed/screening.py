"""A whole DIF screen against one TAM fit."""

from functools import partial

import numpy as np
import pandas as pd

import dif
from benchmarks.harness import SURVEYS, cpu_seconds, isolated, markdown, run_r
from benchmarks.workloads import survey

ITEMS = [f"q{number}" for number in range(1, 31)]
COVARIATES = ["age", "status", "college", "sex"]


def grouped(persons: int, n_groups: int) -> pd.DataFrame:
    data = survey(persons, len(ITEMS))
    return data.assign(group=data["lib"] if n_groups == 2 else 2 * (data["cons"] + 2 * data["lib"]) + data["college"])


def time_screen(persons: int, n_groups: int) -> float:
    data = grouped(persons, n_groups)
    return cpu_seconds(lambda: dif.screen(data, ITEMS, group="group"), repeats=3)


def time_long(n_items: int, categories: int, missing: float) -> float:
    rng = np.random.default_rng(0)
    group = np.arange(5_000) % 2
    noisy = rng.normal(group / 2)[:, None] + np.linspace(-1.5, 1.5, n_items) + rng.logistic(size=(len(group), n_items))
    answers = np.digitize(noisy, np.linspace(-3, 3, categories + 1)[1:-1]).astype(float)
    answers[rng.random(answers.shape) < missing] = np.nan
    data = pd.DataFrame(answers).add_prefix("q").assign(group=group)
    return cpu_seconds(lambda: dif.screen(data, data.columns[:-1], group="group", model="partial_credit"), repeats=1)


def time_covariates() -> tuple[float, float]:
    """Without and with them."""
    data, rng = survey(5_000, 20), np.random.default_rng(1)
    data = data.assign(status=rng.normal(size=len(data)), sex=rng.integers(2, size=len(data)))
    calls = (partial(dif.screen, data, ITEMS[:20], group="lib", given=given) for given in (None, COVARIATES))
    plain, held = (cpu_seconds(call, repeats=3) for call in calls)
    return plain, held


def time_survey(name: str) -> float:
    data = pd.read_csv(SURVEYS / f"{name}.csv")
    if name == "timss_austria":
        return cpu_seconds(lambda: dif.screen(data, data.columns[4:], group="sex"), repeats=1)
    return cpu_seconds(lambda: dif.screen(data, data.columns[5:], group="state", model="partial_credit"), repeats=1)


def section() -> str:
    rows = []
    for persons, n_groups in [(5_000, 2)]:
        seconds, peak = isolated(time_screen, persons, n_groups)
        peer = run_r("screening_tam.R", grouped(persons, n_groups), 1, conda=True)["seconds"]
        label = f"{persons:,} x 30, {n_groups} groups"
        rows.append([label, f"{seconds:.2f}", f"{peer:.2f}", f"{peer / seconds:.1f}", f"{peak:.0f}"])
    alone = {
        "5,000 x 100, 5% missing": (time_long, 100, 2, 0.05),
        "5,000 x 200, 5% missing": (time_long, 200, 2, 0.05),
        "5,000 x 10, 20 categories": (time_long, 10, 20, 0.0),
    }
    if SURVEYS.exists():
        alone["TIMSS, 174 items in booklets, by sex"] = time_survey, "timss_austria"
        alone["CCES, 4 five-point items, 51 states"] = time_survey, "cces2016"
    for label, call in alone.items():
        seconds, peak = isolated(*call)
        rows.append([label, f"{seconds:.1f}", "", "", f"{peak:.0f}"])
    plain, held = time_covariates()
    return f"""## DIF screen

A whole default screen, with its two fits, the search for anchors, the linking and the Mantel-Haenszel and logistic
statistics, against one `tam.mml.2pl` fit with the groups and no DIF terms. Loading the libraries is left out.

{markdown(["Data", "Screen (s)", "TAM (s)", "Ratio", "Peak (MB)"], rows)}

At 5,000 x 20, holding two numbers and two categories fixed takes {held:.2f} s, which is
{held / plain:.1f} plain screens.
"""
