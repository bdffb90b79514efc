"""Covariances for errors that are correlated within clusters, one way or two."""

import dataclasses
import functools
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from linreg.arrays import Array, ratio
from linreg.covariance.covariance import Covariance
from linreg.data.align import per_row
from linreg.data.columns import factorize, kind_of, refuse_rounded_ids
from linreg.errors import DataError, OptionError, UnavailableError
from linreg.fit.record import Fit
from linreg.rows.sample import Sample

_FEW_CLUSTERS = 20
_LARGEST_KEY = np.iinfo(np.uint64).max


class _Scores(NamedTuple):
    """Sums by cluster. Keys are hashes of the ids, so that they agree between chunks."""

    keys: Array
    sums: Array  # basis columns by clusters
    # For each absorbed factor, the least and greatest key met at each level.
    reach: list[tuple[Array, Array]]

    def merge(self, other: "_Scores") -> "_Scores":
        codes, keys = pd.factorize(np.concatenate([self.keys, other.keys]))
        sums = np.zeros((len(self.sums), len(keys)))
        sums[:, : len(self.keys)] = self.sums
        sums[:, codes[len(self.keys) :]] += other.sums
        pairs = zip(self.reach, other.reach)
        return _Scores(
            keys, sums, [(np.minimum(a[0], b[0]), np.maximum(a[1], b[1])) for a, b in pairs]
        )


class Drawn(NamedTuple):
    """Ids for the rows of a resample, which match the table neither by label nor by position."""

    ids: Any


def split_groups(groups: Any) -> list[Any]:
    """One or two ways of clustering, from a name, a column, or a list or table of two."""
    if isinstance(groups, pd.DataFrame):
        ways = [groups.iloc[:, at] for at in range(groups.shape[1])]
    elif isinstance(groups, np.ndarray) and groups.ndim == 2:
        ways = list(groups.T)
    elif isinstance(groups, list | tuple) and len(groups) <= 4:
        ways = list(groups)
    else:
        ways = [] if groups is None else [groups]
    if len(ways) not in (1, 2):
        raise OptionError(
            "Clusters need one or two columns of ids: cov_kwds={'groups': 'firm'} or "
            "{'groups': ['firm', 'year']}."
        )
    return ways


def cluster_codes(sample: Sample, ids: Any) -> tuple[Array, Any]:
    """Each used row's cluster as a position among the distinct ids, and those ids."""
    column = (
        ids.ids
        if isinstance(ids, Drawn)
        else per_row(ids, sample.table, "the clusters", sample.rows)
    )
    codes, distinct = factorize(column)
    refuse_rounded_ids(repr(ids) if isinstance(ids, str) else "The cluster id", distinct)
    if len(absent := np.flatnonzero(codes < 0)):
        raise DataError(
            f"The cluster id{f' {ids!r}' if isinstance(ids, str) else ''} is missing in "
            f"{sample.table.row_labels(sample.positions[absent])}. Fill it, or drop those rows."
        )
    return codes, distinct


def clustered(fit: Fit, groups: Any = None, use_correction: bool = True) -> Covariance:
    """As R's ``vcovCL`` with HC1, or as fixest when effects are absorbed."""
    ways = split_groups(groups)
    names = [way for way in ways if isinstance(way, str)]
    if len(names) < len(ways) and not isinstance(fit.rows, Sample):
        raise UnavailableError("For data read in chunks, give the clusters as column names.")
    scores = fit.rows.reduce(functools.partial(_sum, fit.detached(), ways), _merge, names)
    sizes = [len(way.keys) for way in scores]
    fewest = min(sizes)
    if fewest < 2:
        raise DataError("All rows are in one cluster. Clustered errors need two or more.")
    parameters = fit.parameters
    if fit.absorbed:
        nested = [
            at
            for at in range(len(fit.design.absorbed))
            if any((way.reach[at][0] >= way.reach[at][1]).all() for way in scores[: len(ways)])
        ]
        # Effects nested in the clusters cost nothing more: the clusters have paid for them.
        parameters -= fit.absorbed.table.rank(nested).value - 1 if nested else 0
    meat = np.zeros((fit.basis.rank,) * 2)
    for way, size, sign in zip(scores, sizes, (1, 1, -1)):
        size = fewest if fit.absorbed else size
        correction = size / (size - 1) * ratio(fit.nobs - 1, fit.nobs - parameters)
        meat += sign * (correction if use_correction else 1) * (way.sums @ way.sums.T)
    label = " and ".join(f"{_name(way)} ({size:,})" for way, size in zip(ways, sizes))
    covariance = Covariance("cluster", f"clustered by {label}", fewest - 1, clusters=fewest)
    return _repaired(fit, dataclasses.replace(covariance, meat=meat))


