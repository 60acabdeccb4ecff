"""The posterior draws, and the quantities of interest in each draw."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from rasch.common.arrays import Flags, Floats
from raschdif.endorsement.data.population import TargetPopulation, sample_population
from raschdif.endorsement.sampler.model import SupportModel


@dataclass(frozen=True, eq=False)
class Draws:
    """Every array starts with the axes chain and draw. Support and ideal points are in sds of the ideal points."""

    model: SupportModel
    parameters: Floats
    diverging: Flags

    def block(self, name: str, *shape: int) -> Floats:
        """One of the model's blocks of parameters, on the model's own scale."""
        values = self.model.blocks(self.parameters)[name]
        return values.reshape(*values.shape[:2], *shape) if shape else values

    def by_source(self, name: str) -> Floats:
        """A block of coefficients, with a row for the ideal point and one for each source of support."""
        n_sources = self.model.structure.n_sources
        return self.block(name, n_sources, self.model.sizes[name] // n_sources)

    def in_sample(self) -> "Draws":
        """The coefficients as the likelihood read them. They describe the respondents of the clusters that were
        surveyed, chance differences included. Without weights or clusters, these are the same draws.
        """
        structure = self.model.structure
        if not len(structure.anchor):
            return self
        parameters = self.parameters.copy()
        coefficients = parameters[..., : len(structure.anchor)]
        coefficients[:] = structure.anchor + (coefficients - structure.anchor) @ structure.flattening.T
        return Draws(self.model.unflattened(), parameters, self.diverging)

    @cached_property
    def unit_ideals(self) -> Floats:
        """Each unit's ideal point at the sample's mean covariates, from the sample's mean, on the model's scale."""
        levels = self.by_source("levels")[:, :, 0]
        if not self.model.structure.unit_ideals:
            return np.zeros_like(levels)
        centred: Floats = levels - (levels @ self.model.structure.unit_share)[..., None]
        return centred

    @cached_property
    def ideal_sd(self) -> Floats:
        """The sd of the respondents' ideal points: the unit of every standardised quantity."""
        survey, drawn = self.model.survey, self.in_sample()
        sample, matrix = sample_population(survey), survey.covariates.matrix
        units, effects = drawn.unit_ideals, drawn.by_source("effects")[:, :, 0]
        covariance = (matrix.T * survey.fieldwork.weights) @ matrix / len(matrix)
        between = (units * (units + 2 * effects @ sample.covariates.T)) @ sample.shares
        between += (drawn.block("chance_effects") ** 2).sum(axis=-1)
        sd: Floats = np.sqrt(1 + between + (effects @ covariance * effects).sum(axis=-1))
        return sd

    def standardised(self, values: Floats) -> Floats:
        return values / self.ideal_sd.reshape(*self.ideal_sd.shape, *[1] * (values.ndim - 2))

    def ideal_points(self, population: TargetPopulation) -> Floats:
        """By unit."""
        return self.standardised(self.unit_ideals + self.by_source("effects")[:, :, 0] @ population.covariates.T)

    def support(self, population: TargetPopulation) -> Floats:
        """By unit and actor. In the basic model it is pooled over the policies."""
        return self.pooled(self._source_support(population)).swapaxes(2, 3)

    def policy_support(self, population: TargetPopulation) -> Floats:
        """By policy and actor, in the basic model."""
        return self._source_support(population).reshape(self.policy_weights.shape).swapaxes(2, 3)

    def any_policy_support(self, population: TargetPopulation) -> Floats:
        """By actor, in the basic model: the mean over all the policies that could have been asked about."""
        actor_means = self.block("pool_means", len(self.model.survey.actors), -1)
        return self.standardised(actor_means @ np.append(1, population.covariates))

    @cached_property
    def policy_weights(self) -> Floats:
        """By actor and policy: what the policy counts for when the basic model's support is pooled.

        It is the endorsed answers, times the share of the policy's latent variance that is due to the ideal point.
        """
        squares = self.block("slopes")[:, :, None] ** 2
        information = self.model.survey.answer_counts[1:].sum(axis=1) * squares / (squares + self.model.link_variance)
        weights: Floats = information / information.sum(axis=-1, keepdims=True)
        return weights

    def pooled(self, values: Floats) -> Floats:
        """From (chain, draw, source of support, x) to (chain, draw, actor, x)."""
        if not self.model.basic:
            return values
        by_policy = values.reshape(*self.policy_weights.shape, values.shape[-1])
        pooled: Floats = (by_policy * self.policy_weights[..., None]).sum(axis=3)
        return pooled

    def effects(self) -> Floats:
        """By term, for the ideal point and then each actor. The terms of unit covariates come last."""
        survey = self.model.survey
        values = np.concatenate([self.by_source("effects"), self.by_source("unit_effects")], axis=3)
        values = np.concatenate([values[:, :, :1], self.pooled(values[:, :, 1:])], axis=2)
        scales = np.append(survey.covariates.scale, survey.unit_covariates.scale)
        return self.standardised(values / scales).swapaxes(2, 3)

    def thinned(self, count: int) -> "Draws":
        """Evenly spaced draws, as one chain."""
        flat = np.linspace(0, self.diverging.size - 1, count).astype(int)
        chain, draw = np.unravel_index(flat, self.diverging.shape)
        return Draws(self.model, self.parameters[chain, draw][None], self.diverging[chain, draw][None])

    def _source_support(self, population: TargetPopulation) -> Floats:
        values = self.by_source("levels") + self.by_source("effects") @ population.covariates.T
        return self.standardised(values[:, :, 1:])
