"""Which rows are in use, and how many went for each cause."""

import dataclasses
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from linreg.arrays import Array
from linreg.data.align import check_weights, read_subset, read_weights
from linreg.data.columns import gaps
from linreg.data.panel import Layout
from linreg.data.table import Table
from linreg.design.design import Design
from linreg.design.plan import Plan
from linreg.errors import DataError, UnavailableError
from linreg.rows.sample import Sample, repeat
from linreg.variables.spot_check import SpotCheck
from linreg.variables.state import LearnedState
from linreg.variables.values import Values, evaluate, refuse_invalid

SINGLETONS = "alone in an absorbed level"


@dataclass
class Exclusions:
    """The rows still in use, and how many went for each cause."""

    table: Table
    weights: Array | None = None
    kept: Array | None = None
    dropped: dict[str, int] = dataclasses.field(default_factory=dict)
    layout: Layout = Layout()  # noqa: RUF009

    @classmethod
    def of(cls, plan: Plan, table: Table, is_chunk: bool = False) -> "Exclusions":
        """The rows that the subset and the weights admit."""
        exclusions = cls(table, layout=plan.layout)
        if plan.weights is not None:
            exclusions.weights = read_weights(
                plan.weights, with_computed(plan, plan.weights, table, is_chunk)
            )
        if plan.subset is not None:
            inside = read_subset(plan.subset, with_computed(plan, plan.subset, table, is_chunk))
            exclusions.drop(~inside, "outside the subset")
        if exclusions.weights is not None:
            check_weights(exclusions.weights, table, exclusions.kept, exclusions.is_counted)
            exclusions.drop(exclusions.weights == 0, "with zero weight")
        return exclusions

    @property
    def is_counted(self) -> bool:
        """Whether each row stands for as many as its weight."""
        return self.layout.weight_type == "frequency"

    def counts(self, rows: Array | None) -> Array | None:
        """How many each of ``rows`` stands for; None if one each."""
        if self.weights is None or not self.is_counted:
            return None
        return self.weights if rows is None else self.weights[rows]

    def learning_rows(self) -> Array | None:
        """The rows that transforms learn from, each as often as it counts. None is all, once."""
        rows = self.rows
        if (counts := self.counts(rows)) is None:
            return rows
        every = np.arange(len(self.table)) if rows is None else rows
        return repeat(every, np.nan_to_num(counts), "A transform that learns from the data")

    def among_kept(self, mask: Array) -> Array:
        """The positions of the rows of ``mask`` that are still in use."""
        return np.flatnonzero(mask if self.kept is None else mask & self.kept)

    def drop(self, mask: Array, cause: str) -> None:
        """Take rows out, each counted under the first cause that applies to it."""
        leaving = mask if self.kept is None else mask & self.kept
        if lost := np.count_nonzero(leaving):
            if (counts := self.counts(leaving)) is not None:
                lost = np.where(np.isfinite(counts) & (counts > 0), counts, 1).sum()
            self.dropped[cause] = self.dropped.get(cause, 0) + int(lost)
            self.kept = ~mask if self.kept is None else self.kept & ~mask

    def drop_incomplete(self, plan: Plan, evaluated: Sequence[Values]) -> None:
        """Drop or refuse missing values, and refuse invalid ones in the rows that remain."""
        absent = [] if self.weights is None else [("weight", np.isnan(self.weights))]
        for name in plan.layout.columns:
            if (mask := gaps(self.table.column(name))) is not None:
                absent.append((name, mask))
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
        if isinstance(self.layout.time, str):
            self.layout.timeline(self.table).refuse_repeats(self.layout, self.table, rows)
        return Sample(design, self.table, values, rows, weights, self.dropped, layout=self.layout)


def with_computed(plan: Plan, given: object, table: Table, is_part: bool = False) -> Table:
    """The table, with a column for a subset or weights that are ``given`` as code.

    ``is_part`` says that the table is not all of the fit's, so the code must not read other rows.
    """
    if not isinstance(given, str) or given not in plan.computed:
        return table
    recipe, state = plan.computed[given], LearnedState("learn")
    is_subset = given is plan.subset
    with np.errstate(all="ignore"):
        values = evaluate(recipe, table, state, None if is_subset else "the weights")
    is_doubtful = is_part and values.opaque
    if (is_part and state.states) or (
        is_doubtful and not SpotCheck.of(recipe, table, values).agrees(recipe, {})
    ):
        raise UnavailableError(f"{given!r} depends on other rows. Make it a column of the data.")
    column = values.data
    if values.labels is not None:  # a missing condition is out, as in R
        column = np.array([*values.labels, False])[values.data]
    elif values.invalid is not None:  # so that an undefined weight is refused, and not dropped
        column = np.where(values.invalid & np.isnan(column), np.inf, column)
    return table.with_column(given, column)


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
        alone = (
            np.bincount(in_use, exclusions.counts(exclusions.kept), minlength=codes.max() + 1) == 1
        )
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
