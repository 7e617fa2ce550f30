"""The coefficients and statistics of one fit, or of several side by side."""

import math
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from polysym.analysis.fitted import Fitted
from polysym.formula.spec import Column, Spec
from polysym.inference.statistics import overall_test, statistics
from polysym.present import remarks
from polysym.present.equation.choice import Chooser
from polysym.present.equation.notation import Names
from polysym.present.equation.polynomial import fitted_polynomial
from polysym.present.names import in_words
from polysym.present.tables.frames import value_cell
from polysym.present.tables.grid import (
    BLANK,
    DIGITS,
    MOST_DIGITS,
    Cell,
    Grid,
    Row,
    amount,
    is_ragged,
    p_value,
    whole,
    words,
)
from polysym.present.tables.labels import HEADINGS
from polysym.present.tables.terms import NameCells, is_intercept

STATISTICS = {
    "nobs": words("Observations"),
    "rsquared": HEADINGS["rsquared"],
    "rsquared_adj": HEADINGS["rsquared_adj"],
    "sigma": words("Residual SD"),
    "df_resid": HEADINGS["df_resid"],
    "fvalue": HEADINGS["F"],
    "f_pvalue": Cell("p of F", "p of F", r"p \text{ of } F"),
    "llf": words("Log-likelihood"),
    "aic": HEADINGS["aic"],
    "bic": HEADINGS["bic"],
}
USUAL_STATISTICS = ("nobs", "rsquared", "rsquared_adj", "sigma", "aic", "bic")
_STARS = (0.05, 0.01, 0.001)
_STARS_NOTE = "*p<0.05, **p<0.01, ***p<0.001."
_ROUNDED_NOTE = (
    "Once rounded, these coefficients do not reproduce the fit: compute from its equation."
)


@dataclass(frozen=True)
class TableOptions:
    uncertainty: str | None = "se"  # or "ci", or "both"
    alpha: float = 0.05
    stars: bool = False
    statistics: Sequence[str] = USUAL_STATISTICS
    digits: int | None = None
    names: Names | None = None
    most: int | None = None  # terms


class _FitCells:
    """One fit's cells."""

    def __init__(self, fitted: Fitted, options: TableOptions) -> None:
        self.fitted, self.options, self.spec = fitted, options, fitted.solution.spec
        self.names = NameCells(self.spec, options.names)
        self.tested = remarks.is_testable(fitted.solution)
        self.table = fitted.coefficients(options.alpha).to_dict("records") if self.tested else []

    @cached_property
    def reproducing_digits(self) -> int | None:
        """The fewest digits at which the printed coefficients still give the fit, if few enough."""
        polynomial = fitted_polynomial(self.fitted)
        # The form with errors is the one that keeps the table's own terms.
        choice = Chooser(polynomial).choose("errors" if polynomial.std_errors else "standard")
        enough = choice.reproduces and choice.digits <= (self.options.digits or MOST_DIGITS)
        return choice.digits if enough else None

    @property
    def is_cut(self) -> bool:
        return self.options.most is not None and len(self.spec.columns) > self.options.most

    @property
    def misleads(self) -> bool:
        """Whether to say that the printed numbers are not the model."""
        return not self.is_cut and not self.reproducing_digits

    @cached_property
    def ragged(self) -> bool:
        return is_ragged(self.fitted.estimates) or is_ragged(r["std_error"] for r in self.table)

    def cells(self, j: int) -> dict[str, Cell]:
        asked, estimate = self.options.digits, self.fitted.estimates[j]
        fewest = asked or (None if self.is_cut else self.reproducing_digits) or DIGITS
        if not self.tested:
            return {"estimate": amount(estimate, asked, 0.0, fewest, self.ragged)}
        row = self.table[j]
        error = row["std_error"]
        cells = {
            "estimate": amount(estimate, asked, error, fewest, self.ragged),
            "std_error": amount(error, asked, ragged=self.ragged),
            "t": amount(row["t"], asked),
            "p_value": p_value(row["p_value"], min(fewest, 3)),
            **{k: amount(row[k], asked, error, ragged=self.ragged) for k in ("lower", "upper")},
        }
        if self.options.stars and (stars := "*" * sum(row["p_value"] < cut for cut in _STARS)):
            plain = cells["estimate"]
            math = f"{plain.math}{{}}^{{{stars}}}"
            cells["estimate"] = Cell(plain.text + stars, plain.pretty + stars, math, True)
        return cells


