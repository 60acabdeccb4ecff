"""How often the tests of `dif.invariance` reject, and how often the usual rule for a change in CFI does."""

import sys
from functools import partial

import numpy as np

import dif
from benchmarks.harness import markdown
from benchmarks.validation.dif.indices import GRADED, survey
from rasch.common.errors import DataError
from rasch.common.replications import replicate

REPLICATIONS, WITH_DIF = 300, 100
WORLDS = {
    "No DIF": ({}, {}),
    "No DIF, five-point items, skewed trait, skipped answers": (
        {"top": 4, "skewed": True, "skipping": "random"},
        GRADED,
    ),
    "No DIF, weights and 40 PSUs": ({"weighted": True, "by_psu": 0.5}, {"weights": "weight", "psu": "psu"}),
    "One item is 0.6 logits easier": ({"shift": 0.6}, {}),
    "The same, five-point items": ({"shift": 0.6, "top": 4}, GRADED),
}


def rejections(world: dict, options: dict, rng: np.random.Generator) -> list[float]:
    data = survey(rng, items=6, gap=0.5, **world)
    try:
        found = dif.invariance(data, data.filter(like="q").columns, group="group", **options)
    except DataError:
        return [np.nan] * 4
    p_values = np.append(found.table.p_value[["metric", "scalar"]], found.test.p_value)
    return [*np.where(np.isnan(p_values), np.nan, p_values <= 0.05), found.table.delta_cfi["scalar"] <= -0.01]


def section() -> str:
    rows = []
    for name, (world, options) in WORLDS.items():
        replications = WITH_DIF if "shift" in world else REPLICATIONS
        runs = np.array(list(replicate(partial(rejections, world, options), replications, seed=0)))
        rates = (f"{rate:.1%}" for rate in np.nanmean(runs, axis=0))
        rows.append([name, replications, *rates, np.isnan(runs).any(axis=1).sum()])
        print(rows[-1], file=sys.stderr, flush=True)
    headers = ["Survey", "Runs", "Metric", "Scalar", "Exact invariance", "CFI falls by 0.01", "Runs without a test"]
    return f"""## Tests of invariance

Rejections by `dif.invariance` at the 5% level, with six items, binary unless a row says otherwise, and 1,000 persons in
two groups half a standard deviation apart. "Exact invariance" is the test that its sentence reports. The fall in CFI is
from the metric model to the scalar.

{markdown(headers, rows)}
"""
