"""From a DataFrame and settings to a model that the engine can fit."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from dif.design.clustering import ClusterSupport
from dif.design.covariates import Profiles
from dif.design.distribution import ShownGroups, balanced_sets, groups_of_terms
from dif.design.families import answers_model
from dif.design.layout import Layout, make_layout
from dif.design.priors import penalty_of
from dif.design.sample import ModelSample, select_sample
from dif.design.settings import Formulas, Settings, columns_of, read_formulas
from dif.design.variance_groups import VarianceGroups, automatic_groups, one_group, stated_groups
from dif.engine.blocks import Block, Model
from dif.engine.cells import Rows, make_blocks
from dif.engine.clusters import parameters_together
from dif.engine.solving.information import Partition
from dif.engine.solving.penalty import Penalty
from dif.formula import Term
from rasch.common.answers import read_answers
from rasch.common.arrays import Floats, Ints
from rasch.common.bounds import require_within
from rasch.common.columns import as_names, require_columns

MAX_DENSE = 4_000
"""Parameters that are inverted together: those that all groups share, and one group's."""
MAX_CLUSTER_SCORES = 20_000_000
"""Clusters times those parameters."""
# Below this many parameters, looking for the blocks of the information matrix takes longer than inverting it whole.
_ALWAYS_DENSE = 600


@dataclass(frozen=True, eq=False)
class Problem:
    settings: Settings
    data: pd.DataFrame
    """The columns that the settings name, in all the user's rows."""
    formulas: Formulas
    sample: ModelSample
    profiles: Profiles
    variance_groups: VarianceGroups
    design: Layout

    @property
    def n_parameters(self) -> int:
        return self.design.n_parameters + (self.sample.clusters is not None)

    @cached_property
    def profile_weights(self) -> Floats:
        return np.bincount(self.profiles.of_row, self.sample.overall_weights).astype(np.float64)

    @cached_property
    def cluster_support(self) -> ClusterSupport | None:
        """None without clusters, under a design, which has its own sandwich, and for the paper's methods."""
        sample = self.sample
        if sample.clusters is None or sample.sampling.design_based or self.settings.method != "adaptive":
            return None
        return ClusterSupport.of(sample.clusters, sample.counts, self.profiles, self.design)

    @property
    def trait_columns(self) -> list[Term]:
        return [coefficient.factors for coefficient in self.design.coefficients if coefficient.kind == "trait"]

    @cached_property
    def shown_groups(self) -> ShownGroups:
        design = self.design
        if self.settings.spread_follows_trait:
            return groups_of_terms(self.trait_columns, self.profiles, design.covariates, self.profile_weights)
        indicators = np.eye(len(design.covariates))[:, len(design.terms) :]
        indicators[0] = 1
        return ShownGroups(list(self.variance_groups.names), indicators)

    @property
    def variance_names(self) -> list[str]:
        names = list(self.shown_groups.names)
        if (clusters := self.sample.clusters) is not None:
            names.append(f"{clusters.name} (cluster)" if clusters.name in names else clusters.name)
        return names

    @property
    def variance_of_row(self) -> Ints:
        return self.variance_groups.of_profile[self.profiles.of_row]

    def changed(self, **settings: Any) -> "Problem":
        """Another model of the same rows, even if it uses fewer columns."""
        return pose(self.data, replace(self.settings, **settings), list(self.profiles.variables))

    def with_dif(self, dif: Mapping[str, str] | None, slope_dif: Mapping[str, str] | None = None) -> "Problem":
        """The same model with other DIF terms, and so without the constraints that involve the present ones."""
        constraints, design = self.settings.constraints, self.design

        def others(names: Iterable[str]) -> list[str]:
            return [design.names[k] for k in design.find(names) if design.kinds[k] in ("item", "trait", "style")]

        equal = [kept for names in constraints.get("equal", ()) if len(kept := others(names)) > 1]
        kept_constraints = {"zero": others(as_names(constraints.get("zero"))), "equal": equal}
        trait = self.formulas.trait_text
        return self.changed(trait=trait, dif=dif, slope_dif=slope_dif, anchors=(), constraints=kept_constraints)

    @cached_property
    def model(self) -> Model:
        if self.settings.is_classic:
            return self._model(make_blocks(self.rows, self.design.entries))
        sets = balanced_sets(self.formulas.trait, self.profiles, self.variance_groups, self.profile_weights)
        penalty = penalty_of(self.settings, self.design, self.profile_weights, sets, self.n_parameters)
        return self._model(make_blocks(self.rows, self.design.entries, by_pattern=True), penalty)

    @cached_property
    def linear_model(self) -> Model:
        """The model in cells by raw score, which are enough to tell what the steps and the trait's mean can be."""
        if self.settings.is_classic:
            return self.model
        return self._model(make_blocks(self.rows, self.design.entries.linear))

    @cached_property
    def rows(self) -> Rows:
        sample = self.sample
        return Rows(
            scores=sample.answers.scores,
            top_scores=sample.top_scores,
            family=self.design.joint_family,
            weights=sample.weights,
            clusters=np.zeros(len(sample.n_answered), np.intp) if sample.clusters is None else sample.clusters.of_row,
            profiles=self.profiles.of_row,
            covariates=self.design.covariates,
        )

    def _model(self, blocks: tuple[Block, ...], penalty: Penalty | None = None) -> Model:
        clusters, size, remedy = self.sample.clusters, self.n_parameters, "Fit fewer groups or items at a time."
        is_linear, is_sd = np.zeros(size, dtype=bool), np.arange(size) >= self.design.n_free
        is_linear[self.design.parameters_of("item", "trait", "dif", "style")] = True
        partition = Partition.dense(size)
        if size > _ALWAYS_DENSE:
            together = parameters_together(blocks) if clusters is not None else [block.parameters for block in blocks]
            unused = np.setdiff1d(np.arange(size), np.concatenate(together))
            partition = Partition.cheapest(
                size, together, unused if penalty is None else np.append(unused, penalty.coupled)
            )
        require_within(partition.widest, MAX_DENSE, "parameters that depend on one another", remedy)
        if clusters is not None:
            n_scores = partition.widest * len(clusters.labels)
            require_within(n_scores, MAX_CLUSTER_SCORES, "clusters times parameters that depend on one another", remedy)
        return Model(
            blocks=blocks,
            partition=partition,
            is_linear=is_linear,
            is_sd=is_sd,
            cluster_sd=None if clusters is None else size - 1,
            log_sd=next(iter(self.design.parameters_of("spread").tolist()), None),
            cluster_weights=None if clusters is None else clusters.weights,
            penalty=penalty,
        )


