"""What a report says, section by section."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace

import pandas as pd

import polysym
from polysym.analysis.anova import anova
from polysym.analysis.conditioning import conditioning
from polysym.analysis.diagnostics.assumptions import residual_tests
from polysym.analysis.diagnostics.influence import influence
from polysym.analysis.fitted import Fitted
from polysym.analysis.lack_of_fit import lack_of_fit
from polysym.design.rows import Block as RowBlock
from polysym.design.spec import Column, Spec
from polysym.errors import ModelError, PolysymError
from polysym.present import remarks
from polysym.present.document import overview
from polysym.present.document.blocks import Block, Code, Heading, Paragraph, Picture
from polysym.present.equation.notation import Names, Notation
from polysym.present.numbers import format_number, format_p
from polysym.present.tables.fits import term_cell
from polysym.present.tables.frames import frame_grid
from polysym.present.tables.grid import Cell, Grid, number, resolving, whole, words
from polysym.present.tables.labels import published
from polysym.solve.covariances import describe

_MOST_NAMED = 4  # variables in a title
_MOST_INFLUENTIAL = 5
_MOST_TERMS_LISTED = 30  # past which ANOVA and inflation go by variable alone


def content_of(
    fitted: Fitted, names: Names | None, alpha: float, pictures: Mapping[str, Picture]
) -> list[Block]:
    def shown(*wanted: str) -> list[Block]:
        return [pictures[name] for name in wanted if name in pictures]

    coefficients = overview.coefficients(fitted, alpha, names)
    sections: dict[str, list[Block]] = {
        "Model": [*overview.equation(fitted, names), *shown("fit")],
        "Methods": _methods(fitted, names, alpha),
        "Estimates": [
            replace(coefficients, caption="Coefficients."),
            replace(overview.fit_statistics(fitted), caption="Fit statistics."),
        ],
        "Analysis of variance": _anova(fitted, names),
        "Conditioning": _conditioning(fitted, names),
        "Diagnostics": [*_diagnostics(fitted), *shown("observed", "residuals")],
        "Findings": _findings(fitted),
    }
    return [block for title, blocks in sections.items() for block in (Heading(title), *blocks)]


def default_title(spec: Spec, names: Names | None) -> str:
    notation = Notation(spec, "unicode", names)
    used = [notation.name(column.name)[0] for column in spec.predictors]
    if len(used) > _MOST_NAMED:
        used = [f"{len(used)} variables"]
    listed = " and ".join(filter(None, [", ".join(used[:-1]), *used[-1:]]))
    return f"Regression of {notation.response()} on {listed or 'a constant'}"


def rows_in_memory(fitted: Fitted) -> tuple[RowBlock, pd.Index] | None:
    """Return the rows, unless the fit was loaded, or streamed from data too large to hold."""
    try:
        return fitted.all_rows("a report")
    except PolysymError:
        return None


def _methods(fitted: Fitted, names: Names | None, alpha: float) -> list[Block]:
    solution, spec = fitted.solution, fitted.solution.spec
    count, degree = len(spec.columns), max(column.degree for column in spec.columns)
    how = "least squares" if spec.weights_label else "ordinary least squares"
    said = [
        f"A model of {Notation(spec, 'unicode', names).response()} with {count:,} "
        f"{'coefficient' if count == 1 else 'coefficients'}"
        + (f" and terms up to degree {degree}" if degree > 1 else "")
        + f" was fitted to {solution.survey.nobs:,} observations"
        + (f" by {how}." if solution.method is None else ".")
    ]
    if dropped := remarks.dropped(solution):
        said.append(f"That leaves out {dropped}.")
    said += [*remarks.method(solution), *remarks.weights(solution)]
    if remarks.is_testable(solution):
        known = solution.inference("standard errors")
        said.append(f"Inference uses {describe(known.cov, known.df)}.")
        said.append(f"The t tests are two-sided, and intervals have level {remarks.level(alpha)}.")
    said += [*remarks.response(spec, names), *remarks.undefined(solution), *spec.notes]
    said.append(
        f"The model was computed with polysym {polysym.__version__} in a well-conditioned basis; "
        "its coefficients are given in the variables’ own units."
    )
    return [Paragraph(" ".join(said)), Code("Formula:", remarks.formula(spec))]


def _anova(fitted: Fitted, names: Names | None) -> list[Block]:
    solution, spec = fitted.solution, fitted.solution.spec
    if not remarks.is_testable(solution):
        return [Paragraph("F-tests do not apply to this fit.")]
    robust = solution.inference("ANOVA").cov is not None
    notes = ("F is a Wald statistic that uses the robust covariance.",) if robust else ()
    captions = {"degree": "Each degree, tested after the lower ones."}
    if len(spec.predictors) > 1:
        captions["variable"] = "Each variable, tested with all the terms that involve it."
        if len({column.term for column in spec.columns}) <= _MOST_TERMS_LISTED:
            captions["term"] = "Each term, tested after all those that do not contain it."
    blocks: list[Block] = []
    for by, caption in captions.items():
        try:
            table = anova(solution, by, lambda: fitted.rows("A robust test of each degree"))
        except ModelError as error:
            blocks.append(Paragraph(str(error)))
            continue
        if len(table):
            blocks.append(replace(_grid(table, caption, spec, names), notes=notes))
    return [*blocks, *_lack_of_fit(fitted, robust)] or [Paragraph("There is no term to test.")]


def _lack_of_fit(fitted: Fitted, robust: bool) -> list[Block]:
    if rows := rows_in_memory(fitted):
        with suppress(ModelError):  # there are no replicates
            test = lack_of_fit(fitted.solution, rows[0])
            if not test["pure_error"]:
                return []
            ratio, p = (
                format_number(test["F"], style="unicode"),
                format_p(test["p_value"], 3, "unicode"),
            )
            said = (
                f"Lack of fit, against the scatter among replicates: F({test['df']:.0f}, "
                f"{test['df_denom']:.0f}) = {ratio}, p {'' if p[0] == '<' else '= '}{p}."
            )
            return [
                Paragraph(
                    said + " This test assumes independent errors of equal variance." * robust
                )
            ]
    return []


def _conditioning(fitted: Fitted, names: Names | None) -> list[Block]:
    spec = fitted.solution.spec
    try:
        found = conditioning(fitted)
    except ModelError as error:
        return [Paragraph(str(error))]
    designs = {
        "As written": found.raw,
        "Columns scaled to length 1": found.unit_column,
        "Working basis": found.working,
    }
    body = tuple(
        (words(name), number(value, resolving(value)), whole(found.rank))
        for name, value in designs.items()
    )
    header = (words("Design"), words("Condition number"), words("Rank"))
    blocks: list[Block] = [Grid(header, body, caption="Condition of the design matrix.")]
    if 1 < len(found.terms) <= _MOST_TERMS_LISTED:
        blocks.append(_grid(found.terms, "Variance inflation of each term.", spec, names))
    if len(found.variables) > 1:
        caption = "Variance inflation of each variable by the other variables."
        blocks.append(_grid(found.variables.to_frame(), caption, spec, names))
    return [Paragraph(found.verdict), *blocks]


def _diagnostics(fitted: Fitted) -> list[Block]:
    solution = fitted.solution
    if not remarks.is_testable(solution):
        return [Paragraph("Residual tests and measures of influence do not apply to this fit.")]
    if not (rows := rows_in_memory(fitted)):
        why = "it was streamed from its source" if fitted.design else "a saved model holds none"
        return [Paragraph(f"Residual tests need the fit’s rows in memory, and {why}.")]
    block, index = rows
    measures = influence(solution, block)
    tests = residual_tests(solution, block, measures).dropna(subset="statistic")
    columns = ("leverage", "studentized", "cooks_distance")
    table = pd.DataFrame({name: getattr(measures, name) for name in columns}, index)
    if table.index.nlevels == 1:
        table = table.rename_axis(table.index.name or "row")
    largest = table.nlargest(_MOST_INFLUENTIAL, "cooks_distance")
    return [
        _grid(tests, "Tests of the residuals.", solution.spec, None),
        replace(published(frame_grid(largest)), caption="The rows with the most influence."),
    ]


def _findings(fitted: Fitted) -> list[Block]:
    checked = "the design and the residuals" if fitted.design else "the design"
    return overview.found(fitted)[1:] or [
        Paragraph(f"The checks of {checked} found nothing amiss.")
    ]


def _grid(frame: pd.DataFrame, caption: str, spec: Spec, names: Names | None) -> Grid:
    """Typeset a frame, with its terms and variables under their display names."""
    grid = published(frame_grid(frame))
    if frame.index.name == "variable":
        stubs = [_variable(spec, name, names) for name in frame.index]
    elif frame.index.name == "term":
        stubs = [_term(spec, [c for c in spec.columns if c.term == t], names) for t in frame.index]
    else:
        stubs = grid.column(0)
    body = tuple((stub, *row[1:]) for stub, row in zip(stubs, grid.body, strict=True))
    return replace(grid, body=body, caption=caption)


def _variable(spec: Spec, name: str, names: Names | None) -> Cell:
    latex = Notation(spec, "latex", names, "unicode").name(name)[0]
    return words(Notation(spec, "unicode", names).name(name)[0], latex)


def _term(spec: Spec, columns: list[Column], names: Names | None) -> Cell:
    """Write a whole term: its numeric part times its factors, whatever their levels."""
    if len({column.polynomial for column in columns}) > 1:  # a spline
        return words(columns[0].term)
    parts = [term_cell(spec, replace(columns[0], contrasts=()), names)] if columns[0].degree else []
    pretty, latex = Notation(spec, "unicode", names), Notation(spec, "latex", names, "unicode")
    for factor in sorted({contrast.factor for c in columns for contrast in c.contrasts}):
        expression = spec.factors[factor].expression
        parts.append(words(pretty.write(expression)[0], latex.write(expression)[0]))
    return words("·".join(p.pretty for p in parts), r" \cdot ".join(p.math for p in parts))
