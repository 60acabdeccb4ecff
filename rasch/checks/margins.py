"""Answer tables with the observed raw scores and category totals, which the model makes equally likely.

A Markov chain pairs the items at random. Within each pair it shuffles the two answers among the persons who have the
same sum on them, which changes neither margin.
"""

import math
from collections.abc import Callable
from functools import partial

import numpy as np

from rasch.common.answers import Scores
from rasch.common.arrays import Floats, Ints
from rasch.common.replications import Progress, generator, replicate

Statistic = Callable[[Scores], Floats]
"""From tables, by chain, item and person, to one number for each chain."""

# These, and the sweeps in a step, trade time for power. The p-value is valid whatever they are: see `simulate`.
_TASKS, _CHAINS_PER_TASK = 4, 6
_BURN_IN = 8


def simulate(
    table: Scores, statistic: Statistic, replications: int, seed: int, workers: int | None, progress: Progress | None
) -> Floats:
    """The statistic of at least `replications` tables, given the observed one by item and person.

    Chains of equal length leave from one hub, and the observed table takes a random place in one of them, from which
    that chain is run both ways. The observed table is then one more draw, and its rank gives a valid p-value however
    slowly the chains mix.
    """
    length = math.ceil((replications + 1) / (_TASKS * _CHAINS_PER_TASK + 1))
    rng = generator(seed, _TASKS)
    place = int(rng.integers(length))
    # Sparse booklets pair few answers in a sweep, and three items make only one pair.
    sweeps = min(round(1 / np.mean(table >= 0)), 4) * (2 if len(table) < 8 else 1)
    after = _walk(table[None].copy(), statistic, sweeps, 0, length - 1 - place, rng)
    hub = table[None].copy()
    before = _walk(hub, statistic, sweeps, 0, place, rng)
    _walk(hub, statistic, sweeps, _BURN_IN + 1, 0, rng)
    task = partial(_branches, hub, statistic, sweeps, length)
    return np.concatenate([after, before, *replicate(task, _TASKS, seed=seed, workers=workers, progress=progress)])


def _branches(hub: Scores, statistic: Statistic, sweeps: int, length: int, rng: np.random.Generator) -> Floats:
    return _walk(np.repeat(hub, _CHAINS_PER_TASK, axis=0), statistic, sweeps, _BURN_IN, length, rng)


def _walk(tables: Scores, statistic: Statistic, sweeps: int, skip: int, keep: int, rng: np.random.Generator) -> Floats:
    values = np.empty((keep, len(tables)))
    for step in range(-skip, keep):
        for _ in range(sweeps):
            sweep(tables, rng)
        if step >= 0:
            values[step] = statistic(tables)
    return values.ravel()


def sweep(tables: Scores, rng: np.random.Generator) -> None:
    """One step of every chain, in place."""
    n_chains, n_items, n_persons = tables.shape
    order = rng.random((n_chains, n_items)).argsort(axis=1) + n_items * np.arange(n_chains)[:, None]
    left, right = order[:, : n_items // 2].ravel(), order[:, (n_items + 1) // 2 :].ravel()
    rows = tables.reshape(-1, n_persons)
    first, second = rows[left].ravel(), rows[right].ravel()
    sums, top = first + second, int(rows.max())
    # Two lowest or two highest answers cannot change, and a missing answer, which is negative, must not.
    movable = np.flatnonzero((first >= 0) & (second >= 0) & (sums > 0) & (sums < 2 * top))
    pair = movable // n_persons
    pool = pair * (2 * top) + sums[movable]
    # Binary answers have one movable sum, so their pools are in order already.
    by_pool = movable if top == 1 else movable[np.argsort(pool, kind="stable")]
    first[by_pool] = _shuffled_within(pool, first[movable], top, rng)
    rows[left], rows[right] = first.reshape(-1, n_persons), (sums - first).reshape(-1, n_persons)


def _shuffled_within(pool: Ints, scores: Scores, top: int, rng: np.random.Generator) -> Ints:
    """The scores, none above `top`, in order of their pools and in random order within each.

    Each score is packed into one integer, beneath its pool and a random number that takes all the bits to spare.
    Sorting those integers is several times faster than sorting positions by two keys.
    """
    score_bits = top.bit_length()
    pool_shift = 63 - int(pool.max(initial=0)).bit_length()
    chance = rng.integers(1 << (pool_shift - score_bits), size=len(pool))
    packed = np.sort((pool << pool_shift) | (chance << score_bits) | scores)
    shuffled: Ints = packed & ((1 << score_bits) - 1)
    return shuffled
