"""Formulas and tables that would otherwise be misread without a word."""

import pyarrow as pa
import pytest

import polysym as ps


@pytest.mark.parametrize("formula", ["y ~ x - x**2", "y ~ x - I(x^2)", "y ~ x + x² - x³"])
def test_a_minus_is_not_a_sign(small, formula):
    with pytest.raises(ps.FormulaError, match=r"(?s)not in the model.*\^"):
        ps.fit(formula, small)


def test_a_generated_power_can_be_subtracted(small):
    assert list(ps.fit("y ~ x - x**2", small, degree=3).params.index[1:]) == ["x", "I(x ** 3)"]


def test_the_response_is_not_a_term(small):
    with pytest.raises(ps.FormulaError, match="'y' is also a term"):
        ps.fit("y ~ x + y", small)


@pytest.mark.parametrize("terms", ["x + (1|k)", "x + (1 + x | k)", "(log(x) | k)", "x + (1|g)"])
def test_a_grouping_bar_is_not_read_as_or(small, terms):
    with pytest.raises(ps.FormulaError, match="no random effects"):
        ps.fit(f"y ~ {terms}", small.assign(k=[1, 2] * 4, g=list("ab") * 4))


@pytest.mark.parametrize(
    ("terms", "cure"),
    [
        ("(x > 2) & (x < 6)", r"inside I\("),
        ("x + ((x < 2) | (x > 6))", r"inside I\("),
        ("ns(x, 3)", r"cr\("),
        ("rcs(x, 4)", r"cr\(x, df=3"),
        ("stats::poly(x, 2)", r"(?s)R package.*Write: y ~ poly\(x, 2\)"),
        ("x + splines::bs(x, df=4)", r"Write: y ~ x \+ bs\(x, df=4\)"),
        ("x + offset(x)", r"I\(y - z\)"),
    ],
)
def test_other_idioms_get_their_equivalent(small, terms, cure):
    with pytest.raises(ps.FormulaError, match=cure):
        ps.fit(f"y ~ {terms}", small)


@pytest.mark.parametrize("left", ["y + z", "y + z + log(y)", "cbind(y, z)"])
def test_several_responses_are_not_taken_for_their_sum(small, left):
    with pytest.raises(ps.FormulaError, match="fit_each") as caught:
        ps.fit(f"{left} ~ x", small.assign(z=1))
    assert "Write:" not in str(caught.value)


def test_many_non_detects_do_not_make_a_category():
    with pytest.raises(ps.DataError, match="'ND'"):
        ps.fit("y ~ x", {"x": ["1.2", "2.7", "3.1", "4.9", *["ND"] * 6], "y": range(10)})


def test_a_record_batch_is_a_table(small):
    fit = ps.fit("y ~ x + x^2", pa.RecordBatch.from_pandas(small))
    assert fit.params.iloc[-1] == 33 / 56


def test_a_garbled_header_points_to_the_encoding(tmp_path):
    path = tmp_path / "trial.csv"
    path.write_text("Temperatura;Wydajność\n1;3\n2;5\n3;4\n", encoding="cp1250")
    with pytest.raises(ps.FormulaError, match="encoding"):
        ps.fit("Wydajność ~ Temperatura", path)
