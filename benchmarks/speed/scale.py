"""A study the size of PISA: per-country Rasch fits, and the comparison of models with and without country DIF."""

import time

import numpy as np
import pandas as pd

import dif
import rasch
from benchmarks.harness import isolated, markdown, peak_mb

COUNTRIES, ITEMS, BOOKLETS = 80, 200, 13
NAMES = [f"q{number + 1}" for number in range(ITEMS)]
ANCHORS = NAMES[::20]


def assessment(persons: int, skipped: float) -> tuple[pd.DataFrame, np.ndarray]:
    """Thirteen booklets of four out of thirteen item sets, each pair of sets together once; and the true DIF."""
    rng = np.random.default_rng(0)
    country, booklet = rng.integers(COUNTRIES, size=persons), rng.integers(BOOKLETS, size=persons)
    trait = rng.normal(0, 0.6, COUNTRIES)[country] + rng.uniform(0.8, 1.4, COUNTRIES)[country] * rng.normal(
        size=persons
    )
    shifts = rng.normal(0, 0.3, (ITEMS, COUNTRIES)) * ~np.isin(NAMES, ANCHORS)[:, None]
    answers = np.empty((ITEMS, persons))
    for item, easiness in enumerate(rng.normal(size=ITEMS)):
        asked = np.isin((item - booklet) % BOOKLETS, [0, 1, 3, 9]) & (rng.random(persons) >= skipped)
        answers[item] = np.where(asked, trait + easiness + shifts[item, country] > rng.logistic(size=persons), np.nan)
    data = pd.DataFrame(answers.T, columns=NAMES, copy=False)
    data["country"] = pd.Categorical.from_codes(country, [f"c{number:02}" for number in range(COUNTRIES)])
    return data, shifts


def study(persons: int, skipped: float) -> list[str]:
    data, shifts = assessment(persons, skipped)
    before, clock = peak_mb(), [time.process_time()]
    fits = rasch.fit_groups(data, NAMES, by="country")
    summary = fits.summary()
    clock.append(time.process_time())
    free = dif.fit(data, NAMES, trait="country", dif="country", anchors=ANCHORS)
    clock.append(time.process_time())
    test = dif.compare({"DIF": free, "none": dif.fit(data, NAMES, trait="country")}).tests.iloc[0]
    clock.append(time.process_time())
    assert free.converged and len(summary) == COUNTRIES and test.df == (ITEMS - len(ANCHORS)) * (COUNTRIES - 1)
    found = free.coefficients[free.coefficients.kind == "dif"]
    truth = (shifts[:, 1:] - shifts[:, :1])[~np.isin(NAMES, ANCHORS)].ravel()
    covered = ((found.lower <= truth) & (truth <= found.upper)).mean()
    seconds = [f"{value:.0f}" for value in np.diff(clock)]
    return [f"{persons:,}", f"{skipped:.0%}", f"{free.n_parameters:,}", *seconds, f"{covered:.1%}", f"{before:,.0f}"]


def section() -> str:
    rows = []
    for skipped in (0.0, 0.02):
        row, peak = isolated(study, 600_000, skipped)
        rows.append([*row, f"{peak:,.0f}"])
        print(rows[-1], flush=True)
    headers = ["Persons", "Skipped", "Parameters", "Rasch fits and R1c (s)", "DIF model (s)", "No DIF, and test (s)"]
    return f"""## A study the size of PISA

Simulated answers to {ITEMS} items in {BOOKLETS} booklets, from {COUNTRIES} countries with their own means and
variances, and country DIF on all items but {len(ANCHORS)}. All settings are the defaults. The target is a peak under
4,000 MB, data included. Answers skipped at random give most persons a set of items, and so an integral, of their own.

{markdown([*headers, "DIF intervals that cover", "MB with the data alone", "Peak MB"], rows)}
"""