def one_fit(fitted: Fitted, options: TableOptions) -> Grid:
    """Give each term a row, with a column for its estimate and for each measure of it."""
    model = _FitCells(fitted, options)
    keys = {
        None: ["estimate"],
        "se": ["estimate", "std_error", "t", "p_value"],
        "ci": ["estimate", "lower", "upper", "p_value"],
        "both": ["estimate", "std_error", "t", "p_value", "lower", "upper"],
    }[options.uncertainty if model.tested else None]
    level = remarks.level(options.alpha)
    titles = HEADINGS | {key: words(f"{key.capitalize()} {level}") for key in ("lower", "upper")}
    columns, body = model.spec.columns, list[Row]()
    shown, last = list(range(len(columns))), (options.most or 0) // 5
    if model.is_cut:
        shown = shown[: (options.most or 0) - last - 1] + shown[-last:]
    for j in shown:
        cells = model.cells(j)
        body.append((model.names.column(columns[j]), *(cells[k] for k in keys)))
    padding = [BLANK] * (len(keys) - 1)
    footer = tuple((*row, *padding) for row in _statistics_rows([fitted], options))
    notes = [_ROUNDED_NOTE] if model.misleads else []
    if model.is_cut:
        body.insert(-last, (Cell("...", "⋮", r"\vdots"), *[BLANK] * len(keys)))
        notes.append(f"Of {len(columns):,} terms, {len(shown)} are shown; summary() lists all.")
    if options.stars and model.tested:
        notes.append(_STARS_NOTE)
    header = (HEADINGS["term"], *(titles[key] for key in keys))
    return Grid(header, tuple(body), footer, notes=tuple(notes))


def side_by_side(fits: Mapping[str, Fitted], options: TableOptions) -> Grid:
    """Give each fit a column, with errors or intervals beneath its estimates."""
    models = [_FitCells(fitted, options) for fitted in fits.values()]
    places = [{_identity(m.spec, c): j for j, c in enumerate(m.spec.columns)} for m in models]
    owners: dict[Hashable, tuple[NameCells, Column]] = {}
    for model, place in zip(models, places, strict=True):
        for key, j in place.items():
            owners.setdefault(key, (model.names, model.spec.columns[j]))
    body: list[Row] = []
    for key, (names, column) in sorted(owners.items(), key=lambda o: not is_intercept(o[1][1])):
        found = [m.cells(p[key]) if key in p else {} for m, p in zip(models, places, strict=True)]
        estimates = (cells.get("estimate", BLANK) for cells in found)
        body.append((names.column(column), *estimates))
        beneath = {
            "se": [cells.get("std_error", BLANK).within("(", ")") for cells in found],
            "ci": [_interval(cells) for cells in found],
        }
        for kind, row in beneath.items():
            if options.uncertainty in (kind, "both") and any(cell.text for cell in row):
                body.append((BLANK, *row))
    footer = _statistics_rows(list(fits.values()), options)
    responses = [model.names.response() for model in models]
    if len(set(responses)) > 1:
        footer = [(words("Response"), *responses), *footer]
    notes = []
    if any(model.tested for model in models):
        if options.uncertainty in ("se", "both"):
            notes.append("Standard errors are in parentheses.")
        if options.uncertainty in ("ci", "both"):
            notes.append(f"{remarks.level(options.alpha)} confidence intervals are in brackets.")
        dfs = [f"{m.fitted.solution.df_tests:,.0f}" for m in models if m.tested]
        counts = dfs[0] if len(set(dfs)) == 1 else in_words(dfs)
        notes.append(f"The t tests have {counts} degrees of freedom.")
        notes += [_STARS_NOTE] * options.stars
    said = {
        title: [
            *remarks.table_notes(m.fitted.solution, options.names, with_df=False),
            *[_ROUNDED_NOTE] * m.misleads,
        ]
        for title, m in zip(fits, models, strict=True)
    }
    header = (HEADINGS["term"], *map(words, fits))
    return Grid(header, tuple(body), tuple(footer), notes=(*notes, *_attributed(said)))


