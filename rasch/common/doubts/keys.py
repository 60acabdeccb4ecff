"""The check of `order`, for items that are scored by a key: no other option may go with a high rest more than it does.

With two options, this is the test for an item that runs the other way. With more, a wrong key scores the persons who
knew the answer among those who did not, and hides most of the fall. So the key is set against each option by itself.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from rasch.common.arrays import Floats, Ints, ratio
from rasch.common.choices import KEY, WRONG, Choices
from rasch.common.doubts.evidence import ItemEvidence
from rasch.common.doubts.order import FEWEST, critical_z, rest_scores

_NEGLIGIBLE = 0.05
"""The tolerance for a difference of correlations. An option that passes the key by less marks a useless item.
It was chosen among 0, 0.05 and 0.1 by the rates in benchmarks/validation, which also has worlds that played no part."""


def better_keys(
    items: Mapping[str, Choices],
    others: Sequence[NDArray[np.int8]],
    counts: Floats | None = None,
    weights: Floats | None = None,
) -> dict[str, int]:
    """For each item whose key looks wrong, the option that would fit. `others` holds scores that need no key."""
    evidence = ItemEvidence.of(np.array([*(item.chosen for item in items.values()), *others]).T, counts, weights)
    keyed = [replace(item, chosen=chosen) for item, chosen in zip(items.values(), evidence.scores, strict=False)]
    # A key that has slipped by one place is wrong nearly throughout, and its rest would measure ignorance. So the rest
    # is scored by the most popular answers, if those hold together better.
    popular = [_keyed_by_popularity(item, evidence) for item in keyed]
    tallies = max((_tallies(keyed, scoring, evidence) for scoring in (keyed, popular)), key=lambda found: found[0])[1]
    # No allowance is made for the number of options: nearly all lie far below a right key, and not at the tolerance.
    critical = critical_z(1)
    leads = (tally.leads(item) for item, tally in zip(keyed, tallies, strict=True))
    return {name: int(z.argmax()) for name, z in zip(items, leads, strict=True) if z.max(initial=0) > critical}


@dataclass(frozen=True, eq=False)
class _OptionTally:
    """Of the persons who chose one of an item's options."""

    n: Floats
    sums: Floats
    """Of their standardised rests, by option."""

    def correlation(self, options: Ints) -> float:
        """Of choosing any of these options with the rest."""
        return float(self._contrast(options) @ self.sums / max(self.n.sum(), 1))

    def leads(self, item: Choices) -> Floats:
        """By how many standard errors each wrong option's correlation passes the key's, beyond the tolerance."""
        z, of_key = np.zeros(len(self.n)), self._contrast(np.flatnonzero(item.kinds == KEY))
        for option in np.flatnonzero((item.kinds == WRONG) & (self.n >= FEWEST)):
            contrast = self._contrast(np.array([option])) - of_key
            if variance := contrast**2 @ self.n:  # if the rests, whose variance is 1, were dealt out at random
                z[option] = (contrast @ self.sums - _NEGLIGIBLE * self.n.sum()) / np.sqrt(variance)
        return z

    def _contrast(self, options: Ints) -> Floats:
        """The standardised indicator of these options."""
        chosen = np.isin(np.arange(len(self.n)), options)
        share = self.n @ chosen / max(self.n.sum(), 1)
        return ratio(chosen - share, np.sqrt(share * (1 - share)), 0)


def _tallies(
    items: Sequence[Choices], scoring: Sequence[Choices], evidence: ItemEvidence
) -> tuple[float, list[_OptionTally]]:
    """How well the items hold together under a scoring, as the sum of their correlations with the rest; and tallies."""
    scored = replace(evidence, scores=np.vstack([*(item.scores for item in scoring), evidence.scores[len(items) :]]))
    chose = np.array([np.append(item.are_options, False)[item.chosen] for item in items])
    rest = rest_scores(scored.centred, scored.given, scored.persons, np.arange(len(items)), chose)
    tallies = []
    for item, values, known in zip(items, rest.values, rest.known, strict=True):
        n, sums = (
            np.bincount(item.chosen[known], w[known], len(item.names))
            for w in (scored.persons, scored.persons * values)
        )
        tallies.append(_OptionTally(n.astype(float), sums.astype(float)))
    keys = (np.flatnonzero(item.kinds == KEY) for item in scoring)
    return sum(tally.correlation(key) for tally, key in zip(tallies, keys, strict=True)), tallies


def _keyed_by_popularity(item: Choices, evidence: ItemEvidence) -> Choices:
    """Of two options, either holds together as well as the other, so only the key can say which way is up."""
    if item.are_options.sum() <= 2:
        return item
    n = np.bincount(item.chosen + 1, evidence.persons, len(item.names) + 1)[1:]
    return item.with_key(int(np.where(item.are_options, n, -1).argmax()))
