"""What the first page can say only once it has all the analyses: who was left out, and what pooling may have done."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

import pandas as pd

import dif
from raschdif.document import Evidence, Finding, Section
from raschdif.exhibits.rasch.findings import doubted_for_pooling
from raschdif.study.analyses.dif import DifSettings
from raschdif.study.analyses.rasch import RaschSettings
from raschdif.study.protocol import Context, Outcome


def with_study_in_view(
    sections: Sequence[Section], outcomes: Mapping[str, Outcome], contexts: Mapping[str, Context]
) -> list[Section]:
    pooled = set(_pooled_over_unlike_groups(outcomes, contexts))
    revised = []
    for section in sections:
        findings = doubted_for_pooling(section.findings, pooled)
        if isinstance(flow := section.results.get("sample_flow"), pd.DataFrame):
            findings += _left_out(flow[flow["sample"] != ""])  # an experiment gives its own account
        revised.append(replace(section, findings=findings))
    return revised


def _pooled_over_unlike_groups(outcomes: Mapping[str, Outcome], contexts: Mapping[str, Context]) -> Iterator[str]:
    """`[rasch]`'s scales in which a screen finds DIF or a model states it, or whose groups no screen has compared."""
    screened, differing = set[str](), set[str]()
    for result in (result for outcome in outcomes.values() for result in outcome.results.values()):
        if isinstance(result, dif.Screen | dif.TrendScreen):
            screened.update(result.items.index)
            differing.update(result.matters, *result.camps)
    for key, context in contexts.items():
        if isinstance(models := context.analyses[key], DifSettings) and any(one.dif for one in models.all_models()):
            differing.update(*(sample.items for sample in context.samples.values()))
    for key, context in contexts.items():
        if isinstance(settings := context.analyses[key], RaschSettings):
            for name, sample in context.samples.items():
                if differing & set(sample.items) or (settings.by and not screened >= set(sample.items)):
                    yield name


def _left_out(flow: pd.DataFrame) -> Iterator[Finding]:
    if flow.empty:
        return
    n_read, analysed = flow["rows"].iloc[0], flow["rows"][flow["step"] == "Analysed"]
    lost = flow[flow["step"].str.startswith("Left out: ") & (flow["rows"] > 0)]
    text, steps = f"Nobody: all {n_read:,} rows were analysed.", ["Read from the file", "Analysed"]
    if len(lost):
        step, n_lost = lost[["step", "rows"]].to_numpy()[lost["rows"].argmax()]
        used = f"{analysed.min():,}" + f" to {analysed.max():,}" * (analysed.nunique() > 1)
        text = (
            f"Of {n_read:,} rows, {'each analysis' if len(analysed) > 1 else 'the analysis'} used {used}. The "
            f"commonest reason for leaving one out was “{step.removeprefix('Left out: ')}”, with {n_lost:,}."
        )
        steps.append(step)
    yield Finding("The whole study", "sample", text, "sample-flow", evidence=Evidence(steps))
