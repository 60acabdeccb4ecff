"""`[dif]`: the mixed-logit models of a study, their comparison, and what follows from the one that is shown."""

import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import replace
from functools import cache
from itertools import chain
from typing import Annotated, Any, Literal, Self

import pandas as pd
from pydantic import Field, PlainSerializer, PlainValidator, StrictBool, model_validator

import dif
from dif.design.settings import Settings as Options
from dif.design.settings import columns_of
from dif.formula import parse, write
from dif.inference.variances import variance_checks
from dif.problem import pose
from rasch.common.columns import categories
from rasch.common.errors import listing, suggestion
from raschdif import exhibits
from raschdif.document import Section
from raschdif.exhibits.dif.samples import term_name
from raschdif.study.analyses.emptied import without_emptied
from raschdif.study.analyses.scoring import DifScoringKeys
from raschdif.study.analyses.screen import screen_by, screen_key
from raschdif.study.keys import FactorKeys, Names, OneOrMore, Replications, SectionSettings
from raschdif.study.protocol import ColumnUse, Context, Outcome, PersonTable, ScaleAnalysis, Selection, blamed_on

SOLE_MODEL = "Model"


def _dif_terms(given: object) -> object:
    if isinstance(given, str) or (isinstance(given, dict) and all(isinstance(v, str) for v in given.values())):
        return given
    raise ValueError('Write one formula, as in dif = "sex", or one for each item, as in dif = { q1 = "sex" }.')


def _variance_by(given: object) -> object:
    if isinstance(given, str) or (isinstance(given, list) and all(isinstance(v, str) for v in given)):
        return given
    raise ValueError('Write "auto", "none" for one variance, or the columns whose groups have one each.')


_AS_GIVEN = PlainSerializer(lambda value: value)


class ConstraintSettings(SectionSettings):
    zero: Names = Field(default=[])
    equal: list[list[str]] = Field(default=[])


class ModelSettings(FactorKeys):
    """The keys of one model. `[dif]` has them too, for all its models."""

    trait: str | None = None
    dif: Annotated[Any, PlainValidator(_dif_terms), _AS_GIVEN] = None
    anchors: Names = Field(default=[])
    dif_from: Names = Field(default=[])
    anchors_from: Names = Field(default=[])
    slope_dif: Annotated[Any, PlainValidator(_dif_terms), _AS_GIVEN] = None
    styles: StrictBool | str = False
    slopes: Literal["auto", "free", "equal"] = "auto"
    shape: Literal["auto", "normal"] = "auto"
    same_trait: bool = False
    method: Literal["adaptive", "laplace", "pql"] = "adaptive"
    variance_by: Annotated[Any, PlainValidator(_variance_by), _AS_GIVEN] = "auto"
    constraints: ConstraintSettings | None = None
    dif_steps: Literal["together", "separate"] = "together"
    cluster: str | None = None
    cluster_weights: str | None = None

    def with_keys_of(self, other: "ModelSettings") -> "ModelSettings":
        """This model, with those keys changed that the other sets."""
        keys = {
            key: getattr(other if key in other.model_fields_set else self, key) for key in ModelSettings.model_fields
        }
        if "dif" in other.model_fields_set and "dif_from" not in other.model_fields_set:
            keys["dif_from"] = []
        return ModelSettings.model_construct(**keys)

    @model_validator(mode="after")
    def _one_source_of_terms(self) -> Self:
        if self.dif is not None and self.dif_from:
            raise ValueError("Give dif or dif_from, not both.")
        return self

    def after_screens(self, sample: str, context: Context) -> "ModelSettings":
        """This model in one sample, with the anchors and DIF terms that it takes from screens."""
        keys: dict[str, Any] = {}
        if self.anchors_from:
            keys["anchors"] = [*self.anchors, *screen_by(self.anchors_from, sample, context).anchors]
        if self.dif_from:
            terms = screen_by(self.dif_from, sample, context, for_terms=True).terms()["dif"]
            keys["dif"] = {item: term for item, term in terms.items() if item not in keys.get("anchors", self.anchors)}
        return self.model_copy(update=keys)

    def variance_columns(self) -> list[str]:
        given = self.variance_by
        return [] if given in ("auto", "none") else [given] if isinstance(given, str) else list(given)

    def dif_formulas(self) -> list[str]:
        stated = (self.dif, self.slope_dif, self.styles if isinstance(self.styles, str) else "")
        return [text for given in stated for text in (given.values() if isinstance(given, dict) else [given or ""])]


