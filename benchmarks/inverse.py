"""10,000 inverse predictions with intervals, against a loop of `brentq` over the same band."""

import math
import time

import numpy as np
from scipy import optimize, stats

import polysym as ps

READINGS = 10_000


def numpy_band(fit):
    """Return the curve and the half-width of its prediction band, as an analyst writes them."""
    beta, covariance = fit.params.to_numpy(), fit.cov_params().to_numpy()
    t, scale, exponents = stats.t.isf(0.025, fit.df_resid), fit.scale, np.arange(3)

    def edge(x, side, reading):
        row = x**exponents
        half = side and side * t * math.sqrt(row @ covariance @ row + scale * x * x)
        return row @ beta + half - reading

    return edge


def tuned_band(fit):
    """The same band multiplied out by hand, in plain floats: as fast as a loop can be."""
    (a, b, c), v = fit.params.tolist(), fit.cov_params().to_numpy()
    t = float(stats.t.isf(0.025, fit.df_resid))
    v0, v1, v2, v3, v4 = (float(np.fliplr(v).trace(2 - k)) for k in range(5))
    v2 += float(fit.scale)

    def edge(x, side, reading):
        half = side and side * t * math.sqrt(v0 + x * (v1 + x * (v2 + x * (v3 + x * v4))))
        return a + x * (b + x * c) + half - reading

    return edge


def loop(edge, readings):
    return np.array(
        [
            [optimize.brentq(edge, 0, 14, (side, y)) for side in (0, 1, -1)]
            for y in readings.tolist()
        ]
    )


def best_of(count, work):
    times = []
    for _ in range(count):
        start = time.process_time()
        result = work()
        times.append(time.process_time() - start)
    return min(times), result


def main():
    rng = np.random.default_rng(0)
    x = np.repeat([0.5, 1, 2, 5, 10], 3)
    y = rng.normal(0.2 + 3 * x - 0.08 * x**2, 0.03 * x)
    fit = ps.fit("y ~ x + x**2", {"x": x, "y": y}, weights="1/x**2")
    readings = rng.uniform(2, 21, READINGS)

    ours, table = best_of(7, lambda: fit.curve().solve(readings, nearest=True))
    print(f"{'curve().solve':28}{1000 * ours:8.1f} ms of CPU")
    for name, band in (("brentq, NumPy band", numpy_band), ("brentq, hand-tuned band", tuned_band)):
        theirs, wanted = best_of(3, lambda band=band: loop(band(fit), readings))
        gap = np.abs(table[["estimate", "lower", "upper"]].to_numpy() - wanted).max()
        print(f"{name:28}{1000 * theirs:8.1f} ms   {theirs / ours:5.1f}x   largest gap {gap:.1e}")


if __name__ == "__main__":
    main()
