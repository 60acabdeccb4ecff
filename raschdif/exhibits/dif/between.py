"""How much the items' easiness varies over clusters. No effect is shown that rests on only a few persons' answers."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np
import pandas as pd

import dif
from rasch.common.errors import counted
from raschdif import privacy
from raschdif.document import Column, Evidence, Figure, Finding, Row, Section, Table, Text
from raschdif.exhibits.dif.clusters import hidden_clusters, shown_effects
from raschdif.exhibits.dif.families import ShownFamily, family_methods
from raschdif.exhibits.dif.regressions import ShownTerms, digits_for
from raschdif.exhibits.kit.cells import INTERVAL, SE, in_panels
from raschdif.exhibits.kit.intervals import Intervals, interval_figures
from raschdif.exhibits.kit.notes import for_table, gathered
from raschdif.exhibits.kit.references import HOLM, cite
from raschdif.exhibits.kit.registry import register_figures, register_tables
from raschdif.exhibits.kit.wording import (
    Labels,
    N,
    P,
    about,
    for_each,
    in_words,
    items_of,
    label,
    level,
    level_label,
    named,
    quoted,
)

_MOST_NAMED = 5  # items in a sentence of the first page
_TESTS = [Column(P, kind="p"), Column("Holm's " + P, kind="p")]
_STATISTICS = ["lower", "upper", "p_value", "p_adjusted"]


def between_section(results: Mapping[str, dif.BetweenClusters], *, labels: Labels = None) -> Section:
    """The items' variation in each of the named `results`. `labels` gives names to show for columns."""
    shown = [_ShownVariation(result, name, labels) for name, result in results.items()]
    return Section(
        "Variation between clusters",
        [table for one in shown for table in one.tables()],
        [figure for one in shown for figure in one.figures()],
        gathered(((name, "", result.notes) for name, result in results.items()), labels),
        list(for_each({one.subject: one.methods() for one in shown})),
        {one.subject: one.record() for one in shown},
        findings=[finding for one in shown for finding in one.findings()],
    )


@register_tables
def _tables(result: dif.BetweenClusters, *, labels: Labels = None) -> list[Table]:
    return list(_ShownVariation(result, "", labels).tables())


@register_figures
def _figures(result: dif.BetweenClusters, *, labels: Labels = None) -> list[Figure]:
    return _ShownVariation(result, "", labels).figures()


