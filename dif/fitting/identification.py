"""Refuse a model that the data cannot identify, naming the term; count the parameters of one that they can."""

from dataclasses import dataclass

import numpy as np

from dif.design.settings import columns_of
from dif.engine.blocks import Model
from dif.engine.classic.separation import gram, movers, restrict, slope_gram
from dif.engine.solving.information import Inverse
from dif.problem import Problem
from rasch.common.arrays import Flags, Floats, group_rows
from rasch.common.errors import DataError, listing


@dataclass(frozen=True, eq=False)
class Identification:
    directions: Floats
    """(parameter, direction): flat only because some group was never asked some item."""
    pivots: Flags
    gram_inverse: Inverse
    unused: Flags
    """(score, item): answers that nobody gave."""
    n_parameters: int


def identify(problem: Problem) -> Identification:
    model, sample = problem.linear_model, problem.sample
    directions, pivots, inverse = gram(model).null_space(~model.is_linear)
    if pivots.any():
        _refuse_unless_never_asked(problem, movers(directions))
    repeated = np.bincount(problem.variance_of_row, sample.n_answered > 1)
    if lacking := [repr(problem.variance_groups.names[group]) for group in np.flatnonzero(repeated == 0)]:
        raise DataError(
            f"The trait variance of {listing(lacking)} is not identified: nobody there gave two answers. "
            "Use fewer groups in `variance_by`."
        )
    _refuse_dif_outside_trait(problem)
    _refuse_slopes_without_anchor(problem)
    _refuse_clusters_in_trait(problem)
    _refuse_groups_in_one_psu(problem)
    unused = _unused_answers(problem)
    n_flat = int(pivots.sum())
    if (uncounted := _uncounted(problem, unused)).any():
        possible = [
            block.possible & (block.chosen | ~uncounted[: len(block.possible), block.items, None])
            for block in model.blocks
        ]
        n_flat = int(gram(restrict(model, possible)).null_space(~model.is_linear)[1].sum())
    if problem.settings.slopes != "equal":  # one slope follows from the others, as their root mean square is 1
        n_flat += 1 + int(idle_slopes(problem, problem.model, pivots)[0].sum())
    return Identification(directions, pivots, inverse, unused, model.n_parameters - n_flat)


def idle_slopes(problem: Problem, model: Model, pivots: Flags) -> tuple[Flags, Flags]:
    """The slope parameters to hold since no answer that can vary bears on them, and all that this leaves undetermined.

    `pivots` are those of the steps. A model without any, and without terms on slopes, has no idle slope.
    """
    held, design = np.zeros(model.n_parameters, dtype=bool), problem.design
    on_slopes, terms = design.parameters_of("slope", "slope_dif"), design.parameters_of("slope_dif")
    if not len(on_slopes) or not (pivots.any() or len(terms)):
        return held, held
    directions = slope_gram(model).null_space(~np.isin(np.arange(len(held)), on_slopes))[0]
    # A direction that moves an item's slope alone means that the item has no answers. Hold a term for each other one.
    alone = ~directions[terms].any(axis=0)
    held |= movers(directions[:, alone])
    if not alone.all():
        from scipy.linalg import qr

        triangle, order = qr(directions[terms].T, mode="r", pivoting=True)
        held[terms[order[: int((np.abs(triangle.diagonal()) > 1e-7).sum())]]] = True
    return held, movers(directions)


def terms_outside_trait(problem: Problem, *, as_constrained: bool = False) -> list[str]:
    """The DIF terms that no combination of the trait's terms reproduces, whatever their names.

    A term that a constraint holds at zero counts as in the trait, since the user chose that, unless `as_constrained`.
    """
    design = problem.design
    counted = design.parameter >= 0 if as_constrained else True
    in_trait = [0, *design.column[(design.kinds == "trait") & counted].tolist()]
    others = {
        int(design.column[k]): design.coefficients[k].term
        for k in np.flatnonzero(np.isin(design.kinds, ("dif", "style")) & counted & ~np.isin(design.column, in_trait))
    }
    if not others:
        return []
    trait, terms = (design.covariates[list(columns)].T for columns in (in_trait, others))
    left = terms - trait @ np.linalg.lstsq(trait, terms, rcond=None)[0]
    absent = np.abs(left).max(axis=0) > 1e-6 * np.abs(terms).max(axis=0)
    return [term for term, is_absent in zip(others.values(), absent, strict=True) if is_absent]


def _refuse_dif_outside_trait(problem: Problem) -> None:
    if not problem.settings.same_trait and (absent := terms_outside_trait(problem)):
        raise DataError(
            f"The trait lacks the DIF term {listing(map(repr, absent))}, so any gap in the trait between those persons "
            "would be counted as DIF. Add the term to `trait`, or leave `trait` out. If their trait must be the same, "
            "as when they were assigned at random, set `same_trait` to true."
        )


def _refuse_slopes_without_anchor(problem: Problem) -> None:
    """Steeper slopes on every item are the same as a wider trait."""
    design, scores = problem.design, problem.sample.answers.scores
    by_column: dict[int, list[int]] = {}
    for position in np.flatnonzero((design.kinds == "slope_dif") & (design.parameter >= 0)).tolist():
        by_column.setdefault(design.column[position], []).append(position)
    for column, positions in by_column.items():
        tilted = [design.coefficients[position].loadings[0].item for position in positions]
        rows = np.flatnonzero((design.covariates[column] != design.baseline[column])[problem.profiles.of_row])
        if not any((scores[rows, item] >= 0).any() for item in np.setdiff1d(np.arange(scores.shape[1]), tilted)):
            term = design.coefficients[positions[0]].term
            raise DataError(
                f"The model is not identified: the slopes have no anchor for {term!r}. "
                "A difference in the trait's spread cannot be told from one in every item's slope. Name in `anchors` "
                "an item that all groups answered, or remove the term from some item's `slope_dif`."
            )


