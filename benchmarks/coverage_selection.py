"""How often the default finds a clear cubic, and how often clean data show no finding.

python benchmarks/coverage_selection.py [draws]
"""

import sys

import numpy as np

import polysym as ps

SIZES = (30, 100, 1000)
CLEAN_SIZES = (8, 12, 20, 30, 50, 100, 300, 1000, 20_000)


def cubic(random, x, weights=None):
    noise = random.normal(size=len(x)) / (1 if weights is None else np.sqrt(weights))
    return {"x": x, "y": 1 - 2 * x + 0.5 * x**2 + x**3 + noise}, weights


def calibration(random, rows):
    """Standards over three decades, each read to 1%."""
    x = np.geomspace(1, 1000, rows)
    y = x * (1 - x / 1000 + (x / 1000) ** 2) * random.normal(1, 0.01, rows)
    return {"x": x, "y": y}, 1 / x**2


PLAIN = {
    "uniform x": lambda random, rows: cubic(random, random.uniform(-3, 3, rows)),
    "normal x": lambda random, rows: cubic(random, random.normal(0, 1.5, rows)),
}
WEIGHTED = {  # over six orders of magnitude
    "random weights": lambda random, rows: cubic(
        random, random.uniform(-3, 3, rows), 10 ** random.uniform(0, 6, rows)
    ),
    "weights 1/x**2": calibration,
}


def finds_cubic(data, weights):
    return ps.select_degree("y ~ x", data, weights=weights).degree == 3


def shows_nothing(data, weights):
    return not ps.fit("y ~ x", data, degree=3, weights=weights).diagnostics().findings


def report(name, succeeds, cases, sizes, draws):
    """Share the draws equally among the sizes and the cases."""
    random, each = np.random.default_rng(0), -(-draws // (len(sizes) * len(cases)))
    for label, draw in cases.items():
        for rows in sizes:
            share = np.mean([succeeds(*draw(random, rows)) for _ in range(each)])
            print(f"{name}, {label}, {rows:>6,} rows: {share:.1%} of {each:,}", flush=True)


if __name__ == "__main__":
    draws = int(sys.argv[1]) if sys.argv[1:] else 10_000
    report("degree 3 chosen", finds_cubic, PLAIN, SIZES, draws)
    report("degree 3 chosen", finds_cubic, WEIGHTED, SIZES, draws)
    report("no finding", shows_nothing, PLAIN, CLEAN_SIZES, draws)
