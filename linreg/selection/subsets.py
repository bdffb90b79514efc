"""The best model of each size: exactly, or along the forward or backward path."""

import math

import numpy as np
from scipy.linalg import lapack

from linreg.arrays import column_norms
from linreg.progress import progress
from linreg.selection.pool import Candidate, Pool, Position
from linreg.selection.stepwise import require_full_model
from linreg.solvers.subsets import MOST_WORK, SubsetSearch, too_large
from linreg.solvers.triangle import merge
from linreg.threads import one_blas_thread

METHODS = ("exhaustive", "forward", "backward")
# Up to here the bounds cut the search to seconds or minutes.
_MOST_FREE_TERMS = 50
# A ridge this small makes aliased columns invertible and moves no comparison.
_RIDGE = 1e-8


def best_of_each_size(pool: Pool, method: str, max_terms: int) -> list[Candidate]:
    """From the kept terms alone upward, as long as a residual degree of freedom is left."""
    if method == "backward":
        require_full_model(pool, "method='forward'")
        path = _backward(pool)
    else:
        path = _forward(pool, max_terms) if method == "forward" else _exhaustive(pool, max_terms)
    return [c for c in path if len(c.terms) <= max_terms and c.parameters < pool.full.nobs]


def _forward(pool: Pool, max_terms: int) -> list[Candidate]:
    path = [Position(pool, sorted(pool.keep)).here]
    with one_blas_thread(), progress("Forward path", "steps") as bar:
        while len(path[-1].terms) < max_terms:
            moves = Position(pool, path[-1].terms).additions()
            if not (moves := [move for move in moves if move.parameters < pool.full.nobs]):
                break
            path.append(min(moves, key=lambda move: move.ssr))
            bar.update()
    return path


def _backward(pool: Pool) -> list[Candidate]:
    path = [Position(pool, range(len(pool.labels))).here]
    with one_blas_thread(), progress("Backward path", "steps") as bar:
        while moves := Position(pool, path[-1].terms).removals():
            path.append(min(reversed(moves), key=lambda move: move.ssr))
            bar.update()
    return path[::-1]


def _exhaustive(pool: Pool, max_terms: int) -> list[Candidate]:
    terms, width = len(pool.labels), pool.matrix.shape[1] - 1
    free = terms - len(pool.keep)
    sizes = range(min(max_terms, pool.full.nobs) - len(pool.keep) + 1)
    is_bounded = free <= _MOST_FREE_TERMS and pool.full.df_resid > 0
    if not is_bounded and sum(math.comb(free, size) for size in sizes[:60]) * width**2 > MOST_WORK:
        raise too_large(free)
    guesses = _forward(pool, max_terms) + (_backward(pool) if pool.full.df_resid else [])
    if not free:
        return guesses[:1]
    largest = max(len(guess.terms) for guess in guesses if len(guess.terms) <= max_terms)
    best, members = np.full(largest + 1, -np.inf), np.zeros((largest + 1, terms), dtype=bool)
    for guess in sorted(guesses, key=lambda guess: -guess.ssr):
        if (size := len(guess.terms)) <= largest:
            best[size] = guess.ssr if guess.ssr > pool.floor else 0.0
            members[size] = np.isin(np.arange(terms), guess.terms)
    lengths = column_norms(pool.matrix)
    matrix = pool.matrix / np.append(np.where(lengths[:-1] > pool.noise, lengths[:-1], np.inf), 1)
    is_singular = len(pool.full.basis.aliased) > 0
    matrix = merge(matrix, np.eye(width + 1) * np.append(np.full(width, _RIDGE * is_singular), 0))
    requires = np.array([[other in needs for other in range(terms)] for needs in pool.requires])
    SubsetSearch(pool.columns, requires, best, members).run(
        lapack.dtrtri(matrix[:-1, :-1])[0],
        matrix[:-1, -1],
        matrix[-1, -1] ** 2,
        np.array([at not in pool.keep for at in range(terms)]),
    )
    return [Position(pool, np.flatnonzero(row).tolist()).here for row in members[len(pool.keep) :]]
