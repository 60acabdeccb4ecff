"""What the columns of a table of item parameters hold. A column of numbers is either understood or refused."""

import re
from collections import Counter
from dataclasses import dataclass

import numpy as np
import pandas as pd

from rasch import limits
from rasch.common.arrays import Floats
from rasch.common.bounds import require_within
from rasch.common.errors import DataError, listing
from rasch.common.spelling import folded, level_name, number, tidy

_HEADINGS = {
    "name": "itemid|itemname|itemcode|id|name|variable|items?|itemno|itemnumber|no|rownames?|x|unnamed|column",
    "a": "a|slopes?|discrimination|discrim|dscrmn|alpha",
    "b": "b|cb|thresholds?|difficulty|dffclt|diff|extrmt|beta|step|location",
    "d": "d|intercept",
    "c": "c|g|guess|guessing|gussng|pseudoguessing|lowerasymptote",
    "u": "u|upperasymptote",
    "ak": "ak",
    "answers": "ncats?|categories|ncategories|numberofcategories",
    "model": "model|irtmodel|itemtype",
}
"""By what they hold: the usual words, and those of PROMIS, mirt, ltm and Stata. Earlier names of items come first."""
_STANDARD_ERROR = re.compile(r"se|(se|stderr|standarderror)[a-dg]|[a-dg](se|stderr)|stderr|standarderror")
_BLANKS = {"", "na", "n/a", "nan", "-", "--", "–", "—", "."}


@dataclass(frozen=True, eq=False)
class ParameterSheet:
    table: pd.DataFrame
    """Indexed by the items' names."""
    headings: dict[str, dict[int | None, str]]
    """By what they hold, and then by the number in the heading, if there is one."""
    unread: list[str]

    @classmethod
    def of(cls, parameters: pd.DataFrame) -> "ParameterSheet":
        if not isinstance(parameters, pd.DataFrame):
            raise DataError(f"The parameters must be a DataFrame with a row for each item, not {parameters!r:.60}.")
        table = parameters.rename(columns=str).dropna(how="all")
        require_within(len(table), limits.MAX_ITEMS, "items", "Split the bank.")
        if table.empty or not table.columns.is_unique:
            raise DataError("The parameters need a row for each item, and a heading of its own for each column.")
        table = _by_item(table)
        headings: dict[str, dict[int | None, str]] = {}
        unread = []
        for heading in table.columns:
            role, position = _meaning(heading)
            if role in ("", "name"):
                _require_harmless(heading, table[heading])
                unread.append(heading)
            elif (other := headings.setdefault(role, {}).setdefault(position, heading)) != heading:
                raise DataError(f"The columns {other!r} and {heading!r} would hold the same parameter. Keep one.")
        return cls(table, headings, unread)

    @property
    def items(self) -> list[str]:
        return list(self.table.index)

    def column(self, role: str, position: int | None = None) -> Floats:
        """By item, with NaN for a blank."""
        if (heading := self.headings.get(role, {}).get(position)) is None:
            return np.full(len(self.table), np.nan)
        values = [np.nan if _is_blank(cell) else _number(cell) for cell in self.table[heading]]
        if None in values:
            at = values.index(None)
            raise DataError(
                f"Column {heading!r} must hold numbers, but has {self.table[heading].iloc[at]!r} for "
                f"{self.items[at]!r}. Write one plain number in each cell, with a decimal point."
            )
        return np.array(values)

    def steps(self, role: str) -> Floats:
        """(item, step). A column without a number is the first step, as in a table with some binary items."""
        n_steps = max(position or 1 for position in self.headings[role])
        require_within(n_steps + 1, limits.MAX_CATEGORIES, "answers to an item", "Check the headings.")
        steps = np.column_stack([self.column(role, position) for position in range(1, n_steps + 1)])
        only = self.column(role)
        if (~np.isnan(only) & ~np.isnan(steps).all(axis=1)).any():
            raise DataError(
                f"Column {self.headings[role][None]!r} stands beside numbered thresholds. If it is their mean, delete "
                "it. If they are measured from it, put the whole thresholds in their place."
            )
        steps[:, 0] = np.fmax(steps[:, 0], only)
        return steps

    def words(self, role: str) -> list[str]:
        """By item, in small letters and digits alone."""
        heading = self.headings.get(role, {}).get(None)
        cells = self.table[heading] if heading else [""] * len(self.table)
        return ["" if _is_blank(cell) else plain(cell) for cell in cells]


