"""Exact quantile regression: the dual linear program, on as few rows as will do.

Only rows near the fitted plane decide it; of the others the side is all that matters (Portnoy
and Koenker). So a cheap guess picks a band of rows, HiGHS solves with the others held to their
sides, and the answer is the optimum of the whole problem if they all stay there.
"""

import math

import numpy as np
import scipy

from linreg.arrays import EPS, Array
from linreg.errors import ConvergenceError

_SMALL = 1500
_NEWTON_STEPS = 8


def solve_quantile(q: Array, y: Array, tau: float) -> Array:
    """The coefficients on orthonormal columns ``q`` that minimize the check loss."""
    rows, rank = q.shape
    size = max(_SMALL // 2, int(1.5 * math.sqrt(rows * rank)), 20 * rank)
    effects = _guess(q, y, tau, size) if rows > 2 * size else y @ q
    reach = np.sqrt(np.einsum("ij,ij->i", q, q)) + 1e-300
    banded = np.zeros(rows, dtype=bool) if rows > 2 * size else np.ones(rows, dtype=bool)
    for _ in range(60):
        resid = y - q @ effects
        if not banded.all():
            banded[_nearest(resid / reach, size)] = True
        band = np.flatnonzero(banded)
        pull = np.where(banded, 0.0, tau - (resid < 0)) @ q
        move = _solve_band(q[band], resid[band], tau, pull)
        if move is None and banded.all():
            break
        if move is None:
            size *= 2
            continue
        effects = effects + move
        after = y - q @ effects
        rounding = 64 * EPS * (np.abs(y) + reach * np.linalg.norm(effects))
        crossed = ~banded & ((after < 0) != (resid < 0)) & (np.abs(after) > rounding)
        # The program is solved to a tolerance relative to the residuals that it was given.
        is_sharp = _typical(resid[band]) <= 100 * max(_typical(after[band]), rounding.mean())
        if not crossed.any() and is_sharp:
            return effects
        if crossed.sum() < size:
            banded |= crossed
        else:
            effects, size = effects - move, 2 * size
    raise ConvergenceError("The linear program of the quantile regression could not be solved.")


def _nearest(resid: Array, size: int) -> Array:
    return np.argpartition(np.abs(resid), min(size, len(resid) - 1))[: size + 1]


def _typical(resid: Array) -> float:
    return float(np.median(np.abs(resid))) or float(np.abs(resid).mean()) or 1.0


def _solve_band(q: Array, resid: Array, tau: float, pull: Array) -> Array | None:
    """Maximize resid'd for tau - 1 <= d <= tau and q'd = -pull; the multipliers are the move."""
    unit, stretch = _typical(resid), 1 / (np.abs(q).mean() or 1.0)
    program = scipy.optimize.linprog(
        -resid / unit,
        A_eq=q.T * stretch,
        b_eq=-pull * stretch,
        bounds=(tau - 1, tau),
        method="highs-ds",
        options={"presolve": False, "dual_feasibility_tolerance": 1e-10},
    )
    return -program.eqlin.marginals * (unit * stretch) if program.success else None


def _guess(q: Array, y: Array, tau: float, size: int) -> Array:
    """The exact fit of a sample, then Newton steps with the density estimated near the plane."""
    rows = len(y)
    picked = np.random.default_rng(0).choice(rows, size, replace=False)
    effects = y @ q
    move = _solve_band(q[picked], y[picked] - q[picked] @ effects, tau, np.zeros(q.shape[1]))
    effects = effects if move is None else effects + move
    resid = y - q @ effects
    for _ in range(_NEWTON_STEPS):
        signs = tau - (resid < 0)
        near = _nearest(resid, max(4 * size, int(min(tau, 1 - tau) * rows / 10)))
        # The small ridge keeps a column with no row in the band from taking an endless step.
        gram = q[near].T @ q[near] + 0.01 * len(near) / rows * np.eye(q.shape[1])
        move = np.linalg.solve(gram, signs @ q) * 2 * np.abs(resid[near]).max()
        for _ in range(4):
            trial = resid - q @ move
            if trial @ (tau - (trial < 0)) < resid @ signs:
                effects, resid = effects + move, trial
                break
            move /= 3
        else:
            break
    return effects


def kernel_meat(q: Array, resid: Array, tau: float) -> Array:
    """Powell's sandwich with Hall and Sheather's bandwidth, as R's ``se="ker"``."""
    normal = scipy.special.ndtri
    point = normal(tau)
    density = math.exp(-point * point / 2) / math.sqrt(2 * math.pi)
    width = (normal(0.975) ** 2 * 1.5 * density**2 / (2 * point**2 + 1) / len(q)) ** (1 / 3)
    while not width < min(tau, 1 - tau):
        width /= 2
    spread = min(resid.std(ddof=1), np.ptp(np.quantile(resid, [0.25, 0.75])) / 1.34)
    if not spread > 0:
        return np.full((q.shape[1],) * 2, np.nan)
    width = (normal(tau + width) - normal(tau - width)) * spread
    kernel = np.exp(-((resid / width) ** 2) / 2) / (width * math.sqrt(2 * math.pi))
    bread = np.linalg.inv((q.T * kernel) @ q)
    return tau * (1 - tau) * bread @ bread