class PowerSettings(SectionSettings):
    effects: dict[str, float] | None = None
    persons: OneOrMore[Annotated[int, Field(gt=0, le=1_000_000)]] = Field(default=[])
    target: float = 0.8
    alpha: float = 0.05
    replications: Replications = 500


class ReportSettings(ModelSettings, DifScoringKeys):
    """The keys that say which models are fitted together, and what is shown of them."""

    title: str = "DIF models"
    number: str = ""
    use: Names = Field(default=[])
    show: str | None = None
    base: str | None = None
    pairs: list[Annotated[list[str], Field(min_length=2, max_length=2)]] = Field(default=[])
    joint: bool = False
    bic: Literal["answers", "persons"] = "answers"
    bootstrap: Replications = 0
    variance_tests: bool = False
    loadings: bool = False
    impact: bool = False
    wald: dict[str, Names] = Field(default={})
    anchor_sensitivity: StrictBool | Names = False
    persons: bool = False
    power: PowerSettings | None = None


class Variant(ReportSettings):
    title: str


class DifSettings(ReportSettings, ScaleAnalysis):
    models: dict[str, ModelSettings] = Field(default={})
    variants: list[Variant] = Field(default=[])

    @model_validator(mode="after")
    def _names_are_models(self) -> Self:
        reports: list[ReportSettings] = [self, *self.variants]
        for report in reports:
            known = list(self.models) or [SOLE_MODEL]
            for key, names in (("use", report.use), ("show", [report.show]), ("base", [report.base])):
                _require_models(key, names, known if key == "use" else report.use or known)
            _require_models("pairs", [name for pair in report.pairs for name in pair], report.use or known)
        return self

    def reports(self) -> list[tuple[ReportSettings, dict[str, ModelSettings]]]:
        """The main analysis and each variant, with the models of each."""
        models = {
            name: self.with_keys_of(model) for name, model in (self.models or {SOLE_MODEL: ModelSettings()}).items()
        }
        reports: list[tuple[ReportSettings, dict[str, ModelSettings]]] = [
            (self, {name: models[name] for name in self.use or models})
        ]
        for variant in self.variants:
            used = {name: models[name].with_keys_of(variant) for name in variant.use or self.use or models}
            inherited = {
                "show": self.show if self.show in used else None,
                "base": self.base if self.base in used else None,
                "pairs": [pair for pair in self.pairs if used.keys() >= set(pair)],
                "joint": self.joint,
                "bic": self.bic,
            }
            unset = {key: value for key, value in inherited.items() if key not in variant.model_fields_set}
            reports.append((variant.model_copy(update=unset), used))
        return reports

    def all_models(self) -> list[ModelSettings]:
        return [model for _, models in self.reports() for model in models.values()]

    def name(self, context: Context) -> str:
        return "DIF models"

    def columns(self, available: Sequence[str]) -> ColumnUse:
        models = self.all_models()
        formulas = dict.fromkeys(text for model in models for text in [model.trait or "", *model.dif_formulas()])
        parsed = [term for text in formulas for term in parse(text, as_spelt_in(text, available))]
        crossed = [*(list(columns_of([term])) for term in parsed), *(model.dif_from for model in models)]
        terms = list(dict.fromkeys(column for columns in crossed for column in columns))
        variances = [model.variance_columns() for model in models]
        clusters = [model.cluster for model in models if model.cluster]
        return ColumnUse(
            covariates=list(dict.fromkeys([*terms, *chain(*variances), *clusters])),
            optional=[model.cluster_weights for model in models if model.cluster_weights],
            terms=terms,
            clusters=clusters,
            crossed=[*crossed, *variances],
        )

    def items_named(self) -> dict[str, list[str]]:
        models = {f"models.{name}.": model for name, model in self.models.items()}
        variants = {f"variants[{number}].": variant for number, variant in enumerate(self.variants, start=1)}
        named: dict[str, list[str]] = {}
        for key, model in {"": self, **models, **variants}.items():
            named |= {
                f"{key}guessing": model.guessed_items,
                f"{key}factors": model.factor_items,
                f"{key}anchors": model.anchors,
                f"{key}dif": list(model.dif) if isinstance(model.dif, dict) else [],
                f"{key}slope_dif": list(model.slope_dif) if isinstance(model.slope_dif, dict) else [],
            }
        return named

    def preflight(self, context: Context) -> None:
        for model in self.all_models():
            for key, group in (("dif_from", model.dif_from), ("anchors_from", model.anchors_from)):
                for sample in context.samples if group else ():
                    with blamed_on(f"[dif], {key}"):
                        screen_key(group, sample, context, for_terms=key == "dif_from")
        if not any(model.dif_from or model.anchors_from for model in self.all_models()):
            self._pose_models(context)

    def _pose_models(self, context: Context) -> None:
        """That refuses bad terms, constraints and sizes."""
        for name, sample in context.samples.items():
            trait = self._default_trait(name, context)
            for report, models in self.reports():
                for key, model in models.items():
                    with blamed_on(f"{report.title}, {name}"), _blamed_on_model(key):
                        pose(sample.data, Options.of(sample.items, **_keywords(model, trait, sample, context)))

    def run(self, context: Context) -> Outcome:
        traits = {sample: self._default_trait(sample, context) for sample in context.samples}
        parts = [_report(report, models, traits, context) for report, models in self.reports()]
        # The first page is about the main analysis.
        variants = [replace(section, findings=()) for part in parts[1:] for section in part.sections]
        sections = [*parts[0].sections, *variants]
        persons = [table for part in parts for table in part.persons]
        return Outcome(sections, persons, parts[0].results, [file for part in parts for file in part.calibrations])

    def _default_trait(self, sample: str, context: Context) -> str:
        """A model without DIF must still let the groups differ in the trait, or the gap would be counted as DIF."""
        columns = list(next(iter(context.samples.values())).data.columns)
        models = self.all_models()
        screened = [
            screen_by(model.dif_from, sample, context, for_terms=True).terms()["trait"]
            for model in models
            if model.dif_from
        ]
        formulas = dict.fromkeys([*(text for model in models for text in model.dif_formulas()), *screened])
        return write((term for text in formulas for term in parse(text, columns)), columns)


