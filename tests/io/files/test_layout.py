"""The table is found among its titles, notes and totals, or the fault is named."""

import io

import pytest

from polysym.errors import DataError, LimitError, OptionError
from polysym.io.files import match_header, open_table
from polysym.io.files import read as read_path

ROWS = "1,2.5\n2,3.5\n4,7.25\n"
CLEAN = {"x": [1, 2, 4], "y": [2.5, 3.5, 7.25]}


@pytest.mark.parametrize(
    "content",
    [
        "x,y\n" + ROWS.rstrip(),
        "\n\nx,y\n\n" + ROWS + "\n,\n  \n",
        "Run 4 of the trial\nx,y\n" + ROWS,
        "Results,\n,\nx,y\n" + ROWS,
        "Operator,Ann\nSamples,3\n\nx,y\n" + ROWS,
        "Operator:,Ann\nx,y\n" + ROWS,
        "Results, first run, in full\nx,y\n" + ROWS,
        "# made by a logger\n# at 10:30, today\nx,y\n1,2.5\n# paused\n2,3.5\n4,7.25\n",
        "sep=,\nx,y\n" + ROWS,
        "```csv\nx,y\n" + ROWS + "```\n",
        "Input,\nx,y\n" + ROWS,
        "x,y\nmg/L,NTU\n" + ROWS,
        "x,y\n°C,%\n" + ROWS,
        "x,y\nm s-1,kg/m^3\n" + ROWS,
        "x,y\nseconds,metres\n" + ROWS,
        "x,y\n-,-\n" + ROWS,
        "'x','y'\n" + ROWS,
        "x,y\nm,kg\n" + ROWS,
        "x,y\n,(kg)\n" + ROWS,
        "x,y\n" + ROWS + "\nSource: our own survey\n",
        "x,y\n" + ROWS + "Note: rounded,\n",
        "x,y\n" + ROWS + "\x1a",
        "x,y,\n" + ROWS,
        "x,y\n" + ROWS.replace("\n", ",\n"),
        ' x , y \n 1 , 2.5\n"2", "3.5"\n4,\t7.25\n',
        "x,\ty\n" + ROWS.replace(",", ",\t"),
        "x|y\n" + ROWS.replace(",", "|"),
        "  x    y\n  1  2.5\n  2\t3.5\n  4 7.25 \n",
        "# two columns\n# x y\n" + ROWS.replace(",", " "),
        "x,y\n---,-----\n" + ROWS,
        "=========\nx    y\n---- ----\n" + ROWS.replace(",", " ") + "=========\n",
        "x,y\n-----\n1,2.5\n-----\n2,3.5\n4,7.25\n=====,=====\n",
        "x | y\n--+---\n" + ROWS.replace(",", " | "),
        "| x | y |\n|:--|--:|\n| 1 | 2.5 |\n| 2 | 3.5 |\n| 4 | 7.25 |\n",
        "x y\ns mV\n-- --\n" + ROWS.replace(",", " "),
        "x,y\ns,mV\nraw,filtered\n" + ROWS,
        '"TOA5","Site","CR1000"\n"x","y"\n"RN","Deg C"\n"","Avg"\n' + ROWS,
        "% a note\n% more\nx y\n" + ROWS.replace(",", " "),
        "x;y\r1;2,5\r2;3,5\r4;7,25\r",
    ],
)
def test_layouts(read, content):
    assert read(content).to_dict("list") == CLEAN


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ("x\n1,5\n2,5\n", {"x": [1.5, 2.5]}),
        ("flow rate\n1\n2\n", {"flow rate": [1, 2]}),
        ("speed (km/h)\n1,5\n2,5\n", {"speed (km/h)": [1.5, 2.5]}),
        ("city\nNew York\nSan Jose\n", {"city": ["New York", "San Jose"]}),
        ("x,y\n1,2\n2,4\n3,6\n6,12\n", {"x": [1, 2, 3, 6], "y": [2, 4, 6, 12]}),
        ("x\n0\n0\n1\n0\n0\n0\n0\n1\n", {"x": [0, 0, 1, 0, 0, 0, 0, 1]}),
        ("x\n1\n-2\n3\n-1\n2\n-3\n2\n2\n", {"x": [1, -2, 3, -1, 2, -3, 2, 2]}),
        ("g,y\nSomme,1\nFat Total,2\nb,4\n", {"g": ["Somme", "Fat Total", "b"], "y": [1, 2, 4]}),
        ("g,y\na,oops\nb,2\na,3\nb,4\n", {"g": list("abab"), "y": ["oops", "2", "3", "4"]}),
        ('x,g\n1,"a\rb"\n2,c\n', {"x": [1, 2], "g": ["a\nb", "c"]}),
        ("x,y\n1,2\n", {"x": [1], "y": [2]}),
        ("g,2019,2020\na,1,2\nb,3,4\n", {"g": ["a", "b"], "2019": [1, 3], "2020": [2, 4]}),
        (",x\n0,5\n1,6\n", {"column1": [0, 1], "x": [5, 6]}),
        ('"x" "y"\n"a" 1 2\n"b" 3 4\n', {"column1": ["a", "b"], "x": [1, 3], "y": [2, 4]}),
        ('x y\n"1" 1 2\n"2" 3 4\n', {"column1": [1, 2], "x": [1, 3], "y": [2, 4]}),
        ("x\ty\na\t1\t2\nb\t3\t4\n", {"column1": ["a", "b"], "x": [1, 3], "y": [2, 4]}),
        ("x,y\n1,oops\n2,3\n3,4\n", {"x": [1, 2, 3], "y": ["oops", "3", "4"]}),
        ('x,g\n1,5" pipe\n2,"a\r\nb"\n', {"x": [1, 2], "g": ['5" pipe', "a\nb"]}),
        ("x,g\n1,a;b\n2,c;d\n", {"x": [1, 2], "g": ["a;b", "c;d"]}),
        ('"flow\nrate",y\n1,2\n3,4\n', {"flow rate": [1, 3], "y": [2, 4]}),
        ("g,y\nPoor,1\nGood,9\nAverage,5\n", {"g": ["Poor", "Good", "Average"], "y": [1, 9, 5]}),
        ("x,y\n0,0\n1,2\n2,4\n3,6\n", {"x": [0, 1, 2, 3], "y": [0, 2, 4, 6]}),
    ],
)
def test_tables_that_look_like_something_else(read, content, expected):
    assert read(content).to_dict("list") == expected


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "nothing in"),
        ("x,y\n", "no rows"),
        (ROWS, "Line 1 .* header_row=0"),
        ("x,y\n" + ROWS + "5", "Line 5 .* 1 fields .* cut off"),
        ("x y\n1 2\n3\n4 5\n6 7\n", "Line 3 .* 1 fields"),
        ("dose, mg,y\n" + ROWS, "line 1 .* 3 names"),
        ("x,y\nblank,failed\n" + ROWS, "header_row=1.* header_row=2"),
        ("About,Values\ng,y\na,1\nb,2\na,3\n", "header_row=1.* header_row=2"),
        (",x,y\na,lost,failed\nb,1,2\nc,3,5\nd,4,4\n", "header_row=1.* header_row=2"),
        ("x,y\n" + ROWS + "5,6,5\n" + ROWS, "Line 5 .* 3 fields"),
        ("x,y\n1,2,5\n2,3,5\n", "line 1 .* 2 names"),
        ('x,g\n1,a\n2,"b\n3,c\n4,d\n', "line 3 .* closing quote"),
        ('x,g\n1,"a"\n2,"b\n3,"c"\n4,"d\n5,"e"\n', "line 3 .* closing quote"),
        (b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR\0\0\0\x01\x81", "Cannot read"),
        (b"\x1f\x8b\x08 cut short", "Cannot read"),
    ],
)
def test_faults_are_named(read, content, message):
    with pytest.raises(DataError, match=message):
        read(content)


