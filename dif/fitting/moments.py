"""What a model implies for the answers to one item, and to two."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from dif.design.equations import Equations
from rasch.common.arrays import Floats
from rasch.common.integration import normal_weights

# On an even grid the error falls like exp(-2 pi^2 / (spacing times slope)): to 1e-7 at 10 logits per SD.
N_NODES = 101
# A cluster's effect is only ever added to a person's, which smooths it.
_CLUSTER_NODES = 9
# A factor's grid reaches this far, with a node to each logit. The normal curve alone needs the spacing of this slope.
_FACTOR_REACH, _LEAST_SLOPE = 5.5, 1.25
# Sobol's points at each node of the trait, shared out among the profiles. They give the test to a few parts in 1,000.
_FACTOR_POINTS = 128


def trait_nodes(equations: Equations, covariates: Floats) -> tuple[Floats, Floats]:
    """(node, profile) values of the trait, and their weights."""
    z, weights, shape = equations.standard_traits(covariates, N_NODES)
    is_normal = not len(equations.shapes)  # a cluster's effect then only widens the trait, and needs no nodes
    sds = np.hypot(equations.sds(covariates), equations.cluster_sd * is_normal)
    theta, weights = equations.mean @ covariates + sds * z[:, shape], weights[:, shape]
    if equations.cluster_sd and not is_normal:
        v, chances = np.polynomial.hermite_e.hermegauss(_CLUSTER_NODES)
        theta = np.concatenate([theta + equations.cluster_sd * effect for effect in v])
        weights = np.kron(chances[:, None] / chances.sum(), weights)
    return theta, weights


def shifted_probabilities(equations: Equations, covariates: Floats, theta: Floats, shifts: Floats) -> Floats:
    """(score, item, node, cell), with (item, cell) logits in place of the factors' part."""
    steps = equations.steps_at(covariates) + np.arange(len(equations.steps))[:, None, None] * shifts
    return equations.family.curves(steps, equations.slopes @ covariates, theta).p


class ItemMoments(NamedTuple):
    shares: Floats
    """(score, item, profile): the chance of each answer."""
    products: Floats
    """(item, item, profile): the mean product of two different items' scores, each less its centre."""


def moments(equations: Equations, covariates: Floats, centres: Floats) -> ItemMoments:
    theta, weights = trait_nodes(equations, covariates)

    def products_of(p: Floats) -> Floats:
        predicted = np.tensordot(np.arange(len(p), dtype=float), p, 1) - centres[:, None, None]
        root = np.ascontiguousarray((predicted * np.sqrt(weights)).transpose(2, 0, 1))
        return np.asarray(root @ root.transpose(0, 2, 1)).transpose(1, 2, 0)

    p = equations.curves(covariates, theta).p
    products = products_of(p)
    if equations.factors is not None:  # two items of one set share its factor too
        factor_of, slopes = equations.factors
        steepest = max(np.abs(slopes).max(), _LEAST_SLOPE)
        v = np.arange(-(reach := int(_FACTOR_REACH * steepest)), reach + 1) / steepest
        at_v = (products_of(shifted_probabilities(equations, covariates, theta, slopes[:, None] * one)) for one in v)
        within = sum(chance * each for chance, each in zip(normal_weights(v), at_v, strict=True))
        products = np.where((factor_of[:, None] == factor_of)[..., None], within, products)
    return ItemMoments(np.einsum("cjqn,qn->cjn", p, weights), products)


def independent_answers(equations: Equations, covariates: Floats) -> Iterator[tuple[Floats, Floats]]:
    """For each profile: (score, item, point) probabilities at values of all the latent variables, and their weights."""
    theta, weights = trait_nodes(equations, covariates)
    if equations.factors is None:
        yield from zip(np.moveaxis(equations.curves(covariates, theta).p, -1, 0), weights.T, strict=True)
        return
    from scipy.special import ndtri
    from scipy.stats import qmc

    (factor_of, slopes), (n_nodes, n_profiles) = equations.factors, theta.shape
    n_points = max(_FACTOR_POINTS >> (n_profiles - 1).bit_length(), 2)
    size = n_profiles * n_nodes * n_points
    v = ndtri(qmc.Sobol(int(factor_of.max()) + 1, seed=0).random_base2((size - 1).bit_length())[:size])
    for k, values in enumerate(np.split(v, n_profiles)):
        at, shifts = theta[:, k].repeat(n_points)[None], (values[:, factor_of] * slopes).T
        p = shifted_probabilities(equations, covariates[:, [k]], at, shifts)
        yield p[:, :, 0], weights[:, k].repeat(n_points) / n_points
