"""How often the diagnostic report is wrong:  python benchmarks/rates.py [RUNS]

Each design gives a formula, its data and the keywords of the model and of the fit.
"""

import sys
import warnings
from collections import Counter

import numpy as np
import pandas as pd

from linreg import ols

rng = np.random.default_rng(0)


def crossed(**sizes):
    levels = [[f"{name}{at:03}" for at in range(size)] for name, size in sizes.items()]
    return pd.MultiIndex.from_product(levels, names=list(sizes)).to_frame(index=False)


def scattered(rows, x=rng.normal):
    data = pd.DataFrame({"x": x(size=rows), "z": rng.uniform(1, 9, rows)})
    return data.assign(g=rng.choice(list("abc"), rows), e=rng.normal(size=rows))


def noisy(data):
    return data.assign(y=rng.normal(size=len(data)))


def series(rho, units, periods):
    values = rng.normal(size=(periods + 50, units))
    for now in range(1, len(values)):
        values[now] += rho * values[now - 1]
    return values[50:].T.ravel()


def panel(units, periods, rho=0.0, shared=0.0):
    data = pd.DataFrame(
        {"u": np.repeat(range(units), periods), "t": np.tile(range(periods), units)}
    )
    y = series(rho, units, periods) + shared * rng.normal(size=units)[data.u]
    return data.assign(x=series(0.5, units, periods), d=data.u % 2, y=y)


def weighted(kind):
    data = scattered(150).assign(y=lambda d: d.e / (d.z if kind == "precision" else 1))
    return "y ~ x + g", data, {"weights": "z**2", "weight_type": kind}


def spread_groups(groups, rows):
    data = crossed(g=groups, r=rows)
    return data.assign(y=rng.normal(size=len(data)) * np.repeat(np.linspace(1, 3, groups), rows))


TOLD, BY_UNIT = {"unit": "u", "time": "t"}, {"cluster": "u"}
SOUND = {
    "a line, 8 rows": lambda: ("y ~ x", noisy(scattered(8))),
    **{
        f"x + z + g, {n:,} rows": lambda n=n: ("y ~ x + z + g", noisy(scattered(n)))
        for n in (20, 100, 1000, 20_000)
    },
    "a skewed predictor": lambda: ("y ~ x + z", noisy(scattered(100, rng.lognormal))),
    "doubling doses": lambda: (
        "y ~ x",
        noisy(pd.DataFrame({"x": np.repeat(2.0 ** np.arange(8), 3)})),
    ),
    "30 pairs": lambda: ("y ~ s + t", noisy(crossed(s=30, t=2))),
    "20 by 3 blocks": lambda: ("y ~ v + b", noisy(crossed(v=20, b=3))),
    "2 by 3, duplicates": lambda: ("y ~ a * b", noisy(crossed(a=2, b=3, r=2))),
    "3 by 4, triplicates, additive": lambda: ("y ~ a + b", noisy(crossed(a=3, b=4, r=3))),
    "2 to the 4th": lambda: ("y ~ (a + b + c + d)**2", noisy(crossed(a=2, b=2, c=2, d=2))),
    "1,000 pairs, absorbed": lambda: ("y ~ x | u", panel(1000, 2)),
    "two absorbed factors": lambda: ("y ~ x | u + t", panel(40, 6)),
    "precision weights": lambda: weighted("precision"),
    "sampling weights": lambda: weighted("sampling"),
    "12 clusters with effects, CR2": lambda: ("y ~ x + d", panel(12, 15, shared=1), {}, BY_UNIT),
    "a panel with AR(0.5), CR2": lambda: ("y ~ x | u + t", panel(40, 12, 0.5), TOLD),
    "a series with AR(0.5), HAC": lambda: ("y ~ x", panel(1, 200, 0.5), {}, {"cov_type": "HAC"}),
    "groups of unequal spread, CR2": lambda: (
        "y ~ g",
        spread_groups(6, 12),
        {},
        {"cov_type": "CR2"},
    ),
}
CURVE, FUNNEL, SERIAL = "Non-linearity", "Non-constant variance", "Correlated errors"
FAULTY = {
    "a slight curve, 100 rows": (
        CURVE,
        lambda: ("y ~ x + z + g", scattered(100).eval("y = e + 0.09 * (z - 5)**2")),
    ),
    "a slight funnel, 100 rows": (
        FUNNEL,
        lambda: ("y ~ x + z + g", scattered(100).eval("y = e * (1 + z / 2)")),
    ),
    "AR(0.3), 100 rows": (
        SERIAL,
        lambda: ("y ~ x + z + g", scattered(100).assign(y=series(0.3, 1, 100))),
    ),
    "AR(0.3) in a shuffled panel": (
        SERIAL,
        lambda: ("y ~ x | u + t", panel(40, 8, 0.3).sample(frac=1, random_state=0)),
    ),
    "random walks under HAC": (
        SERIAL,
        lambda: ("y ~ x", panel(1, 200, 1.0), {}, {"cov_type": "HAC"}),
    ),
    "clustered on the wrong column": (
        SERIAL,
        lambda: ("y ~ x", panel(30, 10, shared=1), {}, {"cluster": "t"}),
    ),
}


def problems(formula, data, model=None, fit=None):
    return ols(formula, data, **model or {}).fit(**fit or {}).diagnostics.problems


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    runs = int(sys.argv[1]) if sys.argv[1:] else 500
    print("| sound model | any problem | most often |\n|---|--:|---|")
    for name, design in SOUND.items():
        found = [problems(*design()) for _ in range(runs)]
        usual = Counter(check for each in found for check in each).most_common(2)
        shown = ", ".join(f"{check} {count / runs:.1%}" for check, count in usual)
        print(f"| {name} | {np.mean(list(map(bool, found))):.1%} | {shown} |", flush=True)
    print("\n| fault | found |\n|---|--:|")
    for name, (check, design) in FAULTY.items():
        print(f"| {name} | {np.mean([check in problems(*design()) for _ in range(runs)]):.0%} |")
