"""`dif.between_clusters` beside glmmTMB, and how its time grows with the clusters."""

from functools import partial

import pandas as pd

import dif
from benchmarks.harness import SURVEYS, cpu_seconds, markdown, run_r
from tests.support.clustered import OPTIONS, survey

MOST_SECONDS = 360


def timss() -> pd.DataFrame:
    options = pd.read_csv(SURVEYS / "timss_options.csv", dtype=object)
    keys = pd.read_csv(SURVEYS / "timss_options_items.csv", dtype=object).set_index("item")["key"]
    right = {item: (options[item] == key).astype(float).where(options[item].notna()) for item, key in keys.items()}
    return pd.DataFrame(right | {"cluster": options["school"].astype(int)})


def growth(n_clusters: int) -> list[str]:
    data, items, _ = survey(n_clusters, 10, [0, 0, 0, 0, 0.3, 0.3, 0.6, 0.6])
    seconds = cpu_seconds(partial(dif.between_clusters, data, items, cluster="cluster"), repeats=1)
    return [f"{n_clusters:,}", f"{seconds:.1f}", f"{1000 * seconds / n_clusters:.1f}"]


def section() -> str:
    data = timss()
    peer = run_r("dif_between.R", data, MOST_SECONDS, "ML")
    run, over = (
        partial(dif.between_clusters, data, data.columns[:-1], cluster="cluster"),
        "" if peer["finished"] else "over ",
    )
    times = {"The same model": cpu_seconds(partial(run, **OPTIONS["rasch"]), 2), "The default": cpu_seconds(run, 1)}
    rows = [[name, f"{ours:.1f}", f"{over}{peer['seconds'] / ours:.0f}"] for name, ours in times.items()]
    ending = "finished after" if peer["finished"] else "was stopped unfinished after"
    return f"""## Variation between clusters

All of TIMSS 2007 in Russia: 4,472 pupils of 210 schools, with 117 items in booklets. glmmTMB fits the Rasch model with
a variance for each item, without their intervals, and {ending} {peer["seconds"]:.0f} seconds.

{markdown(["Model", "Seconds", "Ratio"], rows)}

The default, on eight items and ten persons in each cluster. Most of the time is the first fit's, whose quadrature takes
more nodes in a larger sample.

{markdown(["Clusters", "Seconds", "Milliseconds a cluster"], [growth(n) for n in (250, 1000, 4000)])}
"""
