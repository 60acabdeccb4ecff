"""`[correlations]` and `[[gaps]]`: a study's scales side by side."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import combinations

import numpy as np
import pandas as pd
from pydantic import Field

import dif
from dif.formula import Factor, write
from rasch.common.columns import numbers
from rasch.common.errors import DataError, listing
from raschdif import exhibits, privacy
from raschdif.exhibits.kit.notes import gathered
from raschdif.study.analyses.invariance import BesideScreen
from raschdif.study.analyses.screen import screen_by, screen_key
from raschdif.study.keys import Names
from raschdif.study.protocol import ColumnUse, Context, Outcome, ScaleAnalysis, Selection, blamed_on


class CorrelationSettings(ScaleAnalysis):
    by: Names = Field(default=[])

    def name(self, context: Context) -> str:
        return "Correlations"

    def columns(self, available: Sequence[str]) -> ColumnUse:
        return ColumnUse(covariates=self.by, groups=self.by)

    def preflight(self, context: Context) -> None:
        _require_joint(context)

    def run(self, context: Context) -> Outcome:
        trait = write([tuple(map(Factor, self.by))], self.by) if self.by else None
        fits = {}
        for name, sample in _on_one_design(context.samples).items():
            with blamed_on(f"[correlations], {name}"):
                fits[name] = dif.fit(sample.data, sample.items, trait=trait, categorical=self.by, **sample.own_model)
        with blamed_on("[correlations]"):
            found = dif.correlations(fits, by=self.by)
        with privacy.at_least(context.persons.rows_for(context.smallest_group)):  # the result counts rows
            shown = _without_small_groups(found)
        section = exhibits.correlations_section(shown, fits, labels=context.labels)
        # The table says in its own words what the note on `within` does.
        notes = gathered([("", "", [note for note in found.notes if "`within`" not in note])], context.labels)
        if any(not shown.groups[name].estimate.equals(table.estimate) for name, table in found.groups.items()):
            notes.append(f"Some groups' correlations are withheld, as they would single out {privacy.too_few()}.")
        return Outcome([replace(section, notes=notes)])


class GapSettings(BesideScreen):
    def name(self, context: Context) -> str:
        return f"Gaps by {self.by(context)}"

    def preflight(self, context: Context) -> None:
        super().preflight(context)
        _require_joint(context)

    def run(self, context: Context) -> Outcome:
        screens = {}
        with blamed_on(f"[{context.key}]"):
            for name, sample in _on_one_design(context.samples).items():
                screens[name] = screen_by(self.group, name, context, for_terms=True)
                if sample is not context.samples[name]:
                    key = screen_key(self.group, name, context, for_terms=True)
                    again = context.analyses[key].run(replace(context, key=key, samples={name: sample}))
                    screens[name] = again.results[name]
            section = exhibits.gaps_section(dif.compare_gaps(screens), self.by(context), labels=context.labels)
        return Outcome([replace(section, key=f"Gaps by {' and '.join(self.group)} on different scales")])


def _require_joint(context: Context) -> None:
    remedy = "List in `samples` the scales to set side by side."
    with blamed_on(f"[{context.key}]"):
        if len(context.samples) < 2:
            raise DataError("It takes two scales or more. Add one under [scales], or leave this section out.")
        for (first, one), (second, other) in combinations(context.samples.items(), 2):
            both = f"{first!r} and {second!r}"
            if shared := [repr(item) for item in one.items if item in other.items]:
                raise DataError(f"{both} both have {listing(shared)}, and the scales must share no item. {remedy}")
            if privacy.is_small(n_persons := context.persons.in_rows(np.flatnonzero(one.rows & other.rows))):
                raise DataError(f"{both} have {privacy.too_few() if n_persons else 'no persons'} in common. {remedy}")


def _on_one_design(samples: Mapping[str, Selection]) -> Mapping[str, Selection]:
    """A sample gives the rows outside it no weight, but joint errors need one set of weights for all the scales.

    So a row that only other samples have gets its weight back, and loses its answers. No estimate changes.
    """
    column = next(filter(None, (sample.options.get("weights") for sample in samples.values())), None)
    if column is None:
        return samples
    own = {
        name: pd.Series(numbers(sample.data, column) if column in sample.data else 1.0, sample.data.index)
        for name, sample in samples.items()
    }
    weights, joint = pd.DataFrame(own).max(axis=1), dict(samples)
    for name, sample in samples.items():
        if column not in sample.data or not own[name].equals(weights[sample.data.index]):
            answers = {item: sample.data[item].where(own[name] > 0) for item in sample.items}
            others = {other: sample.data[other] for other in sample.data.columns}
            # In one step, since pandas warns when a column is added to a long scale's.
            data = pd.DataFrame(others | answers | {column: weights}, sample.data.index)
            data.attrs = sample.data.attrs
            joint[name] = replace(sample, data=data, options=sample.options | {"weights": column})
    return joint


def _without_small_groups(found: dif.Correlations) -> dif.Correlations:
    """Few of a large group may have answered both scales. They must not show as all persons less the other groups."""
    if not found.groups:
        return found
    sizes = np.array([table.n_persons for table in found.groups.values()])
    hidden = privacy.is_small(sizes) & (sizes > 0)
    hidden |= np.array([table.estimate.isna() for table in found.groups.values()]) & (sizes > 0)
    for first, second in zip(*np.nonzero(hidden.any(axis=0)), strict=True):
        hidden[:, first, second] = privacy.with_cover(hidden[:, first, second], sizes[:, first, second])
    groups = {}
    for (name, table), out in zip(found.groups.items(), hidden, strict=True):
        blanked = {field: values.mask(out) for field, values in vars(table).items() if field != "at_boundary"}
        groups[name] = dif.CorrelationTable(**blanked, at_boundary=table.at_boundary & ~out)
    return replace(found, groups=groups)