def pose(data: pd.DataFrame, settings: Settings, required: Iterable[str] = (), *, stated: bool = False) -> Problem:
    """`required` names further columns without which a row is left out. `make_layout` explains `stated`."""
    answers = read_answers(data, settings.items, model=answers_model(settings.model), scale=settings.scale)
    formulas = read_formulas(settings, list(data.columns))
    variance_by = [] if settings.automatic_variances else as_names(settings.variance_by)
    columns = list(dict.fromkeys([*columns_of(formulas.terms), *variance_by, *required]))
    others = (settings.cluster, settings.cluster_weights, *settings.sampling.names)
    named = [*columns, *settings.categorical, *settings.reference, *(name for name in others if name is not None)]
    require_columns(data, named)

    sample = select_sample(data, settings, answers, columns)
    n_persons = sample.sampling.n_records
    profiles = Profiles.of(sample.variables, sample.sampling.n_rows, settings.reference)
    if settings.spread_follows_trait:
        groups = one_group(profiles)
    elif settings.automatic_variances:
        informative = sample.counts * (sample.n_answered > 1)
        groups = automatic_groups(
            profiles, columns_of(formulas.trait), sample.answers.scores, sample.top_scores, informative
        )
    else:
        groups = stated_groups(profiles, variance_by, n_persons)
    design = make_layout(settings, formulas, sample, profiles, groups, stated)
    kept = data[list(dict.fromkeys([*settings.items, *named]))]
    return Problem(settings, kept, formulas, sample, profiles, groups, design)
