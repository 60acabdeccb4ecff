"""The split-sample design: one half suggests moderators, and the other decides."""

from collections.abc import Iterable, Sequence
from itertools import combinations
from typing import Literal, Unpack

import numpy as np
import pandas as pd

from rasch.common.arrays import Flags
from rasch.common.notes import Note, listed, quoted
from rasch.common.replications import Progress
from raschdif.heterogeneity import limits
from raschdif.heterogeneity.arms import Arms, one_or_several
from raschdif.heterogeneity.bart.estimates import surface_size
from raschdif.heterogeneity.data.columns import ScaleOutcome, TrialColumns, TrialKeywords, takes_trial_options
from raschdif.heterogeneity.data.halves import WHERE, first_halves
from raschdif.heterogeneity.data.reading import read_trials
from raschdif.heterogeneity.effects import Effects, PreparedFit, paired
from raschdif.heterogeneity.options import BartSampler, Running, SplitOptions
from raschdif.heterogeneity.regression.attrition import attrition, loss_note
from raschdif.heterogeneity.regression.comparisons import average_effect, compare_arms
from raschdif.heterogeneity.split.results import HALVES, SplitSample
from raschdif.heterogeneity.split.verdicts import PooledSplits, SplitFindings
from raschdif.mcmc.libraries import require_extra
from raschdif.mcmc.options import chain_threads

PAIRED = 3
"""The clearest moderators, whose pairs get surfaces by default."""


@takes_trial_options
def explore_and_confirm(
    data: pd.DataFrame,
    *,
    outcome: str | ScaleOutcome,
    treatment: str,
    covariates: str | Iterable[str],
    split: str | None = None,
    explore: object = None,
    splits: int = SplitOptions.splits,
    alpha: float = SplitOptions.alpha,
    quantiles: int = SplitOptions.quantiles,
    pairs: Literal["chosen"] | Iterable[Sequence[str]] = "chosen",
    trees: int = BartSampler.trees,
    k: float = BartSampler.k,
    chains: int = BartSampler.chains,
    burn_in: int = BartSampler.burn_in,
    draws: int = BartSampler.draws,
    thin: int = BartSampler.thin,
    seed: int = 0,
    workers: int | None = None,
    progress: Progress | None = None,
    **options: Unpack[TrialKeywords],
) -> SplitSample | Arms[SplitSample]:
    """Search one half of an experiment for moderators of the effect, and test them on the other half.

    Parameters
    ----------
    split, explore
        Your own column of two values, and the value that marks the half to explore, unless that is "explore".
        By default the rows are split at random within each block and arm, and a cluster stays whole.
    splits
        The number of random splits to pool, so that the verdict does not hang on the seed. Each costs a fit.
    alpha
        The chance of confirming any moderator falsely, in any arm.
    quantiles
        The number of groups into which the second half is sorted by its predicted effect.
    pairs
        Pairs of covariates to give surfaces for. By default, the pairs among the three clearest chosen moderators.
    progress
        Is told the sweeps done, over all the fits.
    outcome, treatment, covariates, categorical, treated, control, event, model, cluster, blocks, propensity, weights
        The experiment and its design, as in `fit`.
    trees, k, chains, burn_in, draws, thin, seed, workers
        The model and the run, as in `fit`. The seed fixes the splits too.
    """
    require_extra("BART")
    sampler = BartSampler(trees, k, chains, burn_in, draws, thin)
    running = Running(seed, chain_threads(workers), progress)
    splitting = SplitOptions(split, explore, splits, alpha, quantiles)
    columns = TrialColumns(outcome, treatment, covariates, split, **options)
    trials = read_trials(data, columns)
    halves = [first_halves(data, trial, splitting, seed) for trial in trials]
    wholes = [PreparedFit.of(trial, sampler) for trial in trials]
    wanted = None
    if not (isinstance(pairs, str) and pairs == "chosen"):
        wanted = [(one.name, other.name) for one, other in paired(wholes[0].problem.codings, pairs)]
    studies = [
        _split_sample(whole, firsts, splitting, alpha / len(trials), wanted, running.part(arm, len(trials)))
        for arm, (whole, firsts) in enumerate(zip(wholes, halves, strict=True))
    ]
    return one_or_several(trials, studies)


