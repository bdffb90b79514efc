"""The seven checks of the report. Each needs a departure that is both clear and large."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from linreg.arrays import Array
from linreg.covariance.covariance import Covariance
from linreg.diagnostics import residuals
from linreg.diagnostics.collinearity import collinear_terms
from linreg.diagnostics.influence import Deletions, require_noise
from linreg.diagnostics.patterns import FITTED, Scene, remoteness, strongest_curve, strongest_funnel
from linreg.diagnostics.serial import autocorrelations
from linreg.errors import UnavailableError, listing
from linreg.fit.estimate import Estimate
from linreg.fit.observations import Observations
from linreg.fit.troubles import redundant_columns
from linreg.formula.terms import term_code

# Seven checks at this level leave a sound model alone about 19 times in 20.
ALPHA = 0.01
CURVE_SHARE, SPREAD_RATIO, CORRELATION = 0.01, 1.25, 0.1
SKEWNESS, EXCESS_KURTOSIS, VIF = 0.5, 1.0, 10.0
_UNRELIABLE = "The standard errors are unreliable."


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


def examine(observed: Observations, covariance: Covariance, has_formula: bool) -> list[Finding]:
    """Run every check."""
    checks = _Checks(observed, covariance, has_formula)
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
                require_noise(observed, "This check")
            findings.append(Finding(name, *check()))
        except UnavailableError as error:
            findings.append(
                Finding(name, "not checked", str(error).partition(". ")[0].rstrip(".") + ".")
            )
    return findings


def _p(pvalue: float) -> str:
    return f"p={pvalue:.2g}" if pvalue >= 1e-300 else "p<1e-300"


class _Outcome(NamedTuple):
    verdict: str
    evidence: str
    advice: str = ""
    rows: Sequence[Any] = ()
    terms: Sequence[str] = ()


def _fine(evidence: str, pvalue: float = 1.0) -> _Outcome:
    return _Outcome("ok", evidence + (" That is too little to matter." if pvalue < ALPHA else ""))


@dataclass
class _Checks:
    observed: Observations
    covariance: Covariance
    has_formula: bool

    @property
    def fit(self) -> Estimate:
        return self.observed.estimate

    @cached_property
    def scene(self) -> Scene:
        return Scene.of(self.observed)

    @cached_property
    def deletions(self) -> Deletions:
        return Deletions(self.observed)

    def labels(self, rows: Array) -> list[Any]:
        return self.observed.sample.index[rows].tolist()

    def log_response(self) -> str:
        """The advice to take logs, if the response allows it."""
        response = self.fit.design.formula.responses[0]
        if not self.has_formula or response.tree or self.observed.sample.response().min() <= 0:
            return ""
        return f' A log response may cure it: update("log({response.code}) ~ .").'

    def curve(self) -> _Outcome:
        if self.fit.transform.mixes_rows:
            raise UnavailableError("With correlated errors, use reset() and plot.residuals()")
        if (found := strongest_curve(self.scene)) is None:
            return _fine("The model leaves no square, cube or product to try.")
        what = f"The {found.shape}{'' if found.shape == 'product' else ' of'} {found.where}"
        evidence = f"{what} would explain {found.size:.1%} of the residual variance"
        evidence += f" ({_p(found.pvalue)})."
        if found.pvalue >= ALPHA or found.size < CURVE_SHARE:
            return _fine(f"No curve stands out. {evidence}", found.pvalue)
        evidence = f"The residuals bend. {evidence}"
        if found.where == FITTED:
            advice = f"See which term bends with plot.partial_residual().{self.log_response()}"
            return _Outcome("problem", evidence, advice)
        extra = {"square": "I({0}**2)", "cube": "I({0}**2) + I({0}**3)", "product": "{0}"}
        term = extra[found.shape].format(found.where)
        advice = f'Add it: update(". ~ . + {term}").' if self.has_formula else "Add it to X."
        return _Outcome("problem", evidence, advice, terms=[found.where])

    def funnel(self) -> _Outcome:
        if (found := strongest_funnel(self.scene)) is None:
            return _fine("There are too few rows or predictors for the spread to vary with.")
        factor = max(found.size, 1 / max(found.size, 1e-300))
        change = f"{'grows' if found.size > 1 else 'shrinks'} by a factor of {factor:.3g}"
        evidence = f"The spread {change} {found.shape} {found.where} ({_p(found.pvalue)})."
        if found.pvalue >= ALPHA or factor < SPREAD_RATIO:
            chance = " That could be chance." * (factor >= SPREAD_RATIO)
            return _fine(f"No funnel stands out. {evidence}{chance}", found.pvalue)
        terms = [] if found.where == FITTED else [found.where]
        if self.covariance.is_robust:
            advice = "The standard errors allow for it; prediction intervals do not."
            return _Outcome("handled", evidence, advice, terms=terms)
        advice = f'Use robust errors: model.fit(cov_type="HC3").{self.log_response()}'
        return _Outcome("problem", f"{evidence} {_UNRELIABLE}", advice, terms=terms)

    def correlation(self) -> _Outcome:
        pvalue, r = (
            residuals.breusch_godfrey(self.observed, 1).pvalue,
            autocorrelations(self.observed, 1)[0],
        )
        order = residuals.order_of(self.observed)
        evidence = f"Neighbours {order} have correlation {r:.2f} ({_p(pvalue)})."
        if not pvalue < ALPHA or abs(r) < CORRELATION:
            return _fine(evidence, pvalue)
        if not self.covariance.dependence.is_independent:
            advice = f"The standard errors are {self.covariance.label}."
            return _Outcome("handled", evidence, advice)
        advice = (
            'If the rows are in time order use model.fit(cov_type="HAC") or glsar. If they are '
            "sorted by something else, add it to the model or use fit(cluster=...)."
        )
        if self.fit.transform.mixes_rows:
            advice = 'The errors\' model falls short: raise its order, or add cov_type="HAC".'
        return _Outcome("problem", f"{evidence} {_UNRELIABLE}", advice)

    def normality(self) -> _Outcome:
        skewness, kurtosis = residuals.shape(self.observed)
        is_small = self.fit.nobs <= residuals.MOST_SHAPIRO_ROWS
        test = (residuals.shapiro if is_small else residuals.jarque_bera)(self.observed)
        evidence = (
            f"Skewness is {skewness:.2f} and kurtosis {kurtosis:.2f}, against 0 and 3 if normal "
            f"({test.name} {_p(test.pvalue)})."
        )
        is_large = abs(skewness) >= SKEWNESS or abs(kurtosis - 3) >= EXCESS_KURTOSIS
        if not (test.pvalue < ALPHA and is_large):
            return _fine(evidence, test.pvalue)
        tests = "little affected, with this many rows" if self.fit.df_resid > 100 else "as well"
        evidence += f" Prediction intervals are unreliable; the tests are {tests}."
        can_resample = not self.fit.transform.mixes_rows
        advice = f"See plot.qq(){', and compare bootstrap().conf_int()' * can_resample}."
        return _Outcome("problem", evidence, advice + self.log_response() * (skewness > SKEWNESS))

    def outliers(self) -> _Outcome:
        if self.fit.df_resid < 2:
            raise UnavailableError("There are too few rows")
        studentized = self.deletions.studentized
        sizes = np.nan_to_num(np.abs(studentized))
        suspects = np.flatnonzero(sizes >= min(sizes.max(), 3))
        suspects = suspects[np.argsort(-sizes[suspects])]
        pvalues = self.deletions.outlier_pvalues(suspects)[1]
        evidence = (
            f"The largest studentized residual is {studentized[suspects[0]]:.3g}, in row "
            f"{self.labels(suspects[:1])[0]!r} (Bonferroni {_p(pvalues[0])})."
        )
        if not (rows := self.labels(suspects[pvalues < ALPHA])):
            return _fine(evidence)
        advice = "Check those rows (diagnostics.outliers()), and compare rlm(formula, data).fit()."
        return _Outcome("problem", f"{evidence} Far from the fit: {listing(rows)}.", advice, rows)

    def leverage(self) -> _Outcome:
        fit, hat = self.fit, self.observed.leverage
        average, cooks = fit.parameters / fit.nobs, np.nan_to_num(self.deletions.cooks)
        flagged = hat == 1
        if len(suspects := np.flatnonzero(hat >= max(0.05, 2 * average))):
            distances, pvalues = remoteness(self.observed, suspects)
            is_far = (pvalues < ALPHA / 10) & ((hat[suspects] >= 0.2) | (distances > 8))
            # The end of a polynomial often has a Cook's distance of 1 by chance alone.
            is_odd = (pvalues < ALPHA) | (np.abs(self.deletions.studentized[suspects]) > 3)
            flagged[suspects] |= is_far | (is_odd & (cooks[suspects] > 1))
        evidence = (
            f"The highest leverage is {hat.max():.3g}, against an average of {average:.3g}; the "
            f"largest Cook's distance is {cooks.max():.3g}."
        )
        found = np.flatnonzero(flagged)
        if not (rows := self.labels(found[np.argsort(-hat[found])])):
            return _fine(evidence)
        advice = (
            "Check their predictors (plot.influence()), and compare ols(..., subset=) without them."
        )
        return _Outcome("problem", f"{evidence} The fit leans on: {listing(rows)}.", advice, rows)

    def collinearity(self) -> _Outcome:
        if aliased := [self.fit.design.names[at] for at in redundant_columns(self.fit)]:
            evidence = f"Some columns are exact combinations of others: {listing(aliased)}."
            advice = "Take out the redundant terms, or merge levels."
            return _Outcome("problem", evidence, advice, terms=aliased)
        if len(found := collinear_terms(self.fit, 0)) < 2:
            return _fine("There is no second predictor to be collinear with.")
        if not (high := [each for each in found if each.adjusted**2 > VIF]):
            worst = f"{found[0].adjusted ** 2:.3g}, for {found[0].label}"
            return _fine(f"The largest VIF among main effects is {worst}.")
        shown = ", ".join(f"{each.label} ({each.adjusted**2:,.0f})" for each in high[:6])
        evidence = f"The VIF is above {VIF:g} for {shown}, so their own effects are uncertain."
        advice = "Predictions are unharmed. Test them together with f_test, use ridge, or drop one"
        design = self.fit.design
        first = design.formula.terms[[term.label for term in design.terms].index(high[0].label)]
        can_drop = self.has_formula and sum(first[0] in term for term in design.formula.terms) == 1
        advice += f': update(". ~ . - {term_code(first)}").' if can_drop else "."
        return _Outcome("problem", evidence, advice, terms=[each.label for each in high])
