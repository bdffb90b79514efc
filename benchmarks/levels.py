"""Whether intervals and families of tests hold their level:  python benchmarks/levels.py"""

import numpy as np
import pandas as pd

from linreg import ols

rng = np.random.default_rng(0)
RUNS = 2000


def skewed(size):
    x = rng.uniform(1, 10, size)
    return pd.DataFrame({"x": x, "y": 5 * x + x * (rng.exponential(size=size) - 1)})


def conformal():
    new = skewed(1000)
    limits = ols("y ~ x", skewed(500)).fit().predict(new, "conformal", alpha=0.1)
    covered = new.y.between(limits.lower, limits.upper)
    return covered.groupby(pd.qcut(limits.fit, 5, labels=False)).mean()


def calibration():
    x = np.arange(8.0)
    result = ols("y ~ x", {"x": x, "y": x + rng.normal(size=8) / 2}).fit()
    found = result.inverse_predict(6 + rng.normal() / 2).iloc[0]
    return found.lower <= 6 <= found.upper


def family(spreads, cov_type=None, control=None):
    sizes = [5, 8, 20, 20]
    data = {"g": np.repeat(list("abcd"), sizes), "y": rng.normal(0, np.repeat(spreads, sizes))}
    pairs = ols("y ~ g", data).fit(cov_type=cov_type).pairwise("g", control=control)
    return pairs["pvalue"].min() < 0.05


if __name__ == "__main__":
    fifths = np.mean([conformal() for _ in range(RUNS // 10)], axis=0)
    print("90% conformal intervals cover, by fifth:", ", ".join(f"{each:.1%}" for each in fifths))
    for name, run in {
        "95% calibration intervals cover": calibration,
        "Dunnett rejects": lambda: family([1, 1, 1, 1], control="a"),
        "Dunnett under CR2, small groups widest": lambda: family([3, 2, 1, 1], "CR2", "a"),
        "Tukey under CR2, small groups widest": lambda: family([3, 2, 1, 1], "CR2"),
        "Tukey under CR2, large groups widest": lambda: family([1, 1, 2, 3], "CR2"),
    }.items():
        print(f"{name}: {np.mean([run() for _ in range(RUNS)]):.1%}")
