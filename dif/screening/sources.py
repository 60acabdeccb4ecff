"""The fits that a screen draws on: what tests the items, what tests their slopes, and what links the groups."""

from dataclasses import dataclass, replace
from itertools import compress

import numpy as np
import pandas as pd

from dif.design.coefficients import NO_STYLES
from dif.design.families import family_of
from dif.screening.conditional.ratios import LikelihoodRatios
from dif.screening.decision import SlopeDif, slope_dif
from dif.screening.evidence import DifEvidence
from dif.screening.grouping import MAX_SCREEN_SIZE, MAX_SCREEN_THRESHOLDS, Grouping
from dif.screening.lasso import MAX_LASSO_TERMS
from dif.screening.linking.consensus import LinkItems
from dif.screening.linking.styles import Linked, link_groups
from dif.screening.marginal.answers import Tallies, skipped_answers
from dif.screening.marginal.fits import ModelForm, NoFitError, fit_free
from dif.screening.marginal.links import components, shared_columns
from dif.screening.marginal.readings import Readings
from dif.screening.marginal.twins import find_twins, thinned
from rasch.cml.routing import refuse_routing
from rasch.common.arrays import Flags, Floats
from rasch.common.bounds import require_within
from rasch.common.errors import DataError, listing
from rasch.common.families.partial_credit import PARTIAL_CREDIT
from rasch.common.notes import Note, named
from rasch.limits import MAX_PARAMETERS

_NO_TRAIT = (
    "These answers do not determine the trait's spread, so the groups have no means. The items were tested by "
    "conditional likelihood, which assumes a Rasch model with equal slopes."
)
_NO_SLOPES = "These answers are too few to compare the items' slopes between the groups."
_NO_EXTREME = "These answers do not determine every group's liking for the end categories, so it was left out."
_NO_AGREEING = "Agreeing was left out, because the groups are not all linked by items of both wordings."


@dataclass(frozen=True, eq=False)
class ScreenRequest:
    """What the user asked of the models."""

    form: ModelForm
    anchors: Flags | None
    opposed: Flags
    """All false unless the items have two wordings."""
    styles: bool | str
    separate: bool

    def corrects_styles(self, grouping: Grouping) -> bool:
        ordered, worded = bool((grouping.sample.highest > 1).any()), bool(self.opposed.any())
        if self.styles is True and not (ordered or worded):
            raise DataError(NO_STYLES)
        return ordered and worded if self.styles == "auto" else bool(self.styles)


@dataclass(frozen=True, eq=False)
class Sources:
    grouping: Grouping
    plain: Readings | None
    """None where the answers are too few for a model of the trait, and so for the groups' means."""
    styled: Readings | None
    """With the styles of answering, where they were fitted."""
    corrected: bool
    items: LinkItems
    evidence: DifEvidence
    slope_dif: SlopeDif
    notes: tuple[str, ...] = ()

    @property
    def readings(self) -> Readings | None:
        return self.styled if self.corrected else self.plain

    @property
    def slopes(self) -> Floats:
        return np.full(len(self.grouping.sample.items), np.nan) if self.readings is None else self.readings.slopes

    @property
    def sds(self) -> Floats:
        return np.full(len(self.grouping.levels), np.nan) if self.readings is None else self.readings.sds

    def link(self, tolerance: float) -> Linked:
        if self.plain is None or not self.plain.easiness.eligible.any():
            return Linked.unknown(len(self.grouping.levels))
        sampling = self.grouping.sample.sampling
        return link_groups(self.plain, self.styled, self.items, sampling, tolerance, correct=self.corrected)


def with_both_wordings(grouping: Grouping, request: ScreenRequest) -> tuple[ScreenRequest, list[Note]]:
    """Anchors that all have one wording would take a readiness to agree for a gap, however free of DIF they are."""
    anchors, opposed = request.anchors, request.opposed
    if anchors is None or not opposed.any() or not request.corrects_styles(grouping):
        return request, []
    added = ~np.isin(opposed, opposed[anchors])
    note = Note(
        "Measuring a readiness to agree takes anchors of both wordings, so these were added to the named ones: ",
        named(compress(grouping.sample.items, added)),
        ".",
        advice="To choose among them, name at least one in `anchors`.",
    )
    return replace(request, anchors=anchors | added), [note] if added.any() else []


