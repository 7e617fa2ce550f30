"""Time absorbed effects against pyfixest, and check that their memory is linear.

    pip install pyfixest
    python benchmarks/panels.py

Each side goes from a table and a formula to errors clustered by firm, with the effects of firm and
year absorbed. The sides take turns, and each one's best time counts. The target is 3 times faster.
"""

import argparse
import time
import tracemalloc
import warnings

import numpy as np
import pandas as pd

import polysym as ps


def panel(rows, firms, years, shape):
    """Only a "balanced" panel is sorted and complete. One of "text" has names for its firms."""
    random = np.random.default_rng(0)
    firm, year = np.arange(rows) * firms // rows, np.arange(rows) % years
    if shape != "balanced":
        firm, year = random.integers(firms, size=rows), random.integers(years, size=rows)
    own = random.normal(size=firms)[firm]
    x = own + random.normal(size=rows)
    y = own + year / 10 + x - 0.5 * x**2 + random.normal(size=rows)
    data = pd.DataFrame({"firm": firm, "year": 1990 + year, "x": x, "y": y})
    return data.assign(firm="firm " + data.firm.astype(str)) if shape == "text" else data


def ours(data):
    return ps.fit("y ~ poly(x, 2) | firm + year", data, cov=ps.Cluster("firm")).bse.to_numpy()


def peer(data):
    import pyfixest

    return pyfixest.feols("y ~ x + I(x**2) | firm + year", data, {"CRV1": "firm"}).se().to_numpy()


def race(data, clock, repeats):
    gap = np.abs(ours(data) / peer(data) - 1).max()
    times = np.empty((repeats, 2))
    for repeat, side in np.ndindex(times.shape):
        start = clock()
        (ours, peer)[side](data)
        times[repeat, side] = 1000 * (clock() - start)
    own, theirs = times.min(axis=0)
    return (
        f"{own:5.0f} ms, pyfixest {theirs:5.0f} ms: {theirs / own:.1f}x; errors agree to {gap:.0e}"
    )


def memory(levels, second):
    data = panel(4 * levels, levels, second, "random")
    tracemalloc.start()
    ours(data)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return f"{peak / 1e6:5.0f} MB at the peak, {peak / len(data):.0f} bytes a row"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=["speed", "memory"])
    parser.add_argument("--repeats", type=int, default=7)
    parser.add_argument("--cpu", action="store_true", help="count CPU time, on a busy machine")
    options = parser.parse_args()
    clock = time.process_time if options.cpu else time.perf_counter
    warnings.filterwarnings("ignore", module="pyfixest")
    if options.only != "memory":
        cases = [(50_000, 20, "balanced"), (20_000, 30, "random"), (20_000, 30, "text")]
        for firms, years, shape in [*cases, (100_000, 10_000, "random")]:
            timed = race(panel(10**6, firms, years, shape), clock, options.repeats)
            print(f"1e6 rows, {firms:7,} and {years:6,} levels, {shape:8} {timed}")
    if options.only != "speed":
        ours(panel(1000, 100, 5, "random"))  # so that no import is counted
        for levels in (10**4, 10**5, 10**6):
            for second in (30, levels // 10):
                rows = f"{4 * levels:9,} rows, {levels:9,} and {second:7,} levels"
                print(rows, memory(levels, second))


if __name__ == "__main__":
    main()
