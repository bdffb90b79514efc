"""Drawing the one estimation sample from a table, and new rows for prediction."""

import dataclasses
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from linreg.arrays import Array
from linreg.design.design import Design, lay_out
from linreg.design.memory import Memory
from linreg.design.plan import Plan
from linreg.design.recipe import Recipe
from linreg.design.sample import Sample
from linreg.design.values import Values, evaluate, refuse_invalid
from linreg.design.variable import Variable, level_counts, settle_levels
from linreg.design.witness import Witness
from linreg.errors import DataError
from linreg.tables.align import check_weights, read_subset, read_weights
from linreg.tables.table import Table

SINGLETONS = "alone in an absorbed level"


@dataclass
class Screen:
    """The rows still in use, and how many went for each cause."""

    table: Table
    weights: Array | None = None
    kept: Array | None = None
    dropped: dict[str, int] = dataclasses.field(default_factory=dict)

    @classmethod
    def of(cls, plan: Plan, table: Table) -> "Screen":
        """The rows that the subset and the weights admit."""
        screen = cls(table)
        if plan.subset is not None:
            screen.drop(~read_subset(plan.subset, table), "outside the subset")
        if plan.weights is not None:
            screen.weights = read_weights(plan.weights, table)
            check_weights(screen.weights, table, screen.kept)
            screen.drop(screen.weights == 0, "with zero weight")
        return screen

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


@np.errstate(all="ignore")
def draw_sample(plan: Plan, table: Table, training: Array | None = None) -> Sample:
    """Evaluate every variable once and settle the design.

    As in R, a transform learns from every row that has its input, complete or not. Rows outside
    the subset, or outside the mask ``training``, teach it nothing.
    """
    screen = Screen.of(plan, table)
    if not len(table) or (screen.kept is not None and not screen.kept.any()):
        raise no_rows(screen.dropped)
    teaching = screen.kept if training is None else training
    learned = [
        _learn(recipe, table, wanted, teaching)
        for recipe, wanted in zip(plan.recipes, plan.wanted())
    ]
    evaluated = [values for values, _ in learned]
    screen.drop_incomplete(plan, evaluated)
    if plan.formula.absorbed:
        _drop_singletons(screen, plan, evaluated)
    rows = screen.rows
    if rows is not None and not len(rows):
        raise no_rows(screen.dropped)
    variables, data = [], []
    for (values, variable), wanted in zip(learned, plan.wanted()):
        if values.labels is None:
            data.append(values.data)
        else:
            counts = level_counts(values, rows)
            variable, order = with_levels(variable, values, counts, wanted == "labels")
            recoded = np.full(len(values.labels) + 1, -1)
            recoded[order] = np.arange(len(order))
            data.append(recoded.take(values.data))
        variables.append(variable)
    return screen.sample(lay_out(plan.formula, variables), data)


def _learn(
    recipe: Recipe, table: Table, wanted: str | None, teaching: Array | None
) -> tuple[Values, Variable]:
    memory = Memory("learn")
    values = evaluate(recipe, table, memory, wanted)
    if memory.states and teaching is not None:
        memory = Memory("learn")
        evaluate(recipe, table.part(recipe.columns, np.flatnonzero(teaching)), memory, wanted)
        values = evaluate(recipe, table, Memory("replay", memory.states), wanted)
    witness = Witness.of(recipe, table, values) if values.opaque else None
    if witness and values.doubtful is not None and witness.agrees(recipe, memory.states):
        values.condemn(values.doubtful)
    return values, describe(recipe, values, memory, wanted, witness)


def describe(
    recipe: Recipe, values: Values, memory: Memory, wanted: str | None, witness: Witness | None
) -> Variable:
    """A variable, still without its levels."""
    if values.suffixes is not None and wanted is not None:
        raise DataError(f"{recipe.expression.label} has several columns, but here it must be one.")
    is_coarse = values.data.dtype.kind == "f" and values.data.itemsize < 8
    precision = float(np.finfo(values.data.dtype).eps) / 2 if is_coarse else 0.0
    contrast = values.factor.contrast if values.factor else None
    return Variable(recipe, memory.states, values.suffixes, None, contrast, witness, precision)


def with_levels(
    variable: Variable, values: Values, counts: Array, absorbed: bool
) -> tuple[Variable, list[int]]:
    """A factor with its levels, and their positions among the labels of ``values``."""
    order = settle_levels(variable.label, values, counts, absorbed)
    labels = values.labels or ()
    return dataclasses.replace(variable, levels=[labels[code] for code in order]), order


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


def _drop_singletons(screen: Screen, plan: Plan, evaluated: Sequence[Values]) -> None:
    """A row alone in its level is fitted exactly and says nothing; its loss may strand another."""
    groups = [codes for codes, _ in absorbed_groups(plan, evaluated)]
    settled = 0
    while settled < len(groups):
        codes = groups[0]
        groups = [*groups[1:], codes]
        in_use = codes if screen.kept is None else codes[screen.kept]
        alone = np.bincount(in_use, minlength=codes.max() + 1) == 1
        settled = 1 if alone.any() else settled + 1
        if alone.any():
            screen.drop(alone[codes], SINGLETONS)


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


@np.errstate(all="ignore")
def draw_new(design: Design, table: Table, with_response: bool = False) -> Sample:
    """The complete rows of new data, evaluated as at the fit."""
    screen = Screen(table)
    skipped = 0 if with_response else len(design.formula.responses)
    data: list[Array | None] = [None] * skipped
    for variable in design.variables[skipped:]:
        values, missing = variable.replay(table)
        data.append(values)
        if missing is not None:
            screen.drop(missing, f"missing {variable.label}")
    return Sample(design, table, data, screen.rows, None, screen.dropped)
