"""Cells mean what their writer meant, or the message says what would settle it."""

from fractions import Fraction

import numpy as np
import pandas as pd
import pytest

from polysym.errors import DataError


@pytest.fixture
def column(read):
    def column(*cells, delimiter="\t", **options):
        rows = [f'{n}{delimiter}"{cell}"' for n, cell in enumerate(cells)]
        return read("\n".join([f"n{delimiter}v", *rows]), **options)["v"]

    return column


def test_numbers_are_correctly_rounded(column):
    rng = np.random.default_rng(0)
    cells = [
        f"{rng.integers(10**18)}.{rng.integers(10**18)}e{rng.integers(-320, 280)}"
        for _ in range(2000)
    ] + ["9007199254740993.0000000001", "2.2250738585072011e-308"]
    exact = [float(Fraction(cell)) for cell in cells]
    assert column(*cells).tolist() == exact
    assert column(*[cell.replace(".", ",") for cell in cells]).tolist() == exact


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["1,234.5", "2,000", "12,34,567"], [1234.5, 2000, 1234567]),
        (["1.234,5", "2.000"], [1234.5, 2000]),
        (["1\u00a0234,5", "2 000", "1'000"], [1234.5, 2000, 1000]),
        (["1,234,567", "1,234"], [1234567, 1234]),
        (["0,123", "1,234"], [0.123, 1.234]),
        (["1.234", "2.345"], [1.234, 2.345]),
        (["−1.5", "(2.5)", "3.5-", "+4", "1e−2"], [-1.5, -2.5, -3.5, 4, 0.01]),
        (["\uff10\uff0e\uff15", "2"], [0.5, 2]),
        (["1.1%", "57 %"], [0.011, 0.57]),
        (["$1,200.50", "-$3", "($4)", "5"], [1200.5, -3, -4, 5]),
        (["1,5 €", "2 €"], [1.5, 2]),
        (["1.5D+02", "2.0d-01"], [150, 0.2]),
        (["1", "#N/A", "n/a", "NA", "-", "", "None", "#DIV/0!"], [1] + [np.nan] * 7),
        (["9007199254740993", "+2"], [9007199254740993, 2]),
    ],
)
def test_number_spellings(column, cells, expected):
    np.testing.assert_equal(column(*cells).tolist(), expected)


def test_long_identifiers_survive_a_gap(column):
    assert column("9007199254740993", "", "2")[0] == 9007199254740993


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["1,5", "1.200,5", "<0,1"], ["1.5", "1200.5", "<0,1"]),
        (["1", "2", "0x10"], ["1", "2", "0x10"]),
        (["5%", "0.07", "1"], ["5%", "0.07", "1"]),
        (["$5", "€6"], ["$5", "€6"]),
        (["ZA", "NA", "BW", ""], ["ZA", "NA", "BW", None]),
        (["setosa", "NA", "#N/A"], ["setosa", None, None]),
        (["A", "B", "NA"], ["A", "B", None]),
        (["None", "Low", "-", "Na"], ["None", "Low", "-", "Na"]),
        (["10-20-10", "20-10-10", "1.2.10"], ["10-20-10", "20-10-10", "1.2.10"]),
        (["2010-11", "2011-12", "2012-13"], ["2010-11", "2011-12", "2012-13"]),
        (["e\u0301", " é "], ["é", "é"]),
        (["TRUE", "false", ""], [True, False, None]),
    ],
)
def test_text(column, cells, expected):
    assert [None if pd.isna(value) else value for value in column(*cells)] == expected


