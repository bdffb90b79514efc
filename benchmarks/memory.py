"""Peak memory, and time against rows:  python benchmarks/memory.py  (Linux)"""

import resource
import time
import tracemalloc

import numpy as np
import pandas as pd
from harness import numeric

import linreg


def generated(chunks):
    rng = np.random.default_rng(0)
    for _ in range(chunks):
        x = rng.random((11, 250_000))
        x[0] += x[1:].sum(axis=0)
        yield pd.DataFrame(dict(zip(["y", *(f"x{k}" for k in range(1, 11))], x)))


if __name__ == "__main__":
    for chunks in (40, 400):
        start = time.perf_counter()
        result = linreg.ols("y ~ .", lambda chunks=chunks: generated(chunks)).fit()
        seconds, peak = (
            time.perf_counter() - start,
            resource.getrusage(resource.RUSAGE_SELF).ru_maxrss,
        )
        np.testing.assert_allclose(result.params[1:], 1, atol=0.01)
        print(
            f"{result.nobs:,.0f} generated rows: {seconds:.1f} s, process peak {peak / 1024:.0f} MB"
        )
    for rows in (2_000_000, 20_000_000):
        data = numeric(rows, 20)
        tracemalloc.start()
        start = time.perf_counter()
        linreg.ols("y ~ .", data).fit()
        seconds, peak = time.perf_counter() - start, tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        size = data.memory_usage().sum()
        print(
            f"{rows:,} rows held ({size / 1e6:,.0f} MB): {seconds:.2f} s, {peak / 1e6:.1f} MB more"
        )
