"""Fit one model and print its summary."""

from pathlib import Path

import pandas as pd

from linreg import ols

auto = pd.read_csv(Path(__file__).parents[1] / "data" / "Auto.csv")
print(ols("mpg ~ horsepower * weight + C(origin)", auto).fit().summary())
