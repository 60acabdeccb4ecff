"""A survey with two or three scales of binary items, a, b and c, whose traits are kept beside the answers."""

import numpy as np
import pandas as pd

import dif
import rasch

ITEMS = {name: [f"{name}{number}" for number in range(1, 5)] for name in "abc"}
SLOPES, EASINESS = np.array([1.3, 2.2, 1.6, 1.9]), np.array([0.8, 0.2, -0.3, -0.9])


def survey(persons, *, correlation=0.6, gap=0.0, spread=1.0, skew=0.0, seed=0):
    """`correlation` may go by person. Odd rows are group y, with traits `gap` higher and `spread` times as wide."""
    rng, second = np.random.default_rng(seed), np.arange(persons) % 2
    columns = {"group": np.array(["x", "y"])[second], "psu": np.arange(persons) * 20 // persons}
    columns["weight"], common = rng.uniform(0.5, 2, persons), rng.normal(size=persons)
    for name, items in ITEMS.items():
        trait = np.sqrt(correlation) * common + np.sqrt(1 - correlation) * rng.normal(size=persons)
        columns[name] = (np.expm1(skew * trait) / skew if skew else trait) * spread**second + gap * second
        logits = SLOPES * columns[name][:, None] + EASINESS
        columns |= dict(zip(items, (logits + rng.logistic(size=logits.shape) > 0).T * 1, strict=True))
    data = pd.DataFrame(columns)
    return rasch.declare(data, as_coded=data.columns)


def fits(data, names="ab", **options):
    return {name: dif.fit(data, ITEMS[name], **options) for name in names}


def jackknife(data, estimate):
    """The standard errors of some estimates, from leaving out each PSU in turn."""
    found = np.array([estimate(data[data["psu"] != psu]) for psu in data["psu"].unique()])
    return np.sqrt((len(found) - 1) * found.var(axis=0))
