"""A whole DIF screen against one TAM fit."""

import pandas as pd

import dif
from benchmarks.harness import SURVEYS, cpu_seconds, isolated, markdown, run_r
from benchmarks.workloads import survey

ITEMS = [f"q{number}" for number in range(1, 31)]


def grouped(persons: int, n_groups: int) -> pd.DataFrame:
    data = survey(persons, len(ITEMS))
    return data.assign(group=data["lib"] if n_groups == 2 else 2 * (data["cons"] + 2 * data["lib"]) + data["college"])


def time_screen(persons: int, n_groups: int) -> float:
    data = grouped(persons, n_groups)
    return cpu_seconds(lambda: dif.screen(data, ITEMS, group="group"), repeats=3)


def time_survey(name: str) -> float:
    data = pd.read_csv(SURVEYS / f"{name}.csv")
    if name == "timss_austria":
        return cpu_seconds(lambda: dif.screen(data, data.columns[4:], group="sex"), repeats=1)
    data[["angryracism", "whiteadv"]] = 6 - data[["angryracism", "whiteadv"]]
    return cpu_seconds(lambda: dif.screen(data, data.columns[5:], group="state", model="partial_credit"), repeats=1)


def section() -> str:
    rows = []
    for persons, n_groups, target in ((5_000, 2, "above 1"), (5_000, 6, "above 1"), (50_000, 2, "")):
        seconds, peak = isolated(time_screen, persons, n_groups)
        peer = run_r("screening_tam.R", grouped(persons, n_groups), 3 if target else 1, conda=True)["seconds"]
        label = f"{persons:,} x 30, {n_groups} groups"
        rows.append([label, f"{seconds:.2f}", f"{peer:.2f}", f"{peer / seconds:.1f}", target, f"{peak:.0f}"])
    surveys = {
        "timss_austria": "TIMSS, 174 items in booklets, by sex",
        "cces2016": "CCES, 4 five-point items, 51 states",
    }
    for name, label in surveys.items():
        if (SURVEYS / f"{name}.csv").exists():
            seconds, peak = isolated(time_survey, name)
            rows.append([label, f"{seconds:.1f}", "", "", "", f"{peak:.0f}"])
    return f"""## DIF screen

A whole screen, with the search for anchors and the Mantel-Haenszel and logistic statistics, against one `tam.mml` fit
with the groups and no DIF terms. Loading TAM and statsmodels is left out, except that the two real surveys' times
include statsmodels.

{markdown(["Data", "Screen (s)", "TAM (s)", "Ratio", "Target", "Peak (MB)"], rows)}
"""
