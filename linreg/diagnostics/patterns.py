"""What the report looks for: the strongest curve, the strongest funnel, and remote rows."""

import itertools
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import special

from linreg.arrays import Array, column_norms, ratio
from linreg.diagnostics.collinearity import base_terms
from linreg.distributions import t_pvalue
from linreg.fit.observations import Observations
from linreg.solvers.rank import find_basis
from linreg.solvers.triangle import triangulate

# A pattern large enough to matter is plain in this many rows.
_MOST_ROWS, _MOST_NUMBERS = 20_000, 5_000_000
_MOST_PREDICTORS, _MOST_CROSSED = 100, 8
FITTED = "the fitted values"


class Pattern(NamedTuple):
    """``pvalue`` allows for all the patterns that were tried."""

    where: str  # a term's code, or FITTED
    shape: str
    size: float
    pvalue: float


@dataclass(frozen=True, eq=False)
class Scene:
    """Some rows with their residuals, and standardized things to look along."""

    columns: Array  # the weighted model columns
    roots: Array
    resid: Array
    standardized: Array
    predictors: dict[str, Array]
    indicators: dict[str, Array]

    @classmethod
    def of(cls, observed: Observations) -> "Scene":
        """All rows, or a seeded sample of them."""
        fit = observed.estimate
        design, sample = fit.design, observed.rows.in_memory("Diagnostics")
        size = min(_MOST_ROWS, max(_MOST_NUMBERS // design.width, 4 * design.width))
        rows = np.arange(fit.nobs)
        if fit.nobs > size:
            rows = np.sort(np.random.default_rng(0).choice(fit.nobs, size, replace=False))
        part = sample.take(rows)
        matrix = part.matrix()[:, design.columns]
        roots = np.ones(len(rows)) if part.root_weights is None else part.root_weights
        predictors = {FITTED: observed.fitted[rows]}
        indicators: dict[str, Array] = {}
        for term in base_terms(design)[:_MOST_PREDICTORS]:
            variable, values = design.variables[term.variables[0]], part.variable(term.variables[0])
            if variable.levels is not None and len(variable.levels) <= 20:
                indicators |= {
                    f"{term.label} = {level}": values == at
                    for at, level in enumerate(variable.levels)
                }
            elif variable.levels is None and variable.suffixes is None:
                predictors[variable.recipe.expression.code] = values.astype(float)
        varied = {
            k: (x - x.mean()) / x.std()
            for k, x in predictors.items()
            if np.ptp(x) > 1e-10 * np.abs(x).max()
        }
        if len(design.names) == 1 + design.intercept and len(varied) > 1:
            varied.pop(FITTED, None)
        leverage = observed.leverage[rows] if fit.transform.has_leverage else 0.0
        resid = observed.weighted_resid[rows]
        standardized = ratio(resid, np.sqrt(np.ones(len(rows)) - leverage))
        return cls(matrix * roots[:, None], roots, resid, standardized, varied, indicators)


def strongest_curve(scene: Scene) -> Pattern | None:
    """Try adding each square, cube and product. The size is the share of residual variance."""
    trials = {
        (k, shape): x**n
        for k, x in scene.predictors.items()
        for shape, n in (("square", 2), ("cube", 3))
    }
    named = [k for k in scene.predictors if k != FITTED]
    for a, b in itertools.combinations(named if len(named) <= _MOST_CROSSED else [], 2):
        trials[f"{a}:{b}", "product"] = scene.predictors[a] * scene.predictors[b]
    basis, _ = find_basis(triangulate(scene.columns), scene.columns.shape[1])
    df = len(scene.resid) - basis.rank - 1
    if not trials or df < 2:
        return None
    q, extra = (
        basis.project(scene.columns),
        np.array(list(trials.values())).T * scene.roots[:, None],
    )
    left, resid = extra - q @ (q.T @ extra), scene.resid - q @ (scene.resid @ q)
    if not (is_new := column_norms(left) > 1e-5 * column_norms(extra)).any():
        return None
    left = left[:, is_new] / column_norms(left[:, is_new])
    slopes = resid @ left
    after = resid[:, None] - left * slopes
    slack = np.maximum(1 - column_norms(q.T)[:, None] ** 2 - left**2, 1e-8)
    # The larger of the classical and the HC2 error, so that a funnel is not taken for a curve.
    errors = np.maximum(
        column_norms(after) / np.sqrt(df), column_norms(left * after / np.sqrt(slack))
    )
    t = np.abs(slopes) / (errors + 1e-300)
    keys, shares = list(itertools.compress(trials, is_new)), slopes**2 / resid.dot(resid)
    pvalues = np.minimum(t_pvalue(t, df) * len(t), 1)
    # A named term is better advice than the fitted values, and a square than a cube.
    merit = shares * [
        (0.6 if where == FITTED else 1) * (0.8 if shape == "cube" else 1) for where, shape in keys
    ]
    best = int(np.argmax(merit * (pvalues < 0.01)) if pvalues.min() < 0.01 else t.argmax())
    return Pattern(*keys[best], float(shares[best]), float(pvalues[best]))


def strongest_funnel(scene: Scene) -> Pattern | None:
    """Glejser's test along each direction. The size is the spread at one end over the other."""
    trials = {(k, "along"): x for k, x in scene.predictors.items()}
    trials |= {(k, "towards the ends of"): np.abs(x) for k, x in scene.predictors.items()}
    trials |= {(k, "where"): x.astype(float) for k, x in scene.indicators.items()}
    known = ~np.isnan(scene.standardized)
    sizes = np.abs(scene.standardized[known])
    trials = {
        key: x[known] for key, x in trials.items() if len(sizes) > 5 and np.ptp(x[known]) > 1e-8
    }
    if not trials or np.ptp(sizes) <= 1e-10 * sizes.max():
        return None
    along = np.array([x - x.mean() for x in trials.values()]).T
    # The roots, as in the scale-location plot, so that a few large residuals do not drown it.
    roots = np.sqrt(sizes) - np.sqrt(sizes).mean()
    r = np.abs(roots @ along) / (column_norms(along) * np.linalg.norm(roots))
    best, df = int(r.argmax()), len(sizes) - 2
    x = along[:, best]
    low, high = np.quantile(x, [0.25, 0.75])
    if low == high:
        low, high = (low, x[x > low].min()) if x.max() > low else (x[x < high].max(), high)
    pvalue = t_pvalue(r[best] * np.sqrt(df / max(1 - r[best] ** 2, 1e-300)), df) * len(trials)
    size = sizes[x >= high].mean() / max(sizes[x <= low].mean(), 1e-300)
    return Pattern(*list(trials)[best], float(size), float(min(pvalue, 1)))


def remoteness(observed: Observations, rows: Array) -> tuple[Array, Array]:
    """Mahalanobis distances of some rows, and the chance that normal data has a row as far out.

    Only the plain predictors count, since in any data some square or product is far out.
    """
    fit = observed.estimate
    design, n = fit.design, fit.nobs
    variables = [term.variables[0] for term in base_terms(design)]
    plain = [
        observed.sample.variable(at) for at in variables if design.variables[at].levels is None
    ]
    x = np.array([v if v.ndim == 1 else v[:, 0] for v in plain], dtype=float).reshape(-1, n)
    x = x[np.ptp(x, axis=1) > 0]
    x = (x - x.mean(axis=1, keepdims=True)) / x.std(axis=1, keepdims=True)
    values, vectors = np.linalg.eigh(x @ x.T)
    kept = values > 1e-10 * n
    shares = column_norms((vectors[:, kept] / np.sqrt(values[kept])).T @ x[:, rows]) ** 2
    k = int(kept.sum())
    tails = special.betainc((n - k - 1) / 2, k / 2, np.maximum(1 - shares * n / (n - 1), 0))
    return np.sqrt(shares * n), tails * n if k else np.ones(len(rows))
