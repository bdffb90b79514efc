"""Least squares by the normal equations, gradient descent and QR, and what an interval means."""

import numpy as np
import pandas as pd

from linreg import ConvergenceError, ols

METHODS = ["cholesky", "gradient-descent", "qr"]
rng = np.random.default_rng(1)
data = pd.DataFrame({"x": rng.uniform(0, 10, 200)})
data["y"] = 1 + 2 * data["x"] + rng.normal(size=200)

# On a well-conditioned problem every method gives the same answer.
line = ols("y ~ x", data)
print(pd.DataFrame({method: line.fit(method).params for method in METHODS}), end="\n\n")

# Powers of x look more and more alike, and the condition number of X says how much. Descent
# needs steps in proportion to its square; the normal equations lose digits with its square; QR
# works on X itself. A method that cannot reach the answer raises an error.
for degree in (2, 3, 5, 10):
    model = ols(f"y ~ poly(x, {degree}, raw=True)", data)
    exact = model.fit()
    print(f"Degree {degree}, condition number {exact.condition_number:.0e}")
    for method in METHODS[:2]:
        try:
            result = model.fit(method, maxiter=50_000)
        except ConvergenceError as error:
            print(f"  {method}: {str(error).partition('. ')[0].partition(':')[0]}")
        else:
            steps = "" if result.loss_history is None else f", {len(result.loss_history):,} steps"
            print(f"  {method}: off by {(result.params / exact.params - 1).abs().max():.0e}{steps}")

# A 95% interval should hold the true slope, 2, in 95% of data sets. The classical one does only
# if the noise is even; HC3 does either way.
print("\nShare of 1,000 intervals that hold the true slope")
for name, spread in [("even noise", 1), ("noise grows with x", data["x"] ** 2 / 20)]:
    covered = {"nonrobust": 0, "HC3": 0}
    for _ in range(1000):
        model = ols("y ~ x", data.assign(y=1 + 2 * data["x"] + spread * rng.normal(size=200)))
        for kind in covered:
            lower, upper = model.fit(cov_type=kind).conf_int().loc["x"]
            covered[kind] += lower < 2 < upper
    print(f"  {name}: classical {covered['nonrobust'] / 1000:.1%}, HC3 {covered['HC3'] / 1000:.1%}")
