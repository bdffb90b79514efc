"""CR2 and CR3: clustered covariances that undo the shrinkage of each cluster's residuals."""

import dataclasses
import math
from typing import Literal

import numpy as np

from linreg.arrays import Array
from linreg.covariance.cluster import with_lone_directions
from linreg.covariance.covariance import Covariance
from linreg.covariance.dependence import Dependence
from linreg.covariance.grouping import Drawn, name_of, require_several
from linreg.covariance.products import WHOLE, Clustering
from linreg.covariance.satterthwaite import Satterthwaite
from linreg.errors import LimitError, UnavailableError
from linreg.fit.observations import Observations
from linreg.rows.sample import Sample

Kind = Literal["CR2", "CR3"]

# Below this leverage a power series is quicker than eigenvectors.
_SMALL = 0.2
# Operations that take a second or two, and numbers that take 400 MB.
_AFFORDABLE_WORK, _AFFORDABLE_NUMBERS = 3e10, 5e7
_MOST_NUMBERS = 4e8


def why_undefined(observed: Observations, ways: int) -> str | None:
    """What there is no CR2 for, if this is such a case."""
    if ways > 1:
        return "several ways"
    fit = observed.estimate
    return "this estimator" if fit.equations is not None or fit.transform.mixes_rows else None


def is_affordable(clustering: Clustering) -> bool:
    """Whether CR2 and its tests cost little, or at least not far more than the fit."""
    rows, clusters = clustering.sizes.sums.sum(), len(clustering.sizes.keys)
    k, m = clustering.observed.estimate.basis.rank, clustering.width
    eigenvectors = 20 * min(clusters, 5 * m) * m**3
    work = 4 * rows * m**2 + eigenvectors + clusters * min(clusters, m) * m * k**2
    is_quick = work <= max(_AFFORDABLE_WORK, 40 * rows * k**2)
    return is_quick and _numbers(clustering) <= _AFFORDABLE_NUMBERS


def _numbers(clustering: Clustering) -> int:
    clusters, m = len(clustering.sizes.keys), clustering.width
    k = clustering.observed.estimate.basis.rank
    held = 1 if isinstance(clustering.observed.rows, Sample) else clusters
    return held * m * m + min(clusters, 2 * m * k) * k * (2 * k + m)


def by_row(observed: Observations, kind: Kind) -> Covariance:
    """With each row as a cluster."""
    rows = observed.repeated(f"{kind} without clusters")
    covariance = adjusted(Clustering(rows, Drawn(np.arange(len(rows.sample)))), kind, "row")
    label = f"heteroskedasticity-robust ({kind})"
    return dataclasses.replace(covariance, label=label, short_label=kind, dependence=Dependence())


def adjusted(clustering: Clustering, kind: Kind, noun: str = "cluster") -> Covariance:
    """Each cluster's residuals are multiplied by ``(I - H_g)**-0.5`` for CR2, ``**-1`` for CR3."""
    fit, clusters = clustering.observed.estimate, len(clustering.sizes.keys)
    require_several(clusters)
    if kind == "CR3" and fit.mixture is not None:
        raise UnavailableError("The jackknife of iv would have to refit both stages. Use CR2.")
    if _numbers(clustering) > _MOST_NUMBERS or not fit.transform.has_leverage:
        raise LimitError(
            f"{kind} for {clusters:,} {noun}s and {clustering.width:,} coefficients and absorbed "
            f"levels would hold over {_MOST_NUMBERS:,.0f} numbers. Use CR1 or HC1."
        )
    rank = fit.basis.rank
    meat, lone, spread = np.zeros((rank, rank)), [], None
    with clustering.products() as batches:
        for products in batches:
            inflated, whole = _inflated(products, rank, 0.5 if kind == "CR2" else 1.0)
            meat += inflated[:, :rank, -1].T @ inflated[:, :rank, -1]
            lone.append(whole[:, :rank])
            if kind == "CR2":
                more = Satterthwaite.of(products[:, :rank, :rank], inflated[:, :, :rank])
                spread = more if spread is None else spread.merge(more)
    label = f"{name_of(clustering.way)} ({clusters:,}), {kind}"
    covariance = Covariance(
        kind,
        f"clustered by {label}",
        clusters - 1,
        meat=meat if kind == "CR2" else meat * (clusters - 1) / clusters,
        dependence=Dependence((clustering.way,)),
        short_label=f"clusters: {label}",
        satterthwaite=spread,
    )
    return with_lone_directions(fit, covariance, np.vstack(lone), True, noun)


def _inflated(products: Array, rank: int, power: float) -> tuple[Array, Array]:
    """``(I - U'U)**-power U'[Q e]`` by cluster, and the directions in which U'U is 1."""
    grams = products[:, :, :-1]
    targets = np.dstack([products[:, :, :rank], products[:, :, -1:]])
    sizes = np.sqrt(np.einsum("gij,gij->g", grams, grams))
    is_small = sizes < _SMALL
    if is_small.any():
        small = slice(None) if is_small.all() else is_small
        own, term = grams[small], targets[small]
        total = term.copy()
        for order in range(math.ceil(-34 / math.log(max(sizes[small].max(), 1e-16))) - 1):
            term = own @ term
            term *= (power + order) / (order + 1)
            total += term
        targets[small] = total
    values, vectors = np.linalg.eigh(grams[~is_small])
    is_whole, flipped = values > WHOLE, vectors.transpose(0, 2, 1)
    factors = np.where(is_whole, np.inf, 1 - values) ** -power
    targets[~is_small] = vectors @ (factors[:, :, None] * (flipped @ targets[~is_small]))
    return targets, flipped[is_whole]
