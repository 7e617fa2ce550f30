"""What a reader must be told of a fit, in sentences that summaries, tables and reports share."""

import math

from polysym.algebra.expression import Expression
from polysym.analysis.findings import no_scatter
from polysym.analysis.response_scale import log_rate
from polysym.formula.spec import Spec
from polysym.inference.solution import Solution
from polysym.present.equation.expression import as_written
from polysym.present.equation.notation import Names
from polysym.present.equation.printers import printer
from polysym.present.names import in_words
from polysym.present.searches import searches


def is_testable(solution: Solution) -> bool:
    """Whether the fit has standard errors and tests that mean something."""
    free = solution.df_resid > 0 or solution.df_tests == math.inf
    return solution.inference is not None and free and not solution.is_perfect


def level(alpha: float) -> str:
    return f"{100 * (1 - alpha):.10g}%"


def method(solution: Solution) -> list[str]:
    said = list(filter(None, [solution.method.describe()]))
    if solution.inference is None:
        said.append(solution.method.untested)
    return said + searches(solution)


def absorbed(spec: Spec, names: Names | None = None) -> list[str]:
    if not spec.absorbed:
        return []
    shown = printer(spec, "unicode", names).shown
    counted = [f"{shown(c.name)} ({len(c.levels or ()):,} levels)" for c in spec.absorbed]
    return [f"The effects of {in_words(counted)} are absorbed."]


def dropped(solution: Solution) -> str:
    """Count the rows that were not fitted, by cause; empty if there are none."""
    survey = solution.survey
    causes = {
        "a missing value": survey.missing,
        "a weight of zero": survey.zero_weight,
        "no other in the same level of an absorbed effect": survey.singletons,
    }
    return in_words([f"{_rows(count)} with {cause}" for cause, count in causes.items() if count])


def rows(solution: Solution) -> str:
    return f"Used {_rows(solution.survey.nobs)}; dropped {dropped(solution) or 'none'}."


def _rows(count: int) -> str:
    return f"{count:,} {'row' if count == 1 else 'rows'}"


def weights(solution: Solution, names: Names | None = None) -> list[str]:
    def write(rule: Expression | None, otherwise: str = "the given weights") -> str:
        return printer(spec, "unicode", names).write(as_written(rule)) if rule else otherwise

    spec = solution.spec
    return [solution.method.describe_weights(solution, write)] if spec.weights_label else []


def offset(spec: Spec, names: Names | None = None) -> list[str]:
    if spec.offset is None:
        return []
    added = printer(spec, "unicode", names).write(as_written(spec.atoms[spec.offset]))
    return [f"The offset is {added}."]


def covariance(solution: Solution, with_df: bool = True) -> list[str]:
    if not is_testable(solution):
        return []
    phrase = (solution.cov.describe if with_df else solution.cov.phrase)(solution.df_tests)
    said = [f"{phrase[0].upper()}{phrase[1:]}."]
    if solution.require_inference("errors").nested is not None:
        unit = "cluster" if solution.survey.clusters else "row"
        said.append(f"An effect that rests on a single {unit} has no standard error.")
    return said


def response(spec: Spec, names: Names | None = None) -> list[str]:
    if log_rate(spec) is None:
        return []
    return [
        f"The response is a logarithm, {printer(spec, 'unicode', names).response()}: the "
        "coefficients, R² and residual SD are on the log scale."
    ]


def uncentred(solution: Solution) -> list[str]:
    if solution.has_constant or not solution.squares:
        return []
    return [
        "With no intercept, R² is uncentred and cannot be compared with that of a model that has "
        "one."
    ]


def table_notes(solution: Solution, names: Names | None = None, with_df: bool = True) -> list[str]:
    """Return all that a table needs to stand alone."""
    return [
        *method(solution),
        *weights(solution, names),
        *offset(solution.spec, names),
        *covariance(solution, with_df),
        *([rows(solution)] if dropped(solution) else []),
        *response(solution.spec, names),
        *([exact.message] if (exact := no_scatter(solution)) else []),
        *uncentred(solution),
        *solution.spec.notes,
    ]
