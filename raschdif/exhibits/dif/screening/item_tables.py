"""The items' tests, sizes and effects, and the classical statistics beside them."""

import math
from collections.abc import Mapping
from typing import Any

import pandas as pd

from raschdif.document import Cell, Column, Panel, Row, Table, Text, italic, sup
from raschdif.exhibits.dif.screening.shown import ANCHOR_RULES, AT_MOST, ShownScreen, flag_note, size_note
from raschdif.exhibits.kit.cells import INTERVAL, RAO_SCOTT, SE, Footnotes, beside, chi_square_cells, chi_square_columns
from raschdif.exhibits.kit.notes import for_table, reworded
from raschdif.exhibits.kit.wording import CHI_SQUARE, P

MOST_EFFECTS = 600
"""Past this many rows, a table has only the effects that matter, or the largest of them. The results keep them all."""
_MOST_ITEMS_IN_TEXT = 40
_LARGEST = (
    "DIF is easiness in logits: a higher answer at the same trait. The largest is the largest between any two groups "
    "that chance does not explain, or failing that the surest."
)
_MANTEL = "Mantel–Haenszel"


def item_tables(shown: ShownScreen) -> list[Table]:
    screen = shown.screen
    tables = [_items(shown), _tests(shown), _classical(shown)]
    if shown.many_groups:
        tables.append(_effects(shown, screen.effects, "screen-effects", "DIF in each group"))
    if len(screen.steps):
        tables.append(_effects(shown, screen.steps, "screen-steps", "DIF in each step"))
    return tables


def _yes(flag: object) -> str | None:
    return "yes" if flag else None


def _items(shown: ShownScreen) -> Table:
    """The items that matter come first."""
    screen, size = shown.screen, "Largest DIF" if shown.many_groups else "DIF"
    items, footnotes = screen.items, Footnotes()
    tilted = items["slopes_differ"].any()
    columns = {"size": Column("Size", spanner=size), "size_at_most": Column("At most", spanner=size)}
    if shown.many_groups:
        columns |= {"easier_for": Column("Easier for", spanner=size), "harder_for": Column("Than", spanner=size)}
        between_any = {"pair_estimate": "estimate", "pair_se": "se", "pair_score_gap": "score_gap"}
        between_any["slope_pair_dif"] = "slope_dif"
        items = items.drop(columns=list(between_any.values())).rename(columns=between_any)
    columns |= {"estimate": Column("Estimate", 2, spanner=size), "se": Column("SE", 2, "se", size)}
    if screen.model != "rasch":
        columns["score_gap"] = Column("Score gap", 2, spanner=size)
    if tilted:
        columns["slope_dif"] = Column("In slope", 2, spanner=size)
    columns |= {"p_holm": Column("Holm " + P, 3, "p"), "anchor": Column("Anchor")}

    rows: list[Row | Panel] = []
    for title, part in (("DIF matters", items[items["matters"]]), ("Other items", items[~items["matters"]])):
        if screen.matters and len(part):
            rows.append(Panel(title))
        for item, row in part.to_dict("index").items():
            known = not math.isnan(row["estimate"])
            cells = row | {
                "size": row["size"] or None,
                **{side: shown.group(row[side]) if known else None for side in ("easier_for", "harder_for")},
                "estimate": row["estimate"] if known else footnotes.on(math.nan, reworded(row["note"], None)),
                "slope_dif": row["slope_dif"] if row["slopes_differ"] else None,
                "anchor": _yes(row["anchor"]),
            }
            cells |= {name: beside(row["estimate"], row[name]) for name in ("se", "score_gap", "p_holm")}
            rows.append([shown.item(item), *(cells[name] for name in columns)])
    on_effects = " ".join([_LARGEST, *shown.family.notes()]) if shown.many_groups else shown.effect_note()
    notes = [flag_note(shown.screen), on_effects, size_note(shown.screen), AT_MOST]
    if tilted:
        notes.append("Where the item's slope differs too, in logits per standard deviation, the size counts both.")
    notes += [*for_table(screen.notes, shown.labels), *footnotes.notes]
    detail = not screen.matters or len(items) > _MOST_ITEMS_IN_TEXT
    return Table(
        shown.name("screen"), shown.title("DIF"), [Column("Item"), *columns.values()], rows, notes, detail=detail
    )


