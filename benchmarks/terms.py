"""Time `select_terms` on full quadratics: `python benchmarks/terms.py`.

Times are the best of three, in seconds of CPU over all threads, and include the chosen fit.
"""

from functools import partial

import numpy as np
import pandas as pd
from robust import seconds

import polysym as ps

SIZES = [(5, 100), (10, 40), (10, 200), (10, 10_000), (20, 1_000), (3, 1_000_000)]


def table(variables, rows):
    random = np.random.default_rng(0)
    data = pd.DataFrame(random.normal(size=(rows, variables))).add_prefix("x")
    return data.assign(y=data.x0 + data.x1 * data.x2 + data.x0**2 + random.normal(size=rows))


if __name__ == "__main__":
    for variables, rows in SIZES:
        for by in ("bic", "aic", "press", "p"):
            choose = partial(ps.select_terms, "y ~ .", table(variables, rows), by=by)
            how = "exact" if choose().exact else "stepwise"
            print(
                f"{variables:2} variables, {rows:9,} rows, {by:5}: {seconds(choose):5.2f} s, {how}"
            )