@pytest.mark.parametrize(
    "last",
    [
        "Total,7,13.25",
        "GRAND TOTAL:,,13",
        "Total,7,13.25\nMean,2.3,4.4",
        "Mean,2.3,4.4\nSD,1.5,2.5",
        "All sites,7,13.25",
        "Average,2.33,4.42",
        ",7,13.25",
    ],
)
def test_totals_row(read, last):
    content = f"g,x,y\na,1,2.5\nb,2,3.5\nc,4,7.25\n{last}\n"
    with pytest.raises(DataError, match=r"totals row at line 5 .*totals=.drop"):
        read(content, columns=["x", "y"])
    assert read(content, columns=["x", "y"], totals="drop").to_dict("list") == CLEAN
    assert len(read(content, totals="keep")) == 3 + len(last.splitlines())


PAIRS = [f"{x},{y}" for x, y in enumerate([3, 5, 4, 8, 9, 15, 19, 28], 1)]


@pytest.mark.parametrize("chunk", [20, 10_000])
@pytest.mark.parametrize(
    ("label", "at", "row"),
    [
        ("", 8, "36,91"),
        ("a,", 0, "Total,36,91"),
        ("a,", 4, "Subtotal,10,20"),
        ("a,", 4, '"a Total",10,20'),
        ("", 2, "SUB-TOTAL A,8"),
    ],
)
def test_totals_anywhere(read, small_blocks, chunk, label, at, row):
    small_blocks(chunk)
    rows = [label + pair for pair in PAIRS]
    content = "\n".join(["g," * bool(label) + "x,y", *rows[:at], row, *rows[at:], ""])
    with pytest.raises(DataError, match=f"totals row at line {at + 2} "):
        read(content, columns=["x", "y"])
    assert read(content, columns=["x", "y"], totals="drop").sum().tolist() == [36, 91]
    assert read(content, columns=["y"], totals="drop")["y"].sum() == 91
    assert len(read(content, totals="keep")) == 9