def require_size(grouping: Grouping, slopes: str, method: str, *, separate: bool) -> None:
    """Refuse a screen that is past a limit, before anything is fitted."""
    if slopes == "equal":
        _require_conditional_size(grouping)
    n_columns = len(grouping.levels) + (0 if grouping.terms is None else len(grouping.terms.columns))
    n_terms = n_columns * (int(grouping.sample.highest.sum()) if separate else len(grouping.sample.items))
    require_within(n_terms, MAX_PARAMETERS // 2, "DIF terms to screen", "Combine some groups, or split the scale.")
    if method == "lasso":
        require_within(n_terms, MAX_LASSO_TERMS, "DIF terms for the lasso", "Choose method='majority'.")


def _require_conditional_size(grouping: Grouping) -> None:
    sample, remedy = grouping.sample, "Let the slopes differ, combine some groups, or split the scale."
    n_thresholds = int(sample.highest.sum())
    require_within(n_thresholds, MAX_SCREEN_THRESHOLDS, "thresholds to screen with equal slopes", remedy)
    size = len(grouping.levels) * len(sample.items) * n_thresholds
    require_within(size, MAX_SCREEN_SIZE, "groups times items times thresholds to screen with equal slopes", remedy)


def require_family(grouping: Grouping, tallies: Tallies, request: ScreenRequest) -> None:
    """Refuse what the model that was asked for cannot do with these answers."""
    form, sample = request.form, grouping.sample
    family = family_of(form.model, form.guessing, sample.items, sample.highest)
    if form.slopes == "equal" and family is not PARTIAL_CREDIT:
        raise DataError(
            'With slopes="equal" a screen tests by conditional likelihood, which has neither graded answers nor '
            "guessing. Leave `slopes` out."
        )
    if form.slopes == "equal" and grouping.terms is not None:
        raise DataError(
            'With slopes="equal" a screen tests by conditional likelihood, which takes only groups. Leave `slopes` out '
            "to use `given` or `along`."
        )
    lacking = np.asarray(skipped_answers(tallies.totals).any(axis=(0, 1)))
    if request.separate and family.needs_order and lacking.any():
        names = listing(map(repr, compress(sample.items, lacking)))
        raise DataError(
            f"Some group never gave one of the middle answers to {names}, so its own graded thresholds would meet or "
            "cross. Combine that answer with the next, or choose dif_steps='together' or model='partial_credit'."
        )


def fit_sources(data: pd.DataFrame, grouping: Grouping, tallies: Tallies, request: ScreenRequest) -> Sources:
    """The conditional likelihood knows nothing of the trait, so even with equal slopes the means need the model."""
    untested, conditional, notes = SlopeDif.untested(grouping), request.form.slopes == "equal", list[str]()
    correct, twins = request.corrects_styles(grouping), find_twins(grouping.sample)
    one_wording, seen = np.zeros_like(request.opposed), thinned(grouping, twins)
    if conditional:
        refuse_routing(data, grouping.sample)
    try:
        fit = fit_free(data, seen, tallies if seen is grouping else Tallies.of(seen), request.form)
        opposed = _linked_wordings(fit.model.cells, request, notes) if correct else one_wording
        plain = Readings(fit, tallies, one_wording)
        styled = _with_styles(plain, tallies, opposed, notes) if request.styles else None
        correct &= styled is not None
        readings = styled if correct and styled else plain
        evidence: DifEvidence = readings.steps() if request.separate and not conditional else readings.easiness
    except NoFitError as error:
        if grouping.terms is not None:  # the conditional likelihood has no covariates
            raise DataError(
                "These answers do not determine a trait once the covariates are free in every item. Combine any "
                "category that has only a few persons, or use fewer covariates."
            ) from error
        _require_conditional_size(grouping)
        refuse_routing(data, grouping.sample)
        items, evidence = LinkItems(one_wording, None, twins), LikelihoodRatios(grouping, separate=request.separate)
        return Sources(grouping, None, None, False, items, evidence, untested, (_NO_TRAIT,))
    slopes = untested
    if conditional:
        evidence = LikelihoodRatios(grouping, separate=request.separate)
    elif grouping.terms is None:
        try:
            slopes = slope_dif(grouping, readings.group_slopes(), request.anchors)
        except NoFitError:
            notes.append(_NO_SLOPES)
    elif not grouping.along:
        # A group's own slopes are seen within the group, so it matters little how the groups differ in the covariates.
        slopes = fit_sources(data, replace(grouping, terms=None), tallies, request).slope_dif
    items = LinkItems(opposed, request.anchors, twins)
    return Sources(grouping, plain, styled, correct, items, evidence, slopes, tuple(notes))


def _linked_wordings(cells: Flags, request: ScreenRequest, notes: list[str]) -> Flags:
    """The opposed items, if either wording alone links the groups as all the items do."""
    cells = cells if request.anchors is None else cells & request.anchors
    whole, *parts = (components(shared_columns(cells & chosen)) for chosen in (True, request.opposed, ~request.opposed))
    if not request.opposed.any() or (whole == parts).all():
        return request.opposed
    notes.append(_NO_AGREEING)
    return np.zeros_like(request.opposed)


def _with_styles(plain: Readings, tallies: Tallies, opposed: Flags, notes: list[str]) -> Readings | None:
    """With every easiness free, agreeing is a matter for the link. So only the extreme style takes another fit."""
    model = plain.fit.model
    if (model.grouping.sample.highest[model.cells.any(axis=0)] > 1).any():
        try:
            return Readings(model.fit(plain.fit, styles=True), tallies, opposed)
        except NoFitError:
            notes.append(_NO_EXTREME)
    return Readings(plain.fit, tallies, opposed) if opposed.any() else None
