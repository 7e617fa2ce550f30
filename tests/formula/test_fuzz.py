"""Whatever is typed ends in a fit or a PolysymError. POLYSYM_FUZZ sets the number of seeds."""

import os

import numpy as np
import pandas as pd
import pytest

import polysym as ps

NAMES = ["x", "a", "k", "g", "h", "flag", "y", "day", "`flow rate`", "Q('x')", "c0", ".", "lambda"]
NUMBERS = ["0", "1", "2", "3", "-1", "0.5", "61", "1e308", "1e-320", "1e999", "'p'", "None", "2j"]
OPERATORS = [*"+++-**/:^%<&|@", "**", "==", "//", " and ", " in ", ">=", "~"]
FUNCTIONS = [
    *("I", "I", "C", "Q", "poly", "bs", "cr", "log", "np.exp", "center", "scale", "mean", "sd"),
    *("np.where", "max", "clip", "quantile", "f", "Treatment", "Sum", "Poly", "np.power", "", ""),
]
KEYWORDS = ["df", "degree", "knots", "levels", "raw", "ddof", "lower_bound", "constraints"]
NOISE = [*"()[]{},.`'\"\\#=~ \n\t\0²⁻µ°$;!_e1", "\ud800", ".mean()", " if ", "not "]


def pick(rng, choices):
    return choices[rng.integers(len(choices))]


def expression(rng, depth):
    roll = rng.random()
    if not depth or roll < 0.25:
        return pick(rng, NAMES if rng.random() < 0.7 else NUMBERS)
    if roll < 0.6:
        return expression(rng, depth - 1) + pick(rng, OPERATORS) + expression(rng, depth - 1)
    arguments = [expression(rng, depth - 1)]
    while rng.random() < 0.4:
        value = pick(rng, [*NUMBERS, *NUMBERS[:4], "[2, 3]", "[]", "[[1], 2]", "Sum", "Poly(1)"])
        arguments.append(pick(rng, ["", f"{pick(rng, KEYWORDS)}="]) + value)
    return f"{pick(rng, FUNCTIONS)}({', '.join(arguments)})"


@pytest.mark.parametrize("seed", range(int(os.environ.get("POLYSYM_FUZZ", 2))))
def test_any_text_ends_in_a_fit_or_our_error(mixed, seed):
    rng, fitted = np.random.default_rng(seed), 0
    data = mixed[:60].assign(day=pd.date_range("2020-01-01", periods=60))
    data = data.assign(**{"flow rate": data.b, "lambda": data.b.where(data.k > 1)})
    for _ in range(500):
        left = "y" if rng.random() < 0.9 else expression(rng, 1)
        formula = f"{left} ~ {expression(rng, rng.integers(1, 4))}"
        while rng.random() < 0.2:
            at = rng.integers(len(formula))
            formula = formula[:at] + pick(rng, NOISE) + formula[at + rng.integers(2) :]
        weights = expression(rng, 2) if rng.random() < 0.1 else None
        options = {"degree": pick(rng, [None, None, None, 0, 2]), "weights": weights}
        try:
            fit = ps.fit(formula, data, env={"c0": 2, "f": np.tanh}, **options)
        except ps.PolysymError:
            continue
        except Exception as error:
            raise AssertionError(f"{formula!r} with {options}") from error
        assert np.isfinite(fit.params).all(), formula
        fitted += 1
    assert fitted > 50