def as_spelt_in(formula: str, names: Sequence[str]) -> list[str]:
    """The names, and their other spellings in a formula: a file's columns are found in any letter case."""
    present = [name for name in names if name.lower() in formula.lower()]
    return [*names, *(found for name in present for found in re.findall(re.escape(name), formula, re.IGNORECASE))]


def _require_models(key: str, names: Sequence[str | None], known: Sequence[str]) -> None:
    for name in names:
        if name is not None and name not in known:
            raise ValueError(f"{key} names {name!r}, which is not among the models. {suggestion(name, known)}")


def _report(
    report: ReportSettings, models: Mapping[str, ModelSettings], traits: Mapping[str, str], context: Context
) -> Outcome:
    """The main analysis or one variant: its models in each sample, and the follow-ups of the one that is shown."""
    fitted, notes = {}, []
    for name, sample in context.samples.items():
        settled = {key: model.after_screens(name, context) for key, model in models.items()}
        asked = {key: _keywords(model, traits[name], sample, context) for key, model in settled.items()}
        possible, lost = _still_possible(asked, sample, context)
        calls, twins = _distinct(possible)
        if lost:
            notes.append(
                f"{name}: without the persons who are left out, nothing tells these terms from those before them, so "
                f"they are not fitted, and the others describe the groups that remain: {listing(lost)}."
            )
        notes += [f"{name}: {twin} is the same model as {first}, so it is left out." for twin, first in twins.items()]
        with blamed_on(f"{report.title}, {name}"):
            fitted[name] = _fit_and_compare(calls, twins, sample, report, context)
    section = exhibits.dif_section(
        fitted, title=report.title, labels=context.labels, number=report.number, loadings=report.loadings
    )
    sections = [replace(section, notes=[*section.notes, *notes])]
    followed = {name: _with_dif(one) for name, one in fitted.items()}
    instead = [
        f"{name}: these results are for “{followed[name]}”, since “{one.model}” has no DIF terms."
        for name, one in fitted.items()
        if followed[name] != one.model
    ]
    fits = {name: fitted[name].models[model] for name, model in followed.items()}
    with blamed_on(report.title):
        follow_ups = _follow_ups(fits, followed, report, context)
        sections += [replace(part, notes=[*part.notes, *instead]) for part in follow_ups]
    persons = []
    if report.persons:
        persons = [
            PersonTable(f"{report.title} {name}", name, _persons(one.fit, context.samples[name]))
            for name, one in fitted.items()
        ]
    shown = {name: one.fit for name, one in fitted.items()}
    scoring = report.scoring(shown, report.title, context)
    return Outcome([*sections, *scoring.sections], [*persons, *scoring.persons], shown, scoring.calibrations)


