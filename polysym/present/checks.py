"""Conditioning, diagnostics and the choice of degree, as blocks of a document."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from polysym.analysis.conditioning import Conditions
from polysym.analysis.findings import Finding
from polysym.analysis.selection import Selected
from polysym.present.document.blocks import Block, Bullets, Code, Heading, Paragraph
from polysym.present.tables.frames import frame_grid
from polysym.present.tables.grid import BLANK, Grid, number, p_value, whole, words

_MOST_ROWS = 30
_MOST_INFLUENTIAL = 5
_TESTS = {
    "breusch_pagan": ("Breusch-Pagan", "uneven scatter"),
    "durbin_watson": ("Durbin-Watson", "autocorrelation in row order"),
    "jarque_bera": ("Jarque-Bera", "skew or heavy tails"),
    "shapiro_wilk": ("Shapiro-Wilk", "any non-normality"),
    "reset": ("RESET", "a missed curve"),
}


def conditioning_blocks(conditions: Conditions) -> list[Block]:
    designs = {
        "Raw: the terms as written": conditions.raw,
        "Unit columns: each scaled to length 1": conditions.unit_column,
        "Working basis: what was solved": conditions.working,
    }
    numbers = Grid(
        (words("Design"), words("Condition number")),
        tuple((words(name), number(value, 3)) for name, value in designs.items()),
        notes=(f"The rank is {conditions.rank:,}, which is full.",),
    )
    blocks: list[Block] = [numbers]
    terms = conditions.terms
    if len(terms):
        shown = terms if terms["df"].max() > 1 else terms[["vif"]]
        titled = shown.rename(columns={"vif": "VIF"}).rename_axis("Term")
        blocks.append(_inflation(titled))
    if len(conditions.variables) > 1:
        by_variable = conditions.variables.to_frame("VIF on the other variables")
        blocks.append(_inflation(by_variable.rename_axis("Variable")))
    return [*blocks, Paragraph(conditions.verdict)]


def _inflation(frame: pd.DataFrame) -> Grid:
    return frame_grid(frame, 3, _MOST_ROWS)


def diagnostics_blocks(
    tests: pd.DataFrame, influence: pd.DataFrame, found: Sequence[Finding]
) -> list[Block]:
    blocks: list[Block] = []
    rows = tuple(
        (
            *map(words, _TESTS[str(name)]),
            number(statistic),
            BLANK if np.isnan(df) else whole(df),
            p_value(p),
        )
        for name, statistic, df, p in tests.dropna(subset="statistic").itertuples()
    )
    if rows:
        header = tuple(map(words, ("Test", "Looks for", "Statistic", "df", "p")))
        blocks.append(Grid(header, rows, stubs=2))
    by = "cooks_distance" if influence["cooks_distance"].notna().any() else "leverage"
    top = influence.nlargest(_MOST_INFLUENTIAL, by).dropna(axis="columns", how="all")
    top = top.drop(columns="cov_ratio", errors="ignore")
    grid = frame_grid(top.rename_axis([name or "row" for name in top.index.names]), 3)
    blocks += [Heading("Most influential rows"), grid]
    if not found:
        return [*blocks, Paragraph("No findings: nothing here is both clear and large.")]
    return [*blocks, Heading("Findings"), Bullets(tuple(map(str, found)))]


def selection_blocks(selected: Selected) -> list[Block]:
    """Split the table in two, errors first, so that each half fits a terminal."""
    table = selected.table.dropna(axis="columns", how="all")
    errors = [name for name in table if str(name).endswith(("rmse", "_se"))]
    stubs = [words(f"{degree}{' *' * (degree == selected.degree)}") for degree in table.index]
    grids = []
    for half in (table[errors], table.drop(columns=errors)):
        grid = frame_grid(half)
        body = tuple((stub, *row[1:]) for stub, row in zip(stubs, grid.body, strict=True))
        grids += [replace(grid, body=body)] if len(half.columns) else []
    return [
        Code("Degrees of", selected.fitted.solution.spec.formula.strip()),
        *grids,
        Paragraph(" ".join([selected.reason, *selected.notes])),
    ]
