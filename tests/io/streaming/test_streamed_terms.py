"""Choosing terms and powers on rows that are never held at once."""

import pandas as pd
import pytest

import polysym as ps


def test_terms_press_and_power(awkward, streamed, nothing_gathered):
    source, whole = streamed(awkward[::2].drop(columns=["code", "day"]))
    found, expected = (
        ps.select_terms("y ~ x + g + h", data, by="press", weights="w") for data in (source, whole)
    )
    pd.testing.assert_frame_equal(found.table, expected.table, rtol=1e-8)
    assert found.fit.press == pytest.approx(expected.fit.press, rel=1e-10)
    assert found.fit.boxcox().lower == pytest.approx(expected.fit.boxcox().lower, rel=1e-8)
