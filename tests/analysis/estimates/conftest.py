import json
from pathlib import Path

import numpy as np
import pytest
import real_data


@pytest.fixture(scope="session")
def as_in_r():
    """Check an estimate and its standard error against the pair that reference.R wrote."""
    values = json.loads((Path(__file__).parent / "reference.json").read_text(encoding="utf-8"))

    def check(found, *names, columns=("estimate", "std_error")):
        expected = [values[name] for name in names]
        np.testing.assert_allclose(np.atleast_2d(found[list(columns)]), expected, rtol=1e-7)

    return check


@pytest.fixture(scope="session")
def slid():
    return real_data.table("SLID").dropna()
