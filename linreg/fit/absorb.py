"""Absorbed fixed effects: each column less its effects, looked up as blocks are filled."""

import functools
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd

from linreg.arrays import Array, column_norms
from linreg.design.design import Design
from linreg.errors import LimitError, UnavailableError
from linreg.fit.passes import reduce_sample
from linreg.fit.reduction import Reduction
from linreg.fit.transform import Transform
from linreg.rows.sample import RowSource, Sample
from linreg.solvers.effects import solve_effects
from linreg.solvers.levels import MOST_FOR_LEVERAGE, LevelTable, Rank
from linreg.solvers.rank import RELATIVE_NOISE
from linreg.solvers.solution import Solution

# What the effects leave of a column that they absorb, relative to its spread.
_NOISE_IF_DIRECT, _NOISE_IF_ITERATED = 1e-12, 1e-8

_LevelSums = tuple[LevelTable, list[Array]]


@dataclass(frozen=True, eq=False)
class Absorbed(Transform):
    """Each column less its effects. Lists have an entry for each absorbed factor."""

    cells: list[Array | None]  # for an interaction, the combinations of levels that occur
    table: LevelTable
    rank: Rank
    effects: list[Array]  # block columns by levels
    slack: list[Array]  # a change of the effects that leaves every fitted row as it is
    means: Array
    raw: Reduction  # of the rows as they were

    @property
    def df(self) -> int:  # type: ignore[override]
        return self.rank.value

    @property
    def has_leverage(self) -> bool:  # type: ignore[override]
        return self.table.has_leverage

    def blocks(self, sample: Sample) -> Iterator[tuple[slice, Array]]:
        # The constant stays, and is orthogonal to the rest.
        codes = _codes(sample, self.cells)
        for span, block in sample.blocks():
            block -= self.means
            for effects, levels in zip(self.effects, codes):
                block.T[1:] -= effects[1:].take(levels[span], axis=1, mode="clip")
            yield span, block

    def select(self, columns: list[int]) -> Self:
        effects, means = [each[columns] for each in self.effects], self.means[columns]
        return replace(self, effects=effects, means=means, raw=self.raw.select(columns))

    def totals(self, reduction: Reduction) -> Reduction:
        return self.raw

    def noise(self) -> Array:
        relative = _NOISE_IF_ITERATED if len(self.effects) > 1 else _NOISE_IF_DIRECT
        triangle = self.raw.triangle
        return relative * column_norms(triangle[1:]) + RELATIVE_NOISE * column_norms(triangle)

    def levels(self, sample: Sample) -> list[tuple[Array, int]]:
        return list(zip(_codes(sample, self.cells), map(len, self.table.weights)))

    def df_of(self, factors: Sequence[int]) -> int:
        return self.table.rank(factors).value - 1 if factors else 0

    def added_mean(self, sample: Sample, solution: Solution) -> tuple[Array, Array]:
        codes, basis, columns = _codes(sample, self.cells), solution.basis, sample.design.columns
        added = np.sum([v[at] for v, at in zip(self._contributions(solution.coef), codes)], axis=0)
        # Levels that no chain of rows links have no common scale.
        known = np.abs(sum(slack[at] for slack, at in zip(self.slack, codes))) < 1e-5
        for weights, at in zip(self.table.weights, codes):
            known &= (at >= 0) & (weights[at] > 0)
        if len(basis.aliased):
            sizes = 1e-6 * column_norms(self.raw.triangle[:, columns]) + 10 * basis.noise
            tolerance = sizes @ np.abs(basis.null) / abs(self.raw.triangle[0, 0])
            for span, block in self.blocks(sample):
                known[span] &= (np.abs(block[:, columns] @ basis.null) <= tolerance).all(axis=1)
        return added, known

    def describe(self, design: Design) -> list[str]:
        labels = (":".join(variable.label for variable in term) for term in design.formula.absorbed)
        return [f"{label} ({size:,})" for label, size in zip(labels, self.table.sizes)]

    def remarks(self) -> list[str]:
        if self.rank.is_exact:
            return []
        return [
            f"The absorbed effects take at most {self.df:,} degrees of freedom. If more levels "
            "are redundant, the standard errors are on the large side."
        ]

    def _contributions(self, coef: Array) -> list[Array]:
        """The fixed effects that go with the slopes ``coef``. The first factor holds the mean."""
        vector = np.concatenate([[0.0], -coef, [1.0]])
        first, *others = (vector @ effects for effects in self.effects)
        return [first + vector @ self.means, *others]

    def fixed_effects(self, design: Design, coef: Array) -> dict[str, pd.Series]:
        # Each later factor's first level is at 0.
        first, *others = self._contributions(coef)
        effects = [
            first + sum(other[0] for other in others),
            *(other - other[0] for other in others),
        ]
        labelled = {}
        for group, cells, values in zip(design.absorbed, self.cells, effects):
            names, levels = zip(
                *((design.variables[at].label, design.variables[at].levels) for at in group)
            )
            if cells is None:
                index = pd.Index(levels[0], name=names[0])
            else:
                index = pd.MultiIndex(
                    levels, np.unravel_index(cells, list(map(len, levels))), names=names
                )
            labelled[":".join(names)] = pd.Series(values, index)
        return labelled

    def leverage(self, sample: Sample) -> Array:
        if not self.table.has_leverage:
            raise UnavailableError(
                f"Leverage is computed for up to {MOST_FOR_LEVERAGE:,} absorbed levels beside "
                "those of the largest factor. Use HC1 or clustered errors, or absorb fewer."
            )
        hat = self.table.leverage(_codes(sample, self.cells))
        return hat if sample.weights is None else hat * sample.weights


