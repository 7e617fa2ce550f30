"""What the report of a fit says: the answer first, then the evidence, then how it was reached.

A section appears if the solution has what it shows.
"""

import math
import re
import warnings
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import partial

import polysym
from polysym.analysis.conditioning import conditioning
from polysym.analysis.curve.calibration import Calibrated
from polysym.analysis.diagnostics.assumptions import residual_tests
from polysym.analysis.diagnostics.influence import influence
from polysym.analysis.findings import findings
from polysym.analysis.fitted import Fitted
from polysym.analysis.planned import planned_factors
from polysym.analysis.reference_grid import group_values
from polysym.errors import AssumptionWarning, ExtrapolationWarning, ModelError
from polysym.formula.scheffe import OWN_COEFFICIENT
from polysym.formula.spec import Spec
from polysym.inference.anova import anova
from polysym.inference.lack_of_fit import lack_of_fit_if_any
from polysym.present import remarks
from polysym.present.checks import conditioning_elements, residual_elements
from polysym.present.document import overview
from polysym.present.document.elements import (
    Bullets,
    Code,
    Display,
    Element,
    Heading,
    Highlights,
    Paragraph,
)
from polysym.present.equation.absorbed import at_average
from polysym.present.equation.displayed import displayed
from polysym.present.equation.notation import Names
from polysym.present.equation.printers import printer
from polysym.present.levels import MOST_LEVELS
from polysym.present.names import in_words
from polysym.present.plots.diagnostics import plot_diagnostics
from polysym.present.plots.fit import MOST_PANELS, plot_fit
from polysym.present.plots.observed import plot_observed
from polysym.present.plots.slices import panels
from polysym.present.plots.surface import plot_surface
from polysym.present.report.answers import answers, quality
from polysym.present.report.calibration import calibration
from polysym.present.report.experiment import Experiment
from polysym.present.report.figures import Plot, planned
from polysym.present.report.wording import Wording, figures, p_phrase
from polysym.present.searches import breaks_found
from polysym.present.tables.grid import Grid
from polysym.present.tables.terms import model_grid

Part = Element | Plot

_MOST_COLOURS = 4
_MOST_NAMED = 4  # variables in a title
_MOST_TERMS_LISTED = 30  # past which ANOVA goes by degree and variable alone
_NEGATIVE_STATISTIC = re.compile(r"(?:(?<= is )|(?<= below )|(?<=correlation ))-(?=\d)")
_BY_POSITION = "Rows are numbered by their position in the data; the first is row 0."


def content_of(
    fitted: Fitted,
    names: Names | None,
    alpha: float,
    row_labels: bool,
    whole: bool,
    checked: Calibrated | None = None,
) -> list[Part]:
    say = Wording(fitted if row_labels else overview.unlabelled(fitted), names, alpha)
    with cautions_silenced():
        sections = _sections(say, row_labels, whole, checked)
    return [_for_a_reader(say, part) for part in under_headings(sections)]


@contextmanager
def cautions_silenced() -> Iterator[None]:
    """Keep back the warnings that a report gives in its own words."""
    with warnings.catch_warnings():
        for category in (AssumptionWarning, ExtrapolationWarning):
            warnings.simplefilter("ignore", category)
        yield


def under_headings(sections: Mapping[str, list[Part]]) -> list[Part]:
    """Run sections together, without the empty ones."""
    return [part for title, own in sections.items() if own for part in (Heading(title), *own)]


def default_title(spec: Spec, names: Names | None, calibration: bool = False) -> str:
    writer = printer(spec, "unicode", names)
    used = [writer.shown(column.name) for column in spec.regressors]
    if len(used) > _MOST_NAMED:
        used = [f"{len(used)} variables"]
    kind, link = ("Calibration", "against") if calibration else ("Regression", "on")
    return f"{kind} of {writer.response()} {link} {in_words(used) or 'a constant'}"


