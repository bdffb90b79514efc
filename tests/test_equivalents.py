"""Less usual ways to ask, each held to the usual way or to a calculation by hand."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import stats

from linreg import OLS, add_constant, anova, gls, glsar, iv, ols, quantreg, ridge, rlm, wls
from tests.support import close, lstsq, panel, refused, warned


@pytest.fixture
def data():
    return panel(240).assign(t=np.tile(range(12), 20), unit=np.repeat(range(20), 12))


@pytest.mark.parametrize(
    ("formula", "usual"),
    [
        ("(y) ~ x", "y ~ x"),
        ("y ~ I(x * np.sqrt(4) * 2**-1.0 * 4**0.5)", "y ~ I(2 * x)"),
        ("y ~ I(poly(x, 2, raw=True) * z)", "y ~ I(x * z) + I(x * x * z)"),
        ("y ~ np.column_stack([x, z])", "y ~ x + z"),
        ("y ~ C(g, contr.SAS)", "y ~ C(g, Treatment('d'))"),
        ("y ~ scale(x, center=False)", "y ~ I(x / np.sqrt((x**2).sum() / 239))"),
        ("y ~ C(np.floor(firm / 10))", "y ~ C(firm // 10)"),
        ("y ~ lag(C(g))", "y ~ C(lag(g))"),
        ("y ~ x | unit[log(z)]", "y ~ x + C(unit) * log(z)"),
    ],
)
def test_formulas(data, formula, usual):
    ours, theirs = (ols(f, data, unit="unit", time="t").fit("qr", "HC0") for f in (formula, usual))
    close(ours.fittedvalues, theirs.fittedvalues)
    if "|" not in formula:
        close(ours.params, theirs.params)


def test_containers(data):
    usual, columns = ols("y ~ x", data).fit().params, data[["x", "y"]]
    records = columns.to_records(index=False)
    for given in (records, lambda: columns, {"x": np.ma.array(data.x), "y": data.y}):
        close(ols("y ~ x", given).fit().params, usual)
    for y in (data[["y"]], data[["y"]].to_numpy()):
        close(OLS(y, add_constant(data.x)).fit().params, usual)
    close(OLS(data.y.to_numpy(), add_constant(pl.DataFrame({"y": data.x}))).fit().params, usual)
    with refused("The order is OLS(y, X)"):
        OLS(columns, data.y)
    named = OLS(data.y, add_constant(data[["x", "z"]])).fit()
    row = pd.Series({"z": 2.0, "x": 1.0, "const": 1.0})
    close(named.predict(row), named.params @ row)
    assert named.model.data.orig_endog.equals(data.y)


def test_rows_and_weights(data):
    usual = ols("y ~ x", data[50:]).fit()
    close(ols("y ~ x", data, subset=data.index[50:]).fit().bse, usual.bse)
    close(wls("y ~ x", data[50:], 4).fit().bse, usual.bse)
    with refused("names rows not in the data", "999"):
        ols("y ~ x", data, subset=pd.Index([1, 999]))
    with refused("Weights must be finite"):
        wls("y ~ x", data, "np.sqrt(x - 5)")
    gaps = data.assign(unit=data.unit.mask(data.index < 3))
    assert ols("y ~ x", gaps, unit="unit").fit().dropped == {"missing unit": 3}


def test_clusters(data):
    data.loc[:4, "x"] = np.nan
    model, ways = ols("y ~ x", data), data[["unit", "firm"]]
    usual = model.fit(cluster=["unit", "firm"]).bse
    for given in (ways, ways.to_numpy(), ways.to_numpy()[5:]):
        close(model.fit(cluster=given).bse, usual)


def test_times(data):
    usual = ols("y ~ lag(x)", data, unit="unit", time="t").fit(cov_type="driscoll-kraay").bse
    for table, time in ((data.astype({"t": "category"}), "t"), (data, True)):
        model = ols("y ~ lag(x)", table, unit="unit", time=time)
        close(model.fit(cov_type="driscoll-kraay").bse, usual)
    with refused("infinite or undefined"):
        ols("y ~ lag(log(x - 5))", data, unit="unit", time="t")


def test_sigma_as_a_frame_is_matched_by_index(data):
    sigma = pd.DataFrame(0.5 ** np.abs(np.subtract.outer(data.index.values, data.index.values)))
    shuffled = data.sample(frac=1, random_state=1)
    close(gls("y ~ x", shuffled, sigma).fit().bse, gls("y ~ x", data, sigma.to_numpy()).fit().bse)


def test_simulated_autoregression_has_its_variance_from_the_first_row(data):
    data["y"] = data.x + pd.Series(data.y - data.x + data.z / 2).rolling(4, 1).mean()
    result = glsar("y ~ x", data, order=3).fit()
    spreads = result.simulate(4000, seed=1).std(axis=1)
    close(spreads[:5], [spreads[100:].mean()] * 5, 0.05)


def test_sampling_weights_in_rlm_act_as_counts(data):
    data["n"] = 1 + data.index % 3 + (data.index == 0)  # an odd total has one median
    repeated = data.loc[data.index.repeat(data.n)]
    weighted = rlm("y ~ x", data, weights="n", weight_type="sampling").fit()
    close(weighted.params, rlm("y ~ x", repeated).fit().params, 1e-7)


def test_ridge_without_an_intercept(data):
    x = data[["x", "z"]].to_numpy()
    roots = np.sqrt((x**2).mean(axis=0))
    gram = (x / roots).T @ (x / roots) / 240 + 0.3 * np.eye(2)
    want = np.linalg.solve(gram, data.y @ (x / roots) / 240) / roots
    close(ridge("y ~ 0 + x + z", data).fit(alpha=0.3).params, want)


def test_a_wide_design_that_needs_the_qr():
    rng = np.random.default_rng(0)
    x, y = rng.normal(size=(500, 420)), rng.normal(size=500)
    close(OLS(y, add_constant(x)).fit().params, lstsq(y, x), 1e-7)


def test_many_levels_in_another_coding(data):
    large = panel(3000)
    sums, usual = (ols(f"y ~ x + C(firm{c})", large).fit() for c in (", Sum", ""))
    close(sums.fittedvalues, usual.fittedvalues)


def test_absorbed_combinations_are_labelled(data):
    effects = ols("y ~ 1 | g:h", data).fit().fixed_effects()["g:h"]
    close(effects, data.groupby(["g", "h"]).y.mean().loc[effects.index])


def test_type_three_beside_a_basis_does_not_depend_on_the_coding(data):
    tables = (
        anova(ols(f"y ~ poly(x, 2) * C(g{c})", data).fit(), typ=3)["F"] for c in ("", ", Sum")
    )
    close(*tables)


def test_means_hold_a_date_at_its_mean(data):
    data["day"] = pd.Timestamp("2020-01-01") + pd.to_timedelta(2 * data.t, "D")
    dated = ols("y ~ g + I((day - day.min()).dt.days)", data).fit()
    close(dated.marginal_means("g"), ols("y ~ g + t", data).fit().marginal_means("g"))


def test_changes_through_a_term_of_two_columns(data):
    data["on"] = (data.h == "u").astype(int)
    inside, usual = (ols(f"y ~ on + x + {t}", data).fit() for t in ("I(on * x)", "on:x"))
    close(inside.slopes("on")[["estimate", "se"]], usual.slopes("on")[["estimate", "se"]])
    at = pd.DataFrame({"on": [0, 1]})
    close(usual.slopes("x", at=at)["estimate"], usual.params[["x", "on:x"]].cumsum())


def test_a_negated_response_is_undone(data):
    negated, usual = (ols(f"{y} ~ x", data).fit() for y in ("I(-y)", "y"))
    close(
        negated.predict(data[:3], "prediction", scale="response"),
        usual.predict(data[:3], "prediction"),
    )


def test_conformal_intervals_follow_precision_weights():
    rng = np.random.default_rng(0)
    data = pd.DataFrame({"x": rng.normal(size=8000), "w": rng.choice([1.0, 25.0], 8000)})
    data["y"] = data.x + rng.normal(size=8000) / np.sqrt(data.w)
    new = data[4000:]
    limits = wls("y ~ x", data[:4000], "w").fit().predict(new, "conformal", alpha=0.1)
    close(new.y.between(limits["lower"], limits["upper"]).groupby(new.w).mean(), [0.9, 0.9], 0.03)


def test_anderson_rubin_by_chi_squared_has_its_borders_at_alpha(data):
    data["d"] = data.z + data.y / 4
    result = iv("y ~ x + [d ~ z + w]", data).fit(cov_type="HC0", use_t=False)
    for border in result.anderson_rubin().conf_int().to_numpy().ravel():
        close(result.anderson_rubin(border).pvalue, 0.05, 1e-6)


def test_hansen_with_no_lags_is_that_of_hc0(data):
    model = iv("y ~ [x ~ I(x + z) + I(x - w)]", data)
    plain, lagless = model.fit("HC0"), model.fit("HAC", {"maxlags": 0})
    close(lagless.overidentification().statistic, plain.overidentification().statistic)


def test_many_fits_give_tests_and_mark_what_rests_on_one_row(data):
    data["lone"] = 1.0 * (data.index == data.index[data.g == "a"][0]) + (data.g != "a") * data.z
    fits = ols("y ~ x + lone", data).fit_by("g", "HC3")
    with warned("leverage is 1"):
        one = ols("y ~ x + lone", data, subset="g == 'a'").fit(cov_type="HC3")
    close([fits.tvalues.loc["a"], fits.pvalues.loc["a"]], [one.tvalues, one.pvalues])
    assert np.isnan(fits.bse.loc["a", "lone"]) and "a" in fits and "e" not in fits
    assert fits.predict().equals(fits.fittedvalues)
    assert f"{fits.params['x'].max():.4g}" in fits.as_text()


def test_chunks_in_which_no_row_has_a_group(data):
    data.loc[:59, "g"] = None
    with warned("missing in 60 rows"):
        fits = ols("y ~ x", lambda: [data[:60], data[60:]]).fit_by("g")
    close(fits.params, ols("y ~ x", data[60:]).fit_by("g").params)


def test_bca_with_more_rows_than_jackknife_groups():
    data = pd.DataFrame({"y": np.random.default_rng(0).lognormal(size=700)})
    ours = ols("y ~ 1", data).fit().bootstrap(4000, seed=1).conf_int("bca")
    theirs = stats.bootstrap([data.y], np.mean, n_resamples=4000, random_state=1)
    close(ours, theirs.confidence_interval, 0.015)


def test_several_quantiles_print_side_by_side(data):
    fits = quantreg("y ~ x", data).fit(q=[0.25, 0.75])
    assert fits.summary().data[3] == ["x", *(f"{b:#.4g}" for b in fits.params.loc["x"])]
    assert fits.predict().equals(fits.fittedvalues)


def test_calibration_of_a_named_column_and_beyond_a_curve(data):
    result = ols("y ~ x + z", data).fit()
    found = result.inverse_predict(6.0, "x")["estimate"].item()
    close(result.predict({"x": found, "z": data.z.mean()}), 6.0)
    with warned("What lies beyond that is NaN"):
        assert ols("y ~ log(z)", data).fit().inverse_predict(500.0).isna().all(axis=None)


def test_integer_division_by_zero_beside_long_integers_is_refused(data):
    data["id"], data["k"] = 2**60 + data.index, data.index % 3
    with refused("infinite or undefined", "k is 0"):
        ols("y ~ I(id % k)", data)
    kept = data[data.k > 0]
    close(ols("y ~ I(id % k)", data, subset="k > 0").fit().params, lstsq(kept.y, kept.id % kept.k))


def test_new_rows_of_another_type(data):
    result = ols("y ~ t + poly(x, 2) + I(g.str.upper())", data).fit()
    close(result.predict(data[:4].astype({"t": "category"})), result.fittedvalues[:4])
    assert result.predict(data[:2].assign(g=np.nan)).isna().all()
    clipped = ols("y ~ bs(z, df=4, extrapolation='clip')", data).fit()
    close(clipped.predict({"z": 99.0}), clipped.predict({"z": data.z.max()}))


@pytest.mark.parametrize(
    ("fault", "check", "code"),
    [
        ("codes", "Non-linearity", "- t + C(t)"),
        ("shocks", "Correlated errors", "| t"),
        ("aliased", "Collinearity", " - I(2 * x)"),
    ],
)
@pytest.mark.filterwarnings("ignore::linreg.LinregWarning")
def test_rarer_advice(data, fault, check, code):
    rng = np.random.default_rng(1)
    data["y"] = data.x + rng.normal(size=240)
    if fault == "codes":
        data["t"] %= 4
        result = ols("y ~ x + t", data.assign(y=data.y + 2 * (data.t == 1))).fit()
    elif fault == "aliased":
        result = ols("y ~ x + I(2 * x)", data).fit()
    else:
        data["y"] += 2 * rng.normal(size=12)[data.t]
        result = ols("y ~ x", data, unit="unit", time="t").fit()
    finding = result.diagnostics.findings[check]
    assert finding.verdict == "problem" and code in finding.code
    assert check not in eval(finding.code, {"result": result}).diagnostics.problems


@pytest.mark.parametrize("layout", [{}, {"unit": "firm"}])
def test_the_report_finds_nothing_under_sampling_weights(layout):
    data = panel(9000).assign(firm=np.arange(9000) // 6, w=lambda d: d.w**4)
    result = ols("y ~ x + z + g", data, weights="w", weight_type="sampling", **layout).fit()
    assert result.diagnostics.problems == []
