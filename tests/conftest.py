import matplotlib
import pandas as pd
import pytest

matplotlib.use("Agg")


@pytest.fixture
def small():
    """Eight points whose quadratic is 33/56 x² - 111/56 x + 295/56."""
    return pd.DataFrame({"x": range(1, 9), "y": [3, 5, 4, 8, 9, 15, 19, 28]})