def statistics_grid(fitted: Fitted, keys: Sequence[str]) -> Grid:
    """Lay a fit's statistics along one row."""
    rows = _statistics_rows([fitted], TableOptions(statistics=keys))
    return Grid(tuple(row[0] for row in rows), (tuple(row[1] for row in rows),), stubs=0)


def _statistics_rows(fits: Sequence[Fitted], options: TableOptions) -> list[Row]:
    """Return a row for each statistic that any of the fits has."""
    values = [_statistics(fitted, options.statistics) for fitted in fits]
    titles = dict(STATISTICS)
    if not any(fitted.solution.has_constant for fitted in fits):
        for key in ("rsquared", "rsquared_adj"):
            text = f"{titles[key].text} (uncentred)"
            titles[key] = words(text, titles[key].math + r"\text{ (uncentred)}")
    rows = []
    for key in options.statistics:
        cells = [_statistic(key, each.get(key, math.nan), options.digits) for each in values]
        if any(cell.text for cell in cells):
            rows.append((titles[key], *cells))
    return rows


def _statistics(fitted: Fitted, wanted: Sequence[str]) -> dict[str, float]:
    solution = fitted.solution
    values = statistics(solution)
    if not remarks.is_testable(solution):
        return {key: value for key, value in values.items() if key not in ("llf", "aic", "bic")}
    if {"fvalue", "f_pvalue"} & set(wanted):
        test = overall_test(solution)
        values |= {"fvalue": test.F, "f_pvalue": test.p_value}
    return values


def _statistic(key: str, value: float, digits: int | None) -> Cell:
    if key in ("nobs", "df_resid"):
        return whole(value, grouped=True)
    return value_cell("p_value" if key == "f_pvalue" else key, value, digits)


def _interval(cells: Mapping[str, Cell]) -> Cell:
    lower, upper = cells.get("lower", BLANK), cells.get("upper", BLANK)
    if not lower.text:
        return BLANK
    pair = Cell(
        f"{lower.text}, {upper.text}",
        f"{lower.pretty}, {upper.pretty}",
        rf"{lower.math},\ {upper.math}",
    )
    return replace(pair.within("[", "]"), is_number=False)


def _identity(spec: Spec, column: Column) -> Hashable:
    """Return what a column has in common with itself in another model, however it is spelt."""
    polynomial = frozenset(
        (frozenset((spec.atoms[atom], power) for atom, power in monomial), amount)
        for monomial, amount in column.polynomial
    )
    weights = frozenset(
        (spec.factors[contrast.factor].expression, level, value)
        for contrast in column.contrasts
        for level, value in zip(spec.factors[contrast.factor].levels, contrast.values, strict=True)
        if value
    )
    return polynomial, weights


def _attributed(said: Mapping[str, Sequence[str]]) -> list[str]:
    """Say once what holds for every model, and name the models of the rest."""
    titles: dict[str, list[str]] = {}
    for title, sentences in said.items():
        for sentence in sentences:
            titles.setdefault(sentence, []).append(title)
    shared = [sentence for sentence, named in titles.items() if len(named) == len(said)]
    groups: dict[str, list[str]] = {}
    for sentence, named in titles.items():
        if sentence not in shared:
            groups.setdefault(", ".join(named), []).append(sentence)
    return [*shared, *(f"{named}: {' '.join(sentences)}" for named, sentences in groups.items())]
