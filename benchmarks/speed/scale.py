"""A study the size of PISA: each country's Rasch fit, models with and without DIF, and the way from file to means."""

import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.linalg import hadamard

import dif
import rasch
import raschdif
from benchmarks.harness import isolated, markdown

PERSONS, COUNTRIES, ITEMS, BOOKLETS, REPLICATES = 600_000, 80, 200, 13, 80
NAMES = [f"q{number + 1}" for number in range(ITEMS)]
ANCHORS = NAMES[::20]
SKIPPED, FEW_COUNTRIES = 0.02, 8
STUDY = f"""
[data]
file = "assessment.parquet"

[design]
weights = "weight"
replicates = "replicate*"
replicate_method = "brr"
fay = 0.5

[scales.Assessment]
items = {NAMES}

[screen]
group = "country"
"""


def assessment(persons: int, skipped: float, countries: int = COUNTRIES) -> tuple[pd.DataFrame, np.ndarray, np.ndarray]:
    """Thirteen booklets of four out of thirteen item sets, each pair of sets together once.

    Also returns the true DIF, and each country's true gap from the first, in pooled standard deviations.
    """
    rng = np.random.default_rng(0)
    country, booklet = rng.integers(countries, size=persons), rng.integers(BOOKLETS, size=persons)
    means, sds = rng.normal(0, 0.6, countries), rng.uniform(0.8, 1.4, countries)
    trait = means[country] + sds[country] * rng.normal(size=persons)
    shifts = rng.normal(0, 0.3, (ITEMS, countries)) * ~np.isin(NAMES, ANCHORS)[:, None]
    answers = np.empty((ITEMS, persons))
    for item, easiness in enumerate(rng.normal(size=ITEMS)):
        asked = np.isin((item - booklet) % BOOKLETS, [0, 1, 3, 9]) & (rng.random(persons) >= skipped)
        answers[item] = np.where(asked, trait + easiness + shifts[item, country] > rng.logistic(size=persons), np.nan)
    data = pd.DataFrame(answers.T, columns=NAMES, copy=False)
    data["country"] = pd.Categorical.from_codes(country, [f"c{number:02}" for number in range(countries)])
    return data, shifts, (means - means[0]) / np.sqrt(np.mean(sds**2))


def with_weights(data: pd.DataFrame) -> pd.DataFrame:
    """Fay's replicates for 80 pairs of schools in each country, each adjusted a little as if for nonresponse."""
    rng = np.random.default_rng(1)
    n_countries, n_schools = len(data["country"].cat.categories), 2 * REPLICATES
    school = data["country"].cat.codes.to_numpy(int) * n_schools + rng.integers(n_schools, size=len(data))
    signs = np.tile(np.kron(hadamard(128)[1 : REPLICATES + 1, 1 : REPLICATES + 1], [[1], [-1]]), (n_countries, 1))
    factors = (1 + signs / 2) * rng.lognormal(0, 0.02, signs.shape)
    weight = rng.lognormal(3, 0.5, len(signs))[school]
    replicates = {f"replicate{k + 1}": (weight * factors[school, k]).round(4) for k in range(REPLICATES)}
    return pd.concat([data, pd.DataFrame({"weight": weight, **replicates}, copy=False)], axis=1)


def write_study(folder: Path, persons: int, countries: int = COUNTRIES) -> np.ndarray:
    data, _, gaps = assessment(persons, SKIPPED, countries)
    with_weights(data).to_parquet(folder / "assessment.parquet")
    (folder / "study.toml").write_text(STUDY, encoding="utf-8")
    return gaps


def from_file(folder: Path, gaps: np.ndarray) -> tuple[float, float]:
    """The CPU seconds of the whole run, and the share of the countries' intervals that hold their true gap."""
    start = time.process_time()
    run = raschdif.run(folder / "study.toml")
    seconds = time.process_time() - start
    means = raschdif.load_results(run.folder)["results"]["Screening for DIF"]["Assessment"]["means"]
    return seconds, float(((means["lower"] <= gaps) & (gaps <= means["upper"]))[1:].mean())


def models(skipped: float) -> list[str]:
    data, shifts, _ = assessment(PERSONS * FEW_COUNTRIES // COUNTRIES, skipped, FEW_COUNTRIES)
    clock = [time.process_time()]
    summary = rasch.fit_groups(data, NAMES, by="country").summary()
    clock.append(time.process_time())
    free = dif.fit(data, NAMES, trait="country", dif="country", anchors=ANCHORS)
    clock.append(time.process_time())
    test = dif.compare({"DIF": free, "none": dif.fit(data, NAMES, trait="country")}).tests.iloc[0]
    clock.append(time.process_time())
    assert free.converged and len(summary) == FEW_COUNTRIES and test.df == (ITEMS - len(ANCHORS)) * (FEW_COUNTRIES - 1)
    found = free.coefficients[free.coefficients.kind == "dif"]
    truth = (shifts[:, 1:] - shifts[:, :1])[~np.isin(NAMES, ANCHORS)].ravel()
    covered = ((found.lower <= truth) & (truth <= found.upper)).mean()
    return [f"{skipped:.0%}", *(f"{seconds:.1f}" for seconds in np.diff(clock)), f"{covered:.1%}"]


def whole_study() -> tuple[float, float, float]:
    """Seconds, coverage and peak MB. The file is written by another process, so that it adds to neither figure."""
    with tempfile.TemporaryDirectory() as folder:
        gaps, _ = isolated(write_study, Path(folder), PERSONS)
        (seconds, covered), peak = isolated(from_file, Path(folder), gaps)
    return seconds, covered, peak


def section() -> str:
    seconds, covered, peak = whole_study()
    whole = ["From file to appendix", f"{seconds:.0f}", f"{peak:,.0f}", f"{covered:.0%}"]
    rows = [isolated(models, skipped)[0] for skipped in (0.0, SKIPPED)]
    headers = ["Skipped", "Rasch fits and R1c (s)", "DIF model (s)", "No DIF, and test (s)", "DIF intervals that cover"]
    return f"""## A study the size of PISA

The data are simulated answers of {PERSONS:,} persons to {ITEMS} items in {BOOKLETS} booklets. The {COUNTRIES} countries
have their own means and variances, and DIF on all items but {len(ANCHORS)}. All settings are the defaults.

With {SKIPPED:.0%} of the answers skipped, sampling weights and {REPLICATES} replicate weights, `raschdif run` goes from
a Parquet file through `[screen]` to the written appendix. Every item's slope is tested in every country, and the 95%
intervals of the countries' means include the linking error.

{markdown(["Study", "Seconds", "Peak MB", "Intervals that hold the true gap"], [whole])}

Answers skipped at random give most persons a set of items, and so an integral, of their own. This table shows what that
costs on a tenth of the study: {FEW_COUNTRIES} countries of the same size, without weights.

{markdown(headers, rows)}
"""