def _split_sample(
    whole: PreparedFit,
    firsts: Sequence[Flags],
    options: SplitOptions,
    alpha: float,
    pairs: list[tuple[str, str]] | None,
    running: Running,
) -> SplitSample:
    trial, n_fits = whole.problem.trial, len(firsts) + 1
    findings: list[SplitFindings] = []
    fits: list[Effects] = []
    lost = attrition(trial)
    for number, first in enumerate(firsts):
        # From here on each half sees only its own rows: its cuts, its grids and the outcome's scale included.
        explore, confirm = (
            PreparedFit.of(trial.select(rows), whole.problem.sampler, where)
            for rows, where in zip((first, ~first), WHERE, strict=True)
        )
        explored = explore.solve(running.part(number + 1 if fits else 0, n_fits))
        findings.append(SplitFindings.of(explored, confirm, options.quantiles, lost))
        if not fits:  # the second half's own trees serve only the plots, which show the first split
            fits = [explored, confirm.solve(running.part(1, n_fits))]

    pooled = PooledSplits(findings)
    chosen, tests = pooled.chosen(), pooled.tests()
    losses = [name for name in tests.index[tests["p_holm"] <= alpha] if pooled.loss_explains(name)]
    tests["confirmed"] = (tests["p_holm"] <= alpha) & ~tests.index.isin(losses)
    confirmed = list(tests.index[tests["confirmed"]])
    ceilings = {name: ceiling for name in confirmed if (ceiling := pooled.ceiling(name))}
    pairs = _clearest_pairs(fits[0], chosen) if pairs is None else pairs
    fits = [fit.with_surfaces(pair for pair in pairs if set(pair) <= set(fit.wald.index)) for fit in fits]
    notes = [*trial.notes, *lost.notes, *map(loss_note, losses), *(one.note(name) for name, one in ceilings.items())]
    notes += [*_untested_notes(tests), *fits[0].notes, *fits[1].notes]
    compared = [compare_arms(fit.trial, adjusted=fit.trial.assignment.is_estimated) for fit in fits]
    return SplitSample(
        average=whole.average.series("average"),
        on_treated=average_effect(trial, on_treated=True).series("on_treated"),
        explore=fits[0],
        confirm=fits[1],
        chosen=chosen,
        confirmed=confirmed,
        tests=tests,
        overall=pooled.overall(),
        detectable=pooled.detectable(alpha),
        ends=pooled.ends(),
        ceilings=list(ceilings),
        losses=losses,
        quantiles=pooled.quantiles(),
        quantile_gap=pooled.quantile_gap(),
        composition=pooled.composition(),
        by_split=pooled.by_split(),
        differences=pd.DataFrame(compared, index=pd.Index(HALVES, name="half")),
        attrition=lost,
        half=pd.Series(np.where(firsts[0], *HALVES), index=trial.index, name="half", dtype=str),
        split=options.split,
        cluster=trial.columns.cluster,
        splits=len(firsts),
        alpha=alpha,
        trial=trial,
        notes=tuple(dict.fromkeys(notes)),
    )


def _clearest_pairs(explore: Effects, chosen: Sequence[str]) -> list[tuple[str, str]]:
    by_name = {coding.name: coding for coding in explore.posterior.problem.codings}
    clearest = [name for name in chosen if name in by_name][:PAIRED]
    # The second half's grids can be somewhat larger than the first's, and must stay within the limit too.
    most = limits.MAX_SURFACE_POINTS // (5 * PAIRED)
    return [(a, b) for a, b in combinations(clearest, 2) if surface_size(by_name[a], by_name[b]) <= most]


def _untested_notes(tests: pd.DataFrame) -> list[str]:
    untested = tests.index[tests["p_value"].isna()]
    if untested.empty:
        return []
    return [
        Note(
            "Not testable in the second half: ",
            listed(map(quoted, untested)),
            ". Each varies there in too few rows, or only in step with the other chosen covariates, or the outcome is "
            "fitted exactly.",
        )
    ]
