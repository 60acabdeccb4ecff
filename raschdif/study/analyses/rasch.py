"""`[rasch]`: the conditional fits of a study, with the scales' properties, diagnostics and person estimates."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any, Literal

import pandas as pd
from pydantic import Field

import dif
import rasch
from rasch.common.errors import DataError
from rasch.common.grouping import read_groups
from rasch.fitting import scorer_of
from raschdif import exhibits
from raschdif.document import Section
from raschdif.exhibits.kit.cells import lettered
from raschdif.exhibits.kit.wording import LEVEL, MODEL_NAMES
from raschdif.study.analyses.scoring import RaschScoringKeys
from raschdif.study.keys import Names, Replications
from raschdif.study.protocol import ColumnUse, Context, Outcome, PersonTable, ScaleAnalysis, Selection, blamed_on


class RaschSettings(RaschScoringKeys, ScaleAnalysis):
    by: Names = Field(default=[])
    number: str = ""
    score_groups: Literal["auto", "each"] = "auto"
    p_value: Literal["auto", "asymptotic", "simulated"] = "auto"
    replications: Replications = 999
    odds_ratios: bool = False
    properties: bool = True
    loadings: bool | None = None
    diagnostics: bool = False
    split_by: Names = Field(default=[])
    item_sets: list[list[str]] = Field(default=[])
    persons: Literal["warm", "ml"] | None = None

    def name(self, context: Context) -> str:
        return "Rasch fits"

    def columns(self, available: Sequence[str]) -> ColumnUse:
        return ColumnUse(covariates=self.by, groups=self.by, optional=self.split_by)

    def items_named(self) -> dict[str, list[str]]:
        return {"item_sets": [item for items in self.item_sets for item in items]} | self.fixed_items()

    def documents(self) -> dict[str, str]:
        return self.fixed_file()

    def preflight(self, context: Context) -> None:
        self.links(context)
        for name, sample in context.samples.items():
            with blamed_on(f"[rasch], {name}"):
                named = [item for items in self._sets(sample) for item in items]
                if repeated := [item for item, count in Counter(named).items() if count > 1]:
                    raise DataError(f"item_sets names {repeated[0]!r} more than once. Put each item in one set.")
                for columns in filter(None, [self.by, *([column] for column in self.split_by)]):
                    read_groups(sample.data, columns, None)

    def run(self, context: Context) -> Outcome:
        diagnose = self.diagnostics or self.split_by or self.item_sets
        pooled, grouped, odds, persons = {}, {}, {}, []
        links = self.links(context)
        for name, sample in context.samples.items():
            data, items, options = sample.data, sample.items, sample.options
            with blamed_on(f"[rasch], {name}"):
                if self.by:
                    progress = context.progress(f"Rasch fits, {name}")
                    grouped[name] = rasch.fit_groups(data, items, by=self.by, progress=progress, **options)
                if diagnose or self.persons or self.scores or not self.by:
                    pooled[name] = rasch.fit(data, items, fixed=links[name].values, **options)
                if self.odds_ratios:
                    binary = {key: value for key, value in options.items() if key not in ("model", "scale")}
                    odds[name] = rasch.odds_ratios(data, items, by=self.by or None, **binary)
                if self.persons:  # from the fit to all groups at once, which puts them on one scale
                    estimates = _persons(pooled[name], self.persons, sample)
                    persons.append(PersonTable(f"rasch {name}", name, estimates, with_withheld=True))

        r1c = self._simulation(context) | {"score_groups": self.score_groups, "progress": context.progress("R1c tests")}
        with blamed_on("[rasch]"):
            fits = grouped or pooled
            section = exhibits.rasch_section(fits, r1c=r1c, odds_ratios=odds, labels=context.labels, number=self.number)
            sections = [replace(section, notes=[*_other_families(context.samples), *section.notes])]
            if self.properties or self.loadings:
                sections = self._with_properties(sections[0], pooled, context)
            if diagnose:
                sections.append(self._diagnostics(pooled, context))
            scoring = self.scoring(pooled, links, context)
        return Outcome([*sections, *scoring.sections], persons, pooled, scoring.calibrations)

    def _with_properties(self, fits: Section, pooled: Mapping[str, rasch.Fit], context: Context) -> list[Section]:
        """The scales' properties go before the fits or, so that no given number moves, take the letters after them."""
        fitted, notes = dict(pooled), []
        for name, sample in context.samples.items():
            try:
                if name not in fitted:
                    fitted[name] = rasch.fit(sample.data, sample.items, **sample.options)
            except DataError as error:  # groups that were given different items may each have a fit all the same
                notes.append(f"{name}: its properties are not shown, as the groups have no common fit. {error}")
        fits = replace(fits, notes=[*fits.notes, *notes])
        if not fitted:
            return [fits]
        item_sets = {name: self._sets(context.samples[name]) for name in fitted}
        keyed = {name: context.samples[name].keyed for name in fitted}
        sections = []
        if self.properties:
            seed, labels = context.seed, context.labels
            sections.append(exhibits.scales_section(fitted, item_sets=item_sets, keyed=keyed, seed=seed, labels=labels))
        if self.loadings is not False:
            sections.append(_without_second_rejection(_loadings(fitted, context), fits))
        if not self.number:
            return [*sections, fits]
        every = [table for section in (fits, *sections) for table in section.tables]
        tables = iter(lettered([], every, self.number)[len(fits.tables) :])
        return [fits, *(replace(section, tables=[next(tables) for _ in section.tables]) for section in sections)]

    def _sets(self, sample: Selection) -> list[list[str]]:
        return [present for items in self.item_sets if (present := sample.present(items))]

    def _diagnostics(self, fits: Mapping[str, rasch.Fit], context: Context) -> Section:
        splits, item_sets = {}, {}
        for name, sample in context.samples.items():
            splits[name] = {column: sample.data[column] for column in (*self.by, *self.split_by)}
            item_sets[name] = self._sets(sample)
        return exhibits.diagnostics_section(
            fits, splits=splits, item_sets=item_sets, simulation=self._simulation(context), labels=context.labels
        )

    def _simulation(self, context: Context) -> dict[str, Any]:
        """How the p-value of any test of the model is found."""
        return {
            "p_value": self.p_value,
            "replications": self.replications,
            "seed": context.seed,
            "workers": context.workers,
        }


