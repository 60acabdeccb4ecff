"""The appendix's account of the data: what each code became, and where each row went."""

from collections import Counter
from collections.abc import Iterator, Mapping
from itertools import compress
from typing import NamedTuple

import numpy as np
import pandas as pd

from rasch.common.arrays import Flags
from rasch.common.errors import counted, listing
from rasch.common.spelling import folded
from raschdif.document import Column, Finding, Panel, Row, Section, Table
from raschdif.study.coding import in_words
from raschdif.study.data.design_account import design_sentences, n_persons
from raschdif.study.data.flow import Filtered, Flow
from raschdif.study.data.preparing import Prepared
from raschdif.study.data.recoding import MISSING_TARGET, Recoded
from raschdif.study.data.shareable import Words
from raschdif.study.data.small_groups import SharedRows

Flows = Mapping[tuple[str, str], Flow]
"""By analysis and sample."""
_LONGEST_FLOW = 25
"""A longer account of the rows goes after the main text."""
_MOST_SHOWN = 8


class _Line(NamedTuple):
    """Some of the file's codes, what they became, and in how many rows."""

    codes: str
    becomes: str
    rows: int


_Lines = Mapping[Recoded, tuple[_Line, ...]]


def data_section(prepared: Prepared, flows: Flows, shared: SharedRows, words: Words) -> Section:
    columns = [(name, column) for part in (*prepared.items.values(), prepared.recodes) for name, column in part.items()]
    lines = {one: tuple(_lines(one, shared.counted_in(one.source, prepared.flow.rows), words)) for _, one in columns}
    moves = dict.fromkeys((name, column.source, *line) for name, column in columns for line in lines[column])
    steps = [(*key, step, count) for key, flow in flows.items() for step, count in _steps(flow, words)]
    directions = list(_directions(prepared, words))
    return Section(
        "Data",
        tables=[*([_recode_table(prepared, lines, shared)] if moves else []), _flow_table(prepared, flows, words)],
        notes=[*prepared.notes, *dict.fromkeys(note for flow in flows.values() for note in flow.notes)],
        methods=[*_methods(prepared), *directions],
        findings=[Finding("", "terms", sentence) for sentence in directions],
        results={
            "recodes": pd.DataFrame(list(moves), columns=["column", "from", "codes", "becomes", "rows"]),
            "sample_flow": pd.DataFrame(steps, columns=["analysis", "sample", "step", "rows"]),
        },
        key="Data",
    )


def _directions(prepared: Prepared, words: Words) -> Iterator[str]:
    """Which end is high was somebody's choice, and every gap takes its sign from it."""
    labels = prepared.study.labels
    for scale, items in prepared.items.items():
        if prepared.study.scales[scale].key and not any(item.rule.reverse for item in items.values()):
            yield f"A high score on “{scale}” means more right answers."
            continue
        by_top: dict[str, list[str]] = {}
        for name, item in items.items():
            assert item.origin is not None
            source, (_, top) = item.origin, max(item.rule.codes_by_score().items())
            answer = words.codes(list(compress(source.values, source.pick(top))), source.labels)
            by_top.setdefault(answer or words.shown(in_words(top)), []).append(labels.get(name, name))
        ends = [f"towards “{answer}” on {listing(names, 4)}" for answer, names in by_top.items()]
        if len(by_top) == 1:  # a file may keep its old labels on items that were turned round
            ends = [f"towards what the file calls “{next(iter(by_top))}”"]
        yield f"A high score on “{scale}” means answers {', and '.join(ends[:_MOST_SHOWN])}."


def _methods(prepared: Prepared) -> list[str]:
    labels = prepared.study.labels
    by_recode = [name for name, rule in prepared.study.recode.items() if rule.reverse]
    sentences = design_sentences(prepared)
    scales = prepared.study.scales.values()
    if turned := dict.fromkeys(i for scale in scales for i in scale.items if i in (*scale.reverse, *by_recode)):
        sentences.append(f"We reversed the scoring of {listing((labels.get(i, i) for i in turned), 30 * len(scales))}.")
    for scale in scales:
        for name, parts in scale.testlets.items():
            summed = listing((labels.get(part, part) for part in parts), 30)
            sentences.append(f"The testlet “{labels.get(name, name)}” is the sum of {summed}, and missing if any is.")
    return sentences


