"""How often 95% intervals of MM and quantile fits hold the truth.

`python benchmarks/coverage_robust.py [draws] [rows]`
"""

import sys

import numpy as np
import pandas as pd
from scipy.special import ndtri

import polysym as ps

AT = 0.3


def truth(x):
    return 1 + 2 * x - 3 * x**2


def covered(x, y, method, lift=0.0):
    """Judge the highest coefficient, and the curve at one place, which `lift` raises."""
    fit = ps.fit("y ~ x", {"x": x, "y": y}, degree=2, method=method)
    top, row = fit.coefficients().iloc[-1], fit.intervals(AT).iloc[0]
    return [top.lower <= -3 <= top.upper, row.ci_lower <= truth(AT) + lift <= row.ci_upper]


def trial(random, rows):
    x = np.linspace(0, 1, rows)
    noise, wrong = random.normal(0, 0.1, rows), np.arange(rows) % 10 == 5
    y, fanned = truth(x) + noise, truth(x) + noise * (1 + 2 * x)
    lift = 0.1 * ndtri(0.9) * (1 + 2 * AT)
    found = {
        "MM, normal errors": covered(x, y, ps.Robust()),
        "MM, a tenth wrong in x": covered(x + 3 * wrong, y, ps.Robust()),
        "median, t errors": covered(x, truth(x) + random.standard_t(3, rows), ps.Quantile()),
        "0.9, growing scatter": covered(x, fanned, ps.Quantile(0.9), lift),
    }
    return pd.DataFrame(found, ["coefficient", "curve"], dtype=float).T


if __name__ == "__main__":
    draws, rows = [*map(int, sys.argv[1:]), *(1000, 1000)[len(sys.argv) - 1 :]]
    random = np.random.default_rng(0)
    print((100 * sum(trial(random, rows) for _ in range(draws)) / draws).round(1))