def _persons(fit: dif.Fit, sample: Selection) -> pd.DataFrame:
    """With each person's cluster and its effect, which the documents do not give for small clusters."""
    estimates = dif.posterior_means(fit)
    if fit.cluster is None or fit.cluster_effects is None:
        return estimates
    found = categories(sample.data, fit.cluster)
    clusters = pd.Series(pd.Categorical.from_codes(found.codes, pd.Index(found.levels)), sample.data.index)
    return estimates.assign(cluster=clusters, cluster_effect=clusters.map(fit.cluster_effects["estimate"]))


def _with_dif(fitted: exhibits.Sample) -> str:
    """The model whose DIF is followed up: the shown one or, if that has none, BIC's choice among those that have."""
    others = [name for name, fit in fitted.models.items() if fit.dif]
    return fitted.model if fitted.fit.dif or not others else min(others, key=lambda name: fitted.models[name].bic)


def _keywords(model: ModelSettings, trait: str, sample: Selection, context: Context) -> dict[str, Any]:
    """The call of `dif.fit` for a model in a sample. What it says of another scale's items is passed over."""
    present = sample.present

    def by_item(given: Any) -> dict[str, str]:
        if isinstance(given, str):
            return {item: given for item in sample.items if item not in model.anchors}
        return {item: given[item] for item in present(given or ())}

    terms, slope_terms = by_item(model.dif), by_item(model.slope_dif)
    as_stated = ("slopes", "shape", "same_trait", "method", "dif_steps", "cluster", "cluster_weights")
    constraints = {}
    if model.constraints:
        equal = [tied for names in model.constraints.equal if len(tied := present(names)) > 1 or tied == names]
        constraints = {"zero": present(model.constraints.zero), "equal": equal}
    return {
        "trait": trait if model.trait is None else model.trait,
        "dif": terms,
        "slope_dif": slope_terms,
        "styles": model.styles,
        "opposed": list(sample.opposed) if model.styles else [],
        "anchors": [item for item in sample.items if item not in terms | slope_terms or item in model.anchors],
        "constraints": {kind: names for kind, names in constraints.items() if names},
        "variance_by": "auto" if model.variance_by == "auto" else model.variance_columns() or None,
        "reference": dict(context.references),
        **{key: getattr(model, key) for key in as_stated},
        **sample.options,
        **sample.family(model),
        "factors": sample.factors(model),
    }


