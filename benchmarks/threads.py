"""The gain of each pass from one thread to two:  python benchmarks/threads.py"""

import tempfile

import numpy as np
from harness import best_time, every_column, numeric

import linreg

data = numeric(2_000_000, 12)
formula, rng = every_column(data), np.random.default_rng(0)
data = data.assign(
    firm=rng.integers(3000, size=len(data)), worker=rng.integers(10**5, size=len(data))
)
model, hard = linreg.ols(formula, data), linreg.ols(f"{formula} + I(x1 + x2 + x3**3 / 500)", data)
result, absorbing = model.fit(), linreg.ols(f"{formula} | worker + firm", data)

with tempfile.TemporaryDirectory() as folder:
    data.to_parquet(f"{folder}/data.parquet", row_group_size=2**18)
    passes = {
        "reading columns": lambda: linreg.ols(formula, data),
        "reduction by cross-products": model.fit,
        "reduction by QR": hard.fit,
        "fit and residuals": lambda: model.fit().resid,
        "HC3": lambda: result.get_robustcov_results("HC3"),
        "CR1": lambda: result.get_robustcov_results("CR1", cluster="firm"),
        "CR2": lambda: result.get_robustcov_results("CR2", cluster="firm"),
        "absorbing": absorbing.fit,
        "prediction with intervals": lambda: result.predict(data, "confidence"),
        "Parquet": lambda: linreg.ols(formula, folder).fit(),
    }
    print("| pass | one thread, ms | gain from two |\n|---|--:|--:|")
    for name, call in passes.items():
        times = []
        for threads in (1, 2):
            linreg.set_threads(threads)
            times.append(best_time(call, 0.5)[0])
        print(f"| {name} | {times[0] * 1000:.0f} | {times[0] / times[1]:.1f}x |")
