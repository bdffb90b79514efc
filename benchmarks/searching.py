"""Selection, cross-validation and the other estimators."""

import numpy as np
import pandas as pd
import statsmodels.formula.api as smf
from harness import Case, case, every_column, numeric, with_labels
from sklearn.linear_model import LassoCV, LinearRegression, RidgeCV
from sklearn.model_selection import PredefinedSplit, cross_val_score
from statsmodels.multivariate.manova import MANOVA

import linreg


def arrays(data):
    return data.drop(columns="y").to_numpy(), data.y.to_numpy()


@case
def stepwise():
    """stepwise, 20,000 rows, 45 terms"""
    data = numeric(20_000, 45, 0.3, signal=10)
    return Case(
        lambda: linreg.stepwise("y ~ .", data).best.ssr,
        {"R step": "deviance(step(lm(y ~ ., d), trace = 0))"},
        data,
    )


@case
def forward():
    """The whole forward path, 10,000 rows, 25 terms"""
    data = numeric(10_000, 25, 0.3, signal=10)
    x, y = arrays(data)
    x = np.column_stack([np.ones(len(y)), x])

    def loop():
        chosen, path = [0], []
        while others := [at for at in range(26) if at not in chosen]:
            ssr, best = min((np.linalg.lstsq(x[:, [*chosen, at]], y)[1][0], at) for at in others)
            chosen.append(best)
            path.append(ssr)
        return path

    peers = {
        "numpy lstsq loop": loop,
        "R leaps": "summary(leaps::regsubsets(y ~ ., d, nvmax = 25, method = 'forward'))$rss",
    }
    return Case(lambda: linreg.best_subsets("y ~ .", data, "forward").path.ssr[1:], peers, data)


def exhaustive(signal):
    data = numeric(1000, 30, 0.6, signal)
    peers = {"R leaps": "summary(leaps::regsubsets(y ~ ., d, nvmax = 30))$rss"}
    return Case(lambda: linreg.best_subsets("y ~ .", data).path.ssr[1:], peers, data)


@case
def exhaustive_signal():
    """Exhaustive search, 30 correlated terms of which 10 matter"""
    return exhaustive(10)


@case
def exhaustive_noise():
    """Exhaustive search, 30 correlated terms of which 1 matters"""
    return exhaustive(1)


def folds(rows):
    data, labels = numeric(rows, 10), np.random.default_rng(0).permutation(rows) % 10
    x, y = arrays(data)

    def peer():
        return np.sqrt(
            -cross_val_score(
                LinearRegression(),
                x,
                y,
                cv=PredefinedSplit(labels),
                scoring="neg_mean_squared_error",
            ).mean()
        )

    return Case(
        lambda: linreg.cross_validate("y ~ .", data, labels).iat[0, 0], {"scikit-learn": peer}
    )


@case
def folds_small():
    """10-fold cross-validation, 400 rows, 10 columns"""
    return folds(400)


@case
def folds_large():
    """10-fold cross-validation, 200,000 rows, 10 columns"""
    return folds(200_000)


def heavy_tailed(rows):
    data = numeric(rows, 10)
    return data.assign(y=data.y + np.random.default_rng(0).standard_t(2, rows))


def rlm(rows):
    data = heavy_tailed(rows)
    formula = every_column(data)
    peers = {
        "statsmodels": lambda: smf.rlm(formula, data).fit().bse,
        "R MASS": "coef(summary(MASS::rlm(y ~ ., d)))[, 2]",
    }
    return Case(lambda: linreg.rlm(formula, data).fit().bse, peers, data, 1e-2)


@case
def rlm_small():
    """rlm, 400 rows, 10 columns"""
    return rlm(400)


@case
def rlm_large():
    """rlm, 150,000 rows, 10 columns"""
    return rlm(150_000)


def quantreg(rows):
    data = heavy_tailed(rows)
    formula = every_column(data)
    method = "pfn" if rows > 5000 else "br"
    peers = {
        "statsmodels": lambda: smf.quantreg(formula, data).fit(0.5).resid.abs().sum(),
        f"R rq ({method})": f"""b <- coef(quantreg::rq(y ~ ., 0.5, d, method = "{method}"))
            sum(abs(d$y - b[1] - as.matrix(d[-1]) %*% b[-1]))""",
    }
    return Case(lambda: 2 * linreg.quantreg(formula, data).fit().objective, peers, data)


@case
def quantreg_small():
    """quantreg, 400 rows, 10 columns"""
    return quantreg(400)


@case
def quantreg_large():
    """quantreg, 150,000 rows, 10 columns"""
    return quantreg(150_000)


def standardized(data):
    x, y = arrays(data)
    return (x - x.mean(axis=0)) / x.std(axis=0), y


@case
def ridge():
    """ridge, choosing among 100 penalties, 150,000 rows, 10 columns"""
    data = numeric(150_000, 10, 0.5)
    (x, y), alphas = standardized(data), linreg.ridge("y ~ .", data).fit().cv.index * len(data)
    return Case(
        lambda: linreg.ridge("y ~ .", data).fit().cv.rmse.min() ** 2,
        {"scikit-learn": lambda: -RidgeCV(alphas).fit(x, y).best_score_},
    )


@case
def lasso():
    """lasso, 10 folds and 100 penalties, 150,000 rows, 10 columns"""
    data = numeric(150_000, 10, 0.5)
    x, y = standardized(data)
    peers = {
        "scikit-learn": lambda: LassoCV(cv=10).fit(x, y).mse_path_.mean(axis=1).min(),
        "R glmnet": "min(glmnet::cv.glmnet(as.matrix(d[-1]), d$y)$cvm)",
    }
    return Case(lambda: linreg.lasso("y ~ .", data).fit().cv.rmse.min() ** 2, peers, data, 1e-2)


def lasso_against_scikit_learn(data, x):
    """On the same folds and penalties."""
    x, folds = (x - x.mean()) / x.std(ddof=0), data.index.to_numpy() % 10
    alphas = linreg.lasso("y ~ .", data).fit(folds=folds).cv.index.to_numpy()
    search = LassoCV(alphas=alphas, cv=PredefinedSplit(folds))
    return Case(
        lambda: linreg.lasso("y ~ .", data).fit(folds=folds).cv.rmse.min() ** 2,
        {"scikit-learn": lambda: search.fit(x, data.y).mse_path_.mean(axis=1).min()},
        rtol=5e-2,
    )


@case
def lasso_dummies():
    """The same, 5,000 rows and 270 dummies"""
    data = with_labels(numeric(5000, 5), a=120, b=100, c=50)
    x = pd.get_dummies(data.drop(columns="y"), drop_first=True, dtype=float)
    return lasso_against_scikit_learn(data, x)


@case
def lasso_wide():
    """The same, 200 rows and 2,000 columns"""
    data = numeric(200, 2000, signal=10)
    return lasso_against_scikit_learn(data, data.drop(columns="y"))


@case
def manova():
    """MANOVA of 4 responses, 200,000 rows"""
    data, formula = numeric(200_000, 8, 0.3), "y + x1 + x2 + x3 ~ x4 + x5 + x6 + x7 + x8"
    return Case(
        lambda: linreg.multivariate_ols(formula, data).fit().manova().statistic["x4"],
        {
            "statsmodels": lambda: (
                MANOVA.from_formula(formula, data).mv_test().results["x4"]["stat"].iat[1, 0]
            )
        },
    )
