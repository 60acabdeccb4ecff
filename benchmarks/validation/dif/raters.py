"""Raters as a term of the trait and essays as clusters, beside TAM's many-facet model."""

import numpy as np

import dif
from benchmarks import workloads
from benchmarks.harness import markdown, run_r

ITEMS = ["q1", "q2", "q3"]
OPTIONS = {"trait": "rater", "cluster": "essay", "model": "partial_credit"}
FACETS = {"slopes": "equal", "shape": "normal", "variance_by": None}
RUNS = 40


def beside_tam(halo: float) -> list[list[str]]:
    data = workloads.essays(400, halo=halo)
    tam = run_r("dif_raters.R", data, conda=True)
    leniency = tam["severity"][0] - np.array(tam["severity"][1:])
    rows = [[f"{halo:g}", "TAM", f"{tam['deviance']:.2f}", f"{tam['variance']:.3f}", "", ""]]
    for name, options in (("Equal slopes, normal", FACETS), ("Default", {})):
        fit = dif.fit(data, ITEMS, **OPTIONS, **options)
        gap = np.abs(fit.coefficients.query("kind == 'trait'").estimate - leniency).max()
        variances = fit.variances["essay"], fit.variances.drop("essay").mean()
        rows.append(["", name, f"{fit.deviance:.2f}", *(f"{value:.3f}" for value in (*variances, gap))])
    return rows


def rates(seed: int) -> list[float]:
    data = workloads.essays(200, seed=seed, halo=0.6, criterion_sd=0.7)
    table = dif.fit(data, ITEMS, dif={"q2": "rater"}, **OPTIONS).coefficients
    raters, truth = table[table.kind == "trait"], data.attrs["leniency"]
    return [
        ((raters.lower < truth) & (truth < raters.upper)).mean(),
        (table.p_value[table.kind == "dif"] < 0.05).mean(),
    ]


def section() -> str:
    headers = ["Halo", "Model", "Deviance", "Essays' variance", "Ratings' variance", "Largest gap to TAM's raters"]
    covered, false = np.mean([rates(seed) for seed in range(RUNS)], axis=0)
    return f"""## Raters

`essays` of `benchmarks/workloads.py`: 400 essays, each marked on three criteria by two of six raters, fitted with
`trait="rater", cluster="essay"` and by TAM's `tam.mml.mfr`. The halo is the standard deviation of what one rater sees
in one essay. TAM's model has none, so the two are the same model only where it is estimated at zero.

{markdown(headers, [row for halo in (0, 0.6) for row in beside_tam(halo)])}

In {RUNS} sets of 200 essays with a halo, whose criteria also vary from essay to essay, the default model's 95%
intervals covered {covered:.1%} of the raters' true leniencies, and {false:.1%} of its tests found a rater's DIF where
there was none.
"""
