"""What each cluster's answers say about its shifts, with every person's trait integrated out."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from dif.calibration.priors import TraitPriors
from dif.design.equations import Equations
from rasch.common.answers import Scores
from rasch.common.arrays import Floats, Ints, members
from rasch.common.integration import nodes_needed, normalise, trait_moments

# A coarser grid than scoring takes, with an error of 2 exp(-2 pi^2 / 1.4^2), or 1e-4.
_SPACING, _BEND, _MOST_NODES = 1.4, 1.0, 400
_LEAST_LOG_DENSITY = -15.0  # below the mode's: 5.5 standard deviations out for a normal trait
_LEAST_CHANCE = 1e-13  # a graded item's chances are differences, which have no digits left below this
_STEP = 1e-4  # for a derivative by differences, which moves a maximum by half as much
_ANSWERS_AT_A_TIME = 10_000
# Shifts beyond this many logits are taken as this. A cubic through a binary item's knots errs by 2e-5 an answer.
_FURTHEST_SHIFT, _KNOT_SPACING = 8.0, 0.5
# Between two humps the trait's log density is convex. It counts as bending at least this share of a normal one's.
_LEAST_BEND = 0.1
_ONE, _UNCHANGED = np.ones((1, 1)), np.zeros((1, 2))


@dataclass(frozen=True, eq=False)
class Derivatives:
    """By cluster: the gradient and information in its shifts, and in the log of its trait's standard deviation."""

    gradient: Floats
    information: Floats
    spread_gradient: Floats
    spread_information: Floats


def sharpened(equations: Equations, sharpness: Floats) -> Equations:
    """With the (item, 2) `sharpness` that `spread` explains.

    Variation draws partial-credit steps together, and even out of order, which no factor on them could undo. So they
    are stretched as if they lay at least a logit apart.
    """
    of_all, of_slope = np.exp(sharpness.T[..., None])
    scores, tops, bulge = np.arange(len(equations.steps))[:, None, None], equations.top_scores, np.zeros(1)
    if not equations.family.needs_order:
        easiness = equations.easiness[..., 0]
        spacing = (easiness[0] - easiness[tops - 1, range(len(tops))]) / np.maximum(tops - 1, 1)
        bulge = np.maximum(1 - spacing, 0)[:, None] * scores * (tops[:, None] - scores) / 2
    steps = of_all * (equations.steps + bulge) - bulge
    return replace(equations, steps=steps, slopes=of_all * of_slope * equations.slopes)


class _Piece:
    """Some persons, in order of their clusters. A *cell* is an item in a cluster."""

    def __init__(self, scores: Scores, clusters: Ints, weights: Floats, counts: Floats, n_scores: int) -> None:
        from scipy.sparse import csr_array

        self.clusters, self.weights, self.counts = clusters, weights, counts
        self.person, self.item = np.nonzero(scores >= 0)
        cells, self.cell = np.unique(clusters[self.person] * scores.shape[1] + self.item, return_inverse=True)
        self.cells = np.divmod(cells, scores.shape[1])
        self.score = scores[self.person, self.item].astype(np.intp)
        self.place = self.score * len(cells) + self.cell
        """Each answer's row in a (score and cell, node) table."""
        self.given = csr_array(
            (np.ones(len(self.cell)), (self.person, self.place)), (len(scores), n_scores * len(cells))
        )


