"""Where a file leaves doubt, the error names an option, and that option gives the clean table."""

import io

import pandas as pd
import pytest

import polysym as ps
from polysym.errors import DataError, OptionError

CLEAN = {"x": [*range(1, 9)], "y": [3, 5, 4, 8, 9, 15, 19, 28], "u": [0.1] * 8}
NAMES = {"names": list(CLEAN)}
SPACED = "".join(f"{x} {y} 0.1\n" for x, y in zip(CLEAN["x"], CLEAN["y"], strict=True))
COMMAS = SPACED.replace(" ", ",")
PROSE = "These readings were taken in the spring of that year\n"


@pytest.mark.parametrize("chunk", [20, 10_000])
@pytest.mark.parametrize(
    ("content", "options"),
    [
        ("x y\n" + SPACED, NAMES),
        ("x;y\n" + SPACED.replace(" ", ";"), NAMES),
        ("x\ty\n" + SPACED.replace(" ", "\t"), NAMES),
        ("# note\nx,y\n" + COMMAS, NAMES),
        ("Trial 4\nx,y\n" + COMMAS, NAMES),
        (
            "# Monthly means\n#\n#    decimal  monthly  unc.\n#    date     average\n" + SPACED,
            NAMES,
        ),
        ("set mean std\npoint value error\n" + SPACED, NAMES),
        ("#     mean  std\n#     value error (K)\n" + SPACED, NAMES),
        ("x,x,u\n" + COMMAS, NAMES),
        (COMMAS, NAMES),
        ("# a note\n" + COMMAS, NAMES),
        ("% x y u\n" + SPACED, NAMES),
        ("% x y\n" + SPACED, NAMES),
        ("x y u\n" + SPACED.replace("\n", "\n% paused\n", 1), {"comment": "%"}),
        ("x y u\n" + SPACED.replace("\n", " % odd\n", 1), {"comment": "%"}),
        ("x,y,u\n" + COMMAS.replace("\n", ' # 5" pipe, odd\n', 1), {"comment": "#"}),
        ("x,y,u\n" + COMMAS.replace("\n", " // odd\n", 2), {"comment": "//"}),
        ("x,y,u\n" + COMMAS.replace("\n", "# odd\n", 1), {"comment": "#"}),
        ("x,y,u\n" + COMMAS.replace("\n", "\n#1,30,0.1\n", 1), {"comment": "#"}),
        ("% a, b\n" * 400 + "x,y,u\n" + COMMAS, {"comment": "%"}),
        (PROSE * 30 + "x y u\n" + SPACED, {"skip": 30}),
        ("Certified sample values\n0 1.5 0.2\n1 2.5 0.3\n\nx y u\n" + SPACED, {"skip": 4}),
        ("x y\tu\n" + SPACED.replace(" 0.1", "\t0.1"), {"delimiter": "space"}),
        ("x\ty u\n" + SPACED, {"delimiter": "space"}),
    ],
)
def test_the_option_that_is_named_gives_the_table(read, small_blocks, chunk, content, options):
    small_blocks(chunk, sample=50)
    with pytest.raises(DataError, match=f"{next(iter(options))}="):
        read(content, columns=list(CLEAN))
    assert read(content, **options).to_dict("list") == CLEAN


def test_a_fit_is_refused_until_the_columns_are_named(tmp_path):
    path = tmp_path / "short.txt"
    path.write_text("x y\n" + SPACED)
    with pytest.raises(DataError, match=r"2 names, but the rows have 3 fields.*names="):
        ps.fit("y ~ x", path, degree=2)
    fit = ps.fit("y ~ x", ps.scan(path, **NAMES), degree=2)
    assert fit.params.iloc[-1] == pytest.approx(33 / 56)


def test_a_fit_names_the_cure_for_a_repeated_name(tmp_path):
    (tmp_path / "a.csv").write_text("x,y,x\n" + COMMAS)
    with pytest.raises(DataError, match="names="):
        ps.fit("y ~ x", tmp_path / "a.csv")


@pytest.mark.parametrize("slip", ["north", "North.", "Ｎｏｒｔｈ", "Aa"])
def test_a_level_typed_in_two_ways_is_a_finding(slip):
    data = {"y": CLEAN["y"], "g": ["North", "AA", "North", "AA", "North", "AA", slip, slip]}
    found = ps.fit("y ~ g", data).diagnostics().findings
    messages = [finding.message for finding in found if finding.kind == "similar_levels"]
    assert [repr(slip) in message for message in messages] == [True] * (slip != "Aa")


def test_repeated_first_fields_are_no_row_names(read):
    with pytest.raises(DataError, match="names="):
        read("x y\na 1 2\nb 3 4\na 5 6\n")


