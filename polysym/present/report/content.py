"""What a report says, section by section."""

from collections.abc import Mapping
from dataclasses import replace

import polysym
from polysym.analysis.conditioning import conditioning
from polysym.analysis.diagnostics.assumptions import residual_tests
from polysym.analysis.diagnostics.influence import influence
from polysym.analysis.fitted import Fitted
from polysym.errors import ModelError
from polysym.formula.spec import Spec
from polysym.inference.anova import anova
from polysym.inference.lack_of_fit import lack_of_fit_if_any
from polysym.present import remarks
from polysym.present.checks import conditioning_elements, residual_elements
from polysym.present.document import overview
from polysym.present.document.elements import Code, Element, Heading, Paragraph, Picture
from polysym.present.equation.notation import Names
from polysym.present.equation.printers import printer
from polysym.present.names import in_words
from polysym.present.numbers import format_number, format_p
from polysym.present.tables.terms import model_grid

_MOST_NAMED = 4  # variables in a title
_MOST_TERMS_LISTED = 30  # past which ANOVA goes by degree and variable alone


def content_of(
    fitted: Fitted,
    names: Names | None,
    alpha: float,
    pictures: Mapping[str, Picture],
    row_labels: bool,
) -> list[Element]:
    def shown(*wanted: str) -> list[Element]:
        return [pictures[name] for name in wanted if name in pictures]

    coefficients = overview.coefficients(fitted, alpha, names)
    sections: dict[str, list[Element]] = {
        "Model": [*overview.equation(fitted, names), *shown("fit")],
        "Methods": _methods(fitted, names, alpha),
        "Estimates": [
            replace(coefficients, caption="Coefficients."),
            replace(overview.fit_statistics(fitted), caption="Fit statistics."),
        ],
        "Analysis of variance": _anova(fitted, names),
        "Conditioning": _conditioning(fitted, names),
        "Diagnostics": [*_diagnostics(fitted, row_labels), *shown("observed", "residuals")],
        "Findings": _findings(fitted),
    }
    return [
        element for title, elements in sections.items() for element in (Heading(title), *elements)
    ]


def default_title(spec: Spec, names: Names | None) -> str:
    writer = printer(spec, "unicode", names)
    used = [writer.name(column.name) for column in spec.predictors]
    if len(used) > _MOST_NAMED:
        used = [f"{len(used)} variables"]
    return f"Regression of {writer.response()} on {in_words(used) or 'a constant'}"


def _methods(fitted: Fitted, names: Names | None, alpha: float) -> list[Element]:
    solution, spec = fitted.solution, fitted.solution.spec
    count, degree = len(spec.columns), max(column.degree for column in spec.columns)
    how = "least squares" if spec.weights_label else "ordinary least squares"
    said = [
        f"A model of {printer(spec, 'unicode', names).response()} with {count:,} "
        f"{'coefficient' if count == 1 else 'coefficients'}"
        + (f" and terms up to degree {degree}" if degree > 1 else "")
        + f" was fitted to {solution.survey.nobs:,} observations"
        + ("." if solution.method.describe() else f" by {how}.")
    ]
    if dropped := remarks.dropped(solution):
        said.append(f"That leaves out {dropped}.")
    said += [*remarks.method(solution), *remarks.weights(solution)]
    if remarks.is_testable(solution):
        said.append(f"Inference uses {solution.cov.describe(solution.df_tests)}.")
        said.append(f"The t tests are two-sided, and intervals have level {remarks.level(alpha)}.")
    said += [*remarks.response(spec, names), *remarks.uncentred(solution), *spec.notes]
    said.append(
        f"The model was computed with polysym {polysym.__version__} in a well-conditioned basis; "
        "its coefficients are given in the variables’ own units."
    )
    return [Paragraph(" ".join(said)), Code("Formula:", spec.title)]


def _anova(fitted: Fitted, names: Names | None) -> list[Element]:
    solution, spec = fitted.solution, fitted.solution.spec
    if not remarks.is_testable(solution):
        return [Paragraph("F-tests do not apply to this fit.")]
    robust = solution.cov.robust
    notes = ("F is a Wald statistic that uses the robust covariance.",) if robust else ()
    captions = {"degree": "Each degree, tested after the lower ones."}
    if len(spec.predictors) > 1:
        captions["variable"] = "Each variable, tested with all the terms that involve it."
        if len({column.term for column in spec.columns}) <= _MOST_TERMS_LISTED:
            captions["term"] = "Each term, tested after all those that do not contain it."
    elements: list[Element] = []
    for by, caption in captions.items():
        try:
            table = anova(solution, by, lambda: fitted.rows("A robust test of each degree"))
        except ModelError as error:
            elements.append(Paragraph(str(error)))
            continue
        if len(table):
            elements.append(replace(model_grid(table, caption, spec, names), notes=notes))
    return [*elements, *_lack_of_fit(fitted, robust)] or [Paragraph("There is no term to test.")]


def _lack_of_fit(fitted: Fitted, robust: bool) -> list[Element]:
    solution, rows = fitted.solution, fitted.rows_in_memory()
    if not rows or (test := lack_of_fit_if_any(solution, rows[0])) is None:
        return []
    ratio, p = format_number(test["F"], style="unicode"), format_p(test["p_value"], 3, "unicode")
    said = (
        f"Lack of fit, against the scatter among replicates: F({test['df']:.0f}, "
        f"{test['df_denom']:.0f}) = {ratio}, p {'' if p[0] == '<' else '= '}{p}."
    )
    return [Paragraph(said + " This test assumes independent errors of equal variance." * robust)]


def _conditioning(fitted: Fitted, names: Names | None) -> list[Element]:
    try:
        return conditioning_elements(conditioning(fitted), fitted.solution.spec, names)
    except ModelError as error:
        return [Paragraph(str(error))]


def _diagnostics(fitted: Fitted, row_labels: bool) -> list[Element]:
    solution = fitted.solution
    if not (remarks.is_testable(solution) and solution.is_least_squares):
        return [Paragraph("Residual tests and measures of influence do not apply to this fit.")]
    if not (rows := fitted.rows_in_memory()):
        why = "it was streamed from its source" if fitted.design else "a saved model holds none"
        return [Paragraph(f"Residual tests need the fit’s rows in memory, and {why}.")]
    data, index = rows
    measures = influence(solution, data)
    elements = residual_elements(residual_tests(solution, data, measures), measures.frame(index))
    return elements if row_labels else [*elements, overview.BY_POSITION]


def _findings(fitted: Fitted) -> list[Element]:
    checked = "the design and the residuals" if fitted.design else "the design"
    return overview.found(fitted)[1:] or [
        Paragraph(f"The checks of {checked} found nothing strong enough to act on.")
    ]