def _repaired(fit: Fit, covariance: Covariance) -> Covariance:
    """Cameron, Gelbach and Miller's cure, in the orthonormal basis so that units do not matter."""
    assert covariance.meat is not None
    if not fit.df_resid or not np.isnan(covariance.variances(fit.basis.inverse)).any():
        return covariance
    values, vectors = np.linalg.eigh(covariance.meat)
    note = (
        "Two-way clustering gave a negative variance, so the negative eigenvalues of the "
        "covariance were set to 0. Compare clustering on the coarser of the two alone."
    )
    meat = vectors * np.maximum(values, 0) @ vectors.T
    return dataclasses.replace(covariance, meat=meat, notes=(note,))


def few_clusters(covariance: Covariance) -> list[str]:
    """A caution for the summary, if there are few clusters."""
    if not 0 < covariance.clusters < _FEW_CLUSTERS:
        return []
    return [
        f"With {covariance.clusters} clusters these standard errors tend to be too small. "
        "Compare bootstrap()."
    ]


def _name(way: Any) -> str:
    return way if isinstance(way, str) else str(getattr(way, "name", None) or "group")


def _keys(distinct: Any) -> Array:
    values = np.asarray(distinct)
    if kind_of(pd.Series(values)) != "number":
        return pd.util.hash_array(values.astype(object), categorize=False)
    if values.dtype.kind != "f":
        return pd.util.hash_array(values.astype(np.int64))
    # An id may be 7 in one chunk and 7.0 in another.
    values = values.astype(np.float64)
    is_whole = (values == np.round(values)) & (np.abs(values) < 2**63)
    return pd.util.hash_array(
        np.where(is_whole, (values * is_whole).astype(np.int64), values.view(np.int64))
    )


def _sum(fit: Fit, ways: list[Any], sample: Sample) -> list[_Scores]:
    groupings = [(c, _keys(ids)) for c, ids in (cluster_codes(sample, way) for way in ways)]
    reaches: list[list[tuple[Array, Array]]] = [[], [], []]
    if fit.absorbed:
        for levels, weights in zip(fit.absorbed.codes(sample), fit.absorbed.table.weights):
            for reach, (codes, keys) in zip(reaches, groupings):
                least = np.full(len(weights), _LARGEST_KEY, np.uint64)
                greatest, met = np.zeros_like(least), keys[codes]
                np.minimum.at(least, levels, met)
                np.maximum.at(greatest, levels, met)
                reach.append((least, greatest))
    if len(ways) == 2:
        (first, first_keys), (second, second_keys) = groupings
        groupings.append(pd.factorize(pd.util.hash_array(first_keys)[first] + second_keys[second]))
    sums = [np.zeros((fit.basis.rank, len(keys))) for _, keys in groupings]
    for span, rows, resid in fit.scored_blocks(sample):
        rows *= resid[:, None]
        for by_cluster, (codes, _) in zip(sums, groupings):
            for total, column in zip(by_cluster, rows.T):
                np.add.at(total, codes[span], column)
    return [_Scores(g[1], total, reach) for g, total, reach in zip(groupings, sums, reaches)]


def _merge(first: list[_Scores], second: list[_Scores]) -> list[_Scores]:
    return [a.merge(b) for a, b in zip(first, second)]
