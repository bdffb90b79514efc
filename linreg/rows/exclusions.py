"""Which rows are in use, and how many went for each cause."""

import dataclasses
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from linreg.arrays import Array
from linreg.data.align import check_weights, read_subset, read_weights
from linreg.data.table import Table
from linreg.design.design import Design
from linreg.design.plan import Plan
from linreg.errors import DataError
from linreg.rows.sample import Sample
from linreg.variables.values import Values, refuse_invalid

SINGLETONS = "alone in an absorbed level"


@dataclass
class Exclusions:
    """The rows still in use, and how many went for each cause."""

    table: Table
    weights: Array | None = None
    kept: Array | None = None
    dropped: dict[str, int] = dataclasses.field(default_factory=dict)

    @classmethod
    def of(cls, plan: Plan, table: Table) -> "Exclusions":
        """The rows that the subset and the weights admit."""
        exclusions = cls(table)
        if plan.subset is not None:
            exclusions.drop(~read_subset(plan.subset, table), "outside the subset")
        if plan.weights is not None:
            exclusions.weights = read_weights(plan.weights, table)
            check_weights(exclusions.weights, table, exclusions.kept)
            exclusions.drop(exclusions.weights == 0, "with zero weight")
        return exclusions

    def among_kept(self, mask: Array) -> Array:
        """The positions of the rows of ``mask`` that are still in use."""
        return np.flatnonzero(mask if self.kept is None else mask & self.kept)

    def drop(self, mask: Array, cause: str) -> None:
        """Take rows out, each counted under the first cause that applies to it."""
        if lost := np.count_nonzero(mask if self.kept is None else mask & self.kept):
            self.dropped[cause] = self.dropped.get(cause, 0) + int(lost)
            self.kept = ~mask if self.kept is None else self.kept & ~mask

    def drop_incomplete(self, plan: Plan, evaluated: Sequence[Values]) -> None:
        """Drop or refuse missing values, and refuse invalid ones in the rows that remain."""
        absent = [] if self.weights is None else [("weight", np.isnan(self.weights))]
        for recipe, values in zip(plan.recipes, evaluated):
            if values.missing is not None:
                mask = (
                    values.missing if values.invalid is None else values.missing & ~values.invalid
                )
                absent.append((recipe.expression.label, mask))
        for label, mask in absent:
            if plan.missing == "raise" and len(rows := self.among_kept(mask)):
                raise DataError(
                    f"{label!r} is missing in {self.table.row_labels(rows)}. Fill those values, "
                    "or pass missing='drop' to leave the rows out."
                )
            self.drop(mask, f"missing {label}")
        for recipe, values in zip(plan.recipes, evaluated):
            if values.invalid is not None and len(rows := self.among_kept(values.invalid)):
                raise refuse_invalid(recipe, self.table, rows)

    @property
    def rows(self) -> Array | None:
        """The positions of the rows in use; None is all."""
        return None if self.kept is None else np.flatnonzero(self.kept)

    def sample(self, design: Design, values: Sequence[Array]) -> Sample:
        """The rows in use, with the values of the design's variables."""
        rows, weights = self.rows, self.weights
        if rows is not None and weights is not None:
            weights = weights[rows]
        return Sample(design, self.table, values, rows, weights, self.dropped)


def absorbed_groups(
    plan: Plan, evaluated: Sequence[Values]
) -> Iterator[tuple[Array, list[Values]]]:
    """For each absorbed factor: a code from 0 for each row, and the variables that it crosses."""
    by_variable = dict(zip(plan.formula.variables, evaluated))
    for term in plan.formula.absorbed:
        members = [by_variable[variable] for variable in term]
        codes = members[0].data.astype(np.intp) + 1
        for values in members[1:]:
            codes = pd.factorize(codes * (len(values.labels or ()) + 1) + values.data + 1)[0]
        yield codes, members


def drop_singletons(exclusions: Exclusions, plan: Plan, evaluated: Sequence[Values]) -> None:
    """A row alone in its level is fitted exactly and says nothing; its loss may strand another."""
    groups = [codes for codes, _ in absorbed_groups(plan, evaluated)]
    settled = 0
    while settled < len(groups):
        codes = groups[0]
        groups = [*groups[1:], codes]
        in_use = codes if exclusions.kept is None else codes[exclusions.kept]
        alone = np.bincount(in_use, minlength=codes.max() + 1) == 1
        settled = 1 if alone.any() else settled + 1
        if alone.any():
            exclusions.drop(alone[codes], SINGLETONS)


def describe_dropped(dropped: dict[str, int]) -> str:
    """``5 missing x, 2 with zero weight``."""
    causes = sorted(dropped.items(), key=lambda cause: -cause[1])
    parts = [f"{number:,} {cause}" for cause, number in causes[:4]]
    if others := sum(number for _, number in causes[4:]):
        parts.append(f"{others:,} for other causes")
    return ", ".join(parts)


def no_rows(dropped: dict[str, int]) -> DataError:
    """The error for an empty sample."""
    if not dropped:
        return DataError("The data has no rows.")
    cure = "Take empty columns out of the formula, or widen the subset."
    if SINGLETONS in dropped:
        cure = "What stands after '|' must be a factor whose levels repeat, not a measurement."
    return DataError(f"No rows are left to fit: {describe_dropped(dropped)}. {cure}")