def absorb(rows: RowSource, groups: list[tuple[int, ...]]) -> Absorbed:
    """Find the effects of the absorbed factors on every column."""
    raw = rows.reduce(reduce_sample, Reduction.merge)
    means = raw.triangle[0] / raw.triangle[0, 0]
    means[0] = 0.0
    cells = [
        rows.reduce(functools.partial(_occurring, group), np.union1d) if group[1:] else None
        for group in groups
    ]
    table, sums = rows.reduce(functools.partial(_sum_levels, cells, means), _merge_sums)
    spreads = column_norms(raw.triangle[1:]) + RELATIVE_NOISE * column_norms(raw.triangle)
    rank = table.rank(range(len(groups)))
    return Absorbed(cells, table, rank, *solve_effects(table, sums, spreads), means, raw)


def _joint(group: tuple[int, ...], sample: Sample) -> Array:
    sizes = [sample.design.size(variable) for variable in group]
    if math.prod(sizes) >= 2**63:
        raise LimitError("Too many factors are crossed after '|'. Make one id column of them.")
    return np.ravel_multi_index([sample.variable(variable) for variable in group], sizes)


def _occurring(group: tuple[int, ...], sample: Sample) -> Array:
    return np.unique(_joint(group, sample))


def _codes(sample: Sample, all_cells: list[Array | None]) -> list[Array]:
    """Each row's level of each factor; -1 for a combination that the fit did not see."""
    codes = []
    for group, cells in zip(sample.design.absorbed, all_cells):
        if cells is None:
            codes.append(sample.variable(group[0]))
        else:
            joint = _joint(group, sample)
            places = np.searchsorted(cells, joint)
            codes.append(np.where(cells.take(places, mode="clip") == joint, places, -1))
    return codes


def _sum_levels(all_cells: list[Array | None], means: Array, sample: Sample) -> _LevelSums:
    design, codes = sample.design, _codes(sample, all_cells)
    sizes = [
        design.size(group[0]) if cells is None else len(cells)
        for group, cells in zip(design.absorbed, all_cells)
    ]
    sums = [np.zeros((design.width, size)) for size in sizes]
    for span, block in sample.blocks():
        block -= means
        if sample.weights is not None:
            block *= sample.weights[span, None]
        for by_level, levels in zip(sums, codes):
            for total, column in zip(by_level[1:], block.T[1:]):
                np.add.at(total, levels[span], column)
    return LevelTable.of(codes, sizes, sample.weights), sums


def _merge_sums(first: _LevelSums, second: _LevelSums) -> _LevelSums:
    return first[0].merge(second[0]), [a + b for a, b in zip(first[1], second[1])]
