"""How often a logit's 95% intervals cover: `python benchmarks/coverage_families.py [draws]`."""

import sys
from multiprocessing import Pool

import numpy as np
from scipy import special

import polysym as ps

CASES = (
    "lowest risk, 2,000 rows of 0s and 1s",
    "lowest risk in calendar years, 200 clusters of 20",
    "ED50, 8 doses of 100 trials, linear in log(dose)",
    "ED50 of a quadratic, 1,000 rows of 0s and 1s",
)


def covers(table, truth):
    """Judge the first row. Having none counts as a miss."""
    return len(table) > 0 and table["lower"].iloc[0] <= truth <= table["upper"].iloc[0]


def curve(formula, data, **options):
    return ps.fit(formula, data, family="binomial", **options).curve()


def outcomes(seed):
    rng = np.random.default_rng(seed)
    x = rng.uniform(18, 40, 2000)
    y = rng.binomial(1, special.expit(-2 + 0.012 * (x - 26) ** 2))
    plain = curve("y ~ poly(x, 2)", {"x": x, "y": y})

    # A normal copula ties a cluster's rows together, and leaves each row's risk as it is.
    site = np.arange(4000) // 20
    year = rng.uniform(1990, 2010, 200)[site] + rng.uniform(0, 10, 4000)
    luck = special.ndtr(0.5 * rng.normal(size=200)[site] + 0.75**0.5 * rng.normal(size=4000))
    data = {"year": year, "y": luck < special.expit(-1.5 + 0.012 * (year - 2002) ** 2)}
    clustered = curve("y ~ poly(year, 2)", data, cov=ps.Cluster(site))

    dose = 2.0 ** np.arange(8)
    data = {"dose": dose, "dead": rng.binomial(100, special.expit(1.2 * np.log(dose / 10)))}
    assay = curve("cbind(dead, 100 - dead) ~ log(dose)", data)

    x = rng.uniform(0, 10, 1000)
    y = rng.binomial(1, special.expit(0.7 * (x - 4) - 0.04 * (x - 4) ** 2))
    bent = curve("y ~ poly(x, 2)", {"x": x, "y": y})
    return [
        covers(plain.turning_points(), 26),
        covers(clustered.turning_points(), 2002),
        covers(assay.solve(0.5), 10),
        covers(bent.solve(0.5, nearest=True), 4),
    ]


if __name__ == "__main__":
    with Pool(2) as pool:
        found = pool.map(outcomes, range(int(sys.argv[1]) if sys.argv[1:] else 4000))
    for name, rate in zip(CASES, np.mean(found, axis=0), strict=True):
        print(f"{name:52}{rate:7.2%}   (target 94% to 96%)")
