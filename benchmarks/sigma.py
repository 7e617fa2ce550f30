"""Time cubics with known uncertainties: `python benchmarks/sigma.py`.

Times are the best of a few, in seconds of CPU over all threads. ODRPACK is timed too if
`pip install odrpack` has been run. A covariance matrix grows as the square of the rows.
"""

from importlib.util import find_spec

import numpy as np
import pandas as pd
from numpy.polynomial import polynomial
from robust import seconds

import polysym as ps


def table(rows):
    random = np.random.default_rng(0)
    x, (ux, uy) = random.uniform(0, 10, rows), random.uniform(0.05, 0.15, (2, rows))
    y = random.normal(1 + x - 0.2 * x**2, uy)
    return pd.DataFrame({"x": random.normal(x, ux), "y": y, "ux": ux, "uy": uy})


def ours(data, sigma):
    return ps.fit("y ~ x", data, degree=3, sigma=sigma).bse


def theirs(data):
    from odrpack import odr_fit

    x, y, ux, uy = data.to_numpy().T.copy()
    start, weights = polynomial.polyfit(x, y, 3), {"weight_x": ux**-2, "weight_y": uy**-2}
    return odr_fit(polynomial.polyval, x, y, start, **weights).cov_beta


if __name__ == "__main__":
    tables = {rows: table(rows) for rows in (10**3, 10**4, 10**5, 10**6)}
    kinds = {"in y": "uy", "in y and x": {"y": "uy", "x": "ux"}}
    times = {
        k: {n: seconds(ours, d, sigma) for n, d in tables.items()} for k, sigma in kinds.items()
    }
    times["matrix"] = {1000: seconds(ours, tables[1000], np.diag(tables[1000].uy ** 2) + 0.01)}
    if find_spec("odrpack"):
        times["ODRPACK"] = {n: seconds(theirs, d, repeats=1) for n, d in tables.items()}
    print(pd.DataFrame(times).T.round(3).to_string(na_rep=""))
