"""Collinearity: age is year less birth year, so no data can tell their three trends apart."""

import numpy as np
import pandas as pd

from linreg import ols

rng = np.random.default_rng(1)
survey = pd.DataFrame({"year": rng.integers(1990, 2021, 2000), "age": rng.integers(20, 70, 2000)})
survey["born"] = survey["year"] - survey["age"]
survey["y"] = survey.eval("0.05 * age + 0.02 * year - 0.03 * born") + rng.normal(size=2000)

# The true effects are 0.05, 0.02 and -0.03. linreg names the dependence and leaves the last
# column out, so the other two take over its part: 0.08 and -0.01.
result = ols("y ~ age + year + born", survey).fit()
print(result.summary(), end="\n\n")

# Those two numbers depend on which column went. These combinations do not: getting a year older
# (0.05 + 0.02), and being born a year later at the same age (0.02 - 0.03). Age alone is NaN.
print(result.t_test("age + year, year + born, age"), end="\n\n")

# A possible person gets a prediction; one who is 40 in 2000 but born in 1990 does not.
print(result.predict({"age": 40, "year": 2000, "born": [1960, 1990]}), end="\n\n")

# Noise in one column hides the exact dependence without adding information. Every coefficient is
# now estimated, badly, and the diagnostics say why.
survey["reported_age"] = survey["age"] + rng.normal(0, 0.3, 2000)
nearly = ols("y ~ reported_age + year + born", survey).fit()
print(nearly.tidy()[["estimate", "lower", "upper"]], end="\n\n")
print(nearly.diagnostics.collinearity()[["condition_index", "involved"]], end="\n\n")
print(nearly.diagnostics.findings["Collinearity"].evidence)
