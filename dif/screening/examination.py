"""The steps that every screen takes, whether it compares groups or follows a number."""

from dataclasses import dataclass, replace
from itertools import compress
from typing import Any

import pandas as pd

from dif.design.families import answers_model
from dif.screening.decision import Decision, SlopeDif, decide
from dif.screening.effects import PairEffects
from dif.screening.grouping import Grouping
from dif.screening.joint import JointDif
from dif.screening.linking.styles import Linked
from dif.screening.linking.verdict import with_notable_camps
from dif.screening.marginal.answers import PooledCurves, Tallies
from dif.screening.observed import typical_curves
from dif.screening.reporting import caveats, link_notes, unused_categories
from dif.screening.sources import ScreenRequest, Sources, fit_sources, require_family, require_size, with_both_wordings
from rasch.common.arrays import Flags


@dataclass(frozen=True)
class Rules:
    """How a screen decides. See `dif.screen`."""

    method: str
    alpha: float
    tolerance: float


@dataclass(frozen=True, eq=False)
class Examination:
    grouping: Grouping
    request: ScreenRequest
    rules: Rules
    tallies: Tallies
    sources: Sources
    curves: PooledCurves
    decision: Decision
    sized: PairEffects
    linked: Linked
    _notes: tuple[str, ...]

    @classmethod
    def of(
        cls,
        data: pd.DataFrame,
        grouping: Grouping,
        request: ScreenRequest,
        rules: Rules,
        slopes: SlopeDif | None = None,
    ) -> "Examination":
        """`slopes` are tests of DIF in slope that come from elsewhere."""
        require_size(grouping, request.form.slopes, rules.method, separate=request.separate)
        tallies, (request, added) = Tallies.of(grouping), with_both_wordings(grouping, request)
        require_family(grouping, tallies, request)
        sources = fit_sources(data, grouping, tallies, request)
        slopes = slopes or sources.slope_dif
        decision = decide(grouping, sources.evidence, slopes, request.anchors, rules.method, rules.alpha)
        curves = sources.readings.curves if sources.readings else typical_curves(tallies)
        linked = sources.link(rules.tolerance)
        linked = replace(linked, gaps=with_notable_camps(linked.gaps))
        notes = (
            *grouping.notes,
            *unused_categories(grouping, tallies),
            *added,
            *sources.notes,
            *link_notes(sources, linked, request),
            *decision.choice.notes,
        )
        sized = PairEffects.of(grouping, decision, curves)
        return cls(grouping, request, rules, tallies, sources, curves, decision, sized, linked, notes)

    @property
    def camps(self) -> tuple[tuple[str, ...], ...]:
        return tuple(self._names(camp.items) for camp in self.linked.gaps.camps)

    def _names(self, items: Flags) -> tuple[str, ...]:
        return tuple(compress(self.grouping.sample.items, items))

    def notes_on(self, items: pd.DataFrame) -> tuple[str, ...]:
        """Given the result's table of items."""
        return *self._notes, *caveats(items, chosen=self.request.anchors is None, camps=bool(self.camps))

    def shared_fields(self) -> dict[str, Any]:
        """Those of `ScreenedItems` that every screen fills alike."""
        sample, terms, sources, form = self.grouping.sample, self.grouping.terms, self.sources, self.request.form
        if sources.readings is None:  # only the conditional likelihood could be fitted
            form = replace(form, model=answers_model(form.model), guessing=None, slopes="equal")
        return vars(self.rules) | {
            "camps": self.camps,
            "anchors": self._names(self.decision.choice.anchors),
            "binary_items": self._names(sample.highest == 1),
            "styles_corrected": sources.corrected,
            "opposed": self._names(sources.items.opposed),
            "given": () if terms is None else terms.given,
            "n_persons": sample.sampling.n_persons,
            "weighted": sample.sampling.design_based,
            "model": form.model,
            "guessing": form.guessing,
            "slopes": form.slopes,
            "_joint": JointDif.of(sources),
        }