@pytest.mark.parametrize(
    ("cell", "expected"),
    [
        *[
            (cell, "2024-01-31")
            for cell in [
                "2024-01-31",
                "2024/1/31",
                "31/01/2024",
                "1/31/24",
                "31.01.24",
                "31-Jan-24",
                "31JAN2024",
                "January 31st, 2024",
                "Wed, 31 Jan 2024",
                "2024年1月31日",
            ]
        ],
        ("31/12/99", "1999-12-31"),
        ("2024-03", "2024-03-01"),
        ("Sept 2024", "2024-09-01"),
        ("1/31/2024 12:05 AM", "2024-01-31 00:05"),
        ("1/31/2024 1:05:09 pm", "2024-01-31 13:05:09"),
        ("31.01.2024 13:05:09,25", "2024-01-31 13:05:09.25"),
        ("2024-01-31T13:05:00+05:30", "2024-01-31 07:35Z"),
        ("31/01/2024 13:05 -0100", "2024-01-31 14:05Z"),
    ],
)
def test_dates(column, cell, expected):
    values = column(cell, "n/a")
    assert values[0] == pd.Timestamp(expected)
    assert pd.isna(values[1])


def test_months_as_excel_shows_them(column):
    months = pd.date_range("2019-11-01", periods=4, freq="MS")
    assert column("Nov-19", "Dec-19", "Jan-20", "Feb-20").tolist() == months.tolist()
    assert column("Jan-99", "Jan-00").dt.year.tolist() == [1999, 2000]
    assert column("Jan-20", "Jan-21", dayfirst=True).dt.year.tolist() == [2020, 2021]


def test_times_and_durations(column):
    values = column("9:30", "1:15 PM", "36:00:01.5", "-0:30", "2 days 01:00:00")
    assert values.dt.total_seconds().tolist() == [34200, 47700, 129601.5, -1800, 176400]


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        (["5", "1,234"], "'1,234' at line 3 .*ps.read.path, decimal=.,"),
        (["1.5", "2,5"], "'1.5' at line 2 .* '2,5' at line 3"),
        (["01/01/2020", "03/04/2020"], "'03/04/2020' at line 3 .*dayfirst=True"),
        (["13/04/2020", "04/13/2020"], "day first in '13/04/2020' .* month first"),
        (["2020-01-01", "2020-02-30"], "'2020-02-30' at line 3 .* not a date"),
        (["2020-01-01", "2020-01-02", "soon"], "'soon' at line 4 .* not a date"),
        (["15/06/72", "15/06/65"], "'15/06/65' at line 3 .* century .* four digits"),
        (["Jan-68", "Jan-69"], "'Jan-68' at line 2 .* century"),
        (["Jan-30", "Jan-31", "Feb-01"], "'Jan-30' at line 2 .* a day or a year"),
        (["2020-01-01 10:00Z", "2020-01-01 10:00"], "time zone"),
    ],
)
def test_doubt_is_refused_only_in_columns_asked_for(column, read, cells, message):
    with pytest.raises(DataError, match=message):
        column(*cells)
    content = "v\tn\n" + "".join(f"{cell}\t1\n" for cell in cells)
    assert read(content, columns=["n"])["n"].tolist() == [1] * len(cells)


def test_options_settle_doubt(column):
    assert column("1,234", decimal=",")[0] == 1.234
    assert column("1,234", decimal=".")[0] == 1234
    assert column("03/04/2020", dayfirst=True)[0].month == 4
    assert column("03/04/2020", dayfirst=False)[0].month == 3
    with pytest.raises(DataError, match=r"'2\.5' at line 3"):
        column("1,5", "2.5", decimal=",")
    with pytest.raises(DataError, match="'04/13/2020' at line 2"):
        column("04/13/2020", dayfirst=True)


def test_other_columns_settle_doubt(read):
    assert read("x;y\n1.000,5;1.234\n", columns=["y"])["y"][0] == 1234
    assert read("x;y\n0.5;1.234\n", columns=["y"])["y"][0] == 1.234
    assert read('x,y\n0.5,"1,234"\n')["y"][0] == 1234
    weak = ["dose\twells\n1.125\t1,2\n", "dose;wells\n1.125;1,2\n", "dose;part\n1,125;1.2\n"]
    for content in ["x;y\n1;1.234\n", 'x,y\n"1,2",1.234\n', *weak]:
        with pytest.raises(DataError, match="decimals or thousands"):
            read(content)
