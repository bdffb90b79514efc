"""Means, contrasts and average effects."""

import numpy as np
from harness import Case, case, numeric, read, with_labels

import linreg

SEATS = "Sales ~ ShelveLoc * US + Price"


def seats():
    return read("Carseats")[["Sales", "ShelveLoc", "US", "Price"]]


@case
def simple_effects():
    """Fit, and Tukey's pairs within each level of a second factor, 400 rows"""
    data = seats()
    peer = f"summary(pairs(emmeans::emmeans(lm({SEATS}, d), ~ ShelveLoc | US)), infer = TRUE)$SE"
    return Case(
        lambda: linreg.ols(SEATS, data).fit().pairwise("ShelveLoc", "US")["se"],
        {"R emmeans": peer},
        data,
    )


@case
def cell_means():
    """Fit, and the means of six cells"""
    data = seats()
    peer = f"summary(emmeans::emmeans(lm({SEATS}, d), ~ ShelveLoc * US))$SE"
    return Case(
        lambda: linreg.ols(SEATS, data).fit().marginal_means(["ShelveLoc", "US"])["se"],
        {"R emmeans": peer},
        data,
    )


@case
def dunnett():
    """Fit, and Dunnett's comparisons"""
    data = seats()
    means = f"emmeans::emmeans(lm({SEATS}, d), ~ ShelveLoc)"
    peer = f'summary(emmeans::contrast({means}, "trt.vs.ctrl", adjust = "mvt"), infer = TRUE)$SE'
    return Case(
        lambda: linreg.ols(SEATS, data).fit().pairwise("ShelveLoc", control="Bad")["se"],
        {"R emmeans": peer},
        data,
    )


def average_effects(formula, data, names):
    def ours():
        result = linreg.ols(formula, data).fit()
        return np.concatenate([result.slopes(name)["se"] for name in names])

    listed = ", ".join(map(repr, names))
    peer = f"marginaleffects::avg_slopes(lm({formula}, d), variables = c({listed}))$std.error"
    return Case(ours, {"R marginaleffects": peer}, data, 1e-2)


@case
def effects_small():
    """Fit, and the average effects of a factor and a number, 400 rows"""
    return average_effects("Sales ~ ShelveLoc * Price + US", seats(), ["ShelveLoc", "Price"])


@case
def effects_large():
    """The same with a square, 1,000,000 rows"""
    data = with_labels(numeric(1_000_000, 3), a=4)
    return average_effects("y ~ a * x1 + I(x1^2) + x2 + x3", data, ["a", "x1"])
