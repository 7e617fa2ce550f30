"""How often the default finds a clear cubic, and how often clean data show no finding.

python benchmarks/coverage_selection.py [draws]
"""

import sys

import numpy as np

import polysym as ps

SIZES = (30, 100, 1000)
CLEAN_SIZES = (8, 12, 20, 30, 50, 100, 300, 1000, 20_000)
DRAWS = {
    "uniform": lambda random, rows: random.uniform(-3, 3, rows),
    "normal": lambda random, rows: random.normal(0, 1.5, rows),
}


def cubic(random, draw, rows):
    x = draw(random, rows)
    return {"x": x, "y": 1 - 2 * x + 0.5 * x**2 + x**3 + random.normal(size=rows)}


def finds_cubic(data):
    return ps.select_degree("y ~ x", data).degree == 3


def shows_nothing(data):
    return not ps.fit("y ~ x", data, degree=3).diagnostics().findings


def report(name, succeeds, sizes, draws):
    """Share the draws equally among the sizes and the distributions of x."""
    random, each = np.random.default_rng(0), -(-draws // (len(sizes) * len(DRAWS)))
    for label, draw in DRAWS.items():
        for rows in sizes:
            share = np.mean([succeeds(cubic(random, draw, rows)) for _ in range(each)])
            print(f"{name}, {label} x, {rows:>6,} rows: {share:.1%} of {each:,}", flush=True)


if __name__ == "__main__":
    draws = int(sys.argv[1]) if sys.argv[1:] else 10_000
    report("degree 3 chosen", finds_cubic, SIZES, draws)
    report("no finding", shows_nothing, CLEAN_SIZES, draws)
