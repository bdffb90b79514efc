"""``multivariate_ols``."""

from linreg.choices import (
    Missing,
)
from linreg.covariance.choose import CovarianceChoice
from linreg.data.kinds import Data, PerRow
from linreg.errors import warn
from linreg.fit.least_squares import reduce_rows, restrict
from linreg.fit.transform import IDENTITY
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
        design, rows = self._spec.design, self._spec.checked_rows()
        formula, reduction = design.formula, reduce_rows(design, rows)
        results = {}
        for response in formula.responses:
            one = restrict(
                design, rows, reduction, IDENTITY, formula.reduced(formula.terms, [response])
            )
            model = LeastSquaresModel(self._spec.part(one.estimate.design, one.rows))
            results[one.estimate.design.response] = model._result(one, CovarianceChoice())
        for trouble in dict.fromkeys(t for each in results.values() for t in troubles(each._fit)):
            warn(trouble)
        return MultivariateResult(self, results, *response_coordinates(design, reduction))


@public
def multivariate_ols(
    formula: str,
    data: Data,
    *,
    weights: PerRow | None = None,
    subset: PerRow | None = None,
    missing: Missing = "drop",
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
    return MultivariateModel(specify(formula, data, weights, subset, missing))
