"""How often 95% intervals hold the truth under constraints that are true.

`python benchmarks/coverage_constraints.py [draws]`
"""

import sys

import numpy as np
import pandas as pd

import polysym as ps

AT = 0.6
POINTS = [ps.Through(0, 1), ps.Through(1, -1, order=1)]


def truth(x):
    return 1 + 2 * x - 3 * x**2 + x**3


def covered(x, y, new, constraints=POINTS, weights=None, **options):
    """Judge the highest coefficient, the curve at one place, and a `new` row there."""
    data = {"x": x, "y": y}
    fit = ps.fit("y ~ x", data, degree=3, constraints=constraints, weights=weights, **options)
    top, curve = fit.coefficients().iloc[-1], fit.curve().value(AT).iloc[0]
    found = [top.lower <= 1 <= top.upper, curve.lower <= truth(AT) <= curve.upper, np.nan]
    if "cov" not in options:
        row = fit.intervals(AT).iloc[0]
        found[2] = row.pi_lower <= truth(AT) + new <= row.pi_upper
    return found


def trial(random):
    few, many = np.linspace(0, 1, 8), np.linspace(0, 1, 200)
    noise, new = random.normal(0, 0.1, 200), random.normal(0, 0.1)
    y, fanned = truth(few) + noise[:8], truth(few) + noise[:8] * (1 + 2 * few)
    found = {
        "a point and a slope, 8 rows": covered(few, y, new),
        "tied coefficients": covered(few, y, new, "3 * x + 2 * x^2 = 0"),
        "weights": covered(few, fanned, new * (1 + 2 * AT), weights="1 / (1 + 2 * x)**2"),
        "sigma": covered(few, y, new, sigma=0.1),
        "HC3, 200 rows": covered(many, truth(many) + noise * (1 + 2 * many), new, cov="HC3"),
    }
    return pd.DataFrame(found, ["coefficient", "curve", "new row"], dtype=float).T


if __name__ == "__main__":
    draws, random = int(sys.argv[1]) if sys.argv[1:] else 4000, np.random.default_rng(0)
    print((100 * sum(trial(random) for _ in range(draws)) / draws).round(1).to_string(na_rep=""))
