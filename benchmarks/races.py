"""The races that speed.py runs: each goes from a table and a formula to the same answer."""

import json
import math
import subprocess
import sys
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from itertools import combinations_with_replacement, count

import numpy as np
import pandas as pd
import polars as pl
import polars_ds
import statsmodels.formula.api as smf
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import GridSearchCV, KFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import PolynomialFeatures, StandardScaler

import polysym as ps

SHAPES = {
    "uniform": lambda rng, size: rng.uniform(-2, 2, size),
    "normal": lambda rng, size: rng.normal(size=size),
    "skewed": lambda rng, size: rng.lognormal(0, 0.75, size),
}


@dataclass
class Race:
    ours: Callable
    peer: Callable
    truth: Callable | None = None  # of what both return


def table(shape, rows, variables=1):
    rng = np.random.default_rng(rows)
    columns = {f"x{k}": SHAPES[shape](rng, rows) for k in range(variables)}
    x = columns["x0"]
    return pd.DataFrame(columns | {"y": 1 + x - 0.5 * x**2 + rng.normal(size=rows)})


def products(data, degree):
    names = [name for name in data if name.startswith("x")]
    return [p for k in range(degree + 1) for p in combinations_with_replacement(names, k)]


def formula(degree):
    return "y ~ x0" + "".join(f" + I(x0**{k})" for k in range(2, degree + 1))


def raw_columns(data, degree):
    long = {name: data[name].to_numpy(np.longdouble) for name in data if name.startswith("x")}
    ones = np.ones(len(data), np.longdouble)
    return [math.prod((long[name] for name in p), start=ones) for p in products(data, degree)]


def solved(columns, y):
    """Least squares refined in x86's 19-digit long doubles, sharing nothing with either side."""
    design = np.array(columns).T
    triangle = np.linalg.qr(design.astype(float), mode="r")
    beta = np.zeros(len(columns), np.longdouble)
    for _ in range(5):
        slopes = ((y.to_numpy() - design @ beta) @ design).astype(float)
        beta += np.linalg.solve(triangle, np.linalg.solve(triangle.T, slopes))
    return beta


def estimates(*arguments, **options):
    return ps.fit(*arguments, **options).coefficients()["estimate"]


def smf_estimates(text, data, **options):
    results = smf.ols(text, data).fit(**options)
    results.conf_int()
    return results.params


def against_smf(shape, rows, degree):
    data = table(shape, rows)
    return Race(
        partial(estimates, formula(degree), data),
        partial(smf_estimates, formula(degree), data),
        lambda: solved(raw_columns(data, degree), data.y),
    )


def new_formula(shape, rows):
    """Each call has a new column name, so that nothing parsed before can be reused."""
    data, numbers = table(shape, rows), count()

    def run(fit):
        name = f"v{next(numbers)}"
        return fit(formula(3).replace("x0", name), {name: data.x0, "y": data.y})

    return Race(partial(run, estimates), partial(run, smf_estimates))


def against_polars_ds(shape, rows, variables, degree):
    data = table(shape, rows, variables)
    frame = pl.from_pandas(data)

    def peer():
        terms = [
            math.prod(map(pl.col, p[1:]), start=pl.col(p[0])) for p in products(data, degree)[1:]
        ]
        terms = [term.alias(f"term{k}") for k, term in enumerate(terms)]
        report = frame.select(polars_ds.lin_reg_report(*terms, target="y", add_bias=True))
        return np.roll(report.to_series().struct.field("beta").to_numpy(), 1)

    return Race(
        partial(estimates, "y ~ .", data, degree=degree),
        peer,
        lambda: solved(raw_columns(data, degree), data.y),
    )


def grouped(shape, rows):
    data = table(shape, rows)
    data["g"] = np.random.default_rng(0).choice([f"site {k:02}" for k in range(12)], rows)
    text = formula(4) + " + g"

    def truth():
        ones, *powers = raw_columns(data, 4)
        dummies = pd.get_dummies(data.g, drop_first=True).to_numpy(np.longdouble).T
        return solved([ones, *dummies, *powers], data.y)

    return Race(
        partial(estimates, text, data, cov="HC3"),
        partial(smf_estimates, text, data, cov_type="HC3"),
        truth,
    )


def intervals(shape, rows):
    data = table(shape, rows)
    ours, theirs = ps.fit(formula(4), data), smf.ols(formula(4), data).fit()
    return Race(
        lambda: ours.intervals(data)["fit"],
        lambda: theirs.get_prediction(data).summary_frame()["mean"],
    )


def degree_choice(shape, rows):
    data, degrees = table(shape, rows), range(1, 11)
    search = GridSearchCV(
        make_pipeline(PolynomialFeatures(include_bias=False), StandardScaler(), LinearRegression()),
        {"polynomialfeatures__degree": degrees},
        scoring="neg_mean_squared_error",
        cv=KFold(10, shuffle=True, random_state=0),
    )
    return Race(
        lambda: ps.select_degree("y ~ x0", data, degrees=degrees).fit.coefficients(),
        lambda: search.fit(data[["x0"]], data.y),
    )


PEER_SCRIPT = """
import sys, pandas, statsmodels.formula.api as smf
results = smf.ols(sys.argv[2], pandas.read_csv(sys.argv[1])).fit()
results.conf_int()
print(results.params.tolist())
"""


PEER_PREDICTING = """
import sys
import pandas as pd, statsmodels.api as sm

rows, fit = pd.read_csv(sys.argv[1], usecols=["x0"]), sm.load(sys.argv[2])
rows.join(fit.get_prediction(rows).summary_frame()).to_csv(sys.argv[3], index=False)
"""


def output(*arguments):
    return subprocess.check_output([sys.executable, *arguments])


def in_file(shape, rows, folder):
    data, path = table(shape, rows), folder / f"{shape}.csv"
    if not path.exists():
        pl.from_pandas(data).write_csv(path)
    return data, path


def predicting_process(shape, rows, folder):
    """Each side loads a saved model, and writes the same intervals for every row of a file."""
    data, path = in_file(shape, rows, folder)
    ours, theirs, out = (folder / name for name in ("model.json", "model.pickle", "out.csv"))
    ps.fit(formula(5), data).save(ours)
    smf.ols(formula(5), data[:1000]).fit().save(theirs)
    return Race(
        partial(output, "-m", "polysym", "predict", ours, path, "-o", out),
        partial(output, "-c", PEER_PREDICTING, path, theirs, out),
    )


def whole_process(shape, rows, folder, style):
    data, path = in_file(shape, rows, folder)

    def peer():
        return json.loads(output("-c", PEER_SCRIPT, path, formula(5)))

    ours = partial(output, "-m", "polysym", "fit", path, formula(5), "--format", style)
    if style == "text":
        return Race(ours, peer)
    return Race(
        lambda: [term["estimate"] for term in json.loads(ours())["coefficients"]],
        peer,
        lambda: solved(raw_columns(data, 5), data.y),
    )
