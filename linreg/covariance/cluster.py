"""Covariances for errors that are correlated within clusters, one way or two."""

import dataclasses
import functools
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from linreg.arrays import Array, ratio
from linreg.covariance.covariance import Covariance, sandwich
from linreg.covariance.dependence import Dependence, cluster_codes, split_groups
from linreg.data.columns import kind_of
from linreg.errors import DataError, UnavailableError
from linreg.fit.estimate import Estimate
from linreg.fit.observations import Observations
from linreg.rows.sample import Sample
from linreg.rows.stream import Stream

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


def clustered(
    observed: Observations, groups: Any = None, use_correction: bool = True
) -> Covariance:
    """As R's ``vcovCL`` with HC1, or as fixest when effects are absorbed."""
    fit, ways = observed.estimate, split_groups(groups)
    names = [way for way in ways if isinstance(way, str)]
    if len(names) < len(ways) and isinstance(observed.rows, Stream):
        raise UnavailableError("For data read in chunks, give the clusters as column names.")
    scores = observed.rows.reduce(functools.partial(_sum, fit, ways), _merge, names)
    sizes = [len(way.keys) for way in scores]
    fewest = min(sizes)
    if fewest < 2:
        raise DataError("All rows are in one cluster. Clustered errors need two or more.")
    nested = [
        at
        for at in range(len(fit.design.absorbed))
        if any((way.reach[at][0] >= way.reach[at][1]).all() for way in scores[: len(ways)])
    ]
    # Effects nested in the clusters cost nothing more: the clusters have paid for them.
    parameters = fit.parameters - fit.transform.df_of(nested)
    meat = np.zeros((fit.basis.rank,) * 2)
    for way, size, sign in zip(scores, sizes, (1, 1, -1)):
        size = fewest if fit.design.absorbed else size
        correction = size / (size - 1) * ratio(fit.nobs - 1, fit.nobs - parameters)
        meat += sign * (correction if use_correction else 1) * (way.sums @ way.sums.T)
    label = " and ".join(f"{_name(way)} ({size:,})" for way, size in zip(ways, sizes))
    few = f"With {fewest} clusters these standard errors tend to be too small. Compare bootstrap()."
    covariance = Covariance(
        "cluster",
        f"clustered by {label}",
        fewest - 1,
        meat=sandwich(observed, meat),
        dependence=Dependence(tuple(ways)),
        short_label=f"clusters: {label}",
        cautions=(few,) if fewest < _FEW_CLUSTERS else (),
    )
    return _repaired(fit, covariance) if len(ways) > 1 else covariance


def _repaired(fit: Estimate, covariance: Covariance) -> Covariance:
    """Cameron, Gelbach and Miller's cure, in the orthonormal basis so that units do not matter."""
    assert covariance.meat is not None
    if (
        np.isnan(covariance.meat).any()
        or not np.isnan(covariance.variances(fit.basis.inverse)).any()
    ):
        return covariance
    values, vectors = np.linalg.eigh(covariance.meat)
    note = (
        "Two-way clustering gave a negative variance, so the negative eigenvalues of the "
        "covariance were set to 0. Compare clustering on the coarser of the two alone."
    )
    meat = vectors * np.maximum(values, 0) @ vectors.T
    return dataclasses.replace(covariance, meat=meat, notes=(note,))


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


def _sum(fit: Estimate, ways: list[Any], sample: Sample) -> list[_Scores]:
    groupings = [(c, _keys(ids)) for c, ids in (cluster_codes(sample, way) for way in ways)]
    reaches: list[list[tuple[Array, Array]]] = [[], [], []]
    for levels, size in fit.transform.levels(sample):
        for reach, (codes, keys) in zip(reaches, groupings):
            least = np.full(size, _LARGEST_KEY, np.uint64)
            greatest, met = np.zeros_like(least), keys[codes]
            np.minimum.at(least, levels, met)
            np.maximum.at(greatest, levels, met)
            reach.append((least, greatest))
    if len(ways) == 2:
        (first, first_keys), (second, second_keys) = groupings
        groupings.append(pd.factorize(pd.util.hash_array(first_keys)[first] + second_keys[second]))
    sums = [np.zeros((fit.basis.rank, len(keys))) for _, keys in groupings]
    for span, rows, resid in fit.scores(sample):
        rows *= resid[:, None]
        for by_cluster, (codes, _) in zip(sums, groupings):
            for total, column in zip(by_cluster, rows.T):
                np.add.at(total, codes[span], column)
    return [_Scores(g[1], total, reach) for g, total, reach in zip(groupings, sums, reaches)]


def _merge(first: list[_Scores], second: list[_Scores]) -> list[_Scores]:
    return [a.merge(b) for a, b in zip(first, second)]
