"""What a test developer needs to see of multiple-choice items: their keys, their options, and who is drawn to them."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

import rasch
from rasch.common.arrays import Flags
from rasch.common.choices import KEY, MISSING, OMITTED, WRONG
from rasch.common.errors import counted
from rasch.distractors import NOTABLE
from raschdif import privacy
from raschdif.document import Cell, Column, Evidence, Figure, Finding, Panel, Row, Section, Table, Text
from raschdif.exhibits.kit.cells import DESIGN_BASED
from raschdif.exhibits.kit.notes import gathered
from raschdif.exhibits.kit.registry import register_figures, register_tables
from raschdif.exhibits.kit.wording import Labels, N, P, about, in_words, label, level_label, named
from raschdif.exhibits.rasch.option_plots import option_curves

_TITLE = "Keys and options"
_KINDS = {KEY: " (key)", WRONG: "", OMITTED: " (no answer, wrong)", MISSING: " (no answer, not scored)"}
_MOST_NAMED = 4
_SHARE, _CORRELATION = Column("Share", 1, "percent"), Column("Correlation", 2)
_WITH_REST = "Correlations are of choosing the option with the score on the rest of the test."


def options_section(
    results: Mapping[str, rasch.OptionAnalysis | Sequence[rasch.OptionAnalysis]],
    *,
    set_aside: Mapping[str, Mapping[str, str]] | None = None,
    labels: Labels = None,
) -> Section:
    """The keys, options and curves of each named test, from one result or from one for each grouping.

    For each test, `set_aside` names the items that other sections leave out for their keys, with the options that would
    fit. `labels` maps columns to the names to show.
    """
    listed = {name: [given] if isinstance(given, rasch.OptionAnalysis) else given for name, given in results.items()}
    tests = [_ShownTest(name, analyses, (set_aside or {}).get(name, {}), labels) for name, analyses in listed.items()]
    return Section(
        _TITLE,
        [table for test in tests for table in test.tables()],
        [figure for test in tests for figure in test.figures()],
        gathered(((test.name, "", test.result.notes) for test in tests), labels),
        list(_methods(tests)),
        {test.name: test.results() for test in tests},
        [finding for test in tests for finding in test.findings()],
        key=_TITLE,
    )


def _methods(tests: Sequence["_ShownTest"]) -> Iterator[Text]:
    yield (
        "Multiple-choice options were judged by the rest of the test: each person's mean score on the other items, "
        "allowing for their easiness. A key was doubted if another option's correlation with the rest passed its own "
        "by significantly more than .05 (one-sided, at the .005 level)."
    )
    if set_aside := in_words(label(item, test.labels) for test in tests for item in test.set_aside):
        yield f"The other analyses leave out the items whose keys were doubted: {set_aside}."
    if any(test.differences for test in tests):
        yield (
            "Differences between groups in an option's share were adjusted for the rest of the test by a regression "
            "that allows for its measurement error."
        )


@dataclass(frozen=True, eq=False)
class _ShownTest:
    """One test's results, without any number that is about too few persons."""

    name: str
    analyses: Sequence[rasch.OptionAnalysis]
    set_aside: Mapping[str, str]
    labels: Labels

    @cached_property
    def result(self) -> rasch.OptionAnalysis:
        return max(self.analyses, key=lambda analysis: analysis.n_persons)

    @cached_property
    def table(self) -> pd.DataFrame:
        """An option's correlation and curve tell how its choosers scored, and those of an item's options add up."""
        table, items = self.result.table, self.result.items
        table = table.drop(items.index[privacy.is_small(items["n_persons"])], level="item")
        hidden = table["n_persons"].groupby("item").transform(_too_few).to_numpy(bool)
        return table.assign(correlation=table["correlation"].mask(hidden), hidden=hidden)

    @cached_property
    def items(self) -> pd.DataFrame:
        items, hidden = self.result.items, self.table[self.table["hidden"]]
        items = items[~privacy.is_small(items["n_persons"])]
        of_key = items.index.isin(hidden[hidden["kind"] == KEY].index.get_level_values("item"))
        of_rival = pd.MultiIndex.from_arrays([items.index, items["rival"]]).isin(hidden.index)
        return items.assign(
            correlation=items["correlation"].mask(of_key), rival_correlation=items["rival_correlation"].mask(of_rival)
        )

    @cached_property
    def curves(self) -> pd.DataFrame:
        curves = self.result.curves.join(self.table[["kind", "hidden"]], on=["item", "option"], how="inner")
        curves = curves[~curves["hidden"]].drop(columns="hidden")
        return curves[~curves.groupby(["item", "option"])["n_persons"].transform(_too_few).astype(bool)]

    @cached_property
    def differences(self) -> list[tuple[rasch.OptionAnalysis, pd.DataFrame]]:
        found = []
        for analysis in self.analyses:
            if (rows := analysis.differences) is not None and len(rows):
                rows = rows.join(self.table["hidden"], on=["item", "option"], how="inner")
                too_few = rows.pop("hidden") | privacy.is_small(rows[["n_persons", "n_reference"]].min(axis=1))
                found.append((analysis, rows[~too_few]))
        return found

    @cached_property
    def doubtful(self) -> dict[str, str]:
        """With the options that would fit."""
        return {item: self.items["rival"][item] for item in self.result.doubtful if item in self.items.index} | {
            **self.set_aside
        }

    @cached_property
    def rivalled(self) -> list[str]:
        """The other items in which a wrong option goes with the rest more than the key does, and can be shown."""
        key = self.result.items["correlation"][self.items.index].fillna(0)
        lead = (self.items["rival_correlation"] - key).sort_values(ascending=False)
        return [item for item in lead.index[lead > 0] if item not in self.doubtful]

    def results(self) -> dict[str, object]:
        results: dict[str, object] = {
            "items": self.items,
            "table": self.table.drop(columns="hidden"),
            "curves": self.curves,
        }
        differences = {" and ".join(analysis.by): rows for analysis, rows in self.differences}
        return results | {"doubtful": self.doubtful} | ({"differences": differences} if differences else {})

    def tables(self) -> Iterator[Table]:
        if (keys := self._keys_table()).body:
            yield keys
        yield from (self._differences_table(*pair) for pair in self.differences if pair[1]["flagged"].any())
        yield self._options_table()

    def figures(self) -> Iterator[Figure]:
        suspects, title = [*self.doubtful, *self.rivalled], about("Options of the items whose keys to check", self.name)
        yield from option_curves(self.curves, suspects, named("keys-to-check", self.name), title, self.labels)
        name, title = named("option-curves", self.name), about("Options along the rest of the test", self.name)
        for figure in option_curves(self.curves, list(self.items.index), name, title, self.labels):
            yield replace(figure, detail=True)

    def findings(self) -> Iterator[Finding]:
        keys, options = named("keys", self.name) if self._keys_table().body else "", named("options", self.name)

        def finding(text: str, table: str, *derived: float) -> Finding:
            return Finding(self.name, "keys", text, table, evidence=Evidence(derived=derived))

        if self.doubtful:
            fitting = in_words(
                f"{label(item, self.labels)} ({rival} would fit)" for item, rival in self.doubtful.items()
            )
            yield finding(
                f"The key looks wrong for {fitting}: persons who do well on the rest favour another option.", keys
            )
            advice = (
                "Check each doubtful key against the test. Correct it or, if it is right, list the item in as_coded."
            )
            yield Finding(self.name, "next", advice)
        if self.set_aside:
            yield finding(f"All other results leave out {self._some(list(self.set_aside))}.", keys, len(self.set_aside))
        if self.rivalled:
            text = f"In {self._some(self.rivalled)}, a wrong option goes with high scores more than the key does."
            yield finding(f"{text} The data do not show the key to be wrong, but check it.", keys, len(self.rivalled))
        if not self.doubtful and not self.rivalled:
            common = "common " * bool(self.table["hidden"].any())
            text = f"No {common}wrong option goes with high scores more than its key does."
            yield finding(text if self.result.items["correlation"].notna().any() else "It cannot be told.", options)
        if (most := (shares := self.items["no_answer"]).max()) > 0:
            text = f"Codes for no answer make up {shares.mean():.1%} of an item's entries on average, and at most"
            yield finding(f"{text} {most:.1%}, in {label(shares.idxmax(), self.labels)}.", options, shares.mean(), most)
        for analysis, rows in self.differences:
            by, flagged = self._by(analysis), list(rows["item"][rows["flagged"]].unique())
            if flagged:
                text = f"At the same trait, the groups by {by} choose differently in {self._some(flagged)}."
                yield finding(text, self._differences_name(analysis), len(flagged))
            elif rows["p_value"].notna().any():
                yield finding(f"No option was found to draw the groups by {by} differently.", "")

    def _some(self, items: Sequence[str]) -> str:
        return (
            in_words(label(item, self.labels) for item in items)
            if len(items) <= _MOST_NAMED
            else counted(len(items), "item")
        )

    def _by(self, analysis: rasch.OptionAnalysis) -> str:
        return in_words(label(column, self.labels) for column in analysis.by)

    def _differences_name(self, analysis: rasch.OptionAnalysis) -> str:
        return named(f"options by {' and '.join(analysis.by)}", self.name)

    def _notes(self) -> list[str]:
        hidden = (
            f"Nothing is said of how an option's choosers scored if they are {privacy.too_few()}, or if it could be "
            "worked out for so few."
        )
        return [_WITH_REST, hidden if self.table["hidden"].any() else "", DESIGN_BASED if self.result.weighted else ""]

    def _keys_table(self) -> Table:
        rows: list[Row] = []
        for item in (item for item in (*self.doubtful, *self.rivalled) if item in self.items.index):
            found = dict(self.items.loc[item])
            key = [found["key"], found["right"], _or_blank(found["correlation"])]
            rival = [found["rival"], found["rival_share"], _or_blank(found["rival_correlation"])]
            verdict = "Looks wrong" if item in self.doubtful else "Check"
            rows.append([label(item, self.labels), found["n_persons"], *key, *rival, verdict])
        columns = [Column("Item"), Column(N, kind="count")]
        for spanner in ("Key", "Its closest rival"):
            columns += [replace(column, spanner=spanner) for column in (Column("Option"), _SHARE, _CORRELATION)]
        title = about("Keys to check", self.name)
        return Table(named("keys", self.name), title, [*columns, Column("Verdict")], rows, self._notes())

    def _options_table(self) -> Table:
        ends = self.curves.groupby(["item", "option"])["share"].agg(["first", "last"])
        rows: list[Row | Panel] = []
        for item, options in self.table.join(ends).groupby("item", sort=False):
            n_persons, n_blank = (self.items[column][str(item)] for column in ("n_persons", "n_blank"))
            blank = f", and blank for {n_blank:,}" if n_blank else ""
            rows.append(Panel(f"{label(item, self.labels)}: {counted(n_persons, 'person')}{blank}"))
            for option, found in options.droplevel("item").iterrows():
                scores = map(_or_blank, found[["correlation", "first", "last"]])
                rows.append([f"{option}{_KINDS[found['kind']]}", found["n_persons"], found["share"], *scores])
        columns = [Column("Option"), Column(N, kind="count"), _SHARE, _CORRELATION]
        columns += [Column(end, 0, "percent", "Share among") for end in ("Low scorers", "High scorers")]
        notes = [
            "Shares are of the persons for whom the item is not blank. Low and high scorers are about a fifth each.",
            *self._notes(),
        ]
        if len(self.items) < len(self.result.items):
            notes.append(f"Items that {privacy.too_few()} were given are not shown.")
        return Table(named("options", self.name), about("Options", self.name), columns, rows, notes, detail=True)

    def _differences_table(self, analysis: rasch.OptionAnalysis, differences: pd.DataFrame) -> Table:
        def group(name: object) -> str:
            return level_label(analysis.by[0], str(name), self.labels) if len(analysis.by) == 1 else str(name)

        flagged = differences[differences["flagged"]].join(self.table["kind"], on=["item", "option"])
        rows: list[Row] = [
            [
                label(row["item"], self.labels),
                row["option"] + _KINDS[row["kind"]],
                group(row["group"]),
                row["difference"],
                row["se"],
                row["p_holm"],
            ]
            for _, row in flagged.iterrows()
        ]
        columns = [Column("Item"), Column("Option"), Column("Group"), Column("Difference"), Column("SE", kind="se")]
        note = (
            f"The share of the group that chose the option, less that of {group(analysis.reference)} at the same "
            f"trait. Only differences of {NOTABLE} or more are shown, if significant after Holm's correction."
        )
        title = about(f"Options that draw the groups differently, by {self._by(analysis)}", self.name)
        notes = [note, DESIGN_BASED if analysis.weighted else ""]
        return Table(self._differences_name(analysis), title, [*columns, Column(P, kind="p")], rows, notes)


def _too_few(persons: "pd.Series[int]") -> Flags:
    """Of parts whose total is known."""
    sizes, hidden = persons.to_numpy(), np.zeros(len(persons), dtype=bool)
    hidden[sizes > 0] = privacy.with_cover(privacy.is_small(sizes[sizes > 0]), sizes[sizes > 0])
    return hidden


def _or_blank(value: float) -> Cell:
    return None if pd.isna(value) else value


@register_tables
def _tables(result: rasch.OptionAnalysis, *, labels: Labels = None) -> list[Table]:
    return list(_ShownTest("", [result], {}, labels).tables())


@register_figures
def _figures(result: rasch.OptionAnalysis, *, labels: Labels = None) -> list[Figure]:
    return list(_ShownTest("", [result], {}, labels).figures())
