"""Time penalties and the estimator against scikit-learn: python benchmarks/learning.py

The pipelines keep their defaults, which ask less of them: RidgeCV tries 3 alphas and LassoCV uses
5 folds, where polysym tries 30 to 100 alphas in 10 folds. The two sides take turns, and each
one's best time counts. The error is the RMSE against the true surface, on new rows.
"""

import argparse
import time
import warnings

import numpy as np
import pandas as pd
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LassoCV, LinearRegression, RidgeCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import PolynomialFeatures, StandardScaler
from tabulate import tabulate

import polysym as ps
from polysym.sklearn import PolynomialRegressor

DEGREE = 3
DRAWS = {
    "uniform": lambda random, shape: random.uniform(0, 4, shape),
    "normal": lambda random, shape: random.normal(size=shape),
    "skewed": lambda random, shape: random.lognormal(0, 0.5, shape),
}


def surface(X):
    return 1 + 2 * X.a - X.b * X.c + 0.5 * X.d**2 + 0.2 * X.a**2 * X.b


def pipeline(*steps):
    return make_pipeline(PolynomialFeatures(DEGREE, include_bias=False), *steps)


def races(X, y):
    """Yield each job's name and the two calls, which return something that predicts."""
    data = X.assign(y=y)

    def penalised(method):
        return lambda: ps.fit("y ~ a + b + c + d", data, degree=DEGREE, method=method)

    def fit_and_predict(model):
        model.fit(X, y).predict(X)
        return model

    ridge, lasso = (pipeline(StandardScaler(), model) for model in (RidgeCV(), LassoCV()))
    plain = pipeline(LinearRegression())
    yield "cross-validated ridge", penalised(ps.Ridge()), lambda: ridge.fit(X, y)
    yield "cross-validated lasso", penalised(ps.Lasso()), lambda: lasso.fit(X, y)
    estimator = PolynomialRegressor(DEGREE)
    yield "fit and predict", lambda: fit_and_predict(estimator), lambda: fit_and_predict(plain)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=100_000)
    parser.add_argument("--repeats", type=int, default=5)
    parser.add_argument("--cpu", action="store_true", help="count CPU time, on a busy machine")
    options = parser.parse_args()
    clock = time.process_time if options.cpu else time.perf_counter
    for category in (ConvergenceWarning, ps.ExtrapolationWarning):
        warnings.simplefilter("ignore", category)

    table, random = [], np.random.default_rng(0)
    for kind, draw in DRAWS.items():
        X, new = (pd.DataFrame(draw(random, (options.rows, 4)), columns=[*"abcd"]) for _ in "12")
        y = surface(X) + random.normal(size=options.rows)
        for job, *calls in races(X, y):
            errors = [np.sqrt(np.mean((call().predict(new) - surface(new)) ** 2)) for call in calls]
            times = np.empty((options.repeats, 2))
            for repeat, side in np.ndindex(times.shape):
                start = clock()
                calls[side]()
                times[repeat, side] = 1000 * (clock() - start)
            ours, theirs = times.min(axis=0)
            table.append([job, kind, ours, theirs, theirs / ours, *errors])
    headers = ["job", "data", "polysym ms", "peer ms", "ratio", "polysym error", "peer error"]
    print(tabulate(sorted(table), headers, floatfmt=("", "", ".0f", ".0f", ".1f", ".4f", ".4f")))


if __name__ == "__main__":
    main()