@pytest.mark.parametrize("stray", ["a,<0.5,ND", "ctrl,lost,lost", "a,N/D,N/D", "a,<1 mg/L,low"])
def test_stray_words_in_the_first_row_are_data(read, stray):
    frame = read("\n".join(["g,x,y", stray, *(f"a,{pair}" for pair in PAIRS)]))
    assert list(frame) == ["g", "x", "y"]
    assert frame.loc[0].tolist() == stray.split(",")


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ("x,y,z\n1,2\n3,4,5\n6\n7,8,9\n", [[1, 2, 0], [3, 4, 5], [6, 0, 0], [7, 8, 9]]),
        ("x,y,z\n1,2,3\n4,5,6\n7,8\n", [[1, 2, 3], [4, 5, 6], [7, 8, 0]]),
        ("Run\nx;y;z\nm;s\n1;2\n3;4;5\n6;7\n8;9", [[1, 2, 0], [3, 4, 5], [6, 7, 0], [8, 9, 0]]),
        ("x\n1\n\n3\n\n", [[1], [0], [3]]),
    ],
)
def test_values_left_off_are_missing(read, content, expected):
    assert read(content).fillna(0).to_numpy().tolist() == expected


def test_header_row(read):
    assert read("# about\n" * 500 + "x,y\n" + ROWS).to_dict("list") == CLEAN
    assert read("a;b\n" * 500 + "x,y\n" + ROWS, header_row=501).to_dict("list") == CLEAN
    assert read("a,b\nx,y\n" + ROWS, header_row=2).to_dict("list") == CLEAN
    assert read(ROWS, header_row=0).to_dict("list") == {"column1": [1, 2, 4], "column2": CLEAN["y"]}


def test_names_match_exactly_first(read):
    assert read("t,T, Speed \n1,2,3\n", columns=["T", "speed"]).to_dict("list") == {
        "T": [2],
        "speed": [3],
    }
    assert match_header("z", ["x"]) is None
    with pytest.raises(DataError, match="'ab' or 'AB'"):
        match_header("Ab", ["ab", "AB"])
    with pytest.raises(DataError, match="names="):
        read("x,x,y\n1,2,3\n", columns=["x"])


@pytest.mark.parametrize(
    "options",
    [
        {"decimal": ";"},
        {"dayfirst": "yes"},
        {"header_row": -1},
        {"sheet": 0},
        {"sheet": "Data"},
        {"delimiter": "ab"},
        {"encoding": "rot13"},
        {"skip": -1},
        {"skip": 2, "header_row": 2},
        {"comment": ""},
        {"comment": ";", "delimiter": ";"},
        {"names": "x,y"},
        {"names": ["x", "x"]},
        {"missing": True},
        {"missing": {0: -999}},
    ],
)
def test_bad_options(options):
    with pytest.raises(OptionError):
        open_table(io.BytesIO(b"x,y\n1,2\n"), **options)


def test_only_local_files(tmp_path):
    (tmp_path / "trial.csv").write_text("x\n1\n")
    with pytest.raises(DataError, match=r"Did you mean 'trial\.csv'"):
        read_path(tmp_path / "trail.csv")
    with pytest.raises(DataError, match="web address"):
        read_path((tmp_path / "trial.csv").as_uri())
    with pytest.raises(DataError, match="no Parquet files"):
        read_path(tmp_path)


def test_limits(read):
    with pytest.raises(LimitError, match="20,001 columns"):
        read("x" + ",x" * 20_000 + "\n1" + ",1" * 20_000)
    with pytest.raises(LimitError, match="longer than"):
        read("x," * 2**20)
