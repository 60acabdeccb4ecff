"""Choosing the rows and columns of each sample."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from rasch.common.answers import MODELS as RASCH_MODELS
from rasch.common.columns import numbers
from raschdif.study.data.doubts import check_sample
from raschdif.study.data.flow import Flow
from raschdif.study.data.preparing import Prepared
from raschdif.study.data.recoding import Recoded, with_columns
from raschdif.study.data.small_groups import SampleKey, SharedRows, shared_rows, without_rare_values
from raschdif.study.design import DesignSettings
from raschdif.study.protocol import ScaleAnalysis, Selection, blamed_on
from raschdif.study.schema import SampleSettings

_DOMAIN_WEIGHT = "weight within the sample"


def study_rows(prepared: Prepared) -> SharedRows:
    """The rows of every sample of every analysis. What one may show depends on what the others do."""
    usable: dict[SampleKey, Flow] = {}
    for key, analysis in prepared.study.analyses.items():
        if isinstance(analysis, ScaleAnalysis):
            samples = prepared.study.samples_of(analysis)
            usable |= {(key, name): _usable(prepared, name, sample, key) for name, sample in samples.items()}
        else:
            usable[key, ""] = _without_gaps(prepared.flow, prepared, key)
            check_sample(prepared.study, prepared.data, usable[key, ""].rows, prepared.uses[key])
    return shared_rows(prepared, usable)


def selections(prepared: Prepared, key: str, shared: SharedRows | None = None) -> dict[str, tuple[Selection, Flow]]:
    """The samples of the analysis with this key, each with the account of its rows."""
    analysis, shared = prepared.study.analyses[key], shared or study_rows(prepared)
    if not isinstance(analysis, ScaleAnalysis):
        return {"": _without_scale(prepared, key, shared)}
    samples = prepared.study.samples_of(analysis)
    return {name: _selected(prepared, name, sample, key, shared) for name, sample in samples.items()}


def _without_gaps(flow: Flow, prepared: Prepared, key: str) -> Flow:
    kept = np.flatnonzero(flow.rows)
    for reason, rows in prepared.study.analyses[key].gaps(prepared.data.iloc[kept], prepared.study.labels).items():
        flow = flow.without(np.bincount(kept, rows, len(flow.rows)) > 0, reason)
    return flow


def _without_scale(prepared: Prepared, key: str, shared: SharedRows) -> tuple[Selection, Flow]:
    """With the rows that have gaps, since an experiment counts its own. Each reference level is its column's first."""
    use, flow, left_out = prepared.uses[key], shared.flows[key, ""], shared.left_out[key, ""]
    keys = filter(None, [prepared.study.data.id, prepared.study.waves.column if prepared.study.waves else None])
    columns = list(dict.fromkeys([*use.covariates, *use.optional, *keys]))  # the last are for persons/
    data = prepared.data[columns].copy()
    for name, reference in prepared.references.items():
        if name in data:
            levels = sorted(data[name].cat.categories, key=lambda level: level != reference)
            data[name] = data[name].cat.reorder_categories(levels)
    rows, withheld, scales = prepared.flow.rows & ~left_out, prepared.data[left_out], {}
    for name in (name for name in use.outcomes if name in prepared.outcome_scales):
        items, has_outcome = prepared.analysed[name], data[name].notna()
        answers = with_columns(
            data, {k: replace(one, values=one.values.where(has_outcome)) for k, one in items.items()}
        )
        scales[name] = _with_scale(prepared, name, answers[rows], flow, withheld, {})
    return Selection(data[rows], [], {}, flow.rows, frozenset(), withheld, scales=scales), flow


