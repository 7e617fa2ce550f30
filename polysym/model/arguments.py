"""Arguments that several entry points read in the same way."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from polysym.analysis.fitted import Fitted
from polysym.design.prepare import prepare
from polysym.design.rows import Design
from polysym.design.sigma import with_sigma
from polysym.errors import FormulaError, OptionError
from polysym.estimators import checked_method
from polysym.estimators.constrained import Constraints
from polysym.estimators.estimator import Estimator
from polysym.inference.covariances import Cov, Covariance, checked_covariance
from polysym.model.results import Results


class FitOptions(NamedTuple):
    """The options that every call which fits has in common, checked against each other."""

    weights: Any  # or the uncertainties of `sigma=`
    cov: Covariance
    method: Estimator  # with any family or constraints
    env: Mapping[str, Any] | None

    @classmethod
    def checked(
        cls,
        weights: Any = None,
        sigma: Any = None,
        family: Any = None,
        cov: Cov = None,
        method: Any = None,
        constraints: Constraints = None,
        env: Mapping[str, Any] | None = None,
    ) -> "FitOptions":
        cov = checked_covariance(cov)
        method = checked_method(method, cov, family, constraints)
        return cls(with_sigma(weights, sigma), cov, method, env)

    def design(self, formula: str, data: Any, search: bool = False, **options: Any) -> Design:
        """Call `prepare` with what these options need. `search` allows unknown breaks or powers."""
        return prepare(
            formula,
            data,
            weights=self.weights,
            clusters=self.cov.clusters,
            env=self.env,
            full_rank=self.method.needs_full_rank,
            reads=self.method.reads | {"search"} if search else self.method.reads,
            **options,
        )


def several_fits(given: Sequence[Any], usage: str) -> tuple[list[Fitted], list[str] | None]:
    """Read fits given as `a, b`, in a list, or in a dict by title. Returns them and any titles."""
    titles = None
    if len(given) == 1 and isinstance(given[0], Mapping):
        titles, given = list(map(str, given[0])), list(given[0].values())
        if len(set(titles)) < len(titles):
            raise OptionError("Two of the fits have the same title. Give each its own.")
    else:
        given = [f for item in given for f in (item if isinstance(item, list | tuple) else [item])]
    if not given or not all(isinstance(each, Results) for each in given):
        raise OptionError(
            f"{usage} Pass several as a, b, in a list or in a dict by title, and options by name."
        )
    return [each._fitted for each in given], titles


def refuse_arrays(caller: str, formula: Any, data: Any) -> None:
    """Show those who pass x and y, as to NumPy or scikit-learn, how to name them."""
    if not any(isinstance(each, str) for each in (formula, data)):
        raise FormulaError(
            f"{caller} takes a formula first, as text, and then the data. For arrays x and y, "
            f'name them in a dict: {caller}("y ~ x", {{"x": x, "y": y}}).'
        )
