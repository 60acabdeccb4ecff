"""A block of cells, and the linear map between its slots and the model's parameters."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from dif.engine.solving.information import Partition
from dif.engine.solving.penalty import Penalty
from rasch.common.arrays import Flags, Floats, Ints
from rasch.common.families.family import Family


class Slots:
    """Where each of a cell's predictors lies in a vector of them."""

    def __init__(self, n_steps: int, n_items: int, has_slopes: bool, n_own: int, n_shapes: int) -> None:
        self.n_steps, self.n_items, self.has_slopes = n_steps, n_items, has_slopes
        self.per_item = n_steps + has_slopes + n_own
        self.steps = slice(0, n_steps * n_items)
        """eta[c, j] for c >= 1, score by score."""
        self.slopes = slice(self.steps.stop, (n_steps + has_slopes) * n_items)
        self.own = slice(self.slopes.stop, self.per_item * n_items)
        """Those that the family adds."""
        self.items = slice(0, self.own.stop)
        self.mean = self.items.stop
        self.spread = self.mean + 1
        """sigma where cells go by the raw score, and its log on a grid."""
        self.shapes = slice(self.spread + 1, self.spread + 1 + n_shapes)
        self.size = self.shapes.stop
        self.trait = slice(self.mean, self.size)
        """The mean, the spread and the shapes."""


@dataclass(frozen=True, eq=False)
class Features:
    """How parameters reach a block's slots. A *feature* is a slot times a covariate that varies within the block."""

    covariates: Floats
    """(covariate, cell); the first is all ones, and stands for all that are constant in the block."""
    slot: Ints
    covariate: Ints
    mapping: Floats
    """(feature, parameter)"""
    parameters: Ints
    """The model's parameters that reach the block."""

    def vary_in(self, slots: slice) -> bool:
        """Whether these slots differ between the block's cells."""
        return bool(self.covariate[(self.slot >= slots.start) & (self.slot < slots.stop)].any())


