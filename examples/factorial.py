"""A factorial experiment, from the anova to letters and a figure.

The data is simulated: three varieties at four doses of nitrogen, in five blocks.
"""

import itertools

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd

from linreg import anova, ols

rng = np.random.default_rng(3)
layout = itertools.product(range(1, 6), ["Alba", "Brio", "Cora"], [0, 50, 100, 150])
plots = pd.DataFrame(layout, columns=["block", "variety", "nitrogen"])
gain = plots["variety"].map({"Alba": 0.1, "Brio": 0.6, "Cora": 0.35}) * plots["nitrogen"] / 150
plots["grain"] = 40 * np.exp(gain + plots["block"] / 20 + rng.normal(0, 0.09, len(plots)))

# Effects multiply, so the log is the scale on which to test them.
result = ols("log(grain) ~ C(block) + variety * C(nitrogen)", plots).fit()
print(anova(result, typ=2), end="\n\n")

# The varieties answer differently, so they are compared at each dose, and in kilograms.
means = result.marginal_means("variety", by="nitrogen", scale="response", letters=True)
print(means, end="\n\n")
print(result.pairwise("nitrogen", by="variety", control=0, scale="response"), end="\n\n")
print(result.contrast("nitrogen", "trend", by="variety").xs("linear", level="contrast"))

figure, (left, right) = plt.subplots(1, 2, figsize=(11, 4.2), layout="constrained")
result.plot.effect("nitrogen", by="variety", scale="response", ax=left)
means.plot(ax=right)
plt.show()
