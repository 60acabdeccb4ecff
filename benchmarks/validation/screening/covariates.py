"""Screens that hold covariates fixed, and screens along a number, on scales drawn at random."""

from functools import partial

import numpy as np
import pandas as pd

import dif
from benchmarks.harness import markdown
from rasch.common.replications import replicate

RUNS = 200


def drawn(rng: np.random.Generator, **logits: float) -> tuple[pd.DataFrame, dict[str, object], dict[str, float]]:
    """The data, the screen's options, and the truth. `logits` adds group, age or its square to the first item."""
    n, n_items, graded = int(rng.choice([600, 1500])), int(rng.choice([6, 10, 14])), rng.random() < 0.3
    second = np.arange(n) % 2
    age = rng.choice([rng.normal(size=n), rng.uniform(-1.7, 1.7, n)]) + rng.uniform(0.5, 1.2) * second
    age = (age - age.mean()) / age.std()
    gap, trend, spreading = rng.uniform(-0.4, 0.4), rng.uniform(0, 0.5), rng.uniform(-0.1, 0.1)
    left = rng.choice([rng.normal(size=n), (rng.gamma(6, size=n) - 6) / 6**0.5]) * np.exp(spreading * age)
    trait = left + trend * age + gap * (second - 0.5) + logits.get("bend", 0) * (age**2 - 1)
    by_item = 1.4 * np.exp(rng.normal(0, 0.25, n_items)) * (trait[:, None] - rng.uniform(-1, 1, n_items))
    by_item[:, 0] += sum(
        logits.get(name, 0) * x for name, x in (("group", second), ("age", age), ("square", age**2 - 1))
    )
    answers = np.digitize(by_item + rng.logistic(size=by_item.shape), [-1.5, 0, 1.5] if graded else [0])
    data = pd.DataFrame(answers).add_prefix("q").assign(group=second, age=50 + 15 * age, weight=rng.gamma(6, size=n))
    options = {
        "items": data.columns[:n_items],
        "model": "partial_credit",
        "weights": rng.choice([None, None, "weight"]),
    }
    line = np.polyfit(age, trait - left, 1)
    truth = {
        "gap": gap / np.sqrt(np.mean(left**2) + trend**2 * age[::2].var()),
        "trend": line[0] / np.sqrt(np.mean(left**2) + np.var(trait - left - np.polyval(line, age))),
    }
    return data, options, truth


def by_group(logits: dict[str, float], rng: np.random.Generator) -> list[bool]:
    data, options, truth = drawn(rng, **logits)
    alone, held = (dif.screen(data, group="group", given=given, **options) for given in (None, "age"))
    flags = ["q0" in each.flagged if "group" in logits else bool(each.flagged) for each in (alone, held)]
    gap = held.means.iloc[1]
    return [*flags, gap["lower"] <= truth["gap"] <= gap["upper"], held.verdict == "adjust"]


def along_age(logits: dict[str, float], rng: np.random.Generator) -> list[bool]:
    data, options, truth = drawn(rng, **logits)
    found = dif.screen(data, along="age", **options)
    covers = found.trend["lower"] <= truth["trend"] <= found.trend["upper"]
    verdicts = [found.verdict == verdict for verdict in ("comparable", "adjust")]
    return [bool(found.flagged), covers, *verdicts, bool(found.bent), found.trait_is_bent]


def rows(task, worlds: dict[str, dict[str, float]], runs: int) -> list[list[str]]:
    shares = (np.mean(list(replicate(partial(task, logits), runs, seed=25)), axis=0) for logits in worlds.values())
    return [[name, *(f"{share:.1%}" for share in row)] for name, row in zip(worlds, shares, strict=True)]


def section() -> str:
    held = rows(by_group, {"Age, by 0.6 for each SD": {"age": 0.6}, "The group, by 0.8": {"group": 0.8}}, RUNS)
    along = rows(along_age, {"None": {}}, RUNS)
    others = {
        "Age, by 0.6": {"age": 0.6},
        "Its square, by 0.4": {"square": 0.4},
        "None; the trait bends": {"bend": 0.2},
    }
    along += rows(along_age, others, RUNS // 2)
    return f"""## DIF screen: covariates and numbers

Each run draws 600 or 1,500 persons, 6 to 14 binary or graded items, a normal or skewed trait whose mean and spread
change with age, and two groups that are 0.5 to 1.2 standard deviations apart in age. A third are weighted. Nothing was
tuned to these scales. One item has DIF, in logits.

Screens by group, in {RUNS} runs a row. Where the DIF is by age, any flag is false. Where it is by group, the flags are
for that item, and show what `given` costs in power.

{markdown(["DIF by", "Flags, alone", "Flags, given age", "Gap covered", '"adjust"'], held)}

Screens along age, in {RUNS} runs without DIF and {RUNS // 2} in the other rows.

{markdown(["DIF by", "Any flag", "Trend covered", '"comparable"', '"adjust"', "An item bent", "Trait bent"], along)}
"""