def test_names_never_replace_a_row_of_data(read):
    flowers = "5.1,setosa\n4.9,setosa\n6.3,virginica\n"
    with pytest.raises(DataError, match=r"Line 1 .* holds values.*names="):
        read(flowers)
    assert read(flowers, names=["x", "g"])["x"].tolist() == [5.1, 4.9, 6.3]
    assert read("1,2\n3,4,5\n6,7,8\n9,10,11\n", **NAMES)["x"].tolist() == [1, 3, 6, 9]
    for content in ["a,1,2\nb,3,4\nc,5,6\n", "1,oops,2\n3,4,5\n6,7,8\n", "a,b,c\nd,e,f\ng,h,i\n"]:
        with pytest.raises(DataError, match=r"names or data.*header_row=1.*header_row=0"):
            read(content, **NAMES)
        assert len(read(content, header_row=0, **NAMES)) == 3
        assert len(read(content, header_row=1, **NAMES)) == 2


@pytest.mark.parametrize("names", [["x", "y"], ["w", "x", "y", "u"]])
def test_names_must_match_the_fields(read, names):
    with pytest.raises(DataError, match=f"{len(names)} names .* 3 fields"):
        read("x,y,u\n" + COMMAS, names=names)


def test_a_remark_in_a_field_of_its_own(read):
    content = "x,y,u\n" + COMMAS.replace("\n", ",check this\n", 1)
    with pytest.raises(DataError, match=r"Line 2 .* 4 fields.*names="):
        read(content)
    assert read(content, names=[*CLEAN, "remark"], columns=list(CLEAN)).to_dict("list") == CLEAN


def test_a_comment_mark_within_a_value_is_kept(read):
    content = 'g,y,z\nlot#3,#N/A,1\n"a # b",2,2 # c\n# d\n"e\n# f",3,3\n'
    frame = read(content, comment="#").fillna(0)
    assert frame.to_numpy().tolist() == [["lot#3", 0, 1], ["a # b", 2, 2], ["e\n# f", 3, 3]]
    assert read("p,y\n5%,1 % low\n10%,2\n", comment="%")["p"].tolist() == [0.05, 0.1]
    assert read("x\n1\n% a\n2\n", comment="%")["x"].tolist() == [1, 2]


def test_a_row_that_is_commented_out_is_not_fitted(read):
    content = "g,y\na,1\n# a,50\nb,2\nb,3\n"
    with pytest.raises(DataError, match=r"Line 3 .*comment="):
        read(content, columns=["y"])
    assert read(content, comment="#")["y"].tolist() == [1, 2, 3]
    assert len(read("g,y\n#1,1\n#2,2\n#3,3\n")) == len(read("g,y\na,1\n# beds,2\nb,3\n")) == 3


def test_lines_keep_their_numbers(read):
    with pytest.raises(DataError, match=r"Line 6 .* 3 fields"):
        read("prose\nx y\n% a\n1 2\n3 4\n5 6 7\n8 9\n", skip=1, comment="%")


def test_a_certified_data_set_with_its_description(read):
    about = "Dataset Name:  Trial\n\nData:   1 Response\n   B0   0.67E-03   0.10E-03\n\n"
    content = about + "Data:   x   y   u\n" + SPACED
    assert read(content, skip=5, **NAMES).to_dict("list") == CLEAN


@pytest.mark.parametrize("mark", ["***", "*****", "---", "-----"])
@pytest.mark.parametrize("delimiter", [",", " "])
def test_stars_and_dashes_are_missing(read, mark, delimiter):
    content = f"Means\nYear,Jan,Feb\n1880,-.19,{mark}\n1881,{mark},.2\n1882,.1,.3\n"
    frame = read(content.replace(",", delimiter)).fillna(9)
    assert frame.to_dict("list") == {
        "Year": [1880, 1881, 1882],
        "Jan": [-0.19, 9, 0.1],
        "Feb": [9, 0.2, 0.3],
    }


def test_a_column_of_only_stars_is_a_rating(read):
    assert read("y,g\n1,***\n2,*****\n")["g"].tolist() == ["***", "*****"]


def test_a_first_row_of_measurements_is_no_header(read):
    cars = '18.5  8  307.0\t"ford torino"\n15.0  6  350.5\t"amc rebel"\n16.0  4  304.0\t"fiat"\n'
    names = ["mpg", "cylinders", "size", "car"]
    for options in [{}, {"names": names}]:
        with pytest.raises(DataError, match=r'names=.*delimiter="space"'):
            read(cars, **options)
    frame = read(cars, names=names, delimiter="space", header_row=0)
    assert frame.loc[0].tolist() == [18.5, 8, 307, "ford torino"]
    assert list(read("id,0.5,1,2\na,3,1,2\nb,4,4,1\n")) == ["id", "0.5", "1", "2"]


def test_parquet_has_no_lines():
    with pytest.raises(OptionError, match="skip"):
        ps.read(io.BytesIO(pd.DataFrame(CLEAN).to_parquet()), skip=1)
