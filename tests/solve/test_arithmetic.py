"""The extended-precision and exact building blocks, against rationals."""

from fractions import Fraction

import numpy as np
import pytest

from polysym.algebra.wide import Wide
from polysym.basis.ladder import Ladder


def random_wide(rng, shape):
    high = rng.normal(size=shape) * 10.0 ** rng.integers(-2, 3, shape)
    return Wide(high) + high * rng.uniform(-1e-17, 1e-17, shape)


def exactly(values):
    return np.vectorize(Fraction)(values.high) + np.vectorize(Fraction)(values.low)


@pytest.mark.parametrize("inner", [1, 7, 500])
def test_wide_arithmetic_keeps_28_digits(inner):
    rng = np.random.default_rng(inner)
    a, b = random_wide(rng, (3, inner)), random_wide(rng, (3, inner))
    A, B = exactly(a), exactly(b)
    assert (abs(exactly(a * b) - A * B) <= 1e-30 * abs(A * B)).all()
    assert (abs(exactly(a + b) - (A + B)) <= 1e-30 * (abs(A) + abs(B))).all()
    assert (abs(exactly(a @ b.T) - A @ B.T) <= 1e-28 * (abs(A) @ abs(B.T)).max()).all()


def test_ladder_maps_are_inverses():
    ladder = Ladder((2005.5, 1991.25, 0.1), scale=0.125)
    there, back = (
        np.array([row + [0] * (4 - len(row)) for row in rows])
        for rows in (ladder.rungs_in_powers(), ladder.powers_in_rungs())
    )
    assert (there @ back == np.eye(4, dtype=int)).all()
    assert there[2] @ [1, 7, 49, 343] == Fraction((7 - 2005.5) * (7 - 1991.25) / 64)
