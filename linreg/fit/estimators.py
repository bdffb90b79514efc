"""Fits that share the design and basis of least squares but choose other coefficients."""

import dataclasses
from typing import NamedTuple

import numpy as np

from linreg.arrays import Array
from linreg.errors import DataError
from linreg.fit.passes import weighted_blocks
from linreg.fit.record import Fit
from linreg.rows.sample import allocate
from linreg.solvers import teaching
from linreg.solvers.quantile import kernel_meat, residuals, solve_quantile
from linreg.solvers.reweighted import Loss, Reweighted, reweight
from linreg.solvers.solution import Solution

METHODS = ("qr", "pinv", "cholesky", "gram-schmidt", "gradient-descent")


def solve_by(fit: Fit, method: str, maxiter: int) -> tuple[Fit, Array | None]:
    """The fit with the coefficients that ``method`` reaches, and its history of losses.

    Rank and standard errors stay those of the QR, so that only the solver is compared.
    """
    basis, coef, losses = fit.basis, fit.solution.coef.copy(), None
    if method == "qr" or not basis.rank:
        return fit, None
    if method == "pinv":
        return minimum_norm(fit), None
    purpose = f"method={method!r}"
    sample = fit.rows.in_memory(purpose)
    matrix = allocate(fit.nobs, fit.design.width, purpose)
    for span, block in weighted_blocks(sample, fit.transform):
        matrix[span] = block
    x, y = matrix[:, fit.design.columns][:, basis.kept], matrix[:, -1]
    if method == "cholesky":
        coef[basis.kept] = teaching.normal_equations(x, y)
    elif method == "gram-schmidt":
        coef[basis.kept] = teaching.gram_schmidt(x, y)
    else:
        constants = np.flatnonzero((x == matrix[:, :1]).all(axis=0))
        constant = int(constants[0]) if len(constants) else None
        coef[basis.kept], losses = teaching.gradient_descent(x, y, constant, maxiter)
    solution = dataclasses.replace(fit.solution, coef=coef, tail=None)
    return dataclasses.replace(fit, solution=solution), losses


def minimum_norm(fit: Fit) -> Fit:
    """The solution of least length among those that aliased columns allow."""
    coef = teaching.minimum_norm(fit.solution.coef, fit.basis.null)
    solution = dataclasses.replace(fit.solution, coef=coef)
    return dataclasses.replace(fit, solution=solution, tie_break="minimum norm")


class Problem(NamedTuple):
    """A least-squares fit with its rows at hand, as the start of a fit by another loss."""

    start: Fit
    q: Array
    y: Array

    @classmethod
    def of(cls, start: Fit, name: str) -> "Problem":
        """Gather Q and the response."""
        sample = start.rows.in_memory(name)
        if not start.df_resid or not start.basis.rank:
            raise DataError(f"{name} needs at least one coefficient, and more rows than that.")
        return cls(start, start.basis_rows(name), sample.response() - sample.offset())

    def robust(self, loss: Loss, scale: float | None, maxiter: int) -> tuple[Fit, Reweighted]:
        """The M-estimate."""
        outcome = reweight(self.q, self.y, loss, scale, maxiter)
        return self._at(outcome.effects), outcome

    def quantile(self, tau: float) -> tuple[Fit, Array]:
        """The regression quantile, and the covariance of its effects."""
        effects = solve_quantile(self.q, self.y, tau)
        fit = self._at(effects)
        resid = residuals(self.y, self.q, effects) * (not fit.is_perfect)
        return fit, kernel_meat(self.q, resid, tau)

    def _at(self, effects: Array) -> Fit:
        old, basis = self.start.solution, self.start.basis
        coef, move = np.zeros(len(old.coef)), effects - old.effects
        coef[basis.kept] = basis.inverse @ effects
        solution = Solution(basis, effects, coef, old.ssr + float(move.dot(move)))
        return (
            self.start
            if self.start.is_perfect
            else dataclasses.replace(self.start, solution=solution)
        )
