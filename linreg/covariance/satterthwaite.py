"""How much CR2 varies from sample to sample, and the degrees of freedom that follow.

For independent errors of equal variance, the adjusted scores of clusters g and h have covariance
``own[g]`` if they are the same, and ``-pulls[g]' pulls[h]`` if not. The variance of CR2 is a sum of
products of two such terms (Pustejovsky and Tipton, 2018).
"""

import math
from typing import NamedTuple

import numpy as np
import scipy

from linreg.arrays import Array, ratio, row_squares
from linreg.solvers.triangle import triangulate

_BATCH_NUMBERS = 2_000_000


class Satterthwaite(NamedTuple):
    """Three stacks of matrices. Only sums of products over a stack are used, so each may be
    replaced by a shorter one that has the same sums."""

    own: Array
    pulls: Array
    overlaps: Array  # pulls[g]' pulls[g], which a sum over all pairs of clusters has to leave out

    @classmethod
    def of(cls, own: Array, pulls: Array) -> "Satterthwaite":
        """That of some clusters."""
        return cls(*map(_shortened, (own, pulls, pulls.transpose(0, 2, 1) @ pulls)))

    def merge(self, other: "Satterthwaite") -> "Satterthwaite":
        """That of the clusters of both."""
        return Satterthwaite(*(_shortened(np.concatenate(pair)) for pair in zip(self, other)))

    def mixed(self) -> "Satterthwaite":
        """The same, with no matrix that is a single cluster's."""
        if not self.own.size:
            return self
        flat = (triangulate(stack.reshape(len(stack), -1)) for stack in self)
        return Satterthwaite(
            *(new.reshape(len(new), *old.shape[1:]) for new, old in zip(flat, self))
        )

    def degrees(self, directions: Array) -> Array:
        """Of the variance along each row."""
        squares = row_squares(directions)
        variances = np.full(len(directions), np.nan)
        known = np.flatnonzero(squares > 0)
        step = max(1, _BATCH_NUMBERS // max(1, *(math.prod(each.shape[:2]) for each in self)))
        for start in range(0, len(known), step):
            rows = known[start : start + step]
            variances[rows] = self._variances(directions[rows])
        return np.maximum(ratio(squares**2, variances), 1.0)

    def _variances(self, directions: Array) -> Array:
        def along(stack: Array) -> Array:
            flat = directions @ stack.reshape(-1, stack.shape[2]).T
            return flat.reshape(len(directions), *stack.shape[:2])

        own, overlaps = (
            (np.einsum("dgk,dk->dg", along(stack), directions) ** 2).sum(axis=1)
            for stack in (self.own, self.overlaps)
        )
        return own + np.maximum(_squared_products(along(self.pulls)) - overlaps, 0)

    def joint_degrees(self, directions: Array) -> float:
        """Those of the Wishart matrix that varies as much as CR2 over some orthonormal rows."""

        def same_cluster(stack: Array) -> float:
            within = directions @ stack @ directions.T
            return (within**2).sum() + (np.trace(within, axis1=1, axis2=2) ** 2).sum()

        pulls, count = self.pulls @ directions.T, len(directions)
        pairs = _squared_products(pulls.reshape(1, len(pulls), -1))[0]
        # The other sum is the same with the first two axes exchanged, so the longer goes first.
        pulls = pulls if len(pulls) >= pulls.shape[1] else pulls.transpose(1, 0, 2).copy()
        for at in range(count):
            part = np.tensordot(pulls[:, :, at], pulls, (0, 0))
            pairs += np.einsum("abt,bat->", part, part)
        variance = same_cluster(self.own) + max(pairs - same_cluster(self.overlaps), 0)
        return max(float(count * (count + 1) / variance), 1.0)


def _squared_products(stack: Array) -> Array:
    """For each matrix A the sum of the squares of A'A, which is also that of AA'."""
    flipped = stack.transpose(0, 2, 1)
    products = flipped @ stack if stack.shape[1] > stack.shape[2] else stack @ flipped
    return np.einsum("dij,dij->d", products, products)


def _shortened(stack: Array) -> Array:
    flat = stack.reshape(len(stack), -1)
    if len(flat) <= 2 * flat.shape[1] or not flat.size:
        return np.ascontiguousarray(stack)
    factor, pivots, rank, _ = scipy.linalg.lapack.dpstrf(flat.T @ flat)
    return np.triu(factor[:rank])[:, np.argsort(pivots)].reshape(rank, *stack.shape[1:])
