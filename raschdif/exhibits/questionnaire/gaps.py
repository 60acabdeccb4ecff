"""Whether groups differ more on one scale than on another."""

import pandas as pd

import dif
from rasch.common.errors import counted
from rasch.common.significance import holm
from raschdif.document import Column, Evidence, Finding, Row, Section, Table
from raschdif.exhibits.dif.screening.sentences import with_interval
from raschdif.exhibits.kit.cells import MOST_MAIN_ROWS, beside, in_panels
from raschdif.exhibits.kit.notes import for_table
from raschdif.exhibits.kit.references import HOLM, cite
from raschdif.exhibits.kit.registry import register_tables
from raschdif.exhibits.kit.wording import LEVEL, Labels, P, coefficient_label, level, named
from raschdif.exhibits.questionnaire.correlations import TOGETHER


def gaps_section(result: dif.GapComparison, by: str, *, labels: Labels = None) -> Section:
    """The differences between scales in their gaps by one grouping. `labels` gives names to show for columns."""
    table, differences = _table(result, by, labels), _corrected(result)
    errors = "the correlation of their sampling errors" + ", and for both linking errors" * ("se_fixed" in differences)
    methods = [
        f"Gaps by {by} were compared between scales, each in its own trait's standard deviations, allowing for "
        f"{errors}. The " + P + "-values were corrected by Holm's method" + cite(HOLM) + "."
    ]
    return Section(
        f"Gaps by {by} on different scales",
        [table],
        methods=methods,
        results={"gaps": result.gaps, "differences": differences},
        findings=[_finding(differences, by, table.name, labels)],
    )


def _corrected(result: dif.GapComparison) -> pd.DataFrame:
    return result.differences.assign(p_holm=holm(result.differences["p_value"].to_numpy()))


def _table(result: dif.GapComparison, by: str, labels: Labels) -> Table:
    gaps, rows = result.gaps["estimate"].to_dict(), dict[str, list[Row]]()
    for row in _corrected(result).reset_index().to_dict("records"):
        sides = [gaps[row["gap"], row[side]] for side in ("first", "second")]
        errors = [beside(row["estimate"], row[key]) for key in ("se", "lower", "upper", "p_value", "p_holm")]
        panel = rows.setdefault(coefficient_label(row["gap"], labels, owned=False), [])
        panel.append([f"{row['first']} and {row['second']}", *sides, row["estimate"], *errors])
    columns = [Column("Scales"), *(Column(side, 2, spanner="Gap on the") for side in ("First", "Second"))]
    columns += [Column("Difference", 2), Column("SE", 2, "se")]
    columns += [Column(end, 2, spanner="95% interval") for end in ("Lower", "Upper")]
    columns += [Column(P, kind="p"), Column("Holm " + P, kind="p")]
    notes = [
        "Each gap is in its own trait's standard deviations within groups, and its sign depends on which way that "
        "scale runs. The errors allow for the same persons having answered both scales.",
        "They include both linking errors." * ("se_fixed" in result.differences),
        *for_table(result.notes, labels),
    ]
    title, body = f"Differences between the scales in their gaps{f' by {by}' * bool(by)}", in_panels(rows)
    return Table(named("gap-differences", by), title, columns, body, notes, detail=len(body) > MOST_MAIN_ROWS)


def _finding(differences: pd.DataFrame, by: str, table: str, labels: Labels) -> Finding:
    tested = differences.dropna(subset="p_holm").reset_index()
    clear = tested[tested["p_holm"] <= LEVEL]
    text = f"no gap differs significantly from one scale to another, at the {level(LEVEL)} level."
    evidence = Evidence(derived=[LEVEL])
    if tested.empty:
        text = "that is undecided: the answers do not determine the gaps."
    elif len(clear):
        most = clear.to_dict("records")[int(clear["p_value"].argmin())]
        gap = coefficient_label(most["gap"], labels, owned=False)
        text = (
            f"they differ significantly in {len(clear):,} of {counted(len(tested), 'comparison')}. Most clearly, the "
            f"gap for “{gap}” on “{most['first']}”, less that on “{most['second']}”, is {with_interval(most)}."
        )
        row = f"{most['first']} and {most['second']}"
        evidence = Evidence([row], ["Difference", "95% interval"], gap, [len(clear), len(tested)])
    return Finding(TOGETHER, "gaps", f"By {by}, {text}", table, evidence=evidence)


@register_tables
def _of_comparison(result: dif.GapComparison, *, labels: Labels = None) -> list[Table]:
    return [_table(result, "", labels)]
