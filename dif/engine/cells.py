"""Reduce persons to cells, and cut the cells into blocks."""

from collections.abc import Iterator
from dataclasses import dataclass, fields
from enum import IntEnum
from typing import Any
from weakref import WeakValueDictionary

import numpy as np
from numpy.typing import NDArray

from dif.engine.blocks import Block, Features, Slots
from dif.engine.latent.shapes import n_shape_slots
from rasch.cml.sufficient import answered_sets, booklets_of
from rasch.common.answers import Scores
from rasch.common.arrays import Flags, Floats, Ints, group_rows, members
from rasch.common.families.family import Family
from rasch.common.families.partial_credit import PARTIAL_CREDIT

# Slots times cells in a block: enough to pay for NumPy's calls, and little enough to stay in the processor's cache.
_BLOCK_SIZE = 12_000
# The same on a grid, where the cells share their items' probabilities and so take less room each.
_SHARED_BLOCK_SIZE = 70_000
# Cells times the squared width below which a block of their own costs more in calls than it saves in arithmetic.
_WORTH_A_BLOCK = 300_000
# On a grid, the slots times cells for which sharing the items' probabilities saves a block's calls,
_WORTH_A_TABLE = 1_500
# and the cells for which sharing the trait's distribution does.
_WORTH_A_DISTRIBUTION = 400
# Small groups share a block, but its work grows with the square of their number.
_MOST_GROUPS = 16

_STORED: WeakValueDictionary[object, NDArray[Any]] = WeakValueDictionary()


class Role(IntEnum):
    """The kinds of slot."""

    STEP = 0
    SLOPE = 1
    OWN = 2
    """One that the family adds to each item."""
    MEAN = 3
    SPREAD = 4
    SHAPE = 5


@dataclass(frozen=True, eq=False)
class Entries:
    """The design, entry by entry: a parameter times a covariate times a value adds to one slot."""

    role: Ints
    item: Ints
    """The item's position, and 0 for the trait's roles."""
    number: Ints
    """A step's score, or the position of a shape or of a family's own slot; 0 for the other roles."""
    covariate: Ints
    parameter: Ints
    value: Floats

    @property
    def on_items(self) -> Flags:
        on_items: Flags = self.role <= Role.OWN
        return on_items

    @property
    def linear(self) -> "Entries":
        """Those of the ordinary logit: the steps and the trait's mean."""
        kept = (self.role == Role.STEP) | (self.role == Role.MEAN)
        return Entries(*(getattr(self, field.name)[kept] for field in fields(self)))


@dataclass(frozen=True, eq=False, kw_only=True)
class Rows:
    """The rows of one fit. Rows with the same covariates share a *profile*."""

    scores: Scores
    """(row, item), -1 where not answered."""
    top_scores: Ints
    family: Family
    weights: Floats | None
    clusters: Ints
    """All 0 in a model without clusters."""
    profiles: Ints
    covariates: Floats
    """(covariate, profile); the first is all ones."""


def make_blocks(rows: Rows, entries: Entries, *, by_pattern: bool = False) -> tuple[Block, ...]:
    """A cell's persons have the same raw score on the same items or, `by_pattern`, the very same answers."""
    raw_scores = np.zeros(len(rows.scores), dtype=np.int32)
    for column in rows.scores.T:
        raw_scores += np.maximum(column, 0)
    sets, set_of_row = answered_sets(rows.scores)
    answers = list(_pattern_keys(rows)) if by_pattern else [set_of_row, raw_scores]
    cells, first = group_rows([rows.profiles, *answers, rows.clusters], len(rows.scores))
    cut = _cut_patterns if by_pattern else _cut
    pieces = [
        piece[np.argsort(rows.clusters[first[piece]], kind="stable")]
        for piece in cut(rows, entries, rows.profiles[first], booklets_of(sets)[set_of_row[first]])
    ]
    block_of, place = np.empty(len(first), dtype=np.min_scalar_type(len(pieces))), np.empty(len(first), dtype=np.intp)
    for number, piece in enumerate(pieces):
        block_of[piece], place[piece] = number, np.arange(len(piece))
    return tuple(
        _block(rows, entries, positions, place[cells[positions]], first[piece], raw_scores, by_pattern)
        for piece, positions in zip(pieces, members(block_of[cells], len(pieces)), strict=True)
    )


