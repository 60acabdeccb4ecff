"""`dif.screen`: choose anchors, test and size every item, and link the groups."""

import math
from collections.abc import Iterable, Iterator, Sequence
from numbers import Real
from typing import Any, Unpack

import numpy as np
import pandas as pd

from dif.design.families import MODELS, Chances, answers_model, checked_guessing
from dif.formula import Factor, Term
from dif.screening.along.procedure import read_number, screen_along
from dif.screening.anchors import named_anchors
from dif.screening.basis import Basis
from dif.screening.decision import METHODS, Decision
from dif.screening.effects import step_table
from dif.screening.examination import Examination, Rules
from dif.screening.grouping import Grouping, read_grouping
from dif.screening.linking.verdict import camp_table, mean_table, overall, pair_table, style_table
from dif.screening.marginal.fits import ModelForm
from dif.screening.observed import Observed, observed_statistics
from dif.screening.reporting import cause_of_bias, item_table, on_groups
from dif.screening.result import Screen
from dif.screening.sources import ScreenRequest, Sources
from rasch.cml.sample import read_sample
from rasch.common.answers import Scale
from rasch.common.arrays import Flags
from rasch.common.columns import as_names
from rasch.common.errors import DataError, require_items, require_option, require_share
from rasch.common.replications import Progress
from rasch.common.sampling import DesignKeywords, SamplingColumns, takes_design
from rasch.common.witness import Witness


@takes_design
def screen(
    data: pd.DataFrame,
    items: Iterable[str],
    *,
    group: str | Sequence[str] = (),
    along: str | None = None,
    given: str | Iterable[str] | None = None,
    categorical: str | Iterable[str] | None = None,
    reference: object = None,
    anchors: str | Iterable[str] | None = None,
    method: str = "majority",
    alpha: float = 0.05,
    tolerance: float = 0.1,
    opposed: str | Iterable[str] | None = None,
    styles: bool | str = "auto",
    slopes: str = "auto",
    matching: str = "anchors",
    model: str = "rasch",
    guessing: Chances = None,
    scale: Scale = None,
    dif_steps: str = "together",
    missing: str = "keep",
    progress: Progress | None = None,
    **design: Unpack[DesignKeywords],
) -> Any:
    """Find out whether groups can be compared on a scale, by how much they differ, and which items have DIF.

    Each item's easiness and slope are tested against the anchors other than itself. It is flagged if its p-value is at
    most `alpha` after Holm's correction, and matters if its DIF is also not negligible. The result is a `dif.Screen`
    or, along a number, a `dif.TrendScreen`.

    Parameters
    ----------
    data, items
        One row per person, and the columns that hold the answers.
    group, reference
        The column that holds the groups, or several to cross; and the group that effects and means are measured from,
        by default the first. The reference changes no test, size, gap or verdict.
    along
        A column of numbers, such as age, to follow in place of groups.
    given, categorical
        Other columns to hold fixed, in the trait and in every item; and those of them whose numbers are categories.
    anchors, method
        The items known to be free of DIF or, without them, how to choose some. "majority" takes the majority whose
        differences between the groups are most alike, and the items that agree with it. "purification" removes the
        items that disagree until none changes. "lasso" starts from those that a penalty on DIF holds at zero.
    alpha
        The chance of flagging any item when none has DIF.
    tolerance
        How far plain scores may be from a gap, in standard deviations, for the groups to count as comparable.
    opposed, styles
        The items that are worded the other way, and already recoded; and whether to correct for the groups' readiness
        to agree and their liking for the end categories. "auto" does so on an ordered scale with some opposed items.
    slopes
        "auto" and "free" let the items differ in slope and the trait in shape, as in `dif.fit`. "equal" assumes the
        Rasch model, and tests by conditional likelihood ratio.
    matching
        The score for the Mantel-Haenszel and logistic statistics: the "anchors" plus the item, or the "total".
    model, guessing, scale, missing
        As in `dif.fit`.
    dif_steps
        Whether DIF shifts an ordinal item's steps "together", or each "separate".
    counts, weights, strata, psu, blank_psu, person, replicates, replicate_method, fay
        The sampling design, as in `rasch.fit`.
    progress
        Is called with the number of steps done, and their total.
    """
    _require_options(method, alpha, tolerance, slopes, matching, model, dif_steps)
    if not isinstance(styles, bool) and styles != "auto":
        raise DataError(f"styles cannot be {styles!r}. Choose 'auto', True or False.")
    columns = SamplingColumns(**design)
    offered = read_sample(data, items, answers_model(model), scale, missing, columns)
    form = ModelForm(columns, slopes, model, checked_guessing(guessing, model, offered.items))
    if isinstance(anchors, str) and anchors in METHODS and anchors not in offered.items:
        raise DataError(f"anchors takes the names of items. To have them chosen that way, give method={anchors!r}.")
    named = None if anchors is None else named_anchors(anchors, offered.items)
    request = ScreenRequest(form, named, _opposed(opposed, offered.items), styles, dif_steps == "separate")
    rules = Rules(method if named is None else "given", float(alpha), float(tolerance))
    covariates = missing, as_names(given), as_names(categorical)
    if along is None:
        grouping = read_grouping(data, offered, as_names(group), reference, *covariates)
        return _by_groups(data, Examination.of(data, grouping, request, rules), matching, progress)
    if as_names(group) or reference is not None or not isinstance(along, str):
        raise DataError(
            "along names one number, and takes no `group` or `reference`. To hold groups fixed, use `given`."
        )
    return screen_along(data, *read_number(data, offered, along, *covariates), request, rules)


