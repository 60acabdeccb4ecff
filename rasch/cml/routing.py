"""Recognising a test in which earlier answers decided which items a person got.

Conditioning on the raw score takes every pattern of answers to a person's items to have been possible. That holds for
booklets and skipped answers, even if they depend on the trait. It fails where they depend on the answers themselves.

Both checks here rest on one fact: the trait can only spread scores out. Among persons who got the same items, a score
is at least as variable as the sum of independent answers. Routing makes it less so, because persons with other scores
were sent elsewhere. Neither check fits a model, and both ask for a large effect, so ordinary misfit sets off neither.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import reduce

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from rasch.cml.sample import ConditionalSample
from rasch.cml.sufficient import take_rows
from rasch.common.answers import Scores
from rasch.common.arrays import Flags, Floats, Ints
from rasch.common.doubts.declarations import if_as_coded, is_as_coded
from rasch.common.errors import DataError, listing

# No theory gives these limits. They were set with the simulated designs of benchmarks/validation in view, so the rates
# there may flatter them. The first group only chooses where to look, and cannot refuse a test by itself.
_PERSONS_TO_INSPECT = 5000  # every routed design there shows with 2,000
_LEAST_PERSONS = 15  # on each side of a fork
_LEAST_AT_CUT = 5  # on each side of a cliff: the usual least count of a table's cell
_MOST_FORKS, _MOST_DECIDING = 12, 7  # these bound the time
_LEAST_Z = 4  # chance gives it to one pair of items in 16,000
_LEAST_CORRELATION = 0.15  # of an answer with getting a later item; it is about 0.3 even for a first stage of 40 items
_ANSWERED_BY_MOST = 0.7  # an item of the same stage, allowing for skipped answers
_NEARLY_ALL = 0.9

# If the trait decides the route, its odds rise from one score to the next by about exp(the routes' gap in the trait at
# that score). These are gaps of 1.1 logits, which is large, and of 5.7, which is unheard of.
_STEEP, _SHEER = 3.0, 300.0
_SHORTFALL = 0.7  # of a count or a variance, against the least that independent answers allow
_EXCEPTIONS = 0.01  # the share of persons who may have slipped past a filter question
_SURE, _LIKELY = 1e-4, 0.01  # p-values: of a sign that is sought at many cuts, and of a second one that confirms it


@dataclass(frozen=True)
class Routing:
    evidence: str
    item: str
    """An item whose absence is in doubt. Declaring it `as_coded` sets the finding aside."""


def refuse_routing(data: pd.DataFrame, sample: ConditionalSample) -> None:
    if (routing := find_routing(data, sample)) is None:
        return
    raise DataError(
        f"This looks like a routed or adaptive test: {routing.evidence}. Methods that condition on the raw score are "
        "biased where earlier answers decide which items a person gets. dif.fit(data, items) is not, and with "
        'slopes="equal" it is the Rasch model. Nor is dif.screen with its default slopes. In a study file, use [dif] '
        "or [screen] without [rasch]. If a filter question settles the later answers, you can instead fill those in. "
        + if_as_coded("the answers did not decide it", routing.item)
    )


def find_routing(data: pd.DataFrame, sample: ConditionalSample) -> Routing | None:
    """`data` holds the user's declarations."""
    if sample.scores.size == 0 or sample.scores.min() >= 0 or not len(scores := _inspected(sample)):
        return None
    routing = routing_in(scores, np.array(sample.items, dtype=object))
    return None if routing is None or is_as_coded(data, routing.item) else routing


def routing_in(scores: Scores, names: NDArray[np.object_]) -> Routing | None:
    """From the scores of persons who gave two answers or more."""
    asked = scores >= 0
    for item, later in _forks(scores):
        rows = asked[:, item]
        if (deciding := _deciding_items(scores[rows], asked[rows, later])) is not None:
            alike = names[(asked[rows] == asked[rows, later, None]).mean(axis=0) > _NEARLY_ALL]
            return Routing(f"the answers to {listing(names[deciding], 6)} decide who got {listing(alike, 6)}", alike[0])
    if _items_give_away_score(scores):
        rarest = names[asked.sum(axis=0).argmin()]
        return Routing("the items that a person got all but give away that person's score", rarest)
    return None