def _still_possible(
    calls: Mapping[str, dict[str, Any]], sample: Selection, context: Context
) -> tuple[dict[str, dict[str, Any]], list[str]]:
    """The calls without the terms that only withheld persons could have determined, and those terms as shown."""
    lost: dict[str, None] = {}

    @cache
    def reduced(formula: str) -> str:
        formula, columns = without_emptied(formula, sample, context.references)
        lost.update(dict.fromkeys(term_name(column, context.labels) for column in columns))
        return formula

    possible = {}
    for name, call in calls.items():
        by_item = {key: {item: reduced(text) for item, text in call[key].items()} for key in ("dif", "slope_dif")}
        whole = {key: reduced(call[key]) for key in ("trait", "styles") if isinstance(call[key], str)}
        possible[name] = call | by_item | whole
    return possible, list(lost)


def _distinct(calls: Mapping[str, dict[str, Any]]) -> tuple[dict[str, dict[str, Any]], dict[str, str]]:
    """The calls that differ, and for each of the others the first that it repeats."""
    first = {name: next(other for other in calls if calls[other] == call) for name, call in calls.items()}
    return {name: calls[name] for name in first.values()}, {name: one for name, one in first.items() if name != one}


def _blamed_on_model(name: str) -> AbstractContextManager[None]:
    return nullcontext() if name == SOLE_MODEL else blamed_on(f"model {name}")


def _fit_and_compare(
    calls: Mapping[str, dict[str, Any]],
    twins: Mapping[str, str],
    sample: Selection,
    report: ReportSettings,
    context: Context,
) -> exhibits.Sample:
    fits: dict[str, dif.Fit] = {}
    progress = context.progress(report.title) or (lambda done, total: None)
    for name, keywords in calls.items():
        progress(len(fits), len(calls))
        with _blamed_on_model(name):
            fits[name] = dif.fit(sample.data, sample.items, **keywords)
    progress(len(fits), len(calls))
    comparable = len(fits) > 1 and any(fit.method != "pql" for fit in fits.values())
    comparison = _compare(fits, twins, report, context) if comparable else None
    fitted = exhibits.Sample(fits, comparison, report.show and twins.get(report.show, report.show))
    tested = {label: names for label, given in report.wald.items() if (names := sample.present(given))}
    wald = {label: dif.wald(fitted.fit, names) for label, names in tested.items()}
    return replace(fitted, wald=wald, variances=variance_checks(fitted.fit) if report.variance_tests else None)


def _compare(
    fits: Mapping[str, dif.Fit], twins: Mapping[str, str], report: ReportSettings, context: Context
) -> dif.Comparison:
    return dif.compare(
        fits,
        base=report.base and twins.get(report.base, report.base),
        pairs=_pairs(report, twins, report.base or next(iter(fits))),
        joint=report.joint,
        bic=report.bic,
        bootstrap=report.bootstrap,
        seed=context.seed,
        workers=context.workers,
        progress=context.progress(f"{report.title}, bootstrap"),
    )


def _pairs(report: ReportSettings, twins: Mapping[str, str], base: str) -> list[tuple[str, str]]:
    """The pairs to test, less any that a repeated model turns into a test that is made anyway."""
    pairs = dict.fromkeys((twins.get(one, one), twins.get(other, other)) for one, other in report.pairs)
    return [(one, other) for one, other in pairs if one != other and twins.get(base, base) not in (one, other)]


def _follow_ups(
    shown: Mapping[str, dif.Fit], models: Mapping[str, str], report: ReportSettings, context: Context
) -> Iterator[Section]:
    impacts = {name: dif.impact(fit) for name, fit in shown.items() if report.impact}
    sensitivities = {}
    for name, fit in shown.items() if report.anchor_sensitivity else ():
        given = report.anchor_sensitivity
        anchors = context.samples[name].present(given) if isinstance(given, list) else None
        sensitivities[name] = dif.anchor_sensitivity(fit, anchors=anchors, progress=context.progress("Other anchors"))
    if impacts or sensitivities:
        yield exhibits.impact_section(impacts, sensitivities, models=models, labels=context.labels)
    if report.power:
        keywords = {**report.power.model_dump(), "seed": context.seed, "workers": context.workers}
        powers = {name: dif.power(fit, progress=context.progress("Power"), **keywords) for name, fit in shown.items()}
        yield exhibits.power_section(powers, labels=context.labels)
