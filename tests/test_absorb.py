"""Absorbed fixed effects."""

import numpy as np
import pandas as pd
import pytest

import linreg.solvers.effects
from linreg import anova, ols, stepwise
from tests.support import R, close, panel, refused, warned


def clusters(groups):
    return {"cov_type": "cluster", "cov_kwds": {"groups": groups}}


FIXEST = {
    "iid": ("year + cylinders", None, {}),
    "hetero": ("year + cylinders + origin", "acceleration", {"cov_type": "HC1"}),
    "nested": ("year + cylinders", None, clusters("year")),
    "singletons": ("name + year", None, clusters("name")),
    "two_way": ("year", None, clusters(["year", "name"])),
    "crossed": ("year:origin + cylinders", None, clusters("year")),
}


@pytest.mark.parametrize("name", FIXEST)
def test_agrees_with_fixest(auto, name):
    (absorbed, weights, options), want = FIXEST[name], R["fixest"][name]
    result = ols(f"mpg ~ horsepower + weight | {absorbed}", auto, weights=weights).fit(**options)
    close(result.tidy()[["estimate", "se", "t", "pvalue"]], want["table"], 1e-7)
    close(
        [result.nobs, result.rsquared, result.rsquared_adj, result.rsquared_within],
        want["fit"],
        1e-8,
    )
    assert result.nobs + sum(result.dropped.values()) == 392


def test_absorbing_equals_expanding():
    data = panel()
    absorbed = ols("y ~ x * h + offset(z) | firm + g", data, weights="w").fit()
    expanded = ols("y ~ x * h + offset(z) + C(firm) + g", data, weights="w").fit()
    close(absorbed.tidy(), expanded.tidy().loc[absorbed.params.index], 1e-8)
    close([absorbed.aic, absorbed.df_resid], [expanded.aic, expanded.df_resid])
    close(absorbed.resid, expanded.resid, atol=1e-9)
    close(absorbed.predict(panel(30, 1)), expanded.predict(panel(30, 1)))
    close(absorbed.fixed_effects()["g"][1:], expanded.params.filter(like="g[T"))
    close(absorbed.fixed_effects()["firm"][0], expanded.params["Intercept"])
    close(anova(absorbed, typ=2).F, anova(expanded, typ=2).F.drop(["C(firm)", "g"]))
    close(anova(absorbed.update(". ~ . - x:h"), absorbed).F[1], anova(expanded).F["x:h"])
    close(ols("y ~ x | firm", data).fit().HC3_se, ols("y ~ x + C(firm)", data).fit().HC3_se["x"])
    assert (
        stepwise("y ~ x + z + w | firm + g", data, criterion="bic").best.model.formula
        == "y ~ x + z | firm + g"
    )


@pytest.mark.parametrize("absorbed", ["firm", "firm + g"])
def test_a_regressor_that_the_effects_absorb(absorbed):
    data = panel().eval("size = 1e6 + sin(firm)")
    with warned("'size' is absorbed"):
        result = ols(f"y ~ size + x | {absorbed}", data).fit()
    close(result.bse, [np.nan, ols(f"y ~ x | {absorbed}", data).fit().bse.item()])
    close(result.predict(data), result.fittedvalues)
    with warned("not estimable"):
        assert result.predict(data[:1].eval("size = size + 100")).isna().all()


def chain(firms):
    """Each firm shares one worker with the next, and nothing else links them."""
    rng = np.random.default_rng(0)
    worker = np.repeat(np.arange(3 * firms), 4)
    moved = (worker % 3 == 0) & (np.arange(len(worker)) % 4 > 1)
    data = pd.DataFrame(
        {"worker": worker, "firm": worker // 3 + moved, "x": rng.normal(size=len(worker))}
    )
    data["size"] = np.sqrt(data.firm)
    return data.assign(y=data.x + data.firm / 50 + rng.normal(size=len(worker)))


def test_a_sparsely_connected_panel():
    data = chain(1500)
    with warned("'size' is absorbed"):
        result = ols("y ~ x + size | worker + firm", data).fit()
    # On a chain, every worker-firm pair has a free mean.
    pairs = ols("y ~ x | worker:firm", data).fit()
    close(result.params["x"], pairs.params["x"], 1e-11)
    close(result.resid, pairs.resid, atol=1e-7)


def test_failure_to_converge_is_an_error(monkeypatch):
    monkeypatch.setattr(linreg.solvers.effects, "MOST_STEPS", 20)
    with refused("did not converge"):
        ols("y ~ x | worker + firm", chain(200)).fit()


def test_levels_that_nothing_links_cannot_be_combined():
    data = panel().assign(g=lambda d: d.g + (d.firm < 20).astype(str))
    result = ols("y ~ x | firm + g", data).fit()
    with warned("not estimable in 1 row (1)"):
        predicted = result.predict({"x": 0, "firm": [1, 1], "g": ["aTrue", "aFalse"]})
    assert predicted.isna().tolist() == [False, True]
    with refused("99"):
        result.predict({"x": 0, "firm": 99, "g": "aTrue"})
    with refused("Intervals"):
        result.predict(data, "confidence")


def test_effects_alone():
    data = panel()
    result = ols("y ~ 1 | g", data).fit()
    close(result.fixed_effects()["g"], data.groupby("g").y.mean())
    assert "Absorbed: g (4)" in result.summary().as_text()
