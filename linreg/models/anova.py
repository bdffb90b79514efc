"""``anova``."""

from typing import Any

import numpy as np
import pandas as pd

from linreg.arrays import ratio
from linreg.distributions import f_pvalue
from linreg.errors import OptionError, UnavailableError
from linreg.inference.anova import anova_type, term_tests
from linreg.inference.nested import compare_nested
from linreg.options import choice, public
from linreg.render.table import TableFrame
from linreg.results.least_squares import LeastSquaresResult
from linreg.results.single_terms import wald_note

_BY_TERM = pd.Index(["df", "sum_sq", "mean_sq", "F", "PR(>F)"])
_BY_MODEL = pd.Index(["df_resid", "ssr", "df_diff", "ss_diff", "F", "Pr(>F)"])


@public
def anova(
    *results: Any, typ: int | str = 1, effect_size: bool = False, test: str = "F"
) -> TableFrame:
    """Test the terms of one fit, or compare nested fits.

    Classically ``F = (sum_sq / df) / scale``. With a robust covariance, F is Wald's test of the
    same hypothesis, and the table says so.

    Parameters
    ----------
    *results : LeastSquaresResult
        One fit; or several, each compared with the one before, using the covariance of the
        largest. They must share rows, response and weights, and be nested.
    typ : {1, 2, 3}
        For one fit, test each term after those before it; after all that do not contain it; or
        after all others under sum-to-zero coding, whatever the fit's own coding.
    effect_size : bool
        Add partial eta², ``sum_sq / (sum_sq + ssr)``, and partial omega²,
        ``(sum_sq - df scale) / (sum_sq + (n - df) scale)``.
    test : {"F"}
        statsmodels' keyword.

    Returns
    -------
    DataFrame
        For one fit ``df sum_sq mean_sq F PR(>F)`` by term, then ``Residual``. For several,
        ``df_resid ssr df_diff ss_diff F Pr(>F)``. It also has ``as_latex`` and the other formats.

    Examples
    --------
    >>> small, large = (ols(f, auto).fit() for f in ("mpg ~ weight", "mpg ~ weight + C(origin)"))
    >>> anova(small, large).iloc[1][["F", "Pr(>F)"]].round(4).tolist()
    [6.1268, 0.0024]
    """
    choice("test", test, ["F"])
    if len(results) == 1 and isinstance(results[0], list | tuple):
        return anova(*results[0], typ=typ, effect_size=effect_size)
    if not results:
        raise OptionError("anova needs one result or more.")
    for result in results:
        if not isinstance(result, LeastSquaresResult):
            raise UnavailableError(
                f"anova takes least-squares results, not a {type(result).__name__}. Call .fit() on "
                "a model, and give the type as typ=; other fits have f_test or manova()."
            )
    if len(results) == 1:
        return _by_term(results[0], anova_type(typ), effect_size)
    if anova_type(typ) != 1 or effect_size:
        raise OptionError("typ and effect_size are for the terms of one fit.")
    return _by_model(results)


def _by_term(result: LeastSquaresResult, typ: int, effect_size: bool) -> TableFrame:
    fit, covariance = result._fit, result._covariance
    tests = term_tests(fit, covariance, typ)
    rows = [(df, sum_sq, ratio(sum_sq, df), f, np.nan) for _, df, sum_sq, f in tests]
    values = np.array([*rows, (fit.df_resid, fit.ssr, fit.scale, np.nan, np.nan)])
    df, sum_sq = values.T[:2]
    values[:, 4] = f_pvalue(values[:, 3], df, covariance.df)
    table = TableFrame(
        values, pd.Index([*(t.label for t in tests), "Residual"]), _BY_TERM.view(), copy=False
    )
    if effect_size:
        is_term = np.append(np.where(df[:-1] > 0, 1.0, np.nan), np.nan)
        table["eta_sq_partial"] = ratio(sum_sq, sum_sq + fit.ssr) * is_term
        table["omega_sq_partial"] = (
            ratio(sum_sq - df * fit.scale, sum_sq + (fit.nobs - df) * fit.scale) * is_term
        )
    notes = wald_note(covariance)
    if fit.basis.rank < len(fit.design.names):
        notes.append("Some columns are aliased, so df counts only what the data can test.")
    return table.titled(
        f"Analysis of variance, type {'I' * typ}: {result.model.description}", notes=notes
    )


def _by_model(results: tuple[LeastSquaresResult, ...]) -> TableFrame:
    covariances = [result._covariance for result in results]
    steps, used = compare_nested([result._fit for result in results], covariances)
    if used.meat is None and any(covariance.meat is not None for covariance in covariances):
        raise OptionError(
            "A smaller model has a robust covariance, but the tests use the largest model's, "
            "which is classical. Fit the largest with the same cov_type."
        )
    rows = [(r.df_resid, r.ssr, *step) for r, step in zip(results, [(np.nan,) * 4, *steps])]
    models = [f"{at}: {result.model.description}" for at, result in enumerate(results)]
    table = TableFrame(np.array(rows), columns=_BY_MODEL.view(), copy=False)
    return table.titled("Comparison of nested models", *models, notes=wald_note(used))