def _sections(
    say: Wording, row_labels: bool, whole: bool, checked: Calibrated | None
) -> dict[str, list[Part]]:
    fitted, experiment, backwards = say.fitted, Experiment.of(say), calibration(say, checked)
    cautions, lack = [str(finding) for finding in findings(fitted)], _lack_of_fit(say)
    others = [c for c in say.spec.regressors if not experiment or c.name in experiment.surface.held]
    said = [*(experiment.answers() if experiment else []), *answers(say, others)]
    said += breaks_found(say.solution)
    said += [backwards.sentence] if backwards else []
    if average := at_average(say.spec, say.names):
        said.append(f"Fitted values are given {average}.")
    replicated = _is_planned(say)  # elsewhere, replicates are a matter of chance
    # A quantile's curve, or a penalised one, must not pass for that of least squares.
    how = filter(None, [say.solution.method.describe()])
    said.append(" ".join([*how, quality(say), *lack * replicated, _checked(say, len(cautions))]))
    numbered = not row_labels and any(caution.startswith("Row") for caution in cautions)
    coded = experiment and experiment.coded_coefficients()
    estimates = [coded] if coded else []
    if others or not coded:  # a coded table has no row for a block or a category
        # Unscaled, as in the equation.
        natural = overview.coefficients(fitted, say.alpha, say.names, scale=False)
        caption = f"Coefficients{' in the variables’ own units' * bool(coded)}."
        estimates.append(replace(natural, caption=caption))
    return {
        "Summary": [
            Highlights(tuple(said)),
            _contours(experiment) if experiment else _curves(say, bool(backwards)),
        ],
        "Cautions": [Bullets(tuple(cautions)), *[Paragraph(_BY_POSITION)] * numbered]
        * bool(cautions),
        "Optimum": [experiment.optimum()] if experiment else [],
        "Calibration": [*backwards.tables] if backwards else [],
        "Model": [
            Display(printed := displayed(fitted, say.names, whole)),
            *[Paragraph(" ".join(map(say.plain, printed.notes)))] * bool(printed.notes),
            *estimates,
            replace(overview.fit_statistics(fitted, bool(experiment)), caption="Fit statistics."),
        ],
        f"Analysis of {'deviance' if say.solution.family else 'variance'}": [
            *_anova(say, experiment),
            *map(Paragraph, lack * (not replicated)),
        ],
        "Diagnostics": _diagnostics(say, row_labels, brief=bool(experiment)),
        # A design's factors are uncorrelated by construction, and a calibration has only one.
        "Conditioning": [] if experiment or backwards else _conditioning(say),
        "Methods": _methods(say),
    }


def _for_a_reader(say: Wording, part: Part) -> Part:
    match part:
        case Paragraph(text):
            return Paragraph(say.plain(text))
        case Bullets(items):
            signed = (_NEGATIVE_STATISTIC.sub("−", say.plain(item)) for item in items)
            return replace(part, items=tuple(signed))
        case Grid(notes=notes):
            return replace(part, notes=tuple(map(say.plain, notes)))
    return part


def _is_planned(say: Wording) -> bool:
    rows = say.fitted.rows_in_memory()
    return bool(rows and planned_factors(say.spec, rows[0]))


def _checked(say: Wording, count: int) -> str:
    if count:
        return f"The checks raise {'one caution' if count == 1 else f'{count} cautions'}, below."
    if not say.solution.method.is_central:
        return "The checks of the data raise no caution."
    if say.fitted.design:
        return "The checks of the data and the residuals raise no caution."
    return "The residuals could not be checked, because a saved model holds none."


def _lack_of_fit(say: Wording) -> list[str]:
    rows = say.fitted.rows_in_memory()
    if not rows or not say.tested or say.solution.cov.robust:  # it assumes what they deny
        return []
    if (test := lack_of_fit_if_any(say.solution, rows[0])) is None:
        return []
    ratio, p = figures([test["F"]], 0.1)[0], float(test["p_value"])
    return [
        f"Lack of fit, against the scatter among replicates, is {'not ' * (p >= say.alpha)}"
        f"significant: F({test['df']:.0f}, {test['df_denom']:.0f}) = {ratio}, {p_phrase(p)}."
    ]


