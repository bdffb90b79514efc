"""The same call on data that is never in memory at once. Raise MONTHS to make it larger."""

import tempfile

import numpy as np
import pandas as pd

from linreg import anova, ols

MONTHS, ROWS_A_MONTH, STORES = 12, 100_000, 2000


def months():
    """Sales, a month at a time. Seeded, since a fit may ask for the rows more than once."""
    rng = np.random.default_rng(1)
    quality = rng.normal(size=STORES)
    for month in range(MONTHS):
        store = rng.integers(STORES, size=ROWS_A_MONTH)
        # Better stores charge more and sell more. The true elasticity is -1.5.
        log_price = 0.2 * quality[store] + rng.normal(0, 0.2, ROWS_A_MONTH)
        advert = rng.choice(["none", "print", "web"], ROWS_A_MONTH)
        log_sales = quality[store] - 1.5 * log_price + 0.1 * (advert == "web")
        sales = np.exp(log_sales + rng.normal(0, 0.5, ROWS_A_MONTH))
        columns = {"sales": sales, "price": np.exp(log_price), "advert": advert}
        yield pd.DataFrame(columns | {"store": store, "month": month})


# Pass the function itself. Each chunk is reduced to a small triangle and then let go. With the
# stores ignored, dearer goods seem to sell better.
pooled = ols("log(sales) ~ log(price) + advert", months).fit()
print(pooled.summary(), end="\n\n")

# A folder of Parquet files works the same way. After the bar, each store and month has its own
# level without becoming a column, and the true elasticity comes back.
with tempfile.TemporaryDirectory() as folder:
    for number, frame in enumerate(months()):
        frame.to_parquet(f"{folder}/{number:04}.parquet")
    model = ols("log(sales) ~ log(price) + advert | store + month", folder)
    within = model.fit(cov_type="cluster", cov_kwds={"groups": "store"})
print(within.summary(), end="\n\n")

# Tests and predictions need only the triangle, so they still work now that the files are gone.
print(anova(within, typ=2), end="\n\n")
print(np.exp(within.predict({"price": [0.9, 1.1], "advert": "web", "store": 7, "month": 0})))
