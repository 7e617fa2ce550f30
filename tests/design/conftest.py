import numpy as np
import pandas as pd
import pytest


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
