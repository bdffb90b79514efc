"""How the levels of absorbed factors meet, and what that says of their rank and leverage."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import scipy
from scipy.linalg import lapack

from linreg.arrays import Array

# Levels beside those of the largest factor, up to which a dense matrix of them is worth making.
MOST_FOR_RANK, MOST_FOR_LEVERAGE = 2_000, 5_000
_DENSE_NUMBERS = 2_000_000

Sparse = Any  # scipy.sparse has no type stubs


class Rank(NamedTuple):
    """The number of independent levels, or an upper bound on it."""

    value: int
    is_exact: bool = True


@dataclass(frozen=True, eq=False)
class LevelTable:
    """The weight in each level of each factor, and in each pair of levels of two factors."""

    weights: list[Array]
    crossed: dict[tuple[int, int], Sparse]

    @classmethod
    def of(cls, codes: list[Array], sizes: list[int], weights: Array | None) -> "LevelTable":
        """Tabulate rows with these level codes."""
        each = np.ones(len(codes[0])) if weights is None else weights
        crossed = {
            (a, b): scipy.sparse.csr_array((each, (codes[a], codes[b])), (sizes[a], sizes[b]))
            for a, b in itertools.permutations(range(len(codes)), 2)
            if (sizes[a], b) > (sizes[b], a)
        }
        return cls([np.bincount(c, each, size) for c, size in zip(codes, sizes)], crossed)

    def merge(self, other: "LevelTable") -> "LevelTable":
        """The table of the rows of both."""
        return LevelTable(
            [a + b for a, b in zip(self.weights, other.weights)],
            {pair: table + other.crossed[pair] for pair, table in self.crossed.items()},
        )

    @cached_property
    def sizes(self) -> list[int]:
        """The number of levels of each factor that have rows."""
        return [int(np.count_nonzero(weights)) for weights in self.weights]

    def between(self, a: int, b: int) -> Sparse:
        """The weight in each pair of levels of two factors."""
        if a == b:
            return scipy.sparse.diags_array(self.weights[a])
        return self.crossed[a, b] if (a, b) in self.crossed else self.crossed[b, a].T

    def finest(self, factors: Sequence[int]) -> list[int]:
        """The factors, largest first, less each that only groups the levels of another."""
        kept: list[int] = []
        for factor in sorted(factors, key=lambda at: -self.sizes[at]):
            if not any(self.between(finer, factor).nnz == self.sizes[finer] for finer in kept):
                kept.append(factor)
        return kept

    def rank(self, factors: Sequence[int]) -> Rank:
        """The rank of the indicator columns of some factors."""
        largest, *others = kept = self.finest(factors)
        if len(others) > 1 and sum(self.sizes[at] for at in others) <= MOST_FOR_RANK:
            return Rank(self.sizes[largest] + Elimination(self, kept).root.shape[1])
        # Two factors share one constant on each set of levels that rows link.
        shared = sum(
            max(self._components(earlier, factor) for earlier in kept[:place])
            for place, factor in enumerate(others, 1)
        )
        return Rank(sum(self.sizes[at] for at in kept) - shared, len(others) < 2)

    def _components(self, a: int, b: int) -> int:
        table = self.between(a, b).tocsr()
        rows, columns = table.shape
        starts = np.append(np.zeros(columns, table.indptr.dtype), table.indptr)
        graph = scipy.sparse.csr_array((table.data, table.indices, starts), (rows + columns,) * 2)
        unused = rows + columns - self.sizes[a] - self.sizes[b]
        return scipy.sparse.csgraph.connected_components(graph, directed=False)[0] - unused

    @cached_property
    def _finest(self) -> list[int]:
        return self.finest(range(len(self.weights)))

    @property
    def has_leverage(self) -> bool:
        """Whether ``leverage`` can be had."""
        return sum(self.sizes[at] for at in self._finest[1:]) <= MOST_FOR_LEVERAGE

    def leverage(self, codes: list[Array]) -> Array:
        """The leverage, in a fit of the effects alone, of rows of weight 1 with these codes."""
        largest, *others = self._finest
        hat = 1 / self.weights[largest][codes[largest]]
        if not others or not len(hat):
            return hat
        # With d a row's other indicators and m their mean in its level: (d - m) S⁻ (d - m)'.
        inverse, pulls, squares = self._leverage_parts
        starts = np.cumsum([0, *(len(self.weights[at]) for at in others)])
        places = [codes[at] + start for at, start in zip(others, starts)]
        hat += squares[codes[largest]]
        for place in places:
            hat += sum(inverse[place, other] for other in places)
            hat -= 2 * pulls[codes[largest].copy(), place]  # scipy sets flags on its indexes
        return hat

    @cached_property
    def _leverage_parts(self) -> tuple[Array, Sparse, Array]:
        """S⁻, then m S⁻ where m is not 0, then m S⁻ m'."""
        system = Elimination(self, self._finest)
        inverse, means = system.root @ system.root.T, system.means
        pulls, step = means.copy(), max(1, _DENSE_NUMBERS // len(inverse))
        for start in range(0, means.shape[0], step):
            part, first = means[start : start + step].tocoo(), means.indptr[start]
            pulls.data[first : first + part.nnz] = (part @ inverse)[part.row, part.col]
        return inverse, pulls, (pulls * means).sum(axis=1)


class Elimination:
    """The normal equations of some factors' effects, with those of the first taken out exactly.

    What is left for the other factors is the Schur complement S.
    """

    def __init__(self, table: LevelTable, factors: Sequence[int]) -> None:
        first, *others = factors
        self.links = scipy.sparse.hstack([table.between(first, b) for b in others], format="csr")
        blocks = [[table.between(a, b) for b in others] for a in others]
        self.among = scipy.sparse.block_array(blocks).tocsr()
        self.share = reciprocal(table.weights[first])

    def times(self, effects: Array) -> Array:
        """``S @ effects``."""
        return self.among @ effects - self.links.T @ (self.share[:, None] * (self.links @ effects))

    @cached_property
    def means(self) -> Sparse:
        """The mean of the other factors' indicators in each level of the first."""
        return (scipy.sparse.diags_array(self.share) @ self.links).tocsr().sorted_indices()

    @cached_property
    def root(self) -> Array:
        """A column for each independent level, such that ``root' S root`` is the identity."""
        scales = np.sqrt(reciprocal(self.among.diagonal()))
        schur = (self.among - self.links.T @ self.means).toarray() * scales * scales[:, None]
        root = np.zeros((len(schur), 0))
        if schur.diagonal().max() > 1e-10:  # LAPACK takes its first pivot whatever the tolerance
            factor, pivots, rank, _ = lapack.dpstrf(schur, tol=1e-10, overwrite_a=True)
            root = np.zeros((len(schur), rank))
            root[pivots[:rank] - 1] = np.triu(lapack.dtrtri(factor[:rank, :rank])[0])
        return root * scales[:, None]


def reciprocal(values: Array) -> Array:
    """1 over each positive value, and 0 for the others."""
    return np.divide(1.0, values, out=np.zeros_like(values), where=values > 0)
