import pytest
import real_data


@pytest.fixture
def mtcars():
    return real_data.table("mtcars")


@pytest.fixture
def diabetes():
    """Efron, Hastie, Johnstone and Tibshirani (2004), as scikit-learn ships it."""
    from sklearn.datasets import load_diabetes

    return load_diabetes(as_frame=True, scaled=False).frame
