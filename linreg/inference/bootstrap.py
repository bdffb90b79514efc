"""Bootstrap replicates of the coefficients or of any statistic, and intervals from them."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import special

from linreg.arrays import Array, ratio
from linreg.covariance.covariance import coefficient_directions, coefficient_values
from linreg.errors import UnavailableError
from linreg.fit.least_squares import least_squares
from linreg.fit.record import Fit
from linreg.fit.whitening import Whitened
from linreg.inference.resampling import Scheme
from linreg.progress import progress
from linreg.rows.sample import Sample, allocate

_BATCH_NUMBERS = 400_000
_MOST_PRODUCTS = 30_000_000
_JACKKNIFE_GROUPS = 500

# A function of a resample's fit, of the rows drawn (None: all), and of the pick that gave each.
Statistic = Callable[[Fit, Array | None, Array | None], Array]


@dataclass(frozen=True, eq=False)
class Bootstrap:
    """Replicates come one in each row, all NaN for a resample that lost rank."""

    fit: Fit
    scheme: Scheme
    statistic: Statistic | None

    def __post_init__(self) -> None:
        if isinstance(self.fit.transform, Whitened):
            raise UnavailableError(
                "Resampling would break the correlation that this fit models. "
                "Use simulate(), or the block bootstrap of an ols fit."
            )
        if not self.fit.df_resid:
            raise UnavailableError("The fit has no residual degrees of freedom to resample.")

    @property
    def sample(self) -> Sample:
        """The rows that are resampled."""
        return self.fit.rows.in_memory("The bootstrap")

    def replicates(self, number: int, generator: np.random.Generator) -> Array:
        """Draw and fit ``number`` resamples."""
        scheme, parts = self.scheme, []
        with progress("Bootstrap", "fits", number) as bar:
            for size in self._batches(number):
                draws = scheme.draw(generator, size)
                if self._needs_refits:
                    for resample in self._resamples(draws):
                        parts.append(self._refit(*resample)[None])
                        bar.update()
                    continue
                if scheme.keeps_design:
                    parts.append(
                        self._coefficients(scheme.errors(self.fit, draws) @ self._basis_rows)
                    )
                else:
                    parts.append(self._reweighted(scheme.counts(draws)))
                bar.update(size)
        return np.vstack(parts)

    @cached_property
    def acceleration(self) -> Array:
        """BCa's correction for skewness, from the jackknife."""
        groups = self.scheme.jackknife_groups(_JACKKNIFE_GROUPS)
        parts, start = [], 0
        for size in self._batches(groups.max() + 1):
            kept = groups != np.arange(start, start + size)[:, None]
            start += size
            if self._needs_refits:
                for rows, picks in map(self.scheme.rows, map(np.flatnonzero, kept)):
                    parts.append(self._refit(self.sample.take(rows), rows, picks)[None])
            else:
                parts.append(self._reweighted(kept.astype(float)))
        values = np.vstack(parts)
        values = values[~np.isnan(values).all(axis=1)]
        influence = values.mean(axis=0) - values
        return np.nan_to_num(
            ratio((influence**3).sum(axis=0), 6 * (influence**2).sum(axis=0) ** 1.5)
        )

    @cached_property
    def estimate(self) -> Array:
        """The statistic of the fit itself."""
        return self._measure(self.fit, None, None)

    @property
    def _needs_refits(self) -> bool:
        return bool(self.statistic or self.fit.absorbed)

    def _batches(self, number: int) -> Iterable[int]:
        size = max(8, _BATCH_NUMBERS // max(self.fit.nobs, self.fit.basis.rank**2))
        return (min(size, number - start) for start in range(0, number, size))

    def _resamples(self, draws: Array) -> Iterator[tuple[Sample, Array | None, Array | None]]:
        sample = self.sample
        if self.scheme.keeps_design:
            fitted, roots = self.fit.fitted, sample.root_weights
            for errors in self.scheme.errors(self.fit, draws):
                yield (
                    sample.with_response(fitted + (errors if roots is None else errors / roots)),
                    None,
                    None,
                )
        else:
            for rows, picks in map(self.scheme.rows, draws):
                yield sample.take(rows), rows, picks

    def _refit(self, sample: Sample, rows: Array | None, picks: Array | None) -> Array:
        fit = least_squares(sample.design, sample)
        if fit.basis.rank < self.fit.basis.rank:
            return np.full(len(self.estimate), np.nan)
        return self._measure(fit, rows, picks)

    def _measure(self, fit: Fit, rows: Array | None, picks: Array | None) -> Array:
        return self.statistic(fit, rows, picks) if self.statistic else coefficient_values(fit)

    @cached_property
    def _basis_rows(self) -> Array:
        return self.fit.basis_rows("The bootstrap")

    @cached_property
    def _products(self) -> Array | None:
        """Each row's products of Q and the residual, so that counts times this is every Gram."""
        first, second = np.triu_indices(self.fit.basis.rank + 1)
        if len(first) * self.fit.nobs > _MOST_PRODUCTS:
            return None
        rows = np.vstack([self._basis_rows.T, self.fit.weighted_resid])
        products = rows[first] * rows[second]
        if self.scheme.clusters is not None:
            return np.array([np.bincount(self.scheme.clusters, product) for product in products]).T
        return products.T

    def _reweighted(self, counts: Array) -> Array:
        """In the basis Q a resample's normal equations are near the identity, so they are safe."""
        rank = self.fit.basis.rank
        grams = np.empty((len(counts), rank + 1, rank + 1))
        if self._products is not None:
            first, second = np.triu_indices(rank + 1)
            grams[:, first, second] = grams[:, second, first] = counts @ self._products
        else:
            rows = np.column_stack([self._basis_rows, self.fit.weighted_resid])
            for gram, each in zip(grams, counts):
                each = each if self.scheme.clusters is None else each[self.scheme.clusters]
                gram[:] = (rows.T * each) @ rows
        # No eigenvalue is below 1 less the distance from the identity, so few need computing.
        normal = grams[:, :rank, :rank]
        lost = np.linalg.norm(normal - np.eye(rank), axis=(1, 2)) > 0.99
        lost[lost] = np.linalg.eigvalsh(normal[lost])[:, :1].min(axis=1, initial=1) < 1e-10
        moves = np.full((len(counts), rank), np.nan)
        moves[~lost] = np.linalg.solve(normal[~lost], grams[~lost, :rank, rank:])[..., 0]
        return self._coefficients(moves)

    def _coefficients(self, moves: Array) -> Array:
        return coefficient_values(self.fit) + moves @ coefficient_directions(self.fit).T


def percentile_interval(samples: Array, alpha: float) -> Array:
    """The limits for each column, one pair in each row."""
    return np.quantile(samples, [alpha / 2, 1 - alpha / 2], axis=0).T


def bca_interval(samples: Array, estimate: Array, acceleration: Array, alpha: float) -> Array:
    """Efron's bias-corrected and accelerated limits. NaN if all replicates are on one side."""
    below = (samples < estimate).mean(axis=0) + (samples == estimate).mean(axis=0) / 2
    bias = special.ndtri(np.where((below > 0) & (below < 1), below, np.nan))
    normal = bias + special.ndtri([[alpha / 2], [1 - alpha / 2]])
    levels = special.ndtr(bias + ratio(normal, 1 - acceleration * normal)).T
    pairs = zip(samples.T, levels)
    return np.array([pair if np.isnan(pair.sum()) else np.quantile(x, pair) for x, pair in pairs])


def simulate(fit: Fit, number: int, generator: np.random.Generator) -> Array:
    """Responses drawn from the fitted model with normal errors, one set in each column."""
    sample = fit.rows.in_memory("Simulation")
    if not fit.df_resid:
        raise UnavailableError("The fit has no residual degrees of freedom, so no noise level.")
    noise = allocate(fit.nobs, number, "The simulation")
    generator.standard_normal(out=noise.T)
    if isinstance(fit.transform, Whitened):
        noise = fit.transform.errors.correlate(noise)
    roots = 1.0 if sample.root_weights is None else sample.root_weights[:, None]
    noise *= np.sqrt(fit.scale) / roots
    noise += fit.fitted[:, None]
    return noise
