"""A policy in some firms: two-way effects, an event study, few clusters and an instrument.

The data is simulated: the policy adds 1 to output, and a unit of capital adds 0.5.
"""

import itertools

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd

from linreg import compare, iv, ols

rng = np.random.default_rng(7)
firms = pd.DataFrame(itertools.product(range(60), range(2005, 2020)), columns=["firm", "year"])
firms["state"] = firms["firm"] % 10
quality, cycle = rng.normal(size=60)[firms["firm"]], rng.normal(size=15)[firms["year"] - 2005]
local = rng.normal(0, 0.3, size=(10, 15))[firms["state"], firms["year"] - 2005]
# Firms invest when they expect a good year, so capital is endogenous. A tax credit is not.
firms["credit"], luck, noise = rng.normal(size=(3, len(firms)))
firms["capital"] = quality + firms["credit"] + luck
firms["since"] = np.where(firms["state"] < 5, (firms["year"] - 2012).clip(-4, 4), -1)
firms["policy"] = (firms["since"] >= 0).astype(int)
firms["output"] = (
    firms["policy"] + 0.5 * firms["capital"] + quality + cycle + local + (luck + noise) / 2
)

# The model is told once. Lags stay within a firm, and errors are clustered by it.
panel = {"unit": "firm", "time": "year"}
two_way = ols("output ~ policy + capital + lag(capital) | firm + year", firms, **panel).fit()
print(two_way.summary(), end="\n\n")

# The policy came state by state, so those ten are the honest clusters.
by_state = two_way.model.fit(cluster="state")
test = by_state.wild_test("policy = 0", seed=1)
print(test, f"\n95% interval: {test.conf_int().round(2)}", end="\n\n")

# Each year against the one before the policy. Flat estimates before it support the design.
event = "C(since, Treatment(-1))"
study = ols(f"output ~ {event} + capital | firm + year", firms, **panel).fit(cluster="state")
study.plot.coefficients(event)

# Least squares credits capital with the luck. The instrument recovers 0.5.
instrumented = iv("output ~ policy + [capital ~ credit] | firm + year", firms, **panel).fit(
    cluster="state"
)
print(instrumented.summary(), instrumented.wu_hausman(), sep="\n\n", end="\n\n")
print(compare({"By firm": two_way, "By state": by_state, "Instrumented": instrumented}))
plt.show()
