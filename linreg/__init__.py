"""Linear models from formulas.

The examples in these docstrings take ``auto`` to be ``pd.read_csv("data/Auto.csv")``, with
``np``, ``pd`` and this package's names imported.

>>> result = ols("mpg ~ horsepower * weight + C(origin)", auto).fit()
>>> round(result.rsquared, 3)
0.755
"""

from linreg import stats
from linreg.errors import (
    ConvergenceError,
    DataError,
    FormulaError,
    LimitError,
    LinregError,
    LinregWarning,
    MissingExtraError,
    OptionError,
    UnavailableError,
)
from linreg.models.anova import anova
from linreg.models.compare import compare
from linreg.models.generalized import gls, glsar
from linreg.models.least_squares import ols, wls
from linreg.models.matrices import OLS, WLS, add_constant
from linreg.models.multivariate import multivariate_ols
from linreg.models.penalized import lasso, ridge
from linreg.models.robust import quantreg, rlm
from linreg.models.search import best_subsets, stepwise
from linreg.models.validation import cross_validate
from linreg.results.least_squares import LeastSquaresResult
from linreg.stats import anova_lm

__version__ = "0.1.0"

__all__ = [
    "OLS",
    "WLS",
    "ConvergenceError",
    "DataError",
    "FormulaError",
    "LeastSquaresResult",
    "LimitError",
    "LinregError",
    "LinregWarning",
    "MissingExtraError",
    "OptionError",
    "UnavailableError",
    "add_constant",
    "anova",
    "anova_lm",
    "best_subsets",
    "compare",
    "cross_validate",
    "gls",
    "glsar",
    "lasso",
    "multivariate_ols",
    "ols",
    "quantreg",
    "ridge",
    "rlm",
    "stats",
    "stepwise",
    "wls",
]
