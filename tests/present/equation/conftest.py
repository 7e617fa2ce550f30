import numpy as np
import pandas as pd
import pytest


@pytest.fixture(scope="session")
def mixed():
    """Sixty rows with every kind of column."""
    rng, n = np.random.default_rng(0), 60
    frame = pd.DataFrame(
        {
            "x": rng.uniform(1, 9, n),
            "z": rng.normal(size=n),
            "g": np.resize(["a", "b", "B"], n),
            "flag": rng.random(n) > 0.5,
            "k": rng.choice([4, 6, 8], n),
            "year": rng.integers(1990, 2021, n),
        }
    )
    signal = frame.x**2 + frame.z + (frame.g == "b") * frame.x + 5 * np.sin(frame.year / 4)
    return frame.assign(y=20 + signal + rng.normal(size=n))


@pytest.fixture(scope="session")
def hostile():
    """Names and levels that would be markup, commands or code if they were pasted in."""
    return [
        *("<script>", r"\input{f}", "50% & $", "'); DROP", "=1+1", "温度", 'say "hi"', "a\nb"),
        *("lambda", "E", "I", "pi", "kcal", "flow rate", "x__2", "x_1", "x1", "µg/m³", "β", "°C"),
        *("Δt²", "é ñ ß ą", "Скорость", "{", "}", "#^~_|`", "*/ ??/", "[a]", "a-b", "'", "\\"),
        *("numpy", "Math", "pow", "double", "function", "NAN", "u1", "2", "😀", "predict", "log"),
    ]