def plain(text: object) -> str:
    return re.sub(r"[\W_]", "", folded(text).replace("α", "a").replace("β", "b"))


def may_name_items(heading: str) -> bool:
    return _meaning(heading)[0] == "name"


def _name_column(table: pd.DataFrame) -> str | None:
    """The column that names the items: one of text before one of numbers, and failing both the first if it is text."""
    words = _HEADINGS["name"].split("|")
    ranks = {
        heading: (bool(_numbers_in(table[heading])), rank)
        for heading in table.columns
        for rank, word in enumerate(words)
        if re.fullmatch(rf"({word})\d*", plain(heading) or "unnamed")
    }
    first = table.columns[0]
    if not _meaning(first)[0] and not _numbers_in(table[first]):
        ranks[first] = False, len(words)
    return min(ranks, key=ranks.__getitem__, default=None)


def _by_item(table: pd.DataFrame) -> pd.DataFrame:
    if pd.api.types.is_numeric_dtype(table.index):
        if (heading := _name_column(table)) is None:
            raise DataError("The parameters do not name their items. Put the names in a column 'item', or the index.")
        table = table.set_index(heading)
    if any(map(_is_blank, table.index)):
        raise DataError("A row of the parameters names no item. Name it, or delete the row.")
    names = [tidy(level_name(name)) for name in table.index]
    counts = Counter(map(str.casefold, names))
    if repeated := dict.fromkeys(repr(name) for name in names if counts[name.casefold()] > 1):
        raise DataError(f"The parameters have several rows for {listing(repeated)}. Keep one for each item.")
    return table.set_axis(names)


def _meaning(heading: str) -> tuple[str, int | None]:
    """A heading such as "Slope (a)" or "Threshold 1 (b1)" says one thing twice."""
    parts = [plain(part) for part in re.split(r"[()]", heading) if plain(part)] or ["unnamed"]
    meanings = set()
    for part in parts:
        word = re.sub(r"parameters?|par$", "", part.rstrip("0123456789"))
        role = next((role for role, words in _HEADINGS.items() if re.fullmatch(words, word)), "")
        digits = re.search(r"\d+$", part)
        position = int(digits[0]) if digits else None
        meanings.add((role, position) if position is None or role in ("name", "a", "b", "d", "ak") else ("", None))
    return meanings.pop() if len(meanings) == 1 else ("", None)


def _require_harmless(heading: str, cells: pd.Series) -> None:
    """Text, standard errors and the rows' numbers do not bear on a score. Other numbers might."""
    if "revers" in plain(heading):
        raise DataError(
            f"Column {heading!r} seems to mark reversed items. Delete it, and name in `reverse` those whose answers "
            "your data have not yet turned round."
        )
    numbers = [value for value in _numbers_in(cells) if value % 1 or not may_name_items(heading)]
    if numbers and not _STANDARD_ERROR.fullmatch(re.sub(r"\d", "", plain(heading))):
        raise DataError(
            f"It is not clear what the numbers in column {heading!r} are. If they are parameters, head the slopes 'a', "
            "the thresholds 'b1', 'b2' and so on, and the guessing 'c'. If not, delete the column."
        )


def _numbers_in(cells: pd.Series) -> list[float]:
    return [value for cell in cells if (value := _number(str(cell).replace(",", "."))) is not None]


def _is_blank(cell: object) -> bool:
    return bool(pd.isna([cell]).all()) or tidy(str(cell)).casefold() in _BLANKS


def _number(cell: object) -> float | None:
    """A comma may be a decimal mark, and no parameter runs into thousands."""
    return None if "," in str(cell) else number(tidy(str(cell)), ".")
