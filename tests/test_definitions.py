"""Each derived number is held to its definition, worked out with numpy."""

import numpy as np
import pytest
from scipy import stats

from linreg import anova, best_subsets, cross_validate, glsar, lasso, ols, quantreg, ridge
from tests.support import close, panel

N, K = 40, 3


@pytest.fixture
def data():
    return panel(N)


def test_summaries_of_the_fit(data):
    result = ols("y ~ x + z", data, weights="w").fit()
    e = result.resid * np.sqrt(data.w)
    tss = data.w @ (data.y - np.average(data.y, weights=data.w)) ** 2
    close([result.rmse**2, result.mse_total], [e @ e / N, tss / (N - 1)])
    close(result.mse_model, (tss - e @ e) / (K - 1))
    close(result.aicc - result.aic, 2 * K * (K + 1) / (N - K - 1))
    close(result.resid_pearson, e / np.sqrt(e @ e / (N - K)))
    smaller = result.update("- z")
    close(result.compare_lr_test(smaller)[0], 2 * (result.llf - smaller.llf))
    row = anova(result, effect_size=True).loc["z"]
    close(row.omega_sq_partial, (row.F - 1) / (row.F - 1 + N))


def test_influence_thresholds_and_tails(data):
    result = ols("y ~ x + z", data).fit()
    influence = result.get_influence()
    close(influence.dffits[1], 2 * np.sqrt(K / N))
    close(influence.cooks_distance[1], stats.f.sf(influence.cooks_distance[0], K, N - K))
    t = influence.resid_studentized_external
    close(result.outlier_test().unadj_p, 2 * stats.t.sf(abs(t), N - K - 1))


def test_the_variance_of_a_new_observation(data):
    weighted = ols("y ~ x", data, weights="w").fit()
    for prediction in (weighted.get_prediction(), weighted.get_prediction(data)):
        close(prediction.se_obs**2 - prediction.se_mean**2, weighted.scale / data.w)
    close(weighted.simulate(20_000, seed=0).var(axis=1), weighted.scale / data.w, 0.05)
    serial = glsar("y ~ x", data.assign(y=data.y + 3 * np.sin(data.index / 3))).fit()
    prediction = serial.get_prediction(data[:1])
    close(prediction.se_obs**2 - prediction.se_mean**2, serial.scale / (1 - serial.rho**2))


def test_holm_never_lets_a_larger_p_value_overtake(data):
    result = ols(
        "y ~ g",
        data.assign(y=data.w - data.groupby("g").w.transform("mean") + 0.5 * (data.g == "a")),
    ).fit()
    plain = np.sort(result.pairwise("g", adjust=None).pvalue)
    stepped = np.minimum(plain * np.arange(6, 0, -1), 1)
    assert (np.diff(stepped) < 0).any()
    close(np.sort(result.pairwise("g", adjust="holm").pvalue), np.maximum.accumulate(stepped))


def test_criteria_of_a_search(data):
    path, full = best_subsets("y ~ x + z + w", data).path, ols("y ~ x + z + w", data).fit()
    fits = [ols(f"y ~ {' + '.join(terms) or 1}", data).fit() for terms in path.terms]
    close(path.cp, [fit.ssr / full.scale - N + 2 * fit.rank for fit in fits])
    close(path.adjr2, [fit.rsquared_adj for fit in fits], atol=1e-12)


def test_standard_errors_over_folds(data):
    folds, formulas = np.arange(N) % 4, ["y ~ x + z", "y ~ x"]

    def mse(model, **options):
        tests = [(model(data[folds != k]).fit(**options), data[folds == k]) for k in range(4)]
        return np.array([fit.score(held).rmse ** 2 for fit, held in tests])

    best, other = (mse(lambda d, f=f: ols(f, d)) for f in formulas)
    table = cross_validate(formulas, data, folds=folds)
    close(table.se.iloc[0], stats.sem(best) / (2 * best.mean() ** 0.5))
    close(table.diff_se.iloc[1], stats.sem(other - best) / table.rmse.sum())
    penalized = mse(lambda d: ridge("y ~ x + z", d), alpha=0.5)
    curve = ridge("y ~ x + z", data).fit(alpha=[0.5, 2], folds=folds).cv
    close(curve.se[0.5], stats.sem(penalized) / (2 * penalized.mean() ** 0.5))


def test_other_estimators(data):
    net = lasso("y ~ x + z", data, l1_ratio=0.25).fit(alpha=0.2)
    values = np.linalg.eigvalsh(data[["x", "z"]].corr())
    close(net.df_effective, 1 + (values / (values + 0.15)).sum())
    full, flat = (quantreg(f"y ~ {terms}", data).fit(q=0.8) for terms in ("x", "1"))
    close(full.prsquared, 1 - full.objective / flat.objective)


def test_what_each_bootstrap_draws(data):
    result = ols("y ~ 0 + x", data.assign(y=data.y + 5 - 3 * data.x)).fit()
    assert abs(result.resid.mean()) > 0.3
    boot = result.bootstrap(4000, "residual", seed=0)
    close(boot.samples.mean(), result.params, atol=0.05 * boot.bse.item())
    last = result.bootstrap(200, "block", lambda r: r.resid.index.max(), 0, block_length=N - 1)
    assert last.samples.max().item() == N - 1
    skewed = ols("y ~ 1", {"y": np.exp(data.x.to_numpy())})
    boot, y = skewed.fit().bootstrap(5000, seed=0), skewed.endog
    draws = boot.samples.to_numpy()
    bias = stats.norm.ppf((draws < y.mean()).mean())
    z = bias + stats.norm.ppf([0.025, 0.975])
    levels = stats.norm.cdf(bias + z / (1 - stats.skew(y) / (6 * N**0.5) * z))
    close(boot.conf_int("bca"), np.quantile(draws, levels), 1e-6)