def _tests(shown: ShownScreen) -> Table:
    screen, footnotes, rows = shown.screen, Footnotes(), list[Row]()
    conditional = screen.slopes == "equal"
    for item, row in screen.items.to_dict("index").items():
        note = reworded(row["note"], None) if math.isnan(row["p_value"]) else ""
        cells = chi_square_cells(row["statistic"], row["df"], row["easiness_p_value"], note, footnotes)
        if not conditional:
            cells += chi_square_cells(row["slope_statistic"], row["slope_df"], row["slope_p_value"], "", footnotes)
        holm = None if math.isnan(row["p_holm"]) else row["p_holm"]
        rows.append([shown.item(item), *([] if conditional else [row["slope"]]), *cells, holm])
    notes = [
        flag_note(shown.screen),
        f"Anchors were chosen {ANCHOR_RULES[screen.method]}, and each item is tested against the anchors other than "
        "itself.",
    ]
    if conditional:
        columns = chi_square_columns("Likelihood ratio")
    else:
        columns = [Column("Slope", 2), *chi_square_columns("DIF in easiness"), *chi_square_columns("DIF in slope")]
        notes.append("A slope is in logits per standard deviation. Holm's correction covers both Wald tests.")
    if screen.weighted:
        notes.append(RAO_SCOTT)
    columns = [Column("Item"), *columns, Column("Holm " + P, 3, "p")]
    title = shown.title("Tests of DIF")
    return Table(shown.name("screen-tests"), title, columns, rows, [*notes, *footnotes.notes], detail=True)


def _classical(shown: ShownScreen) -> Table:
    """Under a sampling design the Mantel-Haenszel test and classes are withheld."""
    screen = shown.screen
    columns = {"mh_odds_ratio": Column("Odds ratio", 2, spanner=_MANTEL), "mh_delta": Column("Δ", 2, spanner=_MANTEL)}
    if not screen.weighted:
        columns["mh_statistic"] = Column(CHI_SQUARE, 2, spanner=_MANTEL)
        columns["mh_p_value"] = Column(P, 3, "p", _MANTEL)
        columns["ets_class"] = Column("ETS", spanner=_MANTEL)
    for kind, spanner in (("uniform", "Uniform"), ("nonuniform", "Non-uniform")):
        columns[f"{kind}_statistic"] = Column(CHI_SQUARE, 2, spanner=spanner)
        columns[f"{kind}_p_value"] = Column(P, 3, "p", spanner)
    r_squared = italic("R") + sup("2")
    columns["delta_r2"] = Column("Δ" + r_squared)
    rows = [[shown.item(item), *values] for item, *values in screen.items[list(columns)].itertuples()]
    score = "total score" if screen.matching == "total" else "score on the anchors and the item"
    assumed = "the items' slopes to be equal" + (", and nobody to guess" if screen.guessing else "")
    assumed += ", and hold no covariate fixed" if screen.given else ""
    notes: list[Text] = [
        flag_note(shown.screen),
        "The " + P + f"-values here are unadjusted, and flag nothing. These methods take {assumed}.",
        f"Persons are matched on their {score}. The odds ratio is that of “{shown.reference}” over "
        f"{shown.focal('the group that differs most from it')}, and Δ is −2.35 times its logarithm.",
        "The uniform and non-uniform tests are from logistic regression over all the groups, and Δ"
        + (r_squared + " is what their terms add to Nagelkerke's " + r_squared + "."),
    ]
    ets = "The ETS classes run from A to C, and for ordinal items from AA to CC, by Mantel–Haenszel's own rules."
    notes.append(RAO_SCOTT if screen.weighted else ets)
    title = shown.title("Mantel–Haenszel and logistic-regression statistics")
    return Table(shown.name("screen-classical"), title, [Column("Item"), *columns.values()], rows, notes, detail=True)


def _step(row: Mapping[Any, Any]) -> str:
    return f", codes {row['lower_code']} to {row['upper_code']}" if "lower_code" in row else ""


def _effects(shown: ShownScreen, effects: pd.DataFrame, stem: str, title: str) -> Table:
    """A panel for each group that is compared with the reference."""
    sized, n_effects = "size" in effects, len(effects)
    notes = [flag_note(shown.screen), "An item has one test for all its rows. The intervals are unadjusted."]
    notes.append(shown.effect_note(of_steps=not sized))
    if n_effects > MOST_EFFECTS:
        effects = effects[effects["matters"] if sized else effects["item"].isin(shown.screen.matters)]
        effects = effects.loc[effects["estimate"].abs().nlargest(MOST_EFFECTS).index.sort_values()]
        notes.append(f"Of {n_effects:,} effects, these are the {len(effects):,} largest of those that matter.")
    rows: list[Row | Panel] = []
    for group in shown.screen.groups.index.intersection(pd.Index(effects["group"].unique()), sort=False):
        rows.append(Panel(shown.group(group)))
        for row in effects[effects["group"] == group].to_dict("records"):
            cells: list[Cell] = [beside(row["estimate"], row[column]) for column in ("se", "lower", "upper")]
            if sized:
                cells += [row["size"] or None, _yes(row["matters"])]
            rows.append([shown.item(row["item"], _step(row)), row["estimate"], *cells])
    columns = [Column("Item"), Column("DIF"), SE, *INTERVAL]
    if sized:
        columns += [Column("Size"), Column("Matters")]
        notes.append(size_note(shown.screen))
    return Table(shown.name(stem), shown.title(title), columns, rows, notes, detail=True)
