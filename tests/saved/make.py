"""Writes the files of the current format that the tests hold every later release to.

    python -m tests.saved.make

A file that a release has shipped with is never written again: add others, or a new folder.
"""

import warnings
from pathlib import Path

import numpy as np
import pandas as pd

import linreg
from linreg import OLS, add_constant, anova, gls, glsar, lasso, ols, quantreg, ridge, rlm
from linreg.storage.file import FORMAT


def halved(x):
    return x / 2


FUNCTIONS = {"halved": halved}


def rows(size=72):
    """Made without random numbers, whose streams may change."""
    at = np.arange(size)
    data = pd.DataFrame({"x": 3 + 2 * np.sin(at), "z": 2 + np.cos(at**2), "w": 1 + at % 5 / 4})
    data["g"], data["firm"], data["year"] = np.array(list("abc"))[at**2 % 7 % 3], at // 6, at % 6
    return data.assign(y=data.x - data.z + (data.g == "b") + np.sin(at**3) + np.cos(data.firm))


CLUSTERS = {"cov_type": "cluster", "cov_kwds": {"groups": "firm"}}
FITS = {
    "plain": lambda d: ols("y ~ x * g + offset(z)", d).fit(),
    "transforms": lambda d: ols(
        "log(y + 9) ~ poly(x,2) + ns(z, df=3) + C(g, Sum) + I(w - w.median()) + halved(year)", d
    ).fit(cov_type="HC3"),
    "splines": lambda d: ols(
        "y ~ bs(x, df=4) + cr(z, df=3, constraints='center') + C(g, Treatment('b')):center(w)", d
    ).fit(cov_type="HAC", use_t=False),
    "weighted": lambda d: ols("y ~ x + g", d, weights="w", subset=d.z > 1.1).fit(**CLUSTERS),
    "aliased": lambda d: ols("y ~ x + I(2 * x) + g", d).fit(method="pinv"),
    "absorbed": lambda d: ols("y ~ x + g | firm + year", d).fit(**CLUSTERS),
    "chunks": lambda d: ols("y ~ scale(x) + g", lambda: [d[:30], d[30:]]).fit(cov_type="HC1"),
    "arrays": lambda d: OLS(d.y, add_constant(d[["x", "z"]])).fit(),
    "gls": lambda d: gls("y ~ x + g", d, np.eye(len(d)) + 0.5).fit(),
    "glsar": lambda d: glsar("y ~ x + g", d, order=2).fit(),
    "rlm": lambda d: rlm("y ~ x + g", d, "bisquare").fit(),
    "quantreg": lambda d: quantreg("y ~ x + g", d).fit(q=0.3),
    "ridge": lambda d: ridge("y ~ x + z + g", d).fit(),
    "lasso": lambda d: lasso("y ~ x + z + g", d, 0.5).fit(alpha=0.1),
    "panel": lambda d: ols(
        "y ~ x + g + lag(z) | firm[w] + year", d, subset="x > 1.1", unit="firm", time="year"
    ).fit(),
    "rows": lambda d: ols("y ~ x + g + diff(z)", d, weights="1 / w", time=True).fit(cov_type="CR2"),
    "effects": lambda d: ols("y ~ 1 | year", d, unit="year").fit(),
    "counts": lambda d: ols("y ~ x * g", d, weights="1 + year", weight_type="frequency").fit(),
    "iv": lambda d: linreg.iv("y ~ g + [x ~ np.sin(6 * firm + year) + np.cos(firm)] | year", d).fit(
        cluster="firm"
    ),
    "search": lambda d: linreg.stepwise("y ~ x + z + w + g", d, keep="g").best,
    "response": lambda d: linreg.multivariate_ols("y + w ~ x + g", d).fit()["w"],
}


def answers(result):
    """The numbers that a result gives without rows. New ones go last."""
    new = rows()[3:9]
    calls = [
        result.tidy,
        result.glance,
        lambda: result.tidy(standardized=True),
        lambda: result.predict(new),
        lambda: result.score(new),
        lambda: result.predict(new, "confidence"),
        lambda: result.predict(new, "prediction"),
        lambda: result.f_test("x = 1").pvalue,
        lambda: result.marginal_means("g"),
        lambda: result.pairwise("g").iloc[:, 2:],
        lambda: anova(result, typ=3),
        lambda: result.drop1(),
        lambda: result.diagnostics.vif(),
        lambda: result.fixed_effects()["year"],
        lambda: result.path,
        lambda: result.weak_instruments(),
    ]
    found = []
    for call in calls:
        try:
            found += np.ravel(call()).astype(float).tolist()
        except (linreg.LinregError, AttributeError):
            found.append(np.nan)
    return found


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    folder = Path(__file__).parent / f"format{FORMAT}"
    folder.mkdir(exist_ok=True)
    for name, fit in FITS.items():
        if not (path := folder / f"{name}.json").exists():
            result = fit(rows())
            result.save(path)
            np.savetxt(path.with_suffix(".txt"), answers(result), "%.12g")
