"""One additive model of the covariates, for the chance of treatment and for the outcome.

    predictor = constants + the sum over the covariates of (a line and steps between its values, or its levels)

Each line, and each set of steps or levels, has a prior scale that the data choose (MacKay 1992). So a covariate without
a bearing gets none, and nothing has to be tested. Within a set the prior is Cauchy, which lets one sharp step or one
odd level stand while the others are shrunk.
"""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from rasch.common.arrays import Flags, Floats, Ints, members
from raschdif.heterogeneity.data.covariates import Covariate

if TYPE_CHECKING:
    from scipy.sparse import csr_array

FOLDS = 10
_STEPS_IN_ALL, _FEWEST_STEPS, _MOST_STEPS = 300, 3, 100
"""Each update inverts a matrix with a row for every step, so the numeric covariates share them."""
_ROUNDS, _UPDATES = 6, 5
"""Rounds of a fit, and updates of the priors in each. By then the fit moves by far less than its error."""
_NEGLIGIBLE = 1e-6
"""A prior variance, as a share of the coefficient's sampling variance, that is as good as 0."""


class AdditiveModel:
    """A row's terms are those of its bin of each covariate, so all sums over the rows are sums over pairs of bins."""

    def __init__(self, covariates: Sequence[Covariate], fixed: Ints, *, with_blanks: bool = True) -> None:
        """`fixed` numbers groups of rows that each have a constant. Without `with_blanks`, a blank predicts nothing."""
        from scipy.linalg import block_diag
        from scipy.sparse import csr_array

        n_numbers = sum(covariate.levels is None for covariate in covariates)
        n_steps = int(np.clip(_STEPS_IN_ALL // max(n_numbers, 1), _FEWEST_STEPS, _MOST_STEPS))
        self._n_fixed = int(fixed.max()) + 1
        parts = [(fixed, [np.eye(self._n_fixed)])]
        parts += [_terms(one, n_steps, with_blanks) for one in covariates if not np.isnan(one.x).all()]
        self._basis = block_diag(*(np.hstack(sets) for _, sets in parts))
        sizes = [terms.shape[1] for _, sets in parts[1:] for terms in sets]
        self._set = np.repeat(np.arange(len(sizes)), sizes)
        starts = np.cumsum([0, *(len(sets[0]) for _, sets in parts)])
        bins = np.column_stack([codes + start for (codes, _), start in zip(parts, starts, strict=False)])
        self._bins = csr_array(
            (np.ones(bins.size), bins.ravel(), np.arange(0, bins.size + 1, len(parts))), (len(fixed), starts[-1])
        )

    def chances(self, events: Flags, weights: Floats) -> Floats:
        """The fitted probabilities of a logit.

        Noise in them becomes noise in weights, so each scale has the prior 1 / scale², which holds it at 0 unless the
        evidence is clear. A coin flip then mostly keeps its one chance.
        """
        from scipy.special import expit, logit

        predictor, priors = np.full(len(events), logit(np.average(events, weights=weights))), _Priors(self._set, 1.0)
        bins = self._bins.copy()
        for _ in range(_ROUNDS):
            chance = expit(predictor)
            variance = chance * (1 - chance)
            slopes = priors.learn(*self._products(bins, predictor + (events - chance) / variance, weights * variance))
            # A covariate that has dropped out stays out, and the sums cost the square of the number that are left.
            is_left = (slopes != 0) | (np.arange(len(slopes)) < self._n_fixed)
            bins.data *= self._basis[:, is_left].any(axis=1)[bins.indices]
            bins.eliminate_zeros()
            # Newton's step overshoots where few rows have the event, so it is held to a factor of e in the odds.
            predictor += np.clip(self._predicted(slopes) - predictor, -1, 1)
        return np.asarray(expit(predictor))

    def predictions(self, y: Floats, weights: Floats, unit: Ints) -> Floats:
        """The covariates' part of each row's outcome, from a fit that has not seen the row's unit.

        A fit that had would absorb the unit's own noise, badly so where few clusters have covariates of their own.
        """
        centre, size = y.mean(), y.std() or 1.0
        y = (y - centre) / size
        folds = members(self._folds(y, unit), FOLDS)
        products = [self._products(self._bins[rows], y[rows], weights[rows]) for rows in folds]
        gram, moments = (np.sum(parts, axis=0) for parts in zip(*products, strict=True))
        slopes, priors = np.zeros(len(gram)), _Priors(self._set, 0.0)
        for _ in range(_ROUNDS):
            # The floor keeps the equations solvable when the covariates fit exactly.
            noise = 1e-6 + np.average(np.square(y - self._predicted(slopes)), weights=weights)
            slopes = priors.learn(gram / noise, moments / noise)
        prediction = np.zeros(len(y))
        for rows, (own_gram, own_moments) in zip(folds, products, strict=True):
            slopes = priors.posterior((gram - own_gram) / noise, (moments - own_moments) / noise)[0]
            slopes[: self._n_fixed] = 0
            prediction[rows] = size * self._predicted(slopes)[rows]
        return prediction

    def _folds(self, y: Floats, unit: Ints) -> Ints:
        """Units are sorted by what they hold and then dealt at random, so the order of the rows changes nothing."""
        rng = np.random.default_rng(0)
        mark = self._bins @ rng.integers(2**20, size=self._bins.shape[1])
        order = np.lexsort((np.bincount(unit, y).round(6), np.bincount(unit, mark)))
        return np.asarray(rng.permutation(len(order))[np.argsort(order)] % FOLDS)[unit]

    def _products(self, bins: "csr_array", y: Floats, weights: Floats) -> tuple[Floats, Floats]:
        weighted = bins.T.multiply(weights).tocsr()
        return self._basis.T @ (weighted @ bins).toarray() @ self._basis, self._basis.T @ (weighted @ y)

    def _predicted(self, slopes: Floats) -> Floats:
        return np.asarray(self._bins @ (self._basis @ slopes))


def chance_model(covariates: Sequence[Covariate], n_rows: int) -> AdditiveModel:
    """For rows with and without an outcome. A covariate asked with it is blank where it is lost, so blanks set none."""
    return AdditiveModel(covariates, np.zeros(n_rows, np.int64), with_blanks=False)


class _Priors:
    """Each shrunk coefficient has the variance of its set, times a factor of its own."""

    def __init__(self, sets: Ints, reluctance: float) -> None:
        """A set's scale has the prior 1 / scale^(1 + reluctance)."""
        self._set, self._reluctance = sets, reluctance
        self._own, self._of_set = np.ones(len(sets)), np.ones(sets.max(initial=-1) + 1)

    def posterior(self, gram: Floats, moments: Floats) -> tuple[Floats, Floats]:
        """The coefficients, and for the shrunk ones the share that the data and not the prior determine."""
        n_fixed = len(gram) - len(self._set)
        root = np.append(np.ones(n_fixed), np.sqrt(self._of_set[self._set] * self._own))
        live = root**2 * gram.diagonal() > _NEGLIGIBLE  # most sets soon drop out, which saves most of the time
        scaled = gram[np.ix_(live, live)] * root[live] * root[live, None]
        inverse = np.linalg.inv(scaled + np.diag(np.where(np.arange(len(gram)) < n_fixed, 1e-9, 1.0)[live]))
        slopes, determined = np.zeros((2, len(gram)))
        slopes[live], determined[live] = root[live] * (inverse @ (root * moments)[live]), (inverse * scaled).sum(axis=1)
        return slopes, determined[n_fixed:]

    def learn(self, gram: Floats, moments: Floats) -> Floats:
        for _ in range(_UPDATES):
            slopes, determined = self.posterior(gram, moments)
            squares = slopes[len(gram) - len(self._set) :] ** 2
            counts = np.bincount(self._set, determined) + self._reluctance
            self._of_set = np.bincount(self._set, squares / self._own) / np.maximum(counts, 1e-30) + 1e-30
            self._own = (squares / self._of_set[self._set] + 1) / (determined + 1)
        return self.posterior(gram, moments)[0]


def _terms(covariate: Covariate, n_steps: int, with_blanks: bool) -> tuple[Ints, list[Floats]]:
    """Each row's bin, and by set the terms of each bin. Blanks are the last bin, and have the others' mean terms."""
    known = covariate.x[~np.isnan(covariate.x)]
    edges = np.unique(known)
    if covariate.levels is None and len(edges) > n_steps + 1:
        edges = np.unique(np.quantile(known, np.linspace(0, 1, n_steps + 2)[1:], method="inverted_cdf"))
    bins = np.searchsorted(edges, known)
    sizes, sets = np.bincount(bins), [np.eye(len(edges))]
    if covariate.levels is None and len(edges) > 2:
        line = np.bincount(bins, (known - known.mean()) / known.std()) / sizes
        sets = [line[:, None], np.tri(len(edges))[:, 1:] / np.sqrt(len(edges))]
    sets = [np.vstack([terms - np.average(terms, 0, sizes), np.zeros(terms.shape[1])]) for terms in sets]
    if with_blanks and len(known) < len(covariate.x):
        sets.append(np.eye(len(edges) + 1)[:, -1:])
    return np.searchsorted(edges, covariate.x), sets
