"""Models that between them use every part of the saved format.

`python tests/saved_cases.py` writes them in the current format, for a new version.
"""

import json
from pathlib import Path

import numpy as np
import pandas as pd

import polysym as ps
from polysym.storage import VERSION

ENV = {"soften": np.tanh, "k": 2.5}
CASES = {
    "years": ("y ~ year", {"degree": 6}),
    "gaps": ("y ~ 0 + I(year**3) + I(year**4)", {"cov": ps.HAC(lags=2)}),
    "groups": ("log(y) ~ C(g, Sum) * center(x) + x**2", {"cov": ps.Cluster("id")}),
    "distant": ("y ~ g * poly(far, 3)", {}),
    "collinear": ("y ~ x + twin", {"degree": 2, "weights": "1/x**2", "cov": "HC3"}),
    "long_arrays": ("y ~ g * poly(year, 10)", {}),
    "dates": ("y ~ poly(day, 2) + flag + I(g == 'b')", {}),
    "splines": ("y ~ bs(x, df=4) + cr(year, df=3, constraints='center')", {}),
    "own_function": ("y ~ soften(x / k) + C(x > 3)", {"env": ENV}),
    "lasso": ("y ~ x + year", {"degree": 2, "method": ps.Lasso(alphas=[1, 0.1, 0.01])}),
    "mixture": ("y ~ 0 + x * rest + g:year", {"method": ps.Ridge(0.1)}),
    "huber": ("y ~ g + poly(year, 2)", {"method": ps.Robust("huber"), "weights": "x"}),
    "minimax": ("y ~ poly(x, 2)", {"method": ps.Minimax()}),
    "quantile": ("y ~ x", {"method": ps.Quantile(0.6)}),
    "absorbed": ("y ~ poly(x, 2) | id + g", {"cov": ps.Cluster("id"), "weights": "x"}),
    "counts": ("id ~ poly(year, 2) + offset(log(x))", {"family": "quasipoisson", "cov": "HC1"}),
    "known": ("y ~ poly(x, 2)", {"sigma": "0.5 + x / 10"}),
    "errors_in_x": ("y ~ poly(x, 2)", {"sigma": {"y": 0.8, "x": "x / 50"}}),
    "correlated": ("y ~ x", {"sigma": np.eye(36) + 0.5}),
    "constrained": ("y ~ poly(x, 3)", {"constraints": [ps.Through(0, 5), ps.Shape("positive")]}),
    "descent": ("y ~ year", {"degree": 2, "method": ps.GradientDescent()}),
}


def table():
    k = np.arange(36)
    x = 1 + k * 7 % 36 / 8
    return pd.DataFrame(
        {
            "y": 5 + x * x / 4 + k * k % 11 / 4,
            "x": x,
            "twin": x + (k * k * k % 17) / 2**20,
            "rest": 10 - x,
            "far": x + k % 3 * 10**6,
            "year": 1985 + k,
            "day": pd.date_range("2020-02-01", periods=36, freq="7D"),
            "g": list("abc") * 12,
            "flag": k % 5 == 0,
            "id": k % 7,
        }
    )


def fitted(name):
    formula, options = CASES[name]
    return ps.fit(formula, table(), **options)


def answers(fit):
    found = {"params": fit.params, "predictions": fit.predict(table()), "score": fit.score()[:4]}
    if fit.method is None:
        tests = fit.chi_square if fit._solution.spec.sigma else fit.anova("term")["F"]
        found |= {"bse": fit.bse, "pvalues": fit.pvalues, "F": tests}
    return {name: values.tolist() for name, values in found.items()}


if __name__ == "__main__":
    folder = Path(__file__).parent / "storage" / f"version{VERSION}"
    folder.mkdir(exist_ok=True)
    for name in CASES:
        fitted(name).save(folder / f"{name}.json")
    expected = {name: answers(fitted(name)) for name in CASES}
    (folder / "answers.txt").write_text(json.dumps(expected) + "\n")
