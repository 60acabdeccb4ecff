"""Whether new answers fit a calibration better when their codes are read in another order.

A reading of the file gives each item's codes an order: as they stand, turned round, or any other. Its likelihood is the
calibration's, with the trait's distribution estimated freely, so persons who are unlike the fitted ones count against
no reading. A reading wins if its likelihood ratio against the file as it stands outweighs the prior odds against it,
and it fits better than DIF in one item does.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from rasch.common.arrays import Flags, Floats, Ints
from rasch.common.doubts.evidence import ItemEvidence, Singles
from rasch.common.doubts.order import Ladder
from rasch.common.families.family import Family

_ODDS = 1_000
"""Against each kind of miscoding. By Markov's inequality, chance beats such odds that rarely."""
_POPULATION = 100
"""Items differ between populations about as much as in a sample of this many persons. Hence no number of new persons
gives more evidence than these would, and DIF in a million rows is not taken for miscoding."""
_LOG_CONTRARY = math.log(1 / 19)
"""One person in twenty may answer as under the other reading, as those do who tick one box throughout. This bounds
what one person can prove, so that one or two are always scored."""
FEWEST_PERSONS = math.ceil(math.log(_ODDS) / -_LOG_CONTRARY)
_SLIPS = 0.01
"""The share of answers given at random, so that a code which the fit never saw is not impossible."""
_NODES, _MARGIN = 31, 4.0  # logits beyond the thresholds, where nearly every answer is the lowest or the highest
_SHIFTS = np.linspace(-3, 3, 25)  # logits
_EM_STEPS = 20  # after which the likelihood ratios change by little


