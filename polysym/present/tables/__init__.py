"""Tables of results, with numbers by significant digits, in text, HTML, Markdown and LaTeX."""

import pandas as pd

from polysym.present.tables.frames import frame_grid
from polysym.present.tables.html import as_html
from polysym.present.tables.text import as_text

_MOST_ROWS = 60


def frame_text(frame: pd.DataFrame, digits: int | None = None) -> str:
    """Write a frame of results for a terminal. A long one loses its middle rows.

    >>> print(frame_text(pd.DataFrame({"estimate": [12.5, -6.3131e-8], "df": [1, 12]}, ["a", "b"])))
        estimate  df
    ----------------
    a  12.50       1
    b  -6.313e-8  12
    """
    return as_text(frame_grid(frame, digits, _MOST_ROWS))


def frame_html(frame: pd.DataFrame, digits: int | None = None) -> str:
    """Write a frame of results for a notebook, with every name escaped."""
    return as_html(frame_grid(frame, digits, _MOST_ROWS))
