"""The graded model and guessing beside R's mirt."""

import pandas as pd

import dif
from benchmarks.harness import SURVEYS, cpu_seconds, markdown, run_r
from benchmarks.speed.dif_slopes import memory_of
from benchmarks.workloads import scale

PLAIN = {"slopes": "free", "shape": "normal"}


def row(name: str, data: pd.DataFrame, **family: object) -> list[str]:
    items, is_large = data.columns.drop("group", errors="ignore"), len(data) > 10_000
    options = {"trait": "group" if "group" in data else None, **family}

    def fit(**model: str) -> dif.Fit:
        return dif.fit(data, items, **options, **model)

    peers = [
        run_r("dif_families.R", data, *family.values(), "default", conda=True) for _ in range(1 if is_large else 3)
    ]
    theirs = min(peer["seconds"] for peer in peers)
    plain, default = (cpu_seconds(call, repeats=3 if is_large else 25) for call in (lambda: fit(**PLAIN), fit))
    times = [f"{theirs:.2f}", f"{plain:.3f}", f"{theirs / plain:.0f}", f"{default:.3f}", f"{theirs / default:.0f}"]
    memory = f"{memory_of(fit, data):.1f}" if is_large else ""
    return [name, *times, memory, f"{peers[0]['deviance'] - fit(**PLAIN).deviance:+.2f}"]


def section() -> str:
    rows = [
        row(
            "Graded, depression scale, 799 x 10", pd.read_csv(SURVEYS / "depression.csv").iloc[:, 3:13], model="graded"
        ),
        row("Graded, 100,000 x 20", scale("graded", 100_000, 20), model="graded"),
        row("Guessing of 0.2, 5,000 x 30", scale("guessing", 5_000, 30), guessing=0.2),
    ]
    headers = ["Data", "mirt (s)", "Same model (s)", "Ratio", "Default (s)", "Ratio", "Memory", "mirt's deviance"]
    return f"""## Graded answers and guessing

R's mirt fits free slopes and a normal trait, with standard errors and at its default settings. raschdif fits the same
model, and then its default, with shrunk slopes and a flexible trait. The simulated scales have two groups. Times are
the best of repeated calls, but mirt fits the largest once. Memory, which is the default's, and mirt's deviance are
given as in the table above.

{markdown(headers, rows)}
"""
