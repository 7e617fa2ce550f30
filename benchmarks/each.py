"""Time `ps.fit_each` against polars-ds and `numpy.polyfit`, see how it grows, and time a search.

    python benchmarks/each.py

Each side goes from its own kind of table to coefficients and standard errors. The sides take turns,
and each one's best time counts. The targets: 4 times faster than polars-ds on 10,000 groups, twice
as fast as polyfit on 5,000 responses, ten times the groups in ten times the time, and
`ps.select_terms` on a full quadratic in 10 variables within a second.
"""

import argparse
import time
from functools import partial

import numpy as np
import pandas as pd
import polars as pl
import polars_ds

import polysym as ps


def grouped(count, order, rows=100):
    rng = np.random.default_rng(0)
    g = np.repeat(np.arange(count), rows)
    g = rng.permutation(g) if order == "shuffled" else g
    x = rng.uniform(-2, 2, len(g))
    y = rng.normal(size=count)[g] + x - 0.5 * x**2 + rng.normal(size=len(g))
    return pd.DataFrame({"g": g, "x": x, "y": y})


def ours(formula, data, **options):
    fits = ps.fit_each(formula, data, **options)
    return fits.params.to_numpy(), fits.bse.to_numpy()


def polars_report(frame):
    x = pl.col("x")
    powers = x, (x * x).alias("x2"), (x * x * x).alias("x3")
    report = polars_ds.lin_reg_report(*powers, target="y", add_bias=True).alias("report")
    found = frame.group_by("g").agg(report).sort("g").explode("report").unnest("report")
    return [np.roll(found[name].to_numpy().reshape(-1, 4), 1, 1) for name in ("beta", "std_err")]


def polyfit(x, responses):
    coefficients, covariance = np.polyfit(x, responses, 5, cov=True)
    return coefficients[::-1].T, np.sqrt(np.einsum("iik->ki", covariance))[:, ::-1]


def best_times(sides, clock, repeats):
    times = np.empty((repeats, len(sides)))
    for repeat, side in np.ndindex(times.shape):
        start = clock()
        sides[side]()
        times[repeat, side] = 1000 * (clock() - start)
    return times.min(axis=0)


def race(title, own, name, peer, timed):
    (estimates, errors), (theirs, their_errors) = own(), peer()
    gap = max(np.abs((estimates - theirs) / errors).max(), np.abs(their_errors / errors - 1).max())
    a, b = timed([own, peer])
    print(f"{title:44} {a:5.0f} ms, {name} {b:5.0f} ms: {b / a:.1f}x; agree to {gap:.0e} errors")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=["groups", "responses", "growth", "dates", "terms"])
    parser.add_argument("--repeats", type=int, default=7)
    parser.add_argument("--cpu", action="store_true", help="count CPU time, on a busy machine")
    options = parser.parse_args()
    clock = time.process_time if options.cpu else time.perf_counter
    timed = partial(best_times, clock=clock, repeats=options.repeats)
    cubics = partial(ours, "y ~ x", by="g", degree=3)
    for order in ("sorted", "shuffled") if options.only in (None, "groups") else ():
        data = grouped(10_000, order)
        peer = partial(polars_report, pl.from_pandas(data))
        race(f"10,000 cubics of 100 rows, {order}", partial(cubics, data), "polars-ds", peer, timed)
    for noise in (1, 0.001) if options.only in (None, "responses") else ():
        rng = np.random.default_rng(0)
        x = rng.uniform(-2, 2, 1000)
        responses = np.outer(x - x**2, rng.normal(size=5000)) + rng.normal(0, noise, (1000, 5000))
        own = partial(ours, "Y ~ x", {"x": x, "Y": responses}, degree=5)
        title = f"5,000 quintics on 1,000 rows, noise {noise}"
        race(title, own, "polyfit", partial(polyfit, x, responses), timed)
    for order in ("sorted", "shuffled") if options.only in (None, "growth") else ():
        few, many = timed([partial(cubics, grouped(count, order)) for count in (10**4, 10**5)])
        print(f"100,000 cubics, {order}: {many:.0f} ms, {many / few:.1f} times that of 10,000")
    if options.only in (None, "dates"):
        data = grouped(10_000, "sorted")
        data["x"] = pd.Timestamp("2020-01-01") + pd.to_timedelta((100 * data.x).round(), "D")
        print(f"10,000 cubics in dates: {timed([partial(cubics, data)])[0]:.0f} ms")
    for by in ("bic", "aic", "press", "p") if options.only in (None, "terms") else ():
        rng = np.random.default_rng(0)
        data = pd.DataFrame(rng.normal(size=(1000, 10))).add_prefix("x")
        data["y"] = rng.normal(data.x0 + data.x1 * data.x2 + 0.5 * data.x3**2)
        (took,) = timed([partial(ps.select_terms, "y ~ .", data, by=by)])
        print(f"terms of a quadratic in 10 variables, by {by}: {took:.0f} ms")


if __name__ == "__main__":
    main()
