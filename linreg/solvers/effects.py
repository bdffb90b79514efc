"""Fixed effects by conjugate gradients, from sums by level and with no need of the rows.

The factor with the most levels is eliminated exactly. The others solve the Schur complement,
which takes far fewer steps than alternating projections when levels are sparsely connected.
"""

import itertools
from dataclasses import dataclass
from typing import Any

import numpy as np
import scipy

from linreg.arrays import Array
from linreg.errors import ConvergenceError
from linreg.progress import progress

TOLERANCE = 1e-12
MOST_STEPS = 50_000


@dataclass(frozen=True)
class LevelSums:
    """For each factor, the weight and the column sums of each level; and each cross-table."""

    weights: list[Array]
    sums: list[Array]  # columns by levels
    crossed: dict[tuple[int, int], Any]

    @classmethod
    def of(
        cls, codes: list[Array], sizes: list[int], weights: Array | None, sums: list[Array]
    ) -> "LevelSums":
        """Tabulate rows with these level codes."""
        each = np.ones(len(codes[0])) if weights is None else weights
        crossed = {
            (a, b): scipy.sparse.csr_array((each, (codes[a], codes[b])), (sizes[a], sizes[b]))
            for a, b in itertools.permutations(range(len(codes)), 2)
            if (sizes[a], b) > (sizes[b], a)
        }
        return cls([np.bincount(c, each, size) for c, size in zip(codes, sizes)], sums, crossed)

    def merge(self, other: "LevelSums") -> "LevelSums":
        """The sums over the rows of both."""
        return LevelSums(
            [a + b for a, b in zip(self.weights, other.weights)],
            [a + b for a, b in zip(self.sums, other.sums)],
            {pair: table + other.crossed[pair] for pair, table in self.crossed.items()},
        )

    def table(self, a: int, b: int) -> Any:
        """The weight in each pair of levels of two factors."""
        if a == b:
            return scipy.sparse.diags_array(self.weights[a])
        return self.crossed[a, b] if (a, b) in self.crossed else self.crossed[b, a].T


def solve_effects(levels: LevelSums, spreads: Array) -> tuple[list[Array], list[Array]]:
    """Each factor's effects on each column, and a random change of effects that fits the same.

    ``spreads`` are the lengths of the centred columns, to which the tolerance is relative.
    """
    sizes = [len(weights) for weights in levels.weights]
    largest = int(np.argmax(sizes))
    others = [factor for factor in range(len(sizes)) if factor != largest]
    share = _reciprocal(levels.weights[largest])[:, None]
    if not others:
        return [levels.sums[0] * share.T], [np.zeros(sizes[0])]
    links = scipy.sparse.hstack([levels.table(largest, b) for b in others], format="csr")
    among = scipy.sparse.block_array([[levels.table(a, b) for b in others] for a in others]).tocsr()

    def schur(effects: Array) -> Array:
        return among @ effects - links.T @ (share * (links @ effects))

    means = levels.sums[largest].T * share
    sums = np.vstack([levels.sums[factor].T for factor in others]) - links.T @ means
    probe = np.random.default_rng(0).standard_normal((len(sums), 1))
    total = among.diagonal()
    diagonal = total - links.power(2).T @ share[:, 0]
    scales = np.append(spreads, np.sqrt(total.sum()))
    preconditioner = _reciprocal(np.where(diagonal > 1e-10 * total, diagonal, 0))[:, None]
    rest = _conjugate_gradients(schur, np.hstack([sums, schur(probe)]), preconditioner, scales)
    rest[:, -1:] -= probe
    first = -share * (links @ rest)
    first[:, :-1] += means
    parts = np.split(rest, np.cumsum([sizes[factor] for factor in others[:-1]]))
    parts.insert(largest, first)
    return [np.ascontiguousarray(p[:, :-1].T) for p in parts], [p[:, -1].copy() for p in parts]


def _reciprocal(values: Array) -> Array:
    return np.divide(1.0, values, out=np.zeros_like(values), where=values > 0)


def _conjugate_gradients(apply: Any, targets: Array, preconditioner: Array, scales: Array) -> Array:
    """All columns step together, since the sparse products dominate; each stops on its own."""
    solved = np.zeros_like(targets)
    active = np.arange(targets.shape[1])
    solution, residual, direction = solved.copy(), targets, targets * preconditioner
    energy = np.einsum("ij,ij->j", residual, direction)
    with progress("Absorbing", "steps") as bar:
        for _ in range(MOST_STEPS):
            if not (going := ~(energy <= (TOLERANCE * scales[active]) ** 2)).all():
                solved[:, active] = solution
                if not going.any():
                    return solved
                active, energy = active[going], energy[going]
                solution, residual, direction = (
                    np.ascontiguousarray(a[:, going]) for a in (solution, residual, direction)
                )
            image = apply(direction)
            curvature = np.einsum("ij,ij->j", direction, image)
            if not (curvature > 0).all():
                break
            solution += direction * (energy / curvature)
            residual = residual - image * (energy / curvature)
            scaled = residual * preconditioner
            previous, energy = energy, np.einsum("ij,ij->j", residual, scaled)
            direction = scaled + direction * (energy / previous)
            bar.update()
    raise ConvergenceError(
        "The absorbed effects did not converge: their levels are linked by too few rows. "
        "Absorb fewer factors, or keep only the well-connected levels."
    )
