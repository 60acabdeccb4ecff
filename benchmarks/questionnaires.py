"""Simulated surveys with several scales, named a, b, c and so on, whose traits are kept beside the answers."""

from string import ascii_lowercase

import numpy as np
import pandas as pd

import rasch

GAP = 0.5
"""Of group y over group x on every trait, in the standard deviations of x."""


def _traits(rng: np.random.Generator, world: str, correlation: np.ndarray, n_scales: int) -> np.ndarray:
    """(scale, person), with a mean of 0 and a variance of 1."""
    size = (n_scales, len(correlation))
    if world == "gamma":  # sums of a common and an own part, with a skewness of 1.15
        return (rng.gamma(3 * correlation) + rng.gamma(3 * (1 - correlation), size=size) - 3) / np.sqrt(3)
    normal = np.sqrt(correlation) * rng.normal(size=size[1]) + np.sqrt(1 - correlation) * rng.normal(size=size)
    # A lognormal trait with a skewness of 1.3.
    return (np.exp(0.4 * normal - 0.08) - 1) / np.sqrt(np.expm1(0.16)) if world == "lognormal" else normal


def questionnaire(world: str, persons: int, n_scales: int, seed: int = 0, n_items: int = 6) -> pd.DataFrame:
    """Scales of three-point items with unequal slopes, of which a tenth of the answers are skipped.

    The traits correlate 0.4 in group x and 0.7 in y, where they are also a quarter wider. In the world "schools", a
    fifth of their variance lies between schools of 20, and persons with a high first trait are oversampled.
    """
    rng, second = np.random.default_rng(seed), np.arange(persons) % 2
    school, correlation, weight = np.arange(persons) // 20, 0.4 + 0.3 * second, np.ones(persons)
    traits = _traits(rng, world, correlation, n_scales)
    if world in ("schools", "clusters"):
        effects = _traits(rng, world, np.full(school[-1] + 1, 0.8), n_scales)[:, school]
        traits = np.sqrt(0.8) * traits + np.sqrt(0.2) * effects
    if world == "schools":
        # Persons are drawn from a mixture that favours high traits, and the weight is the ratio of the densities.
        moved = rng.random(persons) < 0.5
        with_first = np.where(np.arange(n_scales)[:, None] == 0, 1, 0.8 * correlation + 0.2 * 0.8)
        traits += 0.7 * moved * with_first
        weight = 2 / (1 + np.exp(0.7 * traits[0] - 0.7**2 / 2))
    traits = traits * (1 + 0.25 * second) + GAP * second
    columns = {"group": np.array(["x", "y"])[second], "school": school, "stratum": school % 5, "weight": weight}
    slopes, easiness = np.linspace(1.1, 1.9, n_items), np.resize([-1.0, 0.3, -0.3], n_items)
    for name, trait in zip(ascii_lowercase, traits, strict=False):
        answers = np.digitize(slopes * trait[:, None] + easiness + rng.logistic(size=(persons, n_items)), [-1, 1])
        answers = np.where(rng.random(answers.shape) < 0.1, np.nan, answers)
        columns |= {name: trait} | dict(zip(items_of(name, n_items), answers.T, strict=True))
    data = pd.DataFrame(columns)
    return rasch.declare(data, as_coded=data.columns)


def items_of(scale: str, n_items: int = 6) -> list[str]:
    return [f"{scale}{number + 1}" for number in range(n_items)]
