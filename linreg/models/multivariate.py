"""``multivariate_ols``."""

from typing import Any

from linreg.covariance.choose import CovarianceChoice
from linreg.errors import warn
from linreg.fit.least_squares import reduce_rows, restrict
from linreg.fit.troubles import troubles
from linreg.inference.manova import response_coordinates
from linreg.models.base import Model, specify
from linreg.models.least_squares import LeastSquaresModel
from linreg.options import public
from linreg.results.several import MultivariateResult


@public
class MultivariateModel(Model):
    """What ``multivariate_ols`` gives."""

    _takes_several = True

    def fit(self) -> MultivariateResult:
        """Fit every response from one factorization.

        Examples
        --------
        >>> multivariate_ols("mpg + weight ~ horsepower", auto).fit().params.shape
        (2, 2)
        """
        design, formula = self.design, self.plan.formula
        reduction = reduce_rows(design, self.rows)
        fits = [
            restrict(design, self.rows, reduction, None, formula.reduced(formula.terms, [response]))
            for response in formula.responses
        ]
        for trouble in dict.fromkeys(trouble for fit in fits for trouble in troubles(fit)):
            warn(trouble)
        results = {
            fit.design.response: self.of(fit, LeastSquaresModel).result(fit, CovarianceChoice())
            for fit in fits
        }
        return MultivariateResult(self, results, *response_coordinates(design, reduction.triangle))


@public
def multivariate_ols(
    formula: str, data: Any, *, weights: Any = None, subset: Any = None, missing: str = "drop"
) -> MultivariateModel:
    """Specify ``Y = X B + E`` for several responses, on the rows that have them all.

    Parameters
    ----------
    formula : str
        With the responses joined by ``+``, as in ``"y1 + y2 ~ x"``.
    data, weights, subset, missing
        As for ``ols``.

    Examples
    --------
    >>> result = multivariate_ols("mpg + weight ~ horsepower", auto).fit()
    >>> round(result["weight"].rsquared, 3)
    0.747
    """
    return MultivariateModel(*specify(formula, data, weights, subset, missing))
