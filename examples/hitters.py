"""How many of 19 predictors of a salary are worth having? Selection beside ridge and lasso."""

from pathlib import Path

import matplotlib.pyplot as plt
import pandas as pd

from linreg import best_subsets, compare, cross_validate, lasso, ridge

hitters = pd.read_csv(Path(__file__).parents[1] / "data" / "Hitters.csv")
formula = "log(Salary) ~ ."

# The search is repeated inside each fold, so its error is that of searching, not of a model that
# has seen the held-out rows. The rule takes the smallest size within a standard error of the best.
search = best_subsets(formula, hitters, criterion="cv", max_terms=10, rule="1se")
print(search, end="\n\n")
search.plot()

# Shrinking is the other way to tame many correlated predictors. The lasso also sets some to 0.
shrunk, sparse = ridge(formula, hitters).fit(), lasso(formula, hitters).fit()
print(compare({"Subset": search, "Ridge": shrunk, "Lasso": sparse}, show=None), end="\n\n")
sparse.plot()

# On the same folds, with each penalty chosen anew from the training part. Read diff beside
# diff_se: with 263 players, these models cannot be told apart.
scores = cross_validate({"All 19": formula, "Ridge": shrunk, "Lasso": sparse}, hitters)
print(scores)
plt.show()