def _usable(prepared: Prepared, name: str, sample: SampleSettings, key: str) -> Flow:
    study, design = prepared.study, prepared.study.design
    items = prepared.analysed[str(sample.scale)]
    data = with_columns(prepared.data, items)
    flow = prepared.flow.filtered(prepared.data, sample, f"samples.{name}", study.labels)
    with blamed_on(f"Sample {name!r}"):
        n_answers = sum(item.values.notna().to_numpy() for item in items.values())
        flow = flow.without(np.equal(n_answers, 0), "no item answered")
        if study.data.complete_cases:
            flow = flow.without(np.less(n_answers, len(items)), "some items unanswered")
        flow = _without_gaps(flow, prepared, key)
        for column in filter(None, [design.weights, design.counts]):
            flow = flow.without(data[column].eq(0).to_numpy(), f"{study.labels.get(column, column)} is 0")
        check_sample(study, data, flow.rows, prepared.uses[key])
    return flow


def _selected(
    prepared: Prepared, name: str, sample: SampleSettings, key: str, shared: SharedRows
) -> tuple[Selection, Flow]:
    data, flow = with_columns(prepared.data, prepared.analysed[str(sample.scale)]), shared.flows[key, name]
    withheld = data[shared.left_out[key, name]]
    with blamed_on(f"Sample {name!r}"):
        data = without_rare_values(prepared, data, flow.rows, prepared.uses[key])
        data, design = _as_domain(data, flow, prepared.study.design, prepared.uses[key].clusters)
    return _with_scale(prepared, str(sample.scale), data, flow, withheld, design.keywords()), flow


def _with_scale(
    prepared: Prepared, name: str, data: pd.DataFrame, flow: Flow, withheld: pd.DataFrame, design: Mapping[str, Any]
) -> Selection:
    study, items = prepared.study, prepared.analysed[name]
    ordinal = any(len(item.scores) > 2 for item in items.values())
    scale = study.scales[name]
    model = scale.model if scale.model in RASCH_MODELS else "partial_credit" if ordinal else "rasch"
    is_binary = all(item.scores == (0, 1) for item in items.values())
    options = {
        "model": model,
        "scale": None if model == "rasch" and is_binary else {name: item.scores for name, item in items.items()},
        "missing": "drop" if study.data.complete_cases else "keep",
        **design,
    }
    other_items = frozenset(item for scale in prepared.analysed.values() for item in scale if item not in items)
    opposed, keyed = _opposed(prepared, name), list(prepared.checked[name].choices)
    return Selection(data, list(items), options, flow.rows, other_items, withheld, opposed, keyed, scale)


def _opposed(prepared: Prepared, scale_name: str) -> list[str]:
    """A testlet is worded the other way if all its parts are."""
    scale, items = prepared.study.scales[scale_name], prepared.items[scale_name]
    turned = {name for name, item in items.items() if item.rule.reverse or name in scale.opposed}
    return [name for name in prepared.analysed[scale_name] if turned >= {*scale.testlets.get(name, [name])}]


def _as_domain(
    data: pd.DataFrame, flow: Flow, design: DesignSettings, clusters: Sequence[str]
) -> tuple[pd.DataFrame, DesignSettings]:
    """Keep the rows that were left out, with weight 0: their strata and PSUs still bear on the standard errors."""
    if flow.rows.all():
        return data, design
    if not (design.weights or design.strata or design.psu or design.replicates):
        return data[flow.rows], design
    units = [design.psu] if design.psu else clusters
    known = data[list(dict.fromkeys(filter(None, [design.strata, *units, design.counts])))].notna()
    if design.psu and design.blank_psu == "person":
        stratum = data[design.strata] if design.strata else np.zeros(len(data))
        known[design.psu] |= known[design.psu].groupby(stratum, dropna=False).transform("sum") == 0
    placed = known.all(axis=1).to_numpy()
    if design.strata:  # one without any of the sample adds nothing, whatever its PSUs
        placed = placed & data[design.strata].isin(data.loc[flow.rows, design.strata].unique()).to_numpy()
    weights = np.zeros(len(data))
    weights[flow.rows] = numbers(data.loc[flow.rows, [design.weights]], design.weights) if design.weights else 1.0
    column = design.weights or _DOMAIN_WEIGHT
    data, kept = with_columns(data, {column: Recoded(column, pd.Series(weights), {}, ())}), flow.rows | placed
    return data if kept.all() else data[kept], design.model_copy(update={"weights": column})
