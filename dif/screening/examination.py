"""The steps that every screen takes, whether it compares groups or follows a number."""

from dataclasses import dataclass, replace
from itertools import compress

import pandas as pd

from dif.screening.decision import Decision, SlopeDif, decide
from dif.screening.effects import PairEffects
from dif.screening.grouping import Grouping
from dif.screening.linking.styles import Linked
from dif.screening.linking.verdict import with_notable_camps
from dif.screening.marginal.answers import PooledCurves, Tallies
from dif.screening.observed import typical_curves
from dif.screening.reporting import link_notes, unused_categories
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
    tallies: Tallies
    sources: Sources
    curves: PooledCurves
    decision: Decision
    sized: PairEffects
    linked: Linked
    notes: tuple[str, ...]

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
        return cls(
            grouping, tallies, sources, curves, decision, PairEffects.of(grouping, decision, curves), linked, notes
        )

    @property
    def camps(self) -> tuple[tuple[str, ...], ...]:
        return tuple(self.names(camp.items) for camp in self.linked.gaps.camps)

    def names(self, items: Flags) -> tuple[str, ...]:
        return tuple(compress(self.grouping.sample.items, items))
