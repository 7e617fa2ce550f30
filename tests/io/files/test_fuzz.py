"""A damaged file ends in a table or a PolysymError, and the same one at any block size.

Set POLYSYM_FUZZ to a number of seeds for a longer run.
"""

import gzip
import io
import os

import numpy as np
import openpyxl
import pandas as pd
import pytest

from polysym.errors import PolysymError

SEEDS = int(os.environ.get("POLYSYM_FUZZ", 4))
PIECES = [
    *(piece.encode() for piece in ',;\t|" \n\r\0#.-%$(:é−\u00a0\ufeff'),
    *b"Total NA 1,234 1e999 99999999999999999999 31/02/2020 25:61 true sep=; \xff \xff\xfe".split(),
    b"\n\n",
    b'""',
]
CELLS = ["{n}", "{n}.25", '"{n},5"', "2020-01-1{n}", "{n}/3/2020 1:0{n}", "{n}:30", "w{n}", "{n}%"]


def text_file(rng):
    delimiter = rng.choice(list(",;\t "))
    cells = rng.choice(CELLS, rng.integers(1, 5))
    rows = [delimiter.join(cells).format(n=n % 10) for n in range(rng.integers(1, 25))]
    return "\n".join([delimiter.join("abcd"[: len(cells)]), *rows, ""]).encode()


def damage(data, rng):
    for _ in range(rng.integers(1, 5)):
        at = rng.integers(len(data) + 1)
        piece = PIECES[rng.integers(len(PIECES))] if rng.random() < 0.9 else rng.bytes(1)
        data = data[:at] + piece + data[at + rng.choice([0, 0, 1, len(piece), 20]) :]
    return data


def outcome(read, data, **options):
    try:
        frame = read(data, **options)
    except PolysymError:
        return None
    assert len(frame)
    return frame


@pytest.mark.filterwarnings("ignore:.*read as cp1252")
@pytest.mark.parametrize("seed", range(SEEDS))
def test_damaged_text(read, small_blocks, seed):
    rng = np.random.default_rng(seed)
    choices = [{}] * 5 + [
        {"decimal": ","},
        {"header_row": 2},
        {"header_row": 0},
        {"totals": "drop"},
        {"comment": "#"},
        {"skip": 1},
        {"names": ["p", "q"]},
        {"missing": [1, "w2"]},
    ]
    for _ in range(25):
        data = damage(text_file(rng), rng)
        options = {"dayfirst": True, **choices[rng.integers(len(choices))]}
        small_blocks(10_000)
        whole = outcome(read, data, **options)
        small_blocks(int(rng.integers(1, 60)))
        pieces = outcome(read, data, **options)
        if whole is not None and pieces is not None:
            pd.testing.assert_frame_equal(whole, pieces, check_exact=True, obj=repr(data))


@pytest.mark.parametrize("seed", range(SEEDS))
def test_damaged_containers(read, seed):
    rng = np.random.default_rng(seed)
    book, sheet = openpyxl.Workbook(), io.BytesIO()
    for row in [["x", "g"], [1.5, "a"], [2, "b"]]:
        book.active.append(row)
    book.save(sheet)
    parquet = pd.DataFrame({"x": [1.5, 2], "g": ["a", "b"]}).to_parquet()
    for data in [sheet.getvalue(), parquet, gzip.compress(text_file(rng), mtime=0)] * 5:
        changed = bytearray(data)
        changed[rng.integers(len(data))] = rng.integers(256)
        outcome(read, bytes(changed))
        outcome(read, damage(data, rng))
