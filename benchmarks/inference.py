"""Robust errors, anova, the bootstrap and diagnostics."""

import io

import numpy as np
import pyfixest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from harness import Case, case, every_column, numeric, read, with_labels
from statsmodels.stats import diagnostic
from statsmodels.stats.outliers_influence import variance_inflation_factor

import linreg

# With these terms both put them in one order, on which type I depends.
SEATS = "Sales ~ C(ShelveLoc, Sum) + C(US, Sum) + Price + Age + C(US, Sum):Age"


@case
def hc3():
    """HC3, 1,000,000 rows, 10 columns"""
    data = numeric(1_000_000, 10)
    formula = every_column(data)
    peers = {
        "pyfixest": lambda: pyfixest.feols(formula, data, vcov="HC3").se(),
        "statsmodels": lambda: smf.ols(formula, data).fit(cov_type="HC3").bse,
    }
    return Case(lambda: linreg.ols(formula, data).fit(cov_type="HC3").bse, peers, rtol=1e-4)


@case
def clusters():
    """5,000 clusters, 1,000,000 rows, 10 columns"""
    data = numeric(1_000_000, 10)
    formula, options = every_column(data), {"cov_type": "cluster", "cov_kwds": {"groups": "firm"}}
    data["firm"] = np.random.default_rng(0).integers(5000, size=len(data))
    peers = {
        "pyfixest": lambda: pyfixest.feols(formula, data, vcov={"CRV1": "firm"}).se(),
        "R fixest": f"fixest::se(fixest::feols({formula}, d, cluster = ~firm, nthreads = 2))",
    }
    return Case(lambda: linreg.ols(formula, data).fit(**options).bse, peers, data)


@case
def hac():
    """HAC with 10 lags, 500,000 rows, 10 columns"""
    data = numeric(500_000, 10)

    def errors(ols):
        return ols(every_column(data), data).fit(cov_type="HAC", cov_kwds={"maxlags": 10}).bse

    return Case(lambda: errors(linreg.ols), {"statsmodels": lambda: errors(smf.ols)})


@case
def gls():
    """gls, 2,000 rows"""
    data, sigma = numeric(2000, 5), 0.6 ** abs(np.subtract.outer(range(2000), range(2000)))
    formula = every_column(data)
    return Case(
        lambda: linreg.gls(formula, data, sigma).fit().bse,
        {"statsmodels": lambda: smf.gls(formula, data, sigma=sigma).fit().bse},
    )


@case
def glsar():
    """glsar, 200,000 rows"""
    data = numeric(200_000, 5)
    data["y"] += np.sin(data.index / 3)
    formula = every_column(data)
    return Case(
        lambda: linreg.glsar(formula, data).fit().params,
        {
            "statsmodels": lambda: (
                smf.glsar(formula, data, rho=1).iterative_fit(20, rtol=1e-9).params
            )
        },
        rtol=1e-2,
    )


@case
def bootstrap():
    """2,000 bootstrap fits, 5,000 rows, 10 columns"""
    data = numeric(5000, 10)
    result = linreg.ols("y ~ .", data).fit()
    x, y = np.ascontiguousarray(result.model.exog), result.model.endog

    def loop():
        draws = np.random.default_rng(0).integers(5000, size=(2000, 5000))
        return np.std([np.linalg.lstsq(x[rows], y[rows])[0] for rows in draws], axis=0)

    return Case(lambda: result.bootstrap(seed=0).bse, {"numpy lstsq loop": loop}, rtol=0.1)


def anova(typ, copies=1):
    seats = read("Carseats")
    seats = seats.loc[seats.index.repeat(copies)]
    ours, theirs = (ols(SEATS, seats).fit() for ols in (linreg.ols, smf.ols))

    def whole(table):
        values = table[["df", "sum_sq", "F", "PR(>F)"]].to_numpy().ravel()
        return values[~np.isnan(values)]

    return Case(
        lambda: whole(linreg.anova(ours, typ=typ)),
        {"statsmodels": lambda: whole(sm.stats.anova_lm(theirs, typ=typ))},
    )