def _curves(say: Wording, strip: bool = False) -> Plot:
    """Give colours only to a few groups, and no panel to a category of many levels."""
    sizes = {c.name: len(group_values(say.solution, c) or ()) for c in say.spec.regressors}
    shown = sorted((name for name in sizes if sizes[name] <= MOST_LEVELS), key=sizes.__getitem__)
    by = next((name for name in shown[1:] if 1 < sizes[name] <= _MOST_COLOURS), False)
    x = [name for name in shown or sizes if name != by]
    x = ([name for name in x if name not in say.spec.unsettled] or x)[:MOST_PANELS]
    count, caption = len(x) or 1, "The fitted model"
    others = len(say.spec.predictors) > 1 + bool(by)
    if others:
        caption += " along each variable with the others held fixed"
    if average := at_average(say.spec, say.names):
        caption += f", {average}"
    if say.fitted.design:
        caption += (
            ", over the partial residuals" if others or say.spec.absorbed else ", over the data"
        )
    if say.tested:
        caption += f", with pointwise {say.level} confidence limits"
    caption += ", and the residuals beneath" * strip
    band = "confidence" if say.tested else None
    draw = partial(
        plot_fit,
        say.fitted,
        x=x or None,
        by=by,
        band=band,
        residuals=strip,
        alpha=say.alpha,
        equation=False,
        names=say.names,
    )
    return planned("fit", f"{caption}.", count, draw)


def _contours(experiment: Experiment) -> Plot:
    say, surface = experiment.say, experiment.drawn()
    level = experiment.stationary_points if surface is experiment.surface else []
    count = len(surface.names)
    if count == 2 and surface.sums:  # two components of a mixture make a curve
        return _curves(say)
    draw = partial(plot_surface, say.fitted, surface, lambda: level, names=say.names)
    if surface is experiment.surface:  # slice through the optimum, be it at the edge
        goal, best = next(iter(experiment.best.items()))
        draw = partial(draw, best=(surface.scaled(best.settings), goal))
    caption = f"Contours of the fitted {say.name(say.spec.response_label)}."
    return planned(
        "contours", caption, len(panels(surface, range(count), surface.origin, True)), draw
    )


def _anova(say: Wording, experiment: Experiment | None) -> list[Part]:
    solution, spec = say.solution, say.spec
    if not say.tested:
        return []
    captions = {}
    # Without a mixture's component, the model would only force its pure blend to zero.
    if len(spec.predictors) > 1 and not say.fitted.support.mixtures:
        captions["variable"] = "Each variable, tested with all the terms that involve it."
    if not experiment and (max(column.degree for column in spec.columns) > 1 or not captions):
        captions["degree"] = "Each degree, tested after the lower ones."
    terms = {column.term for column in spec.columns}
    if not experiment and len(terms) <= _MOST_TERMS_LISTED and any(":" in term for term in terms):
        captions["term"] = "Each term, tested after all those that do not contain it."
    grids = [experiment.anova()] if experiment else []
    for by, caption in captions.items():
        with suppress(ModelError):  # a robust test of each degree needs the rows
            table = anova(solution, by, partial(say.fitted.rows, "ANOVA"))
            grids += [model_grid(table, caption, spec, say.names)] if len(table) else []
    statistic = "χ²" if solution.df_tests == math.inf else "F"
    notes = (
        f"{statistic} is a Wald statistic that uses the robust covariance.",
    ) * solution.cov.robust
    notes += ("A form that was searched for has its test under Methods.",) * spec.is_searched
    return [replace(grid, notes=(*grid.notes, *notes)) for grid in grids]


