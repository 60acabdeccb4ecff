"""The covariance of the estimates under a design or between clusters, in factors that are never a large square."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from dif.design.clustering import ClusterSupport
from dif.design.sample import ModelSample
from dif.engine.estimation import Estimate
from dif.engine.solving.information import Inverse
from dif.problem import MAX_DENSE
from rasch.common.arrays import Floats, Ints
from rasch.common.sampling import Sampling, read_sampling
from rasch.common.sampling.totals import Parts

_VALUES_AT_A_TIME = 2_000_000
# Where both the parameters and the PSUs are more than fit, the PSUs are combined at random into this many.
_MOST_ROWS = 2_000


@dataclass(frozen=True, eq=False)
class Sandwich:
    """V R'R V, for the model's covariance V.

    R'R is the gradient's covariance under the design, plus the precision of any priors. So under a design that changes
    nothing, the sandwich is V again.
    """

    root: Floats
    """R: (row, parameter), the priors' rows last."""
    factor: Floats
    """V R'"""

    @classmethod
    def of(cls, model_covariance: Inverse, gradient_root: Floats, prior_root: Floats) -> "Sandwich":
        root = np.concatenate([gradient_root, prior_root])
        return cls(root, model_covariance.times(root.T))

    @property
    def total_effect(self) -> float:
        """The sum of the design effects."""
        return float(np.einsum("rp,pr->", self.root, self.factor))

    def times(self, vectors: Floats) -> Floats:
        return self.factor @ (self.factor.T @ vectors)

    def diagonal(self) -> Floats:
        return np.asarray(np.einsum("pr,pr->p", self.factor, self.factor))

    def among(self, parameters: Ints) -> Floats:
        rows = self.factor[parameters]
        return rows @ rows.T


def gradient_root(sample: ModelSample, estimate: Estimate, support: ClusterSupport | None = None) -> Floats:
    """A matrix R whose R'R is the covariance of the weighted gradient under the design, or between clusters."""
    return design_root(*_gradients(sample, estimate, support), len(estimate.optimum.parameters))


def design_root(sampling: Sampling, parts: Parts, size: int) -> Floats:
    """The same for the total of any vectors of this size."""
    if sampling.n_root_rows <= size or size > MAX_DENSE:
        return sampling.covariance_root(parts, size, most_rows=max(_MOST_ROWS, min(size, MAX_DENSE)))
    values, vectors = np.linalg.eigh(sampling.covariance_of_parts(parts, size))
    root: Floats = (vectors * np.sqrt(np.maximum(values, 0))).T
    return root


def _gradients(sample: ModelSample, estimate: Estimate, support: ClusterSupport | None) -> tuple[Sampling, Parts]:
    """The gradients of the likelihood's independent factors, which are persons or clusters, and their design."""
    clusters, effects = sample.clusters, estimate.clusters
    if clusters is None or effects is None:
        return sample.sampling, person_gradients(sample.answers.scores, estimate)
    if support is None:
        return sample.sampling.of_clusters(clusters.of_row, clusters.weights), effects.rows.parts(effects.scores)
    # The leverages replace the factor n / (n - 1) that a simple random sample of clusters gets.
    inflation = support.inflation * np.sqrt(1 - 1 / len(clusters.labels))
    at_random = read_sampling(pd.DataFrame({"weight": clusters.weights}), weights="weight")
    return at_random, effects.rows.parts(effects.scores * inflation[:, None])


def person_gradients(scores: Ints, estimate: Estimate) -> Parts:
    """A person's gradient is the cell's, with the person's own answers in place of the cell's shares."""
    for number, block in enumerate(estimate.likelihood.model.blocks):
        features, steps = block.features, np.arange(1, len(block.possible))[:, None, None]
        stride = max(_VALUES_AT_A_TIME // max(features.mapping.shape), 1)
        of_cells = estimate.likelihood.cells(number, estimate.optimum.parameters)[1]
        for start in range(0, len(block.rows), stride):
            rows, cells = block.rows[start : start + stride], block.row_cells[start : start + stride]
            slots = of_cells[:, cells]
            if block.mixed_shares is not None:
                gaps = (scores[rows].T[block.items] == steps) - block.mixed_shares[..., cells]
                slots[block.slots.steps] += gaps.reshape(-1, len(rows))
            products = slots[features.slot] * features.covariates[:, cells][features.covariate]
            yield rows, block.parameters, products.T @ features.mapping
