"""Conditional ML against psychotools."""

import numpy as np
import pandas as pd

import rasch
from benchmarks.harness import SURVEYS, cpu_seconds, isolated, markdown, run_r
from benchmarks.workloads import survey


def binary(persons: int) -> pd.DataFrame:
    return survey(persons, 30).filter(regex=r"^q\d")


def with_gaps(persons: int) -> pd.DataFrame:
    return binary(persons).mask(np.random.default_rng(1).random((persons, 30)) < 0.05)


def five_point(persons: int) -> pd.DataFrame:
    rng = np.random.default_rng(0)
    trait, columns = rng.normal(0, 1.3, (persons, 1)), {}
    for number, location in enumerate(np.linspace(-1, 1, 20), start=1):
        logits = np.cumsum(trait - np.append(0, location + np.linspace(-1.2, 1.2, 4)), axis=1)
        columns[f"q{number}"] = (logits + rng.gumbel(size=logits.shape)).argmax(axis=1)
    return pd.DataFrame(columns)


def timss(persons: int) -> pd.DataFrame:
    data = pd.read_csv(SURVEYS / "timss_austria.csv").iloc[:, 4:]
    return pd.concat([data] * (persons // len(data)), ignore_index=True)


# Name, data, persons, our model, the peer's function, its repeats, and the target.
WORKLOADS = [
    ("30 binary items", binary, 100_000, "rasch", "raschmodel", 3, 20),
    ("30 binary items, 5% missing", with_gaps, 100_000, "rasch", "raschmodel", 1, 20),
    ("20 five-point items", five_point, 100_000, "partial_credit", "pcmodel", 1, 20),
    ("TIMSS, 174 items in booklets", timss, 4_668, "rasch", "raschmodel", 3, 5),
]


def time_fit(make, persons: int, model: str) -> tuple[float, float]:
    data = make(persons)
    seconds = cpu_seconds(lambda: rasch.fit(data, data.columns, model=model).thresholds, repeats=3)
    return seconds, rasch.fit(data, data.columns, model=model).conditional_loglik


def section() -> str:
    rows = []
    for name, make, persons, model, function, repeats, target in WORKLOADS:
        (seconds, loglik), peak = isolated(time_fit, make, persons, model)
        peer = run_r("psychotools.R", make(persons), function, repeats)
        comparison = [f"{peer['seconds']:.2f}", f"{peer['seconds'] / seconds:.0f}", target]
        rows.append(
            [name, f"{persons:,}", f"{seconds:.3f}", f"{peak:.0f}", *comparison, f"{loglik - peer['loglik']:.3f}"]
        )
        (seconds, _), peak = isolated(time_fit, make, 10 * persons, model)
        rows.append(["", f"{10 * persons:,}", f"{seconds:.3f}", f"{peak:.0f}", "", "", "", ""])
    headers = ["Data", "Persons", "Seconds", "Peak MB", "psychotools", "Ratio", "Target", "Log-likelihood gain"]
    small = survey(300, 4)
    milliseconds = 1000 * cpu_seconds(lambda: rasch.fit(small, ["q1", "q2", "q3", "q4"]).difficulties, repeats=20)
    return f"""## Conditional maximum likelihood

CPU seconds of `rasch.fit` from a DataFrame to estimates with standard errors, beside psychotools' `raschmodel` and
`pcmodel` at their defaults. Peak memory is the whole process's, making the data included. The last column is our
maximum less the peer's. The peer was not run at ten times the size.

{markdown(headers, rows)}

A fit of 300 persons and 4 items takes {milliseconds:.1f} ms.
"""