class ClusterEvidence:
    """`equations` has no terms. `weights` multiply the rows' log-likelihoods, and include their `counts`."""

    def __init__(self, equations: Equations, scores: Scores, clusters: Ints, weights: Floats, counts: Floats) -> None:
        self._equations = replace(equations, cluster_sd=0.0)
        self.slopes: Floats = equations.slopes[:, 0]
        self.n_clusters = int(clusters.max()) + 1
        self._theta, self._log_density = self._grid(scores)
        order = np.argsort(clusters, kind="stable")
        n_pieces = min(-(-int((scores >= 0).sum()) // _ANSWERS_AT_A_TIME), len(order))
        self._pieces = [
            _Piece(scores[rows], clusters[rows], weights[rows], counts[rows], len(equations.steps))
            for rows in np.array_split(order, n_pieces)
        ]

    def _grid(self, scores: Scores) -> tuple[Floats, Floats]:
        """(node, 1): the trait less its cluster's mean, and its log density."""
        priors = TraitPriors(self._equations, _ONE)
        low, high, narrowest = priors.extent()
        by_item = self._equations.curves(_ONE, np.linspace(low, high, 41)).information[..., 0]
        longest = scores[(scores >= 0).sum(axis=1).argmax()] >= 0
        precision = by_item[longest].sum(axis=0).max() + narrowest**-2
        n_nodes = nodes_needed(high - low, precision, self.slopes, _BEND, _SPACING)
        theta = np.linspace(low, high, min(n_nodes, _MOST_NODES))
        log_density = priors.log_density(theta)
        kept = log_density[:, 0] > log_density.max() + _LEAST_LOG_DENSITY
        return theta[kept], log_density[kept]

    @cached_property
    def _squares(self) -> Floats:
        """Those of the nodes' normal scores. Stretching these changes the spread, whatever the trait's shape."""
        from scipy.special import ndtri

        mass = normalise(self._log_density)[1][:, 0]
        tail = np.minimum(mass.cumsum(), mass[::-1].cumsum()[::-1]) - mass / 2
        return np.asarray(ndtri(tail) ** 2)

    def _chances(self, items: Ints, shifts: Floats, sharpness: Floats = _UNCHANGED) -> Floats:
        """(score, cell, node), for cells with these items and shifts, and this (cell, 2) `sharpness`."""
        equations = self._equations.with_items(items)
        shifted = equations.shifted(np.arange(len(equations.steps))[:, None, None] * shifts[:, None])
        return np.maximum(sharpened(shifted, sharpness).curves(_ONE, self._theta).p[..., 0], _LEAST_CHANCE)

    def _posteriors(self, shifts: Floats, log_spreads: Floats) -> Iterator[tuple[_Piece, Floats, Floats, Floats]]:
        """Each piece with the logs of its `_chances`, and its persons' (node, person) priors and posteriors."""
        tilted = self._log_density - np.expm1(-2 * log_spreads) * self._squares[:, None] / 2
        priors = normalise(tilted)[1]
        for piece in self._pieces:
            logs = np.log(self._chances(piece.cells[1], shifts[piece.cells]))
            of_answers = (piece.given @ logs.reshape(-1, len(self._theta))).T
            yield piece, logs, priors[:, piece.clusters], normalise(of_answers + tilted[:, piece.clusters])[1]

    def _scores(self, piece: _Piece, shifts: Floats, logs: Floats) -> Floats:
        """The derivatives of those logs in the shifts."""
        return np.asarray((np.log(self._chances(piece.cells[1], shifts[piece.cells] + _STEP)) - logs) / _STEP)

    def design_effects(self, shifts: Floats, log_spreads: Floats) -> Floats:
        """By item: its weighted score's variance over its information. That exceeds 1, however the weights are scaled
        for the other items, where those who gave its rarer answers count more."""
        variance, information = np.zeros((2, shifts.shape[1]))
        for piece, logs, _, posterior in self._posteriors(shifts, log_spreads):
            at_nodes = self._scores(piece, shifts, logs).reshape(-1, len(self._theta))[piece.place]
            squares = piece.weights[piece.person] * np.einsum("aq,aq->a", at_nodes, posterior.T[piece.person]) ** 2
            information += np.bincount(piece.item, squares, len(variance))
            variance += np.bincount(piece.item, squares * (piece.weights / piece.counts)[piece.person], len(variance))
        return np.asarray(variance / information)

    def derivatives(self, shifts: Floats, log_spreads: Floats) -> Derivatives:
        """The information is what the answers would hold if the traits were known, less what the traits take of it."""
        n_clusters, n_items = shifts.shape
        gradient, known = np.zeros((2, *shifts.shape))
        information = np.zeros((*shifts.shape, n_items))
        spread_gradient, spread_information = np.zeros((2, n_clusters))
        for piece, logs, prior, posterior in self._posteriors(shifts, log_spreads):
            scores = self._scores(piece, shifts, logs)
            counts = (piece.given.T @ (posterior * piece.weights).T).reshape(logs.shape)
            gradient[piece.cells] += np.einsum("kcq,kcq->c", counts, scores)
            at_nodes = (np.exp(logs) * scores**2).sum(axis=0)
            known[piece.cells] += np.einsum("kcq,cq->c", counts, at_nodes)

            with_trait = np.zeros((len(piece.clusters), n_items))
            with_trait[piece.person, piece.item] = np.einsum(
                "aq,aq->a", at_nodes[piece.cell], posterior.T[piece.person]
            )
            with_trait *= self.slopes
            least = with_trait @ self.slopes + _LEAST_BEND / trait_moments(self._theta, prior)[1] ** 2
            variance = np.minimum(trait_moments(self._theta, posterior)[1] ** 2, 1 / least)
            with_trait *= np.sqrt(piece.weights * variance)[:, None]
            clusters, starts = np.unique(piece.clusters, return_index=True)
            for cluster, rows in zip(clusters, np.split(with_trait, starts[1:]), strict=True):
                information[cluster] -= rows.T @ rows

            by_spread = self._squares @ (posterior - prior) * np.exp(-2 * log_spreads[piece.clusters])
            spread_gradient += np.bincount(piece.clusters, piece.weights * by_spread, n_clusters)
            spread_information += np.bincount(piece.clusters, piece.weights * by_spread**2, n_clusters)
        information[:, range(n_items), range(n_items)] += known
        return Derivatives(gradient, information, spread_gradient, spread_information)

    def curves(self, shifts: Floats, log_spreads: Floats, sharpness: Floats) -> tuple[Floats, Floats]:
        """Even knots, and the (item, cluster, trial, knot) log-likelihoods with that one item changed: its shift is at
        the knot, and it has the (item, trial, 2) `sharpness` that `spread` explains."""
        n_scores, (n_clusters, n_items) = len(self._equations.steps), shifts.shape
        # A partial-credit score's spread, and so the curve's sharpness, grows about as the root of its steps.
        n_knots = 2 * int(_FURTHEST_SHIFT / _KNOT_SPACING * np.sqrt(n_scores - 1)) + 1
        knots = np.linspace(-_FURTHEST_SHIFT, _FURTHEST_SHIFT, n_knots)
        width = n_knots * sharpness.shape[1]
        at_knots = np.repeat(sharpness.reshape(-1, 2), n_knots, axis=0)
        moved = self._chances(np.repeat(range(n_items), width), np.resize(knots, len(at_knots)), at_knots)
        moved, logliks = moved.reshape(n_scores * n_items, width, -1), np.zeros((n_items, n_clusters, width))
        for piece, logs, _, posterior in self._posteriors(shifts, log_spreads):
            without = posterior.T[piece.person] * np.exp(-logs).reshape(-1, len(self._theta))[piece.place]
            ratios = np.empty((len(without), width))
            for table, answers in zip(moved, members(piece.score * n_items + piece.item, len(moved)), strict=True):
                ratios[answers] = without[answers] @ table.T
            order = np.argsort(piece.cell, kind="stable")
            terms = (np.log(ratios) * piece.weights[piece.person, None])[order]
            logliks[piece.cells[::-1]] += np.add.reduceat(terms, np.flatnonzero(np.diff(piece.cell[order], prepend=-1)))
        return knots, logliks.reshape(n_items, n_clusters, -1, n_knots)
