from pathlib import Path

import pandas as pd
import pytest


@pytest.fixture
def mtcars():
    return pd.read_csv(Path(__file__).parents[1] / "data" / "mtcars.csv")


@pytest.fixture
def diabetes():
    """Efron, Hastie, Johnstone and Tibshirani (2004), as scikit-learn ships it."""
    from sklearn.datasets import load_diabetes

    return load_diabetes(as_frame=True, scaled=False).frame
