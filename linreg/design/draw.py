"""Drawing the one estimation sample from a table, and new rows for prediction."""

import dataclasses

import numpy as np

from linreg.arrays import Array
from linreg.design.design import Design, lay_out
from linreg.design.memory import Memory
from linreg.design.plan import Plan
from linreg.design.recipe import Recipe
from linreg.design.sample import Sample
from linreg.design.screen import Screen, drop_singletons, no_rows
from linreg.design.values import Values, evaluate
from linreg.design.variable import Variable, level_counts, settle_contrast, settle_levels
from linreg.design.witness import Witness
from linreg.errors import DataError
from linreg.tables.table import Table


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
    complete = screen.kept
    if plan.formula.absorbed:
        drop_singletons(screen, plan, evaluated)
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
            if screen.kept is not complete:
                earlier = level_counts(values, complete)
                lost = (
                    values.labels[code]
                    for code in np.flatnonzero((earlier > 0) & (counts == 0)).tolist()
                )
                variable = dataclasses.replace(variable, singleton_levels=frozenset(lost))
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
    return Variable(
        recipe, memory.states, values.suffixes, None, contrast, witness, precision, values.narrow
    )


def with_levels(
    variable: Variable, values: Values, counts: Array, absorbed: bool
) -> tuple[Variable, list[int]]:
    """A factor with its levels, and their positions among the labels of ``values``."""
    order = settle_levels(variable.label, values, counts, absorbed)
    labels = values.labels or ()
    levels, contrast = [labels[code] for code in order], settle_contrast(variable, values, order)
    return dataclasses.replace(variable, levels=levels, contrast=contrast), order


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
