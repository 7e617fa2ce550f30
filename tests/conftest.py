import matplotlib
import pandas as pd
import programs
import pytest

matplotlib.use("Agg")


def pytest_addoption(parser):
    parser.addoption("--without-programs", action="store_true", help="skip tests that run one")


def pytest_configure(config):
    programs.wanted = not config.getoption("--without-programs")


@pytest.fixture
def small():
    """Eight points whose quadratic is 33/56 x² - 111/56 x + 295/56."""
    return pd.DataFrame({"x": range(1, 9), "y": [3, 5, 4, 8, 9, 15, 19, 28]})
