"""Any file form of the same numbers gives the same table, at any block size."""

import bz2
import csv
import datetime
import gzip
import io
import lzma
import zipfile
from decimal import Decimal

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from polysym.errors import DataError, LimitError, PolysymWarning
from polysym.io.files import open_table
from polysym.io.files import read as read_path


def zipped(data):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("data.csv", data)
    return buffer.getvalue()


def zstd(data):
    return pa.compress(data, "zstd", asbytes=True)


def workbook(**sheets):
    book, buffer = openpyxl.Workbook(), io.BytesIO()
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save(buffer)
    return buffer.getvalue()


def random_columns(rng):
    size = int(rng.integers(15, 40))
    day = datetime.datetime(2020, 1, 25)
    # openpyxl writes 16 digits.
    y = [float(f"{v:.15g}") for v in rng.normal(size=size) * 10.0 ** rng.integers(-3, 7, size)]
    return {
        "n": [int(v) for v in rng.integers(-(10**7), 10**7, size)],
        "y": [None if rng.random() < 0.15 else v for v in y],
        "Größe": [str(v) for v in rng.choice(["a", "é, b", "c;d", 'say "x"', "two\nlines"], size)],
        "day": [day + datetime.timedelta(int(v)) for v in rng.integers(0, 900, size - 1)] + [day],
    }


def random_text_file(columns, rng):
    def pick(*choices):
        return choices[rng.integers(len(choices))]

    delimiter, mark, ending = pick(*",;\t|"), pick(*".,"), pick("\n", "\r\n", "\r")
    group = pick("", " ", ",."[mark == ","])
    dates = pick("%Y-%m-%d", "%d/%m/%Y", "%m/%d/%y", "%d.%m.%Y", "%d %b %Y", "%Y-%m-%dT%H:%M")
    gap = pick("", "#N/A", "n/a", "NA")

    def spell(value):
        if isinstance(value, int | float):
            return f"{value:_}".replace(".", mark).replace("_", group)
        return gap if value is None else value if isinstance(value, str) else f"{value:{dates}}"

    rows = [[spell(value) for value in row] for row in zip(*columns.values(), strict=True)]
    rows.insert(rng.integers(len(rows)), pick([], [""] * 4))
    title = pick([], [["Trial 4"], []], [["Trial 4", "", "", ""], ["Date", "2024-05-01", "", ""]])
    out = io.StringIO()
    writer = csv.writer(out, delimiter=delimiter, quoting=pick(csv.QUOTE_MINIMAL, csv.QUOTE_ALL))
    writer.writerows([*title, list(columns), *rows])
    content = out.getvalue().replace("\r\n", ending)
    data = content.encode(pick("utf-8", "utf-8-sig", "utf-16", "utf-16-be", "cp1252"))
    return pick(bytes, bytes, gzip.compress, bz2.compress, lzma.compress, zipped, zstd)(data)


def as_lists(frame):
    return {name: [None if pd.isna(v) else v for v in frame[name]] for name in frame}


@pytest.mark.filterwarnings("ignore:.*read as cp1252")
@pytest.mark.parametrize("seed", range(60))
def test_any_text_form_at_any_block_size(read, small_blocks, seed):
    rng = np.random.default_rng(seed)
    columns = random_columns(rng)
    data = random_text_file(columns, rng)
    whole = read(data)
    assert as_lists(whole) == columns
    assert [dtype.kind for dtype in whole.dtypes] == list("ifOM")
    small_blocks(int(rng.integers(1, 400)), sample=14)
    pd.testing.assert_frame_equal(read(data), whole, check_exact=True)


@pytest.mark.parametrize("seed", range(5))
def test_workbooks_and_parquet(read, seed):
    columns = random_columns(np.random.default_rng(seed))
    rows = [[None, *row] for row in [columns, *zip(*columns.values(), strict=True)]]
    assert as_lists(read(workbook(Notes=[["Read me"]], Data=[["Title"], [], *rows]))) == columns
    assert as_lists(read(pd.DataFrame(columns).to_parquet())) == columns


@pytest.mark.parametrize(
    ("name", "encoding"),
    [("Temp (°C)", "cp1252"), *((mark, "cp1252") for mark in ["µg/L", "é", "à", "\xd7", "Größe"])],
)
def test_cp1252_is_assumed_and_said_to_be(read, name, encoding):
    for data in [f"x,{name}\n1,2\n", f"x,g\n1,a\n2,{name}\n"]:
        with pytest.warns(PolysymWarning, match="read as cp1252.*encoding="):
            assert read(data.encode(encoding)).equals(read(data))