@dataclass(frozen=True, eq=False, kw_only=True)
class Block:
    """Cells that are computed together. Only the items and covariates that occur in them take any work."""

    rows: Ints
    row_cells: Ints
    items: Ints
    size: Floats
    """Each cell's summed weight."""
    raw_score: Floats
    mixed_shares: Floats | None
    """`shares`, or None where all persons of a cell gave the same answers."""
    chosen: Flags
    """(score, item, cell): someone gave the answer. An item that was not answered counts as a certain 0."""
    possible: Flags
    clusters: Ints
    """Each cell's cluster, in rising order."""
    family: Family
    slots: Slots
    features: Features

    @property
    def parameters(self) -> Ints:
        return self.features.parameters

    @property
    def shares(self) -> Floats:
        """(score, item, cell), from score 1: the share of the cell that gave the answer."""
        return self.chosen[1:].astype(np.float64) if self.mixed_shares is None else self.mixed_shares

    def without_shapes(self) -> "Block":
        """The same cells with a normal trait."""
        slots, features = self.slots, self.features
        kept = slice(np.searchsorted(features.slot, slots.shapes.start))  # a view, since blocks share their mappings
        return replace(
            self,
            slots=Slots(slots.n_steps, slots.n_items, slots.has_slopes, self.family.n_own, 0),
            features=replace(
                features, slot=features.slot[kept], covariate=features.covariate[kept], mapping=features.mapping[kept]
            ),
        )

    def coefficients(self, parameters: Floats) -> Floats:
        """(slot, covariate): times the block's covariates, these give the slots' values."""
        features = self.features
        coefficients = np.zeros((self.slots.size, len(features.covariates)))
        coefficients[features.slot, features.covariate] = features.mapping @ parameters[features.parameters]
        return coefficients

    def values(self, parameters: Floats) -> Floats:
        """(slot, cell)"""
        return self.coefficients(parameters) @ self.features.covariates

    def eta(self, values: Floats) -> Floats:
        """(score, item, cell), score 0 included, from the slots' values."""
        eta = np.zeros((*self.possible.shape[:2], values.shape[1]))
        eta[1:] = values[self.slots.steps].reshape(eta[1:].shape)
        return eta

    def logits(self, parameters: Floats) -> Floats:
        """(score, item, cell): eta + c mu for every score c, possible or not."""
        values = self.values(parameters)
        logits = self.eta(values)
        logits += np.arange(len(logits))[:, None, None] * values[self.slots.mean]
        return logits

    def in_slots(self, steps: Floats, mean: Floats | float = 0.0, spread: Floats | float = 0.0) -> Floats:
        """One (slot, ...) array from its parts, and zero elsewhere. `steps` is (score, item, ...), from score 1."""
        slots = self.slots
        joined = np.zeros((slots.size, *steps.shape[2:]))
        joined[slots.steps] = steps.reshape(-1, *steps.shape[2:])
        joined[slots.mean], joined[slots.spread] = mean, spread
        return joined

    def total(self, vectors: Floats, weights: Floats) -> Floats:
        """The weighted sum of (slot, cell) vectors, in this block's parameters."""
        features = self.features
        by_covariate = vectors @ (features.covariates * weights).T
        total: Floats = by_covariate[features.slot, features.covariate] @ features.mapping
        return total

    def by_cluster(self, vectors: Floats) -> tuple[Ints, Floats]:
        """The block's clusters, and the (cluster, parameter) sums of their persons' (slot, cell) vectors."""
        features = self.features
        products = vectors[features.slot] * (features.covariates * self.size)[features.covariate]
        sums = np.add.reduceat(products, self._cluster_starts, axis=1)
        return self.clusters[self._cluster_starts], sums.T @ features.mapping

    def add_by_cluster(self, sums: Floats, values: Floats) -> None:
        """Add (row, cell) values, each of one person, to (row, cluster) sums. The rows may lie end to end."""
        starts = self._cluster_starts
        sums[:, self.clusters[starts]] += np.add.reduceat(values.reshape(len(sums), -1) * self.size, starts, axis=1)

    @cached_property
    def _cluster_starts(self) -> Ints:
        return np.flatnonzero(np.diff(self.clusters, prepend=-1))

    @cached_property
    def item_pairs(self) -> tuple[Ints, Ints, Ints]:
        """The pairs of features that lie on one item, and each pair's place in a (slot, slot, item) array."""
        slots = self.slots
        within, item = np.divmod(self.features.slot[self.features.slot < slots.items.stop], slots.n_items)
        first, second = np.nonzero(item[:, None] == item)
        return first, second, (within[first] * slots.per_item + within[second]) * slots.n_items + item[first]

    @cached_property
    def item_covariates(self) -> tuple[Floats, Ints]:
        """The covariates of the items' features, and each such feature's row among them."""
        on_items = self.features.slot < self.slots.items.stop
        used, row = np.unique(self.features.covariate[on_items], return_inverse=True)
        return self.features.covariates[used], row


@dataclass(frozen=True, eq=False, kw_only=True)
class Model:
    """All the blocks, and what the search for the maximum must know about the parameters."""

    blocks: tuple[Block, ...]
    partition: Partition
    is_linear: Flags
    """The parameters of the steps and of the trait's mean: those of an ordinary logit."""
    is_sd: Flags
    """The standard deviations that enter as such. The likelihood is even in them."""
    cluster_sd: int | None = None
    """The position of omega among the parameters."""
    log_sd: int | None = None
    """That of the log of sigma, from which any other spreads are measured."""
    cluster_weights: Floats | None = None
    penalty: Penalty | None = None

    @property
    def n_parameters(self) -> int:
        return len(self.is_sd)

    @property
    def n_clusters(self) -> int:
        return 0 if self.cluster_weights is None else len(self.cluster_weights)

    @property
    def by_pattern(self) -> bool:
        """Whether a cell's persons gave the very same answers."""
        return self.blocks[0].mixed_shares is None

    @property
    def strides(self) -> Floats:
        return np.full(self.n_parameters, np.inf) if self.penalty is None else self.penalty.strides

    def settled(self, parameters: Floats) -> Floats:
        """The parameters with positive standard deviations, and with slopes whose root mean square is 1."""
        reflected = np.where(self.is_sd, np.abs(parameters), parameters)
        return reflected if self.penalty is None else self.penalty.normalised(reflected)
