"""The result of `rasch.fit`: a scale's estimates, and the questions that can be put to it."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from rasch.checks import classical, dimensions, residuals, subgroups, summaries
from rasch.checks.r1c import r1c
from rasch.checks.simulated import PValue
from rasch.checks.splits import Split, read_split
from rasch.checks.structure.correlation import latent_correlations
from rasch.checks.structure.dimensionality import Dimensionality, dimensionality
from rasch.checks.wald import wald
from rasch.cml.existence import calibrate
from rasch.cml.parameters import ItemParameters
from rasch.common import curves
from rasch.common.answers import Answers
from rasch.common.arrays import Floats, Ints
from rasch.common.conversion import NO_NORM, Norm, SumRule
from rasch.common.errors import DataError, counted, require_option
from rasch.common.questionnaire import Questionnaire
from rasch.common.replications import Progress
from rasch.common.results import Result
from rasch.common.significance import TestResult
from rasch.persons import METHODS, Persons, marginal_reliability, separation_reliability
from rasch.scoring import RaschScorer

MODEL_NAMES = {"rasch": "Rasch", "partial_credit": "Partial-credit", "rating_scale": "Rating-scale"}


@dataclass(frozen=True, eq=False, repr=False)
class Fit(Result):
    """A scale fitted by conditional maximum likelihood. Its tables are made when first asked for.

    Attributes
    ----------
    items
        The items' names.
    codes
        For each item, the original codes of scores 0, 1, ...
    model, missing
        The options with which it was fitted.
    weighted
        Whether standard errors and tests follow a sampling design.
    conditional_loglik
        The log-likelihood of the answers given the raw scores.
    n_parameters
        The free item parameters.
    n_persons
        The persons with an answer, extreme scorers included.
    n_extreme
        Those with the lowest or highest possible score.
    n_dropped
        Those left out for missing answers. Rows with a weight of zero are outside the sample, and in no count.
    notes
        Who was left out, and which items have no finite estimate.
    drift
        By fixed item: its `fixed` difficulty, the `estimate` from these data, their difference `drift` with se, lower,
        upper, p_value and p_holm, and whether it has `drifted` by 0.3 logits or more. None unless items are fixed.
    converged
        Always true: data without a maximum are refused.
    """

    items: tuple[str, ...]
    codes: tuple[tuple[int, ...], ...]
    model: str
    missing: str
    weighted: bool
    conditional_loglik: float
    n_parameters: int
    n_persons: int
    n_extreme: int
    n_dropped: int
    notes: tuple[str, ...]
    drift: pd.DataFrame | None
    _parameters: ItemParameters
    _index: "pd.Index[Any]"
    _offered: Ints
    """The rows of the user's data that this fit was given, dropped ones included."""
    _missing_shares: Floats | None
    """By item, where they come from rows that were dropped and so cannot be worked out later."""
    converged: bool = field(default=True, init=False)

    @property
    def difficulties(self) -> pd.DataFrame:
        """By item: estimate, se, the 95% interval and status. An ordinal item's difficulty is its mean threshold."""
        return self._parameters.difficulties

    @property
    def thresholds(self) -> pd.DataFrame:
        """The trait values at which two neighbouring codes are equally likely, with the same columns."""
        return self._parameters.thresholds

    @property
    def covariance(self) -> pd.DataFrame:
        """Of the finite difficulties."""
        return self._parameters.covariance

    @property
    def joint_loglik(self) -> float:
        """The log-likelihood at these difficulties and Warm's person estimates, extreme scorers included."""
        return self._persons.joint_loglik

    @cached_property
    def _persons(self) -> Persons:
        return Persons(self._parameters.fitted, self._parameters.log_weights)

    @cached_property
    def _questions(self) -> Questionnaire:
        sample = self._parameters.fitted.sample
        answers = Answers(sample.items, sample.scores, sample.codes, sample.words)
        return Questionnaire.of(answers, sample.labels, sample.sampling)

    def r1c(
        self,
        *,
        score_groups: str = "auto",
        p_value: str = "auto",
        replications: int = 999,
        seed: int = 0,
        workers: int | None = None,
        progress: Progress | None = None,
    ) -> TestResult:
        """Glas's test that the items work alike at every score.

        `score_groups` is "auto", which pools sparse scores, or "each". `p_value` is "asymptotic", "simulated", or
        "auto", which simulates where expected counts are thin.
        """
        return r1c(self._persons, score_groups, PValue(p_value, replications, seed, workers, progress))

    def andersen(self, split: Split = "median") -> TestResult:
        """The likelihood-ratio test of equal item parameters: across the median score, or the values of a column."""
        fitted = self._parameters.fitted
        if fitted.solution.fixed is not None:  # the groups are compared with one another, not with the fixed values
            try:
                fitted = calibrate(fitted.sample)
            except DataError:
                return TestResult.not_testable(subgroups.ANDERSEN, "the items cannot be fitted without fixed values")
        return subgroups.andersen(fitted, read_split(split, self._persons, self._index, self._offered))

    def wald(self, split: Split = "median", *, anchors: str | Iterable[str] | None = None) -> pd.DataFrame:
        """The same comparison item by item: statistic, df, z, p_value, p_holm, note and anchor.

        The groups are centred on the `anchors`. By default those are the majority of the items that agree best between
        the groups, and any that agree with them. `z` is for the first group's difficulty less the second's.
        """
        return wald(self._parameters.fitted, read_split(split, self._persons, self._index, self._offered), anchors)

    def dimensionality(self, *, seed: int = 0) -> Dimensionality:
        """Whether the items measure one thing, the sets that they would split into, and the pairs that are dependent.

        It allows for unequal slopes, a trait that is not normal, missing answers and the sampling design.
        """
        return dimensionality(self._parameters.fitted.sample, seed)

    def latent_correlations(self, sets: dimensions.ItemSplit, *, seed: int = 0) -> pd.DataFrame:
        """The correlations between the traits that sets of items measure, free of measurement error.

        `sets` is a list of items, or several such lists. Items that are not named form a further set. There is a row
        for each two sets: first, second, estimate, se, lower, upper and note.
        """
        positions = dimensions.item_sets(self._parameters, sets)
        return latent_correlations(self._parameters.fitted.sample, positions, seed)

    def martin_lof(
        self,
        split: dimensions.ItemSplit = "median",
        *,
        p_value: str = "auto",
        replications: int = 999,
        seed: int = 0,
        workers: int | None = None,
        progress: Progress | None = None,
    ) -> TestResult:
        """The test that sets of items measure one trait: easy against hard, some against the rest, or several sets.

        The other options are those of `r1c`.
        """
        return dimensions.martin_lof(self._parameters, split, PValue(p_value, replications, seed, workers, progress))

    def q3(self) -> pd.DataFrame:
        """Correlations between the items' residuals. A pair that too few persons answered has none."""
        return residuals.q3(self._persons)

    def q3_pairs(self) -> pd.DataFrame:
        """The same with a row for each pair, from the largest: item, other, q3, and its `excess` over the mean."""
        return residuals.q3_pairs(self.q3())

    def answer_shares(self) -> pd.DataFrame:
        """The weighted share of each item's answers that have each code, by item and code."""
        return classical.answer_shares(self._parameters.fitted.sample)

    def item_summary(self) -> pd.DataFrame:
        """By item: n_answers, the weighted share `missing`, the `item_rest` correlation, `alpha_without` the item,
        `disordered` thresholds, and whether they are `clearly_disordered`, beyond chance at 5% for the whole scale.

        The missing share is of the persons who answered any item, and includes those who were not asked this one.
        """
        shares = self._missing_shares
        if shares is None:
            shares = classical.missing_shares(self._parameters.fitted.sample)
        return summaries.item_summary(self._parameters, shares)

    def scale_summary(self) -> "pd.Series[float]":
        """Cronbach's `alpha` for `alpha_items` items, the shares at the `floor` and `ceiling`, and targeting.

        `alpha_items` is the number that the median person answered. `targeting` is the mean of Warm's estimates less
        the mean difficulty, and `person_sd` their standard deviation, both in logits. All are weighted.
        """
        return summaries.scale_summary(self._parameters, self._persons)

    def disordered_thresholds(self) -> pd.DataFrame:
        """The rows of `thresholds` that lie below the one before: the lower code is nowhere the likeliest answer."""
        return summaries.disordered_thresholds(self.thresholds)

    def item_fit(self) -> pd.DataFrame:
        """Infit and outfit mean squares, and their conditional versions with standard errors and p-values."""
        return residuals.item_fit(self._persons)

    def person_fit(self) -> pd.DataFrame:
        """Infit, outfit and the standardised likelihood `lz`, on the data's index. An extreme score has none."""
        return self._by_row(residuals.person_fit(self._persons))

    def misfitting_share(self) -> float:
        """The weighted share of the persons with an `lz` whose value lies in its lowest 5% under the model."""
        return summaries.misfitting_share(self._persons)

    def persons(self, method: str = "warm") -> pd.DataFrame:
        """For each fitted row: the sum of its answers as coded, their number, its estimate ("warm" or "ml") and se."""
        if not isinstance(method, str):
            raise DataError(
                'persons() gives the fitted persons, and its argument is the method, "warm" or "ml". Score other '
                "persons with fit.score(new_data), or keep the scale for later with raschdif.save_calibration."
            )
        require_option("method", method, METHODS)
        sample, cell = self._parameters.fitted.sample, self._persons.reduced[1]
        traits = self._persons.warm if method == "warm" else self._persons.ml
        total, n_answers = SumRule.of(self.codes).sums(sample.scores)
        return self._by_row(
            {"score": total, "n_answers": n_answers, "estimate": traits.estimate[cell], "se": traits.se[cell]}
        )

    def score(self, data: pd.DataFrame, method: str = "warm", *, norm: Sequence[float] | None = None) -> pd.DataFrame:
        """Score any persons at these item values: the columns of `persons`, then t_score, t_score_se and score_100.

        T-scores have mean 50 and standard deviation 10 in the fitted population, or in one whose trait has the mean and
        standard deviation `norm`. `score_100` runs from Warm's estimate at the lowest sum to that at the highest.
        """
        return scorer_of(self, norm).score(data, method)

    def score_table(self, method: str = "warm", *, norm: Sequence[float] | None = None) -> pd.DataFrame:
        """By the sum of all the answers as coded: the persons who have it, then the estimates that `score` gives.

        Where nobody answered all the items there are rows for each form, and `attrs["forms"]` has the forms' items.
        """
        scorer, sample = scorer_of(self, norm), self._parameters.fitted.sample
        table = scorer.score_table(method)
        table.insert(0, "n_persons", scorer.persons_by_sum(sample.scores, sample.sampling.counts))
        return table

    def person_distribution(self) -> pd.DataFrame:
        """The distinct Warm estimates, and the weight of the persons who have each: estimate, weight."""
        weight = pd.Series(self._persons.reduced[0].cells.weight, name="weight")
        return weight.groupby(self._persons.warm.estimate.round(6)).sum().rename_axis("estimate").reset_index()

    def reliability(self, method: str = "marginal") -> float:
        """The share of the persons' variance that is not error.

        "marginal" counts every person, and holds at any length of scale if the trait is about normal. "separation" is
        the share among the finite ML estimates, at least 0, as in eRm. It falls far short on a scale of a few items.
        """
        require_option("method", method, ("marginal", "separation"))
        if method == "separation":
            return separation_reliability(self._persons)
        return marginal_reliability(self._persons)

    def category_probabilities(self, trait: ArrayLike) -> pd.DataFrame:
        """One row per estimated item, code and trait value: item, code, trait, probability."""
        values, probabilities = self._curves(trait)
        fitted = self._parameters.fitted
        item, score = np.nonzero(fitted.sample.possible & fitted.solution.support.estimated[:, None])
        return pd.DataFrame(
            {
                "item": pd.Index(self.items)[item].repeat(len(values)),
                "code": np.repeat([self.codes[i][k] for i, k in zip(item, score, strict=True)], len(values)),
                "trait": np.tile(values, len(item)),
                "probability": probabilities[score, :, item].ravel(),
            }
        )

    def expected_scores(self, trait: ArrayLike) -> pd.DataFrame:
        """The expected score, counted from 0, by trait value and estimated item."""
        values, probabilities = self._curves(trait)
        return self._by_trait(values, curves.moments(probabilities)[0])

    def information(self, trait: ArrayLike) -> pd.DataFrame:
        """Information by trait value and estimated item. The test's is the sum over items."""
        values, probabilities = self._curves(trait)
        return self._by_trait(values, curves.moments(probabilities)[1])

    def observed_scores(self, bins: int = 12) -> pd.DataFrame:
        """Mean scores of the informative persons, in bins of Warm's estimate: item, trait, n_persons, observed, and
        expected given the raw scores. With few distinct estimates, each has a bin."""
        return residuals.observed_scores(self._persons, bins)

    def _curves(self, trait: ArrayLike) -> tuple[Floats, Floats]:
        values = np.asarray(pd.to_numeric(np.ravel(trait), errors="coerce"), dtype=np.float64)
        if not np.isfinite(values).all():
            raise DataError("trait must hold finite numbers, such as numpy.linspace(-4, 4, 81).")
        return values, curves.category_probabilities(self._parameters.log_weights, values)[0]

    def _by_trait(self, trait: Floats, values: Floats) -> pd.DataFrame:
        table = pd.DataFrame(values, index=pd.Index(trait, name="trait"), columns=pd.Index(self.items, name="item"))
        return table.loc[:, self._parameters.fitted.solution.support.estimated]

    def _by_row(self, columns: dict[str, Any]) -> pd.DataFrame:
        table = pd.DataFrame(columns, index=self._parameters.fitted.sample.rows).reindex(self._offered)
        return table.set_axis(self._index[self._offered])

    def _overview(self) -> tuple[str, list[pd.DataFrame]]:
        headline = (
            f"{MODEL_NAMES[self.model]} model: {counted(len(self.items), 'item')}, {counted(self.n_persons, 'person')} "
            f"({self.n_extreme:,} extreme), conditional log-likelihood {self.conditional_loglik:.3f}"
        )
        frames = [self.difficulties] if self.model == "rasch" else [self.difficulties, self.thresholds]
        return headline, frames if self.drift is None else [*frames, self.drift]


def scorer_of(fit: Fit, norm: Sequence[float] | None = None) -> RaschScorer:
    parameters = fit._parameters
    log_weights = np.where(parameters.fitted.solution.support.used, parameters.log_weights, -np.inf)
    if norm is not None:
        reference = Norm.read(norm)
    else:  # extreme scores alone, which only fixed items allow, give the trait no distribution
        reference = fit._persons.norm if len(parameters.fitted.informative) else NO_NORM
    return RaschScorer(fit._questions, log_weights, reference)
