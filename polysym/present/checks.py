"""Conditioning, diagnostics and the choice of degree, as elements of a document."""

from collections.abc import Sequence
from dataclasses import replace

import pandas as pd

from polysym.analysis.conditioning import Conditions
from polysym.analysis.findings import Finding
from polysym.analysis.selection import Selected
from polysym.formula.spec import Spec
from polysym.present.document.elements import Bullets, Code, Element, Heading, Paragraph
from polysym.present.equation.notation import Names
from polysym.present.tables.cells import amount, number, p_value, ratio, whole
from polysym.present.tables.frames import frame_grid
from polysym.present.tables.grid import Grid, words
from polysym.present.tables.labels import HEADINGS, published
from polysym.present.tables.terms import model_grid

_MOST_ROWS = 30
_MOST_INFLUENTIAL = 5
_SOUGHT = {
    "breusch_pagan": "uneven scatter",
    "durbin_watson": "autocorrelation in row order",
    "jarque_bera": "skew or heavy tails",
    "shapiro_wilk": "any non-normality",
    "reset": "a missed curve",
}


def conditioning_elements(
    found: Conditions, spec: Spec, names: Names | None = None
) -> list[Element]:
    designs = {
        "Raw: the terms as written": found.raw,
        "Unit columns: each scaled to length 1": found.unit_column,
        "Working basis: what was solved": found.working,
    }
    elements: list[Element] = [
        Grid(
            (words("Design"), words("Condition number")),
            tuple(
                (words(name), amount(value, 3) if value < 1e6 else number(value, 3))
                for name, value in designs.items()
            ),
            caption="Condition of the design matrix.",
            notes=(f"The rank is {found.rank:,}, which is full.",),
        )
    ]
    inflation = {
        "each term": found.terms if (found.terms["df"] > 1).any() else found.terms[["vif"]],
        "each variable by the others": found.variables.to_frame(),
    }
    for subject, frame in inflation.items():
        if len(frame) > 1:
            cut = len(frame) > _MOST_ROWS
            caption = f"Variance inflation of {subject}{f': the {_MOST_ROWS} largest' * cut}."
            shown = frame.nlargest(_MOST_ROWS, "vif") if cut else frame
            elements.append(model_grid(shown, caption, spec, names))
    return [*elements, Paragraph(found.verdict)]


def residual_elements(tests: pd.DataFrame, influence: pd.DataFrame) -> list[Element]:
    rows = tuple(
        (
            HEADINGS[str(name)],
            words(_SOUGHT[str(name)]),
            ratio(statistic, 3),
            whole(df),
            p_value(p),
        )
        for name, statistic, df, p in tests.dropna(subset="statistic").itertuples()
    )
    header = (*map(words, ("Test", "Looks for", "Statistic", "df")), HEADINGS["p_value"])
    tested = [Grid(header, rows, stubs=2, caption="Tests of the residuals.")] if rows else []
    by = "cooks_distance" if influence["cooks_distance"].notna().any() else "leverage"
    top = influence.nlargest(_MOST_INFLUENTIAL, by).dropna(axis="columns", how="all")
    top = top.drop(columns="cov_ratio", errors="ignore")
    grid = frame_grid(top.rename_axis([name or "row" for name in top.index.names]))
    return [*tested, replace(published(grid), caption="The rows with the most influence.")]


def diagnostics_elements(
    tests: pd.DataFrame, influence: pd.DataFrame, found: Sequence[Finding]
) -> list[Element]:
    elements = residual_elements(tests, influence)
    if not found:
        return [*elements, Paragraph("No findings: nothing here is both clear and large.")]
    return [*elements, Heading("Findings"), Bullets(tuple(map(str, found)))]


def selection_elements(selected: Selected) -> list[Element]:
    """Split the table in two, errors first, so that each half fits a terminal."""
    table = selected.table.dropna(axis="columns", how="all")
    errors = [name for name in table if str(name).endswith(("rmse", "_se", "max_error"))]
    stubs = [words(f"{degree}{' *' * (degree == selected.degree)}") for degree in table.index]
    halves = table[errors], table.drop(columns=errors)
    return [
        Code("Degrees of", selected.fitted.solution.spec.formula.strip()),
        *(frame_grid(half).with_stubs(stubs) for half in halves if len(half.columns)),
        Paragraph(" ".join([selected.reason, *selected.notes])),
    ]
