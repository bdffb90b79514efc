"""Auto: from a first line to a checked model. auto.ipynb is the same as a notebook."""

from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd

from linreg import anova, ols

auto = pd.read_csv(Path(__file__).parents[1] / "data" / "Auto.csv")

# What makes a car economical? A quarter of the cars is set aside now, to judge the result on at
# the end.
training = auto.sample(frac=0.75, random_state=1).sort_index()
held_out = auto.drop(training.index)
line = ols("mpg ~ horsepower", training).fit()
print(line.summary(), end="\n\n")

# The slope is beyond doubt, but a small p-value does not make a model right. The residuals bend
# and fan out.
line.plot()

# Power may matter less in a heavy car: that is an interaction. Origin is coded 1, 2 and 3, but it
# is a category, so it goes in C(). anova tests what the new terms add.
fuller = ols("mpg ~ horsepower * weight + C(origin)", training).fit()
print(anova(line, fuller), end="\n\n")

# With an interaction, the coefficient of horsepower is its slope in a car that weighs nothing. Ask
# for the slope at weights that exist.
print(fuller.slopes("horsepower", at={"weight": [2000, 4000]}), end="\n\n")

# Are the assumptions met now? The report gives the evidence and the next step.
print(fuller.diagnostics, end="\n\n")

# The rows are sorted by model year, which is why neighbours are alike, so year belongs in the
# model. The spread grows with the mean, which a log response evens out. HC3 errors cover what is
# left of that.
final = fuller.update("log(mpg) ~ . + year").get_robustcov_results("HC3")
print(final.summary(), end="\n\n")

# On the log scale, differences read as proportions. Tukey's adjustment allows for making three
# comparisons.
print(final.pairwise("origin"), end="\n\n")

# The fitted curve, for a car of average weight and year.
final.plot.effect("horsepower", by="origin")

# Last, the cars that the model has not seen. A 95% prediction interval should hold about 95% of
# them.
limits = np.exp(final.predict(held_out, interval="prediction"))
inside = held_out["mpg"].between(limits["lower"], limits["upper"]).mean()
rmse = np.sqrt(((held_out["mpg"] - limits["fit"]) ** 2).mean())
print(f"RMSE in mpg: {line.score(held_out)['rmse']:.2f} for the line, {rmse:.2f} now")
print(f"{inside:.0%} of the held-out cars are inside their interval")

plt.show()
