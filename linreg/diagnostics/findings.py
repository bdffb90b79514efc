"""The seven checks of the report. Each needs a departure that is both clear and large."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import scipy

from linreg.arrays import Array, column_norms
from linreg.diagnostics import residuals
from linreg.diagnostics.collinearity import base_terms, collinear_terms, inflation
from linreg.diagnostics.influence import Deletions, require_noise
from linreg.diagnostics.patterns import FITTED, Scene, strongest_curve, strongest_funnel
from linreg.diagnostics.serial import autocorrelations
from linreg.errors import UnavailableError, listing
from linreg.fit.least_squares import aliased_names
from linreg.fit.record import Fit
from linreg.fit.whitening import Whitened
from linreg.inference.covariance import Covariance

# Seven checks at this level leave a sound model alone about 19 times in 20.
ALPHA = 0.01
CURVE_SHARE, SPREAD_RATIO, CORRELATION = 0.01, 1.25, 0.1
SKEWNESS, EXCESS_KURTOSIS, VIF = 0.5, 1.0, 10.0


@dataclass(frozen=True)
class Finding:
    """The outcome of one check.

    Attributes
    ----------
    check : str
        What was looked for.
    verdict : str
        ``"ok"``, ``"problem"``, ``"handled"`` (by the fit's covariance) or ``"not checked"``.
    evidence, advice : str
        What was seen, and the next step.
    rows, terms : sequence
        The labels of the rows or terms concerned, worst first.
    """

    check: str
    verdict: str
    evidence: str
    advice: str = ""
    rows: Sequence[Any] = ()
    terms: Sequence[str] = ()


def examine(fit: Fit, covariance: Covariance, has_formula: bool) -> list[Finding]:
    """Run every check."""
    checks = _Checks(fit, covariance, has_formula)
    findings = []
    for name, check in (
        ("Non-linearity", checks.curve),
        ("Non-constant variance", checks.funnel),
        ("Correlated errors", checks.correlation),
        ("Non-normality", checks.normality),
        ("Outliers", checks.outliers),
        ("High leverage", checks.leverage),
        ("Collinearity", checks.collinearity),
    ):
        try:
            if check != checks.collinearity:
                require_noise(fit, "This check")
            findings.append(Finding(name, *check()))
        except UnavailableError as error:
            findings.append(
                Finding(name, "not checked", str(error).partition(". ")[0].rstrip(".") + ".")
            )
    return findings


def _p(pvalue: float) -> str:
    return f"p = {pvalue:.2g}" if pvalue >= 1e-300 else "p < 1e-300"


def _fine(evidence: str, pvalue: float) -> tuple[Any, ...]:
    return "ok", evidence + (" That is too little to matter." if pvalue < ALPHA else "")


@dataclass
class _Checks:
    fit: Fit
    covariance: Covariance
    has_formula: bool

    @cached_property
    def scene(self) -> Scene:
        return Scene.of(self.fit)

    @cached_property
    def deletions(self) -> Deletions:
        return Deletions(self.fit)

    def labels(self, rows: Array) -> list[Any]:
        sample = self.fit.rows.in_memory("")
        return sample.table.index[sample.positions[rows]].tolist()

    def log_response(self) -> str:
        """The advice to take logs, if the response allows it."""
        response = self.fit.design.formula.responses[0]
        if (
            not self.has_formula
            or response.tree
            or self.fit.rows.in_memory("").response().min() <= 0
        ):
            return ""
        return f' A log response may cure it: update("log({response.code}) ~ .").'

    def curve(self) -> tuple[Any, ...]:
        if isinstance(self.fit.transform, Whitened):
            raise UnavailableError("With correlated errors, use reset() and plot.residuals()")
        if (found := strongest_curve(self.scene)) is None:
            return "ok", "The model leaves no square, cube or product to try."
        what = (
            f"The product {found.where}"
            if found.shape == "product"
            else f"The {found.shape} of {found.where}"
        )
        evidence = (
            f"{what} would explain {found.size:.1%} of the residual variance ({_p(found.pvalue)})."
        )
        if found.pvalue >= ALPHA or found.size < CURVE_SHARE:
            return _fine(f"No curve stands out. {evidence}", found.pvalue)
        if found.where == FITTED:
            advice = f"See which term bends with plot.partial_residual().{self.log_response()}"
            return "problem", f"The residuals bend. {evidence}", advice
        extra = {"square": "I({0}**2)", "cube": "I({0}**2) + I({0}**3)", "product": "{0}"}
        term = extra[found.shape].format(found.where)
        advice = f'Add it: update(". ~ . + {term}").' if self.has_formula else "Add it to X."
        return "problem", f"The residuals bend. {evidence}", advice, (), [found.where]

    def funnel(self) -> tuple[Any, ...]:
        if (found := strongest_funnel(self.scene)) is None:
            return "ok", "There is nothing for the spread to vary with."
        factor = max(found.size, 1 / max(found.size, 1e-300))
        change = f"{'grows' if found.size > 1 else 'shrinks'} by a factor of {factor:.3g}"
        evidence = f"The spread {change} {found.shape} {found.where} ({_p(found.pvalue)})."
        if found.pvalue >= ALPHA or factor < SPREAD_RATIO:
            return _fine(f"No funnel stands out. {evidence}", found.pvalue)
        terms = [] if found.where == FITTED else [found.where]
        if self.covariance.meat is not None:
            advice = "The standard errors allow for it; prediction intervals do not."
            return "handled", evidence, advice, (), terms
        advice = f'Use robust errors: fit(cov_type="HC3").{self.log_response()}'
        return "problem", f"{evidence} The standard errors are unreliable.", advice, (), terms

    def correlation(self) -> tuple[Any, ...]:
        pvalue, r = residuals.breusch_godfrey(self.fit, 1).pvalue, autocorrelations(self.fit, 1)[0]
        evidence = (
            f"Neighbouring residuals have correlation {r:.2f} (Breusch-Godfrey {_p(pvalue)})."
        )
        if not pvalue < ALPHA or abs(r) < CORRELATION:
            return _fine(evidence, pvalue)
        if self.covariance.kind in ("HAC", "cluster"):
            return "handled", evidence, f"The standard errors are {self.covariance.label}."
        return (
            "problem",
            f"{evidence} The standard errors are unreliable.",
            (
                'If the rows are in time order use fit(cov_type="HAC") or glsar. If they are sorted '
                'by something else, add it to the model or use fit(cov_type="cluster", ...).'
            ),
        )

    def normality(self) -> tuple[Any, ...]:
        skewness, kurtosis = residuals.shape(self.fit)
        test = (residuals.shapiro if self.fit.nobs <= 5000 else residuals.jarque_bera)(self.fit)
        evidence = (
            f"Skewness is {skewness:.2f} and kurtosis {kurtosis:.2f}, against 0 and 3 if normal "
            f"({test.name} {_p(test.pvalue)})."
        )
        if test.pvalue >= ALPHA or (
            abs(skewness) < SKEWNESS and abs(kurtosis - 3) < EXCESS_KURTOSIS
        ):
            return _fine(evidence, test.pvalue)
        harm = "Prediction intervals are unreliable" + (
            "; with this many rows the tests are little affected."
            if self.fit.df_resid > 100
            else ", and so are the tests."
        )
        advice = f"See plot.qq(), and compare bootstrap().conf_int().{self.log_response() if skewness > SKEWNESS else ''}"
        return "problem", f"{evidence} {harm}", advice

    def outliers(self) -> tuple[Any, ...]:
        if self.fit.df_resid < 2:
            raise UnavailableError("There are too few rows")
        sizes = np.nan_to_num(np.abs(self.deletions.studentized))
        suspects = np.flatnonzero(sizes >= min(sizes.max(), 3))
        suspects = suspects[np.argsort(-sizes[suspects])]
        pvalues = self.deletions.outlier_pvalues(suspects)[1]
        evidence = (
            f"The largest studentized residual is {self.deletions.studentized[suspects[0]]:.3g}, in "
            f"row {self.labels(suspects[:1])[0]!r} (Bonferroni {_p(pvalues[0])})."
        )
        if not (rows := self.labels(suspects[pvalues < ALPHA])):
            return "ok", evidence
        advice = "Check those rows (diagnostics.outliers()), and compare rlm(formula, data).fit()."
        return "problem", f"{evidence} Far from the fit: {listing(rows)}.", advice, rows

    def leverage(self) -> tuple[Any, ...]:
        fit, hat = self.fit, self.fit.leverage
        average, cooks = fit.parameters / fit.nobs, np.nan_to_num(self.deletions.cooks)
        flagged = (hat == 1) | ((cooks > 1) & (hat > 2 * average))
        suspects = np.flatnonzero(hat >= max(0.05, 2 * average))
        if len(suspects):
            distances, pvalues = self.remoteness(suspects)
            flagged[suspects] |= (pvalues < ALPHA / 10) & ((hat[suspects] >= 0.2) | (distances > 8))
        evidence = (
            f"The highest leverage is {hat.max():.3g}, against an average of {average:.3g}; the "
            f"largest Cook's distance is {cooks.max():.3g}."
        )
        rows = np.flatnonzero(flagged)
        if not (labels := self.labels(rows[np.argsort(-hat[rows])])):
            return "ok", evidence
        advice = "Check their predictors (plot.influence()), and refit without them: subset=."
        return "problem", f"{evidence} The fit leans on: {listing(labels)}.", advice, labels

    def remoteness(self, rows: Array) -> tuple[Array, Array]:
        """Mahalanobis distances in the plain predictors, since a square or a product is far out
        in any data; and the chance that some row of normal data is as far."""
        design, sample, n = self.fit.design, self.fit.rows.in_memory(""), self.fit.nobs
        variables = [term.variables[0] for term in base_terms(design)]
        plain = [sample.variable(at) for at in variables if design.variables[at].levels is None]
        x = np.array([v if v.ndim == 1 else v[:, 0] for v in plain], dtype=float).reshape(-1, n)
        x = x[np.ptp(x, axis=1) > 0]
        x = (x - x.mean(axis=1, keepdims=True)) / x.std(axis=1, keepdims=True)
        values, vectors = np.linalg.eigh(x @ x.T)
        kept = values > 1e-10 * n
        shares = column_norms((vectors[:, kept] / np.sqrt(values[kept])).T @ x[:, rows]) ** 2
        k = int(kept.sum())
        tails = scipy.special.betainc(
            (n - k - 1) / 2, k / 2, np.maximum(1 - shares * n / (n - 1), 0)
        )
        return np.sqrt(shares * n), tails * n if k else np.ones(len(rows))

    def collinearity(self) -> tuple[Any, ...]:
        if aliased := aliased_names(self.fit):
            evidence = f"Some columns are exact combinations of others: {listing(aliased)}."
            return (
                "problem",
                evidence,
                "Take out the redundant terms, or merge levels.",
                (),
                aliased,
            )
        if not (high := collinear_terms(self.fit, VIF)):
            found = inflation(self.fit, base_terms(self.fit.design))
            if len(found) < 2:
                return "ok", "There is no second predictor to be collinear with."
            worst = max(
                found, key=lambda each: each.adjusted if math.isfinite(each.adjusted) else 0
            )
            return (
                "ok",
                f"The largest VIF among main effects is {worst.adjusted**2:.3g}, for {worst.label}.",
            )
        shown = ", ".join(f"{each.label} ({each.adjusted**2:.3g})" for each in high[:6])
        evidence = (
            f"The VIF is above {VIF:g} for {shown}. Their separate effects are poorly determined."
        )
        drop = f': update(". ~ . - {high[0].label}")' if self.has_formula else ""
        advice = f"Predictions are not harmed. Test them together with f_test, use ridge, or drop one{drop}."
        return "problem", evidence, advice, (), [each.label for each in high]
