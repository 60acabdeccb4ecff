"""What a reader must know about a fit, beyond its numbers."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from dif.design.clustering import FEWEST_CLUSTERS, LEAST_DF
from dif.design.priors import LARGEST_SLOPE_DIF, USUAL_SDS
from dif.engine.classic.separation import movers
from dif.engine.latent.shapes import HUMPS, TraitDistribution
from dif.fitting.identification import idle_slopes, terms_outside_trait
from dif.fitting.reported import Reported
from dif.fitting.solution import Solution
from dif.problem import Problem
from rasch.cml.existence import reachable
from rasch.common.arrays import Flags
from rasch.common.errors import listing
from rasch.common.notes import Note, listed, named, quoted

_NOTABLE_SHARE = 0.02  # the normal trait has as many beyond two standard deviations


def notes_on(reported: Reported, infinite: Flags, undetermined: Flags) -> Iterator[str]:
    solution = reported.fitted
    problem, design = solution.problem, solution.problem.design
    yield from problem.sample.notes
    yield from problem.variance_groups.notes
    yield from _on_design(problem)
    yield from _on_clusters(problem)
    for item, codes, unused in zip(
        problem.settings.items, problem.sample.answers.codes, solution.identification.unused.T, strict=True
    ):
        if unused.any():
            answers = listing(codes[score] for score in np.flatnonzero(unused))
            yield Note("Nobody gave ", quoted(item), f" the answer {answers}.")

    def names(which: Flags) -> Note:
        return named(design.names[position] for position in np.flatnonzero(which))

    found = solution.identification
    unasked = movers(found.directions) | idle_slopes(problem, problem.model, found.pivots)[1]
    never_asked = undetermined & unasked[design.parameter[: len(undetermined)]]
    if never_asked.any():
        yield Note(
            "Not estimable, and not counted, because a group was never asked the item: ", names(never_asked), "."
        )
    if infinite.any():
        or_chance = "" if design.family.vanishes else ", or a group does no better than by guessing"
        yield Note(
            f"Infinite, because some answer never occurs in some group (separation){or_chance}: ",
            names(infinite),
            ". The deviance is at its limit. Such a coefficient has no Wald test; compare models with and without it.",
        )
    if (undetermined & ~never_asked).any():
        yield Note(
            "Not estimable, because any value fits once others are infinite: ", names(undetermined & ~never_asked), "."
        )
    if zero := [quoted(name) for name, sd in zip(problem.variance_names, solution.sds, strict=True) if sd == 0]:
        yield Note("The variance of ", listed(zero), " is exactly zero: answers vary no more there than chance allows.")
    if problem.settings.slopes == "auto":
        walled = (design.kinds == "slope_dif") & (np.abs(solution.parameters[design.parameter]) > LARGEST_SLOPE_DIF)
        if (walled := walled & (design.parameter >= 0)).any():
            yield Note("Held back, because the answers would allow an endless slope: ", names(walled), ".")
    if problem.settings.is_penalised and solution.person_variance < USUAL_SDS[0] ** 2:
        yield "The items have little in common. The trait's variance is held away from zero, and may truly be zero."
    yield from _on_floors(solution)
    if problem.settings.method == "pql":
        yield "Penalised quasi-likelihood has no likelihood, so there is no deviance, AIC or BIC."
    if not reported.converged:
        yield "The fit did not converge. Do not use its numbers; try fewer terms or fewer variances."


def notes_on_factors(factors: pd.DataFrame) -> Iterator[str]:
    at_boundary = factors[factors["at_boundary"]]
    if len(empty := at_boundary["factor"][at_boundary["estimate"] == 0].unique()):
        yield (
            "At their boundary of zero, because the items agree no more than the main trait explains: the factor "
            f"slopes of {listing(empty)}."
        )
    if len(endless := at_boundary.index[at_boundary["estimate"] != 0]):
        yield Note(
            "Held at a boundary, because the answers would allow an endless slope: the factor slope of ",
            named(endless),
            ". Such an item's loadings are not to be interpreted.",
        )


def _on_floors(solution: Solution) -> Iterator[str]:
    problem, equations = solution.problem, solution.equations
    if len(equations.shapes) < HUMPS.stop:
        return
    shapes, of_profile = equations.distinct_shapes(problem.design.covariates)
    by_profile = TraitDistribution(np.zeros(1), np.ones(1), shapes, of_profile).hump_shares
    shares = np.average(by_profile, axis=1, weights=problem.profile_weights)
    for share, side in zip(shares, ("below", "above"), strict=True):
        if share >= _NOTABLE_SHARE:
            yield (
                f"About {share:.0%} of persons form a heap far {side} the others. The answers do not say just how "
                "far. The variances and gaps are those of the normal trait that best reproduces the answers."
            )


def _on_clusters(problem: Problem) -> Iterator[str]:
    support, cluster = problem.cluster_support, quoted(problem.settings.cluster)
    if support is None:
        return
    if support.suffices:
        yield Note(
            f"Standard errors and tests come from the differences between the {len(support.inflation):,} clusters of ",
            cluster,
            ", and so allow an item's easiness to vary between those.",
        )
        return
    reason: str = f"Allowing for that takes {FEWEST_CLUSTERS} clusters, and there are {len(support.inflation)}."
    advice = "Give the column as `psu` too, for tests that allow for it but have little power."
    if support.has_enough_clusters:
        entries = zip(problem.design.coefficients, support.df[problem.design.column], strict=True)
        weak = dict.fromkeys(entry.term for entry, df in entries if entry.factors and df < LEAST_DF)
        subject = named(weak) if weak else "the items"
        reason = Note("That cannot be allowed for, since one cluster holds most of what is known about ", subject, ".")
        advice = "Combine any group that lies in one cluster with another, or leave it out."
    yield Note(
        "Standard errors and tests take each item to work alike in all clusters of ",
        cluster,
        ". If it does not, they find DIF too often. ",
        reason,
        advice=advice,
    )


def _on_design(problem: Problem) -> Iterator[str]:
    if absent := terms_outside_trait(problem, as_constrained=True):
        yield Note(
            "The trait lacks ", named(absent), ", so any difference in the trait by that term is counted as DIF."
        )
    if len(sets := _linked_sets(problem)) > 1:
        in_braces = listed("{" + named(items) + "}" for items in sets)
        yield Note(
            "Nobody answered items from two of the sets ", in_braces, ". Only equal trait distributions link them."
        )


def _linked_sets(problem: Problem) -> list[list[str]]:
    """The items that persons' answers connect."""
    items = problem.settings.items
    linked = np.zeros((len(items), len(items)), dtype=bool)
    for block in problem.linear_model.blocks:
        answered = block.possible[1].astype(np.float32)
        linked[block.items[:, None], block.items] |= answered @ answered.T > 0
    sets, left = [], linked.diagonal().copy()
    while left.any():
        reached = reachable(linked, linked[left.argmax()])
        sets.append([items[position] for position in np.flatnonzero(reached).tolist()])
        left &= ~reached
    return sets
