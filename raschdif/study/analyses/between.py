"""`[between_clusters]`, or several: how much the items' easiness varies over schools, interviewers or countries."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, Literal

import dif
from dif.between.procedure import pose_between
from dif.design.settings import Settings, columns_of
from dif.formula import parse
from rasch.common.errors import require_share
from raschdif import exhibits
from raschdif.study.analyses.dif import as_spelt_in
from raschdif.study.keys import FamilyKeys
from raschdif.study.protocol import ColumnUse, Context, Outcome, ScaleAnalysis, Selection, blamed_on


class BetweenSettings(FamilyKeys, ScaleAnalysis):
    cluster: str
    covariates: str = ""
    cluster_weights: str | None = None
    alpha: float = 0.05
    slopes: Literal["auto", "free", "equal"] = "auto"
    shape: Literal["auto", "normal"] = "auto"

    def name(self, context: Context) -> str:
        return f"Variation by {context.labels.get(self.cluster, self.cluster)}"

    def columns(self, available: Sequence[str]) -> ColumnUse:
        crossed = [columns_of([term]) for term in parse(self.covariates, as_spelt_in(self.covariates, available))]
        terms = list(dict.fromkeys(column for columns in crossed for column in columns))
        return ColumnUse(
            covariates=[*terms, self.cluster],
            optional=[self.cluster_weights] if self.cluster_weights else [],
            terms=terms,
            clusters=[self.cluster],
            crossed=crossed,
        )

    def items_named(self) -> dict[str, list[str]]:
        return {"guessing": self.guessed_items}

    def _model(self, sample: Selection, context: Context) -> dict[str, Any]:
        own = self.model_dump(include={"cluster", "cluster_weights", "slopes", "shape"})
        return own | {"reference": dict(context.references)} | sample.options | sample.family(self)

    def preflight(self, context: Context) -> None:
        for name, sample in context.samples.items():
            with blamed_on(f"[{context.key}], {name}"):
                require_share("alpha", self.alpha, 0.05)
                pose_between(sample.data, Settings.of(sample.items, **self._model(sample, context)), self.covariates)

    def run(self, context: Context) -> Outcome:
        results = {}
        for name, sample in context.samples.items():
            with blamed_on(f"[{context.key}], {name}"):
                results[name] = dif.between_clusters(
                    sample.data,
                    sample.items,
                    covariates=self.covariates,
                    alpha=self.alpha,
                    **self._model(sample, context),
                )
        section = exhibits.between_section(results, labels=context.labels)
        return Outcome(
            [replace(section, title=self.name(context), key=f"Variation by {self.cluster}")], results=results
        )
