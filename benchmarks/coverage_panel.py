"""How often a panel's 95% intervals cover: `python benchmarks/coverage_panel.py [draws]`."""

import sys
from multiprocessing import Pool

import numpy as np
from scipy.signal import lfilter

import polysym as ps

PEAK = 1.5
COVERS = "94% to 96%"
TARGETS = {
    "turning point, 500 firms, clustered by firm": COVERS,
    "the same, unbalanced and weighted": COVERS,
    "turning point, 100 firms and 100 years, two-way": COVERS,
    "slope of a series of 4,000 rows, ps.HAC()": COVERS,
    "the first, with classical errors": "none: this shows what clustering is for",
    "the third, clustered by firm alone": "none",
}


def persistent(rng, *shape):
    return lfilter([1], [1, -0.6], rng.normal(size=shape))


def panel(rng, firms, years, common=0.0):
    """x goes with both effects. Each firm's x and errors persist, and share `common` shocks."""
    firm, year = np.indices((firms, years))
    own, trend = rng.normal(size=firms)[firm], rng.normal(size=years)[year]
    exposed = common * rng.normal(size=firms)[firm]
    x, noise = (persistent(rng, firms, years) + exposed * rng.normal(size=years) for _ in "xy")
    x += (own + trend) / 2
    y = 2 * own + trend - 0.3 * (x - PEAK) ** 2 + noise * rng.uniform(0.5, 2, firms)[firm]
    return {"firm": firm.ravel(), "year": 1990 + year.ravel(), "x": x.ravel(), "y": y.ravel()}


def covers(data, **options):
    peak = ps.fit("y ~ poly(x, 2) | firm + year", data, **options).curve().turning_points()
    return len(peak) > 0 and peak["lower"].iloc[0] <= PEAK <= peak["upper"].iloc[0]


def outcomes(seed):
    rng, by_firm = np.random.default_rng(seed), ps.Cluster("firm")
    short, long, x = panel(rng, 500, 10), panel(rng, 100, 100, 0.5), persistent(rng, 4000)
    weights = rng.uniform(0.5, 2, 5000) * (rng.random(5000) < 0.7)
    series = ps.fit("y ~ x", {"x": x, "y": x + persistent(rng, 4000)}, cov=ps.HAC())
    lower, upper = series.conf_int().loc["x"]
    return [
        covers(short, cov=by_firm),
        covers(short, cov=by_firm, weights=weights),
        covers(long, cov=ps.Cluster("firm", "year")),
        lower <= 1 <= upper,
        covers(short),
        covers(long, cov=by_firm),
    ]


if __name__ == "__main__":
    with Pool(2) as pool:
        found = pool.map(outcomes, range(int(sys.argv[1]) if sys.argv[1:] else 4000))
    for (name, target), rate in zip(TARGETS.items(), np.mean(found, axis=0), strict=True):
        print(f"{name:50}{rate:7.2%}   (target {target})")