def _lines(column: Recoded, rows: Flags, words: Words) -> Iterator[_Line]:
    source = column.origin
    assert source is not None
    n_blank, *counts = np.bincount(source.codes[rows] + 1, minlength=len(source.values) + 1).tolist()
    for move in column.moves:
        found = {source.values[k]: counts[k] for k in np.flatnonzero(move.values) if counts[k]}
        if len(found) > _MOST_SHOWN:
            codes = counted(len(found), "value") if isinstance(next(iter(found)), str) else words.range_of(found)
        else:
            codes = words.codes(list(found), source.labels)
        if found:
            yield _Line(codes, words.shown(move.becomes) if column.rule.levels else move.becomes, sum(found.values()))
    # The file's reasons for missing values are counted over all its rows, so leaving some out hides their counts.
    if n_blank == sum(source.reasons.values()):
        for why, count in sorted(source.reasons.items()):
            yield _Line(words.codes([why], source.labels), MISSING_TARGET, count)
    elif n_blank:
        yield _Line(words.codes(sorted(source.reasons), source.labels), MISSING_TARGET, n_blank)


def _recode_table(prepared: Prepared, lines: _Lines, shared: SharedRows) -> Table:
    labels = prepared.study.labels
    items = {(name, lines[column]): column for scale in prepared.items.values() for name, column in scale.items()}
    alike: dict[object, dict[str, Recoded]] = {}
    for (name, moves), column in items.items():
        meaning = tuple((folded(m.codes), m.becomes) for m in moves if m.becomes != MISSING_TARGET)
        alike.setdefault(meaning, {})[name] = column
    rows: list[Row | Panel] = []
    for columns in [*alike.values(), *({name: column} for name, column in prepared.recodes.items())]:
        names = [labels.get(n, n) + (f" (from {c.source})" if c.source != n else "") for n, c in columns.items()]
        spellings: dict[str, str] = {}
        counts = Counter[tuple[str, str]]()
        for move in (move for column in columns.values() for move in lines[column]):
            counts[spellings.setdefault(folded(move.codes), move.codes), move.becomes] += move.rows
        rows += [Panel(listing(names, 6)), *((codes, becomes, count) for (codes, becomes), count in counts.items())]
    notes = []
    if any(len(part) > 1 for part in alike.values()):
        notes.append("Items that are coded alike are counted together.")
    if prepared.flow.steps:
        notes.append("Rows that the study filters out are not counted.")
    if any(rows.any() for rows in shared.withheld.values()):
        notes.append("The few persons whom a comparison with other tables would single out are not counted.")
    columns_shown = [Column("In the file"), Column("Analysed as"), Column("Count", kind="count")]
    return Table("recodes", "Coding of the variables", columns_shown, rows, notes, detail=True)


def _reason(reason: str | Filtered, words: Words) -> str:
    if isinstance(reason, str):
        return reason
    named = [code for code in reason.codes if not words.hides(reason.column, code)]
    n_hidden = len(reason.codes) - len(named)
    listed = {0: "", 1: "one listed value"}.get(n_hidden, f"one of {n_hidden:,} listed values")
    return f"{reason.opening} {' or '.join(filter(None, [in_words(named), listed]))}"


def _steps(flow: Flow, words: Words) -> list[tuple[str, int]]:
    left_out = [(f"Left out: {_reason(reason, words)}", count) for reason, count in flow.steps.items()]
    return [("Read from the file", len(flow.rows)), *left_out, ("Analysed", int(flow.rows.sum()))]


def _flow_table(prepared: Prepared, flows: Flows, words: Words) -> Table:
    """Analyses and samples share a panel where their counts are the same."""
    panels: dict[tuple[str, tuple[tuple[str, int], ...]], list[str]] = {}
    for (analysis, sample), flow in flows.items():
        steps = tuple(_steps(flow, words))
        if prepared.study.design.person:
            steps += (("Persons that those rows come from", n_persons(prepared, flow.rows)),)
        panels.setdefault((sample, steps), []).append(analysis)
    alike: dict[tuple[str, tuple[tuple[str, int], ...]], list[str]] = {}
    for (sample, steps), analyses in panels.items():
        alike.setdefault((", ".join(analyses) if sample else analyses[0], steps), []).append(sample)
    rows: list[Row | Panel] = []
    for (title, steps), samples in alike.items():
        rows += [Panel(f"{'; '.join(samples)} ({title})" if any(samples) else title), *steps]
    notes = ["A row is counted under the first reason that applies to it."]
    if prepared.study.waves:
        notes.append("Each row of the file is counted once for each wave.")
    if counts := prepared.study.design.counts:
        notes.append(f"Each row stands for as many persons as its {counts} says.")
    columns = [Column("Step"), Column("Rows", kind="count")]
    return Table(
        "sample-flow", "Rows read, left out and analysed", columns, rows, notes, detail=len(rows) > _LONGEST_FLOW
    )
