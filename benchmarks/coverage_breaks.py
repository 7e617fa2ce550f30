"""How often 95% intervals hold the truth when a break is estimated, and the level of its test.

`python benchmarks/coverage_breaks.py [draws] [rows]`
"""

import sys

import numpy as np
import pandas as pd

import polysym as ps

PLACE, AT = 4.0, 7.0


def truth(x):
    return 1 + 0.4 * x - 0.7 * np.maximum(x - PLACE, 0)


def covered(x, y, smooth=0, step=0.0, **options):
    """Judge the break, the change of slope, and the curve on the link's scale at one place."""
    fit = ps.fit(f"y ~ piecewise(x, 1, breaks=1, smooth={smooth})", {"x": x, "y": y}, **options)
    value = np.exp(truth(AT)) if "family" in options else truth(AT) + step
    rows = fit.breaks().iloc[0], fit.coefficients().iloc[-1], fit.curve().value(AT).iloc[0]
    return [
        row.lower <= own <= row.upper for row, own in zip(rows, (PLACE, -0.7, value), strict=True)
    ]


def trial(random, rows):
    x, noise = random.uniform(0, 10, rows), random.normal(0, 0.3, rows)
    found = {
        "normal errors": covered(x, truth(x) + noise),
        "growing scatter, HC3": covered(x, truth(x) + noise * (0.3 + x / 5), cov="HC3"),
        "Poisson": covered(x, random.poisson(np.exp(truth(x))), family="poisson"),
        "a jump of one SD": covered(x, truth(x) + 0.3 * (x >= PLACE) + noise, None, 0.3),
    }
    table = pd.DataFrame(found, ["break", "coefficient", "curve"], dtype=float).T
    line = ps.fit("y ~ piecewise(x, 1, breaks=1)", {"x": x, "y": x + noise})
    table.loc["no break: not rejected", "break"] = float(line.breaks().p_no_break.item() > 0.05)
    return table


if __name__ == "__main__":
    draws, rows = [*map(int, sys.argv[1:]), *(600, 1000)[len(sys.argv) - 1 :]]
    random = np.random.default_rng(0)
    shares = sum(trial(random, rows) for _ in range(draws)) / draws
    print((100 * shares).round(1).to_string(na_rep=""))
