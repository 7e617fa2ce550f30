"""Time robust, quantile and minimax cubics: `python benchmarks/robust.py`.

Times are the best of a few, in seconds of CPU over all threads.
"""

import time
import warnings

import numpy as np
import pandas as pd
import statsmodels.formula.api as smf

import polysym as ps

FORMULA = "y ~ x + I(x**2) + I(x**3)"
METHODS = [ps.Robust("huber"), ps.Robust(), ps.Quantile(), ps.Quantile(0.9), ps.Minimax()]


def table(rows):
    random = np.random.default_rng(0)
    x = random.uniform(0, 10, rows)
    return pd.DataFrame({"x": x, "y": 1 + x - 0.2 * x**2 + random.standard_t(3, rows)})


def seconds(call, *arguments, repeats=3):
    def once():
        start = time.process_time()
        call(*arguments)
        return time.process_time() - start

    return min(once() for _ in range(repeats))


def ours(method, data):
    fit = ps.fit(FORMULA, data, method=method)
    return fit.params if isinstance(method, ps.Minimax) else fit.bse


if __name__ == "__main__":
    warnings.simplefilter("ignore")  # QuantReg may stop at its limit of iterations
    tables = {rows: table(rows) for rows in (10**4, 10**5, 10**6)}
    times = {repr(m): {n: seconds(ours, m, data) for n, data in tables.items()} for m in METHODS}
    times["smf.rlm"] = {10**6: seconds(lambda: smf.rlm(FORMULA, tables[10**6]).fit().bse)}
    for q in (0.5, 0.9):
        peer = seconds(lambda q: smf.quantreg(FORMULA, tables[10**5]).fit(q).bse, q)
        times[f"smf.quantreg({q})"] = {10**5: peer}
    print(pd.DataFrame(times).T.round(3).to_string(na_rep=""))
