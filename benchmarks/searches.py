"""Time the searches for breaks and powers, in seconds of CPU: `python benchmarks/searches.py`."""

import numpy as np
import pandas as pd
from robust import seconds

import polysym as ps

CASES = {
    "given breaks": ("y ~ piecewise(x, 1, breaks=[4, 7])", None),
    "one break": ("y ~ piecewise(x, 1, breaks=1)", None),
    "two breaks": ("y ~ piecewise(x, 1, breaks=2)", None),
    "one jump": ("y ~ piecewise(x, 1, breaks=1, smooth=None)", None),
    "one break, Poisson": ("n ~ piecewise(x, 1, breaks=1)", "poisson"),
    "FP2": ("y ~ fp(x, 2)", None),
}


def table(rows):
    random = np.random.default_rng(0)
    x = random.uniform(0.1, 10, rows)
    mean = np.interp(x, [0, 4, 7, 10], [0, 2, 1.5, 0])
    return pd.DataFrame({"x": x, "y": random.normal(mean), "n": random.poisson(np.exp(mean))})


def fitted(data, formula, family):
    return ps.fit(formula, data, family=family).bse


if __name__ == "__main__":
    tables = {rows: table(rows) for rows in (10**4, 10**5, 10**6)}
    times = {
        name: {rows: seconds(fitted, data, *case, repeats=2) for rows, data in tables.items()}
        for name, case in CASES.items()
    }
    print(pd.DataFrame(times).T.round(3).to_string())
