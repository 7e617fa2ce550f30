"""How often 95% intervals hold the truth under known uncertainties, and χ² accepts them.

`python benchmarks/coverage_sigma.py [draws] [rows with errors in x]`
"""

import sys

import numpy as np
import pandas as pd

import polysym as ps

AT, NEW = 0.3, 0.15  # a new row's x, and its uncertainty
FEW = 8


def truth(x, degree):
    return 1 + 2 * x - 3 * x**2 * (degree == 2)


def covered(random, x, y, sigma, degree=2):
    """Judge the highest coefficient, the curve at one place, a new row there, and the scatter."""
    fit = ps.fit("y ~ x", {"x": x, "y": y}, degree=degree, sigma=sigma)
    top, row = fit.coefficients().iloc[-1], fit.intervals(AT, sigma=NEW).iloc[0]
    height = truth(AT, degree)
    return [
        top.lower <= (2, -3)[degree - 1] <= top.upper,
        row.ci_lower <= height <= row.ci_upper,
        row.pi_lower <= random.normal(height, NEW) <= row.pi_upper,
        fit.chi_square.p_value > 0.05,
    ]


def trial(random, rows):
    x = np.linspace(0, 1, FEW)
    u = 0.05 + 0.2 * x
    matrix = np.diag(u**2) + 0.02 * np.exp(-3 * np.abs(x - x[:, None])) + 0.01
    drifting = random.multivariate_normal(truth(x, 2), matrix, method="cholesky")
    found = {
        f"known, {FEW} rows": covered(random, x, random.normal(truth(x, 2), u), u),
        f"covariance matrix, {FEW} rows": covered(random, x, drifting, matrix),
    }
    x = np.linspace(0, 1, rows)
    for name, degree, ux in (("line", 1, 0.05), ("quadratic", 2, 0.01)):
        sigma = {"y": (0.5 + x) * 2 * ux, "x": (1.5 - x) * ux}
        seen = random.normal(x, sigma["x"]), random.normal(truth(x, degree), sigma["y"])
        found[f"errors in x, {name}, {rows} rows"] = covered(random, *seen, sigma, degree)
    return pd.DataFrame(found, ["coefficient", "curve", "new row", "χ²"], dtype=float).T


if __name__ == "__main__":
    draws, rows = [*map(int, sys.argv[1:]), *(4000, 500)[len(sys.argv) - 1 :]]
    random = np.random.default_rng(0)
    print((100 * sum(trial(random, rows) for _ in range(draws)) / draws).round(1).to_string())