def _pattern_keys(rows: Rows) -> Iterator[Ints]:
    """The rows' answers as a few whole numbers, each of which packs as many items as fit."""
    key, capacity = np.zeros(len(rows.scores), dtype=np.int64), 1
    for column, top in zip(rows.scores.T, rows.top_scores.tolist(), strict=True):
        if capacity * (top + 2) >= 2**62:
            yield key
            key, capacity = np.zeros_like(key), 1
        key *= top + 2
        key += column
        capacity *= top + 2
    yield key


def _cut(rows: Rows, entries: Entries, profiles: Ints, booklets: Ints) -> Iterator[Ints]:
    """Put cells together that share their groups and their items. This decides the speed, never the result."""
    n_slots = int(rows.top_scores.sum()) + 2
    groups = _groups(rows, entries.covariate[entries.role != Role.MEAN])[profiles]
    for group in _large_runs(groups, _WORTH_A_BLOCK / _n_parameters(entries) ** 2):
        for run in _large_runs(booklets[group], max(12, _WORTH_A_BLOCK / n_slots**2)):
            yield from _pieces(group[run], max(256, _BLOCK_SIZE // n_slots))


def _cut_patterns(rows: Rows, entries: Entries, profiles: Ints, booklets: Ints) -> Iterator[Ints]:
    """The same for a grid: first by the covariates that move the items, then by those that move the trait."""
    n_slots, for_width = int(rows.top_scores.sum()) + len(rows.top_scores), _WORTH_A_BLOCK / _n_parameters(entries) ** 2
    moving = np.unique(entries.covariate[entries.on_items])
    by_items, by_all = _groups(rows, moving)[profiles], _groups(rows, entries.covariate)[profiles]
    for table in _large_runs(by_items, min(for_width, _WORTH_A_TABLE / n_slots)):
        for run in _large_runs(by_all[table], min(100 * for_width, _WORTH_A_DISTRIBUTION), _MOST_GROUPS):
            group = table[run]
            shared = not np.ptp(rows.covariates[moving[:, None], np.unique(profiles[group])], axis=1).any()
            for booklet in _large_runs(booklets[group], max(12, 3 * _WORTH_A_BLOCK / n_slots**2)):
                most = max(600, _SHARED_BLOCK_SIZE // n_slots) if shared else max(64, _BLOCK_SIZE // n_slots)
                yield from _pieces(group[booklet], most)


def _n_parameters(entries: Entries) -> int:
    return int(entries.parameter.max(initial=0)) + 1


def _groups(rows: Rows, covariates: Ints) -> Ints:
    """Each profile's group by those of these covariates that are 0 or 1."""
    indicators = [row > 0 for row in rows.covariates[np.unique(covariates)] if ((row == 0) | (row == 1)).all()]
    return group_rows(indicators, rows.covariates.shape[1])[0]


def _large_runs(keys: Ints, least: float, most_together: int | None = None) -> Iterator[Ints]:
    """The positions of each key that occurs at least this often. Then those of the others, so many keys at a time."""
    _, keys, counts = np.unique(keys, return_inverse=True, return_counts=True)
    large = counts >= least
    runs = np.where(
        large, np.cumsum(large) - 1, large.sum() + (np.cumsum(~large) - 1) // (most_together or len(counts))
    )
    yield from members(runs[keys], int(runs.max()) + 1)


def _pieces(cells: Ints, most: int) -> list[Ints]:
    return np.array_split(cells, -(-len(cells) // most))


def _block(
    rows: Rows, entries: Entries, positions: Ints, row_cells: Ints, first: Ints, raw_scores: Ints, by_pattern: bool
) -> Block:
    """The block of the rows at `positions`. `first` holds one row of each of its cells."""
    patterns = rows.scores[first].T
    items = np.flatnonzero((patterns >= 0).any(axis=1))
    patterns = np.ascontiguousarray(patterns[items])
    weights = None if rows.weights is None else rows.weights[positions]
    size = np.bincount(row_cells, weights, len(first)).astype(float)
    scores = np.arange(rows.top_scores[items].max() + 1, dtype=np.int8)[:, None, None]
    if by_pattern:
        shares, chosen = None, patterns == scores
    else:
        counts = _counts(rows, positions, row_cells, items, (len(scores), len(items), len(first)))
        shares, chosen = counts[1:] / size, counts > 0
    chosen[0] |= patterns < 0
    n_shapes = n_shape_slots(entries.number[entries.role == Role.SHAPE])
    family = rows.family.of_items(items) if by_pattern else PARTIAL_CREDIT
    slots = Slots(len(scores) - 1, len(items), bool((entries.role == Role.SLOPE).any()), family.n_own, n_shapes)
    return Block(
        rows=positions,
        row_cells=row_cells,
        items=items,
        size=size,
        raw_score=raw_scores[first].astype(float),
        mixed_shares=None if shares is None else _stored_once(shares),
        chosen=_stored_once(chosen),
        possible=_stored_once((scores <= rows.top_scores[items, None]) & ((patterns >= 0) | (scores == 0))),
        clusters=rows.clusters[first],
        family=family,
        slots=slots,
        features=_features(rows, entries, rows.profiles[first], items, slots),
    )


def _stored_once(array: NDArray[Any]) -> NDArray[Any]:
    """The array made read-only, or an equal one that some block already holds.

    Groups repeat the same map for each booklet, and two models of one sample repeat its answers. In a large assessment
    those copies would take a quarter of all the memory.
    """
    array.flags.writeable = False
    stored = _STORED.setdefault((array.shape, array.dtype.char, hash(array.tobytes())), array)
    return stored if stored is array or np.array_equal(stored, array) else array


def _counts(rows: Rows, positions: Ints, row_cells: Ints, items: Ints, shape: tuple[int, int, int]) -> Floats:
    """(score, item, cell): the weight of the persons who gave each answer."""
    n_scores, _, n_cells = shape
    counts, weights = np.empty(shape), None if rows.weights is None else rows.weights[positions]
    places = row_cells * (n_scores + 1) + 1  # a gap is counted in the place before score 0
    for number, item in enumerate(items):
        scores = rows.scores[:, item] if len(positions) == len(rows.scores) else rows.scores[:, item][positions]
        tally = np.bincount(places + scores, weights, n_cells * (n_scores + 1)).reshape(n_cells, -1).T
        counts[:, number] = tally[1:]
    return counts


def _features(rows: Rows, entries: Entries, profiles: Ints, items: Ints, slots: Slots) -> Features:
    """Fold the covariates that are constant in a block into its map from parameters to features."""
    covariates = rows.covariates[:, profiles]
    varies = (covariates != covariates[:, :1]).any(axis=1)
    constant = np.where(varies, 1.0, covariates[:, 0])
    position = np.full(len(rows.top_scores), -1)
    position[items] = np.arange(len(items))
    kept = np.flatnonzero((constant[entries.covariate] != 0) & ((position[entries.item] >= 0) | ~entries.on_items))
    role, item, number, covariate = (
        part[kept] for part in (entries.role, entries.item, entries.number, entries.covariate)
    )
    by_role = {
        Role.STEP: (number - 1) * len(items) + position[item],
        Role.SLOPE: slots.slopes.start + position[item],
        Role.OWN: slots.own.start + number * len(items) + position[item],
        Role.MEAN: slots.mean,
        Role.SPREAD: slots.spread,
        Role.SHAPE: slots.shapes.start + number,
    }
    slot = np.choose(role, [by_role[kind] for kind in Role])
    width = int(varies.sum()) + 1
    features, feature = np.unique(slot * width + (np.cumsum(varies) * varies)[covariate], return_inverse=True)
    parameters, parameter = np.unique(entries.parameter[kept], return_inverse=True)
    mapping = np.zeros((len(features), len(parameters)))
    np.add.at(mapping, (feature, parameter), entries.value[kept] * constant[covariate])
    return Features(
        covariates=np.vstack([covariates[:1], covariates[varies]]),
        slot=features // width,
        covariate=features % width,
        mapping=_stored_once(mapping),
        parameters=parameters,
    )