@dataclass(frozen=True, eq=False)
class _ShownVariation:
    result: dif.BetweenClusters
    subject: str
    labels: Labels

    @property
    def by(self) -> str:
        return label(self.result.cluster, self.labels)

    @property
    def title(self) -> Text:
        return about(f"Variation in the items' easiness by {self.by}", self.subject)

    def name(self, stem: str) -> str:
        return named(f"{stem}-by-{self.result.cluster}", self.subject)

    def term(self, name: str) -> str:
        shown = ShownTerms(self.result.terms, self.result.reference, self.labels)
        return shown.name(name) + shown.where(name)

    @property
    def terms(self) -> str:
        return in_words(label(column, self.labels) for term in self.result.terms.values() for column, _ in term)

    @cached_property
    def effects(self) -> pd.DataFrame:
        """Those of the flagged items. With booklets, few persons of even a large cluster may have had an item."""
        effects, clusters = self.result.effects, shown_effects(self.result.fit)
        assert clusters is not None
        effects = effects[effects["item"].isin(self.result.flagged)]
        hidden = ~effects["cluster"].isin(clusters.index).to_numpy() | privacy.is_small(effects["n_persons"])
        persons = effects["n_persons"].to_numpy()
        for rows in effects.groupby("item").indices.values():  # an item's effects add up to zero
            hidden[rows] = privacy.with_cover(hidden[rows], persons[rows])
        return effects[~hidden]

    def record(self) -> dict[str, object]:
        fields = (
            "cluster",
            "n_clusters",
            "covariates",
            "alpha",
            "items",
            "flagged",
            "coefficients",
            "reference",
            "converged",
        )
        return {field: getattr(self.result, field) for field in fields} | {
            "effects": self.effects.reset_index(drop=True)
        }

    def tables(self) -> Iterator[Table]:
        yield self._item_table()
        if self.result.covariates:
            yield self._coefficient_table()
        if len(self.effects):
            yield self._effect_table()

    def _item_table(self) -> Table:
        result, total = self.result, ["sd_total"] if self.result.covariates else []
        values = result.items[["n_clusters", "sd", *_STATISTICS, *total]].itertuples()
        columns = [Column("Item"), Column("Clusters", kind="count"), Column("SD"), *INTERVAL, *_TESTS]
        notes = [
            "SD is the standard deviation of the item's easiness over clusters, in logits, for persons with the same "
            "trait" + (f", with {self.terms} allowed for. Total SD is without covariates." if total else "."),
            "The test is of an SD of zero. It is one-sided, so it can reject where the interval just reaches zero.",
            *ShownFamily.of(result.fit).notes(),
            *for_table(result.notes, self.labels),
            hidden_clusters(result.fit) if result.flagged and self.effects.empty else "",
        ]
        rows = [[label(item, self.labels), *cells] for item, *cells in values]
        return Table(self.name("variation"), self.title, [*columns, *(Column("Total SD") for _ in total)], rows, notes)

    def _coefficient_table(self) -> Table:
        panels: dict[str, list[Row]] = {}
        values = self.result.coefficients[["term", "item", "anchor", "estimate", "se", *_STATISTICS]]
        for term, item, anchor, *cells in values.itertuples(index=False):
            panels.setdefault(self.term(term), []).append([label(item, self.labels), *cells, "yes" if anchor else "no"])
        numbers, digits = [Column("Estimate"), SE, *INTERVAL], digits_for(values["se"].min())
        columns = [Column("Item"), *(replace(column, digits=digits) for column in numbers), *_TESTS, Column("Anchor")]
        note = (
            "Logits of easiness for each unit of the covariate, beyond its effect on the trait, which the anchors "
            "give. Errors count the clusters as a sample, and Holm's correction is over the whole table."
        )
        title = about(f"What explains the variation by {self.by}", self.subject)
        return Table(self.name("variation-explained"), title, columns, in_panels(panels), [note])

    def _effect_table(self) -> Table:
        result, panels = self.result, dict[str, list[Row]]()
        for item, cluster, *cells in self.effects.itertuples(index=False):
            panels.setdefault(label(item, self.labels), []).append(
                [level_label(result.cluster, cluster, self.labels), *cells]
            )
        n_hidden = result.effects["item"].isin(result.flagged).sum() - len(self.effects)
        notes = [
            "How much easier the item is in the cluster than its trait"
            f"{' and covariates' if result.covariates else ''} would make it, in logits. Effects are shrunk towards "
            "zero, most in small clusters.",
            f"Not shown: {counted(n_hidden, 'effect')} from which the answers of {privacy.too_few()} could be learnt."
            if n_hidden
            else "",
        ]
        columns = [Column(self.by), Column(N, kind="count"), Column("Effect"), SE, *INTERVAL]
        title = about(f"The items that vary, by {self.by}", self.subject)
        return Table(self.name("item-effects"), title, columns, in_panels(panels), notes, detail=True)

    def figures(self) -> list[Figure]:
        items = self.result.items.sort_values("sd", ascending=False, kind="stable").reset_index()
        frame = items.assign(estimate=items["sd"], row=items["item"], filled=items["item"].isin(self.result.flagged))
        names = {item: label(item, self.labels) for item in items["item"]}
        intervals = Intervals(frame.assign(series="", panel=""), names, "SD of easiness over clusters (logits)")
        return interval_figures(self.name("variation"), self.title, intervals, ["A filled point is a flagged item."])

    def methods(self) -> Iterator[Text]:
        result, fit, family = self.result, self.result.fit, ShownFamily.of(self.result.fit)
        trait = "a normal trait" if fit.shape_model == "normal" else "a trait of flexible shape"
        yield (
            f"We let the easiness of each of {items_of(len(result.items), self.subject)} vary normally and "
            f"independently by {self.by} ({counted(result.n_clusters, 'cluster')}, {counted(fit.n_persons, 'person')}),"
            f" in a {family.name} model with {trait}, whose mean{'' if fit.shape_model == 'normal' else ' and spread'} "
            "also varied by cluster."
        )
        yield from family_methods([family])
        if result.covariates:
            yield f"Both the trait and each item could depend on {self.terms}, with a majority of the items as anchors."
        if fit.weighted:
            yield "Weights were scaled to each cluster's size, and each item's design effect was allowed for."
        yield (
            "Each standard deviation, its interval and its test come from an approximate restricted likelihood, and "
            f"items were flagged at the {level(result.alpha)} level after Holm's correction"
        ) + (cite(HOLM) + ".")

    def findings(self) -> Iterator[Finding]:
        result, finding = self.result, partial(Finding, self.subject, "comparison", by=self.by)
        if not result.converged:
            text = "The model of the items' variation did not converge, so nothing can be said."
            yield finding(text, self.name("variation"))
            return
        derived = [result.n_clusters, result.items["upper"].median(), len(result.flagged) - _MOST_NAMED]
        evidence = Evidence([label(item, self.labels) for item in result.flagged], ["SD"], derived=derived)
        yield finding(self._variation(), self.name("variation"), evidence=evidence)
        if result.covariates:
            clear = result.coefficients[result.coefficients["p_adjusted"] < result.alpha]
            sentences = [
                f"At the same trait, {quoted(rows['item'], self.labels, _MOST_NAMED)} "
                f"{'is' if len(rows) == 1 else 'are'} {'easier' if is_easier else 'harder'} "
                f"with {self._more_of(str(term))}."
                for (term, is_easier), rows in clear.groupby(["term", clear["estimate"] > 0], sort=False)
            ]
            text = " ".join(sentences) or f"No item clearly depends on {self.terms} beyond the trait."
            evidence = Evidence([label(item, self.labels) for item in clear["item"]], ["Estimate"])
            yield finding(text, self.name("variation-explained"), evidence=evidence)

    def _more_of(self, term: str) -> str:
        (_, level), *crossed = self.result.terms[term]
        return f"a higher {self.term(term)}" if level is None or crossed else self.term(term)

    def _variation(self) -> str:
        result = self.result
        clusters = f"the {result.n_clusters:,} clusters"
        beyond = f"beyond their differences in the trait{f' and in {self.terms}' if result.covariates else ''}"
        if not result.flagged:
            upper = result.items["upper"].median()
            limit = f"a standard deviation of up to {upper:.2f} logits" if np.isfinite(upper) else "any amount"
            return f"No item clearly varies over {clusters}, {beyond}. For the median item, the data allow {limit}."
        sds = result.items.loc[list(result.flagged), "sd"].sort_values(ascending=False)
        which = f"{quoted(sds.index, self.labels, _MOST_NAMED)} {'is' if len(sds) == 1 else 'are'}"
        size = f"Their standard deviations run from {sds.min():.2f} to {sds.max():.2f} logits."
        if len(sds) == 1:
            size = f"Its standard deviation is {sds.iloc[0]:.2f} logits."
        return f"Not on every item: {which} easier in some of {clusters} than in others, {beyond}. {size}"
