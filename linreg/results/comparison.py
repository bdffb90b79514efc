"""Several fits side by side."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from linreg.arrays import Array, ratio
from linreg.covariance.covariance import Quantities
from linreg.design.design import Design
from linreg.errors import FormulaError, did_you_mean, listing
from linreg.render.content import (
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
    *("First-stage F", "Standard errors", "Absorbed"),
)
_STARS = ((0.001, "***"), (0.01, "**"), (0.05, "*"))


class Resampled(NamedTuple):
    """In place of ``Quantities``, when the tests and limits come from a bootstrap."""

    value: Array
    se: Array
    pvalues: Array
    limits: Callable[[float], Array]

    def t(self) -> Array:
        """Each estimate in its standard errors."""
        return ratio(self.value, self.se)

    def p(self) -> Array:
        """The p-values."""
        return self.pvalues

    def interval(self, alpha: float) -> Array:
        """The lower and the upper limits."""
        return self.limits(alpha).T


class ModelColumn(NamedTuple):
    """What the table needs of one result."""

    design: Design
    values: Array
    estimates: Quantities | Resampled | None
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
    columns = [dict(zip(model.design.names, _cells(model, layout))) for model in models]
    level = f"{100 - 100 * layout.alpha:g}%"
    what, note = {
        "se": ("std err", "Standard errors in parentheses."),
        "t": ("t", "t statistics in parentheses."),
        "ci": (f"{level} interval", f"{level} confidence intervals in brackets."),
        None: ("", ""),
    }[layout.show]
    titles = _titles(models, layout.rename)
    rows: list[list[Cell]] = []
    for name in _chosen(models, layout):
        estimates, beneath = zip(*(column.get(name, (BLANK, BLANK)) for column in columns))
        rows.append([titles[name], *estimates])
        if any(cell.bare for cell in beneath):
            rows.append([Implied(f"{titles[name]} ({what})"), *beneath])
    rule = len(rows)
    for fact in _FACTS:
        values = [model.facts.get(fact, "") for model in models]
        if any(values) and not (fact == "Method" and set(values) == {"Least squares"}):
            rows.append([fact, *values])
    notes = [note] if note and any(model.estimates is not None for model in models) else []
    if layout.stars:
        notes.append("Stars: " + ", ".join(f"{stars} p < {p}" for p, stars in _STARS[::-1]) + ".")
    return Content(
        caption, [], [Section(rows, ["", *headers], [rule] if rule else [])], notes, label
    )


def _cells(model: ModelColumn, layout: Layout) -> Iterator[tuple[Number, Number]]:
    """Each estimate, and what stands under it."""
    digits, estimates = layout.digits, model.estimates
    if estimates is None:
        yield from ((number(value, digits), BLANK) for value in model.values)
        return
    tests, limits = (estimates.t(), estimates.p()), estimates.interval(layout.alpha)
    for value, se, t, p, lower, upper in zip(estimates.value, estimates.se, *tests, *limits):
        places = resolved(value, se, digits) if layout.show == "ci" else digits
        stars = next((stars for limit, stars in _STARS if layout.stars and p < limit), "")
        if layout.show is None or math.isnan(se):
            beneath = BLANK
        elif layout.show == "ci":
            halves = f"[{number(lower, places)}", f", {number(upper, places)}]"
            beneath = Number(*halves, "".join(halves))
        else:
            beneath = (number(se, digits) if layout.show == "se" else fixed(t, 2)).dressed("(", ")")
        yield number(value, places).dressed(after=stars), beneath


def _members(models: Sequence[ModelColumn], name: str) -> list[str]:
    """The coefficient ``name``, or those of the term ``name``."""
    designs = [model.design for model in models]
    if not (members := [design.names[at] for design in designs for at in design.find(name)]):
        known = list(dict.fromkeys(key for design in designs for key in design.named))
        raise FormulaError(
            f"No model has a term or coefficient {name!r}.{did_you_mean(name, known)} "
            f"They have {listing(known, 12)}."
        )
    return list(dict.fromkeys(members))


def _chosen(models: Sequence[ModelColumn], layout: Layout) -> list[str]:
    def expand(names: Sequence[str]) -> list[str]:
        return [member for name in names for member in _members(models, name)]

    everything = [name for model in models for name in model.design.names]
    everything.sort(key=lambda name: name not in ("Intercept", "const"))
    names = set(everything if layout.keep is None else expand(layout.keep)) - set(
        expand(layout.drop)
    )
    ordered = dict.fromkeys([*expand(layout.order), *expand(layout.keep or ()), *everything])
    return [name for name in ordered if name in names]


def _titles(models: Sequence[ModelColumn], rename: Mapping[str, str]) -> dict[str, str]:
    titles = {name: name for model in models for name in model.design.names}
    groups = [(old, str(new), _members(models, old)) for old, new in rename.items()]
    # A term first, so that a name for one of its coefficients wins.
    for old, new, members in sorted(groups, key=lambda group: -len(group[2])):
        titles |= {
            name: new if len(members) == 1 else new + name.removeprefix(old) for name in members
        }
    return titles
