"""The size and the power of the test of fit, `Fit.indices`."""

import sys
from functools import partial

import numpy as np
import pandas as pd
from scipy.special import ndtr

import dif
from benchmarks.harness import markdown
from rasch.common.errors import DataError
from rasch.common.replications import replicate

REPLICATIONS = 400
GRADED = {"model": "graded"}
# What each row changes in `survey`, and the options of its fit.
WORLDS = {
    "Complete answers": ({}, {}),
    "Five-point items": ({"top": 4}, GRADED),
    "Four five-point items, skewed trait": ({"top": 4, "items": 4, "skewed": True}, GRADED),
    "Skewed trait, 5,000 persons": ({"skewed": True, "persons": 5000}, {}),
    "The same, fitted as normal": ({"skewed": True, "persons": 5000}, {"shape": "normal"}),
    "Guessing": ({"guessing": 0.2}, {"guessing": 0.2}),
    "A fifth of the answers skipped": ({"skipping": "random"}, {}),
    "More skipped at a low trait": ({"skipping": "trait"}, {}),
    "18 items in three booklets": ({"skipping": "booklets", "items": 18}, {}),
    "30 items, 200 persons": ({"items": 30, "persons": 200}, {}),
    "Two groups of 100, five-point items": ({"top": 4, "persons": 200, "gap": 1.0}, GRADED | {"trait": "group"}),
    "Two groups and age": ({"gap": 0.5, "by_age": 0.5}, {"trait": "group + age"}),
    "Weights that depend on the answers": ({"weighted": True}, {"weights": "weight"}),
    "Those weights and 40 PSUs": ({"weighted": True, "by_psu": 0.5}, {"weights": "weight", "psu": "psu"}),
    "The same, with the design ignored": ({"weighted": True, "by_psu": 0.5}, {}),
    "Two traits that correlate 0.7": ({"correlation": 0.7}, {}),
}


def survey(
    rng: np.random.Generator,
    *,
    persons: int = 1000,
    items: int = 8,
    top: int = 1,
    skewed: bool = False,
    guessing: float = 0.0,
    correlation: float = 1.0,
    gap: float = 0.0,
    shift: float = 0.0,
    by_age: float = 0.0,
    by_psu: float = 0.0,
    skipping: str = "",
    weighted: bool = False,
) -> pd.DataFrame:
    """Graded items with unequal slopes. `shift` is DIF on the second item, in logits.

    PSUs differ in the trait by `by_psu`, and in each item by half that, which leaves the whole population's model true.
    """
    n = persons * (2 if weighted else 1)
    group, age, psu = rng.integers(2, size=n), rng.integers(18, 81, n), rng.integers(40, size=n)
    trait = (rng.gamma(4, size=n) - 4) / 2 if skewed else rng.normal(size=n)
    trait += gap * (group - 0.5) + by_age * (age - 49) / 18 + by_psu * rng.normal(size=40)[psu]
    other = correlation * trait + np.sqrt(1 - correlation**2) * rng.normal(size=n)
    logits = np.where(np.arange(items) % 2, other[:, None], trait[:, None]) * 1.4 * np.exp(rng.normal(0, 0.25, items))
    logits += np.linspace(-1.2, 1.2, items) + np.outer(group, np.arange(items) == 1) * shift
    normal = (rng.normal(size=(n, items)) + by_psu / 2 * rng.normal(size=(40, items))[psu]) / np.hypot(1, by_psu / 2)
    logits += np.log(ndtr(normal) / ndtr(-normal))
    answers = (logits[..., None] > 1.2 * (np.arange(top) - (top - 1) / 2)).sum(axis=2).astype(float)
    answers[rng.random(answers.shape) < guessing] = 1
    drawn = np.where(answers[:, 0] + answers[:, 1] == top, 0.25, 0.7) if weighted else np.ones(n)
    if skipping == "booklets":
        answers[np.arange(items) % 3 == rng.integers(3, size=(n, 1))] = np.nan
    elif skipping:
        answers[rng.random(answers.shape) < (0.4 * ndtr(-trait[:, None]) if skipping == "trait" else 0.2)] = np.nan
    data = pd.DataFrame(answers).add_prefix("q").assign(group=np.array(["a", "b"])[group], age=age, psu=psu)
    return data.assign(weight=1 / drawn)[rng.random(n) < drawn]


def one_fit(world: dict, options: dict, rng: np.random.Generator) -> list[float]:
    data = survey(rng, **world)
    try:
        found = dif.fit(data, data.filter(like="q").columns, **options).indices()
    except DataError:
        return [np.nan] * 4
    return [found.p_value <= 0.05, found.statistic / found.df, found.rmsea, found.cfi]


def section() -> str:
    rows = []
    for name, (world, options) in WORLDS.items():
        runs = np.array(list(replicate(partial(one_fit, world, options), REPLICATIONS, seed=0)))
        rejected, mean, rmsea, cfi = np.nanmean(runs, axis=0)
        rows.append([name, f"{rejected:.1%}", f"{mean:.2f}", f"{rmsea:.3f}", f"{cfi:.3f}", np.isnan(runs[:, 0]).sum()])
        print(rows[-1], file=sys.stderr, flush=True)
    return f"""## The test of a model's fit

Rejections by `fit.indices()` at the 5% level, and the means of its figures, for the default model. Unless a row says
otherwise there are 1,000 persons and eight binary items with unequal slopes. The skewed trait has a skewness of 1, and
is none of the shapes that the model can take. Each row has {REPLICATIONS} runs, so a rate near 5% has a
standard error of 1 point.

{markdown(["Survey", "Rejected", "Statistic / df", "RMSEA", "CFI", "Runs without a test"], rows)}
"""