def _loadings(fitted: Mapping[str, rasch.Fit], context: Context) -> Section:
    """In the model that each scale states. One that cannot be fitted is withheld, and stops nothing else."""
    fits, notes = {}, []
    for name in fitted:
        sample = context.samples[name]
        try:
            fit = dif.fit(sample.data, sample.items, **sample.own_model)
            reason = "" if fit.converged else "Its model did not converge."
        except DataError as error:
            reason = str(error)
        if reason:
            notes.append(f"{name}: there are no loadings, omega or fit indices. {reason}")
        else:
            fits[name] = fit
    without = {name: fitted[name].item_summary()["alpha_without"] for name in fits}
    section = exhibits.loadings_section(fits, alpha_without=without, labels=context.labels)
    return replace(section, notes=[*section.notes, *notes])


def _without_second_rejection(loadings: Section, fits: Section) -> Section:
    """The first page needs the test of equal slopes only where R1c, in most groups, finds nothing."""
    results: Mapping[str, Any] = fits.results
    rejected = [name for name, one in results.items() if one["summary"]["p_value"].lt(LEVEL).mean() >= 0.5]
    kept = [found for found in loadings.findings if found.topic != "structure" or found.subject not in rejected]
    return replace(loadings, findings=kept)


def _other_families(samples: Mapping[str, Selection]) -> Iterator[str]:
    for name, sample in samples.items():
        if sample.stated.model == "graded" or sample.stated.guessing:
            stated = "guessing" if sample.stated.guessing else "graded response model"
            yield (
                f"{name}: The Rasch fits, and the properties and scores that come from them, use the "
                f"{MODEL_NAMES[sample.options['model']]} model. The scale's {stated} is for its other analyses."
            )
        if sample.stated.factors:
            yield (
                f"{name}: The Rasch fits, the properties and scores that come from them, and any screens and "
                "invariance models have one trait. The scale's factors are for its other analyses."
            )


def _persons(fit: rasch.Fit, method: str, sample: Selection) -> pd.DataFrame:
    """Those who are withheld from the fit still get their estimates from it."""
    estimates = fit.persons(method)
    if len(sample.withheld):
        others = scorer_of(fit).score(sample.withheld, method)[estimates.columns]
        estimates = pd.concat([estimates.drop(others.index, errors="ignore"), others])
    return estimates.join(fit.person_fit())