@pytest.mark.filterwarnings("error")
def test_cp1252_that_does_not_reach_the_result(read):
    data = "price,y,café\n€5,90,é\n€10,80,à\n".encode("cp1252")
    assert read(data, columns=["price", "y"]).to_numpy().tolist() == [[5, 90], [10, 80]]
    assert read(data, encoding="cp1252")["café"].tolist() == ["é", "à"]


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("name", ["é", "°C", "Температура", "✅"])
def test_unicode_is_found(read, name, encoding):
    assert list(read(f"x,{name}\n1,2\n3,4\n".encode(encoding))) == ["x", name]


def test_named_encoding(read):
    assert list(read("x,Доза\n1,2\n".encode("cp1251"), encoding="cp1251")) == ["x", "Доза"]
    data = "x,温度\n1,2\n".encode("cp932")
    assert list(read(data, encoding="cp932")) == ["x", "温度"]
    with pytest.raises(DataError, match=r"Line 1 .*encoding="):
        read(data, encoding="utf-8")


def test_a_guessed_encoding_is_named_when_a_column_is_not_found(read):
    data = "Temperatura;Wydajność\n1;2\n".encode("cp1250")
    with pytest.raises(DataError, match=r"no column .*encoding=.cp1250"):
        read(data, columns=["Wydajność"])
    assert read(data, columns=["Wydajność"], encoding="cp1250")["Wydajność"][0] == 2
    assert not open_table(io.BytesIO(b"x\n1\n")).hint


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("encoding", ["cp1252", "utf-16", "utf-8"])
def test_recoded_files_are_closed(read, encoding):
    assert read("x,é\r1,2\r".encode(encoding), columns=["x", "é"]).iloc[0].tolist() == [1, 2]


def test_subtotals_and_gaps_in_a_workbook(read):
    data = workbook(A=[["g", "y"], ["a", 1], ["Subtotal", 1], ["b", 2]], B=[["x"], [1], [], [3]])
    assert read(data, sheet="A", totals="drop")["y"].tolist() == [1, 2]
    assert as_lists(read(data, sheet="B")) == {"x": [1, None, 3]}


def test_workbook_cells(read):
    data = workbook(
        A=[
            ["x", "at", "took"],
            [1.234, datetime.time(9, 30), datetime.timedelta(hours=36)],
            ["2.5", datetime.time(10), datetime.timedelta(seconds=1.5)],
        ],
        B=[["x", "y"], [1.234, 1], ["2,5", 2]],
    )
    with pytest.raises(DataError, match=r"'A' and 'B'.*sheet=.A"):
        read(data)
    with pytest.raises(DataError, match="no sheet 'C'"):
        read(data, sheet="C")
    frame = read(data, sheet="a")
    assert frame["x"].tolist() == [1.234, 2.5]
    assert frame["at"].dt.total_seconds().tolist() == [34200, 36000]
    assert frame["took"].dt.total_seconds().tolist() == [129600, 1.5]
    with pytest.raises(DataError, match="line 3 of sheet 'B'"):
        read(data, sheet="B")
    assert read(data, sheet="B", decimal=",")["x"].tolist() == [1.234, 2.5]


DOSES = [[dose, 10 * dose + n] for dose in range(1, 9) for n in range(3)]


def test_a_cell_merged_over_replicates_fills_them(read):
    book, buffer = openpyxl.Workbook(), io.BytesIO()
    for row in [["Trial 4"], ["dose", "y"], [None, "mg"], *DOSES, [None, 99]]:
        book.active.append(row)
    for cells in ["A1:B1", "A2:A3", *(f"A{n}:A{n + 2}" for n in range(4, 28, 3))]:
        book.active.merge_cells(cells)
    book.save(buffer)
    assert read(buffer.getvalue()).fillna(0).to_numpy().tolist() == [*DOSES, [0, 99]]


def test_merged_cells_in_ods(read):
    def cell(value, more=""):
        return f'<table:table-cell office:value-type="float" office:value="{value}"{more}/>'

    margin = '<table:table-cell table:number-columns-repeated="2"/>'
    word = '<table:table-cell office:value-type="string"><text:p>{}</text:p></table:table-cell>'
    rows = [word.format("dose") + word.format("y")] + [
        ("<table:covered-table-cell/>" if n % 3 else cell(dose, ' table:number-rows-spanned="3"'))
        + cell(y)
        for n, (dose, y) in enumerate(DOSES)
    ]
    spaces = " ".join(
        f'xmlns:{name}="urn:oasis:names:tc:opendocument:xmlns:{name}:1.0"'
        for name in ("office", "table", "text")
    )
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        archive.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        archive.writestr("META-INF/manifest.xml", "<manifest/>")
        archive.writestr(
            "content.xml",
            f"<office:document-content {spaces}><office:body><office:spreadsheet>"
            '<table:table table:name="A"><table:table-row table:number-rows-repeated="2">'
            f"{margin}</table:table-row>"
            + "".join(f"<table:table-row>{margin}{row}</table:table-row>" for row in rows)
            + "</table:table></office:spreadsheet></office:body></office:document-content>",
        )
    assert read(buffer.getvalue()).to_numpy().tolist() == DOSES


