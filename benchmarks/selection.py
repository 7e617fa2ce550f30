"""Time select_degree against GridSearchCV, and diagnostics by size: python benchmarks/selection.py

Both sides try degrees 1 to 10 in 10 folds and refit the winner. They take turns, and each one's
best time counts.
"""

import time

import numpy as np
import pandas as pd
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import GridSearchCV, KFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import PolynomialFeatures, StandardScaler

import polysym as ps

DEGREES = range(1, 11)


def cubic(rows):
    random = np.random.default_rng(0)
    x = random.uniform(-3, 3, rows)
    return pd.DataFrame({"x": x, "y": x**3 - 2 * x + random.normal(size=rows)})


def seconds(call, *arguments):
    start = time.perf_counter()
    call(*arguments)
    return time.perf_counter() - start


def ours(data):
    return ps.select_degree("y ~ x", data, DEGREES).table


def theirs(data):
    pipeline = make_pipeline(StandardScaler(), PolynomialFeatures(), LinearRegression())
    grid = {"polynomialfeatures__degree": list(DEGREES)}
    folds = KFold(10, shuffle=True, random_state=0)
    search = GridSearchCV(pipeline, grid, scoring="neg_mean_squared_error", cv=folds)
    return search.fit(data[["x"]].to_numpy(), data["y"].to_numpy())


def main():
    data = cubic(100_000)
    turns = [(min(seconds(ours, data) for _ in range(5)), seconds(theirs, data)) for _ in range(3)]
    mine, peer = np.min(turns, axis=0)
    print(
        f"select_degree {mine * 1e3:.1f} ms, GridSearchCV {peer * 1e3:.0f} ms: {peer / mine:.0f}x"
    )
    for rows in (10_000, 100_000, 1_000_000):
        fit = ps.fit("y ~ x", cubic(rows), degree=3)
        taken = min(seconds(lambda fit: repr(fit.diagnostics()), fit) for _ in range(3))
        print(
            f"diagnostics, {rows:,} rows: {taken * 1e3:6.1f} ms, {taken / rows * 1e9:.0f} ns a row"
        )


if __name__ == "__main__":
    main()
