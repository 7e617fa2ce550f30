"""What the summary and the notebook show of a fit."""

from dataclasses import replace
from typing import Any
from weakref import WeakKeyDictionary

from polysym.analysis.findings import findings
from polysym.analysis.fitted import Fitted
from polysym.design.positions import by_position
from polysym.errors import check_alpha
from polysym.inference.statistics import overall_test, statistics
from polysym.present import remarks
from polysym.present.document.elements import Bullets, Code, Display, Element, Heading, Paragraph
from polysym.present.equation.displayed import displayed
from polysym.present.equation.notation import Names
from polysym.present.tables.fits import TableOptions, one_fit
from polysym.present.tables.footers import PREDICTED, STATISTICS, statistics_rows
from polysym.present.tables.frames import DEFAULT
from polysym.present.tables.grid import Grid, words
from polysym.present.tables.outline import RowChoices

BY_POSITION = Paragraph("Rows are numbered by their position in the data, from 0.")
_MOST_TERMS = 40  # in what is shown without being asked for
_LONGEST_FORMULA = 240
_STATISTICS = [key for key in STATISTICS if key not in ("clusters", "df_resid", "llf")]
_SHORT_OVERVIEWS: WeakKeyDictionary[Fitted, list[Element]] = WeakKeyDictionary()


def short_overview(fitted: Fitted) -> list[Element]:
    """Describe a fit in short, and only once: a notebook asks for both text and HTML."""
    if fitted not in _SHORT_OVERVIEWS:
        _SHORT_OVERVIEWS[fitted] = overview(fitted, most=_MOST_TERMS)
    return _SHORT_OVERVIEWS[fitted]


def overview(fitted: Fitted, alpha: float = 0.05, most: int | None = None) -> list[Element]:
    """Describe a fit, leaving out the middle of more than `most` terms."""
    check_alpha(alpha)
    solution = fitted.solution
    formula = solution.spec.title
    if most is not None and len(formula) > _LONGEST_FORMULA:
        formula = f"{formula[: _LONGEST_FORMULA - 60]} ... {formula[-40:]}"
    said = [
        remarks.rows(solution),
        *remarks.absorbed(solution.spec),
        *remarks.method(solution),
        *remarks.weights(solution),
        *remarks.offset(solution.spec),
        *remarks.covariance(solution),
        *remarks.response(solution.spec),
        *remarks.uncentred(solution),
        *solution.spec.notes,
    ]
    advised = found(unlabelled(fitted))
    return [
        Code("Fit of", formula),
        *equation(fitted, most=most),
        # Unscaled, so that they read as in the equation above them.
        coefficients(fitted, alpha, most=most, scale=False, choices=RowChoices(fold=bool(most))),
        fit_statistics(fitted),
        Paragraph(" ".join(said)),
        *advised,
        *[BY_POSITION] * any(map(_names_rows, advised)),
    ]


def _names_rows(element: Element) -> bool:
    return isinstance(element, Bullets) and any(item.startswith("Row") for item in element.items)


def equation(fitted: Fitted, names: Names | None = None, most: int | None = None) -> list[Element]:
    printed, omitted = displayed(fitted, names).abridged(most)
    # The model's own notes give the units of dates, under the columns' own names.
    notes = [note for note in printed.notes if names or note not in fitted.solution.spec.notes]
    if omitted:
        notes.append(f"{omitted:,} terms are not shown; equation() has them all.")
    return [Display(printed, omitted), *([Paragraph(" ".join(notes))] if notes else [])]


def coefficients(fitted: Fitted, alpha: float, names: Names | None = None, **options: Any) -> Grid:
    return one_fit(fitted, TableOptions("both", alpha, statistics=(), names=names, **options))


def fit_statistics(fitted: Fitted, predicted: bool = False) -> Grid:
    keys = [key for key in _STATISTICS if key != "press" and (predicted or key not in PREDICTED)]
    solution, rows = fitted.solution, statistics_rows([fitted], keys, DEFAULT, {})
    grid = Grid(tuple(row[0] for row in rows), (tuple(row[1] for row in rows),), stubs=0)
    renamed = {"Observations": words("Rows"), "p of F": words("p", "p")}
    renamed["p of χ²"] = renamed["p of residual χ²"] = renamed["p of F"]
    df = solution.df_resid
    renamed["Residual χ²"] = words(f"Residual χ²({df})", rf"\text{{Residual }} \chi^{{2}}({df})")
    if remarks.is_testable(solution) and (df_model := statistics(solution)["df_model"]):
        title = f"F({df_model}, {solution.df_tests:.0f})"
        renamed["F"] = words(title, title)
        renamed["Wald χ²"] = words(
            f"Wald χ²({df_model})", rf"\text{{Wald }} \chi^{{2}}({df_model})"
        )
        if {"F", "Wald χ²"}.isdisjoint(cell.text for cell in grid.header):
            why = "its covariance is singular, as with fewer clusters than coefficients"
            why = why if overall_test(solution).df else "its constraints rule out a flat curve"
            if solution.spec.is_searched:
                why = "its form was searched for"
            grid = replace(grid, notes=(f"The model has no overall F-test: {why}.",))
    return replace(grid, header=tuple(renamed.get(cell.text, cell) for cell in grid.header))


def unlabelled(fitted: Fitted) -> Fitted:
    """Return the fit with its rows named by position, so that no output can show the index."""
    return replace(fitted, design=by_position(fitted.design)) if fitted.design else fitted


def found(fitted: Fitted) -> list[Element]:
    items = tuple(map(str, findings(fitted)))
    elements: list[Element] = [Heading("Findings"), Bullets(items)] if items else []
    if fitted.design is None:
        elements.append(
            Paragraph("Findings on the residuals need the rows, which a loaded fit lacks.")
        )
    return elements
