"""How often a curve's 95% answers are right: `python benchmarks/coverage_curve.py [draws]`."""

import sys
from multiprocessing import Pool

import numpy as np

import polysym as ps

COVERS, AT_MOST = (0.94, 0.96), (0.0, 0.05)
TARGETS = {
    "turning point, quadratic, 20 rows": COVERS,
    "turning point, cubic in years": COVERS,
    "turning point, HC3, 500 rows": COVERS,
    "inverse prediction": COVERS,
    "inverse of the mean": COVERS,
    "inverse, weights 1/x**2, 3 replicates": COVERS,
    "convex called U-shaped, quadratic": AT_MOST,
    "convex called U-shaped, cubic": AT_MOST,
    # The hardest monotone curve starts out flat. There the test's size is exactly 5%.
    "convex called U-shaped, flat at its start": (0.04, 0.06),
}


def curve(x, y, degree, **options):
    return ps.fit("y ~ x", {"x": x, "y": y}, degree=degree, **options).curve()


def covers(table, truth):
    """Judge the first row. Having none counts as a miss."""
    return len(table) > 0 and table["lower"].iloc[0] <= truth <= table["upper"].iloc[0]


def assay(x):
    return 0.2 + 3 * x - 0.08 * x**2


def draw(rng):
    """Yield an outcome for each of `TARGETS`."""
    x = np.linspace(0, 10, 20)
    yield covers(curve(x, rng.normal(-0.1 * (x - 7) ** 2, 0.6), 2).turning_points(), 7)

    years = np.arange(1990, 2021)
    u = (years - 2005) / 8
    yield covers(curve(years, rng.normal(u**3 - 3 * u, 0.5), 3).turning_points(), 1997)

    many = rng.uniform(0, 10, 500)
    y = rng.normal(-0.1 * (many - 7) ** 2, 0.2 + 0.2 * many)
    yield covers(curve(many, y, 2, cov="HC3").turning_points(), 7)

    standards = np.repeat([0.5, 1, 2, 5, 10], 3)
    plain = curve(standards, rng.normal(assay(standards), 0.3), 2)
    yield covers(plain.solve(rng.normal(assay(4), 0.3), nearest=True), 4)
    yield covers(plain.solve(assay(4), mean=True, nearest=True), 4)

    weighted = curve(standards, rng.normal(assay(standards), 0.1 * standards), 2, weights="1/x**2")
    reading = rng.normal(assay(3), 0.3, 3).mean()
    yield covers(weighted.solve(reading, replicates=3, nearest=True), 3)

    for y, degree in ((0.1 * (x + 0.2) ** 2, 2), (0.01 * x**3, 3), (0.1 * x**2, 2)):
        yield curve(x, rng.normal(y, 0.6), degree).shape_test().shape == "U-shaped"


def outcomes(seed):
    return list(draw(np.random.default_rng(seed)))


def simulate(draws, over=map):
    rates = np.mean(list(over(outcomes, range(draws))), axis=0)
    return dict(zip(TARGETS, rates, strict=True))


if __name__ == "__main__":
    with Pool(2) as pool:
        rates = simulate(int(sys.argv[1]) if sys.argv[1:] else 10_000, pool.map)
    for name, rate in rates.items():
        low, high = TARGETS[name]
        print(f"{name:45}{rate:7.2%}   (target {low:.0%} to {high:.0%})")
