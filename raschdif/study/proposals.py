"""The scales that `raschdif init` proposes, from the columns' names and from the traits that their answers show.

Different stems are different scales. Within a stem, or among names without one, the correlations decide. They need
less to part items that are merely numbered. Where the names and the correlations disagree, the scale has a doubt.
"""

import os
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import combinations

import numpy as np
import pandas as pd

from rasch import limits
from rasch.cml.routing import routing_in
from rasch.common.arrays import Flags
from rasch.common.doubts.codes import stray_codes
from rasch.common.doubts.derived import derived_items
from rasch.common.doubts.evidence import ItemEvidence
from rasch.common.doubts.order import directions
from rasch.common.errors import DataError
from raschdif.study.correlations import ItemCorrelations
from raschdif.study.guesses import ScaleGuess, guess_scale, scored
from raschdif.study.searching import are_merely_numbered, families
from raschdif.study.traits import (
    APART,
    DISTINCT,
    FAR_APART,
    FEWEST_ITEMS,
    SALIENT,
    TraitSet,
    factor_sets,
    joined,
    scales_among,
)

MAIN_SCALE = "Main scale"


@dataclass(frozen=True)
class ProposedScale:
    stem: str
    items: list[str]
    guess: ScaleGuess
    reverse: list[str]
    marker: str
    """Of the items that are not reversed, the one that measures the trait best."""
    doubts: list[str]
    strength: float
    """The answers to its items, each times its squared loading."""


def proposed_scales(data: pd.DataFrame, pools: Sequence[list[str]], *, are_given: bool) -> list[ProposedScale]:
    """If none is found, the longest pool is one. So are items that were given, unless they are several scales."""
    if (n_items := len(longest := max(pools, key=len))) > limits.MAX_ITEMS:
        raise DataError(
            f"{n_items:,} columns from {longest[0]!r} on could be items, and at most {limits.MAX_ITEMS:,} can be "
            "sorted into scales. Name fewer with --items."
        )
    found = [_ItemPool(data, names, are_given).scales() for names in pools if len(names) >= FEWEST_ITEMS]
    return [scale for of_pool in found for scale in of_pool] or [_ItemPool(data, longest, are_given).whole()]


def by_name(scales: Sequence[ProposedScale]) -> dict[str, ProposedScale]:
    """Each is called by its stem, or else by the letters with which all its names begin, if no other has them."""
    if len(scales) == 1:
        return {MAIN_SCALE: scales[0]}
    stems = [scale.stem or os.path.commonprefix(scale.items) for scale in scales]  # noqa: RUF071
    uses = Counter(stem.casefold() for stem in stems)
    return {
        stem if stem and uses[stem.casefold()] == 1 else f"Scale {number}": scale
        for number, (stem, scale) in enumerate(zip(stems, scales, strict=True), 1)
    }


