"""The seam between a kind of fit and the rest of the package. See docs/method.md."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np

from polysym.design.rows import Block, Design, Rows
from polysym.errors import DataError, ModelError, OptionError, advice, hint
from polysym.inference.chi_square import disagreement
from polysym.inference.covariances import CLASSICAL, Covariance
from polysym.inference.finding import Finding
from polysym.inference.solution import Solution
from polysym.inference.statistics import statistics
from polysym.solve.folds import Folds, HeldOut, Losses, without_fold
from polysym.solve.reduction import sweep


class NoEstimate(DataError):
    """The fit does not exist. `cause` ends the sentence "Degree 6 was skipped because"."""

    def __init__(self, message: str, cause: str = "") -> None:
        super().__init__(message)
        self.cause = cause


@dataclass(frozen=True)
class Validation:
    """How one model does on its own rows and on others."""

    statistics: dict[str, float]
    train_rmse: float
    cross_validated: HeldOut
    leave_one_out: HeldOut | None
    test_rmse: float


class Bend(NamedTuple):
    """The sign that a derivative keeps over a range."""

    variable: str
    order: int
    sign: int
    low: float
    high: float


class Promise(NamedTuple):
    """Something true of a fit that its rounded equation must keep."""

    said: str  # such as "y is increasing for x from 0 to 10"
    block: Block
    holds: Callable[[Any, float], bool]  # of values on those rows, given the error allowed in one
    bend: Bend | None = None  # if it is a shape, which every curve along its variable keeps too


@dataclass(frozen=True, repr=False)
class Estimator:
    """What `method=` takes. A fit's `method` is the same record, with what it learned filled in.

    A kind of fit must have `solve` and `describe`. The rest has defaults.
    """

    from_method = True  # whether it is `method=` that asks for it
    scores_each_row = True  # whether a held-out row has a loss apart from the rest of its fold
    independent_rows = True  # whether each residual can be judged by itself
    takes_sigma = False
    untested = "Standard errors, p-values and intervals do not apply to these coefficients."
    can_search = False  # for breaks and powers, by its sum of squares or its deviance
    digits = 0  # that it takes to print the coefficients which the user gave
    sandwich = "HC3"  # the `cov=` to advise for uneven scatter

    @property
    def title(self) -> str:
        """The method's name, for a legend."""
        return type(self).__name__

    @property
    def refusal(self) -> str:
        """The cause and the cure that end "This fit has no ...:"."""
        return (
            "its coefficients are not those of least squares. Judge it on held-out rows with "
            "score(), or fit without method=."
        )

    @property
    def reads(self) -> frozenset[str]:
        """What more a formula may hold for it: see `prepare`."""
        return frozenset()

    @property
    def needs_full_rank(self) -> bool:
        """Whether the data must determine every coefficient."""
        return True

    @property
    def is_central(self) -> bool:
        """Whether rows scatter about the curve as about their mean, and so can be predicted."""
        return True

    @property
    def resists_leverage(self) -> bool:
        """Whether outliers that are remote in the predictors leave the curve where it is."""
        return False

    @property
    def criteria(self) -> tuple[str, ...]:
        """How its degree can be chosen, besides by held-out rows."""
        return ()

    @property
    def selection_note(self) -> str:
        """What a reader of its table of degrees should know, if anything."""
        return ""

    def is_projection(self, design: Design) -> bool:
        """Whether the factor of a design gives the likelihood and tests of every smaller model."""
        return "loo" in self.criteria and not design.spec.sigma  # which brings a scale of its own

    def describe(self) -> str:
        """Say in a sentence how the fit was made."""
        raise NotImplementedError

    def describe_weights(self, solution: Solution, write: Callable[..., str]) -> str:
        """Say in a sentence what the weights mean. `write` prints an expression of the spec."""
        if (spec := solution.spec).sigma:
            size = write(spec.sigma.y, "as given")
            return f"The standard uncertainty of {write(spec.response)} is {size}."
        # Robust errors hold for any weights, such as a survey's, and so claim nothing of variances.
        role = "" if solution.cov.robust else ", as inverse variances"
        return f"Weighted by {write(spec.weights)}{role}; the residual SD is that at weight 1."

    def solve(self, design: Design, cov: Covariance = CLASSICAL) -> Solution:
        raise NotImplementedError

    def findings(self, solution: Solution, block: Block | None) -> list[Finding]:
        """Return those that only this kind of fit can have. A loaded fit has no `block`."""
        return disagreement(solution)

    def promises(self, solution: Solution) -> list[Promise]:
        return []

    def deviations(self, solution: Solution, block: Block) -> np.ndarray | None:
        """Return nearly normal residuals, in SDs, for a fit whose own scatter is not normal."""
        return None

    def in_statsmodels(self, solution: Solution, table: Callable[[], Any]) -> Any:
        """Fit statsmodels to a `table()` of the rows, their response and their columns."""
        from statsmodels.regression.linear_model import OLS, WLS

        solution.require_least_squares("statsmodels results")
        (block, endog, exog), constant, cov = table(), solution.has_constant, solution.cov
        if block.weights is None:
            model = OLS(endog, exog, hasconst=constant)
        else:
            model = WLS(endog, exog, weights=block.weights.copy(), hasconst=constant)
        if cov.robust and not solution.df_resid:
            raise ModelError(
                "This fit has a coefficient for each row, so it leaves no residuals for "
                "statsmodels to build a robust covariance from. Lower the degree, add rows, or "
                "fit without cov=."
            )
        return model.fit(use_t=solution.df_tests < math.inf, **cov.statsmodels_options(block))

    @property
    def covariance_refusal(self) -> str:
        """Why `solve` cannot honour a robust `cov=`; empty if it can."""
        why = "Only least squares has sandwich standard errors: to use {}, leave out {}."
        return advice(why, hint("cov"), hint("method"))

    def refitted(self, solution: Solution, rows: Rows, span: np.ndarray) -> Solution:
        """Fit within the span of some working coefficients. Only a fit with a deviance must."""
        raise NotImplementedError

    def robustness_weights(self, solution: Solution, block: Block) -> np.ndarray | None:
        """Return how far each row was trusted, from 0 to 1; None if all were trusted alike."""
        return None

    def working_weights(self, solution: Solution, block: Block) -> np.ndarray | None:
        """Return the weights under which the triangle of its `Inference` was found."""
        return block.weights

    def errors(self, solution: Solution, largest: Solution, block: Block) -> np.ndarray:
        """Return the root of each row's loss. Degrees are compared on the `largest` one's terms."""
        return solution.weighted_residuals(block)

    def validate(
        self, designs: Sequence[Design], folds: Folds, test: Rows | None, largest: Solution | None
    ) -> tuple[Solution, dict[int, Validation]]:
        """Fit and judge the last of some nested designs, and any others that come at no cost."""
        design = designs[-1]
        solution = self.solve(design)
        largest = largest or solution
        held_out = self.held_out(design, solution, folds, largest)
        fitted = _rmse(self.total_loss(solution, largest, design.rows))
        tested = _rmse(self.held_out_loss(solution, largest, design, test)) if test else np.nan
        found = Validation(statistics(solution), fitted, held_out, None, tested)
        return solution, {len(designs) - 1: found}

    def held_out(
        self, design: Design, solution: Solution, folds: Folds, largest: Solution
    ) -> HeldOut:
        """Fit without each fold in turn, and add up the loss on it."""
        sums, losses = np.zeros((3, folds.count)), Losses(design, folds, 1, self.scores_each_row)
        for fold in range(folds.count):
            training, rows = without_fold(design, folds, fold)
            try:
                refit = self.solve(training)
            except DataError:
                return HeldOut(np.full(1, np.nan), np.ones(1), np.nan, np.inf)
            sums[:, fold] = self.held_out_loss(refit, largest, training, rows)
            losses.score(fold, 0, partial(self.errors, refit, largest))
        return HeldOut(sums[0], sums[1], float(losses.relative_errors(sums[:1], sums[2])[0]))

    def held_out_loss(
        self, solution: Solution, largest: Solution, training: Design, rows: Rows
    ) -> np.ndarray:
        """Return `total_loss` for rows that were not among the `training` ones."""
        return self.total_loss(solution, largest, rows)

    def total_loss(self, solution: Solution, largest: Solution, rows: Rows) -> np.ndarray:
        """Return the loss on some rows, their weight and their number."""
        return sweep(rows, solution.basis.size, partial(self._loss, solution, largest))

    def penalty_path(self, design: Design | None, purpose: str) -> tuple[Any, float]:
        """Return the strengths of a penalty that were tried, and the fit's own."""
        raise ModelError(
            f"{purpose} shows the effect of a penalty, and this fit has none. "
            "Use method=ps.Ridge(), ps.Lasso() or ps.ElasticNet()."
        )

    def progress(self) -> Any:
        """Return the loss after each iteration."""
        raise ModelError("plot_loss() draws a descent's progress. Use method=ps.GradientDescent().")

    def __repr__(self) -> str:
        """Write the call that makes this record, without defaults or what was learned."""
        given = [
            f"{name}={getattr(self, name)!r}"
            for name, option in self.__dataclass_fields__.items()
            if option.compare and getattr(self, name) != option.default
        ]
        return f"{type(self).__name__}({', '.join(given)})"

    def _check(
        self, name: str, kind: type, low: float, high: float = math.inf, cure: str = ""
    ) -> None:
        """Refuse a field that is out of range, and store it as a plain int or float."""
        value = getattr(self, name)
        if not is_within(value, kind, low, high):
            what = "a whole number" if kind is Integral else "a finite number"
            span = f"from {low} to {high}" if high < math.inf else f"of {low} or more"
            raise OptionError(f"{name}={value!r} must be {what} {span}. {cure}".strip())
        object.__setattr__(self, name, int(value) if kind is Integral else float(value))

    def _loss(self, solution: Solution, largest: Solution, piece: Block) -> np.ndarray:
        with np.errstate(over="ignore"):
            loss = np.square(self.errors(solution, largest, piece)).sum()
        return np.array([loss, piece.total_weight, piece.size])


def _rmse(sums: np.ndarray) -> float:
    return float(np.sqrt(sums[0] / sums[1])) if sums[1] else np.nan


def is_within(value: Any, kind: type, low: float, high: float = math.inf) -> bool:
    number: Any = isinstance(value, kind) and not isinstance(value, bool)
    return number and low <= np.array(value).item() <= min(high, 1e300)
