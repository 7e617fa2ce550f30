"""A table as a file of its own."""

from os import PathLike
from pathlib import Path

from polysym.errors import OptionError, listing
from polysym.output import replacing
from polysym.present.equation.output import ARTICLE_WIDTH
from polysym.present.report import word
from polysym.present.tables.grid import Grid
from polysym.present.tables.html import as_html, html_text
from polysym.present.tables.latex import as_latex
from polysym.present.tables.sheets import write_csv, write_xlsx
from polysym.present.tables.text import as_markdown

SUFFIXES = (".tex", ".html", ".md", ".csv", ".docx", ".xlsx")
_PAGE = """<!doctype html>
<html lang="en">
<meta charset="utf-8">
<title>{title}</title>
<body style="margin:2em;font:14px/1.3 'Times New Roman',serif">
{table}
</body>
</html>"""


def write_table(
    grid: Grid, label: str | None, path: str | PathLike[str], latex: str | None = None
) -> None:
    """Write the format that the suffix names. `latex` is the table set for another page."""
    suffix = Path(path).suffix.lower() if isinstance(path, str | PathLike) else None
    if suffix not in SUFFIXES:
        raise OptionError(
            f"Cannot tell what kind of table {str(path)!r} is. Give a file name that ends in "
            f"{listing(SUFFIXES, 'or', len(SUFFIXES))}."
        )
    if latex and suffix != ".tex":
        raise OptionError("width=, height= and dialect= are for a .tex file. Leave them out.")
    texts = {
        ".tex": lambda: latex or as_latex(grid, ARTICLE_WIDTH, label=label),
        ".md": lambda: as_markdown(grid),
        ".html": lambda: _PAGE.format(
            title=html_text(grid.caption) or "Table", table=as_html(grid, label)
        ),
    }
    with replacing(path) as draft:
        if suffix in texts:
            draft.write_text(texts[suffix]() + "\n", encoding="utf-8")
        elif suffix == ".docx":
            word.write(word.find_pandoc(), "", [grid], draft)
        else:
            (write_csv if suffix == ".csv" else write_xlsx)(grid, draft)