def _inspected(sample: ConditionalSample) -> Scores:
    """The answers of the persons who have two or more, or of enough of them, with a row for each person."""
    persons = sample.sampling.persons
    counts = np.ones(len(sample.scores)) if persons is None else persons
    ends = np.cumsum(counts)
    size, total = max(_PERSONS_TO_INSPECT, 4 * len(sample.items)), round(ends[-1])
    chosen = np.arange(total) if total <= size else np.sort(np.random.default_rng(0).choice(total, size, replace=False))
    scores = take_rows(sample.scores, np.searchsorted(ends, chosen, side="right"))
    return take_rows(scores, np.flatnonzero((scores >= 0).sum(axis=1) > 1))


def _forks(scores: Scores) -> Iterator[tuple[int, int]]:
    """Pairs of items in which the answer to the first goes with getting the second, the clearest first."""
    asked, values = (scores >= 0).astype(np.float32), np.maximum(scores, 0).astype(np.float32)
    n_both, n_first = asked.T @ asked, np.maximum(asked.sum(axis=0), 1)[:, None]
    centred = (values - values.sum(axis=0) / n_first[:, 0]) * asked
    spread = (centred**2).sum(axis=0)[:, None] * n_both * (1 - n_both / n_first)
    correlation = np.abs(centred.T @ asked) / np.sqrt(np.maximum(spread, 1e-9))
    z = correlation * np.sqrt(n_first)
    z[(np.minimum(n_both, n_first - n_both) < _LEAST_PERSONS) | (correlation < _LEAST_CORRELATION)] = 0
    together = n_both / np.maximum(n_first, n_first.T) > _ANSWERED_BY_MOST
    for _ in range(_MOST_FORKS):
        if z.max() < _LEAST_Z:
            return
        item, later = np.unravel_index(z.argmax(), z.shape)
        yield int(item), int(later)
        z[np.ix_(together[item], together[later])] = 0  # the same fork, seen through other items


def _deciding_items(scores: Scores, route: Flags) -> Ints | None:
    """Items on whose sum the route turns abruptly, if there are any."""
    asked = scores >= 0
    common = np.flatnonzero(np.minimum(asked[route].mean(axis=0), asked[~route].mean(axis=0)) > _ANSWERED_BY_MOST)
    if not len(common):
        return None
    # Given the items that decide it, the others say nothing more about the route.
    centred = np.where(asked[:, common], scores[:, common], np.nan)
    centred = np.nan_to_num(centred - np.nanmean(centred, axis=0))
    effects = np.linalg.lstsq(centred.T @ centred, centred.T @ route, rcond=1e-9)[0]
    if effects[np.abs(effects).argmax()] < 0:
        route, effects = ~route, -effects
    order = np.argsort(-effects)
    before_widest_gap = int(np.diff(np.append(effects[order], 0)).argmin()) + 1
    for size in dict.fromkeys([len(order), before_widest_gap, *range(1, min(len(order), _MOST_DECIDING + 1))]):
        items = np.sort(common[order[:size]])
        complete = asked[:, items].all(axis=1)
        if complete.sum() >= 2 * _LEAST_PERSONS and _has_cliff(scores[:, items][complete], route[complete]):
            return items
    return None


