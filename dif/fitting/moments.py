"""What a model implies for the answers to one item, and to two."""

from typing import NamedTuple

import numpy as np

from dif.design.equations import Equations
from rasch.common.arrays import Floats

# On an even grid the error falls like exp(-2 pi^2 / (spacing times slope)): to 1e-7 at 10 logits per SD.
N_NODES = 101
# A cluster's effect is only ever added to a person's, which smooths it.
_CLUSTER_NODES = 9


def at_nodes(equations: Equations, covariates: Floats) -> tuple[Floats, Floats]:
    """(score, item, node, profile) probabilities, and (node, profile) weights. At a node, answers are independent."""
    z, weights, shape = equations.standard_traits(covariates, N_NODES)
    theta, weights = equations.mean @ covariates + equations.sds(covariates) * z[:, shape], weights[:, shape]
    if equations.cluster_sd:
        v, chances = np.polynomial.hermite_e.hermegauss(_CLUSTER_NODES)
        theta = np.concatenate([theta + equations.cluster_sd * effect for effect in v])
        weights = np.kron(chances[:, None] / chances.sum(), weights)
    return equations.curves(covariates, theta).p, weights


class ItemMoments(NamedTuple):
    shares: Floats
    """(score, item, profile): the chance of each answer."""
    products: Floats
    """(item, item, profile): the mean product of two different items' scores, each less its centre.

    The diagonal has the mean square of what the latent variables predict.
    """


def moments(equations: Equations, covariates: Floats, centres: Floats) -> ItemMoments:
    p, weights = at_nodes(equations, covariates)
    predicted = np.tensordot(np.arange(len(p), dtype=float), p, 1) - centres[:, None, None]
    root = np.ascontiguousarray((predicted * np.sqrt(weights)).transpose(2, 0, 1))
    return ItemMoments(np.einsum("cjqn,qn->cjn", p, weights), (root @ root.transpose(0, 2, 1)).transpose(1, 2, 0))