@dataclass(frozen=True, eq=False)
class _ItemPool:
    """Columns with like answers. Its items are given by their positions."""

    data: pd.DataFrame
    columns: list[str]
    are_given: bool

    @cached_property
    def _answers(self) -> list[object]:
        """Empty if their order is unknown: the options of a multiple-choice test have no correlations to go by."""
        guess = guess_scale(self.data, self.columns)
        is_usable = (guess.is_ordered or len(guess.answers) == 2) and len(guess.answers) <= limits.MAX_CATEGORIES
        answers = guess.answers if is_usable else []
        if not answers or any(isinstance(code, str) for code in answers):
            return answers
        # Persons with 9 throughout, for no answer, would make all the items go together.
        codes = sorted(answers)
        counts = np.bincount(scored(self.data, self.columns, codes).scores.ravel() + 1, minlength=len(codes) + 1)[1:]
        stray = np.compress(stray_codes(np.array(codes, dtype=float), counts), codes)
        return [code for code in answers if code not in stray]

    @cached_property
    def _evidence(self) -> ItemEvidence:
        return scored(self.data, self.columns, self._answers)

    @cached_property
    def _is_routed(self) -> Flags:
        """Who is given an item because of a high or low score is chosen in a way that distorts its correlations."""
        is_routed = np.zeros(len(self.columns), dtype=bool)
        for stem, items in families(self.columns).items():
            scores = self._evidence.scores[items].T
            scores = scores[(scores >= 0).sum(axis=1) > 1]
            if (stem or self.are_given) and (scores < 0).any():
                is_routed[items] = routing_in(scores, np.array(self._names(items), dtype=object)) is not None
        return is_routed

    @cached_property
    def _among(self) -> ItemCorrelations:
        scores = np.where(self._is_routed[:, None], -1, self._evidence.scores)
        return ItemCorrelations.of(replace(self._evidence, scores=scores))

    def _unjudged(self, one: TraitSet) -> str:
        """Why the correlations say nothing about these items, if so."""
        if not self._answers:
            return "the order of the answers is unknown"
        return "earlier answers decided who got some items" if self._is_routed[one.items].any() else ""

    def whole(self) -> ProposedScale:
        whole = TraitSet.of(self._among, range(len(self.columns)))
        return self._scale("", whole, [whole])

    def scales(self) -> list[ProposedScale]:
        stems = {one: stem for stem, items in families(self.columns).items() for one in self._sets(stem, items)}
        if self.are_given and (not self._answers or len(joined(list(stems), APART)) < 2):
            return []
        return [self._scale(stem, one, list(stems)) for one, stem in stems.items()]

    def _sets(self, stem: str, items: list[int]) -> Iterator[TraitSet]:
        if len(items) < FEWEST_ITEMS:
            return
        is_numbered = are_merely_numbered(self._names(items))
        for one in scales_among(self._among, items, APART if is_numbered else FAR_APART):
            # Without a stem, an item must show that it belongs. With one that is a name, it stays whatever it shows.
            belongs = ~one.is_stray if stem else ~one.is_stray & one.own.is_above(0)
            if belongs.sum() >= FEWEST_ITEMS and (one.typical >= SALIENT or self._unjudged(one)):
                is_named = stem and not is_numbered
                yield one if is_named else TraitSet.of(self._among, np.compress(belongs, one.items).tolist())

    def _names(self, items: Sequence[int]) -> list[str]:
        return [self.columns[item] for item in items]

    def _listed(self, items: Sequence[int]) -> str:
        return ", ".join(self._names(items))

    def _scale(self, stem: str, found: TraitSet, sets: list[TraitSet]) -> ProposedScale:
        evidence, names = replace(self._evidence, scores=self._evidence.scores[found.items]), self._names(found.items)
        derived = [] if self.are_given else [*derived_items(evidence, directions(evidence, names))]
        one = TraitSet.of(self._among, np.delete(found.items, derived).tolist())
        doubts = [f"CHECK: {doubt}" for doubt in self._doubts(one, found, sets)]
        if derived:
            copies = ", ".join(names[k] for k in derived)
            doubts.insert(0, f"Left out, as they copy others or are computed from them: {copies}")
        guess = guess_scale(self.data, names := self._names(one.items))
        strength = float(self.data[names].count().to_numpy() @ one.loadings**2)
        scale = ProposedScale(stem, names, guess, [], names[0], doubts, strength)
        return _with_directions(scale, one) if guess.is_ordered else scale

    def _doubts(self, one: TraitSet, found: TraitSet, sets: list[TraitSet]) -> Iterator[str]:
        if reason := self._unjudged(one):
            yield f"{reason}, so no correlations were used to sort or reverse the items."
            return
        if weak := np.compress(one.own.is_below(SALIENT) | ~one.own.is_above(0), one.items).tolist():
            yield f"kept, though the answers do not show that they go with the others: {self._listed(weak)}"
        if len(parts := joined(factor_sets(self._among, one.items), DISTINCT, DISTINCT)) > 1:
            lowest = min(abs(part.correlation(other).value) for part, other in combinations(parts, 2))
            yield (
                f"kept as one scale, though it has parts whose traits correlate as little as {lowest:.2f}. They may be "
                f"subscales, testlets or ways of wording: {' | '.join(self._listed(part.items) for part in parts)}"
            )
        own = np.zeros(len(self.columns))
        for other in sets:
            own[other.items] = np.abs(other.loadings)
            if other is not found and abs((rho := one.correlation(other)).value) > DISTINCT and rho.is_above(0):
                yield (
                    f"the names part this scale from that of {self.columns[other.items[0]]}, but their traits "
                    f"correlate {abs(rho.value):.2f}. They may be one."
                )
        fits_here = one.loadings_of(range(len(own))).is_above(np.maximum(own, SALIENT))
        if strays := [item for item in np.flatnonzero(fits_here).tolist() if item not in found.items]:
            yield f"kept out by their names, though by their answers they go best here: {self._listed(strays)}"


def _with_directions(scale: ProposedScale, one: TraitSet) -> ProposedScale:
    """The trait runs with most items, or in a tie with the first name. Labels decide where the answers cannot."""
    names, (loadings, errors) = scale.items, one.own
    is_mirrored = np.isin(names, scale.guess.mirrored)
    loadings = loadings * (np.sign(np.sign(loadings) @ ~is_mirrored) or np.sign(loadings[np.argmin(names)]))
    has_trait = one.own.is_above(0).mean() > 1 / 2
    is_reversed = np.where(is_mirrored, loadings < errors, (loadings < -errors) & has_trait)
    return replace(scale, reverse=np.compress(is_reversed, names).tolist(), marker=names[loadings.argmax()])