def _diagnostics(say: Wording, row_labels: bool, brief: bool) -> list[Part]:
    fitted, solution, parts = say.fitted, say.solution, list[Part]()
    checked = say.tested and solution.is_least_squares and solution.df_resid
    rows = fitted.rows_in_memory() if checked else None
    if rows:
        data, index = rows
        measures = influence(solution, data)
        draw = partial(plot_diagnostics, solution, measures, index, names=say.names)
        caption = "The residuals: their pattern, distribution, spread and influence."
        tests = residual_tests(solution, data, measures)
        if _is_planned(say):  # whose rows may be in standard order, not in time
            tests = tests.drop("durbin_watson")
        *tested, top = residual_elements(tests, measures.frame(index))
        assert isinstance(top, Grid)
        note = () if row_labels else (_BY_POSITION,)
        # The table comes first, or LaTeX could float the figure above the section's heading.
        parts += [*tested, planned("residuals", " ".join([caption, *note * brief]), 4, draw)]
        parts += [] if brief else [replace(top, notes=note)]
    if fitted.design and not (rows and (brief or len(say.spec.predictors) < 2)):
        against = partial(plot_observed, fitted, names=say.names)
        parts.append(planned("observed", "Observed against predicted values.", 1, against))
    return parts


def _conditioning(say: Wording) -> list[Part]:
    if sum(bool(column.degree or column.contrasts) for column in say.spec.columns) > 1:
        with suppress(ModelError):  # a penalised design may be singular
            return [*conditioning_elements(conditioning(say.fitted), say.spec, say.names)]
    return []


def _methods(say: Wording) -> list[Part]:
    solution, spec = say.solution, say.spec
    count, degree = len(spec.columns[spec.reported]), max(column.degree for column in spec.columns)
    how = "least squares" if spec.weights_label else "ordinary least squares"
    said = [
        f"A model of {say.name(spec.response_label)} with {count:,} "
        f"{'coefficient' if count == 1 else 'coefficients'}"
        + (f" and terms up to degree {degree}" if degree > 1 else "")
        + f" was fitted to {solution.survey.nobs:,} observations"
        + ("." if solution.method.describe() else f" by {how}.")
    ]
    if dropped := remarks.dropped(solution):
        said.append(f"That leaves out {dropped}.")
    said += [
        f"Its terms are Scheffé’s, for a mixture of {in_words([*map(say.name, m.components)])}."
        for m in spec.mixtures
    ]
    said += [OWN_COEFFICIENT] * bool(spec.mixtures and say.tested)
    said += [note for note in spec.notes if note.startswith("Shares that miss")]
    said += remarks.absorbed(spec, say.names)
    said += [*remarks.method(solution), *remarks.weights(solution, say.names)]
    said += remarks.offset(spec, say.names)
    if say.tested:
        said.append(f"Inference uses {solution.cov.describe(solution.df_tests)}.")
        said.append(
            f"The tests of coefficients are two-sided, and intervals have level {say.level}."
        )
    if say.fitted.design and not say.fitted.rows_in_memory():
        said.append("The data were too large to hold, so the residuals were checked on a sample.")
    said += [*remarks.response(spec, say.names), *remarks.uncentred(solution)]
    if say.in_percent and not spec.link:
        said.append("The summary’s fitted values and percentages are of the geometric mean.")
    # The model's notes list the terms in the formula's own language; its units are said above.
    omitted = (re.match("Left out, (as [^:]*):", note) for note in spec.notes)
    said += [f"Some terms are left out, {found[1]}." for found in omitted if found]
    said += [note for note in spec.notes if " picked on these data" in note]
    said.append(f"The model was computed with polysym {polysym.__version__}.")
    lead = f"Formula, expanded to degree {spec.expansion}:" if spec.expansion else "Formula:"
    return [Code(lead, spec.formula.strip()), Paragraph(" ".join(map(say.plain, said)))]
