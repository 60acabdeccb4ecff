"""Whether groups differ more on one scale than on another."""

import pandas as pd

import dif
from rasch.common.errors import counted
from rasch.common.significance import holm
from raschdif.document import Column, Finding, Row, Section, Table
from raschdif.exhibits.kit.cells import beside, in_panels
from raschdif.exhibits.kit.notes import for_table
from raschdif.exhibits.kit.references import HOLM, cite
from raschdif.exhibits.kit.registry import register_tables
from raschdif.exhibits.kit.wording import Labels, P, coefficient_label, decimal, level, named
from raschdif.exhibits.questionnaire.correlations import TOGETHER

_LEVEL = 0.05
_MOST_MAIN_ROWS = 45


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
        findings=[Finding(TOGETHER, "gaps", _in_words(differences, by), table.name)],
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
    return Table(named("gap-differences", by), title, columns, body, notes, detail=len(body) > _MOST_MAIN_ROWS)


def _in_words(differences: pd.DataFrame, by: str) -> str:
    tested = differences.dropna(subset="p_holm").reset_index()
    if tested.empty:
        return f"By {by}, that is undecided: the answers do not determine the gaps."
    clear = tested[tested["p_holm"] <= _LEVEL]
    if clear.empty:
        return f"By {by}, no gap differs significantly from one scale to another, at the {level(_LEVEL)} level."
    most = clear.to_dict("records")[int(clear["p_value"].argmin())]
    higher, lower = (most["first"], most["second"])[:: 1 if most["estimate"] > 0 else -1]
    return (
        f"By {by}, they differ significantly in {len(clear):,} of {counted(len(tested), 'comparison')}. Most clearly, "
        f"“{most['gap']}” is {decimal(abs(most['estimate']))} SD higher on “{higher}” than on “{lower}”."
    )


@register_tables
def _of_comparison(result: dif.GapComparison, *, labels: Labels = None) -> list[Table]:
    return [_table(result, "", labels)]