@dataclass(frozen=True, eq=False)
class CodeOrders:
    """A reading is an array by item and score as coded, of the score that is meant. The last is a missing answer."""

    evidence: ItemEvidence
    signs: Singles
    """-1 for the items that seem to run against the others."""
    tops: Ints
    log_weights: Floats
    """(score, item, profile), for some of the persons' profiles."""
    slopes: Floats
    """(item, profile)"""
    n_fitted: int
    """0 for published parameters, which are taken to have no sampling error."""
    family: Family

    def best(self) -> Ints:
        as_coded, posterior = self._fit(self._log_chances)
        best, most, fitting = self.as_coded, 0.0, as_coded
        for reading, n_alike in (*self._reversals(posterior), *self._other_orders(posterior)):
            if (changed := (reading != self.as_coded).any(axis=1)).any():
                logs = self._fit(self._under(reading))[0]
                if (log_odds := self._weight_of(logs - as_coded, changed) - math.log(_ODDS * n_alike)) > most:
                    best, most, fitting = reading, log_odds, logs
        return best if most and fitting.sum() > self._with_dif(posterior) else self.as_coded

    def _with_dif(self, posterior: Floats) -> float:
        """The log-likelihood as coded, if one item has become harder or easier. Turning it round can mimic that."""
        from scipy.special import log_softmax

        scores, shifted = self.as_coded[..., None], []
        possible = scores <= self.tops[:, None, None]
        for shift in _SHIFTS:
            tilted = log_softmax(np.where(possible, self._log_chances + shift * scores, -np.inf), axis=1)
            shifted.append(np.where(possible, tilted, 0))
        gains = np.array([self._gains(table, posterior) for table in shifted])
        table = self._log_chances.copy()
        item = gains.max(axis=0).argmax()
        table[item] = shifted[gains[:, item].argmax()][item]
        return float(self._fit(table)[0].sum())

    @cached_property
    def as_coded(self) -> Ints:
        return np.tile(np.arange(len(self.log_weights) + 1), (len(self.tops), 1))

    @cached_property
    def turned(self) -> Ints:
        return np.where(self.as_coded <= self.tops[:, None], self.tops[:, None] - self.as_coded, self.as_coded)

    @cached_property
    def _fitted_signs(self) -> Singles:
        return np.where(self.slopes.mean(axis=1) < 0, -1, 1).astype(np.float32)

    def _reversals(self, posterior: Floats) -> Iterator[tuple[Ints, int]]:
        """Likely sets of reversed items, each with the number of sets of its size.

        Where half of the items are reversed the trait seems not to vary, and turning any one round gains nothing. Their
        correlations then show the two camps.
        """
        gains, camp = self._gains(self._under(self.turned), posterior), self.signs != self._fitted_signs
        sets = [gains > 0, gains == gains.max(), camp, ~camp, np.ones_like(camp)]
        for items in np.unique(sets, axis=0):
            yield np.where(items[:, None], self.turned, self.as_coded), math.comb(len(items), int(items.sum()))

    def _other_orders(self, posterior: Floats) -> Iterator[tuple[Ints, int]]:
        """The order in which the rest of the scale rises, for all items and for one, with the number of such orders."""
        for ladder in Ladder.all_of(self.evidence, self._fitted_signs, self.tops):
            n_orders, shared, own = math.factorial(ladder.top + 1), self.as_coded.copy(), self.as_coded.copy()
            for reading, is_shared in ((shared, True), (own, False)):
                reading[ladder.items, : ladder.top + 1] = ladder.fitting_orders(shared=is_shared).argsort(axis=1)
            yield shared, n_orders
            backwards = np.take_along_axis(self.turned, shared, axis=1)
            yield np.where((self.tops == ladder.top)[:, None], backwards, shared), n_orders
            gains = self._gains(self._under(own), posterior)
            yield np.where((gains == gains.max())[:, None], own, self.as_coded), n_orders * len(ladder.items)

    def _fit(self, table: Floats) -> tuple[Floats, Floats]:
        """Each person's log-likelihood, and their posterior as (person, node)."""
        logs = np.zeros((len(self.evidence.persons), _NODES))
        for log_chances, scores in zip(table, self.evidence.scores, strict=True):
            logs += log_chances[scores]
        peak = logs.max(axis=1)
        likelihood, trait = np.exp(logs - peak[:, None]), np.full(_NODES, 1 / _NODES)
        for _ in range(_EM_STEPS):
            trait *= (1 / (likelihood @ trait)) @ likelihood / len(likelihood)
        marginal = likelihood @ trait
        return peak + np.log(marginal), likelihood * trait / marginal[:, None]

    def _gains(self, table: Floats, posterior: Floats) -> Floats:
        """What the log-likelihood gains if one item alone has these log chances, for each item."""
        ratios = np.exp(table - self._log_chances)
        by_item = zip(ratios, self.evidence.scores, strict=True)
        return np.array([np.log(np.einsum("pn,pn->p", ratio[scores], posterior)).sum() for ratio, scores in by_item])

    def _weight_of(self, log_ratios: Floats, changed: Flags) -> float:
        """The log Bayes factor of a reading, from each person's log likelihood ratio."""
        n_answering = self.evidence.given[changed].any(axis=0).sum()
        n_effective = 1 / (1 / n_answering + 1 / (self.n_fitted or math.inf) + 1 / _POPULATION)
        bounded = np.logaddexp(log_ratios, _LOG_CONTRARY) - np.logaddexp(0, log_ratios + _LOG_CONTRARY)
        return float(n_effective * bounded.sum() / n_answering)

    def _under(self, reading: Ints) -> Floats:
        return np.take_along_axis(self._log_chances, reading[..., None], axis=1)

    @cached_property
    def _log_chances(self) -> Floats:
        """(item, score, node), averaged over the profiles. They are 0 for a missing answer."""
        with np.errstate(invalid="ignore"):
            thresholds = -np.diff(self.log_weights, axis=0)
        thresholds = np.append(thresholds[np.isfinite(thresholds)], 0)
        low, high = np.percentile(thresholds, [10, 90])  # a few may be as good as infinite
        trait = np.linspace(low - _MARGIN, high + _MARGIN, _NODES)
        chances = self.family.curves(self.log_weights, self.slopes, trait[:, None]).p.mean(axis=3)
        logs = np.log((1 - _SLIPS) * chances + _SLIPS / (self.tops[:, None] + 1)).transpose(1, 0, 2)
        return np.pad(logs, ((0, 0), (0, 1), (0, 0)))
