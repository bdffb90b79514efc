"""What a transform may learn from a column exactly, whole or chunk by chunk."""

from dataclasses import dataclass, replace

import numpy as np

from linreg.arrays import Array


@dataclass(frozen=True)
class Moments:
    """The range of a column and the recurrence of its orthogonal polynomials.

    The recurrence up to degree d fixes a Gauss rule of d + 1 weighted points with the same
    moments as the data. Two summaries therefore merge by summarizing their rules together.
    """

    degree: int
    count: float
    low: float
    high: float
    mean: float
    distinct: Array  # up to degree + 1 different values, which bound the degree that exists
    centers: Array
    spreads: Array
    total: int | None = None  # the sum, if the column is of integers

    @classmethod
    def of(cls, x: Array, degree: int) -> "Moments":
        """The summary of the finite values of ``x``. The range of integers is exact."""
        if x.dtype.kind != "f" and len(x):
            low, high = int(x.min()), int(x.max())
            fits = max(-low, high) * len(x) < 2**63
            total = int(x.sum()) if fits else sum(x.tolist())
            return replace(cls.of(x.astype(np.float64), degree), low=low, high=high, total=total)
        if not np.isfinite(x.sum()):
            x = x[np.isfinite(x)]
        if not len(x):
            return cls(degree, 0, np.nan, np.nan, np.nan, x, x, x)
        distinct = np.unique(x[:200])
        if len(distinct) <= degree:
            distinct = np.unique(x)
        distinct = distinct[: degree + 1]
        recurrence = _recurrence(x, None, len(distinct) - 1)
        return cls(degree, len(x), x.min(), x.max(), recurrence[0], distinct, *recurrence[1:])

    def merge(self, other: "Moments") -> "Moments":
        """The summary of both columns together."""
        if not self.count or not other.count:
            return self if self.count else other
        nodes, weights = np.hstack([self._rule(self.mean), other._rule(self.mean)])
        distinct = np.union1d(self.distinct, other.distinct)[: self.degree + 1]
        shift, centers, spreads = _recurrence(nodes, weights, len(distinct) - 1)
        low, high = min(self.low, other.low), max(self.high, other.high)
        count, mean = self.count + other.count, self.mean + shift
        total = None if self.total is None or other.total is None else self.total + other.total
        return Moments(self.degree, count, low, high, mean, distinct, centers, spreads, total)

    def std(self, ddof: int = 1) -> float:
        """The standard deviation."""
        if not len(self.spreads) or self.count <= ddof:
            return 0.0
        return float(self.spreads[0] * np.sqrt(self.count / (self.count - ddof)))

    def polynomials(self, x: Array) -> Array:
        """Orthonormal polynomials of degree 1 and up at ``x``, one in each row."""
        out = np.empty((len(self.spreads), len(x)))
        x = x - self.mean
        for k, spread in enumerate(self.spreads):
            np.subtract(x, self.centers[k], out=out[k])
            if k:
                out[k] *= out[k - 1]
                out[k] -= self.spreads[k - 1] * (out[k - 2] if k > 1 else 1)
            out[k] /= spread
        out /= np.sqrt(self.count)
        return out

    def _rule(self, origin: float) -> Array:
        nodes, shares = _nodes_and_shares(self.centers, self.spreads)
        return np.array([nodes + (self.mean - origin), self.count * shares])


def gauss_rule(x: Array, weights: Array | None, most: int) -> tuple[Array, Array]:
    """Up to ``most`` values, with their shares, that have the first moments of ``x``."""
    mean, centers, spreads = _recurrence(x, weights, most - 1, negligible=1e-8 * np.abs(x).max())
    nodes, shares = _nodes_and_shares(centers, spreads)
    return nodes + mean, shares


def _nodes_and_shares(centers: Array, spreads: Array) -> tuple[Array, Array]:
    nodes, vectors = np.linalg.eigh(np.diag(centers) + np.diag(spreads, -1))
    return nodes, vectors[0] ** 2


def _recurrence(
    x: Array, weights: Array | None, degree: int, negligible: float = -1.0
) -> tuple[float, Array, Array]:
    """Stieltjes' procedure. It ends early at a ``negligible`` spread."""

    def average(values: Array) -> float:
        return float(values.sum() / len(x) if weights is None else weights @ values / weights.sum())

    mean = average(x)
    x = x - mean
    centers, spreads = [average(x)], [0.0]
    previous: Array | float = 0.0
    current: Array | float = 1.0
    for _ in range(degree):
        following = (x - centers[-1]) * current - spreads[-1] * previous
        if (spread := np.sqrt(average(following * following))) <= negligible:
            break
        spreads.append(spread)
        previous, current = current, following / spreads[-1]
        centers.append(average(x * current * current))
    return mean, np.array(centers), np.array(spreads[1:])
