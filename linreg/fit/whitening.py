"""Correlated errors, made independent by one linear map of the rows."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import scipy

from linreg.arrays import Array
from linreg.design.sample import Sample
from linreg.errors import ConvergenceError, DataError
from linreg.solvers.rank import find_basis
from linreg.solvers.solution import is_exact, solve
from linreg.solvers.triangle import triangulate

_MOST_STEPS = 500


@dataclass(frozen=True, eq=False)
class Whitened:
    """The whitened rows, for errors whose covariance is a multiple of ``root @ root.T``."""

    matrix: Array
    log_determinant: float
    root: Array | None = None
    # For autoregressive errors: the sparse inverse of the root, and the process.
    band: Any = None
    rho: Array | None = None
    variance: float | None = None

    def blocks(self, sample: Sample) -> Iterator[tuple[slice, Array]]:
        """Copies of the whitened rows."""
        for span, _ in sample.spans(sample.block_rows):
            yield span, np.array(self.matrix[span], order="F")

    def whiten(self, columns: Array) -> Array:
        """Further columns, whitened as the rows were."""
        if self.root is not None:
            return scipy.linalg.solve_triangular(self.root, columns, lower=True)
        return self.band @ columns

    def correlate(self, noise: Array) -> Array:
        """Independent noise, given the covariance of the errors."""
        if self.root is not None:
            return self.root @ noise
        return scipy.sparse.linalg.spsolve_triangular(self.band, noise)


def whiten_known(sample: Sample, sigma: Array) -> Whitened:
    """Whiten for the covariance ``sigma`` of the rows used."""
    root, failed = scipy.linalg.lapack.dpotrf(sigma, lower=True)
    if failed or (np.diag(root) ** 2 <= 1e-14 * np.diag(sigma)).any():
        raise DataError(
            "sigma is not positive definite, so it is not a covariance matrix that can be "
            "inverted. Check it for repeated rows and for correlations of 1 or more."
        )
    matrix = scipy.linalg.solve_triangular(root, sample.matrix(), lower=True)
    return Whitened(matrix, 2 * float(np.log(np.diag(root)).sum()), root)


def whiten_autoregressive(sample: Sample, order: int) -> Whitened:
    """Alternate least squares and Yule-Walker until the process settles (Prais-Winsten)."""
    raw = sample.matrix()[:, sample.design.columns.start :]
    rho, whitened = np.zeros(order), raw
    for _ in range(_MOST_STEPS):
        basis, rest = find_basis(triangulate(whitened), raw.shape[1] - 1)
        solution = solve(basis, rest[:, 0])
        if is_exact(solution):
            raise DataError("The fit is perfect, so there are no errors to model. Use ols.")
        resid = raw[:, -1] - raw[:, :-1] @ solution.coef
        moments = np.array([resid[lag:] @ resid[: len(resid) - lag] for lag in range(order + 1)])
        previous, rho = rho, scipy.linalg.solve_toeplitz(moments[:-1], moments[1:])
        # In units of the innovations' variance, which is then the fit's scale.
        moments /= moments[0] - rho @ moments[1:]
        band = _band(rho, moments, len(raw))
        if np.abs(rho - previous).max() < 1e-10:
            log_determinant = -2 * float(np.log(band.diagonal()).sum())
            return Whitened(band @ sample.matrix(), log_determinant, None, band, rho, moments[0])
        whitened = band @ raw
    raise ConvergenceError(
        f"The autoregression did not settle in {_MOST_STEPS} steps. The errors may be close to a "
        "random walk: difference the data, or use ols with cov_type='HAC'."
    )


def _band(rho: Array, autocovariances: Array, rows: int) -> Any:
    order = len(rho)
    start = np.linalg.inv(np.linalg.cholesky(scipy.linalg.toeplitz(autocovariances[:order])))
    diagonals = np.repeat(np.append(1.0, -rho)[:, None], rows, axis=1)
    for lag in range(order):
        diagonals[lag, : order - lag] = np.diag(start, -lag)
    return scipy.sparse.dia_array((diagonals, -np.arange(order + 1)), (rows, rows)).tocsr()
