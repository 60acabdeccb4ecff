"""Running the chains, and the draws that they leave."""

from collections.abc import Callable
from concurrent.futures import CancelledError, ThreadPoolExecutor, wait
from dataclasses import dataclass
from threading import Event
from typing import TYPE_CHECKING, TypeVar

import numpy as np

from rasch.common.arrays import Floats
from rasch.common.replications import generator
from raschdif.heterogeneity.bart.alignment import aligned, design_widening
from raschdif.heterogeneity.bart.problem import BartProblem
from raschdif.heterogeneity.bart.summaries import EffectDraws
from raschdif.heterogeneity.options import Running
from raschdif.heterogeneity.regression.robust import RobustEstimate

if TYPE_CHECKING:
    from raschdif.heterogeneity.bart.forest import Forest

T = TypeVar("T")


@dataclass(frozen=True, eq=False)
class BartPosterior:
    """A problem and its draws, chain after chain."""

    problem: BartProblem
    forest: "Forest"
    widening: float

    def widened(self, effects: EffectDraws) -> EffectDraws:
        """Effects, spread about their means as far as the regression's interval calls for."""
        if self.widening == 1:
            return effects
        spread: EffectDraws = effects + (self.widening - 1) * (effects - effects.mean(axis=0))
        return spread


def sample(problem: BartProblem, average: RobustEstimate, running: Running) -> tuple[BartPosterior, Floats]:
    """Run the chains, and align them with the regression's average effect.

    Also returns the draws of the average effect and of every curve's points, side by side.
    """
    from raschdif.heterogeneity.bart.forest import Forest

    chains = _ChainThreads(problem, running)
    forests = chains.map(lambda chain: problem.chain(generator(running.seed, chain), chains.reporter(chain)))
    forests = aligned(average, problem, forests, generator(running.seed, 1, 0))
    paths = [problem.path({}), *(problem.path({coding: coding.grid()}) for coding in problem.codings)]
    by_chain = chains.map(lambda chain: problem.mean_effects(forests[chain], paths, chains.stop_if_interrupted))
    effects, forest = np.concatenate(by_chain, axis=1), Forest.joined(forests)
    if running.progress:
        running.progress(chains.steps, chains.steps)
    return BartPosterior(problem, forest, design_widening(average, effects[0, :, 0])), effects


class _ChainThreads:
    """Runs a task for each chain in threads, while the main thread reports progress and listens for Ctrl-C."""

    def __init__(self, problem: BartProblem, running: Running) -> None:
        self.steps = problem.sampler.chains * problem.sampler.sweeps
        self._running = running
        self._sweeps_done = [0] * problem.sampler.chains
        self._interrupted = Event()

    def stop_if_interrupted(self) -> None:
        if self._interrupted.is_set():
            raise CancelledError

    def reporter(self, chain: int) -> Callable[[int], None]:
        def report(sweeps: int) -> None:
            self.stop_if_interrupted()
            self._sweeps_done[chain] = sweeps

        return report

    def map(self, task: Callable[[int], T]) -> list[T]:
        with ThreadPoolExecutor(self._running.threads) as pool:
            try:
                futures = [pool.submit(task, chain) for chain in range(len(self._sweeps_done))]
                while wait(futures, timeout=0.2).not_done:
                    if self._running.progress:
                        self._running.progress(min(sum(self._sweeps_done), self.steps - 1), self.steps)
            except BaseException:
                self._interrupted.set()
                raise
        return [future.result() for future in futures]
