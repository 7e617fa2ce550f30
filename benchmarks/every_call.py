"""Time each public call at a usual size and at ten times it: `python benchmarks/every_call.py`.

Growth is the second time over the first. A call that is linear in its job stays near 10 or below.
"""

import io
import sys
import tempfile
import time
import warnings
from functools import partial
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from tabulate import tabulate

import polysym as ps
from polysym.sklearn import PolynomialRegressor


def drawn(plot):
    plot()
    plt.savefig(io.BytesIO())
    plt.close("all")


def sharing(make, folder):
    """Return the calls that turn a fit into something to show or keep."""
    make().save(folder / "model.json")
    return {
        "equation, LaTeX": lambda: make().equation().latex(),
        "exported code": lambda: make().equation().code("python"),
        "table, LaTeX": lambda: ps.table(make()).latex(),
        "notebook display": lambda: make()._repr_html_(),
        "conditioning": lambda: str(make().conditioning()),
        "anova by term": lambda: make().anova("term"),
        "anova by variable": lambda: make().anova("variable"),
        "save": lambda: make().save(folder / "again.json"),
        "load": lambda: ps.load(folder / "model.json"),
    }


def uncached(fit):
    """Return a maker of copies that have answered nothing yet."""
    rebuild, parts = fit.__reduce__()
    return lambda: rebuild(*rebuild(*parts).__reduce__()[1])


def by_rows(rows, folder):
    rng = np.random.default_rng(0)
    a, b, noise = rng.normal(size=(3, rows))
    data = pd.DataFrame({"a": a, "b": b, "y": a - a * a - b * b + noise, "w": 1 + b * b})
    data["id"], data["dose"] = np.arange(rows) // 10, a.round(1)
    cubic = partial(ps.fit, "y ~ a", data, degree=3)
    one, two = uncached(cubic()), uncached(ps.fit("y ~ a + b", data, degree=2))
    line, rounded, ready = ps.fit("y ~ a", data), ps.fit("y ~ dose", data), cubic()
    return {
        "fit": lambda: cubic().coefficients(),
        "fit, weights": lambda: cubic(weights="w").coefficients(),
        "fit, clusters": lambda: cubic(cov=ps.Cluster("id")).coefficients(),
        "fit, HAC": lambda: cubic(cov=ps.HAC(lags=20)).coefficients(),
        "fit, splines": lambda: ps.fit("y ~ bs(a, df=8)", data).coefficients(),
        "fit, lasso by CV": lambda: cubic(method=ps.Lasso()),
        "fit, gradient descent": lambda: cubic(method=ps.GradientDescent()),
        "estimator": lambda: PolynomialRegressor(3).fit(data[["a"]], data.y).predict(data[["a"]]),
        "predict": lambda: two().predict(data),
        "predict one row": lambda: ready.predict(0.5),
        "score": lambda: one().score(),
        "anova": lambda: one().anova(),
        "ps.anova": lambda: ps.anova(line, ready),
        "lack of fit": lambda: rounded.lack_of_fit(),
        "diagnostics": lambda: str(one().diagnostics()),
        "turning points": lambda: one().curve().turning_points(),
        "shape test": lambda: one().curve().shape_test(),
        "average slope": lambda: one().curve().average_slope(),
        "surface optimum": lambda: two().surface().optimum(),
        "plot": lambda: drawn(one().plot),
        "residual plots": lambda: drawn(one().diagnostics().plot),
        "contour plot": lambda: drawn(two().surface().plot),
        "HTML report": lambda: one().report(folder / "report.html"),
        **sharing(one, folder),
    }


def by_terms(terms, folder):
    count, degree = {100: (4, 5), 1000: (10, 4)}[terms]  # 126 and 1,001 terms
    values = np.random.default_rng(0).normal(size=(5000, count + 1))
    data = pd.DataFrame(values, columns=["y", *(f"x{k}" for k in range(count))])
    fit = partial(ps.fit, "y ~ .", data, degree=degree)
    return {"fit": lambda: fit().coefficients(), **sharing(uncached(fit()), folder)}


def milliseconds(call):
    times = []
    while len(times) < 2 or (len(times) < 20 and sum(times) < 0.3):
        begun = time.perf_counter()
        call()
        times.append(time.perf_counter() - begun)
    return 1e3 * min(times)


def main(only=""):
    plt.switch_backend("Agg")
    warnings.simplefilter("ignore", ps.PolysymWarning)
    for calls, size, unit in ((by_rows, 100_000, "rows"), (by_terms, 100, "terms")):
        times = {}
        for each in (size, 10 * size):
            with tempfile.TemporaryDirectory() as folder:
                for name, call in calls(each, Path(folder)).items():
                    if only in name:
                        times.setdefault(name, []).append(milliseconds(call))
        lines = [(name, small, large, large / small) for name, (small, large) in times.items()]
        headers = ["Call", f"ms, {size:,} {unit}", f"ms, {10 * size:,}", "Growth"]
        print(tabulate(lines, headers, tablefmt="github", floatfmt=".1f"), end="\n\n")


if __name__ == "__main__":
    main(*sys.argv[1:])