@case
def anova1():
    """anova, type I, Carseats"""
    return anova(1)


@case
def anova2():
    """anova, type II, Carseats"""
    return anova(2)


@case
def anova3():
    """anova, type III, Carseats"""
    return anova(3)


@case
def anova_large():
    """anova, type II, 1,000,000 rows"""
    return anova(2, 2500)


@case
def nested():
    """anova of two models, Auto"""
    auto, formulas = read("Auto"), ["mpg ~ weight", "mpg ~ weight + C(origin)"]
    ours, theirs = ([ols(f, auto).fit() for f in formulas] for ols in (linreg.ols, smf.ols))
    return Case(
        lambda: linreg.anova(*ours).iat[1, 4],
        {"statsmodels": lambda: sm.stats.anova_lm(*theirs).iat[1, 4]},
    )


@case
def f_test():
    """f_test from text, Auto"""
    ours, theirs = (ols("mpg ~ weight * year", read("Auto")).fit() for ols in (linreg.ols, smf.ols))
    text = "weight = 0, weight:year = 0"
    return Case(
        lambda: ours.f_test(text).fvalue, {"statsmodels": lambda: theirs.f_test(text).fvalue}
    )


@case
def pairwise():
    """Fit and Tukey's pairs, Wage"""
    wage, formula = read("Wage"), "wage ~ education * jobclass + age"
    in_r = f"summary(pairs(emmeans::emmeans(lm({formula}, d), 'education')), infer = TRUE)$SE"
    return Case(
        lambda: linreg.ols(formula, wage).fit().pairwise("education").se, {"R emmeans": in_r}, wage
    )


def influence(rows):
    data = numeric(rows, 10)

    def measures(ols):
        return ols(every_column(data), data).fit().get_influence().summary_frame().dffits[:50]

    peers = {"R influence.measures": "influence.measures(lm(y ~ ., d))$infmat[1:50, 'dffit']"}
    peers |= {"statsmodels": lambda: measures(smf.ols)} if rows < 10_000 else {}
    return Case(lambda: measures(linreg.ols), peers, data)


@case
def influence_small():
    """Fit and all influence measures, 2,500 rows"""
    return influence(2500)


@case
def influence_large():
    """Fit and all influence measures, 200,000 rows"""
    return influence(200_000)


@case
def tests():
    """Breusch-Pagan, White, Breusch-Godfrey, RESET and VIF, 200,000 rows"""
    data = numeric(200_000, 6)
    ours, theirs = (ols(every_column(data), data).fit() for ols in (linreg.ols, smf.ols))
    names, x = ("breusch_pagan", "white", "breusch_godfrey", "reset"), theirs.model.exog

    def peer():
        return [
            diagnostic.het_breuschpagan(theirs.resid, x)[0],
            diagnostic.het_white(theirs.resid, x)[0],
            diagnostic.acorr_breusch_godfrey(theirs, 1)[0],
            diagnostic.linear_reset(theirs, use_f=True).fvalue,
            *(variance_inflation_factor(x, at) for at in range(1, 7)),
        ]

    checks = ours.diagnostics
    return Case(
        lambda: [*(getattr(checks, name)().statistic for name in names), *checks.vif().gvif],
        {"statsmodels": peer},
        rtol=1e-4,
    )


@case
def report():
    """Fit and the diagnostic report, 1,000,000 rows"""
    data = with_labels(numeric(1_000_000, 8), a=5)
    return Case(lambda: str(linreg.ols("y ~ .", data).fit().diagnostics))


@case
def plot():
    """Fit and the four-panel plot as a PNG, 1,000,000 rows"""
    data = numeric(1_000_000, 8)
    return Case(lambda: linreg.ols("y ~ .", data).fit().plot().savefig(io.BytesIO()))
