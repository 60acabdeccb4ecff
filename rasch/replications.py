"""Seeded replications through joblib, with the same result for any number of workers and any back end."""

from collections.abc import Callable, Iterator, Sequence
from typing import TypeVar

import numpy as np

from rasch.errors import DataError

T = TypeVar("T")

Progress = Callable[[int, int], None]
"""Called with the steps done and the steps in all."""


def generator(seed: int, *stream: int) -> np.random.Generator:
    """The random numbers of one numbered stream under a seed."""
    if isinstance(seed, bool) or not isinstance(seed, int | np.integer) or seed < 0:
        raise DataError(f"seed must be a whole number, 0 or more, not {seed!r}.")
    return np.random.default_rng(np.random.SeedSequence(int(seed), spawn_key=stream))


def replicate(
    task: Callable[[np.random.Generator], T],
    replications: int | Sequence[int],
    *,
    seed: int,
    workers: int | None = None,
    progress: Progress | None = None,
) -> Iterator[T]:
    """Yield `task(rng)` for each replication, in order.

    Replication k always gets stream k of the seed, so passing the numbers still to do resumes a run.
    `workers=None` follows the surrounding `joblib.parallel_config`, which is one worker unless set; -1 is all cores.
    """
    from joblib import Parallel, delayed

    if isinstance(replications, int) and replications < 1:
        raise DataError(f"replications must be 1 or more, not {replications}.")
    if workers == 0:
        raise DataError("workers cannot be 0. Give a number of processes, or -1 for one per core.")
    numbers = range(replications) if isinstance(replications, int) else replications
    jobs = (delayed(task)(generator(seed, number)) for number in numbers)
    for done, result in enumerate(Parallel(n_jobs=workers, return_as="generator")(jobs), start=1):
        if progress:
            progress(done, len(numbers))
        yield result
