"""Time a logit on a million rows against scikit-learn's Newton solver, `smf.logit` and glum.

    pip install glum
    python benchmarks/families.py

polysym and statsmodels go from a formula to standard errors. scikit-learn and glum go only from the
table to coefficients, at their default tolerances. The sides take turns, and each one's best time
counts. The target is 3 times faster than the fastest of them.
"""

import argparse
import time

import numpy as np
import pandas as pd
import statsmodels.formula.api as smf
from glum import GeneralizedLinearRegressor
from scipy import special
from sklearn.linear_model import LogisticRegression

import polysym as ps

FORMULA = "y ~ x + I(x**2) + I(x**3) + z"


def table(rows, shape):
    random = np.random.default_rng(0)
    x = random.lognormal(0, 0.5, rows) if shape == "skewed" else random.uniform(-2, 2, rows)
    z, level = random.normal(size=rows), -4.5 if shape == "rare" else -0.5
    risk = special.expit(level + 0.8 * x - 0.5 * x**2 + 0.05 * x**3 + 0.5 * z)
    return pd.DataFrame({"x": x, "z": z, "y": random.binomial(1, risk)})


def columns(data):
    x = data.x.to_numpy()
    return np.column_stack([x, x * x, x * x * x, data.z])


def polysym(data):
    return ps.fit(FORMULA, data, family="binomial").coefficients()["estimate"].to_numpy()


def statsmodels(data, **options):
    results = smf.logit(FORMULA, data).fit(disp=False, **options)
    results.conf_int()
    return results.params.to_numpy()


def sklearn(data):
    model = LogisticRegression(C=np.inf, solver="newton-cholesky").fit(columns(data), data.y)
    return np.append(model.intercept_, model.coef_)


def glum(data):
    model = GeneralizedLinearRegressor(family="binomial", alpha=0).fit(columns(data), data.y)
    return np.append(model.intercept_, model.coef_)


def race(data, clock, repeats):
    sides, truth = (polysym, sklearn, statsmodels, glum), statsmodels(data, tol=1e-13)
    errors = [np.abs(side(data) / truth - 1).max() for side in sides]
    times = np.empty((repeats, len(sides)))
    for repeat, side in np.ndindex(times.shape):
        time.sleep(0.2)  # the last side's BLAS or OpenMP threads spin for a while
        start = clock()
        sides[side](data)
        times[repeat, side] = 1000 * (clock() - start)
    best = times.min(axis=0)
    each = zip(sides, best, errors, strict=True)
    told = ", ".join(f"{side.__name__} {ms:.0f} ms (error {e:.0e})" for side, ms, e in each)
    return f"{best[1:].min() / best[0]:.1f}x: {told}"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--repeats", type=int, default=7)
    parser.add_argument("--cpu", action="store_true", help="count CPU time, on a busy machine")
    options = parser.parse_args()
    clock = time.process_time if options.cpu else time.perf_counter
    for shape in ("uniform", "skewed", "rare"):
        print(f"{shape:8}", race(table(10**6, shape), clock, options.repeats))


if __name__ == "__main__":
    main()
