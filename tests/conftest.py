import numpy as np
import pandas as pd
import programs
import pytest


def pytest_addoption(parser):
    parser.addoption("--without-programs", action="store_true", help="skip tests that run one")
    parser.addoption("--pictures", action="store_true", help="renew the manual's pictures")


def pytest_configure(config):
    programs.wanted = not config.getoption("--without-programs")


@pytest.fixture
def small():
    """Eight points whose quadratic is 33/56 x² - 111/56 x + 295/56."""
    return pd.DataFrame({"x": range(1, 9), "y": [3, 5, 4, 8, 9, 15, 19, 28]})


@pytest.fixture
def mixed():
    """Numbers, categories and a response, with every pair of levels occupied."""
    rng, n = np.random.default_rng(0), 240
    return pd.DataFrame(
        {
            "x": rng.uniform(1, 4, n),
            "a": rng.normal(size=n),
            "b": rng.normal(size=n),
            "k": rng.integers(1, 5, n),
            "g": rng.choice(["p", "q", "r"], n),
            "h": rng.choice(["u", "v"], n),
            "flag": rng.random(n) < 0.5,
            "y": rng.normal(size=n) + 5,
        }
    )
