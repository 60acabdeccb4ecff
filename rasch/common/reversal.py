"""Whether new answers fit a calibration better with some items, or all, turned round.

Each reading of the file is a set of items that run the other way. Its likelihood is the calibration's, with the trait's
distribution estimated freely, so persons who are unlike the fitted ones count against no reading. A reading wins if its
likelihood ratio against the file as it stands outweighs the prior odds against it.
"""

import math
from dataclasses import dataclass

import numpy as np

from rasch.common.answers import Scores
from rasch.common.arrays import Flags, Floats, Ints, some_of
from rasch.common.components import leading_component
from rasch.common.curves import score_probabilities

_ODDS = 1_000
"""Against the reversal of a given number of items. By Markov's inequality, chance beats such odds that rarely."""
_POPULATION = 100
"""Items differ between populations about as much as in a sample of this many persons. Hence no number of new persons
gives more evidence than these would, and DIF in a million rows is not taken for a reversal."""
_ROWS = 20 * _POPULATION  # enough for an item that is in one booklet of seven
_LOG_CONTRARY = math.log(1 / 19)
"""One person in twenty may answer as under the other reading, as those do who tick one box throughout. This bounds
what one person can prove, so that one or two are always scored."""
_SLIPS = 0.01
"""The share of answers given at random, so that a code which the fit never saw is not impossible."""
_NODES, _MARGIN = 31, 4.0  # logits beyond the thresholds, where nearly every answer is the lowest or the highest
_EM_STEPS = 20  # after which the likelihood ratios change by little


@dataclass(frozen=True, eq=False)
class _Readings:
    scores: Ints
    """(person, item). A missing answer is the last score."""
    log_chances: Floats
    """(as coded or turned round, item, score, node), and 0 for a missing answer."""
    n_fitted: int

    def best(self, camp: Flags) -> Flags:
        """The items to turn round, searched for from none, from all, and from each of two camps."""
        best = np.zeros_like(camp)
        as_coded, gains = self._fit(best)
        most, seen, waiting = 0.0, {best.tobytes()}, [~best, gains > 0, camp, ~camp]
        for turned in waiting:
            if turned.tobytes() not in seen:
                seen.add(turned.tobytes())
                logs, gains = self._fit(turned)
                if (log_odds := self._log_odds(turned, logs - as_coded)) > most:
                    best, most = turned, log_odds
                    waiting.append(turned ^ (gains > 0))
        return best

    def _fit(self, turned: Flags) -> tuple[Floats, Floats]:
        """Each person's log-likelihood, and what turning each item round once more would add to their sum."""
        items, side = np.arange(len(turned)), turned.astype(np.intp)
        table, other = self.log_chances[side, items], self.log_chances[1 - side, items]
        logs = sum(chances[scores] for chances, scores in zip(table, self.scores.T, strict=True))
        peak = np.max(logs, axis=1)
        likelihood, trait = np.exp(logs - peak[:, None]), np.full(_NODES, 1 / _NODES)
        for _ in range(_EM_STEPS):
            trait *= (1 / (likelihood @ trait)) @ likelihood / len(likelihood)
        marginal = likelihood @ trait
        ratios = (np.exp(other - table) * trait) @ (likelihood.T / marginal)
        gains = np.log(np.take_along_axis(ratios, self.scores.T[:, None], axis=1)).sum(axis=(1, 2))
        return peak + np.log(marginal), gains

    def _log_odds(self, turned: Flags, log_ratios: Floats) -> float:
        """The posterior odds of a reading, from each person's log likelihood ratio."""
        n_answering = (self.scores[:, turned] < self.log_chances.shape[2] - 1).any(axis=1).sum()
        n_effective = 1 / (1 / n_answering + 1 / max(self.n_fitted, 1) + 1 / _POPULATION)
        bounded = np.logaddexp(log_ratios, _LOG_CONTRARY) - np.logaddexp(0, log_ratios + _LOG_CONTRARY)
        n_sets = math.comb(len(turned), int(turned.sum()))
        return float(n_effective * bounded.sum() / n_answering - math.log(_ODDS * n_sets))


def reversed_items(
    scores: Scores, judged: Flags, log_weights: Floats, slopes: Floats, tops: Ints, n_fitted: int
) -> Flags:
    """Those of the `judged` items that the answers show to run the other way."""
    scores = scores[some_of(np.arange(len(scores)), _ROWS)]
    found = judged & (scores >= 0).any(axis=0)
    if found.sum() < 2 or len(scores) * -_LOG_CONTRARY < math.log(_ODDS):
        return np.zeros_like(found)
    scores, slopes = scores[:, found], slopes[found]
    log_chances = _log_chances(log_weights[:, found], slopes, tops[found])
    readings = _Readings(np.where(scores < 0, len(log_weights), scores), log_chances, n_fitted)
    # Where half of the items are reversed the trait seems not to vary, and turning any one item round gains nothing.
    found[found] = readings.best(camp=leading_component(scores)[0] * slopes.mean(axis=1) < 0)
    return found


def _log_chances(log_weights: Floats, slopes: Floats, tops: Ints) -> Floats:
    with np.errstate(invalid="ignore"):
        thresholds = -np.diff(log_weights, axis=0)
    low, high = np.percentile(thresholds[np.isfinite(thresholds)], [10, 90])
    trait = np.linspace(low - _MARGIN, high + _MARGIN, _NODES)
    chances = score_probabilities(log_weights[..., None], trait, slopes[..., None])[0].mean(axis=2)
    table = np.zeros((2, len(tops), len(log_weights) + 1, _NODES))
    for item, top in enumerate(tops):
        logs = np.log((1 - _SLIPS) * chances[: top + 1, item] + _SLIPS / (top + 1))
        table[:, item, : top + 1] = logs, logs[::-1]
    return table