def _by_groups(data: pd.DataFrame, found: Examination, matching: str, progress: Progress | None) -> Screen:
    grouping, sources, decision, linked = found.grouping, found.sources, found.decision, found.linked
    matched_on = decision.choice.anchors | (matching == "total")
    observed = list(_reported(observed_statistics(grouping, found.tallies, matched_on), len(matched_on), progress))
    effects = found.sized.table().join(pd.DataFrame([contrast for side in observed for contrast in side.contrasts]))
    table = item_table(found.sized, decision, sources.slopes, effects, observed)
    pairs = pair_table(grouping, linked, sources.sds)
    cause, separate = cause_of_bias(sources, found.tallies, grouping), found.request.separate
    verdict, reason = overall(pairs, found.camps, found.rules.tolerance, cause)
    used = [*grouping.sample.items, *grouping.by, *found.request.form.design.names]
    solution = None if sources.readings is None else sources.readings.fit.solution
    return Screen(
        **found.shared_fields(),
        verdict=verdict,
        reason=reason,
        means=mean_table(grouping, linked, sources.sds),
        pairs=pairs,
        camp_means=camp_table(grouping, linked.gaps),
        styles=style_table(grouping, linked),
        items=table,
        effects=effects,
        steps=step_table(grouping, decision.examined if separate else []),
        by=grouping.by,
        group=grouping.name,
        groups=grouping.sizes,
        reference=grouping.levels[grouping.reference],
        matching=matching,
        dif_steps="separate" if separate else "together",
        notes=(*found.notes_on(table), *on_groups(grouping, table)),
        _reference_parts=grouping.parts[grouping.reference],
        _terms=_terms(grouping),
        _typical=_typical_items(sources),
        _categorical=() if grouping.terms is None else grouping.terms.categories,
        _freed=tuple(table.index[_freed(decision, table["matters"].to_numpy())]),
        _basis=Basis(data[list(dict.fromkeys(used))], Witness.of(data), solution, linked.gaps.derivatives),
    )


def _require_options(
    method: str, alpha: object, tolerance: object, slopes: str, matching: str, model: str, dif_steps: str
) -> None:
    require_option("model", model, MODELS)
    require_option("method", method, METHODS)
    require_option("slopes", slopes, ("auto", "free", "equal"))
    require_option("matching", matching, ("anchors", "total"))
    require_option("dif_steps", dif_steps, ("together", "separate"))
    require_share("alpha", alpha, 0.05)
    if isinstance(tolerance, bool) or not (isinstance(tolerance, Real) and 0 < float(tolerance) < np.inf):
        raise DataError(f"tolerance is a number of standard deviations above 0, such as 0.1, not {tolerance!r}.")
    if model == "rating_scale" and dif_steps == "separate":
        raise DataError(
            "A rating scale's items share their steps, so one item's steps cannot shift separately. "
            "Choose model='partial_credit' or dif_steps='together'."
        )


def _reported(observed: Iterator[Observed], total: int, progress: Progress | None) -> Iterator[Observed]:
    for done, side in enumerate(observed, 1):
        yield side
        if progress:
            progress(done, total)


def _opposed(names: str | Iterable[str] | None, items: Sequence[str]) -> Flags:
    """A scale whose items were all turned round has one wording."""
    require_items("opposed", named := as_names(names), items)
    opposed = np.array([item in named for item in items])
    return np.zeros_like(opposed) if opposed.all() else opposed


def _typical_items(sources: Sources) -> dict[str, str]:
    terms, items = sources.grouping.terms, sources.grouping.sample.items
    if terms is None or sources.readings is None:
        return {}
    return {name: items[k] for name, k in terms.typical_items(sources.readings.fit.covariate_effects()).items()}


def _freed(decision: Decision, matters: Flags) -> Flags:
    """The items that matter, less any that are needed to link the groups. Where most matter, the anchors link them."""
    candidates = decision.candidates
    kept = candidates.eligible & ~matters
    if np.count_nonzero(kept) < 2:
        kept |= decision.choice.anchors
    return matters & ~candidates.linked(kept, candidates.by_agreement)


def _terms(grouping: Grouping) -> tuple[Term, ...]:
    """The groups as terms: the columns crossed or, where some combinations are empty, an indicator for each other."""
    n_combinations = math.prod(len(set(levels)) for levels in zip(*grouping.parts, strict=True))
    if n_combinations == len(grouping.parts):
        return (tuple(Factor(column) for column in grouping.by),)
    return tuple(tuple(map(Factor, grouping.by, grouping.parts[group])) for group in grouping.focal)
