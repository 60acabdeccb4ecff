"""Fitting BART to an experiment, and the result."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Literal, Unpack

import numpy as np
import pandas as pd

from rasch.common.bounds import require_within
from rasch.common.errors import DataError, counted, require_option
from rasch.common.notes import Note, listed, quoted
from rasch.common.replications import Progress
from rasch.common.results import Result
from raschdif.heterogeneity import limits
from raschdif.heterogeneity.arms import Arms, one_or_several
from raschdif.heterogeneity.bart.estimates import Estimates, estimates, predictions, read_pairs, surface_size, surfaces
from raschdif.heterogeneity.bart.posterior import BartPosterior, sample
from raschdif.heterogeneity.bart.problem import BartProblem
from raschdif.heterogeneity.data.coding import TreeCoding, learn_codings, stacked
from raschdif.heterogeneity.data.columns import ScaleOutcome, TrialColumns, TrialKeywords, takes_trial_options
from raschdif.heterogeneity.data.reading import read_trials
from raschdif.heterogeneity.data.trial import Trial
from raschdif.heterogeneity.options import BartSampler, Running
from raschdif.heterogeneity.regression.attrition import Attrition, attrition
from raschdif.heterogeneity.regression.comparisons import average_effect, without_error
from raschdif.heterogeneity.regression.robust import RobustEstimate
from raschdif.mcmc.libraries import require_extra
from raschdif.mcmc.options import chain_threads

Scale = Literal["outcome", "latent"]

MAX_R_HAT = 1.1
_NOTABLE_WIDENING = 1.1
"""Less than this is within the noise of the two widths."""


@dataclass(frozen=True, eq=False, repr=False)
class Effects(Estimates, Result):
    """Treatment effects in the outcome's units, which for a binary outcome are probabilities.

    Attributes
    ----------
    ate, average, individual, spread, curves, wald, surfaces, surface_wald
        The effects on the outcome's own scale. `help(Estimates)` describes each.
    latent
        The same `Estimates` on the probit scale. None for a continuous outcome.
    on_treated
        The average effect on the persons who were treated, by regression: estimate, se, df, lower, upper, p_value.
    attrition
        The outcomes that each arm lost. None for a half of a split sample.
    cluster
        The column of clusters, or None.
    notes
        Sentences on what was left out, adjusted or is in doubt.
    posterior
        The draws of the trees, which `predict` and `with_surfaces` use.
    """

    latent: Estimates | None
    on_treated: "pd.Series[float]"
    attrition: Attrition | None
    cluster: str | None
    notes: tuple[str, ...]
    posterior: BartPosterior

    @property
    def trial(self) -> Trial:
        """The outcome, the arms and the design, as they were read."""
        return self.posterior.problem.trial

    @property
    def sampler(self) -> BartSampler:
        """The size of the model and the length of the run."""
        return self.posterior.problem.sampler

    @property
    def n_persons(self) -> int:
        """The number of fitted rows."""
        return len(self.individual)

    @property
    def converged(self) -> bool:
        """Whether R-hat is at most 1.1 for the average effect and at every point of every curve."""
        return bool(self.average["r_hat"] <= MAX_R_HAT and (self.curves["r_hat"] <= MAX_R_HAT).all())

    def on(self, scale: Scale) -> Estimates:
        """The estimates on the "outcome" scale, or on the "latent" scale of a probit."""
        require_option("scale", scale, ("outcome", "latent"))
        if scale == "outcome":
            return self
        if self.latent is None:
            raise DataError(f"The outcome {self.trial.outcome!r} is continuous, so it has no latent scale.")
        return self.latent

    def predict(self, data: pd.DataFrame, *, scale: Scale = "outcome") -> pd.DataFrame:
        """As `individual`, for new rows. They need the covariates only."""
        self.on(scale)
        codings = self.posterior.problem.codings
        columns = [coding.read(data) for coding in codings]
        require_within(len(data), limits.MAX_ROWS, "rows", "Predict them in parts.")
        if data.empty:
            return self.individual.iloc[:0]
        return predictions(self.posterior, stacked(codings, columns), data.index)[scale == "latent"]

    def with_surfaces(self, pairs: Iterable[Sequence[str]]) -> "Effects":
        """This result with the surfaces of these pairs of covariates. Nothing is refitted."""
        by_scale = surfaces(self.posterior, paired(self.posterior.problem.codings, pairs))
        latent = self.latent
        if latent is not None:
            latent = replace(latent, surfaces=by_scale[1][0], surface_wald=by_scale[1][1])
        return replace(self, surfaces=by_scale[0][0], surface_wald=by_scale[0][1], latent=latent)

    def _overview(self) -> tuple[str, list[pd.DataFrame]]:
        trial, average = self.trial, self.average
        headline = (
            f"BART effect of {trial.treatment} ({trial.arms[1]} against {trial.arms[0]}) on {trial.outcome}, "
            f"{counted(self.n_persons, 'person')}: {self.ate:.4g} on average "
            f"(95% interval {average['lower']:.4g} to {average['upper']:.4g}, R-hat {average['r_hat']:.2f})"
        )
        return headline, [self.spread, self.wald.drop(columns="note")]


@takes_trial_options
def fit(
    data: pd.DataFrame,
    *,
    outcome: str | ScaleOutcome,
    treatment: str,
    covariates: str | Iterable[str],
    pairs: Iterable[Sequence[str]] = (),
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
) -> Effects | Arms[Effects]:
    """Estimate how a randomised treatment's effect varies with covariates, by Bayesian additive regression trees.

    Parameters
    ----------
    outcome, treatment, covariates
        Columns, or for the outcome a `ScaleOutcome`. Rows without an outcome or an arm are left out; rows without a
        covariate are kept.
    categorical
        Numeric covariates whose values are categories. Text and labelled columns already are.
    treated
        The treated level, unless the treatment is 0/1, False/True, or has a level called "control".
    control
        The control level. With three arms or more, each of the others is compared with it and the result is `Arms`,
        unless `treated` picks one.
    event
        The level of a two-valued outcome to count, unless it is 0/1 or False/True.
    model
        "auto" is a probit for a two-valued outcome and linear otherwise.
    cluster
        A column such as the village or the household, whose persons were assigned together or are dependent.
    blocks
        The column, or columns, within whose groups the treatment was assigned. There may be any number of blocks.
    propensity
        A column that holds each row's chance of treatment. With several arms, a mapping from each arm to its column.
        Without this or `blocks`, the chance is estimated from the covariates.
    weights
        A column of sampling weights. The effects then describe the population.
    pairs
        Pairs of covariates to give surfaces for.
    trees, k
        The number of trees, and how strongly the prior shrinks them.
    chains, burn_in, draws, thin
        Each chain discards `burn_in` sweeps and then keeps `draws`, one every `thin` sweeps.
    seed
        The same seed gives the same draws.
    progress
        A function that is told the sweeps done and their total.
    workers
        Chains that run at once. By default, one per core. The result does not depend on it.
    """
    require_extra("BART")
    sampler = BartSampler(trees, k, chains, burn_in, draws, thin)
    running = Running(seed, chain_threads(workers), progress)
    columns = TrialColumns(outcome, treatment, covariates, **options)
    trials = read_trials(data, columns)
    prepared = [PreparedFit.of(trial, sampler) for trial in trials]
    wanted = [(one.name, other.name) for one, other in paired(prepared[0].problem.codings, pairs)]
    fits = [ready.solve(running.part(arm, len(trials))).with_surfaces(wanted) for arm, ready in enumerate(prepared)]
    return one_or_several(trials, fits)


def paired(codings: Sequence[TreeCoding], pairs: Iterable[Sequence[str]]) -> list[tuple[TreeCoding, TreeCoding]]:
    by_name = {coding.name: coding for coding in codings}
    found = [(by_name[one], by_name[other]) for one, other in read_pairs(pairs, list(by_name))]
    n_points = sum(surface_size(*pair) for pair in found)
    require_within(n_points, limits.MAX_SURFACE_POINTS, "points on the surfaces", "Use fewer pairs, or fewer levels.")
    return found


WALD_NOTE = "The Wald statistics are descriptive: their p-values do not hold their size, so they decide nothing."


@dataclass(frozen=True, eq=False)
class PreparedFit:
    """A fit that has passed every check, and has yet to be sampled."""

    problem: BartProblem
    average: RobustEstimate
    notes: tuple[str, ...]
    where: str
    """Words such as " in the first half", for notes and messages."""

    @classmethod
    def of(cls, trial: Trial, sampler: BartSampler, where: str = "") -> "PreparedFit":
        codings, notes = learn_codings(trial.covariates, where)
        average = average_effect(trial)
        if np.isnan(average.se):
            raise DataError(f"The effect has no standard error{where}: {without_error(trial)}.")
        return cls(BartProblem.of(trial, codings, sampler), average, tuple(notes), where)

    def solve(self, running: Running) -> Effects:
        trial = self.problem.trial
        posterior, draws = sample(self.problem, self.average, running)
        outcome, *latent = estimates(posterior, draws, self.average)
        lost = None if self.where else attrition(trial)
        notes = [*(() if lost is None else (*trial.notes, *lost.notes)), *self.notes]
        if posterior.widening > _NOTABLE_WIDENING:
            notes.append(
                f"BART's intervals and bands{self.where} are widened {posterior.widening:.2f} times, to agree with the "
                "regression's."
            )
        return Effects(
            **vars(outcome),
            latent=latent[0] if latent else None,
            on_treated=average_effect(trial, on_treated=True).series("on_treated"),
            attrition=lost,
            cluster=trial.columns.cluster,
            notes=(*notes, *_sampling_notes(outcome, self.where), WALD_NOTE),
            posterior=posterior,
        )


def _sampling_notes(found: Estimates, where: str) -> list[str]:
    notes: list[str] = []
    worst = found.curves.groupby("covariate", sort=False)["r_hat"].max()
    r_hats: list[tuple[str, float]] = [("the average effect", found.average["r_hat"])]
    r_hats += [("the curve of " + quoted(name), r_hat) for name, r_hat in worst.items()]
    if unsettled := [what + f" ({r_hat:.2f})" for what, r_hat in r_hats if not r_hat <= MAX_R_HAT]:
        opening = f"R-hat{where} is above {MAX_R_HAT} for "
        notes.append(Note(opening, listed(unsettled), ".", advice="Raise `thin` and `burn_in`."))
    if len(untested := found.wald.index[np.isnan(found.wald["statistic"])]):
        names = listed(map(quoted, untested))
        notes.append(Note(f"No Wald statistic{where} for ", names, ": too few draws, or none that splits on it."))
    return notes
