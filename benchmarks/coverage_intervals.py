"""How often 95% intervals hold the truth: `python benchmarks/coverage_intervals.py [draws]`."""

import sys

import numpy as np
import pandas as pd

import polysym as ps

GRID = np.linspace(0.1, 1, 60)


def truth(x):
    return 1 + 2 * x - 3 * x**2


def holds(fit):
    row = fit.coefficients().iloc[-1]
    return row.lower <= -3 <= row.upper


def classical(rng, weights):
    def observe(x):
        return truth(x) + rng.normal(0, 0.3, len(x)) * (x if weights else 1)

    x = np.linspace(0.1, 1, 20)
    fit = ps.fit("y ~ x", {"x": x, "y": observe(x)}, degree=2, weights=weights)
    mean, new = truth(GRID), observe(GRID)
    one, joint = fit.intervals(GRID), fit.intervals(GRID, simultaneous=True)
    name = "weighted" if weights else "plain"
    return {
        f"{name} coefficient": holds(fit),
        f"{name} mean": one.ci_lower[9] <= mean[9] <= one.ci_upper[9],
        f"{name} new observation": one.pi_lower[9] <= new[9] <= one.pi_upper[9],
        f"{name} mean, simultaneous": ((joint.ci_lower <= mean) & (mean <= joint.ci_upper)).all(),
        f"{name} new, simultaneous": ((joint.pi_lower <= new) & (new <= joint.pi_upper)).all(),
    }


def robust(rng, rows=4000):
    def covered(x, noise, cov):
        return holds(ps.fit("y ~ x", {"x": x, "y": truth(x) + noise}, degree=2, cov=cov))

    x, noise = rng.uniform(0.1, 1, rows), rng.normal(size=rows)
    groups = np.arange(rows) // 5
    shared = noise + rng.normal(size=rows)[groups]
    lasting = np.convolve(rng.normal(size=rows + 1), [1, 0.5], "valid")
    return {
        **{kind: covered(x, noise * x**2, kind) for kind in ("HC0", "HC1", "HC2", "HC3")},
        "clustered": covered(x[groups], shared, ps.Cluster(groups)),
        "HAC": covered(np.sort(x), lasting, ps.HAC(lags=20)),
    }


def coverage(draws):
    rng = np.random.default_rng(0)
    trials = [classical(rng, None) | classical(rng, "1/x**2") | robust(rng) for _ in range(draws)]
    return pd.DataFrame(trials).mean()


if __name__ == "__main__":
    print((100 * coverage(int(sys.argv[1]) if sys.argv[1:] else 10_000)).round(1).to_string())