def _refuse_clusters_in_trait(problem: Problem) -> None:
    """If the trait's terms can give every cluster its own mean, the cluster variance is zero whatever the answers."""
    clusters, design = problem.sample.clusters, problem.design
    free = np.flatnonzero((design.kinds == "trait") & (design.parameter >= 0))
    if clusters is None or len(free) < len(clusters.labels) - 1:
        return
    profiles = problem.profiles.of_row
    rows = group_rows([profiles, clusters.of_row], len(profiles))[1]
    trait = design.covariates[[0, *design.column[free]]][:, profiles[rows]].T
    means = np.random.default_rng(0).uniform(1, 2, len(clusters.labels))[clusters.of_row[rows]]
    if np.abs(means - trait @ np.linalg.lstsq(trait, means, rcond=None)[0]).max() < 1e-8:
        raise DataError(
            f"The variance of {clusters.name!r} is not identified: the trait's terms already give each of these "
            "clusters its own mean. Remove `cluster`, or take those terms out of the trait."
        )


def _refuse_groups_in_one_psu(problem: Problem) -> None:
    sampling, profiles = problem.sample.sampling, problem.profiles
    if sampling.independent_rows:
        return
    if sampling.in_one_psu():
        raise DataError("The whole sample lies in one PSU, which gives no standard errors. Give smaller PSUs.")
    for name in columns_of(problem.formulas.terms):
        if profiles.variables[name].is_grouping:
            group, labels = profiles.groups([name])
            sampling.require_two_psus(name, group[profiles.of_row], labels)


def _unused_answers(problem: Problem) -> Flags:
    top_scores = problem.sample.top_scores
    used = np.zeros((top_scores.max() + 1, len(top_scores)), dtype=bool)
    for block in problem.linear_model.blocks:
        used[: len(block.chosen), block.items] |= (block.chosen & block.possible[1]).any(axis=2)
    unused: Flags = ~used & (np.arange(len(used))[:, None] <= top_scores) & used.any(axis=0)
    return unused


def _uncounted(problem: Problem, unused: Flags) -> Flags:
    """An answer that nobody gave has no parameter, unless a rating scale shares it with an item where someone did."""
    if problem.settings.model != "rating_scale":
        return unused
    top_scores = problem.sample.top_scores
    return np.column_stack([unused[:, top_scores == top].all(axis=1) for top in top_scores])


def _refuse_unless_never_asked(problem: Problem, flat_parameters: Flags) -> None:
    design = problem.design
    flat = np.flatnonzero((design.parameter >= 0) & flat_parameters[design.parameter]).tolist()
    coefficients = [design.coefficients[k] for k in flat]
    owners: dict[object, list[int]] = {}
    for position, coefficient in zip(flat, coefficients, strict=True):
        if coefficient.term:
            owners.setdefault(coefficient.loadings, []).append(position)
    for positions in {tuple(design.column[positions]): positions for positions in owners.values()}.values():
        _refuse_collinear(problem, positions)
    if styles := [repr(coefficient.name) for coefficient in coefficients if coefficient.kind == "style"]:
        raise DataError(
            f"The style {listing(styles)} is not identified: the DIF terms can do all that it does. Agreeing takes an "
            "anchor of each wording, and the extreme style an item whose steps do not shift separately."
        )
    if terms := [repr(coefficient.term) for coefficient in coefficients if coefficient.kind == "trait"]:
        if any(coefficient.kind == "dif" for coefficient in coefficients):
            raise DataError(
                f"The model is not identified: it has no anchor for {listing(terms)}. A difference in the trait cannot "
                "be told from DIF on every item that the group answered. Name in `anchors` an item that all groups "
                "answered, or remove the term from some item's DIF."
            )
        raise DataError(
            f"The trait term {listing(terms)} is not identified: its groups share no items, so it cannot be told from "
            "the items' easiness. Remove the term, or add items that link the groups."
        )


def _refuse_collinear(problem: Problem, positions: list[int]) -> None:
    """Among one formula's columns, in all the rows, whoever was asked what."""
    design = problem.design
    columns = design.covariates[[0, *design.column[positions]]].T / np.append(1.0, design.scale[positions])
    remainders = np.zeros(columns.shape[1])
    remainders[: min(columns.shape)] = np.abs(np.diagonal(np.linalg.qr(columns, mode="r")))
    dependent = np.flatnonzero(remainders <= 1e-4 * np.linalg.norm(columns, axis=0))
    if len(dependent):
        terms = [repr(design.coefficients[position].term) for position in positions]
        term, column = terms[dependent[0] - 1], columns[:, dependent[0]]
        if np.ptp(column) == 0:
            fault = "it is the same for everyone analysed. Remove it, or set it to zero in `constraints`"
        elif dependent[0] == 1:
            fault = "it hardly varies beside its mean. Subtract the mean from it"
        else:
            fault = f"in these rows it follows from {listing(terms[: dependent[0] - 1])}. Remove one of them"
        raise DataError(f"The term {term} is not identified: {fault}.")
