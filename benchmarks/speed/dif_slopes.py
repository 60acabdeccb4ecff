"""The default DIF model beside the two-parameter model of TAM, R's mirt and Python's mirt."""

import time
import tracemalloc
import warnings
from collections.abc import Callable

import pandas as pd

import dif
from benchmarks.harness import cpu_seconds, markdown, run_r
from benchmarks.workloads import scale

SIZES = [(5_000, 10), (20_000, 4), (100_000, 30)]


def python_mirt(data: pd.DataFrame) -> dict:
    from mirt.multigroup import fit_multigroup

    answers, groups = data.drop(columns="group").to_numpy(), data.group.to_numpy(str)
    with warnings.catch_warnings(action="ignore"):
        start = time.process_time()
        fit = fit_multigroup(answers, groups, model="2PL", invariance="scalar")
    return {"seconds": time.process_time() - start, "deviance": -2 * fit.log_likelihood}


PEERS = {
    "TAM": lambda data: run_r("dif_slopes.R", data, "TAM", conda=True),
    "R's mirt": lambda data: run_r("dif_slopes.R", data, "mirt", conda=True),
    "Python's mirt": python_mirt,
}


def memory_of(call: Callable[[], object], data: pd.DataFrame) -> float:
    """The most that the call allocates, as a multiple of the data's size."""
    tracemalloc.start()
    call()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return float(peak / data.memory_usage().sum())


def rows_of(persons: int, n_items: int) -> list[list[str]]:
    data = scale("slopes", persons, n_items)
    options = {"items": list(data.columns[:n_items]), "trait": "group"}
    plain = dif.fit(data, **options, slopes="free", shape="normal").deviance
    seconds = cpu_seconds(lambda: dif.fit(data, **options), repeats=3 if n_items > 10 else 25)
    memory = memory_of(lambda: dif.fit(data, **options), data)
    rows = []
    for name, peer in PEERS.items():
        found = peer(data)
        ours = [f"{persons:,} x {n_items}", f"{seconds:.3f}", f"{memory:.1f}"] if not rows else [""] * 3
        rows.append(
            [
                *ours,
                name,
                f"{found['seconds']:.2f}",
                f"{found['seconds'] / seconds:.0f}",
                f"{found['deviance'] - plain:+.2f}",
            ]
        )
        print(rows[-1], flush=True)
    return rows


def section() -> str:
    headers = ["Persons x items", "raschdif (s)", "Memory", "Peer", "Peer (s)", "Ratio", "Peer's deviance"]
    return f"""## The default DIF model

Two groups on the `slopes` scale of `benchmarks/workloads.py`, with no DIF terms. raschdif fits shrunk slopes and the
trait's shape, with all standard errors, and is timed from a DataFrame to the result as the best of repeated calls. The
peers fit free slopes and a normal trait with their default settings, and are timed once; only R's mirt gives the full
covariance. Memory is the most that the fit allocates, as a multiple of the DataFrame's size. A peer's deviance is given
less raschdif's for the peer's own model.

{markdown(headers, [row for size in SIZES for row in rows_of(*size)])}
"""
