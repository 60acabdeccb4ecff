"""Multiple-choice tests with known keys."""

import numpy as np
import pandas as pd
from scipy.special import expit, softmax

LETTERS = np.array(list("ABCD"))


def exam(rng, trait, n_items=20, *, lures=0.0, slope=1.1, pull=None):
    """The options that persons with this trait chose, and the key.

    Whoever does not know an answer picks among all four options, whose appeal varies with the trait. In a share of the
    items, the `lures`, the item is hard and one wrong option draws most persons, and the abler among them most of all.
    `pull` is added to the appeal of the first item's first wrong option.
    """
    key, chosen = rng.integers(4, size=n_items), {}
    for item, right in enumerate(key):
        difficulty, appeal, leaning = rng.normal(), rng.normal(0, 0.6, 4), rng.normal(0, 0.3, 4)
        leaning[right], lure = 0, (right + 1) % 4
        if rng.random() < lures:
            difficulty, appeal[lure], leaning[lure] = 1.5, 1.5, 0.4
        utility = appeal + np.outer(trait, leaning)
        if pull is not None and item == 0:
            utility[:, lure] += pull
        guess = (softmax(utility, axis=1).cumsum(axis=1)[:, :-1] < rng.random((len(trait), 1))).sum(axis=1)
        knows = rng.random(len(trait)) < expit(slope * rng.lognormal(0, 0.3) * (trait - difficulty))
        chosen[f"q{item + 1}"] = LETTERS[np.where(knows, right, guess)]
    return pd.DataFrame(chosen), dict(zip(chosen, LETTERS[key].tolist(), strict=True))


def in_booklets(data, booklet):
    """Booklet 0 has the first two thirds of the items, and booklet 1 the last two."""
    third = np.arange(data.shape[1]) * 3 // data.shape[1]
    return data.mask(third == np.where(booklet, 0, 2)[:, None])
