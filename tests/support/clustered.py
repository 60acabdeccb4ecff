"""Surveys in which the items' easiness varies over clusters."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

OPTIONS: dict[str, dict[str, Any]] = {
    "rasch": {"slopes": "equal", "shape": "normal"},
    "graded": {"model": "graded"},
    "partial_credit": {"model": "partial_credit"},
    "guessing": {"guessing": 0.2},
    "weights": {"weights": "weight"},
}
"""What a user would state in each world."""


def survey(
    n_clusters: int,
    size: int,
    item_sds: Sequence[float] | np.ndarray,
    *,
    seed: int = 0,
    world: str = "slopes",
    by_x: float = 0.0,
) -> tuple[pd.DataFrame, list[str], np.ndarray]:
    """The data, its items, and the true (cluster, item) effects. Clusters hold a quarter of the trait's variance.

    Half of them have x = 1, which raises the trait by 0.5 and the last item by `by_x`. Every world but "rasch" has
    slopes from 0.6 to 1.6. "skewed" has a gamma trait, whose spread also varies by cluster in "spreads". "graded" and
    "partial_credit" have four categories, "guessing" a floor of 0.2, "booklets" half of the answers, and "weights" a
    column by which those who gave the first item a 1, and so were drawn more often, count less.
    """
    rng, n_items = np.random.default_rng(seed), len(item_sds)
    cluster, x = np.repeat(np.arange(n_clusters), size), np.arange(n_clusters) % 2
    n = len(cluster)
    own = (rng.gamma(3, size=n) - 3) / np.sqrt(3) if world in ("skewed", "spreads") else rng.normal(size=n)
    if world == "spreads":
        own *= np.exp(rng.normal(0, 0.25, n_clusters))[cluster]
    trait = (0.5 * x - 0.25 + rng.normal(0, 0.65, n_clusters))[cluster] + 1.2 * own
    slopes = np.ones(n_items) if world == "rasch" else rng.permutation(np.linspace(0.6, 1.6, n_items))
    effects = rng.normal(size=(n_clusters, n_items)) * item_sds
    logits = rng.permutation(np.linspace(-1.5, 1.5, n_items)) + np.outer(trait, slopes) + effects[cluster]
    logits[:, -1] += by_x * x[cluster]
    if world == "partial_credit":
        answers = (logits[..., None] * np.arange(4) + [0, 1, 1, 0] + rng.gumbel(size=(n, n_items, 4))).argmax(axis=2)
    else:
        answers = np.digitize(logits + rng.logistic(size=logits.shape), [-1.5, 0, 1.5] if world == "graded" else [0])
    if world == "guessing":
        answers |= rng.random(logits.shape) < 0.2
    items = [f"q{number + 1}" for number in range(n_items)]
    data = pd.DataFrame(answers, columns=items)
    if world == "booklets":
        data = data.where((np.arange(n_items) + rng.integers(n_items, size=(n, 1))) % n_items < n_items // 2)
    data = data.assign(cluster=cluster, x=x[cluster])
    if world == "weights":
        chance = np.where(answers[:, 0] == 1, 1, 0.5) * rng.choice([0.4, 1], n)
        data = data.assign(weight=1 / chance)[rng.random(n) < chance]
    return data, items, effects
