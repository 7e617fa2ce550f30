"""Ridge, lasso and elastic net on the standardised terms, from one reduction of the rows."""

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass, field, replace
from numbers import Integral, Real

import numpy as np

from polysym.design.rows import Design, Rows
from polysym.errors import ModelError, OptionError
from polysym.estimators.estimator import Estimator, Validation, is_within
from polysym.estimators.least_squares import LeastSquares
from polysym.estimators.penalties import validation
from polysym.estimators.penalties.solution import penalised_solution
from polysym.estimators.penalties.standardise import standardised
from polysym.estimators.penalties.validation import Folded, Search
from polysym.inference.covariances import CLASSICAL, Covariance
from polysym.inference.solution import Solution
from polysym.solve.folds import Folds, HeldOut, make_folds


@dataclass(frozen=True, repr=False)
class Penalty(Estimator):
    """A penalty on the standardised terms that spares the intercept."""

    alpha: float | None = None
    _: KW_ONLY
    alphas: tuple[float, ...] | None = None
    folds: int = 10
    seed: int = 0
    search: Search | None = field(default=None, compare=False)  # if it chose `alpha`

    @property
    def long_title(self) -> str:
        return self.title

    @property
    def needs_full_rank(self) -> bool:
        return self.alpha == 0

    @property
    def criteria(self) -> tuple[str, ...]:
        return LeastSquares().criteria if self.alpha == 0 else ()

    def __post_init__(self) -> None:
        if self.alpha is not None:
            cure = "Leave it out to choose it by cross-validation, among alphas= if you give them."
            self._check("alpha", Real, 0, cure=cure)
        if self.alphas is not None:
            values = np.ravel(np.array(self.alphas, dtype=object)).tolist()
            if not values or not all(is_within(value, Real, 0) and value for value in values):
                raise OptionError(
                    "alphas= takes the positive numbers to try, such as alphas=[0.01, 0.1, 1]."
                )
            object.__setattr__(self, "alphas", tuple(sorted(set(map(float, values)), reverse=True)))
        self._check("folds", Integral, 2)
        self._check("seed", Integral, 0)

    def strengths(self, weight_sum: float) -> tuple[float, float]:
        """Return `(l1, l2)` at alpha = 1, in `ssr + 2 * l1 * sum(abs(b)) + l2 * sum(b**2)`."""
        raise NotImplementedError

    def describe(self) -> str:
        """Say in one sentence how the fit was made."""
        if self.alpha == 0:
            return f"{self.long_title} with alpha = 0, which is least squares."
        size = "alpha" if self.alpha is None else f"alpha = {self.alpha:.4g}"
        chosen = ""
        if self.alpha is None or self.search:
            chosen = f", chosen by {self.folds}-fold cross-validation"
        if self.search and self.alphas and self.alpha in (self.alphas[0], self.alphas[-1]):
            chosen += " at one end of the alphas given"
        return f"{self.long_title} on the standardised terms, with {size}{chosen}."

    @property
    def covariance_refusal(self) -> str:
        return "" if self.alpha == 0 else super().covariance_refusal

    def solve(self, design: Design, cov: Covariance = CLASSICAL) -> Solution:
        """Fit at `alpha`, or at the one with the least cross-validated error."""
        if self.alpha == 0:
            return replace(LeastSquares().solve(design, cov), method=replace(self, search=None))
        if self.alpha is not None:
            problem, alpha, learned = standardised(design), self.alpha, replace(self, search=None)
            b = validation.coefficient_path(problem, self.strengths, np.array([alpha]))[0]
        else:
            folded = self._folded(design)
            found = validation.search(folded, self.strengths, self._grid(folded))
            best, problem = int(found.cv_mse.argmin()), folded.problem
            alpha, b = float(found.alphas[best]), found.path[best, problem.kept]
            learned = replace(self, alpha=alpha, folds=folded.folds.count, search=found)
        return penalised_solution(design, problem, b, alpha, self.strengths, learned)

    def validate(
        self, designs: Sequence[Design], folds: Folds, test: Rows | None, largest: Solution | None
    ) -> tuple[Solution, dict[int, Validation]]:
        validate = LeastSquares().validate if self.alpha == 0 else super().validate
        return validate(designs, folds, test, largest)

    def held_out(
        self, design: Design, solution: Solution, folds: Folds, largest: Solution
    ) -> HeldOut:
        """Each degree is validated at its own alpha, if that was left to be chosen."""
        assert isinstance(solution.method, Penalty)
        folded, alphas = validation.by_fold(design, folds), np.array([solution.method.alpha])
        errors, relative = validation.fold_errors(folded, self.strengths, alphas)
        return HeldOut(errors[:, 0], folded.grams[:, 0, 0], float(relative[0]))

    def penalty_path(self, design: Design | None, purpose: str) -> tuple[Search, float]:
        """Around an alpha that the user fixed, the path is worked out when it is asked for."""
        assert self.alpha is not None
        if self.search:
            return self.search, self.alpha
        if design is None:
            raise ModelError(
                f"{purpose} of a fit at a fixed alpha needs the fitted rows, and a saved model "
                "holds none. Fit the formula to the data again."
            )
        folded = self._folded(design)
        alphas = self._grid(folded)
        if self.alpha and not alphas[-1] <= self.alpha <= alphas[0]:
            alphas = validation.spaced(max(alphas[0], self.alpha), min(alphas[-1], self.alpha))
        return validation.search(folded, self.strengths, alphas), self.alpha

    def _folded(self, design: Design) -> Folded:
        return validation.by_fold(
            design, make_folds(design.survey, "random", self.folds, self.seed)
        )

    def _grid(self, folded: Folded) -> np.ndarray:
        if self.alphas:
            return np.array(self.alphas)
        return validation.alpha_grid(folded.problem, self.strengths, folded.design.survey.nobs)


