"""Each cluster's part of U, the orthonormal basis of the fit's columns and absorbed effects.

Effects that are nested in the clusters are left out of U, since they change nothing that is
computed from it. No matrix is ever as large as a cluster.
"""

import functools
import itertools
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from linreg.arrays import Array
from linreg.covariance.grouping import ByCluster, grouping, reduce_with
from linreg.fit.estimate import Estimate
from linreg.fit.observations import Observations
from linreg.fit.transform import OtherEffects
from linreg.rows.sample import Sample
from linreg.solvers.triangle import merge
from linreg.threads import in_order

# How near to 1 a cluster's leverage along some direction is, if no other cluster informs it.
WHOLE = 1 - 1e-8
_BATCH_NUMBERS = 2_000_000
_BLOCK_NUMBERS = 400_000
_BATCH_ROWS, _MOST_BATCHES = 100_000, 8
_LARGEST_KEY = np.iinfo(np.uint64).max

_Reach = list[tuple[Array, Array]]  # for each absorbed factor: the least and greatest key by level


@dataclass(frozen=True, eq=False)
class Clustering:
    """A fit, and one way of clustering its rows."""

    observed: Observations
    way: Any

    @cached_property
    def _census(self) -> tuple[ByCluster, _Reach]:
        count = functools.partial(_count, self.observed.estimate, self.way)
        return reduce_with(self.observed.rows, [self.way], count, _merge_counts)

    @property
    def sizes(self) -> ByCluster:
        """The number of rows in each cluster."""
        return self._census[0]

    @cached_property
    def nested(self) -> list[int]:
        """The absorbed factors whose every level lies within one cluster."""
        if not self.observed.estimate.design.absorbed:
            return []
        return [at for at, (low, high) in enumerate(self._census[1]) if (low >= high).all()]

    @cached_property
    def others(self) -> OtherEffects | None:
        """The absorbed effects that are a part of U."""
        return self.observed.estimate.transform.beside(self.nested)

    @property
    def width(self) -> int:
        """The most columns that U can have."""
        return self.observed.estimate.basis.rank + (self.others.size if self.others else 0)

    @contextmanager
    def products(self, directions: Array | None = None) -> Iterator[Iterable[Array]]:
        """``U'[U e]`` by cluster, in batches; or ``U'[Q d' e]`` for some directions d."""
        fit, rows = self.observed.estimate, self.observed.rows
        if not isinstance(rows, Sample):
            each = functools.partial(_chunk_products, fit, self.others, self.way, directions)
            yield [reduce_with(rows, [self.way], each, ByCluster.merge).sums]
            return
        codes, keys = grouping(rows, self.way)
        columns = 1 + (self.width if directions is None else len(directions))
        step = max(1, _BATCH_NUMBERS // max(self.width * columns, 1))
        step = min(step, -(-len(keys) // min(1 + len(rows) // _BATCH_ROWS, _MOST_BATCHES)))
        batches = (codes // step).astype(np.min_scalar_type(len(keys) // step))
        lows = range(0, len(keys), step)

        def batch(low: int) -> Array:
            if len(lows) == 1:
                return _products(fit, self.others, rows, codes, directions)
            inside = np.flatnonzero(batches == low // step)
            return _products(fit, self.others, rows.take(inside), codes[inside] - low, directions)

        if self.others:
            self.others.rank()  # factored once, before the threads need it
        with rows.threads(), in_order(batch, lows, len(lows) > 1) as results:
            yield results

    def lone_directions(self, suspects: Array) -> Array:
        """The directions of Q that one of these clusters alone informs, one in each row."""
        fit = self.observed.estimate
        each = functools.partial(_triangles, fit, self.others, self.way, suspects)
        found = [np.zeros((0, fit.basis.rank))]
        for rows in reduce_with(self.observed.rows, [self.way], each, _merge_triangles).values():
            _, values, vectors = np.linalg.svd(rows, full_matrices=False)
            found.append(vectors[values**2 > WHOLE, : fit.basis.rank])
        return np.vstack(found)


def _count(fit: Estimate, way: Any, sample: Sample) -> tuple[ByCluster, _Reach]:
    (codes, keys), reach = grouping(sample, way), []
    for levels, size in fit.transform.levels(sample):
        least, met = np.full(size, _LARGEST_KEY, np.uint64), keys[codes]
        greatest = np.zeros_like(least)
        np.minimum.at(least, levels, met)
        np.maximum.at(greatest, levels, met)
        reach.append((least, greatest))
    return ByCluster(keys, np.bincount(codes, minlength=len(keys))), reach


def _merge_counts(
    first: tuple[ByCluster, _Reach], second: tuple[ByCluster, _Reach]
) -> tuple[ByCluster, _Reach]:
    pairs = zip(first[1], second[1])
    reach = [(np.minimum(a[0], b[0]), np.maximum(a[1], b[1])) for a, b in pairs]
    return first[0].merge(second[0]), reach


def _stacks(
    fit: Estimate, others: OtherEffects | None, sample: Sample, codes: Array
) -> Iterator[tuple[Array, Array]]:
    """Some clusters, and equally many rows of ``[U e]`` from each: clusters by columns by rows."""
    sizes = np.bincount(codes)
    by_size = np.argsort(sizes, kind="stable")
    ranks = np.argsort(by_size).astype(np.min_scalar_type(len(sizes)))  # for the radix sort
    sample = sample.take(np.argsort(ranks[codes], kind="stable"))
    ends = sizes[by_size].cumsum()
    if others:
        sample = sample.in_blocks_of(max(256, _BLOCK_NUMBERS // (others.size + fit.design.width)))
        effects = others.rows(sample)
    for span, q, resid in fit.scored_blocks(sample):
        columns = np.vstack([q.T, effects(span).T, resid] if others else [q.T, resid])
        if sample.counts is not None:
            columns *= np.sqrt(sample.counts[span])
        first, last = ends.searchsorted([span.start, span.stop - 1], "right")
        cuts = np.append(0, np.minimum(ends[first : last + 1], span.stop) - span.start)
        changes = np.flatnonzero(np.diff(cuts, 2)) + 1
        for a, b in itertools.pairwise([0, *changes.tolist(), len(cuts) - 1]):
            stack = columns[:, cuts[a] : cuts[b]].reshape(len(columns), b - a, -1)
            yield by_size[first + a : first + b], stack.transpose(1, 0, 2)


def _products(
    fit: Estimate,
    others: OtherEffects | None,
    sample: Sample,
    codes: Array,
    directions: Array | None,
) -> Array:
    width = fit.basis.rank + (others.rank() if others else 0)
    columns = 1 + (width if directions is None else len(directions))
    sums = np.zeros((codes.max(initial=-1) + 1, width, columns))
    for clusters, stack in _stacks(fit, others, sample, codes):
        right = stack
        if directions is not None:
            right = np.hstack([directions @ stack[:, : fit.basis.rank], stack[:, -1:]])
        sums[clusters] += stack[:, :-1] @ right.transpose(0, 2, 1)
    return sums


def _chunk_products(
    fit: Estimate, others: OtherEffects | None, way: Any, directions: Array | None, sample: Sample
) -> ByCluster:
    codes, keys = grouping(sample, way)
    return ByCluster(keys, _products(fit, others, sample, codes, directions))


def _triangles(
    fit: Estimate, others: OtherEffects | None, way: Any, wanted: Array, sample: Sample
) -> dict[int, Array]:
    codes, keys = grouping(sample, way)
    inside = np.flatnonzero(np.isin(keys, wanted)[codes])
    found: dict[int, Array] = {}
    for clusters, stack in _stacks(fit, others, sample.take(inside), codes[inside]):
        _add_rows(found, list(zip(keys[clusters].tolist(), stack[:, :-1].transpose(0, 2, 1))))
    return found


def _add_rows(found: dict[int, Array], more: Sequence[tuple[int, Array]]) -> None:
    for key, rows in more:
        found[key] = merge(found.get(key, rows[:0]), rows)


def _merge_triangles(first: dict[int, Array], second: dict[int, Array]) -> dict[int, Array]:
    found = dict(first)
    _add_rows(found, list(second.items()))
    return found
