"""Least squares through given points, with fixed or tied coefficients, or of a given shape."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from polysym.basis.layout import lay_out
from polysym.design.rows import Block, Design, Rows
from polysym.errors import DataError, OptionError, advice, hint
from polysym.estimators.constrained.completion import completed
from polysym.estimators.constrained.equations import (
    Through,
    fixed_digits,
    point_promise,
    point_rows,
    written_rows,
)
from polysym.estimators.constrained.projection import constrained
from polysym.estimators.constrained.shapes import (
    SIGNS,
    Bound,
    Shape,
    bound_of,
    conditions,
    shape_promise,
)
from polysym.estimators.estimator import Estimator, NoEstimate, Promise, Validation
from polysym.estimators.least_squares import LeastSquares, least_squares
from polysym.inference.covariances import CLASSICAL, Covariance
from polysym.inference.finding import LEVEL, Finding
from polysym.inference.linear import variance_ratio
from polysym.inference.sandwich import with_covariance
from polysym.inference.solution import Solution
from polysym.solve.folds import Folds

Constraint = Through | Shape | str
Constraints = Constraint | Sequence[Constraint] | None
_OPTION = hint("constraints")


@dataclass(frozen=True, repr=False)
class Constrained(LeastSquares):
    """What `constraints=` makes of least squares. The other fields are what it learned."""

    constraints: tuple[Constraint, ...] = ()
    equations: tuple[str, ...] = field(default=(), compare=False)  # in words, as are the next
    shapes: tuple[str, ...] = field(default=(), compare=False)
    binding: tuple[str, ...] = field(default=(), compare=False)
    bounds: tuple[Bound, ...] = field(default=(), compare=False)
    digits: int = field(default=0, compare=False)
    p_value: float = field(default=1.0, compare=False)  # of them all, in the fit without them

    title = "Constrained"
    can_search = False

    @property
    def criteria(self) -> tuple[str, ...]:  # type: ignore[override]
        """A shape that binds has no set number of coefficients to count or test."""
        return () if any(isinstance(c, Shape) for c in self.constraints) else ("aic", "bic", "F")

    @property
    def reads(self) -> frozenset[str]:
        return frozenset("equations" for c in self.constraints if not isinstance(c, Shape))

    @property
    def refusal(self) -> str:
        if not self.binding:
            return advice("it is constrained. Fit without {}.", _OPTION)
        return (
            f"the constraint that {self.binding[0]} binds, so the estimates are not normally "
            "distributed. Those of the fit without the shape are valid, whether or not it holds."
        )

    def describe(self) -> str:
        said = f"Constrained so that {'; '.join(self.equations + self.shapes)}."
        if not self.shapes:
            return said
        if not self.binding:
            which = "those shapes" if self.shapes[1:] else "that shape"
            return f"{said} The fit has {which} anyway."
        if self.binding != self.shapes:
            return f"{said} What binds is that {'; '.join(self.binding)}."
        which = "Each" if self.shapes[1:] else "The"
        return f"{said} {which} shape binds: the fit would not have it otherwise."

    def solve(self, design: Design, cov: Covariance = CLASSICAL) -> Solution:
        spec, layout = design.spec, lay_out(design.spec.columns)
        equations = dict(
            point_rows(spec, layout, c) if isinstance(c, Through) else written_rows(spec, c)
            for c in self.constraints
            if not isinstance(c, Shape)
        )
        imposed = [row for rows in equations.values() for row in rows]
        try:
            free, can_judge = least_squares(design), not cov.robust
        except DataError as error:
            if layout.aliased or not imposed:
                raise
            if not (start := completed(design, layout, imposed)):
                raise DataError(
                    f"The rows and the constraints together do not determine the model's "
                    f"{len(spec.columns)} coefficients. Add constraints, or rows at new values, or "
                    f"lower the degree. Without the constraints: {error}"
                ) from error
            free, can_judge = start, False
        bounds = [bound_of(free, c) for c in self.constraints if isinstance(c, Shape)]
        shapes = {bound.describe(spec): conditions(free, bound) for bound in bounds}

        def meeting(names: Sequence[str]) -> tuple[Solution, list[int]] | None:
            if _are_opposed([bound for bound in bounds if bound.describe(spec) in names]):
                return None
            rows = [row for name in names for row in equations.get(name, ())]
            return constrained(free, rows, [shapes[name] for name in names if name in shapes])

        if (found := meeting([*equations, *shapes])) is None:
            raise _conflict([*equations, *shapes], meeting)
        solution, binding = found[0], tuple(list(shapes)[place] for place in found[1])
        if solution.df_resid == design.survey.nobs:
            raise OptionError(
                "The constraints fix every coefficient, so nothing is left to fit. Raise the "
                "degree, or remove one."
            )
        # A shape is charged every degree of freedom, so its test errs on the safe side.
        worse, best = (fit.require_least_squares("constraints").ssr for fit in (solution, free))
        df = free.rank - solution.rank * (not binding)
        p_value = variance_ratio(worse - best, df, free.scale, free.df_tests).p_value
        p_value = p_value if can_judge and p_value < 1 else 1.0
        said = tuple(equations), tuple(shapes), binding, tuple(bounds), fixed_digits(solution)
        solution = replace(solution, method=Constrained(self.constraints, *said, p_value))
        if binding:
            return replace(solution, inference=None, equalities=None)
        if solution.equalities and (inference := solution.inference):
            spread = inference.variance * solution.equalities.free @ solution.equalities.free.T
            solution = replace(solution, inference=replace(inference, sandwich=spread))
        return with_covariance(solution, design.rows, cov)

    def promises(self, solution: Solution) -> list[Promise]:
        points = (c for c in self.constraints if isinstance(c, Through) and not c.order)
        shapes = (shape_promise(solution, bound) for bound in self.bounds)
        return [*(point_promise(solution, point) for point in points), *shapes]

    def findings(self, solution: Solution, block: Block | None) -> list[Finding]:
        found = super().findings(solution, block)
        if self.p_value < LEVEL:
            claims = " and ".join(self.equations + self.binding)
            message = f"In this model, the data contradict the constraint that {claims}."
            cure = advice("Check it, raise the degree, or fit without {}.", _OPTION)
            found = [Finding("constraints", message, cure, self.p_value), *found]
        return found

    def validate(
        self, designs: Sequence[Design], folds: Folds, test: Rows | None, largest: Solution | None
    ) -> tuple[Solution, dict[int, Validation]]:
        try:
            return Estimator.validate(self, designs, folds, test, largest)
        except OptionError as error:
            raise NoEstimate(str(error), "the constraints need more terms") from error

    def in_statsmodels(self, solution: Solution, table: Callable[[], Any]) -> Any:
        raise solution.lacking("statsmodels results")

    def __repr__(self) -> str:
        return "constraints="


def with_constraints(method: Estimator, constraints: Constraints) -> Estimator:
    """Return the estimator that honours the user's `constraints=` too."""
    given: Any = constraints if isinstance(constraints, list | tuple) else [constraints]
    if constraints is None or not given:
        return method
    for each in given:
        if not isinstance(each, Constraint) or (isinstance(each, str) and each in SIGNS):
            raise OptionError(
                advice("{} does not take {}. Use ps.Through(0, 0), ", _OPTION, repr(each))
                + 'ps.Shape("increasing"), an equation such as "x = 1", or a list of them.'
            )
    if method != LeastSquares():
        other = hint("method" if method.from_method else "family")
        raise OptionError(
            advice("{} cannot be combined with {}: they are for least squares. ", _OPTION, other)
            + "Leave out one or the other. To pass through the origin, write y ~ 0 + x."
        )
    return Constrained(tuple(given))


def _are_opposed(bounds: list[Bound]) -> bool:
    """Whether two shapes overlap that only a flat or a straight curve could share."""
    return any(
        (a.variable, *SIGNS[a.kind]) == (b.variable, SIGNS[b.kind][0], -SIGNS[b.kind][1])
        and max(a.low, b.low) < min(a.high, b.high)
        for a in bounds
        for b in bounds
    )


def _conflict(names: list[str], meeting: Callable[[list[str]], object]) -> OptionError:
    """Name just the constraints that are at fault, by leaving out each that is not."""
    for name in list(names):
        rest = [other for other in names if other != name]
        names = names if meeting(rest) else rest
    which = "these constraints, which conflict:" if names[1:] else "the constraint that"
    cure = "Remove one, or raise the degree" if names[1:] else "Correct it, or add terms"
    return OptionError(f"No curve of this model can meet {which} {'; '.join(names)}. {cure}.")