def _has_cliff(scores: Scores, upper: Flags) -> bool:
    """Whether the upper route takes over from the lower between two neighbouring scores, too fast for the trait."""
    total = scores.sum(axis=1, dtype=np.int64)
    low, high = (np.bincount(total[rows], minlength=total.max() + 1) for rows in (~upper, upper))
    for cut in np.flatnonzero((low[:-1] >= _LEAST_AT_CUT) & (high[1:] >= _LEAST_AT_CUT)).tolist():
        table, signs = np.array([low[cut + 1], high[cut], low[cut], high[cut + 1]]), np.array([1, 1, -1, -1])
        if _chance_of_so_few(table, signs, 1 / _STEEP) > _SURE:
            continue
        if scores.shape[1] == 1:  # one answer has no spread to lose, so only a sheer jump will do
            is_rule = (table[:2] <= _EXCEPTIONS * table[[3, 2]]).any()
            if is_rule and _chance_of_so_few(table, signs, 1 / _SHEER) < _LIKELY:
                return True
            continue
        for counts, edge in ((low, cut), (high, cut + 1)):
            if 0 < edge < len(counts) - 1:
                least = _SHORTFALL * _least_bend(scores[np.abs(total - edge) <= 1], edge)
                if _chance_of_so_few(counts[edge - 1 : edge + 2], np.array([1, -2, 1]), least) < _LIKELY:
                    return True
    return False


def _least_bend(scores: Scores, total: int) -> float:
    """P(total - 1) P(total + 1) / P(total)^2 for independent answers. Any spread in the trait only raises it."""
    chances = reduce(np.convolve, (np.bincount(column) / len(column) for column in scores.T))
    below, at, above = np.append(chances, [0.0, 0.0])[total - 1 : total + 2]
    return min(float(below * above / at**2), 1.0) if at else 0.0


def _chance_of_so_few(counts: Ints, powers: Ints, ratio: float) -> float:
    """The exact p-value of Poisson counts against prod(mean ** powers) being `ratio` or more.

    It conditions on all else, as Fisher's test does, which leaves the tables counts + t * powers for whole numbers t.
    """
    from scipy.special import gammaln

    if ratio <= 0:
        return 1.0
    moves = np.arange(-(counts // powers)[powers > 0].min(), (counts // -powers)[powers < 0].min() + 1)
    logs = moves * math.log(ratio) - gammaln(counts + moves[:, None] * powers + 1).sum(axis=1)
    chances = np.exp(logs - logs.max())
    return float(chances[moves <= 0].sum() / chances.sum())


def _items_give_away_score(scores: Scores) -> bool:
    """Whether knowing a person's items leaves the raw score less variable than its own measurement error."""
    from scipy.special import chdtr

    asked, values = (scores >= 0).astype(np.float64), np.maximum(scores, 0).astype(np.float64)
    if asked.mean() > _NEARLY_ALL:  # then nobody's items were chosen for them
        return False
    total = values.sum(axis=1)
    squares, directions = np.linalg.eigh(asked.T @ asked)
    real = np.flatnonzero(squares > 1e-9 * squares[-1])[::-1]
    # The scores are regressed on the first principal component of the items asked, on the first two, and so on.
    left = total @ total - np.cumsum((total @ asked @ directions[:, real]) ** 2 / squares[real])
    df, error = len(total) - np.arange(1, len(real) + 1), _error_variance(values, asked)
    chances = chdtr(np.maximum(df, 1), np.maximum(left, 0) / (_SHORTFALL * max(error, 1e-9)))
    return error > 1e-9 and bool((chances[df >= _LEAST_PERSONS] < _SURE).any())


def _error_variance(values: Floats, asked: Floats) -> float:
    """The mean error variance of a raw score, from what is left of the answers beside person and item means."""
    by_person, by_item = asked.sum(axis=1), np.maximum(asked.sum(axis=0), 1)
    person_totals, item_totals, item = values.sum(axis=1), values.sum(axis=0), np.zeros(len(by_item))
    for _ in range(30):  # least squares by turns; stopping early can only overstate the residuals a little
        person = (person_totals - asked @ item) / by_person
        item = (item_totals - person @ asked) / by_item
    residuals = (values - person[:, None] - item) * asked
    return float(((residuals**2).sum(axis=1) * by_person / (by_person - 1)).mean())
