"""Error rates under sampling designs, and how well routed tests are recognised. About two minutes."""

from functools import partial

import numpy as np
import pandas as pd

import dif
import rasch
from benchmarks.harness import markdown
from benchmarks.validation.rasch.calibration import answers
from rasch.cml.routing import find_routing
from rasch.cml.sample import read_sample
from rasch.common.replications import replicate
from rasch.common.significance import rao_scott
from tests.support.routes import NOT_ROUTED, ROUTED

IDEAL_DRAWS, SURVEYS, PANELS, TESTS = 5000, 500, 200, 20
UNTUNED_DRAWS, UNTUNED_DFS = 3000, (3, 7, 15, 40)
SIZES = (200, 500, 2000)


def runs(once, count: int) -> np.ndarray:
    return np.array(list(replicate(once, count, seed=1, workers=1)))


def ideal_rate(design_df: int, df: int, share: float) -> float:
    """The statistic's vector and the PSUs' totals are normal. One design effect is `share` of the sum of all."""
    spreads = np.sqrt(np.append(max(share * (df - 1) / (1 - share), 1), np.ones(df - 1)))
    draws = np.random.default_rng(0).normal(size=(IDEAL_DRAWS, design_df + 1, df)) * spreads
    tests = (rao_scott("", one[0] @ one[0], df, one[1:].T @ one[1:] / design_df, design_df) for one in draws)
    return float(np.mean([test.p_value <= 0.05 for test in tests]))


def few_psus_once(n_psus: int, rng) -> list[bool]:
    """Each PSU has DIF of its own on one item, which averages zero over the population's PSUs."""
    psu, group = np.arange(200 * n_psus) // 200, rng.integers(2, size=200 * n_psus)
    shift = np.outer(rng.normal(0, 0.9, n_psus)[psu] * (group - 0.5), np.arange(6) == 2)
    data = answers(rng, rng.normal(size=len(psu)), 6, shift=shift)
    fit = rasch.fit(data.assign(psu=psu), data.columns, psu="psu")
    return [fit.andersen(group).p_value <= 0.05, fit.r1c().p_value <= 0.05]


def few_psus_table() -> str:
    rows = []
    for design_df in (5, 10):
        equal, *unequal = ([ideal_rate(design_df, df, share) for df in (2, 5, 12)] for share in (0, 0.5, 0.7, 0.9))
        andersen, r1c = runs(partial(few_psus_once, design_df + 1), SURVEYS).mean(axis=0)
        ranges = [f"{np.min(rates):.1%} to {np.max(rates):.1%}" for rates in (equal, unequal)]
        rows.append([design_df, *ranges, f"{andersen:.1%}", f"{r1c:.1%}"])
    return markdown(["Design df", "Equal design effects", "One large design effect", "Andersen's test", "R1c"], rows)


def untuned_rate(design_df: int, effects: np.ndarray, size_spread: float, tail_df: float) -> float:
    """The statistic is the sum of the PSUs' totals, which may differ in size and have heavy tails."""
    rng, n_psus, rejected = np.random.default_rng(1), design_df + 1, 0
    for _ in range(UNTUNED_DRAWS):
        totals = rng.standard_t(tail_df, (n_psus, len(effects))) * np.sqrt(effects)
        totals *= rng.lognormal(0, size_spread, (n_psus, 1))
        total = totals.sum(axis=0)
        rejected += rao_scott("", total @ total, len(effects), n_psus * np.cov(totals.T), design_df).p_value <= 0.05
    return rejected / UNTUNED_DRAWS


def untuned_table() -> str:
    """For each world: the design effects on so many df, the spread of the PSUs' log sizes, and the df of their t."""
    worlds = {
        "Each effect half the last": (lambda df: 0.5 ** np.arange(df), 0, 1e6),
        "Two effects ten times the rest": (lambda df: np.where(np.arange(df) < 2, 10.0, 1.0), 0, 1e6),
        "Effects from 1 to 4, heavy tails": (lambda df: np.linspace(1, 4, df), 0, 4),
        "Effects from 1 to 4, unequal PSUs": (lambda df: np.linspace(1, 4, df), 0.5, 1e6),
    }
    rows = []
    for name, (effects, *shape) in worlds.items():
        rates = [[untuned_rate(design_df, effects(df), *shape) for df in (3, 8, 20)] for design_df in UNTUNED_DFS]
        rows.append([name, *(f"{min(some):.1%} to {max(some):.1%}" for some in rates)])
    return markdown(["World", *(f"{design_df} design df" for design_df in UNTUNED_DFS)], rows)


def panel_once(rng) -> list[float]:
    wave = np.tile([0, 1], 400)
    trait = np.repeat(rng.normal(0, 1.4, 400), 2) + rng.normal(0, 0.5, 800) + 0.3 * wave
    data = answers(rng, trait, 8)
    items, data = list(data), data.assign(wave=wave, id=np.arange(800) // 2)
    fits = (
        dif.fit(data, items, trait="wave", person=person, slopes="equal", shape="normal") for person in ("id", None)
    )
    linked, unlinked = (fit.coefficients.query("kind == 'trait'").iloc[0] for fit in fits)
    return [linked["estimate"], linked["se"], unlinked["se"], linked["lower"] <= 0.3 <= linked["upper"]]


def refused_once(design, persons: int, rng) -> bool:
    data: pd.DataFrame = design(rng, persons)
    sample = read_sample(rasch.declare(data, as_coded=data.columns), data.columns, "partial_credit", None, "keep")
    return find_routing(data, sample) is not None


def routing_table() -> str:
    rows = []
    for name, design in (ROUTED | NOT_ROUTED).items():
        shares = [runs(partial(refused_once, design, persons), TESTS).mean() for persons in SIZES]
        rows.append([name, "yes" if name in ROUTED else "no", *(f"{share:.0%}" for share in shares)])
    return markdown(["Design", "Answers decide the items", *(f"{persons:,} persons" for persons in SIZES)], rows)


def section() -> str:
    estimates, linked, unlinked, covered = runs(panel_once, PANELS).T
    return f"""## Sampling designs and routed tests

**Few PSUs.** How often the Rao-Scott test rejects a true hypothesis at the 5% level. The first two columns are for
normal statistics on 2, 5 and 12 df, with {IDEAL_DRAWS:,} draws each; the large effect is 50, 70 or 90% of the sum of
all. The last two are for {SURVEYS:,} surveys of six items and 200 persons in each PSU, in which one item's DIF varies
between the PSUs. Their Monte Carlo error is 1 point.

{few_psus_table()}

The test has two constants that were tuned on that table. These worlds played no part in it. Each range is over
statistics on 3, 8 and 20 df, with {UNTUNED_DRAWS:,} draws each, and a Monte Carlo error of 0.4 points.

{untuned_table()}

**Panels.** In {PANELS} panels of 400 persons, two waves and eight Rasch items, the change had a standard deviation
of {estimates.std(ddof=1):.3f}. Its mean standard error was {linked.mean():.3f} with `person=`, and
{unlinked.mean():.3f} without. With it, {covered.mean():.1%} of the 95% intervals held the true change.

**Routed tests.** The share of {TESTS} simulated tests that `rasch.fit` refuses. Unless the row says otherwise, six
binary items come first, and then six easy or six hard ones. The adaptive tests give each person 15 of 50 items.
The check's limits were set with these designs in view.

{routing_table()}
"""
