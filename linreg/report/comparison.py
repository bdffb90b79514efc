"""Several fits side by side."""

import math
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from linreg.arrays import Array
from linreg.errors import FormulaError, did_you_mean, listing
from linreg.inference.covariance import Estimates
from linreg.report.content import (
    BLANK,
    Cell,
    Content,
    Implied,
    Number,
    Section,
    fixed,
    number,
    resolved,
)

_FACTS = (
    *("Response", "Method", "n", "R²", "R² (uncentred)", "Within R²", "Pseudo R²", "Penalty"),
    *("Standard errors", "Absorbed"),
)
_STARS = ((0.001, "***"), (0.01, "**"), (0.05, "*"))


class ModelColumn(NamedTuple):
    """What the table needs of one result."""

    names: Sequence[str]
    terms: Mapping[str, Sequence[str]]  # the coefficients of each term
    values: Array
    estimates: Estimates | None
    facts: dict[str, Cell]


class Layout(NamedTuple):
    """The user's choices."""

    rename: Mapping[str, str]
    keep: Sequence[str] | None
    drop: Sequence[str]
    order: Sequence[str]
    show: str | None
    stars: bool
    digits: int
    alpha: float


def side_by_side(
    models: Sequence[ModelColumn], headers: Sequence[str], layout: Layout, caption: str, label: Any
) -> Content:
    """A row for each coefficient, with its uncertainty under it, then the facts of each fit."""
    columns = [dict(zip(model.names, _cells(model, layout))) for model in models]
    beneath = {
        "se": ["std err"],
        "t": ["t"],
        "ci": [f"{50 * layout.alpha:g}%", f"{100 - 50 * layout.alpha:g}%"],
        None: [],
    }[layout.show]
    titles = _titles(models, layout.rename)
    rows: list[list[Cell]] = []
    for name in _chosen(models, layout):
        labels = [titles[name], *(Implied(f"{titles[name]} ({what})") for what in beneath)]
        for line, text in enumerate(labels):
            cells = [(column.get(name, []) + [BLANK] * 3)[line] for column in columns]
            if not line or any(cell.bare for cell in cells):
                rows.append([text, *cells])
    rule = len(rows)
    for fact in _FACTS:
        values = [model.facts.get(fact, "") for model in models]
        if any(values) and not (fact == "Method" and set(values) == {"Least squares"}):
            rows.append([fact, *values])
    notes = {
        "se": ["Standard errors in parentheses."],
        "t": ["t statistics in parentheses."],
        "ci": [f"{100 - 100 * layout.alpha:g}% confidence intervals in brackets."],
        None: [],
    }[layout.show] * any(model.estimates is not None for model in models)
    if layout.stars:
        notes.append("Stars: " + ", ".join(f"{stars} p < {p}" for p, stars in _STARS[::-1]) + ".")
    return Content(caption, [], [Section(rows, ["", *headers], [rule] * bool(rule))], notes, label)


def _cells(model: ModelColumn, layout: Layout) -> list[list[Number]]:
    digits, estimates = layout.digits, model.estimates
    if estimates is None:
        return [[number(value, digits)] for value in model.values]
    cells = []
    parts = (
        estimates.value,
        estimates.se,
        estimates.t(),
        estimates.p(),
        *estimates.interval(layout.alpha),
    )
    for value, se, t, p, lower, upper in zip(*parts):
        places = resolved(value, se, digits) if layout.show == "ci" else digits
        stars = next((stars for limit, stars in _STARS if layout.stars and p < limit), "")
        beneath = {
            "se": [number(se, digits).dressed("(", ")")],
            "t": [fixed(t, 2).dressed("(", ")")],
            "ci": [
                number(lower, places).dressed("[", ","),
                number(upper, places).dressed(" ", "]"),
            ],
        }.get(layout.show or "", [])
        cells.append([number(value, places).dressed(after=stars), *beneath * (not math.isnan(se))])
    return cells


def _members(models: Sequence[ModelColumn], name: str) -> list[str]:
    """The coefficient ``name``, or those of the term ``name``."""
    known: dict[str, list[str]] = {}
    for model in models:
        for key, members in (*model.terms.items(), *((n, [n]) for n in model.names)):
            known.setdefault(key, []).extend(members)
    squeezed = {key.replace(" ", ""): members for key, members in known.items()}
    if not (members := known.get(name) or squeezed.get(str(name).replace(" ", ""), [])):
        raise FormulaError(
            f"No model has a term or coefficient {name!r}.{did_you_mean(name, known)} "
            f"They have {listing(list(known), 12)}."
        )
    return list(dict.fromkeys(members))


def _chosen(models: Sequence[ModelColumn], layout: Layout) -> list[str]:
    def expand(names: Sequence[str]) -> list[str]:
        return [member for name in names for member in _members(models, name)]

    everything = [name for model in models for name in model.names]
    everything.sort(key=lambda name: name not in ("Intercept", "const"))
    names = set(everything if layout.keep is None else expand(layout.keep)) - set(
        expand(layout.drop)
    )
    ordered = dict.fromkeys([*expand(layout.order), *expand(layout.keep or ()), *everything])
    return [name for name in ordered if name in names]


def _titles(models: Sequence[ModelColumn], rename: Mapping[str, str]) -> dict[str, str]:
    titles = {name: name for model in models for name in model.names}
    groups = [(old, str(new), _members(models, old)) for old, new in rename.items()]
    # A term first, so that a name for one of its coefficients wins.
    for old, new, members in sorted(groups, key=lambda group: -len(group[2])):
        titles |= {
            name: new if len(members) == 1 else new + name.removeprefix(old) for name in members
        }
    return titles
