"""What the user asked for, bound to the columns of the data."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

from linreg.choices import Missing
from linreg.data.kinds import PerRow
from linreg.data.matrices import Matrices
from linreg.data.table import Table
from linreg.errors import FormulaError, warn
from linreg.formula.parser import parse
from linreg.formula.terms import Formula, join, term_code
from linreg.formula.tokens import QUOTED
from linreg.options import choice
from linreg.variables.recipe import Recipe, bind


@dataclass(frozen=True)
class Plan:
    """Everything that decides the rows and columns of a model, except the data."""

    formula: Formula
    recipes: tuple[Recipe, ...]  # in the order of ``formula.variables``
    weights: PerRow | None = None
    subset: PerRow | None = None
    missing: Missing = "drop"
    matrices: Matrices | None = None  # for the array interface, where no column is a factor

    @property
    def columns(self) -> list[str]:
        """The columns of the data that it reads."""
        named = [given for given in (self.weights, self.subset) if isinstance(given, str)]
        return list(
            dict.fromkeys([*(c for recipe in self.recipes for c in recipe.columns), *named])
        )

    @property
    def scope(self) -> dict[str, Any]:
        """What it captured from the caller."""
        return {name: value for recipe in self.recipes for name, value in recipe.scope.items()}

    def wanted(self) -> list[str | None]:
        """What each variable has to evaluate to."""
        formula = self.formula
        wanted: list[str | None] = ["the response"] * len(formula.responses)
        wanted += ["an offset"] * len(formula.offsets)
        if self.matrices:
            return wanted + ["a column of X"] * len(formula.terms)
        return wanted + [
            "labels" if v.is_absorbed else None for v in formula.variables[len(wanted) :]
        ]

    def under(self, formula: Formula) -> "Plan":
        """The same plan for a formula that has some of this one's variables."""
        recipes = dict(zip(self.formula.variables, self.recipes))
        kept = tuple(recipes[variable] for variable in formula.variables)
        return replace(self, formula=formula, recipes=kept)


def make_plan(
    text: str,
    table: Table,
    visible: Mapping[str, Any],
    weights: PerRow | None = None,
    subset: PerRow | None = None,
    missing: Missing = "drop",
) -> Plan:
    """Parse ``text`` and bind its names. Of ``table`` only the header is needed."""
    choice("missing", missing, Missing)
    # Within a subset, the column that defines it is constant.
    columns = [n for n in table.data_names if not (isinstance(subset, str) and n == subset)]
    try:
        formula = parse(text, columns)
        recipes = tuple(bind(variable, table, visible) for variable in formula.variables)
        for variable in join(*formula.absent):
            bind(variable, table, visible)
    except FormulaError as error:
        if isinstance(text, str) and (name := _unquoted_name(text, table)):
            raise FormulaError(
                f"{error}\nWrite the column {name!r} in backticks: `{name}`."
            ) from None
        raise
    _check_terms(formula)
    if (
        (name := _unquoted_name(text, table))
        and set(name) & set("+-*/:^")
        and f"`{name}`" not in text
    ):
        warn(f"{name} was read as an operation, but it is also a column. For that write `{name}`.")
    return Plan(formula, recipes, weights, subset, missing)


def _unquoted_name(text: str, table: Table) -> str | None:
    """The longest name that needs backticks and stands in the text without any quotes."""
    found = [
        name
        for name in table.names
        if not name.isidentifier()
        and not re.fullmatch(r"[^\W\d][\w.]*|\W*|[01]|\s.*|.*\s", name)
        and name in text
        and re.search(rf"(?<![\w.]){re.escape(name)}(?![\w.])", re.sub(QUOTED, " ", text))
    ]
    return max(found, key=len, default=None)


def _check_terms(formula: Formula) -> None:
    for term in formula.absent:
        warn(
            f"'- {term_code(term)}' removes a term that is not in the model, so it does nothing. "
            "For a difference write I(a - b)."
        )
    for variable in formula.variables:
        if variable.label.startswith("Unnamed: ") and variable.label not in formula.text:
            warn(
                f"'.' includes the column {variable.label!r}, which had no header and is often a "
                "saved row number. Read the file with index_col=0, or drop the column."
            )