def test_reading_options_in_a_workbook(read):
    rows = [["a", "b", "c"], [None, "x", "x"], [None, 1, "M"], ["% paused"], [None, 2, -999]]
    data = workbook(A=[*rows, [None, 3, 4.5]])
    frame = read(data, skip=1, names=["x", "y"], comment="%", missing=["M", -999])
    assert as_lists(frame) == {"x": [1, 2, 3], "y": [None, None, 4.5]}


def test_a_far_cell_is_refused_before_it_fills_memory(read):
    rows = [["x", "y"], [1, 2], *[[]] * 9997, {"XFD": 1}]
    with pytest.raises(LimitError, match="163,840,000 cells"):
        read(workbook(Data=rows))


def test_parquet_folder(tmp_path):
    for site, part, x in [("A", 10, 2), ("A", 2, 1), ("B", 1, 3)]:
        (tmp_path / f"site={site}").mkdir(exist_ok=True)
        table = pa.table({"x": pa.array([x], pa.int8()), "d": [Decimal("0.35")]})
        pq.write_table(table, tmp_path / f"site={site}" / f"part.{part}.parquet")
    (tmp_path / "_SUCCESS").touch()
    assert as_lists(read_path(tmp_path)) == {"x": [1, 2, 3], "d": [0.35] * 3, "site": list("AAB")}
    blocks = open_table(tmp_path).stream(["X"], list)
    assert [list(block.index) for block in blocks] == [[0], [1], [2]]


def test_parquet_keeps_the_order_of_levels(read):
    levels = pd.Categorical(["low", "high"], ["low", "high"])
    frame = read(pd.DataFrame({"g": levels}, index=[7, 3]).to_parquet())
    assert list(frame) == ["g"]
    assert list(frame["g"].cat.categories) == ["low", "high"]


def long_file(early, late):
    rows = [f"{n};{cell}\n" for n, cell in enumerate([early] * 60 + [late])]
    return open_table(io.BytesIO("".join(["n;v\n", *rows]).encode()))


@pytest.mark.parametrize(
    ("early", "late", "first", "last"),
    [
        ("1,234", "0,5", 1.234, 0.5),
        ("1,234", "0.5", 1234, 0.5),
        ("7", "0,5", 7, 0.5),
        ("7", "", 7, None),
        ("", "0,5", None, 0.5),
        ("NA", "ZA", "NA", "ZA"),
        ("03/04/2020", "04/13/2020", pd.Timestamp(2020, 3, 4), pd.Timestamp(2020, 4, 13)),
        ("01/01/2020", "13/04/2020", pd.Timestamp(2020, 1, 1), pd.Timestamp(2020, 4, 13)),
    ],
)
def test_evidence_in_the_last_block(small_blocks, early, late, first, last):
    small_blocks()
    blocks = long_file(early, late).stream(["v"], list)
    assert len(blocks) > 1
    assert [value for block in blocks for value in as_lists(block)["v"]] == [first] * 60 + [last]
    assert [row for block in blocks for row in block.index] == list(range(61))


def test_late_word_makes_every_block_text(small_blocks):
    small_blocks()
    table = long_file("1,5", "oops")
    assert table.stream(["v"], pd.concat)["v"].tolist() == ["1.5"] * 60 + ["oops"]
    assert long_file("1,5", "oops").read()["v"].tolist() == ["1.5"] * 60 + ["oops"]


@pytest.mark.parametrize(
    ("early", "late"), [("7", "1.234"), ("15/06/72", "15/06/65"), ("01/01/2020", "03/04/2020")]
)
def test_late_doubt_is_refused(small_blocks, early, late):
    small_blocks()
    with pytest.raises(DataError, match=f"'{late}' at line 62"):
        long_file(early, late).stream(["v"], list)


def test_the_table_is_the_users_to_change(read):
    frame = read("x,y,day\n1,2.5,2020-01-01\n")
    frame.loc[0, ["x", "y", "day"]] = [3, 4.5, pd.Timestamp(2021, 1, 1)]
    assert frame.loc[0].tolist() == [3, 4.5, pd.Timestamp(2021, 1, 1)]
