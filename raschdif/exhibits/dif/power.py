"""The table of a power calculation."""

from collections.abc import Mapping

import dif
from raschdif.document import Column, Marked, Section, Table
from raschdif.exhibits.kit.notes import for_table, gathered
from raschdif.exhibits.kit.registry import register_tables
from raschdif.exhibits.kit.wording import Labels, about, coefficient_label, decimal, in_words, level, named


def power_section(results: Mapping[str, dif.Power], *, labels: Labels = None) -> Section:
    """The sample size that each named calculation calls for. `labels` gives names to show for columns."""
    method = (
        "The sample size needed to detect the DIF was found from the noncentral chi-square distribution of the "
        "likelihood-ratio test, and checked by simulation."
    )
    fields = ("persons", "target", "alpha", "effects", "table")
    return Section(
        "Power",
        [_table(result, name, labels) for name, result in results.items()],
        notes=gathered(((name, "", result.notes) for name, result in results.items()), labels),
        methods=[method],
        key="Power",
        results={name: {field: getattr(result, field) for field in fields} for name, result in results.items()},
    )


def _table(result: dif.Power, name: str, labels: Labels) -> Table:
    columns = [Column("Persons", kind="count"), Column("Large-sample power"), Column("Power", spanner="Simulated")]
    columns += [
        Column("SE", kind="se", spanner="Simulated"),
        Column("Surveys fitted", kind="count", spanner="Simulated"),
    ]
    rows = [
        [Marked(persons, "†" if persons == result.persons else ""), *values]
        for persons, *values in result.table[["approximate", "power", "se", "replications"]].itertuples()
    ]
    effects = in_words(
        f"{coefficient_label(str(name), labels)} = {decimal(value)}" for name, value in result.effects.items()
    )
    notes = [
        f"† The size for {result.target:.0%} power in a likelihood-ratio test at the {level(result.alpha)} level.",
        f"The true {'effects, which are tested together, are' if len(result.effects) > 1 else 'effect is'} {effects}.",
        *for_table(result.notes, labels),
    ]
    return Table(named("power", name), about("Power to detect the DIF", name), columns, rows, notes)


@register_tables
def _of_power(result: dif.Power, *, labels: Labels = None) -> list[Table]:
    return [_table(result, "", labels)]