@dataclass(frozen=True, repr=False)
class Ridge(Penalty):
    """Minimise `ssr + alpha * sum(b**2)` over the coefficients b of the standardised terms.

    Parameters
    ----------
    alpha : float, optional
        The strength of the penalty; 0 is least squares, with its tests and intervals. By default it
        has the least cross-validated error, and `fit.method.alpha` gives it.
    alphas : list of float, optional
        The values to try. By default up to 100, from a flat fit to nearly least squares.
    folds : int, default 10
        The number of random folds; with fewer rows, one for each row. Each training set is
        standardised on its own rows.
    seed : int, default 0
        Draws the folds.
    search : object
        Set by a fit that chose `alpha`, in `fit.method`. It holds the `alphas`, strongest first,
        and for each its `cv_mse`, its `cv_se` (found as in `Selection`) and its `path`: the
        standardised coefficients, in the order of `fit.params`.

    Notes
    -----
    Every column, a category's or a spline's too, is divided by its population standard deviation.
    One that is constant gets the coefficient 0. Terms may be dependent, or outnumber the rows.

    The intercept is not penalised, nor is the groups' common level in `y ~ 0 + g + x`. With no
    intercept, terms are scaled but not centred, as with scikit-learn's `with_mean=False` and
    `fit_intercept=False`.

    Weights weigh the squared errors, the means and the standard deviations. Doubling them halves
    the effect of ridge's `alpha`, but not that of the lasso's or the elastic net's.

    Examples
    --------
    >>> import polysym as ps
    >>> data = {"x": range(1, 9), "y": [3, 5, 4, 8, 9, 15, 19, 28]}
    >>> print(ps.fit("y ~ x", data, degree=2, method=ps.Ridge(1.0)).equation())
    y = 0.2404*x**2 + 1.029*x + 0.6131
    """

    def strengths(self, weight_sum: float) -> tuple[float, float]:
        return 0.0, 1.0


@dataclass(frozen=True, repr=False)
class Lasso(Penalty):
    """Minimise `mse / 2 + alpha * sum(abs(b))`, which drops terms.

    Terms are standardised as in `Ridge`. Of several identical ones, it may keep any.

    Parameters
    ----------
    alpha, alphas, folds, seed, search : optional
        As in `Ridge`.

    Examples
    --------
    >>> import polysym as ps
    >>> data = {"x": range(1, 9), "y": [3, 5, 4, 8, 9, 15, 19, 28]}
    >>> print(ps.fit("y ~ x", data, degree=2, method=ps.Lasso(0.5)).equation())
    y = 0.3557*x**2 + 2.304
    """

    def strengths(self, weight_sum: float) -> tuple[float, float]:
        return weight_sum, 0.0


@dataclass(frozen=True, repr=False)
class ElasticNet(Penalty):
    """Minimise `mse / 2 + alpha * (l1_ratio * sum(abs(b)) + (1 - l1_ratio) * sum(b**2) / 2)`.

    Parameters
    ----------
    alpha : float, optional
        As in `Ridge`.
    l1_ratio : float, default 0.5
        From 0, a ridge, to 1, the lasso.
    alphas, folds, seed, search : optional
        As in `Ridge`.

    Examples
    --------
    >>> import polysym as ps
    >>> data = {"x": range(1, 9), "y": [3, 5, 4, 8, 9, 15, 19, 28]}
    >>> print(ps.fit("y ~ x", data, degree=2, method=ps.ElasticNet(0.1, 0.9)).equation())
    y = 0.3714*x**2 + 1.903
    """

    l1_ratio: float = 0.5

    def __post_init__(self) -> None:
        super().__post_init__()
        self._check("l1_ratio", Real, 0, 1, "1 is the lasso, and 0 a ridge.")

    @property
    def long_title(self) -> str:
        return f"Elastic net (l1_ratio = {self.l1_ratio:.4g})"

    def strengths(self, weight_sum: float) -> tuple[float, float]:
        return weight_sum * self.l1_ratio, weight_sum * (1 - self.l1_ratio)
