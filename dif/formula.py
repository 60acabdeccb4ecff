"""Formulas such as `(cons + lib) * college`. They hold column names and operators, and nothing is ever evaluated."""

import re
from collections.abc import Iterable, Iterator
from functools import lru_cache
from typing import NamedTuple

from rasch.common.bounds import require_within
from rasch.common.errors import DataError, suggestion

MAX_TERMS = 500
_OPERATORS = "+-*:()"
_WORD = re.compile(r"[^-+*:()\[]*")
_LEVEL = re.compile(r"\s*\[(.*?)\](?=\s*(?:[-+*:)]|$))")
_BOUNDARY = re.compile(r"\s*(?:[-+*:)\[]|$)")
_SYNTAX = "A formula holds only column names and + - * : ( ), with no outcome. For a power or a ratio, make a column."


class Factor(NamedTuple):
    """A column, or with a level, that level's 0/1 indicator."""

    column: str
    level: str | None = None

    def __str__(self) -> str:
        return self.column if self.level is None else f"{self.column}[{self.level}]"


Term = tuple[Factor, ...]


def term_name(term: Term) -> str:
    return ":".join(map(str, term))


def parse(formula: str, columns: Iterable[str]) -> tuple[Term, ...]:
    """The formula's terms: main effects first, then interactions of two, and so on."""
    return _parse(require_text(formula), tuple(name for name in columns if isinstance(name, str) and name))


def require_text(formula: object) -> str:
    if not isinstance(formula, str):
        raise DataError(f'A formula is text, such as "ideology * college", not {formula!r}.')
    return formula


@lru_cache(maxsize=64)
def _parse(formula: str, columns: tuple[str, ...]) -> tuple[Term, ...]:
    require_within(formula.count("("), 100, "opening parentheses in a formula", "Simplify it.")
    tokens = list(_tokens(formula, columns))
    if not tokens:
        return ()
    parser = _Parser(formula, tokens)
    terms = parser.sum()
    if tokens:
        raise parser.fault("has a closing parenthesis too many" if tokens[0] == ")" else "lacks an operator")
    return tuple(sorted((term for term in terms if term), key=len))


def _tokens(formula: str, columns: tuple[str, ...]) -> Iterator[str | Term]:
    """Operators and one-factor terms. The longest column name that fits wins, so names may hold any character."""
    text = formula.strip().removeprefix("~")
    present = sorted((name for name in columns if name in formula), key=len, reverse=True)
    while text := text.lstrip():
        name = next((name for name in present if text.startswith(name) and _BOUNDARY.match(text, len(name))), None)
        if name is not None:
            text = text[len(name) :]
        elif text[0] in _OPERATORS:
            yield text[0]
            text = text[1:]
            continue
        elif text[0] == "`" and "`" in text[1:]:
            name, text = text[1:].split("`", 1)
        else:
            word = _WORD.findall(text)[0]
            name, text = word.strip(), text[len(word) :]
            if text.startswith("("):
                raise DataError(
                    f"The formula {formula!r} calls {name}(...), but a formula holds only column names and "
                    "+ - * : ( ). Make a column with those values, or declare a category with `categorical`."
                )
            if name in ("0", "1"):  # the items' easiness is the intercept, so R's marks for it change nothing
                yield ()
                continue
        if name not in columns:
            remedy = _SYNTAX if re.search(r"[~^|/,]|^\d+$", name) else suggestion(name, columns)
            raise DataError(f"The formula {formula!r} names {name or text!r}, which is not a column. {remedy}")
        level = _LEVEL.match(text)
        yield (Factor(name, level[1].strip() if level else None),)
        text = text[level.end() :] if level else text


class _Parser:
    """Recursive descent: `:` binds tighter than `*`, and `*` tighter than `+` and `-`."""

    def __init__(self, formula: str, tokens: list[str | Term]) -> None:
        self.formula, self.tokens = formula, tokens

    def sum(self) -> list[Term]:
        terms = [] if self.tokens[:1] == ["-"] else self.product()
        while operator := self.take("+", "-"):
            other = self.product()
            removed = {frozenset(term) for term in other}
            terms = _distinct(terms + other) if operator == "+" else [t for t in terms if frozenset(t) not in removed]
        return terms

    def product(self) -> list[Term]:
        terms = self.interaction()
        while self.take("*"):
            other = self.interaction()
            terms = _distinct(terms + other + _crossed(terms, other))
        return terms

    def interaction(self) -> list[Term]:
        terms = self.operand()
        while self.take(":"):
            terms = _crossed(terms, self.operand())
        return terms

    def operand(self) -> list[Term]:
        if self.take("("):
            terms = self.sum()
            if not self.take(")"):
                raise self.fault("lacks a closing parenthesis")
            return terms
        token = self.tokens.pop(0) if self.tokens else "its end"
        if isinstance(token, str):
            raise self.fault(f"needs a column name before {token}")
        return [token]

    def take(self, *operators: str) -> str:
        return str(self.tokens.pop(0)) if self.tokens and self.tokens[0] in operators else ""

    def fault(self, what: str) -> DataError:
        return DataError(f"The formula {self.formula!r} {what}.")


def _crossed(left: list[Term], right: list[Term]) -> list[Term]:
    if left == right and list(map(len, left)) == [1]:  # a square in Stata, and in R silently the column itself
        raise DataError(f"A formula crosses {str(left[0][0])!r} with itself. For its square, make a column.")
    return _distinct([tuple(dict.fromkeys(one + other)) for one in left for other in right])


def _distinct(terms: list[Term]) -> list[Term]:
    first: dict[frozenset[Factor], Term] = {}
    for term in terms:
        first.setdefault(frozenset(term), term)
    require_within(len(first), MAX_TERMS, "terms in a formula", "Use fewer interactions.")
    return list(first.values())


def write(terms: Iterable[Term], columns: Iterable[str]) -> str:
    """A formula with these terms. Names are quoted only where they would otherwise be read as something else."""
    distinct = _distinct(list(terms))
    plain = " + ".join(map(term_name, distinct))
    if set(parse(plain, columns)) == set(distinct):
        return plain
    return " + ".join(":".join(str(Factor(f"`{name}`", level)) for name, level in term) for term in distinct)
